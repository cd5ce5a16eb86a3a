"""The config examples, each run by the command in its docstring."""

import ast
import shlex
from pathlib import Path

import pytest

from tests.scripts import run_python

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("number", "printed"),
    [
        ("01", "Train(steps=50, optim=Optim(lr=0.0003, clip=1.0))"),
        ("02", "Train(steps=50000, optim=Optim(lr=1e-05, weight_decay=0.1))"),
        ("03", "Model(width=256, dropout=None)\n[1e-05, 0.00015, 0.0003]"),
        ("04", "again with: --config.name=wide --config.width=512"),
    ],
)
def test_example(number, printed, tmp_path):
    [path] = ROOT.glob(f"examples/{number}_*.py")
    _, script, *arguments = shlex.split(ast.get_docstring(ast.parse(path.read_text())).splitlines()[-1])
    assert printed in run_python(tmp_path, ROOT / script, *arguments).stdout
