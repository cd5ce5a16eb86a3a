"""A float32 as the number that its user wrote."""

import struct

_MOST_DIGITS = 9


def shortest_float32(number: float) -> float:
    """The shortest decimal that rounds to this float32, so `0.01` for 0.009999999776482582.

    A number that is no float32 stays as it is.
    """
    if _as_float32(number) != number:
        return number
    candidates = (float(f"{number:.{digits}g}") for digits in range(1, _MOST_DIGITS + 1))
    return next(candidate for candidate in candidates if _as_float32(candidate) == number)


def _as_float32(number: float) -> float | None:
    try:
        return float(struct.unpack("f", struct.pack("f", number))[0])
    except OverflowError:
        return None
