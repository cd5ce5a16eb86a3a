"""Sources that are given by a name: presets, files and runs, for the whole config or for a section."""

from __future__ import annotations

import os

from cfgutil._config.engine.data import Failed, Source
from cfgutil._config.engine.findings import Finding
from cfgutil._config.engine.moves import take
from cfgutil._config.sources.files import storage
from cfgutil._config.sources.files.bases import Files, Waiting, file_in, is_config_name
from cfgutil._config.sources.files.python_reader import split_python
from cfgutil._schema.classes import is_config_class, is_config_object
from cfgutil._schema.errors import ConfigError, Problem
from cfgutil._schema.foreign import as_source, is_mapping
from cfgutil._schema.given import TAG, Keys, Origin, Patch, Text
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.presets import Preset, about_presets, named_twice
from cfgutil._schema.syntax import paths
from cfgutil._support.text import describe_error, shown


class NamedSources(Files):
    """Reads what names stand for, where a `section` is wanted."""

    _section: Section

    def __init__(self, section: Section, problems: list[Problem], references: bool) -> None:
        super().__init__(problems, references, section)
        self._presets = section.presets()
        self._open_presets: list[Preset] = []

    def add_source(self, source: str | os.PathLike[str]) -> None:
        """Text is tried as a class, as a preset, and as a file. A `Path` is always a file or a folder."""
        name = os.fspath(source)
        is_word = isinstance(source, str) and name.isidentifier()
        if is_word and self._section.sole is None and self._section.find(name):
            if name in self._presets:
                return self.fail(named_twice(name), None)
            self.sources.append(Source("python", name, Patch({TAG: name})))
        elif isinstance(source, str) and name in self._presets:
            self.add_preset(name, (), None)
        elif self._is_unknown_preset(name, name):
            self._refuse(name, None)
        else:
            self.add_any(name)

    def add_base(self, base: Text, waiting: Waiting) -> None:
        if base.value in self._presets:
            self.add_preset(base.value, waiting, base.origin)
        elif self._is_unknown_preset(base.value, storage.beside(waiting[-1], base.value)):
            self._refuse(base.value, base.origin)
        else:
            super().add_base(base, waiting)

    def add_preset(self, name: str, waiting: Waiting, named_at: Origin | None) -> None:
        preset, *rivals = self._presets[name]
        if rivals:
            classes = " and ".join(each.cls.__name__ for each in (preset, *rivals))
            return self.fail(f"{classes} each have a preset {name}; rename one", named_at)
        if preset in self._open_presets:
            cycle = " -> ".join(each.name for each in (*self._open_presets, preset))
            return self.fail(f"presets form a cycle: {cycle}", named_at)
        source, preset.was_chosen = preset.source, True
        try:
            if callable(source) and not is_config_object(source):
                source = source()
            source = as_source(source)
        except Exception as error:
            return self.fail(f"the preset {name} failed: {describe_error(error)}", named_at)
        self._open_presets.append(preset)
        self._add_result(preset, source, waiting, named_at)
        self._open_presets.pop()

    def _add_result(self, preset: Preset, source: object, waiting: Waiting, named_at: Origin | None) -> None:
        label = f"preset {preset.name}"
        if is_config_class(type(source)) and preset.cls in type(source).__mro__:
            self.sources.append(Source("preset", label, source))
            return
        # Among several classes, a preset of one of them chooses that one.
        if self._section.find(preset.cls) not in (None, self._section.sole):
            self.sources.append(Source("python", label, Patch({TAG: preset.cls})))
        if is_mapping(source):
            self.sources.append(Source("python", label, source))
        elif isinstance(source, str) and source in self._presets:
            self.add_preset(source, waiting, named_at)
        elif isinstance(source, (str, os.PathLike)):
            self.add_any(storage.beside(preset.home, os.fspath(source)), waiting, Origin(label))
        else:
            kinds = f"an instance of {preset.cls.__name__}, a mapping or a path"
            self.fail(f"the {label} must give {kinds}; got a {type(source).__name__}", named_at)

    def _is_unknown_preset(self, name: str, path: str) -> bool:
        is_word = bool(name) and "." not in name and "/" not in name
        return is_word and bool(self._presets) and not os.path.exists(path)

    def _refuse(self, name: str, named_at: Origin | None) -> None:
        self.fail(f"{shown(name)} is no preset or file{about_presets(name, self._presets)}", named_at)


def read_untyped(path: str | os.PathLike[str]) -> object:
    """What a file of any kind holds, with no class to go by."""
    name = os.fspath(path)
    files = read_any(name, references=False)
    return files.sources[0].values[0] if split_python(name) else files.plain()


def read_any(name: str, references: bool) -> Files:
    """Read a file of any kind, with no class to go by. Raises `ConfigError`."""
    files = Files([], references)
    files.add_any(name)
    if files.problems:
        raise ConfigError(name, files.problems)
    files.sources = with_trees(files.sources, None)
    return files


def with_trees(sources: list[Source], section: Section | None) -> list[Source]:
    """The sources, with Hydra's trees among them composed. Raises `ConfigError`."""
    if all(source.kind != "tree" for source in sources):
        return sources
    from cfgutil._config.sources.hydra_trees import with_trees_composed

    return with_trees_composed(sources, section)


def section_sources(
    section: Section, text: Text, keys: Keys, references: bool
) -> list[Source] | Failed | None:
    """What text stands for in a section, or None if it names no preset, file or run."""
    name, origin = text.value, text.origin
    path = storage.beside(origin.name, name) if origin.is_file and name else name
    is_preset, is_run = name in section.presets(), file_in(path) != path
    named = NamedSources(section, [], references)
    if is_preset:
        named.add_preset(name, (), origin)
    elif not (is_config_name(name) or is_run):
        return None
    elif origin.is_file:  # A data file never runs code.
        named.add(file_in(path), (origin.name,), origin)
    else:
        named.add_any(path, (), origin)
    if named.problems:
        return Failed(*map(_finding, named.problems))
    if is_run and not is_preset:
        return _part_of_run(named.sources[-1], keys)
    try:
        return with_trees(named.sources, section)
    except ConfigError as error:
        return Failed(*map(_finding, error.problems))


def _part_of_run(run: Source, keys: Keys) -> list[Source] | Failed:
    """For a section, a run stands for that section of its config."""
    run.values = [part for value in run.values for part in take(value, keys)[1]]
    run.origins = {
        path[len(keys) :]: origin for path, origin in run.origins.items() if path[: len(keys)] == keys
    }
    return [run] if run.values else Failed(Finding((), f"{run.name} has no {paths.join(keys)}"))


def _finding(problem: Problem) -> Finding:
    message = f"{problem.path}: {problem.message}" if problem.path else problem.message
    return Finding((), message, origin=Origin(problem.source) if problem.source else None)
