"""Running Python in a process of its own."""

import os
import subprocess
import sys
import textwrap

# An example is run for what it logs, and optimising its machine code would take longer than running that.
QUICK_COMPILES = {"JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}


def sharing_compiles(folder):
    """Variables for processes that run one after another. JAX does not lock the files that it keeps there."""
    return QUICK_COMPILES | {
        "JAX_COMPILATION_CACHE_DIR": str(folder),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }


def run_python(folder, *arguments, env=None, check=True):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        check=False,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def run_script(folder, source, *arguments, **options):
    (folder / "script.py").write_text(textwrap.dedent(source), encoding="utf-8")
    return run_python(folder, "script.py", *arguments, **options)
