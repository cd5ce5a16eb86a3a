"""What a file holds of a config, and what it says of the values that it leaves out."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from cfgutil._config.export.diff import diff_of
from cfgutil._config.export.leaves import Holder, Leaf, leaves
from cfgutil._config.export.views import map_text, nested, plain
from cfgutil._config.sources.files.bases import FORMAT, KNOWN_FORMAT, LEFT_OUT, RESERVED
from cfgutil._config.sources.files.document import escape_marker
from cfgutil._schema.compile import ANY
from cfgutil._schema.errors import ConfigError, Problem
from cfgutil._schema.given import ABSENT, NOT_GIVEN, Keys
from cfgutil._schema.nodes.node import ArrayData
from cfgutil._schema.syntax.references import escape
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import MASK
from cfgutil._support.trees import walk


class Contents:
    """A value that would not load back is omitted if it is the default, and otherwise `missing`."""

    def __init__(self, found: list[Leaf]) -> None:
        self.leaves = found
        self.defaults = _omitted_fields(found)
        """The fields that are omitted, since the class gives them back."""
        self.missing = [leaf for leaf in found if self._is_missing(leaf)]
        """The leaves that stand as `???`, so that loading asks for them."""

    def omitted_with(self, leaf: Leaf) -> Keys | None:
        """The outermost field around the leaf that is omitted."""
        if not self.defaults:
            return None
        return min(
            (each.keys for each in leaf.holders() if each.keys in self.defaults), key=len, default=None
        )

    def is_omitted(self, leaf: Leaf) -> bool:
        """Whether a file has nothing in its place: it is a secret, an `InitVar`, or in an omitted field."""
        return leaf.is_secret or leaf.data is ABSENT or self.omitted_with(leaf) is not None

    def values(self, write: Callable[[Any], Any] = plain) -> dict[Any, Any]:
        missing = set(map(id, self.missing))
        return nested(self._entry(leaf, id(leaf) in missing, write) for leaf in self.leaves)

    def as_file(self, *, notes_defaults: bool) -> dict[Any, Any]:
        """The data to write. Without a note for each omitted value too, it does not tell configs apart."""
        data = self.values(lambda each: _escaped(plain(each)))
        omitted = (leaf for leaf in self.leaves if self.is_omitted(leaf))
        noted = [*self.missing, *(omitted if notes_defaults else ())]
        notes = {leaf.path: _escaped(leaf.note) for leaf in noted if leaf.counts}
        data = dict(SECRETS.masked_settings(data))  # A key may still hold a secret.
        if notes:
            return {FORMAT: KNOWN_FORMAT} | data | {LEFT_OUT: notes}
        # In a run's file of format 1, stars stand for a secret.
        return {FORMAT: KNOWN_FORMAT} | data if notes_defaults and MASK in str(data) else data

    def _is_missing(self, leaf: Leaf) -> bool:
        is_left_out = leaf.is_left_out or _is_reserved(leaf)
        return is_left_out and not leaf.is_secret and not self.omitted_with(leaf)

    def _entry(self, leaf: Leaf, is_missing: bool, write: Callable[[Any], Any]) -> tuple[Keys, Any]:
        if _is_reserved(leaf):
            return leaf.keys[:1], ABSENT
        if omitted := self.omitted_with(leaf):
            return omitted, ABSENT
        if is_missing:
            return leaf.keys, NOT_GIVEN
        return leaf.keys, ABSENT if leaf.is_secret else write(leaf.data)


def unwritable(found: Iterable[Leaf], otherwise: str) -> list[Problem]:
    return [
        Problem(leaf.path, f"{leaf.note} has no name or spelling; {otherwise}")
        for leaf in found
        if leaf.is_unwritable or _is_reserved(leaf)
    ]


def refuse_unwritable(cfg: object, found: Iterable[Leaf]) -> None:
    advice = "use a function or class that can be imported, or teach its type with register_type"
    if problems := unwritable(found, advice):
        raise ConfigError(type(cfg).__name__, problems)


def is_default(holder: Holder) -> bool:
    """Whether a field has its default, secrets aside."""
    default = ANY.dump_as(holder.default.field.node, holder.default.get())
    sides = (leaves(data, holder.keys) for data in (default, holder.data))
    return not diff_of(*([leaf for leaf in side if not leaf.is_secret] for side in sides))


def _omitted_fields(found: list[Leaf]) -> set[Keys]:
    """For each value that would not load back, the innermost field around it that has its default."""
    known: dict[Keys, bool] = {}
    for leaf in found:
        for holder in _holders_to_omit(leaf):
            if holder.keys not in known:
                known[holder.keys] = is_default(holder)
            if known[holder.keys]:
                break
    return {keys for keys, has_default in known.items() if has_default}


def _holders_to_omit(leaf: Leaf) -> Iterable[Holder]:
    if leaf.is_left_out and not leaf.is_secret:
        return leaf.holders()
    # Under `Any`, a section would load back as a dict, and an array as a list.
    has_untyped_array = any(isinstance(part, ArrayData) and not part.is_typed for part in walk(leaf.data))
    is_untyped = has_untyped_array or (leaf.holder and not leaf.holder.is_typed)
    return [holder for holder in leaf.holders() if holder.is_typed] if is_untyped else ()


def _is_reserved(leaf: Leaf) -> bool:
    """A mapping may have keys that mean something else at the top of a file."""
    return leaf.keys[0] in RESERVED


def _escaped(data: Any) -> Any:
    return map_text(data, lambda text: escape_marker(escape(text)))
