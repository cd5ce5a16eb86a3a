"""What a trial returns, to strict JSON and back. Reading it runs no code and needs none of the user's.

What JSON lacks is an object with one key: `{"$float": "nan"}`, `{"$tuple": [...]}`, and
`{"$dict": [[key, value], ...]}` for a dict whose keys are not all plain text.
"""

import dataclasses
import json
import math
import os
from collections.abc import Mapping
from typing import Any

from cfgutil._config.export.views import plain
from cfgutil._schema.compile import ANY
from cfgutil._schema.foreign import is_dtype, is_mapping
from cfgutil._schema.given import TAG
from cfgutil._schema.nodes.node import Unnamed
from cfgutil._schema.secrets import remember_dumped
from cfgutil._support.known_secrets import SECRETS


def encode(value: Any, where: str = "value", *, is_field: bool = False) -> Any:
    """Return `value` as JSON holds it. `where` is how an error would point to it.

    A class is a setting in a dataclass's field, and elsewhere most likely a call that was forgotten.
    """
    if isinstance(value, type) and not is_dtype(value) and not is_field:
        raise TypeError(f"{where} is the class {value.__name__}")
    if dataclasses.is_dataclass(value) and not isinstance(value, type) and not hasattr(value, "tolist"):
        remember_dumped(ANY.dump(value))  # So that `stored` masks its secret fields.
        names = [field.name for field in dataclasses.fields(value)]
        return {name: encode(getattr(value, name), f"{where}[{name!r}]", is_field=True) for name in names}
    value = _simplified(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$float": str(value)}
    if isinstance(value, list | tuple):
        items = [encode(item, f"{where}[{index}]") for index, item in enumerate(value)]
        return items if isinstance(value, list) else {"$tuple": items}
    if isinstance(value, Mapping) or is_mapping(value):
        return _encode_dict(value, where)
    return encode(_as_in_a_config(value, where), where)


def stored(value: Any, *, is_message: bool = True) -> Any:
    """The value as a later process reads it back, which is without its secrets."""
    return SECRETS.masked_data(decode(encode(value)), is_message=is_message)


def decode(data: Any) -> Any:
    """Undo `encode`."""
    return json.loads(json.dumps(data), object_hook=_decode_object)


def _decode_object(data: dict[str, Any]) -> Any:
    match data:
        case {"$float": text}:
            return float(text)
        case {"$tuple": items}:
            return tuple(items)
        case {"$dict": pairs}:
            return dict(pairs)
    return data


def _simplified(value: Any) -> Any:
    if isinstance(value, type):
        return value
    if hasattr(value, "tolist"):  # An array or a scalar of NumPy, JAX or torch.
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value


def _as_in_a_config(value: Any, where: str) -> Any:
    """An Enum, a dtype, a function and the like are stored as a saved config spells them."""
    dumped = ANY.dump(value)
    if isinstance(dumped, Unnamed) or dumped is value:
        raise TypeError(f"{where} is of type {type(value).__name__}")
    data = plain(dumped)
    return {key: item for key, item in data.items() if key != TAG} if isinstance(data, dict) else data


def _encode_dict(mapping: Mapping[Any, Any], where: str) -> Any:
    values = [encode(item, f"{where}[{key!r}]") for key, item in mapping.items()]
    if all(isinstance(key, str) and not key.startswith("$") for key in mapping):
        return dict(zip(mapping, values, strict=True))
    keys = [encode(key, f"a key of {where}") for key in mapping]
    return {"$dict": [list(pair) for pair in zip(keys, values, strict=True)]}
