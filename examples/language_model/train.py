"""Train a small language model on Python's help text. The same command goes on where it was stopped.

python examples/language_model/train.py
python examples/language_model/train.py --config=debug --config.optim=Sgd
python examples/language_model/train.py --config.model=large --root=gs://my-bucket/runs --trackers=tensorboard
"""

import logging

import checkpoints
import data
import jax
import optax
from absl import app, flags
from config import Train
from flax import nnx
from model import Transformer

import cfgutil

# With no accelerator, the mesh is made of this many virtual devices.
jax.config.update("jax_num_cpu_devices", 2)

BY_ROW = jax.P("data")


def make_mesh() -> jax.sharding.Mesh:
    """Each device has the whole model, and some rows of each batch."""
    return jax.sharding.Mesh(jax.devices(), ["data"])


@nnx.jit(static_argnums=0)
def initialize(config: Train) -> tuple[Transformer, nnx.Optimizer]:
    model = config.model.build(length=config.data.length, rngs=nnx.Rngs(config.seed))
    update = optax.chain(optax.clip_by_global_norm(1.0), config.optim.build(decay_steps=config.steps))
    return model, nnx.Optimizer(model, update, wrt=nnx.Param)


def loss_fn(model: Transformer, batch: jax.Array) -> tuple[jax.Array, dict]:
    logits, targets = model(batch[:, :-1]), batch[:, 1:]
    is_text = targets != data.PADDING
    loss = optax.softmax_cross_entropy_with_integer_labels(logits, targets).mean(where=is_text)
    accuracy = (logits.argmax(-1) == targets).mean(where=is_text)
    return loss, {"loss": loss, "accuracy": accuracy}


@nnx.jit
def train_step(model: Transformer, optimizer: nnx.Optimizer, batch: jax.Array) -> dict:
    grads, metrics = nnx.grad(loss_fn, has_aux=True)(model, batch)
    optimizer.update(model, grads)
    return metrics | {"grad_norm": optax.tree.norm(grads)}


@nnx.jit
def eval_step(model: Transformer, batch: jax.Array) -> tuple[dict, jax.Array]:
    _, metrics = loss_fn(model, batch)
    return metrics, (batch[:, 1:] != data.PADDING).sum()


def score(model: Transformer, config: Train, split: str) -> cfgutil.Average:
    average = cfgutil.Average()
    for batch in data.held_out_batches(config.data, split):
        metrics, tokens = eval_step(model, jax.device_put(batch, BY_ROW))
        average.add(metrics, weight=tokens)
    return average


def train(config: Train, run: cfgutil.Run) -> None:
    """Train from the run's latest checkpoint, or from the start if it has none."""
    with (
        jax.set_mesh(make_mesh()),
        run.defer_sigterm() as preempted,
        checkpoints.open_manager(config.checkpoints, run.directory) as manager,
    ):
        model, optimizer = initialize(config)
        done = manager.latest_step() or 0
        if done:
            checkpoints.restore(manager, done, model=model, optimizer=optimizer)
            logging.info("Restored the checkpoint of step %d", done)

        for step in range(done + 1, config.steps + 1):
            batch = jax.device_put(data.training_batch(config.data, config.seed, step), BY_ROW)
            run.log({"train": train_step(model, optimizer, batch)}, step)
            if step % config.eval_every == 0 or step == config.steps:
                run.log({"validation": score(model, config, "validation")}, step)
            must_stop = preempted(step) or step == config.steps
            if step % config.checkpoints.every == 0 or must_stop:
                run.flush()  # The steps up to a checkpoint are never logged again.
                checkpoints.save(manager, step, config, model=model, optimizer=optimizer)
            if must_stop:
                break


def main(argv: list[str]) -> None:
    if len(argv) > 1:
        raise app.UsageError(f"unexpected arguments: {' '.join(argv[1:])}")
    cfgutil.setup_logging()
    config = CONFIG.value
    with cfgutil.Run(
        cfgutil.run_directory(ROOT.value, config),
        config=config,
        trackers=TRACKERS.value,
        total_steps=config.steps,
        console_secs=2,
        rates={"tokens/s": config.data.batch * config.data.length},
    ) as run:
        logging.info("The run is in %s", run.directory)
        train(config, run)


# Flags are defined only for the script, so that others can import `train` and have their own.
if __name__ == "__main__":
    CONFIG = cfgutil.DEFINE_dataclass("config", Train)
    ROOT = flags.DEFINE_string("root", "runs/lm", "The folder or URL in which each config gets its run.")
    TRACKERS = flags.DEFINE_list("trackers", [], "Any of tensorboard, wandb, comet, mlflow and csv.")
    app.run(main)
