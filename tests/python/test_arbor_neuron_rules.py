"""What NEURON does across instances and files: ions, shared GLOBALs and TABLEs."""

import arbor
import numpy as np
import pytest
from arbor import units

import mechfuse as mf
from arbor_models import Network, Simulation, compartment, forked_cell, stock, write_files
from stand_in import Hooks, live_catalogue
from support import output_of

pytestmark = pytest.mark.filterwarnings("ignore::mechfuse.MechanismWarning")

# Each is in NEURON's dialect but the last two.
IONS = {
    "store": """NEURON { SUFFIX store USEION ca READ ica, eca WRITE cai }
ASSIGNED { ica eca } STATE { cai }
INITIAL { cai = pow(10, -3)*eca/130 }
BREAKPOINT { SOLVE fill METHOD cnexp }
DERIVATIVE fill { cai' = -0.08*ica - (cai - 2e-4)/7 }
""",
    "pore": """NEURON { SUFFIX pore USEION ca READ eca WRITE ica }
ASSIGNED { v eca ica g }
INITIAL { g = pow(eca, 2)*1e-8 }
BREAKPOINT { ica = g*(v - eca) }
""",
    "sensor": """NEURON { SUFFIX sensor USEION ca READ cao NONSPECIFIC_CURRENT i }
ASSIGNED { v cao i }
BREAKPOINT { i = 1e-4*pow(cao, 2)*(v + 70) }
""",
    "own_pore": """NEURON { SUFFIX own_pore USEION ca READ eca WRITE ica }
BREAKPOINT { ica = 1e-4*max(v - eca, -500) }
""",
    "fixed": """NEURON { SUFFIX fixed USEION ca WRITE eca }
PARAMETER { e = 120 }
BREAKPOINT { eca = e }
""",
}


@pytest.fixture(scope="module")
def ion_files(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("ions"), **IONS)


@pytest.fixture(scope="module")
def catalogue(ion_files):
    return mf.arbor.catalogue(ion_files)


def cell_of(names, method=None, celsius=25):
    decor = arbor.decor()
    for name in names:
        decor.paint("(all)", arbor.density(name))
    if method:
        decor.set_ion("ca", method=method)
    return compartment(decor, celsius)


def test_reversal_potentials_follow_as_in_neuron_cell_by_cell(catalogue, ion_files, neuron_with):
    neuron = neuron_with(ion_files / f"{name}.mod" for name in ("store", "pore", "sensor"))
    sets = [["store", "pore"], ["sensor", "pore"], ["pore"]]
    cells = [cell_of(names) for names in sets]
    cells += [cell_of(sets[0], method) for method in ("nernst/ca", "default::nernst/ca")]
    simulation = Simulation(Network(cells), catalogue, group_size=len(cells), every=1)
    wanted = [neuron.simulate(names, steps=199, celsius=25)["v"] for names in sets]
    for _ in range(2):
        got = simulation.run(5)
        for gid, v in enumerate([*wanted, wanted[0], wanted[0]]):
            np.testing.assert_allclose(got[gid, "v"][:, 1], v, rtol=0, atol=1e-6)
        simulation.arbor.reset()


def test_a_built_catalogue_follows_and_checks_as_a_live_one(catalogue, ion_files, tmp_path):
    files = [ion_files / "store.mod", ion_files / "pore.mod", shared_file(tmp_path, "set")]
    output_of("build", *files, "--no-built-ins", "-o", tmp_path / "own.so")
    built = stock(arbor.load_catalogue(tmp_path / "own.so"))
    live, got = (
        Simulation(Network([cell_of(["store", "pore"])]), each).run(2)[0, "v"]
        for each in (catalogue, built)
    )
    np.testing.assert_allclose(got, live, rtol=0, atol=1e-9)
    with pytest.raises(RuntimeError, match="NEURON has one 'q'"):
        run_on_two_regions(built, 1, 2)


def test_a_gpu_derives_the_same_reversal_potentials(ion_files, double, stand_in, tmp_path):
    model = tmp_path / "model.cell"
    model.write_text("cvs 5\nion ca 2 130 5e-5 2\nadd pore 0 5 1\nadd store 1 3 1\n")
    library = live_catalogue(ion_files)
    assert stand_in.compare(model, 3, 4, Hooks(library, False), Hooks(library, True)) == ""


def states_of_pore(catalogue, *cells):
    """The reversal potential that each cell's current shows at its first and last sample."""
    probes = {"i": lambda tag: arbor.cable_probe_ion_current_density("(root)", "ca", tag)}
    got = Simulation(Network(list(cells), probes), catalogue).run(2)
    return [(got[k, "v"][:, 1] - got[k, "i"][:, 1] / 1e-3)[[0, -1]] for k in range(len(cells))]


def test_a_method_and_arbors_files_keep_their_reversal_potential(catalogue):
    held, untouched, moved = states_of_pore(
        catalogue,
        cell_of(["own_pore", "store"], "fixed"),
        cell_of(["own_pore", "sensor"]),
        cell_of(["own_pore", "store"]),
    )
    np.testing.assert_allclose(held, 120)
    np.testing.assert_allclose(untouched, 12.5 * np.log(2 / 5e-5))
    assert moved[1] < moved[0] < 100


def test_files_that_want_different_potentials_need_a_method(catalogue):
    names = ["own_pore", "pore", "sensor"]
    with pytest.raises(RuntimeError, match=r'add decor.set_ion."ca", method="nernst/ca"'):
        Simulation(Network([cell_of(names)]), catalogue).run(1)
    for method in ("nernst/ca", "default::nernst/ca"):
        Simulation(Network([cell_of(names, method)]), catalogue).run(1)


@pytest.mark.parametrize(("name", "sees_it"), [("a", True), ("z", False)])
def test_a_pool_that_starts_from_another_needs_its_value(tmp_path, name, sees_it):
    pool = "NEURON {{ SUFFIX {} {} }} ASSIGNED {{ nai ko }}\nINITIAL {{ {} }}\n"
    files = {
        "m": pool.format("m", "USEION na WRITE nai", "nai = pow(5, 2)"),
        name: pool.format(name, "USEION na READ nai USEION k WRITE ko", "ko = pow(nai, 0.5)"),
    }
    catalogue = mf.arbor.catalogue(write_files(tmp_path, **files))
    probes = {"ko": lambda tag: arbor.cable_probe_ion_ext_concentration("(root)", "k", tag)}

    def ko(nai):
        decor = arbor.decor().set_ion("na", int_con=nai * units.mM)
        for each in files:
            decor.paint("(all)", arbor.density(each))
        return Simulation(Network([compartment(decor)], probes), catalogue).run(1)[0, "ko"][0, 1]

    assert ko(25) == pytest.approx(5)
    if sees_it:
        with pytest.raises(RuntimeError, match=r"a\.mod:2:.*make that 25 mM"):
            ko(16)
    else:
        assert ko(16) == pytest.approx(4)


RATES = "PROCEDURE rates(v) {{ TABLE r {} FROM -99 TO 0 WITH 9  {} }}"
# By name: INITIAL, what the DERIVATIVE block starts with, and a further block.
SHARED = {
    "set": ("q = p", "r = q", ""),
    "moves": ("q = 1", "r = 1  q = p*m", ""),
    "counts": ("q = q + 1", "r = q", ""),
    "lags": ("", "r = q  q = 2", ""),
    "once": ("if (q == 0) { q = 1  m = 1 }", "r = 1", ""),
    "flag": ("if (done == 0) { done = 1  q = 2 }", "r = q*p", ""),
    "scratch": ("", "q = p  r = q  q = 0", ""),
    "table": ("", "rates(v)", RATES.format("", "r = p")),
    "frozen": ("q = 1  u = p", "rates(v)", RATES.format("", "r = u")),
    "frozen_global": ("q = p  rates(v)", "rates(v)", RATES.format("", "r = q")),
    "leftover": ("", "rates(v)  r = r*u", RATES.format("", "r = 1  u = 2")),
    "global_leftover": ("", "rates(v)  r = r*q", RATES.format("", "r = 1  q = 2")),
}


def shared_file(folder, kind):
    initial, step, more = SHARED[kind]
    text = f"""NEURON {{ SUFFIX x NONSPECIFIC_CURRENT i RANGE p GLOBAL q, done }}
PARAMETER {{ p = 1 }} ASSIGNED {{ v i q done r u }} STATE {{ m }}
INITIAL {{ m = 0  {initial} }}
BREAKPOINT {{ SOLVE gate METHOD cnexp  i = 1e-4*pow(m, 2){"*q" * (kind == "moves")} }}
DERIVATIVE gate {{ {step}  m' = r*(1 - m) }}
{more}
"""
    return write_files(folder / "shared", x=text) / "x.mod"


def run_on_two_regions(catalogue, trunk, twigs):
    decor = arbor.decor().paint("(tag 1)", arbor.density("x", p=trunk))
    decor.paint("(tag 3)", arbor.density("x", p=twigs))
    Simulation(Network([forked_cell(decor)]), catalogue).run(0.1)


@pytest.mark.parametrize(
    ("kind", "if_equal", "if_not"),
    [
        ("set", None, "one 'q'"),
        ("moves", None, "one 'q'"),
        ("counts", "one 'q'", "one 'q'"),
        ("lags", "one 'q'", "one 'q'"),
        ("once", "one 'q'", "one 'q'"),
        ("flag", None, None),
        ("scratch", None, None),
        ("table", None, "the 'p' of whichever"),
        ("frozen", None, "the 'u' of whichever"),
        ("frozen_global", None, "'q'"),
        ("leftover", "sets 'u' only", "sets 'u' only"),
        ("global_leftover", None, None),
    ],
)
def test_what_neuron_shares_is_refused_only_where_it_matters(tmp_path, kind, if_equal, if_not):
    catalogue = mf.arbor.catalogue(shared_file(tmp_path, kind))
    Simulation(Network([cell_of(["x"])]), catalogue).run(0.1)
    for twigs, refusal in ((0.7, if_equal), (2, if_not)):
        if refusal is None:
            run_on_two_regions(catalogue, 0.7, twigs)
            continue
        with pytest.raises(RuntimeError, match=rf"x\.mod:\d+:.*{refusal}"):
            run_on_two_regions(catalogue, 0.7, twigs)
