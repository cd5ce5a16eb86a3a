"""What the stages have to say about a config, as data. It becomes problems and warnings only at the end."""

from __future__ import annotations

import copy
from typing import Literal

from cfgutil._schema.given import Keys, Origin
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.schema import Schema

Level = Literal["error", "missing", "undecided", "mismatch", "unknown", "consequence", "warning"]
"""An "undecided" section has no class. A "consequence" is shown only if its cause is not."""

LENIENCY: dict[Level, str] = {"mismatch": "kept", "unknown": "dropped"}
"""The levels that are only warnings under `strict=False`, and what then becomes of the value."""


class Finding:
    """Something wrong at `keys`. With no `origin`, that of the value there is looked up at the end."""

    masked = ""
    """What to say instead if the value is a secret."""

    unknown_in: tuple[Section, Schema, int] | None = None
    """For an unknown key: its section, its class, and how many of the `keys` lead to that section."""

    def __init__(self, keys: Keys, message: str, level: Level = "error", origin: Origin | None = None):
        self.keys = keys
        self.message = message
        self.level = level
        self.origin = origin

    def is_fatal(self, strict: bool = True) -> bool:
        return self.level != "warning" and (strict or self.level not in LENIENCY)

    def under(self, keys: Keys) -> Finding:
        """The same finding, as it is seen from further up."""
        moved = copy.copy(self)
        moved.keys = (*keys, *self.keys)
        return moved


def missing(node: Node, keys: Keys) -> Finding:
    return Finding(keys, f"is missing; give {node.expected}", "missing")
