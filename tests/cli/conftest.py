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


def write_run(directory, config=None, **curves):
    """A finished run with one curve for each keyword."""
    with cfgutil.Run(directory, config=config, console_secs=None) as run:
        for name, values in curves.items():
            for step, value in enumerate(values):
                run.log({name: value}, step)


@pytest.fixture
def sweep(tmp_path):
    for name, lr, loss in (
        ("a", 0.1, [4.0, 2.0, 1.0]),
        ("b", 0.01, [4.0, 3.0, 0.5]),
        ("c", 1.0, [4.0, 9.0, math.nan]),
    ):
        write_run(tmp_path / "runs" / name, {"seed": 0, "optim": {"lr": lr}}, loss=loss, acc=[0.25, lr / 2])
