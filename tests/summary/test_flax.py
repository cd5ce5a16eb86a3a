import jax
import jax.numpy as jnp
import pytest
from flax import linen as nn
from flax import nnx

from cfgutil import summary

pytestmark = pytest.mark.slow

X = jnp.array([1.0, 3.0])


class Block(nn.Module):
    @nn.compact
    def __call__(self, x, _=None):
        summary.scalar("mean", x.mean())
        self.sow("intermediates", "peak", x.max())
        self.sow("intermediates", "input", x)
        return x * self.param("scale", nn.initializers.constant(2.0), ()), None


class Twice(nn.Module):
    @nn.compact
    def __call__(self, x):
        block = Block(name="block")
        return block(block(x)[0])[0]


class Scale(nnx.Module):
    def __init__(self):
        self.scale = nnx.Param(jnp.array(2.0))

    def __call__(self, x):
        summary.scalar("mean", x.mean())
        return x * self.scale[...]


def init(module):
    with summary.disabled():
        return {
            "params": module.init(jax.random.key(0), X, *([None] if isinstance(module, Block) else []))[
                "params"
            ]
        }


def test_a_linen_module_emits_with_and_without_collect(run, stored):
    variables = init(Twice())
    jax.jit(Twice().apply)(variables, X)
    run.record(0)
    run.log(jax.jit(summary.collect(Twice().apply))(variables, X)[1], 1)
    assert stored("mean") == {0: 3.0, 1: 3.0}


def test_scanned_linen_layers_are_averaged(run, stored):
    # Newer Flax refuses any callback in a scan's body, a `debug.print` too, while it checks constancy.
    layers = nn.scan(
        nn.remat(Block),
        variable_axes={"params": 0},
        split_rngs={"params": True},
        length=3,
        check_constancy_invariants=False,
    )()
    jax.jit(jax.grad(lambda variables: layers.apply(variables, X, None)[0].sum()))(init(layers))
    run.record(0)
    assert stored("mean") == {0: (2 + 4 + 8) / 3}


def test_scanned_linen_layers_can_return_their_summaries(run, stored):
    class Stack(nn.Module):
        @nn.compact
        def __call__(self, x):
            def layer(block, x, _):
                (x, _), values = summary.collect(block)(x)
                return x, values

            layers = nn.scan(layer, variable_axes={"params": 0}, split_rngs={"params": True}, length=3)
            x, values = layers(Block(), x, None)
            summary.emit(values)
            return x

    run.log(jax.jit(summary.collect(Stack().apply))(init(Stack()), X)[1], 0)
    assert stored("mean") == {0: (2 + 4 + 8) / 3}


def test_an_nnx_module_emits_with_and_without_collect(run, stored):
    def loss(model, x):
        return model(x).sum()

    assert nnx.jit(nnx.grad(loss))(Scale(), X)["scale"][...] == 4.0
    run.record(0)
    grads, values = nnx.jit(nnx.grad(summary.collect(loss), has_aux=True))(Scale(), 2 * X)
    run.log(values, 1)
    assert grads["scale"][...] == 8.0
    assert stored("mean") == {0: 2.0, 1: 4.0}


@pytest.mark.parametrize("wrap", [jax.jit, lambda f: f], ids=["jit", "eager"])
def test_sown_values_become_scalars_and_histograms(wrap, run, stored):
    def step(variables):
        with summary.disabled():
            _, state = Twice().apply(variables, X, mutable="intermediates")
        return summary.from_flax(state["intermediates"])

    run.log(wrap(step)(init(Twice())), 0)
    assert stored("block/peak") == {0: 4.5}
    assert stored("block/input")[0].sum == 12.0


def test_values_captured_from_nnx(run, stored):
    class Sower(nnx.Module):
        def __call__(self, x):
            self.sow(nnx.Intermediate, "peak", x.max())
            self.sow(nnx.Intermediate, "peak", x.min())

    _, state = nnx.capture(Sower(), nnx.Intermediate)(X)
    run.log(summary.from_flax(state), 0)
    assert stored("peak") == {0: 2.0}


def test_nnx_metrics(run, stored):
    metrics = nnx.MultiMetric(loss=nnx.metrics.Average(), spread=nnx.metrics.Welford())
    metrics.update(values=X)
    run.log({"eval": summary.from_flax(metrics)}, 0)
    metrics.reset()
    assert stored("eval/loss") == stored("eval/spread/mean") == {0: 2.0}
    assert stored("eval/spread/standard_deviation") == {0: 1.0}


def test_a_lone_metric_is_named_after_its_class():
    accuracy = nnx.metrics.Accuracy()
    accuracy.update(logits=jnp.eye(2), labels=jnp.array([0, 0]))
    assert {name: float(value) for name, value in summary.from_flax(accuracy).items()} == {"accuracy": 0.5}


def test_named_tuples_keep_their_names_and_none_is_nothing():
    import optax

    state = optax.ScaleByAdamState(count=jnp.array(3), mu=None, nu=X)
    assert list(summary.from_flax({"adam": (state,)})) == ["adam/count", "adam/nu"]


def test_a_bare_array_is_refused():
    with pytest.raises(TypeError, match="sow collection"):
        summary.from_flax(X)


@pytest.mark.parametrize("box", [nn.with_partitioning, nn.with_logical_partitioning])
def test_a_partitioned_parameter_has_the_name_of_a_plain_one(box, run, stored):
    layer = nn.Dense(3, kernel_init=box(nn.initializers.ones, ("in", "out")))
    parameters = layer.init(jax.random.key(0), jnp.ones(2))["params"]
    run.log(jax.jit(summary.from_flax)(parameters), 0)
    assert set(summary.from_flax(parameters)) == {"kernel", "bias"}
    assert stored("kernel")[0].sum == 6


def test_random_keys_are_left_out():
    state = nnx.state(nnx.Sequential(nnx.Linear(2, 2, rngs=nnx.Rngs(0)), nnx.Dropout(0.5, rngs=nnx.Rngs(0))))
    assert set(summary.from_flax(state)) == {"layers/0/bias", "layers/0/kernel", "layers/1/rngs/count"}
    assert set(jax.jit(summary.from_flax)({"key": jax.random.split(jax.random.key(0)), "x": 1.0})) == {"x"}


def test_the_functions_in_a_train_state_are_left_out():
    import optax
    from flax.training.train_state import TrainState

    state = TrainState.create(apply_fn=print, params={"w": jnp.ones(2)}, tx=optax.sgd(0.1))
    assert set(summary.from_flax(state)) == {"step", "params/w"}
