"""Searches, read back with Optuna's own tools."""

import contextlib
import dataclasses
import errno
import math
import os
import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

import cfgutil
from cfgutil import sweep
from tests.processes import wait_until
from tests.sweep.trainers import Optim, Train, go_on, steps_from

pytestmark = pytest.mark.slow

LR = {"optim.lr": FloatDistribution(0.001, 1, log=True)}


def study_in(directory):
    journal = optuna.storages.journal.JournalFileBackend(str(directory / "study.log"))
    return optuna.load_study(study_name=None, storage=optuna.storages.JournalStorage(journal))


def states(directory):
    return [draw.state.name for draw in study_in(directory).trials]


class Trainer:
    """Its loss is lowest at a learning rate of 0.1."""

    def __init__(self):
        self.configs = []

    def __call__(self, config, run):
        self.configs.append(config)
        for step in range(3):
            run.log({"eval": {"loss": abs(math.log10(config.optim.lr) + 1) + 2 - step}}, step)
        return "trained"


def run_search(fn, directory, space=LR, *, base=Train, trials=4, run=None, **arguments):
    points = sweep.search(space, **{"metric": "eval/loss", "trials": trials} | arguments)
    return sweep.run(fn, base, points, directory, **run or {})


@pytest.mark.parametrize("maximize", [False, True])
def test_the_study_has_each_trials_last_value_and_optuna_finds_the_best(tmp_path, maximize):
    results = run_search(Trainer(), tmp_path, maximize=maximize)
    study = study_in(tmp_path)
    for result, draw in zip(results, study.trials, strict=True):
        assert (result.status, result.value) == ("finished", "trained")
        assert result.score == draw.value == pytest.approx(abs(math.log10(result.trial.config.optim.lr) + 1))
        assert result.trial.overrides == draw.params
    best = (max if maximize else min)(sweep.results(tmp_path), key=lambda result: result.score)
    assert best.trial.name == study.best_trial.user_attrs["folder"]


def test_the_sampler_learns_from_the_scores(tmp_path):
    scores = [result.score for result in run_search(Trainer(), tmp_path, trials=30, seed=0)]
    assert sum(scores[20:]) < 0.6 * sum(scores[:10])


def test_a_later_call_extends_the_study_as_one_call_would_have_drawn_it(tmp_path):
    trainer = Trainer()
    for trials in (2, 2, 5):
        in_steps = run_search(trainer, tmp_path / "steps", trials=trials, seed=7)
    assert len(trainer.configs) == len(set(trainer.configs)) == 5
    assert in_steps == run_search(Trainer(), tmp_path / "once", trials=5, seed=7)
    assert in_steps != run_search(Trainer(), tmp_path / "other", trials=5, seed=8)
    assert run_search(trainer, tmp_path / "steps", trials=1, seed=7) == in_steps


def test_a_seeded_sampler_repeats_itself_in_a_new_study_and_not_after_a_restart(tmp_path):
    sampler, trainer = optuna.samplers.RandomSampler(seed=0), Trainer()
    first = run_search(trainer, tmp_path / "a", trials=2, sampler=sampler)
    run_search(trainer, tmp_path / "a", trials=4, sampler=sampler)
    assert len(set(trainer.configs)) == 4
    assert run_search(trainer, tmp_path / "b", trials=2, sampler=sampler) == first


def test_a_sampler_that_runs_out_of_points_does_no_harm(tmp_path):
    trainer = Trainer()
    run_search(trainer, tmp_path, {"seed": [1, 2, 3]}, trials=4, sampler=optuna.samplers.BruteForceSampler())
    assert sorted(config.seed for config in trainer.configs) == [1, 2, 3]
    assert states(tmp_path) == ["COMPLETE"] * 4


def test_a_point_that_a_user_enqueued_comes_next(tmp_path):
    run_search(Trainer(), tmp_path, trials=1)
    study_in(tmp_path).enqueue_trial({"optim.lr": 0.1})
    assert run_search(Trainer(), tmp_path, trials=2)[1].score == 0


@pytest.mark.parametrize("threads", [1, 3])
def test_a_point_that_is_drawn_twice_is_trained_once(tmp_path, threads):
    trainer = Trainer()
    with ThreadPoolExecutor(threads) as executor:
        results = run_search(
            trainer, tmp_path, {"optim.lr": [0.1, 1]}, trials=12, seed=0, run={"executor": executor}
        )
    assert len(trainer.configs) == len(sweep.results(tmp_path)) == 2
    assert {(result.trial.config.optim.lr, result.score) for result in results} == {(0.1, 0), (1, 1)}
    assert states(tmp_path) == ["COMPLETE"] * 12


def test_a_point_that_a_list_has_finished_is_scored_from_its_rows(tmp_path):
    trainer = Trainer()
    sweep.run(trainer, Train, [{"optim.lr": 1}], tmp_path)
    assert run_search(trainer, tmp_path, {"optim.lr": [1]}, trials=1)[0].score == 1
    assert len(trainer.configs) == 1


@dataclasses.dataclass(frozen=True)
class Wide(Train):
    betas: tuple[float, float] = (0.9, 0.99)
    flag: bool | int = 0
    tags: tuple[str, ...] = ()


def test_a_choice_may_be_anything_that_a_point_holds(tmp_path):
    @dataclasses.dataclass(frozen=True)
    class Tuned(Optim):
        pass

    cfgutil.register_presets(Tuned, {"timid": {"lr": 0.01}})
    space = {
        "optim": [Optim(0.5), Optim(0.25), {"lr": 0.125}, "timid"],
        "betas": [(0.5, 0.6), (0.7, 0.8)],
        "flag": [True, 1],
        "tags": ("a", "b"),
        "act": CategoricalDistribution(["x", "y"]),
        "seed": IntDistribution(0, 1000, step=10),
    }
    # Past ten trials the sampler reads the choices back from the journal.
    configs = [
        result.trial.config for result in run_search(Trainer(), tmp_path, space, base=Wide, trials=24, seed=0)
    ]
    assert {config.optim.lr for config in configs} == {0.5, 0.25, 0.125, 0.01}
    assert {config.betas for config in configs} == {(0.5, 0.6), (0.7, 0.8)}
    assert {repr(config.flag) for config in configs} == {"True", "1"}
    assert {(config.tags, config.seed % 10) for config in configs} == {(("a", "b"), 0)}
    assert states(tmp_path) == ["COMPLETE"] * 24


def test_a_pruner_ends_hopeless_trials_past_except_exception(tmp_path):
    def train(config, run):
        for step in range(5):
            with contextlib.suppress(Exception):
                run.log({"eval/loss": config.optim.lr + step}, step)

    space = {"optim.lr": [0.25, 100]}
    results = run_search(
        train, tmp_path, space, trials=8, seed=0, pruner=optuna.pruners.ThresholdPruner(upper=101.5)
    )
    assert {(result.status, result.score) for result in results} == {("finished", 4.25), ("pruned", 102)}
    assert {(draw.state.name, draw.value) for draw in study_in(tmp_path).trials} == {
        ("COMPLETE", 4.25),
        ("PRUNED", 102),
    }
    runs = [(run.info["status"], len(run.series("eval/loss"))) for run in cfgutil.list_runs(tmp_path)]
    assert runs == [("finished", 5), ("pruned", 3)]
    assert [result.status for result in sweep.results(tmp_path)] == ["finished", "pruned"]


def test_with_no_pruner_nothing_is_pruned(tmp_path):
    run_search(Trainer(), tmp_path, trials=15, sampler=optuna.samplers.RandomSampler(seed=0))
    assert states(tmp_path) == ["COMPLETE"] * 15


def test_a_pruner_sees_values_from_a_device_and_averages(tmp_path):
    import jax.numpy as jnp

    def train(config, run):
        average = cfgutil.Average()
        average.add({"loss": jnp.float32(2)})
        run.log({"eval": average}, 0)
        run.log({"eval": {"loss": jnp.float32(4)}}, jnp.int32(7))

    [result] = run_search(train, tmp_path, trials=1, pruner=optuna.pruners.ThresholdPruner(upper=3))
    assert result.status == "pruned"
    assert study_in(tmp_path).trials[0].intermediate_values == {0: 2, 7: 4}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"eval/los": 1}, "never logged the search's metric 'eval/loss'; did you mean 'eval/los'?"),
        ({"accuracy": 1}, "it logged 'accuracy'"),
        ({}, "it logged nothing"),
        ({"eval/loss": math.nan}, "is nan, which is not a number"),
        ({"eval/loss": "low"}, "is 'low', which is not a number"),
    ],
)
def test_a_trial_with_no_score_fails_and_says_why(tmp_path, row, message):
    [result] = run_search(lambda config, run: run.log(row), tmp_path, trials=1)
    assert (result.status, result.score) == ("failed", None)
    assert message in result.error
    assert states(tmp_path) == ["FAIL"]


def test_a_search_in_which_everything_failed_begins_anew(tmp_path):
    run_search(Trainer(), tmp_path, metric="los", seed=0)
    assert [result.status for result in run_search(Trainer(), tmp_path, seed=0)] == ["finished"] * 4


def test_a_failed_trial_counts_and_is_not_tried_again(tmp_path):
    trainer = Trainer()
    for _ in range(2):
        results = run_search(
            lambda config, run: trainer(config, run) and 1 / config.seed,
            tmp_path,
            {"seed": [0, 1]},
            trials=8,
            seed=0,
        )
    assert len(trainer.configs) == 2
    assert {(result.trial.config.seed, result.status) for result in results} == {
        (0, "failed"),
        (1, "finished"),
    }


@dataclasses.dataclass(frozen=True)
class Checked(Train):
    warmup: int = 0
    token: Annotated[str, cfgutil.Secret] = ""

    def __post_init__(self):
        if self.warmup + self.seed > 1:
            raise ValueError("warmup and seed do not go together")


def test_values_that_do_not_go_together_fail_their_draw_alone(tmp_path):
    space = {"seed": [0, 1], "warmup": [0, 1]}
    results = run_search(
        Trainer(), tmp_path, space, base=Checked, sampler=optuna.samplers.BruteForceSampler()
    )
    [failed] = [result for result in results if result.status != "finished"]
    assert (failed.trial.overrides, failed.trial.config) == ({"seed": 1, "warmup": 1}, None)
    assert "do not go together" in failed.error


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"space": {"optim.l": [1]}}, cfgutil.ConfigError, r"(?s)did you mean optim\.lr.*the search's space"),
        ({"space": {"seed": [0, "many"]}}, cfgutil.ConfigError, "many"),
        ({"space": {"seed": FloatDistribution(0, 1)}}, cfgutil.ConfigError, "seed"),
        ({"space": {"warmup": IntDistribution(0, 5)}}, cfgutil.ConfigError, "do not go together"),
        ({"space": {"optim.lr": (0.1, 1)}}, cfgutil.ConfigError, r"optim\.lr"),
        ({"space": {"optim": {"lr": FloatDistribution(0, 1)}}}, TypeError, "a dotted path of its own"),
        ({"space": {"token": ["first", "second"]}}, ValueError, "differ only in a secret"),
        ({"space": {"seed": []}}, ValueError, "no choice for seed"),
        ({"space": {"seed": {1, 2}}}, TypeError, "is a set"),
        ({"space": {}}, ValueError, "the space is empty"),
        ({"space": [{"seed": 1}]}, TypeError, "must be a dict"),
        ({"trials": 0}, ValueError, "trials must be an int from 1 up"),
        ({"metric": ["a", "b"]}, TypeError, "one metric"),
        ({"maximize": "minimize"}, TypeError, "True or False"),
        ({"pruner": optuna.pruners.MedianPruner}, TypeError, "pruner must be None or one of Optuna's"),
        ({"sampler": optuna.samplers.RandomSampler(), "seed": 0}, ValueError, "seed is for the default"),
        ({"sampler": "tpe"}, TypeError, "sampler must be"),
        ({"directory": "s3://bucket/search"}, ValueError, "a search cannot be kept in a bucket"),
    ],
)
def test_a_bad_search_starts_nothing(tmp_path, arguments, kind, message):
    with pytest.raises(kind, match=message):
        run_search(Trainer(), **{"directory": tmp_path / "sweep", "base": Checked} | arguments)
    assert not list(tmp_path.iterdir())


def test_a_search_is_not_a_list():
    with pytest.raises(TypeError, match="no points until it runs"):
        sweep.times(sweep.search(LR, metric="loss", trials=1), [{"seed": 1}])


def test_a_missing_optuna_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(ModuleNotFoundError, match=r"\[search\]"):
        sweep.search({"seed": [1]}, metric="loss", trials=1)


SPACE = LR | {"betas": [(0.1, 0.2), (0.3, 0.4)]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"space": SPACE | {"optim.lr": FloatDistribution(0.1, 1)}},
            r"optim\.lr: 0\.001 to 1\.0, on a log scale -> 0\.1 to 1\.0",
        ),
        ({"space": SPACE | {"betas": [(0.1, 0.2)]}}, "the space of betas"),
        ({"space": SPACE | {"seed": [1, 2]}}, r"seed: absent -> \[1, 2\]"),
        ({"space": LR}, "-> absent"),
        ({"maximize": True}, "the direction: minimize -> maximize"),
        ({"metric": "loss"}, "the metric: 'eval/loss' -> 'loss'"),
        ({"base": Wide(seed=5)}, "the config's seed: 0 -> 5"),
    ],
)
def test_another_search_is_refused_and_no_trial_is_lost(tmp_path, change, message):
    same = {"space": SPACE, "base": Wide, "trials": 2}
    trainer = Trainer()
    before = run_search(trainer, tmp_path, **same)
    with pytest.raises(ValueError, match=f"(?s)holds another search.*{message}.*rerun=True"):
        run_search(trainer, tmp_path, **same | change)
    assert run_search(trainer, tmp_path, **same) == before
    assert len(trainer.configs) == 2


def test_rerun_sets_a_search_aside(tmp_path):
    run_search(Trainer(), tmp_path, trials=3)
    run_search(Trainer(), tmp_path, trials=2, maximize=True, run={"rerun": True})
    assert len(states(tmp_path)) == len(sweep.results(tmp_path)) == 2
    assert len(list(tmp_path.glob(".attempts/*/1/trial.json"))) == 3
    assert (tmp_path / ".attempts/study.log/1.log").exists()


def test_a_class_that_has_gained_a_field_goes_on_with_its_search(tmp_path):
    trainer, space = Trainer(), {"seed": [1, 2]}
    before = run_search(trainer, tmp_path, space, trials=6, seed=0)
    after = run_search(trainer, tmp_path, space, base=Wide, trials=12, seed=0)
    assert {result.trial.name for result in after} == {result.trial.name for result in before}
    assert len(trainer.configs) == 2


def test_a_torn_journal_is_put_right(tmp_path):
    run_search(Trainer(), tmp_path, trials=2)
    with open(tmp_path / "study.log", "a") as journal:
        journal.write('{"op_code":4,"worker_id":"' + "x" * 100_000)
    run_search(Trainer(), tmp_path, trials=3)
    assert states(tmp_path) == ["COMPLETE"] * 3


@pytest.mark.filterwarnings("ignore:.*grace_period")
def test_the_lock_of_a_killed_writer_is_broken(tmp_path, monkeypatch):
    monkeypatch.setattr("cfgutil.sweep._search.journal._GRACE_SECS", 0.1)
    monkeypatch.chdir(tmp_path)
    run_search(Trainer(), "sweep", trials=1)
    Path("sweep/study.log.lock").symlink_to(tmp_path / "sweep/study.log")
    assert len(run_search(Trainer(), "sweep", trials=2)) == 2


def test_a_draw_that_a_dead_process_left_half_made_is_completed(tmp_path):
    run_search(Trainer(), tmp_path, SPACE, base=Wide, trials=1)
    lr = study_in(tmp_path).ask(LR).params["optim.lr"]
    assert run_search(Trainer(), tmp_path, SPACE, base=Wide, trials=2)[1].trial.config.optim.lr == lr
    assert states(tmp_path) == ["COMPLETE"] * 2


def test_a_trial_that_ctrl_c_stopped_is_taken_up_by_the_next_call(tmp_path):
    def stopped(config, run):
        seen.append(config)
        raise KeyboardInterrupt

    seen, trainer = [], Trainer()
    with pytest.raises(KeyboardInterrupt):
        run_search(stopped, tmp_path, trials=2)
    run_search(trainer, tmp_path, trials=2)
    assert trainer.configs[0] == seen[0]
    assert states(tmp_path) == ["COMPLETE"] * 2


def test_a_killed_trial_goes_on_in_the_same_call_and_reports_each_step_once(tmp_path, capfd):
    options = {"metric": "loss", "trials": 2, "pruner": optuna.pruners.NopPruner()}
    results = run_search(
        go_on, tmp_path, base=Train(act="kill"), run={"workers": 2, "resume": True}, **options
    )
    for result, draw in zip(results, study_in(tmp_path).trials, strict=True):
        assert steps_from(tmp_path / result.trial.name) == [0, 0, 2, 2, 2, 2]
        assert sorted(draw.intermediate_values) == list(range(6))
    assert "Warning" not in capfd.readouterr().err


def test_a_trial_that_is_always_killed_fails_in_the_end(tmp_path):
    [result] = run_search(
        go_on, tmp_path, base=Train(act="kill"), metric="loss", trials=1, run={"workers": 1}
    )
    assert "killed by SIGKILL, and 4 attempts in a row have logged no new step" in result.error
    assert states(tmp_path) == ["FAIL"]


def test_a_broken_executor_does_not_use_up_the_trials(tmp_path):
    executor = ThreadPoolExecutor()
    executor.shutdown()
    with pytest.raises(RuntimeError, match=r"(?s)could not be started.*after shutdown"):
        run_search(Trainer(), tmp_path, run={"executor": executor})
    run_search(Trainer(), tmp_path)
    assert states(tmp_path) == ["COMPLETE"] * 4


def test_a_search_fills_an_executor_and_draws_only_one_trial_ahead(tmp_path):
    barrier = threading.Barrier(3, timeout=60)

    def train(config, run):
        barrier.wait()
        time.sleep(0.3)  # Time enough for the sweep to draw too many.
        run.log({"eval/loss": 1})
        drawn = len(states(tmp_path))
        barrier.wait()
        return drawn

    with ThreadPoolExecutor(3) as executor:
        results = run_search(train, tmp_path, trials=6, run={"executor": executor})
    assert all(result.value <= 4 for result in results[:3])


def test_calls_that_share_a_folder_run_the_trials_between_them(tmp_path):
    trainer = Trainer()
    with ThreadPoolExecutor(3) as threads:
        calls = [threads.submit(run_search, trainer, tmp_path, trials=12, seed=0) for _ in range(3)]
    first, *others = [call.result() for call in calls]
    assert others == [first] * 2
    assert len(trainer.configs) == len(set(trainer.configs)) == len(first) == 12


def test_a_stored_search_goes_on(tmp_path):
    directory = shutil.copytree(Path(__file__).parents[1] / "formats/search-1", tmp_path / "sweep")
    trainer = Trainer()
    results = run_search(trainer, directory, trials=4, run={"resume": True})
    assert [result.status for result in results] == ["finished", "pruned", "finished", "finished"]
    assert len(trainer.configs) == 2


@pytest.mark.parametrize("engine", [{}, {"workers": 1}])
def test_a_sampler_that_holds_a_lock_works(tmp_path, engine):
    sampler = optuna.samplers.NSGAIISampler(population_size=2, seed=0)
    results = run_search(Trainer(), tmp_path, sampler=sampler, run=engine)
    assert [result.status for result in results] == ["finished"] * 4


def test_an_enqueued_point_that_is_no_choice_stops_one_call_only(tmp_path):
    space = {"seed": [1, 2]}
    run_search(Trainer(), tmp_path, space, trials=1)
    study_in(tmp_path).enqueue_trial({"seed": 3})
    with pytest.raises(ValueError, match=r"no valid choice for seed .* knows the choices as \[1, 2\]"):
        run_search(Trainer(), tmp_path, space, trials=3)
    results = run_search(Trainer(), tmp_path, space, trials=3)
    assert [result.status for result in results] == ["finished", "failed", "finished"]


def test_a_rerun_trains_again_what_a_list_has_finished(tmp_path):
    trainer = Trainer()
    sweep.run(trainer, Train, [{"seed": 1}], tmp_path)
    run_search(trainer, tmp_path, {"seed": [1]}, trials=1, run={"rerun": True})
    assert len(trainer.configs) == 2


def test_a_list_trains_a_pruned_point_to_its_end(tmp_path):
    pruner = optuna.pruners.ThresholdPruner(upper=0)
    [pruned] = run_search(Trainer(), tmp_path, {"seed": [1]}, trials=1, pruner=pruner)
    [finished] = sweep.run(Trainer(), Train, [{"seed": 1}], tmp_path)
    assert (pruned.status, finished.status, finished.value) == ("pruned", "finished", "trained")


@pytest.mark.parametrize(
    ("loss", "error", "status"), [(math.nan, None, "failed"), (9, None, "pruned"), (0, KeyError(), "failed")]
)
def test_a_run_has_its_trial_s_status_though_the_trainer_closes_it(tmp_path, loss, error, status):
    def train(config, run):
        with contextlib.closing(run):
            run.log({"eval/loss": loss}, 0)
            if error:
                raise error

    [result] = run_search(train, tmp_path, trials=1, pruner=optuna.pruners.ThresholdPruner(upper=1))
    assert result.status == cfgutil.read_run(tmp_path / result.trial.name).info["status"] == status


@dataclasses.dataclass(frozen=True)
class Cosine:
    warmup: int = 0


@dataclasses.dataclass(frozen=True)
class Sgd:
    momentum: float
    lr: float = 0.1
    schedule: Cosine | None = None


@dataclasses.dataclass(frozen=True)
class Adam:
    lr: float = 0.1
    beta: float = 0.9


@dataclasses.dataclass(frozen=True)
class Choosing:
    optim: Sgd | Adam = Adam()


@pytest.mark.parametrize("chooser", ["optim", "optim._type_"])
def test_a_path_is_drawn_only_where_it_exists(tmp_path, chooser):
    space = {
        "optim.momentum": FloatDistribution(0, 1),
        "optim.beta": [0.5, 0.6],
        chooser: ["Adam", "Sgd"],
        "optim.lr": FloatDistribution(0.1, 1),
    }
    for trials in (6, 13):
        results = run_search(Trainer(), tmp_path, space, base=Choosing, trials=trials, seed=0)
    drawn = {(type(result.trial.config.optim), *sorted(result.trial.overrides)) for result in results}
    assert drawn == {(Adam, chooser, "optim.beta", "optim.lr"), (Sgd, chooser, "optim.lr", "optim.momentum")}
    assert [draw.params for draw in study_in(tmp_path).trials] == [each.trial.overrides for each in results]
    assert states(tmp_path) == ["COMPLETE"] * 13


def test_variants_nest_and_may_be_none(tmp_path):
    space = {
        "optim": ["Sgd", "Adam"],
        "optim.momentum": 0.5,
        "optim.schedule": [None, "Cosine"],
        "optim.schedule.warmup": [7],
    }
    sampler = optuna.samplers.BruteForceSampler()
    results = run_search(Trainer(), tmp_path, space, base=Choosing, trials=3, sampler=sampler)
    assert {result.trial.config.optim for result in results} == {Adam(), Sgd(0.5), Sgd(0.5, 0.1, Cosine(7))}


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"optim.momentu": [0.5]}, "momentu"),
        ({"optim.beta": ["high"]}, "high"),
        ({"optim.lr": [1, "x"]}, "'x'"),
    ],
)
def test_a_mistake_inside_a_variant_is_still_one(tmp_path, more, message):
    space = {"optim": ["Sgd", "Adam"], "optim.momentum": [0.5]} | more
    with pytest.raises(cfgutil.ConfigError, match=message):
        run_search(Trainer(), tmp_path, space, base=Choosing)


def logging(*points, name="acc"):
    def train(config, run):
        for step, value in points:
            run.log({name: value}, step)

    return train


@pytest.mark.parametrize(
    ("metric", "arguments", "score", "direction"),
    [
        ("acc:max", {}, 3, "MAXIMIZE"),
        ("acc:max", {"maximize": False}, 3, "MINIMIZE"),
        ("acc:min", {}, 1, "MINIMIZE"),
        ("acc:last", {}, 2, "MINIMIZE"),
    ],
)
def test_the_best_value_may_be_the_score(tmp_path, metric, arguments, score, direction):
    train = logging((0, 1), (1, 3), (2, math.nan), (3, 2))
    pruner = optuna.pruners.NopPruner()
    [result] = run_search(train, tmp_path, metric=metric, trials=1, pruner=pruner, **arguments)
    study = study_in(tmp_path)
    assert (result.score, study.best_value, study.direction.name) == (score, score, direction)
    assert len(study.trials[0].intermediate_values) == 4


def test_a_metric_s_own_name_may_end_as_a_statistic_does(tmp_path):
    [result] = run_search(logging((0, 3), (1, 2), name="a:max"), tmp_path, metric="a:max", trials=1)
    assert result.score == 2


def test_the_score_is_the_value_that_was_logged_last_and_not_that_of_the_highest_step(tmp_path):
    train = logging((20, 0.5), (30, math.nan), (20, 0.4), (25, 0.2))
    [result] = run_search(train, tmp_path, metric="acc", trials=1)
    assert (result.status, result.score) == ("finished", 0.2)


@pytest.mark.parametrize("engine", [{}, {"workers": 1}])
def test_a_step_that_is_logged_again_is_judged_again(tmp_path, engine):
    train, pruner = logging((1, 0.5), (2, 0.5), (1, 9), (2, 0.5)), optuna.pruners.ThresholdPruner(upper=1)
    [result] = run_search(train, tmp_path, metric="acc", trials=1, pruner=pruner, run=engine)
    assert (result.status, result.score) == ("pruned", 9)


@pytest.mark.parametrize(("points", "score"), [([], None), ([(0, 4)], 4), ([(0, math.nan)], None)])
def test_a_trainer_that_gives_up_is_pruned(tmp_path, points, score):
    def train(config, run):
        logging(*points)(config, run)
        raise optuna.TrialPruned("diverged")

    [result] = run_search(train, tmp_path, metric="acc", trials=1)
    [draw], [run] = study_in(tmp_path).trials, cfgutil.list_runs(tmp_path)
    assert (result.status, result.score, result.error) == ("pruned", score, "diverged")
    assert (draw.state.name, draw.value, run.info["status"]) == ("PRUNED", score, "pruned")


def test_a_search_whose_first_trials_all_fail_alike_stops_and_says_why(tmp_path):
    trainer = Trainer()
    with pytest.raises(RuntimeError, match=r"first 5 trials have all failed.*did you mean 'eval/loss'"):
        run_search(trainer, tmp_path, metric="eval/los", trials=25)
    assert len(trainer.configs) == 5
    assert [result.status for result in run_search(trainer, tmp_path, trials=2)] == ["finished"] * 2


def test_a_search_whose_trials_fail_in_several_ways_goes_on(tmp_path):
    errors = iter([KeyError, ValueError] * 4)

    def train(config, run):
        raise next(errors)

    assert len(run_search(train, tmp_path, trials=8)) == 8


@pytest.mark.parametrize(
    "line",
    [b'{"op_code":4,"wor', b"\xff\x00", b"[]", b'{"op_code":77}', pytest.param(b"[" * 10**5, id="deep")],
)
@pytest.mark.parametrize("number", [3, -1])
def test_a_damaged_study_is_named_and_rerun_begins_again(tmp_path, line, number):
    run_search(Trainer(), tmp_path, trials=2)
    lines = (tmp_path / "study.log").read_bytes().splitlines()
    lines[number] = line
    (tmp_path / "study.log").write_bytes(b"\n".join([*lines, b""]))
    with pytest.raises(ValueError, match=rf"line {number % len(lines) + 1} of .*study\.log is damaged"):
        run_search(Trainer(), tmp_path, trials=2)
    run_search(Trainer(), tmp_path, trials=3, run={"rerun": True})
    assert len(states(tmp_path)) == len(sweep.results(tmp_path)) == 3
    assert line in (tmp_path / ".attempts/study.log/1.log").read_bytes()


def test_the_journal_is_not_locked_while_it_is_synced_and_a_broken_lock_fails_nothing(tmp_path, monkeypatch):
    from cfgutil.sweep._search import journal

    lock, locked_syncs, sync = tmp_path / "study.log.lock", [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: locked_syncs.append(lock.is_symlink()) or sync(file))
    run_search(Trainer(), tmp_path, trials=1, pruner=optuna.pruners.NopPruner())
    assert set(locked_syncs) == {False}
    monkeypatch.setattr(journal, "_drop_torn_line", lambda file: lock.unlink())
    run_search(Trainer(), tmp_path, trials=2, pruner=optuna.pruners.NopPruner())
    assert states(tmp_path) == ["COMPLETE"] * 2


def test_the_journal_is_read_once_however_many_trials_are_judged(tmp_path, monkeypatch):
    from cfgutil.sweep._search import journal

    sizes, unread = [], journal._Backend._unread
    monkeypatch.setattr(journal._Backend, "_unread", lambda self: sizes.append(data := unread(self)) or data)
    run_search(Trainer(), tmp_path, trials=5, pruner=optuna.pruners.NopPruner())
    assert b"".join(sizes) == (tmp_path / "study.log").read_bytes()


def test_a_draw_whose_run_is_open_elsewhere_is_taken_up_later(tmp_path, capsys):
    def stopped(config, run):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_search(stopped, tmp_path, trials=1)
    [saved] = cfgutil.list_runs(tmp_path)
    with ThreadPoolExecutor(1) as thread, cfgutil.Run(saved.directory, mode="add"):
        call = thread.submit(
            run_search, Trainer(), tmp_path, trials=1, run={"resume": True, "accept_code": True}
        )
        wait_until(lambda: call.done() or "with another process" in capsys.readouterr().err)
    assert [result.status for result in call.result()] == ["finished"]


def test_a_disk_that_stays_full_stops_a_search_and_fails_no_draw(tmp_path):
    def full(config, run):
        raise ValueError("RESOURCE_EXHAUSTED: Error writing ckpt [OS error 28: No space left on device]")

    with pytest.raises(RuntimeError, match=r"(?s)left for the next call.*No space left"):
        run_search(full, tmp_path, trials=9)
    assert [result.status for result in sweep.results(tmp_path)] == ["interrupted"] * 4
    run_search(Trainer(), tmp_path, trials=4)
    assert states(tmp_path) == ["COMPLETE"] * 4


def test_a_draw_that_alone_fills_the_disk_is_left_for_the_next_call_and_the_others_go_on(tmp_path):
    def train(config, run):
        if config.seed == 1:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        run.log({"eval/loss": 1})

    sampler = optuna.samplers.GridSampler({"seed": [0, 1, 2]})
    results = run_search(train, tmp_path, {"seed": [0, 1, 2]}, trials=3, sampler=sampler)
    found = {result.trial.config.seed: result.status for result in results}
    assert found == {0: "finished", 1: "interrupted", 2: "finished"}
    assert sum("No space left" in (result.error or "") for result in results) == 1
    assert sorted(states(tmp_path)) == ["COMPLETE", "COMPLETE", "RUNNING"]
