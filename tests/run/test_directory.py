"""The files of a run, and restarts."""

import dataclasses
import datetime
import errno
import fcntl
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Annotated

import ml_collections
import pytest

import cfgutil
from tests.run.stored import attempt, pairs, status, strict_rows

pytestmark = pytest.mark.slow


@dataclasses.dataclass
class Optim:
    lr: float = 0.1
    betas: tuple[float, float] = (0.9, 0.99)


@dataclasses.dataclass
class Train:
    optim: Optim = dataclasses.field(default_factory=Optim)
    token: Annotated[str, cfgutil.Secret] = ""


def test_the_config_loads_back(tmp_path):
    attempt(tmp_path, config=Train(Optim(lr=3e-4)))
    assert cfgutil.load(Train, tmp_path / "config.yaml") == Train(Optim(lr=3e-4))
    assert cfgutil.read_run(tmp_path).config == {"optim": {"lr": 3e-4, "betas": [0.9, 0.99]}}


@pytest.mark.parametrize("kind", [dict, ml_collections.ConfigDict])
def test_a_config_may_be_a_mapping_and_hold_what_has_no_spelling(tmp_path, kind):
    for _ in range(2):
        attempt(tmp_path, config=kind({"optim": {"lr": 0.1}, "init": lambda: 0}))
    assert cfgutil.read_run(tmp_path).config == {"optim": {"lr": 0.1}, "init": "lambda: 0"}


def test_run_info_tells_how_and_where_it_ran(tmp_path):
    import jax

    with cfgutil.Run(tmp_path, name="first", project="digits"):
        assert status(tmp_path) == "running"
        jax.devices()
    info = json.loads((tmp_path / "run_info.json").read_text())
    assert [info[key] for key in ("format", "status", "name", "project")] == [
        3,
        "finished",
        "first",
        "digits",
    ]
    started, ended = (datetime.datetime.fromisoformat(info[key]) for key in ("started", "ended"))
    assert started <= ended <= datetime.datetime.now(datetime.UTC) and started.tzinfo == datetime.UTC
    assert info["command"] == sys.argv
    assert (info["versions"]["jax"], info["versions"]["cfgutil"]) == (jax.__version__, cfgutil.__version__)
    assert info["machine"]["cpu"]["count"] == os.cpu_count() and info["machine"]["memory_bytes"] > 1e8
    assert info["machine"]["accelerators"]["platform"] == "cpu"


def test_git_state_is_that_of_the_program_and_jax_is_never_imported(tmp_path):
    repository = tmp_path / "repository"
    repository.mkdir()

    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=repository, text=True).strip()

    def train(**variables):
        subprocess.run([sys.executable, script], cwd=tmp_path, env=os.environ | variables, check=True)
        return cfgutil.read_run(repository / "run").info

    script = repository / "train.py"
    code = "import sys, cfgutil; cfgutil.Run('repository/run').log({'x': 1}); assert 'jax' not in sys.modules"
    script.write_text(code)
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Start")
    assert train()["git"] == {"commit": git("rev-parse", "HEAD"), "dirty": False}
    script.write_text(code + "\n")
    assert train()["git"]["dirty"] is True
    without_git = train(PATH="")
    assert without_git["git"] is without_git["machine"]["accelerators"] is None


def test_a_restart_says_so_and_goes_on_from_the_last_step(tmp_path, caplog):
    caplog.set_level("INFO", "cfgutil")
    attempt(tmp_path, (7, {"x": 1, "long": "y" * 200_000}), config=Train())
    attempt(tmp_path, (None, {"x": 2}), config=Train())
    assert caplog.messages == [
        f"Continuing the run in {tmp_path}, which last logged step 7. It had finished, and stays"
        f" as it was in {tmp_path}@1"
    ]
    assert pairs(tmp_path, "x") == [(7, 1), (8, 2)]


@pytest.mark.parametrize(("cut", "left"), [(1, [0, 1]), (9, [0]), (10**6, [])])
def test_a_torn_last_line_costs_that_line_alone(tmp_path, caplog, cut, left):
    attempt(tmp_path, (0, {"x": 0}), (1, {"x": 1}), status="interrupted")
    attempt(tmp_path, status="interrupted")
    file = tmp_path / "metrics.jsonl"
    file.write_bytes(file.read_bytes()[:-cut])
    assert cfgutil.read_run(tmp_path).tags == ["x"][: len(left)]
    attempt(tmp_path, (5, {"x": 5}), (6, {"x": 6}), (3, {"x": 3}))
    assert [step for step, _ in pairs(tmp_path, "x")] == [*left, 3, 5, 6]
    assert len(strict_rows(tmp_path)) == len(left) + 3 and "damaged" not in caplog.text


def test_another_config_is_refused_with_the_differences_and_nothing_changes(tmp_path):
    attempt(tmp_path, (0, {"x": 1}), config=Train())
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ValueError) as refusal:
        cfgutil.Run(tmp_path, config=Train(Optim(lr=0.5)))
    assert str(refusal.value) == (
        f"{tmp_path} holds a run with another config:\n  optim.lr: 0.1 -> 0.5\n"
        "Choose another directory, or pass allow_config_change=True to continue this run."
    )
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    attempt(tmp_path, config=Train())


def test_an_allowed_change_keeps_each_earlier_config(tmp_path):
    for lr in (0.1, 0.2, 0.2, 0.3):
        attempt(tmp_path, (None, {"x": 1}), config=Train(Optim(lr)), allow_config_change=True)
    names = ["config.1.yaml", "config.2.yaml", "config.yaml"]
    assert [cfgutil.load(Train, tmp_path / name).optim.lr for name in names] == [0.1, 0.2, 0.3]
    attempts = cfgutil.read_run(tmp_path).info["earlier_attempts"]
    assert [attempt.get("config") for attempt in attempts] == ["config.1.yaml", None, "config.2.yaml"]


def test_a_new_field_at_its_default_and_no_config_are_no_difference(tmp_path):
    newer = dataclasses.make_dataclass("Newer", [("warmup", int, 0)], bases=(Train,))
    attempt(tmp_path, config=Train())
    with pytest.raises(ValueError, match="warmup"):
        attempt(tmp_path, config=newer(warmup=5))
    attempt(tmp_path, (0, {"x": 1}), config=newer())
    attempt(tmp_path)
    assert cfgutil.read_run(tmp_path).config["warmup"] == 0


@pytest.mark.parametrize("text", ["lr: 0.1  # tuned by hand\n", "lr: [unclosed"])
def test_a_config_file_that_was_there_first_is_not_lost(tmp_path, text):
    (tmp_path / "config.yaml").write_text(text)
    attempt(tmp_path, config={"lr": 0.1})
    assert (tmp_path / "config.1.yaml").read_text() == text


def test_a_saved_config_that_cannot_be_read_is_a_difference(tmp_path):
    attempt(tmp_path, config=Train())
    (tmp_path / "config.yaml").write_text("optim: [unclosed")
    with pytest.raises(ValueError, match=r"config\.yaml cannot be read"):
        attempt(tmp_path, config=Train())


def test_accelerators_are_noted_when_jax_starts_after_the_run(tmp_path):
    program = "import os, jax, cfgutil; run = cfgutil.Run('.'); jax.devices(); run.flush(); os._exit(0)"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert cfgutil.read_run(tmp_path).info["machine"]["accelerators"]["platform"] == "cpu"


def test_a_second_writer_is_refused_until_the_first_is_closed(tmp_path):
    with cfgutil.Run(tmp_path) as run:
        with pytest.raises(RuntimeError, match="another run is still writing"):
            cfgutil.Run(tmp_path)
        assert status(tmp_path) == "running"
        run.log({"x": 1})
    attempt(tmp_path, (1, {"x": 2}))
    assert pairs(tmp_path, "x") == [(0, 1), (1, 2)]


def test_a_file_system_with_no_locks_goes_by_the_heartbeat(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    with cfgutil.Run(tmp_path):
        assert status(tmp_path) == "running"
    assert status(tmp_path) == "finished"


@pytest.mark.parametrize("directory", ["ftp://host/run", "s3://", "gs://b/../c", Path("gs://bucket/run"), ""])
def test_what_is_no_folder_and_no_bucket_is_refused_as_the_directory(tmp_path, monkeypatch, directory):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=r"URL|empty string"):
        cfgutil.Run(directory)
    assert not list(tmp_path.iterdir())


def test_a_run_stays_where_it_is_when_the_program_changes_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with cfgutil.Run("runs/a") as run:
        monkeypatch.chdir("runs")
        run.log({"x": 1})
    assert status(tmp_path / "runs/a") == "finished"
    assert repr(run) == f"Run('{tmp_path}/runs/a')"


def test_escape_codes_in_names_are_shown_as_text(tmp_path, caplog):
    caplog.set_level("INFO", "cfgutil")
    folder = tmp_path / "a\x1b[2J"
    for _ in range(2):
        attempt(folder, config={"k\x1b[2J": 1})
    with pytest.raises(ValueError) as refusal:
        attempt(folder, config={"k\x1b[2J": 2})
    said = f"{caplog.messages[0]} {refusal.value}"
    assert "\x1b" not in said and said.count("x1b[2J") + said.count("u001b[2J") == 3


def test_close_gives_the_status_that_it_is_told(anywhere):
    with cfgutil.Run(anywhere) as run:
        with pytest.raises(ValueError, match="status must be one of 'finished', 'failed', 'interrupted'"):
            run.close(status="preempted")
        run.log({"x": 1})
        run.close(status="interrupted")
    assert (status(anywhere), pairs(anywhere, "x")) == ("interrupted", [(0, 1)])


def test_a_failed_run_keeps_its_message_and_traceback(tmp_path):
    with pytest.raises(OverflowError), cfgutil.Run(tmp_path):
        raise OverflowError("diverged") from KeyError("cause")
    info = cfgutil.read_run(tmp_path).info
    assert (info["error"], info["message"]) == ("OverflowError", "diverged")
    assert info["traceback"].startswith("KeyError: 'cause'") and __file__ in info["traceback"]
    attempt(tmp_path)
    later = cfgutil.read_run(tmp_path).info
    assert "traceback" not in later and later["earlier_attempts"][0]["traceback"] == info["traceback"]


def test_ctrl_c_while_the_trackers_start_frees_the_folder(tmp_path, monkeypatch):
    free = threading.Event()

    class Slow:
        def store_init_configuration(self, values):
            free.wait()

        def log(self, values, step):
            pass

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(cfgutil.Run, "_wait_for_trackers", lambda *_: signal.raise_signal(signal.SIGINT))
        cfgutil.Run(tmp_path, config={"lr": 1}, trackers=[Slow()])
    assert status(tmp_path) == "interrupted"
    attempt(tmp_path)
    free.set()


def test_a_restart_that_names_nothing_keeps_the_names(tmp_path):
    attempt(tmp_path, name="first", project="digits")
    attempt(tmp_path, (0, {"x": 1}), name="second")
    info = cfgutil.read_run(tmp_path).info
    assert (info["name"], info["project"]) == ("second", "digits")
