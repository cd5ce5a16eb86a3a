"""Kill and restart runs at random. No row may be lost or doubled, and just the right points must count.

    python -m tests.soak [--disk KILLS] [--s3 KILLS] [--seed N]

Each attempt is a fork of this process, which has imported everything, and every interval of the package is
shortened. So an attempt lives for a fraction of a second, and the kill may find it opening, catching up,
logging, sending or closing. The seed fixes what is logged and when the kills come, but not the scheduler.
"""

import argparse
import collections
import contextlib
import csv
import functools
import importlib
import io
import json
import logging
import os
import random
import shutil
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import tests.conftest  # noqa: F401 - It keeps the clients on loopback.

# isort: split
import numpy as np
import s3fs  # noqa: F401
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

import cfgutil
from cfgutil._cli import main as command
from cfgutil._folders import open_folder
from cfgutil._metrics.row import Image
from cfgutil._run.pipeline import stored_feed, writer
from cfgutil._run.read.stored_run import open_stored
from cfgutil._run.store import claim, uploader
from cfgutil.trackers import _base
from tests.buckets import GATES

KILLS_A_RUN = 20
TRACKERS = ["csv", "tensorboard"]
FAULTS = ("lost", "doubled", "hidden", "stale", "unlike the run's own", "drafts")
CONFIG = {"lr": 0.1}
OPENED, CLOSING, CLOSED = "opened", "closing", "closed"


def shorten_intervals():
    _base._DISK_MARK_SECS = 0.03
    _base._BUCKET_MARK_SECS = uploader.SEND_SECS = 0.15
    writer._TICK_SECS = stored_feed._POLL_SECS = stored_feed._GATHER_SECS = 0.01
    uploader.MERGE_OBJECTS = 4
    claim.BEAT_SECS, claim.STALE_SECS = 0.3, 1.0


def attempt(directory, number, chance, tell):
    """Log rows that `attempt` and `serial` tell apart, and `tell` the serial of each that is flushed."""
    run = cfgutil.Run(directory, config=CONFIG, trackers=TRACKERS, console_secs=None)
    tell(OPENED)
    # As from a checkpoint among the steps that count, or now and then from the start.
    reached = max(open_stored(directory).digests().get("loss", [0] * 4)[3], 1)
    first_step = 0 if chance.random() < 0.1 else chance.randint(max(1, reached - 100), reached + 1)
    if first_step:
        run.log({"params": 1.0}, 0)
    for serial in range(chance.choice([30, 300, 10**6])):
        values = {"attempt": number, "serial": serial, "loss": chance.random()}
        if chance.random() < 0.02:
            values[f"late{chance.randrange(30)}"] = 1.0
        if chance.random() < 0.02:
            values["note"] = 'two\n"lines", é'
        if chance.random() < 0.005:
            values["picture"] = Image(np.full((4, 4, 3), serial % 256, np.uint8))
        run.log(values, first_step + serial)
        if (first_step + serial) % 10 == 9:
            run.log({"eval": number}, first_step + serial)
        if chance.random() < 0.03:
            run.flush()
            tell(serial)
        time.sleep(chance.choice([0, 0, 0.001]))
    tell(CLOSING)
    run.close()
    tell(serial)
    tell(CLOSED)


def in_a_fork(work, *, kill_after=None):
    """Call `work(tell)` in a child, and return what it told. `kill_after(pipe)` waits for its moment."""
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            work(lambda fact: os.write(writing, json.dumps(fact).encode() + b"\n"))
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        early = kill_after(pipe) if kill_after else b""
        if kill_after:
            os.kill(child, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status not in (0, -signal.SIGKILL if kill_after else 0):
            raise RuntimeError("an attempt or its check has failed; its traceback is above")
        return [json.loads(line) for line in (early + pipe.read()).splitlines()]


def kill_one(directory, number, chance, scale):
    """`scale` is about how long the run takes to open, in seconds."""
    is_early = chance.random() < 0.25
    # To count facts, and not only seconds, lets an attempt come as far on a busy machine as on an idle one.
    facts = 0 if is_early else chance.choice([1, 1, 2, 4, 12])
    delay = chance.uniform(0, scale if is_early else 2 * scale)
    own_chance = random.Random(chance.random())

    def wait(pipe):
        told = b"".join(pipe.readline() for _ in range(facts))
        time.sleep(delay)
        return told

    return in_a_fork(lambda tell: attempt(directory, number, own_chance, tell), kill_after=wait)


def finish_and_compare(directory, flushed, by_sync, tell):
    """The last attempt, or a sync, lets the trackers catch up. Then tell what each holds."""
    if by_sync and open_folder(directory).has("run_info.json"):
        time.sleep(0 if open_folder(directory).local else 2 * claim.STALE_SECS)
        with contextlib.redirect_stdout(io.StringIO()):
            assert command(["sync", directory, *(f"--to={name}" for name in TRACKERS)]) == 0
    else:
        cfgutil.Run(directory, config=CONFIG, trackers=TRACKERS, console_secs=None).close()
    stored = stored_rows(directory)
    owed = {(number, serial) for number, last in flushed.items() for serial in range(last + 1)}
    counts = collections.Counter(flushed=len(owed), stored=len(stored))
    with tempfile.TemporaryDirectory() as copy:
        folder = open_folder(directory)
        names = folder.files_below()
        for name in names:
            if name.startswith(("metrics.csv", "tensorboard/")):
                Path(copy, name).parent.mkdir(exist_ok=True)
                folder.download(name, Path(copy, name))
        rows = [row for row in stored if "serial" in row]
        known = [(row["attempt"], row["serial"]) for row in rows]
        for found in (known, csv_rows(Path(copy))):
            counts["lost"] += len(owed.union(known).difference(found))
            counts["doubled"] += len(found) - len(set(found))
            counts["unlike the run's own"] += found != known
        run = cfgutil.read_run(directory)
        for name in ("attempt", "eval"):
            valid = valid_points(stored, name)
            shown = [(point.step, point.value) for point in run.series(name)] if name in run.tags else []
            counts["hidden"] += len(set(valid).difference(shown))
            counts["stale"] += len(set(shown).difference(valid))
            counts["unlike the run's own"] += sorted(event_points(Path(copy), name)) != sorted(shown)
            digest = open_stored(directory).digests().get(name)
            counts["unlike the run's own"] += (digest.count if digest else 0) != len(shown)
    counts["drafts"] = 0 if by_sync else sum(name.endswith(".tmp") for name in names)
    tell(counts)


def stored_rows(directory):
    rows = open_stored(directory).rows
    return list(map(json.loads, rows.between(0, rows.size).split(b"\n")[:-1]))


def valid_points(rows, name):
    """The model of a restart. Its first step abandons every earlier point from that step on.

    One that has only logged step 0 may have logged a constant, and abandons nothing yet.
    """
    lengths = collections.Counter(row["attempt"] for row in rows if "serial" in row)
    points = []
    for row in rows:
        if row.get("serial") == 0 and (row["_step"] or lengths[row["attempt"]] > 1):
            points = [point for point in points if point[0] < row["_step"]]
        if name in row:
            points.append((row["_step"], row[name]))
    return points


def csv_rows(folder):
    with open(folder / "metrics.csv", newline="", encoding="utf-8") as file:
        rows = csv.DictReader(file, strict=True)
        return [(int(row["attempt"]), int(row["serial"])) for row in rows if row.get("serial")]


def event_points(folder, name):
    files = sorted(folder.glob("tensorboard/*tfevents*"))
    events = (event for file in files for event in LegacyEventFileLoader(str(file)).Load())
    values = ((event.step, value) for event in events for value in event.summary.value)
    return [(step, value.simple_value) for step, value in values if value.tag.split(" (")[0] == name]


def soak(new_directory, kills, chance, scale):
    """Return counts of kills, rows and faults. Attempts that end before their kill comes are extra."""
    counts = collections.Counter()
    while counts["kills"] < kills:
        directory, flushed = new_directory(), {}
        goal = min(kills, counts["kills"] + KILLS_A_RUN)
        while counts["kills"] < goal:
            number = len(flushed)
            told = kill_one(directory, number, chance, scale)
            flushed[number] = max((fact for fact in told if type(fact) is int), default=-1)
            if CLOSED not in told:
                phase = "closing" if CLOSING in told else "logging" if OPENED in told else "opening"
                counts.update(["kills", f"while {phase}"])
            if chance.random() < 0.5:
                empty_the_disk()
        check = functools.partial(finish_and_compare, directory, flushed, chance.random() < 0.25)
        [found] = in_a_fork(check)
        counts.update(found)
        if any(found.get(fault) for fault in FAULTS):
            print(f"{directory}: {found}", flush=True)
    return counts


def empty_the_disk():
    """As on another machine: a bucket's writer finds neither the last one's spool nor its lock."""
    for path in Path(tempfile.gettempdir()).glob("cfgutil-*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def warm_up(directory):
    """Import all that an attempt needs. No client of a bucket is made, since none survives a fork."""
    with cfgutil.Run(directory, config=CONFIG, trackers=TRACKERS, console_secs=None) as run:
        run.log({"note": "text", "picture": Image(np.zeros((4, 4, 3), np.uint8))})
    cfgutil.Run(directory, config=CONFIG, trackers=TRACKERS, console_secs=None).close()
    importlib.import_module("cfgutil._cli.sync")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--disk", type=int, default=1000, metavar="KILLS")
    parser.add_argument("--s3", type=int, default=100, metavar="KILLS")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    chance = random.Random(arguments.seed)
    shorten_intervals()
    logging.getLogger("cfgutil").setLevel(logging.WARNING)
    root = tempfile.tempdir = tempfile.mkdtemp(prefix="soak-")
    warm_up(f"{root}/warm")
    places = {
        "disk": (lambda: tempfile.mkdtemp(prefix="run-"), arguments.disk, 0.06),
        "S3": (GATES["s3"].new_folder, arguments.s3, 0.8),
    }
    is_sound = True
    for place, (new_directory, kills, scale) in places.items():
        started = time.monotonic()
        counts = soak(new_directory, kills, chance, scale)
        facts = ", ".join(f"{name} {count:,}" for name, count in counts.items())
        print(f"{place}: {facts or 'no kills'} ({time.monotonic() - started:.0f} s)", flush=True)
        is_sound = is_sound and not any(counts[fault] for fault in FAULTS)
    if not is_sound:
        sys.exit(f"rows were lost, doubled or misjudged; the runs on the disk are kept in {root}")
    shutil.rmtree(root)


if __name__ == "__main__":
    main()
