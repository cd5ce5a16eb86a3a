"""Ids for generated tests: readable, unique, and the same in every process."""

import collections
import re

from cfgutil._points import Point, label

_LONGEST_LABEL = 60


def ids(points: list[Point]) -> list[str]:
    """Return ids such as `wrap=jit-size=8`."""
    return _made_unique([_id(point) for point in points])


def method_suffixes(points: list[Point]) -> list[str]:
    """Return ids such as `wrap_jit_size_8`."""
    signed = [_id(point).replace("=-", "=minus_") for point in points]
    return _made_unique([re.sub(r"\W+", "_", text).strip("_") for text in signed])


def _id(point: Point) -> str:
    return "-".join(f"{key}={label(value)[:_LONGEST_LABEL]}" for key, value in point.items()) or "default"


def _made_unique(texts: list[str]) -> list[str]:
    """Number the ids that repeat."""
    # A numbered id may equal another id, so this can take several rounds.
    while len(set(texts)) < len(texts):
        counts = collections.Counter(texts)
        seen: collections.Counter[str] = collections.Counter()
        for index, text in enumerate(texts):
            if counts[text] > 1:
                texts[index] = f"{text}_{seen[text]}"
                seen[text] += 1
    return texts
