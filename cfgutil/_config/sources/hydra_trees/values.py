"""What Hydra has composed, as a source: with text for the engine to read, and the origin of each key."""

from __future__ import annotations

import contextlib
import math
import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cfgutil._config.engine.data import Source
from cfgutil._config.engine.origins import value_at
from cfgutil._config.sources.files.bases import RESERVED
from cfgutil._config.sources.files.limits import Unreadable
from cfgutil._config.sources.hydra_trees.choices import package_of
from cfgutil._config.sources.hydra_trees.compose import Composed, compose, group_of
from cfgutil._config.sources.hydra_trees.tree import File
from cfgutil._schema.given import ABSENT, NOT_GIVEN, Keys, Origin, Text
from cfgutil._schema.syntax import paths
from cfgutil._schema.syntax.references import escape

_OF_HYDRA = re.compile(r"(?<!\$)\$\{\s*hydra\s*:\s*([^\s{}]+)\s*\}")


class ComposedSource(Source):
    def __init__(self, composed: Composed, references: bool) -> None:
        super().__init__("file", composed.tree.entry)
        self.composed = composed
        self.references = references
        self._facts = _facts_of(composed)
        self._placed = [(file, keys) for file in reversed(composed.files) for keys in self._packages_of(file)]
        self.files = [(file.path, keys) for file, keys in self._placed]
        """Each file with the keys under which it went. Those that win come last."""

        self.origins = dict(self._origins())
        data = {key: value for key, value in composed.data.items() if key not in RESERVED}
        self.values = [self._written(data, (), Origin(self.name, is_file=True))]

    def other_choices(self) -> list[ComposedSource]:
        """The tree with each other file of each of its groups, where Hydra can compose that."""
        tree, choices = self.composed.tree, self.composed.choices
        others = {}
        for key, chosen in choices.items():
            for option in tree.options(group_of(key)):
                if option != chosen:
                    with contextlib.suppress(Unreadable):
                        others[key, option] = compose(tree, {f"override {key}": option})
        # A subfolder holds more options of its group, unless some file uses it as a group of its own.
        groups = {group_of(key) for composed in (self.composed, *others.values()) for key in composed.choices}
        return [
            ComposedSource(composed, self.references)
            for (key, option), composed in others.items()
            if "/" not in option or posixpath.dirname(f"{group_of(key)}/{option}") not in groups
        ]

    def _packages_of(self, file: File) -> list[Keys]:
        """Hydra does not say where a file went, but its header or its group's choice does."""
        of_group = [key for key in self.composed.choices if group_of(key) == posixpath.normpath(file.group)]
        named = [key for key in of_group if "@" in key or not file.package]
        return [package_of(key) for key in named or [file.package or file.group]]

    def _origins(self) -> Iterator[tuple[Keys, Origin]]:
        """A file is the origin of a key only if it has the value that came out."""
        for file, package in self._placed:
            for keys, origin in file.origins.items():
                own, final = value_at(file.data, keys), value_at(self.composed.data, (*package, *keys))
                if own == final or (isinstance(own, dict) and isinstance(final, dict)):
                    in_group = Origin(f"{origin}, from {os.path.basename(self.name)}", is_file=True)
                    yield (*package, *keys), origin if file.path == self.name else in_group

    def _written(self, value: Any, keys: Keys, origin: Origin) -> object:
        origin = self.origins.get(keys, origin)
        if isinstance(value, dict):
            return {key: self._written(item, (*keys, key), origin) for key, item in value.items()}
        if isinstance(value, list):
            return [self._written(item, (*keys, index), origin) for index, item in enumerate(value)]
        if type(value) is int or (type(value) is float and math.isfinite(value)):
            return Text(
                repr(value), origin
            )  # A str field takes a number too, as in Hydra's structured configs.
        if not isinstance(value, str):
            return value
        if value == NOT_GIVEN:
            return ABSENT
        if not self.references:
            return Text(value, origin, is_quoted=True)
        lone = _OF_HYDRA.fullmatch(value)
        if lone and not isinstance(fact := self._facts.get(lone[1], ""), str):
            return self._written(fact, keys, origin)
        text = _OF_HYDRA.sub(self._fact_as_text, _in_our_escapes(value, keys))
        return Text(text, origin, is_quoted=True, references=True)

    def _fact_as_text(self, match: re.Match[str]) -> str:
        """Any other `${hydra:...}` stays, and is an error unless a later source replaces the value."""
        return escape(str(self._facts[match[1]])) if match[1] in self._facts else match[0]


def _facts_of(composed: Composed) -> dict[str, object]:
    """What `${hydra:...}` can tell without a job that Hydra runs."""
    choices = {f"runtime.choices.{key}": option for key, option in composed.choices.items()}
    return {"runtime.cwd": os.getcwd(), "job.config_name": Path(composed.tree.entry).stem, **choices}


def _in_our_escapes(text: str, keys: Keys) -> str:
    """OmegaConf escapes `${` with a backslash, and doubles the backslashes that stand before it."""
    if "$${" in text:
        advice = "write \\${ for a literal ${, or move the $ into the value that is referred to"
        raise Unreadable(f"{paths.join(keys)} has $${{, which Hydra and cfgutil read differently; {advice}")

    def rewritten(match: re.Match[str]) -> str:
        backslashes, is_escaped = divmod(len(match[1]), 2)
        return "\\" * backslashes + ("$${" if is_escaped else "${")

    return re.sub(r"(\\+)\$\{", rewritten, text)
