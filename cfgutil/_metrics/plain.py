"""Which values can be logged, and what each becomes on the host."""

import math
import numbers
from typing import Any

from cfgutil._support.extras import loaded
from cfgutil._support.text import encodable, first_line

# Python refuses to write or read an int of more than 4,300 digits.
_MOST_BITS = 14_000
STEP_LIMIT = 2**63


class Unloggable(ValueError):
    """A value cannot be logged. The message says why, in words that can follow the metric's name."""


def to_plain(value: Any) -> bool | int | float | str:
    """A number, a text or an array of one element as a built-in value. It waits for a device value."""
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        value = _element(value)
    if type(value) is float or type(value) is bool:
        return value
    if isinstance(value, str):
        return encodable(value)  # No vendor can store a lone surrogate.
    if isinstance(value, numbers.Integral):
        if int(value).bit_length() > _MOST_BITS:
            raise Unloggable("the int has too many digits")
        return int(value)
    try:
        if hasattr(value, "__float__") and not _is_complex(value):
            return float(value)
    except Exception as error:
        raise Unloggable(first_line(error)) from error
    raise Unloggable(f"expected a number, text or a summary, got {type(value).__name__}")


def to_step(value: Any) -> int:
    step = to_plain(value)
    is_whole = type(step) is int or (type(step) is float and step.is_integer())
    if not is_whole or abs(int(step)) >= STEP_LIMIT:
        raise Unloggable(f"expected a whole number that fits 64 bits, got {step!r}")
    return int(step)


def is_real(dtype: Any) -> bool:
    """bfloat16 and its kin are of the kind "V", as records are. Random keys have no kind."""
    kind = getattr(dtype, "kind", "key")
    return kind in ("b", "i", "u", "f") or (kind == "V" and "void" not in dtype.name)


def check_real(array: Any) -> None:
    if not is_real(array.dtype):
        raise Unloggable(f"expected real numbers, got an array of {array.dtype}")


def to_numpy(array: Any) -> Any:
    """A copy of our own, of anything that NumPy takes or of a torch tensor. It waits for a device."""
    import numpy as np

    if hasattr(array, "detach"):
        array = local_tensor(array).detach().cpu()
        # NumPy has none of these types, and float32 holds them all exactly.
        if str(array.dtype).startswith(("torch.bfloat", "torch.float8")):
            array = array.float()
    return np.asarray(array).copy()


def local_tensor(array: Any) -> Any:
    """The array, or what this process holds of a torch DTensor, if that is the whole of it.

    Nearly any use of another DTensor is a collective. On rank 0 alone, that would be paired with the next
    collective of the other ranks, and corrupt its result.
    """
    if not isinstance(array, loaded("torch.distributed.tensor", "DTensor")):
        return array
    if not all(placement.is_replicate() for placement in array.placements):
        raise Unloggable("this process holds only a part of the DTensor; call full_tensor() on every rank")
    return array.detach().to_local()


def as_float(number: float) -> float:
    """Like `float`, but an int that is too large gives infinity."""
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def json_number(number: float) -> float | str:
    """Strict JSON has no NaN and no infinity, so they are written as text."""
    if math.isfinite(number):
        return number
    if math.isnan(number):
        return "NaN"
    return "Infinity" if number > 0 else "-Infinity"


def _element(array: Any) -> Any:
    if math.prod(array.shape) != 1:
        raise Unloggable(f"an array of shape {tuple(array.shape)} is no scalar")
    if getattr(array.dtype, "kind", "") in ("m", "M"):
        raise Unloggable(f"expected a number, text or a summary, got {array.dtype}")
    local = local_tensor(array)
    try:
        return local.item()
    except Exception as error:
        raise Unloggable(first_line(error)) from error


def _is_complex(value: Any) -> bool:
    return isinstance(value, numbers.Complex) and not isinstance(value, numbers.Real)
