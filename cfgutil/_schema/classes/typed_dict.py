"""`TypedDict`s, whose instances are plain dicts."""

from __future__ import annotations

import typing
from collections.abc import Iterator, Mapping
from typing import Any

from cfgutil._schema.classes.kind import Declared, Kind, Values
from cfgutil._schema.foreign import entries_of
from cfgutil._schema.given import ABSENT
from cfgutil._schema.scopes import Scope, text_of
from cfgutil._schema.signatures import annotations_of


class TypedDict(Kind):
    shape = "dict"

    def fields(self) -> Iterator[Declared]:
        for name, annotation in annotations_of(self.cls).items():
            declared = Declared(name, annotation, self.cls)
            declared.must_be_given = self._is_required(name, annotation)
            declared.may_be_left_out = not declared.must_be_given
            yield declared

    def _is_required(self, name: str, written: object) -> bool:
        """`__required_keys__` overlooks `Required` and `NotRequired` in an annotation that is text."""
        annotation = written if text_of(written) is None else Scope(self.cls, written).evaluate()
        qualifier = getattr(typing.get_origin(annotation), "__name__", None)
        return qualifier == "Required" or (qualifier != "NotRequired" and name in self.cls.__required_keys__)

    def construct(self, arguments: Values) -> object:
        return arguments

    def values(self, instance: Any, fields: Mapping[str, object]) -> Values:
        return dict(entries_of(instance))

    def assemble(self, values: Values) -> object:
        return {name: value for name, value in values.items() if value is not ABSENT}
