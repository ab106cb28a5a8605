"""NEURON's files, unedited, inside Arbor."""

import arbor
import numpy as np
import pytest
from arbor import units

import mechfuse as mf
from arbor_models import MIDDLE, Network, Simulation, clamp, compartment, events, write_files

pytestmark = pytest.mark.filterwarnings("ignore::mechfuse.MechanismWarning")

# Most of what modcc lacks: a TABLE that depends on dt and leaves a factor behind, an array, t,
# derivimplicit, and an INITIAL that must not run twice.
FILES = {
    "gate": """NEURON { SUFFIX gate USEION k READ ek WRITE ik RANGE gbar GLOBAL shift }
PARAMETER { gbar = 0.002  shift = 0  celsius }
ASSIGNED { v ek ik ninf nexp tadj }
STATE { n }
INITIAL { gbar = 2*gbar  rates(v)  n = ninf }
BREAKPOINT { SOLVE advance  ik = tadj*gbar*n*(v - ek) }
PROCEDURE advance() { rates(v)  n = n + nexp*(ninf - n) }
PROCEDURE rates(v) {
    TABLE ninf, nexp DEPEND dt, celsius, shift FROM -100 TO 50 WITH 30
    tadj = 2.3^((celsius - 23)/10)
    ninf = 1/(1 + exp(-(v + 40 - shift)/9))
    nexp = 1 - exp(-dt*tadj/3)
}
""",
    "wave": """NEURON { SUFFIX wave NONSPECIFIC_CURRENT i RANGE e }
PARAMETER { gain = 0.001 <0, 0.001> }
ASSIGNED { v i e w[2] }
STATE { x }
INITIAL { gain = 3*gain  w[0] = 1  w[1] = 0.5  x = 0.1 }
BREAKPOINT { SOLVE grow METHOD derivimplicit  i = gain*x*(w[0]*sin(t) + w[1]) + 1e-4*(v - e) }
DERIVATIVE grow { x' = x*(1 - x) + 0.01*cos(t) }
""",
    "clamp": """NEURON { POINT_PROCESS Clamp ELECTRODE_CURRENT i }
ASSIGNED { v i since }
STATE { g }
INITIAL { since = -1 }
BREAKPOINT { SOLVE fade METHOD cnexp  i = g*(20 - v)*exp(-0.1*(t - since)) }
DERIVATIVE fade { g' = -g/4 }
NET_RECEIVE(weight, unused) { if (flag == 0) { g = g + weight  since = t } }
""",
}


def spike_times(v, dt):
    k = np.flatnonzero((v[:-1] < 0) & (v[1:] >= 0))
    return dt * (k - v[k] / (v[k + 1] - v[k]))


def typical(value):
    return value["typical"] if isinstance(value, dict) else value


@pytest.mark.parametrize("cell", ["hay2011_l5pc", "migliore2005_ca1", "masoli2015_purkinje"])
def test_published_regions_approach_neuron_as_the_step_shrinks(data, cells, neuron_for, cell):
    """Arbor shows a written concentration a step later than NEURON does."""
    model = cells[cell]
    catalogue = mf.arbor.catalogue({(data / "corpus" / f).parent for f in model["files"].values()})
    duration = 50

    def add_ions(properties):
        for ion in ("h", "no"):
            unit = 1 * units.mM
            properties.set_ion(ion, valence=1, int_con=unit, ext_con=unit, rev_pot=0 * units.mV)

    spikes = 0
    for name, region in model["regions"].items():
        settings = {key: model[key] for key in ("celsius", "v_init")}
        settings |= {"cm": typical(region["cm"]), "diam": typical(region.get("diam", 10.0))}
        nanoamps = 1e-6 if name == "myelin" else 0.3
        decor = clamp(arbor.decor(), MIDDLE, nanoamps * units.nA)
        parameters = {f"e{ion}": e for ion, e in region["erev"].items()}
        for ion, e in region["erev"].items():
            decor.set_ion(ion, rev_pot=e * units.mV)
        for mechanism, values in region["mechanisms"].items():
            own = {key: typical(value) for key, value in values.items()}
            parameters |= {f"{mechanism}.{key}": value for key, value in own.items()}
            shared = ",".join(f"{k}={own.pop(k)}" for k in catalogue[mechanism].globals if k in own)
            decor.paint("(all)", arbor.density(f"{mechanism}/{shared}".rstrip("/"), own))
        network = Network([compartment(decor, **settings)], configure=add_ions)

        errors = []
        for dt in (0.025, 0.025 / 4):
            simulation = Simulation(network, catalogue, every=1, step=dt * units.ms)
            samples = simulation.run(duration)[0, "v"]
            wanted = neuron_for(cell).simulate(
                list(region["mechanisms"]),
                steps=round(duration / dt),
                parameters=parameters,
                pulses=[(nanoamps, 0, 1e9)],
                dt=dt,
                **settings,
            )["v"]
            got, wanted = samples[:, 1], wanted[np.round(samples[:, 0] / dt).astype(int)]
            errors.append(np.abs(got - wanted).mean())
        times = spike_times(wanted, dt)
        np.testing.assert_allclose(spike_times(got, dt), times, rtol=0, atol=0.1, err_msg=name)
        spikes += len(times)
        assert errors[1] <= max(errors[0] / 2, 1e-6), name
    assert spikes >= 5


def test_what_modcc_lacks_gives_neurons_values(neuron_with, tmp_path):
    folder = write_files(tmp_path / "mod", **FILES)
    neuron = neuron_with(folder.iterdir())
    conditions = [(30, 0), (15, 8)]
    cells = []
    for celsius, shift in conditions:
        decor = arbor.decor().place(MIDDLE, arbor.synapse("Clamp"), "in")
        decor.paint("(all)", arbor.density(f"gate/shift={shift}"))
        decor.paint("(all)", arbor.density(f"wave/gain={0.002 + shift / 1e4}", {"e": -60}))
        cells.append(compartment(decor, celsius, -65))
    network = Network(cells, generators=events("in", [1 / 64], [5.001]))
    got = Simulation(network, mf.arbor.catalogue(folder), group_size=2, every=1).run(20)

    for gid, (celsius, shift) in enumerate(conditions):
        wanted = neuron.simulate(
            ["gate", "wave", "Clamp"],
            steps=799,
            parameters={"gate.shift": shift, "wave.gain": 0.002 + shift / 1e4, "wave.e": -60},
            celsius=celsius,
            connections=[("Clamp", [5.0], 1 / 64)] if gid == 0 else [],
        )["v"]
        assert np.ptp(wanted) > 5
        np.testing.assert_allclose(got[gid, "v"][:, 1], wanted, rtol=0, atol=1e-6)


def test_a_writer_of_a_concentration_has_its_share_of_a_cv(tmp_path):
    pool = """NEURON { SUFFIX pool USEION ca READ cai WRITE cai }
ASSIGNED { cai }
INITIAL { cai = 3*cai }
BREAKPOINT { cai = cai + 1e-6 }
"""
    decor = arbor.decor().paint("(cable 0 0 0.25)", arbor.density("pool"))
    probes = {"cai": lambda tag: arbor.cable_probe_ion_int_concentration(MIDDLE, "ca", tag)}
    network = Network([compartment(decor)], probes)
    simulation = Simulation(network, mf.arbor.catalogue(write_files(tmp_path, pool=pool)), every=1)
    for _ in range(2):
        got = simulation.run(0.25)[0, "cai"][:, 1]
        np.testing.assert_allclose(got, 0.75 * 5e-5 + 0.25 * (15e-5 + 1e-6 * np.arange(10)))
        simulation.arbor.reset()


def test_a_failing_instance_ends_the_run_with_its_line(tmp_path):
    endless = """NEURON { SUFFIX endless NONSPECIFIC_CURRENT i }
ASSIGNED { v i }
BREAKPOINT {
    while (v < 0) { i = i + 1 }
}
"""
    network = Network([compartment(arbor.decor().paint("(all)", arbor.density("endless")), 6, -65)])
    simulation = Simulation(network, mf.arbor.catalogue(write_files(tmp_path, endless=endless)))
    with pytest.raises(RuntimeError, match=r"endless\.mod:4"):
        simulation.run(1)


@pytest.mark.parametrize(
    ("interface", "line", "message"),
    [
        ("POINT_PROCESS x", "NET_RECEIVE(w) { net_send(1, 1) }", "cannot post events"),
        ("POINT_PROCESS x", "NET_RECEIVE(w, last) { a = last }", "no place for 'last'"),
        ("POINT_PROCESS x", "NET_RECEIVE(w) { w = 2*w  a = w }", "changed weight"),
        ("POINT_PROCESS x", "NET_RECEIVE(w) { v = w }", "cannot set v"),
        ("SUFFIX x POINTER p", "ASSIGNED { p } BREAKPOINT { a = p }", "POINTER 'p'"),
        ("SUFFIX x", "FUNCTION_TABLE f(y) BREAKPOINT { a = f(v) }", "FUNCTION_TABLE"),
        ("SUFFIX x", "BREAKPOINT { a = normrand(0, 1) }", "WHITE_NOISE"),
        ("SUFFIX x", "INITIAL { a = 2*dt } BREAKPOINT { a = pow(a, 2) }", "depends on dt"),
        ("SUFFIX x USEION k WRITE ek", "ASSIGNED { ek } INITIAL { ek = 1 }", "reversal"),
        ("POINT_PROCESS x USEION k WRITE ko", "ASSIGNED { ko } INITIAL { ko = 1 }", "not set it"),
    ],
)
def test_what_the_abi_lacks_is_refused_at_its_line(tmp_path, interface, line, message):
    write_files(tmp_path, x=f"NEURON {{ {interface} RANGE a }}\nASSIGNED {{ v a }}\n{line}\n")
    with pytest.raises(mf.InputError, match=rf"x\.mod:3:.*(\n.*)*{message}"):
        mf.arbor.catalogue(tmp_path)
