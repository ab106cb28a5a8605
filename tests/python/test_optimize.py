import dataclasses
import json

import pytest

import mechfuse as mf
from support import AXPY


@pytest.fixture
def graph():
    return mf.Graph.parse(AXPY, "axpy.sdfg")


def launches(graph):
    return graph.report.to_dict()["after"]["launches"]


def test_gives_a_new_graph_with_the_same_meaning(graph):
    before = str(graph)
    best = mf.auto_optimize(graph)
    arguments = best.allocate(n=3)
    mf.compile(best)(**arguments)
    assert arguments["y"].tolist() == [3, 3, 3]
    assert launches(best) == 1
    assert (str(graph), graph.report) == (before, None)


def test_the_report_gives_decisions_with_their_lines(graph):
    report = mf.auto_optimize(graph).report
    assert json.loads(report.to_json()) == report.to_dict()
    assert report.to_dict()["before"]["launches"] == 2
    assert "map-fusion: 1 applied" in report.summary
    assert "axpy.sdfg:8" in str(report)


def test_keeps_the_graphs_target_unless_told(graph):
    for_cuda = mf.auto_optimize(graph, target="cuda")
    assert mf.auto_optimize(for_cuda).target == "cuda"
    assert mf.auto_optimize(for_cuda, target="cpu").target == "cpu"


def test_strict_math_keeps_each_rounding(graph):
    assert "muladd" in str(mf.auto_optimize(graph))
    assert "muladd" not in str(mf.auto_optimize(graph, math="strict"))


def test_passes_can_be_chosen_or_disabled(graph):
    assert str(mf.auto_optimize(graph, passes=[])) == str(graph)
    assert launches(mf.auto_optimize(graph, passes=["map-fusion"])) == 1
    assert launches(mf.auto_optimize(graph, disable="map-fusion")) == 2


def test_a_constant_is_built_in_and_a_call_must_keep_to_it(graph):
    best = mf.auto_optimize(graph, constants={"a": 7})
    arguments = best.allocate(n=1)
    best.interpret(**arguments)
    assert arguments["y"].tolist() == [10.5]
    with pytest.raises(mf.InputError, match="'a'"):
        best.interpret(**arguments | {"a": 2})


def test_a_policy_sees_plans_and_can_wrap_the_default(graph):
    seen = []

    def keep_apart(proposal):
        if proposal.pass_name != "map-fusion":
            return proposal.default
        seen.append(proposal)
        return dataclasses.replace(proposal.default, accept=False, reason="kept apart")

    best = mf.auto_optimize(graph, policy=keep_apart)
    assert launches(best) == 2
    assert "kept apart" in str(best.report)
    assert seen[0].default.accept
    assert seen[0].after.launches < seen[0].before.launches
    assert ("axpy.sdfg", 8) in seen[0].locations


def test_a_policy_may_answer_with_a_bool(graph):
    assert launches(mf.auto_optimize(graph, policy=lambda _: True)) == 1
    assert launches(mf.auto_optimize(graph, policy=lambda _: False)) == 2


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_what_a_policy_raises_reaches_the_caller(graph, error):
    def fail(proposal):
        raise error

    with pytest.raises(error):
        mf.auto_optimize(graph, policy=fail)


def test_checking_runs_on_copies(graph):
    arguments = graph.allocate(n=4)
    assert launches(mf.auto_optimize(graph, check=arguments)) == 1
    assert not arguments["y"].any()
    with pytest.raises(mf.InputError, match="missing"):
        mf.auto_optimize(graph, check={"x": arguments["x"]})


def test_dumps(graph, tmp_path):
    every, changes = tmp_path / "every pass", tmp_path / "changes"
    best = mf.auto_optimize(graph, dump_dir=every)
    mf.auto_optimize(
        graph, dump_dir=str(changes), dump_only_changes=True, dump_graphviz=True, dump_timings=True
    )
    dumps = sorted(every.glob("*.sdfg"))
    assert dumps[0].read_text().endswith(str(graph))
    assert dumps[-1].read_text().endswith(str(best))
    assert 1 < len(list(changes.glob("*.sdfg"))) == len(list(changes.glob("*.dot"))) < len(dumps)
    assert "map-fusion" in (changes / "timings.tsv").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "gpu"}, "cuda"),
        ({"math": "loose"}, "strict"),
        ({"passes": ["map-fushion"]}, "did you mean 'map-fusion'"),
        ({"disable": [3]}, "must be a str"),
        ({"constants": {"b": 1}}, "'b'"),
        ({"constants": {"a": "1"}}, "must be a number"),
        ({"policy": "greedy"}, "must be a function"),
        ({"policy": lambda _: None}, "a Verdict or a bool"),
        ({"policy": lambda _: mf.Verdict(True, rank=float("nan"))}, "NaN"),
        ({"dump_graphviz": True}, "folder"),
    ],
)
def test_refuses_bad_options(graph, options, message):
    with pytest.raises(mf.InputError, match=message):
        mf.auto_optimize(graph, **options)
