"""A config that is pickled for a worker is the same config there."""

import importlib.metadata
import runpy

import cloudpickle
import pytest

import cfgutil
from tests.config.test_identity import MAKERS
from tests.scripts import run_script

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kind", [kind for kind in MAKERS if kind not in ("mesh", "sharding")])
def test_a_workers_copy_has_the_fingerprint_of_the_original(kind):
    if kind == "key" and importlib.metadata.version("jax").startswith("0.8."):
        pytest.skip("this JAX cannot pickle a random key")
    config = {"x": MAKERS[kind](1)}
    copy = cloudpickle.loads(cloudpickle.dumps(config))
    assert cfgutil.fingerprint(copy) == cfgutil.fingerprint(config)


def test_a_jobs_copy_of_a_lambda_outlasts_an_edit_of_its_source(tmp_path):
    file = tmp_path / "script.py"
    file.write_text("schedule = lambda step: step * 2\n")
    config = {"x": runpy.run_path(str(file))["schedule"]}
    before, parcel = cfgutil.fingerprint(config), cloudpickle.dumps(config)
    file.write_text("schedule = lambda step: step * 3\n")
    assert cfgutil.fingerprint(cloudpickle.loads(parcel)) == before


REDEFINED = """
import cfgutil, cloudpickle
configs = []
for n in range(3):
    def scaled(x, n=n):
        return x * n
    configs.append({"x": scaled})
before = list(map(cfgutil.fingerprint, configs))
assert len(set(before)) == 3
assert list(map(cfgutil.fingerprint, cloudpickle.loads(cloudpickle.dumps(configs)))) == before
"""


def test_functions_of_a_script_that_share_a_name_are_told_apart_there_and_in_a_worker(tmp_path):
    run_script(tmp_path, REDEFINED)
