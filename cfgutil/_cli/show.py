"""`cfgutil show`."""

import functools
import shlex
import sys
from collections.abc import Sequence
from typing import NamedTuple

from cfgutil._cli import output
from cfgutil._cli.output import status_style
from cfgutil._cli.saved_runs import open_run, progress_bar
from cfgutil._cli.sparklines import Sparklines
from cfgutil._cli.tables import Column, shown, table
from cfgutil._compare.cells import format_code, format_commit, format_date, format_setting, format_value
from cfgutil._compare.entries import OnProgress, read_each
from cfgutil._console.sparkline import Sparkline
from cfgutil._run.read.stored_run import StoredRun
from cfgutil._run.store import labels
from cfgutil._run.store.digest import Digest
from cfgutil._run.store.labels import Labels
from cfgutil._run.store.run_info import AttemptInfo

_SPARKLINE_WIDTH = 20
_WIDEST_NUMBER = 15


class _State(NamedTuple):
    run: StoredRun
    digests: dict[str, Digest]
    sparklines: dict[str, Sparkline]
    labels: Labels


def show(directory: str, as_json: bool, watch: bool) -> int:
    reader = _Reader(open_run(directory), has_sparklines=not as_json)
    state = reader.read()
    if watch:
        from cfgutil._cli import watch as watching

        if watching.can_watch():
            render = _json if as_json else functools.partial(_text, directory, is_live=True)
            watching.watch(reader.read_anew, render, state)
    sys.stdout.write(_json(state) if as_json else _text(directory, state, is_live=False))
    return 0


class _Reader:
    def __init__(self, run: StoredRun, has_sparklines: bool) -> None:
        self._run = run
        self._has_sparklines = has_sparklines
        self._sparklines = Sparklines()

    def read(self) -> _State:
        return read_each([self._run], self._state_of, progress_bar)[self._run]

    def read_anew(self) -> _State:
        self._run = self._run.refreshed()
        return self.read()

    def _state_of(self, run: StoredRun, on_progress: OnProgress) -> _State:
        if self._has_sparklines:
            self._sparklines.follow(run, on_progress)
        return _State(
            run, run.digests(on_progress), self._sparklines.by_name, labels.read_or_warn(run.folder)
        )


def _json(state: _State) -> str:
    run = state.run
    metrics = {
        name: {"last": last, "min": lowest, "max": highest, "step": step, "count": count}
        for name, (last, lowest, highest, step, count) in state.digests.items()
    }
    about = {"directory": run.name, "status": run.info.status, "info": run.info.as_dict()}
    about |= {"labels": list(state.labels.names), "note": state.labels.note} if any(state.labels) else {}
    return output.as_json({**about, "config": run.config, "metrics": metrics})


def _text(directory: str, state: _State, *, is_live: bool) -> str:
    settings, metrics, failure = _settings(state.run), _metrics(state), _failure(state.run.info.latest)
    # A printed report is read from its end. One that is watched is cut off there, where the screen ends.
    attempts = _attempts(state.run.info.attempts)
    parts = [metrics, failure, attempts, settings] if is_live else [attempts, settings, failure, metrics]
    return "\n".join(filter(None, [_overview(directory, state), *parts]))


def _overview(directory: str, state: _State) -> str:
    info = state.run.info.latest
    step = max((digest.step for digest in state.digests.values()), default=None)
    facts = {
        "run": directory,
        "status": f"{info.status} ({info.error})" if info.error else info.status,
        "step": None if step is None else f"{step:,}",
        "restarts": len(state.run.info.attempts) - 1 or None,
        "parent": state.run.info.parent,
        "label": ", ".join(state.labels.names) or None,
        "note": state.labels.note or None,
        "code": format_code(info) or None,
        "commit": format_commit(info) or None,
        "started": format_date(info.started),
        "ended": format_date(info.ended),
        "command": info.command and shlex.join(map(str, info.command)),
    }
    known = {label: str(fact) for label, fact in facts.items() if fact is not None}
    styles = [status_style(info.status) if label == "status" else "" for label in known]
    return table([Column("", list(known)), Column("", list(known.values()), styles=styles)], header=False)


def _attempts(attempts: Sequence[AttemptInfo]) -> str:
    """Any command takes the run with one of these numbers, as in `RUN@1`."""
    if len(attempts) == 1:
        return ""
    statuses = [attempt.status for attempt in attempts]
    columns = [
        Column("attempt", [f"@{number}" for number in range(1, len(attempts) + 1)]),
        Column("status", statuses, styles=list(map(status_style, statuses))),
        Column("started", [format_date(attempt.started) or "" for attempt in attempts]),
        Column("code", list(map(format_code, attempts))),
        Column("commit", list(map(format_commit, attempts))),
    ]
    return table([column for column in columns if any(column.cells)])


def _failure(info: AttemptInfo) -> str:
    """The traceback ends in the message. Its lines are not folded, so that an editor can follow its paths."""
    text = info.traceback or info.message or ""
    return "".join(f"{shown(line.expandtabs())}\n" for line in text.rstrip("\n").split("\n")) if text else ""


def _settings(run: StoredRun) -> str:
    settings = run.settings()
    values = [format_setting(value) for value in settings.values()]
    return table([Column("setting", list(settings)), Column("value", values)]) if settings else ""


def _metrics(state: _State) -> str:
    def column(title: str) -> Column:
        values = [getattr(digest, title) for digest in state.digests.values()]
        cells = ["" if value is None else format_value(value) for value in values]
        numbers = [cell for cell, value in zip(cells, values, strict=True) if not isinstance(value, str)]
        widest = max(map(len, [title, *numbers]))
        return Column(title, cells, numeric=True, min_width=min(widest, _WIDEST_NUMBER))

    if not state.digests:
        return ""
    bars = [state.sparklines.get(name, Sparkline()).text(_SPARKLINE_WIDTH) for name in state.digests]
    curve = Column("curve", bars, min_width=_SPARKLINE_WIDTH)
    return table([Column("metric", list(state.digests)), *map(column, ("last", "lowest", "highest")), curve])
