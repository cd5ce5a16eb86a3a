import http.server
import json
import shutil
import threading

import numpy as np
import PIL.Image
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cfgutil
from cfgutil._run.pipeline import feed
from cfgutil.trackers._mlflow.names import key_refuses
from cfgutil.trackers._vendor_limits import legal_name
from tests.processes import wait_until
from tests.trackers.setups import MATRIX, PIXELS, log_media, open_run, troubles
from tests.trackers.stores import mlflow_client, mlflow_runs, read

pytestmark = pytest.mark.slow


def test_media_become_images_curves_and_artifacts(tmp_path, caplog):
    with open_run(tmp_path, "mlflow") as run:
        log_media(run)
    [artifacts] = tmp_path.glob("mlflow/artifacts/*/artifacts")
    [image] = artifacts.glob("images/eval*digits*step*3*.png")
    assert np.array_equal(PIL.Image.open(image), PIXELS)
    assert len(list(artifacts.glob("images/*.png"))) == 2
    assert np.array_equal(np.load(artifacts / "tensors/attention/3.npy"), MATRIX)
    assert sum(json.loads((artifacts / "histograms/act/3.json").read_text())["counts"]) == 4
    expected = {"loss": 0.5, "act.min": 1, "act.max": 4, "act.mean": 2, "act.std": pytest.approx(1.5**0.5)}
    assert read("mlflow", tmp_path).numbers == {name: [(3, value)] for name, value in expected.items()}
    assert not troubles(caplog)


def test_options_name_and_project_reach_the_run_and_text_is_a_tag(tmp_path):
    import mlflow

    options = {"tags": {"seed": 3}, "description": "noted"}
    with open_run(tmp_path, "mlflow", options, name="first", project="digits") as run:
        run.log({"phase": "warm", "mlflow.runName": "other"}, 0)
        run.log({"phase": "warm"}, 1)
        run.log({"phase": "decay"}, 2)
    client = run.trackers["mlflow"].tracker
    stored = client.get_run(run.trackers["mlflow"].run_id)
    assert client.get_experiment(stored.info.experiment_id).name == "digits"
    assert (stored.info.run_name, stored.info.status) == ("first", "FINISHED")
    assert stored.data.tags.items() >= {"seed": "3", "mlflow.note.content": "noted", "phase": "decay"}.items()
    assert read("mlflow", tmp_path).texts["phase"] == [(0, "warm"), (2, "decay")]
    assert mlflow.active_run() is None


def test_a_failed_run_is_marked_and_a_changed_parameter_gets_a_second_name(tmp_path, caplog):
    def status():
        return [run.info.status for run in mlflow_runs(mlflow_client(tmp_path))]

    with pytest.raises(ZeroDivisionError), open_run(tmp_path, "mlflow", config={"lr": 1, "long": "x" * 7000}):
        raise ZeroDivisionError
    assert status() == ["FAILED"]
    for _ in range(2):
        with open_run(
            tmp_path, "mlflow", config={"lr": 2, "long": "x" * 7000}, allow_config_change=True
        ) as run:
            assert run.trackers and status() == ["RUNNING"]
    assert read("mlflow", tmp_path).config == {"lr": "1", "lr v2": "2", "long": "x" * 6000}
    assert not troubles(caplog)


def test_a_run_that_the_store_no_longer_has_starts_anew(tmp_path):
    with open_run(tmp_path, "mlflow") as run:
        tracker = run.trackers["mlflow"]
    tracker.tracker.delete_run(tracker.run_id)
    for step in range(2):
        with open_run(tmp_path, "mlflow") as run:
            run.log({"loss": 1.0}, step)
        assert read("mlflow", tmp_path).numbers == {"loss": [(step, 1.0)]}
        (tmp_path / "mlflow/mlflow.db").unlink()


def test_runs_in_a_store_that_the_user_names_follow_mlflows_variables(tmp_path, monkeypatch):
    open_run(tmp_path, "mlflow").close()
    client = mlflow_client(tmp_path)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", client.create_experiment("chosen"))
    with open_run(None, "mlflow", {"tracking_uri": client.tracking_uri}) as run:
        run_id = run.trackers["mlflow"].run_id
    with open_run(None, "mlflow", {"tracking_uri": client.tracking_uri, "run_id": run_id}) as run:
        run.log({"loss": 0.5})
    stored = client.get_run(run_id)
    assert (client.get_experiment(stored.info.experiment_id).name, stored.data.metrics) == (
        "chosen",
        {"loss": 0.5},
    )


def test_a_closed_run_holds_no_file_open(tmp_path):
    open_run(tmp_path, "mlflow").close()
    assert not [file.path for file in psutil.Process().open_files() if str(tmp_path) in file.path]


@given(st.lists(st.text("./a_ @é\n") | st.text() | st.text("ab", min_size=248), unique=True))
def test_any_names_become_legal_and_distinct(names):
    from mlflow.utils.validation import _validate_metric

    def fit(name):
        return legal_name(name, refused=key_refuses())

    names = {*names, *map(fit, names)}
    assert len(set(map(fit, names))) == len(names)
    for name in names:
        _validate_metric(fit(name), 0.0, 0, 0)


def test_a_real_server_gets_every_row_across_an_outage(mlflow_server, monkeypatch, caplog):
    import mlflow

    # With no retries of its own, the client meets this outage as it would one of many minutes.
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    config = {f"setting{i}": i for i in range(250)}
    wide = {f"layer{i}/norm": float(i) for i in range(1200)}
    client = mlflow.MlflowClient(mlflow_server.url)
    run = open_run(None, "mlflow", config=config, project="remote")
    run_id = run.trackers["mlflow"].run_id
    run.log({"loss": 0.0, **wide}, 0)
    wait_until(lambda: len(client.get_run(run_id).data.metrics) == 1201)
    with mlflow_server.down():
        for step in range(1, 200):
            run.log({"loss": float(step), "phase": f"part {step // 100}", "nan": float("nan")}, step)
        run.flush()
    wait_until(lambda: client.get_run(run_id).data.tags.get("phase") == "part 1")
    log_media(run, 200)
    run.close()
    stored = client.get_run(run_id)
    history = sorted((metric.step, metric.value) for metric in client.get_metric_history(run_id, "loss"))
    assert history == [*((step, step) for step in range(200)), (200, 0.5)]
    assert np.isnan(stored.data.metrics["nan"])
    assert (len(stored.data.params), stored.info.status) == (250, "FINISHED")
    assert {file.path for file in client.list_artifacts(run_id)} == {
        "histograms",
        "images",
        "tensors",
        "text",
    }
    assert not [message for message in troubles(caplog) if "made no progress" not in message]


class Busy(http.server.BaseHTTPRequestHandler):
    """Refuses the first try of each request, as a proxy in front of a loaded server does."""

    def do_POST(self):
        request = self.path, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_repeat = self.path in self.server.refused
        self.server.refused ^= {self.path}
        status, body = (200, b'{"run": {"info": {"run_id": "r"}}}') if is_repeat else self.server.refusal
        self.server.taken += [request] if is_repeat else []
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *arguments):
        pass


@pytest.mark.parametrize("refusal", [(503, b"<h1>Unavailable</h1>"), (429, b'{"message": "slow down"}')])
def test_rows_that_a_busy_server_refused_follow(monkeypatch, refusal):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Busy) as server:
        server.refusal, server.refused, server.taken = refusal, set(), []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        options = {"tracking_uri": f"http://127.0.0.1:{server.server_port}", "experiment_id": "0"}
        with cfgutil.Run(trackers=["mlflow"], options={"mlflow": options}, console_secs=None) as run:
            run.log({"loss": 0.25}, 3)
        server.shutdown()
    batches = [json.loads(body) for path, body in server.taken if path.endswith("log-batch")]
    assert [metric["value"] for batch in batches for metric in batch.get("metrics", ())] == [0.25]


def test_a_broken_artifact_store_holds_up_no_metric_and_its_files_follow_later(
    mlflow_server, tmp_path, monkeypatch, caplog
):
    import mlflow

    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    client = mlflow.MlflowClient(mlflow_server.url)
    obstacle = mlflow_server.artifacts / client.create_experiment("broken")
    obstacle.write_text("a file, where the server needs a folder")
    run = open_run(tmp_path, "mlflow", project="broken")
    run_id = run.trackers["mlflow"].run_id
    for step in range(50):
        run.log({"loss": 1.0, "phase": "warm"}, step)
        run.flush()
    wait_until(lambda: len(client.get_metric_history(run_id, "loss")) == 50)
    wait_until(lambda: "MLflow takes no artifacts" in caplog.text)
    assert "text/phase/0.txt failed with" in caplog.text
    with monkeypatch.context() as impatient:
        impatient.setattr(feed, "PATIENCE_SECS", 3.0)
        run.close()
    assert "artifact store is broken" in troubles(caplog)[-1]
    assert client.get_run(run_id).info.status == "FINISHED"

    obstacle.unlink()
    open_run(tmp_path, "mlflow").close()
    assert [file.path for file in client.list_artifacts(run_id, "text/phase")] == ["text/phase/0.txt"]


def test_the_run_that_mlflow_run_has_made_is_used_by_the_first_run_only(tmp_path, monkeypatch):
    open_run(tmp_path, "mlflow").close()
    client = mlflow_client(tmp_path)
    made = client.create_run("0").info.run_id
    monkeypatch.setenv("MLFLOW_TRACKING_URI", client.tracking_uri)
    monkeypatch.setenv("MLFLOW_RUN_ID", made)
    for step, folder in enumerate(["first", "second", "first"]):
        with open_run(tmp_path / folder, "mlflow") as run:
            run.log({"loss": 1.0}, step)
    assert [metric.step for metric in client.get_metric_history(made, "loss")] == [0, 2]


def test_artifacts_follow_a_folder_that_was_moved(tmp_path):
    with open_run(tmp_path / "old", "mlflow") as run:
        run.log({"phase": "warm"}, 0)
    shutil.move(tmp_path / "old", tmp_path / "new é")
    with open_run(tmp_path / "new é", "mlflow") as run:
        run.log({"phase": "decay"}, 1)
    assert not (tmp_path / "old").exists()
    listed = mlflow_client(tmp_path / "new é").list_artifacts(run.trackers["mlflow"].run_id, "text/phase")
    assert [file.path for file in listed] == ["text/phase/0.txt", "text/phase/1.txt"]


@pytest.mark.parametrize("is_windows", [False, True])
def test_a_colon_stays_in_a_name_except_where_mlflow_refuses_it(tmp_path, monkeypatch, caplog, is_windows):
    monkeypatch.setattr("mlflow.utils.validation.is_windows", lambda: is_windows)
    with open_run(tmp_path, "mlflow", config={"a:b": 1}) as run:
        run.log({"mAP:50": 0.5, "loss": 1.0}, 0)
    stored = read("mlflow", tmp_path)
    assert sorted(stored.numbers.values()) == [[(0, 0.5)], [(0, 1.0)]] and len(stored.config) == 1
    assert ("mAP:50" in stored.numbers) != is_windows and not troubles(caplog)


def test_a_parameter_that_changes_back_has_its_current_value_last_and_as_a_tag(tmp_path):
    for lr in (1, 2, 1):
        open_run(tmp_path, "mlflow", config={"lr": lr}, allow_config_change=True).close()
    [run] = mlflow_runs(mlflow_client(tmp_path))
    assert run.data.params == {"lr": "1", "lr v2": "2", "lr v3": "1"}
    assert run.data.tags["current/lr"] == "1"


def test_an_interrupted_run_is_marked_as_killed(tmp_path):
    cfgutil.Run(tmp_path, trackers=["mlflow"]).close(status="interrupted")
    assert [run.info.status for run in mlflow_runs(mlflow_client(tmp_path))] == ["KILLED"]
