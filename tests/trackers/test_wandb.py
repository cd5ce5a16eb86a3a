import json
import os

import numpy as np
import PIL.Image
import pytest
import wandb

from tests.trackers.setups import MATRIX, PIXELS, log_media, open_run, troubles
from tests.trackers.stores import read, wandb_records


def test_media_are_wandbs_own_kinds(tmp_path, caplog):
    with open_run(tmp_path, "wandb") as run:
        log_media(run)
    [row] = [record["item"] for record in wandb_records(tmp_path, "history")]
    [files] = tmp_path.glob("wandb/offline-run-*/files")
    assert np.array_equal(PIL.Image.open(files / row["eval/digits.path"]), PIXELS)
    assert sorted(PIL.Image.open(file).size for file in files.rglob("*.png")) == [(6, 1), (6, 4)]
    assert (row["act._type"], sum(row["act.values"])) == ("histogram", 4)
    assert (row["act.bins"][0], row["act.bins"][-1]) == (1, 4)
    assert json.loads((files / row["attention.path"]).read_text())["data"] == MATRIX.tolist()
    assert row["mask"] == "tensor bool (200, 100)"
    assert not troubles(caplog)


def test_options_go_to_init_and_a_project_is_made_legal(tmp_path):
    options = {"tags": ["a", "b"], "id": "chosen", "settings": wandb.Settings(run_notes="noted", silent=True)}
    with open_run(tmp_path, "wandb", options, name="first", project="team/digits") as run:
        assert isinstance(run.trackers["wandb"].tracker, wandb.Run)
        run.trackers["wandb"].log({"direct": 1.0}, 4)
    record = wandb_records(tmp_path, "run")[0]
    stored = [record[key] for key in ("tags", "run_id", "notes", "display_name", "project")]
    assert stored == [["a", "b"], "chosen", "noted", "first", "team-digits"]
    assert read("wandb", tmp_path).numbers == {"direct": [(4, 1.0)]}


def test_a_failed_run_is_marked_and_its_restart_resumes_with_the_new_config(tmp_path):
    with pytest.raises(ZeroDivisionError), open_run(tmp_path, "wandb", config={"lr": 1}):
        raise ZeroDivisionError
    open_run(tmp_path, "wandb", config={"lr": 2}, allow_config_change=True).close()
    assert [record["exit_code"] for record in wandb_records(tmp_path, "exit")] == [1, 0]
    assert wandb_records(tmp_path, "run")[-1]["resume"]
    assert read("wandb", tmp_path).config == {"lr": 2}


def test_a_run_with_no_directory_leaves_the_users_own_wandb_run_alone(tmp_path):
    own = wandb.init(dir=tmp_path / "own")
    with open_run(None, "wandb", {"dir": tmp_path / "ours"}) as run:
        run.log({"loss": 1.0}, 0)
    assert wandb.run is own
    own.log({"mine": 1})
    own.finish()
    assert read("wandb", tmp_path / "ours").numbers == {"loss": [(0, 1.0)]}
    assert ["mine" in record["item"] for record in wandb_records(tmp_path / "own", "history")] == [True]


@pytest.fixture
def init_arguments(monkeypatch):
    """What `wandb.init` would be called with. It never runs, since here nothing keeps it off the network."""
    seen = {}

    def refuse(**arguments):
        seen.update(arguments)
        raise RuntimeError

    wandb.setup()
    monkeypatch.setattr(wandb, "init", refuse)
    for name in ("ERROR_REPORTING", "X_DISABLE_META", "X_DISABLE_STATS", "X_DISABLE_MACHINE_INFO"):
        monkeypatch.delenv(f"WANDB_{name}")
    return seen


def test_offline_switches_off_all_that_reaches_the_network(init_arguments):
    open_run(None, "wandb").close()
    assert init_arguments["settings"] == dict.fromkeys(
        ("x_disable_meta", "x_disable_machine_info", "x_disable_stats"), True
    )
    assert os.environ["WANDB_ERROR_REPORTING"] == "false"


def test_online_keeps_wandbs_defaults_and_a_fork_is_not_resumed(init_arguments):
    open_run(None, "wandb", {"mode": "online", "fork_from": "abc?_step=1"}).close()
    assert init_arguments["settings"] == {}
    assert "resume" not in init_arguments


def test_a_secret_flag_keeps_the_command_line_from_wandb(init_arguments, monkeypatch):
    from tests.trackers.test_contract import Train

    monkeypatch.setattr("sys.argv", ["train.py", "--config.token=hunter2"])
    open_run(None, "wandb", {"mode": "online"}, config=Train(token="hunter2")).close()
    assert init_arguments["settings"] == {"x_disable_meta": True}
