"""A file and the bases that it names, as the sources to merge, in order."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable
from typing import Any

from cfgutil._config.engine.data import Failed, Source
from cfgutil._config.engine.findings import Finding
from cfgutil._config.sources.files import storage
from cfgutil._config.sources.files.document import Document, SharedState
from cfgutil._config.sources.files.limits import TOO_DEEP, Unreadable, refuse_crowded
from cfgutil._config.sources.files.python_reader import read_python, split_python
from cfgutil._config.sources.files.untyped import as_plain, merged_plainly
from cfgutil._schema.errors import ConfigError, Problem
from cfgutil._schema.given import ABSENT, MAX_DEPTH, Keys, Origin, Text, patch_at
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.syntax import paths
from cfgutil._schema.syntax.scalars import read_digits

BASE = "_base_"
FORMAT = "_format_"
SCHEMA = "$schema"
LEFT_OUT = "_left_out_"
PARTIALS = "_partials_"
RESERVED = (BASE, FORMAT, SCHEMA, LEFT_OUT, PARTIALS)
KNOWN_FORMAT = 2
RUN_CONFIG = "config.yaml"

_VALUES_A_FILE = 500  # What an include costs by itself, so that empty files cannot multiply without end.

Waiting = tuple[str, ...]
"""The files that are being read, each of which has named the next."""


def read_record(name: str, text: str | None = None, references: bool = True) -> Files:
    """Read a file that cfgutil has written, or the `text` that it would have. Raises `ConfigError`."""
    files = Files([], references)
    files.texts[name] = text
    files.add(name, (), None)
    if files.problems:
        raise ConfigError(name, files.problems)
    return files


def read_plain(path: str | os.PathLike[str]) -> dict[Any, Any]:
    """A data file as plain data, with no class to go by: mappings merge, and references stay as text."""
    return read_record(file_in(os.fspath(path)), references=False).plain()


class Files(SharedState):
    """A file and its bases. `sources` has one for each, lowest first, unless some could not be read."""

    def __init__(self, problems: list[Problem], references: bool, section: Section | None = None) -> None:
        super().__init__(problems, references)
        self._section = section
        self._seen: set[str] = set()
        self.sources: list[Source] = []
        self._has_gaps = False  # Whether an earlier release's run has left values out, with no notes.
        self.is_complete = True
        self.texts: dict[str, str | None] = {}  # The text of the files that need not be read.
        self.left_out: dict[str, Any] = {}  # What a run has noted of the values that it left out, by path.
        self.partials: dict[str, Any] = {}  # The same in format 1, which noted only partials.
        self.guesses: list[str] = []  # The paths that might merge otherwise, given a class.

    def plain(self) -> dict[Any, Any]:
        """The sources merged with no class to go by. That fills in `guesses`."""
        data, self.guesses = merged_plainly([source.values[0] for source in self.sources])
        return data

    def add_any(self, source: str, waiting: Waiting = (), named_at: Origin | None = None) -> None:
        """Add a data file, a run's folder or a Python file. The program names it, so it may be run."""
        name = file_in(source)
        python = split_python(name)
        if python is None:
            return self.add(name, waiting, named_at)
        try:
            self.sources.append(Source("python", name, read_python(*python)))
        except Unreadable as error:
            self.fail(error.message, Origin(python[0] if error.line else name, error.line))

    def add_base(self, base: Text, waiting: Waiting) -> None:
        self.add(file_in(storage.beside(waiting[-1], base.value)), waiting, base.origin)

    def add(self, name: str, waiting: Waiting, named_at: Origin | None) -> None:
        """Add a file after its bases. One that two files share comes once, so it does not undo the first."""
        identity = storage.identity(name)
        if not self._may_open(name, waiting, named_at) or identity in self._seen:
            return
        self._seen.add(identity)
        source = Source("run" if _is_of_a_run(name) else "file", name)
        try:
            entries = _top_of(self._read(source, name, waiting, ()))
        except Unreadable as error:
            self._fail_to_read(name, error, named_at)
            return
        for base in self._bases(entries.pop(BASE, None), source):
            self.add_base(base, (*waiting, name))
        if source.kind == "file" and self._is_tree(name, entries):
            source.kind, source.references = "tree", self.references
        else:
            source.left_out = _as_dict(as_plain(entries.get(LEFT_OUT)))
            source.values = self._with_notes(entries)
        self.sources.append(source)

    def fail(self, message: str, origin: Origin | None) -> None:
        self.problems.append(Problem("", message, str(origin or "")))
        self.is_complete = False

    def _is_tree(self, name: str, entries: dict[str, object]) -> bool:
        if name in self.texts or not ("defaults" in entries or "hydra" in entries):
            return False
        from cfgutil._config.sources.files.trees import is_tree

        return storage.extension_of(name) in (".yaml", ".yml") and is_tree(name, entries, self._section)

    def _with_notes(self, entries: dict[str, object]) -> list[object]:
        """A value that the file says it has left out must be given again. No default may stand in for it."""
        left_out, partials = (_as_dict(as_plain(entries.pop(key, None))) for key in (LEFT_OUT, PARTIALS))
        self.left_out |= left_out
        self.partials |= partials
        changed = {path: _as_dict(noted) for path, noted in partials.items()}
        calls = {path: noted.get("call") for path, noted in changed.items() if not noted.get("is_default")}
        patches = [patch_at(paths.steps_of(path), _left_out(call)) for path, call in calls.items()]
        return [_with_left_out(entries, "", left_out) if left_out or self._has_gaps else entries, *patches]

    def _may_open(self, name: str, waiting: Waiting, named_at: Origin | None) -> bool:
        identities = list(map(storage.identity, waiting))
        if waiting and storage.identity(name) in identities:
            cycle = (*waiting[identities.index(storage.identity(name)) :], name)
            self.fail(f"files form a cycle: {' -> '.join(cycle)}", named_at)
        elif len(waiting) > MAX_DEPTH:
            self.fail(f"files name files more than {MAX_DEPTH} levels deep", named_at)
        else:
            return True
        return False

    def _fail_to_read(self, name: str, error: Unreadable, named_at: Origin | None) -> None:
        if error.line or not named_at:
            self.fail(error.message, Origin(name, error.line))
        else:
            self.fail(f"{name}: {error.message}", named_at)

    def _include(self, source: Source, waiting: Waiting, other: str, named_at: Origin, keys: Keys) -> object:
        """draccus's `!include`: the content of another data file, in this place."""
        name = storage.beside(waiting[-1], other)
        if self.is_complete and self._may_open(name, waiting, named_at):
            try:
                self.budget.spend(_VALUES_A_FILE, 0)
                return self._read(source, name, waiting, keys)
            except Unreadable as error:
                self._fail_to_read(name, error, named_at)
        return None

    def _read(self, source: Source, name: str, waiting: Waiting, keys: Keys) -> object:
        parse = _parser_for(name)
        text = self.texts.get(name) or storage.read_text(name)
        if source.kind == "run" and name not in self.texts and not text.startswith(FORMAT):
            from cfgutil._config.sources.files.older_runs import uncommented, unmasked

            written, text = text, unmasked(uncommented(text))
            self._has_gaps |= text != written
        refuse_crowded(text)
        if text.lstrip().startswith("```"):
            raise Unreadable("the file starts with Markdown's ```; remove the lines that have it", 1)
        include = functools.partial(self._include, source, (*waiting, name))
        try:
            return parse(text, Document(name, keys, source.origins, self, include))
        except RecursionError:
            raise Unreadable(TOO_DEEP) from None

    def _bases(self, written: object, source: Source) -> list[Text]:
        if written is None or (type(written) is Text and written.is_blank):
            return []
        bases: list[Any] = written if isinstance(written, list) else [written]
        if all(isinstance(base, Text) for base in bases):
            return bases
        origin = source.origins.get((BASE,), Origin(source.name))
        self.fail(f"{BASE}: expected the name of a file, or a list of names", origin)
        return []


def file_in(name: str) -> str:
    """A run's folder stands for the config that the run has saved."""
    saved = os.path.join(name, RUN_CONFIG)
    if storage.is_url(name):
        return name if is_config_name(name) else saved
    return saved if name and os.path.isfile(os.path.expanduser(saved)) else name


def is_config_name(name: str) -> bool:
    return storage.extension_of(name) in storage.DATA_EXTENSIONS or split_python(name) is not None


def _is_of_a_run(name: str) -> bool:
    """A bucket is not asked, so there any `config.yaml` counts as a run's."""
    folder, base = os.path.split(name)
    info = os.path.join(os.path.expanduser(folder), "run_info.json")
    is_saved_name = re.fullmatch(r"config(\.\d+)?\.yaml", base)  # With a number it is an earlier attempt's.
    return bool(is_saved_name) and (storage.is_url(name) or os.path.exists(info))


def _as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _left_out(note: object) -> Failed:
    return Failed(
        Finding((), f"was {note}, which a file cannot hold; give it again from Python"), written=note
    )


def _with_left_out(data: Any, path: str, notes: dict[str, Any]) -> object:
    if isinstance(data, dict):
        inner = {key: paths.child(path, key) if path else str(key) for key in data}
        return {key: _with_left_out(item, inner[key], notes) for key, item in data.items()}
    if isinstance(data, list):
        return [_with_left_out(item, paths.child(path, index), notes) for index, item in enumerate(data)]
    return _left_out(notes.get(path, "a secret or a value with no spelling")) if data is ABSENT else data


def _parser_for(name: str) -> Callable[[str, Document], object]:
    extension = storage.extension_of(name)
    if extension in (".yaml", ".yml"):
        from cfgutil._config.sources.files.yaml_reader import read_yaml

        return read_yaml
    if extension in (".json", ".toml"):
        from cfgutil._config.sources.files import typed_readers

        return typed_readers.read_json if extension == ".json" else typed_readers.read_toml
    raise Unreadable(_why_unknown(name))


def _why_unknown(name: str) -> str:
    if not name:
        return "the file's name is empty"
    if split_python(name):
        return "only YAML, JSON and TOML can be read here: reading data never runs code"
    if os.path.isdir(name):
        return f"this is a folder, and no run has saved a {RUN_CONFIG} in it"
    if not storage.is_url(name) and not os.path.exists(name):
        return storage.why_missing(name)
    return "expected a file whose name ends in .yaml, .yml, .json, .toml or .py"


def _top_of(content: object) -> dict[str, object]:
    if content is not None and not isinstance(content, dict):
        kind = "a list" if isinstance(content, list) else "a single value"
        raise Unreadable(f"expected keys and values at the top of the file, got {kind}", 1)
    entries = dict(content or {})
    entries.pop(SCHEMA, None)  # It tells an editor where the JSON Schema is.
    if FORMAT in entries and read_digits(str(as_plain(entries.pop(FORMAT)))) not in (1, KNOWN_FORMAT):
        raise Unreadable(
            f"the file has a {FORMAT} other than 1 or {KNOWN_FORMAT}; upgrade cfgutil to read it"
        )
    return entries
