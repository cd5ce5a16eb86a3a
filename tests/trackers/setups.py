"""What the trackers' tests log, and the processes that they start."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import urllib.parse
import urllib.request

import numpy as np

import cfgutil
from cfgutil import summary
from tests.processes import wait_until

FILE_TRACKERS = ["csv", "tensorboard"]
VENDORS = ["wandb", "comet", "mlflow"]
PIXELS = np.arange(4 * 6 * 3, dtype=np.uint8).reshape(4, 6, 3)
SAMPLE = np.array([1.0, 1.0, 2.0, 4.0, np.nan], np.float32)
MATRIX = np.array([[1.5, 2.0, 3.0], [4.0, 5.0, 6.0]], np.float32)


def open_run(directory, name, options=None, /, **arguments):
    return cfgutil.Run(
        directory, trackers=[name], options={name: options or {}}, console_secs=None, **arguments
    )


def log_media(run, step=3):
    def emit():
        summary.image("eval/digits", PIXELS)
        summary.image("../grey@1", PIXELS[:1, :, 0])
        summary.histogram("act", SAMPLE)
        summary.histogram("nothing_finite", np.array([np.nan]))
        summary.tensor("attention", MATRIX)
        summary.tensor("mask", np.zeros((200, 100), bool))

    run.log({**summary.collect(emit)()[1], "loss": 0.5}, step)


def troubles(caplog):
    return [record.getMessage() for record in caplog.records if record.getMessage().startswith("Tracker ")]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60) as response:
        return response.read()


@contextlib.contextmanager
def serving(arguments, url, **options):
    """Run `python -m ARGUMENTS` until `url` answers, and kill it, with no warning, on leaving."""
    server = subprocess.Popen([sys.executable, "-m", *arguments], start_new_session=True, **options)

    def answers():
        assert server.poll() is None, "the server did not start"
        with contextlib.suppress(OSError):
            return fetch(url)

    try:
        wait_until(answers)
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


class MlflowServer:
    """A real server, whose SQLite file and artifacts are in `folder`."""

    def __init__(self, folder):
        self.store = folder / "server.db"
        self.artifacts = folder / "artifacts"
        self._port = str(free_port())
        self.url = f"http://127.0.0.1:{self._port}"
        self._running = contextlib.ExitStack()

    def start(self):
        from cfgutil.trackers._mlflow import database

        database.create(self.store)
        self.artifacts.mkdir(exist_ok=True)
        command = ["mlflow", "server", "--host", "127.0.0.1", "--port", self._port, "--workers", "1"]
        command += ["--backend-store-uri", f"sqlite:///{self.store}"]
        command += ["--artifacts-destination", str(self.artifacts)]
        quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_MODEL_CATALOG_URI": ""}
        server = serving(command, f"{self.url}/health", cwd=self.store.parent, env=os.environ | quiet)
        self._running.enter_context(server)

    def kill(self):
        self._running.close()

    @contextlib.contextmanager
    def down(self):
        self.kill()
        try:
            yield
        finally:
            self.start()


LOADERS = ["--load_fast=true", "--load_fast=false"]


class Board:
    """A real TensorBoard server, asked as its own pages ask it."""

    def __init__(self, port):
        self._url = f"http://127.0.0.1:{port}/data/plugin"

    def get(self, path, **query):
        return json.loads(fetch(f"{self._url}/{path}?{urllib.parse.urlencode(query)}"))

    def curve(self, run, tag):
        try:
            return [tuple(point[1:]) for point in self.get("scalars/scalars", run=run, tag=tag)]
        except OSError:
            return []

    def table(self):
        """Each run's settings, under the filters that the page starts with, sorted by every column."""
        experiment = self.get("hparams/experiment", request=json.dumps({"experimentName": ""}))
        columns = [_column(info) for info in experiment.get("hparamInfos", [])]
        request = {"experimentName": "", "allowedStatuses": ["STATUS_UNKNOWN"], "colParams": columns}
        found = self.get("hparams/session_groups", request=json.dumps(request | {"sliceSize": 100}))
        return {group["name"]: group["hparams"] for group in found["sessionGroups"]}


def _column(info):
    column = {"hparam": info["name"], "order": "ORDER_ASC"}
    if "domainDiscrete" in info:
        return column | {"filterDiscrete": info["domainDiscrete"]}
    return column | {"filterInterval": {"minValue": "-Infinity", "maxValue": "Infinity"}}


@contextlib.contextmanager
def tensorboard_server(logdir, loader, **options):
    port = str(free_port())
    command = ["tensorboard.main", "--logdir", str(logdir), "--host", "127.0.0.1", "--port", port, loader]
    with serving([*command, "--reload_interval=1"], f"http://127.0.0.1:{port}/data/runs", **options):
        yield Board(port)
