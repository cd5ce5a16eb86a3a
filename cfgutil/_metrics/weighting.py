"""Weighted sums of per-example values. The same code runs in NumPy and in JAX."""

from typing import Any

Shape = tuple[int, ...]


def lines_up(values: Shape, weights: Shape) -> bool:
    """Whether the leading axes that both have are equal, or can be broadcast."""
    return all(m == n or 1 in (m, n) for m, n in zip(values, weights, strict=False))


def weighted_sums(values: Any, weights: Any) -> Any:
    """Of two float arrays: the sum of the weighted values, and that of their weights.

    The second is NaN if any weight is negative or not finite.
    """
    xp = values.__array_namespace__()
    ndim = max(values.ndim, weights.ndim)
    padded = [x.reshape(x.shape + (1,) * (ndim - x.ndim)) for x in (values, weights)]
    # A weight of zero leaves its value out, even a NaN.
    terms = xp.where(padded[1] > 0, padded[0], 0) * padded[1]
    repeats = terms.size // max(weights.size, 1)
    is_valid = ((weights >= 0) & xp.isfinite(weights)).all()
    return xp.stack([terms.sum(), xp.where(is_valid, weights.sum() * float(repeats), xp.nan)])
