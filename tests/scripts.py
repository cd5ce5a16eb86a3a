"""Running Python in a process of its own."""

import os
import subprocess
import sys
import textwrap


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
