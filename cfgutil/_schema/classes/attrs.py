"""Classes of attrs."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Iterator
from typing import Any

import attrs

from cfgutil._schema.classes.kind import Declared, Kind, Values
from cfgutil._schema.given import Keys
from cfgutil._support.text import describe_error


class Attrs(Kind):
    def __init__(self, cls: type[Any]) -> None:
        super().__init__(cls)
        self._attributes = attrs.fields_dict(cls)
        self.converts = any(attribute.converter for attribute in self._attributes.values())
        derives = any(getattr(each.default, "takes_self", False) for each in self._attributes.values())
        self.runs_code = self.converts or derives or hasattr(cls, "__attrs_post_init__")

    def fields(self) -> Iterator[Declared]:
        for name, attribute in self._attributes.items():
            declared = Declared(name, attribute.type or Any, self._owner_of(name))
            declared.metadata = attribute.metadata
            declared.converts = attribute.converter is not None
            declared.role = "stored" if attribute.init else "computed"
            if attribute.alias not in (None, name):
                declared.aliases = (str(attribute.alias),)
            default: Any = attribute.default
            if not hasattr(default, "takes_self"):
                declared.default = declared.default if default is attrs.NOTHING else default
            elif default.takes_self:
                declared.may_be_left_out = True
            else:
                declared.factory = default.factory
            yield declared

    def construct(self, arguments: Values) -> object:
        return self.cls(**{self._attributes[name].alias or name: value for name, value in arguments.items()})

    def problems(self, error: Exception, arguments: Values) -> list[tuple[Keys, str]]:
        if any(isinstance(each, attrs.Attribute) for each in error.args):
            error.args = error.args[:1]  # attrs' own validators put more objects after their message.
        name = self._field_being_validated(error) or self._field_not_converted(error, arguments)
        return [((name,), describe_error(error))] if name else []

    def _field_being_validated(self, error: Exception) -> str | None:
        """The error need not name its field, but the validator that raised it was given the attribute."""
        for frame, _ in traceback.walk_tb(error.__traceback__):
            call = inspect.getargvalues(frame)
            for value in map(call.locals.get, call.args):
                if isinstance(value, attrs.Attribute) and value is self._attributes.get(value.name):
                    return value.name
        return None

    def _field_not_converted(self, error: Exception, arguments: Values) -> str | None:
        """A converter such as `int` leaves no frame, so each is asked again."""
        for name, value in arguments.items():
            try:
                attrs.setters.convert(self.assemble(arguments), self._attributes[name], value)
            except Exception as again:
                if repr(again) == repr(error):
                    return name
        return None

    def is_frozen(self) -> bool:
        """attrs tells that only by refusing, and it refuses before it looks at the name."""
        try:
            delattr(object.__new__(self.cls), "no such attribute")
        except AttributeError as error:
            return isinstance(error, attrs.exceptions.FrozenInstanceError)
        return False

    def _owner_of(self, name: str) -> type:
        for base in self.cls.__mro__:
            for attribute in vars(base).get("__attrs_attrs__", ()):
                if attribute.name == name and not attribute.inherited:
                    return base
        return self.cls
