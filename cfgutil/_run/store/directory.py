"""Opening a run's directory for writing: a first attempt, or one that continues an earlier one."""

import contextlib
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cfgutil._console.logs import inform
from cfgutil._run.store import lock, run_info, saved_config
from cfgutil._run.store.metrics_file import MetricsFile
from cfgutil._run.store.saved_config import CONFIG
from cfgutil._support.atomic import write_atomically

_KEPT_OF_AN_ATTEMPT = ("status", "error", "started", "ended", "command", "git", "versions", "machine")

MayChange = bool | Iterable[str]
"""Whether a restart may have another config, or the paths at which it may."""


class Directory:
    """A locked directory whose status is running, until `end`."""

    def __init__(
        self, path: Path, config: Any, about: dict[str, Any], *, allow_config_change: MayChange
    ) -> None:
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as files:
            files.enter_context(lock.acquire(path))
            earlier = run_info.read(path) if (path / run_info.FILE).exists() else None
            kept_config = self._write_config(config, earlier is not None, allow_config_change)
            self.metrics = files.enter_context(contextlib.closing(MetricsFile(path)))
            self._info = {
                "format": run_info.FORMAT,
                "status": "running",
                "started": run_info.now(),
                "ended": None,
                **about,
                **run_info.surroundings(),
                "earlier_attempts": self._attempts(earlier, kept_config) if earlier else [],
            }
            run_info.write(path, self._info)
            self._files = files.pop_all()
        if earlier:
            message = f"Continuing the run in {path}"
            if self.metrics.last_step is not None:
                message += f", which last logged step {self.metrics.last_step}"
            inform(message)

    def note_accelerators(self) -> None:
        """Record JAX's devices as soon as they are known.

        JAX often starts after the run does. This cannot wait for `end`, which a killed run never reaches.
        """
        machine: Any = self._info["machine"]
        if machine["accelerators"] is not None:
            return
        machine["accelerators"] = run_info.accelerators()
        if machine["accelerators"] is not None:
            run_info.write(self.path, self._info)

    def end(self, error: str | None) -> None:
        outcome = {"status": "finished"} if error is None else {"status": "failed", "error": error}
        run_info.write(self.path, self._info | outcome | {"ended": run_info.now()})

    def release(self) -> None:
        self._files.close()

    def _write_config(self, config: Any, is_restart: bool, may_differ: MayChange) -> str | None:
        """Write config.yaml. If a different one was there, keep it under a new name, and return that."""
        if config is None:
            return None
        from cfgutil._config.export import compare, save

        path = self.path / CONFIG
        if isinstance(may_differ, Iterable):
            given = [may_differ] if isinstance(may_differ, str) else may_differ
            may_differ = compare.checked_paths(config, given, "allow_config_change")
        text = save.to_yaml(config)
        kept = None
        is_other_text = path.exists() and path.read_bytes() != text.encode()
        # If no run was here before, the user wrote the file. It may hold comments, so it is always kept.
        if is_other_text and (not is_restart or _differs(self.path, config, may_differ)):
            names = (f"config.{number}.yaml" for number in itertools.count(1))
            kept = next(name for name in names if not (self.path / name).exists())
            write_atomically(self.path / kept, path.read_bytes())
            inform(f"The earlier {CONFIG} in {self.path} is kept as {kept}")
        write_atomically(path, text)
        return kept

    def _attempts(self, earlier: dict[str, Any], kept_config: str | None) -> list[dict[str, Any]]:
        last = {key: earlier[key] for key in _KEPT_OF_AN_ATTEMPT if key in earlier}
        if last["status"] == "running":
            last["status"] = "interrupted"
        if kept_config:
            last["config"] = kept_config
        # After a power cut the file may be shorter than an earlier attempt left it.
        size = self.metrics.size_at_start
        return [
            attempt | {"metrics_end": min(attempt.get("metrics_end", size), size)}
            for attempt in (*earlier["earlier_attempts"], last)
        ]


def _differs(folder: Path, config: Any, may_differ: MayChange) -> bool:
    from cfgutil._config.export.compare import is_under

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
            "\n  ".join([f"{folder} holds a run with another config:", *refused])
            + f"\nChoose another directory, or {advice} to continue this run."
        )
    return bool(changes)
