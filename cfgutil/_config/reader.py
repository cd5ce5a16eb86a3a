"""Reading merged values by their nodes, and noting each one that does not fit."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from cfgutil._config.defaults import Failed, start_of
from cfgutil._config.merge import Deferred, Merger, has_reference
from cfgutil._config.report import Report
from cfgutil._schema import inline, paths
from cfgutil._schema.compile import ANY
from cfgutil._schema.fields import Field
from cfgutil._schema.given import ABSENT, Given, Kept, Text
from cfgutil._schema.node import Mismatch, Node
from cfgutil._schema.paths import At
from cfgutil._schema.values import clone, is_instance, same
from cfgutil._support.text import MASK, describe_error, shown

if TYPE_CHECKING:
    from cfgutil._config.finder import Finder, Spot
    from cfgutil._config.references import References


class Reader:
    """Reads the config `merged`, whose node is `root`. `Builder` adds the sections."""

    def __init__(self, root: Node, merged: Given, report: Report) -> None:
        self.root, self.merged, self.report = root, merged, report
        self._secret = False
        self._made: dict[tuple[Any, ...], Given] = {}

    def section(self, node: Any, value: Any, at: At) -> Any:
        raise NotImplementedError

    def read(self, node: Node, value: Any, at: At) -> Any:
        """The value as its type has it. If it does not fit, the report says so."""
        try:
            if not isinstance(value, Given):
                result = node.read(value, at, self)
            elif type(value) is Given and value.value is not ABSENT:
                at = (at, value)
                result = value.value if type(value.value) in node.exact else node.read(value.value, at, self)
            elif type(value) is Kept:
                return clone(value.value)
            else:
                at = (at, value)
                result = self._read_given(node, value, at)
        except Mismatch as mismatch:
            return self._refuse(node, node.expected, value, at, mismatch.hint)
        return self._within_bounds(node, result, at) if node.bounds else result

    def _within_bounds(self, node: Node, value: Any, at: At) -> Any:
        broken = next((bound for bound in node.bounds if not bound.admits(value)), None)
        return self._refuse(node, broken.wanted, value, at, "") if broken else value

    def read_field(self, field: Field, value: Any, at: At) -> Any:
        """As `read`, but a secret is not shown, and the field's own default always passes."""
        report, was_secret = self.report, self._secret
        mark, self._secret = (len(report.problems), len(report.warnings)), was_secret or field.node.secret
        result = self.read(field.node, value, at)
        if field.is_loose or ((report.problems or report.warnings) and report.mark() != mark):
            default = self.start(field, None, at).value if field.has_value else ABSENT
            if default is not ABSENT and self._is_spelling_of(default, value, at):
                report.forget_since(mark)
                result = clone(default)
        self._secret = was_secret
        return result

    def attempt(self, node: Node, value: Any, at: At) -> Any:
        report = self.report
        mark, strict, report.strict = report.mark(), report.strict, True
        result = self.read(node, value, at)
        report.strict = strict
        if len(report.problems) == mark[0]:
            return result
        report.forget_since(mark)
        return ABSENT

    def plain(self, value: Any, at: At) -> Any:
        return self.read(ANY, value, at)

    def start(self, field: Field, base: Given | None, at: At) -> Given:
        """As `start_of`. A factory is called once for each place, so a reference gets the same value."""
        if base is not None or not field.has_factory:
            return start_of(field, base)
        place = (field, *paths.keys_of(at))
        if place not in self._made:
            self._made[place] = start_of(field, None)
        return self._made[place]

    def fail(self, at: At, message: str) -> None:
        self.report.fail(at, message)

    def merger(self, at: At) -> Merger:
        return Merger(self.report, self._resolve, at)

    @functools.cached_property
    def finder(self) -> Finder:
        from cfgutil._config.finder import Finder

        return Finder(self.root, self.merged, self.merger, self.start)

    def read_spot(self, spot: Spot) -> Any:
        was_secret, self._secret = self._secret, spot.secret
        if spot.field:
            value = self.read_field(spot.field, spot.given, spot.at)
        else:
            value = self.read(spot.node, spot.given, spot.at)
        self._secret = was_secret
        return value

    def _read_given(self, node: Node, given: Given, at: At) -> Any:
        if has_reference(given) and not self._is_structure(node, given):
            given = self._resolve(node, given, at)
        if type(given) is Kept:
            return clone(given.value)
        if given.value is ABSENT:
            # A file may well have been meant to give it. A flag for some other field was not.
            is_by_flag = paths.origin_of(at).startswith("--")
            return self.fail(
                paths.under(None, paths.keys_of(at)) if is_by_flag else at,
                f"is missing; give {node.expected}",
            )
        if type(given) is Failed:
            return self.fail(at, f"its default_factory failed: {describe_error(given.value)}")
        if type(given) is not Text:
            return node.read(given.value, at, self)
        if unfolded := node.unfold(given):
            return node.read(unfolded.value, at, self)
        return node.read(given.value, at, self) if given.quoted else node.read_text(given, at, self)

    def _is_structure(self, node: Node, given: Given) -> bool:
        """In `[${a}, b]` the list comes first, so that a comma in the value of `a` stays in its item."""
        return type(given) is Text and inline.is_bracketed(given.value) and node.unfold(given) is not None

    def _resolve(self, node: Node, given: Given, at: At) -> Given:
        """What a reference stands for. If it stands for nothing, that is noted and the result is `Kept`."""
        from cfgutil._config.references import Unresolved

        if isinstance(given, Deferred):
            return self.merger(at).merge(node, given.old, given.value, at, given.field)
        try:
            return self._references.resolve(node, given, at, self._secret or node.secret)  # type: ignore[arg-type]
        except Unresolved as error:
            if error.args:
                self.fail(
                    (at, given), "holds a reference that has no value" if self._hides(error) else str(error)
                )
            return Kept(None, given.origin)

    def _hides(self, error: Exception) -> bool:
        """A secret that merely holds `${` must not be echoed. The name of a variable may be."""
        return self._secret and "environment variable" not in str(error)

    @functools.cached_property
    def _references(self) -> References:
        from cfgutil._config.references import References

        return References(self.root, self.finder, self.report, self.read_spot)

    def _refuse(self, node: Node, expected: str, value: Any, at: At, hint: str) -> Any:
        """Note a mismatch, and return the value as plain data, which `strict=False` keeps."""
        from cfgutil._config.secrets import leads_to_secret

        mark = self.report.mark()
        data = self.plain(value, at)
        self.report.forget_since(mark)
        written = value.value if type(value) is Text and not has_reference(value) else data
        got = f"an instance of {type(data).__name__}" if is_instance(data) else shown(written)
        if self._secret:
            got, hint = MASK, ""
        elif not got.strip("'").isidentifier() and leads_to_secret(node):
            got = MASK
        self.report.refuse(
            at, f"expected {expected}{';' if ', ' in expected else ','} got {got}{hint}", "kept"
        )
        return data

    def _is_spelling_of(self, default: Any, value: Any, at: At) -> bool:
        spelled = ANY.dump(default)
        if type(value) is Text and value.value in (str(spelled), inline.write(spelled)):
            return True
        data = self.attempt(ANY, value, at)
        return same(data, default) or (data is not ABSENT and same(ANY.dump(data), spelled))
