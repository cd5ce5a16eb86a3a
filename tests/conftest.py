"""Settings for the whole suite, made before any library is imported. Subprocesses inherit them."""

import compileall
import functools
import gc
import os
import signal
import sys
from pathlib import Path

import pytest
from absl import logging as absl_logging
from hypothesis import HealthCheck, settings

import cfgutil
from cfgutil._code.version import home
from cfgutil._config.flags.command_line import ALIASES_BY_CLASS
from cfgutil._run.store import surroundings
from cfgutil._support.known_secrets import SECRETS
from tests.buckets import anywhere, bucket, gcs, keep_clients_on_loopback, s3  # noqa: F401

# Without these, the vendors' clients reach for hosts other than loopback, even when offline.
os.environ.update(
    COMET_AUTO_LOG_CO2="false",
    COMET_AUTO_LOG_ENV_DETAILS="false",
    COMET_DISABLE_AUTO_LOGGING="1",
    COMET_ERROR_TRACKING_ENABLE="false",
    JAX_PLATFORMS=os.environ.get("TEST_JAX_PLATFORMS", "cpu"),
    MLFLOW_DISABLE_TELEMETRY="true",
    WANDB_ERROR_REPORTING="false",
    WANDB_MODE="offline",
    WANDB_X_DISABLE_MACHINE_INFO="true",
    WANDB_X_DISABLE_META="true",
    WANDB_X_DISABLE_STATS="true",
)
keep_clients_on_loopback()

# The tests start a thousand processes. In each, the idle threads of NumPy's BLAS would spin at the import.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

# On a busy machine, a test's workers may need more than the usual minute.
os.environ.setdefault("CFGUTIL_TEST_TIMEOUT", "600")

# With JAX and the vendors loaded, the usual threshold has a tenth of the time go to looking for cycles.
gc.set_threshold(20_000)

# Importing MLflow 3.9 closes every logging handler, and absl's would close pytest's capture with it.
absl_logging.get_absl_handler().python_handler.setStream(sys.__stderr__)

# A shell starts a background job with Ctrl-C ignored, and the tests' own processes would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

_RELAXED = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=10, **_RELAXED)
settings.register_profile("usual", derandomize=True, max_examples=100, **_RELAXED)
settings.register_profile("long", max_examples=20_000, **_RELAXED)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "usual"))


def pytest_sessionstart():
    """Where Python is told to write no bytecode, each process would compile the package for itself."""
    compileall.compile_dir(Path(cfgutil.__file__).parent, quiet=2)


@pytest.fixture(autouse=True, scope="session")
def ask_git_once_about_this_checkout(pytestconfig):
    """No test changes it, and thousands of runs are opened in it. About any other folder, git is asked."""
    ask = surroundings._ask_git
    ask_once = functools.cache(ask)

    def ask_git(*arguments):
        return (ask_once if home() == str(pytestconfig.rootpath) else ask)(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(surroundings, "_ask_git", ask_git)
        yield


@pytest.fixture(autouse=True, scope="session")
def do_not_wait_for_the_disk():
    """Only a power cut would show the difference. The processes that the tests start do wait."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", os.fstat)  # This too fails for a file that is not open.
        yield


@pytest.fixture(autouse=True)
def forget_secrets():
    """One test's secret may be another's ordinary value."""
    SECRETS.forget()


@pytest.fixture(autouse=True)
def forget_flags():
    """A run masks its command by each class that has had flags, and the suite has hundreds of them."""
    before = set(ALIASES_BY_CLASS)
    yield
    for cls in ALIASES_BY_CLASS.keys() - before:
        del ALIASES_BY_CLASS[cls]
