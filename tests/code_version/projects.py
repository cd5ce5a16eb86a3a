"""A small project on disk, and a way to run its script many times in one process."""

import contextlib
import importlib
import io
import runpy
import sys
import textwrap
import types

MODEL = '''
"""The model."""
import math
import os

SCALE = 2


def loss(seed, power=1):
    """How bad it is."""
    return math.pow(SCALE * seed, power) + len(f"{os.sep!r:>3}")
'''

SCRIPT = """
import dataclasses, sys, time
import model
from cfgutil import sweep

STARTED = time.time()
OFFSET = 10
SEEDS = [0, 1]

@dataclasses.dataclass
class Train:
    seed: int = 0

    def shift(self):
        return 0

def shifted(value):
    return value + OFFSET

def unused():
    return 1

def train(config, run):
    assert STARTED
    for seed in [config.seed]:
        run.log({"loss": model.loss(seed)}, 0)
    return shifted(model.loss(config.seed)) + config.shift()

def evaluate(config, run):
    return -1

if __name__ == "__main__":
    points = [{"seed": seed} for seed in SEEDS]
    results = sweep.run(train, Train, points, "runs", **eval(sys.argv[1]))
    print([result.value for result in results])
"""


class Project:
    def __init__(self, folder, **files):
        self.folder = folder
        for name, source in ({"model": MODEL, "script": SCRIPT} | files).items():
            self.write(name, source)

    def path(self, name):
        return self.folder / f"{name}.py"

    def write(self, name, source):
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        self.path(name).write_text(textwrap.dedent(source))

    def edit(self, name, old, new):
        source = self.path(name).read_text()
        assert old in source
        self.path(name).write_text(source.replace(old, new))

    def run(self, script="script", **arguments):
        """Run the script as a new program would, and return what it prints."""
        with self.program([repr(arguments)]), contextlib.redirect_stdout(io.StringIO()) as printed:
            runpy.run_path(str(self.path(script)), run_name="__main__")
        return printed.getvalue().splitlines()[-1]

    @contextlib.contextmanager
    def notebook(self):
        """Yield a function that runs a cell, and returns the notebook's variables."""
        main = sys.modules["__main__"]
        notebook = sys.modules["__main__"] = types.ModuleType("__main__")

        def cell(source):
            exec(textwrap.dedent(source), vars(notebook))
            return notebook

        try:
            with self.program([]):
                yield cell
        finally:
            sys.modules["__main__"] = main

    @contextlib.contextmanager
    def program(self, arguments):
        before = sys.path, sys.argv, sys.dont_write_bytecode
        sys.path, sys.argv, sys.dont_write_bytecode = [str(self.folder), *sys.path], ["", *arguments], True
        importlib.invalidate_caches()
        try:
            with contextlib.chdir(self.folder):
                yield
        finally:
            sys.path, sys.argv, sys.dont_write_bytecode = before
            for name, module in list(sys.modules.items()):
                if str(self.folder) in repr(getattr(module, "__spec__", "")):
                    del sys.modules[name]
