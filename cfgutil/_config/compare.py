"""Whether two configs differ, and where."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any

from cfgutil._config.build import load
from cfgutil._config.conveniences import compute_hash
from cfgutil._config.defaults import Trail
from cfgutil._config.views import Faithful, View, dumped, flattened, leaves, path_of
from cfgutil._schema import paths
from cfgutil._schema.compile import root_of
from cfgutil._schema.given import ABSENT, NOT_GIVEN, TAG
from cfgutil._schema.node import PLAIN, Hidden, Unnamed
from cfgutil._schema.paths import Keys
from cfgutil._schema.problems import ConfigError, Problem
from cfgutil._schema.sections import Fields, short_name
from cfgutil._schema.values import same
from cfgutil._support.text import MASK, did_you_mean, shown


def diff(old: Any, new: Any) -> dict[str, tuple[Any, Any]]:
    """Each leaf that differs, as plain data. `old` may be the class, for its defaults.

    Where only one side has a path, the other is "???". Secrets are masked.

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("steps", int, 100), ("lr", float, 0.1)])
    >>> cfgutil.diff(Train, Train(lr=0.5))
    {'lr': (0.1, 0.5)}
    """
    before, after = (flattened(_Comparable().plain(dumped(_instance(cfg)))) for cfg in (old, new))
    return differences(before, after)


def fingerprint(cfg: Any, *, exclude: Iterable[str] = ()) -> str:
    """The SHA-256 of the config's values, without secrets and without the paths in `exclude`.

    It is the same in every process and every release.

    >>> import cfgutil
    >>> cfgutil.fingerprint({"lr": 1, "seed": 0}, exclude=["seed"]) == cfgutil.fingerprint({"lr": 1.0})
    True
    """
    data = dumped(cfg)
    view = _Canonical([exclude] if isinstance(exclude, str) else exclude)
    canonical = view.plain(data)
    view.refuse_unmet(cfg, data)
    view.refuse_unnamed(cfg)
    return compute_hash(json.dumps(canonical, sort_keys=True, separators=(",", ":"), check_circular=False))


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


def _instance(cfg: Any) -> Any:
    """A class as its defaults. Where it cannot be built from those alone, a stand-in has what there is."""
    if not isinstance(cfg, type):
        return cfg
    try:
        return load(cfg)
    except ConfigError:
        return root_of(cfg).roots[0].defaults()


def _shown(value: Any) -> Any:
    if isinstance(value, Hidden):
        return MASK
    if isinstance(value, list):
        return list(map(_shown, value))
    return NOT_GIVEN if value is ABSENT else shown(value.value) if isinstance(value, Unnamed) else value


class _Comparable(View):
    """Secrets and values with no spelling stay as they are, so that they are compared by what they hold."""

    def entry(self, data: Any, keys: Keys, trail: Trail) -> Any:
        return self.plain(data, keys, trail)

    def single(self, data: Any, keys: Keys) -> Any:
        return data if isinstance(data, (Hidden, Unnamed)) else super().single(data, keys)


class _Canonical(Faithful):
    """Each whole float is an int, and each key is text."""

    as_is = PLAIN - {float}

    def __init__(self, exclude: Iterable[str]) -> None:
        super().__init__()
        self._excluded = {_spelled(path): path for path in exclude}
        self._unmet = dict(self._excluded)
        if self._excluded:
            self.as_is = frozenset()

    def entry(self, data: Any, keys: Keys, trail: Trail) -> Any:
        if self._excluded and self._excludes(keys):
            return ABSENT
        return _whole(data) if type(data) is float else Faithful.entry(self, data, keys, trail)

    def entries(self, data: dict[Any, Any], keys: Keys) -> dict[Any, Any]:
        spelled = {key if isinstance(key, str) else json.dumps(key): item for key, item in data.items()}
        return super().entries(spelled, keys)

    def items(self, data: list[Any], keys: Keys) -> list[Any]:
        if self._excluded:
            data = [None if self._excludes((*keys, index)) else item for index, item in enumerate(data)]
        return super().items(data, keys)

    def single(self, data: Any, keys: Keys) -> Any:
        return _whole(data) if type(data) is float else super().single(data, keys)

    def _excludes(self, keys: Keys) -> bool:
        spelled = tuple(map(str, keys))
        self._unmet.pop(spelled, None)
        return spelled in self._excluded

    def tag(self, fields: Fields, trail: Trail) -> str | None:
        """Neither the default nor what else is imported has a say, since both may change."""
        if TAG not in fields:
            return None
        name = short_name(fields.schema.cls)
        is_shared = sum(short_name(root.cls) == name for root in fields.section.roots) > 1
        return fields.section.tag_of(fields.schema) if is_shared else name

    def refuse_unmet(self, cfg: Any, data: Any) -> None:
        """A slip in `exclude` would quietly change the fingerprint. A path in another variant is no slip."""
        if not self._unmet or not isinstance(data, Fields):
            return
        from cfgutil._config.outline import nodes_along

        known = [path_of(keys) for keys, _ in leaves(View().plain(data))]
        problems = [
            Problem(path, f"there is no such field to exclude{did_you_mean(path, known)}")
            for keys, path in self._unmet.items()
            if not all(nodes_along(data.section, keys)) and keys[-1] not in _ignored(data, keys)
        ]
        if problems:
            raise ConfigError(type(cfg).__name__, problems)


def _whole(number: float) -> float:
    return int(number) if number.is_integer() else number


def _ignored(data: Any, keys: Keys) -> frozenset[str]:
    for key in keys[:-1]:
        data = data.get(key) if isinstance(data, dict) else None
    return data.schema.ignored if isinstance(data, Fields) else frozenset()


def _spelled(path: str) -> tuple[str, ...]:
    try:
        return tuple(map(str, paths.split(path)))
    except ValueError as error:
        raise ConfigError("exclude", [Problem(path, str(error))]) from None
