"""Values that bring their own name to a test's id."""

from collections.abc import Callable
from typing import Any

from cfgutil._support.extras import require
from cfgutil.testing._needs import Needs


class _Named:
    def __init__(self, name: str) -> None:
        if not isinstance(name, str) or not name:
            raise TypeError(f"the first argument of {type(self).__name__} is its name, got {name!r}")
        self.name = self.__name__ = name

    def __repr__(self) -> str:
        return self.name


class NamedObject(_Named):
    """A value for a point. The test's id shows `name`, and the test gets `obj`.

    >>> NamedObject("ragged", [[1], [2, 3]])
    ragged
    """

    def __init__(self, name: str, obj: Any) -> None:
        super().__init__(name)
        self._obj = obj

    @property
    def obj(self) -> Any:
        return self._obj


class NamedDistribution(_Named):
    """A value for a point that says where its test runs. The test gets `make()`, called there.

    The test runs in `num_workers` processes, and in one more, of rank 0, if `has_chief`. Each of them needs
    `required_gpus` and `required_tpus`, or the test is skipped, and is given `cpu_devices` virtual devices.

    >>> import jax
    >>> NamedDistribution("two_hosts", jax.devices, num_workers=2, cpu_devices=4)
    two_hosts
    """

    def __init__(
        self,
        name: str,
        make: Callable[[], Any],
        *,
        required_gpus: int = 0,
        required_tpus: int = 0,
        cpu_devices: int | None = None,
        num_workers: int = 1,
        has_chief: bool = False,
    ) -> None:
        super().__init__(name)
        if not callable(make):
            raise TypeError(f"{name}: make must be a function of no arguments, got {type(make).__name__}")
        self._make = make
        self._needs = Needs(required_gpus, required_tpus, cpu_devices, num_workers, has_chief)


class _Jit(NamedObject):
    @property
    def obj(self) -> Any:
        return require("jax", extra="flax").jit


def _leave_eager(fn: Callable[..., Any] | None = None, /, **jit_options: Any) -> Any:
    return _leave_eager if fn is None else fn


#: The test gets `jax.jit`.
jit: NamedObject = _Jit("jit", None)
#: The test gets a function that takes the arguments of `jax.jit` and compiles nothing.
no_jit = NamedObject("no_jit", _leave_eager)
