"""The resolve stage: from a tree with `${...}` in it to one without.

A reference stands for the checked value of its target, so targets are resolved and built on demand. Where
the merge has waited for a reference, it is resumed with the value, in as many rounds as that takes.
"""

from __future__ import annotations

import copy
import datetime
import os
import re
from typing import Any

from cfgutil._config.engine.build import build_part
from cfgutil._config.engine.report import Note
from cfgutil._config.engine.resolve.expansion import Expansion, TooLarge
from cfgutil._config.engine.tree import Alternatives, Complete, Draft, Failed, Pending, Place
from cfgutil._schema.classes import is_config_object, values_of
from cfgutil._schema.compile import ANY
from cfgutil._schema.foreign import as_python
from cfgutil._schema.given import ABSENT, MAX_DEPTH, BareList, Given, Kept, Keys, Origin, Patch, Text
from cfgutil._schema.nodes.containers import DictOf, ListOf
from cfgutil._schema.nodes.node import Hidden, Mismatch, Node, Unnamed
from cfgutil._schema.nodes.scalars import Bool, Float, Int, Null
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.syntax import paths, references, scalars
from cfgutil._support.text import did_you_mean, shown

_AS_TEXT = "write $${ for a literal ${, or pass references=False"
_WIDEST = 1000
_NO_TEXT = (Bool, Int, Float, Null, ListOf, DictOf, Section)


def resolve(root: Section, tree: Given, strict: bool) -> Given:
    """The tree with each reference replaced by its value, or by why it has none."""
    try:
        return _Resolver(root, tree, strict).resolved()
    except TooLarge as error:
        origin = Place(root, tree).path_to(error.keys)[-1].given.origin
        return Given(Failed(Note(error.keys, error.message, origin=origin)), tree.origin)


class _Unresolved(Exception):
    """A reference has no value. A message that is not `safe` may quote the text, which may be a secret."""

    def __init__(self, message: str, safe: bool = False) -> None:
        self.message = message
        self.safe = safe


class _NoValue(_Unresolved):
    """The config has nothing at a reference's path."""


class _BadTarget(Exception):
    """The target of a reference has problems of its own."""

    def __init__(self, *notes: Note) -> None:
        self.notes = notes


class _Resolver:
    def __init__(self, root: Section, tree: Given, strict: bool) -> None:
        self._top = Place(root, tree)
        self._root = root
        self._strict = strict
        self._expansion = Expansion()
        self._built: dict[Place, tuple[object, list[Note]]] = {}
        self._following: list[str] = []  # The references whose targets are being read, outermost first.
        self._functions = {
            "env": self._env,
            "oc.env": self._env,
            "oc.select": self._select,
            "format": self._format,
            "calc": self._calc,
        }

    def resolved(self, place: Place | None = None) -> Given:
        """The value at `place`, with no reference anywhere in it."""
        place = place or self._top
        self._uncover(place)
        given, value = place.given, place.given.value
        if isinstance(given, (Kept, Complete)):
            return given
        if type(value) not in (Draft, Alternatives, dict, Patch, list, BareList, tuple):
            return given
        parts = {}
        for key, part in list(place.parts.items()):
            parts[key] = self.resolved(part)
        if isinstance(value, Draft):
            draft = copy.copy(value)
            draft.given = {name: parts[name] for name in value.given}
            draft.extra = {key: parts[key] for key in value.extra}
            return Given(draft, given.origin)
        container = type(value)(parts if isinstance(value, dict) else parts.values())  # type: ignore[call-arg]
        return given.holding(container)

    def _uncover(self, place: Place) -> None:
        """Resolve the value at `place` itself, which is enough to see what parts it has."""
        while True:
            given = place.given
            if isinstance(given.value, Pending):
                value = self._replacement(given.value.reference, place)
                place.replace(value if isinstance(value.value, Failed) else given.value.resume(value))
            elif isinstance(given, Text) and given.has_reference:
                place.replace(_inline(place.node, given) or self._replacement(given, place))
            else:
                return

    def _replacement(self, text: Text, place: Place) -> Given:
        try:
            return self._value_of(text, place.node, place)
        except _BadTarget as error:
            return Given(Failed(*error.notes), text.origin)
        except _Unresolved as error:
            is_hidden = place.secret and not error.safe
            message = "holds a reference that has no value" if is_hidden else error.message
            return Given(Failed(Note(place.keys, message, origin=text.origin)), text.origin)

    def _value_of(self, text: Text, node: Node, place: Place) -> Given:
        """A lone reference gives its value, with its type. Among other text, values are formatted."""
        try:
            pieces = list(references.split(text.value))
        except ValueError as error:
            raise _Unresolved(f"{error}; {_AS_TEXT}") from None
        if len(pieces) == 1 and isinstance(pieces[0], references.Reference):
            given = self._follow(pieces[0], text.origin, place)
            self._expansion.count(place.keys, given.value)
            return _fitted(node, given, place.secret) if isinstance(given, Kept) else given
        for index, piece in enumerate(pieces):
            if isinstance(piece, references.Reference):
                pieces[index] = _formatted(piece, self._follow(piece, text.origin, place))
            self._expansion.count(place.keys, pieces[index])
        return Text("".join(pieces), text.origin, is_quoted=True)

    def _follow(self, reference: str, origin: Origin, place: Place) -> Given:
        """The value that a reference stands for: as `Kept` if it is built, and else as text."""
        if len(self._following) >= MAX_DEPTH:
            raise TooLarge(place.keys, f"references go more than {MAX_DEPTH} levels deep")
        call = re.match(r"\s*([\w.-]+)\s*:(.*)", reference, re.DOTALL)
        if call and call[1] not in self._functions:
            known = f"only {', '.join(self._functions)}{did_you_mean(call[1], self._functions)}"
            raise _Unresolved(f"${{{call[1]}:...}} is not supported, {known}; {_AS_TEXT}")
        keys = () if call else self._keys_of(reference, place)
        name = f"{call[1]}:" if call else paths.join(keys)
        if not call and name in self._following:
            cycle = [each for each in self._following[self._following.index(name) :] if each[-1] != ":"]
            raise _Unresolved(f"references form a cycle: {' -> '.join([*cycle, name])}")
        self._following.append(name)
        try:
            if call:
                return self._functions[call[1]](call[2], _reused(origin), place)
            return Kept(self._build(self._find(reference, keys, place)), _reused(origin))
        finally:
            self._following.pop()

    def _env(self, arguments: str, origin: Origin, place: Place) -> Given:
        name, default = references.split_argument(arguments)
        if name.isprintable() and name in os.environ:
            return Text(os.environ[name], origin, is_flag=True)
        if default is None:
            message = f"the environment variable {name} is not set; set it, or write ${{env:{name},default}}"
            raise _Unresolved(message, safe=True)
        return self._default(default, origin, place)

    def _select(self, arguments: str, origin: Origin, place: Place) -> Given:
        path, default = references.split_argument(arguments)
        try:
            is_given = self._find(path, self._keys_of(path, place), place).given.value is not ABSENT
        except _NoValue:
            is_given = False
        if is_given:
            return self._follow(path, origin, place)
        return Given(None, origin) if default is None else self._default(default, origin, place)

    def _format(self, arguments: str, origin: Origin, place: Place) -> Given:
        path, spec = references.split_argument(arguments)
        if spec is None:
            raise _Unresolved("${format:...} takes a path and a format, as in ${format:optim.lr,.0e}")
        if any(len(digits) > 4 or int(digits) > _WIDEST for digits in re.findall(r"\d+", spec)):
            raise _Unresolved(f"a format may be at most {_WIDEST:,} characters wide")
        reference = path[2:-1] if path.startswith("${") and path.endswith("}") else path
        value = self._operand(reference, origin, place)
        data = value if isinstance(value, (datetime.date, datetime.time)) else ANY.dump(value)
        if not isinstance(data, (str, int, float, datetime.date, datetime.time)):
            raise _Unresolved(f"{shown(path)} cannot be formatted; refer to a number, a date or some text")
        try:
            return Text(format(data, spec[1:-1] if _is_quoted(spec) else spec), origin, is_quoted=True)
        except (ValueError, OverflowError) as error:
            raise _Unresolved(f"{shown(data)} cannot be formatted as {shown(spec)}: {error}") from None

    def _calc(self, expression: str, origin: Origin, place: Place) -> Given:
        from cfgutil._config.engine.resolve.arithmetic import calculate

        start = f"{shown('${calc:' + expression + '}')} cannot be calculated"
        try:
            pieces: list[Any] = list(references.split(expression))
            for index, piece in enumerate(pieces):
                if isinstance(piece, references.Reference):
                    pieces[index] = _number(piece, self._operand(piece, origin, place))
            return Kept(calculate(pieces), origin)
        except ValueError as error:
            raise _Unresolved(f"{start}: {error}") from None

    def _operand(self, reference: str, origin: Origin, place: Place) -> object:
        """Text from the environment has no type, so it is a number if it reads as one."""
        given = self._follow(reference, origin, place)
        if not isinstance(given, Text) or (given.is_quoted and not reference.lstrip().startswith("format")):
            return as_python(given.value)
        readings = (scalars.read_digits(given.value), scalars.read_float(given.value), given.value)
        return next(reading for reading in readings if reading is not None)

    def _default(self, default: str, origin: Origin, place: Place) -> Given:
        if default and default in scalars.YAML_NULLS:
            return Given(None, origin)
        is_quoted = _is_quoted(default)
        written = default[1:-1] if is_quoted else default
        text = Text(written, origin, is_quoted=is_quoted, is_flag=True, references=True)
        return self._value_of(text, ANY, place) if text.has_reference else text

    def _keys_of(self, reference: str, place: Place) -> Keys:
        """With one dot a path starts at what holds the reference, and each further dot goes up one level."""
        path = reference.strip().lstrip(".")
        dots = len(reference.strip()) - len(path)
        try:
            keys = paths.split(path)
        except ValueError:
            raise _Unresolved(f"{shown('${' + reference + '}')} is not a path; {_AS_TEXT}") from None
        if dots > len(place.keys):
            raise _Unresolved(f"{shown('${' + reference + '}')} goes up past the top of the config")
        start = place.keys[:-dots] if dots else ()
        if dots == 1 and scalars.read_digits(keys[0]) is None:  # A name is no item, so a list is passed over.
            while start and type(place.keys[len(start)]) is int:
                start = start[:-1]
        return (*start, *keys)

    def _find(self, reference: str, keys: Keys, place: Place) -> Place:
        target = self._place_at(keys) or self._place_at(self._moved(keys))
        if target is None:
            raise _NoValue(f"${{{reference}}} refers to no value; {self._hint(keys)}{_AS_TEXT}")
        if target.secret and not place.secret:
            raise _Unresolved(f"${{{reference}}} is a secret, which only another secret may refer to")
        return target

    def _place_at(self, keys: Keys) -> Place | None:
        target: Place | None = self._top
        for key in keys:
            if target is None:
                break
            self._uncover(target)
            if isinstance(target.given.value, Failed):
                raise _BadTarget(*target.given.value.notes)
            target = target.child(key)
        return target

    def _moved(self, keys: Keys) -> Keys:
        from cfgutil._schema.options import moves_in

        for old, new in moves_in(self._root).items():
            if keys[: len(old)] == old and len(new) == 1:
                return (*new[0], *keys[len(old) :])
        return keys

    def _hint(self, keys: Keys) -> str:
        from cfgutil._schema.suggestions import Suggestions

        if len(keys) == 1 and keys[0].isupper():
            return f"for an environment variable write ${{env:{keys[0]}}}. If it is none, "
        near = Suggestions(self._root).nearest_path(keys)
        return f"did you mean ${{{near}}}? If not, " if near and near != paths.join(keys) else ""

    def _build(self, target: Place) -> object:
        if target not in self._built:
            self._built[target] = build_part(target, self.resolved(target), self._strict)
        value, problems = self._built[target]
        if problems:
            raise _BadTarget(*problems)
        return value


def _is_quoted(text: str) -> bool:
    return re.fullmatch(scalars.QUOTED, text) is not None


def _number(reference: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        raise ValueError(f"${{{reference}}} is {shown(value)}, which is no number")
    return value


def _reused(origin: Origin) -> Origin:
    twin = copy.copy(origin)
    twin.is_reused = True
    return twin


def _inline(node: Node, text: Text) -> Given | None:
    """In `[${a}, b]` the list comes first, so that a comma in the value of `a` stays in its item."""
    try:
        return node.unfold(text) if scalars.opens_bracket(text.value) else None
    except Mismatch:  # As plain text, the build will meet the same mistake and report it.
        return Text(text.value, text.origin, is_quoted=text.is_quoted, is_flag=text.is_flag)


def _formatted(reference: str, given: Given) -> str:
    data = ANY.dump(given.value)
    if _contains(data, (Hidden, Unnamed, type)):
        raise _Unresolved(f"${{{reference}}} cannot be written as text; refer to a single value")
    return str(data)


def _fitted(node: Node, target: Kept, secret: bool) -> Given:
    """A value keeps its type where the field takes that. Otherwise it goes as text, or as a mapping."""
    value, origin = target.value, target.origin
    if node is ANY:
        return target  # There is nothing to check, and a copy is much quicker than a reading.
    if node.holds(value) or value is None or value is ABSENT:
        return Given(value, origin)
    data = ANY.dump(value)
    if is_config_object(value):
        if _contains(data, (Hidden,)) and not secret:
            raise _Unresolved(
                "the section referred to holds a secret, which only another secret may refer to"
            )
        return Given(values_of(value), origin)
    if type(value) in (bool, int, float) and all(isinstance(each, _NO_TEXT) for each in node.members):
        return Given(value, origin)
    is_single = isinstance(data, (str, int, float))
    return Text(str(data), origin, is_quoted=True) if is_single else Given(value, origin)


def _contains(data: object, types: tuple[type, ...]) -> bool:
    if isinstance(data, dict):
        return any(_contains(part, types) for part in data.values())
    if isinstance(data, list):
        return any(_contains(part, types) for part in data)
    return isinstance(data, types)
