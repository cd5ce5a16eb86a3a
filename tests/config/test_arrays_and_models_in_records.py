"""Arrays and the objects of pydantic and attrs, in files, fingerprints and runs."""

import dataclasses
from typing import Any

import attrs
import numpy as np
import pydantic
import pytest
from numpy.typing import NDArray

import cfgutil
from tests.config.shapes import flags, holding, problems_of

pytestmark = pytest.mark.slow


class Model(pydantic.BaseModel):
    n: int = 1


@attrs.define
class Attrs:
    n: int = 1


def jax_array(n=1):
    import jax.numpy as jnp

    return jnp.array([n, 2.0])


MAKERS = {"model": Model, "attrs": Attrs, "numpy": lambda n=1: np.array([n, 2.0]), "jax": jax_array}
SHAPES = {
    "alone": lambda cls, value: (cls, value),
    "optional": lambda cls, value: (cls | None, value),
    "list": lambda cls, value: (list[cls], [value]),
    "dict": lambda cls, value: (dict[str, cls], {"a": value, "b": value}),
    "any": lambda cls, value: (Any, value),
    "in_any": lambda cls, value: (dict[str, Any], {"a": value, "b": 1}),
}


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


def config_class(make, shape, n=1):
    """A class whose field `x` has `make()` in its default, and another value for that field."""
    cls = type(make())
    if make is jax_array:
        import jax

        cls = jax.Array
    annotation, other = SHAPES[shape](cls, make(n=5))
    default = dataclasses.field(default_factory=lambda: SHAPES[shape](cls, make(n=n))[1])
    return dataclasses.make_dataclass("C", [("lr", float, 0.1), ("x", annotation, default)]), other


@pytest.mark.parametrize("shape", SHAPES)
def test_it_counts_by_its_values_whether_or_not_it_is_the_default(make, shape, tmp_path):
    cls, other = config_class(make, shape)
    edited, _ = config_class(make, shape, n=5)
    assert cfgutil.fingerprint(cls()) != cfgutil.fingerprint(edited()) == cfgutil.fingerprint(cls(x=other))
    cfgutil.Run(tmp_path, config=cls()).close()
    with pytest.raises(ValueError, match=r"\bx\b"):
        cfgutil.Run(tmp_path, config=edited())


@pytest.mark.parametrize("shape", SHAPES)
def test_it_is_saved_and_loads_back_with_its_fingerprint(make, shape, tmp_path):
    cls, other = config_class(make, shape)
    for cfg in (cls(x=other), cls()):
        cfgutil.save(cfg, tmp_path / "c.yaml")
        loaded = cfgutil.load(cls, tmp_path / "c.yaml")
        assert cfgutil.fingerprint(loaded) == cfgutil.fingerprint(cfg)
        assert "any" in shape or repr(loaded) == repr(cfg)
    assert repr(loaded) == repr(cls())
    assert ((tmp_path / "c.yaml").read_text() == "lr: 0.1\n") == ("any" in shape)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_restart_notices_a_change_to_one_that_was_recorded(make, shape, tmp_path):
    cls, other = config_class(make, shape)
    for _ in range(2):
        cfgutil.Run(tmp_path, config=cls(x=other)).close()
    with pytest.raises(ValueError, match=r"\bx\b"):
        cfgutil.Run(tmp_path, config=cls())


def test_one_that_takes_the_place_of_a_recorded_value_is_a_change(make, tmp_path):
    cls, other = config_class(make, "optional")
    cfgutil.Run(tmp_path, config=cls(x=None)).close()
    with pytest.raises(ValueError, match=r"\bx\b"):
        cfgutil.Run(tmp_path, config=cls(x=other))


@pytest.fixture(params=["numpy", "jax"])
def array_class(request):
    if request.param == "numpy":
        return np.ndarray
    import jax

    return jax.Array


@pytest.mark.parametrize(
    ("text", "numbers"),
    [("1,2.5", [1.0, 2.5]), ("[[1, 2], [3, 4]]", [[1, 2], [3, 4]]), ("[]", []), ("3", 3), ("[true]", [True])],
)
def test_an_array_is_read_from_lists_flags_and_files(array_class, text, numbers, write):
    cls = holding(array_class)
    cfg = flags(cls, f"x={text}")
    cfgutil.save(cfg, "saved.json")
    others = [cfgutil.load(cls, each) for each in ({"x": numbers}, write(f"x: {numbers}"), "saved.json")]
    others.append(cfgutil.parse_args(cls, cfgutil.to_args(cfg)))
    others.append(cfgutil.dataclass_from_config(cls, cfgutil.config_from_dataclass(cfg)))
    for each in (cfg, *others):
        assert isinstance(each.x, array_class)
        assert repr(each.x.tolist()) == repr(numbers)
        assert cfgutil.diff(cfg, each) == {}


@pytest.mark.parametrize("text", ["a,b", "[[1], [1, 2]]", "{a: 1}", "None", "[1, null]"])
def test_what_is_no_array_of_numbers_is_refused(array_class, text):
    assert "expected an array" in problems_of(flags, holding(array_class), f"x={text}")["x"]


def test_the_annotation_may_give_the_dtype():
    assert flags(holding(NDArray[np.float32]), "x=1,2").x.dtype == np.float32
    assert "does not fit int8" in problems_of(flags, holding(NDArray[np.int8]), "x=1,300")["x"]


def test_an_item_of_an_array_cannot_be_set_by_itself():
    assert list(problems_of(flags, holding(np.ndarray, factory=lambda: np.ones(2)), "x[0]=3"))


def test_override_copies_an_array():
    cfg = holding(np.ndarray)(np.ones(2))
    cfgutil.override(cfg).x[0] = 5
    assert cfg.x.tolist() == [1, 1]
