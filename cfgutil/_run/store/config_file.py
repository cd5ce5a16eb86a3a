"""Writing config.yaml as a run opens, or refusing a config that is not the run's."""

from collections.abc import Iterable
from typing import Any

from cfgutil._config.export import compare, save
from cfgutil._config.export.views import is_under
from cfgutil._console.logs import inform
from cfgutil._folders import Folder
from cfgutil._run.store import saved_config
from cfgutil._run.store.saved_config import CONFIG
from cfgutil._support.text import printable

MayChange = bool | Iterable[str]
"""Whether a restart may have another config, or the paths at which it may."""


def write(folder: Folder, config: Any, may_differ: MayChange, *, is_restart: bool) -> str | None:
    """Write config.yaml. If a different one was there, keep it under a new name, and return that."""
    may_differ = _checked(may_differ, config)
    text = save.to_yaml(config).encode()
    earlier = folder.read(CONFIG) if folder.has(CONFIG) else None
    if earlier == text:
        return None
    kept = None
    # If no run was here before, the user wrote the file. It may hold comments, so it is always kept.
    if earlier is not None and (not is_restart or _differs(folder, config, may_differ)):
        kept = folder.free_name("config.{}.yaml")
        folder.write(kept, earlier)
        inform(f"The earlier {CONFIG} in {printable(str(folder))} is kept as {kept}")
    folder.write(CONFIG, text)
    return kept


def check(folder: Folder, config: Any, may_differ: MayChange) -> None:
    """Refuse what `write` would, and change nothing."""
    may_differ = _checked(may_differ, config)
    if folder.has(CONFIG):
        _differs(folder, config, may_differ)


def _checked(may_differ: MayChange, config: Any) -> MayChange:
    if not isinstance(may_differ, Iterable):
        return may_differ
    given = [may_differ] if isinstance(may_differ, str) else may_differ
    return compare.checked_paths(config, given, "allow_config_change")


def _differs(folder: Folder, config: Any, may_differ: MayChange) -> bool:
    try:
        found = saved_config.changes(folder, config)
        changes = {path: f"{path}: {old!r} -> {new!r}" for path, (old, new) in found.items()}
    except ValueError as error:
        changes = {"": f"its {CONFIG} cannot be read: {error}"}
    if isinstance(may_differ, Iterable):
        refused = [line for path, line in changes.items() if not is_under(path, may_differ)]
        advice = "add those paths to allow_config_change"
    else:
        refused = [] if may_differ else list(changes.values())
        advice = "pass allow_config_change=True"
    if refused:
        raise ValueError(
            "\n  ".join(map(printable, [f"{folder} holds a run with another config:", *refused]))
            + f"\nChoose another directory, or {advice} to continue this run."
        )
    return bool(changes)
