"""`mf.Cell`. A function that takes `h` runs in a NEURON of its own, and holds its assertions."""

import copy
import pickle
import sys

import numpy as np
import pytest

import mechfuse as mf
from support import ROOT, run_process
from workloads.neuron_cells import hay_cell, in_neuron, random_tree

FILES = {
    "shells.mod": b"""NEURON { SUFFIX shells USEION ca READ ica WRITE cai RANGE one, k GLOBAL w }
COMMENT
5 \xb5m, and no POINTER here
ENDCOMMENT
INCLUDE "rates.inc"
CONSTANT { fixed = 1 }
ASSIGNED { ica cai w[2] one[1] }
STATE { c[3] }
BREAKPOINT { cai = c[0] }
""",
    "rates.inc": b"PARAMETER { k = 2 shared = 7 }\nFUNCTION twice(x) { twice = 2*x }\n",
    "source.mod": b"""NEURON { POINT_PROCESS Source USEION k WRITE ko RANGE q, level }
PARAMETER { q[2] level = 3 rate = 4 }
ASSIGNED { ko }
BREAKPOINT { ko = half(level) }
FUNCTION half(x) { half = x/2 }
FUNCTION_TABLE unused(x)
""",
    "outside.mod": b"""NEURON { SUFFIX outside POINTER pre RANGE a }
ASSIGNED { v pre a }
BREAKPOINT { a = pre + tau(v) + normrand(0, 1) }
FUNCTION_TABLE tau(x)
""",
    "watcher.mod": b"""NEURON { POINT_PROCESS Watcher } ASSIGNED { v }
NET_RECEIVE(w) { WATCH (v > 0) 2 }
""",
}


@pytest.fixture(scope="module")
def folder(neuron_with, tmp_path_factory):
    files = tmp_path_factory.mktemp("cell")
    for name, text in FILES.items():
        (files / name).write_bytes(text)
    return neuron_with(files.iterdir()).folder


@pytest.fixture(scope="module")
def stored():
    return pickle.loads((ROOT / "tests/python/stored/format-1.cell.pickle").read_bytes())


def sections(h, *names, nseg=3, **options):
    """A chain."""
    made = [h.Section(name=name, **options) for name in names]
    for parent, section in zip([None, *made], made, strict=False):
        section.nseg = nseg
        if parent:
            section.connect(parent)
    return made


def refusal(section, **options):
    with pytest.raises(mf.UnsupportedError) as caught:
        mf.Cell.from_neuron(section, **options)
    return str(caught.value)


def passive_steps(cell, v, current, steps):
    """Backward Euler, with a row in mA/cm2 for each node."""

    def dense(name):
        values = np.zeros(len(v))
        values[cell._values[name][0]] = cell._values[name][1]
        return values

    capacity = 1e-3 * dense("cm") / cell.dt
    matrix = np.diag(capacity + dense("pas.g"))
    for node, parent in enumerate(cell._parent):
        if parent >= 0:
            b = 1e2 / cell._ri[node] / cell._area[node]
            a = 1e2 * cell._branches[node] / cell._ri[node] / cell._area[parent]
            matrix[node, [node, parent]] += b, -b
            matrix[parent, [parent, node]] += a, -a
    for _ in range(steps):
        sources = capacity * v + dense("pas.g") * dense("pas.e") + 1e2 * current / cell._area
        v = v + np.linalg.solve(matrix, sources - matrix @ v)
    return v


def step_random_trees(h):
    for seed, size in enumerate([1, 2, 12, 30, 30, 30]):
        tree = random_tree(h, size, seed, active=False)
        clamps = [h.IClamp(section(x)) for section in tree[-3:] for x in (0, 0.3, 1)]
        for k, clamp in enumerate(clamps):
            clamp.dur, clamp.amp = 1, 0.01 * (k + 1)
        if seed == 4:  # NEURON has already computed areas and resistances, which are now stale.
            h.finitialize(-65)
            for section in tree:
                section.Ra *= 2
                section.nseg += 2
        if seed == 5:  # A root keeps the direction that it had as a child.
            tree[0].connect(h.Section()(1), 1)
            h.disconnect(sec=tree[0])
        cell = mf.Cell.from_neuron(tree[-1])
        named = {section.name(): section for section in tree}
        segments = [named[name](x) for name, x in cell.sites]
        h.finitialize(-65)
        start = np.random.default_rng(seed).uniform(-80, -50, len(segments))
        for segment, v in zip(segments, start, strict=True):
            segment.v = v
        for _ in range(5):
            h.fadvance()
        current = np.bincount(*cell._values["IClamp.amp"], len(start))
        expected = [segment.v for segment in segments]
        found = passive_steps(cell, start, current, 5)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-10)

        assert cell._ri[cell._parent < 0].tolist() == [np.inf]
        assert cell._has_membrane.tolist() == [segment.area() > 0 for segment in segments]
        assert cell._centre == cell._node_at(tree[-1])
        assert [cell._node_at(site) for site in cell.sites] == list(range(len(start)))
        for section in tree:
            for x in np.linspace(0, 1, 21):
                assert segments[cell._node_at(section(x))].v == section(x).v, (section, x)
        for k, clamp in enumerate(clamps):
            name, number = cell._instance_of(clamp)
            assert cell._values[f"{name}.amp"][1][number] == 0.01 * (k + 1)


def test_the_tree_gives_neurons_voltages():
    in_neuron(step_random_trees)


def read_values(h):
    soma, dend = sections(h, "soma", "dend")
    soma.insert("shells").insert("hh")
    dend.insert("k_ion")
    soma(0.9).c_shells[2], soma(0.1).k_shells, soma(0.5).ena = 5, 6, 41
    h.w_shells[1], h.usetable_hh, h.cao0_ca_ion, h.celsius, h.dt = 8, 0, 1.5, 30, 0.01
    h("fixed_shells = 9")  # A script's variable, and no GLOBAL.
    points = [h.Source(dend(0.5)), h.Source(soma(0.9)), h.Source(dend(0.5))]
    points[2].q[1] = 11
    clamp = h.IClamp(dend(1))
    clamp.delay = 12
    h.ion_style("na_ion", 3, 2, 1, 0, 1, sec=soma)  # einit and cinit
    cell = mf.Cell.from_neuron(dend)
    assert [cell._instance_of(point)[1] for point in points] == [1, 0, 2]
    with pytest.raises(mf.NotFoundError, match=r"IClamp\[1\] was not read"):
        cell._instance_of(h.IClamp(dend(1)))
    return cell


def test_values_globals_and_ions(folder):
    cell = in_neuron(read_values, folder=folder)
    values = {name: (at.tolist(), found.tolist()) for name, (at, found) in cell._values.items()}
    assert list(cell.mechanisms) == ["IClamp", "hh", "shells", "Source"]
    assert cell.mechanisms["shells"].parameters == {"k": 2, "shared": 7}
    assert (cell.celsius, cell.dt, cell.v_init) == (30, 0.01, -65)
    assert {name for name in values if name.startswith(("shells", "Source"))} == {
        *("shells.k", "shells.one[0]", "shells.c[0]", "shells.c[1]", "shells.c[2]"),
        *("Source.q[0]", "Source.q[1]", "Source.level"),
    }
    assert values["shells.c[2]"] == ([1, 2, 3], [0, 0, 5])
    assert values["shells.k"] == ([1, 2, 3], [6, 2, 2])
    assert values["ena"] == ([1, 2, 3], [50, 41, 50])
    assert values["Source.q[1]"] == ([3, 6, 6], [0, 0, 11])
    assert values["IClamp.del"] == ([8], [12])
    assert cell._globals == {
        **{"nai0": 10, "nao0": 140, "ki0": 54.4, "ko0": 2.5, "cai0": 5e-5, "cao0": 1.5},
        **{"na_valence": 1, "k_valence": 1, "ca_valence": 2, "Source.rate": 4},
        **{"shells.w[0]": 0, "shells.w[1]": 8, "shells.shared": 7},
    }
    assert cell._without_tables == {"hh"}
    assert cell._ion_styles["na"].tolist() == [-1, 3, 3, 3, -1, -1, -1, -1, -1]
    assert cell._ion_styles["ca"].tolist() == [-1, 7, 7, 7, -1, -1, -1, -1, -1]
    # Only the segments with a Source have a concentration that changes.
    assert cell._ion_styles["k"].tolist() == [-1, 0, 0, 7, -1, 0, 7, 0, -1]


def name_sections(h):
    h("""begintemplate Pyramid
        public soma, apic, gone, somatic, none, area_of
        create soma[1], apic[11], gone
        objref somatic, none, other[2]
        proc init() { local i
            for i = 0, 10 connect apic[i](0), soma[0](1)
            gone delete_section()
            somatic = new SectionList()
            soma[0] somatic.append()
        }
        func area_of() { return 1 }
    endtemplate Pyramid
    v_init = -80""")
    first, second = h.Pyramid(), h.Pyramid()
    cell = mf.Cell.from_neuron(first.soma[0])
    assert cell.v_init == -80
    assert cell.section_lists == {
        "all": cell.sections,
        "soma": ("soma[0]",),
        "apic": tuple(f"apic[{k}]" for k in range(11)),
        "somatic": ("soma[0]",),
    }, cell.section_lists
    assert cell._nodes_in(first.somatic).tolist() == cell._nodes_in("soma").tolist() == [0, 1, 2]
    assert cell._node_at("soma") == 1
    assert cell._nodes_in([first.soma[0](0.5), first.soma[0](1)]).tolist() == [1, 2]
    assert cell._difference_from(mf.Cell.from_neuron(second.apic[3])) == ""
    assert pickle.loads(pickle.dumps(cell))._node_at(first.apic[3]) == cell._node_at("apic[3]")
    with pytest.raises(mf.NotFoundError, match="not in the tree"):
        cell._node_at(second.soma[0])
    second.soma[0].connect(first.apic[0])
    assert "Pyramid[1].soma[0]" in mf.Cell.from_neuron(first.soma[0]).sections

    class Nameless:
        def __init__(self):
            self.parts = sections(h, "soma", "twig", "twig", "twig[0]", cell=self)
            self.tips = [h.Section(), h.Section(cell=self)]
            self.numbers = [1, 2]
            for tip, parent in zip(self.tips, [self.parts[-1], self.tips[0]], strict=True):
                tip.connect(parent)

    owner = Nameless()
    cell = mf.Cell.from_neuron(owner.parts[0])
    assert cell.sections == ("soma", "twig[1]", "twig[2]", "twig[0]", "section[0]", "section[1]")
    assert cell.section_lists["tips"] == ("section[0]", "section[1]")
    assert "numbers" not in cell.section_lists
    assert cell.sites[cell._node_at(owner.parts[2](0.5))] == ("twig[2]", 0.5)
    before = len(list(h.allsec()))
    del owner
    assert len(list(h.allsec())) == before - 6


def test_names_of_sections_and_lists():
    in_neuron(name_sections)


def refuse_mechanisms(h):
    soma, dend = sections(h, "soma", "dend")
    soma.insert("outside").insert("pas").insert("fastpas")
    dend.insert("extracellular")
    watcher, synapse = h.Watcher(dend(0.5)), h.ExpSyn(dend(1))
    links = [h.NetCon(None, point) for point in (watcher, synapse)]
    links.append(h.NetCon(soma(0.5)._ref_v, None, sec=soma))
    h.secondorder = 2
    message = refusal(soma)
    for part in (
        *("POINTER 'pre'", "FUNCTION_TABLE 'tau'", "'normrand'", "watcher.mod:2", "WATCH"),
        *("extracellular, at dend(", "fastpas, at soma(", "NetCon targets", "secondorder is 2"),
    ):
        assert part in message, message
    names = ["extracellular", "fastpas", "outside", "Watcher", "NetCon", "secondorder"]
    assert f"ignore={names}" in message
    for name in names:
        assert name in refusal(soma, ignore=set(names) - {name}).splitlines()[1]
    assert list(mf.Cell.from_neuron(soma, ignore=names).mechanisms) == ["pas", "ExpSyn"]
    names[4] = "ExpSyn"
    assert list(mf.Cell.from_neuron(soma, ignore=names).mechanisms) == ["pas"]
    with pytest.raises(mf.NotFoundError, match="did you mean 'NetCon'"):
        mf.Cell.from_neuron(soma, ignore="Netcon")
    with pytest.raises(mf.InputError, match="must be a NEURON section"):
        mf.Cell.from_neuron(soma(0.5))
    h.delete_section(sec=dend)
    with pytest.raises(mf.InputError, match="deleted"):
        mf.Cell.from_neuron(dend)


def refuse_influences(h):
    (soma,), (other,) = sections(h, "soma"), sections(h, "other")
    soma.insert("shells").insert("hh")
    clamp, elsewhere = h.IClamp(soma(0.5)), h.IClamp(other(0.5))
    unrelated = [h.Vector(3), h.Vector(3), h.Vector().record(soma(0.5)._ref_v)]
    unrelated[1].play(elsewhere._ref_dur, h.Vector([0, 1, 2]), True)
    unrelated[0].play(elsewhere._ref_amp, 1)
    mf.Cell.from_neuron(soma)
    for what, reference in {
        "IClamp at soma(0.5)": clamp._ref_amp,
        "hh at soma(0.5)": soma(0.5)._ref_gkbar_hh,
        "shells at soma(0.5)": soma(0.5)._ref_c_shells[1],
        "na_ion at soma(0.5)": soma(0.5)._ref_nao,
        "v at soma(1)": soma(1)._ref_v,
        "cm at soma(0.5)": soma(0.5)._ref_cm,
        "celsius": h._ref_celsius,
        "shells.w[1]": h._ref_w_shells[1],
        "what its statement sets": "celsius = $1",
    }.items():
        for timing in [(1,), (h.Vector([0, 1, 2]), True)]:
            samples = h.Vector(3)
            samples.play(reference, *timing)
            assert f"Vector.play changes {what}" in refusal(soma), (what, refusal(soma))
            mf.Cell.from_neuron(soma, ignore="Vector.play")
            samples.play_remove()

    parts = [h.Matrix(1, 1), h.Matrix(1, 1), h.Vector(1), h.Vector(1)]
    linear = h.LinearMechanism(*parts, 0.5, sec=soma)
    assert "ignore=['LinearMechanism']" in refusal(soma)
    del linear

    context = h.ParallelContext()
    context.source_var(other(0.5)._ref_v, 1, sec=other)
    context.target_var(clamp, clamp._ref_amp, 1)
    context.setup_transfer()
    assert "ignore=['ParallelContext']" in refusal(soma)
    context.gid_clear()

    from neuron import rxd

    species = [rxd.Species(rxd.Region([other]), name="far")]
    mf.Cell.from_neuron(soma)
    species.append(rxd.Species(rxd.Region([soma]), name="near"))
    assert "species on these sections: near\n" in refusal(soma)


@pytest.mark.parametrize("scenario", [refuse_mechanisms, refuse_influences])
def test_what_would_not_be_reproduced_is_refused(scenario, folder):
    in_neuron(scenario, folder=folder)


def change_shapes(h):
    def read(change):
        soma, dend, tip = sections(h, "soma", "dend", "tip")
        soma.insert("hh")
        _kept = change(soma, dend, tip)
        return mf.Cell.from_neuron(soma)

    def resize(soma, dend, tip):
        soma.L, dend.Ra, tip.rallbranch, soma.gnabar_hh, h.celsius = 5, 6, 7, 8, 9

    def turn(soma, dend, tip):
        h.disconnect(sec=tip)
        tip.connect(dend(1), 1)

    plain = read(lambda *_: None)
    assert plain._difference_from(read(resize)) == ""
    for words, change in {
        "has the section more": lambda soma, *_: h.Section(name="more").connect(soma),
        "dend has nseg 3 in one and 5": lambda _, dend, __: setattr(dend, "nseg", 5),
        "tip joins its parent": turn,
        "has the mechanism pas": lambda soma, *_: soma.insert("pas"),
        "dend(0.166667) has 0 instances of hh": lambda _, dend, __: dend.insert("hh"),
        "ion na has another": lambda soma, *_: h.ion_style("na_ion", 3, 2, 1, 1, 1, sec=soma),
        "usetable_hh": lambda *_: setattr(h, "usetable_hh", 0),
    }.items():
        difference = plain._difference_from(read(change))
        assert words in difference, (words, difference)


def test_differences_in_shape_are_named():
    in_neuron(change_shapes)


def read_in_mid_run(h, accelerated):
    if accelerated:
        mf.neuron.accelerate()
    tree = random_tree(h, 8)
    clamp = h.IClamp(tree[0](0.5))
    clamp.dur, clamp.amp = 10, 1
    cvode = h.CVode()
    runs = []
    for reads in (False, True):
        h.finitialize(-65)
        counts = cvode.structure_change_count(), cvode.diam_change_count()
        for step in range(60):
            if reads and step == 30:
                cell = mf.Cell.from_neuron(tree[0])
                assert cell._values["hh.m"][1][0] == tree[0](0.01).hh.m
            h.fadvance()
        assert (cvode.structure_change_count(), cvode.diam_change_count()) == counts
        runs.append([(segment.v, section.n3d()) for section in tree for segment in section])
    assert runs[0] == runs[1]
    assert h.IClamp(tree[0](0.5)).hname() == "IClamp[1]"
    assert not accelerated or "hh" in mf.neuron.report().accelerated


@pytest.mark.parametrize("accelerated", [False, True])
def test_reading_changes_nothing(accelerated):
    in_neuron(read_in_mid_run, accelerated)


def read_hay(h, data):
    hay = hay_cell(h, data)
    cell = mf.Cell.from_neuron(hay.soma[0])
    nodes, values = cell._values["Ih.gIhbar"]
    for section in hay.apic:
        for segment in section:
            assert values[np.searchsorted(nodes, cell._node_at(segment))] == segment.gIhbar_Ih
    return cell


def test_hays_cell(data, neuron_for):
    cell = in_neuron(read_hay, data, folder=neuron_for("hay2011_l5pc").folder)
    assert "196 sections, 642 segments" in repr(cell)
    assert set(cell.section_lists) == {"all", "soma", "dend", "apic", "axon"}
    assert cell.sites[cell._centre] == ("soma[0]", 0.5)
    assert len(cell.mechanisms) == 12
    assert set(cell._ion_styles["ca"]) == {-1, 7}


def test_sites_in_every_spelling(stored):
    node = stored.sites.index(mf.Site("dend[0]", 0.5))
    assert str(stored.sites[node]) == "dend[0](0.5)"
    for at in ("dend[0]", "dend[0](.5)", "dend[0]( 5e-1 )", ("dend[0]", 0.55), ["dend[0]", 0.5]):
        assert stored._node_at(at) == node
    assert stored._nodes_in(["dend[0](0.5)", stored.sites[0]]).tolist() == [0, node]
    assert stored._nodes_in(("dend", "soma")).tolist() == list(range(len(stored.sites)))


@pytest.mark.parametrize(
    ("method", "place", "error", "message"),
    [
        ("_node_at", "sona(0.5)", mf.NotFoundError, "did you mean 'soma'"),
        ("_node_at", "dend", mf.InputError, "has 2 sections; name one"),
        ("_node_at", ("soma", 1.5), mf.InputError, "from 0 to 1"),
        ("_node_at", ("soma", np.nan), mf.InputError, "from 0 to 1"),
        ("_node_at", 3, mf.InputError, "a site must be"),
        ("_nodes_in", ["soma", "dent"], mf.NotFoundError, "did you mean 'dend'"),
        ("_nodes_in", None, mf.InputError, "where must be"),
        ("_instance_of", "IClamp", mf.InputError, "a point process must be"),
    ],
)
def test_bad_places_are_refused(stored, method, place, error, message):
    with pytest.raises(error, match=message):
        getattr(stored, method)(place)


def test_a_cell_never_changes(stored):
    with pytest.raises(AttributeError):
        stored.celsius = 3
    with pytest.raises(ValueError, match="read-only"):
        copy.deepcopy(stored)._values["cm"][1][0] = 3


def test_a_pickle_opens_without_neuron(stored):
    script = (
        "import pickle, sys; sys.modules['neuron'] = None;"
        "print(*pickle.loads(bytes.fromhex(input())).mechanisms.values())"
    )
    printed = run_process(sys.executable, "-c", script, input=pickle.dumps(stored).hex())
    assert "shells: density, neuron semantics" in printed


def test_a_later_format_is_refused(stored):
    with pytest.raises(mf.UnsupportedError, match=r"'cell 9'.*upgrade"):
        pickle.loads(pickle.dumps(stored).replace(b"cell 1", b"cell 9"))
