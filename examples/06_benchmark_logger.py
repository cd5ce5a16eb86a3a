"""Report to a benchmark harness, and stop once the model is good enough.

python examples/06_benchmark_logger.py                                   # to the console
python examples/06_benchmark_logger.py --config.log_dir=runs/benchmark   # to files
"""

import time
from dataclasses import dataclass

import jax
import jax.numpy as jnp

import cfgutil
from cfgutil import benchmark


@dataclass(frozen=True)
class Config:
    steps: int = 1000
    log_dir: str | None = None
    """Where metric.log and benchmark_run.log go."""
    stop_threshold: float | None = 0.98
    """Stop at this accuracy."""


@jax.jit
def train_step(weights, x, y):
    loss, grads = jax.value_and_grad(lambda w: jax.nn.softplus(-y * (x @ w)).mean())(weights)
    return weights - 0.5 * grads, {"loss": loss}


def main(cfg):
    cfgutil.setup_logging()
    x = jax.random.normal(jax.random.key(0), (2048, 16))
    y = jnp.sign(x @ jnp.arange(16.0))
    weights = jnp.zeros(16)

    logger = benchmark.config_benchmark_logger(cfg.log_dir)
    logger.log_run_info("logistic-regression")  # After JAX has started, so that it names the devices.
    hook = benchmark.LoggingMetricHook({"train_loss": "loss"}, every_n_iter=20, at_end=True)
    start = time.perf_counter()
    for step in range(1, cfg.steps + 1):
        weights, metrics = train_step(weights, x[:1024], y[:1024])
        hook(step, metrics)
        if step % 50 == 0:
            accuracy = (jnp.sign(x[1024:] @ weights) == y[1024:]).mean()
            logger.log_evaluation_result({"accuracy": accuracy, "global_step": step})
            if benchmark.past_stop_threshold(cfg.stop_threshold, accuracy):
                break
    hook.end()
    logger.log_metric("wall_time", time.perf_counter() - start, unit="s", extras={"batch_size": 1024})


if __name__ == "__main__":
    main(cfgutil.parse_args(Config))
