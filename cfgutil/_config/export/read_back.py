"""Reading back a file or flags that were just written, to say what will not come back as it was."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from cfgutil._config.engine.build.post_init import may_alter_fields
from cfgutil._config.engine.build.trouble import Goal
from cfgutil._config.engine.report import Report
from cfgutil._config.export.diff import differences
from cfgutil._config.export.views import Faithful, dumped, flattened
from cfgutil._config.road import travel
from cfgutil._config.sources.files import read_record
from cfgutil._config.sources.layers import Layer
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.errors import ConfigError, Problem, warn
from cfgutil._schema.given import ABSENT, NOWHERE, Given, Kept, Keys, patch_at
from cfgutil._schema.nodes.node import Hidden
from cfgutil._schema.nodes.sections import Fields
from cfgutil._schema.schema import Default
from cfgutil._schema.syntax import paths
from cfgutil._support.text import shown

_MOST_TOLD = 5


def warn_if_file_differs(cfg: object, name: str, text: str) -> None:
    """`cfg` has been saved as `text`."""
    is_typed = is_config_class(type(cfg))
    try:
        files = read_record(name, text, references=is_typed)
    except ConfigError as error:
        return _tell({problem.path: problem.message for problem in error.problems}, name)
    if is_typed:
        return warn_if_different(cfg, (), [Layer(files.mappings, files.has_references)], name)
    view = _Observed()
    before = flattened(view.plain(dumped(cfg)))
    changes = differences(before, flattened(files.plain()))
    lost = {path: pair for path, pair in changes.items() if path in before}
    return _tell(view.reasons(lost, name), name)


def warn_if_different(cfg: object, default: Sequence[Given], layers: Sequence[Layer], source: str) -> None:
    """The `layers`, which were made from `cfg`, should give it again on top of `default`."""
    dump, view, report = dumped(cfg), _Observed(), Report()
    before = flattened(view.plain(dump))
    # Constructing a class may have effects of its own, so it is done only if it can change a value.
    goal: Goal = "config" if view.may_alter else "stand-in"
    again = travel(dump.section, default, [*layers, Layer(view.secrets)], report, goal).config
    refused = {paths.join(note.keys): note.message for note in report.notes if note.is_fatal(strict=True)}
    if refused:
        return _tell(refused, source)
    changes = differences(before, flattened(_Observed().plain(dumped(again))))
    changed = flattened(_WithoutLooseDefaults().plain(dump)) if changes else {}
    lost = {path: pair for path, pair in changes.items() if path in changed}
    return _tell(view.reasons(lost, source), source)


def _tell(reasons: dict[str, str], source: str) -> None:
    for path, reason in list(reasons.items())[:_MOST_TOLD]:
        warn(str(Problem(path, f"will not load back: {reason}", source)))


class _Observed(Faithful):
    """A saved view that notes the secrets, which loading needs again, and the classes that it meets."""

    def __init__(self) -> None:
        super().__init__()
        self.secrets: list[Given] = []
        self.may_alter = False
        self._odd_keys: list[str] = []

    def reasons(self, changes: dict[str, tuple[Any, Any]], source: str) -> dict[str, str]:
        cause = "the class's own code changes it again" if self.may_alter else "its annotation reads it so"
        odd_keys = self._odd_keys if source.lower().endswith(".json") else []
        reasons = {}
        for path, (_, new) in changes.items():
            key = next(filter(path.startswith, odd_keys), None)
            if key:
                reasons[key] = "JSON turns this key into text; save as YAML, or declare the type of the keys"
            else:
                reasons[path] = f"it comes back as {shown(new)}, since {cause}"
        return reasons

    def section(self, data: Fields, keys: Keys, default: Default | None) -> dict[str, Any]:
        self.may_alter |= may_alter_fields(data.schema) or bool(keys and data.schema.from_dict)
        known = len(self.secrets)
        result = super().section(data, keys, default)
        if not data.is_typed:  # No path leads into an instance under `Any`, and a dict needs no secret.
            del self.secrets[known:]
        return result

    def entry(self, data: Any, keys: Keys, default: Default | None) -> Any:
        if isinstance(data, Hidden):
            self.secrets.append(patch_at(keys, Kept(data.value, NOWHERE)))
        if not isinstance(keys[-1], str):
            self._odd_keys.append(paths.join(keys))
        return super().entry(data, keys, default)


class _WithoutLooseDefaults(Faithful):
    """A default need not fit its annotation. It comes back as the annotation has it, which is no loss."""

    as_is = frozenset()

    def entry(self, data: Any, keys: Keys, default: Default | None) -> Any:
        is_loose = default and not isinstance(data, Fields) and not default.field.node.holds(default.get())
        if is_loose and self.is_default(data, keys, default):
            return ABSENT
        return super().entry(data, keys, default)
