"""The built-in trackers, by name."""

import importlib

from cfgutil._support.text import closest
from cfgutil.trackers._base import Backend, Destination

# The tracker called "x" lives in the module `_x`, which is imported only when it is asked for.
_CLASSES = {
    "comet": "CometTracker",
    "csv": "CsvTracker",
    "mlflow": "MlflowTracker",
    "tensorboard": "TensorBoardTracker",
    "wandb": "WandbTracker",
}
NAMES = tuple(_CLASSES)


def check_name(name: str) -> None:
    if name not in _CLASSES:
        near = closest(str(name), _CLASSES)
        hint = f"did you mean {near!r}?" if near else f"choose from {', '.join(_CLASSES)}, or pass an object"
        raise ValueError(f"unknown tracker {name!r}; {hint}")


def create(name: str, destination: Destination) -> Backend:
    """Make the built-in tracker `name`. This imports its vendor's client, and neither writes nor connects."""
    check_name(name)
    module = importlib.import_module(f"cfgutil.trackers._{name}")
    backend: Backend = getattr(module, _CLASSES[name])(destination)
    if backend.requires_logging_directory and destination.directory is None:
        raise ValueError(f"the {name} tracker writes into the run's directory; give the run one")
    return backend
