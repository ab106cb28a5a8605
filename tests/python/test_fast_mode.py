"""What `fast` and `mixed` keep of `strict`: its NaNs, and the bits that decide a rounding."""

import os
import re

import numpy as np
import pytest

import cuda_double
import mechfuse as mf
from mechfuse import _core

SETS = [name for name, runs in _core.instruction_sets().items() if runs]
BIG = 6755399441055744.0
INPUTS = "abc"
SEEDS = range(int(os.environ.get("MECHFUSE_FORMULAS", "4")))
FUSIONS = ["parallel-map-fusion", "range-splitting"]

# X stands for any formula, and Y and Z repeat the first and the second.
CANCELLING = [
    *("X + X", "X - X", "X*X", "X/X", "-X", "abs(X)", "min(X, X)", "max(X, X)", "X/7", "3*X"),
    *("X*X/Y", "X/X*Z", "X/X/(3/Z)", "X/(X/Y)", "1/(1/X)", "X - Y", "3*X - 2*Y", "0*X", "X/Y"),
    *("X/X + X/Z", "X*X - Y*X", "1 - 1/(X + 1)", "pow(X, 2)", "pow(X, -2)*Y", "pow(X, 1.5)"),
    *("exp(X)", "exp(X/3)/exp(Y/6)", "exp(X)*exp(-Y)", "1/(1 + exp(X))", "X/(exp(Y) - 1)"),
    *("exprelr(X)", "log(X)", "tanh(X)", "select(X < X, X, X)", "select(X < 1, 1, Y)"),
    *("select(X == 2, Y + 1e-4, Y)", "(X*(a + 0.001) - Y*a)/0.001", "f64(X > 0)*Y/Y"),
    "select(X < -700, 0, exp(min(700, Y)))",
]
# Correctly rounded, so that every back end has the interpreter's bits.
ARITHMETIC = ["X + X", "X - X", "X*X", "X/49", "X/98", "X*10", "0.1*X*3", "X*X/Z", "X/(7/X)"]
ROUNDINGS = [
    *("floor(X)", "ceil(X)", "fmod(X, 1)", "f64(i64(X))", "f64(f32(X))", "floor(X + 0.5)"),
    *(f"X + {BIG} - {BIG}", f"X - {BIG} + {BIG}", "X + big - big", "big + X + -big"),
    *("X + 6144 - 6144", "X + X - Y - Z", "134217729*X - (134217729*Y - Y)"),
    *("muladd(X, X, -(Y*Z))", "select(X < X, 1.0, 2.0)", "select(abs(X - X) < 1e-16, 1.0, 2.0)"),
    "select(X + 1 == 2, 1.0, 2.0)",
    "X + select(a < 0, -big, big) - select(a < 0, -big, big)",
]
# A guard pays only where there is something to gain.
RATE = "(1/(1 + exp(v/9)) + 1/(2 + exp(v/3)))"


def random_formula(rng, forms, depth, outer=None):
    if depth == 0 or (outer is None and rng.random() < 0.2):
        return str(rng.choice([*INPUTS, "s"]))
    operands = []

    def operand(match):
        if match[0] != "X":
            return operands["YZ".index(match[0])]
        operands.append(random_formula(rng, forms, depth - 1))
        return operands[-1]

    return "(" + re.sub("[XYZ]", operand, str(rng.choice(outer or forms))) + ")"


class Batch:
    """A map for each body, with arrays and a guard of its own. Its results are x and y."""

    def __init__(self, bodies):
        self.bodies = bodies
        lines = ["mechfuse 1", "symbol n", "scalar s: f64", f"scalar big: f64 = {BIG}"]
        lines += [f"array {name}{k}: f64[n]" for k in range(len(bodies)) for name in "abcvxy"]
        for k, body in enumerate(bodies):
            lines += ["map i in 0:n {", re.sub(r"\b[abcvxy]\b", rf"\g<0>{k}[i]", body), "}"]
        self.graph = mf.Graph.parse("\n".join(lines))

    def optimized(self, math, **options):
        return mf.auto_optimize(self.graph, math=math, disable=FUSIONS, **options)

    def results(self, run, inputs, s):
        """Of the shape (2, bodies, points)."""
        arrays = self.graph.allocate(n=inputs.shape[1]) | {"s": s}
        for k in range(len(self.bodies)):
            for name, values in zip(INPUTS, inputs, strict=True):
                arrays[f"{name}{k}"][:] = values
        run(**arrays)
        return np.array([[arrays[f"{x}{k}"] for k in range(len(self.bodies))] for x in "xy"])

    def assert_none(self, faults, inputs, s, expected, actual):
        assert not faults.any(), [
            (self.bodies[k], inputs[:, i], s, expected[x, k, i], actual[x, k, i])
            for x, k, i in np.argwhere(faults)[:3]
        ]


def accept_all(_):
    return True


@pytest.fixture(params=[*SETS, pytest.param("cuda", marks=pytest.mark.gpu)])
def compiled(request):
    """Compiles for each instruction set of this CPU, and for CUDA."""
    if request.param == "cuda":
        return cuda_double.compiled
    return lambda graph: mf.compile(graph, instruction_set=request.param)


def assert_keeps_nans(batch, run):
    values = [np.nan, np.inf, -np.inf, 0.0, 1.0, -1.0, 2.0, 0.37]
    inputs = np.array(np.meshgrid(values, values, values)).reshape(3, -1)
    for s in (0.8, 0.0, np.nan, np.inf):
        expected = batch.results(batch.graph.interpret, inputs, s)
        actual = batch.results(run, inputs, s)
        batch.assert_none(np.isnan(expected) != np.isnan(actual), inputs, s, expected, actual)


def with_nans(formulas):
    """Each formula as a result, and inside the step of a gate, which `mixed` narrows."""
    return Batch(
        [f"x = {formula}; y = {RATE}" for formula in formulas[::2]]
        + [f"x = x + {formula}*{RATE}*(1 - x)" for formula in formulas[1::2]]
    )


def random_nans(seed, count):
    rng = np.random.default_rng(seed)
    return [random_formula(rng, CANCELLING, 3, CANCELLING) for _ in range(count)]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("math", ["fast", "mixed"])
def test_random_formulas_keep_their_nans(seed, math):
    batch = with_nans(random_nans(seed, 30))
    assert_keeps_nans(batch, batch.optimized(math, policy=accept_all).interpret)
    assert_keeps_nans(batch, batch.optimized(math, policy=lambda _: False).interpret)


@pytest.mark.parametrize("math", ["fast", "mixed"])
def test_compiled_code_keeps_nans(compiled, math):
    known = ["a*b/a", "a/b/(-1/b)", "(a*(b + 0.001) - a*b)/0.001", "0*a", "3*a - 2*a", "s*a/s"]
    batch = with_nans([*known, *random_nans(1000, 4)])
    best = batch.optimized(math, policy=accept_all)
    assert str(best).count(" unlikely ") == len(batch.bodies)
    assert ("f32(" in str(best)) == (math == "mixed")
    assert_keeps_nans(batch, compiled(best))


def assert_keeps_bits(batch, run):
    """These inputs put x/49, x/98 and 10*x on whole numbers and on halves."""
    values = [*(49.0 * np.arange(-3, 12)), *(np.arange(1, 10) / 20), 1.0, 2.0, 3.0, 7.0]
    inputs = np.random.default_rng(0).choice(values, (3, 203))
    expected = batch.results(batch.graph.interpret, inputs, 147.0)
    actual = batch.results(run, inputs, 147.0)
    faults = (expected != actual) & ~(np.isnan(expected) & np.isnan(actual))
    batch.assert_none(faults[:1], inputs, 147.0, expected, actual)


def with_roundings(formulas):
    return Batch([f"x = {formula}; y = {RATE}" for formula in formulas])


def random_roundings(seed, count):
    rng = np.random.default_rng(seed)
    return [random_formula(rng, ARITHMETIC, 3, ROUNDINGS) for _ in range(count)]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("math", ["fast", "mixed"])
def test_random_roundings_keep_their_bits(seed, math):
    batch = with_roundings(random_roundings(seed, 40))
    assert_keeps_bits(batch, batch.optimized(math, policy=accept_all).interpret)
    assert_keeps_bits(batch, batch.optimized(math, policy=lambda _: False).interpret)


def test_compiled_code_keeps_what_decides_a_rounding(compiled):
    """Back ends differ on `muladd`."""
    known = [f"a/98 + {BIG} - {BIG}", "a*10 + big - big", "floor(a/49)", "f64(f32(a*10 - b))"]
    random = [formula for formula in random_roundings(1000, 8) if "muladd" not in formula]
    batch = with_roundings(known + random)
    assert_keeps_bits(batch, compiled(batch.optimized("fast", policy=accept_all)))


def in_both_modes(program, x, **options):
    """What `strict` and `fast` leave in y."""
    graph = mf.Graph.parse(
        f"""mechfuse 1
        symbol n
        scalar big: f64
        array x: f64[n]
        array y: f64[n]
        transient t: f64[n]
        {program}"""
    )
    for math in ("strict", "fast"):
        y = np.zeros(len(x))
        mf.auto_optimize(graph, math=math, **options).interpret(x=np.array(x), y=y, big=BIG)
        yield y


@pytest.mark.parametrize(
    "program",
    [
        "map i in 0:n { t[i] = x[i]/98 + big }\nmap i in 0:n { y[i] = t[n - 1 - i] - big }",
        """map i in 0:n { y[i] = x[i]/98 }
        map i in 0:n { y[n - 1 - i] += big }
        map i in 0:n { y[i] += -big }""",
        f"map i in 0:n {{ y[i] = x[i]/98 + {BIG} }}",
        "for step in 0:2 { map i in 0:n { y[i] = floor(x[i]); x[i] = x[i]/49 } }",
        "for step in 0:2 { map i in 0:n { y[i] = f64(x[i] < 3); x[i] = x[i]/49 } }",
        "map i in 0:n { y[i] = f64(i == 0)/(x[i]/49 + -3*f64(n > 0)) }",
        "map i in 0:n { y[i] = 1/(2*(x[i]/-49 + 3)) }",
        "map i in 0:n { y[i] = f64(i == 0)/(exp(x[i]/-49 + 3) - 1) }",
    ],
)
def test_bits_are_followed_through_memory_and_loops_and_into_poles(program):
    np.testing.assert_array_equal(*in_both_modes(program, [147.0, 343.0, 539.0]))


def test_a_numerator_does_not_underflow_alone():
    program = "map i in 0:n { y[i] = x[i]/x[n - 1]*(x[n - 1 - i]/x[0]) }"
    strict, fast = in_both_modes(program, [1e-55, 1e-170, 1e-170, 1e-55], policy=accept_all)
    assert strict[1] == pytest.approx(1e-230, rel=1e-12, abs=0)
    np.testing.assert_allclose(fast, strict, rtol=1e-12)


def test_a_comparison_of_exponentials_that_cancel_takes_the_course_of_strict():
    program = """map i in 0:n {
        y[i] = select(abs(exp(x[i]/49)*exp(x[i]/98) - exp(3*x[i]/98)) < 1e-17, 1.0, 2.0)
    }"""
    np.testing.assert_array_equal(*in_both_modes(program, np.arange(99.0), policy=accept_all))


def test_float32_exprelr_is_zero_only_where_it_underflows(compiled):
    graph = mf.Graph.parse(
        """mechfuse 1
        symbol n
        array x: f32[n]
        array y: f32[n]
        map i in 0:n { y[i] = exprelr(x[i]) }"""
    )
    x = np.array([*np.arange(80, 112), -3e38, 3e38, -np.inf, np.inf, np.nan, 0], np.float32)
    expected, actual = np.zeros_like(x), np.zeros_like(x)
    graph.interpret(x=x, y=expected)
    compiled(graph)(x=x, y=actual)
    assert expected[25] > 0
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=3e-45)


@pytest.mark.parametrize("formula", ["A/(E + E)", "A/(E + 3*E*A)", "E*1e40*A", "log(E)*A"])
def test_mixed_does_not_scale_up_a_float32_that_has_underflowed(formula):
    terms = {"E": "exp(v[i]/k[i])", "A": "(1/(1 + exp((v[i] + 40)/20)))"}
    text = f"y[i] = {formula}; m[i] = m[i] + (1 - exp(-0.025*(A + E)))*(A - m[i])"
    graph = mf.Graph.parse(
        "mechfuse 2; symbol n; array v: f64[n]; array k: f64[n]; array m: f64[n]; array y: f64[n]\n"
        f"map i in 0:n {{ tasklet {{ {text.translate(str.maketrans(terms))} }} }}"
    )
    results = []
    for each in (graph, mf.auto_optimize(graph, math="mixed")):
        y = np.zeros(60)
        each.interpret(v=np.linspace(-80, -50, 60), k=np.full(60, 0.7), m=np.full(60, 0.7), y=y)
        results.append(y)
    np.testing.assert_allclose(results[1], results[0], rtol=2e-5)
