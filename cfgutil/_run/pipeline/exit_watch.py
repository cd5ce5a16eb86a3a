"""Seeing the exit that ends a program. Python tells its exit hooks of any exception but a `SystemExit`."""

import opcode
import sys
import threading
import traceback
from types import CodeType, FrameType

from cfgutil._run.pipeline.signals import on_main_thread
from cfgutil._run.store.ending import Ending, is_in_a_handler
from cfgutil._support import exit_calls

if sys.version_info >= (3, 12):

    class ExitWatch:
        """Python reports each frame that an exception leaves. Code that raises nothing pays nothing."""

        def __init__(self) -> None:
            self._tool = max(tool for tool in range(5) if sys.monitoring.get_tool(tool) is None)
            self._ending: Ending | None = None
            sys.monitoring.use_tool_id(self._tool, "cfgutil")
            sys.monitoring.register_callback(self._tool, sys.monitoring.events.PY_UNWIND, self._note)

        def start(self) -> None:
            sys.monitoring.set_events(self._tool, sys.monitoring.events.PY_UNWIND)

        def stop(self) -> None:
            sys.monitoring.set_events(self._tool, 0)
            self._ending = None

        def ending(self) -> Ending:
            return self._ending or Ending()

        def _note(self, code: CodeType, offset: int, error: BaseException) -> None:
            caller = sys._getframe(1).f_back
            ends_program = caller is None and isinstance(error, SystemExit)
            # A worker of `multiprocessing` catches whatever ends it, before its exit hooks run.
            ends_worker = caller is not None and caller.f_code.co_qualname == "BaseProcess._bootstrap"
            if (ends_program or ends_worker) and on_main_thread():
                self._ending = self._ending or Ending.of(error)

else:
    _UNSEEN = Ending(
        "failed",
        "SystemExit",
        "Python 3.11 hides this exit's code, so it counts as a failure; use sys.exit, or close the run first",
    )

    class ExitWatch:
        """The program's first frame shows whether there was an exit, and a wrapper may have seen its code."""

        def __init__(self) -> None:
            self.program: FrameType | None = None
            self.calls: list[Ending] = []

        def start(self) -> None:
            self.program = _first_frame()
            exit_calls.listener = lambda stop: _Call(self, stop) if on_main_thread() else None

        def stop(self) -> None:
            exit_calls.listener = self.program = None

        def ending(self) -> Ending:
            program = self.program
            if program is None or program is _first_frame():
                return Ending()
            if opcode.opname[program.f_code.co_code[program.f_lasti]] == "RETURN_VALUE":
                return Ending()
            if self.calls:
                return self.calls[-1]
            # At a prompt, the frame is one statement's, and the session outlives its exception.
            return Ending() if hasattr(sys, "ps1") else _UNSEEN

    class _Call:
        """A call of `sys.exit`. If its traceback is dropped while the program runs, it was caught."""

        def __init__(self, watch: ExitWatch, stop: SystemExit) -> None:
            self._watch = watch
            self._ending = Ending("interrupted", "SystemExit") if is_in_a_handler() else Ending.of(stop)
            watch.calls.append(self._ending)

        def __del__(self) -> None:
            if self._watch.program and self._watch.program is _first_frame():
                self._watch.calls.remove(self._ending)

    def _first_frame() -> FrameType | None:
        """The one at the bottom of the main thread's stack."""
        main = threading.main_thread().ident or 0
        latest = sys._getframe() if on_main_thread() else sys._current_frames().get(main)
        return [frame for frame, _ in traceback.walk_stack(latest)][-1] if latest else None
