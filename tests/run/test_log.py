"""What `log` takes, and what comes back."""

import dataclasses
import decimal
import enum
import math
import threading
import time
import types
import typing

import ml_collections
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cfgutil
from cfgutil._run.pipeline import backlog
from cfgutil._run.pipeline.device import Copies
from cfgutil._run.store.metrics_file import MetricsFile
from tests.processes import wait_until
from tests.run.devices import unready
from tests.run.stored import pairs, strict_rows

pytestmark = pytest.mark.slow


@pytest.fixture
def run(tmp_path):
    with cfgutil.Run(tmp_path, console_secs=None) as run:
        yield run


def rows(run):
    run.flush()
    return [{key: row[key] for key in row if key != "_time"} for row in strict_rows(run.directory)]


def test_a_row_is_one_strict_json_object(run):
    before = time.time()
    run.log({"loss": 0.1 + 0.2, "n": 3, "ok": True, "note": "NaN", "a": math.nan, "b": {"c": -math.inf}}, 7)
    assert rows(run) == [
        {
            "_step": 7,
            "loss": 0.1 + 0.2,
            "n": 3,
            "ok": True,
            "note": {"text": "NaN"},
            "a": "NaN",
            "b/c": "-Infinity",
        }
    ]
    saved = cfgutil.read_run(run.directory)
    assert saved.tags == ["loss", "n", "ok", "note", "a", "b/c"]
    assert before <= saved.series("loss")[0].wall_time <= time.time()
    assert [repr(saved.series(tag)[0].value) for tag in saved.tags[1:]] == [
        "3",
        "True",
        "'NaN'",
        "nan",
        "-inf",
    ]


def test_numbers_of_every_library_keep_their_value_and_type(run):
    import jax.numpy as jnp

    expected = {
        "jax": (jnp.float32(0.1), float(np.float32(0.1))),
        "bf16": (jnp.bfloat16(2.5), 2.5),
        "int32": (jnp.int32(2**24 + 1), 2**24 + 1),
        "uint32": (jnp.uint32(2**32 - 1), 2**32 - 1),
        "flag": (jnp.array([[True]]), True),
        "infinity": (jnp.float16(math.inf), math.inf),
        "numpy": (np.float64(0.5), 0.5),
        "numpy bf16": (np.array([1.5], jnp.bfloat16), 1.5),
        "uint64": (np.uint64(2**64 - 1), 2**64 - 1),
        "huge": (10**400, 10**400),
        "decimal": (decimal.Decimal("0.25"), 0.25),
        "enum": (enum.StrEnum("Phase", "WARM").WARM, "warm"),
        "numpy text": (np.str_("é"), "é"),
        "surrogate": ("\udcff", "\\udcff"),
    }
    run.log({name: given for name, (given, _) in expected.items()})
    run.flush()
    for name, (_, value) in expected.items():
        assert repr(pairs(run.directory, name)) == repr([(0, value)])


@pytest.mark.parametrize("mapping", [types.MappingProxyType, ml_collections.ConfigDict])
def test_any_mapping_will_do(run, mapping):
    run.log(mapping({"a": mapping({"b": 1})}))
    run.log({1: 2.0})
    assert rows(run) == [{"_step": 0, "a/b": 1}, {"_step": 1, "1": 2.0}]


def test_what_cannot_be_logged_is_skipped_with_one_warning_for_its_name(run, caplog):
    import jax
    import jax.numpy as jnp

    deleted = jnp.ones(()) + 1
    deleted.delete()
    bad = {
        "none": None,
        "set": {1.0},
        "function": print,
        "bytes": b"1",
        "objects": np.array([None, None]),
        "large complex": jnp.zeros(200, "complex64"),
        "complex": np.complex64(1),
        "jax complex": jnp.complex64(1),
        "date": np.datetime64(1, "ns"),
        "key": jax.random.key(0),
        "deleted": deleted,
        "endless": 10**5000,
        "signalling": decimal.Decimal("sNaN"),
    }
    for _ in range(2):
        run.log({**bad, "good": jnp.float32(1)})
    collect = cfgutil.summary.collect(cfgutil.summary.scalar)
    jax.jit(lambda x: run.log({"tracer": x, **collect("traced", x)[1]}))(1.0)
    assert rows(run) == [{"_step": 0, "good": 1.0}, {"_step": 1, "good": 1.0}]
    assert [message.split("'")[1] for message in caplog.messages] == [*bad, "tracer", "traced"]
    assert "real numbers" in caplog.messages[4] and "donated" in caplog.messages[10]


@pytest.mark.parametrize("stage", [["__init__"], ["is_ready", "fetch"]])
def test_a_failure_on_the_device_costs_only_the_device_s_values(run, caplog, monkeypatch, stage):
    import jax
    import jax.numpy as jnp

    def fail(*_):
        raise jax.errors.JaxRuntimeError("out of memory")

    for method in stage:
        monkeypatch.setattr(Copies, method, fail)
    run.log({"device": jnp.float32(1), "host": 1})
    assert rows(run) == [{"_step": 0, "host": 1}]
    assert caplog.messages == ["Skipping the metric 'device': JaxRuntimeError: out of memory"]


NAMES = ["a/b", "../up", "/", "", "with space", "top@5", "потеря", "_step", "__step", "_time", "_x", "a\nb"]


def test_any_name_comes_back(run):
    run.log({name: float(number) for number, name in enumerate(NAMES)}, 5)
    assert rows(run)[0]["_step"] == 5
    assert cfgutil.read_run(run.directory).tags == NAMES
    assert [pairs(run.directory, name) for name in NAMES] == [[(5, number)] for number in range(len(NAMES))]


values = st.floats(allow_nan=False) | st.integers() | st.booleans() | st.text()


@given(st.lists(st.tuples(st.integers(-3, 3), st.dictionaries(st.sampled_from(NAMES[5:]), values))))
def test_whatever_is_logged_comes_back_by_step(tmp_path_factory, logged):
    folder = tmp_path_factory.mktemp("run")
    with cfgutil.Run(folder, console_secs=None) as run:
        for step, row in logged:
            run.log(row, step)
    saved = cfgutil.read_run(folder)
    assert set(saved.tags) == {name for _, row in logged for name in row}
    for tag in saved.tags:
        expected = sorted(((step, row[tag]) for step, row in logged if tag in row), key=lambda pair: pair[0])
        assert repr([(point.step, point.value) for point in saved.series(tag)]) == repr(expected)


def test_the_step_may_be_an_array_and_defaults_to_the_last_plus_one(run):
    import jax.numpy as jnp

    for step in (None, None, jnp.int32(10), None, np.array([20]), 30.0, 5, None):
        run.log({"x": 1}, step)
    assert [row["_step"] for row in rows(run)] == [0, 1, 10, 11, 20, 30, 5, 6]


@pytest.mark.parametrize("step", [1.5, "3", True, math.nan, 2**63, np.zeros((2, 2)), [0, 0.5]])
def test_a_bad_step_is_an_error_at_the_call(run, step):
    with pytest.raises(ValueError, match="bad step"):
        run.log({"x": np.ones(2)}, step)


def test_a_jax_matrix_is_a_bad_step_too(run):
    import jax.numpy as jnp

    test_a_bad_step_is_an_error_at_the_call(run, jnp.zeros((2, 2), int))


@pytest.mark.parametrize(
    "odd", [{"a": 1.5, "n": 2}, {"a": 1, "n": 2}, {"a": math.inf, "n": 2}, {"n": 2, "a": 1.5}, {}]
)
def test_a_burst_of_rows_is_stored_as_they_would_be_one_by_one(run, odd):
    logged = [odd if number == 1200 else {"a": number / 7, "n": -number} for number in range(1500)]
    before = time.time()
    for number, values in enumerate(logged):
        run.log(values, None if number % 10 else 2 * number)
    steps = [number + number // 10 * 10 for number in range(1500)]
    expected = [{"_step": step} | values for step, values in zip(steps, logged, strict=True) if values]
    assert repr(rows(run)) == repr(expected).replace("inf", "'Infinity'")
    times = [before, *(row["_time"] for row in strict_rows(run.directory))]
    assert times == sorted(times) and len(set(times)) > 10


def test_swapped_arguments_are_an_error(run):
    with pytest.raises(TypeError, match="mapping of names to values, got float"):
        run.log(0.5)


def test_later_changes_do_not_reach_the_row(run):
    flat, array = {"a": 1.0}, np.array([1.0])
    nested = {"inner": {"array": array}}
    run.log(flat)
    run.log(nested)
    flat["a"] = array[0] = nested["inner"]["late"] = 2.0
    assert rows(run) == [{"_step": 0, "a": 1.0}, {"_step": 1, "inner/array": 1.0}]


def test_donated_arrays_keep_their_values(run):
    import jax
    import jax.numpy as jnp

    advance = jax.jit(lambda state: jax.tree.map(lambda x: x + 1, state), donate_argnums=0)
    state = {"step": jnp.zeros((), jnp.int32), "vector": jnp.zeros(1)}
    for _ in range(50):
        run.log({"vector": state["vector"]}, state["step"])
        donated, state = state, advance(state)
        assert donated["vector"].is_deleted()
    assert rows(run) == [{"_step": step, "vector": step} for step in range(50)]


def test_nan_can_be_logged_while_jax_hunts_for_nans(run):
    import jax
    import jax.numpy as jnp

    nan = jnp.float32(math.nan)
    with jax.debug_nans(True), jax.transfer_guard("disallow"):
        run.log({"x": nan})
    assert rows(run) == [{"_step": 0, "x": "NaN"}]


def test_log_does_not_wait_for_the_device_and_earlier_rows_do_not_either(run):
    import jax.numpy as jnp

    run.log({"first": jnp.float32(1)})
    run.flush()
    pending = unready(500.0, length=5)
    run.log({"ready": 1})
    run.log({"late": pending})
    assert not pending.is_ready()
    wait_until(lambda: "ready" in cfgutil.read_run(run.directory).tags)
    assert not pending.is_ready()
    assert rows(run)[2] == {"_step": 2, "late": 500.0}


def test_a_row_s_arrays_are_copied_in_one_buffer_for_each_dtype_and_shape():
    import jax
    import jax.numpy as jnp

    arrays = [jnp.float32(1), jnp.int32(2), jnp.ones((2, 2)), jnp.int32(4)]
    copies = Copies(arrays)
    assert len(copies._buffers) == 3
    np.testing.assert_equal(copies.fetch(), jax.device_get(arrays))


def test_threads_lose_no_row_and_share_the_default_step(run):
    import jax.numpy as jnp

    def work(name):
        for number in range(3000):
            run.log({name: jnp.int32(number) if number % 100 == 0 else number})

    threads = [threading.Thread(target=work, args=[name]) for name in "abcd"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [row["_step"] for row in rows(run)] == list(range(12_000))
    assert all([value for _, value in pairs(run.directory, name)] == list(range(3000)) for name in "abcd")


@pytest.mark.parametrize("kind", ["rows", "media"])
def test_a_stuck_disk_fills_the_queue_then_log_waits_and_drops_nothing(run, monkeypatch, kind):
    stuck, free, write = threading.Event(), threading.Event(), MetricsFile.write
    monkeypatch.setattr(MetricsFile, "write", lambda self: (stuck.set(), free.wait(), write(self)))
    monkeypatch.setattr(backlog, "MOST_MEDIA_BYTES", 10 * 8000)
    tensor = cfgutil.summary.collect(cfgutil.summary.tensor)("x", np.zeros(1000))[1]
    values, room = ({"x": 1.0}, backlog.MOST_ROWS) if kind == "rows" else (tensor, 10)
    done = []
    trainer = threading.Thread(target=lambda: [done.append(run.log(values)) for _ in range(room + 5)])
    try:
        assert stuck.wait(60)
        trainer.start()
        wait_until(lambda: len(done) >= room)
        trainer.join(0.2)
        assert len(done) == room
    finally:
        free.set()
    trainer.join()
    assert len(rows(run)) == room + 5


def test_a_closed_run_refuses_rows_and_closes_again_quietly(run):
    run.close()
    run.close()
    run.flush()
    with pytest.raises(RuntimeError, match="closed"):
        run.log({"x": 1})


def test_an_unforeseen_error_in_the_background_is_raised_and_fails_the_run(tmp_path):
    class Unnameable:
        def __str__(self):
            raise MemoryError

    run = cfgutil.Run(tmp_path)
    run.log({"x": 1})
    run.flush()
    run.log({Unnameable(): 1})
    for call in (run.flush, lambda: run.log({"x": 2}), run.close):
        with pytest.raises(MemoryError):
            call()
    assert (pairs(tmp_path, "x"), cfgutil.read_run(tmp_path).info["status"]) == ([(0, 1)], "failed")


def test_no_thread_outlives_its_run():
    before = set(threading.enumerate())
    cfgutil.Run().close()
    wait_until(lambda: set(threading.enumerate()) <= before, seconds=30)


def test_a_scan_can_log_more_rows_than_the_queue_holds_from_a_callback(run, monkeypatch):
    import jax
    import jax.numpy as jnp

    monkeypatch.setattr(backlog, "MOST_ROWS", 5)

    def body(total, step):
        jax.debug.callback(run.log, {"total": total}, step)
        return total + step, None

    jax.block_until_ready(jax.lax.scan(body, 0, jnp.arange(20)))
    run.flush()
    totals = cfgutil.read_run(run.directory).series("total")
    assert [(point.step, point.value) for point in totals] == [(n, sum(range(n))) for n in range(20)]


def test_a_str_enum_as_a_name_is_its_value(run):
    metric = enum.Enum("Metric", {"LOSS": "loss"}, type=str)
    run.log({metric.LOSS: 1.0}, 0)
    run.log({metric.LOSS: np.float32(2), "eval": {metric.LOSS: 3.0}}, 1)
    run.flush()
    assert pairs(run.directory, "loss") == [(0, 1.0), (1, 2.0)]
    assert cfgutil.read_run(run.directory).tags == ["loss", "eval/loss"]


class Losses(typing.NamedTuple):
    total: float
    parts: dict


@dataclasses.dataclass
class Seconds:
    count: int

    def __float__(self):
        return float(self.count)


def test_named_tuples_and_dataclasses_are_flattened(tmp_path):
    metrics = dataclasses.make_dataclass("Metrics", ["loss", "took"])
    with cfgutil.Run(tmp_path, console_secs=None) as run:
        run.log(metrics(Losses(1.5, {"kl": np.float32(0.5)}), Seconds(3)), 0)
        run.log(Losses(2.5, {}), 1)
        run.log({"eval": Losses(3.5, {})}, 2)
    saved = cfgutil.read_run(tmp_path)
    assert {tag: pairs(tmp_path, tag) for tag in saved.tags} == {
        "loss/total": [(0, 1.5)],
        "loss/parts/kl": [(0, 0.5)],
        "took": [(0, 3.0)],
        "total": [(1, 2.5)],
        "eval/total": [(2, 3.5)],
    }
