"""What a search may choose from, and what it is after."""

import dataclasses
import threading
from collections.abc import Mapping
from typing import Any

from cfgutil._points import read_axes
from cfgutil._support.extras import loaded, require
from cfgutil._support.floats import is_float32
from cfgutil.sweep._plan import check_count

_LOCK = type(threading.Lock())


class Float32s(list[float]):
    """Choices from a float32 array. Stored studies know them by all their digits, and a point is shorter."""


class DamagedStudy(ValueError):
    """The study's file cannot be read."""


@dataclasses.dataclass(frozen=True)
class Search:
    """What `search` returns. In `space`, a choice is a list, and a range is one of Optuna's distributions."""

    space: dict[str, Any] = dataclasses.field(repr=False)  # It may hold secrets.
    metric: str
    trials: int
    maximize: bool
    sampler: Any
    pruner: Any
    seed: int | None

    def __iter__(self) -> Any:
        raise TypeError(
            "a search has no points until it runs; pass it to sweep.run or sweep.submit, and put what else"
            " should vary into its space"
        )


def search(
    space: Mapping[str, Any],
    *,
    metric: str,
    trials: int,
    maximize: bool | None = None,
    sampler: Any = None,
    pruner: Any = None,
    seed: int | None = None,
) -> Search:
    """Let Optuna choose `trials` points from `space`. The result stands for the points in `run` or `submit`.

    `space` maps a path to a list of choices, one of Optuna's distributions, or one value. A trial's score is
    the last value that it logs for `metric`, or the best with a name such as `"eval/acc:max"`. The score is
    minimized, unless `maximize` or that `:max` says otherwise. With a `pruner`, logging the metric may end a
    hopeless trial.

    >>> import dataclasses, optuna, tempfile
    >>> from cfgutil import sweep
    >>> Train = dataclasses.make_dataclass("Train", [("lr", float, 0.1)])
    >>> points = sweep.search({"lr": optuna.distributions.FloatDistribution(0, 1)}, metric="loss", trials=5)
    >>> train = lambda config, run: run.log({"loss": config.lr})
    >>> results = sweep.run(train, Train, points, tempfile.mkdtemp())
    >>> all(result.score == result.trial.config.lr for result in results)
    True
    """
    optuna = require("optuna", extra="search")
    if not isinstance(metric, str) or not metric:
        raise TypeError(f"metric must be the name of one metric, such as 'eval/loss', got {metric!r}")
    check_count("trials", trials)
    if maximize is None:
        maximize = readings_of(metric)[-1][1] == "max"
    if not isinstance(maximize, bool):
        raise TypeError(f"maximize must be True or False, got {maximize!r}")
    _check_kind("sampler", sampler, optuna.samplers.BaseSampler, "optuna.samplers.TPESampler()")
    _check_kind("pruner", pruner, optuna.pruners.BasePruner, "optuna.pruners.SuccessiveHalvingPruner()")
    if seed is not None and (not hasattr(seed, "__index__") or isinstance(seed, bool)):
        raise TypeError(f"seed must be None or an int, got {seed!r}")
    if seed is not None and sampler is not None:
        raise ValueError("seed is for the default sampler; leave it out, and give it to your own sampler")
    axes = {path: _axis(path, value) for path, value in read_axes(space, {}).items()}
    if not axes:
        raise ValueError(
            "the space is empty; map at least one path to a list or one of Optuna's distributions"
        )
    axes |= {path: Float32s(value.tolist()) for path, value in space.items() if _is_float32_axis(value)}
    return Search(axes, metric, int(trials), maximize, sampler, pruner, None if seed is None else int(seed))


def readings_of(metric: str) -> list[tuple[str, str]]:
    """The names and statistics that `metric` may mean. As in the command, a name as it stands comes first."""
    name, _, statistic = metric.rpartition(":")
    has_statistic = name and statistic in ("last", "min", "max")
    return [(metric, "last"), (name, statistic)] if has_statistic else [(metric, "last")]


def locks_in(sampler: Any) -> list[Any]:
    """A sampler such as NSGA-II holds a lock, which cannot be copied. A copy needs a new one in its place."""
    parts = vars(sampler).values() if isinstance(sampler, loaded("optuna.samplers", "BaseSampler")) else ()
    return [lock for part in parts for lock in ([part] if isinstance(part, _LOCK) else locks_in(part))]


def _check_kind(name: str, value: Any, kind: type, example: str) -> None:
    if value is not None and not isinstance(value, kind):
        raise TypeError(f"{name} must be None or one of Optuna's, such as {example}, got {value!r}")


def _axis(path: str, value: Any) -> Any:
    from optuna import distributions

    if isinstance(value, distributions.FloatDistribution | distributions.IntDistribution):
        return value
    if isinstance(value, distributions.CategoricalDistribution):
        return list(value.choices)
    choices = value if isinstance(value, list) else [value]
    if not choices:
        raise ValueError(f"the space has no choice for {path}; to set an empty list, write [[]]")
    if _holds(choices, distributions.BaseDistribution):
        raise TypeError(f"{path} holds a distribution inside another value; give it a dotted path of its own")
    return list(choices)


def _is_float32_axis(value: Any) -> bool:
    return is_float32(value) and value.ndim == 1


def _holds(value: Any, kind: type) -> bool:
    if isinstance(value, Mapping):
        return _holds(list(value.values()), kind)
    if isinstance(value, list | tuple):
        return any(_holds(item, kind) for item in value)
    return isinstance(value, kind)
