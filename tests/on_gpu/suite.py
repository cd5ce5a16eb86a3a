"""What only a GPU can show. `make test-gpu` runs these, and the usual tests of logging, on one."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import cfgutil
from cfgutil import summary
from tests.run.devices import unready
from tests.run.stored import pairs


def last_values(directory):
    saved = cfgutil.read_run(directory)
    return {tag: saved.series(tag)[-1].value for tag in saved.tags}


def test_the_tests_run_on_the_gpu():
    assert jnp.zeros(1).device.platform == "gpu"


def test_values_on_the_gpu_and_on_the_cpu_share_a_row(tmp_path):
    cpu = jax.device_put(np.arange(2.0), jax.devices("cpu")[0])
    average = cfgutil.Average()
    average.add({"gpu": jax.device_put(np.arange(2.0), jax.devices()[0])}, weight=np.array([1, 3]))
    with cfgutil.Run(tmp_path, console_secs=None) as run:
        run.log({"gpu": jnp.float32(3), "cpu": cpu, "mean": average}, cpu[1])
    assert last_values(tmp_path) == {"gpu": 3, "cpu/0": 0, "cpu/1": 1, "mean/gpu": 0.75}


@pytest.mark.parametrize("level", ["disallow", "disallow_explicit"])
def test_every_way_of_logging_passes_a_global_transfer_guard(tmp_path, caplog, level):
    def model(x):
        summary.scalar("a", x[0])
        summary.scalar("b", x[1])
        summary.histogram("h", x)

    x, step, average = jnp.arange(4.0), jnp.int32(7), cfgutil.Average()
    collecting = jax.jit(summary.collect(model))
    jax.config.update("jax_transfer_guard", level)
    try:
        with cfgutil.Run(tmp_path, console_secs=None, stop_on_nan=["x"]) as run:
            average.add({"x": x}, weight=x)
            run.log({"x": x, "collected": collecting(x)[1], "mean": average}, step)
            summary.histogram("eager", x)
            run.record(step)
    finally:
        jax.config.update("jax_transfer_guard", "allow")
    got = last_values(tmp_path)
    assert (got["x/3"], got["collected/b"], got["mean/x"], got["eager"].sum) == (3, 1, 14 / 6, 6)
    assert caplog.messages == []


def test_an_offloaded_array_is_logged_and_averaged(tmp_path):
    place = jnp.zeros(()).sharding.with_memory_kind("pinned_host")
    small, large = (jax.device_put(np.ones(size, np.float32), place) for size in (1, 1000))
    average = cfgutil.Average()
    average.add({"x": large})
    with cfgutil.Run(tmp_path, console_secs=None) as run:
        run.log({"small": small, "large": large, "mean": average})
    got = last_values(tmp_path)
    assert (got["small"], got["large"].sum, got["mean/x"]) == (1, 1000, 1)


def test_a_histogram_of_a_billion_values_is_right_and_takes_little_memory(tmp_path):
    x = jax.jit(lambda: (jnp.arange(2**30) % 32).astype(jnp.bfloat16))()
    step = jax.jit(summary.collect(lambda x: summary.histogram("h", x))).lower(x).compile()
    assert step.memory_analysis().temp_size_in_bytes < x.nbytes
    with cfgutil.Run(tmp_path, console_secs=None) as run:
        run.log(step(x)[1])
    got = last_values(tmp_path)["h"]
    assert got.counts.tolist() == [2**25] * 32
    assert (got.sum / x.size, got.sum_squares / x.size) == pytest.approx((15.5, 325.5), rel=1e-5)


def test_system_readings_have_the_gpu_s_memory_and_load(tmp_path):
    held = [jnp.ones(2**28).block_until_ready(), torch.ones(2**28, device="cuda")]
    with cfgutil.Run(tmp_path, system=True, console_secs=None) as run:
        run.log({"x": unready(1.0, length=2)})
    got = last_values(tmp_path)
    for device in ("device0", "torch0"):
        assert (
            held[0].nbytes / 2**30
            <= got[f"system/{device}/memory_gib"]
            <= got[f"system/{device}/peak_memory_gib"]
        )
    assert 0 < got["system/gpu0/load"] <= 1


def test_torch_s_tensors_on_the_gpu_are_copied_before_they_change(tmp_path):
    x = torch.arange(4, device="cuda", dtype=torch.bfloat16)
    average = cfgutil.Average()
    average.add({"x": x}, weight=x > 1)
    run = cfgutil.Run(tmp_path, console_secs=None, stop_on_nan=["x"])
    run.log({"x": x}, torch.arange(4, device="cuda"))
    run.log({"mean": average, "large": torch.ones(200, device="cuda")}, x[3])
    run.log({"x": x.fill_(math.nan)[0]}, 4)
    with pytest.raises(FloatingPointError, match="at step 4"):
        run.close()
    assert pairs(tmp_path, "x")[:4] == [(step, step) for step in range(4)]
    assert pairs(tmp_path, "mean/x") == [(3, 2.5)] and last_values(tmp_path)["large"].sum == 200
