"""The pytest plugin of `make quick`: it skips each test that turns out to need a process or a slow import.

This needs no markers. A test is stopped at the moment that it starts a process or imports one of
`SLOW_IMPORTS`, and a module that imports one at its top is skipped whole. So a module whose tests
mostly need no JAX should import JAX inside the few that do.
"""

import sys

import pytest

SLOW_IMPORTS = {
    *("jax", "flax", "optax", "sklearn", "mlxu"),
    *("comet_ml", "mlflow", "tensorboard", "wandb"),
    *("dask", "distributed", "optuna", "submitit", "matplotlib", "pandas"),
}
PROCESS_EVENTS = {"subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn", "os.system"}

# Why the current test was stopped. The code under test may swallow the exception that stopped it.
_reasons = []


def _stop(reason):
    _reasons.append(reason)
    pytest.skip(reason, allow_module_level=True)


class _ImportGuard:
    def find_spec(self, name, path=None, target=None):
        if name in SLOW_IMPORTS:
            _stop(f"imports {name}")
        # `multiprocessing` raises no audit event when it spawns a process, but it first imports this.
        if name == "multiprocessing.popen_spawn_posix":
            _stop("starts a process")


def _process_guard(event, arguments):
    if event in PROCESS_EVENTS:
        _stop("starts a process")


def _would_start_git(*args, **kwargs):
    _stop("starts git")


@pytest.fixture(autouse=True, scope="session")
def stop_runs_with_a_directory():
    """Each asks git for its commit, but too late to stop it cheaply, and a sweep would outlive the skip."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cfgutil._run.store.directory.Directory.__init__", _would_start_git)
        patch.setattr("cfgutil.sweep._run._run_list", _would_start_git)
        yield


def pytest_collection():
    sys.meta_path.insert(0, _ImportGuard())
    sys.addaudithook(_process_guard)


def pytest_runtest_logstart():
    _reasons.clear()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if _reasons and (report.failed or report.when == "call"):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1], _reasons[0])
    return report
