"""YAML, read from the parser's events.

PyYAML's own loaders would type each scalar by YAML 1.1, keep the last of two equal keys, and recurse without
limit. The events still have each scalar's text, quoting and line, and can be stopped at any one of them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from cfgutil._config.sources.files.document import DECIMAL_COMMA, Document, about_odd_spaces
from cfgutil._config.sources.files.limits import TOO_DEEP, Unreadable
from cfgutil._schema.given import MAX_DEPTH, AnchorKey, Keys, Text
from cfgutil._schema.syntax.scalars import YAML_NULLS, key_from

_CORE = "tag:yaml.org,2002:"
_PLAIN_TAGS = {f"{_CORE}{name}" for name in ("bool", "float", "int", "map", "null", "seq", "timestamp")}
_QUOTING_TAGS = {f"{_CORE}str", "!"}


def read_yaml(text: str, document: Document) -> object:
    # The C parser is many times faster, but refuses escaped surrogates, which undecodable file names have.
    is_plain = re.search(r"\\u[dD][89a-fA-F]", text) is None
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader) if is_plain else yaml.SafeLoader
    try:
        return _Reader(yaml.parse(text, loader), document).stream()
    except yaml.MarkedYAMLError as error:
        raise _bad_syntax(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(text.find(chr(error.character)), 0)) + 1
        raise Unreadable(f"bad YAML: the character U+{error.character:04X} is not allowed", line) from None
    except (ValueError, OverflowError):
        raise Unreadable("bad YAML: an escape or a directive is not valid") from None


def _bad_syntax(error: yaml.MarkedYAMLError, text: str) -> Unreadable:
    """PyYAML's own message quotes the line, which may hold a secret."""
    lines = text.split("\n")
    marks = [mark.line for mark in (error.problem_mark, error.context_mark) if mark]
    number = min(marks[0], len(lines) - 1) if marks else 0
    if "nesting depth" in str(error.problem):  # Newer parsers have a limit too, and look far ahead.
        return Unreadable(TOO_DEEP, number + 1)
    message = f"bad YAML: {error.problem}"
    if error.context and marks[-1] != number:
        message += f", {error.context} from line {marks[-1] + 1}"
    if "flow" in (error.context or "") and "${" in lines[number]:
        message += '; inside [...] and {...} a reference needs quotes: "${...}"'
    elif "\t" in lines[number][: len(lines[number]) - len(lines[number].lstrip())]:
        message += "; indent with spaces, not tabs"
    return Unreadable(message + about_odd_spaces(text, number + 1), number + 1)


class _Anchored(NamedTuple):
    value: object
    values: int
    characters: int
    depth: int


class _Reader:
    def __init__(self, events: Any, document: Document) -> None:
        self._events = events
        self._next = events.__next__
        self._document, self._budget = document, document.budget
        self._anchors: dict[str, _Anchored | None] = {}
        self._deepest = 0
        self._open_anchors = 0
        self._top_keys: dict[str, Keys] = {}  # The key at the top that each anchor stands under.
        self._aliased: set[object] = set()

    def stream(self) -> object:
        self._next()
        found = None
        for start in self._events_until(yaml.StreamEndEvent):
            value = self._value(self._next(), 0, self._document.keys)
            self._next()
            if value is None or _is_blank(value):
                continue
            if found is not None:
                raise Unreadable("a second YAML document starts here; keep one to a file", _line(start))
            found = value
        if isinstance(found, dict) and not self._document.keys:
            return {AnchorKey(key) if (key,) in self._aliased else key: item for key, item in found.items()}
        return found

    def _events_until(self, end: type) -> Iterator[Any]:
        for event in self._events:
            if type(event) is end:
                return
            yield event

    def _value(self, event: Any, line: int, keys: Keys) -> object:
        """`line` is that of the key, if there is one: a section itself starts at its first field."""
        line = line or _line(event)
        if type(event) is yaml.AliasEvent:
            self._aliased.add(self._top_keys.get(str(event.anchor)))
            self._document.origins[keys] = self._document.at(line)
            return self._alias(event, line, len(keys))
        if event.anchor is None:
            return self._node(event, line, keys)
        budget, deepest = self._budget, self._deepest
        values, characters, self._deepest = budget.values, budget.characters, len(keys)
        self._anchors[event.anchor] = None
        self._top_keys[event.anchor] = keys[:1]
        self._open_anchors += 1
        value = self._node(event, line, keys)
        self._open_anchors -= 1
        size = budget.values - values, budget.characters - characters, self._deepest - len(keys)
        self._anchors[event.anchor] = _Anchored(value, *size)
        self._deepest = max(deepest, self._deepest)
        return value

    def _node(self, event: Any, line: int, keys: Keys) -> object:
        tag = event.tag
        origin = self._document.origins[keys] = self._document.at(line, self._open_anchors > 0)
        if tag is not None and tag not in _PLAIN_TAGS and tag not in _QUOTING_TAGS:
            if tag == "!include" and type(event) is yaml.ScalarEvent:
                return self._document.include(event.value, origin, keys)
            raise Unreadable(_about_tag(tag), _line(event))
        if type(event) is yaml.ScalarEvent:
            value = event.value
            self._budget.spend(1, len(value), line)
            quoted = tag in _QUOTING_TAGS if tag else bool(event.style)
            is_null = value and not quoted and value in YAML_NULLS
            return None if is_null else self._document.text(value, origin, quoted)
        self._budget.spend(1, 0, line)
        self._descend(len(keys) + 1, _line(event))
        if type(event) is yaml.SequenceStartEvent:
            return self._list(keys)
        return self._mapping(keys, bool(event.flow_style))

    def _descend(self, depth: int, line: int) -> None:
        if depth > MAX_DEPTH:
            raise Unreadable(TOO_DEEP, line)
        self._deepest = max(self._deepest, depth)

    def _alias(self, event: Any, line: int, depth: int) -> object:
        if event.anchor not in self._anchors:
            raise Unreadable("an alias has no anchor before it; put text that starts with * in quotes", line)
        anchored = self._anchors[event.anchor]
        if anchored is None:
            raise Unreadable(
                f"the alias *{event.anchor} stands inside its own anchor, which is a cycle", line
            )
        self._budget.spend(anchored.values, anchored.characters, line)
        self._descend(depth + anchored.depth, line)
        return anchored.value

    def _list(self, keys: Keys) -> list[object]:
        items: list[object] = []
        for event in self._events_until(yaml.SequenceEndEvent):
            items.append(self._value(event, 0, (*keys, len(items))))
        return items

    def _mapping(self, keys: Keys, is_inline: bool) -> dict[str, object]:
        entries: dict[str, object] = {}
        merged: dict[str, object] = {}
        lines: dict[str, int] = {}
        for event in self._events_until(yaml.MappingEndEvent):
            key, line = self._key(event, keys), _line(event)
            value = self._value(self._next(), line, (*keys, key))
            is_bare = not getattr(event, "style", None)
            if _is_blank(value) and key.isdigit() and _follows_number(entries, line):
                raise Unreadable(f"bad YAML: a comma splits a number{DECIMAL_COMMA}", line)
            if _is_blank(value) and is_inline and is_bare and ":" in key:
                raise Unreadable("bad YAML: a key needs a space after its colon", line)
            if key == "<<" and is_bare:
                _merge_into(merged, value, line)
            elif key in lines:
                self._document.repeated((*keys, key), line, lines[key])
            else:
                entries[key], lines[key] = value, line
        return merged | entries if merged else entries

    def _key(self, event: Any, keys: Keys) -> str:
        if type(event) is yaml.ScalarEvent and event.anchor is None and event.tag is None:
            self._budget.spend(0, len(event.value), 0)
            return str(event.value) if event.style else key_from(event.value)
        text = self._value(event, 0, (*keys, "?"))
        if not isinstance(text, Text):
            raise Unreadable(
                "a key must be a name or a number; put text that has braces in quotes", _line(event)
            )
        return str(text.value) if text.is_quoted else key_from(text.value)


def _is_blank(value: object) -> bool:
    return type(value) is Text and value.is_blank


def _follows_number(entries: dict[str, object], line: int) -> bool:
    """In `{lr: 0,5}` YAML sees a second key, 5."""
    last = next(reversed(entries.values()), None)
    return isinstance(last, Text) and last.value.lstrip("+-").isdigit() and last.origin.line == line


def _about_tag(tag: str) -> str:
    """Only YAML's own tags are quoted. Any other may be a secret that happens to start with `!`."""
    if tag.startswith(_CORE):
        return f"the tag {tag.replace(_CORE, '!!')} is not allowed: a config file holds only plain data"
    return "the only tag allowed is !include; put text that starts with ! in quotes"


def _merge_into(merged: dict[str, object], value: object, line: int) -> None:
    for mapping in value if isinstance(value, list) else [value]:
        if not isinstance(mapping, dict):
            raise Unreadable("the merge key << takes a mapping, or a list of them", line)
        for key, item in mapping.items():
            merged.setdefault(key, item)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
