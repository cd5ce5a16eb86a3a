"""Making a `Row` of fetched values: giving it its step, and warning of what is unloggable or suspect."""

import math
from collections.abc import Mapping
from typing import Any

from cfgutil._console.logs import logger
from cfgutil._metrics.plain import Unloggable, to_plain, to_step
from cfgutil._metrics.row import Image, Media, Row, Value
from cfgutil._run.pipeline.capture import STEP, Means
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import encodable

_all_floats = frozenset({float}).issuperset
_all_text = frozenset({str}).issuperset


class RowMaker:
    def __init__(self, last_step: int | None) -> None:
        self._next_step = 0 if last_step is None else last_step + 1
        self._warned_of: set[object] = set()

    def make(self, step: int | None, time: float, values: dict[Any, Any], delay: float) -> Row:
        if STEP in values:
            step = self._device_step(values.pop(STEP))
        step = self._next_step if step is None else step
        self._next_step = step + 1
        return Row(step, time, values if _needs_no_work(values) else self._checked(values, step), delay)

    def add_rates(self, row: Row, rates: Mapping[str, float]) -> None:
        for name, rate in rates.items():
            if name in row.values:
                self._warn_once(name, f"Skipping the rate {name!r}: a metric of that name is logged too")
            else:
                row.values[name] = rate

    def _device_step(self, value: Any) -> int | None:
        try:
            return to_step(_raise_if_unloggable(value))
        except Unloggable as error:
            self._warn_once(STEP, f"Using the last step plus one in place of a bad step: {error}")
            return None

    def _checked(self, values: dict[Any, Any], step: int) -> dict[str, Value]:
        checked: dict[str, Value] = {}
        for key, value in values.items():
            # `str.__str__` gives the value of a str Enum's member, where `str` would give its name.
            name = encodable(SECRETS.masked_inside(str.__str__(key) if isinstance(key, str) else str(key)))
            if isinstance(value, Means):
                checked |= self._checked_means(value, f"{name}/" if name else "", step)
                continue
            try:
                is_done = type(value) is float or isinstance(value, Media)
                checked[name] = value if is_done else _plain(value)
            except Unloggable as error:
                self._warn_of_skipped(name, error)
            else:
                self._warn_if_suspect(name, checked[name], step)
        return checked

    def _checked_means(self, means: Means, prefix: str, step: int) -> dict[str, Value]:
        for name, problem in means.problems.items():
            self._warn_of_skipped(prefix + name, problem)
        return self._checked({prefix + name: mean for name, mean in means.values.items()}, step)

    def _warn_of_skipped(self, name: str, problem: object) -> None:
        self._warn_once(name, f"Skipping the metric {name!r}: {problem}")

    def _warn_if_suspect(self, name: str, value: Value, step: int) -> None:
        if type(value) is float:
            if not math.isfinite(value):
                self._warn_once((name, float), f"The metric {name!r} is {value} at step {step}")
        elif isinstance(value, Image) and value.clipped_from:
            low, high = value.clipped_from
            self._warn_once(
                (name, Image),
                f"The image {name!r} has values from {low:.3g} to {high:.3g}, which are clipped to 0..1;"
                " scale it to that range, or pass uint8",
            )

    def _warn_once(self, subject: object, message: str) -> None:
        if subject not in self._warned_of:
            self._warned_of.add(subject)
            logger.warning("%s", message)


def _needs_no_work(values: dict[Any, Any]) -> bool:
    """Whether all values are finite floats and all names ASCII, as in most rows. It has no Python loop."""
    if not _all_floats(map(type, values.values())) or not math.isfinite(sum(values.values())):
        return False
    if not _all_text(map(type, values)):
        return False
    names = "".join(values)
    return names.isascii() and SECRETS.masked_inside(names) == names


def _plain(value: Any) -> bool | int | float | str:
    plain = to_plain(_raise_if_unloggable(value))
    return SECRETS.masked(plain) if isinstance(plain, str) else plain


def _raise_if_unloggable(value: Any) -> Any:
    if isinstance(value, Unloggable):
        raise value
    return value
