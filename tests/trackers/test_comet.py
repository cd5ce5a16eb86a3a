import contextlib
import gzip
import http.server
import io
import json
import threading

import numpy as np
import PIL.Image
import pytest

from tests.scripts import run_python
from tests.trackers.setups import MATRIX, PIXELS, log_media, open_run, troubles
from tests.trackers.stores import comet_archives, read

pytestmark = pytest.mark.slow

# Refuses, before anything is sent, what is not for loopback.
LOOPBACK_ONLY = """
import sys

def guard(event, arguments):
    host = {"socket.connect": lambda: arguments[1][0], "socket.getaddrinfo": lambda: arguments[0]}.get(event)
    if host and host() != "127.0.0.1":
        print("REACHED FOR", host())
        raise OSError("loopback only")

sys.addaudithook(guard)
"""


def run_on_loopback(folder, script, *arguments, env):
    done = run_python(folder, "-c", LOOPBACK_ONLY + script, *arguments, env=env)
    printed = done.stdout + done.stderr
    assert "REACHED FOR" not in printed
    return printed


def test_media_are_comets_own_kinds_and_repeated_text_is_sent_once(tmp_path, caplog):
    import comet_ml

    with open_run(tmp_path, "comet", {"online": False}) as run:
        log_media(run)
        for step, phase in enumerate(["warm", "warm", "decay"]):
            run.log({"phase": phase}, step)
    [(_, messages)] = comet_archives(tmp_path)
    uploads = {
        about.get("figName") or about["fileName"]: (about["step"], message["content"])
        for message in messages
        if (about := message.get("additional_params")) and "step" in about
    }
    assert {uploads[name][0] for name in ("eval/digits", "act", "attention.npy")} == {3}
    assert np.array_equal(PIL.Image.open(io.BytesIO(uploads["eval/digits"][1])), PIXELS)
    assert np.array_equal(np.load(io.BytesIO(uploads["attention.npy"][1])), MATRIX)
    histogram = comet_ml.Histogram.from_json(json.loads(uploads["act"][1]), verbose=False)
    bins = [(histogram.values[index], count) for index, count in histogram.counts_compressed()]
    assert bins == [(pytest.approx(value, rel=0.2), count) for value, count in [(1, 2), (2, 1), (4, 1)]]
    assert read("comet", tmp_path).texts == {"phase": [(0, "warm"), (2, "decay")]}
    assert not troubles(caplog)


def test_options_reach_start_and_its_experiment_config(tmp_path):
    import comet_ml

    config = comet_ml.ExperimentConfig(tags=["b"], name="theirs", auto_output_logging=False)
    with open_run(
        tmp_path, "comet", {"workspace": "lab", "tags": ["a"]}, name="ours", project="digits"
    ) as run:
        assert isinstance(run.trackers["comet"].tracker, comet_ml.OfflineExperiment)
    open_run(tmp_path, "comet", {"experiment_config": config}).close()
    (first, first_messages), (second, second_messages) = comet_archives(tmp_path)
    assert (first["workspace"], first["project_name"], first["tags"], second["tags"]) == (
        "lab",
        "digits",
        ["a"],
        ["b"],
    )
    names = [message["value"] for message in first_messages + second_messages if message.get("key") == "Name"]
    assert names == ["ours", "theirs"]
    assert config.offline_directory != str(tmp_path / "comet")


def test_with_no_settings_at_all_it_logs_offline_and_reaches_no_host(tmp_path):
    script = """
import os
for name in os.environ.keys() - {"HOME", "PATH"}:
    del os.environ[name]
import cfgutil
with cfgutil.Run("run", trackers=["comet", "mlflow"]) as run:
    run.log({"loss": 0.5}, 0)
import sentry_sdk
assert not sentry_sdk.get_client().is_active()
"""
    printed = run_on_loopback(tmp_path, script, env={"HOME": str(tmp_path)})
    assert "Comet has no API key, so it logs offline" in printed
    for name in ("comet", "mlflow"):
        assert read(name, tmp_path / "run").numbers == {"loss": [(0, 0.5)]}


class Service(http.server.BaseHTTPRequestHandler):
    """Stands in for comet.com, which cannot run on loopback. It agrees to everything, and keeps it."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.received.append((self.path, gzip.decompress(body) if body[:2] == b"\x1f\x8b" else body))
        answer = json.dumps(
            {"runId": "1", "version": "99.0.0", "is_alive_beat_duration_millis": 10_000}
        ).encode()
        self.send_response(400 if b"refused" in body else 200)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_POST

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def service():
    """Yield the server, and the variables with which the client uses it."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        server.received = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/clientlib/"
        try:
            yield server, {"COMET_API_KEY": "key-of-a-test", "COMET_URL_OVERRIDE": url}
        finally:
            server.shutdown()


def test_with_an_api_key_it_logs_online_and_sends_no_secret(tmp_path):
    script = """
import dataclasses, typing, cfgutil

@dataclasses.dataclass
class Train:
    lr: float = 0.25
    token: typing.Annotated[str, cfgutil.Secret] = ""

with cfgutil.Run("run", config=cfgutil.parse_args(Train), trackers=["comet"]) as run:
    run.log({"loss": 0.625, "phase": "warm"}, 7)
cfgutil.Run(project="refused", trackers=["comet"]).close()
"""
    with service() as (server, online):
        printed = run_on_loopback(tmp_path, script, "--config.token=hunter2", env=online)
    sent = b"\n".join(body for _, body in server.received).decode(errors="replace").replace(" ", "")
    assert '"metricName":"loss","metricValue":0.625' in sent
    assert '"parameterName":"lr","parameterValue":0.25' in sent
    assert "warm" in sent and "hunter2" not in sent
    assert (tmp_path / "run/comet/run_id").read_text().strip() in sent
    assert printed.count("Tracker 'comet' failed") == 1


def test_rows_count_as_sent_only_once_comet_says_that_they_have_arrived(tmp_path):
    script = """
import json, pathlib, threading, time, cfgutil
from cfgutil.trackers import _comet

_comet._ASKING_SECS = 0
def sent():
    return json.loads(next(pathlib.Path("run/.positions").glob("comet*")).read_text())["end"]

def throttled(timeout=None):
    asked.release()
    return False

asked = threading.Semaphore(0)
with cfgutil.Run("run", trackers=["comet"]) as run:
    experiment = run.trackers["comet"].tracker
    run.log({"loss": 1}, 0)
    while not sent():
        time.sleep(0.05)
    confirmed = sent()
    experiment.flush = throttled
    asked.acquire()
    run.log({"loss": 2}, 1)
    run.flush()
    asked.acquire(), asked.acquire()
print("moved by", sent() - confirmed)
"""
    with service() as (_, online):
        printed = run_on_loopback(tmp_path, script, env=online)
    assert "moved by 0\n" in printed
    assert "Comet has not taken all rows" in printed and "`cfgutil sync` sends what it lacks" in printed


@pytest.mark.parametrize("name", ["Name", "Created from"])
def test_a_text_metric_with_one_of_comets_own_names_is_kept_and_renames_nothing(tmp_path, name):
    with open_run(tmp_path, "comet", name="ours") as run:
        run.log({name: "text"}, 0)
    [(_, messages)] = comet_archives(tmp_path)
    others = {message["key"]: message["value"] for message in messages if "key" in message}
    assert others["Name"] == "ours" and others.get(name) != "text" and "text" in others.values()
    assert read("comet", tmp_path).texts == {name: [(0, "text")]}


def test_comets_variables_beat_our_defaults_and_not_the_users_arguments(tmp_path, monkeypatch):
    monkeypatch.setenv("COMET_START_EXPERIMENT_NAME", "theirs")
    monkeypatch.setenv("COMET_PROJECT_NAME", "theirs")
    open_run(tmp_path / "a", "comet").close()
    open_run(tmp_path / "b", "comet", name="given", project="given").close()
    for folder, expected in (("a", "theirs"), ("b", "given")):
        [(experiment, messages)] = comet_archives(tmp_path / folder)
        assert experiment["project_name"] == expected
        assert [message["value"] for message in messages if message.get("key") == "Name"] == [expected]
