"""Packages that may be absent: importing one for an extra, or recognising one without importing it."""

import importlib
import sys
from typing import Any


def require(module: str, *, extra: str | None = None) -> Any:
    """Import `module`, or say in one line how to install it. One that no extra brings is installed alone."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        missing = (error.name or module).partition(".")[0]
        remedy = f"pip install {module}"
        if extra is not None:
            remedy = f"install cfgutil with its [{extra}] extra: pip install '.[{extra}]'"
        raise ModuleNotFoundError(f"{missing} is not installed; {remedy}", name=error.name) from None


def loaded(module: str, name: str) -> Any:
    """`module.name` if that is imported, else `()`, which `isinstance` and `issubclass` match nothing to."""
    return getattr(sys.modules.get(module), name, ())
