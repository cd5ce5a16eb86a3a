"""The tag for each point. TensorBoard's fast loader drops a tag's points from any step that comes again."""

import itertools
from collections.abc import Mapping


class Tags:
    """A point that would hide those of an earlier attempt gets another tag, such as `loss (added 1)`."""

    def __init__(self, added: Mapping[str, int]) -> None:
        self.added = dict(added)
        """The last step of each of those other tags."""
        self._highest: dict[str, int] = {}
        self._is_addition = False

    def enter_attempt(self, highest: Mapping[str, int], *, is_addition: bool) -> None:
        self._highest = dict(highest)
        self._is_addition = is_addition

    def tag_for(self, name: str, step: int) -> str:
        if step > self._highest.get(name, -1):
            if self._is_addition:
                self._highest[name] = step
            return name
        others = (f"{name} (added {number})" for number in itertools.count(1))
        tag = next(tag for tag in others if self.added.get(tag, -1) < step)
        self.added[tag] = step
        return tag

    def forget(self, tag: str, step: int) -> None:
        """The tag's points from this step on have been taken back."""
        if tag in self.added:
            self.added[tag] = min(self.added[tag], step - 1)
