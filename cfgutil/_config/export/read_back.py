"""Reading back a file or flags that were just written, to say what will not come back as it was."""

from __future__ import annotations

from collections.abc import Sequence

from cfgutil._config.engine.build.post_init import may_alter_fields
from cfgutil._config.engine.build.trouble import Goal
from cfgutil._config.engine.report import Report
from cfgutil._config.export.contents import Contents, is_default
from cfgutil._config.export.diff import Changes, diff_of
from cfgutil._config.export.leaves import Leaf, leaves_of
from cfgutil._config.export.views import Index
from cfgutil._config.road import travel
from cfgutil._config.sources.files import read_record
from cfgutil._config.sources.layers import Layer
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.compile import root_of
from cfgutil._schema.errors import ConfigError, Problem, warn
from cfgutil._schema.given import NOWHERE, Given, Kept, patch_at
from cfgutil._schema.nodes.sections import Fields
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
    before = Contents(leaves_of(cfg))
    changes = _lost(before, leaves_of(files.plain()))
    return _tell(_reasons(changes, before.leaves, name), name)


def warn_if_different(cfg: object, default: Sequence[Given], layers: Sequence[Layer], source: str) -> None:
    """The `layers`, which were made from `cfg`, should give it again on top of `default`."""
    before, report = Contents(leaves_of(cfg)), Report()
    # Constructing a class may have effects of its own, so it is done only if it can change a value.
    goal: Goal = "config" if _may_alter(before.leaves) else "stand-in"
    again = travel(root_of(cfg), default, [*layers, Layer(_secrets(before))], report, goal).config
    refused = {paths.join(note.keys): note.message for note in report.notes if note.is_fatal(strict=True)}
    return _tell(refused or _reasons(_lost(before, leaves_of(again)), before.leaves, source), source)


def _secrets(before: Contents) -> list[Given]:
    """What loading needs again. No path leads into an instance under `Any`, and a dict needs no secret."""
    hidden = (leaf for leaf in before.leaves if leaf.is_secret and (not leaf.holder or leaf.holder.is_typed))
    secrets = [patch_at(leaf.keys, Kept(leaf.data.value, NOWHERE)) for leaf in hidden]
    return secrets + [patch_at(leaf.keys, Given(leaf.data, NOWHERE)) for leaf in before.missing]


def _lost(before: Contents, after: list[Leaf]) -> Changes:
    written = {
        leaf.path: leaf for leaf in before.leaves if not (leaf.is_left_out or before.omitted_with(leaf))
    }
    changes = diff_of(before.leaves, after).items()
    return {path: pair for path, pair in changes if path in written and not _is_loose_default(written[path])}


def _is_loose_default(leaf: Leaf) -> bool:
    """A default need not fit its annotation. It comes back as the annotation has it, which is no loss."""
    loose = (each for each in leaf.holders() if not each.default.field.node.holds(each.default.get()))
    return any(not isinstance(each.data, Fields) and is_default(each) for each in loose)


def _may_alter(found: list[Leaf]) -> bool:
    schemas = {(each.default.schema, len(each.keys) > 1) for leaf in found for each in leaf.holders()}
    return any(may_alter_fields(schema) or (is_nested and schema.from_dict) for schema, is_nested in schemas)


def _reasons(changes: Changes, found: list[Leaf], source: str) -> dict[str, str]:
    reasons = {}
    for leaf in (leaf for leaf in found if leaf.path in changes):
        odd = [depth for depth, key in enumerate(leaf.keys, 1) if not isinstance(key, (str, Index))]
        if odd and source.lower().endswith(".json"):
            path = paths.join(leaf.keys[: odd[0]])
            reasons[path] = "JSON turns this key into text; save as YAML, or declare the type of the keys"
        else:
            cause = (
                "the class's own code changes it again" if _may_alter(found) else "its annotation reads it so"
            )
            reasons[leaf.path] = f"it comes back as {shown(changes[leaf.path][1])}, since {cause}"
    return reasons


def _tell(reasons: dict[str, str], source: str) -> None:
    for path, reason in list(reasons.items())[:_MOST_TOLD]:
        warn(str(Problem(path, f"will not load back: {reason}", source)))
