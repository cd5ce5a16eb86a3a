"""Recognising other libraries' objects without importing them: none exists unless its library is loaded."""

from __future__ import annotations

import os
import sys
import types
import typing
from collections.abc import Mapping
from typing import Any, TypeGuard

from cfgutil._schema.errors import NotAConfig
from cfgutil._support.extras import loaded
from cfgutil._support.floats import as_written


def is_configdict(value: object) -> bool:
    return isinstance(value, loaded("ml_collections", "ConfigDict"))


def is_mapping(value: object) -> TypeGuard[Mapping[Any, Any]]:
    """A ConfigDict counts, though it is no `Mapping`."""
    return type(value) is dict or isinstance(value, Mapping) or is_configdict(value)


def entries_of(mapping: Any) -> Mapping[Any, Any]:
    """A mapping itself, or one level of a ConfigDict with its `FieldReference`s computed."""
    library: Any = sys.modules.get("ml_collections")
    if library is None or not isinstance(mapping, library.ConfigDict):
        return mapping  # type: ignore[no-any-return]
    if type(mapping) is library.FrozenConfigDict:
        mapping = mapping.as_configdict()  # It has the lists that freezing turned into tuples.
    entries, reference = {}, library.FieldReference
    for key, value in mapping.items(preserve_field_references=True):
        entries[key] = computed(value) if type(value) is reference else value
    return entries


def computed(reference: Any) -> Any:
    """The value of a `FieldReference`. That of a required placeholder, like any other's, is None."""
    try:
        return reference.get()
    except sys.modules["ml_collections"].config_dict.RequiredValueError:
        return None


def is_array(value: object) -> bool:
    return hasattr(type(value), "__array__")


def members_of_array_like() -> tuple[object, ...]:
    """The members of NumPy's `ArrayLike`, which from NumPy 2.5 on is a `type` alias of the union."""
    union = loaded("numpy.typing", "ArrayLike")
    return typing.get_args(getattr(union, "__value__", union))


def as_python(value: Any) -> Any:
    """The Python number in a NumPy, JAX or torch scalar. Anything else is returned as it is."""
    if not is_array(value):
        return value
    try:
        return as_written(value) if value.ndim == 0 else value
    except Exception:  # A random key is an array with no number in it.
        return value


def is_dtype(value: object) -> bool:
    """Whether this is `np.dtype("float32")`, `np.float32`, `jnp.float32` or `torch.float32`."""
    dtype = loaded("numpy", "dtype")
    if isinstance(value, type):
        return issubclass(value, loaded("numpy", "generic")) or isinstance(vars(value).get("dtype"), dtype)
    return isinstance(value, (dtype, loaded("torch", "dtype")))


def is_linen_module(cls: type) -> bool:
    return issubclass(cls, loaded("flax.linen", "Module"))


def means_no_default(value: object) -> bool:
    """Whether this is OmegaConf's or tyro's way to say that a field is required."""
    if type(value) is str:
        return value == "???"
    tyro = sys.modules.get("tyro")
    return tyro is not None and (value is tyro.MISSING or value is getattr(tyro, "MISSING_NONPROP", tyro))


def is_all_none(value: object) -> bool:
    """Whether this is a ConfigDict that has leaves, all of them None."""
    entries = entries_of(value) if is_configdict(value) else {}
    return bool(entries) and all(item is None or is_all_none(item) for item in entries.values())


def as_source(source: object) -> object:
    """An OmegaConf config or a namespace as plain data, and a run as its folder. Anything else as it is."""
    if type(source).__module__.startswith("cfgutil.") and hasattr(source, "directory"):
        if source.directory is None:
            raise NotAConfig("this run has no directory, so it has saved no config")
        return source if isinstance(source, os.PathLike) else source.directory
    if isinstance(source, loaded("omegaconf", "DictConfig")):
        return _without_missing(sys.modules["omegaconf"].OmegaConf.to_container(source, resolve=True))
    if isinstance(source, (types.SimpleNamespace, loaded("argparse", "Namespace"))):
        return {name: as_source(value) for name, value in vars(source).items()}
    return source


def _without_missing(data: object) -> object:
    """OmegaConf raises when a `???` is read."""
    if not isinstance(data, dict):
        return data
    return {key: _without_missing(item) for key, item in data.items() if not means_no_default(item)}
