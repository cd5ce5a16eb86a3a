"""What a person sees: log lines, from the right process, and metrics that are easy to read."""

from cfgutil._console.formatting import format_metric, is_float_printable
from cfgutil._console.logs import setup_logging
from cfgutil._console.metrics import log_metrics_to_console

__all__ = ["format_metric", "is_float_printable", "log_metrics_to_console", "setup_logging"]
