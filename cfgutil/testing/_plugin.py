"""The pytest plugin of a worker."""

import contextlib
import sys
from collections.abc import Callable, Generator
from typing import Any, Literal

import pytest


class OneItem:
    """Collects one file and runs the wanted item alone, whatever the command line would select."""

    def __init__(
        self,
        file: str,
        is_wanted: Callable[[pytest.Item], bool],
        ready: Callable[[], None],
        report: Callable[[Literal["failed", "xfailed", "skipped"], str], None],
    ) -> None:
        self.file = file
        self.is_wanted = is_wanted
        self.ready = ready
        self.report = report
        self.item: pytest.Item | None = None
        self.ran = False

    def pytest_configure(self, config: pytest.Config) -> None:
        config.args = [self.file]
        config.option.tbstyle = "short"

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.report("failed" if report.failed else "skipped", _text(report))
            self.ran = True

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if isinstance(item, pytest.Function) and self.is_wanted(item):
            self.item = item

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self) -> bool:
        if self.item:
            self.ready()
            # The worker discards pytest's own report, but what the test prints must be kept.
            with contextlib.redirect_stdout(sys.__stdout__):
                self.item.ihook.pytest_runtest_protocol(item=self.item, nextitem=None)
            self.ran = True
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report = yield
        if call.excinfo is None:  # A pass against a strict xfail is for the main process to judge.
            return report
        if report.skipped and hasattr(report, "wasxfail"):
            self.report("xfailed", report.wasxfail)
        elif not report.passed:
            self.report(report.outcome, _text(report))
        return report


def _text(report: Any) -> str:
    if isinstance(report.longrepr, tuple):
        return str(report.longrepr[2]).removeprefix("Skipped: ")
    return str(report.longreprtext)
