"""Users' values and errors as text that is short, and safe to print."""

from __future__ import annotations

import enum
import functools
from collections.abc import Iterable, Sequence
from typing import Any

MASK = "***"

_FEW_CANDIDATES = 100
_TOO_MANY_CANDIDATES = 1000


def printable(text: str) -> str:
    """Escape control characters, so that a key or a file's name cannot steer the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def encodable(text: str, encoding: str | None = None) -> str:
    """Escape what `encoding` lacks. For UTF-8 that is lone surrogates, as undecodable file names have."""
    encoding = encoding or "utf-8"
    return str.encode(text, encoding, "backslashreplace").decode(encoding)


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."


def listed(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def spelt(key: object) -> str:
    """A key or a choice as a user writes it: an Enum's member by its name."""
    return key.name if isinstance(key, enum.Enum) else str(key)


def one_or_many(given: object) -> tuple[Any, ...]:
    """The items of an argument that takes a list of names, or else a single one."""
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)


def shown(value: object) -> str:
    """A value as a message quotes it, never very long."""
    import reprlib

    brief = reprlib.Repr()
    brief.maxstring = brief.maxother = 60
    brief.maxlevel = 3
    try:
        return brief.repr(value) if type(value) is not int else cut(repr(value), 60)
    except ValueError:  # Python refuses to print an int of thousands of digits.
        return "a very long number"
    except Exception:  # A proxy may raise at the mere question of its class.
        return f"a {type(value).__name__}"


def describe_error(error: Exception) -> str:
    """A ValueError is written for the user. Any other error needs its name to be understood."""
    text = " ".join(str(error).split())
    return text if isinstance(error, ValueError) and text else f"{type(error).__name__}: {text}".rstrip(": ")


def first_line(error: BaseException) -> str:
    """The error's class, and the first line of its message."""
    lines = str(error).strip().splitlines()
    return ": ".join([type(error).__name__, *lines[:1]])


def closest(word: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `word` is most likely a slip for, if any is near."""
    import difflib

    word = word[:200].lower().replace("-", "_")
    by_lower = {candidate.lower(): candidate for candidate in _shortlist(word, tuple(candidates))}
    # Two swapped letters are half of a short name such as `lr`, which is too much for difflib.
    swapped = [name for name in by_lower if len(name) == len(word) and sorted(name) == sorted(word)]
    near = difflib.get_close_matches(word, swapped or by_lower, n=1, cutoff=0 if swapped else 0.65)
    return by_lower[near[0]] if near else None


def _shortlist(word: str, candidates: tuple[str, ...]) -> Iterable[str]:
    """difflib is slow, so among many candidates it is given those that are one letter away."""
    if len(candidates) <= _FEW_CANDIDATES:
        return candidates
    index = _by_omission(candidates)
    near = [candidate for shorter in _omissions(word) for candidate in index.get(shorter, ())]
    return near if near or len(candidates) > _TOO_MANY_CANDIDATES else candidates


@functools.lru_cache(maxsize=8)
def _by_omission(candidates: tuple[str, ...]) -> dict[str, list[str]]:
    index: dict[str, list[str]] = {}
    for candidate in candidates:
        for shorter in _omissions(candidate[:200].lower()):
            index.setdefault(shorter, []).append(candidate)
    return index


def _omissions(word: str) -> list[str]:
    """The word itself, and the word without each of its letters."""
    return [word[:place] + word[place + 1 :] for place in range(len(word) + 1)]


def did_you_mean(word: object, candidates: Iterable[str]) -> str:
    """A hint to end a message with, or nothing."""
    near = closest(word, candidates) if isinstance(word, str) else None
    return f"; did you mean {near}?" if near else ""
