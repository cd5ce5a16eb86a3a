"""What trials log, wherever they run. Logging is global to a process, so each case is a program."""

import re

import pytest

from tests.scripts import run_script

pytestmark = pytest.mark.slow

PROGRAM = """
import concurrent.futures, dataclasses, logging, multiprocessing, threading
from absl import app, logging as absl
import cfgutil

@dataclasses.dataclass
class Train:
    seed: int = 0

def train(config, run):
    logging.getLogger("mine").info("info\\nof seed %d", config.seed)
    logging.getLogger("mine").debug("debug")
    logging.getLogger("muted").warning("muted")
    run.log({{"loss": float("nan")}})

def main(argv):
    {setup}
    logging.getLogger("muted").setLevel("ERROR")
    spawn = multiprocessing.get_context("spawn")
    results = cfgutil.sweep.run(train, Train, [{{"seed": 1}}, {{"seed": 2}}], "runs", {where})
    assert [result.error for result in results] == [None, None]
    logging.warning("done")

if __name__ == "__main__":
    app.run(main)
"""


def lines_of(seed, text):
    return re.findall(rf"^\[seed-{seed}_\w+\] (?:\[\w \S+ (\S+)\] )?(.*)$", text, re.MULTILINE)


def expected(seed):
    warning = "The metric 'loss' is nan at step 0"
    return [("script.py:11", "info"), ("", f"of seed {seed}"), ("script.py:20", warning)]


@pytest.mark.parametrize(
    "where",
    [
        "",
        "workers=1",
        "executor=concurrent.futures.ThreadPoolExecutor(2)",
        "executor=concurrent.futures.ProcessPoolExecutor(1, spawn)",
    ],
)
def test_a_trial_logs_like_its_parent_with_its_name_on_each_line(tmp_path, where):
    done = run_script(tmp_path, PROGRAM.format(setup="cfgutil.setup_logging(file='a.log')", where=where))
    for text in (done.stdout, (tmp_path / "a.log").read_text()):
        assert [lines_of(seed, text) for seed in (1, 2)] == [expected(1), expected(2)]
        assert len(text.splitlines()) == 7 and text.splitlines()[-1].startswith("[W ")


@pytest.mark.parametrize(
    ("setup", "flags", "count"),
    [("cfgutil.setup_logging()", ["-v=1"], 4), ("cfgutil.setup_logging('warning')", [], 1)],
)
def test_a_worker_has_its_parent_s_level(tmp_path, setup, flags, count):
    done = run_script(tmp_path, PROGRAM.format(setup=setup, where="workers=2"), *flags)
    assert len(lines_of(1, done.stdout)) == count


def test_a_parent_that_logs_through_absl_alone_has_workers_that_use_stderr_too(tmp_path):
    done = run_script(tmp_path, PROGRAM.format(setup="", where="workers=2"))
    assert (lines_of(2, done.stderr), done.stdout) == (expected(2), "")


def test_a_parent_that_logs_to_a_file_alone_has_workers_that_print_nothing(tmp_path):
    setup = "logging.basicConfig(filename='a.log', level='INFO', force=True)"
    done = run_script(tmp_path, PROGRAM.format(setup=setup, where="workers=2"))
    assert lines_of(1, (tmp_path / "a.log").read_text()) == expected(1)
    assert "of seed" not in done.stdout + done.stderr


def test_dask_workers_log_to_their_parent_s_file(tmp_path):
    setup = (
        "cfgutil.setup_logging(file='a.log', quiet='distributed'); import distributed;"
        " cluster = distributed.LocalCluster(n_workers=1, threads_per_worker=2, processes=True,"
        " host='127.0.0.1', dashboard_address='127.0.0.1:0'); client = distributed.Client(cluster)"
    )
    run_script(tmp_path, PROGRAM.format(setup=setup, where="executor=client.get_executor(pure=False)"))
    # A function that Dask has sent by value no longer knows its file.
    logged = (tmp_path / "a.log").read_text().replace("<dynamic-code>", "script.py")
    assert [lines_of(seed, logged) for seed in (1, 2)] == [expected(1), expected(2)]
