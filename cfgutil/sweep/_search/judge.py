"""Pruning and scoring a trial, in the process that runs it."""

import dataclasses
import math

from cfgutil._folders import Folder
from cfgutil._run.live_run import LiveRun
from cfgutil._support.text import closest, shown
from cfgutil.sweep import _outcome
from cfgutil.sweep._attempt import Pruned
from cfgutil.sweep._folder import TrialFolder
from cfgutil.sweep._outcome import Outcome
from cfgutil.sweep._search.space import Search
from cfgutil.sweep._search.study import Study

_MOST_NAMES_LISTED = 10


class MetricJudge:
    def __init__(self, root: Folder, search: Search, number: int) -> None:
        self._root = root
        self._search = dataclasses.replace(search, space={}, sampler=None)  # A worker needs neither.
        self._number = number

    def watch(self, run: LiveRun) -> None:
        if self._search.pruner is None:
            return
        study = Study(self._root, self._search)
        draw = study.take_over(self._number)
        # A trial that goes on from a checkpoint repeats steps, and Optuna takes one value for each.
        reported = set(
            next(each for each in study.draws() if each.number == self._number).intermediate_values
        )

        def report(step: int, value: float) -> None:
            if step in reported:
                return
            reported.add(step)
            draw.report(value, step)
            if draw.should_prune():
                raise Pruned(f"at step {step}")

        run.watch(self._search.metric, report)

    def score(self, outcome: Outcome, folder: TrialFolder) -> Outcome:
        metric = self._search.metric
        run = folder.saved_run()
        digests = run.digests() if run else {}
        if metric not in digests:
            return _outcome.failed(
                f"the trial never logged the search's metric {metric!r}; {_hint(metric, list(digests))}"
            )
        last = digests[metric].last
        if not isinstance(last, int | float) or math.isnan(last):
            return _outcome.failed(
                f"the last value of the search's metric {metric!r} is {shown(last)}, which is not a number"
            )
        return outcome._replace(score=float(last))


def _hint(metric: str, logged: list[str]) -> str:
    near = closest(metric, logged)
    if near:
        return f"did you mean {near!r}?"
    listed = ", ".join(map(repr, logged[:_MOST_NAMES_LISTED]))
    return f"it logged {listed}" if logged else "it logged nothing. Pass the metric to run.log"
