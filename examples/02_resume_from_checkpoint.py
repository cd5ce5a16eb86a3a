"""Lay flags over a checkpoint's config. Every flag starts as None, so only those given change anything.

python examples/02_resume_from_checkpoint.py --config.optim.lr=1e-5
"""

import json
from dataclasses import dataclass, field

from absl import app
from ml_collections import config_flags

import cfgutil

CHECKPOINT_METADATA = '{"steps": 50000, "optim": {"lr": 0.001, "weight_decay": 0.1}}'


@dataclass
class Optim:
    lr: float = 3e-4
    weight_decay: float = 0.0


@dataclass
class Train:
    steps: int = 1000
    optim: Optim = field(default_factory=Optim)


UPDATES = config_flags.DEFINE_config_dict(
    "config", cfgutil.config_from_dataclass(Train, defaults_to_none=True)
)


def main(argv: list[str]) -> None:
    config = cfgutil.dataclass_from_config(Train, json.loads(CHECKPOINT_METADATA))
    cfgutil.update_dataclass(config, UPDATES.value)
    print(config)


if __name__ == "__main__":
    app.run(main)
