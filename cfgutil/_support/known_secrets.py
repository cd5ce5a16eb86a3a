"""The secrets that this process has met, so that they can be masked wherever they turn up."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from cfgutil._support.credentials import (
    credentials_in,
    is_credential,
    names_credential,
    variable_names_credential,
    without_credentials,
)
from cfgutil._support.text import MASK
from cfgutil._support.trees import walk

if TYPE_CHECKING:
    import logging

LONG = 8
"""A shorter secret is masked only as a whole word of a message, since elsewhere it is likely to be chance."""

_NO_SECRET = r"(?i)\s*(.?|\d{1,3}|\*+|none|null|true|false|empty|dummy)\s*"
"""What people put where no key is needed. Masking these would make every log unreadable."""

_KEY_LIKE = r"(?=.*\d)\w[\w./+=~-]+"


@functools.lru_cache(maxsize=1)
def _credentials_among(variables: tuple[tuple[str, str], ...]) -> list[str]:
    """Each trial of a sweep asks, mostly with the same variables."""
    found = []
    for name, value in variables:
        found += [value] if holds_key(name, value) else credentials_in(value)
    return [text for text in found if len(text) >= LONG]


def holds_key(variable: str, value: str) -> bool:
    """A plain word in a variable such as `SORT_KEY` is left alone."""
    is_key_like = len(value) >= LONG and re.fullmatch(_KEY_LIKE, value) is not None
    return names_credential(variable) or (is_key_like and variable_names_credential(variable))


class KnownSecrets:
    """Any thread may use it."""

    def __init__(self) -> None:
        self.is_declared = False
        """Whether any class has a secret or `Public` field. Until one has, no config needs to be searched."""
        self.texts: set[str] = set()
        self.fields: set[tuple[object, object]] = set()
        """Each secret with the name of its field or key. There it is one in any config, however short."""
        self.public: set[str] = set()
        """What a `Public` field has held. It is no secret, whatever its name or form."""
        self._patterns: dict[bool, tuple[int, re.Pattern[str]]] = {}

    def add(self, texts: Iterable[str]) -> None:
        unknown = (text for text in texts if text not in self.texts and text not in self.public)
        new = {text for text in unknown if not re.fullmatch(_NO_SECRET, text)}
        # A diff or a traceback puts something before each line of a key.
        lines = {line.strip() for text in new for line in text.splitlines() if len(line.strip()) >= LONG}
        self.texts.update(new | lines)

    def add_field(self, name: object, value: str | int) -> None:
        self.add([str(value)])
        if str(value) in self.texts:
            self.fields.add((name, value))

    def add_public(self, data: object) -> None:
        """Each text in the data. The environment or the command line may have been taken to say otherwise."""
        new = {text for text in walk(data) if isinstance(text, str)} - self.public
        if new:
            self.public.update(new, *map(credentials_in, new))
            self.texts -= self.public
            self.fields = {(name, value) for name, value in self.fields if value not in self.public}
            self._patterns = {}

    def add_surroundings(self) -> None:
        """The credentials on the command line and in the environment, which the program may copy anywhere."""
        for _, name, value in credential_flags(sys.argv):
            self.add_field(name, value)
        self.add(_credentials_among(tuple(os.environ.items())))

    def is_in_its_field(self, name: object, value: object) -> bool:
        return isinstance(value, (str, int)) and (name, value) in self.fields

    def masked(self, message: str) -> str:
        """A message without the known secrets, and without anything that looks like a credential."""
        return without_credentials(self._masked(message, with_short=True), but=self.public)

    def masked_inside(self, text: str) -> str:
        """A name or a setting without the long secrets."""
        return self._masked(text, with_short=False)

    def masked_data(self, data: Any, *, is_message: bool = True) -> Any:
        """Plain data without secrets. Among settings, a short one is masked only in its own field."""
        if isinstance(data, dict):
            return {self.masked_key(key): self._masked_entry(key, data[key], is_message) for key in data}
        if type(data) in (list, tuple):
            return type(data)(self.masked_data(item, is_message=is_message) for item in data)
        if not isinstance(data, str):
            return self.masked_settings(data)
        return without_credentials(self._masked(data, with_short=is_message), but=self.public)

    def masked_settings(self, data: Any) -> Any:
        """A config's plain data without the long secrets."""
        if not self.texts:
            return data
        if isinstance(data, dict):
            return {self.masked_key(key): self.masked_settings(item) for key, item in data.items()}
        if isinstance(data, list):
            return list(map(self.masked_settings, data))
        text = str(data) if type(data) is int and abs(data) < 2**1000 else data
        is_secret = isinstance(text, str) and self.masked_inside(text) != text
        return self.masked_inside(text) if is_secret else data

    def masked_key(self, key: Any) -> Any:
        """Plain words stay. A section is still called `postgres` if that is somebody's password too."""
        is_name = not isinstance(key, str) or (key.replace("_", "").isalpha() and key.islower())
        return key if is_name or not self.texts else self.masked_inside(key)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker learns the secrets of the configs. It has an environment of its own."""
        return _adopted, (list(self.fields),)

    def forget(self) -> None:
        self.texts = set()
        self.fields = set()
        self.public = set()
        self._patterns = {}

    def _masked_entry(self, key: object, value: object, is_message: bool) -> Any:
        is_secret_by_name = is_credential(key, value) and value not in self.public
        is_secret = is_secret_by_name or self.is_in_its_field(key, value)
        return MASK if is_secret else self.masked_data(value, is_message=is_message)

    def _masked(self, text: str, with_short: bool) -> str:
        if not self.texts:
            return text
        count, pattern = self._patterns.get(with_short, (0, None))
        if pattern is None or count != len(self.texts):
            texts = self.texts.copy()
            pattern = _pattern(texts, with_short)
            self._patterns[with_short] = len(texts), pattern
        return pattern.sub(MASK, text)


def _adopted(fields: list[tuple[object, str | int]]) -> KnownSecrets:
    for name, value in fields:
        SECRETS.add_field(name, value)
    return SECRETS


def credential_flags(argv: Sequence[str]) -> Iterator[tuple[int, str, str]]:
    """The position, name and value of each `--hf_token=abc`, `--hf-token abc` and `db.password=abc`."""
    for position, word in enumerate(argv):
        flag, equals, value = word.partition("=")
        name = flag.lstrip("-+").rpartition(".")[2].replace("-", "_")
        following = next(iter(argv[position + 1 :]), "--")
        if not names_credential(name) or (value if equals else following) in SECRETS.public:
            continue
        if equals and not re.fullmatch(_NO_SECRET, value):
            yield position, name, value
        elif not equals and flag.startswith("-") and not following.startswith("--"):
            yield position + 1, name, following


def logger_named(name: str) -> logging.Logger:
    """One of our loggers. Its lines have no secrets, whichever handlers they go to."""
    import logging  # Loading a config does not need it, and it is slow to import.

    logger = logging.getLogger(name)
    logger.addFilter(_mask_record)
    return logger


def _mask_record(record: logging.LogRecord) -> bool:
    message = record.getMessage()
    if (masked := SECRETS.masked(message)) != message:
        record.msg, record.args = masked, ()
    return True


def _pattern(texts: set[str], with_short: bool) -> re.Pattern[str]:
    # The longest go first, since one secret may start with another.
    ordered = sorted(texts, key=len, reverse=True)
    long = [re.escape(text) for text in ordered if len(text) >= LONG]
    short = [rf"(?<!\w){re.escape(text)}(?!\w)" for text in ordered if with_short and len(text) < LONG]
    return re.compile("|".join(long + short) or "(?!)")


SECRETS = KnownSecrets()
