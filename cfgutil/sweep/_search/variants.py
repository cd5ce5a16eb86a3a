"""Which paths of a space a draw has. `optim.momentum` exists only under some choices for `optim`."""

import itertools
from typing import Any

from cfgutil._config.export.save import to_dict
from cfgutil._config.load import Template
from cfgutil._points import Point
from cfgutil._schema.errors import ConfigError
from cfgutil._schema.given import TAG
from cfgutil._schema.syntax import paths


class Variants:
    def __init__(self, template: Template, samples: dict[str, list[Any]]) -> None:
        """`samples` has each path's choices, or some values from its range."""
        self._template = template
        self._samples = samples
        self._first = {path: values[0] for path, values in samples.items()}
        self._outer = {path: [other for other in samples if _decides_on(other, path)] for path in samples}
        """For each path, those that choose the sections that it is in."""
        self.outermost_first = sorted(samples, key=lambda path: len(self._outer[path]))
        self.always = {path for path in samples if not self._outer[path]}

    def has(self, path: str, drawn: Point) -> bool:
        """Whether `path` exists under the choices that have been drawn."""
        outer = {other: drawn[other] for other in self._outer[path] if other in drawn}
        return path in self.always or path in self._fitted(self._first | outer)

    def points_to_check(self) -> list[Point]:
        """Every sample of every path, in each variant that has the path, beside the first of the others."""
        points = []
        for path, values in self._samples.items():
            combinations = itertools.product(*(self._samples[other] for other in self._outer[path]))
            variants = [dict(zip(self._outer[path], chosen, strict=True)) for chosen in combinations]
            owners = [variant for variant in variants if self.has(path, variant)]
            if not owners:  # No variant has it, so it is a mistake, which the check will report.
                points.append(self._fitted(self._first) | {path: values[0]})
            points += [
                self._fitted(self._first | each | {path: value}) for each in owners for value in values
            ]
        return points

    def _fitted(self, point: Point) -> Point:
        """The point without the paths that its variants lack. One with any other mistake stays as it is."""
        if len(self.always) == len(point):
            return point
        # A path inside a section would bring back the section that None has left out.
        absent = {path for path, value in point.items() if value is None}
        point = rest = {path: value for path, value in point.items() if absent.isdisjoint(self._outer[path])}
        while True:
            try:
                config = self._template.load(rest, "the search's space").config
                break
            except ConfigError as error:
                blamed = [problem.path for problem in error.problems]
            kept = {path for path in rest if path in self.always or not _is_blamed(path, blamed)}
            if len(kept) == len(rest):
                return rest
            rest = {path: value for path, value in rest.items() if path in kept}
        present = list(to_dict(config, flat=True))
        return {
            path: value
            for path, value in point.items()
            if path in rest or any(_is_in(each, path) for each in present)
        }


def _keys(path: str) -> tuple[str, ...]:
    try:
        return paths.split(path)
    except ValueError:  # The check of the space reports it.
        return (path,)


def _is_in(inner: str, outer: str) -> bool:
    return _keys(inner)[: len(_keys(outer))] == _keys(outer)


def _decides_on(outer: str, inner: str) -> bool:
    section = outer.removesuffix(f".{TAG}")
    return inner not in (outer, section) and _is_in(inner, section)


def _is_blamed(path: str, blamed: list[str]) -> bool:
    return any(_is_in(path, each) for each in blamed)
