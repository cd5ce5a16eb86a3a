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


def check_single(array: Any) -> None:
    if math.prod(array.shape) != 1:
        raise Unloggable(
            f"an array of shape {tuple(array.shape)} is no scalar;"
            " log its mean, or use cfgutil.summary.histogram, image or tensor"
        )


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
    check_single(array)
    if getattr(array.dtype, "kind", "") in ("m", "M"):
        raise Unloggable(f"expected a number, text or a summary, got {array.dtype}")
    local = local_tensor(array)
    try:
        return local.item()
    except Exception as error:
        raise Unloggable(first_line(error)) from error


def _is_complex(value: Any) -> bool:
    return isinstance(value, numbers.Complex) and not isinstance(value, numbers.Real)
