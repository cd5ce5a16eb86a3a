"""`collect` packs its scalars, and what it returns still works like a dict."""

import copy
import pickle

import jax
import jax.numpy as jnp
import pytest

import cfgutil
from cfgutil import summary

pytestmark = pytest.mark.slow


def layers(x):
    for index in range(50):
        summary.scalar(f"layer{index}", x + index)
    summary.scalar("count", jnp.int32(2**24 + 1))
    return x


EXPECTED = {f"layer{index}": 1.0 + index for index in range(50)} | {"count": 2**24 + 1}


def logged(run, values):
    run.log(values, 0)
    run.flush()
    saved = cfgutil.read_run(run.directory)
    return {tag: saved.series(tag)[0].value for tag in saved.tags}


@pytest.mark.parametrize(
    ("join", "prefix", "outputs"),
    [
        (lambda loss, values: {"loss": loss} | values, "", 3),
        (lambda loss, values: values | {"loss": loss}, "", 3),
        (lambda loss, values: {"loss": loss, "inner": values}, "inner/", 3),
        (lambda loss, values: values.update(loss=loss) or values, "", 3),
        (lambda loss, values: {"loss": loss, **values}, "", 52),
    ],
)
def test_the_scalars_leave_a_step_as_one_output_for_each_dtype(run, join, prefix, outputs):
    values = jax.jit(lambda x: join(*summary.collect(layers)(x)))(1.0)
    assert len(jax.tree.leaves(values)) == outputs
    assert logged(run, values) == {"loss": 1.0} | {prefix + name: x for name, x in EXPECTED.items()}


@pytest.fixture
def values():
    return jax.jit(summary.collect(layers))(1.0)[1]


@pytest.mark.parametrize(
    "move", [dict, jax.device_get, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_they_can_be_read_by_name_outside_the_step(run, values, move):
    moved = move(values)
    assert {name: float(value) for name, value in moved.items()} == logged(run, moved) == EXPECTED


def test_the_later_of_two_equal_names_wins_as_in_a_dict(run, values):
    def two(x):
        summary.scalar("layer2", x)
        summary.scalar("new", x)

    joined = {"layer0": -1.0, "new": -1.0} | values | {"layer1": -2.0} | jax.jit(summary.collect(two))(7.0)[1]
    del joined["layer3"]
    assert "layer3" not in joined and "layer3" in values and len(joined) == len(values)
    expected = EXPECTED | {"layer1": -2.0, "layer2": 7.0, "new": 7.0}
    assert logged(run, joined) == {name: x for name, x in expected.items() if name != "layer3"}


def test_the_scalars_of_scanned_layers_are_packed_again(run):
    def model(xs):
        summary.emit(jax.lax.scan(lambda _, x: (None, summary.collect(layers)(x)[1]), None, xs)[1])

    values = jax.jit(summary.collect(model))(jnp.array([0.0, 2.0]))[1]
    assert len(jax.tree.leaves(values)) == 2 and logged(run, values) == EXPECTED


def test_an_average_takes_them(values):
    average = cfgutil.Average()
    average.add(values, weight=jnp.ones(3))
    assert average.result() == EXPECTED


def test_a_mean_over_the_names_is_an_error(run, values):
    mixed = jax.tree.map(jnp.mean, values)
    for use in (run.log, cfgutil.Average().add, dict):
        with pytest.raises(ValueError, match=r"unpack them first with dict\(values\)"):
            use(mixed)
    assert logged(run, jax.tree.map(jnp.mean, dict(values)))["layer1"] == 2
