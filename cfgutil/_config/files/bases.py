"""A file and the bases that it names, as the mappings to merge, in order."""

from __future__ import annotations

import os
from typing import Any

from cfgutil._config.files import storage
from cfgutil._config.files.document import Document
from cfgutil._config.files.limits import Budget, Unreadable, refuse_crowded
from cfgutil._config.files.python_reader import read_python, split_python
from cfgutil._schema.given import ABSENT, MAX_DEPTH, NOT_GIVEN, TAG, Bare, Given, Mapped, Text
from cfgutil._schema.problems import ConfigError, Problem
from cfgutil._schema.words import infer, read_digits

BASE = "_base_"
FORMAT = "_format_"
KNOWN_FORMAT = 1


def read_file(
    source: str | os.PathLike[str], problems: list[Problem], references: bool
) -> list[Given] | None:
    """The mappings that a file gives. What is wrong goes to `problems`; None means that some are lacking."""
    name = os.fspath(source)
    chain = _Chain(problems, references)
    if python := split_python(name):
        try:
            return [Given(read_python(*python), name)]
        except Unreadable as error:
            chain.fail(error.message, f"{python[0]}:{error.line}" if error.line else name)
    else:
        chain.add(name, (), "")
    return chain.mappings if chain.is_complete else None


def read_plain(path: str | os.PathLike[str]) -> dict[Any, Any]:
    """A data file as plain data, with no class to go by: mappings merge, and references stay as text."""
    problems: list[Problem] = []
    chain = _Chain(problems, references=False)
    chain.add(os.fspath(path), (), "")
    if problems:
        raise ConfigError(os.fspath(path), problems)
    data: dict[Any, Any] = {}
    for mapping in chain.mappings:
        _update(data, _plain(mapping))
    return data


class _Chain:
    def __init__(self, problems: list[Problem], references: bool) -> None:
        self._problems, self._references = problems, references
        self._budget = Budget()
        self._seen: set[str] = set()
        self.mappings: list[Given] = []
        self.is_complete = True

    def add(self, name: str, waiting: tuple[str, ...], named_at: str) -> None:
        """Add a file after its bases. One that two files share comes once, so it does not undo the first."""
        identities = [storage.identity(each) for each in (*waiting, name)]
        if identities[-1] in identities[:-1]:
            cycle = (*waiting[identities.index(identities[-1]) :], name)
            return self.fail(f"bases form a cycle: {' -> '.join(cycle)}", named_at, BASE)
        if len(waiting) > MAX_DEPTH:
            return self.fail(f"bases go more than {MAX_DEPTH} levels deep", named_at, BASE)
        if identities[-1] in self._seen:
            return None
        self._seen.add(identities[-1])
        try:
            entries = self._read(name)
        except Unreadable as error:
            if error.line or not named_at:
                return self.fail(error.message, f"{name}:{error.line}" if error.line else name)
            return self.fail(f"{name}: {error.message}", named_at, BASE)
        for base in self._bases(entries.pop(BASE, None)):
            self.add(storage.beside(name, base.value), (*waiting, name), base.origin)
        return self.mappings.append(Given(entries, name))

    def fail(self, message: str, origin: str, path: str = "") -> None:
        self._problems.append(Problem(path, message, origin))
        self.is_complete = False

    def _read(self, name: str) -> Mapped:
        extension = storage.extension_of(name)
        if extension in (".yaml", ".yml"):
            from cfgutil._config.files.yaml_reader import read_yaml as parse
        elif extension in (".json", ".toml"):
            from cfgutil._config.files import typed_readers

            parse = typed_readers.read_json if extension == ".json" else typed_readers.read_toml
        else:
            raise Unreadable(_why_unknown(name))
        text = storage.read_text(name)
        refuse_crowded(text)
        entries = parse(text, Document(name, self._budget, self._problems, self._references)).value
        if entries is not None and not isinstance(entries, dict):
            kind = "a list" if isinstance(entries, list) else "a single value"
            raise Unreadable(f"expected keys and values at the top of the file, got {kind}", 1)
        return _without_header(Mapped(entries or {}))

    def _bases(self, given: Given | None) -> list[Given]:
        if given is None or given.value is None:
            return []
        bases: list[Given] = given.value if isinstance(given.value, list) else [given]
        if all(isinstance(base, Text) for base in bases):
            return bases
        self.fail("expected the name of a file, or a list of names", given.origin, BASE)
        return []


def _why_unknown(name: str) -> str:
    if split_python(name):
        return "only YAML, JSON and TOML can be read here: reading data never runs code"
    if not storage.is_url(name) and not os.path.exists(name):
        return storage.why_missing(name)
    return "expected a file whose name ends in .yaml, .yml, .json, .toml or .py"


def _without_header(entries: Mapped) -> Mapped:
    entries.pop("$schema", None)  # It tells an editor where the JSON Schema is.
    version = entries.pop(FORMAT, None)
    if version is not None and read_digits(str(version.value)) != KNOWN_FORMAT:
        raise Unreadable(f"the file has a {FORMAT} other than {KNOWN_FORMAT}; upgrade cfgutil to read it")
    return entries


def _plain(given: Given) -> Any:
    value = given.value
    if isinstance(given, Text):
        return value.replace("$${", "${") if given.quoted or "$${" in value else infer(value)
    if isinstance(value, dict):
        return {
            infer(str(key)) if isinstance(key, Bare) else key: _plain(item) for key, item in value.items()
        }
    if isinstance(value, list):
        return list(map(_plain, value))
    return NOT_GIVEN if value is ABSENT else value.isoformat() if hasattr(value, "isoformat") else value


def _update(data: dict[Any, Any], changes: dict[Any, Any]) -> None:
    for key, value in changes.items():
        old = data.get(key)
        if isinstance(value, dict) and isinstance(old, dict) and value.get(TAG) in (None, old.get(TAG)):
            _update(old, value)
        else:
            data[key] = value
