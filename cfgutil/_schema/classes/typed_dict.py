"""`TypedDict`s, whose instances are plain dicts."""

from __future__ import annotations

import typing
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from cfgutil._schema.classes.kind import Declared, Kind, Values
from cfgutil._schema.deferred import annotations_of
from cfgutil._schema.foreign import entries_of
from cfgutil._schema.given import ABSENT
from cfgutil._schema.scopes import Scope, text_of


class TypedDict(Kind):
    shape = "dict"
    unknown_keys = "warn"

    def fields(self) -> Iterator[Declared]:
        for name, annotation in annotations_of(self.cls).items():
            declared = Declared(name, annotation, self.cls)
            declared.may_be_left_out = True
            yield declared

    def required(self) -> list[str]:
        """`__required_keys__` overlooks `Required` and `NotRequired` in an annotation that is text."""
        required = []
        for name, written in annotations_of(self.cls).items():
            annotation = written if text_of(written) is None else Scope(self.cls, written).evaluate()
            qualifier = getattr(typing.get_origin(annotation), "__name__", None)
            if qualifier == "Required" or (qualifier != "NotRequired" and name in self.cls.__required_keys__):
                required.append(name)
        return required

    def constructor(self, names: tuple[str, ...]) -> Callable[[Values], object]:
        return dict

    def values(self, instance: Any, fields: Mapping[str, object]) -> Values:
        return dict(entries_of(instance))

    def assemble(self, values: Values) -> object:
        return {name: value for name, value in values.items() if value is not ABSENT}
