"""Checking an array, and reducing it to a summary where it is: on its device, or in NumPy on the host."""

import functools
import math
from typing import Any

from cfgutil._metrics.plain import Unloggable, local_tensor
from cfgutil._metrics.summaries import Histogram, Image, Scalar, Tensor
from cfgutil._support.text import first_line
from cfgutil.summary._tracing import is_jax_array, jax_if_loaded

_BINS = 32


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
    xp = x.__array_namespace__()
    if "float" in x.dtype.name:
        floats = batch.astype(_float_dtype(x))
        finite = xp.where(xp.isfinite(floats), floats, 0)
        extremes = xp.stack([finite.min(), finite.max()])
        batch = xp.round(xp.clip(xp.nan_to_num(floats), 0, 1) * 255).astype("uint8")
    elif x.dtype == "uint8":
        extremes = xp.zeros(2, _float_dtype(x))
    else:
        raise _error(name, f"an image is floats in 0..1, or uint8; got {x.dtype}")
    return Image((batch[None], extremes.reshape(1, 1, 1, 1, 2)), 4)


def histogram(name: str, value: Any) -> Histogram:
    x = as_array(name, value)
    if is_jax_array(x):
        bin_on_device = _bin_for_mesh_of(x)
        return Histogram(bin_on_device(x), 1)
    import numpy as np

    with np.errstate(all="ignore"):
        return Histogram(_bin(x), 1)


def _bin(array: Any) -> tuple[Any, Any]:
    """The two arrays of a `Histogram`. This runs in NumPy and in JAX."""
    xp = array.__array_namespace__()
    x = array.astype(_float_dtype(array)).ravel()
    finite = xp.isfinite(x)
    low = xp.where(finite.any(), xp.min(x, where=finite, initial=math.inf), 0)
    high = xp.where(finite.any(), xp.max(x, where=finite, initial=-math.inf), 0)
    # The values are halved, because the difference of two large floats may overflow.
    span = high / 2 - low / 2
    offset = xp.where(finite, x, low) / 2 - low / 2
    share = offset / xp.where(span > 0, span, 1)
    bins = xp.clip((share * _BINS).astype("int32"), 0, _BINS - 1)
    # Values that are not finite go into one extra bin, which is then dropped.
    bins = xp.where(finite, bins, _BINS)
    if is_jax_array(x):
        counts = xp.bincount(bins, length=_BINS + 1)
    else:
        counts = xp.bincount(bins, minlength=_BINS + 1)
    centre = xp.clip((xp.where(finite, x, 0) / xp.maximum(finite.sum(), 1)).sum(), low, high)
    distances = xp.where(finite, x - centre, 0)
    statistics = xp.stack([low, high, centre, distances.sum(), (distances * distances).sum()])
    return counts[None, :_BINS], statistics[None]


def _bin_for_mesh_of(x: Any) -> Any:
    """With explicit mesh axes, JAX refuses to flatten or scatter unless told where the result goes."""
    jax = jax_if_loaded()
    mesh = jax.typeof(x).sharding.mesh
    if not mesh.explicit_axes:
        return _compiled_bin()
    mesh = mesh if isinstance(x, jax.core.Tracer) else x.sharding.mesh
    replicated = jax.NamedSharding(mesh, jax.P())
    return jax.sharding.auto_axes(_compiled_bin(), axes=mesh.explicit_axes, out_sharding=replicated)


@functools.cache
def _compiled_bin() -> Any:
    return jax_if_loaded().jit(_bin)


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
    # bfloat16 and its kin are of the kind "V", as records are; random keys have no kind.
    kind = getattr(x.dtype, "kind", "key")
    is_number = kind in ("b", "i", "u", "f") or (kind == "V" and "void" not in x.dtype.name)
    if not (is_number or (kind == "c" and allow_complex)):
        got = type(value).__name__ if kind in ("O", "U", "S") else x.dtype
        raise _error(name, f"expected real numbers, got {got}")
    if not is_jax_array(x):
        return x
    jax = jax_if_loaded()
    # Under an eager `grad` this is what the caller passed in, which may be a Python float.
    primal = jax.lax.stop_gradient(x)
    return primal if is_jax_array(primal) else jax.numpy.array(primal)


def _from_host(value: Any) -> Any:
    import numpy as np

    jax = jax_if_loaded()
    if jax is not None and any(map(is_jax_array, jax.tree.leaves(value))):
        return jax.numpy.asarray(value)
    return np.asarray(_from_torch(value) if hasattr(value, "detach") else value).copy()


def _from_torch(tensor: Any) -> Any:
    local = local_tensor(tensor).detach().cpu()
    # NumPy has none of these types, and float32 holds them all exactly.
    return local.float() if str(local.dtype).startswith(("torch.bfloat", "torch.float8")) else local


def _float_dtype(x: Any) -> str:
    return "float32" if is_jax_array(x) and x.dtype != "float64" else "float64"


def _error(name: str, problem: str) -> ValueError:
    return ValueError(f"summary {name!r}: {problem}")
