"""A `functools.partial` as text. No file can give one, but a run notes it, and a restart compares it."""

from __future__ import annotations

import functools
from typing import Any

from cfgutil._config.export.views import View
from cfgutil._schema.compile import ANY
from cfgutil._schema.given import Keys
from cfgutil._schema.nodes.node import Unnamed
from cfgutil._schema.syntax import inline, paths


def partials_in(dump: object) -> dict[str, str]:
    """Each partial of a dump, by its path."""
    view = _Calls()
    view.plain(dump)
    return view.calls


class _Calls(View):
    def __init__(self) -> None:
        self.calls: dict[str, str] = {}

    def single(self, data: Any, keys: Keys) -> Any:
        if not (isinstance(data, Unnamed) and isinstance(data.value, functools.partial)):
            return super().single(data, keys)
        partial = data.value
        arguments = [_written(argument) for argument in (partial.func, *partial.args)]
        arguments += [f"{name}={_written(value)}" for name, value in sorted(partial.keywords.items())]
        call = self.calls[paths.join(keys)] = f"partial({', '.join(arguments)})"
        return call


def _written(value: object) -> str:
    data = _Calls().plain(ANY.dump(value))
    return data if isinstance(value, functools.partial) else inline.write(data)
