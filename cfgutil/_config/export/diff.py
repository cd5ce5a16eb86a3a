"""Where two configs differ."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from cfgutil._config.export.leaves import Leaf, leaves_of, token_of
from cfgutil._config.load import load
from cfgutil._schema.compile import root_of
from cfgutil._schema.equality import same
from cfgutil._schema.errors import ConfigError
from cfgutil._schema.given import ABSENT, NOT_GIVEN

Changes = dict[str, tuple[Any, Any]]


def diff(old: Any, new: Any) -> dict[str, tuple[Any, Any]]:
    """Each leaf that differs, as plain data. `old` may be the class, for its defaults.

    Where only one side has a path, the other is "???". Secrets are masked.

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("steps", int, 100), ("lr", float, 0.1)])
    >>> cfgutil.diff(Train, Train(lr=0.5))
    {'lr': (0.1, 0.5)}
    """
    before, after = (leaves_of(_defaults_of(cfg) if isinstance(cfg, type) else cfg) for cfg in (old, new))
    return diff_of(before, after)


def diff_of(old: list[Leaf], new: list[Leaf]) -> Changes:
    before, after = ({leaf.path: leaf for leaf in side if leaf.data is not ABSENT} for side in (old, new))
    return differences(before, after, _is_same, lambda leaf: leaf.shown)


def differences(
    before: Mapping[str, Any],
    after: Mapping[str, Any],
    is_same: Callable[[Any, Any], bool] = same,
    show: Callable[[Any], Any] = lambda value: value,
) -> Changes:
    """The changes between two flat configs."""
    changes = {}
    for path in {**before, **after}:
        if path not in before or path not in after or not is_same(before[path], after[path]):
            old, new = (show(side[path]) if path in side else NOT_GIVEN for side in (before, after))
            changes[path] = old, new
    # Where a None or an empty container has become one with entries, those entries say it all.
    parents = {path[: cut.start()] for path in changes for cut in re.finditer(r"[.\[]", path)}
    return {
        path: (old, new)
        for path, (old, new) in changes.items()
        if path not in parents or (old if path in before else new) not in (None, {}, [])
    }


def _is_same(old: Leaf, new: Leaf) -> bool:
    """A diff also sees what an identity does not: secrets, and the state of any object."""
    is_one_identity = not (old.counts and new.counts) or token_of(old.identity) == token_of(new.identity)
    if same(old.data, new.data):
        return is_one_identity or (not old.is_unwritable and repr(old.data) == repr(new.data))
    if old.is_unwritable and new.is_unwritable:
        from cfgutil._schema.descriptions import UNSEEN

        return is_one_identity and UNSEEN not in str(old.identity)
    # A saved config has a note in the place of a value that it leaves out.
    return old.is_left_out != new.is_left_out and same(old.shown, new.shown)


def _defaults_of(cls: type) -> object:
    """Where the class cannot be built from its defaults alone, a stand-in has what there is."""
    root = root_of(cls)
    if root.roots[0].kind.shape == "dict":  # A TypedDict has no defaults.
        return {}
    try:
        return load(cls)
    except ConfigError:
        return root.roots[0].defaults()
