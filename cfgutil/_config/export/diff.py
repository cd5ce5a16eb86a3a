"""Where two configs differ."""

from __future__ import annotations

import re
from typing import Any

from cfgutil._config.export.views import View, dumped, flattened
from cfgutil._config.load import load
from cfgutil._schema.compile import root_of
from cfgutil._schema.equality import same
from cfgutil._schema.errors import ConfigError
from cfgutil._schema.given import ABSENT, NOT_GIVEN, Keys
from cfgutil._schema.nodes.node import Hidden, Unnamed
from cfgutil._schema.schema import Default
from cfgutil._support.text import MASK, shown


def diff(old: Any, new: Any) -> dict[str, tuple[Any, Any]]:
    """Each leaf that differs, as plain data. `old` may be the class, for its defaults.

    Where only one side has a path, the other is "???". Secrets are masked.

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("steps", int, 100), ("lr", float, 0.1)])
    >>> cfgutil.diff(Train, Train(lr=0.5))
    {'lr': (0.1, 0.5)}
    """
    return differences(_comparable(old), _comparable(new))


def differences(before: dict[str, Any], after: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    pairs = {path: (before.get(path, ABSENT), after.get(path, ABSENT)) for path in before | after}
    changed = {path: pair for path, pair in pairs.items() if not same(*pair)}
    # Where a None or an empty container has become one with entries, those entries say it all.
    parents = {path[: cut.start()] for path in changed for cut in re.finditer(r"[.\[]", path)}
    return {
        path: (_shown(old), _shown(new))
        for path, (old, new) in changed.items()
        if path not in parents or (new if old is ABSENT else old) not in (None, {}, [])
    }


def _comparable(cfg: object) -> dict[str, Any]:
    return flattened(_Comparable().plain(dumped(_defaults_of(cfg) if isinstance(cfg, type) else cfg)))


def _defaults_of(cls: type) -> object:
    """Where the class cannot be built from its defaults alone, a stand-in has what there is."""
    root = root_of(cls)
    if root.roots[0].kind.shape == "dict":  # A TypedDict has no defaults.
        return {}
    try:
        return load(cls)
    except ConfigError:
        return root.roots[0].defaults()


def _shown(value: object) -> object:
    if isinstance(value, Hidden):
        return MASK
    if isinstance(value, Unnamed):
        return shown(value.value)
    if isinstance(value, list):
        return list(map(_shown, value))
    return NOT_GIVEN if value is ABSENT else value


class _Comparable(View):
    """Secrets and values that cannot be written stay as they are, and are compared by what they hold."""

    def entry(self, data: Any, keys: Keys, default: Default | None) -> Any:
        return self.plain(data, keys, default)

    def single(self, data: Any, keys: Keys) -> Any:
        return data if isinstance(data, (Hidden, Unnamed)) else super().single(data, keys)
