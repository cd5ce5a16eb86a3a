"""Pruning and scoring a trial."""

import dataclasses
import math
from collections.abc import Collection
from typing import Any

from cfgutil._folders import Folder
from cfgutil._run.read.stored_run import StoredRun
from cfgutil._support.text import closest, shown
from cfgutil.sweep import _outcome
from cfgutil.sweep._folder import TrialFolder
from cfgutil.sweep._outcome import Outcome
from cfgutil.sweep._search.space import Search, readings_of
from cfgutil.sweep._search.study import Study

_MOST_NAMES_LISTED = 10


class MetricJudge:
    def __init__(self, root: Folder, search: Search, call: str, number: int) -> None:
        self._root = root
        self._search = dataclasses.replace(search, space={}, sampler=None)  # A worker needs neither.
        self._call = call
        self._number = number
        self.watched = [] if search.pruner is None else [name for name, _ in readings_of(search.metric)]

    def is_hopeless(self, step: int, value: float) -> bool:
        return Study(self._root, self._search, self._call).report(self._number, step, value)

    def score(self, outcome: Outcome, folder: TrialFolder) -> Outcome:
        score = folder.patiently(lambda: _score(folder.saved_run(), self._search.metric), keeps_a_result=True)
        if isinstance(score, float):
            return outcome._replace(score=score)
        has_given_up = outcome.status == "pruned" and outcome.error is not None
        return outcome if has_given_up else _outcome.failed(score)


def _score(run: StoredRun | None, metric: str) -> float | str:
    """The score, or why there is none."""
    digests = run.digests() if run else {}
    readings = readings_of(metric)
    name, statistic = next((reading for reading in readings if reading[0] in digests), readings[-1])
    if run is None or name not in digests:
        return f"the trial never logged the search's metric {name!r}; {_hint(name, digests)}"
    digest = digests[name]
    value: Any = {"min": digest.lowest, "max": digest.highest}.get(statistic)
    if value is None:
        # If the trainer went back to a checkpoint, the value logged last is not that at the highest step.
        curve = run.curves([name])[name]
        value = curve.values.item(curve.rows.argmax())
    if not isinstance(value, int | float) or math.isnan(value):
        return f"the last value of the search's metric {name!r} is {shown(value)}, which is not a number"
    return float(value)


def _hint(metric: str, logged: Collection[str]) -> str:
    stem, _, _ = metric.rpartition(":")
    if stem in logged:
        return f"after {stem} may come :min, :max or :last"
    near = closest(metric, list(logged))
    if near:
        return f"did you mean {near!r}?"
    listed = ", ".join(map(repr, list(logged)[:_MOST_NAMES_LISTED]))
    return f"it logged {listed}" if logged else "it logged nothing. Pass the metric to run.log"
