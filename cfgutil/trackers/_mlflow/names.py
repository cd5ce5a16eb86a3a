"""The names that MLflow takes."""

from cfgutil._support.extras import require
from cfgutil.trackers._vendor_limits import legal_name

# A name must be a relative path in normal form. Tags under "mlflow." are MLflow's own.
_NOT_NORMAL = r"^/|/\Z|/(?=/)|(?<![^/])\.(?=\.|/|\Z)|(?<=^mlflow)\."
_FILE_REFUSES = rf"[^A-Za-z0-9_./ -]|{_NOT_NORMAL}"
_LONGEST_FILE_NAME = 120


def key_refuses() -> str:
    """The pattern of what a metric, a parameter or a tag cannot be called. On Windows it includes a colon."""
    validation = require("mlflow.utils.validation", extra="mlflow")
    colon = ":" if validation.validate_param_and_metric_name(":") else ""
    return rf"[^\w./ {colon}-]|{_NOT_NORMAL}"


def file_name(name: str) -> str:
    return legal_name(name, refused=_FILE_REFUSES, limit=_LONGEST_FILE_NAME)
