"""Flax's own ways of handing out values, as summaries. Flax itself is never imported."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from cfgutil._metrics.flattening import entries, is_mapping_class, is_record_class
from cfgutil._metrics.summaries import Summary
from cfgutil._support.extras import loaded
from cfgutil._support.jax_arrays import is_jax_array
from cfgutil.summary import _reduce
from cfgutil.summary._emit import merge
from cfgutil.summary._tracing import jax_if_loaded


def from_flax(x: Any) -> dict[str, Any]:
    """Turn a linen `sow` collection, an NNX state or `nnx.metrics` into values for `run.log`.

    Names are the paths, joined with `/`. An array of one element is a scalar, averaged if it was sown
    several times; a larger one is a histogram, pooled likewise. Random keys are left out.

    >>> from flax import nnx
    >>> from cfgutil import summary
    >>> metrics = nnx.MultiMetric(loss=nnx.metrics.Average())
    >>> metrics.update(values=2.0)
    >>> float(summary.from_flax(metrics)["loss"])
    2.0
    """
    summaries: dict[str, Summary] = {}
    for path, leaf in _leaves(x, ()):
        name = "/".join(path)
        if not name and hasattr(x, "compute"):
            name = type(x).__name__.lower()  # A lone metric, such as `Accuracy()`, is named after its class.
        if not name:
            raise TypeError(
                f"from_flax takes a sow collection, an NNX state or nnx.metrics, got {type(x).__name__}"
            )
        merge(summaries, name, leaf if isinstance(leaf, Summary) else _summary_of(name, leaf))
    return summaries


def _summary_of(name: str, leaf: Any) -> Summary:
    array = _reduce.as_array(name, leaf)
    return _reduce.scalar(name, array) if array.size == 1 else _reduce.histogram(name, array)


def _leaves(node: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if node is None or _is_random_state(node):
        return
    if isinstance(node, loaded("flax.nnx", "Variable")):
        yield from _leaves(node.get_value(), path)
    elif isinstance(node, loaded("flax.nnx", "Metric")):
        yield from _leaves(node.compute(), path)
    elif isinstance(node, loaded("flax.core.meta", "AxisMetadata")):
        # `unbox` would also apply the box's sharding, which fails outside its mesh.
        yield from _leaves(jax_if_loaded().tree.leaves(node), path)
    elif is_mapping_class(type(node)) or is_record_class(type(node)):
        static = _static_fields(node)
        for key, child in entries(node):
            if key not in static:
                yield from _leaves(child, (*path, str(key)))
    elif isinstance(node, tuple | list):
        # `sow` appends to a tuple each time that it is called.
        for child in node:
            yield from _leaves(child, path)
    else:
        yield path, node


def _is_random_state(node: Any) -> bool:
    if isinstance(node, loaded("flax.nnx", "RngKey")):
        return True
    dtypes = jax_if_loaded().dtypes if is_jax_array(node) else None
    return dtypes is not None and bool(dtypes.issubdtype(node.dtype, dtypes.prng_key))


def _static_fields(node: Any) -> set[str]:
    """The fields of a `flax.struct` class that hold no numbers, such as the `apply_fn` of a `TrainState`."""
    fields = dataclasses.fields(node) if dataclasses.is_dataclass(node) else ()
    static = (field.name for field in fields if not field.metadata.get("pytree_node", True))
    return {name for name in static if not isinstance(getattr(node, name), int | float)}
