"""run_info.json: how each attempt at a run stands, and which of the rows it wrote."""

import dataclasses
import datetime
import json
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from cfgutil._folders import Folder
from cfgutil._run.store.ending import Ending
from cfgutil._support.text import printable

FILE = "run_info.json"
FORMAT = 3

# These keys are written even where they have no value.
_ALWAYS = ("started", "ended", "name", "project", "git")


@dataclasses.dataclass(frozen=True, kw_only=True)
class AttemptInfo:
    """One opening of a run's folder. docs/reference/formats.md describes the fields."""

    id: str | None = None
    status: str
    error: str | None = None
    message: str | None = None
    traceback: str | None = None
    started: str | None = None
    ended: str | None = None
    name: Any = None
    project: Any = None
    command: list[Any] | None = None
    rates: list[str] | None = None
    git: dict[str, Any] | None = None
    code: dict[str, Any] | None = None
    versions: dict[str, Any] | None = None
    machine: dict[str, Any] | None = None
    environment: dict[str, Any] | None = None
    slurm: dict[str, Any] | None = None
    parent_settings: dict[str, Any] | None = None
    """In the first attempt of a branch, the parent's value of each setting that the branch changed."""
    config: str | None = None
    """The file that keeps this attempt's config, if the next attempt replaced it."""
    metrics_start: int | None = None
    """Where the rows of an addition begin."""
    metrics_end: int | None = None
    """Where its rows ended at its close. Once the next attempt has begun, where the rows of that begin."""
    additions: tuple["AttemptInfo", ...] = ()

    def changed(self, **fields: Any) -> Self:
        return dataclasses.replace(self, **fields)

    def after(self, ending: Ending) -> Self:
        return self.changed(**ending.shortened()._asdict(), ended=now())

    def settled(self, size: int) -> Self:
        """As it stands once its writer is gone. After a power cut, `size` may be less than it had written."""
        return self.changed(
            status="interrupted" if self.status == "running" else self.status,
            metrics_start=self.metrics_start and min(self.metrics_start, size),
            metrics_end=self.metrics_end and min(self.metrics_end, size),
            additions=tuple(addition.settled(size) for addition in self.additions),
        )


class Span(NamedTuple):
    """The bytes of a run's rows that one attempt or addition wrote."""

    id: str | None
    start: int
    end: int
    hides: bool
    """Whether it may abandon earlier points. An addition abandons none."""
    rates: Sequence[str] = ()
    """The names of the rates that it logged."""


class RunInfo(NamedTuple):
    format: int
    attempts: tuple[AttemptInfo, ...]
    """In order. There is at least one."""
    parent: str | None = None
    inherited: tuple[AttemptInfo, ...] = ()
    """The parent's attempts, whose rows come before this run's own."""

    @classmethod
    def of(cls, attempt: AttemptInfo) -> Self:
        return cls(FORMAT, (attempt,))

    @property
    def latest(self) -> AttemptInfo:
        return self.attempts[-1]

    @property
    def status(self) -> str:
        return self.latest.status

    @property
    def ancestry(self) -> list[dict[str, Any]]:
        """How its parent's settings differed from its own, then how the grandparent's did from those."""
        attempts = reversed((*self.inherited, *self.attempts))
        return [each.parent_settings for each in attempts if each.parent_settings is not None]

    def with_latest(self, attempt: AttemptInfo) -> Self:
        return self._replace(attempts=(*self.attempts[:-1], attempt))

    def with_attempt(self, new: AttemptInfo, start: int, kept_config: str | None) -> Self:
        """The rows of `new` begin at `start`. It keeps the run's name and project unless it has its own."""
        last = self.latest.changed(metrics_end=start, config=kept_config)
        earlier = [attempt.settled(start) for attempt in (*self.attempts[:-1], last)]
        name = last.name if new.name is None else new.name
        project = last.project if new.project is None else new.project
        return self._replace(format=FORMAT, attempts=(*earlier, new.changed(name=name, project=project)))

    def with_addition(self, new: AttemptInfo, start: int) -> Self:
        last = self.latest.settled(start)
        additions = (*last.additions, new.changed(metrics_start=start))
        return self.with_latest(last.changed(additions=additions))._replace(format=FORMAT)

    def branch(self, parent: str, new: AttemptInfo, start: int) -> Self:
        """The record of a new run whose first `start` bytes are a copy of this one's rows."""
        *earlier, _ = self.with_attempt(new, start, None).attempts
        inherited = [attempt.changed(config=None) for attempt in (*self.inherited, *earlier)]
        return type(self)(FORMAT, (new,), parent, tuple(inherited))

    def spans(self, size: int) -> list[Span]:
        """In order, and without gaps. After a power cut the rows may end before an attempt did."""
        starts: list[tuple[AttemptInfo, int]] = []
        start = 0
        for attempt in (*self.inherited, *self.attempts):
            starts.append((attempt, start))
            starts += [(addition, addition.metrics_start or 0) for addition in attempt.additions]
            start = attempt.metrics_end or 0
        found: list[Span] = []
        end = size
        for each, start in reversed(starts):
            hides = each.metrics_start is None
            found.append(Span(each.id, max(0, min(start, end)), end, hides, each.rates or ()))
            end = found[-1].start
        return found[::-1]

    def as_dict(self) -> dict[str, Any]:
        """The file's content, in which the latest attempt is the top level."""
        *earlier, latest = map(_as_dict, self.attempts)
        content = {"format": self.format, **latest, "earlier_attempts": earlier}
        if self.parent is not None:
            content |= {"parent": self.parent, "inherited_attempts": list(map(_as_dict, self.inherited))}
        return content

    def text(self) -> str:
        return json.dumps(self.as_dict(), indent=2, default=str) + "\n"


def read(folder: Folder) -> RunInfo:
    path = printable(f"{folder}/{FILE}")
    try:
        content = json.loads(folder.read(FILE))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    refuse_newer_format(content, FORMAT, path)
    try:
        return _from_dict(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: it is not the record of a run ({error})") from None


def refuse_newer_format(content: object, known: int, path: str) -> None:
    match content:
        case {"format": int(newer)} if newer > known:
            raise ValueError(
                f"{path} is in format {newer}, and this cfgutil knows formats up to {known}; upgrade cfgutil"
            )


def now() -> str:
    return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _from_dict(content: Any) -> RunInfo:
    import msgspec

    try:
        latest = msgspec.convert(content, AttemptInfo)
        earlier = msgspec.convert(content.get("earlier_attempts", ()), tuple[AttemptInfo, ...])
        inherited = msgspec.convert(content.get("inherited_attempts", ()), tuple[AttemptInfo, ...])
        parent = msgspec.convert(content.get("parent"), str | None)
    except msgspec.ValidationError as error:
        raise ValueError(error) from None
    if content.get("format") not in range(1, FORMAT + 1):
        raise ValueError("it has no format")
    ended = (*inherited, *earlier)
    offsets = [attempt.metrics_end for attempt in ended]
    offsets += [addition.metrics_start for attempt in (*ended, latest) for addition in attempt.additions]
    if None in offsets:
        raise ValueError("it does not say which rows each attempt wrote")
    return RunInfo(content["format"], (*earlier, latest), parent, inherited)


def _as_dict(attempt: AttemptInfo) -> dict[str, Any]:
    fields = vars(attempt) | {"additions": list(map(_as_dict, attempt.additions)) or None}
    return {key: value for key, value in fields.items() if value is not None or key in _ALWAYS}
