"""The secrets that this process has met, so that they can be masked wherever they turn up."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

from cfgutil._support.credentials import is_credential, without_credentials
from cfgutil._support.text import MASK

LONG = 8
"""A shorter secret is masked only as a whole word of a message, since elsewhere it is likely to be chance."""

_NO_SECRET = re.compile(r"\s*(.?|\d{1,3}|\*+|none|null|true|false|empty|dummy)\s*", re.IGNORECASE)
"""What people put where no key is needed. Masking these would make every log unreadable."""


class KnownSecrets:
    """Any thread may use it."""

    def __init__(self) -> None:
        self.is_declared = False
        """Whether any class has a secret field. Until one has, no config needs to be searched."""
        self.texts: set[str] = set()
        self.fields: set[tuple[object, object]] = set()
        """Each secret with the name of its field or key. There it is one in any config, however short."""
        self._patterns: dict[bool, tuple[int, re.Pattern[str]]] = {}

    def add(self, texts: Iterable[str]) -> None:
        new = {text for text in texts if text not in self.texts and not _NO_SECRET.fullmatch(text)}
        # A diff or a traceback puts something before each line of a key.
        lines = {line.strip() for text in new for line in text.splitlines() if len(line.strip()) >= LONG}
        self.texts.update(new | lines)

    def is_in_its_field(self, name: object, value: object) -> bool:
        return isinstance(value, (str, int)) and (name, value) in self.fields

    def masked(self, message: str) -> str:
        """A message without the known secrets, and without anything that looks like a credential."""
        return without_credentials(self._masked(message, with_short=True))

    def masked_inside(self, text: str) -> str:
        """A name or a setting without the long secrets."""
        return self._masked(text, with_short=False)

    def masked_data(self, data: Any) -> Any:
        """Plain data with each text masked as a message is, and without the values of credentials' names."""
        if isinstance(data, dict):
            return {
                self.masked_settings(key): MASK if is_credential(key, item) else self.masked_data(item)
                for key, item in data.items()
            }
        if isinstance(data, (list, tuple)):
            return type(data)(map(self.masked_data, data))
        return _masked_scalar(data, self.masked)

    def masked_settings(self, data: Any) -> Any:
        """A config's plain data without the long secrets."""
        if not self.texts:
            return data
        if isinstance(data, dict):
            return {self.masked_settings(key): self.masked_settings(item) for key, item in data.items()}
        if isinstance(data, list):
            return list(map(self.masked_settings, data))
        return _masked_scalar(data, self.masked_inside)

    def forget(self) -> None:
        self.texts = set()
        self.fields = set()
        self._patterns = {}

    def _masked(self, text: str, with_short: bool) -> str:
        if not self.texts:
            return text
        count, pattern = self._patterns.get(with_short, (0, None))
        if pattern is None or count != len(self.texts):
            texts = self.texts.copy()
            pattern = _pattern(texts, with_short)
            self._patterns[with_short] = len(texts), pattern
        return pattern.sub(MASK, text)


def _masked_scalar(value: object, mask: Callable[[str], str]) -> object:
    text = str(value) if type(value) is int and abs(value) < 2**1000 else value
    masked = mask(text) if isinstance(text, str) else text
    return value if masked is text or masked == text else masked


def _pattern(texts: set[str], with_short: bool) -> re.Pattern[str]:
    # The longest go first, since one secret may start with another.
    ordered = sorted(texts, key=len, reverse=True)
    long = [re.escape(text) for text in ordered if len(text) >= LONG]
    short = [rf"(?<!\w){re.escape(text)}(?!\w)" for text in ordered if with_short and len(text) < LONG]
    return re.compile("|".join(long + short) or "(?!)")


SECRETS = KnownSecrets()
