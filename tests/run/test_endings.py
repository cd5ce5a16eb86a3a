"""Every way in which a trainer's process ends, each for real."""

import errno
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest

import cfgutil
from tests.processes import wait_until
from tests.run.stored import pairs, status, strict_rows

pytestmark = pytest.mark.slow

HEAD = """
import os, signal, sys, threading, time
from cfgutil import Run
class Marker:
    def log(self, values, step): pass
    def finish(self): open("finished", "a").write("x")
def start(**arguments):
    run = Run("run", trackers=[Marker()], **arguments)
    for step in range(500):
        run.log({"loss": step}, step)
    return run
"""
ALL_ROWS = [(step, step) for step in range(500)]


@pytest.fixture
def launch(tmp_path):
    started = []

    def popen(body):
        command = [sys.executable, "-c", HEAD + body]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        started.append(subprocess.Popen(command, cwd=tmp_path, text=True, **pipes))
        return started[-1]

    yield popen
    for process in started:
        with process:
            process.kill()


def finish(process):
    out, err = process.communicate(timeout=120)
    return process.returncode, out, err


@pytest.mark.parametrize(
    ("body", "code", "outcome"),
    [
        ("with start(): pass", 0, "finished"),
        ("with start(): sys.exit(0)", 0, "finished"),
        ("with start(): sys.exit(3)", 3, "failed"),
        ("with start(): 1 / 0", 1, "failed"),
        ("with start(): signal.raise_signal(signal.SIGINT)", -signal.SIGINT, "interrupted"),
        ("with start(): signal.raise_signal(signal.SIGTERM)", -signal.SIGTERM, "interrupted"),
        ("signal.signal(1, signal.SIG_DFL); start(); signal.raise_signal(1)", -signal.SIGHUP, "interrupted"),
        ("signal.signal(1, signal.SIG_IGN); start(); signal.raise_signal(1)", 0, "finished"),
        ("start()", 0, "finished"),
        ("start(); 1 / 0", 1, "failed"),
        ("run = start()\ntry: 1 / 0\nfinally: run.close()", 1, "failed"),
        ("run = start()\ntry: 1 / 0\nexcept Exception: run.close('finished')", 0, "finished"),
        ("try: 1 / 0\nexcept Exception: start().close()", 0, "finished"),
        (
            "run = start(); signal.signal(15, lambda *_: run.close()); signal.raise_signal(15)",
            0,
            "interrupted",
        ),
        ("start(); sys.exit(0)", 0, "finished"),
        ("start(); sys.exit(1)", 1, "failed"),
        ("start(); exit('diverged')", 1, "failed"),
        ("start(); raise SystemExit(1)", 1, "failed"),
        ("start(); raise SystemExit(0)", 0, "finished" if sys.version_info >= (3, 12) else "failed"),
        ("sys.exit(start() and 1)", 1, "failed"),
        ("sys.exit(start() and None)", 0, "finished"),
        ("start()\ntry: sys.exit(0)\nexcept SystemExit: pass\nraise SystemExit(1)", 1, "failed"),
        ("t = threading.Thread(target=start); t.start(); t.join(); raise SystemExit(1)", 1, "failed"),
        ("start()\ntry: sys.exit(1)\nfinally: pass", 1, "failed"),
        ("start()\ntry: sys.exit(1)\nexcept SystemExit: pass", 0, "finished"),
        ("start(); t = threading.Thread(target=sys.exit, args=(1,)); t.start(); t.join()", 0, "finished"),
        ("def end(*_): sys.exit(0)\nsignal.signal(15, end); start(); end()", 0, "finished"),
        ("own = sys.exit; start().close(); assert sys.exit is own", 0, "finished"),
        ("start(); signal.raise_signal(signal.SIGINT)", -signal.SIGINT, "interrupted"),
        ("signal.signal(15, lambda *_: sys.exit(0)); start(); signal.raise_signal(15)", 0, "interrupted"),
        (
            "def stop(*arguments): del arguments; sys.exit(1)\n"
            "signal.signal(15, stop)\nwith start(): signal.raise_signal(15)",
            1,
            "interrupted",
        ),
        (
            "def stop(number, frame): signal.signal(15, signal.SIG_DFL); sys.exit()\n"
            "signal.signal(15, stop)\nwith start(): signal.raise_signal(15)",
            0,
            "interrupted",
        ),
        ("Run().close(); start(); Run().close(); signal.raise_signal(15)", -signal.SIGTERM, "interrupted"),
        (
            "import multiprocessing as m\n"
            "m.get_context('fork').Process(target=lambda: (start(), sys.exit(1))).start()",
            0,
            "failed",
        ),
        (
            "import multiprocessing as m\n"
            "m.get_context('fork').Process(target=lambda: (start(), 1 / 0)).start()",
            0,
            "failed",
        ),
        ("import threading; threading.Thread(target=start).start()", 0, "finished"),
        ("import multiprocessing as m; m.get_context('fork').Process(target=start).start()", 0, "finished"),
    ],
)
def test_everything_is_written(launch, tmp_path, body, code, outcome):
    returncode, out, _ = finish(launch("signal.signal(signal.SIGINT, signal.default_int_handler)\n" + body))
    assert (returncode, status(tmp_path / "run")) == (code, outcome)
    assert pairs(tmp_path / "run", "loss") == ALL_ROWS
    assert (tmp_path / "finished").read_text() == "x"
    assert out.endswith("loss=499\n")


@pytest.mark.parametrize(("code", "outcome"), [(0, "finished"), (3, "failed")])
@pytest.mark.parametrize("call", ["exit(main())", "from absl import app; app.run(main)"])
def test_an_exit_that_was_looked_up_before_the_run_opened(tmp_path, call, code, outcome):
    (tmp_path / "train.py").write_text(
        f"from sys import exit{HEAD}def main(*_): start(); return {code}\n{call}"
    )
    process = subprocess.run([sys.executable, "-m", "train"], cwd=tmp_path, capture_output=True, check=False)
    assert (process.returncode, status(tmp_path / "run")) == (code, outcome)


def test_sigterm_in_a_busy_loop_keeps_every_row_whose_call_returned(launch, tmp_path):
    process = launch("""
run, acknowledged = start(), os.open("acknowledged", os.O_CREAT | os.O_WRONLY)
print("ready", file=sys.stderr)
for step in range(500, 10**9):
    run.log({"loss": step}, step)
    os.write(acknowledged, b".")
""")
    process.stderr.readline()
    wait_until(lambda: (tmp_path / "acknowledged").stat().st_size > 1000)
    process.terminate()
    assert finish(process)[0] == -signal.SIGTERM
    assert len(strict_rows(tmp_path / "run")) - 500 - (tmp_path / "acknowledged").stat().st_size in (0, 1)
    assert cfgutil.read_run(tmp_path / "run").info["error"] == "SIGTERM"


def test_sigterm_while_the_main_thread_is_printing_does_not_wait_for_the_console(launch, tmp_path):
    process = launch("""
import logging, cfgutil
class Preempted:
    def __str__(self): signal.raise_signal(signal.SIGTERM)
cfgutil._run.pipeline.exits._SIGTERM_SECS = 1000
cfgutil.setup_logging(); start(); logging.info(Preempted())
""")
    assert finish(process)[0] == -signal.SIGTERM
    assert pairs(tmp_path / "run", "loss") == ALL_ROWS and (tmp_path / "finished").exists()


@pytest.mark.parametrize(
    "body",
    [
        "signal.signal(signal.SIGTERM, lambda *_: print('mine')); run = start()",
        "run = start(); old = signal.signal(signal.SIGTERM, lambda *a: (print('mine'), old(*a)))",
    ],
    ids=["before", "chained"],
)
def test_a_program_s_own_sigterm_handler_decides(launch, tmp_path, body):
    terminate = "; signal.raise_signal(signal.SIGTERM)"
    code, out, _ = finish(launch(body + terminate + "; run.close()" + terminate))
    assert (code, out.count("mine"), status(tmp_path / "run")) == (0, 2, "finished")


def test_sigterm_ends_a_trainer_that_waits_for_a_stuck_step(launch, tmp_path):
    process = launch("""
import cfgutil, jax
cfgutil._run.pipeline.exits.DEVICE_SECS = 0.1
run = start(console_secs=None)
square = jax.numpy.ones((200, 200))
endless = lambda x: jax.lax.while_loop(lambda y: y[0, 0] > 0, lambda y: jax.numpy.tanh(y @ y), x).sum()
stuck = jax.jit(endless)(square)
run.log({"loss": stuck}, 500)
run.log({"loss": 501}, 501)
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGTERM)).start()
float(stuck)
""")
    assert finish(process)[0] == -signal.SIGTERM
    assert pairs(tmp_path / "run", "loss") == [*ALL_ROWS, (501, 501)]
    info = cfgutil.read_run(tmp_path / "run").info
    assert (info["error"], info["message"]) == (
        "SIGTERM",
        "the device was stuck, and 1 of the rows never left it",
    )


@pytest.mark.parametrize(
    "body",
    [
        "old = signal.signal(15, lambda *_: signal.signal(15, old)); signal.raise_signal(15)",
        "for _ in range(20): os.kill(os.fork() or signal.pause(), 15); assert os.wait()[1] == 15",
    ],
    ids=["handled by the program", "sent to a new child"],
)
def test_a_sigterm_that_was_not_for_the_run_leaves_it_open(launch, tmp_path, body):
    code, _, err = finish(launch(f"run = start()\n{body}\nrun.flush(); run.flush(); run.log({{'x': 1}})"))
    assert (code, status(tmp_path / "run")) == (0, "finished"), err


def test_an_event_loop_that_is_told_of_signals_still_is(launch):
    body = """
import asyncio
async def main():
    told = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, told.set)
    for _ in range(2):
        with start():
            told.clear(); signal.raise_signal(signal.SIGUSR1); await told.wait()
asyncio.run(main())
"""
    assert finish(launch(body))[0] == 0


def test_sigterm_is_handed_back_at_the_end(launch):
    assert (
        finish(launch("start().close(); assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL"))[0] == 0
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_kill_at_a_random_moment_then_a_restart(launch, tmp_path, seed):
    process = launch("""
run = start(console_secs=None); run.flush(); print("ready", flush=True)
for step in range(500, 10**9):
    run.log({"loss": step, "padding": "x" * 999}, step)
""")
    process.stdout.readline()
    assert status(tmp_path / "run") == "running"
    time.sleep(random.Random(seed).uniform(0, 0.2))
    process.kill()
    process.wait()
    survived = pairs(tmp_path / "run", "loss")
    assert status(tmp_path / "run") == "interrupted"
    assert len(survived) >= 500 and survived == [(step, step) for step in range(len(survived))]
    with cfgutil.Run(tmp_path / "run") as run:
        run.log({"loss": -1}, 400)
    assert pairs(tmp_path / "run", "loss") == [*ALL_ROWS[:400], (400, -1)]
    assert len(strict_rows(tmp_path / "run")) == len(survived) + 1
    assert cfgutil.read_run(tmp_path / "run").info["earlier_attempts"][0]["status"] == "interrupted"


def test_rows_reach_the_file_with_no_flush_and_a_second_process_is_refused(launch, tmp_path):
    process = launch("run = start(console_secs=None); print('ready', flush=True); input()")
    process.stdout.readline()
    wait_until(
        lambda: cfgutil.read_run(tmp_path / "run").tags and pairs(tmp_path / "run", "loss") == ALL_ROWS
    )
    with pytest.raises(RuntimeError, match="another run is still writing"):
        cfgutil.Run(tmp_path / "run")
    assert status(tmp_path / "run") == "running"


@pytest.mark.parametrize("ending", ["sys.exit()", "signal.raise_signal(signal.SIGTERM)"])
def test_a_forked_worker_leaves_the_run_to_its_parent(launch, tmp_path, ending):
    code, _, err = finish(
        launch(f"""
import cfgutil
with start() as run:
    if os.fork() == 0:
        for call in (lambda: run.log({{"child": 1}}), lambda: run.record(3)):
            try: call()
            except RuntimeError as error: print(error, file=sys.stderr)
        run.flush(); {ending}
    os.wait()
    assert cfgutil.read_run("run").info["status"] == "running" and not os.path.exists("finished")
""")
    )
    assert (code, err.count("a forked process cannot log")) == (0, 2), err
    assert len(strict_rows(tmp_path / "run")) == 500 and status(tmp_path / "run") == "finished"


def test_a_worker_that_outlives_a_killed_trainer_does_not_hold_the_lock(launch, tmp_path):
    process = launch("""
start(console_secs=None)
if os.fork() == 0:
    print("forked", flush=True)
sys.stdin.read(); os._exit(0)
""")
    process.stdout.readline()
    process.kill()
    process.wait()
    assert status(tmp_path / "run") == "interrupted"
    cfgutil.Run(tmp_path / "run").close()


FILL_THE_DISK = """
import atexit, resource
def limit(size): resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
def failure(call):
    try: call()
    except OSError as error: print(error, file=sys.stderr)
limit(10_000)
atexit.register(limit, resource.RLIM_INFINITY)  # For hooks after ours, such as that of coverage.
run = Run("run", console_secs=None)
run.log({"text": "x" * 20_000})
"""


def test_a_full_disk_raises_from_each_call_and_loses_nothing_once_there_is_room(launch, tmp_path):
    body = """
failure(run.flush); failure(lambda: run.log({"text": "refused"}))
limit(10**6); run.log({"text": "y"})
"""
    code, _, err = finish(launch(FILL_THE_DISK + body))
    assert (code, err.count(f"[Errno {errno.EFBIG}]"), err.count(str(tmp_path / "run"))) == (0, 2, 2)
    assert pairs(tmp_path / "run", "text") == [(0, "x" * 20_000), (1, "y")]


@pytest.mark.parametrize(
    ("body", "code", "last_line"),
    [
        ("run.close()", 1, "OSError"),
        ("with run: 1 / 0", 1, "ZeroDivisionError"),
        ("pass", 0, "The run could not"),
    ],
)
def test_a_full_disk_at_the_end_is_told_and_hides_no_other_exception(launch, tmp_path, body, code, last_line):
    returncode, _, err = finish(launch(FILL_THE_DISK + body))
    assert returncode == code and err.splitlines()[-1].startswith(last_line) and "too large" in err
    assert status(tmp_path / "run") == "failed"


def test_a_close_on_a_full_disk_keeps_the_rows_elsewhere_and_a_second_writes_them(launch, tmp_path):
    body = """
run.log({"text": "x" * 6000}); run.flush(); run.log({"text": "y" * 6000})
failure(run.close); limit(10**6); run.close()
"""
    code, _, err = finish(launch(FILL_THE_DISK.rpartition("run.log")[0] + body))
    elsewhere = re.search(r"are kept in (\S+), and a second close", err)[1]
    assert (code, pairs(elsewhere, "text")) == (0, [(1, "y" * 6000)])
    shutil.rmtree(elsewhere)
    assert pairs(tmp_path / "run", "text") == [(0, "x" * 6000), (1, "y" * 6000)]
    assert status(tmp_path / "run") == "finished"


def test_a_disk_with_no_room_even_for_the_status_leaves_a_run_that_opens(launch, tmp_path):
    code, _, err = finish(launch(FILL_THE_DISK + "failure(run.flush); limit(10); failure(run.close)"))
    assert (code, err.count("too large"), status(tmp_path / "run")) == (0, 2, "interrupted")
    assert json.loads((tmp_path / "run/run_info.json").read_text())["status"] == "running"
    assert not [name for name in os.listdir(tmp_path / "run") if name.endswith(".tmp")]
