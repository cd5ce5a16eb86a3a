"""Train a small Flax NNX network on scikit-learn's handwritten digits.

python examples/train_digits.py --config.steps=300 --config.optim.lr=1e-3
python examples/train_digits.py --config.optim=Sgd --config.stop_threshold=0.95
python examples/train_digits.py --config=examples/configs/wide_sgd.yaml --trackers=tensorboard,csv
"""

import shlex
import sys
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import jax
import numpy as np
import optax
from absl import app, flags
from annotated_types import Ge, Gt, Le, Lt
from flax import nnx
from sklearn.datasets import load_digits

import cfgutil
from cfgutil import summary
from cfgutil.benchmark import past_stop_threshold

EVAL_BATCH_SIZE = 200
TRACKER_NAMES = ("tensorboard", "wandb", "comet", "mlflow", "csv")


@dataclass(frozen=True)
class Model:
    width: Annotated[int, Gt(0)] = 128
    """Units in each hidden layer."""
    depth: Annotated[int, Gt(0)] = 2
    """Number of hidden layers."""


@dataclass(frozen=True)
class Adam:
    lr: Annotated[float, Gt(0)] = 3e-3
    """Peak learning rate, which decays along a cosine."""
    weight_decay: float = 1e-4
    """Decoupled weight decay."""

    def build(self, schedule: optax.Schedule) -> optax.GradientTransformation:
        return optax.adamw(schedule, weight_decay=self.weight_decay)


@dataclass(frozen=True)
class Sgd:
    lr: Annotated[float, Gt(0)] = 0.1
    """Peak learning rate, which decays along a cosine."""
    momentum: float = 0.9
    """Share of the last update that is kept."""

    def build(self, schedule: optax.Schedule) -> optax.GradientTransformation:
        return optax.sgd(schedule, self.momentum)


@dataclass(frozen=True)
class Data:
    batch_size: Annotated[int, Gt(0)] = 64
    """Images in each step."""
    held_out: Annotated[float, Ge(0.01), Lt(0.5)] = 0.15
    """Share of the images kept for validation. As many again are kept for the test."""


@dataclass(frozen=True)
class Train:
    steps: Annotated[int, Gt(0)] = 600
    """Number of updates."""
    eval_every: Annotated[int, Gt(0)] = 100
    """Steps between two validations."""
    stop_threshold: Annotated[float, Le(1)] | None = None
    """Stop early once the validation accuracy reaches this."""
    seed: Annotated[int, Ge(0)] = 0
    """Seed for the weights and the batches."""
    model: Model = Model()
    """The network."""
    optim: Adam | Sgd = Adam()
    """The optimizer."""
    data: Data = Data()
    """The batches and the split."""


class Digits(NamedTuple):
    images: np.ndarray
    labels: np.ndarray


class Network(nnx.Module):
    def __init__(self, config: Model, rngs: nnx.Rngs):
        inputs = [64] + [config.width] * (config.depth - 1)
        self.hidden = nnx.List(nnx.Linear(size, config.width, rngs=rngs) for size in inputs)
        self.head = nnx.Linear(config.width, 10, rngs=rngs)

    def __call__(self, images: jax.Array) -> jax.Array:
        x = images.reshape(len(images), -1)
        for layer in self.hidden:
            x = nnx.gelu(layer(x))
        summary.histogram("activations/last_hidden", x)
        return self.head(x)


def load_splits(config: Data) -> list[Digits]:
    """The test, validation and training images. The split is the same for every seed."""
    digits = load_digits()
    images = (digits.images[..., None] / 16).astype(np.float32)
    order = np.random.default_rng(0).permutation(len(images))
    size = round(len(order) * config.held_out)
    return [Digits(images[part], digits.target[part]) for part in np.split(order, [size, 2 * size])]


def loss_fn(network: Network, batch: Digits) -> jax.Array:
    logits = network(batch.images)
    summary.scalar("train/accuracy", (logits.argmax(-1) == batch.labels).mean())
    return optax.softmax_cross_entropy_with_integer_labels(logits, batch.labels).mean()


@nnx.jit
def train_step(network: Network, optimizer: nnx.Optimizer, batch: Digits) -> dict:
    (loss, summaries), grads = nnx.value_and_grad(summary.collect(loss_fn), has_aux=True)(network, batch)
    optimizer.update(network, grads)
    return {"train/loss": loss, "train/grad_norm": optax.tree.norm(grads), **summaries}


@nnx.jit
def eval_step(network: Network, batch: Digits) -> tuple[dict, jax.Array]:
    with summary.disabled():
        logits = network(batch.images)
    loss = optax.softmax_cross_entropy_with_integer_labels(logits, batch.labels).mean()
    is_wrong = logits.argmax(-1) != batch.labels
    return {"loss": loss, "accuracy": 1 - is_wrong.mean()}, is_wrong


def evaluate(network: Network, digits: Digits, name: str, run: cfgutil.Run, step: int) -> float:
    average = cfgutil.Average()
    mistakes = []
    for start in range(0, len(digits.labels), EVAL_BATCH_SIZE):
        batch = Digits(*(array[start : start + EVAL_BATCH_SIZE] for array in digits))
        metrics, is_wrong = eval_step(network, batch)
        average.add(metrics, weight=len(batch.labels))  # The last batch is smaller.
        mistakes.append(is_wrong)
    run.log({name: average}, step)
    misclassified = digits.images[np.concatenate(mistakes)][:16]
    if len(misclassified):
        summary.image(f"{name}/misclassified", np.pad(misclassified, [(0, 0), (1, 1), (1, 1), (0, 0)]))
        run.record(step)
    return average.result()["accuracy"]


def train(config: Train, run: cfgutil.Run) -> float:
    """Train a network, logging to `run`, and return its accuracy on the test images."""
    test, validation, training = load_splits(config.data)
    network = Network(config.model, nnx.Rngs(config.seed))
    schedule = optax.cosine_decay_schedule(config.optim.lr, config.steps)
    optimizer = nnx.Optimizer(network, config.optim.build(schedule), wrt=nnx.Param)
    rng = np.random.default_rng(config.seed)
    for step in range(1, config.steps + 1):
        chosen = rng.choice(len(training.labels), config.data.batch_size)
        run.log(
            train_step(network, optimizer, Digits(training.images[chosen], training.labels[chosen])), step
        )
        if step % config.eval_every == 0:
            accuracy = evaluate(network, validation, "validation", run, step)
            if past_stop_threshold(config.stop_threshold, accuracy):
                break
    return evaluate(network, test, "test", run, step)


def main(argv: list[str]) -> None:
    if len(argv) > 1:
        raise app.UsageError(f"unexpected arguments: {' '.join(argv[1:])}")
    cfgutil.setup_logging()
    config = CONFIG.value
    directory = RUN_DIR.value or cfgutil.run_directory("runs", config)
    with cfgutil.Run(
        directory,
        config=config,
        trackers=TRACKERS.value,
        total_steps=config.steps,
        console_secs=2,
        rates={"images/s": config.data.batch_size},
    ) as run:
        train(config, run)
    print("\nTo see the run's curves:")
    print(shlex.join([sys.executable, "-m", "cfgutil", "show", str(run.directory)]))


# Flags are defined only for the script, so that a sweep or a test can import `train` and have its own.
if __name__ == "__main__":
    CONFIG = cfgutil.DEFINE_dataclass("config", Train)
    RUN_DIR = flags.DEFINE_string(
        "run_dir", None, "Where the run is kept. By default, this config's folder in runs/."
    )
    TRACKERS = flags.DEFINE_list("trackers", [], f"Any of {', '.join(TRACKER_NAMES)}.")
    flags.register_validator(TRACKERS, set(TRACKER_NAMES).issuperset, f"choose from {TRACKER_NAMES}")
    app.run(main)
