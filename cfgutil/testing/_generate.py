"""Turning a test and its points into one test a point.

A function is parametrised for pytest. A method becomes one method a point, which every runner can find,
in a mixin too.
"""

import functools
import inspect
import sys
import unittest
import weakref
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, cast

from cfgutil._points import Point, Points, read_points, times
from cfgutil.testing._case import Case, cases
from cfgutil.testing._env import in_main_process
from cfgutil.testing._ids import method_suffixes

Test = Callable[..., Any]
Target = TypeVar("Target", bound=Test)

# What each generated test was made from, so that a second `generate` multiplies the points.
_origins: "weakref.WeakKeyDictionary[Any, tuple[Test, list[Point]]]" = weakref.WeakKeyDictionary()
_CASE = "cfgutil_case"
_REQUEST = "_cfgutil_request"


def generate(points: Points) -> Callable[[Target], Target]:
    """Decorate a test function, a method or a class, to make one test for each point.

    >>> import unittest
    >>> class SumTest(unittest.TestCase):
    ...     @generate([{"size": 1}, {"size": 8}])
    ...     def test_ones(self, size):
    ...         self.assertEqual(sum([1] * size), size)
    >>> unittest.TestLoader().getTestCaseNames(SumTest)
    ['test_ones_size_1', 'test_ones_size_8']
    """
    given = read_points(points)
    if not given:
        raise ValueError("generate was given no points, so the test would never run; is an axis empty?")

    def decorate(target: Target) -> Target:
        if isinstance(target, type):
            _expand_class(target, given)
            return target
        test, all_points = _multiplied(target, given)
        scope = test.__qualname__.rpartition(".")[0]
        in_class = scope and not scope.endswith("<locals>")
        generated = _Methods(test, all_points) if in_class else _parametrised(test, all_points)
        _origins[generated] = (test, all_points)
        return cast(Target, generated)

    return decorate


def _multiplied(target: Any, points: list[Point]) -> tuple[Test, list[Point]]:
    if not (inspect.isfunction(target) or isinstance(target, _Methods)):
        raise TypeError(f"generate decorates a function, a method or a class, got {type(target).__name__}")
    if target not in _origins:
        return target, points
    test, earlier = _origins[target]
    return _with_marks(test, target), times(points, earlier)


def _with_marks(test: Test, generated: Any) -> Test:
    """Return `test` with what other decorators have noted on a test that was generated from it."""
    marked = _wrap(test, test)
    vars(marked).update({key: value for key, value in vars(generated).items() if key != "__signature__"})
    marks = vars(marked).get("pytestmark")
    if marks:
        vars(marked)["pytestmark"] = [mark for mark in marks if not _is_our_mark(mark)]
    return marked


def _is_our_mark(mark: Any) -> bool:
    return bool(mark.name == "parametrize" and mark.args[:1] == (_CASE,))


def _parametrised(test: Test, points: list[Point]) -> Test:
    import pytest

    all_cases = cases(test, points)
    signature = _signature_without(test, all_cases)
    takes_request = "request" in signature.parameters

    def call(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        case = kwargs.pop(_CASE)
        request = kwargs["request"] if takes_request else kwargs.pop("request")
        return _run(test, case, args, kwargs, request)

    added = [_CASE] if takes_request else [_CASE, "request"]
    parameters = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in added]
    extended = signature.replace(parameters=[*signature.parameters.values(), *parameters])
    wrapper = _wrap(test, call, extended)
    return pytest.mark.parametrize(_CASE, all_cases, ids=[case.id for case in all_cases])(wrapper)


class _Methods:
    """A placeholder for a decorated method. Once the class exists, it puts in one method for each point."""

    def __init__(self, test: Test, points: list[Point]) -> None:
        functools.update_wrapper(self, test)
        # Check the points now. Python 3.11 would hide an error in `__set_name__` behind a RuntimeError.
        cases(test, points)

    def __set_name__(self, owner: type, name: str) -> None:
        test, points = _origins[self]
        _expand_method(owner, name, _with_marks(test, self), points)

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(
            f"{vars(self)['__qualname__']}: put @generate above the decorators that wrap the test"
        )


def _expand_class(owner: type, points: list[Point]) -> None:
    members = {name: inspect.getattr_static(owner, name) for name in dir(owner) if name.startswith("test")}
    for name, member in members.items():
        if inspect.isfunction(member):
            test, all_points = _multiplied(member, points)
            _expand_method(owner, name, test, all_points, shown=points)


def _expand_method(
    owner: type, name: str, test: Test, points: list[Point], shown: list[Point] | None = None
) -> None:
    """Replace the method `name` with one for each point.

    `shown` is the part of each point to add to the name, if an earlier `generate` has added the rest.
    """
    all_cases = cases(test, points)
    suffixes = method_suffixes(shown or points)
    signature = _signature_without(test, all_cases)
    for point, case, suffix in zip(points, all_cases, suffixes, strict=True):
        method = _method(test, case, signature)
        method.__name__ = f"{name}_{suffix}"
        method.__qualname__ = f"{owner.__qualname__}.{method.__name__}"
        if method.__name__ in vars(owner):
            raise ValueError(f"{method.__qualname__} exists already; rename it or the generated test")
        setattr(owner, method.__name__, method)
        _origins[method] = (test, [point])
    if name in vars(owner):
        delattr(owner, name)
    if hasattr(owner, name):
        setattr(owner, name, None)  # This hides the inherited method from test runners.
    if any(case.needs.workers for case in all_cases):
        _ask_for_request(owner)


def _method(test: Test, case: Case, signature: inspect.Signature) -> Test:
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        return _run(test, case, (self, *args), kwargs, getattr(self, _REQUEST, None))

    return _wrap(test, call, signature)


def _ask_for_request(owner: type) -> None:
    """Have pytest, if it runs, leave its `request` on each instance. A TestCase can take no fixtures."""
    pytest = sys.modules.get("pytest")
    if pytest is None:
        return

    def keep_request(self: Any, request: Any) -> None:
        setattr(request.instance, _REQUEST, request)

    owner._cfgutil_keep_request = pytest.fixture(autouse=True)(keep_request)  # type: ignore[attr-defined]


def _signature_without(test: Test, all_cases: list[Case]) -> inspect.Signature:
    """Return the parameters that are left for fixtures."""
    taken = {key for case in all_cases for key in case.values}
    signature = inspect.signature(test)
    left = [p for p in signature.parameters.values() if p.name not in taken and p.kind is not p.VAR_KEYWORD]
    return signature.replace(parameters=left)


def _wrap(test: Test, call: Test, signature: inspect.Signature | None = None) -> Test:
    """Return a new function that runs `call`, and that a runner takes for `test`."""

    def plain(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        return call(*args, **kwargs)

    async def awaiting(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        pending = call(*args, **kwargs)
        return None if pending is None else await pending

    wrapper = functools.wraps(test)(awaiting if inspect.iscoroutinefunction(test) else plain)
    vars(wrapper)["__signature__"] = signature or inspect.signature(test)
    return wrapper


def _run(test: Test, case: Case, args: tuple[Any, ...], kwargs: dict[str, Any], request: Any) -> Any:
    __tracebackhide__ = True
    if in_main_process():
        shortage = case.needs.shortage()
        if shortage:
            raise unittest.SkipTest(shortage)
        if case.needs.workers:
            from cfgutil.testing import _launch, _runners

            runner = _runners.Pytest(request) if request else _runners.Unittest(args[0])
            return _launch.run_in_workers(runner, case.needs)
    return test(*args, **kwargs, **case.arguments())
