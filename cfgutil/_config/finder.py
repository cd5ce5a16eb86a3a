"""Finding a path in the merged layers, before anything is built."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from cfgutil._config import patches
from cfgutil._config.merge import Merger
from cfgutil._schema.fields import Field
from cfgutil._schema.given import Draft, Given
from cfgutil._schema.node import Node
from cfgutil._schema.paths import At

Start = Callable[[Field, Given | None, At], Given]


class Spot:
    """A place in a config, with what the layers or the defaults have there."""

    def __init__(
        self, node: Node, given: Given, at: At, field: Field | None = None, secret: bool = False
    ) -> None:
        self.node, self.given, self.at, self.field = node, given, at, field
        self.secret = secret or node.secret
        self.opened: Any = None
        self.children: dict[Any, Spot | None] = {}


class Finder:
    def __init__(self, root: Node, merged: Given, merger: Callable[[At], Merger], start: Start) -> None:
        self._top = Spot(root, merged, None)
        self._merger, self._start = merger, start

    def find(self, keys: Iterable[Any]) -> tuple[Spot, bool]:
        """The spot at these keys and True, or else the last spot on the way and False."""
        spot = self._top
        for key in keys:
            if key not in spot.children:
                spot.children[key] = self._child(spot, key)
            if (child := spot.children[key]) is None:
                return spot, False
            spot = child
        return spot, True

    def _child(self, spot: Spot, key: Any) -> Spot | None:
        if spot.opened is None:
            spot.opened = self._merger(spot.at).open(spot.node, spot.given, spot.at)
        node, opened = spot.node, spot.opened
        if type(opened) is Draft:
            return self._field(spot, opened, key)
        if isinstance(opened, dict) and (name := patches.key_in(node.as_entries, key)) in opened:
            return Spot(node.as_entries.member, opened[name], (spot.at, name), secret=spot.secret)
        if isinstance(opened, list) and (index := patches.index_in(node, opened, key)) is not None:
            return Spot(node.as_items.member(index), opened[index], (spot.at, index), secret=spot.secret)
        return None

    def _field(self, spot: Spot, draft: Draft, key: Any) -> Spot | None:
        field = draft.schema and draft.schema.fields.get(draft.schema.renamed.get(key, key))
        if not field:
            return None
        at = (spot.at, field.name)
        given = draft.get(field.name) or self._start(field, draft.base, at)
        return Spot(field.node, given, at, field, spot.secret)
