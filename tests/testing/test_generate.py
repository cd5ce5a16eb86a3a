"""Generated tests that stay in this process."""

import asyncio
import enum
import inspect
import os
import subprocess
import sys
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from absl.testing import absltest

from cfgutil import testing
from cfgutil.testing import NamedDistribution, NamedObject, combine, generate

here = NamedDistribution("here", os.getpid)
two_hosts = NamedDistribution("two_hosts", os.getpid, num_workers=2)


def names(cls):
    return unittest.TestLoader().getTestCaseNames(cls)


def run(cls):
    return unittest.TestLoader().loadTestsFromTestCase(cls).run(unittest.TestResult())


def ids(points):
    def test(**values): ...

    [mark] = generate(points)(test).pytestmark
    return mark.kwargs["ids"]


@pytest.mark.slow
def test_importing_loads_no_heavy_package_and_not_the_run_side():
    code = "import sys, cfgutil.testing; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"jax", "numpy", "pytest", "absl", "rich", "cfgutil._run", "cfgutil.sweep"} & set(loaded)


@generate(combine(size=[1, 2], named=NamedObject("pair", (1, 2)), pid=here))
def test_a_function_gets_its_point_beside_its_fixtures(size, tmp_path, named, pid, request):
    assert request.node.name.endswith(f"[size={size}-named=pair-pid=here]")
    assert (named, pid, tmp_path.is_dir()) == ((1, 2), os.getpid(), True)
    assert testing.in_main_process()


@generate(combine(a=[1, 2]))
@pytest.mark.parametrize("c", [5])
@generate(combine(b=[3, 4]))
def test_decorators_stack(a, b, c, request):
    assert f"a={a}-b={b}" in request.node.name
    assert c == 5


@generate([{"a": 1}])
@mock.patch("os.getlogin", return_value="me")
def test_a_patched_function_gets_its_mock(getlogin, a):
    assert (os.getlogin(), getlogin.call_count, a) == ("me", 1, 1)


@generate(combine(a=[1, 2]))
class TestAPlainClass:
    test_data = (1, 2)

    @generate(combine(b=[3]))
    def test_gets_points_and_fixtures(self, a, b, tmp_path, request):
        assert request.node.name == f"test_gets_points_and_fixtures_b_{b}_a_{a}"
        assert a in self.test_data
        assert tmp_path.is_dir()


@pytest.mark.slow
@generate([{"wrap": testing.jit, "traces": 1}, {"wrap": testing.no_jit, "traces": 2}])
def test_jit_compiles_and_no_jit_does_not(wrap, traces):
    import jax.numpy as jnp

    calls = []

    @wrap(static_argnums=1)
    def scale(x, factor):
        calls.append(factor)
        return x * factor

    assert [scale(jnp.ones(()), 3) for _ in range(2)] == [3, 3]
    assert len(calls) == traces


@pytest.mark.parametrize("base", [unittest.TestCase, absltest.TestCase])
def test_a_method_becomes_one_test_a_point(base):
    class Case(base):
        @generate(combine(lr=[0.1, -1], wrap=testing.no_jit))
        def test_step(self, lr, wrap):
            self.assertGreater(lr, 0)

    assert names(Case) == ["test_step_lr_0_1_wrap_no_jit", "test_step_lr_minus_1_wrap_no_jit"]
    [(failed, _)] = run(Case).failures
    assert failed.id().endswith("Case.test_step_lr_minus_1_wrap_no_jit")


def test_a_class_expands_inherited_tests_and_leaves_its_base_alone():
    seen = []

    class Mixin:
        def test_old(self, x):
            seen.append(("old", x))

    @generate(combine(x=[1, 2]))
    class Case(Mixin, unittest.TestCase):
        def test_new(self, x):
            seen.append(("new", x))

    assert run(Case).wasSuccessful()
    assert seen == [("new", 1), ("new", 2), ("old", 1), ("old", 2)]
    assert [name for name in vars(Mixin) if name.startswith("test")] == ["test_old"]


def test_marks_above_and_below_reach_every_method():
    class Case(unittest.TestCase):
        @unittest.expectedFailure
        @generate(combine(x=[1, 2]))
        def test_above(self, x):
            self.fail()

        @generate(combine(x=[1, 2]))
        @unittest.skip("not today")
        def test_below(self, x):
            self.fail()

    result = run(Case)
    assert (len(result.expectedFailures), len(result.skipped), result.wasSuccessful()) == (2, 2, True)


def test_a_wrapper_above_a_generated_method_is_told_to_move():
    class Case(unittest.TestCase):
        @mock.patch("os.getlogin")
        @generate([{"x": 1}])
        def test_it(self, getlogin, x): ...

    [(_, error)] = run(Case).errors
    assert "put @generate above" in error


def test_a_coroutine_is_awaited():
    class Case(unittest.IsolatedAsyncioTestCase):
        @generate(combine(x=[0, 1]))
        async def test_it(self, x):
            await asyncio.sleep(0)
            self.assertTrue(x)

    assert len(run(Case).failures) == 1


def test_a_generated_name_never_replaces_another_test():
    with pytest.raises(ValueError, match="test_it_x_1 exists already"):

        @generate([{"x": 1}])
        class Case:
            def test_it(self, x): ...
            def test_it_x_1(self, x): ...


@pytest.mark.parametrize(
    ("value", "label"),
    [
        (1e-5, "1e-05"),
        (None, "None"),
        ((2, "a", ()), "2,a,empty"),
        ({"a": [1]}, "a:1"),
        (enum.Enum("Mode", "fast").fast, "fast"),
        (Path("/somewhere/data.npy"), "data.npy"),
        (np.dtype("float16"), "float16"),
        (np.float32(0.5), "0.5"),
        (np.eye(2), "ndarray"),
        (lambda: None, "lambda"),
        (object(), "object"),
        ("x" * 100, "x" * 60),
    ],
)
def test_ids_are_readable_and_hold_no_address(value, label):
    assert ids([{"v": value}]) == [f"v={label}"]


@pytest.mark.slow
def test_ids_name_jax_dtypes_and_functions():
    import jax
    import jax.numpy as jnp

    assert ids([{"v": jnp.bfloat16}, {"v": jax.nn.gelu}]) == ["v=bfloat16", "v=gelu"]


def test_ids_that_repeat_are_numbered():
    assert ids([{"v": 1}, {"v": "1"}, {"v": "1_0"}, {}]) == ["v=1_0_0", "v=1_1", "v=1_0_1", "default"]


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([], "no points"),
        ([{"a": 1, "typo": 2}], "<lambda>: the points set typo, which the test does not take"),
        ([{"a": 1}, {"b": 2}], "the point b=2 does not set a as others do"),
        (
            [{"a": two_hosts, "num_workers": 3}],
            "num_workers=3 contradicts two_hosts, which has num_workers=2",
        ),
        ([{"a": here, "num_workers": 2}], "num_workers=2 contradicts here"),
        ([{"a": here, "has_chief": True}], "has_chief=True contradicts"),
        ([{"a": here, "required_gpus": 1}], "required_gpus=1 contradicts"),
        ([{"a": here, "required_tpus": 1}], "required_tpus=1 contradicts"),
        ([{"a": two_hosts, "b": NamedDistribution("three", int, num_workers=3)}], "contradict each other"),
        ([{"num_workers": 0}], "num_workers must be at least 1, got 0"),
    ],
)
def test_points_that_do_not_fit_are_refused_at_once(points, message):
    with pytest.raises(ValueError, match=message):
        generate(points)(lambda a, b=None: None)


def test_a_key_that_a_method_does_not_take_is_refused_at_once():
    with pytest.raises(ValueError, match=r"Case\.test_it: the points set x"):

        class Case(unittest.TestCase):
            @generate([{"x": 1}])
            def test_it(self): ...


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: NamedObject(len, "len"), "is its name"),
        (lambda: NamedDistribution("mesh", [1]), "make must be a function"),
        (lambda: NamedDistribution("mesh", int, cpu_devices="4"), "cpu_devices must be an int"),
        (lambda: NamedDistribution("mesh", int, has_chief=2), "True or False"),
        (lambda: generate([{}])(staticmethod(len)), "decorates a function, a method or a class"),
    ],
)
def test_arguments_of_the_wrong_kind_are_refused(mistake, message):
    with pytest.raises(TypeError, match=message):
        mistake()


def test_needs_are_passed_only_to_tests_that_name_them():
    seen = []

    class Case(unittest.TestCase):
        @generate([{"num_workers": 1, "required_gpus": 0}, {"has_chief": False}])
        def test_a(self, num_workers, **others):
            seen.append((num_workers, others))

        @generate([{"pid": here, "num_workers": 1}])
        def test_b(self, pid, has_chief):
            seen.append(has_chief)

    assert run(Case).wasSuccessful()
    assert seen == [(1, {}), (1, {}), False]


def test_a_fixture_may_share_the_name_of_a_need_that_no_point_states():
    @generate([{"a": 1}])
    def test(a, num_workers): ...

    assert "num_workers" in inspect.signature(test).parameters


def skip_reasons(point):
    class Case(unittest.TestCase):
        @generate([point])
        def test_it(self, mesh=None):
            self.fail()

    return [reason for _, reason in run(Case).skipped]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("point", "reason"),
    [
        ({"required_gpus": 1}, "needs 1 GPU, found 0"),
        ({"required_tpus": 8}, "needs 8 TPUs, found 0"),
        ({"required_gpus": 2, "num_workers": 2}, "needs 4 GPUs (2 for each of 2 processes), found 0"),
        ({"mesh": NamedDistribution("big", lambda: 1 / 0, required_gpus=8)}, "needs 8 GPUs, found 0"),
    ],
)
def test_too_little_hardware_skips_and_says_how_much(point, reason):
    assert skip_reasons(point) == [reason]


@pytest.mark.slow
def test_enough_accelerators_let_the_test_run_unless_processes_would_share_tpus(monkeypatch):
    import jax

    monkeypatch.setattr(jax, "local_devices", lambda backend: [backend] * 2)
    assert skip_reasons({"required_gpus": 2}) == []
    assert skip_reasons({"required_gpus": 3}) == ["needs 3 GPUs, found 2"]
    assert "belong to one process" in skip_reasons({"required_tpus": 1, "num_workers": 2})[0]


def test_a_class_that_workers_cannot_import_is_refused():
    class Case(unittest.TestCase):
        @generate([{"num_workers": 2}])
        def test_it(self): ...

    [(_, error)] = run(Case).errors
    assert "define it as a TestCase at the top level of a file" in error


def test_env_keeps_attributes_in_the_main_process():
    testing.env().answer = 42
    assert testing.env().answer == 42
    del testing.env().answer
    with pytest.raises(AttributeError, match="no attribute 'answer'"):
        _ = testing.env().answer
