"""The life of a test's worker.

It receives an `Order`, and sends `(kind, text)` pairs: "ready", any outcomes, then "done". After "ready"
and after "done" it waits until the main process tells it to go on.
"""

import faulthandler
import os
import signal
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from cfgutil._support.extras import require
from cfgutil._support.processes import tie_to_parent
from cfgutil.testing import _env
from cfgutil.testing._needs import Needs
from cfgutil.testing._runners import Runner

#: Makes a worker write where it is to `STACK_FILE` in its scratch folder.
STACK_SIGNAL = signal.SIGUSR1
STACK_FILE = "stack.txt"


class Order(NamedTuple):
    runner: Runner
    needs: Needs
    rank: int
    coordinator: str
    scratch: Path
    shared: dict[str, bytes]


def main(parent: int, descriptor: int) -> None:
    tie_to_parent(parent)
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    order: Order = connection.recv()
    _env.become_worker(order.shared)
    faulthandler.register(STACK_SIGNAL, os.open(order.scratch / STACK_FILE, os.O_WRONLY | os.O_CREAT))

    def report(kind: str, text: str = "") -> None:
        connection.send((kind, text))

    def ready() -> None:
        _set_cpu_devices(order.needs)  # Again, in case a conftest has asked for another number.
        _env.freeze()
        report("ready")
        connection.recv()

    try:
        _join(order)
        order.runner.run(order.scratch, ready, report)
    except Exception:
        report("failed", traceback.format_exc())
    report("done")
    # Leaving now would break the collectives of the others, and turn a skip here into a failure there.
    connection.recv()


def _join(order: Order) -> None:
    """Join the other workers. This comes before the test's imports, which may start JAX's back end."""
    needs = order.needs
    _set_cpu_devices(needs)
    if needs.processes > 1:
        first_gpu = order.rank * needs.required_gpus
        require("jax", extra="flax").distributed.initialize(
            coordinator_address=order.coordinator,
            coordinator_bind_address=order.coordinator,  # By default it listens on every interface.
            num_processes=needs.processes,
            process_id=order.rank,
            local_device_ids=list(range(first_gpu, first_gpu + needs.required_gpus)),
            cluster_detection_method="deactivate",  # Detection asks cloud metadata servers.
        )


def _set_cpu_devices(needs: Needs) -> None:
    if needs.cpu_devices:
        require("jax", extra="flax").config.update("jax_num_cpu_devices", int(needs.cpu_devices))
