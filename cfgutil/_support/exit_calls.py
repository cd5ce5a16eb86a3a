"""Wrappers around `sys.exit` and its like, which are the only way to see an exit's code on Python 3.11.

`sys.exit(main())` looks the function up before `main` opens a run, so they are put in place at our import.
"""

import builtins
import functools
import sys
from collections.abc import Callable

listener: Callable[[SystemExit], object] | None = None
"""It is told of each call. What it returns lives as long as the exit's traceback."""


def wrap() -> None:
    modules = (sys, sys.modules.get("__main__"))  # The script may have imported the name.
    places = [(module, "exit") for module in modules if getattr(module, "exit", None) is sys.exit]
    if not hasattr(sys, "ps1"):  # At the prompt, these two show a hint as their repr.
        places += [(builtins, "exit"), (builtins, "quit")]
    for module, name in places:
        if hasattr(module, name):
            setattr(module, name, _wrapped(getattr(module, name)))


def _wrapped(original: Callable[[object], object]) -> Callable[[object], object]:
    @functools.wraps(original, updated=())
    def tell_and_exit(code: object = None) -> object:
        _kept = listener and listener(SystemExit(code))
        return original(code)

    return tell_and_exit
