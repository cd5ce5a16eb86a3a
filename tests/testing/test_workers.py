"""Generated tests that run in other processes."""

import os
import signal
import subprocess
import sys
import unittest
from pathlib import Path
from xml.etree import ElementTree

import pytest

from cfgutil import testing
from tests.processes import assert_all_end, wait_until

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent

# A worker runs this line again when it imports the module, and keeps the main process's value.
testing.env().importer = os.getpid()


def all_devices():
    import jax

    return jax.devices()


cluster = testing.NamedDistribution("cluster", all_devices, num_workers=2, has_chief=True, cpu_devices=2)


@pytest.fixture
def shared_folder(tmp_path, monkeypatch):
    """A folder in which all three workers must leave a file."""
    if not testing.in_main_process():
        yield testing.env().folder
        return
    monkeypatch.setenv("CFGUTIL_RANK", "0")
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    monkeypatch.setenv("CFGUTIL_TEST_TIMEOUT", "300")
    monkeypatch.setattr(testing.env(), "folder", tmp_path, raising=False)
    yield tmp_path
    assert sorted(os.listdir(tmp_path)) == ["0", "1", "2"]


@testing.generate([{"devices": cluster}])
def test_a_chief_and_its_workers_are_one_jax_job(devices, num_workers, has_chief, shared_folder):
    import jax
    from jax.experimental import multihost_utils

    assert (len(devices), jax.local_device_count(), num_workers, has_chief) == (6, 2, 2, True)
    assert multihost_utils.process_allgather(jax.process_index()).tolist() == [0, 1, 2]
    assert not testing.in_main_process()
    assert "CFGUTIL_RANK" not in os.environ
    assert testing.env().importer == os.getppid()
    with pytest.raises(AttributeError, match="read-only in a worker"):
        testing.env().folder = None
    with pytest.raises(AttributeError, match="read-only in a worker"):
        del testing.env().folder
    (shared_folder / str(jax.process_index())).touch()


class VirtualDevicesTest(unittest.TestCase):
    @pytest.fixture(autouse=True)
    def use_a_fixture(self):
        self.had_fixture = True

    def setUp(self):
        all_devices()

    @testing.generate([{"devices": testing.NamedDistribution("four", all_devices, cpu_devices=4)}])
    def test_are_there_although_jax_has_started_in_the_main_process(self, devices):
        assert len(devices) == 4
        assert self.had_fixture


def start(folder, *args):
    variables = os.environ | {"PIDS": str(folder), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, *args], cwd=HERE, env=variables, **pipes)


def output_of(folder, *args):
    return start(folder, *args).communicate(timeout=300)[0]


def pids(folder):
    return [int(name) for name in os.listdir(folder) if name.isdigit()]


def verdicts(folder, selection, *options):
    """Run some of suite_pytest.py, and return the kind, text and output of each verdict."""
    report = folder / "report.xml"
    options = [*options, "--noconftest", f"--junitxml={report}", "-ojunit_logging=system-out"]
    output_of(
        folder, "-m", "pytest", "-pno:cacheprovider", *options, "-k", selection, "--", "suite_pytest.py"
    )
    return [
        (case[0].tag, f"{case[0].get('message')}\n{case[0].text or ''}", case.findtext("system-out"))
        for case in ElementTree.parse(report).iter("testcase")
    ]


@pytest.mark.parametrize(
    ("selection", "kind", "parts"),
    [
        ("rank_1 and fails", "failure", ["rank 1 failed:", "suite_pytest.py:", "assert 'fails' != 'fails'"]),
        ("rank_1 and dies", "failure", ["rank 1 exited with status 3", "last words"]),
        ("rank_1 and skips", "skipped", ["rank 1 skipped: not on rank 1"]),
        ("fails_later", "failure", ["rank 1 failed:", "RuntimeError: after the skip"]),
        ("hangs", "failure", ["rank 1 hung: it timed out after 2 s", "in test_hangs"]),
        ("tear_down", "failure", ["rank 0 failed:", "in the tear-down"]),
    ],
    ids=["fails", "dies", "skips", "fails after a skip", "hangs", "tear-down fails"],
)
def test_a_workers_fault_is_the_verdict_and_leaves_no_process(tmp_path, selection, kind, parts):
    [(tag, message, output)] = verdicts(tmp_path, selection)
    assert tag == kind, message
    assert all(part in message for part in parts), message
    assert ("[rank 1] last words" in output) == ("rank_1" in selection)
    assert_all_end(pids(tmp_path))


def test_xfail_holds_in_a_worker_under_xdist(tmp_path):
    [(tag, message, _)] = verdicts(tmp_path, "known_to_fail", "-pxdist", "-n1", "--dist=loadgroup")
    assert (tag, message.strip()) == ("skipped", "rank 0 xfailed:")


def test_what_keeps_workers_from_starting_is_explained(tmp_path):
    found = verdicts(tmp_path, "id_changes or env_cannot or no_number or import_fails")
    assert [tag for tag, _, _ in found] == ["failure"] * 4
    assert "needs the same id in every process" in found[0][1]
    assert "env().stream cannot be pickled" in found[1][1]
    assert "CFGUTIL_TEST_TIMEOUT must be a positive number of seconds, got 'soon'" in found[2][1]
    assert "AssertionError: at import" in found[3][1]


def test_unittest_sets_up_and_tears_down_in_each_worker(tmp_path):
    output = output_of(tmp_path, "-m", "unittest", "-k", "rank_1_fails", "suite_unittest")
    assert "AssertionError: rank 1 failed:" in output
    assert "self.assertEqual(jax.process_index(), 0)" in output
    assert "rank 0 failed" not in output
    events = sorted(" ".join(file.read_text().split()) for file in tmp_path.iterdir())
    assert events == ["module class up down", "module class up test down", "module class up test down"]


def test_an_absltest_script_passes_its_flags_and_verdicts_on(tmp_path):
    output = output_of(tmp_path, "suite_unittest.py", "--colour=blue", "--", "-kflags", "-kskips", "-kknown")
    assert "rank 0 skipped: not here" in output
    assert "Ran 3 tests" in output
    assert "OK (skipped=1, expected failures=1)" in output


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["interrupted", "killed"])
def test_workers_end_with_the_main_process(tmp_path, number):
    main = start(tmp_path, "-m", "unittest", "-k", "sleeps", "suite_unittest")
    wait_until(lambda: any("asleep" in file.read_text() for file in tmp_path.iterdir()))
    main.send_signal(number)
    main.communicate(timeout=120)
    assert_all_end(pids(tmp_path))


def test_the_sharded_step_example_passes(tmp_path):
    example = HERE.parents[1] / "examples" / "08_sharded_step_test.py"
    assert "4 passed" in output_of(tmp_path, "-m", "pytest", "-pno:cacheprovider", example)
