"""Warnings about a value that its field takes, and that may still be a mistake."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator
from typing import Any

from cfgutil._config.engine.build.trouble import Reader, Trouble, local_note, only_warn
from cfgutil._config.engine.report import Note
from cfgutil._schema.equality import same
from cfgutil._schema.schema import Field
from cfgutil._support.text import did_you_mean, shown


def read_with_caution(field: Field, read: Reader, given: object) -> object:
    try:
        result = Trouble([], read(given))
    except Trouble as trouble:
        result = trouble
    if only_warn(result.notes) and result.value is not None and not same(result.value, field.value):
        result.notes += _cautions(field, result.value)
    if result.notes:
        raise result
    return result.value


def _cautions(field: Field, value: object) -> Iterator[Note]:
    if field.gaps:
        yield local_note(f"is not checked, since {field.gaps[0]}", "warning")
    if isinstance(field.choices, Iterable) and not isinstance(field.choices, (str, Iterator)):
        yield from _not_among(list(field.choices), value)


def _not_among(choices: list[Any], value: object) -> Iterator[Note]:
    """As with argparse, the choices of a list are those of its items."""
    names = [choice.name if isinstance(choice, enum.Enum) else str(choice) for choice in choices]
    items = value if isinstance(value, (list, tuple, set)) and str(value) not in names else [value]
    for item in items:
        forms = [item, item.name, item.value] if isinstance(item, enum.Enum) else [item]
        if not any(same(form, choice) or str(form) in names for form in forms for choice in choices):
            start = f"is not among its choices, {', '.join(names)}"
            note = local_note(f"{start}; got {shown(item)}{did_you_mean(item, names)}", "warning")
            note.masked = start
            yield note
