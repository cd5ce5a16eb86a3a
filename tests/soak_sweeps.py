"""Run sweeps and searches under faults that are not their trials', and check that no trial suffers.

    python -m tests.soak_sweeps [--sweeps N] [--seed N] [--fault NAME]

Each call of a sweep is a fork of this process, with every interval of the package shortened. A sweep that
stops, or leaves a trial interrupted, is called again, as a user would. Trials note what they do in a ledger.
"""

import argparse
import collections
import contextlib
import dataclasses
import multiprocessing
import os
import pickle
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path
from unittest import mock

import tests.conftest  # noqa: F401 - It keeps the clients on loopback.

# isort: split
import optuna
import s3fs  # noqa: F401

import cfgutil
from cfgutil import sweep
from cfgutil._folders import clients, open_folder
from cfgutil._run.store import claim, lock, uploader
from cfgutil._support import patience
from cfgutil.sweep import _run
from cfgutil.sweep._engines import job
from cfgutil.sweep._engines.slurm import Cluster
from cfgutil.sweep._folder import TrialFolder
from cfgutil.sweep._search import journal, queue
from tests.buckets import GATES
from tests.faults import Trouble, striking

TRIALS, STEPS, MOST_CALLS, HANG_SECS = 3, 3, 4, 90
HARMS = ("lost", "trained twice", "failed", "hung", "crashed")


@dataclasses.dataclass(frozen=True)
class Train:
    x: float = 0.0
    ledger: str = ""


def note(ledger, *words):
    with open(ledger, "a") as file:
        print(*words, file=file)


def notes(ledger):
    return [line.split() for line in Path(ledger).read_text().splitlines()]


def train(config, run):
    folder = open_folder(run.directory)
    note(config.ledger, "began", folder.name)
    start = int(folder.read("checkpoint")) if folder.has("checkpoint") else 0
    for step in range(start, STEPS):
        run.log({"loss": config.x + step}, step)
        run.flush()
        folder.write("checkpoint", str(step + 1))
        time.sleep(0.01)
    note(config.ledger, "returned", folder.name)
    return config.x


class Case:
    """One sweep or search, and the calls of it."""

    def __init__(self, scratch, chance, *, is_search, root=None):
        self.scratch, self.chance, self.is_search = scratch, chance, is_search
        self.root = root or str(scratch / "sweep")
        self.ledger = str(scratch / "ledger")
        self.may_lose_an_ending = False
        Path(self.ledger).touch()

    def points(self):
        if not self.is_search:
            return sweep.combine(x=range(TRIALS))
        space = {"x": optuna.distributions.FloatDistribution(0, 1)}
        return sweep.search(space, metric="loss", trials=TRIALS, pruner=optuna.pruners.NopPruner())

    def call(self):
        write = TrialFolder.write

        def write_and_note(folder, record):
            write(folder, record)
            note(self.ledger, f"stored-{record.outcome.status}", folder.name)

        TrialFolder.write = write_and_note
        try:
            arguments = {"resume": True, "trackers": ["csv"], "accept_code": True}
            results = sweep.run(train, Train(ledger=self.ledger), self.points(), self.root, **arguments)
        except OSError:  # It says which folder cannot be used, and is called again.
            return
        for result in results:
            note(self.ledger, f"result-{result.status}", result.trial.name)
        if [result.status for result in results] == ["finished"] * TRIALS:
            note(self.ledger, "complete", "-")

    def start(self, surroundings=contextlib.nullcontext, work=None):
        def child():
            for stream in (1, 2):
                os.dup2(os.open(self.scratch / "output", os.O_WRONLY | os.O_APPEND | os.O_CREAT), stream)
            with surroundings():
                (work or self.call)()

        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        return process

    def wait(self, process):
        process.join(HANG_SECS)
        if process.exitcode != 0:
            note(self.ledger, "hung" if process.is_alive() else "crashed", "-")
            process.kill()
            process.join()

    def wait_for_a_trial(self):
        """Return at a random moment of a random trial."""
        count = self.chance.randint(1, TRIALS)
        patience.wait_for(lambda: [word for word, _ in notes(self.ledger)].count("began") >= count, 20, 0.002)
        time.sleep(self.chance.uniform(0, 0.06))

    def finish(self):
        """Call it until it is complete, and return the counts of what happened."""
        calls = 0
        while ["complete", "-"] not in notes(self.ledger) and calls < MOST_CALLS:
            self.wait(self.start())
            calls += 1
        self.wait(self.start(work=self._check_folder))
        counts = collections.Counter({"further calls": calls})
        seen = set()
        for word, name in notes(self.ledger):
            counts[{"stored-failed": "failed", "result-failed": "failed"}.get(word, word)] += 1
            if word == "began" and ("returned", name) in seen:
                is_excused = self.may_lose_an_ending and ("stored-finished", name) not in seen
                counts["stopped between return and record" if is_excused else "trained twice"] += 1
            seen.add((word, name))
        counts["lost"] += ("complete", "-") not in seen
        kept = (*HARMS, "further calls", "stopped between return and record")
        return collections.Counter({name: counts[name] for name in kept})

    def _check_folder(self):
        results = sweep.results(self.root)
        for result in results:
            run = cfgutil.read_run(f"{self.root}/{result.trial.name}")
            steps = [point.step for point in run.series("loss")]
            found = (result.status, run.info["status"], result.value, steps)
            if found != ("finished", "finished", result.trial.config["x"], list(range(STEPS))):
                print(result.trial.name, found, file=sys.stderr)
                note(self.ledger, "lost", result.trial.name)
        if len(results) != TRIALS:
            note(self.ledger, "lost", "-")


@contextlib.contextmanager
def on_machine(name, *, has_locks=True, skew=0):
    claim._machine = lambda: name
    if not has_locks:
        lock.acquire = lambda path: None
    clock = time.time
    time.time = lambda: clock() + skew
    yield


def disk_trouble(kind):
    def fault(case):
        # The longer time is beyond the patience.
        moment, seconds = (
            case.chance.randrange(500 if case.is_search else 300),
            case.chance.choice([0.1, 0.9]),
        )
        case.wait(case.start(lambda: striking(Trouble(case.root, kind, moment, seconds))))

    return fault


def bucket_outage(case):
    gate = GATES["s3"]
    # Only this call gives a request so little time. On a busy machine a healthy one may take longer.
    process = case.start(lambda: mock.patch.object(clients, "CALL_SECS", 1.0))
    case.wait_for_a_trial()
    time.sleep(case.chance.uniform(0, 0.5))
    with gate.failing(case.chance.choice(["down", "hung"])):
        time.sleep(case.chance.choice([0.3, 2.5]))
    case.wait(process)


def slow_fsync(case):
    """One takes longer than a heartbeat, or the journal's lock, is trusted. Another call runs meanwhile."""
    left, sync = [case.chance.randrange(40)], os.fsync

    @contextlib.contextmanager
    def slowly():
        def slow_sync(file):
            left[0] -= 1
            time.sleep(1.2 * claim.STALE_SECS if left[0] == -1 else 0)
            sync(file)

        os.fsync = slow_sync
        with on_machine("slow", has_locks=False):
            yield

    for process in [case.start(slowly), case.start(lambda: on_machine("quick", has_locks=False))]:
        case.wait(process)


def skewed_clock(case):
    """A trial dies on one machine, and one whose clock is an hour off takes it up."""
    case.may_lose_an_ending = True
    process = case.start(lambda: on_machine("dying"))
    case.wait_for_a_trial()
    process.kill()
    process.join()
    skew = case.chance.choice([-3600, 3600])
    case.wait(case.start(lambda: on_machine("skewed", skew=skew)))


def paused_writer(case):
    case.may_lose_an_ending = True
    has_locks = case.chance.random() < 0.3
    paused = case.start(lambda: on_machine("paused", has_locks=has_locks))
    case.wait_for_a_trial()
    os.kill(paused.pid, signal.SIGSTOP)
    time.sleep(claim.STALE_SECS * (claim._WITH_A_LOCK if has_locks else 1))
    successor = case.start(lambda: on_machine("successor", has_locks=has_locks))
    successor.join(case.chance.uniform(0.2, 1.5))
    with contextlib.suppress(ProcessLookupError):  # It had ended before the pause.
        os.kill(paused.pid, signal.SIGCONT)
    case.wait(paused)
    case.wait(successor)


def failing_squeue(case):
    """A job is warned of its time limit, and `squeue` fails once or always. It must requeue itself."""
    failures = case.chance.choice([1, 1000])
    scripts = {
        "squeue": f"echo >> $0.calls; test $(wc -l < $0.calls) -gt {failures} && echo 'RUNNING|None|N/A'",
        "scontrol": "touch $0.calls",
        "sbatch": "echo Submitted batch job 1",
        "srun": "",
    }
    for name, text in scripts.items():
        (case.scratch / name).write_text(f"#!/bin/sh\n{text}\n")
        (case.scratch / name).chmod(0o755)

    def submit_and_run():
        os.environ.update(PATH=f"{case.scratch}:{os.environ['PATH']}", SLURM_JOB_ID="1")
        job._ASKING_SECS = 0.2
        Cluster.live_jobs = lambda cluster: []
        sweep.submit(train, Train(ledger=case.ledger), case.points(), case.root, accept_code=True)
        submitted = pickle.loads(next(Path(case.root).glob(".slurm/1/*_submitted.pkl")).read_bytes())
        warning = threading.Thread(target=warn, daemon=True)
        warning.start()
        submitted.result()

    def warn():
        patience.wait_for(lambda: notes(case.ledger), 60, 0.002)
        os.kill(os.getpid(), signal.SIGUSR2)

    case.wait(case.start(work=submit_and_run))
    if not (case.scratch / "scontrol.calls").exists():
        note(case.ledger, "lost", "job")


FAULTS = {
    "disk outage": (disk_trouble("away"), 6),
    "full disk": (disk_trouble("full"), 5),
    "bucket outage": (bucket_outage, 1),
    "slow fsync": (slow_fsync, 2),
    "skewed clock": (skewed_clock, 2),
    "paused writer": (paused_writer, 3),
    "failing squeue": (failing_squeue, 1),
}
"""Each with its share of twenty sweeps."""


def shorten_intervals():
    patience.SECS = 0.5
    claim.BEAT_SECS, claim.STALE_SECS, claim._WITH_A_LOCK = 0.1, 1.0, 2
    uploader.RETRY_SECS = queue.IDLE_SECS = _run.IDLE_SECS = 0.05
    journal._GRACE_SECS = 1


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sweeps", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--fault", choices=FAULTS)
    arguments = parser.parse_args()
    shorten_intervals()
    top = Path(tempfile.mkdtemp(prefix="soak-"))
    tempfile.tempdir = str(top)
    with open(top / "warm-up", "w") as output, contextlib.redirect_stderr(output):
        space = sweep.search({"x": [0]}, metric="loss", trials=1)
        sweep.run(train, Train(ledger=str(top / "ledger")), space, top / "warm", trackers=["csv"])
    harms = 0
    for name, (fault, share) in FAULTS.items():
        count = arguments.sweeps * share // 20 if arguments.fault is None else arguments.sweeps
        started, counts = time.monotonic(), collections.Counter()
        for number in range(count if arguments.fault in (None, name) else 0):
            scratch = Path(tempfile.mkdtemp(prefix="case-"))
            root = GATES["s3"].new_folder() if fault is bucket_outage else None
            chance = random.Random(f"{arguments.seed} {name} {number}")
            case = Case(scratch, chance, is_search=number % 2 and root is None, root=root)
            fault(case)
            found = case.finish()
            counts.update(found, sweeps=1)
            if any(found[harm] for harm in HARMS):
                harms += 1
                print(f"{scratch}: {dict(+found)}", flush=True)
        if counts:
            facts = ", ".join(f"{fact} {number}" for fact, number in counts.items())
            print(f"{name}: {facts} ({time.monotonic() - started:.0f} s)", flush=True)
    if harms:
        sys.exit(f"{harms} sweeps came to harm; their folders and output are kept in {top}")
    shutil.rmtree(top)


if __name__ == "__main__":
    main()
