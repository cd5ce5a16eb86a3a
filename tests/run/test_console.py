import logging
import math
import re
import sys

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


def test_it_shows_the_latest_of_each_metric_but_hidden_ones_and_media(shown, tmp_path):
    with cfgutil.Run(tmp_path, hide=["debug"]) as run:
        run.log({"loss": 2.0})
        run.flush()
        assert shown() == ["step 0\n    loss=2.000"]
        run.log({"eval": {"accuracy": 0.5}, "debug/x": 1})
        cfgutil.summary.image("picture", np.zeros((2, 2)))
        cfgutil.summary.scalar("loss", 1.5)
        run.record(2)
    assert shown()[1].splitlines()[1:] == ["    loss=1.500", "    eval/accuracy=0.5000 (step 1)"]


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


def test_a_value_of_another_step_says_so_and_one_of_the_same_step_does_not(shown):
    with cfgutil.Run(console_secs=0) as run:
        run.log({"eval/loss": 0.31}, 100)
        run.log({"loss": 0.5}, 100)
        run.log({"loss": 0.25}, 101)
    assert shown()[1].splitlines()[1:] == ["    eval/loss=0.3100", "    loss=0.5000"]
    assert shown()[2].splitlines()[1:] == ["    eval/loss=0.3100 (step 100)", "    loss=0.2500"]


def test_the_rates_at_the_close_do_not_show_the_last_step_again(shown):
    progress = Progress(1, None, (), ["tokens/s"])
    progress.write([Row(9, 0, {"loss": 2.0, "tokens/s": 5.0}), Row(9, 1, {"tokens/s": 6.0})])
    progress.finish()
    assert len(shown()) == 1


def test_rates_stand_in_the_head_line_unless_they_are_hidden(shown):
    progress = Progress(10, 100, ("optim/",), ["tokens/s", "mfu", "optim/x"])
    rates = {"tokens/s": 8192.0, "mfu": 0.41, "optim/x": 1.0}
    progress.write([Row(0, 0, {"loss": 2.0}), Row(10, 5, rates), Row(20, 10, {"loss": 1.5})])
    assert shown()[1] == "step 20/100 | 2 steps/s | tokens/s=8,192 | mfu=0.4100 | 40s left\n    loss=1.500"


def test_the_speed_counts_the_time_until_the_values_were_ready(shown):
    Progress(10, None, ()).write([Row(0, 0, {}), Row(10, 0.1, {}, 4.9), Row(20, 0.2, {}, 9.8)])
    assert shown() == ["step 0", "step 20 | 2 steps/s"]


@pytest.mark.parametrize("every", [3600, None])
def test_a_metric_that_is_not_finite_warns_once_with_its_step(caplog, every):
    with cfgutil.Run(console_secs=every) as run:
        for step, loss in enumerate([1.0, math.nan, math.inf, 1.0]):
            run.log({"loss": loss, "big": 1e308, "huge": 1e308}, step)
        run.log({"optim": {"norm": np.float32("-inf")}, "phase": "nan"}, 7)
    assert [record.message for record in caplog.records if record.levelno == logging.WARNING] == [
        "The metric 'loss' is nan at step 1",
        "The metric 'optim/norm' is -inf at step 7",
    ]


def test_every_line_of_a_run_names_the_line_that_made_it(shown, caplog, tmp_path):
    class Broken:
        def log(self, values, step):
            raise OSError("down")

    cfgutil.Run(tmp_path).close()
    line = sys._getframe().f_lineno + 1
    with cfgutil.Run(tmp_path, trackers=[Broken()]) as run:
        run.log({"loss": math.nan, "bad": None})
    assert len(shown()) == 5
    assert {(record.pathname, record.filename, record.lineno) for record in caplog.records} == {
        (__file__, "test_console.py", line)
    }


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_run_with_nowhere_else_to_put_a_metric_does_not_hide_it(shown, tmp_path, is_stored):
    with cfgutil.Run(tmp_path if is_stored else None) as run:
        run.log({"optim/lr": 0.5, "weights": np.arange(200)})
    lines = ["    optim/lr=0.5000", "    weights=histogram of 200 values from 0 to 199"]
    assert shown()[-1].splitlines() == ["step 0", *([] if is_stored else lines)]


def test_of_stacked_steps_it_shows_the_last(shown):
    with cfgutil.Run(console_secs=0) as run:
        for start in (0, 100):
            run.log({"loss": np.arange(100)}, start + np.arange(100))
    assert steps(shown()) == [99, 199]
