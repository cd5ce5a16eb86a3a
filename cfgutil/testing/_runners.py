"""Finding a running test again in a worker, and running it there with all of its set-up.

A runner is made in the main process and pickled. In the worker its `run` calls `ready` once the test is
found, and `report` for whatever is not a pass.
"""

import contextlib
import functools
import importlib
import importlib.util
import os
import sys
import traceback
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Protocol

Outcome = Literal["failed", "xfailed", "skipped"]
Report = Callable[[Outcome, str], None]


class Runner(Protocol):
    def run(self, scratch: Path, ready: Callable[[], None], report: Report) -> None: ...


class Pytest:
    """Runs one item under the command line of the main process, so options and plugins carry over."""

    def __init__(self, request: Any) -> None:
        config = request.config
        self.directory = config.invocation_params.dir
        self.args = [os.fspath(arg) for arg in config.invocation_params.args]
        self.plugins = {name for name, plugin in config.pluginmanager.list_name_plugin() if plugin}
        self.file = str(request.node.getparent(sys.modules["pytest"].Module).path)
        self.address = _address(request.node)

    def run(self, scratch: Path, ready: Callable[[], None], report: Report) -> None:
        import pytest

        from cfgutil.testing._plugin import OneItem

        plugin = OneItem(self.file, lambda item: _address(item) == self.address, ready, report)
        end = self.args.index("--") if "--" in self.args else len(self.args)
        arguments = [*self.args[:end], *self._own_options(scratch), *self.args[end:]]
        os.chdir(self.directory)
        with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
            status = pytest.main(arguments, [plugin])
        if not plugin.ran:
            report(
                "failed",
                f"pytest ended with status {int(status)} and did not run {'::'.join(self.address)}; "
                "a test that has workers needs the same id in every process",
            )

    def _own_options(self, scratch: Path) -> list[str]:
        """Keep the worker off the main process's files, and keep it from starting workers of its own."""
        by_plugin = {
            "cacheprovider": ["-o", f"cache_dir={scratch / 'cache'}"],
            "capture": ["--capture=no"],
            "junitxml": [f"--junitxml={scratch / 'junit.xml'}"],
            "logging": [f"--log-file={os.devnull}"],
            "pytest_cov": ["--no-cov"],
            "tmpdir": [f"--basetemp={scratch / 'tmp'}"],
            "xdist": ["--numprocesses=0"],
        }
        return [option for name, options in by_plugin.items() if name in self.plugins for option in options]


def _address(item: Any) -> list[str]:
    """Return the names from the file down. The node id will not do: xdist may add to it."""
    chain = item.listchain()
    module = item.getparent(sys.modules["pytest"].Module)
    return [node.name for node in chain[chain.index(module) :]]


class Unittest:
    """Runs one method of a TestCase, between the set-up and tear-down of its module, class and instance."""

    def __init__(self, instance: Any) -> None:
        cls = type(instance)
        self.module = cls.__module__
        self.cls = cls.__qualname__
        self.file = getattr(sys.modules.get(self.module), "__file__", None)
        if not isinstance(instance, unittest.TestCase) or "<locals>" in self.cls or not self.file:
            raise TypeError(
                f"workers cannot import {self.cls}; define it as a TestCase at the top level of a file"
            )
        self.package = sys.modules[self.module].__package__
        self.method = instance._testMethodName
        flags = sys.modules.get("absl.flags")
        self.argv = sys.argv if flags and flags.FLAGS.is_parsed() else None

    def run(self, scratch: Path, ready: Callable[[], None], report: Report) -> None:
        cls = functools.reduce(getattr, self.cls.split("."), self._import())
        if self.argv:
            flags = importlib.import_module("absl.flags")
            flags.FLAGS([*self.argv, f"--test_tmpdir={scratch}"], known_only=True)
        ready()
        unittest.TestSuite([cls(self.method)]).run(_Result(report))

    def _import(self) -> Any:
        if self.module != "__main__":
            return importlib.import_module(self.module)
        # Under another name, a script defines its tests and does not start them.
        name = f"{self.package}.__worker_main__" if self.package else "__worker_main__"
        spec: Any = importlib.util.spec_from_file_location(name, self.file)
        module = importlib.util.module_from_spec(spec)
        sys.modules[name] = module
        sys.modules["__main__"] = module
        spec.loader.exec_module(module)
        return module


class _Result(unittest.TestResult):
    """Passes each outcome on at once, since a tear-down that waits for other workers may never end."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report

    def addError(self, test: Any, err: Any) -> None:
        self.report("failed", _format(err[1]))

    # The main process runs the same method, and there the failure is the expected one.
    addFailure = addExpectedFailure = addError

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err:
            self.report("failed", f"{subtest}\n{_format(err[1])}")

    def addSkip(self, test: Any, reason: str) -> None:
        self.report("skipped", reason)


def _format(error: BaseException) -> str:
    """Return the traceback without the frames of unittest and of this package."""
    summary = traceback.TracebackException.from_exception(error)
    hidden = (os.path.dirname(unittest.__file__) + os.sep, os.path.dirname(__file__) + os.sep)
    summary.stack[:] = [frame for frame in summary.stack if not frame.filename.startswith(hidden)]
    return "".join(summary.format())
