"""What it costs a run to find its code's version, in a project of 200 files, with JAX imported.

python -m benchmarks.code_version
"""

import importlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax  # noqa: F401

from benchmarks.timing import duration, race
from cfgutil._code import version

FILES = 200
FUNCTIONS = 40
FUNCTION = '''
def layer{number}(x, weights, scale={number}):
    """One layer."""
    hidden = [scale * each + {module} for each in x if each > 0]
    return {{"out": sum(hidden) / len(weights), "name": f"layer{{scale}}"}}
'''


def measure(folder):
    sys.path.insert(0, folder)
    start = time.process_time()
    for module in range(FILES):
        importlib.import_module(f"part{module}")
    importing = time.process_time() - start
    start = time.process_time()
    code = version.of_this_process()
    first = time.process_time() - start
    assert sum(name.startswith("part") for name in code.digests) == FILES
    [later] = race({"later": lambda: version.of_this_process().stored()}).values()
    print(f"{FILES} files of {FUNCTIONS * FUNCTION.count(chr(10))} lines, among {len(sys.modules):,} modules")
    print(f"  a process's first run: {duration(first)}, {first / importing:.1f} x compiling the files")
    print(f"  each later run: {duration(later)}")


def main():
    with tempfile.TemporaryDirectory() as folder:
        for module in range(FILES):
            source = "".join(FUNCTION.format(number=number, module=module) for number in range(FUNCTIONS))
            Path(folder, f"part{module}.py").write_text(source, encoding="utf-8")
        time.sleep(1)  # As in any project, the files are older than the program.
        subprocess.run([sys.executable, "-m", "benchmarks.code_version", folder], check=True)


if __name__ == "__main__":
    measure(sys.argv[1]) if sys.argv[1:] else main()
