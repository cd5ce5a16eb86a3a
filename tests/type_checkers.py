"""What mypy and pyright say of a user's code."""

import fcntl
import sys
from pathlib import Path

from tests.scripts import run_python

CHECKERS = ["mypy", "pyright"]

_ROOT = Path(__file__).parents[1]
_CACHE = _ROOT / ".mypy_cache"


def type_errors(checker, folder, target):
    """The errors in the file or package `target`, which lies in `folder`."""
    done = _mypy(folder, target) if checker == "mypy" else _pyright(folder, target)
    errors = [line for line in done.stdout.splitlines() if "error:" in line]
    assert done.returncode == bool(errors), done.stdout + done.stderr
    return [line for line in errors if not line.startswith(("cfgutil/", f"{_ROOT}/cfgutil/"))]


def _mypy(folder, target):
    """With the project's strict settings, the cache of `make lint` spares it reading JAX and the package."""
    options = [f"--config-file={_ROOT}/pyproject.toml", f"--cache-dir={_CACHE}"]
    _CACHE.mkdir(exist_ok=True)
    with open(_CACHE / "tests.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return run_python(folder, "-m", "mypy", *options, target, env={"MYPYPATH": str(_ROOT)}, check=False)


def _pyright(folder, target):
    # The variable keeps pyright's launcher from asking the registry for a newer version.
    variables = {"PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}
    arguments = ["-m", "pyright", "--pythonpath", sys.executable, target]
    return run_python(folder, *arguments, env=variables, check=False)
