import pickle

import numpy as np
import pytest

import mechfuse as mf
from support import AXPY, run_process


def test_text_round_trips():
    text = str(mf.Graph.parse(AXPY))
    assert "product[i] = a*x[i]" in text
    assert str(mf.Graph.parse(text)) == text


def test_a_parse_error_points_at_its_place():
    with pytest.raises(mf.InputError, match=r"axpy.sdfg:8:\d+: error: .*\n.*a\*z.*\n +\^"):
        mf.Graph.parse(AXPY.replace("a*x", "a*z"), "axpy.sdfg")


def test_describes_its_arguments():
    graph = mf.Graph.parse(AXPY)
    assert (graph.name, graph.target, graph.symbols, graph.report) == ("axpy", "cpu", ("n",), None)
    assert [(a.name, a.shape, a.written, a.default) for a in graph.arguments.values()] == [
        ("x", ("n",), False, 1.5),
        ("y", ("n",), True, None),
        ("a", (), False, 2.0),
    ]


def test_allocated_arguments_hold_defaults_and_can_be_passed_on():
    graph = mf.Graph.parse(AXPY)
    arguments = graph.allocate(n=3)
    graph.interpret(**arguments)
    assert arguments["y"].tolist() == [3.0] * 3


@pytest.mark.parametrize(("n", "m"), [(3, 4), (1, 1), (0, 2)])
def test_allocation_keeps_declared_types_strides_and_facts(n, m):
    graph = mf.Graph.parse("""mechfuse 1
        symbol n, m
        array padded: f32[n, m] strides [1, n + 2] = 7
        array reversed: i64[n] strides [-1]
        array index: i32[n] unique sorted
        map i in 0:n { reversed[index[i]] = i64(padded[i, 0]) + i }
    """)
    arguments = graph.allocate(n=n, m=m)
    graph.interpret(**arguments)
    assert arguments["padded"].dtype == np.float32
    assert arguments["reversed"].tolist() == list(range(7, 7 + n))


@pytest.mark.parametrize(
    ("symbols", "message"),
    [
        ({}, "no value for symbol 'n'"),
        ({"n": -1}, "negative"),
        ({"n": 2.5}, "must be an integer"),
        ({"n": 2**70}, "at most"),
        ({"n": 1, "x": 1}, "no symbol 'x'"),
    ],
)
def test_allocation_refuses_bad_symbols(symbols, message):
    with pytest.raises(mf.InputError, match=message):
        mf.Graph.parse(AXPY).allocate(**symbols)


def test_pickles_with_its_report():
    best = mf.auto_optimize(mf.Graph.parse(AXPY), target="cuda")
    copy = pickle.loads(pickle.dumps(best))
    assert (str(copy), copy.target, str(copy.report)) == (str(best), "cuda", str(best.report))


def test_graphviz_accepts_the_drawings(examples):
    naive = mf.lower(examples["sodium"], stand_alone=True)
    for graph in [naive, mf.auto_optimize(naive)]:
        assert "sodium.m" in run_process("dot", "-Tsvg", input=graph.to_dot())
