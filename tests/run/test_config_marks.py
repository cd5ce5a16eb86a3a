"""Among many runs, `run_directory` reads few configs, and finds what it would by reading all."""

import dataclasses
import enum
import math
import os
import pathlib
import shutil
from typing import Annotated

import pytest

import cfgutil
from cfgutil._folders import open_folder
from cfgutil._run.store import config_marks
from tests.buckets import gate_of

pytestmark = pytest.mark.slow


class Kind(enum.Enum):
    NEW = "small"
    OLD = "small"  # noqa: PIE796


@dataclasses.dataclass
class Train:
    rate: Annotated[float, cfgutil.Renamed("lr")] = 0.1
    seed: int = 0
    data: str = "c4"
    kind: Kind = Kind.NEW
    path: pathlib.Path = pathlib.Path("a/b")
    out: Annotated[str, cfgutil.Incidental] = ""


@pytest.fixture(autouse=True)
def few(monkeypatch):
    monkeypatch.setattr(config_marks, "FEW", 2)
    monkeypatch.setattr(config_marks, "_SETTLING_SECS", -math.inf)


def write(root, name, text):
    folder = open_folder(root) / name
    folder.write("run_info.json", '{"format": 1, "status": "finished"}')
    folder.write("config.yaml", text)


def write_seeds(root, count=4):
    for seed in range(count):
        write(root, f"run{seed}", f"seed: {seed + 1}\ndata: c4\n")


def test_a_second_look_reads_no_other_config(anywhere, monkeypatch):
    write_seeds(anywhere)
    new = cfgutil.run_directory(anywhere, Train(seed=9))
    kind, names = type(open_folder(anywhere)), []
    read = kind.read
    monkeypatch.setattr(kind, "read", lambda self, name: names.append(f"{self}/{name}") or read(self, name))
    assert cfgutil.run_directory(anywhere, Train(seed=9)) == new
    assert cfgutil.run_directory(anywhere, Train(seed=2, data="pile")).name != "run1"
    assert cfgutil.run_directory(anywhere, Train(seed=2)).name == "run1"
    assert [name for name in names if name.endswith("config.yaml")] == [f"{anywhere}/run1/config.yaml"]


def test_more_runs_cost_a_bucket_no_more_requests(s3):
    def requests(root, count):
        write_seeds(root, count)
        cfgutil.run_directory(root, Train())
        before = gate_of(s3).requests
        cfgutil.run_directory(root, Train())
        return gate_of(s3).requests - before

    assert requests(f"{s3}/few", 2) == requests(f"{s3}/more", 6)


@pytest.mark.parametrize(
    "text",
    [
        "lr: 0.1\n",
        "rate: 0.10000000149011612\n",
        "rate: 1.0e-1\nseed: 0\nout: elsewhere\n",
        "kind: OLD\n",
        "path: a//b/\n",
    ],
)
def test_a_run_that_spells_the_config_otherwise_is_found(tmp_path, text):
    write_seeds(tmp_path)
    write(tmp_path, "wanted", text)
    assert [cfgutil.run_directory(tmp_path, Train(out="here")).name for _ in range(2)] == ["wanted"] * 2


def test_runs_that_come_change_and_go_are_noticed(tmp_path):
    write_seeds(tmp_path)
    cfgutil.run_directory(tmp_path, Train())
    write(tmp_path, "run1", "seed: 8\ndata: c4\n")
    os.utime(tmp_path / "run1/config.yaml", (1, 1))
    write(tmp_path, "new", "seed: 9\n")
    shutil.rmtree(tmp_path / "run2")
    found = [cfgutil.run_directory(tmp_path, Train(seed=seed)) for seed in (8, 9, 2, 3)]
    assert [each.name if each.exists() else None for each in found] == ["run1", "new", None, None]


def test_damaged_marks_are_made_again_and_hold_no_value(tmp_path):
    write_seeds(tmp_path)
    write(tmp_path, "old", "seed: 7\npassword: hunter2hunter2\n")
    (tmp_path / config_marks.FILE).write_text('{"run0": [1')
    assert cfgutil.run_directory(tmp_path, Train(seed=1)).name == "run0"
    assert "run0" in (text := (tmp_path / config_marks.FILE).read_text()) and "hunter" not in text
