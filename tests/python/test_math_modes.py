"""`fast` and `mixed` against `strict`, at ordinary, singular and extreme inputs."""

import decimal
import os
import re
import warnings

import numpy as np
import pytest

import mechfuse as mf

TOLERANCES = {"fast": 1e-12, "mixed": 2e-5}
EXTREMES = [0.0, 5e-324, 1e-300, 1e-160, 1e-30, 1e-9, 1e3, 1e5, 1e24, 1e30, 1e160, 1e300, 1.7e308]
NEAR = [0.0, 1e-14, 1e-12, 1e-9, 1e-6, 1e-4, 1e-3, 0.03, 0.1875, 0.19, 0.3]

RATES = [
    "{a}*exp((v - {h})/{k})",
    "{a}*guarded((v - {h})/{k})",
    "{a}/(1 + exp(-(v - {h})/{k}))",
    "{a}*exprelr((v - {h})/{k})",
    "{a}*exprelr(-(v - {h})/{k})",
    "{a}*exprelr((v - s)/w)",
    "{a}*((v - {h})/{k})/(1 - exp(-(v - {h})/{k}))",
    "{a}*(({h} - v)/{k})/(guarded(({h} - v)/{k}) - 1)",
    "{a}*((nudged(v, {h}) - {h})/{k})/(guarded((nudged(v, {h}) - {h})/{k}) - 1)",
    "select(abs((v - {h})/{k}) < 1e-6, {a}, {a}*(v - {h})/{k}/(exp((v - {h})/{k}) - 1))",
    "select(v - s < {h}, {a}*exp(v/{k}), 2*exp(-v/{k}))",
    "select(v/3 < {h}/3, {a}, 1/(2 + exp(v/{k})))",
    "1/(0.3 + {a}*exp(-pow((v - {h})/{k}, 2)))",
    "1/(360 + (2290 + 23.7*v)*exp(-pow((v - {h})/48, 2)))",
    "1/(exp((v - {h})/{k}) + {a}*exp(-(v - {h})/(2*{k})))",
    "1/(1 + pow({a}/c, 4.8))",
    "{a}*pow(2.3, (v - {h})/{k})",
    "{a}/w",
    "{a}*exp((v - s)/w)",
    "1/max({a}, 0.26*(v/3 - {h}/3)/q)",
    "1/min(9, {a} + abs(v/3 - {h}/3)/(1 + exp(v/{k})))",
]
STEADY_STATES = ["1/(1 + exp((v - {h})/{k}))", "1 - 1/(1 + exp((v - s - {h})/{k}))"]
UPDATES = [
    "(x + {a}/-({a} + {b}))*((2 + -({a} + {b})*q*dt)/(2 - -({a} + {b})*q*dt)) - {a}/-({a} + {b})",
    "{i} + (x - {i})*((2 + -dt/(1/{b}/q))/(2 - -dt/(1/{b}/q)))",
    "x + (1 - guarded(dt*(-1/(1/({a} + {b})/q))))*({a}/({a} + {b}) - x)",
    "x + (1 - exp(-dt*q*{b}))*(-({i}*{b})/-{b} - x)",
    "(x + dt*q*{a})/(1 + dt*q*({a} + {b}))",
]
MACROS = {
    "guarded": lambda x: f"select({x} < -700, 0, exp(min(700, {x})))",
    "nudged": lambda v, h: f"select({v} == {h}, {v} + 1e-4, {v})",
}


class Gates:
    """Random gates as formulas of x, which both the text form and Python can read."""

    def __init__(self, rng, count):
        self.rng = rng
        self.halves = [float(h) for h in rng.choice([-154.9, -66, -40, -38, -32, 0, 18.7], 3)]
        self.slopes = [float(k) for k in rng.choice([2.63, 5, 6, -6, 10, -20, 18, 80, 11.9], 3)]
        self.formulas = [self.update() for _ in range(count)]

    def rate(self, templates=RATES):
        text = self.rng.choice(templates).format(
            a=self.rng.choice([0.015, 0.182, 1.0, 4.0]),
            h=f"({self.rng.choice(self.halves)})",
            k=f"({self.rng.choice(self.slopes)})",
        )
        return f"({expanded(text)})"

    def update(self):
        template = expanded(str(self.rng.choice(UPDATES)))
        return template.format(a=self.rate(), b=self.rate(), i=self.rate(STEADY_STATES))

    def graph(self):
        stores = [
            f"x{k}[i] = " + re.sub(r"\b([vcq])\b", r"\1[i]", re.sub(r"\bx\b", f"x{k}[i]", formula))
            for k, formula in enumerate(self.formulas)
        ]
        names = ["v", "c", "q", *self.states()]
        return mf.Graph.parse(
            "mechfuse 1\nsymbol n\nscalar dt: f64 = 0.025\nscalar s: f64 = -4\nscalar w: f64 = 7\n"
            + "".join(f"array {name}: f64[n]\n" for name in names)
            + "map i in 0:n {\n"
            + "\n".join(stores)
            + "\n}"
        )

    def states(self):
        return [f"x{k}" for k in range(len(self.formulas))]

    def inputs(self, graph, v):
        arrays = graph.allocate(n=len(v))
        arrays["v"][:] = v
        arrays["c"][:] = 10 ** self.rng.uniform(-6, 0, len(v))
        arrays["q"][:] = self.rng.uniform(0.3, 5, len(v))
        for name in self.states():
            arrays[name][:] = self.rng.uniform(0, 1, len(v))
        return arrays


def expanded(text):
    """Replaces calls of MACROS, innermost first."""
    while starts := list(re.finditer(r"\b(guarded|nudged)\(", text)):
        call = starts[-1]
        depth, end = 1, call.end()
        while depth:
            depth += {"(": 1, ")": -1}.get(text[end], 0)
            end += 1
        inside = text[call.end() : end - 1]
        arguments = inside.split(", ") if call[1] == "nudged" else [inside]
        text = text[: call.start()] + MACROS[call[1]](*arguments) + text[end:]
    return text


def exact_value(formula, values):
    number = decimal.Decimal
    text = re.sub(r"(?<![\w.])\d[\d.]*(e-?\d+)?", r"number(\g<0>)", formula)
    functions = {
        "number": number,
        "exp": number.exp,
        "exprelr": lambda x: x / (x.exp() - 1) if abs(x) > 1e-40 else number(1),
        "select": lambda condition, yes, no: yes if condition else no,
    }
    with decimal.localcontext(prec=400, traps=[]):
        return float(eval(text, functions | {k: number(float(x)) for k, x in values.items()}))


def after_a_run(graph, arrays):
    copies = {name: np.copy(x) if isinstance(x, np.ndarray) else x for name, x in arrays.items()}
    (graph.interpret if isinstance(graph, mf.Graph) else graph)(**copies)
    return copies


def share_that_falls_back(graph, arrays):
    index = "cell" if "phase" in graph.symbols else "i"
    text = re.sub(r"if .* unlikely\b.*\n", rf"\g<0>fell_back[{index}] = 1\n", str(graph))
    text = re.sub(r"symbol .*\n", r"\g<0>array fell_back: f64[n]\n", text, count=1)
    flags = {"fell_back": np.zeros(arrays["n"])}
    return after_a_run(mf.Graph.parse(text), arrays | flags)["fell_back"].mean()


def assert_keeps_the_promise(gates, graph, best, arrays, tolerance):
    strict, fast = after_a_run(graph, arrays), after_a_run(best, arrays)
    for name, formula in zip(gates.states(), gates.formulas, strict=True):
        finite = np.isfinite(strict[name])
        assert np.isfinite(fast[name][finite]).all(), formula
        with np.errstate(all="ignore"):
            allowed = tolerance * np.maximum(1, np.maximum(abs(strict[name]), abs(arrays[name])))
            differs = finite & (abs(fast[name] - strict[name]) > allowed)
        for i in np.flatnonzero(differs):
            values = {k: arrays[k][i] for k in "vcq"} | {k: arrays[k] for k in ("dt", "s", "w")}
            values["x"] = arrays[name][i]
            exact = exact_value(formula, values)
            error = abs(fast[name][i] - exact)
            assert error <= max(allowed[i], abs(strict[name][i] - exact)), (formula, values)


def accept_all(_):
    return True


@pytest.mark.parametrize("seed", range(int(os.environ.get("MECHFUSE_GATES", "20"))))
@pytest.mark.parametrize("math", TOLERANCES)
def test_random_gates_keep_the_promise(seed, math):
    tolerance = TOLERANCES[math]
    rng = np.random.default_rng(seed)
    gates = Gates(rng, 4)
    graph = gates.graph()
    best = mf.auto_optimize(graph, math=math, policy=accept_all)

    ordinary = gates.inputs(graph, rng.uniform(-100, 60, 200))
    assert_keeps_the_promise(gates, graph, best, ordinary, tolerance)
    # Some of these rates do not fit float32.
    assert share_that_falls_back(best, ordinary) < (0.05 if math == "fast" else 0.7)

    assert_keeps_it_at_awkward_inputs(gates, graph, best, tolerance)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("math", TOLERANCES)
def test_compiled_gates_keep_the_promise(seed, math):
    """Compiled code relies on the guard to keep its exponentials in range."""
    gates = Gates(np.random.default_rng(seed), 4)
    graph = gates.graph()
    best = mf.auto_optimize(graph, math=math, policy=accept_all)
    assert "risk" in str(best)
    assert ("f32(" in str(best)) == (math == "mixed")
    assert_keeps_it_at_awkward_inputs(gates, graph, mf.compile(best), TOLERANCES[math])


def assert_keeps_it_at_awkward_inputs(gates, graph, best, tolerance):
    rng = gates.rng
    poles = [*gates.halves, float(graph.allocate(n=1)["s"])]
    near = [pole + sign * distance for pole in poles for sign in (-1, 1) for distance in NEAR]
    wide = rng.uniform(-1, 1, 100) * 10 ** rng.uniform(2, 4, 100)
    assert_keeps_the_promise(gates, graph, best, gates.inputs(graph, [*near, *wide]), tolerance)

    for _ in range(4):
        extreme = gates.inputs(graph, rng.uniform(-100, 60, 100))
        for x in extreme.values():
            if isinstance(x, np.ndarray):
                wild = rng.choice(EXTREMES, x.shape) * rng.choice([-1, 1], x.shape)
                x[...] = np.where(rng.random(x.shape) < 0.2, wild, x)
        assert_keeps_the_promise(gates, graph, best, extreme, tolerance)


def published_files(data):
    """Every eighth, or all if MECHFUSE_WHOLE_CORPUS is set."""
    files = sorted((data / "corpus").rglob("*.mod"))
    return files if os.environ.get("MECHFUSE_WHOLE_CORPUS") else files[::8]


def lowered(file):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            semantics = "arbor" if file.parent.parent.name == "arbor" else "neuron"
            return mf.lower(mf.load(file, semantics=semantics), use_tables=False)
        except mf.Error:
            return None


def shaken(arrays, rng):
    """Moves each cell's values by a few units in the last place."""
    moved = {
        name: x * (1 + rng.integers(-3, 4, x.shape) * 2.0**-52) if np.ndim(x) == 1 else x
        for name, x in arrays.items()
    }
    return moved | {"v": moved["v"] + rng.uniform(-3e-14, 3e-14, arrays["n"])}


def initialized(graph, v, rng):
    """Cells at rest at some other voltage."""
    arrays = graph.allocate(n=len(v), **{name: 1 for name in graph.symbols if name != "n"})
    arrays["v"][:] = rng.uniform(-90, 0, len(v))
    return after_a_run(graph, arrays | {"phase": 0}) | {"v": v}


def faults_of(graph, best, rng, tolerance):
    """Where strict's own result moves with the last bits of its inputs, so may the other's."""
    poles = {float(x) for x in re.findall(r"(?<![\w.\"])\d+\.\d+(?![\de])", str(graph))}
    poles = [sign * pole for pole in sorted(poles) if 1 < pole < 160 for sign in (-1, 1)]
    ordinary = rng.uniform(-100, 60, 60)
    near = [pole + distance for pole in poles for distance in (0, 1e-9, -1e-5, 0.02)]
    extreme = [sign * x for x in (*EXTREMES, 300, 700) for sign in (-1, 1)]
    v = np.array([*ordinary, *near, *extreme])
    arrays = initialized(graph, v, rng)
    for phase in (0, 1, 2):
        arrays["phase"] = phase
        strict, fast = after_a_run(graph, arrays), after_a_run(best, arrays)
        others = [after_a_run(graph, shaken(arrays, rng)) for _ in range(6)]
        for name, expected in strict.items():
            if np.shape(expected) != v.shape:
                continue
            finite = np.isfinite(expected)
            with np.errstate(all="ignore"):
                scale = np.maximum(abs(expected), np.fmax.reduce(abs(expected[: len(ordinary)])))
                noise = np.max([abs(other[name] - expected) for other in others], axis=0)
                # The difference of two currents, over 0.001 mV.
                noise += 1e-12 * abs(strict["i"]) + 1e-11 * scale if name == "g" else 0
                wrong = abs(fast[name] - expected) > tolerance * scale + 8 * noise
            for i in np.flatnonzero(finite & (wrong | ~np.isfinite(fast[name])))[:2]:
                yield f"{name} in phase {phase} at {v[i]}: {fast[name][i]}, not {expected[i]}"


@pytest.mark.parametrize("math", TOLERANCES)
def test_published_mechanisms_keep_the_promise(data, math):
    tolerance = TOLERANCES[math]
    faults = []
    fell_back = []
    for file in published_files(data):
        if graph := lowered(file):
            best = mf.auto_optimize(graph, math=math)
            rng = np.random.default_rng(0)
            faults += [f"{file}: {fault}" for fault in faults_of(graph, best, rng, tolerance)]
            if "unlikely" in str(best):
                cells = initialized(graph, rng.uniform(-100, 60, 50), rng) | {"phase": 2}
                fell_back.append(share_that_falls_back(best, cells))
    assert not faults, "\n".join(faults)
    assert len(fell_back) >= 10
    assert np.mean(fell_back) < 0.1


ARRAYS = "mechfuse 1\nsymbol n\nscalar dt: f64 = 0.025\n" + "".join(
    f"array {name}: f64[n]\n" for name in "vxyz"
)


def optimized(body, v, declarations="", **options):
    """The counts and text of the result, which must agree with the source at `v`."""
    graph = mf.Graph.parse(f"{ARRAYS}{declarations}\nmap i in 0:n {{\n{body}\n}}")
    best = mf.auto_optimize(graph, **options)
    arrays = graph.allocate(n=len(v)) | {"v": np.array(v, dtype=float)}
    arrays["x"][:] = 0.3
    expected, actual = after_a_run(graph, arrays), after_a_run(best, arrays)
    tolerance = TOLERANCES.get(options.get("math", "fast"), 0)
    for name in "xyz":
        np.testing.assert_allclose(actual[name], expected[name], rtol=tolerance, atol=0)
    assert str(mf.auto_optimize(best, **options)) == str(best)
    return best.report.to_dict()["after"], str(best)


VOLTAGES = [-1e4, -90, -38, -38.1, 0, 55, 1e4]
GATE = """local a: f64; local b: f64
a = 1.092*exprelr(-(v[node[i]] + 38)/6)
b = 0.744*exprelr((v[node[i]] + 38)/6)
x[i] = (x[i] + a/-(a + b))*((2 + -(a + b)*dt)/(2 - -(a + b)*dt)) - a/-(a + b) @ "na.mod":7
y[node[i]] += 1/(1 + exp((v[node[i]] + 50)/12))"""
NODES = "array node: i32[n] unique sorted"


def test_gathered_rates_share_one_exponential_and_divide_once_each():
    counts, _ = optimized(GATE, VOLTAGES, NODES)
    assert (counts["functions"], counts["divisions"]) == (1, 2)


def test_the_policy_is_asked_and_given_the_lines():
    asked = []

    def decline_guards(proposal):
        if proposal.pass_name == "guarded-algebra":
            asked.append(proposal)
        return proposal.pass_name != "guarded-algebra"

    _, text = optimized(GATE, VOLTAGES, NODES, policy=decline_guards)
    assert "unlikely" not in text
    assert ("na.mod", 7) in asked[0].locations
    assert asked[0].after.operations < asked[0].before.operations


def test_a_sum_may_cancel_beyond_the_bound_of_its_clamp():
    v = np.array([-50.1, -50, -49.9, -20])
    for floor, share in [(2, 0), (1e-9, 0.5)]:
        body = f"x[i] = x[i]*exp(-dt/max({floor}, v[i]/3 + 50/3.0))/(1 + exp(v[i]/7))"
        best = mf.Graph.parse(optimized(body, v[[0, 3]], policy=accept_all)[1])
        assert share_that_falls_back(best, best.allocate(n=4) | {"v": v}) == share


def test_a_comparison_in_float32_keeps_its_type():
    body = "x[i] = select(exp(f32(v[i]/99)) > 1.0f, 2.0, 3.0)/(1 + exp(v[i]/7))"
    assert "unlikely" in optimized(body, VOLTAGES[1:-1], policy=accept_all)[1]


def test_mixed_mode_narrows_a_gate_but_not_a_total():
    rate = "exp(v[i]/9)/(1 + exp(v[i]/7))"
    gate = f"x[i] = x[i] + (1 - exp(-1e-9*{rate}))*(1 - x[i])"
    assert "f32(" in optimized(gate, VOLTAGES[1:-1], math="mixed")[1]
    total = f"x[i] = x[i] + {rate}"
    assert "f32(" not in optimized(total, VOLTAGES[1:-1], math="mixed", policy=accept_all)[1]


@pytest.mark.parametrize(
    "jump",
    [
        "select(v[i]/49 >= 1, 1.0, 2.0)",
        "select(v[i]/49 - 1 < 0, 1.0, 2.0)",
        "floor(v[i]/49)",
        "1/(1 - v[i]/49 + 1e-17)",
        "log(v[i]/49 - 1 + 1e-17)",
    ],
)
def test_rounding_decides_no_jump_under_a_guard(jump):
    """49*(1/49) is just below 1."""
    body = f"y[i] = {jump} + exp(v[i]/49) + exp(-v[i]/49)"
    assert "unlikely" in optimized(body, [49, 49.00000000000001, 60], policy=accept_all)[1]


def test_a_value_that_a_later_map_rounds_keeps_its_bits():
    body = "y[i] = v[i]/49; x[i] = 1/(1 + 1/v[i]) }\nmap i in 0:n { z[i] = floor(y[n - 1 - i])"
    assert "unlikely" in optimized(body, [49, 98], policy=accept_all)[1]


def test_the_sides_of_a_select_share_their_exponential_in_any_mode():
    body = "y[i] = select(v[i] < -60, 1.25 + 175*exp(v[i]*0.026), 1.25 + 13*exp(v[i]*-0.026))"
    assert optimized(body, VOLTAGES, math="strict")[0]["functions"] == 1


def test_the_difference_quotient_of_a_linear_current_is_its_slope():
    graph = mf.Graph.parse(
        ARRAYS
        + """map i in 0:n {
            y[i] = (x[i]*(v[i] + 0.001 - 50) - x[i]*(v[i] - 50))/0.001
            z[i] = ((v[i] + 0.001)*(v[i] + 0.001) - v[i]*v[i])/0.001
        }"""
    )
    arrays = graph.allocate(n=1) | {"v": np.array([-65.0]), "x": np.array([0.3])}
    results = after_a_run(mf.auto_optimize(graph), arrays)
    assert results["y"] == 0.3
    np.testing.assert_allclose(results["z"], -129.999, rtol=1e-9)


@pytest.mark.parametrize(
    ("formula", "v"),
    [
        # The mirrored pair falls into two families.
        (
            "exprelr((v+69)/5) + exprelr(-(v+37)/2) + exprelr((v+42)/3) + exprelr((v+37)/2)",
            -30,
        ),
        ("pow((dt*(v + 0.001) - dt*v)/0.001, 1.5)", 0),
        ("exp(-(v - 1e6)/7/(v - 999999))", 1e6 + 2),
        ("pow(exp(-2*v)*exp(v + 1)*exp(v*v/130), 3)", 130),
        ("select(log(v/49*(v - 48)) < 0, 1.0, 2.0)", 49),
    ],
)
def test_awkward_formulas_keep_the_promise(formula, v):
    body = f"x[i] = {formula}; y[i] = 1/(1 + exp(v/1e6)) + 1/(2 + exp(v/2e6))"
    body = re.sub(r"\bv\b", "v[i]", body)
    graph = mf.Graph.parse(f"{ARRAYS}\nmap i in 0:n {{ {body} }}")
    best = mf.auto_optimize(graph, policy=accept_all)
    assert "unlikely" in str(best)
    results = []
    for each in (graph, best):
        arrays = each.allocate(n=1)
        arrays["v"][:] = v
        each.interpret(**arrays)
        results.append(arrays["x"][0])
    assert results[1] == pytest.approx(results[0], rel=1e-12)
