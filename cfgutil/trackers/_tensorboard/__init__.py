"""TensorBoard's event files, written without TensorFlow."""

from cfgutil.trackers._tensorboard.tracker import TensorBoardTracker

__all__ = ["TensorBoardTracker"]
