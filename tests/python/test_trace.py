import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mechfuse as mf
from support import AXPY, EXAMPLES, LEAK, command, output_of, run_process
from trace_checks import counts, paired_runs

STEPS = """mechfuse 1
graph steps
symbol n, steps
array x: f64[n]
array y: f64[n]
array at: i64[n]
for step in 0:steps {
  map i in 0:n as gather { y[i] = x[at[i]] + 1.0 }
  map i in 0:n as keep { x[i] = y[i] }
}
"""


@pytest.fixture(scope="module")
def program():
    return mf.compile(mf.Graph.parse(STEPS))


@pytest.fixture
def file(tmp_path):
    return tmp_path / "run.json"


def step(program, steps, at=(0, 1, 2, 3)):
    x = np.zeros(4)
    program(x=x, y=np.zeros(4), at=np.array(at), steps=steps)
    assert x.tolist() == [steps] * 4


def test_records_passes_compiles_cache_hits_and_kernels(file, tmp_path, monkeypatch):
    monkeypatch.setenv("MECHFUSE_CACHE_DIR", str(tmp_path / "cache"))
    start = time.perf_counter()
    with mf.trace(file) as trace:
        best = mf.auto_optimize(mf.Graph.parse(AXPY))
        mf.compile(best)
        mf.compile(best)(**best.allocate(n=10))
        time.sleep(0.01)
    seconds = time.perf_counter() - start
    summary = trace.summary
    assert "map-fusion" in counts(summary, "pass")
    assert counts(summary, "prepare") == {"axpy": 2}
    assert counts(summary, "compile") == {"make .so": 1}
    assert counts(summary, "cache") == {"hit .so": 1}
    assert [(row.members, row.runs) for row in summary.kernels] == [(("scale", "add"), 1)]
    assert "axpy map_0: scale, add" in str(summary)
    assert max(run.end for run in paired_runs(file)) < 1e6 * seconds
    assert mf.TraceSummary.load(file) == summary


def test_times_are_in_microseconds(file):
    def slow(graph):
        time.sleep(0.05)
        return graph

    with mf.trace(file):
        mf.auto_optimize(mf.Graph.parse(AXPY), extra_passes=[mf.Pass("slow", slow)])
    assert min(run.end - run.begin for run in paired_runs(file) if run.name == "slow") > 49_000


def test_a_populations_kernels_name_their_mechanisms(file, examples):
    cells = mf.Population({name: examples[name] for name in ["leak", "sodium"]}, size=4)
    with mf.trace(file) as trace:
        cells.run(steps=10)
    assert any({"leak", "sodium"} <= set(row.members) for row in trace.summary.kernels)


def test_draws_the_kernels_in_their_order(file, program):
    with mf.trace(file) as trace:
        step(program, 7)
    rows = trace.summary.rows
    edges = {(*rows[a].members, *rows[b].members): n for a, b, n in trace.summary.edges}
    assert edges == {("gather", "keep"): 7, ("keep", "gather"): 6}
    dot = output_of("trace", file, "--emit", "dot")
    assert dot == trace.summary.to_dot()
    if not shutil.which("dot"):
        pytest.skip("Graphviz is not installed")
    assert run_process("dot", "-Tsvg", input=dot).count("7 runs of") == 2


def test_a_full_timeline_keeps_pairs_whole_and_the_summary_exact(file, program):
    with (
        pytest.warns(RuntimeWarning, match="lacks 1990 runs"),
        mf.trace(file, max_runs=11) as trace,
    ):
        step(program, 1000)
    assert len(paired_runs(file)) == 11
    assert counts(trace.summary) == {"steps map_0": 1000, "steps map_1": 1000}
    assert "lacks 1990 runs" in str(trace.summary)


def test_an_exception_passes_and_the_file_is_whole(file, program):
    with pytest.raises(mf.RunError), mf.trace(file):
        step(program, 3, at=(0, 1, 2, 9))
    assert sorted(run.name for run in paired_runs(file)) == ["steps", "steps map_0"]


def test_traces_nest_and_overlap(tmp_path, program):
    def traced(k):
        with mf.trace(tmp_path / f"{k}.json") as inner:
            step(program, 50)
        paired_runs(tmp_path / f"{k}.json")
        return counts(inner.summary)["steps map_0"]

    with mf.trace(tmp_path / "outer.json") as outer:
        step(program, 1)
        assert traced("alone") == 50
        with ThreadPoolExecutor(4) as pool:
            assert all(50 <= n <= 400 for n in pool.map(traced, range(8)))
        with pytest.raises(mf.Error, match="another trace"), mf.trace(tmp_path / "outer.json"):
            pass
        with pytest.raises(mf.InputError, match="already"), outer:
            pass
        with pytest.raises(mf.InputError, match="only after"):
            _ = outer.summary
    assert counts(outer.summary)["steps map_0"] == 451
    paired_runs(tmp_path / "outer.json")


@pytest.mark.parametrize(
    ("name", "reason"),
    [("no/run.json", "No such file"), (".", "directory"), ("leak.mod", "not a trace")],
)
def test_a_bad_path_is_refused_before_the_work(tmp_path, name, reason):
    shutil.copy(LEAK, tmp_path)
    with pytest.raises(mf.Error, match=reason), mf.trace(tmp_path / name):
        pytest.fail("the block ran")
    outcome = command("opt", "--trace", tmp_path / name, LEAK)
    assert (outcome.status, outcome.stdout) == (1, "")
    assert reason in outcome.stderr
    assert (tmp_path / "leak.mod").read_bytes() == LEAK.read_bytes()


def test_a_failed_write_is_reported_and_hides_no_exception():
    with pytest.raises(mf.Error, match="No space"), mf.trace("/dev/full"):
        pass
    with pytest.warns(match="No space"), pytest.raises(KeyError), mf.trace("/dev/full"):
        raise KeyError


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_leaves_the_parents_trace_alone(file, tmp_path, program):
    with mf.trace(file) as trace:
        step(program, 2)
        if (child := os.fork()) == 0:
            try:
                with mf.trace(tmp_path / "child.json"):
                    step(program, 30)
                trace.__exit__(None, None, None)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        with pytest.raises(mf.InputError, match="never finished"):
            mf.TraceSummary.load(file)
        with pytest.raises(mf.Error, match="another trace"), mf.trace(file):
            pass
    assert len(paired_runs(file)) == 5
    assert len(paired_runs(tmp_path / "child.json")) == 61


def test_commands_take_a_flag(file):
    output_of("run", LEAK, "--steps", 10, "--trace", file)
    assert {"pass", "prepare", "call", "kernel"} <= {run.category for run in paired_runs(file)}
    assert "leak" in output_of("trace", file)
    output_of("check", EXAMPLES, "--trace", file)
    assert "kernel" not in output_of("trace", file)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"traceEvents":[{"ph":', "not a whole trace"),
        ("[]", "not a whole trace"),
        ('{"mechfuse":{"version":2}}', "version 2"),
        ('{"mechfuse":{"version":1,"rows":[],"edges":[],"dropped":"x"}}', "wrong type"),
    ],
)
def test_other_files_are_refused(file, text, reason):
    file.write_text(text)
    outcome = command("trace", file)
    assert outcome.status == 1
    assert reason in outcome.stderr


def stderr_with(**settings):
    return subprocess.run(
        [sys.executable, "-m", "mechfuse", "opt", LEAK],
        env=os.environ | {name: str(value) for name, value in settings.items()},
        capture_output=True,
        text=True,
        check=True,
    ).stderr


def test_the_setting_gives_each_process_its_own_file(file, tmp_path):
    errors = stderr_with(MECHFUSE_TRACE=file, PMIX_RANK=3, MECHFUSE_TRACE_MAX_RUNS=2)
    assert "timeline lacks" in errors
    assert len(paired_runs(tmp_path / "run.rank3.json")) == 2
    with mf.trace(file):
        assert stderr_with(MECHFUSE_TRACE=file) == ""
    assert paired_runs(file) == []
    (other,) = tmp_path.glob("run.*-*.json")
    assert paired_runs(other)


def test_a_bad_setting_is_a_warning(tmp_path):
    errors = stderr_with(MECHFUSE_TRACE=tmp_path / "no/run.json", MECHFUSE_TRACE_MAX_RUNS="1e6")
    assert "MECHFUSE_TRACE is ignored" in errors
    assert "'1e6', not a whole number" in errors


@pytest.mark.gpu
def test_gpu_work_is_paired_on_its_stream(file, driver, on_gpu, double_library, monkeypatch):
    if not on_gpu:
        monkeypatch.setenv("MECHFUSE_NVTX", str(double_library))
    program = mf.compile(mf.Graph.parse(STEPS), target="cuda")
    step(program, 100)
    with mf.trace(file) as trace:
        step(program, 300)
    assert counts(trace.summary) == {"steps map_0": 300, "steps map_1": 300}
    copied = {row.name: row.amount for row in trace.summary.rows if row.category == "copy"}
    assert copied["host to GPU"] == 3 * 32
    assert copied["GPU to host"] >= 2 * 32
    runs = paired_runs(file)
    work = sorted((run for run in runs if run.category != "call"), key=lambda run: run.begin)
    assert all(run.track.startswith("GPU stream") for run in work)
    assert [run.name[-1] for run in work if run.category == "kernel"] == ["0", "1"] * 300
    if not on_gpu:
        assert (driver.count("range steps map_1"), driver.count("open ranges")) == (300, 0)


@pytest.mark.parametrize("function", ["cuEventCreate", "cuEventRecord", "cuEventElapsedTime"])
def test_a_failure_to_time_the_gpu_is_reported(file, double, double_library, monkeypatch, function):
    monkeypatch.setenv("MECHFUSE_NVTX", str(double_library))
    on_gpu = mf.compile(mf.Graph.parse(STEPS), target="cuda")
    double.fail(function, skipped=5)
    with mf.trace(file):
        with pytest.raises(mf.Error, match=function):
            step(on_gpu, 3)
        step(on_gpu, 3)
    assert sum(run.name == "steps map_0" for run in paired_runs(file)) >= 3
