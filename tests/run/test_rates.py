"""`Run(rates=...)`: with a clock that the test sets, and against the real one."""

import time

import pytest

import cfgutil
from tests.run.stored import pairs, strict_rows

pytestmark = pytest.mark.slow


@pytest.fixture
def rates_of(tmp_path, monkeypatch):
    """Logs each `(time, step)` or `(time, step, name)`, and gives the points of a rate of 100 a step."""
    now = [0.0]
    monkeypatch.setattr(time, "time", lambda: now[0])

    def play(*calls):
        with cfgutil.Run(tmp_path, rates={"tokens/s": 100}, console_secs=None) as run:
            for now[0], step, *name in calls:
                run.log({name[0] if name else "loss": 1.0}, step)
                run.flush()
        return pairs(tmp_path, "tokens/s") if "tokens/s" in cfgutil.read_run(tmp_path).tags else []

    return play


def test_a_rate_comes_once_a_second_without_the_first_step_and_joins_that_row(rates_of, tmp_path):
    calls = [(60 + step / 4, step) for step in range(9)]
    assert rates_of(*calls) == [(4, 400), (8, 400)]
    assert len(strict_rows(tmp_path)) == 9


def test_the_close_logs_a_rate_that_is_not_of_a_short_last_lap_alone(rates_of):
    assert rates_of((0, 0), (1, 10), (1.25, 20)) == [(10, 1000), (20, 1600)]


def test_a_run_of_under_a_second_has_a_rate_and_one_of_a_single_step_has_none(rates_of):
    assert rates_of((0, 0), (5, 0)) == []
    assert rates_of((10, 1), (10.25, 2)) == [(2, 400)]


def test_what_is_logged_before_training_does_not_let_the_compilation_in(rates_of):
    assert rates_of((0, 0, "eval/loss"), (60, 1), (61, 3)) == [(3, 200)]


def test_an_evaluation_counts_as_time_unless_it_is_the_last_thing(rates_of):
    assert rates_of((0, 0), (1, 4), (4, 4, "eval"), (5, 8), (50, 8, "eval")) == [(4, 400), (8, 100)]


def test_a_late_evaluation_of_an_earlier_step_changes_nothing(rates_of):
    calls = [(0, 10), (0.25, 11), (0.3, 2, "eval"), (0.5, 12), (0.6, 3, "eval"), (1, 14)]
    assert rates_of(*calls) == [(14, 400)]


def test_training_that_goes_back_to_a_checkpoint_is_measured_from_there(rates_of):
    assert rates_of((0, 100), (1, 104), (30, 50), (31, 51), (32, 53)) == [(53, 200), (104, 400)]


def test_a_clock_that_is_set_back_does_not_end_the_rates(rates_of):
    assert rates_of((3600, 0), (3601, 4), (2, 5), (3, 7)) == [(4, 400), (7, 200)]


def test_a_metric_wins_over_a_rate_of_its_name(rates_of, caplog):
    assert rates_of(*((step, step, "tokens/s") for step in range(3))) == [(0, 1), (1, 1), (2, 1)]
    assert caplog.messages == ["Skipping the rate 'tokens/s': a metric of that name is logged too"]


@pytest.mark.parametrize("rates", [["tokens/s"], {"a": "5"}, {"a": None}, {"a": -1}, {"a": float("nan")}])
def test_a_bad_amount_is_an_error_before_anything_is_written(tmp_path, rates):
    with pytest.raises(ValueError, match=r"rates(\['a'\] must be| maps names)"):
        cfgutil.Run(tmp_path / "run", rates=rates)
    assert not list(tmp_path.iterdir())


def test_steps_that_are_dispatched_far_ahead_are_timed_when_they_end(tmp_path):
    import jax
    import jax.numpy as jnp

    @jax.jit
    def train_step(x):
        x = jax.lax.fori_loop(0, 40, lambda _, y: y @ y, x)
        return x, x[0, 0]

    x, losses = jnp.eye(500), []
    with cfgutil.Run(tmp_path, rates={"steps/s": 1, "tokens/s": 64}, console_secs=None) as run:
        for step in range(12):
            x, loss = train_step(x)
            run.log({"loss": loss}, step)
            run.log({"lr": 0.1}, step)
            losses.append(loss)
        assert not losses[len(losses) // 2].is_ready()
        ended = [(loss.block_until_ready(), time.time())[1] for loss in losses]
    steps, rates = zip(*pairs(tmp_path, "steps/s"), strict=True)
    # The last rate may reach back over two laps, so the first is compared.
    assert rates[0] == pytest.approx(steps[0] / (ended[steps[0]] - ended[0]), rel=0.25)
    assert steps[-1] == 11 and pairs(tmp_path, "tokens/s")[0][1] == 64 * rates[0]
