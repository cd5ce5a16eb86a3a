"""Sources that are given by a name: presets, files and runs, for the whole config or for a section."""

from __future__ import annotations

import os
from collections.abc import Collection

from cfgutil._config.engine.report import Note
from cfgutil._config.engine.tree import Failed
from cfgutil._config.sources.files import storage
from cfgutil._config.sources.files.bases import Files, file_in, is_config_name
from cfgutil._config.sources.moves import take
from cfgutil._schema.classes import is_config_class, is_config_object
from cfgutil._schema.errors import Problem
from cfgutil._schema.foreign import as_source, is_mapping
from cfgutil._schema.given import TAG, Given, Keys, Origin, Patch, Text
from cfgutil._schema.nodes.anything import Anything
from cfgutil._schema.nodes.node import Mismatch, Node
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.presets import Preset, about_presets
from cfgutil._schema.syntax import paths
from cfgutil._support.text import describe_error, shown


class Named(Files):
    """Reads what names stand for, where a `section` is wanted. The presets in `skipped` give nothing."""

    def __init__(
        self, section: Section, problems: list[Problem], references: bool, skipped: Collection[str] = ()
    ) -> None:
        super().__init__(problems, references)
        self._section = section
        self._presets = section.presets()
        self._skipped = skipped
        self._open_presets: list[Preset] = []

    def add_source(self, source: str | os.PathLike[str]) -> None:
        """Text is tried as a class, as a preset, and as a file. A `Path` is always a file or a folder."""
        name = os.fspath(source)
        is_word = isinstance(source, str) and name.isidentifier()
        if is_word and self._section.sole is None and self._section.find(name):
            self.mappings.append(Given(Patch({TAG: name}), Origin("python", name)))
        elif isinstance(source, str) and name in self._presets:
            self.add_preset(name, (), None)
        elif self._is_unknown_preset(name, name):
            self._refuse(name, None)
        else:
            self.add_any(name)

    def add_base(self, base: Text, waiting: tuple[str, ...]) -> None:
        if base.value in self._presets:
            self.add_preset(base.value, waiting, base.origin)
        elif self._is_unknown_preset(base.value, storage.beside(waiting[-1], base.value)):
            self._refuse(base.value, base.origin)
        else:
            super().add_base(base, waiting)

    def add_preset(self, name: str, waiting: tuple[str, ...], named_at: Origin | None) -> None:
        preset, *rivals = self._presets[name]
        if rivals:
            classes = " and ".join(each.cls.__name__ for each in (preset, *rivals))
            return self.fail(f"{classes} each have a preset {name}; rename one", named_at)
        if preset in self._open_presets:
            cycle = " -> ".join(each.name for each in (*self._open_presets, preset))
            return self.fail(f"presets form a cycle: {cycle}", named_at)
        source = preset.source
        try:
            if callable(source) and not is_config_object(source):
                source = source()
            source = as_source(source)
        except Exception as error:
            return self.fail(f"the preset {name} failed: {describe_error(error)}", named_at)
        self._open_presets.append(preset)
        self._add_result(preset, source, waiting, named_at)
        self._open_presets.pop()

    def _add_result(
        self, preset: Preset, source: object, waiting: tuple[str, ...], named_at: Origin | None
    ) -> None:
        label = f"preset {preset.name}"
        if is_config_class(type(source)) and preset.cls in type(source).__mro__:
            if label not in self._skipped:
                self.mappings.append(Given(source, Origin("preset", label)))
            return
        # Among several classes, a preset of one of them chooses that one.
        if self._section.find(preset.cls) not in (None, self._section.sole):
            self.mappings.append(Given(Patch({TAG: preset.cls}), Origin("python", label)))
        if is_mapping(source):
            self.mappings.append(Given(source, Origin("python", label)))
        elif isinstance(source, str) and source in self._presets:
            self.add_preset(source, waiting, named_at)
        elif isinstance(source, (str, os.PathLike)):
            self.add_any(storage.beside(preset.home, os.fspath(source)), waiting, Origin("python", label))
        else:
            kinds = f"an instance of {preset.cls.__name__}, a mapping or a path"
            self.fail(f"the {label} must give {kinds}; got a {type(source).__name__}", named_at)

    def _is_unknown_preset(self, name: str, path: str) -> bool:
        is_word = bool(name) and "." not in name and "/" not in name
        return is_word and bool(self._presets) and not os.path.exists(path)

    def _refuse(self, name: str, named_at: Origin | None) -> None:
        self.fail(f"{shown(name)} is no preset or file{about_presets(name, self._presets)}", named_at)


def section_source(
    node: Node, given: Given, keys: Keys, references: bool, skipped: Collection[str]
) -> Files | None:
    """What text stands for in a section, if it names a preset, a file or a run."""
    section, name, origin = node.as_section, str(given.value), given.origin
    if section is None or not section.variants():
        return None
    is_in_data = origin.kind in ("file", "record")
    path = storage.beside(origin.name, name) if is_in_data and name else name
    is_run = file_in(path) != path
    if not (name in section.presets() or is_config_name(name) or is_run) or _is_a_value(node, name):
        return None
    named = Named(section, [], references, skipped)
    if name in section.presets():
        named.add_preset(name, (), origin)
    elif is_in_data:
        named.add(file_in(path), (origin.name,), origin)
    else:
        named.add_any(path, (), origin)
    if named.problems:
        notes = [_note(problem, keys) for problem in named.problems]
        named.mappings = [Given(Failed(*notes), origin)]
    elif is_run and name not in section.presets():
        named.mappings = _part_of_run(named.mappings[-1], keys, origin)
    return named


def _is_a_value(node: Node, text: str) -> bool:
    """Whether another member of a union takes the text as it is."""
    for member in node.members:
        if isinstance(member, Anything):
            return True
        if not (member.as_section or member.as_list or member.as_dict):
            try:
                member.convert(text)
            except (Mismatch, NotImplementedError):
                continue
            return True
    return False


def _part_of_run(config: Given, keys: Keys, origin: Origin) -> list[Given]:
    """For a section, a run stands for that section of its config."""
    _, parts = take(config, keys)
    missing = Note(keys, f"{config.origin.name} has no {paths.join(keys)}", origin=origin)
    return parts or [Given(Failed(missing), origin)]


def _note(problem: Problem, keys: Keys) -> Note:
    message = f"{problem.path}: {problem.message}" if problem.path else problem.message
    return Note(keys, message, origin=Origin("file", problem.source))
