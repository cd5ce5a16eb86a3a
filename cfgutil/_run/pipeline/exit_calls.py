"""Seeing what `sys.exit` was given. Python does not tell its exit hooks, so the function is wrapped."""

import builtins
import functools
import inspect
import opcode
import sys
import traceback
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any

from cfgutil._run.pipeline.signals import on_main_thread
from cfgutil._run.store.ending import Ending, is_in_a_handler

_PLACES = ((sys, "exit"), (builtins, "exit"), (builtins, "quit"))


class ExitCalls:
    def __init__(self) -> None:
        self._wrappers: dict[tuple[ModuleType, str], Any] = {}
        self._latest: tuple[Ending, FrameType] | None = None
        """What the main thread's latest call meant, and the frame at the bottom of that thread's stack."""

    def watch(self) -> None:
        for module, name in _PLACES:
            if hasattr(module, name) and (module, name) not in self._wrappers:
                wrapper = self._wrappers[module, name] = self._wrapped(getattr(module, name))
                setattr(module, name, wrapper)

    def release(self) -> None:
        """A wrapper that another library has wrapped in turn stays where it is."""
        self._latest = None
        for (module, name), wrapper in self._wrappers.copy().items():
            if getattr(module, name) is wrapper:
                setattr(module, name, wrapper.__wrapped__)
        self._wrappers.clear()

    def ending(self) -> Ending:
        """How a program ended that had no uncaught exception. It may have caught an exit, and gone on."""
        if self._latest is None:
            return Ending()
        ending, program = self._latest
        last_instruction = opcode.opname[program.f_code.co_code[program.f_lasti]]
        return Ending() if last_instruction.startswith("RETURN") else ending

    def _wrapped(self, original: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(original, updated=())
        def exit_and_note(code: Any = None) -> object:
            if on_main_thread():
                self._note(SystemExit(code))
            return original(code)

        return exit_and_note

    def _note(self, stop: SystemExit) -> None:
        *_, (program, _line) = traceback.walk_stack(inspect.currentframe())
        ending = Ending("interrupted", "SystemExit") if is_in_a_handler() else Ending.of(stop)
        self._latest = (ending, program)
