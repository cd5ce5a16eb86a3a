"""Cells of a CSV file, written so that a spreadsheet shows text as text."""

import re
from collections.abc import Iterable

# What a spreadsheet would take for a formula, a number, a date or a truth value, and our own escape.
_FORMULA = r"[\t\r\n]|\s*[=+@\-\uff1d\uff0b\uff20\uff0d]"
_VALUE = r"\s*([.$(]?\d[-+\d.,:/%)e\s]*|(true|false)\s*)\Z"
_NOT_READ_AS_TEXT = re.compile(f"{_FORMULA}|{_VALUE}|'", re.IGNORECASE)


def as_literal(text: str) -> str:
    """A leading apostrophe makes a spreadsheet show the rest as text."""
    return f"'{text}" if _NOT_READ_AS_TEXT.match(text) else text


def quoted(text: str) -> str:
    """Semicolons and tabs are quoted too, since some spreadsheets split at them."""
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text


def record(cells: Iterable[str]) -> bytes:
    return (",".join(cells) + "\r\n").encode()
