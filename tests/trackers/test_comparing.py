"""A sweep at the vendors: each trial is a run of its own, in the comparison table with its settings."""

import json
import math
from dataclasses import dataclass, field
from typing import Any, Literal

import pytest

import cfgutil
from cfgutil._cli import main
from tests.processes import wait_until
from tests.scripts import run_script
from tests.trackers.setups import LOADERS, fetch, tensorboard_server
from tests.trackers.stores import comet_archives, mlflow_runs, wandb_records

pytestmark = pytest.mark.slow


@dataclass(frozen=True)
class Train:
    lr: float = 0.5
    clip: float | None = 1.0
    batch: int | Literal["auto"] = 32
    amp: bool | str = True
    seed: int = 0
    name: str = "base"
    sets: tuple[str, ...] = ("a", "b")
    extra: dict[str, Any] = field(default_factory=lambda: {"depth": 2})


POINTS = [
    {},
    {"lr": math.inf},
    {"clip": None},
    {"batch": "auto"},
    {"amp": "bf16"},
    {"seed": 2**60 + 1},
    {"name": 'größe "C:\\data"'},
    {"sets": ()},
    {"extra.depth": "deep"},
]


def train(config, run):
    run.log({"loss": 1.0}, 0)


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    root = tmp_path_factory.mktemp("comparing") / "sweep"
    results = cfgutil.sweep.run(train, Train, POINTS, root, trackers=["tensorboard"])
    return root, [result.trial.name for result in results]


@pytest.mark.parametrize("loader", LOADERS)
def test_tensorboards_table_has_every_trial_whatever_the_types(sweep, loader):
    root, names = sweep
    with tensorboard_server(root, loader) as board:
        wait_until(lambda: all(board.curve(f"{name}/tensorboard", "loss") for name in names))
        table = board.table()
    base, *others = (table[f"{name}/tensorboard"] for name in names)
    usual = {"lr": 0.5, "clip": 1, "batch": 32, "amp": True, "seed": 0, "name": "base", "extra.depth": 2}
    assert base == usual | {"sets": "['a', 'b']"}
    assert [dict(settings.items() - base.items()) for settings in others] == [
        {"lr (text)": "inf"},
        {"clip (text)": "None"},
        {"batch (text)": "auto"},
        {"amp (text)": "bf16"},
        {"seed (text)": str(2**60 + 1)},
        {"name": "gr<U+00F6><U+00DF>e 'C:/data'"},
        {"sets": "[]"},
        {"extra.depth (text)": "deep"},
    ]


def test_sync_keeps_runs_with_no_class_in_tensorboards_table_and_equal_configs_apart(tmp_path):
    for name, batch in {"a": 32, "b": "auto", "c": 32}.items():
        with cfgutil.Run(tmp_path / name, config={"batch": batch}, trackers=["tensorboard"]) as run:
            train(None, run)
    assert main(["sync", str(tmp_path), "--to", "tensorboard"]) == 0
    assert main(["sync", str(tmp_path / "b"), "--to", "tensorboard"]) == 0
    with tensorboard_server(tmp_path, LOADERS[0]) as board:
        wait_until(lambda: all(board.curve(f"{name}/tensorboard", "loss") for name in "abc"))
        table = board.table()
    assert [table[f"{name}/tensorboard"] for name in "abc"] == [
        {"batch": 32},
        {"batch (text)": "auto"},
        {"batch": 32},
    ]


def test_mlflows_table_has_every_trial_after_a_sync(sweep, mlflow_server, monkeypatch):
    import mlflow

    root, names = sweep
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{mlflow_server.store}")
    assert main(["sync", str(root), "--to", "mlflow"]) == 0
    url = mlflow_server.url
    found = json.loads(fetch(f"{url}/api/2.0/mlflow/experiments/get-by-name?experiment_name=sweep"))
    runs = mlflow.MlflowClient(url).search_runs([found["experiment"]["experiment_id"]])
    table = {run.info.run_name: run.data.params for run in runs}
    assert len(runs) == len(names) and all(run.data.metrics == {"loss": 1.0} for run in runs)
    for name, point in zip(names, POINTS, strict=True):
        assert {key: table[name][key] for key in point} == {
            k: "[]" if v == () else str(v) for k, v in point.items()
        }


SWEEP = """
import dataclasses, sys, cfgutil

@dataclasses.dataclass
class Train:
    seed: int = 0

def train(config, run):
    run.log({"loss": float(config.seed)}, 0)

if __name__ == "__main__":
    points = [{"seed": 0}, {"seed": 1}]
    cfgutil.sweep.run(train, Train, points, "sweep", workers=2, trackers=sys.argv[1:])
"""


def test_trials_take_the_project_from_the_vendors_variables_and_never_the_run(tmp_path):
    import mlflow

    uri = f"sqlite:///{tmp_path}/all.db"
    variables = {
        "WANDB_PROJECT": "chosen",
        "WANDB_RUN_ID": "shared",
        "WANDB_RESUME": "must",
        "COMET_PROJECT_NAME": "chosen",
        "COMET_EXPERIMENT_KEY": "a" * 32,
        "MLFLOW_EXPERIMENT_NAME": "chosen",
        "MLFLOW_RUN_ID": "b" * 32,
        "MLFLOW_TRACKING_URI": uri,
    }
    done = run_script(tmp_path, SWEEP, "wandb", "comet", "mlflow", env=variables)
    assert "Tracker '" not in done.stdout + done.stderr
    trials = [run.directory for run in cfgutil.list_runs(tmp_path / "sweep")]
    at_wandb = [wandb_records(trial, "run")[0] for trial in trials]
    at_comet = [experiment for trial in trials for experiment, _ in comet_archives(trial)]
    client = mlflow.MlflowClient(uri)
    at_mlflow = [run.info for run in mlflow_runs(client)]
    ids = [run["run_id"] for run in at_wandb] + [run["offline_id"] for run in at_comet]
    assert len({*ids, *(run.run_id for run in at_mlflow)} - {*variables.values()}) == 6
    projects = [run["project"] for run in at_wandb] + [run["project_name"] for run in at_comet]
    assert projects + [client.get_experiment(run.experiment_id).name for run in at_mlflow] == ["chosen"] * 6
