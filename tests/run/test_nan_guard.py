"""`stop_on_nan`."""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cfgutil
from cfgutil import summary, sweep, testing
from tests.run.devices import unready
from tests.run.stored import attempt, pairs, status

pytestmark = pytest.mark.slow


def collected(loss):
    def model(loss):
        summary.scalar("loss", loss)
        summary.scalar("other", math.nan)

    return {"train": jax.jit(summary.collect(model))(loss)[1]}


def averaged(loss):
    average = cfgutil.Average()
    average.add({"loss": loss, "other": math.nan})
    return {"train": average}


@pytest.mark.parametrize("rank", [0, 1])
@pytest.mark.parametrize("bad", [math.nan, -math.inf])
@pytest.mark.parametrize(
    "values",
    [
        lambda loss: {"train/loss": loss, "train/loss_scale": math.inf},
        lambda loss: {"train": {"loss": jnp.bfloat16(loss), "note": "text"}},
        lambda loss: {"train/loss": jnp.zeros(200).at[9].set(loss)},
        collected,
        averaged,
    ],
)
def test_a_later_log_raises_with_the_metric_and_its_step(tmp_path, values, bad, rank):
    run = cfgutil.Run(tmp_path, stop_on_nan=["train/loss"], console_secs=None, rank=rank)
    for step, loss in enumerate([1.0, 2.0, bad]):
        run.log(values(loss), step)
    with pytest.raises(FloatingPointError, match=f"'train/loss' is {bad} at step 2$"), run:
        for _ in range(100_000):
            run.log({})
    assert rank == 1 or (len(pairs(tmp_path, "train/loss")), status(tmp_path)) == (3, "failed")


@pytest.mark.parametrize("rank", [0, 1])
@pytest.mark.parametrize("call", ["flush", "close"])
def test_flush_and_close_raise_too_and_name_the_first_of_stacked_steps(tmp_path, call, rank):
    run = cfgutil.Run(tmp_path, stop_on_nan="loss", console_secs=None, rank=rank)
    losses = {"all": jnp.array([1, 1, math.nan]), "kl": jnp.array([1, math.nan, math.nan])}
    run.log({"loss": losses}, jnp.array([10, 20, 30]))
    with pytest.raises(FloatingPointError, match="'loss/kl' is nan at step 20"), run:
        getattr(run, call)()
        pytest.fail("it did not raise")
    assert rank == 1 or status(tmp_path) == "failed"


def test_it_waits_for_no_device():
    with cfgutil.Run(stop_on_nan=["loss"], console_secs=None) as run:
        run.log({"loss": jnp.float32(1)})
        late = unready(1.0)
        for _ in range(12):
            run.log({"loss": late})
        assert not late.is_ready()


def test_a_trainer_may_catch_it_and_go_on_from_a_restart_s_default_step(tmp_path):
    attempt(tmp_path, (41, {"loss": 1.0}))
    with cfgutil.Run(tmp_path, stop_on_nan=["loss"], console_secs=None) as run:
        run.log({"loss": math.nan})
        with pytest.raises(FloatingPointError, match="at step 42"):
            run.log({"loss": math.nan})
        run.log({"loss": 0.5})
    assert status(tmp_path) == "finished"


def test_a_name_that_is_never_logged_warns_at_the_close(caplog):
    with cfgutil.Run(stop_on_nan=["los", "loss"], console_secs=None) as run:
        run.log({"loss": 1.0})
    assert caplog.messages == ["stop_on_nan has 'los', but no metric of that name was logged"]


@pytest.mark.parametrize("metrics", [True, [1]])
def test_it_takes_names(metrics):
    with pytest.raises(ValueError, match="stop_on_nan takes the names of metrics"):
        cfgutil.Run(stop_on_nan=metrics)


@dataclasses.dataclass
class Config:
    seed: int = 0


def diverge(config, run):
    run.log({"loss": math.inf})


def test_it_fails_a_trial_whose_last_step_has_diverged(tmp_path):
    (result,) = sweep.run(diverge, Config, [{"seed": 1}], tmp_path, run_options={"stop_on_nan": ["loss"]})
    assert result.status == "failed" and "'loss' is inf at step 0" in result.error


@testing.generate([{"hosts": testing.NamedDistribution("two_hosts", jax.devices, num_workers=2)}])
def test_all_processes_raise_in_the_same_call(hosts):
    from jax.experimental import multihost_utils

    rows = jax.NamedSharding(jax.sharding.Mesh(np.array(hosts), ("data",)), jax.P("data"))
    batch = jax.make_array_from_callback((2,), rows, np.ones(2).__getitem__)
    train_step = jax.jit(lambda x, step: jnp.sqrt(x * (4 - step)).sum())
    run = cfgutil.Run(stop_on_nan=["loss"], console_secs=None)
    with pytest.raises(FloatingPointError, match="'loss' is nan at step 5"), run:
        for step in range(100):
            loss = train_step(batch, step)
            if jax.process_index() == 0:
                run.log({"only here": float(loss)}, step)
            run.log({"loss": loss}, step)
    assert multihost_utils.process_allgather(np.int32(step)).tolist() == [13, 13]
