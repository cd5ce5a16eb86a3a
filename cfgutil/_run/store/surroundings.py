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
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cfgutil
from cfgutil._code.version import Code, home, of_this_process
from cfgutil._run.store.patches import without_secrets
from cfgutil._support import jax_backend, slurm
from cfgutil._support.context import setting
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import MASK

MOST_DIFF_BYTES = 1 << 20

_VARIABLE_PREFIXES = ("JAX_", "XLA_", "TF_", "CUDA_")
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)


class Provenance:
    """Which code the runs of a program have. Each fact is looked up once, when it is first asked for."""

    def __init__(self, code: Callable[[], Code] = of_this_process) -> None:
        self.code = code

    @functools.cached_property
    def git(self) -> dict[str, Any] | None:
        """The state of the repository that holds the program, or else of the working directory's."""
        # Untracked files do not count, or a run's own directory would make its repository dirty.
        status = _ask_git("status", "--porcelain=v2", "--branch", "--untracked-files=no")
        if status is None:
            return None
        commit = re.search(rb"^# branch\.oid ([0-9a-f]+)$", status, re.MULTILINE)
        dirty = any(not line.startswith(b"#") for line in status.splitlines())
        return {"commit": commit[1].decode() if commit else None, "dirty": dirty}

    @functools.cached_property
    def diff(self) -> bytes | None:
        """How the tracked files differ from the commit, as `git apply` reads it whatever git's settings."""
        if self.git is None or self.git["commit"] is None:
            return None
        plain = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-relative")
        diff = _ask_git("diff", *plain, "--src-prefix=a/", "--dst-prefix=b/", self.git["commit"], "--")
        if diff is None:
            return None
        return without_secrets(diff.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    @functools.cached_property
    def versions(self) -> dict[str, str | None]:
        return versions()

    def ask_git(self, *, with_diff: bool) -> None:
        """Do that now, for runs that will start later, in a copy of the code."""
        _ = self.git, with_diff and self.diff

    def describe(self) -> dict[str, Any]:
        """The fields of an attempt's record that say where it runs."""
        code = {"git": copy.copy(self.git), "code": self.code().stored(), "versions": self.versions}
        return code | {"machine": machine(), "environment": environment(), "slurm": slurm.this_job()}


_shared: contextvars.ContextVar[Provenance] = contextvars.ContextVar("provenance")


def sharing(provenance: Provenance) -> contextlib.AbstractContextManager[None]:
    """Runs that are opened in this block have that provenance."""
    return setting(_shared, provenance)


def provenance() -> Provenance:
    return _shared.get(None) or Provenance()


def versions() -> dict[str, str | None]:
    """A package that is not installed has the version None. None of them is imported."""
    packages = {name: _version(name) for name in ("jax", "jaxlib", "flax")}
    return {"python": platform.python_version(), **packages, "cfgutil": cfgutil.__version__}


@functools.cache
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
    names = sorted(name for name in os.environ if name.startswith(_VARIABLE_PREFIXES))
    return {name: MASK if _SECRET_NAME.search(name) else SECRETS.masked(os.environ[name]) for name in names}


def _ask_git(*arguments: str) -> bytes | None:
    command = ["git", "--no-optional-locks", *arguments]
    for folder in (home(), os.curdir):
        try:
            return subprocess.run(
                command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=10, check=True
            ).stdout
        except (OSError, subprocess.SubprocessError):
            continue
    return None
