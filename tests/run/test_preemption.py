"""`run.defer_sigterm`, with real signals."""

import os
import signal
import textwrap
from concurrent.futures import ThreadPoolExecutor

import jax
import pytest

import cfgutil
from cfgutil import testing
from tests.run.stored import pairs, status
from tests.scripts import run_script

pytestmark = pytest.mark.slow

HEAD = """
import dataclasses, multiprocessing, os, signal, time
import cfgutil

def train(config, run):
    with run.defer_sigterm() as preempted:
        for step in range(10):
            if step == 3:
                os.kill(os.getpid(), signal.SIGTERM)
                os.kill(os.getpid(), signal.SIGTERM)
            run.log({"loss": step}, step)
            if preempted(step):
                print("saved", step, flush=True)
                break
    print("went on", flush=True)
"""


def start(folder, body):
    return run_script(folder, HEAD + textwrap.dedent(body), check=False)


@pytest.mark.parametrize("rank", [0, 1])
def test_the_step_ends_and_then_the_signal_ends_the_process(tmp_path, rank):
    done = start(tmp_path, f"train(None, cfgutil.Run('run', console_secs=None, rank={rank}))")
    assert (done.returncode, done.stdout) == (-signal.SIGTERM, "saved 3\n")
    if rank == 0:
        assert status(tmp_path / "run") == "interrupted"
        assert pairs(tmp_path / "run", "loss") == [(step, step) for step in range(4)]


def test_the_program_s_own_handler_gets_the_signal_once_at_the_end(tmp_path):
    body = """
        signal.signal(signal.SIGTERM, lambda *_: print("handler"))
        train(None, cfgutil.Run("run", console_secs=None))
    """
    assert start(tmp_path, body).stdout == "saved 3\nhandler\nwent on\n"


def test_a_sweep_starts_no_further_trial(tmp_path):
    body = """
        Train = dataclasses.make_dataclass("Train", [("seed", int)])
        cfgutil.sweep.run(train, Train, [{"seed": 1}, {"seed": 2}], "runs")
    """
    done = start(tmp_path, body)
    assert done.returncode == -signal.SIGTERM
    assert [run.info["status"] for run in cfgutil.list_runs(tmp_path / "runs")] == ["interrupted"]


def test_a_save_that_fails_is_not_hidden_by_the_signal(tmp_path):
    body = """
        with cfgutil.Run("run") as run, run.defer_sigterm():
            os.kill(os.getpid(), signal.SIGTERM)
            raise OSError("no room for the checkpoint")
    """
    assert "no room for the checkpoint" in start(tmp_path, body).stderr
    assert status(tmp_path / "run") == "failed"


def test_a_forked_worker_can_still_be_terminated(tmp_path):
    body = """
        def work(ready):
            ready.set()
            for _ in range(1000):
                time.sleep(0.1)

        fork = multiprocessing.get_context("fork")
        with cfgutil.Run("run") as run, run.defer_sigterm():
            ready = fork.Event()
            worker = fork.Process(target=work, args=[ready])
            worker.start()
            ready.wait()
            worker.terminate()
            worker.join()
        print(worker.exitcode)
    """
    assert start(tmp_path, body).stdout == f"{-signal.SIGTERM}\n"
    assert status(tmp_path / "run") == "finished"


def test_with_no_signal_it_changes_nothing_on_any_thread(tmp_path):
    def train(name):
        with cfgutil.Run(tmp_path / name) as run, run.defer_sigterm() as preempted:
            assert not preempted(0)
        return status(tmp_path / name)

    before = signal.getsignal(signal.SIGTERM)
    with ThreadPoolExecutor(1) as thread:
        assert train("main") == thread.submit(train, "other").result() == "finished"
    assert signal.getsignal(signal.SIGTERM) == before


def test_a_second_signal_does_not_cut_the_last_writes_short(tmp_path):
    body = """
        class Slow(cfgutil.trackers.Tracker):
            def finish(self):
                os.kill(os.getpid(), signal.SIGTERM)
                time.sleep(0.3)
                print("finished", flush=True)

        with cfgutil.Run("run", trackers=[Slow()]):
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(60)
    """
    done = start(tmp_path, body)
    assert (done.returncode, done.stdout) == (-signal.SIGTERM, "finished\n")


TWO_HOSTS = testing.NamedDistribution("two_hosts", jax.devices, num_workers=2)


@testing.generate([{"hosts": TWO_HOSTS, "stride": stride} for stride in (10, 10**6)])
def test_jax_s_processes_stop_at_one_step_though_one_alone_has_the_signal(hosts, stride, tmp_path):
    stop_together(tmp_path, stride)


@pytest.fixture
def no_preemption_service(monkeypatch):
    monkeypatch.setenv("JAX_ENABLE_PREEMPTION_SERVICE", "false")


@testing.generate([{"hosts": TWO_HOSTS}])
def test_they_do_so_with_jax_s_preemption_service_off(hosts, tmp_path, no_preemption_service):
    assert not jax.config.jax_enable_preemption_service
    stop_together(tmp_path, 10)


def stop_together(tmp_path, stride):
    from jax.experimental import multihost_utils

    with (
        pytest.raises(SystemExit, match="143"),
        cfgutil.Run(tmp_path) as run,
        run.defer_sigterm() as preempted,
    ):
        for step in range(0, 100_000 * stride, stride):
            multihost_utils.sync_global_devices("step")
            if step == 3 * stride and jax.process_index() == 1:
                os.kill(os.getpid(), signal.SIGTERM)
            if preempted(step):
                break
    assert multihost_utils.process_allgather(step).tolist() == [step, step]
    if jax.process_index() == 0:
        assert status(tmp_path) == "interrupted"
