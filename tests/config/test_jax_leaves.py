"""Dtypes, partition specs, functions and Flax's dataclasses."""

import functools
import os
import sys
from collections.abc import Callable
from dataclasses import field
from typing import Any

import flax.linen as nn
import flax.struct
import flax.typing
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from jax.sharding import PartitionSpec

import cfgutil
from tests.config.shapes import flags, holding, problems_of

pytestmark = pytest.mark.slow


def reloaded(cfg):
    cfgutil.save(cfg, "saved.yaml")
    return cfgutil.load(type(cfg), "saved.yaml")


@pytest.mark.parametrize(
    ("annotation", "default", "expected"),
    [
        (Any, jnp.float32, jnp.bfloat16),
        (jnp.dtype, jnp.float32, jnp.bfloat16),
        (jnp.dtype, np.dtype("float32"), np.dtype(jnp.bfloat16)),
        (jnp.dtype | None, None, np.dtype(jnp.bfloat16)),
        (type, np.float32, np.dtype(jnp.bfloat16).type),
        (jax.typing.DTypeLike, jnp.float32, jnp.bfloat16),
        (jax.typing.DTypeLike, "float32", "bfloat16"),
        (flax.typing.Dtype, jnp.float32, jnp.bfloat16),
        (jnp.dtype | str, jnp.float32, jnp.bfloat16),
    ],
)
def test_a_dtype_is_saved_by_name_and_read_like_its_default(annotation, default, expected, write):
    cls = holding(annotation, default)
    cfg = flags(cls, "x=bfloat16")
    by_json = cfgutil.load(cls, write('{"x": "bfloat16"}', "c.json"))
    assert cfgutil.to_dict(cfg) == {"x": "bfloat16"}
    for read in (cfg.x, reloaded(cfg).x, cfgutil.parse_args(cls, cfgutil.to_args(cfg)).x, by_json.x):
        assert (read, type(read)) == (expected, type(expected))


def test_an_unknown_dtype_gets_a_suggestion():
    assert "did you mean bfloat16?" in problems_of(flags, holding(Any, jnp.float32), "x=bfloat61")["x"]
    assert flags(holding(Any, jnp.float32), "x=None").x is None


@pytest.mark.parametrize("annotation", [PartitionSpec, Any])
def test_a_partition_spec_is_a_list(annotation, write):
    cfg = flags(holding(annotation, PartitionSpec()), "x=[data, None, [x, y], '*']")
    assert cfg.x == PartitionSpec("data", None, ("x", "y"), PartitionSpec.UNCONSTRAINED)
    assert cfgutil.to_dict(cfg) == {"x": ["data", None, ["x", "y"], "*"]}
    assert reloaded(cfg) == cfg
    assert problems_of(flags, type(cfg), "x=[{a: b}]").keys() == {"x"}


def own_activation(x):
    return x


@pytest.mark.parametrize(
    ("value", "name"),
    [
        (jax.nn.gelu, "jax.nn.gelu"),
        (nn.relu, "jax.nn.relu"),
        (jnp.tanh, "jax.numpy.tanh"),
        (jax.nn.initializers.zeros, "jax.nn.initializers.zeros"),
        (optax.adamw, "optax.adamw"),
        (nn.LayerNorm, "flax.linen.LayerNorm"),
        (nnx.Linear, "flax.nnx.Linear"),
        (own_activation, f"{__name__}.own_activation"),
    ],
)
@pytest.mark.parametrize("annotation", [Callable[..., Any], Any])
def test_callables_are_saved_by_their_shortest_public_name(annotation, value, name, write):
    cfg = holding(annotation, own_activation)(value)
    assert cfgutil.to_dict(cfg) == {"x": name}
    assert reloaded(cfg).x is value


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("os.system", "only objects of"),
        (f"{__name__}.os.system", "only objects of"),
        ("antigravity.fly", "already imported"),
        ("jax.nn.gleu", "did you mean jax.nn.gelu?"),
        ("gelu", "its full name"),
    ],
)
def test_a_name_imports_nothing_and_reaches_only_trusted_packages(name, message):
    assert message in problems_of(flags, holding(Callable, own_activation), f"x={name}")["x"]
    assert "antigravity" not in sys.modules
    assert cfgutil.load(holding(Callable), {"x": os.getcwd}).x is os.getcwd


def test_a_class_must_be_a_subclass():
    cls = holding(type[nn.Module], nn.LayerNorm)
    assert flags(cls, "x=flax.linen.RMSNorm").x is nn.RMSNorm
    assert "a subclass of Module" in problems_of(flags, cls, "x=jax.nn.gelu")["x"]


@pytest.mark.parametrize(
    "make",
    [
        lambda scale=1: nn.initializers.normal(scale),
        lambda scale=1: functools.partial(jax.nn.gelu, approximate=scale),
        lambda scale=1: [{"init": lambda x: x * scale}],
        lambda scale=1: np.full(2, scale * 1j),
    ],
)
def test_a_value_with_no_name_is_left_out_if_it_is_the_default_and_else_refused(make, write):
    cls = holding(Any, factory=make)
    cfgutil.save(cls(), "saved.yaml")
    assert cfgutil.to_args(cls()) == []
    assert cfgutil.diff(cls, cfgutil.load(cls, "saved.yaml")) == {}
    other = cls(make(2))
    assert len(cfgutil.diff(cls, other)) == 1
    assert cfgutil.fingerprint(cls()) != cfgutil.fingerprint(other)
    for record in (cfgutil.to_args, lambda cfg: cfgutil.save(cfg, "saved.yaml")):
        [(path, message)] = problems_of(record, other).items()
        assert path.startswith("x")
        assert "has no name" in message


def test_to_dict_gives_the_type_of_a_value_with_no_name():
    assert cfgutil.to_dict(holding(Callable)(lambda: 0)) == {"x": "function"}


def test_a_flax_struct_is_a_dataclass():
    @flax.struct.dataclass
    class Struct:
        lr: float = 0.1
        name: str = flax.struct.field(pytree_node=False, default="a")

    assert flags(Struct(), "lr=2", "name=b") == Struct(2.0, "b")


class Block(nn.Module):
    width: int = 4
    head: nn.Dense = field(default_factory=lambda: nn.Dense(2))

    @nn.compact
    def __call__(self, x):
        return self.head(nn.Dense(self.width)(x))


def test_a_linen_module_is_a_dataclass_without_its_parent_and_name(write):
    block = flags(Block, "width=8", "head.features=3", "head.param_dtype=bfloat16")
    output, variables = cfgutil.override(reloaded(block), {"width": 6}).init_with_output(
        jax.random.key(0), jnp.ones(2)
    )
    assert (output.shape, variables["params"]["head"]["kernel"].shape) == ((3,), (6, 3))
    assert variables["params"]["head"]["kernel"].dtype == jnp.bfloat16
    assert not {"parent", "name"} & {
        *cfgutil.config_from_dataclass(Block),
        *cfgutil.function_args_to_config(Block),
    }
