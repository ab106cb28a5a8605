"""Programs from DaCe's Python front end give what NumPy gives for the same function."""

import copy
import inspect
import re

import numpy as np
import pytest

import mechfuse as mf

dace = pytest.importorskip("dace")
pytestmark = pytest.mark.filterwarnings("ignore:Using sets for connectors")

N, M, K = (dace.symbol(name, dace.int64) for name in "NMK")
f64, f32, i64, i32 = dace.float64, dace.float32, dace.int64, dace.int32
SIZES = {"N": 7, "M": 5, "K": 3}
PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = dace.program(function)
    return PROGRAMS[function.__name__]


@program
def loops_with_steps(a: f64[N], b: f64[N]):
    for i in range(1, N, 2):
        a[i] += a[i - 1]
    for i in range(N - 2, -1, -1):
        a[i] -= 0.5 * a[i + 1]
    for i in range(N - 1, 0, -3):
        b[i] = b[i - 1] + i
    for i in range(0, N, K):
        b[i] *= 2
    for i in range(N, 3):
        b[0] = i


@program
def break_and_continue(a: f64[N, M], count: i64[N]):
    for i in range(N):
        count[i] = 0
        for j in range(M):
            if a[i, j] < -0.3:
                continue
            if a[i, j] > 0.6:
                break
            count[i] += j + 1
        if count[i] == 0:
            continue
        a[i, 0] = 9


@program
def loops_inside_a_map(a: i64[N], steps: i64[N]):
    for i in dace.map[0:N]:
        x = abs(a[i]) + 1
        k = 0
        while x != 1:
            k += 1
            if x % 2 == 0:
                x = x // 2
                continue
            x = 3 * x + 1
            if k > 12:
                break
        steps[i] = k


@program
def a_while_loop_over_an_array(a: f64[N], found: i64[1]):
    i = 0
    a[N - 1] = 1
    while a[i] < 0.7:
        i += 1
    found[0] = i


@program
def a_chain_of_branches(a: f64[N], b: f64[N]):
    for i in range(N):
        if a[i] > 0.5:
            b[i] = 1
        elif a[i] > 0 and b[i] > 0:
            b[i] = 2
        elif i == 3 or not a[i] > -0.5:
            b[i] = 3
        else:
            b[i] = -b[i]


@dace.program
def clear_until(a: f64[N, M], last: i64):
    for i in range(N):
        for j in range(M):
            if i * M + j == last:
                return 0
            a[i, j] = -1
    a[0, 0] = 0.25
    return 1


@program
def an_early_return(a: f64[N, M], b: f64[N, M], finished: i64[2]):
    finished[0] = clear_until(a, 12)
    finished[1] = clear_until(b, 99)


@dace.program
def smooth(x: f64[M], y: f64[M]):
    y[1:-1] = x[:-2] + x[2:]


@program
def calls_on_rows_and_columns(a: f64[M, M], b: f64[M, M]):
    for i in dace.map[0:M]:
        smooth(a[:, i], b[i, :])


@program
def slices(a: f64[N, M], b: f64[N, M]):
    v = a[1:6:2, 1:]
    v[:] = v * 2 + b[:3, :-1]
    b[:, 0] = a[:, 2]
    b[0, :] = b[1, :]


@program
def an_overlapping_copy(a: f64[N]):
    a[1:] = a[:-1]


@program
def reshapes(a: f64[N, M, K], flat: f64[N * M * K], b: f64[M, N, K], c: f64[N * M]):
    flat += np.reshape(a, (N * M * K,))
    b[:] = np.reshape(a, (M, N, K)) * 2
    v = np.reshape(c, (N, M))
    v[:, 1] = a[:, 0, 0]
    w = np.reshape(a, (N * M, K))
    w[:, 2] = c


@program
def integers(a: i64[N], b: i32[N], out: i64[6, N]):
    out[0] = a // 3 + a % 4
    out[1] = a % -3 + b // -2
    out[2] = (a & 6) | (b ^ 3)
    out[3] = (a << 2) + (~a >> 1)
    out[4] = a**3 + np.abs(b)
    out[5] = np.minimum(a, b) * np.sign(a)


@program
def mixed_types(a: f32[N], b: i32[N], x: f64[N], out: f64[6, N], low: f32[N], flags: dace.bool_[N]):
    out[0] = a * x + b / 4
    out[1] = x // 0.3 + x % -0.4
    out[2] = (x * 10).astype(np.int32)
    out[3] = np.abs(x) ** 1.5 + x**-2 + 2.0**b
    out[4] = np.where(np.logical_or(x > 0, b < 0), np.floor(x * 4), np.ceil(x * 4))
    out[5] = np.arctan2(x, a) + np.tanh(x) + np.rint(b / 2)
    low[:] = np.exp(a) * np.float32(0.1)
    flags[:] = np.logical_xor(flags, x > 0)


@program
def reductions(a: f64[N, M, K], b: i32[N, M], s: f64[M], p: f64[N, K], top: i32[M], one: f64[2]):
    s[:] = np.sum(a, axis=(0, 2))
    p[:] = np.sum(a, axis=-2)
    top[:] = np.max(b, axis=0)
    one[0] = np.min(a[1:, 2, :])
    one[1] = np.mean(a)


@program
def a_histogram(a: i64[N], w: f64[N], bins: f64[K]):
    for i in dace.map[0:N]:
        bins[a[i] % K] += w[i]


@program
def a_scatter_that_has_no_proof(a: f64[N, M], b: f64[N, M]):
    for i, j in dace.map[0:N, 0:M]:
        b[(3 * i) % N, j] = a[i, j]


@program
def products(a: f64[N, M], b: f64[M, K], x: f64[M], y: f64[N], c: f64[N, K], t: f64[M, N]):
    c += a @ b
    y += a @ x
    x[:] = y @ a
    c[0, 0] = np.dot(x, b[:, 1]) + a[2] @ x
    t[:] = a.T


@program
def a_product_in_place(a: f64[N, N]):
    a[:] = a @ a


@program
def batched_products(a: f64[K, N, M], b: f64[K, M, N], w: f64[M, N], c: f64[K, N, N]):
    c[:] = a @ b + a @ w + np.transpose(c, (0, 2, 1))


@program
def nodes_that_dace_expands(a: f64[N, M, K], b: f64[K, M], x: f64[N], y: f64[N]):
    x[:] = np.tensordot(a, b, axes=([1, 2], [1, 0]))
    y[:] = np.einsum("ijk,jk->i", a, a[0])


@program
def cholesky(a: f64[N, N], low: f64[N, N]):
    low[:] = np.linalg.cholesky(a @ a.T + np.eye(N))


@program
def temporaries_that_grow(a: f64[N, N], out: f64[N]):
    for i in range(1, N):
        for j in range(i):
            out[i] += np.sum((a[j:i, : N - j] + 1) * a[j:i, j:])


@program
def a_size_from_a_scalar(a: f64[N], n: i64, out: f64[1]):
    out[0] = np.sum(a[:n] * a[:n] + 1)


@program
def sparse_rows(start: i32[K + 1], value: f64[N], y: f64[K]):
    start[0], start[1], start[2], start[3] = 0, 2, 3, 7
    for i in range(K):
        row = value[start[i] : start[i + 1]]
        y[i] = np.sum(row * row)


@program
def masks(a: f64[N], b: f64[N]):
    a[b > 0] = 3
    b[a < 0] *= 2


@program
def names_that_are_keywords(map: f64[N], state: f64[N], array: f64, call: f64[N]):
    for local in range(N):
        call[local] = map[local] + array * state[local]


def arguments_for(graph):
    rng = np.random.default_rng(1)
    given = graph.allocate(**{name: SIZES.get(name, 4) for name in graph.symbols})
    for name, argument in graph.arguments.items():
        values = rng.uniform(-1, 1, argument.shape and given[name].shape)
        scaled = {"i": 20 * values, "b": values > 0}.get(argument.dtype.kind, values)
        given[name][...] = scaled if argument.shape or argument.dtype.kind != "i" else 4
    return given


def run_in_python(function, given, monkeypatch):
    callees = {"clear_until": clear_until.f, "smooth": smooth.f}
    for name, value in (SIZES | callees).items():
        monkeypatch.setitem(globals(), name, value)
    function(**{name: given[name] for name in inspect.signature(function).parameters})


def check(graph, runs, name, monkeypatch):
    expected = arguments_for(graph)
    inputs = copy.deepcopy(expected)
    run_in_python(PROGRAMS[name].f, expected, monkeypatch)
    for run in runs:
        given = copy.deepcopy(inputs)
        run(**given)
        for array, argument in graph.arguments.items():
            tolerance = 1e-6 if argument.dtype == np.float32 else 1e-12
            np.testing.assert_allclose(
                given[array], expected[array], tolerance, tolerance, err_msg=array
            )


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_gives_numpys_result(name, monkeypatch):
    graph = mf.from_dace(PROGRAMS[name])
    check(graph, [graph.interpret, mf.auto_optimize(graph).interpret], name, monkeypatch)


@pytest.mark.parametrize(
    "name",
    [
        "break_and_continue",
        "an_early_return",
        "calls_on_rows_and_columns",
        "slices",
        "reshapes",
        "products",
    ],
)
def test_a_graph_that_dace_has_not_simplified(name, monkeypatch):
    graph = mf.from_dace(PROGRAMS[name].to_sdfg(simplify=False))
    check(graph, [graph.interpret], name, monkeypatch)


def test_a_compiled_program(monkeypatch):
    graph = mf.from_dace(loops_inside_a_map)
    check(graph, [mf.compile(mf.auto_optimize(graph))], "loops_inside_a_map", monkeypatch)


def test_a_result_is_an_argument():
    @dace.program
    def doubled(x: f64[N]):
        return 2 * x

    result = np.empty(3)
    mf.from_dace(doubled).interpret(x=np.arange(3.0), **{"__return": result})
    assert result.tolist() == [0, 2, 4]


def test_only_the_range_without_a_proof_becomes_a_loop():
    text = str(mf.from_dace(a_scatter_that_has_no_proof))
    assert re.findall(r"\b(for|map) (\w+) in", text) == [("for", "i"), ("map", "j")]


def test_a_report_cites_the_python_line():
    @dace.program
    def chain(x: f64[N], y: f64[N]):
        t = x + 1
        y[:] = t * t

    line = chain.f.__code__.co_firstlineno + 2
    assert f"test_dace.py:{line}" in str(mf.auto_optimize(mf.from_dace(chain)).report)


def test_the_sdfg_is_left_as_it_is():
    sdfg = nodes_that_dace_expands.to_sdfg()
    before = sdfg.to_json()
    mf.from_dace(sdfg)
    assert sdfg.to_json() == before
