"""Flax's own ways of handing out values, as summaries. Flax itself is never imported."""

import dataclasses
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from cfgutil._metrics.summaries import Summary
from cfgutil.summary import _reduce
from cfgutil.summary._emit import merge


def from_flax(x: Any) -> dict[str, Any]:
    """Turn a linen `sow` collection, an NNX state or `nnx.metrics` into values for `run.log`.

    Names are the paths, joined with `/`. An array of one element is a scalar, averaged if it was sown
    several times; a larger one is a histogram.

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
    nnx = sys.modules.get("flax.nnx")
    if nnx is not None and isinstance(node, nnx.Variable):
        yield from _leaves(node.get_value(), path)
        return
    if nnx is not None and isinstance(node, nnx.Metric):
        yield from _leaves(node.compute(), path)
        return
    children = _named_children(node)
    if children is not None:
        for key, child in children.items():
            yield from _leaves(child, (*path, str(key)))
    elif isinstance(node, tuple | list):
        # `sow` appends to a tuple each time that it is called.
        for child in node:
            yield from _leaves(child, path)
    elif node is not None:
        yield path, node


def _named_children(node: Any) -> Mapping[Any, Any] | None:
    if dataclasses.is_dataclass(node):
        return {field.name: getattr(node, field.name) for field in dataclasses.fields(node)}
    if isinstance(node, tuple) and hasattr(node, "_fields"):
        return dict(zip(node._fields, node, strict=True))
    return node if isinstance(node, Mapping) else None
