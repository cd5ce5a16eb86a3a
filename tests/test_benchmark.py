import datetime
import json
import logging
import math
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import cfgutil
from cfgutil import benchmark


@pytest.fixture(autouse=True)
def console_logger_afterwards():
    yield
    benchmark.config_benchmark_logger(None)


@pytest.fixture
def logger(tmp_path):
    return benchmark.config_benchmark_logger(tmp_path)


def records(directory):
    def refuse(word):
        raise AssertionError(f"{word} is not strict JSON")

    path = directory / "metric.log"
    return (
        [json.loads(line, parse_constant=refuse) for line in path.read_text().splitlines()]
        if path.exists()
        else []
    )


def points(directory):
    return [(record["name"], record["global_step"], record["value"]) for record in records(directory)]


def assert_is_now(text):
    date = datetime.datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%fZ").replace(tzinfo=datetime.UTC)
    assert abs(date.timestamp() - time.time()) < 600


@pytest.mark.slow
def test_a_fresh_process_logs_to_the_console_without_setting_logging_up():
    script = "import cfgutil; logger = cfgutil.benchmark.get_benchmark_logger()"
    script += "; logger.log_metric('a', 1); logger.log_run_info('m')"
    metric, run = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert "<string>:1] Benchmark metric: " in metric
    assert json.loads(metric.partition("Benchmark metric:")[2])["value"] == 1
    run_info = json.loads(run.partition("Benchmark run:")[2])
    assert run_info["model_name"] == "m"
    assert run_info["machine_config"]["gpu_info"] == {"count": None}


@pytest.mark.parametrize("nothing", [None, ""])
def test_no_directory_gives_the_console_logger(nothing, logger):
    console = benchmark.config_benchmark_logger(nothing)
    assert type(console) is benchmark.BaseBenchmarkLogger
    assert benchmark.get_benchmark_logger() is console


def test_a_directory_is_created_and_gives_the_file_logger(tmp_path):
    logger = benchmark.config_benchmark_logger(str(tmp_path / "a/b"))
    assert type(logger) is benchmark.BenchmarkFileLogger
    assert benchmark.get_benchmark_logger() is logger
    assert list((tmp_path / "a/b").iterdir()) == []


def test_a_url_is_refused_and_leaves_the_logger_as_it_was(logger):
    with pytest.raises(ValueError, match="gs://bucket/x is a URL"):
        benchmark.config_benchmark_logger("gs://bucket/x")
    assert benchmark.get_benchmark_logger() is logger


def test_threads_get_the_logger_they_set_and_never_mix_lines(tmp_path):
    barrier = threading.Barrier(8)

    def work(number):
        barrier.wait()
        own = benchmark.config_benchmark_logger(tmp_path / str(number % 2))
        for step in range(50):
            own.log_metric(f"m{number}", number, global_step=step, extras={"pad": "x" * 20_000})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    for odd in (0, 1):
        expected = [(f"m{number}", step, number) for number in range(odd, 8, 2) for step in range(50)]
        assert sorted(points(tmp_path / str(odd))) == expected


def test_a_metric_is_one_line_in_the_model_gardens_format(logger, tmp_path):
    extras = {"z": np.int32(3), "a": "text", "none": None, "nan": math.nan, "mesh": (2, 4), "path": Path("p")}
    logger.log_metric("accuracy", 0.999, unit="share", global_step=1e4, extras=extras)
    logger.log_metric("bare", 2)
    full, bare = records(tmp_path)
    assert_is_now(full.pop("timestamp"))
    pairs = [("a", "text"), ("mesh", [2, 4]), ("nan", "NaN"), ("none", None), ("path", "p"), ("z", 3)]
    assert full == {
        "name": "accuracy",
        "value": 0.999,
        "unit": "share",
        "global_step": 10_000,
        "extras": [{"name": name, "value": value} for name, value in pairs],
    }
    assert (bare["unit"], bare["global_step"], bare["extras"]) == (None, None, [])


@pytest.mark.slow
def test_array_scalars_and_odd_numbers_are_numbers(logger, tmp_path):
    import jax.numpy as jnp

    for value in (jnp.float32(0.5), jnp.array([2.5], jnp.bfloat16), np.int64(7), math.nan, -(10**400)):
        logger.log_metric("x", value, global_step=jnp.int32(3))
    assert points(tmp_path) == [("x", 3, value) for value in (0.5, 2.5, 7, "NaN", "-Infinity")]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"value": "0.5"}, "expected a number, got str"),
        ({"value": None}, "expected a number, got NoneType"),
        ({"value": np.ones(3)}, "an array of shape (3,) is no scalar"),
        ({"value": 1, "global_step": 1.5}, "expected a whole number as its global_step, got 1.5"),
        ({"value": 1, "extras": ["a"]}, "expected a mapping as its extras, got list"),
    ],
)
def test_a_bad_metric_is_skipped_with_a_warning_and_creates_no_file(
    arguments, reason, logger, tmp_path, caplog
):
    logger.log_metric("loss", **arguments)
    assert f"Skipping the benchmark metric 'loss': {reason}" in caplog.text
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_an_evaluation_result_is_logged_sorted_at_its_step(logger, tmp_path):
    import jax.numpy as jnp

    results = {"loss": 0.5, "global_step": np.int64(207), "accuracy": jnp.float32(0.75)}
    logger.log_evaluation_result(results)
    logger.log_evaluation_result({"top": {"5": 1.0}})
    assert points(tmp_path) == [("accuracy", 207, 0.75), ("loss", 207, 0.5), ("top/5", None, 1.0)]
    assert "global_step" in results


def test_an_evaluation_result_that_is_no_mapping_is_skipped(logger, tmp_path, caplog):
    logger.log_evaluation_result("{'loss': 0.5}")
    assert [record.levelno for record in caplog.records] == [logging.WARNING]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_run_info_holds_the_machine_versions_and_masked_variables(logger, tmp_path, monkeypatch):
    import jax

    monkeypatch.setenv("XLA_SOMETHING", "1")
    monkeypatch.setenv("TF_API_TOKEN", "hunter2")
    jax.devices()
    logger.log_run_info("first")
    logger.log_run_info("resnet")
    run = json.loads((tmp_path / "benchmark_run.log").read_text())
    assert run["model_name"] == "resnet"
    assert_is_now(run["run_date"])
    assert run["machine_config"]["cpu_info"]["num_cores"] >= 1
    assert run["machine_config"]["memory_total"] > 2**28
    assert run["machine_config"]["gpu_info"] == {"count": 0}
    assert run["versions"]["jax"] == jax.__version__
    assert {"name": "XLA_SOMETHING", "value": "1"} in run["environment_variables"]
    assert {"name": "TF_API_TOKEN", "value": "***"} in run["environment_variables"]


@pytest.mark.parametrize(
    ("arguments", "steps"),
    [
        ({"every_n_iter": 3}, [10, 13, 16]),
        ({"every_n_iter": 3, "at_end": True}, [10, 13, 16, 17]),
        ({"every_n_secs": 3600}, [10]),
        ({"at_end": True}, [17]),
    ],
)
def test_the_hook_logs_on_the_first_call_and_when_due(arguments, steps, logger, tmp_path):
    hook = benchmark.LoggingMetricHook(**arguments)
    for step in range(10, 18):
        hook(step, {"loss": step / 2})
    hook.end()
    hook.end()
    assert points(tmp_path) == [("loss", step, step / 2) for step in steps]


def test_the_hook_logs_again_once_its_seconds_have_passed(logger, tmp_path):
    hook = benchmark.LoggingMetricHook(every_n_secs=0.01)
    hook(0, {"loss": 1})
    time.sleep(0.02)
    hook(1, {"loss": 2})
    assert points(tmp_path) == [("loss", 0, 1), ("loss", 1, 2)]


@pytest.mark.parametrize(
    ("tensors", "logged"),
    [
        (None, [("loss", 0, 1), ("eval/acc", 0, 2)]),
        (["eval/acc"], [("eval/acc", 0, 2)]),
        ("loss", [("loss", 0, 1)]),
        ({"train_loss": "loss"}, [("train_loss", 0, 1)]),
        ([], []),
    ],
)
def test_the_hook_logs_the_chosen_names_to_its_own_logger(tensors, logged, tmp_path):
    hook = benchmark.LoggingMetricHook(tensors, benchmark.BenchmarkFileLogger(tmp_path), every_n_iter=1)
    hook(0, {"loss": 1, "eval": {"acc": 2}})
    assert points(tmp_path) == logged


def test_the_hook_warns_of_a_name_that_the_step_lacks(logger, tmp_path, caplog):
    benchmark.LoggingMetricHook(["los", "acc"], every_n_iter=1)(0, {"loss": 1, "acc": 2})
    assert "'los': the step has only ['loss', 'acc']" in caplog.text
    assert points(tmp_path) == [("acc", 0, 2)]


@pytest.mark.slow
def test_the_hook_touches_no_device_value_between_logs(logger, tmp_path, caplog):
    import jax.numpy as jnp

    gone = jnp.float32(1) + 1
    gone.delete()
    hook = benchmark.LoggingMetricHook(every_n_iter=10, at_end=True)
    hook(0, {"loss": 1})
    hook(gone, {"loss": gone})
    last = {"loss": jnp.float32(0.5)}
    hook(jnp.int32(2), last)
    last.clear()
    hook.end()
    assert points(tmp_path) == [("loss", 0, 1), ("loss", 2, 0.5)]
    assert not caplog.records


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"every_n_iter": 5, "every_n_secs": 5}, "not both"),
        ({"every_n_iter": 0}, "every_n_iter must be positive, got 0"),
        ({"every_n_iter": -10, "at_end": True}, "every_n_iter must be positive"),
        ({"every_n_secs": 0.0}, "every_n_secs must be positive"),
        ({"every_n_secs": math.nan}, "every_n_secs must be positive"),
        ({}, "would never log"),
    ],
)
def test_the_hook_refuses_bad_periods(arguments, message):
    with pytest.raises(ValueError, match=message):
        benchmark.LoggingMetricHook(["loss"], **arguments)


@pytest.mark.parametrize(
    ("threshold", "metric", "expected"),
    [
        (None, 1.0, False),
        (None, None, False),
        (0, 0, True),
        (0.54, 1, True),
        (-1.0, -1.5, False),
        (0.5, math.nan, False),
        (0.9, np.float32(0.9), True),
    ],
)
def test_past_stop_threshold(threshold, metric, expected):
    assert benchmark.past_stop_threshold(threshold, metric) is expected


@pytest.mark.slow
def test_a_collected_summary_reaches_a_threshold():
    import jax.numpy as jnp

    _, values = cfgutil.summary.collect(cfgutil.summary.scalar)("accuracy", jnp.float32(0.9))
    assert benchmark.past_stop_threshold(0.9, values["accuracy"]) is True
    assert benchmark.past_stop_threshold(0.91, values["accuracy"]) is False


def test_a_threshold_or_metric_that_is_no_number_is_an_error():
    with pytest.raises(ValueError, match="bad stop_threshold: expected a number, got str"):
        benchmark.past_stop_threshold("0.9", 1.0)
    with pytest.raises(ValueError, match="bad eval_metric: expected a number, got NoneType"):
        benchmark.past_stop_threshold(0.9, None)


@pytest.mark.slow
def test_the_example_stops_at_its_threshold(tmp_path):
    example = Path(__file__).parents[1] / "examples/06_benchmark_logger.py"
    subprocess.run([sys.executable, example, f"--config.log_dir={tmp_path}"], check=True)
    *earlier, (step, accuracy) = [point[1:] for point in points(tmp_path) if point[0] == "accuracy"]
    assert step < 1000 and accuracy >= 0.98
    assert all(value < 0.98 for _, value in earlier)
    assert [point[:2] for point in points(tmp_path)[-2:]] == [("train_loss", step), ("wall_time", None)]
    assert json.loads((tmp_path / "benchmark_run.log").read_text())["model_name"] == "logistic-regression"
