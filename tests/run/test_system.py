"""`system=True`. What only a GPU can tell is tested in tests/on_gpu."""

import sys
import types

import psutil
import pytest

import cfgutil
from cfgutil._run.pipeline import system
from tests.run.stored import pairs
from tests.scripts import run_script

pytestmark = pytest.mark.slow


def test_the_host_s_memory_is_logged_when_due_and_at_the_close(tmp_path, monkeypatch):
    with cfgutil.Run(tmp_path, system=True, console_secs=None) as run:
        for every_secs in (0, 3600, 3600):
            monkeypatch.setattr(system, "EVERY_SECS", every_secs)
            run.log({"loss": 1.0})
            run.flush()
        run.log({"loss": 1.0})
    now, peak = (dict(pairs(tmp_path, f"system/host/{name}_gib")) for name in ("memory", "peak_memory"))
    assert {0, 3} <= now.keys() <= {0, 1, 3} and [step for step, _ in pairs(tmp_path, "loss")] == [0, 1, 2, 3]
    assert now[3] == pytest.approx(psutil.Process().memory_info().rss / 2**30, rel=0.2)
    assert now[3] * 0.99 <= peak[3]


def test_a_run_that_logs_nothing_gets_no_readings(tmp_path):
    cfgutil.Run(tmp_path, system=True).close()
    assert cfgutil.read_run(tmp_path).tags == []


def test_it_starts_no_back_end(tmp_path):
    source = """
        import cfgutil, jax
        with cfgutil.Run("run", system=True) as run:
            run.log({"loss": 1.0})
        jax.config.update("jax_num_cpu_devices", 3)
        assert jax.device_count() == 3
    """
    assert "system/host/memory_gib=" in run_script(tmp_path, source).stdout


@pytest.mark.parametrize(
    ("models", "variables", "loads"),
    [
        ("AAA", {}, [0.0, 0.1, 0.2]),
        ("AAA", {"CUDA_VISIBLE_DEVICES": "2, 1,"}, [0.2, 0.1]),
        ("AAA", {"CUDA_VISIBLE_DEVICES": "1,-1,2"}, [0.1]),
        ("AAA", {"CUDA_VISIBLE_DEVICES": ""}, []),
        ("ABB", {"CUDA_VISIBLE_DEVICES": "0"}, []),
        ("ABB", {"CUDA_VISIBLE_DEVICES": "1", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, [0.1]),
        ("ABB", {"CUDA_VISIBLE_DEVICES": "GPU-2,GPU-1abc"}, [0.2, 0.1]),
    ],
)
def test_a_load_is_that_of_the_gpu_which_cuda_means(models, variables, loads, tmp_path, monkeypatch):
    """No machine has all of these sets of GPUs, so this stands in for NVML. A handle is an index."""
    nvml = types.SimpleNamespace(
        nvmlInit=lambda: None,
        nvmlDeviceGetCount=lambda: len(models),
        nvmlDeviceGetHandleByIndex=int,
        nvmlDeviceGetName=models.__getitem__,
        nvmlDeviceGetUUID="GPU-{}abc".format,
        nvmlDeviceGetUtilizationRates=lambda gpu: types.SimpleNamespace(gpu=10 * gpu),
    )
    monkeypatch.setitem(sys.modules, "pynvml", nvml)
    for name in ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"):
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with cfgutil.Run(tmp_path, system=True, console_secs=None) as run:
        run.log({"loss": 1.0})
    tags = sorted(tag for tag in cfgutil.read_run(tmp_path).tags if tag.endswith("/load"))
    assert [pairs(tmp_path, tag)[0][1] for tag in tags] == loads
