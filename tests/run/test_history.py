"""Which points count after a restart."""

import pytest

import cfgutil
from cfgutil import sweep
from cfgutil._run.read.stored_run import open_stored
from tests.run.stored import attempt, pairs
from tests.run.trainers import Project
from tests.sweep.trainers import Train

pytestmark = pytest.mark.slow


def training(first, last, *, name="loss", every=1, evals=(), **more):
    """Rows whose value is the attempt's first step, so that the attempts can be told apart."""
    rows = []
    for step in range(first, last + 1):
        if step % every == 0:
            rows.append((step, {name: first, **more}))
        if step in evals:
            rows.append((step, {"eval": step}))
    return rows


def steps(folder, tag):
    return [step for step, _ in pairs(folder, tag)]


def with_episodes(rows, first=0):
    """Three episodes before each row, by a counter of their own."""
    counter = iter(range(first, 10**6))
    return [each for row in rows for each in [*((next(counter), {"return": row[0]}) for _ in range(3)), row]]


EVALS = (100, 200, 300)
OLD = training(0, 300, evals=EVALS)


@pytest.mark.parametrize(("last", "evals"), [(180, [100]), (260, [100, 250])])
def test_what_came_after_the_checkpoint_is_abandoned_for_every_metric(anywhere, last, evals):
    attempt(anywhere, *OLD)
    attempt(anywhere, *training(151, last, evals=[250]))
    assert pairs(anywhere, "loss") == [(step, 0 if step <= 150 else 151) for step in range(last + 1)]
    assert steps(anywhere, "eval") == evals
    assert open_stored(anywhere).digests()["eval"].last == evals[-1]


@pytest.mark.parametrize("evals", [(), (50,), (250,)])
def test_a_fresh_start_abandons_all_and_the_old_attempt_has_it(tmp_path, evals):
    attempt(tmp_path, (0, {"params": 5}), (0, {"eval": 0}), *OLD)
    attempt(tmp_path, *training(0, 260, evals=evals, new=1))
    run = cfgutil.read_run(tmp_path)
    assert set(run.tags) == {"loss", "new", *["eval"] * len(evals)}
    assert steps(tmp_path, "loss") == list(range(261))
    assert not evals or steps(tmp_path, "eval") == list(evals)
    assert steps(run.attempts[0], "eval") == [0, *EVALS]
    with pytest.raises(KeyError, match=r"\.attempts have what a restart abandoned"):
        run.series("params")


@pytest.mark.parametrize("constant", [{"params": 5}, {"lr": 0.1}, {"loss": 0}])
def test_a_constant_at_step_0_hides_nothing_and_is_there_once(tmp_path, constant):
    attempt(tmp_path, (0, {"params": 5}), *training(0, 950, evals=[900], lr=0.1))
    attempt(tmp_path, (0, constant))
    assert steps(tmp_path, "loss") == steps(tmp_path, "lr") == list(range(951))
    attempt(tmp_path, (0, constant), *training(901, 920, lr=0.1))
    assert steps(tmp_path, "loss") == steps(tmp_path, "lr") == list(range(921))
    assert (steps(tmp_path, "params"), steps(tmp_path, "eval")) == ([0], [900])


def test_a_rate_at_step_0_with_another_value_keeps_both(tmp_path):
    attempt(tmp_path, *training(0, 20, name="lr"))
    attempt(tmp_path, (0, {"lr": 7}), *training(11, 14, name="lr"))
    assert pairs(tmp_path, "lr")[:3] == [(0, 0), (0, 7), (1, 0)] and steps(tmp_path, "lr")[-1] == 14


@pytest.mark.parametrize("first_episode", [0, 2])
def test_a_denser_counter_that_starts_again_leaves_the_loss_its_history(tmp_path, first_episode):
    attempt(tmp_path, *with_episodes(OLD))
    attempt(tmp_path, *with_episodes(training(151, 151), 0)[:-1])
    assert steps(tmp_path, "loss") == list(range(301))
    attempt(tmp_path, *with_episodes(training(151, 180), first_episode))
    assert (steps(tmp_path, "loss"), steps(tmp_path, "eval")) == (list(range(181)), [100])
    assert {value for _, value in pairs(tmp_path, "return")} == set(range(181))


@pytest.mark.parametrize("older", [[100], [100, 200], [200, 300]])
@pytest.mark.parametrize("trains_on", [True, False])
def test_evaluating_older_checkpoints_leaves_the_loss_its_history(tmp_path, older, trains_on):
    attempt(tmp_path, *OLD)
    attempt(tmp_path, *((step, {"eval": -1}) for step in older), *training(301, 310) * trains_on)
    assert steps(tmp_path, "loss") == list(range(311 if trains_on else 301))
    assert steps(tmp_path, "eval") == sorted([*EVALS, *older])


@pytest.mark.parametrize("shared", [{}, {"lr": 1}])
@pytest.mark.parametrize(("begins", "resumes"), [(101, 101), (101, 151), (0, 0), (0, 51)])
def test_a_restart_in_a_second_phase_leaves_the_first(tmp_path, shared, begins, resumes):
    second = training(begins, begins + 99, name="tune", **shared)
    attempt(tmp_path, (0, {"params": 5}), *training(0, 100, evals=[50], **shared), *second)
    attempt(tmp_path, (0, {"params": 5}), *training(resumes, resumes + 9, name="tune", **shared))
    assert (steps(tmp_path, "loss"), steps(tmp_path, "eval")) == (list(range(101)), [50])
    assert steps(tmp_path, "tune") == list(range(begins, resumes + 10))


def test_a_second_phase_that_counts_from_0_leaves_the_first(tmp_path):
    attempt(tmp_path, *training(0, 100, lr=1))
    attempt(tmp_path, *training(0, 20, name="tune", lr=2))
    assert steps(tmp_path, "loss") == list(range(101))


@pytest.mark.parametrize("resumes", [0, 91])
def test_a_restart_in_the_first_phase_abandons_the_second(tmp_path, resumes):
    attempt(tmp_path, *training(0, 100), *training(101, 400, name="tune"))
    attempt(tmp_path, *training(resumes, 100), *training(101, 120, name="tune"))
    assert (steps(tmp_path, "loss"), steps(tmp_path, "tune")) == (list(range(101)), list(range(101, 121)))


@pytest.mark.parametrize("name", ["system/memory", "mfu"])
def test_the_system_s_state_and_rates_never_decide(tmp_path, name):
    rates = {"rates": {"mfu": 1}}
    attempt(tmp_path, *training(0, 50, every=10, **{name: 1}), *training(51, 99, name=name), **rates)
    attempt(tmp_path, *training(0, 5, name=name), **rates)
    assert steps(tmp_path, "loss") == list(range(0, 51, 10)) and steps(tmp_path, name)[-1] == 99


def test_a_late_evaluation_counts_if_its_checkpoint_does(tmp_path):
    attempt(tmp_path, *training(0, 300), *((step, {"eval": 1}) for step in EVALS))
    attempt(tmp_path, *((step, {"test": 1}) for step in EVALS), mode="add")
    attempt(tmp_path, *training(201, 210))
    assert steps(tmp_path, "eval") == steps(tmp_path, "test") == [100, 200]


def test_an_evaluation_before_the_checkpoint_stays_though_it_has_the_next_step(tmp_path):
    attempt(tmp_path, *training(0, 99), (100, {"eval": 1}), *training(100, 199), (200, {"eval": 2}))
    attempt(tmp_path, *training(100, 110))
    assert steps(tmp_path, "eval") == [100]


def test_a_metric_by_epochs_goes_on_from_its_own_step(tmp_path):
    def epochs(first, last):
        for epoch in range(first, last):
            yield from training(epoch * 50, epoch * 50 + 49)
            yield epoch, {"accuracy": first}

    attempt(tmp_path, *epochs(0, 6))
    attempt(tmp_path, *epochs(2, 4))
    assert pairs(tmp_path, "accuracy") == [(0, 0), (1, 0), (2, 2), (3, 2)]


def test_an_attempt_that_missed_the_checkpoint_is_undone_by_one_that_finds_it(tmp_path):
    attempt(tmp_path, *OLD)
    attempt(tmp_path, *training(0, 20))
    attempt(tmp_path, *training(201, 210))
    assert set(steps(tmp_path, "loss")) == set(range(211)) and steps(tmp_path, "eval") == [100, 200]


def test_a_metric_that_the_trainer_no_longer_logs_does_not_keep_old_points_for_good(tmp_path):
    attempt(
        tmp_path, *sorted(training(0, 100, name="debug") + training(0, 100, every=10), key=lambda row: row[0])
    )
    attempt(tmp_path, *training(51, 130, every=10))
    assert steps(tmp_path, "loss") == list(range(0, 131, 10))


@pytest.mark.parametrize("seeds", [range(start, start + 40) for start in (0, 40, 80)], ids=str)
def test_made_up_trainers_lose_no_valid_point_and_keep_no_stale_curve(tmp_path, seeds):
    for seed in seeds:
        project = Project.drawn(seed)
        for steps_taken in project.live():
            project.write(tmp_path)
            run, digests = cfgutil.read_run(tmp_path), open_stored(tmp_path).digests()
            series = {tag: run.series(tag) for tag in run.tags}
            shown = {tag: {point.value for point in points} for tag, points in series.items()}
            assert project.valid <= set().union(*shown.values()), seed
            if steps_taken >= 40:
                for tag in shown.keys() & {"loss", "lr", "eval", "by_tokens"}:
                    assert not shown[tag] & project.stale, (seed, tag)
            ends = {tag: (points[-1].value, len(points)) for tag, points in series.items()}
            assert {tag: (digest.last, digest.count) for tag, digest in digests.items()} == ends


def test_a_search_scores_by_the_points_that_count(tmp_path):
    def train(config, run):
        is_first = not (run.directory / "checkpoint").exists()
        (run.directory / "checkpoint").touch()
        scores = {100: 0.9, 200: 0.5, 300: 0.01}
        for step in range(10, 301 if is_first else 181, 10):
            if is_first or step > 150:
                run.log({"loss": 1.0} | ({"eval": scores[step]} if step in scores else {}), step)
        if is_first:
            run.close("interrupted")

    search = sweep.search({"seed": [0]}, metric="eval", trials=1)
    [result] = sweep.run(train, Train, search, tmp_path, resume=True)
    assert (result.status, result.score) == ("finished", 0.9)
