"""`${a.b}` and `${env:NAME}` in the text of files and flags."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from typing import Any

from cfgutil._config.expansion import Expansion, Size, size_of
from cfgutil._config.finder import Finder, Spot
from cfgutil._config.report import Report
from cfgutil._config.suggestions import nearest_path
from cfgutil._schema import paths, words
from cfgutil._schema.compile import ANY
from cfgutil._schema.given import ABSENT, MAX_DEPTH, Given, Kept, Text
from cfgutil._schema.node import Hidden, Node, Unnamed
from cfgutil._schema.paths import At
from cfgutil._schema.problems import Problem
from cfgutil._schema.values import is_instance, state_of
from cfgutil._support.text import shown

_AS_TEXT = "write $${ for a literal ${, or pass references=False"


class Unresolved(Exception):
    """A reference has no value. With no message, the problem is its target's and has been noted there."""


class _Reference(str):
    """What stands between `${` and `}`."""


class _Target:
    def __init__(self) -> None:
        self.value: Any = None
        self.problem: Problem | None = None
        self.size = Size()


class References:
    """The references of one build. Each target is read once, and what they expand to is counted."""

    def __init__(self, root: Node, finder: Finder, report: Report, read: Callable[[Spot], Any]) -> None:
        self._root, self._finder, self._report, self._read = root, finder, report, read
        self._targets: dict[Spot, _Target] = {}
        self._reading: list[str] = []
        self._open_targets: list[_Target] = []
        self._count = Expansion(report).count

    def resolve(self, node: Node, text: Text, at: At, secret: bool) -> Given:
        """What `text` stands for, in a field that is `secret` or not. Raises `Unresolved`."""
        parts = list(_parts(text.value))
        if len(parts) == 1 and isinstance(parts[0], _Reference):
            value = self._value(parts[0], at, secret, text.origin)
            if isinstance(value, Given):
                return value
            self._count(at, value.size)
            self._add_to_open_target(value.size)
            return _fitted(node, value.value, text.origin, secret)
        pieces, size = [], Size()
        for part in parts:
            pieces.append(self._formatted(part, at, secret) if isinstance(part, _Reference) else part)
            size.add(Size(1, len(pieces[-1])))
            self._count(at, size)
        self._add_to_open_target(size)
        return Text("".join(pieces), text.origin, quoted=True, final=True)

    def _formatted(self, reference: str, at: At, secret: bool) -> str:
        value = self._value(reference, at, secret, "")
        if isinstance(value, Given):
            return str(value.value)
        data = ANY.dump(value.value)
        if _holds(data, (Hidden, Unnamed, type)):
            raise Unresolved(f"${{{reference}}} cannot be written as text; refer to a single value")
        return str(data)

    def _value(self, reference: str, at: At, secret: bool, origin: str) -> _Target | Given:
        """The target, or text from the environment."""
        if len(self._reading) >= MAX_DEPTH:
            self._report.fail(at, f"references go more than {MAX_DEPTH} levels deep")
            self._report.give_up()
        resolver = re.match(r"\s*([\w.-]+)\s*:(.*)", reference, re.DOTALL)
        if resolver and resolver[1] not in ("env", "oc.env"):
            raise Unresolved(f"${{{resolver[1]}:...}} is not supported, only ${{env:...}}; {_AS_TEXT}")
        if not resolver and reference in self._reading:
            cycle = [*self._reading[self._reading.index(reference) :], reference]
            raise Unresolved(f"references form a cycle: {' -> '.join(cycle)}")
        self._reading.append("env" if resolver else reference)
        try:
            if resolver:
                return self._from_env(resolver[2], at, secret, origin)
            return self._at(reference, secret)
        finally:
            self._reading.pop()

    def _from_env(self, arguments: str, at: At, secret: bool, origin: str) -> Given:
        name, has_default, default = (part.strip() for part in arguments.partition(","))
        if name.isprintable() and name in os.environ:
            return Text(os.environ[name], origin, flag=True, final=True)
        if not has_default:
            raise Unresolved(
                f"the environment variable {name} is not set; set it, or write ${{env:{name},default}}"
            )
        if default in words.YAML_NULLS and default:
            return Given(None, origin)
        is_quoted = re.fullmatch(words.QUOTED, default) is not None
        text = Text(default[1:-1] if is_quoted else default, origin, is_quoted, flag=True, final=True)
        return self.resolve(ANY, text, at, secret) if "${" in default else text

    def _at(self, reference: str, secret: bool) -> _Target:
        spot = self._find(reference)
        if spot.secret and not secret:
            raise Unresolved(f"${{{reference}}} is a secret, which only another secret may refer to")
        if spot not in self._targets:
            self._targets[spot] = self._read_target(spot)
        target = self._targets[spot]
        if target.problem:
            self._report.problems.append(target.problem)
            raise Unresolved
        return target

    def _find(self, reference: str) -> Spot:
        try:
            keys = paths.split(reference.strip())
        except ValueError:
            raise Unresolved(f"{shown('${' + reference + '}')} is not a full path; {_AS_TEXT}") from None
        spot, found = self._finder.find(keys)
        if not found:
            near = nearest_path(self._root, keys)
            hint = f"did you mean ${{{near}}}? If not, " if near and near != reference else ""
            raise Unresolved(f"${{{reference}}} refers to no value; {hint}{_AS_TEXT}")
        return spot

    def _read_target(self, spot: Spot) -> _Target:
        """Its size is that of what is written there and of what that refers to, so no expansion is walked."""
        target, problems = _Target(), self._report.problems
        before = len(problems)
        self._open_targets.append(target)
        target.value = self._read(spot)
        self._open_targets.pop()
        written = size_of(spot.given)
        written.depth += target.size.depth
        target.size.add(written)
        target.problem = problems[before] if len(problems) > before else None
        return target

    def _add_to_open_target(self, size: Size) -> None:
        if self._open_targets:
            self._open_targets[-1].size.add(size)


def escape(text: str) -> str:
    """Text that reads back as `text` when references are resolved."""
    return text.replace("${", "$${") if "${" in text else text


def _parts(text: str) -> Iterator[str]:
    start = depth = 0
    for found in re.finditer(r"\$?\$\{|[{}]", text):
        token = found[0]
        if depth:
            depth += -1 if token == "}" else 1
            if not depth:
                yield _Reference(text[start : found.start()])
                start = found.end()
        elif "$" in token:
            if literal := text[start : found.start()] + ("${" if token == "$${" else ""):
                yield literal
            start, depth = found.end(), int(token == "${")
    if depth:
        raise Unresolved(f"a ${{ is not closed; {_AS_TEXT}")
    if start < len(text):
        yield text[start:]


def _fitted(node: Node, value: Any, origin: str, secret: bool) -> Given:
    """A value keeps its type where the field takes that. Else it goes as text, or as a mapping."""
    if node is ANY:
        return Kept(value, origin)  # There is nothing to check, and a copy is much quicker than a reading.
    if node.holds(value) or value is None or value is ABSENT:
        return Given(value, origin)
    if is_instance(value):
        if _holds(ANY.dump(value), Hidden) and not secret:
            raise Unresolved("the section referred to holds a secret, which only another secret may refer to")
        return Given(state_of(value), origin)
    data = ANY.dump(value)
    is_single = isinstance(data, (str, int, float))
    return Text(str(data), origin, quoted=True, final=True) if is_single else Given(value, origin)


def _holds(data: Any, kinds: Any) -> bool:
    parts = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    return isinstance(data, kinds) or any(_holds(part, kinds) for part in parts)
