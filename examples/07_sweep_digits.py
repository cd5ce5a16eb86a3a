"""Sweep the learning rate and the width of the digits trainer, and print the best trial.

python examples/07_sweep_digits.py --workers=2
python examples/07_sweep_digits.py --lrs=1e-3,1e-2 --seeds=0,1,2
python examples/07_sweep_digits.py --scheduler=tcp://127.0.0.1:8786 --directory=/shared/digits

A second call runs only the trials that have not finished.
"""

import contextlib
from pathlib import Path

import train_digits
from absl import app, flags

import cfgutil
from cfgutil import sweep

CONFIG = cfgutil.DEFINE_dataclass("config", train_digits.Train(steps=300), "What all trials share.")
LRS = flags.DEFINE_list("lrs", "1e-3,3e-3,1e-2", "The learning rates to try.")
WIDTHS = flags.DEFINE_list("widths", "32,128", "The widths to try.")
SEEDS = flags.DEFINE_list("seeds", None, "Repeat each point with these seeds.")
DIRECTORY = flags.DEFINE_string("directory", "runs/digits-sweep", "Where the trials are kept.")
WORKERS = flags.DEFINE_integer("workers", None, "Run this many trials at a time.", lower_bound=1)
SCHEDULER = flags.DEFINE_string("scheduler", None, "Send the trials to the Dask scheduler at this address.")
flags.mark_flags_as_mutual_exclusive([WORKERS, SCHEDULER])


@contextlib.contextmanager
def dask_executor(address):
    from distributed import Client

    with Client(address) as client:
        client.upload_file(train_digits.__file__)  # Not needed where the workers have your code installed.
        yield client.get_executor(pure=False)


def validation_accuracy(result):
    """Trials are compared on the validation images, which leaves the test images to judge the winner."""
    return cfgutil.read_run(Path(DIRECTORY.value, result.trial.name)).series("validation/accuracy")[-1].value


def main(argv):
    base = cfgutil.override(CONFIG.value, {"eval_every": min(CONFIG.value.eval_every, CONFIG.value.steps)})
    points = sweep.combine({"optim.lr": LRS.value, "model.width": WIDTHS.value})
    if SEEDS.value:
        points = sweep.times(points, sweep.combine(seed=SEEDS.value))
    with dask_executor(SCHEDULER.value) if SCHEDULER.value else contextlib.nullcontext() as executor:
        try:
            results = sweep.run(
                train_digits.train, base, points, DIRECTORY.value, workers=WORKERS.value, executor=executor
            )
        except cfgutil.ConfigError as error:
            raise SystemExit(error) from None
    finished = [result for result in results if result.status == "finished"]
    if not finished:
        raise SystemExit("No trial finished.")
    best = max(finished, key=validation_accuracy)
    print(f"Best trial: {best.trial.name}, with a test accuracy of {best.value:.1%}")


if __name__ == "__main__":
    app.run(main)
