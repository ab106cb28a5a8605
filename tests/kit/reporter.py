"""A pytest plugin for one stage of the kit. It picks the stage's tests, and reports each at once.

Each event is a line of JSON, so that a stage that is killed has still told all it knew.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from gpu_fixtures import NEEDS_A_GPU
from kit.machine import find_gpu
from kit.stages import stages_of


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--stage", required=True)
    parser.addoption("--events", type=Path, required=True)
    parser.addoption("--on-gpu", action="store_true")


def pytest_configure(config: pytest.Config) -> None:
    if "ASAN_OPTIONS" in os.environ:
        os.environ.pop("LD_PRELOAD", None)  # The compilers do without.
    # Otherwise the double would pass for the GPU.
    if config.getoption("on_gpu") and not find_gpu().name:
        raise pytest.UsageError(f"the GPU is gone. {find_gpu().fault}")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Events(config))


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    items[:] = [
        item
        for item in items
        if (marker := item.get_closest_marker("gpu"))
        and config.getoption("stage") in stages_of(marker)
    ]


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport() -> Iterator[Any]:
    """An expected failure has shown nothing either, so it counts as a skip with its reason."""
    report = yield
    if hasattr(report, "wasxfail") and report.skipped:
        report.longrepr = ("", 0, f"Skipped: expected to fail. {report.wasxfail}")
    return report


class _Events:
    def __init__(self, config: pytest.Config) -> None:
        self._path = config.getoption("events")
        self._on_gpu = config.getoption("on_gpu")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._report(report)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._write(test=nodeid, outcome="running")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self._report(report)

    def _report(self, report: Any) -> None:
        outcome, reason = report.outcome, ""
        if report.skipped:
            reason = report.longrepr[2]
            is_excused = reason.endswith(NEEDS_A_GPU) and not self._on_gpu
            outcome, reason = ("needs a GPU", "") if is_excused else ("failed", reason)
        elif report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            reason = crash.message if crash else report.longreprtext.strip().splitlines()[-1]
        properties = getattr(report, "user_properties", [])
        self._write(
            test=report.nodeid,
            outcome=outcome,
            reason=reason,
            notes=[value for name, value in properties if name == "note"],
            # The double's times say nothing of a GPU.
            figures=[value for name, value in properties if name == "figure" and self._on_gpu],
        )

    def _write(self, **event: object) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            print(json.dumps(event), file=file)
