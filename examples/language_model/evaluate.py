"""Score a checkpoint on the test text, and add the result to the run that made it.

python examples/language_model/evaluate.py --run runs/lm/NAME
python examples/language_model/evaluate.py --run runs/lm/NAME --step 200
"""

import checkpoints
import jax
import train
from config import Train

import cfgutil


def evaluate(run: str, step: int | None = None) -> None:
    """Score a checkpoint on the test text.

    Args:
      run: The run's folder or URL.
      step: The checkpoint's step. By default, the latest.
    """
    saved = cfgutil.read_run(run)
    with (
        jax.set_mesh(train.make_mesh()),
        checkpoints.open_manager(cfgutil.load(Train, saved).checkpoints, saved.directory) as manager,
    ):
        step = manager.latest_step() if step is None else step
        if step not in manager.all_steps():
            raise SystemExit(f"{run} has no such checkpoint; it has the steps {manager.all_steps()}")
        config = checkpoints.config_of(manager, step)
        model, _ = train.initialize(config)
        checkpoints.restore(manager, step, model=model)
        with cfgutil.Run(run, mode="add") as addition:
            addition.log({"test": train.score(model, config, "test")}, step)


class Evaluate(cfgutil.Builds, target=evaluate):
    pass


if __name__ == "__main__":
    cfgutil.setup_logging()
    cfgutil.parse_args(Evaluate, prefix=False).build()
