"""Text that a simulator's compiler turns into other code is refused, and the advised edit works."""

import re

import arbor
import numpy as np
import pytest

import arbor_models
import mechfuse as mf

pytestmark = pytest.mark.filterwarnings("ignore::mechfuse.MechanismWarning")

STEPS = 40


def file(block, more="", initial="", method="cnexp", step="", kind="SUFFIX", states=""):
    """`[[slip|edit]]` marks the text that is refused, and what the message advises."""
    return f"""NEURON {{ {kind} @ NONSPECIFIC_CURRENT i RANGE k }}
        PARAMETER {{ k = 0.7 }}
        CONSTANT {{ width = 2 }}
        ASSIGNED {{ r }}
        STATE {{ a b {states} }}
        INITIAL {{
            a = 0.8 b = 0.2 r = 0.5
            {initial}
        }}
        BREAKPOINT {{
            SOLVE move {method and f"METHOD {method}"}
            {step}
            i = 0.002*(a + 0.3*b + 0.1*r)*(v + 20)
        }}
        {more}
        {"KINETIC" if "~" in block else "DERIVATIVE"} move {{
            {block}
        }}
    """


def sparse(block, **options):
    return file(block, method="sparse", **options)


DECAY = "a' = -r*a\nb' = -b"
OTHER = "KINETIC other { ~ a <-> b (1, 2) CONSERVE a + b = 1 }"
NEURON = {
    "summed_rate": sparse("~ a <-> b (0.1, [[k - 0.2|(k - 0.2)]])"),
    "truth_ratio": file(DECAY, initial="r = [[(a > 0)/|1*(a > 0)/]]((a > 0) + (b > 0))"),
    "index_ratio": file(DECAY, initial="FROM n = 1 TO 3 { r = r + [[n/|1*n/]](n + n) }"),
    "octal": file(DECAY, "CONSTANT { [[c = 010|c = 10.0]] }", initial="r = c"),
    "long_integer": file(DECAY, "CONSTANT { [[c = 30000000000000000000|c = 3e19]] }", "r = c/1e19"),
    "two_starts": file(DECAY, "PARAMETER { c0 = 1 }\nSTATE { [[c START 2|c]] }", "r = c"),
    "early_volume": sparse("r = 3\nCOMPARTMENT [[r|3]] { a }\n~ a <-> b (1, 1)"),
    "two_schemes": sparse("~ a <-> b (1, 1)", step="[[SOLVE other METHOD sparse|]]")
    + f"[[{OTHER}|]]",
    "later_scheme": sparse("~ a <-> b (1, 1)", more=f"[[|{OTHER}]]") + f"[[{OTHER}|]]",
    "no_method": file(DECAY, method="").replace("SOLVE move", "SOLVE move [[|METHOD cnexp]]"),
    "unset_local": file("LOCAL x, y\ny = 2*x\nr = [[y|k]]\n" + DECAY),
    "call_order": file(DECAY, "FUNCTION f() { r = 2 f = 1 }", "[[a = r + f()|a = f() a = a + r]]"),
    "stale_v": file(
        DECAY,
        "FUNCTION f() { f = v/100 }\nNET_RECEIVE(w) { a = [[f()|v/100]] }",
        kind="POINT_PROCESS",
    ),
    "later_table": file(
        "r = f(v)\n" + DECAY,
        """FUNCTION f(u) { [[TABLE FROM -99 TO 9 WITH 9|]] f = g(u) }
        FUNCTION g(u) { TABLE FROM -99 TO 9 WITH 5 g = (u/70)^2 }""",
    ),
    "table_memory": file(
        "p(v)\n" + DECAY,
        "PROCEDURE p(u) { TABLE r FROM -99 TO 9 WITH 9 [[if (u > -50) { r = k }|r = k]] }",
    ),
}
ARBOR = {
    "alias": file("r = 1\n[[p(r)|p(1)]]\n" + DECAY, "PROCEDURE p(x) { r = 5 r = r/10 + x }"),
    "capture": file(
        "r = f(2)\n" + DECAY,
        "FUNCTION g(x) { g = x*k }\n[[FUNCTION f(k) { f = g(1)*k }|FUNCTION f(y) { f = g(1)*y }]]",
    ),
    "set_argument": file("r = f(k)\n" + DECAY, "FUNCTION f(x) { [[x = x + 1 f = x|f = x + 1]] }"),
    "early_result": file(
        "LOCAL x\n[[r = f(1)|x = f(1) r = x]]\n" + DECAY,
        "FUNCTION f(y) { f = 0.2 if (r > 0.3) { f = y } }",
    ),
    "local_v": file(DECAY, step="[[LOCAL v v = 3|]]"),
    "constant_name": file(DECAY, "FUNCTION [[f(width) { f = width }|f(x) { f = x }]]", "r = f(3)"),
    "folded_order": file(DECAY, initial="if ([[width >= 3|3 <= width]]) { r = 2 } else { r = 1 }"),
    "folded_and": file(DECAY, initial="if (width > 1 [[&& width > 3|]]) { r = 2 }"),
    "eager_and": file(
        DECAY,
        "FUNCTION f(x) { r = 2 f = x }",
        "[[if (k > 1 && f(1) > 0) { a = 0 }|if (k > 1) { if (f(1) > 0) { a = 0 } }]]",
    ),
    "enclosed_solve": file(DECAY, step="[[if (v > 0) {\tSOLVE move METHOD cnexp\n}|]]"),
    "branch_flux": sparse(
        "LOCAL f\n[[if (v < 0) { f = 6*a } else { f = a }|if (v < 0) { r = 6 } f = r*a]]\n"
        "a' = b - f\nb' = f - b"
    ),
    "hidden_product": file("LOCAL f\nf = a\na' = -f*[[b|k]]\nb' = -b", method="[[sparse|sparse]]"),
    "stale_formula": sparse("LOCAL f, x\nx = a*a\n[[x = 2\nf = x|f = 2]]\na' = -f*a\nb' = -b"),
    "pasted_argument": sparse(
        "LOCAL x, y\nx = k\ny = f(x)\n[[x = y|r = y]]\na' = -y*a*b\nb' = -b",
        more="FUNCTION f(u) { f = u + a }",
    ),
    "late_factor": sparse("LOCAL f, x\nx = 2\nf = x*a\n[[x = 3|r = 3]]\na' = -f\nb' = -b"),
    "no_derivative": sparse("r = fabs(k)\na' = -[[fabs(k)|r]]*a\nb' = -b"),
    "fixed_reactant": sparse("[[~ a + k <-> b (2, 1)|~ a <-> b (2*k, 1)]]"),
    "unset_state": file(DECAY + "\nc' = -c", initial="[[|c = 0]]", states="[[c|c]]"),
}
# Nothing is refused here: we follow modcc.
FOLLOWED = {
    "floored": sparse("if (a < 0.7) { a = 0.7 }\na' = b - 2*a\nb' = -b"),
    "floor_by_max": sparse("a = max(a, 0.7)\na' = b - 2*a\nb' = -b"),
    "ceiling": sparse("if (a > 0.5) { a = 0.5 }\n~ a <-> b (k, 0.1)"),
    "scaled": sparse("b = 0.9*b\n~ a <-> b (k, 0.1)"),
    "once": sparse("r = r + a\nif (a > 0.5) { a = 0.5 }\n~ 2a <-> b (k, 0.1)"),
    "loose_total": sparse("r = fabs(k)\n~ a <-> b (r, 0.1)\nCONSERVE a + b = 2"),
}
MARK = re.compile(r"\[\[(.*?)\|(.*?)\]\]", re.DOTALL)


def version(name, text, edited):
    return MARK.sub(r"\2" if edited else r"\1", text).replace("@", name)


def voltages(path, semantics):
    cells = mf.Population(mf.load(path, semantics=semantics), backend="interpreter")
    return cells.run(steps=STEPS, record="v")["v"][:, 0]


@pytest.mark.parametrize(
    ("semantics", "name"),
    [*(("neuron", name) for name in NEURON), *(("arbor", name) for name in ARBOR)],
)
def test_a_slip_is_refused_at_its_line(semantics, name):
    text = (NEURON | ARBOR)[name]
    with pytest.raises(mf.InputError) as refusal:
        mf.Mechanism.parse(version(name, text, edited=False), semantics=semantics)
    lines = {text[: mark.start()].count("\n") + 1 for mark in MARK.finditer(text)}
    assert int(re.match(r"text.mod:(\d+)", str(refusal.value))[1]) in lines


def edited_files(folder, texts):
    arbor_models.write_files(folder, **{k: version(k, text, True) for k, text in texts.items()})
    return {name: folder / f"{name}.mod" for name in texts}


def test_the_edited_files_match_neuron(tmp_path, neuron_with):
    declared = {k: text.replace("ASSIGNED { r", "ASSIGNED { v i r") for k, text in NEURON.items()}
    files = edited_files(tmp_path, declared)
    requests = [{"mechanisms": [name], "steps": STEPS, "record": ["v"]} for name in files]
    results = neuron_with(files.values()).simulate_each(requests)
    for path, right in zip(files.values(), results, strict=True):
        np.testing.assert_allclose(voltages(path, "neuron"), right["v"], 1e-9, err_msg=path.stem)


def test_the_edited_and_the_followed_files_match_modcc(tmp_path):
    files = edited_files(tmp_path / "mod", ARBOR | FOLLOWED)
    catalogue = arbor_models.modcc_catalogue(files.values(), tmp_path)
    for name, path in files.items():
        cell = arbor_models.compartment(arbor.decor().paint("(all)", arbor.density(name)))
        simulation = arbor_models.Simulation(arbor_models.Network([cell]), catalogue, every=1)
        right = simulation.run(1.1)[0, "v"][: STEPS + 1, 1]
        np.testing.assert_allclose(voltages(path, "arbor"), right, 1e-9, err_msg=name)
