"""A float32 as the number that its user wrote."""

from typing import Any

_MOST_DIGITS = 9


def is_float32(array: object) -> bool:
    """Whether this is an array or a scalar of NumPy, JAX or torch with that dtype."""
    return str(getattr(array, "dtype", "")).removeprefix("torch.") == "float32"


def as_written(array: Any) -> Any:
    """An array as Python's numbers and lists. A float32 is its shortest decimal."""
    return shortest_float32(array.tolist()) if is_float32(array) else array.tolist()


def shortest_float32(number: Any) -> Any:
    """The shortest decimal that rounds to this float32, so `0.01` for 0.009999999776482582.

    Each item of a list is shortened, and whatever is no float32 stays as it is.
    """
    if isinstance(number, list):
        return list(map(shortest_float32, number))
    if type(number) is not float or _as_float32(number) != number:
        return number
    candidates = (float(f"{number:.{digits}g}") for digits in range(1, _MOST_DIGITS + 1))
    return next(candidate for candidate in candidates if _as_float32(candidate) == number)


def _as_float32(number: float) -> float | None:
    import struct

    try:
        return float(struct.unpack("f", struct.pack("f", number))[0])
    except OverflowError:
        return None
