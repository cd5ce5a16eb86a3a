"""Each transform, with and without `collect`: values against those worked out by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import cfgutil
from cfgutil import summary, testing
from tests.run.stored import reader

pytestmark = pytest.mark.slow

XS = np.array([1.0, 2.0, 3.0, 6.0], np.float32)


def silent(x):
    return jnp.sin(x)


def model(x):
    summary.scalar("double", 2 * jnp.mean(x))
    summary.tensor("input", x)
    return jnp.sin(x)


def plain(f):
    return lambda x: (f(x), {})


# Each takes a function that returns (result, summaries), and gives one of that form over all of XS.
def eager(f):
    return f


def grad(f):
    def loss(x):
        y, values = f(x)
        return y.sum(), values

    return jax.grad(loss, has_aux=True)


def scan(f):
    return lambda xs: lax.scan(lambda carry, x: (carry, f(x)), 0, xs)[1]


def cond(f):
    return lambda xs: lax.cond(xs[0] > 0, f, lambda x: f(-x), xs)


def whole(xs):
    return xs


def last(xs):
    return xs[-1]


def in_pairs(f):
    return lambda xs: f(xs.reshape(2, 2))


TRANSFORMS = {
    "eager": (eager, whole),
    "jit": (jax.jit, whole),
    "jit-jit": (lambda f: jax.jit(jax.jit(f)), whole),
    "grad": (grad, whole),
    "vmap": (jax.vmap, last),
    "scan": (scan, last),
    "cond": (cond, whole),
    "remat": (jax.checkpoint, whole),
    "jit-vmap": (lambda f: jax.jit(jax.vmap(f)), last),
    "grad-vmap-jit": (lambda f: grad(jax.vmap(jax.jit(f))), last),
    "scan-vmap": (lambda f: in_pairs(scan(jax.vmap(f))), last),
    "vmap-scan": (lambda f: in_pairs(jax.vmap(scan(f))), last),
    "jit-grad-scan-remat": (lambda f: jax.jit(grad(scan(jax.checkpoint(f)))), last),
}
each_transform = pytest.mark.parametrize(("transform", "kept"), TRANSFORMS.values(), ids=TRANSFORMS)


def check(transform, kept, wrap, run, stored, place=jnp.asarray):
    step_fn = transform(wrap(model))
    for step in (1, 2, 3):
        xs = place(XS * step)
        result, values = step_fn(xs)
        run.log(values, step) if values else run.record(step)
        np.testing.assert_array_equal(result, transform(plain(silent))(xs)[0])
    assert stored("double") == {1: 6.0, 2: 12.0, 3: 18.0}
    np.testing.assert_equal(stored("input"), {step: kept(XS * step) for step in (1, 2, 3)})


@each_transform
def test_callbacks_record_each_step_and_change_no_result(transform, kept, run, stored):
    check(transform, kept, plain, run, stored)


@each_transform
def test_collected_values_are_the_same_and_need_no_callback(transform, kept, run, stored):
    check(transform, kept, summary.collect, run, stored)
    assert "callback" not in str(jax.make_jaxpr(transform(summary.collect(model)))(XS))
    assert "callback" in str(jax.make_jaxpr(transform(plain(model)))(XS))


@each_transform
def test_a_transform_inside_collect_is_an_error_that_says_what_to_write(transform, kept):
    step = jax.jit(summary.collect(transform(plain(model))))
    if transform is not eager:
        with pytest.raises(ValueError, match=r"(?s)summary 'double': it is under a transform.*summary.emit"):
            step.trace(XS)


@pytest.mark.parametrize("transform", [jax.jit, scan])
def test_it_is_an_error_too_if_jax_has_traced_the_inner_transform_before(transform, run):
    inner = transform(plain(model))
    inner(XS)
    run.record(0)
    with pytest.raises(ValueError, match="under a transform"):
        jax.jit(summary.collect(inner)).trace(XS)


def branch(x):
    summary.scalar("x", x)


@pytest.mark.parametrize("emit", [branch, jax.jit(branch), lambda x: summary.scalar("x", 1.0)])
@pytest.mark.parametrize("wrap", [eager, jax.jit])
def test_a_branch_that_only_some_of_a_batch_take_is_an_error(emit, wrap):
    step = jax.vmap(wrap(lambda x: lax.cond(x > 0, emit, lambda x: None, x)))
    with pytest.raises(ValueError, match="summary 'x': it is in a branch of a cond under vmap"):
        jax.jit(step).trace(jnp.array([1.0, 3.0, -10.0]))


def test_a_loop_that_some_of_a_batch_leave_early_is_an_error():
    with pytest.raises(ValueError, match="summary 'x': it is in a while_loop under vmap"):
        jax.vmap(lambda x: lax.while_loop(lambda x: x < 5, lambda x: branch(x) or x + 1, x))(XS)


def test_a_branch_that_the_whole_batch_takes_emits_for_each_element(run, stored):
    jax.jit(lambda taken: jax.vmap(lambda x: lax.cond(taken, branch, lambda x: None, x))(XS))(True)
    run.record(0)
    lax.cond(True, jax.vmap(branch), lambda x: None, 2 * XS)
    run.record(1)
    assert stored("x") == {0: 3, 1: 6}


def test_collected_branches_under_vmap_give_what_each_element_chose():
    def other(x):
        summary.scalar("y", x)
        summary.scalar("x", 0.0)

    def taken(x):
        summary.scalar("x", x)
        summary.scalar("y", 0.0)

    step = jax.vmap(lambda x: lax.cond(x > 0, summary.collect(taken), summary.collect(other), x))
    values = step(jnp.array([1.0, 5.0, -9.0]))[1]
    assert (float(values["x"]), float(values["y"])) == (2, -3)


@pytest.mark.parametrize("wrap", [plain, summary.collect])
@pytest.mark.parametrize("transform", [jax.vmap, scan])
def test_the_histograms_of_a_batch_or_a_scan_are_pooled(run, stored, wrap, transform):
    def each(x):
        summary.histogram("h", x)
        summary.histogram("constant", np.ones(2))

    values = jax.jit(transform(wrap(each)))(np.arange(12.0).reshape(3, 4))[1]
    run.log(values, 0) if values else run.record(0)
    got = stored("h")[0]
    assert (got.counts.sum(), got.edges[0], got.edges[-1], got.sum) == (12, 0, 11, 66)
    assert stored("constant")[0].counts.sum() == 6


def test_emit_passes_inner_summaries_to_the_enclosing_collect(run, stored):
    def layers(xs):
        ys, values = scan(summary.collect(model))(xs)
        summary.emit(values)
        summary.scalar("double", 16.0)
        return ys

    step = jax.jit(summary.collect(layers))
    run.log(step(XS)[1], 0)
    assert stored("double") == {0: (2 + 4 + 6 + 12 + 16) / 5}
    assert stored("input") == {0: 6.0}
    assert "callback" not in str(jax.make_jaxpr(step)(XS))


def test_emit_with_no_enclosing_collect_is_recorded(run, stored):
    jax.jit(lambda xs: summary.emit({"plain": xs[0], **jax.vmap(summary.collect(model))(xs)[1]}))(XS)
    run.record(4)
    assert (stored("double"), stored("plain"), stored("input")) == ({4: 6.0}, {4: 1.0}, {4: 6.0})


def test_emit_refuses_what_is_no_dict():
    with pytest.raises(TypeError, match="dict of summaries"):
        summary.emit(summary.collect(silent)(XS))


def test_only_the_branch_that_is_taken_emits(run, stored):
    step = jax.jit(
        lambda x: lax.cond(x > 0, lambda: summary.scalar("up", x), lambda: summary.scalar("down", x))
    )
    for number, x in enumerate([2.0, -3.0]):
        step(x)
        run.record(number)
    assert (stored("up"), stored("down")) == ({0: 2.0}, {1: -3.0})


def test_the_last_in_the_program_is_kept_even_if_it_is_ready_first(run, stored):
    @jax.jit
    def step(x):
        summary.tensor("t", jnp.linalg.inv(jnp.eye(300) * x)[0, 0])
        summary.tensor("t", x)

    step(4.0)
    run.record(0)
    assert stored("t") == {0: 4.0}


def test_a_batch_of_nothing_emits_nothing(run):
    jax.jit(jax.vmap(model))(XS[:0])
    run.record(0)
    run.flush()
    assert cfgutil.read_run(run.directory).tags == []


def test_remat_does_not_count_a_scalar_twice(run, stored):
    def loss(x):
        summary.scalar("double", 0.0)
        return jax.checkpoint(model)(x)

    jax.jit(jax.grad(loss))(3.0)
    run.record(0)
    assert stored("double") == {0: 3.0}


def test_a_summary_with_no_finite_gradient_leaves_gradients_alone():
    def loss(x):
        summary.scalar("root", jnp.sqrt(x))
        summary.histogram("log", jnp.log(x))
        return 3 * x

    assert jax.grad(summary.collect(loss), has_aux=True)(0.0)[0] == 3.0


def test_record_waits_for_a_step_that_is_still_running(run, stored):
    @jax.jit
    def slow(x):
        x = lax.fori_loop(0, 30, lambda _, y: y @ y, x)
        summary.scalar("trace", jnp.trace(x))
        return x

    for step in range(2):
        slow(jnp.eye(400))
        run.record(step)
    assert stored("trace") == {0: 400.0, 1: 400.0}


@pytest.mark.parametrize("wrap", [plain, summary.collect])
def test_a_step_is_traced_once(wrap, run):
    traces = []
    step = jax.jit(wrap(lambda x: traces.append(x) or model(x)))
    for number in range(3):
        run.log(step(XS)[1], number)
        run.record(number)
    assert len(traces) == 1


def test_collect_keeps_the_arguments_of_its_function():
    def scale(x, *, times):
        return model(x) * times

    assert set(jax.jit(summary.collect(scale), static_argnames="times")(XS, times=2)[1]) == {
        "double",
        "input",
    }


def test_an_exception_ends_the_collect(run, stored):
    with pytest.raises(ZeroDivisionError):
        summary.collect(lambda: 1 / 0)()
    summary.scalar("after", 1)
    run.record(0)
    assert stored("after") == {0: 1}


def test_disabled_code_holds_no_summaries_however_it_was_first_traced(run, stored):
    step = jax.jit(scan(plain(jax.jit(model))))
    for number in range(4):
        if number % 2:
            with summary.disabled():
                step(XS)
                assert "callback" not in str(jax.make_jaxpr(step)(XS))
                assert summary.collect(model)(XS)[1] == {}
        else:
            step(XS)
        run.record(number)
    assert stored("double") == {0: 6.0, 2: 6.0}


def mesh_of(axis_type):
    return jax.make_mesh((4,), ("data",), axis_types=(axis_type,))


@testing.generate([{"devices": testing.NamedDistribution("four_devices", jax.devices, cpu_devices=4)}])
def test_several_devices(devices, tmp_path):
    for axis_type in (jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit):
        mesh = mesh_of(axis_type)
        rows = jax.NamedSharding(mesh, jax.P("data"))

        def shard_map(f, mesh=mesh):
            return jax.shard_map(f, mesh=mesh, in_specs=jax.P("data"), out_specs=jax.P("data"))

        cases = [
            (jax.jit, whole),
            (shard_map, lambda xs: xs[-1:]),
            (lambda f: jax.jit(shard_map(f)), lambda xs: xs[-1:]),
            (lambda f: jax.jit(grad(shard_map(f))), lambda xs: xs[-1:]),
        ]
        for number, (transform, kept) in enumerate(cases):
            for wrap in (plain, summary.collect):
                folder = tmp_path / f"{axis_type.name}-{number}-{wrap.__name__}"
                with jax.set_mesh(mesh), cfgutil.Run(folder, console_secs=None) as run:
                    check(transform, kept, wrap, run, reader(run), lambda xs, to=rows: jax.device_put(xs, to))
        check_sharded_media(mesh, tmp_path / axis_type.name)


def check_sharded_media(mesh, folder):
    def media(x):
        summary.histogram("histogram", x)
        summary.image("image", x)

    pixels = np.arange(64, dtype=np.float32).reshape(8, 8) / 255
    x = jax.device_put(pixels, jax.NamedSharding(mesh, jax.P(None, "data")))
    with cfgutil.Run(folder, console_secs=None) as run:
        media(x)
        run.record(0)
        jax.jit(media)(x)
        run.record(1)
        with jax.set_mesh(mesh):
            run.log(jax.jit(summary.collect(media))(x)[1], 2)
            media(x)
            run.record(3)
        for step in range(4):
            assert reader(run)("histogram")[step].counts.tolist() == [2] * 32
            assert reader(run)("image")[step].ravel().tolist() == list(range(64))


def batched_and_not(wrap):
    def each(x):
        summary.scalar("x", x)
        summary.scalar("x", 0.0)

    return lambda xs: jax.vmap(wrap(each))(xs)[1]


def varying_and_not_in_a_scan(wrap):
    def layer(x):
        summary.scalar("x", x)
        summary.scalar("x", jnp.float32(0))
        return 2 * x

    return lambda xs: grad(scan(wrap(layer)))(xs)[1]


@pytest.mark.parametrize("program", [batched_and_not, varying_and_not_in_a_scan])
def test_collect_counts_a_constant_as_often_as_a_python_loop_does(program):
    assert float(jax.jit(program(summary.collect))(XS)["x"]) == 1.5


def test_so_does_a_callback_under_vmap(run, stored):
    jax.jit(batched_and_not(plain))(XS)
    run.record(0)
    assert stored("x") == {0: 1.5}
