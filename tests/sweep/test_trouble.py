"""A full disk or an outage fails no trial, and throws no finished one away."""

import threading

import pytest
from optuna.distributions import IntDistribution

import cfgutil
from cfgutil import sweep
from cfgutil._folders import clients, open_folder
from cfgutil._run.store import claim, uploader
from cfgutil._support import patience
from cfgutil.sweep._search import journal
from tests.buckets import gate_of
from tests.faults import Trouble, striking
from tests.run.stored import pairs, status
from tests.sweep.trainers import Train

pytestmark = pytest.mark.slow


class Trainer:
    def __init__(self, before_return=lambda: None):
        self.returns = 0
        self._before_return = before_return

    def __call__(self, config, run):
        run.log({"loss": 0.5}, 0)
        self._before_return()
        self.returns += 1
        return 7


def assert_finished_once(trainer, root, result):
    assert (result.status, result.value, trainer.returns) == ("finished", 7, 1)
    assert [each.status for each in sweep.results(root)] == ["finished"]
    run = open_folder(root) / result.trial.name
    assert (status(run), pairs(run, "loss")) == ("finished", [(0, 0.5)])


@pytest.mark.parametrize(("kind", "is_search"), [("full", False), ("away", False), ("away", True)])
def test_a_short_trouble_at_any_moment_of_a_trial_is_outlasted(tmp_path, kind, is_search):
    points = sweep.search({"seed": 0}, metric="loss", trials=1) if is_search else [{"seed": 0}]
    for moment in range(0, 1000, 1 if is_search else 2):
        root, trainer = tmp_path / str(moment), Trainer()
        # A search has many more moments, so there only those in the trial's own folder are tried.
        with striking(Trouble(root / "seed-0" if is_search else root, kind, moment, 0.005)) as trouble:
            try:
                [result] = sweep.run(trainer, Train, points, root, resume=True)
            except OSError:  # The sweep had yet to start.
                assert not trainer.returns
                continue
        assert_finished_once(trainer, root, result)
        if trouble.end is None:
            assert moment > 10
            return
    pytest.fail("the last moments of a trial were not reached")


@pytest.mark.filterwarnings("ignore:The value of `grace_period`")
def test_a_search_outlasts_an_outage_between_two_trials(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_GRACE_SECS", 0.01)  # An outage may keep it from releasing its lock.
    points = sweep.search({"seed": IntDistribution(0, 1000)}, metric="loss", trials=2, seed=0)

    def train(config, run):
        run.log({"loss": 0.5}, 0)
        trouble.left = 10**6 if trained else moment
        trained.append(config.seed)

    for moment in range(0, 1000, 5):
        root, trained = tmp_path / str(moment), []
        with striking(Trouble(root, "away", 10**6, 0.005)) as trouble:
            results = sweep.run(train, Train, points, root, resume=True)
        assert ([result.status for result in results], len(trained)) == (["finished"] * 2, 2)
        if trouble.end is None:
            break
    assert 30 < moment < 995


@pytest.mark.parametrize("kind", ["full", "away"])
def test_a_trial_that_has_returned_waits_beyond_the_patience_and_says_why(
    tmp_path, kind, monkeypatch, caplog
):
    monkeypatch.setattr(patience, "SECS", 0.01)
    with striking(Trouble(tmp_path, kind, 10**6, 0.3)) as trouble:
        trainer = Trainer(lambda: setattr(trouble, "left", 0))
        [result] = sweep.run(trainer, Train, [{}], tmp_path)
    assert_finished_once(trainer, tmp_path, result)
    assert "trying again" in caplog.text


def test_a_trial_finishes_though_its_bucket_is_down_as_it_returns(s3, monkeypatch):
    def go_down():
        monkeypatch.setattr(clients, "CALL_SECS", 0.5)
        gate.state = "down"
        recovery.start()

    def recover():
        monkeypatch.setattr(clients, "CALL_SECS", 15)
        gate.state = "up"

    monkeypatch.setattr(patience, "SECS", 0.3)
    monkeypatch.setattr(uploader, "RETRY_SECS", 0.05)
    gate, trainer, recovery = gate_of(s3), Trainer(go_down), threading.Timer(1.5, recover)
    [result] = sweep.run(trainer, Train, [{}], s3)
    recovery.join()
    assert_finished_once(trainer, s3, result)


def test_a_trainer_that_cannot_save_while_its_folder_is_away_is_interrupted(tmp_path):
    def train(config, run):
        trouble.left = 0
        raise RuntimeError("could not connect to the endpoint")

    with striking(Trouble(tmp_path, "away", 10**6, 0.3)) as trouble:
        [result] = sweep.run(train, Train, [{}], tmp_path)
    assert result.status == sweep.results(tmp_path)[0].status == status(tmp_path / result.trial.name)
    assert result.status == "interrupted"


def test_a_plain_run_outlasts_a_disk_that_is_full_for_a_moment(tmp_path):
    with cfgutil.Run(tmp_path, console_secs=None) as run, striking(Trouble(tmp_path, "full", 0, 0.05)):
        run.log({"x": 0}, 0)
        run.flush()
        run.log({"x": 1}, 1)
    assert (status(tmp_path), pairs(tmp_path, "x")) == ("finished", [(0, 0), (1, 1)])


def test_a_sweep_of_one_trivial_trial_makes_few_requests(bucket, monkeypatch):
    monkeypatch.setattr(claim, "BEAT_SECS", 1000)
    before = gate_of(bucket).requests
    sweep.run(Trainer(), Train, [{}], bucket)
    assert 10 < gate_of(bucket).requests - before <= 25
