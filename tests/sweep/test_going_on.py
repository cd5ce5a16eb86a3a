"""`resume`, `rerun`, `run_options`, `timeout` and `results`, on each engine."""

import contextlib
import dataclasses
import multiprocessing
import signal
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import Annotated

import pytest

import cfgutil
from cfgutil import sweep
from cfgutil.sweep._engines import workers
from tests.processes import assert_all_end
from tests.sweep.clock import WhileAsleep
from tests.sweep.trainers import Optim, Train, acts, children, go_on, seeds_started, starts, steps_from, train

pytestmark = pytest.mark.slow


ENGINES = ["here", "workers", "threads", "pool"]


@contextlib.contextmanager
def started(name, initializer=None):
    if name in ("here", "workers"):
        yield {"workers": 2} if name == "workers" else {}
        return
    spawn = multiprocessing.get_context("spawn")
    with ThreadPoolExecutor(2) if name == "threads" else ProcessPoolExecutor(2, spawn, initializer) as pool:
        yield {"executor": pool}


@pytest.fixture(params=ENGINES)
def engine(request):
    with started(request.param) as engine:
        yield engine


def statuses(results):
    return [result.status for result in results]


def test_an_unfinished_trial_goes_on_in_its_folder_with_every_step_once(tmp_path, engine):
    points = acts("raise", "return")
    assert statuses(sweep.run(go_on, Train, points, tmp_path, resume=True, **engine)) == [
        "failed",
        "finished",
    ]
    resumed, untouched = sweep.run(go_on, Train, points, tmp_path, resume=True, **engine)
    assert (resumed.value, untouched.value) == (2, 0)
    assert steps_from(tmp_path / resumed.trial.name) == [0, 0, 2, 2, 2, 2]
    assert not list(tmp_path.glob(".attempts/*/1"))


def test_a_killed_trial_is_failed_to_its_caller_interrupted_in_the_folder_and_goes_on(tmp_path):
    [killed] = sweep.run(go_on, Train, acts("kill"), tmp_path, workers=1)
    assert killed.status == "failed"
    assert statuses(sweep.results(tmp_path)) == ["interrupted"]
    [result] = sweep.run(go_on, Train, acts("kill"), tmp_path, resume=True)
    assert steps_from(tmp_path / result.trial.name) == [0, 0, 2, 2, 2, 2]


def test_rerun_sets_finished_trials_aside_and_leaves_other_points_alone(tmp_path, engine):
    sweep.run(train, Train, acts("return", "return"), tmp_path)
    [result] = sweep.run(train, Train, acts("return"), tmp_path, rerun=True, resume=True, **engine)
    assert seeds_started(tmp_path) == [0, 0, 1]
    assert cfgutil.read_run(tmp_path / result.trial.name).tags == ["attempt2"]
    assert cfgutil.read_run(tmp_path / ".attempts" / result.trial.name / "1").tags == ["attempt1"]


def test_a_rerun_that_is_refused_sets_nothing_aside(tmp_path):
    sweep.run(train, Train, [{}], tmp_path)
    with pytest.raises(cfgutil.ConfigError):
        sweep.run(train, Train, [{}, {"sed": 1}], tmp_path, rerun=True)
    assert statuses(sweep.results(tmp_path)) == ["finished"]


@pytest.mark.parametrize("name", ENGINES)
def test_a_timeout_ends_its_trial_and_what_that_started(tmp_path, name, monkeypatch):
    clock = WhileAsleep(tmp_path, others=0 if name == "here" else 1)
    monkeypatch.setattr(workers, "time", clock)
    with started(name, clock.install) as engine:
        slow, quick = sweep.run(train, Train, acts("sleep", "return"), tmp_path, timeout=0.2, **engine)
    assert (slow.status, slow.error, quick.value) == ("failed", "the trial timed out after 0.2 seconds", 10)
    assert cfgutil.read_run(tmp_path / slow.trial.name).info["status"] == "failed"
    assert_all_end([pid for _, pid in starts(tmp_path)] + children(tmp_path))
    assert "unflushed" in cfgutil.read_run(tmp_path / slow.trial.name).tags
    assert {result.trial.name: result.error for result in sweep.results(tmp_path)}[
        slow.trial.name
    ] == slow.error


def test_run_options_reach_each_run(tmp_path, engine):
    options = {"project": "ablations", "total_steps": 6, "rates": {"tokens/s": 10}}
    [result] = sweep.run(go_on, Train, [{}], tmp_path, run_options=options, **engine)
    run = cfgutil.read_run(tmp_path / result.trial.name)
    assert run.info["project"] == "ablations"
    assert "tokens/s" in run.tags


@pytest.mark.parametrize("after", ["return", "exit", "log"])
def test_a_trial_that_closes_its_run_as_interrupted_has_not_finished(tmp_path, after):
    def preempted(config, run):
        run.close(status="interrupted")
        return {"return": lambda: 1, "exit": sys.exit, "log": lambda: run.log({"late": 1})}[after]()

    assert statuses(sweep.run(preempted, Train, [{}], tmp_path)) == ["interrupted"]
    assert statuses(sweep.results(tmp_path)) == ["interrupted"]
    assert statuses(sweep.run(train, Train, [{}], tmp_path)) == ["finished"]


@pytest.mark.parametrize(
    ("number", "says_it_is_done", "status"),
    [
        (signal.SIGTERM, False, "interrupted"),
        (signal.SIGINT, False, "interrupted"),
        (signal.SIGTERM, True, "finished"),
        (signal.SIGUSR2, False, "finished"),
    ],
)
def test_a_trial_that_handles_a_signal_to_stop_and_returns_has_not_finished(
    tmp_path, number, says_it_is_done, status
):
    def stops_early(config, run):
        if config.seed == 0:
            earlier = signal.signal(number, lambda *_: None)
            signal.raise_signal(number)
            signal.signal(number, earlier)
        if says_it_is_done:
            run.close("finished")

    results = sweep.run(stops_early, Train, sweep.combine(seed=[0, 1]), tmp_path)
    assert statuses(results) == statuses(sweep.results(tmp_path)) == [status, "finished"]
    assert cfgutil.read_run(tmp_path / results[0].trial.name).info["status"] == status


@pytest.mark.parametrize("handler", [lambda number, frame: sys.exit(3), lambda *_: sys.exit(3)])
def test_an_exit_from_a_signals_handler_ends_the_sweep_and_not_just_the_trial(tmp_path, handler):
    earlier = signal.signal(signal.SIGUSR2, handler)
    try:
        with pytest.raises(SystemExit, match="3"):
            sweep.run(
                lambda config, run: signal.raise_signal(signal.SIGUSR2), Train, acts("a", "b"), tmp_path
            )
    finally:
        signal.signal(signal.SIGUSR2, earlier)
    assert statuses(sweep.results(tmp_path)) == ["interrupted"]
    assert [run.info["status"] for run in cfgutil.list_runs(tmp_path)] == ["interrupted"]


def test_results_are_read_with_no_class_and_tell_a_running_trial(tmp_path):
    def look(config, run):
        return statuses(sweep.results(tmp_path))

    failed, _ = sweep.run(train, Train, [{"act": "raise"}, {"optim": Optim(0.5), "seed": 2}], tmp_path)
    (tmp_path / "plots").mkdir()
    first, second = sweep.results(tmp_path)
    assert (first.trial.name, first.status, first.error) == (failed.trial.name, "failed", failed.error)
    assert second.trial.overrides == {"optim": {"lr": 0.5, "wd": 0.0}, "seed": 2}
    assert (second.trial.config["optim"]["lr"], second.value) == (0.5, 20)
    assert isinstance(first, sweep.Result) and isinstance(first.trial, sweep.Trial)
    assert sweep.run(look, Train, [{"seed": 9}], tmp_path)[0].value == ["failed", "finished", "running"]


def test_results_of_a_folder_that_is_not_there_are_an_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="there is no sweep in"):
        sweep.results(tmp_path / "absent")


def test_submitting_with_no_slurm_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RuntimeError, match=r"no sbatch on this machine.*sweep\.run"):
        sweep.submit(train, Train, [{}], tmp_path / "sweep", jobs=2)
    assert not list(tmp_path.iterdir())


def test_submitting_with_no_submitit_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "submitit", None)
    with pytest.raises(ModuleNotFoundError, match=r"\[slurm\]"):
        sweep.submit(train, Train, [{}], tmp_path)


def test_a_sweep_in_a_bucket_sets_attempts_aside_and_resumes(bucket):
    points = acts("raise", "return")
    for _ in range(2):
        failed, finished = sweep.run(go_on, Train, points, bucket)
    assert statuses([failed, finished]) == statuses(sweep.results(bucket)) == ["failed", "finished"]
    assert steps_from(f"{bucket}/.attempts/{failed.trial.name}/1") == [0] * 4
    assert [result.value for result in sweep.run(go_on, Train, points, bucket, resume=True)] == [2, 0]
    assert steps_from(f"{bucket}/{failed.trial.name}") == [0, 0, 2, 2, 2, 2]


@dataclasses.dataclass(frozen=True)
class Changed:
    random_seed: Annotated[int, cfgutil.Renamed("seed")] = 0
    act: str = "return"
    optim: Optim = Optim()
    dropout: float = 0.0


def test_after_its_class_has_changed_a_trial_is_skipped_or_goes_on_in_its_old_folder(tmp_path, engine):
    before = sweep.run(go_on, Train, acts("raise", "return"), tmp_path)
    points = sweep.paired(random_seed=[0, 1], act=["raise", "return"])
    after = sweep.run(go_on, Changed, points, tmp_path, resume=True, **engine)
    assert [result.trial.name for result in after] == [result.trial.name for result in before]
    assert [result.value for result in after] == [2, 0]
    assert [len(run.info["earlier_attempts"]) for run in cfgutil.list_runs(tmp_path)] == [1, 0]


def test_a_plain_run_of_a_trial_s_config_is_left_alone(tmp_path):
    cfgutil.Run(tmp_path / "baseline", config=Train(seed=1)).close()
    assert sweep.results(tmp_path) == []
    [result] = sweep.run(lambda config, run: 1, Train, [{"seed": 1}], tmp_path)
    assert {run.directory.name for run in cfgutil.list_runs(tmp_path)} == {"baseline", result.trial.name}
