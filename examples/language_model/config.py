"""Every setting of the trainer. The model's and the optimizer's fields come from their signatures."""

from dataclasses import dataclass
from typing import Annotated

import optax
from annotated_types import Ge, Gt
from model import Transformer

import cfgutil
from cfgutil import Incidental

Count = Annotated[int, Gt(0)]


class Model(cfgutil.Builds, target=Transformer, exclude=["length", "rngs"]):
    pass


class Cosine(cfgutil.Builds, target=optax.warmup_cosine_decay_schedule, exclude=["decay_steps"]):
    init_value = 0.0
    peak_value = 1e-2
    warmup_steps = 20


class AdamW(cfgutil.Builds, target=optax.adamw, exclude=["mask"]):
    learning_rate = Cosine()
    b2 = 0.95


class Sgd(cfgutil.Builds, target=optax.sgd):
    learning_rate = Cosine(peak_value=0.5)
    momentum = 0.9


@dataclass(frozen=True)
class Data:
    batch: Count = 16
    """Sequences in each step, over all devices."""
    length: Count = 32
    """Bytes in each sequence."""


@dataclass(frozen=True)
class Checkpoints:
    every: Count = 100
    """Steps between two checkpoints."""
    keep: Count = 2
    """How many of the latest are kept."""
    root: str | None = None
    """Keep them below this folder, as a run in s3:// must. If you delete the run, delete them too."""


@dataclass(frozen=True)
class Train:
    steps: Count = 300
    """Number of updates."""
    eval_every: Count = 100
    """Steps between two evaluations."""
    seed: Annotated[int, Ge(0)] = 0
    """Seed for the weights and the batches."""
    model: Model = Model()
    optim: AdamW | Sgd = AdamW()
    data: Data = Data()
    checkpoints: Annotated[Checkpoints, Incidental] = Checkpoints()

    def __post_init__(self):
        if self.model.width % self.model.heads:
            raise ValueError(f"{self.model.heads} heads do not divide a width of {self.model.width}")
        rate = self.optim.learning_rate
        if isinstance(rate, Cosine) and rate.warmup_steps >= self.steps:
            raise ValueError(f"a warmup of {rate.warmup_steps} steps does not fit into {self.steps}")


cfgutil.register_presets(
    Model,
    {"tiny": Model(width=32, depth=1), "small": Model(), "large": Model(width=256, depth=4, heads=8)},
)
cfgutil.register_presets(
    Train,
    {
        "debug": {"steps": 40, "eval_every": 10, "model": "tiny", "checkpoints.every": 10},
        "long": {"steps": 5000, "model": "large", "data.length": 128, "optim.learning_rate.peak_value": 2e-3},
    },
)
