"""Use an installed cfgutil: `use_installed.py required`, or `use_installed.py EXTRA`.

check_install.py runs this in an empty folder. Its last line of output names the versions in use.
"""

import dataclasses
import importlib.metadata
import importlib.util
import json
import os
import subprocess
import sys
import unittest
from pathlib import Path

import cfgutil

# The vendors' clients would otherwise reach for hosts other than loopback, even when offline.
os.environ |= {f"COMET_{name}": "false" for name in ("AUTO_LOG_CO2", "AUTO_LOG_ENV_DETAILS")}
os.environ |= {f"WANDB_X_DISABLE_{name}": "true" for name in ("MACHINE_INFO", "META", "STATS")}
os.environ |= {"COMET_DISABLE_AUTO_LOGGING": "1", "COMET_ERROR_TRACKING_ENABLE": "false"}
os.environ |= {"WANDB_ERROR_REPORTING": "false", "WANDB_MODE": "offline"}
os.environ |= {"JAX_PLATFORMS": "cpu", "MLFLOW_DISABLE_TELEMETRY": "true"}


@dataclasses.dataclass
class Optim:
    lr: float = 0.1
    """Peak learning rate."""


@dataclasses.dataclass
class Train:
    steps: int = 3
    tags: tuple[str, ...] = ()
    optim: Optim = dataclasses.field(default_factory=Optim)


def train(config, run):
    for step in range(config.steps):
        run.log({"loss": config.optim.lr / 2**step}, step)
    return config.optim.lr


def record(directory, **options):
    with cfgutil.Run(directory, config=Train(), **options) as run:
        train(Train(), run)
    assert [point.value for point in cfgutil.read_run(directory).series("loss")] == [0.1, 0.05, 0.025]
    return run


def output(*command, status=0):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == status, done
    assert "Traceback" not in done.stderr, done
    return done.stdout + done.stderr


def command(*args, status=0):
    return output(Path(sys.executable).with_name("cfgutil"), *args, status=status)


def holds(pattern, content):
    return any(content in path.read_bytes() for path in Path().glob(pattern))


def use_required():
    assert not any(map(importlib.util.find_spec, ["jax", "pytest"]))
    for name in dir(cfgutil):
        getattr(cfgutil, name)
    for part in (converters, flags, runs, commands, sweeps, missing_extras):
        part()
    return "absl-py", "ml-collections", "msgspec", "numpy", "pillow", "PyYAML", "rich"


def converters():
    config = cfgutil.config_from_dataclass(Train)
    config.optim.lr = 0.5
    built = cfgutil.dataclass_from_config(Train, config)
    cfgutil.update_dataclass(built, {"steps": 5, "tags": None})
    assert built == Train(steps=5, optim=Optim(0.5))
    assert cfgutil.dataclass_with_none(Train).optim.lr is None
    assert cfgutil.function_args_to_config(lambda width=64: None).width == 64
    cfgutil.save(built, "saved.yaml")
    assert cfgutil.load(Train, "saved.yaml") == built


def flags():
    Path("trainer.py").write_text(
        "import cfgutil\n"
        "from absl import app, logging\n"
        "from use_installed import Train\n"
        "CONFIG = cfgutil.DEFINE_dataclass('config', Train)\n"
        "cfgutil.setup_logging()\n"
        "app.run(lambda argv: logging.info('got %s', CONFIG.value))\n"
    )
    trainer = (sys.executable, "trainer.py")
    said = output(*trainer, "--config=saved.yaml", "--config.optim.lr=3e-4", "--config.tags+=a")
    assert said.count("got Train(steps=5, tags=('a',), optim=Optim(lr=0.0003))") == 1, said
    assert "Peak learning rate." in output(*trainer, "--help", status=1)
    assert "saved.yaml" in output(*trainer, "--config=saved.yaml", "--print_config")
    assert "optim.lr" in output(*trainer, "--config.lr=1", status=1)
    assert cfgutil.parse_args(Train, ["--config.steps=1e3"]).steps == 1000


def runs():
    record("runs/first", trackers=["csv"])
    assert holds("runs/first/metrics.csv", b"0.025")


def commands():
    Path("bad.yaml").write_text("steps: many\n")
    command("check", "use_installed.py:Train", "saved.yaml")
    assert "bad.yaml:1" in command("check", "use_installed.py:Train", "bad.yaml", status=1)
    assert "steps" in json.dumps(json.loads(command("schema", "use_installed.py:Train")))
    assert "optim.lr" in command("diff", "saved.yaml", "runs/first", status=1)
    assert "0.0250" in command("show", "runs/first")
    assert "first" in output(sys.executable, "-m", "cfgutil", "runs", "runs")
    assert "n=1 of 1" in command("runs", "runs", "--over", "steps", "--where", "loss<1", "--watch")


def sweeps(**engine):
    points = cfgutil.sweep.combine({"optim.lr": [1, 2]})
    results = cfgutil.sweep.run(train, Train, points, "sweep", **(engine or {"workers": 2}))
    assert [result.value for result in results] == [1, 2], results

    class Generated(unittest.TestCase):
        @cfgutil.testing.generate([{"x": 0}, {"x": 1}])
        def test_it(self, x):
            self.assertTrue(x)

    result = unittest.TestLoader().loadTestsFromTestCase(Generated).run(unittest.TestResult())
    assert (result.testsRun, len(result.failures)) == (2, 1)


def missing_extras():
    for name in ("tensorboard", "wandb", "comet", "mlflow"):
        with unittest.TestCase().assertRaisesRegex(ModuleNotFoundError, rf"\[{name}\]"):
            cfgutil.Run("never", trackers=[name])
    with unittest.TestCase().assertRaisesRegex(ModuleNotFoundError, r"\[pandas\]"):
        cfgutil.to_frame("runs")
    with unittest.TestCase().assertRaisesRegex(ModuleNotFoundError, r"\[plot\]"):
        cfgutil.plot("runs", "loss")
    assert "[report]" in command("report", "runs", "-o", "never.html", status=2)
    with unittest.TestCase().assertRaisesRegex(ModuleNotFoundError, r"\[search\]"):
        cfgutil.sweep.search({"steps": [1, 2]}, metric="loss", trials=1)
    with unittest.TestCase().assertRaisesRegex(ModuleNotFoundError, r"\[slurm\]"):
        cfgutil.sweep.submit(train, Train, [{}], "never")


def use_flax():
    import flax.struct
    import jax

    @flax.struct.dataclass
    class Model:
        dtype: jax.typing.DTypeLike = jax.numpy.float32

    def step(x):
        cfgutil.summary.scalar("double", 2 * x)

    with cfgutil.Run("run", config=cfgutil.load(Model, {"dtype": "bfloat16"})) as run:
        run.log(jax.jit(cfgutil.summary.collect(step))(1.5)[1])
    saved = cfgutil.read_run("run")
    assert (saved.config, saved.series("double")[0].value) == ({"dtype": "bfloat16"}, 3)
    return "flax", "jax"


def use_mlxu():
    import mlxu

    sys.argv[1:] = ["--train.optim.lr=0.5"]  # ml_collections reads it as the flag is defined.
    values, defaults = mlxu.define_flags_with_default(train=cfgutil.config_from_dataclass(Train))
    values(sys.argv)
    config = mlxu.user_flags_to_config_dict(values, defaults)
    assert cfgutil.dataclass_from_config(Train, config.train).optim.lr == 0.5
    return ("mlxu",)


def use_tensorboard():
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    record("run", trackers=["tensorboard"])
    assert [event.step for event in EventAccumulator("run/tensorboard").Reload().Scalars("loss")] == [0, 1, 2]
    return ("tensorboard",)


def use_wandb():
    record("run", trackers=["wandb"])
    assert holds("run/**/*.wandb", b"0.025")
    return ("wandb",)


def use_comet():
    import zipfile

    record("run", trackers=["comet"], options={"comet": {"online": False}})
    [archive] = Path("run").rglob("*.zip")
    assert b"0.025" in zipfile.ZipFile(archive).read("messages.json")
    return ("comet-ml",)


def use_mlflow():
    import mlflow

    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{Path('mlflow.db').absolute()}"
    record("run", trackers=["mlflow"])
    client = mlflow.MlflowClient()
    [run] = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
    assert run.data.metrics["loss"] == 0.025
    return ("mlflow-skinny",)


def use_dask():
    from distributed import Client, LocalCluster

    options = {"processes": True, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        sweeps(executor=client.get_executor(pure=False))
    return ("distributed",)


def use_slurm():
    """`make test-slurm` has a cluster. Here the error shows that the extra has all that `submit` imports."""
    os.environ["PATH"] = ""
    with unittest.TestCase().assertRaisesRegex(RuntimeError, "no sbatch"):
        cfgutil.sweep.submit(train, Train, [{}], "sweep")
    return ("submitit",)


def use_search():
    import optuna

    space = {"optim.lr": optuna.distributions.FloatDistribution(0, 1)}
    points = cfgutil.sweep.search(space, metric="loss", trials=12, pruner=optuna.pruners.NopPruner())
    results = cfgutil.sweep.run(train, Train, points, "sweep", workers=2)
    assert [result.score for result in results] == [result.value / 4 for result in results], results
    return ("optuna",)


def use_cloud():
    import fsspec

    fsspec.filesystem("memory").pipe({"/base.yaml": b"steps: 7", "/big.yaml": b"_base_: base.yaml"})
    assert cfgutil.load(Train, "memory://big.yaml").steps == 7
    for url, client in {"gs://bucket/run": "gcsfs", "s3://bucket/run": "s3fs"}.items():
        assert importlib.util.find_spec(client) is None
        with unittest.TestCase().assertRaisesRegex(ModuleNotFoundError, f"pip install {client}"):
            cfgutil.Run(url)
    return "etils", "fsspec"


def use_hydra():
    Path("optim").mkdir()
    Path("optim/slow.yaml").write_text("lr: 0.5")
    Path("train.yaml").write_text("defaults:\n  - optim: ???")
    assert cfgutil.parse_args(Train, ["config=train.yaml", "optim=slow"]).optim.lr == 0.5
    return "hydra-core", "omegaconf"


def use_plot():
    record("run")
    command("plot", "run", "--metric", "loss", "-o", "loss.png")
    assert holds("loss.png", b"\x89PNG")
    command("plot", "run", "--metric", "loss", "--over", "steps", "--x", "time", "-o", "loss.pdf")
    assert holds("loss.pdf", b"%PDF")
    assert cfgutil.plot("run", "loss").axes[0].get_title() == "loss"
    return ("matplotlib",)


def use_report():
    record("run")
    command("report", "run", "-o", "report.html")
    for part in (b"plotly.js v", b"Plotly.react(", b"prefers-color-scheme: dark", b'"name":"loss"'):
        assert holds("report.html", part), part
    return ("plotly",)


def use_pandas():
    record("runs/first")
    assert cfgutil.to_frame("runs").loc[0, ["run", "optim.lr", "loss"]].tolist() == ["first", 0.1, 0.025]
    assert cfgutil.to_frame("runs", history=True)["loss"].tolist() == [0.1, 0.05, 0.025]
    return ("pandas",)


if __name__ == "__main__":
    assert Path(cfgutil.__file__).is_relative_to(sys.prefix), cfgutil.__file__
    packages = globals()[f"use_{sys.argv[1]}"]()
    print(", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages))
