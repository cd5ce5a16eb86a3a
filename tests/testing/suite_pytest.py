"""Tests that go wrong in their workers. test_workers.py runs them under pytest and reads the verdicts."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from cfgutil import testing
from cfgutil.testing import _launch

one_worker = testing.NamedDistribution("one_worker", os.getpid, cpu_devices=1)
PIDS = Path(os.environ["PIDS"])
assert "BREAK_IMPORT" not in os.environ, "at import"


@pytest.fixture(autouse=True)
def start_a_child():
    if not testing.in_main_process():
        child = subprocess.Popen(["sleep", "600"])
        (PIDS / str(child.pid)).touch()
        (PIDS / str(os.getpid())).touch()


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setenv("CFGUTIL_TEST_TIMEOUT", "2")


@pytest.fixture
def short_grace(monkeypatch):
    """Rank 0 is given up on sooner. The real wait must end before Gloo's 30 seconds do."""
    assert max(_launch._GRACE_SECS.values()) <= 20
    monkeypatch.setattr(_launch, "_GRACE_SECS", dict.fromkeys(_launch._GRACE_SECS, 0.5))


@testing.generate(testing.combine(how=["fails", "dies", "skips"], num_workers=2))
def test_rank_0_waits_and_rank_1(how, short_grace):
    import jax
    from jax.experimental import multihost_utils

    if jax.process_index() == 1:
        print("last words")
        assert how != "fails"
        if how == "dies":
            os._exit(3)
        pytest.skip("not on rank 1")
    multihost_utils.sync_global_devices("never")


@testing.generate([{"num_workers": 2}])
def test_one_skips_and_one_fails_later():
    import jax

    if jax.process_index() == 0:
        pytest.skip()
    time.sleep(1)
    raise RuntimeError("after the skip")


@testing.generate([{"num_workers": 2}])
def test_hangs(short_timeout):
    from jax._src.distributed import global_state  # Starting the back end could outlast the timeout.

    if global_state.process_id == 1:
        time.sleep(600)


@pytest.fixture
def broken_tear_down():
    yield
    assert testing.in_main_process(), "in the tear-down"


@testing.generate([{"pid": one_worker}])
def test_tear_down_fails(pid, broken_tear_down):
    pass


@pytest.mark.xfail(raises=KeyError, strict=True)
@testing.generate([{"pid": one_worker}])
def test_known_to_fail(pid):
    raise KeyError


@testing.generate([{"pid": one_worker}])
@pytest.mark.parametrize("unstable", [os.getpid()])
def test_id_changes(pid, unstable):
    pass


@testing.generate([{"pid": one_worker}])
def test_env_cannot_be_pickled(pid):
    pass


@pytest.fixture(autouse=True)
def spoil_settings(request, monkeypatch):
    if "env_cannot" in request.node.name:
        monkeypatch.setattr(testing.env(), "stream", sys.stdout, raising=False)
    if "import_fails" in request.node.name:
        monkeypatch.setenv("BREAK_IMPORT", "1")
    if "timeout_is_no_number" in request.node.name:
        monkeypatch.setenv("CFGUTIL_TEST_TIMEOUT", "soon")


@testing.generate([{"pid": one_worker}])
def test_timeout_is_no_number(pid):
    pass


@testing.generate([{"pid": one_worker}])
def test_import_fails(pid):
    pass
