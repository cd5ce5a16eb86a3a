"""Arrays in `log`: stacked steps, a metric for each element, and histograms."""

import json
import math
from decimal import Decimal

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import cfgutil
from cfgutil import summary, testing
from cfgutil._run.pipeline import row_maker
from tests.run.devices import unready
from tests.run.stored import pairs, status
from tests.run.test_log import rows

pytestmark = pytest.mark.slow

each_library = pytest.mark.parametrize("xp", [np, jnp], ids=["numpy", "jax"])


@pytest.fixture
def run(tmp_path):
    with cfgutil.Run(tmp_path, console_secs=None) as run:
        yield run


@each_library
@pytest.mark.parametrize("steps", [np.array([10, 20]), jnp.array([10.0, 20.0]), [10, 20], range(10, 30, 10)])
def test_stacked_steps_give_a_row_each(run, xp, steps):
    values = {"loss": xp.array([0.5, 0.25]), "env": {"n": xp.array([3, 4]), "won": xp.array([True, False])}}
    run.log(values, steps)
    run.log({"next": 1})
    assert json.dumps(rows(run)) == json.dumps(
        [
            {"_step": 10, "loss": 0.5, "env/n": 3, "env/won": True},
            {"_step": 20, "loss": 0.25, "env/n": 4, "env/won": False},
            {"_step": 21, "next": 1},
        ]
    )


columns = st.sampled_from(["float32", "float64", "int64", "uint64", "bool"]).flatmap(lambda d: arrays(d, 5))


@given(st.dictionaries(st.sampled_from(["a", "100%b", '"}, {"_step": ', "é\n", "_time"]), columns))
def test_stacked_steps_store_what_a_loop_does(tmp_path_factory, values):
    steps = [3, 1, 4, 1, 5]
    stacked, looped = tmp_path_factory.mktemp("stacked"), tmp_path_factory.mktemp("looped")
    with cfgutil.Run(stacked, console_secs=None) as first, cfgutil.Run(looped, console_secs=None) as second:
        first.log(values, np.array(steps))
        for index, step in enumerate(steps):
            second.log({name: column[index] for name, column in values.items()}, step)
        assert json.dumps(rows(first)) == json.dumps(rows(second))
    digests = [json.loads((folder / "digest.json").read_text())["metrics"] for folder in (stacked, looped)]
    assert digests[0] == digests[1]


def test_a_long_stack_reaches_the_trackers_and_names_the_step_of_its_nan(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(row_maker, "_BLOCK_VALUES", 30)
    loss = np.arange(100.0)
    loss[70] = math.nan
    for directory in (tmp_path, None):
        got = []
        tracker = type("Tracker", (), {"log": lambda self, values, step, got=got: got.append(step)})()
        with cfgutil.Run(directory, trackers=[tracker], console_secs=None) as run:
            run.log({"loss": loss}, np.arange(100))
        assert got == list(range(100))
    np.testing.assert_equal(pairs(tmp_path, "loss"), list(enumerate(loss)))
    assert caplog.messages == ["The metric 'loss' is nan at step 70"] * 2


@pytest.mark.parametrize(
    "value", [0.1, Decimal(1), "text", np.zeros(3), jnp.zeros((3, 2)), [1.0], cfgutil.Average()]
)
def test_a_value_without_the_axis_of_steps_is_an_error_at_the_call(run, value):
    with pytest.raises(ValueError, match=r"'optim/lr' has the shape .* logs 2 steps"):
        run.log({"loss": np.ones(2), "optim": {"lr": value}}, jnp.arange(2))
    assert rows(run) == []


def test_a_stack_of_one_step_is_checked_too(run):
    run.log({"loss": np.ones((1, 2)), "lr": 0.5}, np.array([7]))
    with pytest.raises(ValueError, match=r"'loss' has the shape \(2,\)"):
        run.log({"loss": np.ones(2)}, np.array([8]))
    assert rows(run) == [{"_step": 7, "loss/0": 1, "loss/1": 1, "lr": 0.5}]


def test_a_list_of_numbers_is_an_array_and_any_other_is_named_by_index(run):
    run.log({"top": [0.5, 0.75], "layers": [{"w": jnp.float32(1)}, (2, [3, 4])]}, 0)
    run.log({"top": [0.5, 0.75], "layers": [np.arange(2)]}, [1, 2])
    layers = {"layers/0/w": 1, "layers/1/0": 2, "layers/1/1/0": 3, "layers/1/1/1": 4}
    assert rows(run) == [
        {"_step": 0, "top/0": 0.5, "top/1": 0.75} | layers,
        {"_step": 1, "top": 0.5, "layers/0": 0},
        {"_step": 2, "top": 0.75, "layers/0": 1},
    ]


def test_no_steps_log_nothing(run):
    run.log({"loss": jnp.zeros(0), "wide": np.zeros((0, 3))}, jnp.arange(0))
    assert rows(run) == []


def test_stacked_steps_wait_for_no_device_and_survive_donation(run):
    spread = jax.jit(lambda x: (x * jnp.ones(2), (x * jnp.arange(2)).astype(int)))
    loss, steps = spread(jnp.float32(1))
    run.log({"loss": loss}, steps)
    late = unready(3.0)
    loss, steps = spread(late)
    run.log({"loss": loss}, steps)
    assert not late.is_ready()
    jax.jit(lambda *arrays: [x * 0 for x in arrays], donate_argnums=(0, 1))(loss, steps)
    assert rows(run)[2:] == [{"_step": 0, "loss": 3.0}, {"_step": 3, "loss": 3.0}]


def test_summaries_from_a_scan_over_steps_belong_to_their_steps(run):
    def step(_, x):
        for name, factor in [("twice", 1), ("twice", 3), ("once", 1)]:
            summary.scalar(name, factor * x)
        summary.histogram("spread", x * jnp.arange(4))
        summary.tensor("whole", x * jnp.ones(2))
        return None, x

    def body(carry, x):
        (carry, loss), values = summary.collect(step)(carry, x)
        return carry, {"loss": loss} | values

    values = jax.lax.scan(body, None, jnp.array([1.0, 2.0]))[1]
    run.log({"packed": values, "unpacked": dict(values)}, [5, 6])
    run.flush()
    for way in ("packed", "unpacked"):
        got = {name: dict(pairs(run.directory, f"{way}/{name}")) for name in values}
        assert (got["loss"], got["once"], got["twice"]) == ({5: 1, 6: 2}, {5: 1, 6: 2}, {5: 2, 6: 4})
        assert (got["spread"][5].sum, got["spread"][6].sum, got["whole"][6].tolist()) == (6, 12, [2, 2])
    with pytest.raises(ValueError, match="logs 3 steps"):
        run.log(values, [5, 6, 7])


@each_library
def test_a_small_array_is_a_metric_for_each_element(run, xp, caplog):
    run.log({"loss": xp.arange(2.0), "grid": xp.arange(4).reshape(2, 1, 2), "none": xp.zeros(0)}, 0)
    run.log({"loss": xp.arange(4.0).reshape(2, 2)}, [1, 2])
    run.log({"most": xp.zeros(128)}, 3)
    *first, last = rows(run)
    assert first == [
        {"_step": 0, "loss/0": 0, "loss/1": 1, "grid/0/0": 0, "grid/0/1": 1, "grid/1/0": 2, "grid/1/1": 3},
        {"_step": 1, "loss/0": 0, "loss/1": 1},
        {"_step": 2, "loss/0": 2, "loss/1": 3},
    ]
    assert len(last) == 129 and caplog.messages == []


@each_library
def test_a_larger_array_is_a_histogram_and_one_line_says_so(run, xp, caplog):
    run.log({"x": xp.arange(129.0), "y": xp.ones(200, bool)}, 0)
    run.log({"x": xp.arange(400.0).reshape(2, 10, 20)}, [1, 2])
    run.flush()
    got = [(step, x.counts.sum(), x.edges[0], x.edges[-1]) for step, x in pairs(run.directory, "x")]
    assert got == [(0, 129, 0, 128), (1, 200, 0, 199), (2, 200, 200, 399)]
    (line,) = caplog.messages
    assert "'x' is stored as a histogram" in line and "summary.tensor" in line


@testing.generate([{"devices": testing.NamedDistribution("eight_devices", jax.devices, cpu_devices=8)}])
def test_arrays_on_several_devices(devices, run):
    run.log({"loss": jax.pmap(lambda x: 2 * x)(np.arange(8.0))}, 0)
    assert rows(run) == [{"_step": 0} | {f"loss/{index}": 2 * index for index in range(8)}]
    for step, kind in enumerate((jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit), 1):
        with jax.set_mesh(jax.make_mesh((8,), ("data",), axis_types=(kind,))):
            run.log({"large": jax.device_put(np.arange(800.0), jax.P("data"))}, step)
            run.log({"stacked": jax.device_put(np.arange(8.0), jax.P("data"))}, jnp.arange(8))
    run.flush()
    assert [x.counts.tolist() for _, x in pairs(run.directory, "large")] == [[25] * 32] * 2
    assert pairs(run.directory, "stacked") == sorted([(step, step) for step in range(8)] * 2)


@pytest.mark.parametrize("step", [np.int32(-(2**31)), np.array([2**31 - 1, -(2**31)], np.int32)])
def test_a_step_that_has_wrapped_is_an_error_at_the_call(run, step):
    with pytest.raises(ValueError, match="int32 -2147483648 is negative, so the counter has wrapped"):
        run.log({"x": np.ones(step.shape)}, step)


@pytest.mark.parametrize("call", ["log", "flush", "close"])
@pytest.mark.parametrize(
    ("step", "problem"),
    [(np.int32(-5), "wrapped"), (np.float32(0.5), "whole number"), (np.int32([1, -5]), "wrapped")],
)
def test_a_bad_step_on_a_device_fails_the_run_and_keeps_the_other_rows(tmp_path, call, step, problem):
    with pytest.raises(ValueError, match=f"bad step: .*{problem}"), cfgutil.Run(tmp_path) as run:
        run.log({"x": 1}, 4)
        run.log({"x": np.ones(step.shape)}, jnp.asarray(step))
        while call == "log":
            run.log({})
        getattr(run, call)()
    assert (pairs(tmp_path, "x"), status(tmp_path)) == ([(4, 1)], "failed")


def test_all_of_it_works_under_the_transfer_guard_and_strict_promotion(tmp_path, caplog):
    """On a CPU, only an odd dtype such as int4 is really transferred. A global guard holds on our threads."""
    odd, wide, steps = jnp.ones((), jnp.int4), jnp.ones((2, 200), jnp.bfloat16), jnp.arange(2)
    mask, average = np.array([True, False]), cfgutil.Average()
    jax.config.update("jax_transfer_guard", "disallow")
    try:
        with jax.numpy_dtype_promotion("strict"), cfgutil.Run(tmp_path, console_secs=None) as run:
            run.log({"odd": odd}, 0)
            run.log({"wide": wide, "steps": steps}, steps)
            average.add({"odd": odd, "wide": wide}, weight=mask)
            run.log({"mean": average}, 0)
    finally:
        jax.config.update("jax_transfer_guard", "allow")
    assert cfgutil.read_run(tmp_path).tags == ["odd", "wide", "steps", "mean/odd", "mean/wide"]
    assert pairs(tmp_path, "odd") == pairs(tmp_path, "mean/wide") == [(0, 1)] and len(caplog.messages) == 1
