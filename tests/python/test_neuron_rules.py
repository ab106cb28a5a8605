"""When NEURON fills a TABLE, how it treats events, and how often it runs an implicit block."""

import arbor
import numpy as np
import pytest

import mechfuse as mf
from arbor_models import Network, Simulation, compartment, write_files
from support import EXAMPLES, command

pytestmark = pytest.mark.filterwarnings("ignore::mechfuse.MechanismWarning")

STEPS = 80
SPIKES = (0.31, 0.61)


def channel(text, interface="", initial="", method="cnexp", step="", kind="SUFFIX"):
    """A file with the state x, which `text` advances in the block `move`, and the variable y."""
    return f"""NEURON {{ {kind} @ NONSPECIFIC_CURRENT i RANGE y {interface} }}
        ASSIGNED {{ v i y dt celsius }}
        STATE {{ x z }}
        INITIAL {{ {initial} }}
        BREAKPOINT {{
            SOLVE move {f"METHOD {method}" if method else ""}
            {step}
            i = 0.002*(x + 0.3*z + 0.1*y)*(v + 30)
        }}
        {text}
    """


def synapse(receiver, **options):
    decay = "DERIVATIVE move { x' = -x/2 z' = 0 }\n"
    return channel(decay + receiver, kind="POINT_PROCESS", **options)


def tabled(body, heading="", more="", **options):
    return channel(
        f"""ASSIGNED {{ goal speed }}
        DERIVATIVE move {{ look(v) x' = speed*(goal - x) z' = 1 - z }}
        {more}
        PROCEDURE look(u) {{
            TABLE goal {heading} FROM -100 TO 0 WITH 20
            {body}
        }}""",
        **options,
    )


UNSAFE = "GLOBAL goal"
GATE = "goal = 1/(1 + exp(-(u + 55)/9))"
WARMED = f"speed = 2^(celsius/10) {GATE}"
SHIFTED = "goal = 1/(1 + exp(-(u + 55 + 20*z)/9))"
SCALED = "goal = speed/(9 + exp(-(u + 55)/9))"
INNER = "FUNCTION inner(u) { TABLE FROM -90 TO 10 WITH 7 y = u/50 inner = speed*u/100 }"
FILES = {
    "filled_first": tabled(WARMED, initial="x = goal"),
    "filled_at_call": tabled(WARMED, initial="x = goal y = speed", interface=UNSAFE),
    "filled_in_initial": tabled(WARMED, initial="speed = 9 look(v) x = goal", interface=UNSAFE),
    "filled_under_if": tabled(WARMED, initial="if (v > 0) { look(v) }", interface=UNSAFE),
    "vouched": tabled(WARMED, initial="x = goal", interface=f"THREADSAFE {UNSAFE}"),
    "any_verbatim": "VERBATIM\nENDVERBATIM\n" + tabled(WARMED, initial="x = goal"),
    "fixed_state": tabled(SHIFTED, initial="z = 0.5 speed = 1"),
    "fixed_at_call": tabled(SHIFTED, initial="z = 0.5 speed = 1", interface=UNSAFE),
    "depend_state": tabled(SHIFTED, "DEPEND z", initial="speed = 1 look(v) x = goal"),
    "depend_late": tabled(SCALED, "DEPEND speed", initial="speed = 3 look(v) x = goal"),
    "depend_at_call": tabled(
        SCALED, "DEPEND speed", initial="speed = 3 look(v) x = goal", interface=UNSAFE
    ),
    "fixed_voltage": tabled("speed = 1 goal = (u - v)/100", interface=UNSAFE),
    "early_node": tabled(f"{WARMED} if (u < -40) {{ y = u/30 }}"),
    "nested": tabled("goal = -inner(u)", more=INNER, initial="speed = 2", interface=UNSAFE),
    "never_called": tabled(WARMED, more="PROCEDURE idle(u) { TABLE y FROM 1 TO 2 WITH 2 y = u }"),
    "lost_default": channel(
        "PARAMETER { tau = 4 }\nDERIVATIVE move { x' = (1 - x)/tau }",
        initial="if (tau < 1) { tau = 1 }",
    ),
    "latched_jump": channel(
        "DERIVATIVE move { x' = -x }",
        step="if (t > y + 0.4) { state_discontinuity(x, x + 1) y = t }",
    ),
    "jump_each_step": channel(
        "DERIVATIVE move { x' = -x }", step="state_discontinuity(x, x + 0.01)"
    ),
    "solved_jump": channel(
        "PROCEDURE move() { x = 0.9*x if (at_time(0.5)) { state_discontinuity(x, 2) } }",
        initial="state_discontinuity(z, 1)",
        method="",
    ),
    "timers": synapse(
        """NET_RECEIVE(w) {
            if (flag == 1) { x = 0 y = t } else if (flag == 2) { z = t }
            else if (x > 0) { net_move(t + 0.7) }
            else { x = w net_send(0.5, 1) net_send(0.9, 2) }
        }"""
    ),
    "event_at_start": synapse(
        "NET_RECEIVE(w) { x = x + 1 }", initial="net_send(0, 1)", step="y = x"
    ),
    "counted_runs": channel(
        """DERIVATIVE move {
            y = y - dt
            if (y < -3.01) { y = 2.01 }
            z' = (y > 0) - z
            x' = z*(1 - x) - x
        }""".replace("z' = (y > 0) - z", "on = y > 0\nz' = on - z")
        + "\nASSIGNED { on }",
        method="derivimplicit",
    ),
    "steep_start": channel("DERIVATIVE move { x' = 1 - sqrt(fabs(x)) }", method="derivimplicit"),
    "kept_rate": channel(
        "DERIVATIVE move { if (t < 1.01) { x' = 1 - x } }", method="derivimplicit"
    ),
    "floored": channel(
        "DERIVATIVE move { if (z < x) { z = x } x' = 0.3*(1 + z - 2*x) }",
        initial="x = 0.1",
        method="derivimplicit",
    ),
    "lagging_rate": channel(
        "KINETIC move { ~ x <-> z (y, 1) y = y/2 + x }", initial="x = 1", method="sparse"
    ),
    "stray_volume": channel(
        "KINETIC move { COMPARTMENT 2 { x nowhere } ~ x <-> z (1, 1) }",
        initial="x = 1",
        method="sparse",
    ),
    "valued_procedure": channel(
        "DERIVATIVE move { x' = y - x }\nPROCEDURE set() { y = 2 }", initial="x = 1 + set()"
    ),
    "versioned": 'VERBATIM\nstatic const char *id = "a; \\"b\\"";\nENDVERBATIM\n'
    + channel("DERIVATIVE move { x' = 1 - x }"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    texts = {name: text.replace("@", name) for name, text in FILES.items()}
    return write_files(tmp_path_factory.mktemp("rules"), **texts)


def names_of(name):
    return ["v", *(f"{name}.{variable}" for variable in "xyz")]


@pytest.fixture(scope="module")
def in_neuron(folder, neuron_with):
    requests = [
        {
            "mechanisms": [name],
            "steps": STEPS,
            "record": names_of(name),
            "connections": [(name, SPIKES, 1.0)] * ("NET_RECEIVE" in text),
            "as_vectors": True,
        }
        for name, text in FILES.items()
    ]
    return dict(zip(FILES, neuron_with(folder.iterdir()).simulate_each(requests), strict=True))


@pytest.mark.parametrize("backend", ["interpreter", "optimized"])
@pytest.mark.parametrize("name", FILES)
def test_every_run_matches_a_fresh_neuron(name, backend, folder, in_neuron):
    cells = mf.Population(mf.load(folder / f"{name}.mod"), 3, backend=backend)
    if "NET_RECEIVE" in FILES[name]:
        cells.connect(name, SPIKES, 1.0, cells=range(3))
    for _ in range(2):
        cells.initialize()
        recording = cells.run(steps=STEPS, record=names_of(name))
        for variable, right in in_neuron[name].items():
            np.testing.assert_allclose(
                recording[variable][:, 2], right, rtol=1e-7, atol=1e-9, err_msg=variable
            )


DENSITIES = [name for name, text in FILES.items() if "NET_RECEIVE" not in text]
JUMPS = {"latched_jump", "jump_each_step", "solved_jump"}


def test_a_merged_file_matches_in_neuron_or_is_refused(folder, in_neuron, neuron_with, tmp_path):
    merged = {}
    for name in DENSITIES:
        output = tmp_path / f"all_{name}.mod"
        options = ["--name", output.stem, "--for", "neuron", "-o", output]
        outcome = command("merge", folder / f"{name}.mod", *options)
        if outcome.status == 0:
            merged[name] = output
        else:
            assert f"{name}.mod:" in outcome.stderr
    assert {*JUMPS, "filled_first", "filled_at_call", "floored"} <= set(merged)
    requests = [
        {"mechanisms": [file.stem], "steps": STEPS, "record": ["v"]} for file in merged.values()
    ]
    for name, got in zip(merged, neuron_with(merged.values()).simulate_each(requests), strict=True):
        np.testing.assert_allclose(got["v"], in_neuron[name]["v"], rtol=1e-7, err_msg=name)


@pytest.mark.parametrize("name", DENSITIES)
def test_a_catalogue_matches_neuron(name, folder, in_neuron):
    cell = compartment(arbor.decor().paint("(all)", arbor.density(name)))
    simulation = Simulation(Network([cell]), mf.arbor.catalogue(folder / f"{name}.mod"), every=1)
    v = simulation.run((STEPS + 1.5) * 0.025)[0, "v"][: STEPS + 1, 1]
    np.testing.assert_allclose(v, in_neuron[name]["v"], rtol=1e-7)


def test_initialisation_zeroes_a_connections_further_arguments():
    text = synapse("NET_RECEIVE(w, more) { x = x + w y = y + more }").replace("@", "pair")
    cells = mf.Population(mf.Mechanism.parse(text))
    cells.connect("pair", [0.1], [1, 5])
    cells.run(0.2)
    assert cells["pair.x"][0] > 0.9
    assert cells["pair.y"][0] == 0
    cells.connect("pair", [0.3], [1, 5])
    cells.run(0.2)
    assert cells["pair.y"][0] == 5


def test_net_move_needs_an_event_with_flag_1():
    receiver = "NET_RECEIVE(w) { if (x == 0) { x = 1 net_send(9, 2) } else { net_move(t + 1) } }"
    cells = mf.Population(mf.Mechanism.parse(synapse(receiver).replace("@", "mover")))
    cells.connect("mover", SPIKES, 1)
    with pytest.raises(mf.Error, match="no event of flag 1"):
        cells.run(1)


def test_a_local_that_is_unset_fails_only_the_run_that_needs_it():
    text = channel(
        """DERIVATIVE move {
            LOCAL goal, copy
            if (v < -60) { goal = 1 }
            copy = goal
            if (v < -60 && copy > 0) { y = copy }
            if (t > 1) { y = copy }
            x' = 0
        }"""
    ).replace("@", "unset")
    cells = mf.Population(mf.Mechanism.parse(text), 2)
    cells["v"] = [-70, -50]
    cells.run(0.9)
    np.testing.assert_array_equal(cells["unset.y"], [1, 0])
    with pytest.warns(RuntimeWarning, match=r"cell 1.*text.mod:15.*'goal', which is not set"):
        cells.run(0.2)


def test_each_initialisation_starts_from_the_values_that_were_given():
    text = """NEURON { SUFFIX learner USEION na READ ena, nai WRITE ina RANGE w }
    PARAMETER { w = 1e-3 } ASSIGNED { v ena nai ina }
    BREAKPOINT { SOLVE learn  ina = w*(v - ena) + 0*nai }
    PROCEDURE learn() { w = 1.01*w }"""
    cells = mf.Population(mf.Mechanism.parse(text), backend="interpreter")
    cells["ena"] = 20
    cells["learner.w"] = 2e-3

    def run():
        cells.initialize()
        cells.run(steps=10)
        return cells["learner.w"][0], cells["ena"][0]

    assert run() == run() == pytest.approx((2e-3 * 1.01**10, 20))
    cells["learner.w"] = cells["learner.w"]
    assert run() == pytest.approx((2e-3 * 1.01**20, 20))


def test_a_concentration_that_nothing_writes_keeps_its_new_value():
    def potential(*values):
        cells = mf.Population(mf.load(EXAMPLES), backend="interpreter")
        for value in values:
            cells["cao"] = value
            cells.initialize()
            cells.run(steps=2)
        return cells["cao"][0], cells["v"][0]

    assert potential(2, 0.5) == potential(0.5)


def test_an_infinite_slope_is_not_taken_for_a_solution():
    text = channel(
        "PARAMETER { n = 0.5 }\nDERIVATIVE move { x' = 1 - x^n }", method="derivimplicit"
    )
    cells = mf.Population(mf.Mechanism.parse(text.replace("@", "hill")), backend="interpreter")
    with pytest.raises(mf.Error, match="did not converge"):
        cells.run(steps=1)


def test_an_after_block_adds_the_ions_current_again(neuron_with, tmp_path):
    text = """NEURON { SUFFIX twice USEION ca WRITE ica RANGE r }
    ASSIGNED { v ica r } BREAKPOINT { ica = 0.001*(v - 100) } AFTER SOLVE { r = v }"""
    file = write_files(tmp_path, twice=text) / "twice.mod"
    right = neuron_with([file]).simulate(["twice"], steps=3, record=["ica"], as_vectors=True)
    got = mf.Population(mf.load(file), backend="interpreter").run(steps=3, record="ica")
    np.testing.assert_allclose(got["ica"][:, 0], right["ica"], rtol=1e-9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            tabled("y = goal goal = u/100 speed = 1", "DEPEND goal", interface=UNSAFE),
            "may keep its value",
        ),
        (
            synapse(
                "NET_RECEIVE(w) { x = x + w }\n"
                "FUNCTION f(u) { TABLE DEPEND y FROM 0 TO 1 WITH 2 x = 1 f = u }",
                step="y = f(t)",
            ),
            "between the events",
        ),
    ],
)
def test_a_table_that_is_filled_again_at_a_moment_that_shows_is_refused(text, message):
    with pytest.raises(mf.InputError, match=message):
        mf.Mechanism.parse(text.replace("@", "again"))
