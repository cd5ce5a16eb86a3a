"""Working out the value of text with `${...}` in it, for the loop in `needs.py`.

A reference stands for the checked value of its target, so the target is built. If it has needs of its own,
this raises `Blocked` with them, and is asked again once they are supplied.
"""

from __future__ import annotations

import contextlib
import datetime
import os
import re
from collections.abc import Iterator
from typing import Any

from cfgutil._config.engine.data import Failed, find_all, is_need
from cfgutil._config.engine.findings import Finding
from cfgutil._config.engine.places import Place
from cfgutil._config.engine.resolve.expansion import Expansion, TooLarge
from cfgutil._schema.classes import is_config_object, values_of
from cfgutil._schema.compile import ANY
from cfgutil._schema.foreign import as_python
from cfgutil._schema.given import ABSENT, MAX_DEPTH, Kept, Keys, Origin, Text
from cfgutil._schema.nodes.containers import DictOf, ListOf
from cfgutil._schema.nodes.node import Hidden, Node, Unnamed
from cfgutil._schema.nodes.scalars import Bool, Float, Int, Null
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.options import moves_in
from cfgutil._schema.syntax import paths, references, scalars
from cfgutil._support.credentials import variable_names_credential
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import did_you_mean, shown
from cfgutil._support.trees import walk

_AS_TEXT = "write $${ for a literal ${, or pass references=False"
_OF_HYDRAS_JOB = (
    "needs a job that Hydra runs; give this key a value in a later file or a flag. For an output folder,"
    " use that of the Run. In a tree, runtime.choices, runtime.cwd and job.config_name work"
)
_DEPENDS_ON_TIME = (
    "depends on ${now:...}, so each start would have another config and no run could go on;"
    " mark the field as in Annotated[str, cfgutil.Incidental], or give it a fixed value"
)
_WIDEST = 1000
_NO_TEXT = (Bool, Int, Float, Null, ListOf, DictOf, Section)


class Blocked(Exception):
    """A reference cannot be resolved until the needs at these places are supplied."""

    def __init__(self, places: list[Place]) -> None:
        self.places = places


class _Unresolved(Exception):
    """A reference has no value. Its message may quote the text, so `masked` is the one for a secret."""

    def __init__(self, message: str, masked: str = "holds a reference that has no value") -> None:
        self.finding = Finding((), message)
        self.finding.masked = masked


class _NoValue(_Unresolved):
    """The config has nothing at a reference's path."""


class Resolver:
    """Resolves the references of one config, whose `top` is given."""

    def __init__(self, top: Place, strict: bool) -> None:
        self.targets: list[Keys] = []  # What the references have looked for, until the caller clears it.
        self._top = top
        self._strict = strict
        self._expansion = Expansion()
        self._built: dict[Place, object] = {}
        self._depth = 0
        self._time = datetime.datetime.now()
        self._timed: list[Keys] = []  # The places whose values depend on the time.
        self._functions = {
            "env": self._env,
            "oc.env": self._env_as_text,
            "oc.select": self._select,
            "format": self._format,
            "calc": self._calc,
            "now": self._now,
        }

    def resolve(self, text: Text, node: Node, place: Place) -> object:
        """The value of text that stands at `place`, or a `Failed`. Raises `Blocked` and `TooLarge`."""
        try:
            value = self._value_of(text, place)
            self._expansion.count(place.keys, value.value if isinstance(value, (Kept, Text)) else value)
            return _fitted(node, value.value, text.origin, place) if type(value) is Kept else value
        except _Unresolved as error:
            error.finding.origin = text.origin
            return Failed(error.finding)

    def _value_of(self, text: Text, place: Place) -> object:
        """A lone reference gives its value, with its type. Among other text, values are formatted."""
        pieces = _pieces_of(text.value)
        origin = text.origin._replace(is_reused=True)
        if len(pieces) == 1 and isinstance(pieces[0], references.Reference):
            return self._follow(pieces[0], origin, place)
        size = Expansion()
        for index, piece in enumerate(pieces):
            if isinstance(piece, references.Reference):
                pieces[index] = _formatted(piece, self._follow(piece, origin, place))
                size.count(place.keys, pieces[index])
        return Text("".join(pieces), text.origin, is_quoted=True)

    def _follow(self, reference: str, origin: Origin, place: Place) -> object:
        """What one reference stands for: `Kept` if it is built, and else `Text` or None."""
        call = re.match(r"\s*([\w.-]+)\s*:(.*)", reference, re.DOTALL)
        if call is None:
            return self._value_at(reference, origin, place)
        if call[1] == "hydra":
            raise _Unresolved(f"${{{reference}}} {_OF_HYDRAS_JOB}")
        if call[1] not in self._functions:
            known = f"only {', '.join(self._functions)}{did_you_mean(call[1], self._functions)}"
            raise _Unresolved(f"${{{call[1]}:...}} is not supported, {known}; {_AS_TEXT}")
        with self._one_level_deeper(place):
            return self._functions[call[1]](call[2], origin, place)

    @contextlib.contextmanager
    def _one_level_deeper(self, place: Place) -> Iterator[None]:
        if self._depth >= MAX_DEPTH:
            raise TooLarge(place.keys, f"references go more than {MAX_DEPTH} levels deep")
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def _value_at(self, path: str, origin: Origin, place: Place) -> Kept:
        target = self._find(self._name(path, origin, place), place)
        value = self._build(path, target)
        if any(keys[: len(target.keys)] == target.keys[: len(keys)] for keys in self._timed):
            self._note_timed(place)
        return Kept(value)

    def _name(self, written: str, origin: Origin, place: Place) -> str:
        """A path, a variable or a time's format. As in OmegaConf, it may have quotes and references."""
        written = written.strip()
        pieces = _pieces_of(written[1:-1] if _is_quoted(written) else written)
        for index, piece in enumerate(pieces):
            if isinstance(piece, references.Reference):
                with self._one_level_deeper(place):
                    pieces[index] = _formatted(piece, self._follow(piece, origin, place))
        name = "".join(pieces)
        self._expansion.count(place.keys, "" if name == written else name)
        return name

    def _now(self, arguments: str, origin: Origin, place: Place) -> object:
        self._note_timed(place)
        spec = self._name(arguments, origin, place)
        if re.search(r"%\W*\d{3}", spec) or not spec.isprintable():  # A width could fill the memory.
            raise _Unresolved(f"{shown(spec)} is no format of a time, as %Y-%m-%d is")
        return Text(self._time.strftime(spec), origin, is_quoted=True)

    def _note_timed(self, place: Place) -> None:
        if not place.is_incidental:
            raise _Unresolved(_DEPENDS_ON_TIME)
        self._timed.append(place.keys)

    def _env(self, arguments: str, origin: Origin, place: Place) -> object:
        written, default = references.split_argument(arguments)
        name = self._name(written, origin, place)
        if name.isprintable() and name in os.environ:
            if variable_names_credential(name):
                SECRETS.add_field(place.keys[-1], os.environ[name])
            return Text(os.environ[name], origin, is_flag=True)
        if default is None:
            message = f"the environment variable {name} is not set; set it, or write ${{env:{name},default}}"
            raise _Unresolved(message, masked=message)
        return self._default(default, origin, place)

    def _env_as_text(self, arguments: str, origin: Origin, place: Place) -> object:
        """As in OmegaConf, it stays text wherever text will do."""
        value = self._env(arguments, origin, place)
        return Text(value.value, origin, is_quoted=True, is_flag=True) if type(value) is Text else value

    def _select(self, arguments: str, origin: Origin, place: Place) -> object:
        path, default = references.split_argument(arguments)
        name = self._name(path, origin, place)
        try:
            is_given = self._find(name, place).value is not ABSENT
        except _NoValue:
            is_given = False
        if is_given:
            return self._value_at(path, origin, place)
        return None if default is None else self._default(default, origin, place)

    def _format(self, arguments: str, origin: Origin, place: Place) -> object:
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

    def _calc(self, expression: str, origin: Origin, place: Place) -> object:
        from cfgutil._config.engine.resolve.arithmetic import calculate

        start = f"{shown('${calc:' + expression + '}')} cannot be calculated"
        try:
            pieces: list[Any] = list(references.split(expression))
            for index, piece in enumerate(pieces):
                if isinstance(piece, references.Reference):
                    pieces[index] = _number(piece, self._operand(piece, origin, place))
            return Kept(calculate(pieces))
        except ValueError as error:
            raise _Unresolved(f"{start}: {error}") from None

    def _operand(self, reference: str, origin: Origin, place: Place) -> object:
        """Text from the environment has no type, so it is a number if it reads as one."""
        value: Any = self._follow(reference, origin, place)
        if type(value) is not Text:
            return None if value is None else as_python(value.value)
        if value.is_quoted and not reference.lstrip().startswith(("format", "oc.env")):
            return value.value
        readings = (scalars.read_digits(value.value), scalars.read_float(value.value), value.value)
        return next(reading for reading in readings if reading is not None)

    def _default(self, default: str, origin: Origin, place: Place) -> object:
        if default and default in scalars.YAML_NULLS:
            return None
        is_quoted = _is_quoted(default)
        written = default[1:-1] if is_quoted else default
        text = Text(written, origin, is_quoted=is_quoted, is_flag=True, references=True)
        return self._value_of(text, place) if text.has_reference else text

    def _find(self, reference: str, place: Place) -> Place:
        keys = _keys_of(reference, place)
        target = self._place_at(keys) or self._place_at(self._moved(keys))
        self.targets.append(target.keys if target else keys)
        if target is None:
            raise _NoValue(f"${{{reference}}} refers to no value; {self._hint(keys)}{_AS_TEXT}")
        if target.is_secret and not place.is_secret:
            raise _Unresolved(f"${{{reference}}} is a secret, which only another secret may refer to")
        return target

    def _place_at(self, keys: Keys) -> Place | None:
        """A place on the way that has failed stands for the target, since the target fails with it."""
        place = self._top
        for key in keys:
            if is_need(place.value):
                raise Blocked([place])
            child = place if type(place.value) is Failed else place.child(key)
            if child is None:
                return None
            child.fill()
            place = child
        return place

    def _moved(self, keys: Keys) -> Keys:
        root = self._top.node.as_section
        for old, new in moves_in(root).items() if root else ():
            if keys[: len(old)] == old and len(new) == 1:
                return (*new[0], *keys[len(old) :])
        return keys

    def _hint(self, keys: Keys) -> str:
        from cfgutil._schema.suggestions import Suggestions

        if len(keys) == 1 and keys[0].isupper():
            return f"for an environment variable write ${{env:{keys[0]}}}. If it is none, "
        root = self._top.node.as_section
        near = Suggestions(root).nearest_path(keys) if root else None
        return f"did you mean ${{{near}}}? If not, " if near and near != paths.join(keys) else ""

    def _build(self, reference: str, target: Place) -> object:
        if target not in self._built:
            needs = [target.at(keys) for keys, value in find_all(target.value) if is_need(value)]
            if needs:
                raise Blocked(list(filter(None, needs)))
            value, findings = target.build(self._strict)
            is_valid = not any(finding.is_fatal(self._strict) for finding in findings)
            self._built[target] = value if is_valid else ABSENT
        if self._built[target] is ABSENT:
            error = _Unresolved(f"${{{reference}}} refers to a value that is not valid")
            error.finding.level = "consequence"
            raise error
        return self._built[target]


def _pieces_of(text: str) -> list[str]:
    try:
        return list(references.split(text))
    except ValueError as error:
        raise _Unresolved(f"{error}; {_AS_TEXT}") from None


def _keys_of(reference: str, place: Place) -> Keys:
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
    # A list has no named parts, so inside one `${.lr}` means the `lr` beside the list.
    if dots == 1 and scalars.read_digits(keys[0]) is None:
        while start and type(place.keys[len(start)]) is int:
            start = start[:-1]
    return (*start, *keys)


def _is_quoted(text: str) -> bool:
    return re.fullmatch(scalars.QUOTED, text) is not None


def _number(reference: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        raise ValueError(f"${{{reference}}} is {shown(value)}, which is no number")
    return value


def _formatted(reference: str, value: Any) -> str:
    data = None if value is None else ANY.dump(value.value)
    if any(isinstance(part, (Hidden, Unnamed, type)) for part in walk(data)):
        raise _Unresolved(f"${{{reference}}} cannot be written as text; refer to a single value")
    return str(data)


def _fitted(node: Node, value: object, origin: Origin, place: Place) -> object:
    """A value keeps its type where the field takes that. Otherwise it goes as text, or as a mapping."""
    if node is ANY:
        return Kept(value)
    if node.holds(value) or value is None:
        return value
    data = ANY.dump(value)
    if is_config_object(value):
        if not place.is_secret and any(isinstance(part, Hidden) for part in walk(data)):
            raise _Unresolved(
                "the section referred to holds a secret, which only another secret may refer to"
            )
        return values_of(value)
    if type(value) in (bool, int, float) and all(isinstance(each, _NO_TEXT) for each in node.members):
        return value
    is_single = isinstance(data, (str, int, float))
    return Text(str(data), origin._replace(is_reused=True), is_quoted=True) if is_single else value
