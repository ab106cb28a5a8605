"""Reductions, schedules, bool arrays, breaks, declared ranges and locals of any size.

Each is printed and read back, and run by the interpreter, a CPU and a GPU against NumPy.
"""

import numpy as np
import pytest

import mechfuse as mf
from cuda_double import InterfaceArray, compiled

DTYPES = {"f64": np.float64, "f32": np.float32, "i64": np.int64}
REDUCTIONS = {"+=": np.add, "*=": np.multiply, "min=": np.minimum, "max=": np.maximum}
ENGINES = {
    "interpreter": lambda graph: graph.interpret,
    "scalar": lambda graph: mf.compile(graph, instruction_set="scalar"),
    "vectors": mf.compile,
    "optimised": lambda graph: mf.compile(mf.auto_optimize(graph, math="strict")),
    "cuda": compiled,
}
# CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, and its value on every GPU.
MAX_GRID_Y, GRID_Y_OF_A_GPU = 6, 65535


def parse(text):
    """Gives the graph as it is read back from its printed form."""
    printed = str(mf.Graph.parse("mechfuse 2\n" + text))
    graph = mf.Graph.parse(printed)
    assert str(graph) == printed
    return graph


@pytest.fixture(params=[*list(ENGINES)[:-1], pytest.param("cuda", marks=pytest.mark.gpu)])
def program(request):
    return lambda text: ENGINES[request.param](parse(text))


def whole_numbers(*shape, dtype=np.float64):
    return np.random.default_rng(0).integers(-3, 4, shape).astype(dtype)


def assert_same(found, expected):
    """Also in the signs of zeros."""
    np.testing.assert_array_equal(found, expected)
    is_zero = np.asarray(expected) == 0
    np.testing.assert_array_equal(np.signbit(found) & is_zero, np.signbit(expected) & is_zero)


@pytest.mark.parametrize("dtype", DTYPES)
def test_reductions_into_scalars_rows_and_scattered_elements(program, dtype):
    ks = list(enumerate(REDUCTIONS))
    run = program(f"""symbol n, m
    array x: {dtype}[n, m]; array at: i32[m]
    array rows: {dtype}[4, n]; array bins: {dtype}[4, 5]
    {"; ".join(f"scalar all{k}: {dtype}" for k, _ in ks)}
    map i in 0:n, j in 0:m {{
      {"; ".join(f"all{k} {op} x[i, j]; bins[{k}, at[j]] {op} x[i, j]" for k, op in ks)}
    }}
    map i in 0:n {{
      {"; ".join(f"local s{k}: {dtype}" for k, _ in ks)}
      {"; ".join(f"s{k} = rows[{k}, i]" for k, _ in ks)}
      map j in 0:m lanes {{ {"; ".join(f"s{k} {op} x[i, j]" for k, op in ks)} }}
      {"; ".join(f"rows[{k}, i] = s{k}" for k, _ in ks)}
    }}""")
    for n, m in [(3, 75), (2, 1), (3, 0), (0, 3)]:
        random = np.random.default_rng(0)
        x = random.choice([1, -1, 2, -2], (n, m), p=[0.45, 0.45, 0.05, 0.05]).astype(DTYPES[dtype])
        at = random.integers(0, 5, m, np.int32)
        start = np.array([7, 3, 9, -9], x.dtype)
        rows, bins = (np.repeat(start[:, None], size, axis=1) for size in (n, 5))
        scalars = {f"all{k}": np.array(start[k]) for k in range(4)}
        run(x=x, at=at, rows=rows, bins=bins, **scalars)
        for k, combine in enumerate(REDUCTIONS.values()):
            assert scalars[f"all{k}"] == combine.reduce(x, None, initial=start[k])
            assert_same(rows[k], combine.reduce(x, 1, initial=start[k]))
            expected = [combine.reduce(x[:, at == b], None, initial=start[k]) for b in range(5)]
            assert_same(bins[k], expected)


def test_reductions_keep_nan_and_the_sign_of_zero(program):
    run = program("""symbol n; array x: f64[n]; scalar low: f64; scalar high: f64; scalar sum: f64
    map i in 0:n { low min= x[i]; high max= x[i]; sum += x[i] }""")
    for odd_one, expected in [
        (-0.0, [-0.0, -0.0, -0.0]),
        (0.0, [-0.0, 0.0, 0.0]),
        (np.nan, [np.nan] * 3),
    ]:
        for place in (0, 17, 44):
            x = np.full(45, -0.0)
            x[place] = odd_one
            results = {"low": np.array(np.inf), "high": np.array(-np.inf), "sum": np.array(-0.0)}
            run(x=x, **results)
            assert_same(list(results.values()), expected)


def test_an_i32_wraps_in_any_order(program):
    run = program("""symbol n; array x: i32[n]; scalar sum: i32; array product: i32[2]
    map i in 0:n { sum += x[i]; product[i % 2] *= x[i] }""")
    x = np.random.default_rng(0).integers(2**29, 2**30, 77, np.int32) * np.int32(2) + np.int32(1)
    total, product = np.zeros((), np.int32), np.ones(2, np.int32)
    run(x=x, sum=total, product=product)
    assert total == x.sum(dtype=np.int32)
    assert product.tolist() == [x[k::2].prod(dtype=np.int32) for k in range(2)]


def test_bool_arrays(program):
    run = program("""symbol n
    array x: f64[n]; array keep: bool[n]; array at: i32[n]; array out: bool[3, 2*n]
    scalar flip: bool; transient positive: bool[n]
    map i in 0:n { if keep[i] { positive[i] = x[i] > 0 } }
    map i in 0:n {
      local pair: bool[2]
      pair[at[i] % 2] = true
      out[0, i] = flip and not positive[n - 1 - i]
      out[1, 2*i] = keep[at[i]] and pair[1]
      if x[i] < 0 { out[2, i] = not keep[i] }
    }""")
    x, at = whole_numbers(45), np.random.default_rng(1).integers(0, 45, 45, np.int32)
    keep, out = np.arange(45) % 3 > 0, np.ones((3, 90), bool)
    expected = out.copy()
    expected[0, :45] = ~(keep & (x > 0))[::-1]
    expected[1, ::2] = keep[at] & (at % 2 == 1)
    expected[2, :45] = ~keep | (x >= 0)
    # NumPy takes any byte but 0 for true.
    bytes_ = (keep * np.arange(1, 46) * 2).astype(np.uint8)
    run(x=x, keep=bytes_.view(bool), at=at, out=out, flip=np.array(True))
    assert out.tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", ["f64", "f32"])
def test_functions_of_floats(program, dtype):
    run = program(f"""symbol n
    array x: {dtype}[n]; array y: {dtype}[n]; array out: {dtype}[3, n]; array missing: bool[n]
    map i in 0:n {{
      out[0, i] = round(x[i]); out[1, i] = minimum(x[i], y[i]); out[2, i] = maximum(x[i], y[i])
      missing[i] = isnan(x[i])
    }}""")
    values = [-np.inf, -2.5, -1.5, -0.5, -0.0, 0.0, 0.49999997, 0.5, 2.5, 2**23 + 1, 1e30, np.nan]
    x, y = (v.ravel().astype(DTYPES[dtype]) for v in np.meshgrid(values, values))
    out, missing = np.zeros((3, x.size), x.dtype), np.zeros(x.size, bool)
    run(x=x, y=y, out=out, missing=missing)
    zeros = (x == 0) & (y == 0)
    assert_same(out[0], np.round(x))
    assert_same(out[1], np.where(zeros, -(-x - y), np.minimum(x, y)))
    assert_same(out[2], np.where(zeros, x + y, np.maximum(x, y)))
    np.testing.assert_array_equal(missing, np.isnan(x))


def test_functions_of_bits(program):
    names = ["bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift"]
    body = "; ".join(f"out[{k}, i] = {name}(x[i], y[i])" for k, name in enumerate(names))
    run = program(f"""symbol n; array x: i64[n]; array y: i64[n]; array out: i64[5, n]
    map i in 0:n {{ {body} }}""")
    values = [-(2**63), -65, -1, 0, 1, 5, 63, 64, 2**32 + 1, 2**63 - 1]
    x, y = (v.ravel() for v in np.meshgrid(values, values))
    out = np.zeros((5, x.size), np.int64)
    run(x=x, y=y, out=out)
    np.testing.assert_array_equal(out, [getattr(np, name)(x, y) for name in names])


def test_break_ends_the_innermost_loop(program):
    run = program("""symbol n, m; array a: f64[n, m]; array out: i64[3, n]; scalar steps: i64
    map i in 0:n {
      local k: i64
      for twice in 0:2 {
        for j in 0:m { if a[i, j] > 2 { break }; out[0, i] += 1 }
        out[1, i] += 1
      }
      while a[i, k] <= 2 { k = k + 1; if k == m { break } }
      out[2, i] = k
    }
    for step in -2:100 { if step == 3 { break }; steps += 1 }""")
    a, out, steps = whole_numbers(37, 6), np.zeros((3, 37), np.int64), np.zeros((), np.int64)
    run(a=a, out=out, steps=steps)
    leading = np.cumprod(a <= 2, axis=1).sum(axis=1)
    assert {0, 6} <= set(leading)
    np.testing.assert_array_equal(out, [2 * leading, np.full(37, 2), leading])
    assert steps == 5


def test_locals_of_symbolic_size_start_at_zero(program):
    run = program("""symbol n, m; array a: f64[n, m]; array out: f64[2, n, m]
    map i in 0:n {
      local row: f64[m]; local wide: i32[5000]
      for j in 0:i % (m + 1) { row[j] += a[i, j]; wide[4999 - j] += 1 }
      for j in 0:m { out[0, i, j] = row[m - 1 - j] + f64(wide[4999 - j]) }
    }
    map i in 0:n {
      local shared: f64[m]
      map j in 0:i % (m + 1) lanes { shared[j] += a[i, j] }
      map j in 0:m lanes { out[1, i, j] = shared[m - 1 - j] }
    }""")
    for n, m in [(45, 37), (3, 70), (3, 0), (0, 3)]:
        a, out = whole_numbers(n, m), np.ones((2, n, m))
        run(a=a, out=out)
        filled = np.arange(m) < np.arange(n)[:, None] % (m + 1)
        reversed_rows = (a * filled)[:, ::-1]
        np.testing.assert_array_equal(out, [reversed_rows + filled, reversed_rows])


def test_schedules_keep_the_result(program):
    words = [("threads", "lanes"), ("sequential", "sequential"), ("grid", "grid")]
    words += [("sequential", "grid"), ("grid", "sequential"), ("", "lanes")]
    maps = "\n".join(
        f"map i in -1:n - 1 {outer}, j in 0:m {inner} {{ out[{k}, i + 1, j] += a[i + 1, j] }}"
        for k, (outer, inner) in enumerate(words)
    )
    run = program(
        f"symbol n, m; array a: f64[n, m] strides [1, n]; array out: f64[6, n, m]\n{maps}"
    )
    a, out = np.asfortranarray(whole_numbers(5, 37)), np.ones((6, 5, 37))
    run(a=a, out=out)
    np.testing.assert_array_equal(out, [a + 1] * 6)


SPARSE = """symbol n, m, entries
array start: i32[n + 1] in 0:entries + 1; array column: i32[entries] in 0:m
array value: f64[entries]; array x: f64[m]; array y: f64[n]
map i in 0:n {
  local s: f64
  map e in start[i]:start[i + 1] lanes { s += value[e]*x[column[e]] }
  y[i] = y[i] + s
}"""


def sparse_arguments(dense):
    rows, columns = np.nonzero(dense)
    return {
        "start": np.searchsorted(rows, np.arange(len(dense) + 1)).astype(np.int32),
        "column": columns.astype(np.int32),
        "value": dense[rows, columns],
        "x": np.arange(dense.shape[1], dtype=float),
        "y": np.ones(len(dense)),
    }


def test_an_index_array_must_keep_its_declared_range(program):
    run = program(SPARSE)
    dense = np.tril(whole_numbers(45, 30), -2)
    arguments = sparse_arguments(dense)
    run(**arguments)
    np.testing.assert_array_equal(arguments["y"], 1 + dense @ arguments["x"])
    for stray in (-1, 30):
        arguments = sparse_arguments(dense)
        arguments["column"][-1] = stray
        with pytest.raises(mf.InputError, match=f"'column' .* 0:30, but holds {stray}"):
            run(**arguments)
        assert (arguments["y"] == 1).all()


@pytest.mark.gpu
def test_an_index_array_on_a_gpu_must_keep_its_declared_range(driver):
    arguments = sparse_arguments(np.ones((3, 4)))
    arguments["column"][5] = 4
    arguments["column"] = InterfaceArray(driver, arguments["column"])
    with pytest.raises(mf.InputError, match="but holds 4"):
        compiled(parse(SPARSE))(**arguments)


def test_tiles_of_symbolic_size(program):
    run = program("""symbol n, any, size in 1:65; array y: i64[n]; array z: i64[n]
    map t in 0:n // any, j in 0:any { y[t*any + j] = t }
    map t in 0:(n + size - 1) // size { map i in t*size:min(t*size + size, n) { z[i] = t } }""")
    for any_, size in [(7, 7), (1, 1), (50, 64), (0, 3), (-4, 3)]:
        y, z = np.full((2, 45), -1)
        run(y=y, z=z, any=any_, size=size)
        tiles = np.repeat(np.arange(45 // any_), any_).tolist() if any_ > 0 else []
        assert y.tolist() == tiles + [-1] * (45 - len(tiles))
        np.testing.assert_array_equal(z, np.arange(45) // size)
    for size in (0, 65):
        with pytest.raises(mf.InputError, match=f"'size' is {size}, but is declared .* 1:65"):
            run(y=y, z=z, any=1, size=size)


def test_each_axis_is_checked_in_each_lane(program):
    run = program("""symbol n, m; array a: f64[n, m]; array at: i64[m]; array y: f64[n]
    map i in 0:n { local s: f64; map j in 0:m lanes { s += a[i, at[j]] }; y[i] = s }""")
    a, y = whole_numbers(3, 45), np.zeros(3)
    for place, stray in [(0, -1), (20, 45), (44, 2**32)]:
        at = np.arange(45)
        at[place] = stray
        with pytest.raises(mf.RunError, match="out of bounds"):
            run(a=a, at=at, y=y)
    run(a=a, at=np.arange(45), y=y)
    np.testing.assert_array_equal(y, a.sum(axis=1))


FLAT = """symbol n, m; array a: f64[n, m] strides [1, n]; array flat: f64[n*m]
map i in 0:n, j in 0:m { flat[i*m + j] = a[i, j] }"""


def test_a_flat_index(program):
    a, flat = np.asfortranarray(whole_numbers(7, 19)), np.zeros(7 * 19)
    program(FLAT)(a=a, flat=flat)
    np.testing.assert_array_equal(flat, a.ravel())


@pytest.mark.parametrize("m", [5, 2**21])
def test_a_flat_index_whose_width_is_a_constant(m):
    a, flat = np.arange(2.0 * m).reshape(m, 2).T, np.zeros(2 * m)
    mf.compile(mf.auto_optimize(parse(FLAT), constants={"m": m}))(a=a, flat=flat)
    assert np.array_equal(flat, a.ravel())


@pytest.mark.parametrize("math", ["strict", "fast"])
def test_bits_do_not_depend_on_the_number_of_threads(math):
    graph = parse("""symbol n, m
    array a: f64[n, m]; array flat: f64[n*m]; array rows: f64[n]; array columns: f64[m]
    scalar total: f64
    map i in 0:n*m { flat[i] = sin(flat[i]); total += flat[i] }
    map i in 0:n, j in 0:m { rows[i] += tanh(a[i, j]) }
    map i in 0:n, j in 0:m { columns[j] += a[i, j] }""")
    best = mf.auto_optimize(graph, math=math)
    a = np.random.default_rng(0).normal(size=(701, 403))

    def results(threads):
        arguments = graph.allocate(n=701, m=403) | {"a": a, "flat": a.flatten()}
        mf.compile(best, threads=threads)(**arguments)
        return [arguments[name] for name in ("total", "rows", "columns", "flat")]

    expected = [np.sin(a).sum(), np.tanh(a).sum(axis=1), a.sum(axis=0), np.sin(a).ravel()]
    for one, two, reference in zip(results(1), results(2), expected, strict=True):
        assert one.tobytes() == two.tobytes()
        np.testing.assert_allclose(one, reference, rtol=0, atol=1e-9)


@pytest.mark.gpu("agreement", "sanitizer")
@pytest.mark.parametrize(("block_size_x", "tiling_factor"), [(32, 1), (96, 3)])
def test_teams_smaller_than_a_warp(block_size_x, tiling_factor):
    graph = parse("""symbol n, m; array a: f64[n, m, 3]; array y: f64[n, m]; scalar total: f64
    map i in 0:n, j in 0:m {
      local s: f64; local squares: f64[3]
      map k in 0:3 lanes { s += a[i, j, k]; squares[k] = a[i, j, k]*a[i, j, k]; total += 1.0 }
      if s > 0 { squares[0] += s }
      y[i, j] = y[i, j] + squares[0] + squares[2]
      total += s
    }""")
    run = compiled(graph, block_size_x=block_size_x, tiling_factor=tiling_factor)
    for n, m in [(5, 1), (3, 5), (2, 77)]:
        a, y, total = whole_numbers(n, m, 3), np.ones((n, m)), np.zeros(())
        run(a=a, y=y, total=total)
        expected = 1 + np.maximum(a.sum(axis=2), 0) + a[..., 0] ** 2 + a[..., 2] ** 2
        np.testing.assert_array_equal(y, expected)
        assert total == a.sum() + a.size


@pytest.mark.gpu
def test_more_rows_than_a_grid_has(driver, on_gpu):
    """This takes the general form of the kernel."""
    most = GRID_Y_OF_A_GPU if on_gpu else 4
    if not on_gpu:
        driver.library.CudaDoubleSetAttribute(MAX_GRID_Y, most)
    graph = parse("""symbol n, m; array a: f64[n, m]; array y: f64[n, m]
    map i in 0:n, j in 1:m { y[i, j] += a[i, j - 1] }""")
    run = compiled(graph, block_size_x=32)
    for n in (most, 2 * most + 1, 2):
        a, y = whole_numbers(n, 34), np.zeros((n, 34))
        run(a=a, y=y)
        np.testing.assert_array_equal(y[:, 1:], a[:, :-1])


def test_the_builder_has_the_same_concepts():
    b = mf.Builder()
    n, m = b.symbol("n"), b.symbol("m", within=(1, 9))
    a, keep = b.array("a", n, m), b.array("keep", n, dtype=bool)
    at, out = b.array("at", m, dtype="i32", within=(0, m)), b.array("out", 4)
    with b.map(i=n) as (i,):
        row = b.local("row", m)
        with b.for_("j", m) as j:
            with b.if_(b.call("isnan", a[i, j]) | ~keep[i]):
                b.break_()
            row[at[j]] = b.call("round", a[i, j])
        for k, reduce in enumerate([out.add, out.multiply, out.minimum, out.maximum]):
            reduce(k, row[0] + 1)
    graph = mf.Graph.parse(str(b.build()))
    arguments = {
        "a": np.array([[0, 2.5], [np.nan, 8], [0, 9], [0, -3.5]]),
        "keep": np.array([True, True, False, True]),
        "out": np.ones(4),
    }
    graph.interpret(**arguments, at=np.int32([1, 0]))
    assert arguments["out"].tolist() == [1 + 3 + 1 + 1 - 3, -9, -3, 3]
    with pytest.raises(mf.InputError, match="'at' is declared to lie in 0:2"):
        graph.interpret(**arguments, at=np.int32([2, 0]))
    with pytest.raises(mf.InputError, match="1:9"):
        graph.interpret(**graph.allocate(n=1, m=9))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("map i in 0:n, j in 0:n threads { }", "'threads' is for the first range"),
        ("map i in 0:n { map j in 0:n threads { } }", "'threads' is for the first range"),
        ("map i in 0:n { map j in 0:n grid { } }", "'grid' is for a range of a state's map"),
        ("map i in 0:n lanes, j in 0:n { }", "'lanes' is for the last range"),
        ("map i in 0:n lanes { map j in 0:n { } }", "holds no other map"),
        ("map i in 0:n { x[0] += 1; x[0] *= 2 }", "not provably independent"),
        ("map i in 0:n { x[0] min= 1; x[0] max= 2 }", "not provably independent"),
        ("map i in 0:n { x[0] max= x[i] }", "not provably independent"),
        ("map i in 0:n { x[at[i]] = 1 }", "not provably independent"),
        ("map t in 0:n, j in 0:m { x[t*m + j] = 1 }", "not provably independent"),
        ("map t in 0:n // m, j in 0:m + 1 { x[t*m + j] = 1 }", "not provably independent"),
        ("scalar s: i32; map i in 0:n { s min= i }", "cannot combine values into the i32"),
        ("scalar s: bool; s += true", "bool"),
        ("x[0] = bitwise_and(x[0], x[1])", "bitwise_and"),
        ("break", "no loop to end"),
        ("for k in 0:n { map i in 0:n { break } }", "no loop to end"),
        ("at[0] = 0", "nothing may write it"),
        ("symbol k in 3:3", "its range is empty"),
        ("array y: f64[n] in 0:n", "not an integer argument"),
        ("transient t: i64[n] in 0:n", "not an integer argument"),
        ("map i in 0:n { local row: f64[i] }", "'i'|'row'"),
    ],
)
def test_a_graph_that_breaks_a_rule_is_refused(text, message):
    with pytest.raises(mf.InputError, match=message):
        parse(f"symbol n, m; array x: f64[n]; array at: i32[n] in 0:n\n{text}")


def test_a_local_cannot_have_a_negative_size(program):
    run = program("""symbol n, m; array y: f64[n]
    map i in 0:n { local row: f64[m - 2]; for j in 0:m - 2 { y[i] += row[j] } }""")
    with pytest.raises(mf.InputError, match="'row' would have shape"):
        run(y=np.zeros(3), m=1)


def test_a_constant_must_lie_in_its_symbols_range():
    with pytest.raises(mf.InputError, match="outside its declared range"):
        mf.auto_optimize(parse("symbol size in 1:65"), constants={"size": 65})


@pytest.mark.parametrize("facts", ["in 1:n + 1", "unique in 1:n + 1"])
def test_allocated_index_arrays_keep_their_declared_range(facts):
    graph = parse(f"""symbol n; array at: i32[n] {facts}; array y: f64[n + 1]
    map i in 0:n {{ y[at[i]] += 1 }}""")
    arguments = graph.allocate(n=3)
    graph.interpret(**arguments)
    assert arguments["y"].sum() == 3
