"""What the runs of earlier releases left unsaid about their configs. They must still be found.

Their config.yaml has only a comment for a value that had no spelling and was not the default, `***` for a
setting that held a secret, and all the digits of a float32. One of the releases noted each partial.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator

from cfgutil._config.export.contents import Contents
from cfgutil._config.export.diff import Changes
from cfgutil._config.export.leaves import Leaf
from cfgutil._config.export.views import flattened, is_incidental, is_under, plain
from cfgutil._config.sources.files import read_record
from cfgutil._config.sources.files.bases import PARTIALS
from cfgutil._config.sources.files.older_runs import uncommented
from cfgutil._schema.compile import ANY
from cfgutil._schema.given import NOT_GIVEN
from cfgutil._schema.nodes.node import PLAIN, Unnamed
from cfgutil._schema.syntax import inline
from cfgutil._support.floats import shortest_float32
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import MASK


class OlderFile:
    def __init__(
        self, name: str, text: str, like: object, found: list[Leaf], today: Callable[[str], str]
    ) -> None:
        self._found = {leaf.path: leaf for leaf in found}
        self._unrecorded: list[str] = []
        self._calls: dict[str, str] = {}
        if uncommented(text) != text or PARTIALS in text:
            files = read_record(name, uncommented(text), references=False)
            unrecorded = (
                today(path) for path, value in flattened(files.plain()).items() if value == NOT_GIVEN
            )
            calls = {today(path): noted["call"] for path, noted in files.partials.items()}
            self._unrecorded = [path for path in unrecorded if not is_incidental(like, path)]
            self._calls = {path: call for path, call in calls.items() if not is_incidental(like, path)}

    def doubtful(self) -> list[str]:
        """The paths at which today's config may have another token, and still be the same."""
        odd = (path for path, leaf in self._found.items() if _is_odd(leaf) or leaf.data == {})
        return [*self._unrecorded, *self._calls, *odd]

    def unchecked(self, new: Contents) -> list[str]:
        return [path for path in self._unrecorded if path not in self._calls and _may_have_been(path, new)]

    def revised(self, changes: Changes, new: Contents) -> Changes:
        """The changes that the file shows, without those that only seem so, and with those that it hides."""
        leaves = {leaf.path: leaf for leaf in new.leaves}
        calls = dict(call for leaf in new.leaves for call in _calls_in(leaf.path, leaf.data))
        excused = [path for path in self._unrecorded if _may_have_been(path, new)]
        excused += [path for path, call in self._calls.items() if calls.get(path) == call]
        excused += [path for path in changes.keys() & leaves.keys() if self._only_seems(leaves[path], new)]
        revised = {path: change for path, change in changes.items() if not is_under(path, excused)}
        for path in self._unrecorded:
            if path not in self._calls and not any(is_under(each, [path]) for each in changes):
                revised[path] = "a value with no spelling", NOT_GIVEN
        for path, call in self._calls.items():
            if calls.get(path) != call:
                revised[path] = call, leaves[path].shown if path in leaves else calls.get(path, NOT_GIVEN)
        return revised

    def _only_seems(self, leaf: Leaf, new: Contents) -> bool:
        old = self._found.get(leaf.path)
        if leaf.is_secret or old is None:  # What is only noted today was not written at all.
            return new.is_omitted(leaf)
        today = plain(leaf.data)
        return _is_odd(old) and (
            old.data == SECRETS.masked_data(today) or shortest_float32(old.data) == today
        )


def _may_have_been(path: str, new: Contents) -> bool:
    """The first release wrote no array or pydantic model either, but it did write plain values."""
    under = [leaf for leaf in new.leaves if is_under(leaf.path, [path])]
    return any(leaf.path != path or not _is_plain(leaf.data) for leaf in under)


def _is_plain(data: object) -> bool:
    return all(map(_is_plain, data)) if type(data) is list else type(data) in PLAIN


def _is_odd(leaf: Leaf) -> bool:
    return leaf.is_secret or MASK in str(leaf.data) or shortest_float32(leaf.data) != leaf.data


def _calls_in(path: str, data: object) -> Iterator[tuple[str, str]]:
    if isinstance(data, list):
        for index, item in enumerate(data):
            yield from _calls_in(f"{path}[{index}]", item)
    elif isinstance(data, Unnamed) and isinstance(data.value, functools.partial):
        yield path, _as_noted(data.value)


def _as_noted(value: object) -> str:
    if not isinstance(value, functools.partial):
        return inline.write(plain(ANY.dump(value)))
    arguments = [_as_noted(argument) for argument in (value.func, *value.args)]
    arguments += [f"{name}={_as_noted(item)}" for name, item in sorted(value.keywords.items())]
    return f"partial({', '.join(arguments)})"
