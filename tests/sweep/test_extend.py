"""Stored trials whose `Incidental` values are not today's."""

import dataclasses
from typing import Annotated

import pytest

import cfgutil
from cfgutil import sweep

pytestmark = pytest.mark.slow


@dataclasses.dataclass(frozen=True)
class Train:
    seed: int = 0
    steps: Annotated[int, cfgutil.Incidental] = 10


def train(config, run):
    checkpoint = run.directory / "checkpoint"
    start = int(checkpoint.read_text()) if checkpoint.exists() else 0
    for step in range(start, config.steps):
        run.log({"loss": 1 / (step + 1)}, step)
    checkpoint.write_text(str(config.steps))
    return start, config.steps


def run(folder, steps, seeds=(0,), **options):
    return sweep.run(train, Train, sweep.combine(seed=list(seeds), steps=steps), folder, **options)


def test_a_stored_result_has_the_config_that_made_it(tmp_path, capsys):
    run(tmp_path, 10)
    old, new = run(tmp_path, 20, seeds=[0, 1])
    assert (old.trial.config, old.trial.overrides, old.value) == (
        Train(0, 10),
        {"seed": 0, "steps": 10},
        (0, 10),
    )
    assert (new.trial.config, new.value) == (Train(1, 20), (0, 20))
    assert "1 finished earlier (steps was 10, and is now 20)\n" in capsys.readouterr().err


def test_a_finished_trial_goes_on_once_if_the_value_has_grown(tmp_path):
    run(tmp_path, 10)
    for steps in (20, 20, 5):
        [result] = run(tmp_path, steps, extend=["steps"])
        assert (result.trial.config.steps, result.value) == (20, (10, 20))
    [saved] = cfgutil.list_runs(tmp_path)
    assert [point.step for point in saved.series("loss")] == list(range(20))
    assert (saved.config["steps"], len(saved.info["earlier_attempts"])) == (20, 1)


def test_a_trial_of_other_code_is_not_extended(tmp_path):
    run(tmp_path, 10)
    with pytest.raises(ValueError, match="other code"):
        sweep.run(lambda config, run: 1, Train(steps=20), [{"seed": 0}], tmp_path, extend="steps")
    assert [result.value for result in sweep.results(tmp_path)] == [(0, 10)]


@pytest.mark.parametrize(
    ("path", "message"), [("seed", "mark the field as"), ("stepz", "did you mean steps")]
)
def test_only_an_incidental_value_can_be_extended(tmp_path, path, message):
    with pytest.raises(cfgutil.ConfigError, match=message):
        run(tmp_path, 10, extend=[path])


def test_a_search_is_not_extended_and_its_results_say_what_they_had(tmp_path):
    pytest.importorskip("optuna")
    search = sweep.search({"seed": [0]}, metric="loss", trials=1)
    sweep.run(train, Train, search, tmp_path)
    with pytest.raises(ValueError, match="extend needs a list of points"):
        sweep.run(train, Train(steps=20), search, tmp_path, extend=["steps"])
    assert sweep.run(train, Train(steps=20), search, tmp_path)[0].trial.config.steps == 10
