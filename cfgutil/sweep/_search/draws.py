"""From Optuna's parameters to a trial, and the check that all of a space gives valid configs."""

import json
import math
import os
import sys
from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple

from cfgutil._config.formulas import Formula, formulas_of, keep_formulas
from cfgutil._config.load import Template
from cfgutil._points import Point, label
from cfgutil._schema.presets import Preset, adopt_presets, all_presets
from cfgutil._support.floats import shortest_float32
from cfgutil._support.text import MASK, listed
from cfgutil.sweep._search.space import Float32s, Search
from cfgutil.sweep._search.variants import Variants
from cfgutil.sweep._trials import Trial, build_trials, listed_sources, plain_value


class Draws:
    """A search over one base config. Making it checks the space."""

    def __init__(self, search: Search, base: Any, sources: Iterable[Any]) -> None:
        self.search = search
        self._given = (search, base, listed_sources(sources))
        self._template = Template(base, self._given[2])
        self._variants = Variants(
            self._template, {path: _samples(axis) for path, axis in search.space.items()}
        )
        self.samples = self._build(self._variants.points_to_check())
        """A trial for every choice and the ends of every range, with the first values of the other paths."""
        cls = type(self.samples[0].config)
        self._plain = {
            path: [plain_value(cls, path, choice) for choice in axis]
            for path, axis in search.space.items()
            if isinstance(axis, list)
        }
        self._labels = {path: _labels(search.space[path], plain) for path, plain in self._plain.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        search, base, sources = self._given
        formulas = [formulas_of(each) for each in (base, *sources)]
        return SentSearch, (_presets_of_main(), search, base, sources, formulas, self.samples[0].name)

    def suggest(self, draw: Any) -> None:
        """Have Optuna fill in one of its trials. A parameter that the trial has already stays as it is."""
        for path in self._variants.outermost_first:
            axis = self.search.space[path]
            if not self._variants.has(path, self.point(draw.params)):
                continue
            if isinstance(axis, list):
                self._suggest_choice(draw, path)
            else:
                suggest = draw.suggest_float if isinstance(axis.low, float) else draw.suggest_int
                suggest(path, axis.low, axis.high, step=axis.step, log=axis.log)

    def point(self, parameters: Mapping[str, Any]) -> Point:
        return {
            path: _choice(axis, self._labels[path].index(parameters[path]))
            if isinstance(axis, list)
            else parameters[path]
            for path, axis in self.search.space.items()
            if path in parameters
        }

    def may_draw(self, paths: Set[str]) -> bool:
        """Whether a draw may set just these paths."""
        return self._variants.always <= paths <= self.search.space.keys()

    def trial(self, parameters: Mapping[str, Any]) -> Trial[Any]:
        """Raises `ConfigError` if these values, each valid on its own, do not go together."""
        [trial] = self._build([self.point(parameters)])
        return trial

    def described(self) -> dict[str, Any]:
        """The space as JSON, to be compared with that of a later call."""
        space = {}
        for path, axis in self.search.space.items():
            if isinstance(axis, list):
                space[path] = {"choices": self._labels[path], "values": self._plain[path]}
            else:
                space[path] = {"low": axis.low, "high": axis.high, "step": axis.step, "log": axis.log}
        return dict(json.loads(json.dumps(space, skipkeys=True)))

    def _suggest_choice(self, draw: Any, path: str) -> None:
        labels = self._labels[path]
        try:
            draw.suggest_categorical(path, labels)
        except ValueError as error:
            raise ValueError(
                f"Optuna has no valid choice for {path} ({error}); it knows the choices as {labels}, so give"
                " one of those to enqueue_trial or to a sampler that takes values"
            ) from error

    def _build(self, points: list[Point]) -> list[Trial[Any]]:
        return build_trials(self._template, points, origin="the search's space")


def _presets_of_main() -> list[Preset]:
    """A choice may name one of these, and a job cannot import a notebook to have them registered."""
    home = os.path.abspath(getattr(sys.modules["__main__"], "__file__", None) or "-")
    return [preset for preset in all_presets() if preset.home == home]


class SentSearch(NamedTuple):
    """What `Draws` become in another process. No config can be built until all classes have arrived."""

    presets: list[Preset]
    search: Search
    base: Any
    sources: list[Any]
    formulas: list[list[Formula]]
    first_sample: str
    """Its name, which ends in the fingerprint of its config."""

    def draws(self) -> Draws:
        adopt_presets(self.presets)
        for each, formulas in zip((self.base, *self.sources), self.formulas, strict=True):
            keep_formulas(each, formulas)
        draws = Draws(self.search, self.base, self.sources)
        files = [str(each) for each in self.sources if isinstance(each, str | os.PathLike)]
        if files and draws.samples[0].name != self.first_sample:
            raise RuntimeError(
                f"{listed(files)} gave another config when this search was submitted; undo the edit if it is"
                " not meant for this search, and submit again"
            )
        return draws


def _choice(axis: list[Any], index: int) -> Any:
    return shortest_float32(axis[index]) if isinstance(axis, Float32s) else axis[index]


def _samples(axis: Any) -> list[Any]:
    if isinstance(axis, list):
        return axis
    # The ends of a range of floats may be whole numbers, which would pass for an int.
    between = axis.low + (axis.step or (axis.high - axis.low) / math.pi)
    return [axis.low, axis.high, min(between, axis.high)]


def _labels(choices: list[Any], plain: list[Any]) -> list[Any]:
    """What Optuna knows the choices as. It holds only scalars, and confuses `True` with `1`."""
    are_scalars = all(choice is None or type(choice) in (bool, int, float, str) for choice in choices)
    # NaN is unequal to itself, and a secret to its mask.
    is_each_itself = are_scalars and all(
        choice == stored for choice, stored in zip(choices, plain, strict=True)
    )
    if is_each_itself and len(set(choices)) == len(choices):
        return choices
    labels = [
        MASK if MASK in repr(stored) else label(choice) for choice, stored in zip(choices, plain, strict=True)
    ]
    if len(set(labels)) == len(labels):
        return labels
    return [f"{number}: {text}" for number, text in enumerate(labels, 1)]
