import pytest

from cfgutil._run.pipeline import feed
from tests.trackers.setups import MlflowServer


@pytest.fixture(autouse=True, scope="package")
def _patience():
    """On a busy machine, a vendor's first start may take longer than a run waits for a tracker."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(feed, "PATIENCE_SECS", 300.0)
        yield


@pytest.fixture(scope="session")
def _shared_mlflow_server(tmp_path_factory):
    server = MlflowServer(tmp_path_factory.mktemp("mlflow"))
    server.start()
    yield server
    server.kill()


@pytest.fixture
def mlflow_server(_shared_mlflow_server, monkeypatch):
    """It takes seconds to start, so the tests share it, each with an experiment of its own."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", _shared_mlflow_server.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return _shared_mlflow_server
