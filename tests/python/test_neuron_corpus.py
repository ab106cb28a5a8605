"""Every published model's mechanisms, inside NEURON, against a stock process.

CI takes a few of the models. MECHFUSE_WHOLE_CORPUS=1 takes them all.
"""

import os
import re

import numpy as np
import pytest

from inside_neuron import cable, clamp, compare, visible_values

MODELS = (
    *("akemann2006", "anwar2010", "bahl2012", "courtemanche1998", "destexhe1996"),
    *("destexhe1998syn", "gillies2006", "hay2011", "hnn", "lindroos2020", "mainen1996"),
    *("mandge2018", "masoli2015", "migliore2005", "poirazi2003", "solinas2007", "traub2005"),
)
IN_CI = ("hay2011", "hnn", "migliore2005")
BUILT_IN = {
    *("morphology", "capacitance", "pas", "extracellular", "fastpas", "hh", "IClamp"),
    *("AlphaSynapse", "ExpSyn", "Exp2Syn", "SEClamp", "VClamp", "OClamp", "APCount"),
    *("NetStim", "IntFire1", "IntFire2", "IntFire4", "PointProcessMark", "PatternStim"),
}


def loaded(h):
    """Yields the name, the text and the kind of each mechanism that is not NEURON's own."""
    name = h.ref("")
    for is_point in (0, 1):
        types = h.MechanismType(is_point)
        for k in range(int(types.count())):
            types.select(k)
            types.selected(name)
            is_ours = name[0] not in BUILT_IN and not name[0].endswith("_ion")
            if is_ours and not (is_point and types.is_artificial(k)):
                text = re.sub(r"(?s)COMMENT.*?ENDCOMMENT|:[^\n]*", "", types.code())
                yield name[0], text, is_point


def add_mechanism(h, name, text, is_point, keep):
    """Puts it on a spiking cable of its own, with all that it needs to run."""
    section = cable(h, ["hh"] if is_point else ["hh", name], nseg=9, name=name)
    # A section's ends have no area, and so no ions.
    places = np.linspace(0, 1, 11)[1:-1] if "USEION" in text else np.linspace(0, 1, 11)
    owners = [getattr(h, name)(section(x)) for x in places] if is_point else []
    keep += [section, clamp(h, section(0), 0.2), owners]
    for owner in owners if "NET_RECEIVE" in text else []:
        link = h.NetCon(section(0.5)._ref_v, owner, sec=section)
        link.weight[0], link.delay, link.threshold = 1e-4, 0.5, -20
        keep.append(link)
    owners = owners or [getattr(segment, name) for segment in section]
    for pointer in re.findall(r"\w+", " ".join(re.findall(r"POINTER\s+([\w, \t]+)", text))):
        keep.append(h.Vector(1))
        target = section(0.9)._ref_v if pointer in ("pre", "pv") else section(0.9)._ref_m_hh
        if re.search(rf"\b{pointer}\s*=[^=]", text):
            target = keep[-1]._ref_x[0]
        for owner in owners:
            setattr(owner, f"_ref_{pointer}", target)
    for owner in owners:
        if hasattr(owner, "ri"):  # A dipole's resistance.
            owner.ri = owner.ztan = 2
    if "TimeCount" in text and "derivimplicit" in text:
        # Its timer runs within Newton's iteration, which fails in stock NEURON when a pulse ends.
        setattr(h, f"Cdur_{name}", 1e3)
    for table in re.findall(r"FUNCTION_TABLE\s+(\w+)", text):
        keep += [h.Vector([3, 9, 4]), h.Vector([-100, 1e-4, 100])]
        getattr(h, f"table_{table}_{name}")(*keep[-2:])
    return section


def run_model(h, is_variable_step):
    h.load_file("stdrun.hoc")
    keep, recorded = [], {}
    mechanisms = list(loaded(h))
    if is_variable_step:
        solved_procedure = r"(?s)SOLVE\s+(\w+)\b.*PROCEDURE\s+\1\b"
        mechanisms = [one for one in mechanisms if not re.search(solved_procedure, one[1])]
    sections = [add_mechanism(h, *mechanism, keep) for mechanism in mechanisms]
    h.cvode.active(is_variable_step)
    for run, celsius in enumerate((6.3, 16)):
        h.celsius = celsius
        if is_variable_step:
            recorded |= derivatives(h, run)
            continue
        traces = {one.name(): h.Vector().record(one(0.8)._ref_v) for one in sections}
        h.finitialize(-65)
        h.continuerun(15)
        recorded |= {f"v of {name}, run {run}": np.array(one) for name, one in traces.items()}
        recorded |= {f"{name}, run {run}": one for name, one in visible_values(h).items()}
    return recorded | {"mechanisms": [name for name, _, _ in mechanisms]}


def derivatives(h, run):
    """CVODE's derivatives, at a state that is well away from rest."""
    h.finitialize(-65)
    for section in h.allsec():
        for segment in section:
            segment.v = -90 + 120 * segment.x
    h.cvode.re_init()
    states, rates, name = h.Vector(), h.Vector(), h.ref("")
    h.cvode.states(states)
    states.mul(h.Vector(np.random.default_rng(run).uniform(0.8, 1, len(states))))
    h.cvode.f(0.5, states, rates)
    by_state = {}
    for k, rate in enumerate(rates):
        h.cvode.statename(k, name, 2)
        by_state.setdefault(f"{re.sub(r'[(].*', '', name[0])}', run {run}", []).append(rate)
    return by_state


@pytest.fixture(scope="module", params=MODELS)
def model(request, data, neuron_with, tmp_path_factory):
    if request.param not in IN_CI and not os.environ.get("MECHFUSE_WHOLE_CORPUS"):
        pytest.skip("set MECHFUSE_WHOLE_CORPUS=1 to run every model")
    copies = tmp_path_factory.mktemp(request.param)
    for file in (data / "corpus/neuron" / request.param).iterdir():
        # NEURON 9 refuses a line of the Purkinje cell's that declares cao a CONSTANT.
        text = re.sub(rb"CONSTANT \{ cao.*", b"ASSIGNED { cao }", file.read_bytes())
        (copies / file.name).write_bytes(text)
    return neuron_with(copies.iterdir()).folder


@pytest.mark.parametrize("is_variable_step", [False, True], ids=["fixed", "variable"])
def test_model_matches_stock_and_is_accelerated(model, is_variable_step):
    runs = compare(run_model, is_variable_step, folder=model)
    names = set(runs.stock.pop("mechanisms"))
    assert set(runs.ours.pop("mechanisms")) == names
    print({name: why for name, why in runs.report.reasons.items() if name in names})
    # Under CONSERVE, an almost empty state has the rounding error of a full one.
    runs.assert_agree(1e-7, floor=1e-15)
    assert names <= {*runs.report.accelerated, *runs.report.reasons}
    assert len(names & set(runs.report.accelerated)) >= 0.9 * len(names), str(runs.report)
