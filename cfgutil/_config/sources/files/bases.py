"""A file and the bases that it names, as the mappings to merge, in order."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

from cfgutil._config.sources.files import storage
from cfgutil._config.sources.files.document import Document, Reading
from cfgutil._config.sources.files.limits import TOO_DEEP, Unreadable, refuse_crowded
from cfgutil._config.sources.files.python_reader import read_python, split_python
from cfgutil._schema.errors import ConfigError, Problem, warn
from cfgutil._schema.given import ABSENT, MAX_DEPTH, NOT_GIVEN, TAG, BareKey, Given, Keys, Origin, Text
from cfgutil._schema.syntax import paths
from cfgutil._schema.syntax.scalars import infer, read_digits

BASE = "_base_"
FORMAT = "_format_"
SCHEMA = "$schema"
LEFT_OUT = "_left_out_"
PARTIALS = "_partials_"
RESERVED = (BASE, FORMAT, SCHEMA, LEFT_OUT, PARTIALS)
KNOWN_FORMAT = 2
RUN_CONFIG = "config.yaml"

_VALUES_A_FILE = 500  # What an include costs by itself, so that empty files cannot multiply without end.


def read_record(name: str, text: str | None = None, references: bool = True) -> Files:
    """Read a file that cfgutil has written, or the `text` that it would have. Raises `ConfigError`."""
    files = Files([], references)
    files.records[name] = text
    files.add(name, (), None)
    if files.problems:
        raise ConfigError(name, files.problems)
    return files


def read_plain(path: str | os.PathLike[str]) -> dict[Any, Any]:
    """A data file as plain data, with no class to go by: mappings merge, and references stay as text."""
    return read_record(file_in(os.fspath(path)), references=False).plain()


def read_untyped(path: str | os.PathLike[str]) -> object:
    """What a file of any kind holds, with no class to go by."""
    if split_python(os.fspath(path)) is None:
        return read_plain(path)
    files = Files([], references=False)
    files.add_any(os.fspath(path))
    if files.problems:
        raise ConfigError(os.fspath(path), files.problems)
    return files.mappings[0].value


class Files(Reading):
    """A file and its bases. `mappings` has one for each, lowest first, unless some could not be read."""

    def __init__(self, problems: list[Problem], references: bool) -> None:
        super().__init__(problems, references)
        self._seen: set[str] = set()
        self.mappings: list[Given] = []
        self.is_complete = True
        self.records: dict[str, str | None] = {}  # The files that we wrote, with their text if it is at hand.
        self.left_out: dict[str, Any] = {}  # What a run has noted of the values that it left out, by path.
        self.partials: dict[str, Any] = {}  # The same in format 1, which noted only partials.
        self.guesses: dict[str, None] = {}  # The paths that might merge otherwise, given a class.

    def plain(self) -> dict[Any, Any]:
        """The mappings merged with no class to go by. That fills in `guesses`."""
        data, *later = list(map(_plain, self.mappings)) or [{}]
        for changes in later:
            self.guesses |= dict.fromkeys(_update(data, changes, ()))
        return _with_notes(data, "", self.left_out) if self.left_out else data  # type: ignore[no-any-return]

    def add_any(self, source: str, waiting: tuple[str, ...] = (), named_at: Origin | None = None) -> None:
        """Add a data file, a run's folder or a Python file. The program names it, so it may be run."""
        name = file_in(source)
        python = split_python(name)
        if python is None:
            self.add(name, waiting, named_at)
            _warn_of_partials(name, self.partials)
            return
        try:
            self.mappings.append(Given(read_python(*python), Origin("script", name)))
        except Unreadable as error:
            self.fail(error.message, Origin("file", python[0] if error.line else name, error.line))

    def add_base(self, base: Text, waiting: tuple[str, ...]) -> None:
        self.add(file_in(storage.beside(waiting[-1], base.value)), waiting, base.origin)

    def add(self, name: str, waiting: tuple[str, ...], named_at: Origin | None) -> None:
        """Add a file after its bases. One that two files share comes once, so it does not undo the first."""
        identity = storage.identity(name)
        if not self._may_open(name, waiting, named_at) or identity in self._seen:
            return
        self._seen.add(identity)
        origin = Origin("record" if name in self.records or _is_record(name) else "file", name)
        try:
            entries = _top_of(self._read(origin, waiting, 0))
        except Unreadable as error:
            self._fail_to_read(name, error, named_at)
            return
        for key, notes in ((LEFT_OUT, self.left_out), (PARTIALS, self.partials)):
            noted = _plain(entries.pop(key, Given({}, origin)))
            notes.update(noted if isinstance(noted, dict) else {})
        for base in self._bases(entries.pop(BASE, None)):
            self.add_base(base, (*waiting, name))
        self.mappings.append(Given(entries, origin))

    def fail(self, message: str, origin: Origin | None) -> None:
        self.problems.append(Problem("", message, str(origin or "")))
        self.is_complete = False

    def _may_open(self, name: str, waiting: tuple[str, ...], named_at: Origin | None) -> bool:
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
            self.fail(error.message, Origin("file", name, error.line))
        else:
            self.fail(f"{name}: {error.message}", named_at)

    def _include(self, waiting: tuple[str, ...], other: str, named_at: Origin, depth: int) -> Given:
        """draccus's `!include`: the content of another data file, in this place."""
        name = storage.beside(waiting[-1], other)
        if self.is_complete and self._may_open(name, waiting, named_at):
            try:
                self.budget.spend(_VALUES_A_FILE, 0)
                return self._read(Origin("file", name, layer=named_at.layer), waiting, depth)
            except Unreadable as error:
                self._fail_to_read(name, error, named_at)
        return Given(None, named_at)

    def _read(self, origin: Origin, waiting: tuple[str, ...], depth: int) -> Given:
        parse = _parser_for(origin.name)
        text = self.records.get(origin.name) or storage.read_text(origin.name)
        refuse_crowded(text)
        if text.lstrip().startswith("```"):
            raise Unreadable("the file starts with Markdown's ```; remove the lines that have it", 1)
        include = functools.partial(self._include, (*waiting, origin.name))
        try:
            return parse(text, Document(origin, depth, self, include))
        except RecursionError:
            raise Unreadable(TOO_DEEP) from None

    def _bases(self, given: Given | None) -> list[Text]:
        if given is None or given.value is None:
            return []
        bases: list[Any] = given.value if isinstance(given.value, list) else [given]
        if all(isinstance(base, Text) for base in bases):
            return bases
        self.fail(f"{BASE}: expected the name of a file, or a list of names", given.origin)
        return []


def file_in(name: str) -> str:
    """A run's folder stands for the config that the run has saved."""
    saved = os.path.join(name, RUN_CONFIG)
    if storage.is_url(name):
        return name if is_config_name(name) else saved
    return saved if name and os.path.isfile(os.path.expanduser(saved)) else name


def is_config_name(name: str) -> bool:
    return storage.extension_of(name) in (".yaml", ".yml", ".json", ".toml") or split_python(name) is not None


def _warn_of_partials(name: str, partials: dict[str, Any]) -> None:
    for path, noted in partials.items():
        if isinstance(noted, dict) and not noted.get("is_default"):
            message = f"was {noted.get('call')}, which a file cannot give; set it from Python"
            warn(str(Problem(path, message, name)))


def _is_record(name: str) -> bool:
    """Whether this is the config that a run has saved in its folder."""
    folder, base = os.path.split(name)
    return base == RUN_CONFIG and os.path.exists(os.path.join(os.path.expanduser(folder), "run_info.json"))


def _parser_for(name: str) -> Callable[[str, Document], Given]:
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


def _top_of(content: Given) -> dict[str, Given]:
    if content.value is not None and not isinstance(content.value, dict):
        kind = "a list" if isinstance(content.value, list) else "a single value"
        raise Unreadable(f"expected keys and values at the top of the file, got {kind}", 1)
    entries = dict(content.value or {})
    entries.pop(SCHEMA, None)  # It tells an editor where the JSON Schema is.
    version = entries.pop(FORMAT, None)
    if version is not None and read_digits(str(version.value)) not in (1, KNOWN_FORMAT):
        raise Unreadable(
            f"the file has a {FORMAT} other than 1 or {KNOWN_FORMAT}; upgrade cfgutil to read it"
        )
    return entries


def _plain(given: Given) -> Any:
    value = given.value
    if isinstance(given, Text):
        is_text = given.is_quoted or "$${" in given.value
        return given.value.replace("$${", "${") if is_text else infer(given.value)
    if isinstance(value, dict):
        keys = (infer(str(key)) if isinstance(key, BareKey) else key for key in value)
        return dict(zip(keys, map(_plain, value.values()), strict=True))
    if isinstance(value, list):
        return list(map(_plain, value))
    if value is ABSENT:
        return NOT_GIVEN
    return value.isoformat() if hasattr(value, "isoformat") else value


def _with_notes(data: Any, path: str, notes: dict[str, Any]) -> Any:
    """Each `???` of a run's config becomes its note of that value, by which a table tells runs apart."""
    if isinstance(data, dict):
        inner = {key: paths.child(path, key) if path else str(key) for key in data}
        return {key: _with_notes(item, inner[key], notes) for key, item in data.items()}
    if isinstance(data, list):
        return [_with_notes(item, paths.child(path, index), notes) for index, item in enumerate(data)]
    return notes.get(path, data) if data == NOT_GIVEN else data


def _update(data: dict[Any, Any], changes: dict[Any, Any], keys: Keys) -> Iterator[str]:
    """Merge as sections do, and yield each path at which a class could decide otherwise."""
    dotted = {_first_key(key) for key in data if _first_key(key) != key}
    for key, value in changes.items():
        old, here = data.get(key), (*keys, key)
        if isinstance(value, dict) and isinstance(old, dict) and value.get(TAG) in (None, old.get(TAG)):
            if old.keys() - value.keys():  # A section keeps the other keys, and a dict drops them.
                yield paths.join(here)
            yield from _update(old, value, here)
            continue
        # A variant's name, or a blank, may leave a section as it is. A dotted key may be a path, or not.
        if (old and isinstance(old, dict)) or key in dotted:
            yield paths.join(here)
        elif _first_key(key) != key and _first_key(key) in data and (keys or not _is_leaf(data, key)):
            yield paths.join((*keys, _first_key(key)))
        data[key] = value


def _first_key(key: object) -> object:
    return re.split(r"[.\[]", key, maxsplit=1)[0] if isinstance(key, str) else key


def _is_leaf(data: Any, path: str) -> bool:
    """Whether the path leads through mappings to a single value, or to a key that they lack."""
    for key in path.split("."):
        if not isinstance(data, dict) or not key.isidentifier():
            return False
        data = data.get(key, {})
    return not (data and isinstance(data, dict))
