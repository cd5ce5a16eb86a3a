"""Branches in tables. What they were branched from is a part of what they are."""

import dataclasses
import shutil
from typing import Annotated

import pytest

import cfgutil

pytestmark = pytest.mark.slow


@dataclasses.dataclass
class Train:
    lr: float = 0.1
    seed: int = 0
    steps: Annotated[int, cfgutil.Incidental] = 1
    api_key: str = ""


def train(folder, config, loss=1.0, parent=None):
    with cfgutil.Run(folder, config=config, parent=parent, console_secs=None) as run:
        run.log({"loss": loss})
    return run.directory


def table(command, *flags):
    outcome = command("runs", "cool", "--metric", "loss", *flags)
    assert outcome.err == ""
    return [" ".join(row[:-1]) for row in outcome.rows]


def test_cooldowns_of_different_parents_are_not_averaged_even_once_those_are_gone(command):
    for lr, loss in ((0.1, 2.0), (0.5, 20.0)):
        for seed in (0, 1):
            parent = train(f"base/{lr}-{seed}", Train(lr, seed))
            train(f"cool/{lr}-{seed}", Train(0.0, seed, steps=2), loss + 2 * seed, parent)
    train("cool/scratch", Train(0.0, steps=2), 7.0)
    shutil.rmtree("base")
    assert table(command, "--over", "seed") == [
        "parent.lr runs loss",
        "0.1 n=2 of 2 3.000 ± 1.414",
        "0.5 n=2 of 2 21.00 ± 1.41",
        "- n=1 of 1 7.000",
    ]
    assert table(command, "--where", "parent.lr>0.2") == [
        "run status seed loss",
        "0.5-0 finished 0 20.00",
        "0.5-1 finished 1 22.00",
    ]
    assert cfgutil.to_frame("cool", over=["seed", "parent"])["count"].tolist() == [5]


def test_the_parent_that_all_share_gets_no_column(command):
    parent = train("base", Train())
    for lr in (0.1, 0.01):
        for seed in (0, 1):
            train(f"cool/{lr}-{seed}", Train(lr, seed), parent=parent)
    header, *rows = table(command, "--over", "seed")
    assert (header, [row[:13].strip() for row in rows]) == ("lr runs loss", ["0.01 n=2 of 2", "0.1 n=2 of 2"])


def test_a_grandparent_counts_and_a_restart_forgets_nothing(command):
    for seed, lr in enumerate((0.3, 0.5)):
        middle = train(f"middle/{seed}", Train(0.1, seed), parent=train(f"base/{seed}", Train(lr, seed)))
        for _ in range(2):
            train(f"cool/{seed}", Train(0.0, seed), parent=middle)
    assert table(command)[0] == "run status seed parent.parent.lr loss"
    assert list(cfgutil.to_frame("cool", over="seed")["parent.parent.lr"]) == [0.3, 0.5]


def test_a_parent_may_have_any_config_and_its_key_is_not_copied(command):
    configs = [None, {"lr": {"peak": 1}, "seed": "text", "width": [1]}, Train(0.5, api_key="a-long-key-1234")]
    for number, config in enumerate(configs):
        branch = train(f"cool/{number}", Train(), parent=train(f"base/{number}", config))
        assert "a-long-key" not in (branch / "run_info.json").read_text()
    assert cfgutil.read_run(branch).info["parent_settings"] == {"lr": 0.5}
    assert len(cfgutil.to_frame("cool", over="seed")) == 3


def test_a_section_of_the_users_keeps_the_name_parent(command):
    for lr in (0.1, 0.5):
        base = train(f"base/{lr}", {"lr": lr, "parent": {"lr": 3}})
        train(f"cool/{lr}", {"lr": 0, "parent": {"lr": 3}}, parent=base)
    frame = cfgutil.to_frame("cool")
    assert (list(frame["parent.lr"]), list(frame["run.parent.lr"])) == ([3, 3], [0.1, 0.5])
