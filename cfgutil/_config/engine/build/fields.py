"""What a field has to say about a value beside its type: its default passes, and it may have choices."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import Any

from cfgutil._config.engine.build.trouble import Reader, Readers, Trouble, local_note, only_warn, read_or_note
from cfgutil._config.engine.report import Note
from cfgutil._schema.classes import is_config_object
from cfgutil._schema.compile import ANY, root_of
from cfgutil._schema.copying import copy_of
from cfgutil._schema.equality import same
from cfgutil._schema.given import ABSENT, Text
from cfgutil._schema.schema import Field
from cfgutil._schema.syntax import inline
from cfgutil._support.text import did_you_mean, shown


def review_field(field: Field, given: object, trouble: Trouble, readers: Readers) -> Trouble:
    """A second look at a field that was not read cleanly."""
    if not only_warn(trouble.notes):
        default = _default_if_given(field, given, readers)
        if default is not ABSENT:  # A field's own default passes, however loose the annotation.
            return Trouble([], default)
        if field.declared.converts and all(note.level in ("mismatch", "warning") for note in trouble.notes):
            trouble = Trouble(
                [note for note in trouble.notes if note.level == "mismatch"], readers.plain(given)
            )
            for note in trouble.notes:
                note.level = "doubt"
    if field.node.secret:
        for note in trouble.notes:
            note.mask()
    return trouble


def read_with_care(field: Field, read: Reader, readers: Readers, given: object) -> object:
    """Read a field that prefers its default, has choices, or has a gap in its annotation."""
    default = _default_if_given(field, given, readers) if field.prefers_default else ABSENT
    if default is not ABSENT:
        return default
    try:
        result = Trouble([], read(given))
    except Trouble as trouble:
        result = trouble
    if only_warn(result.notes) and result.value is not None and not same(result.value, field.value):
        result.notes += _cautions(field, result.value)
    if result.notes:
        raise result
    return result.value


def is_way_to_write(given: object, value: object, readers: Readers) -> bool:
    """Whether `given` is `value`, or is how cfgutil or `dataclasses.asdict` would write it."""
    written = ANY.dump(value)
    if isinstance(given, Text) and given.value in (str(written), inline.write(written)):
        return True
    data = read_or_note(ANY, given, readers)
    if not only_warn(data.notes):
        return False
    if same(data.value, value) or same(ANY.dump(data.value), written):
        return True
    return is_config_object(value) and same(as_json(data.value), as_json(value))


def as_json(value: Any) -> Any:
    """`value` with each section as a dict and each Enum as its name."""
    if is_config_object(value):
        value = root_of(value).roots[0].values(value)
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(as_json, value))
    return value.name if isinstance(value, enum.Enum) else value


def _default_if_given(field: Field, given: object, readers: Readers) -> object:
    """A copy of the field's default if `given` is a way to write that. Otherwise ABSENT."""
    default = field.default_if_any()
    return copy_of(default) if default is not ABSENT and is_way_to_write(given, default, readers) else ABSENT


def _cautions(field: Field, value: object) -> Iterator[Note]:
    if field.gaps:
        yield local_note(f"is not checked, since {field.gaps[0]}", "warning")
    if field.choices is not None:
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
