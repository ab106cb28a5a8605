"""The passes that reshape nests of maps and loops: where each applies, and where it holds back.

All data are small whole numbers, so a sum has the same bits in any order.
"""

import copy
from typing import NamedTuple

import numpy as np
import pytest

import mechfuse as mf
from cuda_double import compiled

DECLARATIONS = """mechfuse 2
symbol n, m
array a: f64[n, m]; array b: f64[m, m]; array c: f64[n, m]; array p: f64[n, 3]
array x: f64[n]; array y: f64[n]; array z: f64[m]
array first: i32[n]; array second: i32[n]; array counts: i64[4]
scalar total: f64; scalar count: i64; scalar narrow: i32
transient t: f64[n]; transient u: f64[n, m]; transient last: f64
"""
EMPTY = [(0, 0), (0, 5), (5, 0), (1, 1)]
# Too long to compute at each read.
COSTLY = "local q: f64; for k in 0:4 {{ q = 2*q + {} }}"
PRODUCT = "local s: f64; for k in 0:m { s = s + a[i, k]*b[k, j] }"
STEP = "map i in 1:n - 1 { t[i] = x[i - 1] - x[i + 1] + f64(step) }"
COPY_BACK = "map i in 1:n - 1 { x[i] = t[i] }"


class Case(NamedTuple):
    pass_name: str
    body: str
    sizes: tuple = ((11, 19),)
    target: str = "cpu"
    math: str = "strict"

    def graph(self):
        return mf.Graph.parse(DECLARATIONS + self.body)

    def optimized(self):
        return mf.auto_optimize(self.graph(), target=self.target, math=self.math)


APPLIES = {
    "independent trips": Case(
        "loop-parallelization", "for i in 0:n { last = 2*x[i]; y[i] = last*last }"
    ),
    "integer reductions": Case(
        "loop-parallelization",
        """for i in 0:n {
          count = max(count, 5*first[i] - i); narrow = narrow*(2*first[i] + 77777)
          counts[first[i]] = counts[first[i]] - i
        }""",
    ),
    "a running sum in fast mode": Case(
        "loop-parallelization", "for i in 0:n { total = total - x[i] }", math="fast"
    ),
    "a recurrence as one kernel": Case(
        "loop-enclosure", "for i in 1:n { x[i] = x[i - 1] - y[i] }", target="cuda"
    ),
    "even and odd steps": Case(
        "double-buffering",
        f"for step in 2:m {{ {STEP}; {COPY_BACK} }}",
        tuple((9, m) for m in range(2, 8)),
    ),
    "a shifted copy": Case(
        "double-buffering",
        """for step in 0:m {
          map i in 0:n - 2 { t[i] = x[i] - x[i + 2] }; map i in 0:n - 2 { x[i + 1] = t[i] }
        }""",
        ((9, 4), (9, 5), (2, 3)),
    ),
    "a map in a map": Case(
        "map-collapsing", "map i in 0:n { map j in 0:m { c[i, j] = a[i, j] + x[i] } }"
    ),
    "a loop in a map": Case(
        "map-collapsing",
        "map i in 0:n { local s: f64; for j in 0:m { s = a[i, j]; c[i, j] = s*s } }",
    ),
    "reductions of rows": Case(
        "reduction-nesting", "map i in 0:n, j in 0:m { y[i] += a[i, j]; x[i] min= a[i, j] }"
    ),
    "an element that only a full row may touch": Case(
        "reduction-nesting", "map i in 0:n, j in 0:m { z[i] max= a[i, j] }", ((11, 19),)
    ),
    "sums of columns": Case(
        "reduction-nesting", "map i in 0:n, j in 0:m { z[j] += a[i, j] }", ((70, 5),), "cuda"
    ),
    "a row and its sum": Case(
        "row-fusion",
        """map i in 0:n, j in 0:m { t[i] += a[i, j] }
        map i in 0:n, j in 0:m { c[i, j] = a[i, j] - t[i] }""",
    ),
    "tiles of a line": Case(
        "tile-fusion",
        f"""map i in 0:n {{ {COSTLY.format("x[i]")}; t[i] = q }}
        map i in 2:n - 1 {{ y[i] = t[i - 2] - t[i + 1] }}""",
        ((2100, 1), (1027, 1)),
    ),
    "tiles of a plane": Case(
        "tile-fusion",
        f"""map i in 0:n, j in 0:m {{ {COSTLY.format("a[i, j]")}; u[i, j] = q }}
        map i in 1:n - 1, j in 1:m {{ c[i, j] = u[i - 1, j] - u[i + 1, j - 1] }}""",
        ((70, 11),),
    ),
    "lanes along a row": Case(
        "lane-choice",
        "map i in 0:n { local s: f64; for j in 0:m { s = s + a[i, j]*z[j] }; y[i] = s }",
        ((5, 70),),
        math="fast",
    ),
    "a warp along a row": Case(
        "lane-choice",
        "map i in 0:n { local s: f64; for j in 0:m { s = s + a[i, j]*z[j] }; y[i] = s }",
        ((5, 70),),
        "cuda",
        "fast",
    ),
    "a search among NaNs and zeros": Case(
        "lane-choice",
        """map i in 0:n {
          local s: f64; s = -inf; for j in 0:m { s = max(s, a[i, j]/c[i, j]) }; y[i] = s
        }""",
        ((60, 2), (30, 20)),
    ),
    "all pairs": Case(
        "operand-packing",
        """map i in 0:n {
          local s: f64
          for j in 0:n { for d in 0:3 { s = 0.5*s + p[j, d]*p[i, d] - p[j, 2] } }
          y[i] = s
        }""",
        ((37, 1),),
    ),
    "a product of matrices": Case(
        "register-tiling",
        f"map i in 1:n, j in 0:m {{ {PRODUCT}; c[i, j] = s }}",
        ((11, 37), (4, 3)),
    ),
    "a product of matrices on a grid": Case(
        "register-tiling",
        f"map i in 1:n, j in 0:m {{ {PRODUCT}; c[i, j] = s }}",
        ((11, 37), (4, 3)),
        "cuda",
    ),
    "blocks of points": Case(
        "reduction-splitting",
        "map i in -m:n { total += f64(i); narrow += i*i*i; count min= i }",
        ((33000, 3),),
    ),
    "blocks of rows": Case(
        "reduction-splitting", "map i in 0:n, j in 1:m { z[j] += a[i, j] }", ((135, 11),)
    ),
    "a recurrence of two terms": Case(
        "recurrence-forwarding",
        "map i in 0:n { for k in 2:m { a[i, k] = a[i, k - 1] - a[i, k - 2] + a[i, 1] } }",
        ((11, 19), (3, 2)),
    ),
    "a row of a transient": Case(
        "workspace-promotion",
        """map i in 0:n {
          for j in 0:m { u[i, j] = a[i, j] }; for j in 0:m { c[i, j] = u[i, m - 1 - j] }
        }""",
    ),
    "a row that relies on its zeros": Case(
        "workspace-promotion",
        """map i in 0:n {
          for j in 0:min(first[i], m) { u[i, j] = a[i, j] }
          for j in 0:m { c[i, j] = u[i, m - 1 - j] }
        }""",
    ),
    "a cheap stencil over other points": Case(
        "recomputation",
        "map i in 1:n { t[i] = x[i] - x[i - 1] }; map i in 1:n - 1 { y[i] = t[i + 1]*t[i] }",
    ),
    "a copy of the interior": Case(
        "copy-removal",
        """map i in 0:n - 2 { local q: f64; for k in 0:4 { q = 2*q + x[i + 2] }; t[i] = q }
        map i in 1:n - 1 { y[i] = t[i - 1] }""",
    ),
}

HOLDS_BACK = {
    "a recurrence": Case("loop-parallelization", "for i in 1:n { x[i] = x[i - 1] + y[i] }"),
    "a running sum in strict mode": Case(
        "loop-parallelization", "for i in 0:n { total = total + x[i]/7 }"
    ),
    "a clock": Case("loop-parallelization", "for i in 0:n { total = total + 0.1 }", math="fast"),
    "a sum that is read on the way": Case(
        "loop-parallelization", "for i in 0:n { count = count + first[i]; second[i] = count }"
    ),
    "a scalar that outlives its trip": Case(
        "loop-parallelization", "for i in 0:n { for j in 0:i % 2 { last = x[i] }; y[i] = last }"
    ),
    "a scalar that outlives the loop": Case(
        "loop-parallelization", "for i in 0:n { last = x[i]; y[i] = last }; total = last"
    ),
    "a greatest value that wraps": Case(
        "loop-parallelization", "for i in 0:n { narrow = max(narrow, first[i]*3000000000) }"
    ),
    "two updates that load before either stores": Case(
        "loop-parallelization",
        """for i in 0:n { tasklet {
          let one = counts[first[i]]; let other = counts[second[i]]
          counts[first[i]] = one + 1; counts[second[i]] = other + 1
        } }""",
        ((40, 1),),
    ),
    "a loop of calls": Case("loop-parallelization", "for i in 0:n { call f { y[i] = x[i] } }"),
    "a loop that holds a map": Case(
        "loop-enclosure", f"for step in 0:m {{ {STEP}; {COPY_BACK} }}", target="cuda"
    ),
    "a buffer that is read later": Case(
        "double-buffering",
        f"for step in 0:m {{ {STEP}; {COPY_BACK} }}; map i in 0:n {{ y[i] = t[i] }}",
    ),
    "a buffer whose zeros are copied": Case(
        "double-buffering", f"for step in 0:m {{ {STEP}; map i in 0:n {{ x[i] = t[i] }} }}"
    ),
    "a second writer": Case(
        "double-buffering", f"for step in 0:m {{ {STEP}; x[0] = x[0] + 1; {COPY_BACK} }}"
    ),
    "a triangle": Case("map-collapsing", "map i in 0:n { map j in 0:min(i, m) { c[i, j] = 1 } }"),
    "a local that the trips share": Case(
        "map-collapsing",
        "map i in 0:n { local s: f64; for j in 0:m { s = s + a[i, j]; c[i, j] = s } }",
    ),
    "a stated schedule": Case(
        "map-collapsing", "map i in 0:n threads { map j in 0:m lanes { c[i, j] = a[i, j] } }"
    ),
    "a guarded element": Case(
        "reduction-nesting", "map i in 0:n, j in 0:m { if i < 4 { counts[i] += j } }"
    ),
    "a scatter": Case(
        "reduction-nesting", "map i in 0:n, j in 0:m { counts[(first[i] + j) % 4] += 1 }"
    ),
    "the sum of another row": Case(
        "row-fusion",
        """map i in 0:n, j in 0:m { t[i] += a[i, j] }
        map i in 0:n, j in 0:m { c[i, j] = a[i, j] - t[n - 1 - i] }""",
    ),
    "a source that the consumer writes": Case(
        "tile-fusion",
        f"""map i in 0:n {{ {COSTLY.format("x[i]")}; t[i] = q }}
        map i in 1:n - 1 {{ x[i] = t[i - 1] - t[i + 1] }}""",
        ((1100, 1),),
    ),
    "a rim of zeros": Case(
        "tile-fusion",
        f"""map i in 1:n - 1 {{ {COSTLY.format("x[i]")}; t[i] = q }}
        map i in 1:n - 1 {{ y[i] = t[i - 1] - t[i + 1] }}""",
    ),
    "reads that lie far apart": Case(
        "tile-fusion",
        f"""map i in 0:n {{ {COSTLY.format("x[i]")}; t[i] = q }}
        map i in 0:n {{ y[i] = t[i] - t[n - 1 - i] }}""",
    ),
    "lanes that are stated": Case(
        "lane-choice",
        "map i in 0:n lanes { local s: f64; for j in 0:m { s = s + a[i, j] }; y[i] = s }",
        math="fast",
    ),
    "an array that the nest writes": Case(
        "operand-packing",
        """map i in 0:n {
          local s: f64; for j in 0:n { for d in 0:2 { s = 0.5*s + p[j, d]*p[i, d] } }; p[i, 2] = s
        }""",
    ),
    "rows whose loops differ": Case(
        "register-tiling",
        """map i in 0:n, j in 0:m {
          local s: f64; for k in 0:min(i, m) { s = s + a[i, k]*b[k, j] }; c[i, j] = s
        }""",
    ),
    "a sequential sum": Case("reduction-splitting", "map i in 0:n sequential { total += x[i] }"),
    "a histogram": Case("reduction-splitting", "map i in 0:n { counts[first[i]] += 1 }"),
    "a second store to the row": Case(
        "recurrence-forwarding",
        """map i in 0:n { for k in 1:m { tasklet {
          let before = a[i, k - 1]; a[i, k] = before + 1; a[i, m - k] = before
        } } }""",
    ),
    "a row that another map reads": Case(
        "workspace-promotion",
        """map i in 0:n { for j in 1:m { u[i, j] = u[i, j - 1] + a[i, j] } }
        map i in 0:n, j in 0:m { c[i, j] = u[n - 1 - i, j] }""",
    ),
    "a source that the producer changes": Case(
        "recomputation",
        """map i in 0:n { tasklet { let old = x[i]; t[i] = 2*old; x[i] = old + 1 } }
        map i in 1:n { y[i] = t[i - 1] + t[i] }""",
    ),
    "a copy of zeros": Case(
        "copy-removal",
        f"""map i in 0:n - 2 {{ {COSTLY.format("x[i]")}; t[i] = q }}
        map i in 0:n {{ y[i] = t[n - 1 - i] }}""",
    ),
}


def arguments_of(graph, n, m):
    random = np.random.default_rng(0)
    arguments = graph.allocate(n=n, m=m)
    for name in graph.arguments:
        array = arguments[name]
        array[...] = random.integers(0 if array.dtype.kind == "i" else -3, 4, array.shape)
    return arguments


def after(run, arguments):
    arguments = copy.deepcopy(arguments)
    run(**arguments)
    return arguments


def assert_agrees(graph, run, sizes):
    for n, m in sizes:
        arguments = arguments_of(graph, n, m)
        expected, found = after(graph.interpret, arguments), after(run, arguments)
        for name in graph.arguments:
            np.testing.assert_array_equal(found[name], expected[name], f"{name} at {n} by {m}")


def applied(graph):
    decisions = graph.report.to_dict()["decisions"]
    return {decision["pass"] for decision in decisions if decision["outcome"] == "applied"}


@pytest.mark.parametrize("name", APPLIES)
def test_a_pass_applies(name):
    case = APPLIES[name]
    best = case.optimized()
    assert case.pass_name in applied(best), str(best.report)
    assert_agrees(case.graph(), best.interpret, [*case.sizes, *EMPTY])
    assert str(mf.auto_optimize(best, math=case.math)) == str(best)


@pytest.mark.parametrize("name", HOLDS_BACK)
def test_a_pass_holds_back(name):
    case = HOLDS_BACK[name]
    best = case.optimized()
    assert_agrees(case.graph(), best.interpret, case.sizes)
    assert case.pass_name not in applied(best), str(best.report)


@pytest.mark.parametrize(
    "name",
    [
        "even and odd steps",
        "tiles of a plane",
        "a search among NaNs and zeros",
        "all pairs",
        "a product of matrices",
        "blocks of rows",
        "a row that relies on its zeros",
    ],
)
def test_a_reshaped_nest_compiled_for_a_cpu(name):
    case = APPLIES[name]
    assert_agrees(case.graph(), mf.compile(case.optimized(), threads=2), [*case.sizes, *EMPTY])


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_a_packed_copy_keeps_its_layout_against_an_inner_map(target):
    graph = mf.Graph.parse("""mechfuse 2
        symbol n
        array p: f64[n, 3]; array out: f64[n, n, 3]; array last: f64[n, 3]
        state {
          map i in 0:n { for j in 0:n { map d in 0:3 {
            out[j, i, d] = last[i, d] + p[i, d]
            last[i, d] = 0.5*last[i, d] - p[i, 2 - d]
          } } }
        }""")
    report = str(mf.auto_optimize(graph, target=target).report)
    assert "packed.packed" not in report
    assert target == "cpu" or "pack 'p'" in report


@pytest.mark.gpu
@pytest.mark.parametrize("name", [name for name in APPLIES if APPLIES[name].target == "cuda"])
def test_a_reshaped_nest_on_a_gpu(name):
    case = APPLIES[name]
    assert_agrees(case.graph(), compiled(case.optimized()), [*case.sizes, *EMPTY])


def test_strict_mode_keeps_the_bits_of_a_running_sum():
    graph = APPLIES["lanes along a row"].graph()
    arguments = arguments_of(graph, 5, 70)
    arguments["a"][:] = np.random.default_rng(0).normal(size=(5, 70))
    found = after(mf.compile(mf.auto_optimize(graph, math="strict")), arguments)
    assert found["y"].tobytes() == after(graph.interpret, arguments)["y"].tobytes()


@pytest.mark.parametrize("target", ["cpu", "cuda"])
@pytest.mark.parametrize(
    "body",
    [
        "map i in 0:n { for k in 0:m { a[i, k] = 2*a[i, k - 1] } }",
        "map i in 0:n + 1, j in 0:m { y[i] += z[j] }",
        "map i in 0:n, j in 0:m + 1 { z[j] += x[i] }",
        "map i in 0:n { local s: f64; map j in 0:n + 1 { s += p[j, 0]*p[i, 1] }; y[i] = s }",
        "map i in 0:n { t[i] = 2*x[i] }; map i in 0:n { y[i] = t[i] - t[i + 1] }",
        f"map i in 0:n + 1, j in 0:m {{ {PRODUCT}; c[i, j] = s }}",
    ],
)
def test_an_index_out_of_bounds_still_fails(body, target):
    best = Case("", body, target=target, math="fast").optimized()
    with pytest.raises(mf.RunError, match="out of bounds"):
        best.interpret(**arguments_of(best, 7, 5))


@pytest.mark.parametrize(
    ("iterator", "name"),
    [
        ("i.block", "sums of columns"),
        ("i.block", "blocks of rows"),
        ("i.block", "tiles of a line"),
        ("i.tile", "a product of matrices"),
    ],
)
def test_a_loop_around_the_nest_may_have_the_name_of_its_blocks(iterator, name):
    case = APPLIES[name]
    case = case._replace(body=f"for {iterator} in 0:2 {{ {case.body}; x[0] = x[0] + z[0] }}")
    assert_agrees(case.graph(), case.optimized().interpret, case.sizes)


@pytest.mark.parametrize("x", [np.tile([8, 0.125], 8000), np.r_[0, np.full(3000, 8.0)]])
def test_a_running_product_stays_finite(x):
    """In another order, its partial products would overflow."""
    best = Case("", "for i in 0:n { total = total*x[i] }", math="fast").optimized()
    arguments = best.allocate(n=x.size, m=0) | {"x": x, "total": np.ones(())}
    assert after(mf.compile(best), arguments)["total"] == np.cumprod(x)[-1]
