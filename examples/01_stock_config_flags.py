"""Keep stock `config_flags`, and get a checked dataclass out of its ConfigDict.

python examples/01_stock_config_flags.py --config.steps=50 --config.optim.clip=1
"""

from dataclasses import dataclass, field

from absl import app
from ml_collections import config_flags

import cfgutil


@dataclass
class Optim:
    lr: float = 3e-4
    clip: float | None = None


@dataclass
class Train:
    steps: int = 1000
    optim: Optim = field(default_factory=Optim)


CONFIG = config_flags.DEFINE_config_dict("config", cfgutil.config_from_dataclass(Train))


def main(argv: list[str]) -> None:
    print(cfgutil.dataclass_from_config(Train, CONFIG.value))


if __name__ == "__main__":
    app.run(main)
