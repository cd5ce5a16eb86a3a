import logging
import re

import numpy as np
import pytest

import cfgutil
from cfgutil._metrics.row import Row
from cfgutil._run.pipeline.progress import Progress


@pytest.fixture
def shown(caplog):
    caplog.set_level(logging.INFO, "cfgutil")
    return lambda: caplog.messages


def steps(messages):
    return [int(re.match(r"step (\d+)", message)[1]) for message in messages]


@pytest.mark.parametrize(("every", "expected"), [(3600, [0, 3]), (0, [0, 1, 2, 3]), (None, [])])
def test_it_shows_the_first_step_then_when_due_and_the_end(shown, every, expected):
    with cfgutil.Run(console_secs=every) as run:
        for _ in range(4):
            run.log({"loss": 0.5})
    assert steps(shown()) == expected


def test_it_shows_the_latest_of_each_metric_but_hidden_ones_and_media(shown):
    with cfgutil.Run(hide=["debug"]) as run:
        run.log({"loss": 2.0})
        run.flush()
        assert shown() == ["step 0\n    loss=2.000"]
        run.log({"eval": {"accuracy": 0.5}, "debug/x": 1})
        cfgutil.summary.image("picture", np.zeros((2, 2)))
        cfgutil.summary.scalar("loss", 1.5)
        run.record(2)
    assert shown()[1].splitlines()[1:] == ["    loss=1.500", "    eval/accuracy=0.5000"]


def test_the_prefix_has_the_speed_and_the_time_left(shown):
    times = {0: 0, 1: 9, 10: 1000, 100: 1045, 9000: 1055, 9900: 1145}
    progress = Progress(10, 10_000, ())
    progress.write([Row(step, time, {}) for step, time in times.items()])
    progress.write([Row(9000, 2000, {}), Row(9880, 2880, {})])
    progress.finish()
    assert shown() == [
        "step 0/10000",
        "step 10/10000 | 0.01 steps/s | 11d 13h left",
        "step 100/10000 | 2 steps/s | 1h 22m left",
        "step 9000/10000 | 890 steps/s | 1s left",
        "step 9900/10000 | 10 steps/s | 10s left",
        "step 9000/10000",
        "step 9880/10000 | 1 steps/s | 2m 00s left",
    ]


def test_a_run_with_no_directory_writes_nothing(shown, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with cfgutil.Run(config={"lr": 0.1}) as run:
        run.log({"x": 1})
    assert steps(shown()) == [0] and not list(tmp_path.iterdir())


@pytest.mark.parametrize("argument", [{"console_secs": -1}, {"total_steps": "many"}, {"rank": -1}])
def test_a_bad_number_is_an_error_when_the_run_is_created(argument):
    with pytest.raises(ValueError, match=f"{next(iter(argument))} must be"):
        cfgutil.Run(**argument)


@pytest.mark.parametrize(("total", "prefix"), [(1e4, "step 0/10000"), (float("inf"), "step 0")])
def test_the_total_may_be_a_float(shown, total, prefix):
    with cfgutil.Run(total_steps=total) as run:
        run.log({"loss": 0.5})
    assert shown()[0].splitlines()[0] == prefix
