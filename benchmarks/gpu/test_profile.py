"""Nsight Compute on the longest kernel of three workloads: occupancy, stalls and bandwidth."""

import csv
import os
import re
import sys

import pytest

from gpu.profile_workloads import WORKLOADS
from kit.machine import find_cuda_tool
from support import run_process
from trace_checks import paired_runs

DURATION = "gpu__time_duration.sum"
METRICS = {
    "Registers": "launch__registers_per_thread",
    "Occupancy %": "sm__warps_active.avg.pct_of_peak_sustained_active",
    "Memory %": "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
    "Float64 %": "sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_elapsed",
}
BANDWIDTH = "dram__bytes.sum.per_second"
STALLS = {
    reason: f"smsp__average_warps_issue_stalled_{reason}_per_issue_active.ratio"
    for reason in [
        *("long_scoreboard", "short_scoreboard", "math_pipe_throttle", "lg_throttle", "wait"),
        *("no_instruction", "imc_miss", "branch_resolving"),
    ]
}
# The card's clocks stay as they are, and the kernels that set mechanisms up are left out.
OPTIONS = [
    "--clock-control=none",
    "--kernel-name=regex:^(map_|states|currents)",
    "--launch-count=12",
]
OPTIONS += ["--csv", "--page=raw", "--print-units=base"]
OPTIONS += ["--metrics=" + ",".join([DURATION, BANDWIDTH, *METRICS.values(), *STALLS.values()])]


def longest_kernel(report):
    """The report has ncu's own messages, a row of headings, a row of units, and the launches."""
    _, *launches = csv.DictReader(line for line in report.splitlines() if line.startswith('"'))

    def value(launch, metric):
        return float(launch[metric].replace(",", ""))

    launch = max(launches, key=lambda launch: value(launch, DURATION))
    row = {"Kernel": launch["Kernel Name"].partition("(")[0], "us": value(launch, DURATION) / 1e3}
    row |= {heading: value(launch, metric) for heading, metric in METRICS.items()}
    row["GB/s"] = value(launch, BANDWIDTH) / 1e9
    return row | {"Worst stall": max(STALLS, key=lambda reason: value(launch, STALLS[reason]))}


@pytest.fixture
def cell():
    return "l5pc"


@pytest.fixture
def launch(stand_in, cell_folder, workload):
    """Runs the workload at a size, behind the words of a tool."""

    def run(size, *tool, **settings):
        script = [sys.executable, "-m", "gpu.profile_workloads", workload, size]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | settings
        run_process(*tool, *script, stand_in.folder, cell_folder, env=environment)

    return run


@pytest.mark.gpu
@pytest.mark.parametrize("workload", WORKLOADS)
def test_the_workload_launches_kernels(launch, tmp_path):
    launch(9, MECHFUSE_TRACE=str(tmp_path / "run.json"))
    kernels = [run for run in paired_runs(tmp_path / "run.json") if run.category == "kernel"]
    on_gpu = [run.name for run in kernels if run.track.startswith("GPU stream")]
    assert any(re.search(r"\b(map_|states)", name) for name in on_gpu)


@pytest.mark.gpu("profile", emulated=False)
@pytest.mark.parametrize("workload", WORKLOADS)
def test_profiles_the_longest_kernel(launch, workload, tmp_path, figure):
    ncu, report = find_cuda_tool("ncu"), tmp_path / "report.csv"
    if ncu is None:
        pytest.skip("Nsight Compute's ncu is not on the PATH")
    try:
        launch(500_000, ncu, *OPTIONS, f"--log-file={report}")
    finally:
        print(report.read_text() if report.exists() else "ncu left no report")
    row = longest_kernel(report.read_text())
    assert row["Registers"] > 0
    figure("Nsight Compute, on each workload's longest kernel", {"Work": workload} | row)
