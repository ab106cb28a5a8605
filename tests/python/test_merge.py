"""`mechfuse merge`: what it refuses, and its files as mechfuse itself runs them."""

import re

import numpy as np
import pytest

import mechfuse as mf
from support import EXAMPLES, LEAK, ROOT, command, count_spikes, output_of, start_command

pytestmark = pytest.mark.filterwarnings("ignore::mechfuse.MechanismWarning")

CASES = ROOT / "tests/python/merge_cases"


def merge(*paths, simulator="neuron", name="all", output="-", more=()):
    return command("merge", *paths, "--name", name, "--for", simulator, "-o", output, *more)


def write(folder, name, interface, blocks):
    path = folder / f"{name}.mod"
    path.write_text(f"NEURON {{ SUFFIX {name} {interface} }}\n{blocks}\n")
    return path


def merged_mechanisms(*paths, simulator="neuron", more=()):
    outcome = merge(*paths, simulator=simulator, more=more)
    assert outcome.status == 0, outcome.stderr
    return mf.Mechanism.parse(outcome.stdout, semantics=simulator)


def run(mechanisms, steps, **settings):
    cells = mf.Population(mechanisms, backend="interpreter", **settings)
    cells.current_clamp(0.1)
    return cells, cells.run(steps=steps, record="v")["v"][:, 0]


@pytest.mark.parametrize("math", ["fast", "strict"])
def test_examples_give_the_same_spikes_and_follow_a_change_of_temperature(math):
    traces = []
    for mechanisms in (mf.load(EXAMPLES), merged_mechanisms(EXAMPLES, more=["--math", math])):
        cells, before = run(mechanisms, 400)
        cells["celsius"] = 30
        traces.append(np.append(before, cells.run(steps=400, record="v")["v"]))
    assert count_spikes(traces[0]) >= 1
    np.testing.assert_allclose(traces[1], traces[0], rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    ("simulator", "semantics"), [("neuron", "arbor"), ("arbor", "neuron"), ("arbor", "arbor")]
)
def test_members_keep_their_semantics_in_either_simulator(simulator, semantics):
    files = [LEAK, EXAMPLES / "sodium.mod", EXAMPLES / "potassium.mod"]
    _, expected = run(mf.load(*files, semantics=semantics), 400)
    merged = merged_mechanisms(*files, simulator=simulator, more=["--semantics", semantics])
    assert count_spikes(expected) >= 1
    np.testing.assert_allclose(run(merged, 400)[1], expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize("math", ["fast", "strict"])
def test_tables_are_looked_up_inside_an_implicit_solver(math):
    file = CASES / "neuron/tabled_implicit.mod"
    separate, expected = run(mf.load(file), 200)
    cells, v = run(merged_mechanisms(file, more=["--math", math]), 200)
    np.testing.assert_allclose(v, expected, rtol=0, atol=1e-8)
    assert cells["all.n_tabled_implicit"] == pytest.approx(separate["tabled_implicit.n"])


def test_names_that_would_collide_stay_apart(tmp_path):
    """`m0_a` is free, but nocmodl takes `m_a0` for the start of `m_a`."""
    files = [
        write(tmp_path, "a", "", "STATE { m  b_c }\nINITIAL { m = 1  b_c = 2 }"),
        write(tmp_path, "a0", "", "STATE { m }\nINITIAL { m = 3 }"),
        write(tmp_path, "c_a", "", "STATE { b }\nINITIAL { b = 4 }"),
        write(tmp_path, "cast", "", "STATE { static }\nINITIAL { static = 5 }"),
    ]
    outcome = merge(*files, output=tmp_path / "out.txt")
    names = [line.split()[1].removesuffix("_all") for line in outcome.stdout.splitlines()[1:]]
    assert not {"m_a0", "static_cast"} & set(names)
    cells, _ = run(merged_mechanisms(*files), 1)
    assert [cells[f"all.{name}"][0] for name in names] == [1, 2, 3, 4, 5]


def test_values_are_read_before_they_are_overwritten(tmp_path):
    blocks = """STATE { a b c }
        INITIAL { a = 1  b = 2  c = 1/3 }
        BREAKPOINT { SOLVE turn }
        PROCEDURE turn() { LOCAL old  old = a  a = b - -c  b = -(c - old)  c = old/(a*b) }"""
    file = write(tmp_path, "turn", "", blocks)
    expected, _ = run(mf.load(file), 5)
    cells, _ = run(merged_mechanisms(file, more=["--math", "strict"]), 5)
    assert [cells[f"all.{x}_turn"][0] for x in "abc"] == [expected[f"turn.{x}"][0] for x in "abc"]


def test_the_file_is_readable_and_the_same_in_every_process(tmp_path):
    file = tmp_path / "all.mod"
    table = output_of("merge", EXAMPLES, "--name", "all", "--for", "neuron", "-o", file)
    text = file.read_text()
    assert re.search(r"^gbar_sodium +gbar_sodium_all +RANGE parameter$", table, re.MULTILINE)
    assert all(f": {row}\n" in text for row in table.splitlines())
    assert max(map(len, text.splitlines())) < 160
    line = int(re.findall(r"^ +m_sodium = .*: sodium\.mod:(\d+)$", text, re.MULTILINE)[-1])
    assert "m' =" in (EXAMPLES / "sodium.mod").read_text().splitlines()[line - 1]
    process = start_command("merge", EXAMPLES, "--name", "all", "--for", "neuron", "-o", "-")
    assert process.communicate()[0].decode() == text


TABLE = "FUNCTION f(u) {\nTABLE FROM 0 TO 1 WITH 9\nf = u*%s }"
# Each with a '@' on the line that must be blamed.
REFUSED = [
    ("neuron", "POINTER p", "ASSIGNED { p } :@", "POINTER"),
    ("neuron", "ELECTRODE_CURRENT i", "ASSIGNED { i } :@", "ELECTRODE_CURRENT"),
    ("neuron", "RANGE x", "ASSIGNED { x }\nINITIAL { x = scop_random() } :@", "random"),
    ("neuron", "RANGE x", "ASSIGNED { x }\nAFTER SOLVE { x = 1 } :@", "AFTER SOLVE"),
    ("neuron", "", "FUNCTION_TABLE f(u) :@", "FUNCTION_TABLE"),
    (
        "neuron",
        "USEION k READ ik NONSPECIFIC_CURRENT i",
        "ASSIGNED { i ik }\nBREAKPOINT { i = -ik } :@",
        "come earlier",
    ),
    ("neuron", "RANGE x", f"ASSIGNED {{ x }}\nINITIAL {{ x = f(1) }}\n{TABLE % 'v'} :@", "v or t"),
    (
        "neuron",
        "",
        "STATE { x }\nBREAKPOINT { SOLVE d METHOD derivimplicit }\nDERIVATIVE d { x' = f(x) }\n"
        + TABLE.replace("{", "{ :@") % "u",
        "its own unknowns",
    ),
    (
        "neuron",
        "RANGE x GLOBAL scratch",
        "ASSIGNED { x q scratch }\nINITIAL { scratch = 2  q = scratch  x = f(1) }\n"
        + TABLE.replace("{", "{ :@") % "q",
        "another moment",
    ),
    (
        "neuron",
        "RANGE x",
        "ASSIGNED { x q }\nINITIAL { q = 1  x = f(v)  x = x + q }\n"
        + TABLE.replace("{", "{ :@") % "u  q = u",
        "would not pass on",
    ),
    (
        "neuron",
        "NONSPECIFIC_CURRENT i GLOBAL runs",
        "ASSIGNED { i runs }\nBREAKPOINT { runs = runs + 1  i = 0 } :@",
        "more often",
    ),
    (
        "neuron",
        "NONSPECIFIC_CURRENT i GLOBAL s",
        "ASSIGNED { i s }\nBREAKPOINT { p(s)  i = s } :@\n"
        "PROCEDURE p(u) { TABLE s FROM 0 TO 1 WITH 9  s = 1 - u/2 }",
        "more often",
    ),
    ("arbor", "", (TABLE % "u").replace("9", "9 :@"), "TABLE"),
    ("arbor", "RANGE x", "ASSIGNED { x }\nBREAKPOINT {\nx = t :@\n}", "the time"),
    ("arbor", "RANGE x", "ASSIGNED { v x }\nINITIAL {\nx = dt :@\n}", "no time step"),
    ("arbor", "RANGE x", "ASSIGNED { x }\nINITIAL {\nx = 1\nx = floor(v) :@\n}", "'floor'"),
    ("arbor", "RANGE x", "ASSIGNED { x }\nINITIAL {\nWHILE (x > v) { x = x - 1 } :@\n}", "a loop"),
    ("arbor", "", "PARAMETER { p = 1 } :@\nINITIAL { p = 2 }", "assigned to"),
    ("arbor", "USEION ca WRITE cai", "STATE { cai } :@\nBREAKPOINT { }", "NaN"),
    ("arbor", "USEION ca WRITE cai", "ASSIGNED { v }\nSTATE { cai } :@", "one thing in NEURON"),
]


@pytest.mark.parametrize(("simulator", "interface", "blocks", "reason"), REFUSED)
def test_what_one_file_cannot_express_is_refused_at_its_line(
    tmp_path, simulator, interface, blocks, reason
):
    file = write(tmp_path, "odd", interface, blocks)
    line = file.read_text().partition("@")[0].count("\n") + 1
    outcome = merge(LEAK, file, simulator=simulator, output=tmp_path / "all.mod")
    assert outcome.status == 1
    assert re.match(rf".*odd\.mod:{line}:\d+: error: cannot merge.*{reason}", outcome.stderr)
    assert not (tmp_path / "all.mod").exists()


def test_arbor_cannot_have_a_reader_and_a_writer_in_one_file():
    files = [CASES / "arbor/sodium_pool.mod", EXAMPLES / "sodium.mod"]
    outcome = merge(*files, simulator="arbor", more=["--semantics", "arbor"])
    assert outcome.status == 1
    assert re.match(r".*sodium_pool\.mod:\d+:.* reads 'ina', which the set also", outcome.stderr)


def test_a_point_process_is_refused(tmp_path):
    file = tmp_path / "point.mod"
    file.write_text("NEURON { POINT_PROCESS point }\n")
    assert re.search(r"point\.mod:1:.*not a density mechanism", merge(LEAK, file).stderr)


@pytest.mark.parametrize("name", ["", "2a", "a-b", "v", "exp", "STATE", "class", "ena", "x" * 65])
def test_an_unusable_name_is_refused(name):
    outcome = merge(EXAMPLES, name=name)
    assert outcome.status == 1
    assert f"'{name}'" in outcome.stderr


def test_mixed_math_is_refused():
    outcome = merge(LEAK, more=["--math", "mixed"])
    assert outcome.status != 0
    assert "mixed" in outcome.stderr


def test_no_input_is_overwritten(tmp_path):
    included = tmp_path / "part.inc"
    included.write_text("STATE { x }\n")
    file = write(tmp_path, "whole", "", 'INCLUDE "part.inc"')
    (tmp_path / "link").symlink_to(file)
    before = file.read_text(), included.read_text()
    for output in (file, included, tmp_path / "link"):
        outcome = merge(tmp_path, output=output)
        assert outcome.status == 1
        assert "input" in outcome.stderr
    assert (file.read_text(), included.read_text()) == before


def test_writers_out_of_their_usual_order_draw_a_warning():
    pool, buffer = (CASES / f"neuron/{name}.mod" for name in ("potassium_pool", "buffer"))
    assert merge(buffer, pool).stderr == ""
    assert "the order may matter" in merge(pool, buffer).stderr


POOL = "USEION ca WRITE cai", "ASSIGNED { cai } INITIAL { cai = 1 }"
SODIUM = "USEION na WRITE nai", "ASSIGNED { nai } INITIAL { nai = 1 }"
POTASSIUM_E = "USEION k WRITE ek", "ASSIGNED { ek } INITIAL { ek = 1 }"


def reader(ion, name, more="", then=""):
    blocks = f"ASSIGNED {{ {name} a ko }} INITIAL {{ a = {name} {then} }}"
    return f"USEION {ion} READ {name} {more} RANGE a", blocks


@pytest.mark.parametrize(
    ("members", "outsider"),
    [
        ([POOL, reader("na", "nai")], SODIUM),
        ([POOL, reader("na", "ena")], SODIUM),
        ([POOL], reader("ca", "cai", "USEION k WRITE ko", "ko = 1")),
        ([POTASSIUM_E], reader("k", "ek")),
        ([reader("k", "ek")], POTASSIUM_E),
    ],
)
def test_no_file_beside_the_members_changes_its_turn(tmp_path, members, outsider):
    files = [write(tmp_path, f"m{k}", *member) for k, member in enumerate(members)]
    write(tmp_path, "other", *outsider)
    (tmp_path / "out").mkdir()
    assert merge(*files, output=tmp_path / "out/a.mod").status == 0
    outcome = merge(*files, output=tmp_path / "out/z.mod")
    assert outcome.status == 1
    assert re.search(r"m\d\.mod:\d.*other\.mod(.*\n)*.*sorts before 'other", outcome.stderr)


def test_a_global_that_passes_between_instances_is_refused_for_arbor(tmp_path):
    blocks = "PARAMETER { p = 1 } ASSIGNED { q i }\nINITIAL { q = %s }\nBREAKPOINT { i = q*v }"
    for value, status in (("2*celsius", 0), ("p", 1)):
        file = write(tmp_path, "x", "NONSPECIFIC_CURRENT i RANGE p GLOBAL q", blocks % value)
        outcome = merge(file, simulator="arbor", more=["--semantics", "neuron"])
        assert outcome.status == status
    assert re.search(r"x\.mod:4.*NEURON has one 'q'", outcome.stderr)


def test_a_neighbour_that_reads_a_current_through_a_call_keeps_its_turn(tmp_path):
    member = write(
        tmp_path, "cal", "USEION ca WRITE ica", "ASSIGNED { v ica }\nBREAKPOINT { ica = v }"
    )
    blocks = "ASSIGNED { i ica }\nBREAKPOINT { i = f() }\nFUNCTION f() { f = ica }"
    write(tmp_path, "kca", "USEION ca READ ica NONSPECIFIC_CURRENT i", blocks)
    assert "it shares 'ica'" in merge(member, name="soma").stderr
    assert merge(member, name="axon").status == 0


@pytest.mark.parametrize(("formula", "is_refused"), [("ica/2", True), ("v/2", False)])
def test_a_neighbour_that_reads_and_writes_a_current_keeps_its_turn_if_it_reads_first(
    tmp_path, formula, is_refused
):
    member = write(
        tmp_path, "cal", "USEION ca WRITE ica", "ASSIGNED { v ica }\nBREAKPOINT { ica = v }"
    )
    blocks = f"ASSIGNED {{ v ica }}\nBREAKPOINT {{ ica = {formula} }}"
    write(tmp_path, "pump", "USEION ca READ ica WRITE ica", blocks)
    outcome = merge(member, name="soma")
    assert (outcome.status != 0, "it shares 'ica'" in outcome.stderr) == (is_refused, is_refused)


def test_a_potential_that_neuron_derives_is_not_merged_for_arbor(tmp_path):
    blocks = "ASSIGNED { v ik ek ko }\nBREAKPOINT { ik = pow(ko, 2)*(v - ek) }"
    outcome = merge(
        write(tmp_path, "k", "USEION k READ ek, ko WRITE ik", blocks), simulator="arbor"
    )
    assert re.search(r"k\.mod:\d.*NEURON derives 'ek'", outcome.stderr)


def test_a_look_up_that_never_runs_changes_nothing(tmp_path):
    blocks = "ASSIGNED { x }\nINITIAL { x = 3  if (1 < 0) { x = f(0.5) } }\n" + TABLE % "2"
    merged = merged_mechanisms(LEAK, write(tmp_path, "odd", "RANGE x", blocks))
    assert run(merged, 1)[0]["all.x_odd"] == 3


def test_a_variable_that_a_table_sets_may_be_set_again_by_its_caller(tmp_path):
    blocks = "ASSIGNED { x q }\nINITIAL { x = f(0.5)  q = 4  x = x + q }\n" + TABLE % "2  q = u"
    merged = merged_mechanisms(LEAK, write(tmp_path, "odd", "RANGE x", blocks))
    assert run(merged, 1)[0]["all.x_odd"] == pytest.approx(5)
