"""The runs and trials of earlier releases are found, though their files say less about their configs."""

import dataclasses
import functools
import operator
import shutil
from pathlib import Path

import numpy as np
import pytest

import cfgutil
from cfgutil import sweep
from tests.config import older
from tests.config.shapes import holding, problems_of

pytestmark = pytest.mark.slow

FORMATS = Path(__file__).parents[1] / "formats"


def warns_of_gaps():
    return pytest.warns(UserWarning, match="has no record of")


def older_trial(folder, config_text):
    shutil.copytree(FORMATS / "sweep-1/lr-0.01_687eea324a", folder)
    (folder / "config.yaml").write_text(config_text)
    return folder


@pytest.fixture(params=["a", "b"])
def folder(request, tmp_path):
    return older_trial(tmp_path / "older", (FORMATS / f"config-1-gaps-{request.param}.yaml").read_text())


def test_a_run_is_found_and_continued_and_from_then_on_a_change_is_noticed(folder):
    assert cfgutil.run_directory(folder.parent, older.config()) == folder
    with (
        pytest.warns(UserWarning, match="no record of act"),
        cfgutil.Run(folder, config=older.config()) as run,
    ):
        run.log({"loss": 1}, 100)
    with pytest.raises(ValueError, match=r"act: 'lambda x: 2 \* x' -> 'lambda x: 3 \* x'"):
        cfgutil.Run(folder, config=dataclasses.replace(older.config(), act=lambda x: 3 * x))


@pytest.mark.parametrize(
    "change",
    [
        {"lr": 0.02},
        {"keep": 1},
        {"act": older.Train().act},
        {"act": abs},
        {"norm": lambda x: x / 2},
        {"model": older.Model()},
        {"extra": {}},
        {"db": "postgres://me:swordfish@other"},
        {"url": "https://another-value@host"},
    ],
)
def test_what_the_file_does_say_tells_configs_apart(folder, change):
    config = dataclasses.replace(older.config(), **change)
    assert cfgutil.run_directory(folder.parent, config) != folder
    with pytest.raises(ValueError, match=f"another config:\n  {next(iter(change))}"), warns_of_gaps():
        cfgutil.Run(folder, config=config)


def test_a_partial_that_was_noted_is_compared(tmp_path):
    folder = older_trial(tmp_path / "older", (FORMATS / "config-1-gaps-b.yaml").read_text())
    config = dataclasses.replace(older.config(), scale=functools.partial(operator.mul, 4))
    with pytest.raises(ValueError, match=r"scale: 'partial\(operator.mul, 3.*mul, 4"), warns_of_gaps():
        cfgutil.Run(folder, config=config)


def reused(base, points, root):
    return [result.value != "new" for result in sweep.run(lambda config, run: "new", base, points, root)]


def test_a_trial_is_reused_unless_it_could_be_any_of_several(folder):
    with pytest.warns(UserWarning, match="no record of act"):
        assert reused(older.config(), sweep.combine(lr=[0.01, 0.02]), folder.parent) == [True, False]
    points = sweep.combine(act=[lambda x: 2 * x, lambda x: 3 * x])
    assert reused(older.config(), points, folder.parent) == [False, False]


def test_a_trial_of_a_whole_float_is_not_that_of_the_int_whose_name_it_has(tmp_path):
    cls = holding(int | float)
    older_trial(tmp_path / sweep.trials(cls, [{"x": 1}])[0].name, "x: 1.0\n")
    for _ in range(2):
        assert reused(cls, sweep.combine(x=[1, 1.0]), tmp_path) == [False, True]
    assert len(sweep.results(tmp_path)) == 2


def test_a_float32_is_its_shortest_decimal_and_a_trial_with_all_its_digits_still_matches(tmp_path):
    rates = np.array([0.01, 0.3], np.float32)
    assert sweep.combine(x=rates) == [{"x": 0.01}, {"x": 0.3}]
    older_trial(tmp_path / "older", f"x: {rates[0].item()}\n")
    assert reused(holding(float), sweep.combine(x=rates), tmp_path) == [True, False]
    search = sweep.search({"x": rates}, metric="x", trials=1)
    [result] = sweep.run(lambda config, run: run.log({"x": 1}), holding(float), search, tmp_path / "search")
    assert result.trial.config.x in (0.01, 0.3)


def test_loading_an_older_run_asks_for_what_it_left_out_or_masked(folder):
    missing = problems_of(cfgutil.load, older.Train, folder).keys()
    is_masked = "***" in (folder / "config.yaml").read_text()
    assert missing == {"act", "scale", "extra.init", *(["url"] if is_masked else ["model", "weights"])}
    config = older.config()
    again = {path: config.extra["init"] if "." in path else getattr(config, path) for path in missing}
    loaded = cfgutil.load(older.Train, folder, again)
    assert (loaded.act, loaded.url, loaded.model, loaded.keep) == (config.act, config.url, config.model, 1.0)


def test_stars_in_a_run_of_today_are_text(tmp_path):
    cls = holding(str)
    cfgutil.Run(tmp_path, config=cls("***")).close()
    assert cfgutil.load(cls, tmp_path) == cls("***")


def test_a_run_with_no_record_of_an_init_var_is_found(tmp_path):
    fields = [("lr", float, 0.1), ("scale", dataclasses.InitVar[int], 1)]
    keep = {"__post_init__": lambda self, scale: setattr(self, "size", scale)}
    folder = older_trial(tmp_path / "older", "lr: 0.1\n")
    assert (
        cfgutil.run_directory(tmp_path, dataclasses.make_dataclass("C", fields, namespace=keep)()) == folder
    )
