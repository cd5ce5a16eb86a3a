"""Loading a file or flags that are about to be handed out. If the config would not come back, that raises."""

from __future__ import annotations

from collections.abc import Sequence

from cfgutil._config.engine.data import Source
from cfgutil._config.export.contents import Contents, is_default
from cfgutil._config.export.diff import Changes, diff_of
from cfgutil._config.export.leaves import Leaf, leaves_of
from cfgutil._config.export.views import Index
from cfgutil._config.report import problem_of
from cfgutil._config.sources.files import read_record
from cfgutil._config.stages import Loaded, layer_of
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.compile import root_of
from cfgutil._schema.errors import ConfigError, Problem
from cfgutil._schema.given import ABSENT, Kept, patch_at
from cfgutil._schema.nodes.sections import Fields
from cfgutil._schema.syntax import paths
from cfgutil._support.text import shown


def check_file(cfg: object, name: str, text: str) -> None:
    """`cfg` is about to be saved as `text`."""
    is_typed = is_config_class(type(cfg))
    try:
        files = read_record(name, text, references=is_typed)
    except ConfigError as error:
        return _refuse(cfg, {problem.path: problem.message for problem in error.problems}, name)
    if is_typed:
        return check_sources(cfg, ABSENT, files.sources, name)
    before = Contents(leaves_of(cfg))
    return _refuse(cfg, _reasons(_lost(before, leaves_of(files.plain())), before.leaves, name), name)


def check_sources(cfg: object, base: object, sources: Sequence[Source], name: str) -> None:
    """The `sources`, which were made from `cfg`, must give it again on top of `base`."""
    root, before = root_of(cfg), Contents(leaves_of(cfg))
    layers = [layer_of(root, source) for source in (*sources, *_secrets(before))]
    again = Loaded(root, base, layers)
    problems = (problem_of(each, again.merged.top, []) for each in again.findings if each.is_fatal())
    refused = {problem.path: problem.message for problem in problems}
    _refuse(cfg, refused or _reasons(_lost(before, leaves_of(again.config)), before.leaves, name), name)
    init_vars = {leaf.path: leaf.identity for leaf in before.leaves if leaf.data is ABSENT and leaf.counts}
    if init_vars:
        from cfgutil._config.init_vars import lost_init_vars

        lost = lost_init_vars(init_vars, lambda: Loaded(root, base, layers).config)
        _refuse(cfg, dict.fromkeys(map(paths.join, lost), "an InitVar is not written; make it a field"), name)


def _secrets(before: Contents) -> list[Source]:
    """What loading needs again. No path leads into an instance under `Any`, and a dict needs no secret."""
    hidden = (leaf for leaf in before.leaves if leaf.is_secret and (not leaf.holder or leaf.holder.is_typed))
    patches = [patch_at(leaf.keys, Kept(leaf.data.value)) for leaf in hidden]
    patches += [patch_at(leaf.keys, leaf.data) for leaf in before.missing]
    return [Source("python", "", patch) for patch in patches]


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


def _reasons(changes: Changes, found: list[Leaf], name: str) -> dict[str, str]:
    reasons = {}
    for leaf in (leaf for leaf in found if leaf.path in changes):
        odd = [depth for depth, key in enumerate(leaf.keys, 1) if not isinstance(key, (str, Index))]
        schemas = [holder.default.schema for holder in leaf.holders()]
        start = f"it comes back as {shown(changes[leaf.path][1])}"
        if odd and name.lower().endswith(".json"):
            path = paths.join(leaf.keys[: odd[0]])
            reasons[path] = "JSON turns this key into text; save as YAML, or declare the type of the keys"
        elif any(schema.kind.runs_code or schema.from_dict for schema in schemas):
            cause = "the class's own code changes it again"
            reasons[leaf.path] = f"{start}, since {cause}; put the result in a field with init=False"
        else:
            reasons[leaf.path] = f"{start}, since its annotation reads it so; make the two agree"
    return reasons


def _refuse(cfg: object, reasons: dict[str, str], name: str) -> None:
    problems = [Problem(path, f"would not load back: {reason}", name) for path, reason in reasons.items()]
    if problems:
        raise ConfigError(type(cfg).__name__, problems)
