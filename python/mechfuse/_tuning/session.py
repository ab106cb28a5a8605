"""One search: its budget, its progress and its conclusion."""

import math
import sys
from collections.abc import Callable, Mapping
from typing import Any

from mechfuse import _checks, _schedule
from mechfuse._errors import InputError, RunError
from mechfuse._tuning import search, space
from mechfuse._tuning.bench import Bench, Parameters
from mechfuse._tuning.journal import Journal, Measurement, key_of
from mechfuse._tuning.result import Row, Tuning, name_of


class Budget:
    def __init__(self, candidates: int | None, seconds: float | None) -> None:
        self.candidates = (
            math.inf if candidates is None else _checks.integer("max_candidates", candidates, 1)
        )
        self.seconds = math.inf if seconds is None else _checks.real("max_seconds", seconds)
        if not self.seconds > 0:
            raise InputError(f"max_seconds must be above 0, not {seconds}")

    def is_spent(self, journal: Journal) -> bool:
        """The default is measured outside the budget."""
        return len(journal.measurements) > self.candidates or journal.seconds > self.seconds


class Session:
    def __init__(
        self,
        bench: Bench[Any],
        journal: Journal,
        metrics: space.Metrics,
        budget: Budget,
        candidates: list[dict[str, int]],
        progress: Callable[[Row], object] | bool,
    ) -> None:
        self._bench = bench
        self._journal = journal
        self._metrics = metrics
        self._budget = budget
        self._candidates = set(map(key_of, candidates))
        self._progress = progress
        self._default = dict(_schedule.Schedule().parameters)
        # The same for all candidates, or a rate would reward those that do needless work.
        self._amounts = (*bench.workload.counts_of(bench.default_graph), bench.workload.instances)
        if known := len(journal.measurements):
            self._say(f"resuming after {known} measurement(s)")

    def measure_default(self) -> None:
        default = self._journal.find(self._default) or self._measure(self._default)
        if default.status == "failed":
            raise RunError(f"the default schedule fails: {default.note}")
        if default.status == "wrong":
            raise RunError(
                f"the default schedule does not match the unoptimised graph: {default.note}; if "
                "the arguments are ill-conditioned, give realistic ones or a larger tolerance"
            )

    def evaluate(self, parameters: Parameters) -> float | None:
        measurement = self._journal.find(parameters)
        if measurement is None:
            if self._budget.is_spent(self._journal):
                raise search.Stop
            measurement = self._measure(parameters)
        return None if measurement.time is None else self._rank(measurement)

    def conclude(self, origin: Mapping[str, str]) -> Tuning:
        """The search's best may owe its place to luck, so it must beat the default again."""
        best = self._best()
        built = [self._bench.build(self._default)]
        if best != self._default:
            self._say(f"confirming {_schedule.describe(best)} against the default")
            built.append(self._bench.build(best))
        times = self._bench.race(*built)
        schedule = _schedule.made_for(best if times[-1] < times[0] else self._default, origin)
        rows = tuple(map(self._row, self._ranked()))
        return Tuning(schedule, min(times), times[0], rows, self._metrics.objective)

    def _best(self) -> Parameters:
        """The best candidate that passes verification now; its log entry may be old."""
        for one in self._ranked():
            if one.time is not None and key_of(one.parameters) in self._candidates:
                fault = self._bench.fault_of(self._bench.build(one.parameters))
                if not fault:
                    return one.parameters
                self._journal.add(Measurement(one.parameters, "wrong", code=one.code, note=fault))
        self.measure_default()
        return self._default

    def _ranked(self) -> list[Measurement]:
        return sorted(self._relevant(), key=self._rank)

    def _relevant(self) -> list[Measurement]:
        """The measurements of this search's candidates. An earlier search may have had others."""
        return [
            one
            for one in self._journal.measurements
            if one.parameters == self._default or key_of(one.parameters) in self._candidates
        ]

    def _rank(self, measurement: Measurement) -> float:
        if measurement.time is None:
            return math.inf
        return self._metrics.cost(self._row(measurement))

    def _row(self, measurement: Measurement) -> Row:
        return self._metrics.row(measurement, self._amounts)

    def _measure(self, parameters: Parameters) -> Measurement:
        measurement = self._bench.measure(parameters, self._journal.measurements)
        self._journal.add(measurement)
        row = self._row(measurement)
        if callable(self._progress):
            self._progress(row)
        total = len(self._candidates) + (key_of(self._default) not in self._candidates)
        count = f"{len(self._relevant())}/{min(total, self._budget.candidates + 1)}"
        outcome = f"{row['time']:.4g} ms" if "time" in row else f"{row['status']}: {row['note']}"
        self._say(f"[{count}, {self._journal.seconds:.0f} s] {name_of(row)}: {outcome}")
        return measurement

    def _say(self, line: str) -> None:
        if self._progress and not callable(self._progress):
            print(line, file=sys.stderr, flush=True)
