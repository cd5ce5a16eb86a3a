"""The problems and warnings of one build, collected so that they can all be told at once."""

from __future__ import annotations

from typing import NoReturn

from cfgutil._schema import paths
from cfgutil._schema.paths import At
from cfgutil._schema.problems import ConfigError, Problem, warn


class Report:
    def __init__(self, title: str, strict: bool = True) -> None:
        self.title = title
        self.strict = strict
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self.unset: list[At] = []
        """Where a ConfigDict has None on a field that cannot be None, and that has a default."""

    def copy(self) -> Report:
        twin = Report(self.title, self.strict)
        twin.problems, twin.warnings, twin.unset = [*self.problems], [*self.warnings], [*self.unset]
        return twin

    def fail(self, at: At, message: str) -> None:
        self.problems.append(problem_at(at, message))

    def refuse(self, at: At, message: str, otherwise: str) -> None:
        """A problem that `strict=False` turns into a warning, which says what happens `otherwise`."""
        if self.strict:
            self.fail(at, message)
        else:
            self.warn(at, f"{message} ({otherwise})")

    def warn(self, at: At, message: str) -> None:
        self.warnings.append(problem_at(at, message))

    def mark(self) -> tuple[int, int]:
        return len(self.problems), len(self.warnings)

    def forget_since(self, mark: tuple[int, int]) -> None:
        del self.problems[mark[0] :], self.warnings[mark[1] :]

    def give_up(self) -> NoReturn:
        raise ConfigError(self.title, self.problems) from None

    def finish(self) -> None:
        """Raise if there are problems, and otherwise issue the warnings."""
        if self.problems:
            self.give_up()
        for warning in dict.fromkeys(self.warnings) if self.warnings else ():
            warn(str(warning))
        if self.unset:
            names = list(dict.fromkeys(paths.join(paths.keys_of(at)) for at in self.unset))
            more = f" and {len(names) - 3} more" if len(names) > 3 else ""
            warn(
                f"None counts as not given for {', '.join(names[:3])}{more} in {self.title}. "
                "To lay all-None flags over another config, use update_dataclass."
            )


def problem_at(at: At, message: str) -> Problem:
    return Problem(paths.join(paths.keys_of(at)), message, paths.origin_of(at))
