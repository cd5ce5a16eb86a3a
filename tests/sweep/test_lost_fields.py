"""A sweep whose class no longer has a field that its stored trials have."""

import dataclasses
from typing import Annotated

import pytest

import cfgutil
from cfgutil import sweep

pytestmark = pytest.mark.slow


def train(config, run):
    return config.seed


def run(folder, *fields, seeds=(0, 1)):
    cls = dataclasses.make_dataclass("Train", [("seed", int, 0), *fields])
    sweep.run(train, cls, sweep.combine(seed=list(seeds)), folder, accept_code=True)
    return len(cfgutil.list_runs(folder))


@pytest.mark.parametrize("fields", [[], [("batch_size", int, 8)]], ids=["removed", "renamed"])
def test_it_says_once_why_the_points_run_again(fields, tmp_path, caplog):
    run(tmp_path, ("batch", int, 8))
    assert run(tmp_path, *fields) == run(tmp_path, *fields) == 4
    [message] = caplog.messages
    assert "have batch, which the config now lacks" in message and "cfgutil.Renamed" in message


@pytest.mark.filterwarnings("ignore:.*is now called")
def test_a_marked_rename_a_new_point_and_a_new_default_get_no_warning(tmp_path, caplog):
    run(tmp_path, ("batch", int, 8))
    renamed = Annotated[int, cfgutil.Renamed("batch")]
    assert run(tmp_path, ("batch_size", renamed, 8), seeds=(0, 1, 2)) == 3
    assert run(tmp_path, ("batch_size", renamed, 16)) == 5
    assert not caplog.messages
