"""Populations of branched cells give NEURON's numbers.

A function that takes `h` runs in a NEURON of its own.
"""

import pickle

import numpy as np
import pytest

import mechfuse as mf
from support import count_spikes
from workloads.neuron_cells import follow, hay_cell, in_neuron, published_tree, random_tree

TOLERANCE = 1e-6  # mV
HAY_STEPS = 4000
HAY_SITES = ["soma[0](0.5)", "apic[36](0.5)"]
# Each has a value for each variant.
HAY_FACTORS = {
    ("NaTa_t.gNaTa_tbar", "all"): [1, 1.2, 0.9],
    ("Ih.gIhbar", "apic"): [1, 0.5, 1.5],
    ("cm", "dend"): [1, 0.8, 1.1],
    ("Ra", "apic"): [1, 1.3, 0.8],
}
HAY_STIMULI = {"soma[0]": ([1.5, 2, 1], [5, 2, 10]), "apic[36]": ([0, 0.3, 0.8], [0, 30, 20])}


def assert_close(actual, expected, tolerance=TOLERANCE):
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def vary_hay(h, data):
    hay = hay_cell(h, data)
    cell = mf.Cell.from_neuron(hay.soma[0])
    places = [hay.soma[0](0.5), hay.apic[36](0.5)]
    clamps = [h.IClamp(place) for place in places]
    own, traces = {}, []
    for variant in range(3):
        for (name, where), factors in HAY_FACTORS.items():
            name = "_".join(name.split(".")[::-1])
            for section in getattr(hay, where):
                for k, owner in enumerate([section] if name == "Ra" else section):
                    if hasattr(owner, name):
                        value = own.setdefault((name, section, k), getattr(owner, name))
                        setattr(owner, name, value * factors[variant])
        for clamp, (amplitudes, starts) in zip(clamps, HAY_STIMULI.values(), strict=True):
            clamp.amp, clamp.delay, clamp.dur = amplitudes[variant], starts[variant], 1e9
        traces.append(follow(h, [place._ref_v for place in places], HAY_STEPS, -80))
    return cell, np.stack(traces, axis=-1)


@pytest.fixture(scope="module")
def hay(request, prepared, data):
    """The Cell, and NEURON's voltages by time, site and variant."""

    def simulate(to):
        folder = request.getfixturevalue("neuron_for")("hay2011_l5pc").folder
        (to / "hay.pickle").write_bytes(pickle.dumps(in_neuron(vary_hay, data, folder=folder)))

    return pickle.loads((prepared("hay-variants", simulate) / "hay.pickle").read_bytes())


def check_hay(hay, size, steps, target):
    """Returns the largest error."""
    cell, expected = hay
    assert count_spikes(expected[:, 0]).min() >= 2
    variants = np.random.default_rng(size).permutation(np.arange(1, size + 1) % 3)
    cells = mf.Population(cell, size, v_init=-80, target=target)
    for (name, where), factors in HAY_FACTORS.items():
        cells.scale(name, np.take(factors, variants), where=where)
    for at, (amplitudes, starts) in HAY_STIMULI.items():
        cells.current_clamp(np.take(amplitudes, variants), start=np.take(starts, variants), at=at)
    v = cells.run(steps=steps, record="v", at=HAY_SITES)["v"]
    wanted = expected[: steps + 1, :, variants]
    assert_close(v, wanted)
    return np.abs(v - wanted).max()


@pytest.mark.parametrize("size", [1, 7, 257])
def test_variants_of_hays_cell(hay, size):
    check_hay(hay, size, HAY_STEPS, "cpu")


@pytest.mark.gpu("main")
@pytest.mark.parametrize(("size", "emulated_steps"), [(1, 10), (7, 100), (257, 4)])
def test_variants_of_hays_cell_on_a_gpu(hay, on_gpu, size, emulated_steps, record_property):
    # The double takes minutes for 100 ms, even of one cell.
    steps = HAY_STEPS if on_gpu else emulated_steps
    error = check_hay(hay, size, steps, "cuda")
    record_property("note", f"{size} of Hay's cells: {error:.0e} mV from NEURON in {steps} steps")


# Each section's region, parent and nseg.
PURKINJE_TREE = {
    "soma": ("soma", None, 1),
    "trunk": ("dend_thin", "soma", 3),
    "left": ("dend_thin", "trunk", 2),
    "right": ("dend_thin", "trunk", 1),
    "axon": ("myelin", "soma", 1),
}
MAINEN_TREE = PURKINJE_TREE | {
    "trunk": ("dendrite", "soma", 3),
    "left": ("dendrite", "trunk", 5),
    "right": ("dendrite", "trunk", 1),
    "axon": ("axon", "soma", 3),
}


def mainens_model():
    """The channels of Mainen and Sejnowski (1996), as an entry of cells.json would give them."""

    def region(**densities):
        channels = {name: {"gbar": gbar} for name, gbar in densities.items()}
        others = {"pas": {"g": 1 / 30000, "e": -70}} | ({"cad": {}} if "ca" in densities else {})
        return {
            "Ra": 150,
            "cm": 0.75,
            "erev": {"na": 60, "k": -90},
            "mechanisms": channels | others,
        }

    dendrite = {"na": 20, "km": 0.1, "kca": 3, "ca": 0.3}
    regions = {"dendrite": dendrite, "soma": dendrite | {"kv": 200}, "axon": {"na": 3e4, "kv": 2e3}}
    return {"celsius": 37, "regions": {name: region(**one) for name, one in regions.items()}}


def run_published(h, model, parents):
    tree = published_tree(h, model, parents)
    cell = mf.Cell.from_neuron(tree["soma"])
    clamp = h.IClamp(tree["soma"](0.5))
    clamp.delay, clamp.dur, clamp.amp = 5, 1e9, 0.4
    return cell, follow(h, [section(0.5)._ref_v for section in tree.values()], 4000)


def check_published(neuron, model, parents):
    cell, expected = in_neuron(run_published, model, parents, folder=neuron.folder)
    cells = mf.Population(cell, 2)
    cells.current_clamp([0, 0.4], start=5)
    assert count_spikes(expected[:, 0]) >= 2
    assert_close(cells.run(100, record="v", at=list(parents))["v"][..., 1], expected)


def test_a_published_cell_with_kinetic_schemes(cells, neuron_for):
    name = "masoli2015_purkinje"
    check_published(neuron_for(name), cells[name], PURKINJE_TREE)


def test_a_published_cell_with_tables(data, neuron_with):
    files = (data / "corpus/neuron/mainen1996").glob("*.mod")
    check_published(neuron_with(files), mainens_model(), MAINEN_TREE)


def voltages(tree, cell):
    named = {section.name(): section for section in tree}
    return [named[name](x)._ref_v for name, x in cell.sites]


def run_random_trees(h):
    results = []
    for seed, size in enumerate([1, 2, 9, 25, 25, 40]):
        tree = random_tree(h, size, seed)
        cell = mf.Cell.from_neuron(tree[0])
        stimuli = [(tree[0](0.5), 0.6), *((tree[-1](x), 0.05) for x in (0, 0.3, 1))]
        clamps = [h.IClamp(place) for place, _ in stimuli]
        for clamp, (_, amplitude) in zip(clamps, stimuli, strict=True):
            clamp.delay, clamp.dur, clamp.amp = 1, 80, amplitude
        named = [((place.sec.name(), place.x), amplitude) for place, amplitude in stimuli]
        results.append((cell, named, follow(h, voltages(tree, cell), 4000)))
        del stimuli, clamps, clamp, _
        for section in tree:
            h.delete_section(sec=section)
    return results


def test_random_trees_at_every_node():
    spikes = 0
    for cell, stimuli, expected in in_neuron(run_random_trees):
        cells = mf.Population(cell)
        for at, amplitude in stimuli:
            cells.current_clamp(amplitude, start=1, duration=80, at=at)
        assert_close(cells.run(100, record="v", at=cell.sites)["v"][..., 0], expected)
        spikes += count_spikes(expected[:, 1])
    assert spikes > 10


FILES = {
    "pool.mod": """NEURON { SUFFIX pool USEION ca READ ica WRITE cai GLOBAL tau }
PARAMETER { tau = 20 }
ASSIGNED { ica diam }
STATE { cai }
BREAKPOINT { SOLVE change METHOD cnexp }
DERIVATIVE change { cai' = -0.05*ica/diam + (1e-4 - cai)/tau }
""",
    "gate.mod": """NEURON {
    THREADSAFE SUFFIX gate USEION ca READ eca WRITE ica RANGE g GLOBAL half, inf
}
PARAMETER { g = 1e-4 half = -30 }
ASSIGNED { v eca ica inf celsius }
STATE { m }
INITIAL { rates(v) m = inf }
BREAKPOINT { SOLVE change METHOD cnexp ica = g*m*(v - eca) }
DERIVATIVE change { rates(v) m' = (inf - m)/2 }
PROCEDURE rates(v) {
    TABLE inf DEPEND half, celsius FROM -100 TO 100 WITH 40
    inf = 1/(1 + exp((half - v)/(5 + celsius/10)))
}
""",
    "influx.mod": """NEURON { POINT_PROCESS Influx USEION ca READ eca WRITE ica RANGE g, period }
PARAMETER { g = 1e-3 period = 3.3 }
ASSIGNED { v eca ica }
STATE { open }
INITIAL { open = 0 net_send(period, 1) }
BREAKPOINT { SOLVE change METHOD cnexp ica = g*open*(v - eca) }
DERIVATIVE change { open' = -open }
NET_RECEIVE(w) { if (flag == 1) { open = open + 1 net_send(period, 1) } else { open = open + w } }
""",
    "relay.mod": """NEURON { SUFFIX relay NONSPECIFIC_CURRENT i GLOBAL last }
ASSIGNED { v i last }
BREAKPOINT { i = 1e-4*(v - last) last = v }
""",
    "once.mod": """NEURON { SUFFIX once NONSPECIFIC_CURRENT i RANGE e GLOBAL rest }
PARAMETER { e = -60 }
ASSIGNED { v i rest }
INITIAL { rest = e }
BREAKPOINT { i = 1e-3*(v - rest) }
""",
}


@pytest.fixture(scope="module")
def folder(neuron_with, tmp_path_factory):
    files = tmp_path_factory.mktemp("branched")
    for name, text in FILES.items():
        (files / name).write_text(text)
    return neuron_with(files.iterdir()).folder


def fork(h, *mechanisms):
    """A soma with two branches, of which the second joins by its 1 end."""
    tree = [h.Section(name=name) for name in ("soma", "dend[0]", "dend[1]")]
    for k, section in enumerate(tree):
        section.L, section.diam, section.nseg = (80, 2, 3) if k else (20, 20, 1)
        section.Ra = 100
        if k:
            section.connect(tree[0](k - 1), k - 1)
        for name in mechanisms:
            section.insert(name)
    return tree


def point(kind, place, **values):
    made = kind(place)
    for name, value in values.items():
        setattr(made, name, value)
    return made


def run_point_processes(h):
    tree = soma, left, right = fork(h, "hh", "pool")
    electrodes = [
        point(h.IClamp, soma(0.5), delay=2, dur=3, amp=0.3),
        point(h.IClamp, soma(0.5), delay=4, dur=20, amp=0.1),
        point(h.IClamp, right(0), delay=1, dur=5, amp=-0.05),
        point(h.SEClamp, left(1), dur1=10, amp1=-70, dur2=5, amp2=-20, rs=50),
    ]
    synapses = [
        point(h.ExpSyn, left(0.5), tau=3),
        point(h.ExpSyn, left(1), tau=1),
        point(h.ExpSyn, left(0.5), e=-80),
        point(h.Exp2Syn, right(0), tau1=0.5, tau2=4),
        point(h.Influx, left(0.1)),
        point(h.Influx, left(0.1), period=4.71),
        point(h.Influx, soma(0.5), g=3e-3),
    ]
    cell = mf.Cell.from_neuron(soma)
    cells = mf.Population(cell, 10)
    cells.set("IClamp.amp", np.linspace(0, 0.2, 10), where=electrodes[1])
    electrodes[1].amp = 0.2
    cells.detect_spikes(0, at=right(0.5))
    spikes = h.Vector()
    detector = h.NetCon(right(0.5)._ref_v, None, sec=right)
    detector.threshold = 0
    detector.record(spikes)
    events = []
    for k, synapse in enumerate(synapses):
        connection = h.NetCon(None, synapse)
        connection.weight[0] = 0.004 * (k + 1)
        times = [0, 7 + k, 21.013 + k]
        events += [(connection, time) for time in times]
        name = synapse.hname().partition("[")[0]
        cells.connect(name, times, connection.weight[0], cells=[2, 9], at=synapse)
    sender = h.FInitializeHandler(lambda: [one.event(time) for one, time in events])

    probes = [
        ("cai", left(0.1), left(0.1)._ref_cai),
        ("ica", left(0.1), left(0.1)._ref_ica),
        ("eca", soma, soma(0.5)._ref_eca),
        ("ina", right(0.9), right(0.9)._ref_ina),
        ("hh.m", right(0.1), right(0.1).hh._ref_m),
        ("ExpSyn.g", synapses[2], synapses[2]._ref_g),
        ("Exp2Syn.i", None, synapses[3]._ref_i),
        ("Influx.open", 2, synapses[5]._ref_open),
        ("SEClamp.i", left(1), electrodes[3]._ref_i),
    ]
    cells.keep([name for name, *_ in probes])
    expected = follow(h, voltages(tree, cell) + [reference for *_, reference in probes], 1600)
    recording = cells.run(40, record="v", at=cell.sites)
    assert_close(recording["v"][..., 9], expected[:, : len(cell.sites)])
    assert len(spikes) >= 2
    assert_close(recording.spikes[9], spikes.as_numpy(), 1e-9)
    for (name, at, _), wanted in zip(probes, expected[:, len(cell.sites) :].T, strict=True):
        cells.initialize()
        actual = cells.run(40, record=name, at=at, cells=9)[name][:, 0]
        assert np.ptp(wanted) > 0
        np.testing.assert_allclose(actual, wanted, atol=1e-8 * abs(wanted).max(), err_msg=name)

    del sender
    cells.clear_events()
    cells.initialize()
    expected = follow(h, voltages(tree, cell), 1600)
    assert_close(cells.run(40, record="v", at=cell.sites)["v"][..., 9], expected)


def test_point_processes_events_and_spikes(folder):
    in_neuron(run_point_processes, folder=folder)


def run_different_cells(h):
    """Returns Cells that each change a little more, with NEURON's voltages for each."""
    tree = soma, left, right = fork(h, "hh", "gate", "pool")
    clamp = point(h.IClamp, soma(0.5), delay=1, dur=1e9, amp=0.3)
    h.load_file("stdrun.hoc")
    changes = [
        {},
        {left: {"L": 150, "Ra": 200, "ek": -85}, right: {"diam": 3, "cm": 2, "rallbranch": 2}},
        {h: {"celsius": 12}, clamp: {"amp": 0.5}, soma: {"g_gate": 1e-3}},
        {h: {"half_gate": -45, "tau_pool": 5}},
        {h: {"v_init": -72}},
        {h: {"cai0_ca_ion": 3e-4, "cao0_ca_ion": 3}},
    ]
    results = []
    for change in changes:
        for owner, values in change.items():
            for name, value in values.items():
                setattr(owner, name, value)
        cell = mf.Cell.from_neuron(soma)
        results.append((cell, follow(h, voltages(tree, cell), 1200, h.v_init)))
    return results


@pytest.fixture(scope="module")
def different(folder):
    return in_neuron(run_different_cells, folder=folder)


def test_cells_with_their_own_geometry_and_values(different):
    cells = mf.Population([cell for cell, _ in different] * 3)
    v = cells.run(30, record="v", at=cells.sites())["v"]
    assert_close(v, np.stack([expected for _, expected in different] * 3, axis=-1))


@pytest.mark.parametrize("has_run", [False, True])
def test_globals_and_celsius_for_each_cell(different, has_run):
    cells = mf.Population(different[2][0], 10)
    if has_run:
        cells.run(1)
    for name, values in {"gate.half": [-30, -45], "pool.tau": [20, 5], "celsius": [0, 12]}.items():
        cells[name] = values * 5
    cells["celsius"] = [12] * 9 + [20]
    cells.initialize()
    v = cells.run(30, record="v", at=cells.sites())["v"]
    assert_close(v[..., 8], different[2][1])
    assert_close(v[..., 7], different[3][1])
    assert abs(v[..., 9] - v[..., 7]).max() > 1


def run_styles(h):
    tree = soma, left, right = fork(h, "gate", "pool")
    right.uninsert("pool")
    h.ion_style("ca_ion", 3, 2, 1, 0, 1, sec=left)  # Nernst's equation only at the start
    h.ion_style("ca_ion", 1, 1, 0, 0, 0, sec=right)  # Parameters
    right.eca = 90
    h.usetable_gate = 0
    cell = mf.Cell.from_neuron(soma)
    cells = mf.Population(cell, v_init=-40)
    cells.scale("eca", 0.5, where=right)
    cells.keep("eca")  # The table gains rows.
    cells.scale("eca", 0.9, where=right)
    right.eca *= 0.9
    places = [section(0.5) for section in tree]
    names = ["v", "eca", "cai"]
    references = [getattr(place, f"_ref_{name}") for name in names for place in places]
    expected = follow(h, references, 800, -40)
    assert (np.ptp(expected[:, 3:6], axis=0) > 0).tolist() == [True, False, False]
    for _ in range(2):
        recording = cells.run(20, record=names, at=places)
        assert_close(np.hstack([recording[name][..., 0] for name in names]), expected, 1e-8)
        cells.initialize()


def test_ion_styles_and_usetable(folder):
    in_neuron(run_styles, folder=folder)


def run_shared_globals(h):
    tree = fork(h, "once")
    cell = mf.Cell.from_neuron(tree[0])
    cells = mf.Population(cell, 2, backend="interpreter")
    cells["once.e"] = [-50, -60]
    assert_close(cells.run(1, record="v")["v"][:, 1:], follow(h, [tree[0](0.5)._ref_v], 40))
    cells.set("once.e", -55, where="dend[1]")
    with pytest.raises(mf.InputError, match="initialise again"):
        cells.run(1)
    with pytest.raises(mf.UnsupportedError, match="one 'rest' for all instances"):
        cells.initialize()
    with pytest.raises(mf.Error, match="one 'rest' for all instances"):
        cells.run(1)

    tree[0].insert("relay")
    cells = mf.Population(mf.Cell.from_neuron(tree[0]), backend="interpreter")
    assert_close(cells.run(1, record="v")["v"], follow(h, [tree[0](0.5)._ref_v], 40))
    tree[1].insert("relay")
    with pytest.raises(mf.UnsupportedError, match="one 'last' for all instances"):
        mf.Population(mf.Cell.from_neuron(tree[0]))


def test_a_written_global_is_right_or_refused(folder):
    in_neuron(run_shared_globals, folder=folder)


def run_stimuli(h):
    tree = soma, left, right = fork(h, "hh", "gate", "pool")
    own = point(h.IClamp, soma(0.5), dur=1e9, amp=0.02)
    cell = mf.Cell.from_neuron(soma)
    cells = mf.Population(cell, 9)
    samples = np.random.default_rng(0).uniform(-0.1, 0.4, (20, 9))
    cells.play_current(samples, dt=0.5, start=1, at=left(1))
    cells.play_current(samples[:, 0], dt=0.25, at=right(0.5))
    starts = np.arange(9.0)
    cells.current_clamp(0.3, start=starts, duration=2 * starts)
    cells.voltage_clamp(-20 - starts, start=20, duration=starts, at=right(0.1))
    cells.run(steps=0)
    v = cells.run(35, record="v", at=cell.sites)["v"]
    for k in (1, 8):
        pulses = [(left(1), 1 + 0.5 * n, 0.5, one) for n, one in enumerate(samples[:, k])]
        pulses += [(right(0.5), 0.25 * n, 0.25, one) for n, one in enumerate(samples[:, 0])]
        pulses += [(soma(0.5), k, 2 * k, 0.3)]
        clamps = [point(h.IClamp, at, delay=t, dur=dur, amp=amp) for at, t, dur, amp in pulses]
        vectors = [h.Vector().record(reference) for reference in voltages(tree, cell)]
        # An ideal clamp sets v before the step, and holds it through a tiny resistance.
        holder = point(h.SEClamp, right(0.1), amp1=-20 - k, rs=1e-12)
        h.finitialize(-65)
        for step in range(1400):
            holder.dur1 = 1e9 * (800 <= step < 800 + 40 * k)
            if holder.dur1:
                right(0.1).v = holder.amp1
            h.fadvance()
        assert_close(v[..., k], np.transpose(vectors))
        del clamps, holder
    assert own.amp == cells["IClamp.amp"][0, 0]


def test_waveforms_and_clamps_for_each_cell(folder):
    in_neuron(run_stimuli, folder=folder)
