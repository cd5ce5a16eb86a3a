"""Starting a test's workers, and making one verdict of what they report."""

import contextlib
import itertools
import math
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
import unittest
from pathlib import Path

from cfgutil._support.patience import polling
from cfgutil._support.processes import describe_exit, kill_group
from cfgutil.testing import _env
from cfgutil.testing._needs import Needs
from cfgutil.testing._runners import Runner
from cfgutil.testing._worker import STACK_FILE, STACK_SIGNAL, Order

_TIMEOUT_VARIABLE = "CFGUTIL_TEST_TIMEOUT"
_DEFAULT_TIMEOUT_SECS = 60.0
_LEAST_START_SECS = 120.0
_EXIT_SECS = 10.0
# How long the others may go on after a worker's outcome; they may be waiting for it in a collective.
# After a skip it is longer, because a failure would still change the verdict. Gloo gives up on a
# missing peer after 30 seconds, which must not count as one.
_GRACE_SECS = {"failed": 3.0, "xfailed": 3.0, "skipped": 15.0}
_STACK_LINES = 30

_START = (
    "import sys; sys.path[:] = sys.argv[3:]; from cfgutil.testing._worker import main; "
    "main(int(sys.argv[1]), int(sys.argv[2]))"
)


def run_in_workers(runner: Runner, needs: Needs) -> None:
    """Run the test in each process that it needs. Return if all pass, and raise as a test would if not."""
    __tracebackhide__ = True
    timeout = _timeout()
    shared = _env.pack()
    coordinator = f"127.0.0.1:{_free_port()}"
    with contextlib.ExitStack() as stack:
        root = stack.enter_context(tempfile.TemporaryDirectory(prefix="cfgutil-", ignore_cleanup_errors=True))
        workers = []
        for rank in range(needs.processes):
            order = Order(runner, needs, rank, coordinator, Path(root, str(rank)), shared)
            worker = _Worker(order)
            workers.append(worker)
            stack.callback(worker.stop)
        outcomes = _gather(workers, "ready", max(timeout, _LEAST_START_SECS))
        outcomes = outcomes or _gather(workers, "done", timeout)
        if all(worker.reached == "done" for worker in workers):
            _let_exit(workers)
        for worker in workers:
            worker.echo_output()
    _raise_verdict(outcomes)


class _Worker:
    def __init__(self, order: Order) -> None:
        self.order = order
        self.name = f"rank {order.rank}"
        self.reached = "start"
        self.output = order.scratch / "output.txt"
        order.scratch.mkdir()
        self.connection, theirs = multiprocessing.Pipe()
        with theirs, self.output.open("wb") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-u", "-c", _START, str(os.getpid()), str(theirs.fileno()), *sys.path],
                env=_variables(order),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
            )

    def proceed(self) -> None:
        """Let the worker leave the stage that it has reached."""
        with contextlib.suppress(OSError):  # If it is dead, `outcomes` says so.
            self.connection.send(self.order if self.reached == "start" else None)

    def outcomes(self) -> list[tuple[str, str]]:
        """Read what the worker has sent, without waiting."""
        # The exit code is read first, so that nothing which the process sent before it ended is missed.
        code = self.process.poll()
        outcomes = []
        with contextlib.suppress(EOFError, OSError):
            while self.connection.poll():
                kind, text = self.connection.recv()
                if kind in _GRACE_SECS:
                    outcomes.append((kind, f"{self.name} {kind}:{_indented(text, kind)}"))
                else:
                    self.reached = kind
        if code is not None and self.reached != "done":
            self.reached = "dead"
            last_lines = "\n".join(self._read_output().splitlines()[-20:])
            outcomes.append(("failed", f"{self.name} {describe_exit(code)}{_indented(last_lines)}"))
        return outcomes

    def stack(self) -> str:
        """Return the innermost frames of the worker's main thread, if it can still be made to tell."""
        file = self.order.scratch / STACK_FILE
        if not file.exists():
            return ""
        self.process.send_signal(STACK_SIGNAL)
        time.sleep(0.5)
        main_thread = file.read_text(errors="replace").strip().rpartition("\n\n")[2]
        frames = main_thread.splitlines()[1 : _STACK_LINES + 1]
        return "\n".join(itertools.takewhile(lambda frame: os.path.dirname(__file__) not in frame, frames))

    def echo_output(self) -> None:
        for line in self._read_output().splitlines():
            print(f"[{self.name}] {line}")

    def stop(self) -> None:
        kill_group(self.process.pid)
        self.process.kill()  # jax.distributed catches SIGTERM.
        self.process.wait()
        self.connection.close()

    def _read_output(self) -> str:
        return self.output.read_text(errors="replace")


def _gather(workers: list[_Worker], stage: str, timeout: float) -> list[tuple[str, str]]:
    """Send the workers on to `stage`, and return their outcomes on the way, the earliest first."""
    for worker in workers:
        worker.proceed()
    outcomes: list[tuple[str, str]] = []
    deadline = time.monotonic() + timeout
    for _ in polling(math.inf, longest_pause=0.02):
        pending = [worker for worker in workers if worker.reached not in (stage, "done", "dead")]
        if not pending:
            break
        if time.monotonic() > deadline:
            return outcomes or _hangs(pending, timeout)
        for worker in pending:
            for kind, text in worker.outcomes():
                outcomes.append((kind, text))
                deadline = min(deadline, time.monotonic() + _GRACE_SECS[kind])
    return outcomes


def _hangs(workers: list[_Worker], timeout: float) -> list[tuple[str, str]]:
    late = f"hung: it timed out after {timeout:g} s (set {_TIMEOUT_VARIABLE} to allow more)"
    return [("failed", f"{worker.name} {late}{_indented(worker.stack())}") for worker in workers]


def _let_exit(workers: list[_Worker]) -> None:
    """Give exit handlers a chance to run."""
    for worker in workers:
        worker.proceed()
    with contextlib.suppress(subprocess.TimeoutExpired):
        for worker in workers:
            worker.process.wait(_EXIT_SECS)


def _raise_verdict(outcomes: list[tuple[str, str]]) -> None:
    texts = {kind: [text for each, text in outcomes if each == kind] for kind in _GRACE_SECS}
    if texts["failed"]:
        raise AssertionError("\n\n".join(texts["failed"]))
    if texts["xfailed"]:
        sys.modules["pytest"].xfail(texts["xfailed"][0])
    if texts["skipped"]:
        raise unittest.SkipTest(min(texts["skipped"]))


def _indented(text: str, kind: str = "failed") -> str:
    """Set a traceback under its heading, and a reason beside it."""
    if kind != "failed":
        return f" {text}"
    return "\n" + textwrap.indent(text.rstrip(), "  ") if text else ""


def _variables(order: Order) -> dict[str, str]:
    variables = dict(os.environ)
    variables.pop("CFGUTIL_RANK", None)  # It would hide the worker's own rank.
    if any(name.lower().endswith("_proxy") for name in variables):
        variables["no_grpc_proxy"] = "127.0.0.1"  # Through a proxy, jax.distributed would hang.
    variables["TEST_TMPDIR"] = str(order.scratch)  # absltest empties a test's folder there before use.
    if order.needs.required_gpus:
        variables["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The main process may be using them too.
    else:
        variables["JAX_PLATFORMS"] = "cpu"
    return variables


def _timeout() -> float:
    text = os.environ.get(_TIMEOUT_VARIABLE) or _DEFAULT_TIMEOUT_SECS
    with contextlib.suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise ValueError(f"{_TIMEOUT_VARIABLE} must be a positive number of seconds, got {text!r}")


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
