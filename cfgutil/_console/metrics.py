"""A dict of metrics as one log record."""

import contextlib
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from cfgutil._console.formatting import format_metric
from cfgutil._console.logs import inform
from cfgutil._metrics.flattening import flatten
from cfgutil._support.text import printable


def log_metrics_to_console(
    prefix: str, metrics: Mapping[str, Any], *, hide: Iterable[str] = ("optim/",)
) -> None:
    """Log `prefix`, and under it a line for each metric whose name starts with nothing in `hide`.

    Nested dicts flatten with `/`. No value makes it raise.

        import cfgutil

        cfgutil.log_metrics_to_console("step 10", {"train": {"loss": 0.25, "tokens": 40960}})
    """
    hidden = as_prefixes(hide)
    shown = {name: value for name, value in flatten(metrics).items() if not name.startswith(hidden)}
    inform(as_lines(str(prefix), {name: format_metric(value) for name, value in _fetched(shown).items()}))


def as_lines(head: str, texts: Mapping[str, str]) -> str:
    """`head`, and under it each metric as it has been formatted."""
    lines = (printable(f"    {name}={text}") for name, text in texts.items())
    return "\n".join([head, *lines])


def as_prefixes(hide: Iterable[str] | None) -> tuple[str, ...]:
    return (hide,) if isinstance(hide, str) else tuple(hide or ())


def _fetched(metrics: dict[str, Any]) -> dict[str, Any]:
    """Bring JAX scalars to the host in one go. Of a larger array only the shape is shown."""
    jax = sys.modules.get("jax")
    # If one of them cannot be fetched, the others are fetched one by one as they are formatted.
    with contextlib.suppress(Exception):
        if jax is not None:
            scalars = {name: x for name, x in metrics.items() if isinstance(x, jax.Array) and x.size == 1}
            return {**metrics, **jax.device_get(scalars)}
    return metrics
