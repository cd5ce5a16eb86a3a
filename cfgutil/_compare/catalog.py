"""What a name means among some runs: one of our own columns, a setting, or a metric."""

import fnmatch
import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Literal, NamedTuple

from cfgutil._compare.entries import Entry, read_statistics
from cfgutil._compare.facts import FACTS
from cfgutil._config.export.views import is_under
from cfgutil._schema.given import ABSENT
from cfgutil._support.text import did_you_mean

Kind = Literal["own", "config", "metrics", "run"]
"""The last three are also the prefixes that tell a setting, a metric and a fact of the same name apart."""

OWN = ("run", "status", "step")

_OF_CURVES = ("avg", "argmin", "argmax")
_STATISTICS = ("last", "min", "max", *_OF_CURVES)
_MEDIA = ("<image>", "<histogram>", "<tensor>")
_NOUNS = {"config": "setting", "metrics": "metric", "run": "fact about the run"}


class Quantity(NamedTuple):
    """Something that a run has one value of."""

    kind: Kind
    name: str
    statistic: str = "last"

    @property
    def label(self) -> str:
        return self.name if self.statistic == "last" else f"{self.name}:{self.statistic}"

    def of(self, entry: Entry) -> Any:
        """The value, or ABSENT if the run has none."""
        if self.kind == "config":
            return entry.settings.get(self.name, ABSENT)
        if self.kind == "own":
            own = getattr(entry, "name" if self.name == "run" else self.name)
            return ABSENT if own is None else own
        if self.kind == "run":
            fact = FACTS[self.name](entry)
            return ABSENT if fact is None else fact
        if self.statistic in _OF_CURVES:
            read_statistics([entry], [self.name])
            return entry.statistics[self.name].get(self.statistic, ABSENT)
        digest = entry.digests.get(self.name)
        if digest is None:
            return ABSENT
        if self.statistic == "last":
            return digest.last
        extreme = digest.lowest if self.statistic == "min" else digest.highest
        if extreme is None:
            return digest.last if is_nan(digest.last) else ABSENT
        return extreme

    def has_numbers(self, entry: Entry) -> bool:
        """Whether the run has logged a number for this metric, or NaN."""
        return self._replace(statistic="min").of(entry) is not ABSENT


RUN, STATUS, STEP = (Quantity("own", name) for name in OWN)
STARTED, DURATION, LABEL, NOTE = (Quantity("run", name) for name in ("started", "duration", "label", "note"))


def is_number(value: object) -> bool:
    """Whether it has a place among the numbers, which NaN has not."""
    return isinstance(value, int | float) and not is_nan(value)


def is_nan(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)


class Catalog:
    """The settings and metrics that any of the runs has."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self._names: dict[str, dict[str, Any]] = {"own": dict.fromkeys(OWN), "config": {}, "metrics": {}}
        self._names["run"] = FACTS
        for entry in entries:
            self._names["config"].update(entry.settings)
            self._names["metrics"].update(entry.digests)

    def all(self, kind: Kind) -> list[Quantity]:
        return [Quantity(kind, name) for name in self._names[kind]]

    def scalars(self) -> list[Quantity]:
        """The metrics that are not images, histograms or tensors."""
        return [metric for metric in self.all("metrics") if self._is_scalar(metric)]

    def exactly(self, name: str, *kinds: Kind) -> list[Quantity]:
        """All that `name` may mean, in the order of `kinds`. A name as it stands wins over its parts."""
        for stem, statistic in _readings(name):
            possible = [kind for kind in kinds if kind == "metrics" or stem == name]
            for is_prefixed in (False, True):
                bare = {kind: stem.removeprefix(f"{kind}.") if is_prefixed else stem for kind in possible}
                found = [
                    Quantity(kind, bare[kind], statistic) for kind in bare if self._has(kind, bare[kind])
                ]
                if found:
                    # A setting or a metric keeps its name from a fact.
                    return self._prepared([each for each in found if each.kind != "run"] or found)
        return []

    def matching(self, patterns: Iterable[str], *kinds: Kind) -> list[Quantity]:
        """What each name, glob or section stands for, in the first of `kinds` that has it."""
        found: list[Quantity] = []
        for pattern in patterns:
            matches = self.exactly(pattern, *kinds)[:1] or self._globbed(pattern, kinds)
            if not matches:
                raise ValueError(f"no run has the {_NOUNS[kinds[0]]} {pattern}{self.hint(pattern, kinds)}")
            found += matches
        return list(dict.fromkeys(found))

    def title(self, quantity: Quantity, taken: Collection[str] = OWN) -> str:
        """A name for its column that no other has. Our own columns keep theirs, and then the metrics."""
        title = quantity.label
        if quantity.kind == "run" and self._has("config", title):
            return f"run.{title}"
        is_plain_metric = quantity.kind == "metrics" and quantity.statistic == "last"
        if quantity.kind == "own" or (
            title not in taken and (is_plain_metric or not self._has("metrics", title))
        ):
            return title
        title = f"{quantity.kind}.{title}"
        while self._has("config", title) or self._has("metrics", title):
            title = f"{quantity.kind}.{title}"
        return title

    def hint(self, name: str, kinds: Sequence[Kind]) -> str:
        """How to end the message about a name that means nothing."""
        metric, _, suffix = name.rpartition(":")
        if "metrics" in kinds and self._has("metrics", metric):
            return f"; after {metric} may come :min, :max, :avg, :argmin, :argmax or :last"
        for kind, noun in _NOUNS.items():
            if kind not in kinds and self._has(kind, name):
                return f"; it is a {noun}"
        stem, suffix = (metric, f":{suffix}") if suffix in _STATISTICS and metric else (name, "")
        if suffix and any(self._has(kind, stem) for kind in self._names if kind != "metrics"):
            return f"; only a metric takes {suffix}, and {stem} is none"
        left_out = {name for each in self.entries for name in each.run.digests()} - self._names[
            "metrics"
        ].keys()
        if "metrics" in kinds and (stem in left_out or fnmatch.filter(left_out, stem)):
            return f" in the steps {self.entries[0].steps}"
        known = [each for kind in kinds for each in self._names[kind]]
        # Someone who asks for `loss` most likely means `train/loss`, and for `lr`, `optim.lr`.
        longer = [each for each in known if stem in each.replace(".", "/").split("/")]
        if longer:
            return f"; did you mean {longer[0]}{suffix}?"
        near = did_you_mean(stem, known)
        return f"{near[:-1]}{suffix}?" if near else "; `cfgutil show` lists those of a run"

    def _has(self, kind: str, name: str) -> bool:
        return name in self._names[kind]

    def _globbed(self, pattern: str, kinds: Sequence[Kind]) -> list[Quantity]:
        for kind in kinds:
            found = []
            if kind == "metrics":
                stem, statistic = _readings(pattern)[-1]
                found = [each._replace(statistic=statistic) for each in self.scalars() if _fits(each, stem)]
            elif kind == "config":
                found = [
                    each for each in self.all(kind) if _fits(each, pattern) or is_under(each.name, [pattern])
                ]
            if found:
                return self._prepared(found)
        return []

    def _prepared(self, found: list[Quantity]) -> list[Quantity]:
        """The curves that these need are read for all runs at once, which in a bucket is far faster."""
        read_statistics(self.entries, [each.name for each in found if each.statistic in _OF_CURVES])
        return found

    def _is_scalar(self, metric: Quantity) -> bool:
        return any(metric.of(entry) not in (ABSENT, *_MEDIA) for entry in self.entries)


def _readings(name: str) -> list[tuple[str, str]]:
    """The name as it stands, and then without its statistic, such as `:min`, if it ends in one."""
    stem, _, statistic = name.rpartition(":")
    return [(name, "last"), (stem, statistic)] if stem and statistic in _STATISTICS else [(name, "last")]


def _fits(quantity: Quantity, pattern: str) -> bool:
    """Brackets are tried both as a glob's and as those of a path such as `groups[0].*`."""
    pattern = (
        pattern.removeprefix(f"{quantity.kind}.") if not quantity.name.startswith(quantity.kind) else pattern
    )
    return any(fnmatch.fnmatchcase(quantity.name, each) for each in (pattern, pattern.replace("[", "[[]")))
