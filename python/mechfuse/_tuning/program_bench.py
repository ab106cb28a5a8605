"""Candidates that are compiled programs, timed in whole calls through their own launcher."""

from collections.abc import Mapping
from typing import Any

from mechfuse import _checks, _core, _program, _schedule
from mechfuse._graph import Graph
from mechfuse._program import Program
from mechfuse._tuning.bench import Bench, Parameters
from mechfuse._tuning.workload import compile_reference


class ProgramBench(Bench[Program]):
    timer = "calls"

    def build(self, parameters: Parameters) -> Program:
        graph = Graph(self.optimize(parameters)._handle, None, _schedule.Schedule(**parameters))
        present_gpu = _core.describe_gpu()[0] if self.target == "cuda" else None
        return _program.compile(graph, threads=self.threads, cuda_architectures=present_gpu)

    def build_reference(self) -> Program:
        return compile_reference(self.workload.graph)

    def results_of(self, candidate: Program) -> Mapping[str, Any]:
        return self.workload.results_of(candidate)

    def identify_code(self, candidate: Program, block_size: int) -> str:
        return _schedule.digest(f"{block_size} {candidate.source}")

    def least_seconds(self, candidate: Program, rounds: int) -> float:
        arguments = candidate.graph._signature.split(self.workload.copy_of_arguments())
        threads = _checks.thread_count(self.threads)
        return _core.time_calls(candidate._handle, *arguments, self.workload.calls, rounds, threads)
