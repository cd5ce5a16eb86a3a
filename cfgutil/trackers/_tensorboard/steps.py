"""What to tell TensorBoard when steps go back, so that it shows what `read_run` gives.

Its two loaders differ. The fast one drops a tag's points from any step that comes again. The one in Python,
which is all that macOS and Windows have, drops nothing until it meets a START event, and then the points of
every tag from that step on.
"""

import dataclasses
import itertools
from typing import Any

from cfgutil._metrics.row import Row


@dataclasses.dataclass
class Steps:
    """It is plain data, since it is a part of the mark."""

    tags: dict[str, list[int]] = dataclasses.field(default_factory=dict)
    """For each tag, how many points it has had, and the last one's step."""
    attempt: int = 0
    hides: bool = True
    awaited: str | None = None
    """The tag with the most points, until this attempt logs it. Its step tells where training resumed."""
    highest: int | None = None
    """The highest step of this attempt before that."""

    def as_data(self) -> dict[str, Any]:
        return {**vars(self), "tags": {tag: list(seen) for tag, seen in self.tags.items()}}

    def enter_attempt(self, number: int, *, hides: bool) -> None:
        if number != self.attempt:
            self.attempt = number
            self.hides = hides
            self.awaited = max(self.tags, key=self.tags.__getitem__, default=None) if hides else None
            self.highest = None

    def restart_before(self, row: Row) -> int | None:
        """The step of the START event that should come before `row`, if any."""
        if self.awaited is None:
            return None
        if self.awaited not in row.values:
            self.highest = row.step if self.highest is None else max(self.highest, row.step)
            return None
        _, reached = self.tags[self.awaited]
        self.awaited = None
        # This attempt's own points must stay, and so must those of a tag that does not count steps.
        step = row.step if self.highest is None else max(row.step, self.highest + 1)
        is_one_axis = all(last <= reached + 1 for _, last in self.tags.values())
        return step if step <= reached and is_one_axis else None

    def tag_for(self, name: str, step: int) -> str:
        """Count a point, and return its tag. An added point gets another tag where it would hide some."""
        tag = name if self.hides else self._free_tag(name, step)
        seen = self.tags.setdefault(tag, [0, step])
        seen[0] += 1
        seen[1] = step
        return tag

    def _free_tag(self, name: str, step: int) -> str:
        others = (f"{name} (added {number})" for number in itertools.count(1))
        tags = itertools.chain([name], others)
        return next(tag for tag in tags if tag not in self.tags or self.tags[tag][1] < step)
