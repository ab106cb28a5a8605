"""The search. No test depends on which candidate is really the fastest."""

import itertools
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from kernel_tuner.interface import strategy_map

import mechfuse as mf
from mechfuse._tuning import search
from mechfuse._tuning.program_bench import ProgramBench
from support import AXPY, LEAK, PATIENCE_SECONDS, command, output_of

SIZES = {"n": 1000}

KILLED_HALFWAY = """
import os, signal, sys
import mechfuse as mf

def count(row, seen=[]):
    seen.append(row)
    if len(seen) == 2:
        os.kill(os.getpid(), signal.SIGKILL)

graph = mf.Graph.parse(open("axpy.sdfg").read(), "axpy.sdfg")
mf.tune(graph, {"n": 1000}, path="best", parameters={"interleave": [1, 2, 3]}, progress=count)
"""


@pytest.fixture(scope="module")
def axpy():
    return mf.Graph.parse(AXPY)


@pytest.fixture
def clock(monkeypatch):
    """Gives the milliseconds for each interleave; 1 for any other."""
    times = {}
    monkeypatch.setattr(
        ProgramBench,
        "time",
        lambda _, program: times.get(program.graph._schedule.parameters["interleave"], 1.0),
    )
    return times


def tune(graph, interleaves=(1, 2, 3), arguments=SIZES, **options):
    options = {"parameters": {"interleave": interleaves}, "progress": False} | options
    return mf.tune(graph, arguments, **options)


def by_interleave(tuning, column):
    return {row["interleave"]: row.get(column) for row in tuning.candidates}


def test_a_killed_search_resumes_and_is_no_slower_than_the_default(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "axpy.sdfg").write_text(AXPY)
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_HALFWAY], timeout=PATIENCE_SECONDS, check=False
    )
    assert killed.returncode == -signal.SIGKILL
    log = tmp_path / "best.log"
    _, *lines = log.read_text().splitlines()
    before = {one["parameters"]["interleave"]: one["time"] for one in map(json.loads, lines)}
    assert list(before) == [0, 1]
    assert not (tmp_path / "best").exists()
    log.write_text(log.read_text() + lines[-1][:50])  # As if the kill had come during a write.

    measured = []
    graph = mf.Graph.parse(AXPY, "axpy.sdfg")
    tuning = tune(graph, path="best", progress=measured.append)
    assert [row["interleave"] for row in measured] == [2, 3]
    assert by_interleave(tuning, "time").items() > before.items()
    assert by_interleave(tuning, "status") == dict.fromkeys(range(4), "verified")
    assert 0 < tuning.time <= tuning.default_time
    assert len([json.loads(line) for line in log.read_text().splitlines()]) == 5
    assert sorted(file.name for file in tmp_path.iterdir()) == ["axpy.sdfg", "best", "best.log"]

    assert str(mf.Schedule.load("best")) == str(tuning.schedule)
    y = np.ones(11)
    mf.compile(mf.auto_optimize(graph, schedule="best"))(x=np.arange(11.0), y=y, a=2)
    assert y.tolist() == list(range(1, 23, 2))


@pytest.fixture
def miscompiled(monkeypatch):
    """Gives the interleaves whose programs are slightly wrong. That of 3 does not build."""
    wrong = set()
    build = ProgramBench.build

    def faulty(bench, parameters):
        if parameters["interleave"] == 3:
            raise mf.InternalError("the compiler crashed")
        if parameters["interleave"] in wrong:
            return mf.compile(mf.Graph.parse(AXPY.replace("a*x[i]", "1.000001*a*x[i]")))
        return build(bench, parameters)

    monkeypatch.setattr(ProgramBench, "build", faulty)
    return wrong


def test_a_wrong_candidate_is_recorded_and_cannot_win(axpy, clock, miscompiled, tmp_path):
    clock.update({1: 0.5, 2: 0.01})
    miscompiled.add(2)
    for _ in ("afresh", "resumed"):
        tuning = tune(
            axpy, path=tmp_path / "best", metrics={"m": "interleave"}, objective="m", maximize=True
        )
        assert tuning.schedule.parameters["interleave"] == 1
        statuses = {0: "verified", 1: "verified", 2: "wrong", 3: "failed"}
        assert by_interleave(tuning, "status") == statuses
        assert by_interleave(tuning, "time")[2] is None
    assert "interleave=2: y[0] is " in str(tuning)
    tuning.plot(tmp_path / "plot.svg")
    assert "wrong" in (tmp_path / "plot.svg").read_text()

    miscompiled.add(1)  # What the log has as verified is checked again before it wins.
    tuning = tune(axpy, path=tmp_path / "best")
    assert (tuning.schedule.parameters["interleave"], by_interleave(tuning, "status")[1]) == (
        0,
        "wrong",
    )

    miscompiled.add(0)
    with pytest.raises(mf.RunError, match="default schedule does not match"):
        tune(axpy)


def test_a_lucky_candidate_loses_the_confirmation(axpy, clock):
    clock[2] = 0.5

    def end_its_luck(row):
        if row["interleave"] == 2:
            clock[2] = 1.5

    tuning = tune(axpy, progress=end_its_luck)
    assert tuning.candidates[0]["interleave"] == 2
    assert (tuning.schedule.parameters, tuning.time) == (mf.Schedule().parameters, 1)


def test_metrics_build_on_the_graphs_counts(axpy, clock):
    clock.update({1: 0.5, 2: 0.25, 3: 0.125})
    tuning = tune(
        axpy,
        restrictions=["interleave != 1 or tiling_factor > 1", lambda p: p["interleave"] < 8],
        metrics={
            "each": "gflop_per_s / interleave**2 if interleave else 0",
            "twice": lambda row: 2 * row["each"],
        },
        objective="twice",
        maximize=True,
    )
    assert [row["interleave"] for row in tuning.candidates] == [2, 3, 0]
    assert (tuning.schedule.parameters["interleave"], tuning.time) == (2, 0.25)
    points = 1000 / 0.25e-3  # Each has two loads, a store and a multiply-add.
    rates = {"instances_per_s": points, "gb_per_s": 24e-9 * points, "gflop_per_s": 2e-9 * points}
    for name, rate in (rates | {"twice": 1e-9 * points}).items():
        assert tuning.candidates[0][name] == pytest.approx(rate)


@pytest.mark.parametrize("strategy", [None, "brute_force", "genetic_algorithm", "greedy_ils"])
def test_a_budget_holds_across_calls(axpy, clock, tmp_path, strategy):
    options = {
        "path": tmp_path / "best",
        "parameters": {"interleave": [1, 2, 3], "blocking_size": [1, 2, 3]},
        "restrictions": "interleave != blocking_size",
        "strategy": strategy,
    }
    for _ in ("afresh", "resumed"):
        rows = tune(axpy, max_candidates=2, **options).candidates
        assert 2 <= len(rows) <= 3
        assert sum(row["interleave"] == row["blocking_size"] for row in rows) == 1
    assert len(tune(axpy, max_seconds=1e-6, **options).candidates) == len(rows)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("strategy", sorted(set(strategy_map) - search._UNSUITABLE))
def test_every_strategy_keeps_to_the_candidates_and_the_budget(strategy):
    lists = {"block_size_x": [0, 32, 64, 128, 256, 512, 1024], "tiling_factor": [*range(1, 10)]}
    every = (dict(zip(lists, row, strict=True)) for row in itertools.product(*lists.values()))
    candidates = [one for one in every if one["tiling_factor"] != 5]
    asked = []

    def evaluate(candidate):
        asked.append(candidate)
        return None if candidate["tiling_factor"] == 2 else 1.0 + sum(candidate.values())

    search.run(lists, candidates, strategy, 30, evaluate)
    assert all(one in candidates for one in asked)
    assert len(asked) == len(candidates) if strategy == "brute_force" else 0 < len(asked) <= 30


@pytest.mark.usefixtures("clock")
def test_a_log_of_other_conditions_is_not_used(axpy, tmp_path):
    path = tmp_path / "best"
    tune(axpy, [1], path=path)
    measured = []
    with pytest.warns(RuntimeWarning, match="differs in arguments"):
        tune(axpy, [1], {"n": 1000, "a": 3}, path=path, progress=measured.append)
    assert len(measured) == 2
    (tmp_path / "best.log").write_text("my notes\n")
    with pytest.raises(mf.InputError, match=r"best\.log:1: .*delete"):
        tune(axpy, [1], path=path)
    assert (tmp_path / "best.log").read_text() == "my notes\n"


@pytest.mark.usefixtures("clock")
def test_ctrl_c_ends_a_search(axpy):
    def interrupt(row):
        if row["interleave"] == 1:
            os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            tune(axpy, progress=interrupt)
    finally:
        signal.signal(signal.SIGINT, previous)


def test_each_run_starts_from_the_callers_values_and_leaves_them():
    # A second run on the same arrays would read beyond the table.
    graph = mf.Graph.parse("""mechfuse 1
        symbol n
        array at: i64[n]
        array y: f64[n]
        array table: f64[2]
        map i in 0:n { at[i] = at[i] + 1 }
        map i in 0:n { y[i] = table[at[i]] }
    """)
    arguments = {"at": np.zeros(9, np.int64), "y": np.ones(9), "table": np.ones(2)}
    assert tune(graph, [0], arguments).candidates[0]["status"] == "verified"
    assert not arguments["at"].any()


@pytest.mark.usefixtures("clock")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parameters": {"interlave": [1]}}, "did you mean 'interleave'"),
        ({"parameters": {"interleave": [9]}}, "from 0 to 8"),
        ({"parameters": {"interleave": []}}, "no values"),
        ({"parameters": {"block_size_x": [64]}}, "no effect"),
        ({"restrictions": "interleave > 8"}, "no candidate"),
        ({"restrictions": "unroll > 8"}, "it may use .*interleave"),
        ({"metrics": {"a": "b", "b": "time"}}, "metric 'a'"),
        ({"metrics": {"a": "1 / (interleave - 1)"}}, "division by zero"),
        ({"metrics": {"time": "1"}}, "taken"),
        ({"metrics": {"a": "time"}, "objective": "a"}, "maximize or"),
        ({"objective": "speed"}, "no metric"),
        ({"strategy": "brute"}, "no strategy"),
        ({"strategy": "bayes_opt"}, "3 candidate.*choose brute_force"),
        ({"max_seconds": 0}, "above 0"),
        ({"target": "gpu"}, "cuda"),
        ({"arguments": {}}, "give n"),
        ({"arguments": {"n": 4, "x": np.ones(5)}}, "has shape"),
        ({"arguments": {"n": 4, "z": 1}}, "no argument 'z'"),
    ],
)
def test_refusals(axpy, options, message):
    with pytest.raises(mf.InputError, match=message):
        tune(axpy, **options)


def test_a_missing_extra_gets_advice(monkeypatch):
    monkeypatch.setitem(sys.modules, "kernel_tuner.interface", None)
    outcome = command("tune", LEAK)
    assert outcome.status == 1
    assert "pip install 'kernel_tuner" in outcome.stderr


def test_another_release_of_kernel_tuner_is_refused(monkeypatch):
    monkeypatch.setattr("kernel_tuner.__version__", "1.1.3")
    outcome = command("tune", LEAK)
    assert outcome.status == 1
    assert "Kernel Tuner 1.5, not 1.1.3; run: pip install" in outcome.stderr


def test_the_command_tunes_mechanisms_for_arbor(tmp_path):
    best, plot = tmp_path / "best", tmp_path / "plot.png"
    options = ["--for", "arbor", "--set", "n=64", "--set", "leak.g=0.5", "--max-candidates", 1]
    goal = ["--maximize", "instances_per_s"]
    outcome = command("tune", LEAK, "-o", best, "--plot", plot, *options, *goal)
    assert outcome.status == 0, outcome.stderr
    assert "[1/2" in outcome.stderr
    assert "verified" in outcome.stdout
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert "mechanisms leak:" in best.read_text()
    assert command("opt", LEAK, "--schedule", best).stderr == ""


@pytest.mark.usefixtures("clock")
def test_the_command_takes_a_graph_and_its_arrays(tmp_path):
    (tmp_path / "axpy.sdfg").write_text(AXPY)
    np.savez(tmp_path / "given.npz", x=np.ones(50), y=np.ones(50), a=2.0)
    arguments = ["tune", tmp_path / "axpy.sdfg", "-o", tmp_path / "best", "--arguments"]
    options = ["--parameter", "interleave=1,2", "--restrict", "interleave > 1"]
    table = output_of(
        *arguments, tmp_path / "given.npz", *options, "--metric", "k=instances_per_s/1e3"
    )
    assert [line.split()[-1] for line in table.splitlines()[:3]] == ["k", "50", "50"]
    assert "numpy.savez" in command(*arguments, tmp_path / "axpy.sdfg").stderr
