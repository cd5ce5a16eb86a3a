"""What is needed to repeat a run: its code, packages, machine and environment."""

import contextlib
import contextvars
import copy
import functools
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cfgutil
from cfgutil._support import jax_backend
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import MASK

MOST_DIFF_BYTES = 1 << 20

_VARIABLE_PREFIXES = ("JAX_", "XLA_", "TF_", "CUDA_")
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)


_shared: contextvars.ContextVar[dict[str, Any]] = contextvars.ContextVar("shared")


def describe() -> dict[str, Any]:
    code = _shared.get({})
    if not code:
        code.update(git=git(), versions=versions())
    return {**copy.deepcopy(code), "machine": machine(), "environment": environment()}


@contextlib.contextmanager
def sharing(code: dict[str, Any]) -> Iterator[None]:
    """Runs that are opened with the same dict, at first empty, ask for git's state and the versions once."""
    token = _shared.set(code)
    try:
        yield
    finally:
        _shared.reset(token)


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


@functools.cache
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
        name: MASK if _SECRET_NAME.search(name) else SECRETS.masked(value)
        for name, value in sorted(os.environ.items())
        if name.startswith(_VARIABLE_PREFIXES)
    }


def git() -> dict[str, Any] | None:
    """The state of the repository that holds the program, or else of the working directory's."""
    # Untracked files do not count, or a run's own directory would make its repository dirty.
    status = _ask_git("status", "--porcelain=v2", "--branch", "--untracked-files=no")
    if status is None:
        return None
    commit = re.search(rb"^# branch\.oid ([0-9a-f]+)$", status, re.MULTILINE)
    dirty = any(not line.startswith(b"#") for line in status.splitlines())
    return {"commit": commit[1].decode() if commit else None, "dirty": dirty}


def git_diff(commit: str) -> bytes | None:
    """How the tracked files differ from `commit`, as `git apply` reads it whatever the user's settings."""
    plain = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-relative")
    diff = _ask_git("diff", *plain, "--src-prefix=a/", "--dst-prefix=b/", commit, "--")
    if diff is None:
        return None
    return SECRETS.masked_inside(diff.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _ask_git(*arguments: str) -> bytes | None:
    program = getattr(sys.modules.get("__main__"), "__file__", None)
    folders = ["."] if program is None or _is_installed(program) else [os.path.dirname(program) or ".", "."]
    command = ["git", "--no-optional-locks", *arguments]
    for folder in folders:
        try:
            return subprocess.run(
                command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=10, check=True
            ).stdout
        except (OSError, subprocess.SubprocessError):
            continue
    return None


def _is_installed(program: str) -> bool:
    return "-packages" in program or program.startswith(f"{sys.prefix}/bin/")
