"""Sharing GPUs among workers, judged by what each worker is told."""

import json
import os
from types import SimpleNamespace

import pytest

from cfgutil import sweep
from cfgutil.sweep._engines import slots
from tests.scripts import run_script
from tests.sweep.trainers import SLOT_VARIABLES, Train, tell_slot

pytestmark = pytest.mark.slow

EIGHT = "".join(f"GPU {number}: NVIDIA H100 80GB HBM3 (UUID: GPU-{number}a)\n" for number in range(8))
IN_PARTS = "GPU 0: A100 (UUID: GPU-a)\n  MIG 3g Device 0: (UUID: MIG-b)\n  MIG 3g Device 1: (UUID: MIG-c)\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Gives the machine an `nvidia-smi` that lists these GPUs."""
    for name in [name for name in os.environ if name.startswith(("CUDA_", "XLA_PYTHON_", "XLA_CLIENT_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(listing):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\nprintf '{listing}'")
        (tmp_path / "nvidia-smi").chmod(0o755)

    return install


@pytest.mark.parametrize(
    ("listing", "variables", "shares"),
    [
        (EIGHT, {}, [(str(gpu), None) for gpu in range(8)]),
        (EIGHT, {}, [("0,1", None), ("2,3", None), ("4,5", None)]),
        (EIGHT, {}, [(None, None)]),
        (EIGHT, {"CUDA_VISIBLE_DEVICES": "5, GPU-7a"}, [("5", "0.375"), ("GPU-7a", None), ("5", "0.375")]),
        (EIGHT, {"CUDA_VISIBLE_DEVICES": "3,-1,4"}, [("3", "0.25")] * 3),
        (EIGHT, {"CUDA_VISIBLE_DEVICES": "3", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}, [("3", None)] * 2),
        (EIGHT, {"CUDA_VISIBLE_DEVICES": "3", "XLA_CLIENT_MEM_FRACTION": ".4"}, [("3", None)] * 2),
        (EIGHT, {"CUDA_VISIBLE_DEVICES": ""}, [(None, None)] * 2),
        (IN_PARTS, {}, [("MIG-b", None), ("MIG-c", None)]),
        (None, {}, [(None, None)] * 2),
    ],
    ids=lambda value: "" if isinstance(value, str) else None,
)
def test_each_slot_gets_its_own_gpus_or_its_part_of_one(install, monkeypatch, listing, variables, shares):
    if listing:
        install(listing)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    told = [tuple(map(each.get, SLOT_VARIABLES)) for each in slots.variables_of_slots(len(shares))]
    assert told == [(str(slot), *share) for slot, share in enumerate(shares)]


def test_workers_are_told_their_shares_and_a_free_slot_is_used_again(install, tmp_path):
    install(EIGHT.splitlines()[0])
    before = dict(os.environ)
    results = sweep.run(
        tell_slot, Train(act="2"), sweep.combine(seed=range(3)), tmp_path / "sweep", workers=2
    )
    assert [result.value for result in results[:2]] == [["0", "0", "0.375"], ["1", "0", "0.375"]]
    assert results[2].value in (results[0].value, results[1].value)
    assert os.environ == before


def test_a_share_holds_while_the_script_is_imported_and_after_it_has_named_the_whole_pool(tmp_path):
    source = """
        import dataclasses, json, os
        from cfgutil import sweep
        AT_IMPORT = os.environ.get("CUDA_VISIBLE_DEVICES")
        os.environ["CUDA_VISIBLE_DEVICES"] = "4,5"

        @dataclasses.dataclass
        class Train:
            seed: int

        def train(config, run):
            return [AT_IMPORT, os.environ["CUDA_VISIBLE_DEVICES"]]

        if __name__ == "__main__":
            results = sweep.run(train, Train, sweep.combine(seed=[0, 1]), "sweep", workers=2)
            print(json.dumps([result.value for result in results]))
    """
    assert json.loads(run_script(tmp_path, source).stdout) == [["4", "4"], ["5", "5"]]


def test_a_parent_that_holds_the_gpu_is_refused_before_any_trial(install, tmp_path, monkeypatch):
    import jax

    sweep.run(tell_slot, Train(act="1"), [{}], tmp_path / "done")
    jax.devices()
    monkeypatch.delenv("JAX_PLATFORMS")
    gpu = SimpleNamespace(platform="gpu", memory_stats=lambda: {"pool_bytes": 60 << 30})
    monkeypatch.setattr(jax, "local_devices", lambda: [gpu])
    with pytest.raises(RuntimeError, match=r"already holds the GPU.*inside the trial's function"):
        sweep.run(tell_slot, Train(act="1"), [{}], tmp_path / "sweep", workers=2)
    assert not list(tmp_path.glob("sweep/*"))
    assert sweep.run(tell_slot, Train(act="1"), [{}], tmp_path / "done", workers=2)[0].status == "finished"


@pytest.mark.parametrize("arguments", [{"workers": 2}, {"timeout": 60}])
def test_on_windows_processes_are_refused_with_advice(tmp_path, monkeypatch, arguments):
    monkeypatch.delattr(os, "setsid")
    with pytest.raises(RuntimeError, match=r"Windows lacks.*ProcessPoolExecutor"):
        sweep.run(tell_slot, Train, [{}], tmp_path, **arguments)
