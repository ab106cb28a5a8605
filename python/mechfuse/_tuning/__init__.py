"""Searches a program's schedules on the machine at hand (docs/tuning.md)."""

import contextlib
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from mechfuse import _checks, _core, _schedule
from mechfuse._errors import InputError
from mechfuse._graph import Graph
from mechfuse._mechanism import Mechanisms
from mechfuse._tuning import search, space, workload
from mechfuse._tuning.bench import Bench
from mechfuse._tuning.hook_bench import HookBench
from mechfuse._tuning.journal import Journal
from mechfuse._tuning.program_bench import ProgramBench
from mechfuse._tuning.result import Row, Tuning
from mechfuse._tuning.session import Budget, Session

_TOLERANCE = 1e-9
_MIXED_TOLERANCE = 1e-4


def tune(
    source: Graph | Mechanisms,
    /,
    arguments: Mapping[str, Any] | None = None,
    *,
    path: _checks.PathLike | None = None,
    parameters: Mapping[str, Iterable[int]] | None = None,
    restrictions: space.Formula | Iterable[space.Formula] = (),
    metrics: Mapping[str, space.Formula] | None = None,
    objective: str = "time",
    maximize: bool | None = None,
    strategy: str | None = None,
    max_candidates: int | None = None,
    max_seconds: float | None = None,
    target: str | None = None,
    math: str = "fast",
    threads: int | None = None,
    stand_alone: bool = True,
    tolerance: float | None = None,
    progress: Callable[[Row], object] | bool = True,
) -> Tuning:
    """Searches schedules with Kernel Tuner, and keeps a verified one no slower than the default.

    Args:
        source: A graph that has not been optimised, or mechanisms.
        arguments: Symbols, and any arrays and scalars; they are copied. The rest get their
            defaults, or else random floats. Mechanisms get steps=40, and n=4096 or, for a
            GPU, as many cells as it has room for threads.
        path: Where to save the schedule. Measurements go to the same name with ".log" added,
            and a later call resumes from them.
        parameters: The values to try for each of a schedule's parameters; by default some of
            each that changes this program.
        restrictions: What a candidate must meet. Each is a Python expression in the parameters,
            or a function of their mapping.
        metrics: Further metrics, as expressions or functions by name. Each may use
            the parameters, time (ms), gb_per_s,
            gflop_per_s, instances_per_s and the metrics before it.
        objective: The metric that picks the winner.
        maximize: Whether more of it is better; needed for a metric of your own.
        strategy: One of Kernel Tuner's; by default "brute_force", or with a budget
            "random_sample".
        max_candidates, max_seconds: The budget, which includes what earlier calls have spent.
        target, math: As for `auto_optimize`.
        threads: As for `compile`.
        stand_alone: For mechanisms: true tunes a population's steps, and false the currents
            and states that a catalogue runs.
        tolerance: How far a result may be from the unoptimised graph's, relative to the array's
            largest magnitude; by default 1e-9.
        progress: Whether to print a line for each candidate, or a function to take each.
    """
    budget = Budget(max_candidates, max_seconds)
    if strategy is None:
        strategy = "random_sample" if max_candidates or max_seconds else "brute_force"
    search.check_strategy(_checks.instance("strategy", strategy, str))
    scores = space.Metrics(metrics, objective, maximize)
    log = None if path is None else _log_beside(_checks.path("path", path))
    if target is None:
        target = source.target if isinstance(source, Graph) else "cpu"
    if target not in ("cpu", "cuda"):
        raise InputError(f"unknown target {target!r}; choose cpu or cuda")
    machine = _schedule.identify_machine(target)
    lists = None if parameters is None else space.checked_lists(target, parameters)

    given = _checks.mapping("arguments", arguments)
    if isinstance(source, Graph):
        work = workload.of_graph(source, given)
    else:
        work = workload.of_mechanisms(source, given, bool(stand_alone), target)
    kind = HookBench if work.mechanisms and not stand_alone and target == "cuda" else ProgramBench
    bench: Bench[Any] = kind(work, target, math, threads, _tolerance(tolerance, math))
    if not bench.has_finite_results():
        message = "some results are not finite, so they verify little; give realistic arguments"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    lists = lists or space.usual_lists(target, lambda values: str(bench.optimize(values)))
    candidates = space.candidates_of(lists, restrictions)

    origin = {**work.origin, "target": target, "machine": machine}
    journal = Journal(log, origin | _conditions(bench))
    session = Session(bench, journal, scores, budget, candidates, progress)
    session.measure_default()
    search.run(lists, candidates, strategy, max_candidates, session.evaluate)
    tuning = session.conclude(origin)
    if path is not None:
        tuning.schedule.save(path)
    return tuning


def _log_beside(path: str) -> Path | None:
    """The log's path, or None if `path` is a stream. Raises if `path` may not be replaced."""
    with contextlib.closing(_core.OutputFile(path, "schedule", [])) as file:
        return None if file.is_stream() else Path(f"{os.path.realpath(path)}.log")


def _tolerance(given: float | None, math: str) -> float:
    if given is None:
        return _MIXED_TOLERANCE if math == "mixed" else _TOLERANCE
    if not 0 <= _checks.real("tolerance", given) < 1:
        raise InputError(f"tolerance must be at least 0 and below 1, not {given}")
    return float(given)


def _conditions(bench: Bench[Any]) -> dict[str, Any]:
    """What, beside a schedule's origin, its measurement depends on."""
    return {
        "release": _core.version,
        "arguments": bench.workload.identify_arguments(),
        "math": bench.math,
        "threads": _checks.thread_count(bench.threads),
        "tolerance": bench.tolerance,
        "timer": bench.timer,
    }
