"""From points to trials: each config built and checked, the equal ones merged, and all of them named."""

import collections
import contextlib
import dataclasses
import functools
import gc
import os
from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar, overload

from cfgutil._config.export.compare import is_incidental
from cfgutil._config.export.diff import diff
from cfgutil._config.load import Template
from cfgutil._points import Point, Points, label, read_points
from cfgutil._run.names import fingerprint_of, folder_name, leaves, warn_of_unnamed
from cfgutil._schema.errors import ConfigError, Problem, warn
from cfgutil._schema.foreign import is_mapping
from cfgutil._schema.secrets import is_secret
from cfgutil._support.text import MASK
from cfgutil.sweep import _return_value

Config = TypeVar("Config")

_MOST_POINTS_LISTED = 3


@dataclasses.dataclass(frozen=True)
class Trial(Generic[Config]):
    """One config of a sweep, the point that gave it, and the name of its folder."""

    name: str
    # Both may hold secrets, and results get printed.
    overrides: Point = dataclasses.field(repr=False)
    config: Config = dataclasses.field(repr=False)


@overload
def trials(base: type[Config], points: Points, *, sources: Iterable[Any] = ...) -> list[Trial[Config]]: ...
@overload
def trials(base: Config, points: Points, *, sources: Iterable[Any] = ...) -> list[Trial[Config]]: ...
def trials(base: Any, points: Points, *, sources: Iterable[Any] = ()) -> list[Trial[Any]]:
    """Build each point's config from `base`, then `sources`, then the point. Equal configs are one trial.

    One `ConfigError` has the problems of all points.

    >>> import dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("lr", float, 0.1)])
    >>> trials(Train, [{"lr": 0.5}, {"lr": "5e-1"}])
    [Trial(name='lr-0.5_99187a41b6')]
    """
    given = read_points(points)
    return build_trials(Template(base, listed_sources(sources)), given)


def listed_sources(sources: Any) -> list[Any]:
    is_single = isinstance(sources, str | os.PathLike) or is_mapping(sources)
    return [sources] if is_single else list(sources)


def build_trials(template: Template, points: list[Point], origin: str | None = None) -> list[Trial[Any]]:
    """A problem names its point by its number, or all points by `origin`."""
    with _gc_paused():
        return _named(points, _build_all(template, points, origin))


def plain_overrides(trial: Trial[Any]) -> Point:
    """The trial's point as it can be stored."""
    return {path: plain_value(type(trial.config), path, value) for path, value in trial.overrides.items()}


def plain_value(cls: type, path: str, value: Any) -> Any:
    """A point's value as plain data, without secrets. What has no spelling gets a label."""
    if _may_hold_secret(cls, path):
        return MASK
    try:
        return _return_value.decode(_return_value.encode(value))
    except (TypeError, ValueError, RecursionError):
        return label(value)


_may_hold_secret = functools.lru_cache(maxsize=1024)(is_secret)


@contextlib.contextmanager
def _gc_paused() -> Iterator[None]:
    """Every config is kept, so the collector would walk a growing heap again and again to free nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _named(points: list[Point], configs: list[Config]) -> list[Trial[Config]]:
    alike: dict[str, dict[int, Trial[Config]]] = collections.defaultdict(dict)
    unnamed: dict[str, None] = {}
    for position, (point, config) in enumerate(zip(points, configs, strict=True)):
        digest, left_out = fingerprint_of(config)
        alike[digest][position] = Trial(folder_name(point, config, digest), point, config)
        unnamed |= dict.fromkeys(left_out)
    planned: dict[int, Trial[Config]] = {}
    incidental: dict[str, None] = {}
    for group in alike.values():
        planned |= _told_apart(group, incidental)
    if incidental:
        warn(
            f"Some points differ only in {', '.join(incidental)}, which is Incidental, so they are one trial."
            " To sweep over a field, remove that mark."
        )
    warn_of_unnamed(unnamed, "trials are", "run a finished trial again")
    return [planned[position] for position in sorted(planned)]


def _build_all(template: Template, points: list[Point], common_origin: str | None) -> list[Any]:
    configs = []
    # One wrong value in an axis is in many points. It is reported once, so as not to hide other problems.
    culprits: dict[tuple[str, str, str], list[int]] = collections.defaultdict(list)
    for number, point in enumerate(points, 1):
        origin = common_origin or f"point {number}"
        try:
            configs.append(template.load(point, origin).config)
        except ConfigError as error:
            for problem in error.problems:
                source = "" if problem.source == origin else problem.source
                culprits[problem.path, problem.message, source].append(number)
    if culprits:
        problems = [
            Problem(path, message, source or common_origin)
            if common_origin
            else Problem(path, message, _source(source, numbers, len(points)))
            for (path, message, source), numbers in culprits.items()
        ]
        raise ConfigError(template.root.name, problems)
    return configs


def _source(source: str, numbers: list[int], total: int) -> str:
    """Where a problem comes from: the numbered points that have it, and the `source` that they share."""
    if source and len(numbers) == total:
        return source
    listed = ", ".join(map(str, numbers[:_MOST_POINTS_LISTED]))
    points = f"points {listed}" if len(numbers) > 1 else f"point {listed}"
    if len(numbers) > _MOST_POINTS_LISTED:
        points += f" and {len(numbers) - _MOST_POINTS_LISTED:,} more"
    return f"{source}, with {points}" if source else points


def _told_apart(alike: dict[int, Trial[Any]], incidental: dict[str, None]) -> dict[int, Trial[Any]]:
    """Merge the equal configs among trials that share a fingerprint, and number those that remain.

    The keys are positions in the sweep. A merged trial takes the position of its first point. Which point
    names it does not depend on their order.
    """
    kept: dict[int, Trial[Any]] = {}
    for position, trial in alike.items():
        equal = (at for at, other in kept.items() if _is_same(other.config, trial.config, incidental))
        first = next(equal, None)
        if first is None:
            kept[position] = trial
        else:
            kept[first] = min(kept[first], trial, key=_rank)
    if len(kept) == 1:
        return kept
    # What is left differs only in secrets, which no name may show.
    ranked = sorted(kept, key=lambda position: _rank(kept[position]))
    for number, position in enumerate(ranked, 1):
        trial = kept[position]
        kept[position] = dataclasses.replace(trial, name=f"{trial.name}_{number}")
    return kept


def _rank(trial: Trial[Any]) -> tuple[int, str, list[str]]:
    return len(trial.name), trial.name, sorted(map(repr, leaves(trial.overrides)))


def _is_same(one: Any, other: Any, incidental: dict[str, None]) -> bool:
    """Compare two configs that share a fingerprint. If they are one trial, note the `incidental` paths.

    Those that differ in a secret can be numbered. Those that differ in a value with no name, such as a
    lambda, would get other numbers in the next process, so they are refused.
    """
    found = diff(one, other)
    changes = {path: change for path, change in found.items() if not is_incidental(one, path)}
    unnamed = [path for path, change in changes.items() if change != (MASK, MASK)]
    if unnamed:
        message = "two points differ only in this value, which has no name; make another field differ too"
        raise ConfigError(type(one).__name__, [Problem(path, message) for path in unnamed])
    if not changes:
        incidental |= dict.fromkeys(found)
    return not changes
