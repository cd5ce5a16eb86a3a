"""`Builds` on the optimizers, schedules and layers of Optax and Flax."""

import copy
import dataclasses
import inspect

import pytest

import cfgutil
from cfgutil import Builds
from tests.config.test_builds import assert_survives_the_record, class_for, help_of, parse, problems
from tests.scripts import run_script

pytestmark = pytest.mark.slow

REQUIRED = {
    **dict.fromkeys(("learning_rate", "init_value", "peak_value", "value", "end_value", "decay_rate"), "0.1"),
    **dict.fromkeys(("transition_steps", "decay_steps"), "1e2"),
    **dict.fromkeys(("in_features", "out_features", "features", "num_features", "hidden_features"), "32"),
    **dict.fromkeys(
        ("warmup_steps", "power", "num_heads", "num_embeddings", "kernel_size", "lora_rank"), "2"
    ),
    "rate": "0.1",
    "boundaries": "[]",
    "schedules": "[optax.identity]",
    "interpolate_type": "linear",
    "cosine_kwargs": "[{init_value: 0, peak_value: 0.1, warmup_steps: 2, decay_steps: 9}]",
}


def with_required(cls, *flags):
    fields = dataclasses.fields(cls)
    names = [each.name for each in fields if each.default is each.default_factory is dataclasses.MISSING]
    return parse(cls, *(f"{name}={REQUIRED[name]}" for name in names), *flags)


def exported(module, *homes):
    members = inspect.getmembers(module, lambda value: inspect.isfunction(getattr(value, "func", value)))
    return {
        name: value for name, value in members if getattr(value, "func", value).__module__.endswith(homes)
    }


@pytest.mark.filterwarnings("ignore:.*optimistic_adam")
def test_every_optimizer_of_optax_takes_the_same_step_as_when_it_is_called(tmp_path, capsys):
    import jax.numpy as jnp
    import optax

    def step(optimizer):
        params = jnp.array([1.0, -2.0])
        extra = {"value": 2.5, "grad": params, "value_fn": lambda p: (p**2).sum() / 2}
        optimizer = optax.with_extra_args_support(optimizer)
        return optimizer.update(params, optimizer.init(params), params, **extra)[0].tolist()

    optimizers = exported(optax, ".alias")
    assert len(optimizers) > 25
    for name, target in optimizers.items():
        parameters = inspect.signature(target).parameters
        arguments = {key: value for key, value in (("learning_rate", 0.1), ("key", 1)) if key in parameters}
        cls = class_for(target)
        cfg = parse(cls, *(f"{key}={value}" for key, value in arguments.items()))
        assert step(cfg.build()) == step(target(**arguments)), name
        assert_survives_the_record(cfg, tmp_path)
        assert "or array" not in help_of(cls, capsys) or "key" in parameters
        assert cfgutil.json_schema(cls)
        assert copy.deepcopy(cfg) == cfg


def test_every_schedule_of_optax_is_built_from_flags(tmp_path):
    import optax

    schedules = exported(optax.schedules, "._schedule", "._join")
    assert len(schedules) > 10
    for name, target in schedules.items():
        cfg = with_required(class_for(target))
        assert_survives_the_record(cfg, tmp_path)
        if name != "join_schedules":
            assert cfg.build()(3) == target(**dataclasses.asdict(cfg))(3), name


def test_optax_numbers_are_ints_or_floats_and_its_parts_nest():
    import jax.numpy as jnp
    import optax

    clip, constant = class_for(optax.clip_by_global_norm), class_for(optax.constant_schedule)

    class AdamW(Builds, target=optax.adamw):
        learning_rate = constant(value=0.5)

    class Chain(Builds, target=optax.chain):
        args: tuple[clip | AdamW, ...] = (clip(max_norm=1), AdamW())

    cfg = parse(Chain, "args[1].b1=0", "args[1].eps=1e-6", "args[1].mu_dtype=bfloat16")
    assert (type(cfg.args[1].b1), cfg.args[1].eps) == (int, 1e-6)
    assert cfg.build().init(jnp.ones(2))[1][0].mu.dtype == jnp.bfloat16
    assert problems(AdamW, "b1=true", "b2=[1, 2]", "weight_decay=1,2").keys() == {"b1", "b2", "weight_decay"}


def test_numpys_array_like_is_a_number_too():
    import numpy.typing

    def target(scale: numpy.typing.ArrayLike | None = None):
        return scale

    assert parse(class_for(target), "scale=2").build() == 2
    assert "scale" in problems(class_for(target), "scale=wide")


def test_nnx_and_linen_layers_are_built_saved_and_hashed(tmp_path, capsys):
    from flax import linen, nnx

    names = "BatchNorm Conv ConvTranspose Dense Dropout Embed GRUCell GroupNorm LSTMCell LayerNorm Linear"
    for library in (nnx, linen):
        for name in f"{names} LinearGeneral LoRA MultiHeadAttention RMSNorm".split():
            if hasattr(library, name):
                target = getattr(library, name)
                cls = class_for(target, ["rngs"] if library is nnx else [])
                cfg = with_required(cls)
                assert isinstance(cfg.build(**({"rngs": nnx.Rngs(0)} if library is nnx else {})), target)
                assert not {"parent", "name", "rngs"} & vars(cfg).keys()
                assert hash(cfg) == hash(copy.deepcopy(cfg))
                assert_survives_the_record(cfg, tmp_path)
                assert help_of(cls, capsys)


def test_a_layer_takes_dtypes_and_functions_by_name(capsys):
    import jax
    import jax.numpy as jnp
    from flax import linen, nnx

    flags = ("dtype=bfloat16", "bias_init=jax.nn.initializers.ones", "use_bias=yes")
    linear = with_required(class_for(nnx.Linear, ["rngs"]), *flags).build(rngs=nnx.Rngs(0))
    dense = with_required(class_for(linen.Dense, ["name"]), *flags).build(name="head")
    zeros = jnp.zeros(32)
    for out in (linear(zeros), dense.init_with_output(jax.random.key(0), zeros)[0]):
        assert (out.dtype, out.tolist()) == (jnp.bfloat16, [1] * 32)
    assert dense.name == "head"
    for target in (nnx.Linear, linen.Dense):
        assert "the number of output features" in help_of(class_for(target), capsys)
        assert "dtype" in problems(class_for(target), "dtype=bflot16")


SWEEP = """
    from dataclasses import dataclass

    import jax.numpy as jnp
    import optax
    from flax import nnx

    import cfgutil
    from cfgutil import sweep

    class Linear(cfgutil.Builds, target=nnx.Linear, exclude=["rngs"]):
        in_features = 2
        out_features = 3

    class Sgd(cfgutil.Builds, target=optax.sgd):
        learning_rate = 0.5

    class Sign(cfgutil.Builds, target=optax.sign_sgd):
        learning_rate = 0.25

    @dataclass(frozen=True)
    class Train:
        model: Linear = Linear()
        optim: Sgd | Sign = Sgd()

    def train(cfg, run):
        bias = cfg.model.build(rngs=nnx.Rngs(0)).bias[...]
        optimizer = cfg.optim.build()
        return optimizer.update(bias + 4, optimizer.init(bias))[0].tolist()

    if __name__ == "__main__":
        points = [{"model.out_features": 1}, {"optim": "sign"}]
        for _ in range(2):
            results = sweep.run(train, Train, points, "runs", workers=2)
            print([result.error or result.value for result in results])
"""


def test_a_sweep_sends_the_configs_to_its_workers(tmp_path):
    printed = run_script(tmp_path, SWEEP).stdout
    assert printed.count("[[-2.0], [-0.25, -0.25, -0.25]]") == 2


def test_a_default_that_holds_a_class_under_any_loads_back(tmp_path):
    from flax import nnx

    class Scan(Builds, target=nnx.scan):
        pass

    cfgutil.save(Scan(length=3), tmp_path / "c.yaml")
    assert cfgutil.load(Scan, tmp_path / "c.yaml") == Scan(length=3)
