"""`Builds`: a config class whose fields are the parameters of a function or class that the program names."""

from __future__ import annotations

import dataclasses
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from cfgutil._config.builds.alternatives import alternatives_to
from cfgutil._config.builds.docs import Docstring
from cfgutil._config.builds.fields import make_dataclass
from cfgutil._config.builds.target import Target
from cfgutil._schema.copying import copy_of, refilled
from cfgutil._schema.equality import same
from cfgutil._schema.signatures import signature_of
from cfgutil._support.text import did_you_mean, shown


class Builds:
    """A subclass is a frozen, keyword-only dataclass with a field for each parameter of its `target`.

    The body adds fields or replaces them. The parameters in `exclude` are left for `build` to give.

    >>> import cfgutil
    >>> def warmup(peak: float, steps: int, total_steps: int):
    ...     return f"{peak} after {steps} of {total_steps}"
    >>> class Warmup(cfgutil.Builds, target=warmup, exclude=["total_steps"]):
    ...     peak: float = 0.1
    >>> cfgutil.parse_args(Warmup, ["--config.steps=1e2"]).build(total_steps=500)
    '0.1 after 100 of 500'
    """

    _builds_target: ClassVar[Target | None] = None

    if TYPE_CHECKING:
        # Type checkers cannot see the fields that come from the target.
        __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

        def __init__(self, /, **fields: Any) -> None: ...
        def __getattr__(self, name: str) -> Any: ...

    def __init_subclass__(
        cls, *, target: Callable[..., object] | None = None, exclude: Iterable[str] = (), **keywords: Any
    ) -> None:
        super().__init_subclass__(**keywords)
        excluded = _names(cls, exclude)
        if target is None and (excluded or cls._builds_target):
            inherited = _target_of(cls)
            target, excluded = inherited.function, [*inherited.excluded, *excluded]
        if target is not None:
            cls._builds_target = Target(cls, target, excluded)
        docstring = cls.__doc__
        cls.__doc__ = cls.__name__  # Or `dataclass` would spend time on making one up.
        make_dataclass(cls, cls._builds_target)
        cls.__doc__ = Docstring(docstring, cls._builds_target)  # type: ignore[assignment]
        _set_abstract(cls)

    def build(self, /, **given: Any) -> Any:
        """Build the `Builds` values among the fields, and call the target.

        Each target, nested or not, gets those of the `given` arguments that its class excludes.
        """
        _check_unused(self, given)
        target = _target_of(type(self))
        arguments = {name: value for name, value in given.items() if name in target.excluded}
        target.check_given(type(self).__name__, arguments)
        for name, value in _values(self).items():
            arguments[name] = _built(value, given)
        return target.call(arguments)

    def __getstate__(self) -> tuple[dict[str, object], list[str]]:
        """A default that pickling would lose, such as a closure or a sentinel, is taken from the class."""
        values = _values(self).items()
        unchanged = {name: value for name, value in values if same(value, _default_of(self, name))}
        defaults = [name for name, value in unchanged.items() if not _survives_pickling(value)]
        return {name: value for name, value in vars(self).items() if name not in defaults}, defaults

    def __setstate__(self, state: tuple[dict[str, object], list[str]]) -> None:
        values, defaults = state
        vars(self).update(values, **{name: _default_of(self, name) for name in defaults})


def _set_abstract(cls: Any) -> None:
    """A class with no target is only a base for others, so no tag may choose it."""
    cls.__abstractmethods__ = frozenset(() if cls._builds_target else ["target"])


# With a frozen base, a subclass that is decorated as well gets an error, and does not lose its factories.
make_dataclass(Builds, None)
_set_abstract(Builds)
Builds.__module__ = "cfgutil"  # Not before, since `dataclass` looks `ClassVar` up in the module.


def _names(cls: type, exclude: Iterable[str]) -> list[str]:
    names = list(exclude)
    if isinstance(exclude, str) or not all(isinstance(name, str) for name in names):
        raise TypeError(f'{cls.__name__} takes a list of names, as in exclude=["mask"]; got {shown(exclude)}')
    return names


def _target_of(cls: type[Builds]) -> Target:
    if cls._builds_target is None:
        raise TypeError(
            f"{cls.__name__} has no target; write `class Adam(cfgutil.Builds, target=optax.adam)`"
        )
    return cls._builds_target


def _values(config: Builds) -> dict[str, object]:
    return {field.name: getattr(config, field.name) for field in dataclasses.fields(config)}


def _configs_in(value: object) -> Iterator[Builds]:
    """The `Builds` values in a value, at any depth. It may be one itself."""
    if isinstance(value, Builds):
        yield value
        yield from _configs_in(_values(value))
    elif isinstance(value, (Mapping, list, tuple)):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _configs_in(part)


def _arguments_of(cls: type[Builds]) -> set[str]:
    """What the class excludes, and what its `build` names if it has written its own."""
    _, *parameters = signature_of(cls.build).parameters.values()
    named = {each.name for each in parameters if each.kind is not each.VAR_KEYWORD}
    return named | (cls._builds_target.excluded if cls._builds_target else set())


def _taken_by(config: Builds) -> set[str]:
    return {name for each in _configs_in(config) for name in _arguments_of(type(each))}


def _check_unused(config: Builds, given: Mapping[str, object]) -> None:
    """An argument that this config does not take may be meant for another class that its field allows."""
    taken = _taken_by(config)
    for name in sorted(given.keys() - taken):
        owners = [type(each).__name__ for each in _configs_in(config) if name in _values(each)]
        if owners:
            raise TypeError(
                f"build() got {name}, a field of {owners[0]}; set it in the config, or exclude it"
            )
        if not any(name in _arguments_of(cls) for cls in alternatives_to(type(config), Builds)):
            hint = (
                did_you_mean(name, sorted(taken)) or "; remove it, or exclude it in the class that needs it"
            )
            raise TypeError(f"build() got {name}, which nothing takes{hint}")


def _built(value: Any, given: Mapping[str, object]) -> object:
    """What the target gets for a value. It is a copy, so that the target cannot change the config."""
    if isinstance(value, Builds):
        taken = _taken_by(value)
        return value.build(**{name: argument for name, argument in given.items() if name in taken})
    if not any(True for _ in _configs_in(value)):
        return copy_of(value)
    if isinstance(value, Mapping):
        return refilled(value, {key: _built(entry, given) for key, entry in value.items()})
    return refilled(value, [_built(item, given) for item in value])


def _default_of(config: Builds, name: str) -> object:
    field = config.__dataclass_fields__[name]
    return field.default_factory() if callable(field.default_factory) else field.default


def _survives_pickling(value: object) -> bool:
    try:
        return bool(pickle.loads(pickle.dumps(value)) == value)
    except Exception:  # Which error it is depends on the object and on Python's version.
        return False
