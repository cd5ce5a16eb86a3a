"""The secrets that this process has met in configs, so that a run can mask them wherever they turn up."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from cfgutil._support.text import MASK

LONG = 8
"""A shorter secret is masked only as a whole value, since inside other text it is likely to be chance."""

_SMALLEST_NUMBER = 1000


class KnownSecrets:
    """Any thread may use it."""

    def __init__(self) -> None:
        self.is_declared = False
        """Whether any class has a secret field. Until one has, no config needs to be searched."""
        self.texts: set[str] = set()
        self._pattern: tuple[int, re.Pattern[str] | None] = (0, None)

    def add(self, texts: Iterable[str]) -> None:
        for text in filter(str.strip, texts):
            self.texts.add(text)
            # A diff or a traceback puts something before each line of a key.
            self.texts.update(line for line in map(str.strip, text.splitlines()) if len(line) >= LONG)

    def masked(self, text: str) -> str:
        return MASK if text in self.texts else self.masked_inside(text)

    def masked_inside(self, text: str) -> str:
        """Only the long secrets are masked."""
        pattern = self._long_ones() if self.texts else None
        return pattern.sub(MASK, text) if pattern else text

    def masked_data(self, data: Any) -> Any:
        """Plain data without the secrets. A small number is taken to be chance."""
        if not self.texts:
            return data
        if isinstance(data, str):
            return self.masked(data)
        if isinstance(data, dict):
            return {self._masked_key(key): self.masked_data(item) for key, item in data.items()}
        if isinstance(data, list):
            return [self.masked_data(item) for item in data]
        is_suspect = type(data) is int and _SMALLEST_NUMBER <= abs(data) < 2**1000
        return MASK if is_suspect and str(data) in self.texts else data

    def _masked_key(self, key: object) -> object:
        return self.masked_inside(key) if isinstance(key, str) else key

    def _long_ones(self) -> re.Pattern[str] | None:
        count, pattern = self._pattern
        if count != len(self.texts):
            texts = self.texts.copy()
            # The longest go first, since one secret may start with another.
            long = sorted((text for text in texts if len(text) >= LONG), key=len, reverse=True)
            pattern = re.compile("|".join(map(re.escape, long))) if long else None
            self._pattern = (len(texts), pattern)
        return pattern

    def forget(self) -> None:
        self.texts = set()
        self._pattern = (0, None)


def may_stand_for(masked: object, value: object) -> bool:
    """Whether `masked` is what `value` would be if some of it were secret."""
    if isinstance(masked, list) and isinstance(value, list) and len(masked) == len(value):
        return all(old == new or may_stand_for(old, new) for old, new in zip(masked, value, strict=True))
    if not (isinstance(masked, str) and MASK in masked and type(value) in (str, int)):
        return False
    return re.fullmatch(".+".join(map(re.escape, masked.split(MASK))), str(value), re.DOTALL) is not None


SECRETS = KnownSecrets()
