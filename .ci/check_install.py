"""Install cfgutil as users do, each time in a clean environment outside the checkout, and use it there.

    python .ci/check_install.py [CHECK ...]

The checks are wheel, sdist, git (which installs the last commit), lowest, and the name of each extra. All of
them run by default. The environments get the Python that runs this script. It needs uv.
"""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = list(PROJECT["optional-dependencies"])
CHECKS = ["wheel", "sdist", "git", "lowest", *EXTRAS]
UV = shutil.which("uv", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))


def main(wanted):
    if unknown := [name for name in wanted if name not in CHECKS]:
        sys.exit(f"unknown check {unknown[0]}; choose from {', '.join(CHECKS)}")
    if UV is None:
        sys.exit("uv is not installed: pip install uv")
    with tempfile.TemporaryDirectory(prefix="cfgutil-install-") as scratch:
        wheel, sdist = build(Path(scratch, "dist"))
        passed = [check(name, requirements(name, wheel, sdist)) for name in wanted or CHECKS]
    sys.exit(not all(passed))


def build(folder):
    subprocess.run(
        [UV, "build", "--quiet", "--python", sys.executable, "--out-dir", folder, ROOT], check=True
    )
    [wheel], [sdist] = folder.glob("*.whl"), folder.glob("*.tar.gz")
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = (path for path in (ROOT / "cfgutil").rglob("*") if path.is_file() and path.suffix != ".pyc")
    if odd := shipped ^ {path.relative_to(ROOT).as_posix() for path in files}:
        sys.exit(f"the wheel and the package's folder differ in {', '.join(sorted(odd))}")
    with tarfile.open(sdist) as archive:
        if not any(name.endswith("/LICENSE") for name in archive.getnames()):
            sys.exit("the sdist has no LICENSE")
    return wheel, sdist


def requirements(name, wheel, sdist):
    if name in EXTRAS:
        return [f"cfgutil[{name}] @ {wheel.as_uri()}"]
    return {
        "wheel": [wheel],
        "sdist": [sdist],
        "git": [f"cfgutil @ git+{ROOT.as_uri()}"],
        # Only what is asked for directly is held down; each dependency is named to make it so.
        "lowest": ["--resolution=lowest-direct", wheel, *PROJECT["dependencies"]],
    }[name]


def check(name, to_install):
    """Install and use the package, and say how it went."""
    start = time.monotonic()
    with tempfile.TemporaryDirectory(prefix=f"cfgutil-{name}-") as folder:
        python = Path(folder, "venv", "bin", "python")
        script = shutil.copy(ROOT / ".ci" / "use_installed.py", folder)
        for command in (
            [UV, "venv", "--python", sys.executable, "venv"],
            [UV, "pip", "install", "--python", python, *to_install],
            [python, "-I", script, name if name in EXTRAS else "required"],
        ):
            step = subprocess.run(
                command, cwd=folder, capture_output=True, text=True, timeout=900, check=False
            )
            if step.returncode:
                print(
                    f"{name:<12}FAILED  {' '.join(map(str, command))}\n{step.stdout}{step.stderr}", flush=True
                )
                return False
    print(f"{name:<12}ok {time.monotonic() - start:4.0f} s   {step.stdout.splitlines()[-1]}", flush=True)
    return True


if __name__ == "__main__":
    main(sys.argv[1:])
