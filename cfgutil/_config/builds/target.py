"""The function or class that a `Builds` class calls: its parameters, and how to pass them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

from cfgutil._config.builds.parents import signature_of_init
from cfgutil._schema.foreign import is_linen_module
from cfgutil._schema.signatures import annotations_of, signature_of, without_partials
from cfgutil._support.text import did_you_mean, shown

_STARRED = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class Target:
    """What a class builds, and the parameters that it leaves for `build` to give."""

    def __init__(self, cls: type, function: Callable[..., object], exclude: Collection[str]) -> None:
        owner = cls.__name__
        if not callable(function):
            raise TypeError(f"the target of {owner} must be a function or a class, got {shown(function)}")
        self.function = function
        self.source = without_partials(function)
        """The function or class that has the name, the docs and the annotations."""

        self.name: str = getattr(self.source, "__name__", type(self.source).__name__)
        written = {*exclude, *(name for base in cls.__mro__ for name in annotations_of(base))}
        try:
            self._signature = signature_of(_with_parameters(function, written))
        except ValueError:
            message = f"{self.name}, the target of {owner}, has no signature; wrap it in a function"
            raise TypeError(message) from None
        self.excluded = frozenset(exclude)
        for name in sorted(self.excluded):
            self.check_takes(name, f"{owner} excludes {name}")

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """The parameters that become fields."""
        is_module = isinstance(self.source, type) and is_linen_module(self.source)
        left_out = self.excluded | {"parent", "name"} if is_module else self.excluded
        return {name: parameter for name, parameter in self._named().items() if name not in left_out}

    def check_takes(self, name: str, claim: str) -> None:
        kinds = {parameter.kind for parameter in self._signature.parameters.values()}
        if name not in self._signature.parameters and inspect.Parameter.VAR_KEYWORD not in kinds:
            hint = did_you_mean(name, self._named()) or f"; it takes {', '.join(self._named()) or 'no names'}"
            raise TypeError(f"{claim}, which {self.name} does not take{hint}")

    def check_given(self, owner: str, given: Mapping[str, object]) -> None:
        required = (name for name, parameter in self._named().items() if parameter.default is parameter.empty)
        missing = [name for name in required if name in self.excluded and name not in given]
        if missing:
            call = ", ".join(f"{name}=..." for name in missing)
            raise TypeError(
                f"{self.name} needs {' and '.join(missing)}, which {owner} excludes; call build({call})"
            )

    def call(self, arguments: Mapping[str, Any]) -> object:
        """An argument with the name of `*args` is spread. All others go by keyword wherever they can."""
        keywords = dict(arguments)
        positional: list[object] = []
        parameters = self._signature.parameters.values()
        spreads = any(each.kind is each.VAR_POSITIONAL and each.name in arguments for each in parameters)
        for each in parameters:
            if each.kind is each.POSITIONAL_ONLY or (each.kind is each.POSITIONAL_OR_KEYWORD and spreads):
                positional.append(keywords.pop(each.name, each.default))
            elif each.kind is each.VAR_POSITIONAL:
                positional += keywords.pop(each.name, ())
            elif each.kind is each.VAR_KEYWORD:
                keywords = {**keywords.pop(each.name, {}), **keywords}
        return self.function(*positional, **keywords)

    def _named(self) -> dict[str, inspect.Parameter]:
        return {name: each for name, each in self._signature.parameters.items() if each.kind not in _STARRED}


def _with_parameters(function: Any, written: Collection[str]) -> Any:
    """A stand-in that has the function's signature. NNX's metaclass hides that of a class's `__init__`."""
    if isinstance(function, functools.partial):
        inner = _with_parameters(function.func, written)
        return functools.partial(inner, *function.args, **function.keywords)
    if not isinstance(function, type) or getattr(function, "__signature__", None):
        return function
    init = inspect.getattr_static(function, "__init__")
    if not inspect.isfunction(init):
        return function
    # A field for `*args` or `**kwargs` gives the parent's arguments, so they get no fields of their own.
    parameters = signature_of(init).parameters.values()
    is_spread = any(each.kind in _STARRED and each.name in written for each in parameters)

    def stand_in() -> None: ...

    vars(stand_in)["__signature__"] = signature_of_init(function.__mro__, with_parents=not is_spread)
    return stand_in
