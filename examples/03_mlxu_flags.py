"""Define flags with mlxu, from a function's signature and from a dataclass. It needs the [mlxu] extra.

python examples/03_mlxu_flags.py --schedule.warmup=10 --schedule.floor=1e-5 --model.width=256
"""

from dataclasses import dataclass

import mlxu

import cfgutil


@dataclass
class Model:
    width: int = 128
    dropout: float | None = None


def learning_rate(step: int, peak: float = 3e-4, *, warmup: int = 100, floor: float | None = None) -> float:
    return max(peak * min(step / warmup, 1), floor or 0)


FLAGS, DEFINED = mlxu.define_flags_with_default(
    seed=0,
    model=cfgutil.config_from_dataclass(Model),
    schedule=cfgutil.function_args_to_config(learning_rate),
)


def main(argv: list[str]) -> None:
    config = mlxu.user_flags_to_config_dict(FLAGS, DEFINED)
    print(cfgutil.dataclass_from_config(Model, config.model))
    print([learning_rate(step, **config.schedule) for step in (0, 5, 10)])


if __name__ == "__main__":
    mlxu.run(main)
