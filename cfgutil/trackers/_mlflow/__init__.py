"""MLflow."""

from cfgutil.trackers._mlflow.tracker import MlflowTracker

__all__ = ["MlflowTracker"]
