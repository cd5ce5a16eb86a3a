import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ml_collections import ConfigDict

from cfgutil.sweep import combine, concat, paired, times


def test_combine_varies_the_last_axis_fastest():
    assert combine({"optim.lr": [0.1, 0.2]}, seed=range(2)) == [
        {"optim.lr": 0.1, "seed": 0},
        {"optim.lr": 0.1, "seed": 1},
        {"optim.lr": 0.2, "seed": 0},
        {"optim.lr": 0.2, "seed": 1},
    ]


@pytest.mark.parametrize("axis", [[1, 2], range(1, 3), np.array([1, 2])])
def test_lists_ranges_and_vectors_are_axes_of_plain_values(axis):
    for points in (combine(x=axis), paired(x=axis)):
        assert points == [{"x": 1}, {"x": 2}]
        assert type(points[0]["x"]) is int


@pytest.mark.slow
def test_a_jax_vector_is_an_axis_too():
    import jax.numpy as jnp

    test_lists_ranges_and_vectors_are_axes_of_plain_values(jnp.array([1, 2]))


@pytest.mark.parametrize("value", ["abc", b"abc", (1, 2), {"a": 1}, None, np.eye(2), np.array(3), np.ndarray])
def test_anything_else_is_one_value(value):
    [point] = combine(x=value)
    assert point["x"] is value


@pytest.mark.parametrize("make", [combine, paired])
@pytest.mark.parametrize("value", [{1}, frozenset({1}), (n for n in [1]), map(int, "1"), {1: 2}.values()])
def test_sets_and_generators_are_refused(make, value):
    with pytest.raises(TypeError, match=r"^x is a .*; pass (sorted|list)\(\.\.\.\)"):
        make(x=value)


def test_no_axes_give_one_empty_point_and_an_empty_axis_none():
    assert combine() == paired() == times() == [{}]
    assert combine(x=[], y=[1]) == paired(x=[]) == concat() == []


def test_a_key_may_be_called_axes():
    assert combine(axes=["data"]) == [{"axes": "data"}]


def test_axes_may_be_a_config_dict():
    assert combine(ConfigDict({"x": [1, 2]})) == [{"x": 1}, {"x": 2}]


def test_paired_repeats_single_values():
    assert paired(x=[1, 2], y="a") == [{"x": 1, "y": "a"}, {"x": 2, "y": "a"}]


def test_paired_refuses_unequal_lengths():
    with pytest.raises(ValueError, match="equal length, but x has 2, y has 1"):
        paired(x=[1, 2], y=[3])


def test_a_key_given_twice_is_refused():
    with pytest.raises(ValueError, match="'x' is given both"):
        combine({"x": [1]}, x=[2])
    with pytest.raises(ValueError, match="'x' is set by both sweep 1 and sweep 3"):
        times([{"y": 1}, {"x": 1}], [{"z": 1}], [{}, {"x": 1}])


def test_concat_keeps_order_and_copies_the_points():
    first = [{"x": 1}]
    points = concat(first, iter([{"y": 2}]))
    assert points == [{"x": 1}, {"y": 2}]
    assert points[0] is not first[0]


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"x": [1, 2]}, r"expected a list of points, got dict; combine\(axes\)"),
        (3, "expected a list of points, got int"),
        ([{}, [{"x": 1}]], "point 2 must be a dict, got list"),
        ([{1: 2}], "the keys of point 1 must be str, got 1"),
    ],
)
def test_what_is_no_sweep_is_refused(sweep, message):
    for make in (times, concat):
        with pytest.raises(TypeError, match=message):
            make(sweep)


@given(st.dictionaries(st.text(), st.lists(st.integers(), max_size=3), max_size=4))
def test_combine_is_the_product_of_its_axes(axes):
    assert combine(axes) == times(*(paired({key: axis}) for key, axis in axes.items()))
    assert len(combine(axes)) == math.prod(map(len, axes.values()))
