"""Search the learning rate and the model's size with Optuna. The same command goes on with the search.

python examples/language_model/search.py --trials=12 --workers=2
python examples/language_model/search.py --trials=100 --workers=8 --partition=gpu --directory=/scratch/me/lm
"""

import optuna
from absl import app, flags
from config import Train
from train import train

import cfgutil
from cfgutil import sweep

SPACE = {
    "optim.learning_rate.peak_value": optuna.distributions.FloatDistribution(1e-4, 1e-1, log=True),
    "model": ["tiny", "small"],
}


def main(argv: list[str]) -> None:
    if len(argv) > 1:
        raise app.UsageError(f"unexpected arguments: {' '.join(argv[1:])}")
    config, directory = CONFIG.value, DIRECTORY.value
    pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=config.eval_every)
    points = sweep.search(SPACE, metric="validation/loss", trials=TRIALS.value, pruner=pruner, seed=0)
    if PARTITION.value:
        slurm = {"partition": PARTITION.value, "gpus_per_node": GPUS.value or None, "timeout_min": 240}
        print("Jobs:", *sweep.submit(train, config, points, directory, jobs=WORKERS.value or 1, slurm=slurm))
    else:
        sweep.run(train, config, points, directory, workers=WORKERS.value, resume=True)
    print(f"To compare the trials: cfgutil runs {directory} --metric validation/loss --sort validation/loss")


if __name__ == "__main__":
    CONFIG = cfgutil.DEFINE_dataclass("config", Train, "What all trials share.")
    DIRECTORY = flags.DEFINE_string("directory", "runs/lm-search", "Where the trials are kept.")
    TRIALS = flags.DEFINE_integer("trials", 8, "How many points to draw in all.", lower_bound=1)
    WORKERS = flags.DEFINE_integer("workers", None, "Run this many trials at a time.", lower_bound=1)
    PARTITION = flags.DEFINE_string("partition", None, "Submit the search to this SLURM partition.")
    GPUS = flags.DEFINE_integer("gpus", 1, "GPUs for each SLURM job.", lower_bound=0)
    app.run(main)
