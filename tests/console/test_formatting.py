import decimal
import enum
import fractions
import logging
import math

import ml_collections
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfgutil import format_metric, is_float_printable, log_metrics_to_console


class Hostile:
    def __getattr__(self, name):
        raise RuntimeError(name)

    def __format__(self, spec):
        raise RuntimeError(spec)


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (1000.9, "1,000"),
        (-1234.5678, "-1,234"),
        (999_999_999_999_999.0, "999,999,999,999,999"),
        (1e15, "1e+15"),
        (1.5e15, "1.5e+15"),
        (1000.0, "1000.0"),
        (999.99, "1000.0"),
        (100.0, "100.00"),
        (12.346, "12.35"),
        (10.0, "10.000"),
        (2.5, "2.500"),
        (-2.3456, "-2.346"),
        (1.0, "1.0000"),
        (0.5, "0.5000"),
        (0.012345, "0.0123"),
        (0.01, "0.0100"),
        (0.009999, "0.0100"),
        (0.005, "0.0050"),
        (0.0012345, "0.00123"),
        (0.0003, "0.0003"),
        (0.00014, "0.00014"),
        (0.0001234, "0.000123"),
        (0.0001, "0.0001"),
        (9.99999e-5, "1e-04"),
        (9.1234e-5, "9.123e-05"),
        (-1e-5, "-1e-05"),
        (0.0, "0.0"),
        (math.nan, "nan"),
        (math.inf, "inf"),
        (-math.inf, "-inf"),
        (5, "5"),
        (-1234567, "-1,234,567"),
        (True, "True"),
        (None, "None"),
        ("1.23456", "1.23456"),
        (np.True_, "True"),
        (np.int64(1234), "1,234"),
        (np.str_("warm"), "warm"),
        (np.array([[2.5]]), "2.500"),
        (np.zeros((3, 4), np.float32), "float32 array of shape (3, 4)"),
        (np.zeros(0), "float64 array of shape (0,)"),
        (decimal.Decimal("2.5"), "2.500"),
        (fractions.Fraction(1, 2), "0.5000"),
        (enum.IntEnum("Phase", "WARM").WARM, "1"),
        (1j, "1j"),
        ([1, 2], "[1, 2]"),
    ],
)
def test_each_value_is_shown_by_its_row(value, shown):
    assert format_metric(value) == shown


@pytest.mark.slow
def test_a_bfloat16_array_is_shown_as_a_float():
    import jax.numpy as jnp

    assert format_metric(np.array(2.5, jnp.bfloat16)) == "2.500"


@given(st.floats(allow_nan=False, min_value=-1e308, max_value=1e308))
def test_a_float_keeps_three_digits(value):
    assert float(format_metric(value).replace(",", "")) == pytest.approx(value, rel=5.1e-3, abs=1e-322)


def test_a_long_object_is_cut_short():
    assert len(format_metric(list(range(1000)))) == 80


@pytest.mark.slow
def test_is_float_printable():
    import jax.numpy as jnp

    assert all(map(is_float_printable, [1, 0.5, True, np.float32(1), jnp.float32(1), math.nan]))
    assert not any(map(is_float_printable, ["1", None, [1.0], np.zeros(2), 10**400, Hostile()]))


@pytest.fixture
def logged(caplog):
    caplog.set_level(logging.INFO)
    return caplog


@pytest.mark.slow
def test_metrics_are_one_record_in_order_from_the_real_caller(logged):
    import jax.numpy as jnp

    metrics = {
        "z": 0.00014,
        "train": {"n": 5, "deep": {7: None}},
        "optim": {"lr": 1.0},
        "a": jnp.bfloat16(2.5),
    }
    log_metrics_to_console("step 3, 50%", metrics)
    (record,) = logged.records
    assert record.message == "step 3, 50%\n    z=0.00014\n    train/n=5\n    train/deep/7=None\n    a=2.500"
    assert (record.levelno, record.filename) == (logging.INFO, "test_formatting.py")


@pytest.mark.parametrize(("hide", "shown"), [((), 3), ("ab", 2), (["a", "optim"], 0)])
def test_hide_takes_prefixes(logged, hide, shown):
    log_metrics_to_console("", {"optim/lr": 1, "ab": 2, "a": 3}, hide=hide)
    assert logged.messages[0].count("=") == shown


@pytest.mark.slow
def test_device_scalars_are_fetched_together_and_large_arrays_not_at_all(logged, monkeypatch):
    import jax
    import jax.numpy as jnp

    fetches, device_get = [], jax.device_get
    monkeypatch.setattr(jax, "device_get", lambda tree: fetches.append(set(tree)) or device_get(tree))
    log_metrics_to_console("", {"b": jnp.ones(()), "a": jnp.ones(1), "big": jnp.ones(9)})
    assert fetches == [{"a", "b"}]
    assert logged.messages == ["\n    b=1.0000\n    a=1.0000\n    big=float32 array of shape (9,)"]


@pytest.mark.slow
def test_no_value_makes_it_raise(logged):
    import jax
    import jax.numpy as jnp

    deleted, loop = jnp.ones(()) + 1, {}
    deleted.delete()
    loop["loop"] = loop
    values = [Hostile(), deleted, loop, 10**5000, jax.random.key(0), ml_collections.ConfigDict({"x": 1})]
    log_metrics_to_console("", {**dict(enumerate(values)), "fine": jnp.float32(2)})
    jax.jit(lambda x: log_metrics_to_console("", {"tracer": x}))(1.0)
    assert logged.messages[0].count("\n") == 7
    assert logged.messages[0].endswith("5/x=1\n    fine=2.000")
    assert "tracer=<" in logged.messages[1]


def test_names_and_text_cannot_drive_the_terminal(logged):
    log_metrics_to_console("", {"a\x1b[2J": "two\nlines"})
    assert logged.messages == ["\n    a\\x1b[2J=two\\nlines"]
