"""Importing a package that only an extra installs."""

import importlib
from typing import Any


def require(module: str, *, extra: str) -> Any:
    """Import `module`, or say in one line which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        missing = (error.name or module).partition(".")[0]
        raise ModuleNotFoundError(
            f"{missing} is not installed; install cfgutil with its [{extra}] extra: pip install '.[{extra}]'",
            name=error.name,
        ) from None
