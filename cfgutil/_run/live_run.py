"""`LiveRun`: a run that is being written, as the package itself sees it. `Run` is its public face."""

import collections
from collections.abc import Callable
from typing import Any

from cfgutil._run.pipeline import exits
from cfgutil._run.pipeline.call import Call
from cfgutil._run.pipeline.capture import logged_leaves, may_give
from cfgutil._run.pipeline.nan_guard import NanGuard
from cfgutil._run.pipeline.pending import PENDING
from cfgutil._run.pipeline.writer import Writer
from cfgutil._run.store.ending import Ending

OnValue = Callable[[int, Any], object]


class LiveRun:
    """It works on the trainer's thread, and asks the writer's thread for the rest."""

    def __init__(self, writer: Writer, guard: NanGuard | None = None) -> None:
        self.writer = writer
        self._guard = guard
        self.watchers: dict[str, OnValue] = {}

    @property
    def status(self) -> str:
        """What the run was closed as, or `running`."""
        return self.writer.ending.status if self.writer.ending else "running"

    @property
    def was_closed(self) -> bool:
        """Whether it is closed for no fault of its own."""
        return self.writer.state == "closing" and not self.writer.has_ended_itself and not self.writer.failure

    def watch(self, metric: str, on_value: OnValue) -> None:
        """Have `log` wait for each value of `metric`, and call `on_value(step, value)`, which may raise."""
        self.writer.watched[metric] = collections.deque()
        self.watchers[metric] = on_value

    def put(self, call: Call) -> None:
        self.writer.make_room()
        self.writer.backlog.add(call)

    def put_share(self, share: Call) -> None:
        """Of a call for several trials. `stop_on_nan` ends this run alone, as the others are to go on."""
        self.put(share)
        if self.writer.state == "closing":
            self.check()
        if self._guard:
            try:
                self._guard.watch_share(share)
            except FloatingPointError as error:
                self.close(Ending.of(error))

    def check(self) -> None:
        """Raise unless the run takes rows."""
        writer = self.writer
        if writer.state == "disowned":
            raise RuntimeError(
                "a forked process cannot log to its parent's run. Send the values to the parent, or open"
                " a Run on another directory in the child"
            )
        if writer.state == "failing":
            writer.catch_up()  # The disk may have room again.
        if writer.has_ended_itself:
            writer.ended.wait()
        if writer.failure:
            raise writer.failure
        if writer.state == "closing":
            raise RuntimeError("this run is closed; to continue it, create a Run on the same directory")

    def after_logging(self, values: Any) -> None:
        """Raise if the run began to close before `values` were queued, and serve the watchers."""
        if self.writer.state == "closing":
            self.check()
        for metric, on_value in self.watchers.items():
            if any(may_give(*leaf, metric) for leaf in zip(*logged_leaves(values), strict=True)):
                self.writer.catch_up()
            points = self.writer.watched[metric]
            while points:
                on_value(*points.popleft())

    def flush(self) -> None:
        if self.writer.state != "disowned":
            self.writer.flush()
        if self._guard and self.writer.state == "open":
            self._guard.check_all()

    def close(self, ending: Ending) -> None:
        writer = self.writer
        if writer.state == "disowned":
            return
        was_open = writer.state != "closing"
        if self._guard and was_open and ending.status == "finished":
            try:
                self._guard.finish()
            except BaseException as error:
                self.close(Ending.of(error))
                raise
        try:
            if ending.error is not None:
                writer.close_quietly(ending)  # The exception that is under way matters more.
            else:
                failure = writer.close(ending)
                if failure:
                    raise failure
        finally:
            if was_open and not exits.any_open():
                PENDING.discard()

    def restate(self, ending: Ending) -> None:
        """Give a run that has closed another status."""
        if self.status != ending.status:
            self.writer.restate(ending)
