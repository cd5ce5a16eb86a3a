"""The docstring of a `Builds` class. Help and JSON Schema find the docs of the target's parameters there."""

from __future__ import annotations

import dataclasses
import inspect
import re
from typing import Any

from cfgutil._config.builds.fields import is_from_target
from cfgutil._config.builds.target import Target
from cfgutil._schema.field_docs import docs_in, docstring_entries, summary_of


class Docstring:
    """Stands as `__doc__`. The text is made only when somebody reads it, since that may parse source code."""

    def __init__(self, own: str | None, target: Target | None) -> None:
        self._own = inspect.cleandoc(own or "")
        self._target = target

    def __get__(self, instance: object, cls: type) -> str | None:
        if self._target is None:
            return self._own or None
        source = self._target.source
        introduction = self._own or (_plain(summary_of(source)) if hasattr(source, "__name__") else "")
        docs = _parameter_docs(source)
        names = [
            field.name for field in dataclasses.fields(cls) if not _is_documented_in_base(cls, field.name)
        ]
        entries = [f"  {name}: {_plain(docs[name])}" for name in names if docs.get(name)]
        paragraphs = [introduction or f"Builds {self._target.name}."]
        if entries:
            paragraphs.append("\n".join(["Attributes:", *entries]))
        return "\n\n".join(paragraphs)


def _parameter_docs(source: Any) -> dict[str, str]:
    if not isinstance(source, type):
        return docstring_entries(inspect.getdoc(source) or "")
    docs: dict[str, str] = {}
    for base in reversed(source.__mro__[:-1]):
        init = inspect.cleandoc(getattr(vars(base).get("__init__"), "__doc__", None) or "")
        for found in (docs_in(base), docstring_entries(init)):
            docs |= {name: doc for name, doc in found.items() if doc}
    return docs


def _is_documented_in_base(cls: type, name: str) -> bool:
    """What a base's body says of a field comes before what the target says."""
    for base in cls.__mro__[1:]:
        field = vars(base).get("__dataclass_fields__", {}).get(name)
        if field and not is_from_target(field) and docs_in(base).get(name):
            return True
    return False


def _plain(doc: str) -> str:
    """On one line, and without Sphinx's roles and links."""
    doc = re.sub(r"`([^`<>]+?)\s*<http[^`<>]*>`_+", r"\1", " ".join(doc.split()))
    return re.sub(r":\w+:`~?([^`]*)`", r"`\1`", doc).replace("``", "`")
