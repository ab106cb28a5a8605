"""Candidates that are the GPU hooks of an Arbor catalogue, which has kernels of its own."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mechfuse import _core, _program, _schedule
from mechfuse._core import GpuTrial
from mechfuse._tuning.bench import Bench, Parameters


class HookBench(Bench[GpuTrial]):
    timer = "hooks"

    def build(self, parameters: Parameters) -> GpuTrial:
        return self._trial(self.math, parameters)

    def build_reference(self) -> GpuTrial:
        return self._trial("strict", {})

    def results_of(self, candidate: GpuTrial) -> Mapping[str, Any]:
        results, _, _ = self._run(candidate, 1)
        return results

    def identify_code(self, candidate: GpuTrial, block_size: int) -> str:
        _, code, _ = self._run(candidate, 0)
        return _schedule.digest(code)

    def least_seconds(self, candidate: GpuTrial, rounds: int) -> float:
        _, _, seconds = self._run(candidate, rounds)
        return seconds

    def _trial(self, math: str, parameters: Parameters) -> GpuTrial:
        options = _core.CatalogueOptions(None, math, False, [], _program.nvrtc_wheel_folders())
        options.schedule = _schedule.Schedule(**parameters)._handle
        return GpuTrial(self.workload.mechanisms, options)

    def _run(self, candidate: GpuTrial, rounds: int) -> tuple[dict[str, Any], bytes, float]:
        arrays = {name: np.asarray(value) for name, value in self.workload.arguments.items()}
        return candidate.run(arrays, rounds)
