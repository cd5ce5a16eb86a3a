"""What the trackers' tests log, and the processes that they start."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import urllib.request

import numpy as np

import cfgutil
from cfgutil import summary
from tests.processes import wait_until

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
