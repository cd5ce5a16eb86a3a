"""Making rows of fetched values: giving them their steps, and warning of what is unloggable or suspect."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cfgutil._console.logs import logger
from cfgutil._metrics.binning import binned
from cfgutil._metrics.block import Block
from cfgutil._metrics.plain import Unloggable, check_real, to_plain
from cfgutil._metrics.row import Media, Row, Value, are_finite_numbers
from cfgutil._metrics.summaries import LargeArray, Summary
from cfgutil._run.pipeline.call import MOST_ELEMENTS, at_index
from cfgutil._run.pipeline.capture import Means, or_unloggable
from cfgutil._run.store.crew import present_crew
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import encodable

_all_built_in = frozenset({float, int, bool}).issuperset
_all_text = frozenset({str}).issuperset
_BLOCK_VALUES = 32_768


class RowMaker:
    def __init__(self, last_step: int | None) -> None:
        self._next_step = 0 if last_step is None else last_step + 1
        crew = present_crew()
        self._warned_of: set[object] = crew.warned_of if crew else set()

    def make(self, step: int | None, time: float, values: dict[Any, Any], delay: float) -> Row:
        step = self._step_of(step)
        return Row(step, time, values if _needs_no_work(values) else self._checked(values, step), delay)

    def make_stacked(
        self, steps: list[int], time: float, values: dict[Any, Any], delay: float
    ) -> Iterator[Sequence[Row]]:
        """The rows of values that have a leading axis of steps, some at a time to bound their memory."""
        columns = dict(self._spread(values, axes=1))
        length = max(1, _BLOCK_VALUES // max(1, len(columns)))
        for start in range(0, len(steps), length):
            span = slice(start, start + length)
            part = {name: _part_of(column, span) for name, column in columns.items()}
            are_plain = (isinstance(column, list) and are_finite_numbers(column) for column in part.values())
            if part and all(are_plain):
                self._next_step = steps[span][-1] + 1
                yield Block(steps[span], [time] * len(steps[span]), part, delay)
            else:
                rows = (self.make(step, time, at_index(part, i), delay) for i, step in enumerate(steps[span]))
                yield [row for row in rows if row.values]

    def make_block(self, steps: Sequence[Any], times: Sequence[float], values: Sequence[Any]) -> Block | None:
        """The rows of many calls, if all are dicts of finite numbers with the same names and types."""
        if set(map(type, values)) != {dict} or not values[0] or not _needs_no_work(values[0]):
            return None
        if not all(map(tuple(values[0]).__eq__, map(tuple, values))):
            return None
        columns = list(zip(*map(dict.values, values), strict=True))
        if not all(len(set(map(type, column))) == 1 and are_finite_numbers(column) for column in columns):
            return None
        return Block(list(map(self._step_of, steps)), times, dict(zip(values[0], columns, strict=True)))

    def add_rates(self, row: Row, rates: Mapping[str, float]) -> None:
        for name, rate in rates.items():
            if name in row.values:
                self._warn_once(name, f"Skipping the rate {name!r}: a metric of that name is logged too")
            else:
                row.values[name] = rate

    def _step_of(self, given: int | None) -> int:
        step = self._next_step if given is None else given
        self._next_step = step + 1
        return step

    def _spread(self, values: dict[Any, Any], axes: int) -> Iterator[tuple[str, Any]]:
        """The final names, with one for each element of an array. The first `axes` axes are kept."""
        for key, value in values.items():
            # `str.__str__` gives the value of a str Enum's member, where `str` would give its name.
            name = encodable(SECRETS.masked_inside(str.__str__(key) if isinstance(key, str) else str(key)))
            if isinstance(value, Means):
                prefix = f"{name}/" if name else ""
                problems = {inner: Unloggable(problem) for inner, problem in value.problems.items()}
                for part in (problems, value.values):
                    yield from self._spread({prefix + inner: each for inner, each in part.items()}, axes)
            elif not hasattr(value, "reshape"):
                yield name, value
            elif math.prod(value.shape[axes:]) > MOST_ELEMENTS:
                yield name, or_unloggable(_binned, value, axes)
            else:
                yield from _elements(name, value, axes)

    def _checked(self, values: dict[Any, Any], step: int) -> dict[str, Value]:
        checked: dict[str, Value] = {}
        for name, value in self._spread(values, axes=0):
            if isinstance(value, LargeArray):
                self._warn_of_large_array(name)
            plain = value if type(value) is float else or_unloggable(_plain, value)
            if isinstance(plain, Unloggable):
                self._warn_once(name, f"Skipping the metric {name!r}: {plain}")
                continue
            if type(plain) is float and not math.isfinite(plain):
                self._warn_once((name, float), f"The metric {name!r} is {plain} at step {step}")
            checked[name] = plain
        return checked

    def _warn_of_large_array(self, name: str) -> None:
        self._warn_once(
            LargeArray,
            f"The metric {name!r} is stored as a histogram, as is any array of more than {MOST_ELEMENTS}"
            " elements. To store something else, log its mean, use cfgutil.Average or summary.tensor, or pass"
            " one step for each element",
        )

    def _warn_once(self, subject: object, message: str) -> None:
        if subject not in self._warned_of:
            self._warned_of.add(subject)
            logger.warning("%s", message)


def _needs_no_work(values: dict[Any, Any]) -> bool:
    """Whether all values are finite numbers and all names ASCII, as in most rows. It has no Python loop."""
    if not _all_built_in(map(type, values.values())) or not are_finite_numbers(values.values()):
        return False
    if not _all_text(map(type, values)):
        return False
    names = "".join(values)
    return names.isascii() and SECRETS.masked_inside(names) == names


def _elements(name: str, array: Any, axes: int) -> Iterator[tuple[str, Any]]:
    """An element is named by its index, without the axes that have a length of one."""
    shape = array.shape[axes:]
    indices = itertools.product(*(map(str, range(length)) for length in shape if length != 1))
    by_element = array.reshape(*array.shape[:axes], math.prod(shape)).T
    for index, element in zip(indices, by_element, strict=True):
        yield "/".join((name, *index)), element


def _binned(array: Any, axes: int) -> LargeArray:
    check_real(array)
    return LargeArray(binned(array, axes), 1)


def _part_of(column: Any, span: slice) -> Any:
    if isinstance(column, Unloggable):
        return column
    if isinstance(column, Summary):
        return column.at(span)
    # A long double would stay one in the list.
    return (column[span].astype(float) if column.dtype.char == "g" else column[span]).tolist()


def _plain(value: Any) -> Any:
    if isinstance(value, Unloggable | Media):
        return value
    if isinstance(value, Summary):
        return value.value()
    plain = to_plain(value)
    return SECRETS.masked(plain) if isinstance(plain, str) else plain
