"""A plain script with no absl: files and flags come in, and a record of the config goes out.

python examples/04_files_and_record.py --config.name=wide --config.width=512
"""

import shlex
from dataclasses import dataclass

import cfgutil


@dataclass(frozen=True)
class Train:
    name: str = "base"
    """The run's folder under runs/."""
    width: int = 128
    """Units in each layer."""
    seed: int = 0


if __name__ == "__main__":
    config = cfgutil.parse_args(Train)
    cfgutil.save(config, f"runs/{config.name}/config.yaml")
    print("changed:", cfgutil.diff(Train, config))
    print("again with:", shlex.join(cfgutil.to_args(config)))
    print("all seeds share:", cfgutil.fingerprint(config, exclude=["name", "seed"])[:12])
