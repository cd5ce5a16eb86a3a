"""The built-in trackers, by name."""

import difflib
import importlib

from cfgutil.trackers._base import Backend, Destination

# The tracker called "x" lives in the module `_x`, which is imported only when it is asked for.
_CLASSES = {
    "comet": "CometTracker",
    "csv": "CsvTracker",
    "mlflow": "MlflowTracker",
    "tensorboard": "TensorBoardTracker",
    "wandb": "WandbTracker",
}


def create(name: str, destination: Destination) -> Backend:
    """Make the built-in tracker `name`. This imports its vendor's client, and neither writes nor connects."""
    if name not in _CLASSES:
        near = difflib.get_close_matches(name.lower(), _CLASSES, n=1)
        hint = (
            f"did you mean {near[0]!r}?" if near else f"choose from {', '.join(_CLASSES)}, or pass an object"
        )
        raise ValueError(f"unknown tracker {name!r}; {hint}")
    module = importlib.import_module(f"cfgutil.trackers._{name}")
    backend: Backend = getattr(module, _CLASSES[name])(destination)
    if backend.requires_logging_directory and destination.directory is None:
        raise ValueError(f"the {name} tracker writes into the run's directory; give the run one")
    return backend
