"""Making a `Row` of fetched values: giving it its step, and leaving out what cannot be logged."""

from typing import Any

from cfgutil._console.logs import logger
from cfgutil._metrics.plain import Unloggable, to_plain, to_step
from cfgutil._metrics.row import Media, Row, Value
from cfgutil._run.pipeline.capture import STEP
from cfgutil._support.text import encodable

_all_floats = frozenset({float}).issuperset
_all_text = frozenset({str}).issuperset


class RowMaker:
    def __init__(self, last_step: int | None) -> None:
        self._next_step = 0 if last_step is None else last_step + 1
        self._warned_of: set[object] = set()

    def make(self, step: int | None, time: float, values: dict[Any, Any]) -> Row:
        if STEP in values:
            step = self._device_step(values.pop(STEP))
        step = self._next_step if step is None else step
        self._next_step = step + 1
        return Row(step, time, values if _needs_no_work(values) else self._checked(values))

    def _device_step(self, value: Any) -> int | None:
        try:
            return to_step(_raise_if_unloggable(value))
        except Unloggable as error:
            self._warn_once(STEP, f"Using the last step plus one in place of a bad step: {error}")
            return None

    def _checked(self, values: dict[Any, Any]) -> dict[str, Value]:
        checked = {}
        for key, value in values.items():
            # `str.__str__` gives the value of a str Enum's member, where `str` would give its name.
            name = encodable(str.__str__(key) if isinstance(key, str) else str(key))
            try:
                is_done = type(value) is float or isinstance(value, Media)
                checked[name] = value if is_done else to_plain(_raise_if_unloggable(value))
            except Unloggable as error:
                self._warn_once(name, f"Skipping the metric {name!r}: {error}")
        return checked

    def _warn_once(self, subject: object, message: str) -> None:
        if subject not in self._warned_of:
            self._warned_of.add(subject)
            logger.warning("%s", message)


def _needs_no_work(values: dict[Any, Any]) -> bool:
    """Whether all values are floats and all names ASCII text. Most rows are, and this has no Python loop."""
    if not _all_floats(map(type, values.values())):
        return False
    return _all_text(map(type, values)) and "".join(values).isascii()


def _raise_if_unloggable(value: Any) -> Any:
    if isinstance(value, Unloggable):
        raise value
    return value
