"""`--steps 1000:`: the steps that count."""

from __future__ import annotations

import operator
import re
from typing import Any, NamedTuple

_FORM = "write FIRST:LAST, such as 1000: or :5000, or -100: for each run's last hundred"


class Steps(NamedTuple):
    """Both ends count. A negative one counts back from a run's last step, which is -1."""

    first: int | None = None
    last: int | None = None

    def among(self, steps: Any, last_of_run: int) -> slice:
        """The part of a run's sorted `steps` that counts."""
        first, last = (end + last_of_run + 1 if end is not None and end < 0 else end for end in self)
        start = None if first is None else steps.searchsorted(first)
        stop = None if last is None else steps.searchsorted(last, "right")
        return slice(start, stop)

    def __str__(self) -> str:
        return ":".join("" if end is None else str(end) for end in self)


ALL_STEPS = Steps()


def read_steps(given: str | slice | int | None) -> Steps:
    """From the flag's text, or from Python a slice or one step."""
    match given:
        case None:
            return ALL_STEPS
        case slice(step=None):
            ends = [None if end is None else operator.index(end) for end in (given.start, given.stop)]
        case str() | int() if re.fullmatch(r"(-?\d[\d_]*)?:(-?\d[\d_]*)?|-?\d[\d_]*", str(given)):
            ends = [int(end.replace("_", "")) if end else None for end in str(given).split(":")]
        case _:
            raise ValueError(f"cannot read the steps {given!r}; {_FORM}")
    first, last = ends[0], ends[-1]
    if first is not None and last is not None and first > last and (first < 0) == (last < 0):
        raise ValueError(f"the steps {first}:{last} end before they begin; {_FORM}")
    return Steps(first, last)
