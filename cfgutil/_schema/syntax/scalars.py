"""Single values as text: bools, numbers, None and quoted strings. A reader gives None for other text."""

from __future__ import annotations

import math
import re
from typing import Any

from cfgutil._schema.given import BareKey

YAML_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
NONES = YAML_NULLS - {""} | {"None"}
CLOSERS = {"[": "]", "(": ")", "{": "}"}
QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^']|'')*+'"""

_BOOLS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
_YAML_BOOLS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_YAML_INT = r"[-+]?[0-9]+|[-+]?[1-9][0-9]*(_[0-9]+)+|0o[0-7]+|0x[0-9a-fA-F]+"
_YAML_FLOAT = (
    r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?|[0-9]+(_[0-9]+)+\.[0-9]*)([eE][-+]?[0-9]+)?"
    r"|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)"
)
_MOST_DIGITS = 1000


class Quoted(str):
    """A str that must be written in quotes, or its field would read it as something else."""

    __slots__ = ()


def is_bracketed(text: str) -> bool:
    text = text.strip()
    return bool(text) and CLOSERS.get(text[0]) == text[-1]


def opens_bracket(text: str) -> bool:
    return text.lstrip()[:1] in CLOSERS


def read_bool(text: str) -> bool | None:
    return _BOOLS.get(text.strip().lower())


def read_digits(text: str) -> int | None:
    """An int written as one: `10`, `010`, `10_000` or `0x10`."""
    if not text.isascii() or len(text) > _MOST_DIGITS:
        return None
    for base in (10, 0):
        try:
            return int(text, base)
        except ValueError:
            continue
    return None


def read_int(text: str) -> int | None:
    """Any whole number, `1e4` and `2.0` too. It is read exactly, which a float would not do for `1e23`."""
    number = read_digits(text)
    if number is not None:
        return number
    rough = read_float(text)
    if rough is None or not rough.is_integer():
        return None
    import decimal

    try:
        exact = decimal.Decimal(text)
    except decimal.InvalidOperation:
        return None
    return int(exact) if exact == exact.to_integral_value() else None


def read_float(text: str) -> float | None:
    if not text.isascii():
        return None
    try:
        number = float(text)
    except ValueError:
        special = re.fullmatch(r"([-+]?)\.(inf|nan)", text.strip().lower())
        return float(special[1] + special[2]) if special else None
    return None if math.isinf(number) and "inf" not in text.lower() else number


def infer(text: str) -> Any:
    """What YAML 1.2 makes of unquoted text. `55_000` is a number too, as for PyYAML and OmegaConf."""
    if text in YAML_NULLS:
        return None
    if text in _YAML_BOOLS:
        return _YAML_BOOLS[text]
    if text[0] not in "0123456789+-.":
        return text
    number: float | None = None
    if re.fullmatch(_YAML_INT, text):
        number = read_digits(text)
    elif re.fullmatch(_YAML_FLOAT, text):
        number = read_float(text)
    return text if number is None else number


def is_ambiguous(text: str) -> bool:
    """Whether this is text to YAML 1.2, and a bool to YAML 1.1 or None to Python."""
    return text == "None" or text.lower() in ("yes", "no", "on", "off")


def key_from(text: str) -> str:
    """An unquoted key."""
    return text if infer(text) is text else BareKey(text)


def quote(text: str) -> str:
    """`text` in double quotes, escaped so that JSON, YAML and a flag all read it back."""
    import json

    unprintable = "[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]"
    return re.sub(unprintable, lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))


def unquote(quoted: str) -> str:
    """The text in a match of `QUOTED`. Double quotes take JSON's escapes, and single quotes none."""
    if quoted[0] == "'":
        return quoted[1:-1].replace("''", "'")
    import json

    try:
        return str(json.loads(quoted, strict=False))
    except ValueError:
        raise ValueError("a backslash in double quotes starts an escape; use single quotes") from None
