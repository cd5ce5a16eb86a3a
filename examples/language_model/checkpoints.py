"""Orbax checkpoints. Each holds the config, so it can be loaded with nothing else at hand."""

import orbax.checkpoint as ocp
from config import Checkpoints, Train
from etils import epath
from flax import nnx

import cfgutil


def open_manager(config: Checkpoints, run_directory: epath.PathLike) -> ocp.CheckpointManager:
    run = epath.Path(run_directory)
    folder = epath.Path(config.root).expanduser() / run.name if config.root else run / "checkpoints"
    if str(folder).startswith("s3://"):
        raise ValueError("Orbax cannot write to s3://; name a folder with --config.checkpoints.root")
    options = ocp.CheckpointManagerOptions(max_to_keep=config.keep)
    handlers = {name: ocp.StandardCheckpointHandler() for name in ("model", "optimizer")}
    return ocp.CheckpointManager(folder.resolve(), options=options, item_handlers=handlers)


def save(manager: ocp.CheckpointManager, step: int, config: Train, **modules: nnx.Module) -> None:
    """It goes on in the background, and the end of the manager's `with` waits for it."""
    items = {name: ocp.args.StandardSave(nnx.state(module)) for name, module in modules.items()}
    manager.save(step, args=ocp.args.Composite(**items), custom_metadata={"config": cfgutil.to_dict(config)})


def restore(manager: ocp.CheckpointManager, step: int, **modules: nnx.Module) -> None:
    items = {name: ocp.args.StandardRestore(nnx.state(module)) for name, module in modules.items()}
    restored = manager.restore(step, args=ocp.args.Composite(**items))
    for name, module in modules.items():
        nnx.update(module, restored[name])


def config_of(manager: ocp.CheckpointManager, step: int) -> Train:
    return cfgutil.load(Train, manager.metadata(step).custom_metadata["config"])
