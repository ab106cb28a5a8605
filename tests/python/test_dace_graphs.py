"""Graphs that are built node by node, as other front ends of DaCe do, and what is refused."""

import numpy as np
import pytest

import mechfuse as mf

dace = pytest.importorskip("dace")

from dace.libraries import blas  # noqa: E402
from dace.sdfg.state import BreakBlock, ConditionalBlock, ControlFlowRegion, LoopRegion  # noqa: E402

N = dace.symbol("N", dace.int64)
f64, i64, Memlet = dace.float64, dace.int64, dace.Memlet


def sdfg_of(**arrays):
    sdfg = dace.SDFG("built")
    for name, descriptor in arrays.items():
        sdfg.add_datadesc(name, descriptor)
    return sdfg


def add_map(state, code, inputs, outputs, ranges=None, **options):
    inputs, outputs = (
        {name: Memlet(x) if isinstance(x, str) else x for name, x in memlets.items()}
        for memlets in (inputs, outputs)
    )
    return state.add_mapped_tasklet(
        "work", ranges or {"i": "0:N"}, inputs, code, outputs, external_edges=True, **options
    )


def elementwise(code, x, result=np.float64, **options):
    x = np.array(x)
    sdfg = sdfg_of(x=dace.typeclass(x.dtype.type)[N], y=dace.typeclass(result)[N])
    add_map(sdfg.add_state(), code, {"a": "x[i]"}, {"b": "y[i]"}, **options)
    y = np.zeros(len(x), result)
    mf.from_dace(sdfg).interpret(x=x, y=y)
    return y.tolist()


THIRD = np.float32(1 / 3)

# Types and operators are C's, as in the code that DaCe generates.
TASKLETS = [
    ("b = a / 2", [-7, 7], [-3, 3]),
    ("b = a % 4", [-7, 7], [-3, 3]),
    ("b = a // 2", [-7, 7], [-4, 3]),
    ("b = PyMod(a, 4)", [-7, 7], [1, 3]),
    ("b = a / 2.0", [-7, 7], [-3.5, 3.5]),
    ("b = 3 ** a", [0, 1, 5], [1, 3, 243]),
    ("b = a * 3", [THIRD], [1.0]),
    ("b = a * 3.0", [THIRD], [float(THIRD) * 3]),
    ("b = dace.int32(a)", [2**32 + 5, 2**31], [5, -(2**31)]),
    ("b = dace.uint8(a)", [-1, 256], [255, 0]),
    ("b = int(a)", [-1.7, 1.7], [-1, 1]),
    ("b = ROUND(a)", [-2.5, 0.5, 1.4, 0.49999999999999994], [-3, 1, 1, 0]),
    ("b = (a > 0) + (a > 1)", [0, 1, 2], [0, 1, 2]),
    ("b = isnan(a) + 2 * isinf(a)", [np.nan, -np.inf, 1], [1, 2, 0]),
    ("b = fmax(1.0, a)", [np.nan, 2], [1, 2]),
    ("t = a\nt = t / 2.0\nb = t", [3], [1]),
    ("a = a + 1\nb = a\nb += a", [3], [8]),
    ("p, q = a, 1\np, q = q, p\nb = p - q", [3], [-2]),
    ("if a < 0:\n  b = -1\nelif a > 0:\n  b = 1\nelse:\n  b = 5", [-3, 0, 3], [-1, 5, 1]),
    ("if a < 0:\n  t = 1\n  b = t\nelse:\n  t = 0.5\n  b = t", [-3, 3], [1, 0.5]),
    ("s = 0\nfor k in range(a):\n  if k == 2:\n    continue\n  s += k\nb = s", [0, 5], [0, 8]),
    ("s = 0\nwhile a > 0:\n  a = a // 2\n  s += 1\nb = s", [0, 9], [0, 4]),
]


@pytest.mark.parametrize(("code", "x", "expected"), TASKLETS)
def test_a_tasklet(code, x, expected):
    assert elementwise(code, x) == expected


@pytest.mark.parametrize(
    "code", ["b = all[k] if k >= 0 else 0.0", "b = 4.0 * (k >= 0 and all[k] > 3)"]
)
def test_a_condition_guards_a_load(code):
    sdfg = sdfg_of(x=f64[N], at=i64[N], y=f64[N])
    add_map(sdfg.add_state(), code, {"all": "x[0:N]", "k": "at[i]"}, {"b": "y[i]"})
    graph = mf.from_dace(sdfg)
    for run in (graph.interpret, mf.auto_optimize(graph).interpret):
        y = np.ones(2)
        run(x=np.array([3.0, 4.0]), at=np.array([1, -99]), y=y)
        assert y.tolist() == [4, 0]


def test_a_tasklet_loads_before_it_stores():
    sdfg = sdfg_of(x=f64[N], y=f64[N])
    add_map(
        sdfg.add_state(), "c = b\nd = a", {"a": "x[i]", "b": "y[i]"}, {"c": "x[i]", "d": "y[i]"}
    )
    x, y = np.zeros(2), np.ones(2)
    mf.from_dace(sdfg).interpret(x=x, y=y)
    assert (x.tolist(), y.tolist()) == ([1, 1], [0, 0])


@pytest.mark.parametrize(
    ("wcr", "expected"),
    [("a + b", 11), ("b * a", -60), ("min(a, b)", -2), ("max(a, b)", 6), ("a + 2*b", 21)],
)
@pytest.mark.parametrize("type", [np.float64, np.int32])
def test_conflict_resolution(wcr, expected, type):
    sdfg = sdfg_of(x=dace.typeclass(type)[N], y=dace.typeclass(type)[1])
    result = Memlet("y[0]", wcr=f"lambda a, b: {wcr}")
    add_map(sdfg.add_state(), "b = a", {"a": "x[i]"}, {"b": result})
    y = np.ones(1, type)
    mf.from_dace(sdfg).interpret(x=np.array([1, 6, -2, 5], type), y=y)
    assert y[0] == expected


def test_strides_and_offsets():
    sdfg = dace.SDFG("fortran")
    sdfg.add_symbol("ld", i64)
    sdfg.add_array("x", [N, 3], f64, strides=[1, dace.symbol("ld", i64)], offset=[-1, -1])
    sdfg.add_array("y", [N], f64)
    add_map(sdfg.add_state(), "b = a", {"a": "x[i, 3]"}, {"b": "y[i - 1]"}, {"i": "1:N + 1"})
    x, y = np.asfortranarray(np.arange(15.0).reshape(5, 3))[:4], np.zeros(4)
    mf.from_dace(sdfg).interpret(x=x, y=y)
    assert y.tolist() == x[:, 2].tolist()


def test_ranges_with_steps_and_a_triangle():
    sdfg = sdfg_of(y=i64[N, N])
    ranges = {"i": (N - 1, 0, -2), "j": "0:i:3"}
    add_map(sdfg.add_state(), "b = 10 * i + j", {}, {"b": "y[i, j]"}, ranges)
    y, expected = np.zeros((2, 8, 8), np.int64)
    for i in range(7, -1, -2):
        expected[i, 0:i:3] = 10 * i + np.arange(0, i, 3)
    mf.from_dace(sdfg).interpret(y=y)
    assert y.tolist() == expected.tolist()


def test_a_range_that_is_read_from_an_array():
    sdfg = sdfg_of(count=i64[1], y=f64[N])
    state = sdfg.add_state()
    _, entry, _ = add_map(state, "b = 1", {}, {"b": "y[i]"}, {"i": "0:end"})
    entry.add_in_connector("end")
    state.add_edge(state.add_read("count"), None, entry, "end", Memlet("count[0]"))
    y = np.zeros(4)
    mf.from_dace(sdfg).interpret(count=np.array([2]), y=y)
    assert y.tolist() == [1, 1, 0, 0]


def test_a_view_of_the_diagonal():
    sdfg = sdfg_of(x=f64[N, N], y=f64[N])
    sdfg.add_view("diagonal", [N], f64, strides=[N + 1])
    state = sdfg.add_state()
    view = state.add_access("diagonal")
    state.add_edge(state.add_read("x"), None, view, "views", Memlet("x[0:N, 0:N]"))
    state.add_nedge(view, state.add_write("y"), Memlet("diagonal[0:N]"))
    y = np.zeros(3)
    mf.from_dace(sdfg).interpret(x=np.arange(9.0).reshape(3, 3), y=y)
    assert y.tolist() == [0, 4, 8]


def test_a_copy_between_overlapping_parts():
    sdfg = sdfg_of(x=f64[N])
    state = sdfg.add_state()
    state.add_nedge(state.add_read("x"), state.add_write("x"), Memlet("x[0:N - 1] -> [1:N]"))
    x = np.arange(4.0)
    mf.from_dace(sdfg).interpret(x=x)
    assert x.tolist() == [0, 0, 1, 2]


def test_constants_and_a_real_symbol():
    sdfg = sdfg_of(y=f64[3])
    sdfg.add_constant("table", np.array([1.0, 2.0, 4.0]))
    sdfg.add_constant("shift", 10)
    sdfg.add_symbol("rate", f64)
    add_map(sdfg.add_state(), "b = rate * table[i] + shift", {}, {"b": "y[i]"}, {"i": "0:3"})
    y = np.zeros(3)
    mf.from_dace(sdfg).interpret(y=y, rate=0.5)
    assert y.tolist() == [10.5, 11, 12]


def test_gemm_with_all_its_options():
    sdfg = sdfg_of(a=f64[4, 3], b=f64[5, 4], c=f64[3, 5])
    state = sdfg.add_state()
    node = blas.Gemm("gemm", transA=True, transB=True, alpha=0.5, beta=2.0)
    for name in "abc":
        state.add_edge(state.add_read(name), None, node, f"_{name}", sdfg.make_array_memlet(name))
    state.add_edge(node, "_c", state.add_write("c"), None, sdfg.make_array_memlet("c"))
    a, b, c = (np.random.default_rng(0).random(shape) for shape in [(4, 3), (5, 4), (3, 5)])
    expected = 0.5 * a.T @ b.T + 2 * c
    mf.from_dace(sdfg).interpret(a=a, b=b, c=c)
    np.testing.assert_allclose(c, expected, 1e-14)


def counted(condition, update, start, stop_at=None, assign=None, **options):
    """Runs a loop, and gives the sum of its counter's values and its value afterwards."""
    sdfg = sdfg_of(y=i64[2])
    sdfg.add_symbol("k", i64)
    sdfg.add_symbol("end", i64)
    loop = LoopRegion("loop", condition, "k", f"k = {start}", f"k = {update}", **options)
    sdfg.add_node(loop, is_start_block=True)
    body = loop.add_state(is_start_block=True)
    add_map(body, "b = k", {}, {"b": Memlet("y[0]", wcr="lambda a, b: a + b")}, {"i": "0:1"})
    loop.add_node(branch := ConditionalBlock("branch"))
    loop.add_edge(body, branch, dace.InterstateEdge(assignments=assign))
    branch.add_branch(dace.properties.CodeBlock(f"k == {stop_at or -99}"), ControlFlowRegion("arm"))
    branch.branches[0][1].add_node(BreakBlock("stop"), is_start_block=True)
    add_map(sdfg.add_state_after(loop), "b = k", {}, {"b": "y[1]"}, {"i": "0:1"})
    sdfg.add_state_before(loop, is_start_block=True, assignments={"end": "6"})
    y = np.zeros(2, np.int64)
    mf.from_dace(sdfg).interpret(y=y)
    return y.tolist()


def test_loops_keep_the_meaning_of_cs_for():
    assert counted("k < 6", "k + 2", 1) == [9, 7]
    assert counted("k >= 1", "k - 2", 5) == [9, -1]
    assert counted("k < 0", "k + 1", 3) == [0, 3]
    assert counted("k < 6", "k + 1", 0, stop_at=3) == [6, 3]
    assert counted("k <= 8", "2 * k", 1) == [15, 16]
    assert counted("k < end", "k + 1", 0, assign={"end": "end - 1"}) == [3, 3]
    assert counted("k < 6", "k + 1", 0, assign={"k": "k + 1"}) == [6, 6]
    assert counted("k < 0", "k + 1", 3, inverted=True) == [3, 4]
    assert counted("k < 4", "k + 1", 3, inverted=True, update_before_condition=False) == [7, 4]


def test_a_state_machine_with_a_loop_and_a_branch():
    sdfg = sdfg_of(y=i64[N])
    names = ["start", "guard", "test", "odd", "even", "join", "end"]
    start, guard, test, odd, even, join, end = map(sdfg.add_state, names)
    add_map(odd, "b = k", {}, {"b": "y[k]"}, {"i": "0:1"})
    add_map(even, "b = -k", {}, {"b": "y[k]"}, {"i": "0:1"})
    for source, target, condition, assignments in [
        (start, guard, None, {"k": "1"}),
        (guard, test, "k < N", None),
        (guard, end, "not (k < N)", None),
        (test, odd, "k % 2 == 1", None),
        (test, even, "not (k % 2 == 1)", None),
        (odd, join, None, None),
        (even, join, None, None),
        (join, guard, None, {"k": "k + 1"}),
    ]:
        sdfg.add_edge(source, target, dace.InterstateEdge(condition, assignments))
    y = np.full(5, 9)
    mf.from_dace(sdfg).interpret(y=y)
    assert y.tolist() == [9, 1, -2, 3, -4]


@pytest.mark.parametrize(("first", "visits"), [(1, [3, 3, 1]), (0, [2, 3, 1])])
def test_a_cycle_with_two_entries_that_breaks_the_loop_around_it(first, visits):
    sdfg = sdfg_of(y=i64[3])
    sdfg.add_symbol("first", i64)
    sdfg.add_node(loop := LoopRegion("loop", "k < 5", "k", "k = 0", "k = k + 1"))
    start = loop.add_state("start", is_start_block=True)
    a, b = loop.add_state("a"), loop.add_state("b")
    loop.add_node(stop := BreakBlock("stop"))
    for k, state in enumerate([a, b, start]):
        add_map(state, "b = a + 1", {"a": f"y[{k}]"}, {"b": f"y[{k}]"}, {"i": "0:1"})
    edges = [(start, a, "first > 0"), (start, b, "first <= 0"), (a, b, None)]
    for source, target, condition in [*edges, (b, a, "y[1] < 3"), (b, stop, "y[1] >= 3")]:
        loop.add_edge(source, target, dace.InterstateEdge(condition))
    y = np.zeros(3, np.int64)
    mf.from_dace(sdfg).interpret(y=y, first=first)
    assert y.tolist() == visits


def test_a_symbol_that_nothing_uses_is_no_argument():
    sdfg = sdfg_of(y=f64[N])
    sdfg.add_symbol("unused", i64)
    add_map(sdfg.add_state(), "b = 1", {}, {"b": "y[i]"})
    assert mf.from_dace(sdfg).symbols == ("N",)


def test_a_file_name_stays_text():
    sdfg = sdfg_of(y=f64[N])
    place = dace.dtypes.DebugInfo(3, filename='a" }\n\\é.py')
    tasklet, entry, _ = add_map(sdfg.add_state(), "b = 1", {}, {"b": "y[i]"})
    tasklet.debuginfo = entry.debuginfo = place
    graph, y = mf.from_dace(sdfg), np.zeros(2)
    graph.interpret(y=y)
    assert y.tolist() == [1, 1]
    assert '.py":3' in str(graph)


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("b = tgamma(a)", "the function 'tgamma'"),
        ("b = other.sin(a)", "the function 'other.sin'"),
        ("b = sin(a, a)", "does not take 2 arguments"),
        ("b = a * 1j", "no type for the value 1j"),
        ("b = a & 1", "needs integers"),
        ("b = 0 < a < 1", "the expression '0 < a < 1'"),
        ("b = a\nprint(a)", r"the statement 'print\(a\)'"),
    ],
)
def test_a_tasklet_is_refused_by_name(code, reason):
    with pytest.raises(mf.UnsupportedError, match=rf"graphs.py:\d+: .*Tasklet 'work': .*{reason}"):
        elementwise(code, [1.0])


def test_a_cxx_tasklet_is_refused():
    with pytest.raises(mf.UnsupportedError, match="Tasklet 'work': its language is CPP"):
        elementwise("b = a;", [1.0], language=dace.Language.CPP)


@pytest.mark.parametrize("type", ["complex128", "uint8", "uint32", "float16"])
def test_other_types_are_refused(type):
    with pytest.raises(mf.UnsupportedError, match=f"argument 'x': its type is {type}"):
        elementwise("b = 1", np.ones(1, type))


def test_a_stream_is_refused():
    sdfg = sdfg_of(x=f64[N])
    sdfg.add_stream("queue", f64, transient=True)
    add_map(sdfg.add_state(), "b = a", {"a": "x[i]"}, {"b": "queue[0]"})
    with pytest.raises(mf.UnsupportedError, match=r"'queue'.* Stream"):
        mf.from_dace(sdfg)


def test_a_value_that_outlives_a_call_is_refused():
    sdfg = sdfg_of(y=f64[N])
    sdfg.add_transient("kept", [N], f64, lifetime=dace.AllocationLifetime.Persistent)
    add_map(sdfg.add_state(), "b = a\nc = a + 1", {"a": "kept[i]"}, {"b": "y[i]", "c": "kept[i]"})
    with pytest.raises(mf.UnsupportedError, match="'kept' may keep values from an earlier call"):
        mf.from_dace(sdfg)


def test_a_size_without_a_bound_is_refused():
    sdfg = sdfg_of(count=i64[1])
    sdfg.add_symbol("size", i64)
    sdfg.add_transient("scratch", [dace.symbol("size", i64)], f64)
    state = sdfg.add_state_after(sdfg.add_state(), assignments={"size": "count[0]"})
    add_map(state, "b = 1", {}, {"b": "scratch[i]"}, {"i": "0:size"})
    with pytest.raises(mf.UnsupportedError, match=r"'scratch'.* changes in a run"):
        mf.from_dace(sdfg)


def test_a_connector_for_part_of_an_array_is_refused():
    inner, sdfg = sdfg_of(part=f64[2]), sdfg_of(y=f64[4])
    add_map(inner.add_state(), "b = 1", {}, {"b": "part[i]"}, {"i": "0:2"})
    state = sdfg.add_state()
    node = state.add_nested_sdfg(inner, {}, {"part"})
    state.add_edge(node, "part", state.add_write("y"), None, Memlet("y[2:4]"))
    with pytest.raises(mf.UnsupportedError, match="connector 'part' does not have the"):
        mf.from_dace(sdfg)


def test_a_solver_is_refused():
    @dace.program
    def solve(a: f64[N, N], b: f64[N]):
        b[:] = np.linalg.solve(a, b)

    with pytest.raises(mf.UnsupportedError, match=r"graphs.py:\d+: .*Solve 'solve'"):
        mf.from_dace(solve)
