"""Writing config.yaml as a run opens, or refusing a config that is not the run's."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from cfgutil._config.export import compare, save
from cfgutil._config.export.views import is_under
from cfgutil._config.sources.files import read_record
from cfgutil._folders import Folder
from cfgutil._run.store import saved_config
from cfgutil._run.store.saved_config import CONFIG
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import printable

MayChange = bool | Iterable[str]
"""Whether a restart may have another config, or the paths at which it may."""


class Plan(NamedTuple):
    files: dict[str, bytes]
    """What to write, in order."""
    kept: str | None = None
    """The name under which the earlier config is kept."""
    news: str | None = None
    """What to tell the user once that is done."""


def plan(folder: Folder, config: Any, may_differ: MayChange, *, is_restart: bool) -> Plan:
    """How to write config.yaml. Another text that was there is kept under a new name."""
    may_differ = _checked(may_differ, config)
    text = save.to_yaml(config).encode()
    earlier = folder.read(CONFIG) if folder.has(CONFIG) else None
    if earlier is None or earlier == text:
        return Plan({CONFIG: text} if earlier is None else {})
    # If no run was here before, the user wrote the file.
    is_another = not is_restart or _differs(folder, config, may_differ)
    kept = folder.free_name("config.{}.yaml")
    news = f"The earlier {CONFIG} in {printable(str(folder))} is kept as {kept}"
    earlier = _without_secrets(earlier) if is_restart else earlier
    return Plan({kept: earlier, CONFIG: text}, kept, news if is_another else None)


def check(folder: Folder, config: Any, may_differ: MayChange) -> None:
    """Refuse what `plan` would."""
    may_differ = _checked(may_differ, config)
    if folder.has(CONFIG):
        _differs(folder, config, may_differ)


def _without_secrets(saved: bytes) -> bytes:
    """An earlier attempt may not have known a value for a secret. A file that has none stays as it is."""
    try:
        data = read_record(CONFIG, saved.decode(), references=False).plain()
    except ValueError:
        return saved
    return saved if SECRETS.masked_settings(data) == data else save.to_yaml(data).encode()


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
