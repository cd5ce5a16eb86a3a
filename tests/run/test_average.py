"""`Average`, against NumPy in float64."""

import math
import signal
import threading
import typing

import numpy as np
import pytest

import cfgutil
from cfgutil import summary, testing
from cfgutil._run import average as average_module
from tests.run.devices import unready
from tests.run.stored import pairs
from tests.scripts import run_script

pytestmark = pytest.mark.slow


def test_each_name_has_its_own_weighted_mean():
    class Metrics(typing.NamedTuple):
        loss: float
        top: dict

    average = cfgutil.Average()
    average.add({"loss": 1, "top": {"1": True}}, weight=3)
    average.add(Metrics(np.float32(5), {"1": False, "5": np.array([2.0])}))
    assert average.result() == average.result() == {"loss": 2.0, "top/1": 0.75, "top/5": 2.0}
    assert {type(mean) for mean in average.result().values()} == {float}
    average.reset()
    assert average.result() == {}


def test_no_weight_leaves_a_value_out_and_any_weight_lets_a_nan_in(caplog):
    average = cfgutil.Average()
    average.add({"loss": math.nan, "unseen": 1.0, "bad": None}, weight=0)
    average.add({"loss": 2.0, "broken": math.nan}, weight=0.5)
    assert average.result() == pytest.approx({"loss": 2.0, "broken": math.nan}, nan_ok=True)
    assert caplog.messages == []


def test_a_million_additions_lose_nothing():
    values = np.random.default_rng(0).normal(1000, 1, 1_000_000).astype(np.float32)
    average = cfgutil.Average()
    for value in values.tolist():
        average.add({"x": value}, 0.1)
    assert average.result()["x"] == pytest.approx(values.mean(dtype=np.float64), rel=1e-10)


def test_bfloat16_values_and_weights_are_summed_in_float64():
    import jax.numpy as jnp

    values, weights = np.random.default_rng(0).uniform(1, 300, (2, 1000)).astype(jnp.bfloat16)
    average = cfgutil.Average()
    for value, weight in zip(values, weights, strict=True):
        average.add({"x": jnp.asarray(value)}, jnp.asarray(weight))
    expected = np.average(values.astype(np.float64), weights=weights.astype(np.float64))
    assert average.result()["x"] == pytest.approx(expected, rel=1e-13)


@pytest.fixture(params=["numpy", "jax", "jax values only", "jax weights only"])
def mean_of(request):
    import jax.numpy as jnp

    as_values = jnp.asarray if request.param in ("jax", "jax values only") else np.asarray
    as_weights = jnp.asarray if request.param in ("jax", "jax weights only") else np.asarray

    def mean_of(*batches):
        average = cfgutil.Average()
        for values, weight in batches:
            average.add({"x": as_values(values)}, None if weight is None else as_weights(weight))
        return average.result().get("x")

    return mean_of


@pytest.mark.parametrize(
    ("batches", "expected"),
    [
        ([([1.0] * 7, None), ([9.0], None)], 2),
        ([([1.0] * 7, None), (9.0, None)], 2),
        ([([1, 3, 100], [1, 1, 0])], 2),
        ([([1, 3, math.nan], [True, True, False]), ([math.inf], [False])], 2),
        ([([[1, 3], [10, 20]], [3, 1]), ([[4, 4]], [4])], (12 + 30 + 32) / 16),
        ([([[1, 3], [10, 20]], [[1, 1], [0, 1]])], 8),
        ([([1, 3], 1), ([8, 8, 8], 2)], 6),
        ([(1.0, [1, 1, 1]), (5.0, [1, 0])], 2),
        ([([1.0, 5.0], [[1, 1, 1], [1, 0, 0]])], 2),
        ([([], None), ([], 3), ([1.0, 1.0], [0, 0])], None),
    ],
)
def test_arrays_are_per_example_values_and_weights(mean_of, batches, expected, caplog):
    assert mean_of(*batches) == expected and caplog.messages == []


def test_lists_of_numbers_count_as_arrays():
    average = cfgutil.Average()
    average.add({"loss": [1, 3, 100], "lr": 0.5}, weight=[1, 1, 0])
    assert average.result() == {"loss": 2.0, "lr": 0.5}


def test_weights_that_do_not_line_up_are_an_error(mean_of):
    with pytest.raises(ValueError, match=r"'x' has the shape \(2, 3\), and the weight has \(3,\)"):
        mean_of((np.ones((2, 3)), np.ones(3)))


def test_only_two_sums_of_an_array_stay_on_the_device():
    import jax.numpy as jnp

    average = cfgutil.Average()
    average.add({"x": jnp.full((500, 100), 3, jnp.bfloat16)}, jnp.arange(500) < 400)
    assert average._pending[0]._capture.nbytes == 8 and average.result() == {"x": 3.0}


def four_devices():
    import jax

    return jax.devices()


@testing.generate([{"devices": testing.NamedDistribution("four_devices", four_devices, cpu_devices=4)}])
def test_padded_batches_on_a_mesh_give_the_mean_over_real_tokens(devices):
    import jax

    @jax.jit
    @summary.collect
    def eval_step(loss, mask):
        summary.scalar("again", (loss * mask).sum() / mask.sum())
        return {"loss": (loss * mask).sum() / mask.sum()}

    mesh = jax.make_mesh((4,), ("data",))
    losses = np.random.default_rng(0).random((5, 8), np.float32)
    masks = np.arange(8) < np.array([[8], [8], [3], [0], [1]])
    average = cfgutil.Average()
    with jax.set_mesh(mesh):
        for batch in zip(losses, masks, strict=True):
            loss, mask = jax.device_put(batch, jax.P("data"))
            metrics, summaries = eval_step(loss, mask)
            average.add(metrics | summaries, weight=mask.sum())
            average.add({"each": loss}, weight=mask)
    expected = losses[masks].mean(dtype=np.float64)
    assert average.result() == pytest.approx(dict.fromkeys(["loss", "again", "each"], expected), rel=1e-6)


def test_values_may_be_donated_or_changed_afterwards():
    import jax

    advance = jax.jit(lambda x: x + 1, donate_argnums=0)
    average, x, host = cfgutil.Average(), jax.numpy.float32(1) + 0, np.zeros(1)
    for _ in range(3):
        average.add({"x": x, "host": host}, weight=x)
        donated, x = x, advance(x)
        host += 1
        assert donated.is_deleted()
    assert average.result() == {"x": (1 + 4 + 9) / 6, "host": (0 + 2 + 6) / 6}


def test_add_and_log_do_not_wait_and_log_takes_a_snapshot(tmp_path):
    average = cfgutil.Average()
    with cfgutil.Run(tmp_path, console_secs=None) as run:
        x = unready(3.0)
        average.add({"x": 1.0})
        average.add({"x": x})
        run.log({"eval": average, "other": 1}, 0)
        average.add({"x": 5.0})
        run.log(average, 1)
        average.reset()
        run.log({"eval": average}, 2)
        assert not x.is_ready()
    assert (pairs(tmp_path, "eval/x"), pairs(tmp_path, "x")) == ([(0, 2.0)], [(1, 3.0)])


def test_add_waits_once_too_many_calls_are_pending(monkeypatch):
    monkeypatch.setattr(average_module, "_MOST_PENDING", 3)
    average, x = cfgutil.Average(), unready(2.0)
    for _ in range(3):
        average.add({"x": x})
    assert not x.is_ready()
    average.add({"x": 6.0})
    assert x.is_ready() and average.result() == {"x": 3.0}


@pytest.mark.parametrize(
    ("value", "weight", "reason"),
    [
        ("warm", 1, "only numbers can be averaged, got text"),
        (None, 1, "got NoneType"),
        (np.array(["a", "b"]), 1, "only numbers can be averaged"),
        (summary.collect(summary.histogram)("h", np.zeros(3))[1]["h"], 1, "got histogram"),
    ],
)
def test_what_cannot_be_averaged_is_skipped_with_one_warning(caplog, value, weight, reason):
    average = cfgutil.Average()
    for _ in range(2):
        average.add({"x": value}, weight)
        average.add({"x": 4.0})
        assert average.result() == {"x": 4.0}
        average.reset()
    (warning,) = caplog.messages
    assert warning.startswith("Skipping the metric 'x'") and reason in warning


@pytest.mark.parametrize("weight", [-1, math.nan, 10**400, [2, -1], [1, math.inf]], ids=range(5))
def test_a_bad_weight_makes_the_mean_nan_and_not_that_of_the_other_batches(weight):
    import jax.numpy as jnp

    average = cfgutil.Average()
    average.add({"x": 4.0, "y": 4.0, "other": 4.0})
    average.add({"x": 1.0, "y": jnp.ones(2)}, weight)
    assert average.result() == pytest.approx({"x": math.nan, "y": math.nan, "other": 4.0}, nan_ok=True)


def test_a_weight_that_is_no_number_is_refused():
    with pytest.raises(TypeError, match="a weight is a number or an array of numbers; got '2'"):
        cfgutil.Average().add({"x": 1.0}, "2")


def test_a_run_warns_once_though_each_evaluation_has_a_new_average(tmp_path, caplog):
    with cfgutil.Run(tmp_path, console_secs=None) as run:
        for step in range(3):
            average = cfgutil.Average()
            average.add({"loss": math.inf if step else 1.0, "logits": None})
            run.log({"eval": average}, step)
    skipped, infinite = caplog.messages
    assert "'eval/logits'" in skipped and infinite == "The metric 'eval/loss' is inf at step 1"


def test_a_bare_number_is_an_error():
    with pytest.raises(TypeError, match="add takes values by name"):
        cfgutil.Average().add(0.5)


def test_several_threads_may_add():
    average = cfgutil.Average()

    def add(value):
        for _ in range(2000):
            average.add({"x": value})

    threads = [threading.Thread(target=add, args=[value]) for value in (1, 2, 6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert average.result() == {"x": 3.0}


def test_sigterm_in_the_middle_of_add_still_writes_a_logged_average(tmp_path):
    source = """
        import signal, cfgutil
        run, average = cfgutil.Run("run"), cfgutil.Average()
        average.add({"x": 2.0})
        run.log(average, 0)
        with average._lock:
            signal.raise_signal(signal.SIGTERM)
    """
    assert run_script(tmp_path, source, check=False).returncode == -signal.SIGTERM
    assert pairs(tmp_path / "run", "x") == [(0, 2.0)]
