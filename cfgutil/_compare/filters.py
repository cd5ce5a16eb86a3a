"""Filters such as `status=finished` and `optim.lr<0.01`. They are read as data, and never run."""

import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from cfgutil._compare.catalog import LABEL, STARTED, STATUS, Catalog, Kind, Quantity, is_nan, is_number
from cfgutil._compare.entries import Entry
from cfgutil._compare.facts import LABEL_SEPARATOR
from cfgutil._schema.given import ABSENT, Text
from cfgutil._schema.syntax import inline, scalars
from cfgutil._support.text import did_you_mean

STATUSES = ("finished", "running", "failed", "interrupted", "pruned", "queued")

_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_KINDS: tuple[Kind, ...] = ("own", "config", "metrics", "run")
_SIGNS = ("=", "!=", *_ORDERS)
_MEANT = {"=>": ">=", "=<": "<=", "<>": "!=", "=!": "!=", "!==": "!=", "===": "="}
_FORM = "write a name, one of = != < <= > >= and a value, in quotes for the shell, such as 'optim.lr<0.01'"
_DATE = re.compile(r"\d{4}(-\d\d(-\d\d(T\d\d(:\d\d){0,2}Z?)?)?)?")
_CODE = Quantity("run", "code")
# A filter may give only the start of these: a day, or a short hash.
_BY_THEIR_START = (STARTED, Quantity("run", "commit"), _CODE)
_JOINED = re.compile(r"(\s(and|or)\s|[&|,;]).*[=<>]", re.IGNORECASE)


class Filter(NamedTuple):
    quantity: Quantity
    sign: str
    given: Text
    is_version: bool = False
    """Whether it is on the column that tells code apart. There a run also answers to its own hash."""

    def passes(self, entry: Entry) -> bool:
        """A run that lacks the quantity passes only `!=`."""
        values = self.values_of(entry)
        if self.sign not in _ORDERS:
            return any(_equals(value, self.given) for value in values) == (self.sign == "=")
        return any(map(self._is_in_order, values))

    def values_of(self, entry: Entry) -> list[Any]:
        """What the given value is compared with. A run may have several labels."""
        value = self.quantity.of(entry)
        if value is ABSENT:
            return []
        if self.is_version:
            hashes = (each for each in (value, _CODE.of(entry)) if isinstance(each, str))
            return [each[: len(self.given.value)] for each in hashes]
        if self.quantity in _BY_THEIR_START:
            return [
                self.given.value if self.given.value.startswith(value) else value[: len(self.given.value)]
            ]
        return value.split(LABEL_SEPARATOR) if self.quantity == LABEL else [value]

    def _is_in_order(self, value: Any) -> bool:
        number = _number(self.given)
        if number is None:
            return isinstance(value, str) and _ORDERS[self.sign](value, self.given.value)
        return is_number(value) and _ORDERS[self.sign](value, number)


def readings(text: str) -> list[tuple[str, str, str]]:
    """Each way to cut a filter into a name, a sign and a value, since the other two may hold signs too."""
    cuts = [(text[: found.start()], found[0], text[found.end() :]) for found in re.finditer("[=!<>]+", text)]
    cuts = [(name.strip(), "=" if sign == "==" else sign, value.strip()) for name, sign, value in cuts]
    valid = [(name, sign, value) for name, sign, value in cuts if name and sign in _SIGNS and value]
    if valid:
        return valid
    meant = [f"{name}{_MEANT[sign]}{value}" for name, sign, value in cuts if sign in _MEANT]
    raise ValueError(f"cannot read the filter {text}; " + (f"did you mean {meant[0]}?" if meant else _FORM))


def read_filter(text: str, catalog: Catalog, code: str) -> Filter:
    """Raises `ValueError` for a filter that cannot mean what its writer wanted.

    `code` is the name of the setting that tells versions of the code apart.
    """
    cuts = readings(text)
    for name, sign, value in reversed(cuts):
        found = catalog.exactly(name, *_KINDS)
        if len(found) > 1 and found[0].kind != "own":
            raise ValueError(f"{name} is a setting and a metric; write config.{name} or metrics.{name}")
        if found:
            chosen = Filter(found[0], sign, _given(value), found[0] == Quantity("config", code))
            if found[0] == STARTED:
                chosen = chosen._replace(given=Text(chosen.given.value.replace(" ", "T"), is_quoted=True))
            _check(chosen, text, catalog)
            return chosen
    name = cuts[0][0]
    raise ValueError(f"no run has the setting or metric {name}{catalog.hint(name, _KINDS)}")


def _given(value: str) -> Text:
    is_quoted = re.fullmatch(scalars.QUOTED, value) is not None
    return Text(scalars.unquote(value) if is_quoted else value, is_quoted=is_quoted)


def _number(given: Text) -> float | None:
    if given.is_quoted:
        return None
    whole = scalars.read_digits(given.value)
    return scalars.read_float(given.value) if whole is None else whole


def _equals(value: object, given: object) -> bool:
    """The text is read as the type that the run's value has, as a flag is read as its field's type."""
    if not isinstance(given, Text):
        if isinstance(value, list) and isinstance(given, list):
            return len(value) == len(given) and all(map(_equals, value, given))
        return value == given == {}
    if isinstance(value, str) or given.is_quoted:
        return bool(value == given.value)
    if isinstance(value, bool):
        return value is scalars.read_bool(given.value)
    if isinstance(value, int | float):
        number = _number(given)
        return value == number or (is_nan(value) and is_nan(number))
    if isinstance(value, list | dict):
        try:
            return _equals(value, inline.parse(given))
        except ValueError:
            return False
    return value is None and given.value in scalars.NONES


def _check(chosen: Filter, text: str, catalog: Catalog) -> None:
    values = [value for entry in catalog.entries for value in chosen.values_of(entry)]
    if chosen.sign not in _ORDERS and any(_equals(value, chosen.given) for value in values):
        return
    word = chosen.given.value
    if _JOINED.search(word) and not chosen.given.is_quoted:
        problem: str | None = "it takes one comparison; give several filters, and a run must pass them all"
    elif chosen.quantity == STATUS:
        problem = _about_status(chosen, catalog)
    elif chosen.quantity == STARTED:
        problem = (
            None if _DATE.fullmatch(word) else "write a date in UTC, such as 2026-03-01 or 2026-03-01T14:30"
        )
    elif chosen.sign in _ORDERS:
        problem = _about_order(chosen, values)
    else:
        problem = _about_unseen(chosen, values)
    if problem:
        raise ValueError(f"cannot use the filter {text}: {problem}")


def _about_status(chosen: Filter, catalog: Catalog) -> str | None:
    word = chosen.given.value
    if chosen.sign not in _ORDERS and word in STATUSES:
        return None
    others = catalog.exactly("status", "config", "metrics")
    if others:
        return f"status is how the run stands; for your own, write {catalog.title(others[0])}"
    if chosen.sign in _ORDERS:
        return "a status takes = or !="
    return f"there is no status {word}" + (
        did_you_mean(word, STATUSES) or f"; there are {', '.join(STATUSES)}"
    )


def _about_order(chosen: Filter, values: list[Any]) -> str | None:
    name, number = chosen.quantity.label, _number(chosen.given)
    if is_nan(number):
        return f"nothing is above or below NaN; write {name}=nan or {name}!=nan"
    if number is None and not any(isinstance(value, str) for value in values):
        return f"{chosen.given.value} is not a number"
    if number is not None and values and all(isinstance(value, str | list | dict) for value in values):
        return f"{name} holds no numbers; to compare text, put the value in quotes"
    return None


def _about_unseen(chosen: Filter, values: list[Any]) -> str | None:
    """No run has the value. A number may well be absent, but a word is most likely a slip."""
    name, word = chosen.quantity.label, chosen.given.value
    texts = list(dict.fromkeys(value for value in values if isinstance(value, str)))
    is_word = _number(chosen.given) is None and word not in scalars.NONES
    if is_word and (texts or (chosen.quantity.kind == "run" and not values)):
        return f"no run has that {name}" + (
            did_you_mean(word, texts) or (f"; one has {texts[0]}" if texts else "")
        )
    kinds = {type(value) for value in values if value is not None}
    if not kinds or (word in scalars.NONES and not chosen.given.is_quoted):
        return None
    if kinds == {bool} and (chosen.given.is_quoted or scalars.read_bool(word) is None):
        return f"{name} is true or false"
    if kinds <= {int, float} and _number(chosen.given) is None:
        return f"{word} is not a number"
    return None
