"""No file holds an `InitVar`. Where its default does not give the same instance, it must be given again."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping

from cfgutil._schema.compile import root_of
from cfgutil._schema.descriptions import describe_init_vars
from cfgutil._schema.given import Keys
from cfgutil._schema.nodes.sections import Fields
from cfgutil._schema.syntax import paths
from cfgutil._support.python_source import digest_of
from cfgutil._support.trees import children


def lost_init_vars(notes: Mapping[str, object], load: Callable[[], object]) -> list[Keys]:
    """The InitVars that `load` gives otherwise than the `notes`, by path, describe them."""
    first = _described(load())
    lost = [keys for keys in first if not _fits(notes.get(paths.join(keys), first[keys]), first[keys])]
    second = _described(load()) if lost else {}
    # What differs from one load to the next, such as a time, says nothing of an InitVar.
    return [keys for keys in lost if second.get(keys) == first[keys]]


def _fits(note: object, description: str) -> bool:
    """A long note is cut, and ends in a hash of the whole."""
    return note == description or str(note).endswith(f" #{digest_of(json.dumps(description))}")


def _described(cfg: object) -> dict[Keys, str]:
    return dict(_walk(root_of(cfg).dump(cfg), ()))


def _walk(data: object, keys: Keys) -> Iterator[tuple[Keys, str]]:
    if type(data) is Fields and data.instance is not None:
        for name, description in describe_init_vars(data.schema, data.instance).items():
            yield (*keys, name), description
    for key, part in children(data):
        yield from _walk(part, (*keys, key))
