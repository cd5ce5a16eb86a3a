"""Learn a ten-armed bandit wholly inside `jit`, for 16 seeds and 3 rates in one call, and compare the rates.

python examples/09_bandit_together.py
cfgutil runs runs/bandit --over seed --sort regret
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from cfgutil import sweep


@dataclass(frozen=True)
class Train:
    seed: int = 0
    lr: float = 0.1
    arms: int = 10
    steps: int = 2000


def learn(seed, lr, arms, steps):
    """REINFORCE on a softmax policy, with the mean reward so far as its baseline."""
    world_key, play_key = jax.random.split(jax.random.key(seed))
    payoffs = jax.random.normal(world_key, (arms,))

    def play(state, step):
        logits, baseline = state
        arm_key, noise_key = jax.random.split(jax.random.fold_in(play_key, step))
        arm = jax.random.categorical(arm_key, logits)
        reward = payoffs[arm] + jax.random.normal(noise_key)
        policy = jax.nn.softmax(logits)
        logits += lr * (reward - baseline) * (jax.nn.one_hot(arm, arms) - policy)
        baseline += (reward - baseline) / (step + 1)
        return (logits, baseline), {"reward": reward, "regret": payoffs.max() - policy @ payoffs}

    _, metrics = jax.lax.scan(play, (jnp.zeros(arms), 0.0), jnp.arange(steps))
    return metrics


def train(configs, runs):
    shared = configs[0]
    seeds = jnp.array([config.seed for config in configs])
    rates = jnp.array([config.lr for config in configs])
    learn_all = jax.jit(jax.vmap(lambda seed, lr: learn(seed, lr, shared.arms, shared.steps)))
    metrics = learn_all(seeds, rates)  # Each has the shape (trials, steps).
    runs.log(metrics, step=jnp.arange(shared.steps))
    return metrics["regret"][:, -1]


if __name__ == "__main__":
    points = sweep.combine(lr=[0.001, 0.1, 3.0], seed=range(16))
    sweep.run(train, Train, points, "runs/bandit", together=["seed", "lr"])
