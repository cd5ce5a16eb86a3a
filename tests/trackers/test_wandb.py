import gzip
import http.server
import importlib.metadata
import json
import os
import threading

import numpy as np
import PIL.Image
import pytest
from packaging.version import Version

from tests.processes import wait_until
from tests.scripts import run_script
from tests.trackers.setups import MATRIX, PIXELS, log_media, open_run, troubles
from tests.trackers.stores import read, wandb_records

pytestmark = pytest.mark.slow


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
    import wandb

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
    run = open_run(tmp_path, "wandb", config={"lr": 2}, allow_config_change=True)
    run.close()
    assert [record["exit_code"] for record in wandb_records(tmp_path, "exit")] == [1, 0]
    assert run.trackers["wandb"].tracker.settings.resume == "allow"
    assert read("wandb", tmp_path).config == {"lr": 2}


def test_a_run_with_no_directory_leaves_the_users_own_wandb_run_alone(tmp_path):
    import wandb

    own = wandb.init(dir=tmp_path / "own")
    with open_run(None, "wandb", {"dir": tmp_path / "ours"}) as run:
        run.log({"loss": 1.0}, 0)
    assert wandb.run is own
    own.log({"mine": 1})
    own.finish()
    assert read("wandb", tmp_path / "ours").numbers == {"loss": [(0, 1.0)]}
    wait_until(lambda: wandb_records(tmp_path / "own", "exit"))
    assert ["mine" in record["item"] for record in wandb_records(tmp_path / "own", "history")] == [True]


@pytest.fixture
def init_arguments(monkeypatch):
    """What `wandb.init` would be called with. It never runs, since here nothing keeps it off the network."""
    import wandb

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


def test_the_config_is_nested_and_no_key_has_a_dot(tmp_path):
    config = {
        "optim": {"lr": 0.5},
        "optim.clip": 1,
        "mix": {"v1.5": 2},
        "layers": [{"width": 8}],
        "sizes": [1, 2],
    }
    open_run(tmp_path, "wandb", config=config).close()
    [sent] = [r["update"] for r in wandb_records(tmp_path, "config") if "sizes" in r.get("update", ())]
    [(key, value)] = sent.pop("mix").items()
    assert key.startswith("v1_5--") and value == 2
    assert sent == {"optim": {"lr": 0.5, "clip": 1}, "layers": {"0": {"width": 8}}, "sizes": [1, 2]}


def test_wandbs_variables_beat_our_defaults(tmp_path):
    variables = {"DIR": str(tmp_path / "chosen"), "NAME": "named", "PROJECT": "theirs", "RUN_ID": "fixed"}
    script = "import cfgutil; cfgutil.Run('run', trackers=['wandb']).close()"
    run_script(tmp_path, script, env={f"WANDB_{name}": value for name, value in variables.items()})
    record = wandb_records(tmp_path / "chosen", "run")[0]
    assert [record[key] for key in ("display_name", "project", "run_id")] == ["named", "theirs", "fixed"]


class Service(http.server.BaseHTTPRequestHandler):
    """Stands in for W&B's server, which cannot run on loopback."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = json.loads(gzip.decompress(body) if body[:2] == b"\x1f\x8b" else body)
        status, answer = self._answer(request) if self.path == "/graphql" else (200, {})
        for line in request.get("files", {}).get("wandb-history.jsonl", {}).get("content", ()):
            self.server.history.append((self.path.split("/")[-2], json.loads(line)["global_step"]))
        content = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def _answer(self, request):
        name = (request.get("variables") or {}).get("name")
        is_deleted = name in self.server.deleted
        if request.get("operationName") == "UpsertBucket" and is_deleted:
            self.server.refusals += 1
            return 409, {"errors": [{"message": f"run {name} was previously created and deleted"}]}
        project = {"id": "1", "name": "digits", "entity": {"id": "1", "name": "lab"}}
        known = {
            "serverInfo": {"features": []},
            "RunType": {"fields": []},
            "viewer": {"id": "1", "entity": "lab", "username": "me", "email": "", "flags": "{}"},
            "model": {**project, "bucket": None},
            "project": {"run": None if is_deleted else {"id": "1", "name": name, "state": "finished"}},
            "upsertBucket": {"bucket": {"id": "1", "name": name, "project": project}, "inserted": True},
            "createRunFiles": {"runID": "1", "uploadHeaders": [], "files": []},
        }
        return 200, {"data": {key: value for key, value in known.items() if key in request["query"]}}

    def log_message(self, *arguments):
        pass


@pytest.fixture
def service():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        server.history, server.deleted, server.refusals = [], set(), 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def attempt_online(tmp_path, service, **variables):
    """Log one row. Return the id that the run has afterwards, and what was printed."""
    script = """
    import cfgutil
    with cfgutil.Run("run", trackers=["wandb"]) as run:
        run.log({"loss": 0.5})
    """
    url = f"http://127.0.0.1:{service.server_port}"
    online = {"MODE": "online", "API_KEY": "a" * 40, "BASE_URL": url, "SERVICE": "", **variables}
    done = run_script(tmp_path, script, env={f"WANDB_{key}": value for key, value in online.items()})
    return (tmp_path / "run/wandb/run_id").read_text().strip(), done.stdout + done.stderr


def test_a_restart_goes_on_in_the_same_run_until_that_is_deleted_at_wandb(tmp_path, service):
    first, _ = attempt_online(tmp_path, service)
    attempt_online(tmp_path, service)
    service.deleted.add(first)
    second, printed = attempt_online(tmp_path, service)
    assert second != first and service.history == [(first, 0), (first, 1), (second, 2)]
    assert f"The run {first} was deleted at W&B" in printed and service.refusals == 0


@pytest.mark.skipif(
    Version(importlib.metadata.version("wandb")) < Version("0.28.2"),
    reason="a stated limit: it retries the id for minutes",
)
def test_a_deleted_run_of_which_only_the_id_is_known_is_replaced_too(tmp_path, service):
    (tmp_path / "run/wandb").mkdir(parents=True)
    (tmp_path / "run/wandb/run_id").write_text("gone\n")
    service.deleted.add("gone")
    run_id, _ = attempt_online(tmp_path, service, INIT_TIMEOUT="8")
    assert run_id != "gone" and service.history == [(run_id, 0)]
