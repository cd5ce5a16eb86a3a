import csv
import math
import pickle
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import PIL.Image
import pytest

import cfgutil
from cfgutil import summary
from cfgutil._run.pipeline import pending
from tests.run.stored import strict_rows

pytestmark = pytest.mark.slow


@pytest.fixture(params=["host", "eager", "callback", "collect"])
def through(request, run, stored):
    """Sends a value through one kind of summary, in each of the four ways, and reads it back."""

    def send(kind, value):
        def emit(x):
            kind("it", x)

        if request.param == "collect":
            run.log(jax.jit(summary.collect(emit))(value)[1], 0)
        else:
            ways = {"host": emit, "eager": lambda x: emit(jnp.asarray(x)), "callback": jax.jit(emit)}
            ways[request.param](value)
            run.record(0)
        return stored("it")[0]

    return send


@pytest.mark.parametrize(
    ("value", "expected"),
    [(np.full((1, 1), 2.5, jnp.bfloat16), 2.5), (np.int32(2**24 + 1), 2**24 + 1), (np.True_, True)],
)
def test_a_scalar_is_any_array_of_one_element(through, value, expected):
    got = through(summary.scalar, value)
    assert got == expected and type(got) is type(expected)


def test_a_histogram_counts_like_numpy(through):
    x = np.random.default_rng(0).normal(size=(20, 50)).astype(np.float32)
    got = through(summary.histogram, x)
    counts, edges = np.histogram(x.astype(float), len(got.counts))
    np.testing.assert_array_equal(got.counts, counts)
    np.testing.assert_allclose(got.edges, edges, atol=1e-6)
    assert (got.sum, got.sum_squares) == pytest.approx((x.sum(), (x * x).sum()), rel=1e-4)


@pytest.mark.parametrize(
    ("values", "finite"),
    [
        ([1, math.nan, math.inf, -math.inf, 3], [1, 3]),
        ([math.nan, math.inf], []),
        ([], []),
        ([7, 7, 7], [7, 7, 7]),
        ([1e30, 1e30], [1e30, 1e30]),
        ([-3e38, 3e38], [-3e38, 3e38]),
    ],
)
def test_a_histogram_holds_the_finite_values_whatever_they_are(through, run, values, finite):
    got = through(summary.histogram, np.array(values, np.float32))
    assert got.counts.sum() == len(finite)
    assert np.isfinite(got.edges).all() and (np.diff(got.edges) > 0).all()
    assert all(got.edges[0] <= np.float32(x) <= got.edges[-1] for x in finite)
    assert strict_rows(run.directory)


def test_a_histogram_takes_less_scratch_memory_than_its_input():
    x = jnp.zeros((1000, 1000), jnp.bfloat16)
    compiled = jax.jit(summary.collect(lambda x: summary.histogram("h", x))).lower(x).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < x.nbytes


def test_a_histogram_s_sums_keep_growing_where_float32_stops(run, stored):
    summary.histogram("h", jnp.tile(jnp.array([-1, 1], jnp.int8), 10_000_001))
    run.record(0)
    got = stored("h")[0]
    assert (got.counts.sum(), got.sum_squares) == (20_000_002, pytest.approx(20_000_002, rel=1e-6))


@pytest.mark.parametrize("parts", [3, 600])
def test_histograms_of_one_step_are_pooled(run, stored, parts):
    rng = np.random.default_rng(0)
    x = rng.normal(rng.normal(size=(parts, 1)), 1, (parts, 12_000 // parts))
    for part in [*x, [], [x.max()], [math.nan]]:
        summary.histogram("h", part)
    run.record(0)
    got, x = stored("h")[0], np.append(x, x.max())
    counts, edges = np.histogram(x, 32)
    np.testing.assert_allclose(got.edges, edges)
    assert (got.counts.sum(), got.sum, got.sum_squares) == pytest.approx((x.size, x.sum(), x @ x), rel=1e-9)
    assert abs(got.counts.cumsum() - counts.cumsum()).max() < x.size / 200


@pytest.mark.parametrize("kind", [summary.scalar, summary.histogram, summary.image, summary.tensor])
@pytest.mark.parametrize("memory", ["device", "pinned_host"])
@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit, jax.vmap], ids=["eager", "jit", "vmap"])
def test_it_works_under_jax_s_strict_settings_and_on_offloaded_arrays(run, stored, kind, memory, wrap):
    place = jnp.zeros(()).sharding.with_memory_kind(memory)
    x = jax.device_put(np.ones((1, 1, 1), jnp.bfloat16), place)

    def emit(x):
        kind("it", x)
        for constant in (1, 2.0, np.float16(6)):
            summary.scalar("mixed", constant)

    with jax.transfer_guard("disallow"), jax.numpy_dtype_promotion("strict"):
        wrap(emit)(x)
        run.record(0)
        values = wrap(summary.collect(emit))(x)[1]
        run.log(values, 1)
        assert float(values["mixed"]) == 3
    assert list(stored("it")) == [0, 1] and stored("mixed") == {0: 3, 1: 3}


def test_what_was_emitted_before_a_run_opened_is_dropped(tmp_path, caplog):
    step = jax.jit(lambda x: summary.scalar("x", x))
    step(100.0)
    with cfgutil.Run(tmp_path, console_secs=None) as run:
        step(1.0)
        cfgutil.Run(console_secs=None).close()
        run.record(0)
    assert cfgutil.read_run(tmp_path).series("x")[0].value == 1 and caplog.messages == []


def test_only_a_histogram_s_bins_leave_the_device():
    _, values = jax.eval_shape(summary.collect(lambda x: summary.histogram("h", x)), jnp.zeros((1000, 1000)))
    assert sum(leaf.size for leaf in jax.tree.leaves(values)) < 100


@pytest.mark.parametrize("shape", [(3, 5), (3, 5, 1), (3, 5, 3), (1, 3, 5, 4)])
def test_an_image_comes_back_and_is_a_png_that_others_open(through, run, shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    np.testing.assert_array_equal(through(summary.image, pixels), pixels.reshape(3, 5, -1))
    (file,) = (run.directory / "media").iterdir()
    with PIL.Image.open(file) as opened:
        np.testing.assert_array_equal(opened, pixels.squeeze())


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16])
def test_float_pixels_near_their_range_are_clipped(through, dtype):
    pixels = np.array([[0, 0.25, 1, 1.05, -0.05, math.nan, math.inf, -math.inf]], dtype)
    assert through(summary.image, pixels).ravel().tolist() == [0, 64, 255, 255, 0, 0, 255, 0]


def test_a_batch_of_images_is_a_grid(through):
    batch = np.arange(1, 6, dtype=np.uint8).reshape(5, 1, 1, 1).repeat(2, axis=2)
    assert through(summary.image, batch)[..., 0].tolist() == [[1, 1, 2, 2, 3, 3], [4, 4, 5, 5, 0, 0]]


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (np.arange(6, dtype=np.int32).reshape(2, 3), np.int32),
        (np.array([1.5, math.nan], jnp.bfloat16), np.float32),
        (np.array(1j, np.complex64), np.complex64),
        (np.zeros((0, 3), bool), bool),
    ],
)
def test_a_tensor_comes_back_whole(through, value, dtype):
    np.testing.assert_array_equal(through(summary.tensor, value), value.astype(dtype), strict=True)


@pytest.mark.parametrize(
    ("kind", "value", "problem"),
    [
        (summary.scalar, np.zeros(3), r"one element, got shape \(3,\)"),
        (summary.scalar, np.complex64(1), "real numbers, got complex64"),
        (summary.histogram, jax.random.key(0), "real numbers, got key"),
        (summary.image, np.zeros(3), "HW, HWC or NHWC"),
        (summary.image, np.zeros((3, 8, 8)), "1, 3 or 4 channels"),
        (summary.image, np.zeros((0, 8, 8, 1)), r"got shape \(0, 8, 8, 1\)"),
        (summary.image, np.zeros((8, 8), np.int32), "uint8; got int32"),
    ],
)
def test_a_wrong_shape_or_dtype_fails_at_trace_time_with_the_name(kind, value, problem):
    with pytest.raises(ValueError, match=f"summary 'layer/x': .*{problem}"):
        jax.eval_shape(lambda x: kind("layer/x", x), value)


@pytest.mark.parametrize("value", ["text", None, {"a": 1}, [[1], [2, 3]], np.zeros(1, "i4,i4")])
def test_what_is_no_array_of_numbers_fails_with_the_name(value):
    with pytest.raises(ValueError, match="summary 'x': expected"):
        summary.tensor("x", value)


def test_swapped_arguments_are_an_error():
    with pytest.raises(ValueError, match="name comes first"):
        summary.scalar(1.0, "loss")


def test_a_list_of_tracers_and_a_constant_can_be_emitted(run, stored):
    @jax.jit
    def step(x):
        summary.tensor("pair", [x, 2 * x])
        summary.scalar("constant", 7)

    for number in range(2):
        step(1.0)
        run.record(number)
    np.testing.assert_equal(stored("pair"), {0: [1, 2], 1: [1, 2]})
    assert stored("constant") == {0: 7, 1: 7}


def test_media_are_safe_from_later_changes_and_donation(run, stored):
    host = np.ones(3)
    _, values = summary.collect(
        lambda: (summary.tensor("host", host), summary.tensor("device", jnp.ones(3)))
    )()
    host[:] = 0
    run.log(values, 0)
    jax.jit(lambda x: x * 0, donate_argnums=0)(jax.tree.leaves(values["device"])[0])
    assert stored("host")[0].tolist() == stored("device")[0].tolist() == [1, 1, 1]


def test_a_collected_scalar_reads_as_its_mean(caplog):
    _, values = jax.vmap(summary.collect(lambda x: summary.scalar("x", x)))(jnp.array([1.0, 4.0]))
    assert float(values["x"]) == np.asarray(values["x"]) == 2.5
    assert cfgutil.format_metric(values["x"]) == "2.500"


def test_a_name_never_steers_a_media_path(run, stored, tmp_path):
    summary.image("../../escape", np.zeros((2, 2)))
    summary.tensor("/etc/escape", np.zeros(2))
    run.record(0)
    assert stored("../../escape")[0].shape == (2, 2, 1)
    assert sorted(file.suffix for file in (tmp_path / "media").iterdir()) == [".npy", ".png"]
    assert not list(tmp_path.rglob("*escape*"))


def test_unrecorded_summaries_give_one_warning_and_stay_out_of_the_next_run(tmp_path, caplog):
    with cfgutil.Run(console_secs=None):
        for _ in range(2500):
            summary.scalar("forgotten", 1.0)
    (warning,) = caplog.messages
    assert "'forgotten'" in warning and "run.record(step)" in warning
    with cfgutil.Run(tmp_path, console_secs=None) as run:
        run.record(0)
    assert cfgutil.read_run(tmp_path).tags == []


def test_ever_new_names_hold_bounded_memory(run, caplog, monkeypatch):
    monkeypatch.setattr(pending, "_MOST_BYTES", 1 << 20)
    for number in range(100):
        summary.tensor(f"t{number}", np.zeros(1 << 18, np.uint8))
    run.record(0)
    run.flush()
    assert cfgutil.read_run(run.directory).tags == ["t0", "t1", "t2", "t3"]
    assert len(caplog.messages) == 1


def test_host_media_need_no_jax_and_the_exit_tells_of_what_was_never_recorded(tmp_path):
    program = f"""
import sys, numpy as np, cfgutil
with cfgutil.Run({str(tmp_path)!r}) as run:
    cfgutil.summary.image("image", np.ones((2, 2)))
    cfgutil.summary.histogram("histogram", np.arange(5))
    with cfgutil.summary.disabled():
        cfgutil.summary.scalar("off", 1)
    run.record(3)
cfgutil.summary.scalar("late", 1)
assert "jax" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert cfgutil.read_run(tmp_path).tags == ["image", "histogram"]
    assert done.stderr.count("never recorded") == 1


@pytest.mark.parametrize("values", [[1], [-1], [-1, 1], [1, 1 - 1e-16]])
def test_a_histogram_at_the_end_of_the_floats_has_finite_edges(run, stored, values):
    summary.histogram("it", np.array(values) * sys.float_info.max)
    run.record(0)
    got = stored("it")[0]
    assert np.isfinite(got.edges).all() and got.counts.sum() == len(values)


@pytest.mark.parametrize(
    ("dtype", "kept"),
    [("int64", "int64"), (">i8", "int64"), ("complex128", "complex128"), ("longdouble", "float64")],
)
def test_a_tensor_from_another_process_or_machine_keeps_its_values(run, stored, dtype, kept):
    summary.tensor("it", pickle.loads(pickle.dumps(np.array([2**40 + 1], dtype))))
    summary.tensor("half", pickle.loads(pickle.dumps(np.array([1.5], jnp.bfloat16))))
    run.record(0)
    assert (stored("it")[0].dtype, stored("it")[0].tolist()) == (kept, [2**40 + 1])
    assert (stored("half")[0].dtype, stored("half")[0].tolist()) == ("float32", [1.5])


@pytest.mark.parametrize("transform", [jax.grad, jax.jacfwd, jax.hessian])
@pytest.mark.parametrize("argument", [3.0, np.float32(3), np.array(3.0)])
def test_a_host_argument_of_an_eager_derivative_can_be_emitted(run, stored, transform, argument):
    def cube(x):
        summary.scalar("scalar", x)
        summary.tensor("tensor", x)
        summary.histogram("histogram", x)
        return x**3

    assert transform(cube)(argument) == transform(lambda x: x**3)(argument)
    run.record(0)
    assert stored("scalar")[0] == stored("tensor")[0] == stored("histogram")[0].sum == 3


LARGE_ON_EVERY_THREAD = """
import os, sys

# JAX has a thread for each core or each device, whichever is more, so here the devices take them all.
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
import cfgutil, jax, jax.numpy as jnp

jax.config.update("jax_num_cpu_devices", 2)
mesh = jax.sharding.Mesh(jax.devices(), "data")

def layer(x, _):
    cfgutil.summary.tensor("x", x)
    return x @ jnp.eye(512) + x.min() + 1, None

with cfgutil.Run(sys.argv[1]) as run:
    start = jax.device_put(jnp.zeros((512, 512)), jax.NamedSharding(mesh, jax.P("data")))
    jax.block_until_ready(jax.jit(lambda x: jax.lax.scan(layer, x, length=3))(start))
    run.record(0)
"""


def test_a_large_summary_does_not_hang_when_the_devices_take_every_thread(tmp_path):
    subprocess.run([sys.executable, "-c", LARGE_ON_EVERY_THREAD, tmp_path], check=True, timeout=120)
    np.testing.assert_equal(cfgutil.read_run(tmp_path).series("x")[0].value, np.full((512, 512), 3))


@pytest.mark.parametrize(("low", "high"), [(0, 255), (-1, 1), (-3e38, 3e38)])
def test_an_image_of_floats_in_another_range_is_scaled_by_that(through, caplog, low, high):
    pixels = np.array([[low, 0.8 * low + 0.2 * high, high, math.nan, math.inf]], np.float32)
    assert through(summary.image, pixels).ravel().tolist() == [0, 51, 255, 0, 255]
    assert caplog.messages == []


@pytest.mark.parametrize(("value", "expected"), [(255, 255), (-1, 0), (math.nan, 0)])
def test_an_image_of_one_value_has_no_range_to_scale_by(through, value, expected):
    assert through(summary.image, np.full((1, 2), value, np.float32)).ravel().tolist() == [expected] * 2


@pytest.mark.parametrize(("mean", "spread"), [(1, 1e-4), (-3000, 1e-2), (0, 1e-6), (1e20, 1e15)])
def test_a_histogram_keeps_a_small_spread_around_a_large_mean(through, mean, spread):
    x = np.random.default_rng(0).normal(mean, spread, 100_000).astype(np.float32)
    got = through(summary.histogram, x)
    deviation = math.sqrt(got.sum_squares / x.size - (got.sum / x.size) ** 2)
    assert deviation == pytest.approx(x.std(dtype=np.float64), rel=1e-3)


@pytest.mark.parametrize(("mean", "spread"), [(1, 1e-4), (1e9, 1), (0, 1e200), (7, 0)])
def test_a_tracker_s_deviation_holds_where_float64_squares_do_not(tmp_path, mean, spread):
    with cfgutil.Run(tmp_path, trackers=["csv"], console_secs=None) as run:
        summary.histogram("h", np.random.default_rng(0).normal(mean, spread, 100_000))
        run.record(0)
    (file,) = tmp_path.rglob("*.csv")
    (row,) = csv.DictReader(file.read_text().splitlines())
    assert float(row["h.std"]) == pytest.approx(spread, rel=0.01)
