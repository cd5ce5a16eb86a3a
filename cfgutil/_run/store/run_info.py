"""run_info.json: how a run stands, and what is needed to repeat it."""

import datetime
import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import cfgutil
from cfgutil._support import jax_backend
from cfgutil._support.atomic import write_atomically
from cfgutil._support.text import MASK

FILE = "run_info.json"
FORMAT = 1

_VARIABLE_PREFIXES = ("JAX_", "XLA_", "TF_", "CUDA_")
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)


def read(directory: Path) -> dict[str, Any]:
    path = directory / FILE
    try:
        info = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    match info:
        case {"format": int(newer)} if newer > FORMAT:
            raise ValueError(
                f"{path} is in format {newer}, and this cfgutil knows formats up to {FORMAT}; upgrade cfgutil"
            )
        case {"format": 1, "status": str()} if _are_attempts(info.setdefault("earlier_attempts", [])):
            return dict(info)
    raise ValueError(f"{path} is damaged: it is not the record of a run")


def _are_attempts(attempts: Any) -> bool:
    return isinstance(attempts, list) and all(
        isinstance(attempt, dict) and type(attempt.get("metrics_end")) is int for attempt in attempts
    )


def write(directory: Path, info: dict[str, Any]) -> None:
    write_atomically(directory / FILE, json.dumps(info, indent=2, default=str) + "\n")


def now() -> str:
    return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def surroundings() -> dict[str, Any]:
    return {"git": git(), "versions": versions(), "machine": machine(), "environment": environment()}


def versions() -> dict[str, str | None]:
    """A package that is not installed has the version None. None of them is imported."""
    packages = {name: _version(name) for name in ("jax", "jaxlib", "flax")}
    return {"python": platform.python_version(), **packages, "cfgutil": cfgutil.__version__}


def _version(package: str) -> str | None:
    import importlib.metadata

    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def machine() -> dict[str, Any]:
    return {
        "host": platform.node(),
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
        "cpu": {"model": _cpu_model(), "count": os.cpu_count()},
        "memory_bytes": _memory_bytes(),
        "accelerators": accelerators(),
    }


def _cpu_model() -> str:
    try:
        found = re.search(r"^model name\s*:\s*(.+)", Path("/proc/cpuinfo").read_text("utf-8"), re.MULTILINE)
    except OSError:
        found = None
    return found[1] if found else platform.machine()


def _memory_bytes() -> int | None:
    try:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, ValueError, OSError):
        return None


def accelerators() -> dict[str, Any] | None:
    """JAX's devices, or None until it has started: to start it would break `jax.distributed.initialize`."""
    if not jax_backend.has_started():
        return None
    jax = sys.modules["jax"]
    devices = jax.devices()
    return {
        "platform": devices[0].platform,
        "kind": devices[0].device_kind,
        "count": len(devices),
        "processes": jax.process_count(),
    }


def environment() -> dict[str, str]:
    return {
        name: MASK if _SECRET_NAME.search(name) else value
        for name, value in sorted(os.environ.items())
        if name.startswith(_VARIABLE_PREFIXES)
    }


def git() -> dict[str, Any] | None:
    """The state of the repository that holds the program, or else of the working directory's."""
    program = getattr(sys.modules.get("__main__"), "__file__", None)
    state = None
    if program is not None and not _is_installed(program):
        state = _git_state(os.path.dirname(program) or ".")
    return state or _git_state(".")


def _is_installed(program: str) -> bool:
    return "-packages" in program or program.startswith(f"{sys.prefix}/bin/")


def _git_state(folder: str) -> dict[str, Any] | None:
    # Untracked files do not count, or a run's own directory would make its repository dirty.
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]
    try:
        status = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=10, check=True
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    commit = re.search(rb"^# branch\.oid ([0-9a-f]+)$", status, re.MULTILINE)
    dirty = any(not line.startswith(b"#") for line in status.splitlines())
    return {"commit": commit[1].decode() if commit else None, "dirty": dirty}
