import json
import math
import sys
from typing import NamedTuple

import pytest

import cfgutil
from cfgutil._cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return [line.split() for line in self.out.splitlines()]

    def json(self):
        def refuse(word):
            raise AssertionError(f"{word} is not strict JSON")

        return json.loads(self.out, parse_constant=refuse)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run the command in this process, in `tmp_path`, and forget the modules that it imported from there."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def run(*arguments):
        capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        return Outcome(status, *capsys.readouterr())

    yield run
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__") if hasattr(module, "__dict__") else "").startswith(str(tmp_path)):
            del sys.modules[name]


def write_run(directory, config=None, ending="finished", /, **curves):
    """A run with one curve for each keyword: a list of values, or a dict of them by step."""
    with cfgutil.Run(directory, config=config, console_secs=None) as run:
        for name, values in curves.items():
            for step, value in values.items() if isinstance(values, dict) else enumerate(values):
                run.log({name: value}, step)
        run.close(status=ending)


@pytest.fixture
def sweep(tmp_path):
    for name, lr, loss in (
        ("a", 0.1, [4.0, 2.0, 1.0]),
        ("b", 0.01, [4.0, 3.0, 0.5]),
        ("c", 1.0, [4.0, 9.0, math.nan]),
    ):
        write_run(tmp_path / "runs" / name, {"seed": 0, "optim": {"lr": lr}}, loss=loss, acc=[0.25, lr / 2])


@pytest.fixture
def seeds(tmp_path):
    write_seeds(tmp_path / "seeds")


def write_seeds(root):
    """Two rates with three seeds each. One trial crashed early, with the lowest loss of all."""
    for lr, losses in ((0.1, [1.0, 2.0, 6.0]), (0.01, [0.5, 0.7, 0.1])):
        for seed, loss in enumerate(losses):
            has_crashed = loss == 0.1
            curve = [8.0 + seed, loss] if has_crashed else [8.0 + seed, loss / 2, loss]
            config = {"optim": {"lr": lr}, "seed": seed}
            write_run(f"{root}/lr{lr}-{seed}", config, "failed" if has_crashed else "finished", loss=curve)
