"""Sweeps on the standard library's executors, and on a real Dask cluster."""

import contextlib
import multiprocessing
import os
import shutil
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import dask
import pytest
from distributed import Client, KilledWorker, LocalCluster

import cfgutil
from cfgutil import sweep
from tests.processes import wait_until
from tests.scripts import QUICK_COMPILES, run_python
from tests.sweep.trainers import (
    Train,
    acts,
    children,
    count_finished,
    go_on,
    seeds_started,
    starts,
    steps_from,
    train,
)

pytestmark = pytest.mark.slow


def statuses(results):
    return [result.status for result in results]


def test_results_are_in_order_although_trials_end_in_another(tmp_path):
    def later_first(config, run):
        if config.seed == 0:
            wait_until(lambda: count_finished(tmp_path))
        return config.seed

    with ThreadPoolExecutor(2) as executor:
        results = sweep.run(later_first, Train, sweep.combine(seed=[0, 1]), tmp_path, executor=executor)
        assert [result.value for result in results] == [0, 1]
        assert executor.submit(abs, -1).result() == 1


def test_a_broken_executor_fails_the_unfinished_trials_and_the_next_call_runs_them(tmp_path):
    points = acts("return", "kill once", "return")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        for _ in ("breaks in mid-sweep", "was broken before"):
            results = sweep.run(train, Train, points, tmp_path, executor=executor)
            assert statuses(results) == ["finished", "failed", "failed"]
            assert "BrokenProcessPool" in results[2].error
    assert statuses(sweep.run(train, Train, points, tmp_path)) == ["finished"] * 3
    assert seeds_started(tmp_path) == [0, 1, 1, 2]


def test_trials_that_a_shutdown_drops_fail(tmp_path):
    submitted = threading.Semaphore(0)

    class Pool(ThreadPoolExecutor):
        def submit(self, *args):
            future = super().submit(*args)
            submitted.release()
            return future

    def shut_down(config, run):
        assert submitted.acquire(timeout=60) and submitted.acquire(timeout=60)
        executor.shutdown(wait=False, cancel_futures=True)

    executor = Pool(1)
    first, second = sweep.run(shut_down, Train, acts("a", "b"), tmp_path, executor=executor)
    assert first.status == "finished"
    assert "the executor dropped the trial" in second.error


def test_a_result_whose_answer_is_lost_is_read_from_its_folder(tmp_path):
    class Forgetful(ThreadPoolExecutor):
        def submit(self, fn, *args):
            return super().submit(lambda: fn(*args) and 1 / 0)

    with Forgetful() as executor:
        assert sweep.run(train, Train, [{"seed": 4}], tmp_path, executor=executor)[0].value == 40


def test_a_finished_trial_that_the_executor_repeats_does_not_run_again(tmp_path):
    class Repeating(ThreadPoolExecutor):
        def submit(self, fn, *args):
            return super().submit(lambda: fn(*args) and fn(*args))

    with Repeating() as executor:
        assert sweep.run(train, Train, [{"seed": 4}], tmp_path, executor=executor)[0].value == 40
    assert seeds_started(tmp_path) == [4]


def test_ctrl_c_withdraws_the_trials_that_have_not_begun(tmp_path):
    resume = threading.Event()

    def interrupt(config, run):
        train(config, run)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        resume.wait(60)

    with ThreadPoolExecutor(1) as executor:
        with pytest.raises(KeyboardInterrupt):
            sweep.run(interrupt, Train, acts("return", "return"), tmp_path, executor=executor)
        resume.set()
    assert seeds_started(tmp_path) == [0]


DASK = {
    "distributed.scheduler.allowed-failures": 1,
    "distributed.worker.profile.enabled": False,  # Each process would sample itself 100 times a second.
}


@contextlib.contextmanager
def dask_client(workers, **variables):
    with (
        dask.config.set(DASK),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            env={"RANK": "1", "WORLD_SIZE": "2"} | variables,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    with dask_client(workers=2) as client:
        yield client


def test_dask_keeps_faults_apart_and_resumes(tmp_path, client):
    points = acts("return", "raise once", "exit once", "unstorable once", "return")
    results = sweep.run(train, Train, points, tmp_path, executor=client.get_executor(pure=False))
    assert statuses(results) == ["finished", "failed", "failed", "failed", "finished"]
    assert "in _raise" in results[1].error
    assert cfgutil.read_run(tmp_path / results[0].trial.name).tags == ["attempt1"]
    assert os.getpid() not in dict(starts(tmp_path)).values()
    results = sweep.run(train, Train, points, tmp_path, executor=client.get_executor(pure=False))
    assert [result.value for result in results] == [0, 10, 20, 30, 40]
    assert seeds_started(tmp_path) == [0, 1, 1, 2, 2, 3, 3, 4]


def test_dask_takes_a_closure_and_retries_even_without_pure_false(tmp_path, client):
    def local(config, run):
        return train(config, run)

    executor = client.get_executor()
    for status in ("failed", "finished"):
        [result] = sweep.run(local, Train, acts("raise once"), tmp_path, executor=executor)
        assert result.status == status


def test_a_dask_worker_lost_in_mid_trial_loses_no_finished_result(tmp_path, client):
    points = acts("return", "return", "kill once", "return", "return")
    results = sweep.run(train, Train, points, tmp_path, executor=client.get_executor(pure=False))
    assert [result.value for result in results] == [0, 10, 20, 30, 40]
    assert [seeds_started(tmp_path).count(seed) for seed in range(5)] == [1, 1, 2, 1, 1]
    assert cfgutil.read_run(tmp_path / results[2].trial.name).tags == ["attempt2"]


def test_a_trial_that_kills_every_dask_worker_it_meets_fails_alone(tmp_path):
    with dask_client(workers=1) as client:  # The others are queued behind it on each worker that it kills.
        executor = client.get_executor(pure=False)
        results = sweep.run(train, Train, acts("kill", "return", "return"), tmp_path, executor=executor)
    assert statuses(results) == ["failed", "finished", "finished"]
    assert "KilledWorker" in results[0].error


def test_trials_whose_workers_always_die_first_are_not_submitted_for_ever(tmp_path):
    class Doomed(ThreadPoolExecutor):
        def submit(self, *args):
            raise KilledWorker("run_trial", SimpleNamespace(address="127.0.0.1"), 3)

    [result] = sweep.run(train, Train, [{}], tmp_path, executor=Doomed())
    assert "KilledWorker" in result.error


def test_a_dask_client_is_not_taken_for_its_executor(tmp_path, client):
    with pytest.raises(TypeError, match=r"client\.get_executor\(pure=False\)"):
        sweep.run(train, Train, [{}], tmp_path, executor=client)


def test_the_digits_example_prints_the_best_trial_of_a_dask_sweep(tmp_path):
    script = Path(__file__).parents[2] / "examples" / "07_sweep_digits.py"
    flags = ["--config.steps=30", "--lrs=1e-7,1e-2", "--widths=32"]
    with dask_client(workers=1, **QUICK_COMPILES) as client:
        done = run_python(tmp_path, script, *flags, f"--scheduler={client.scheduler.address}")
    assert "2 finished, 0 failed" in done.stderr
    assert done.stdout.startswith("Best trial: lr-0.01_width-32_")


def test_a_trial_moves_when_its_dask_worker_is_retired(tmp_path):
    with dask_client(workers=2) as client, ThreadPoolExecutor(1) as background:
        executor = client.get_executor(pure=False)
        running = background.submit(sweep.run, train, Train, acts("sleep once"), tmp_path, executor=executor)
        wait_until(lambda: starts(tmp_path))
        os.kill(*children(tmp_path), signal.SIGKILL)
        # The old process holds the trial's folder until Dask gives up on its return, and kills it.
        with dask.config.set({"distributed.deploy.lost-worker-timeout": "1s"}):
            client.retire_workers([address for address, tasks in client.processing().items() if tasks])
            [result] = running.result(timeout=300)
    assert result.error is None
    assert cfgutil.read_run(tmp_path / result.trial.name).tags == ["attempt2"]


@pytest.mark.parametrize("part", ["cluster", "client"])
def test_losing_dask_itself_fails_the_unfinished_trials(tmp_path, part):
    points = acts("return", "sleep", "return")
    with dask_client(workers=1) as client, ThreadPoolExecutor(1) as background:
        sweep.run(train, Train, points[:1], tmp_path, executor=client.get_executor(pure=False))
        running = background.submit(
            sweep.run, train, Train, points, tmp_path, executor=client.get_executor(pure=False)
        )
        wait_until(lambda: 1 in seeds_started(tmp_path))
        (client.cluster if part == "cluster" else client).close()
        os.kill(*children(tmp_path), signal.SIGKILL)
        assert statuses(running.result(timeout=120))[:2] == ["finished", "failed"]


def test_a_search_on_dask_takes_up_the_trial_of_a_lost_worker(tmp_path, client):
    points = sweep.search({"act": ["kill", "return"]}, metric="loss", trials=6, seed=0)
    results = sweep.run(go_on, Train, points, tmp_path, executor=client.get_executor(pure=False), resume=True)
    assert {(result.trial.config.act, result.value) for result in results} == {("kill", 2), ("return", 0)}


def test_a_sweep_in_a_bucket_runs_and_resumes_on_dask_with_no_disk_in_common(s3, tmp_path):
    def on_a_new_cluster(disk, **options):
        """Its workers have a working folder and temporary files of their own, which end with them."""
        disk.mkdir()
        with dask_client(workers=2, TMPDIR=str(disk)) as client:
            client.run(os.chdir, str(disk))
            results = sweep.run(go_on, Train, points, s3, executor=client.get_executor(pure=False), **options)
        shutil.rmtree(disk)
        return results

    points = acts("return", "raise", "kill")
    first = on_a_new_cluster(tmp_path / "first", resume=True)
    assert [(result.status, result.value) for result in first] == [
        ("finished", 0),
        ("failed", None),
        ("finished", 2),
    ]
    second = on_a_new_cluster(tmp_path / "second", resume=True)
    assert [result.value for result in second] == [0, 2, 2]
    histories = [steps_from(f"{s3}/{result.trial.name}") for result in second]
    assert histories == [[0] * 6, [0, 0, 2, 2, 2, 2], [0, 0, 2, 2, 2, 2]]
