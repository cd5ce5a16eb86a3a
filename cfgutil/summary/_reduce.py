"""Checking an array, and reducing it to a summary where it is: on its device, or in NumPy on the host."""

import functools
from typing import Any

from cfgutil._metrics.binning import binned, share_of_range
from cfgutil._metrics.plain import Unloggable, is_real, to_numpy
from cfgutil._metrics.summaries import Histogram, Image, Scalar, Tensor
from cfgutil._support.jax_arrays import in_device_memory, is_jax_array
from cfgutil._support.text import first_line
from cfgutil.summary._tracing import jax_if_loaded

# A model's pixels often stray this far outside 0..1, and to clip them does no harm.
_OVERSHOOT = 0.1


def scalar(name: str, value: Any) -> Scalar:
    x = as_array(name, value)
    if x.size != 1:
        raise _error(name, f"a scalar has one element, got shape {x.shape}; take its mean, or a histogram")
    return Scalar((x.reshape(1),))


def tensor(name: str, value: Any) -> Tensor:
    x = as_array(name, value, allow_complex=True)
    return Tensor((x[None],), x.ndim)


def image(name: str, value: Any) -> Image:
    x = as_array(name, value)
    if x.ndim == 2:
        batch = x[None, :, :, None]
    elif x.ndim == 3:
        batch = x[None]
    else:
        batch = x
    if batch.ndim != 4 or batch.shape[-1] not in (1, 3, 4) or batch.size == 0:
        raise _error(name, f"an image is HW, HWC or NHWC, with 1, 3 or 4 channels; got shape {x.shape}")
    if "float" in x.dtype.name:
        batch = _compiled_to_bytes()(batch) if is_jax_array(batch) else _to_bytes(batch.astype(float))
    elif x.dtype != "uint8":
        raise _error(name, f"an image is floats, or uint8; got {x.dtype}")
    return Image((batch[None],), 4)


def _to_bytes(floats: Any) -> Any:
    """This runs in NumPy and in JAX."""
    xp = floats.__array_namespace__()
    finite = xp.isfinite(floats)
    low = xp.min(floats, where=finite, initial=xp.inf)
    high = xp.max(floats, where=finite, initial=-xp.inf)
    is_scaled = ((low < -_OVERSHOOT) | (high > 1 + _OVERSHOOT)) & (low < high)
    shares = share_of_range(floats, xp.where(is_scaled, low, 0), xp.where(is_scaled, high, 1))
    return xp.round(xp.clip(xp.nan_to_num(shares), 0, 1) * 255).astype("uint8")


@functools.cache
def _compiled_to_bytes() -> Any:
    return jax_if_loaded().jit(lambda floats: _to_bytes(floats.astype("float32")))


def histogram(name: str, value: Any) -> Histogram:
    return Histogram(binned(as_array(name, value)), 1)


def as_array(name: str, value: Any, *, allow_complex: bool = False) -> Any:
    """A JAX array cut off from gradients, or a NumPy array that is our own copy."""
    if not isinstance(name, str) or not name:
        raise ValueError(f"a summary's name comes first, and is text that is not empty; got {name!r}")
    try:
        x = value if is_jax_array(value) else _from_host(value)
    except Unloggable as error:
        raise _error(name, str(error)) from None
    except Exception as error:
        raise _error(name, f"expected an array of numbers, got {first_line(error)}") from error
    kind = getattr(x.dtype, "kind", "key")
    if not (is_real(x.dtype) or (kind == "c" and allow_complex)):
        got = type(value).__name__ if kind in ("O", "U", "S") else x.dtype
        raise _error(name, f"expected real numbers, got {got}")
    if not is_jax_array(x):
        return x
    jax = jax_if_loaded()
    # Under an eager `grad` this is what the caller passed in, which may be a Python float.
    primal = jax.lax.stop_gradient(x)
    return in_device_memory(primal) if is_jax_array(primal) else jax.device_put(primal)


def _from_host(value: Any) -> Any:
    jax = jax_if_loaded()
    if jax is not None and any(map(is_jax_array, jax.tree.leaves(value))):
        return jax.numpy.asarray(value)
    return to_numpy(value)


def _error(name: str, problem: str) -> ValueError:
    return ValueError(f"summary {name!r}: {problem}")
