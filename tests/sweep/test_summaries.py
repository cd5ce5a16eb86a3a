"""Summaries belong to the trial that emitted them."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import cfgutil
from cfgutil import summary, sweep
from tests.sweep.trainers import Train

pytestmark = pytest.mark.slow

POINTS = sweep.combine(seed=[1, 2])


def side_by_side(emit, directory):
    """Both trials emit before either records, and both record before either ends."""
    barrier = threading.Barrier(2, timeout=60)

    def train(config, run):
        barrier.wait()
        emit(config.seed, run)
        barrier.wait()
        try:
            run.record(0)
        finally:
            barrier.wait()

    with ThreadPoolExecutor(2) as executor:
        return sweep.run(train, Train, POINTS, directory, executor=executor)


def recorded(directory):
    return [[point.value for point in run.series("x")] for run in cfgutil.list_runs(directory)]


def test_trials_on_two_threads_record_their_own(tmp_path):
    side_by_side(lambda seed, run: summary.scalar("x", seed), tmp_path)
    assert recorded(tmp_path) == [[1], [2]]


def test_collected_summaries_of_compiled_code_stay_apart(tmp_path):
    import jax

    step = jax.jit(summary.collect(lambda x: summary.scalar("x", x)))
    results = side_by_side(lambda seed, run: run.log(step(seed)[1], 0), tmp_path)
    assert [result.status for result in results] == ["finished"] * 2
    assert recorded(tmp_path) == [[1], [2]]


def test_callbacks_that_could_be_either_trials_make_record_raise(tmp_path):
    import jax

    step = jax.jit(lambda x: summary.scalar("x", x))
    for result in side_by_side(lambda seed, run: step(seed), tmp_path):
        assert "the summary 'x' was emitted where there is no telling for which trial" in result.error
    assert [run.tags for run in cfgutil.list_runs(tmp_path)] == [[], []]


def test_a_lone_trial_owns_its_callbacks_and_threads_and_leaves_none_to_the_next(tmp_path):
    import jax

    step = jax.jit(lambda x: summary.scalar("x", x))

    def train(config, run):
        step(config.seed)
        with ThreadPoolExecutor() as helper:
            helper.submit(summary.scalar, "x", 3 * config.seed).result()
            helper.submit(run.record, 0).result()
        step(100)

    sweep.run(train, Train, POINTS, tmp_path)
    assert recorded(tmp_path) == [[2], [4]]
