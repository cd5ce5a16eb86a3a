"""How one value is shown."""

import math
import numbers
import sys
from typing import Any

from cfgutil._metrics.plain import local_tensor
from cfgutil._support.text import cut

_LONGEST_OBJECT = 80


def format_metric(value: object) -> str:
    """Show a metric with as many digits as are worth reading. No value makes it raise.

    >>> import cfgutil
    >>> [cfgutil.format_metric(value) for value in (12.3456, 0.00014, 1234567)]
    ['12.35', '0.00014', '1,234,567']
    """
    try:
        return _format(value)
    except Exception:
        return f"<{type(value).__name__}>"


def is_float_printable(x: object) -> bool:
    """Say whether `x` takes a float format such as `.2f`. It never raises.

    >>> import cfgutil
    >>> cfgutil.is_float_printable(3), cfgutil.is_float_printable("3")
    (True, False)
    """
    try:
        format(x, ".2f")
    except Exception:
        return False
    return True


def has_unicode() -> bool:
    return (sys.stdout.encoding or "utf").lower().startswith("utf")


def _format(value: Any) -> str:
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        if math.prod(value.shape) != 1:
            return f"{value.dtype} array of shape {tuple(value.shape)}"
        value = local_tensor(value).item()
    if value is None or isinstance(value, bool | str):
        return str(value)
    if isinstance(value, numbers.Integral):
        return f"{int(value):,}"
    if hasattr(value, "__float__"):
        return _format_float(float(value))
    return cut(str(value), _LONGEST_OBJECT)


def _format_float(value: float) -> str:
    if value == 0 or not math.isfinite(value):
        return str(value)
    if value < 0:
        return "-" + _format_float(-value)
    if value >= 1e15 or value < 1e-4:
        digits, exponent = f"{value:.3e}".split("e")
        return f"{digits.rstrip('0').rstrip('.')}e{exponent}"
    if value > 1000:
        return f"{int(value):,}"
    if value < 0.01:
        return f"{value:.3g}".ljust(len("0.0000"), "0")
    if value > 100:
        return f"{value:.1f}"
    if value > 10:
        return f"{value:.2f}"
    if value > 1:
        return f"{value:.3f}"
    return f"{value:.4f}"
