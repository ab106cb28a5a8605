"""The results of a run of the kit, as JSON and as tables."""

import collections
import dataclasses
import json
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

_FAILURES_SHOWN = 4  # For each stage. The JSON has them all.


@dataclasses.dataclass
class StageResult:
    status: str = "waiting"
    """Then "running", and in the end "passed" or "FAILED"."""
    fault: str = ""
    """What went wrong with the stage's process, as opposed to one of its tests."""
    seconds: float = 0
    tests: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    """Each one's last event from reporter.py."""

    def read_events(self, path: Path) -> None:
        *whole_lines, _ = path.read_text(encoding="utf-8").split("\n")
        self.tests = {}
        for event in map(json.loads, whole_lines):
            # A failure in a test's teardown follows the event that has its figures.
            earlier = self.tests.get(event["test"], {})
            if earlier.get("outcome") != "failed":
                self.tests[event.pop("test")] = event

    def conclude(self, fault: str) -> None:
        for test in self.tests.values():
            if test["outcome"] == "running":
                test.update(outcome="failed", reason="it never finished")
        self.fault = fault or ("" if self.tests else "it has no tests")
        self.status = "FAILED" if self.fault or self.failures() else "passed"

    def failures(self) -> list[str]:
        return [
            f"{name}: {test['reason']}"
            for name, test in self.tests.items()
            if test["outcome"] == "failed"
        ]

    def gather(self, kind: str) -> list[Any]:
        """The "notes" or the "figures" of the tests that passed."""
        passed = (test for test in self.tests.values() if test["outcome"] == "passed")
        return [item for test in passed for item in test[kind]]


@dataclasses.dataclass
class Results:
    kit: dict[str, Any]
    machine: dict[str, Any]
    stages: dict[str, StageResult]

    @property
    def on_gpu(self) -> bool:
        return bool(self.machine["gpu"]["name"])

    def problems(self) -> list[str]:
        """What failed: the machine's driver, and the names of stages."""
        failed = [name for name, stage in self.stages.items() if stage.status != "passed"]
        return ["the driver", *failed] if self.machine["gpu"]["fault"] else failed

    def save(self, path: Path) -> None:
        whole = {"ran_on": "gpu" if self.on_gpu else "double"} | dataclasses.asdict(self)
        unfinished = path.with_suffix(".part")
        unfinished.write_text(json.dumps(whole, indent=1) + "\n", encoding="utf-8")
        unfinished.replace(path)

    def __str__(self) -> str:
        problems = self.problems()
        verdict = f"FAILED: {', '.join(problems)}" if problems else "All stages passed"
        where = "on the GPU" if self.on_gpu else "on the driver's double, with no GPU"
        parts = [self._heading(), *self._figures(), self._stages(), *self._details()]
        return "\n\n".join([*parts, f"{verdict} ({where})."])

    def _heading(self) -> str:
        gpu, versions = self.machine["gpu"], self.machine["versions"]
        if self.on_gpu:
            place = f"Ran on {gpu['name']}, with a driver for CUDA {gpu['driver']}."
        else:
            place = "No GPU: the kernels ran on the driver's double, so there are no times."
        software = ", ".join(f"{name} {version}" for name, version in versions.items())
        lines = [
            gpu["fault"],
            place,
            f"Commit {self.kit['commit']}; {self.machine['cpu']}; {software}",
        ]
        return "\n".join(filter(None, lines))

    def _stages(self) -> str:
        rows = []
        for name, stage in self.stages.items():
            counts = collections.Counter(test["outcome"] for test in stage.tests.values())
            row = {"Stage": name, "Result": stage.status}
            row |= {"Passed": counts["passed"], "Failed": counts["failed"]}
            row |= (
                {"Seconds": round(stage.seconds)}
                if self.on_gpu
                else {"Need a GPU": counts["needs a GPU"]}
            )
            rows.append(row)
        return _table(rows)

    def _figures(self) -> Iterator[str]:
        tables = collections.defaultdict(list)
        for stage in self.stages.values():
            for figure in stage.gather("figures"):
                tables[figure["table"]].append(figure["row"])
        for title, rows in tables.items():
            yield f"{title}\n{_table(rows)}"

    def _details(self) -> Iterator[str]:
        lines = []
        for name, stage in self.stages.items():
            failures = stage.failures()
            said = [*stage.gather("notes"), stage.fault, *failures[:_FAILURES_SHOWN]]
            if len(failures) > _FAILURES_SHOWN:
                said.append(f"and {len(failures) - _FAILURES_SHOWN} more failures")
            lines += [textwrap.shorten(f"{name}: {text}", 300) for text in said if text]
        if lines:
            yield "\n".join(lines)


def _table(rows: Sequence[dict[str, Any]]) -> str:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    cells = [headings, *([_show(row.get(heading, "")) for heading in headings] for row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, others, widths)]) for name, *others in cells
    )


def _show(value: object) -> str:
    if isinstance(value, int | float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return str(value)
