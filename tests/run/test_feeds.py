"""A user's own trackers, and how their trouble is kept small."""

import math
import threading

import numpy as np
import pytest

import cfgutil
from cfgutil._run import run as run_module
from cfgutil._run.pipeline import feed
from cfgutil.trackers._base import Backend, Destination
from tests.processes import wait_until
from tests.run.stored import pairs, status

pytestmark = pytest.mark.slow


class Notebook:
    """Written as for Accelerate, with no base class."""

    requires_logging_directory = False

    def __init__(self, name="notebook", **before):
        self.name, self.calls, self._before = name, [], before

    def _note(self, method, *arguments):
        self._before.get(method, lambda: None)()
        self.calls.append((method, *arguments))

    def start(self):
        self._note("start")

    def store_init_configuration(self, values):
        self._note("config", values)

    def log(self, values, step=None, **kwargs):
        self._note("log", dict(values), step)
        values.clear()

    def finish(self):
        self._note("finish")

    @property
    def steps(self):
        return [call[2] for call in self.calls if call[0] == "log"]


def train(folder, *trackers, steps=5):
    with cfgutil.Run(folder, trackers=trackers, console_secs=None) as run:
        for step in range(steps):
            run.log({"loss": 1.0}, step)
    assert len(pairs(folder, "loss")) == steps and status(folder) == "finished"


def test_a_tracker_gets_the_flat_config_and_plain_values_in_order():
    import jax.numpy as jnp

    first, second = Notebook(), Notebook("second")
    config = {"optim": {"lr": 0.1, "clip": None}}
    with cfgutil.Run(config=config, trackers=[first, second], console_secs=None) as run:
        assert run.trackers == {"notebook": first, "second": second}
        run.log({"loss": jnp.float32(0.5), "a": {"phase": "warm"}}, jnp.int32(3))
        cfgutil.summary.image("picture", np.zeros((2, 2)))
        run.record(4)
    flat = {"optim.lr": 0.1, "optim.clip": None}
    expected = [("start",), ("config", flat), ("log", {"loss": 0.5, "a/phase": "warm"}, 3), ("finish",)]
    assert repr(first.calls[2:]) == repr(expected[2:])
    assert first.calls == second.calls == expected


def test_a_tracker_needs_only_log():
    class Bare(list):
        def log(self, values, step):
            self.append(step)

    with cfgutil.Run(trackers=Bare(), console_secs=None) as run:
        run.log({"x": 1})
    assert run.trackers == {"Bare": [0]}


def wants_a_directory():
    tracker = Notebook()
    tracker.requires_logging_directory = True
    return tracker


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"trackers": ["tensorbord"]}, "did you mean 'tensorboard'"),
        ({"trackers": "csv"}, "directory"),
        ({"trackers": [wants_a_directory()]}, "needs a directory"),
        ({"trackers": [Notebook]}, "an object with a log"),
        ({"trackers": [Notebook(), Notebook()]}, "two trackers are called 'notebook'"),
        ({"options": {"wanbd": {}}}, "did you mean 'wandb'"),
    ],
)
def test_a_bad_tracker_is_an_error_when_the_run_is_created(arguments, message):
    with pytest.raises(ValueError, match=message):
        cfgutil.Run(**arguments)


def test_a_bad_tracker_leaves_no_directory(tmp_path):
    with pytest.raises(ValueError, match="unknown tracker"):
        cfgutil.Run(tmp_path / "run", trackers=["nope"])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("error", [ConnectionError, SystemExit])
@pytest.mark.parametrize(("method", "steps"), [("start", 0), ("config", 5), ("log", 0), ("finish", 5)])
def test_one_that_raises_is_reported_once_and_stops_nothing(tmp_path, caplog, method, steps, error):
    def fail():
        raise error("it is down")

    broken, healthy = Notebook("broken", **{method: fail}), Notebook()
    train(tmp_path, broken, healthy)
    assert (len(broken.steps), len(healthy.steps)) == (steps, 5)
    (warning,) = caplog.messages
    assert "'broken'" in warning and "it is down" in warning


def test_one_that_recovers_gets_the_later_rows(tmp_path):
    outage = [ZeroDivisionError] * 2

    def fail_twice():
        if outage:
            raise outage.pop()

    flaky = Notebook(log=fail_twice)
    train(tmp_path, flaky)
    assert flaky.steps == [2, 3, 4]


class Clock:
    """The feeds' clock. It moves only when a tracker says that it has taken time."""

    def __init__(self):
        self._now = 0.0
        self.is_over = threading.Event()

    def monotonic(self):
        return self._now

    def spend(self, seconds):
        self._now += seconds
        # Whoever waits for the tracker gets to look at the clock meanwhile, and is sure to see a hang.
        self.is_over.wait(120 if seconds > feed.PATIENCE_SECS else seconds / 5000)

    def hang(self):
        self.spend(31)


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(feed, "time", clock)
    monkeypatch.setattr(feed, "_SILENT_WAIT_SECS", math.inf)
    monkeypatch.setattr(run_module, "_START_SECS", 0.0)
    yield clock
    clock.is_over.set()


@pytest.mark.parametrize(("method", "lost"), [("start", 5), ("log", 5), ("finish", 0)])
def test_close_gives_up_on_one_that_hangs(tmp_path, caplog, clock, method, lost):
    def hang():
        """The clock is the healthy tracker's too, so it stands still until that has ended."""
        wait_until(lambda: ("finish",) in healthy.calls)
        wait_until(lambda: "cfgutil-healthy" not in [thread.name for thread in threading.enumerate()])
        clock.hang()

    healthy = Notebook("healthy")
    train(tmp_path, Notebook("stuck", **{method: hang}), healthy)
    assert len(healthy.steps) == 5
    assert f"'stuck' made no progress for 30 seconds; giving up on it and {lost} rows" in caplog.text


def test_a_hang_is_reported_while_the_run_goes_on(tmp_path, caplog, clock):
    with cfgutil.Run(tmp_path, trackers=[Notebook("stuck", log=clock.hang)], console_secs=None) as run:
        run.log({"x": 1})
        wait_until(lambda: caplog.messages)
        run.log({"x": 2})
        run.flush()
        assert len(pairs(tmp_path, "x")) == 2 and len(caplog.messages) == 1


def test_close_waits_for_one_that_is_slow_but_moving(tmp_path, caplog, clock):
    slow = Notebook(log=lambda: clock.spend(20))
    train(tmp_path, slow, steps=75)
    assert len(slow.steps) == 75 and not caplog.messages


def test_slow_uploads_of_media_count_as_progress(tmp_path, caplog, clock):
    class Uploader(Backend):
        name, uploaded = "uploader", 0

        def write(self, rows):
            clock.spend(0.6 * len(rows))
            self.uploaded += len(rows)

    uploader = Uploader(Destination(None, None, None, {}))
    with cfgutil.Run(trackers=[uploader], console_secs=None) as run:
        _, values = cfgutil.summary.collect(cfgutil.summary.histogram)("h", np.arange(3))
        for _ in range(75):
            run.log(values)
    assert uploader.uploaded == 75 and not caplog.messages


def test_with_no_directory_one_that_falls_far_behind_still_gets_every_row(caplog, monkeypatch):
    monkeypatch.setattr(feed, "MOST_WEIGHT", 200)
    free = threading.Event()
    behind = Notebook("behind", log=free.wait)
    with cfgutil.Run(trackers=[behind], console_secs=None) as run:
        for _ in range(1000):
            run.log({"x": 1})
        run.flush()
        free.set()
    assert behind.steps == list(range(1000)) and not caplog.messages
