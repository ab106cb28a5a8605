import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import mechfuse as mf
from arbor_models import write_files
from support import BROKEN, EXAMPLES, LEAK, SUSPECT, output_of, run_process


def test_loads_a_folder_in_order(examples):
    assert list(examples) == [file.stem for file in sorted(EXAMPLES.glob("*.mod"))]


def test_loads_lists_and_generators_of_paths(examples):
    assert list(mf.load([LEAK, EXAMPLES / "sodium.mod"])) == ["leak", "sodium"]
    assert set(mf.load(EXAMPLES.glob("*.mod"))) == set(examples)


def test_describes_a_mechanism(examples):
    sodium = examples["sodium"]
    assert (sodium.kind, sodium.semantics) == ("density", "neuron")
    assert (sodium.states, sodium.ions) == (("m", "h"), ("na",))
    assert sodium.parameters == {"gbar": 0.056, "vt": -56.2}


@pytest.mark.parametrize("spell", [str, os.fsencode, lambda path: path])
def test_paths_may_hold_spaces_and_odd_bytes(tmp_path, spell):
    file = tmp_path / os.fsdecode(b'a "b" \xff.mod')
    shutil.copyfile(LEAK, file)
    leak = mf.load(spell(file))["leak"]
    assert leak.file == str(tmp_path / 'a "b" \udcff.mod')
    graph = mf.Graph.parse(str(mf.lower(leak)))
    assert mf.compile(mf.auto_optimize(graph)).source


@pytest.mark.parametrize(("encoding", "shown"), [("utf-8-sig", "\xb5S"), ("latin-1", r"\xb5S")])
def test_errors_cite_the_line_whatever_its_bytes(tmp_path, encoding, shown):
    file = tmp_path / "broken.mod"
    file.write_text(BROKEN.replace("*v", "*v : \xb5S"), encoding)
    with pytest.raises(
        mf.InputError, match=r"(?s)broken.mod:5:9: error: .*did you mean 'gbar'"
    ) as caught:
        mf.load(file)
    assert f"i = gbra*v : {shown}\n" in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_loads_however_it_was_saved(tmp_path, leak, encoding, newline):
    file = tmp_path / "leak.mod"
    text = ": caf\xe9\n" + LEAK.read_text().replace("(S/cm2)", "(\xb5S) :\xb5\xe9")
    file.write_text(text, encoding, newline=newline)
    assert mf.load(file)["leak"].parameters == leak.parameters
    unit = mf.Population(mf.load(file), backend="interpreter").variables["leak.g"]
    assert unit == ("\\xb5S" if encoding == "latin-1" else "\xb5S")
    assert mf.arbor.catalogue(file)["leak"].parameters["g"].units.endswith("\\xb5S")


def test_warnings_are_issued_at_the_caller():
    with pytest.warns(mf.MechanismWarning, match=r"suspect.mod:2:\d+: warning") as caught:
        mf.Mechanism.parse(SUSPECT, "suspect.mod", semantics="neuron")
    assert caught[0].filename == __file__


@pytest.mark.parametrize("paths", [(), ("absent.mod",), ("",), ("a\0b",), (3,), ([],), ([3],)])
def test_refuses_bad_paths(paths):
    with pytest.raises(mf.Error):
        mf.load(*paths)


@pytest.mark.parametrize(
    "read", [mf.load, mf.Graph.load, mf.Schedule.load, mf.TraceSummary.load, mf.arbor.catalogue]
)
def test_a_missing_file_is_not_found(read):
    with pytest.raises(mf.NotFoundError, match=r"absent: error: No such file.*working folder"):
        read("absent")


def test_says_what_to_do_with_the_wrong_kind_of_input(examples):
    with pytest.raises(mf.InputError, match=r"Graph\.load"):
        mf.load(EXAMPLES.parent / "stencils/column_scan.sdfg")
    with pytest.raises(mf.InputError, match="their folder"):
        mf.arbor.catalogue(examples)
    with pytest.raises(mf.InputError, match="from lower"):
        mf.auto_optimize(examples)


def test_libraries_of_functions_are_left_out(tmp_path):
    shutil.copy(LEAK, tmp_path)
    (tmp_path / "a.mod").write_text("NEURON { SUFFIX nothing }\nFUNCTION f(x) { f = x }\n")
    (tmp_path / "b.mod").write_text(
        "NEURON { SUFFIX nothing }\nPROCEDURE p() {\nVERBATIM\nabort();\nENDVERBATIM\n}\n"
    )
    assert list(mf.load(tmp_path)) == ["leak"]
    with pytest.raises(mf.InputError, match=r"a\.mod: error: .*defines no mechanism"):
        mf.load(tmp_path / "a.mod")


def test_refuses_unknown_semantics():
    with pytest.raises(mf.InputError, match="arbor"):
        mf.load(LEAK, semantics="nest")


def test_lowers_a_mapping_a_list_or_one_mechanism(leak):
    assert str(mf.lower({"leak": leak})) == str(mf.lower([leak])) == str(mf.lower(leak))


def test_lowering_refuses_what_is_not_mechanisms(leak):
    for wrong in ["leak.mod", None, [leak, "leak"], {"other": leak}, [leak, leak]]:
        with pytest.raises(mf.InputError):
            mf.lower(wrong)


def test_a_derived_mechanism_has_its_own_parameters(leak):
    graph = mf.lower([leak, leak.derive("shunt")])
    arguments = graph.allocate(n=2)
    arguments["v"][:] = -60
    arguments["shunt.g"][:] = [0, 2e-4]
    graph.interpret(**arguments, phase=1)
    np.testing.assert_allclose(arguments["i"], [1e-3, 3e-3])


EITHER = """NEURON { SUFFIX either NONSPECIFIC_CURRENT i }
STATE { m }
INITIAL { m = 0 }
BREAKPOINT {
    SOLVE gate METHOD cnexp
    i = m*v
}
DERIVATIVE gate { m' = 1 - m }
"""
ARBORS = "NEURON { SUFFIX arbors NONSPECIFIC_CURRENT i }\nBREAKPOINT { i = exprelr(1)*v }\n"


def semantics_of(mechanisms):
    return {name: mechanism.semantics for name, mechanism in mechanisms.items()}


def test_a_set_gets_one_simulators_meaning(tmp_path):
    write_files(tmp_path, either=EITHER)
    assert semantics_of(mf.load(tmp_path, LEAK)) == {"either": "neuron", "leak": "neuron"}
    write_files(tmp_path, arbors=ARBORS)
    mechanisms = mf.load(tmp_path)
    assert semantics_of(mechanisms) == {"either": "arbor", "arbors": "arbor"}
    assert "arbors.mod" in mechanisms["either"].semantics_reason


def test_a_set_that_no_simulator_runs_is_refused(tmp_path):
    write_files(tmp_path, arbors=ARBORS)
    with pytest.raises(mf.InputError, match=r"(?s)arbors.mod:2:.*neither simulator.*leak.mod:\d"):
        mf.load(tmp_path, LEAK)
    assert semantics_of(mf.load(tmp_path) | mf.load(LEAK)) == {"arbors": "arbor", "leak": "neuron"}


@pytest.mark.parametrize(
    "idle",
    [
        "TITLE A gate ...",
        "INDEPENDENT { t FROM 0 TO 1 WITH 1 (ms) }",
        "UNITS { (ms) = (millisecond) }",
        "UNITS { F = (faraday) (coulomb) }",
        "ASSIGNED { v (mV) spare[3] (mA-ms) }",
        "DEFINE N 3",
        "VERBATIM\n/* Nothing. */\nENDVERBATIM",
        "FUNCTION never(x) { never = exprelr(x) }",
        "PROCEDURE never() { WHILE (v > 0) { } }",
    ],
)
def test_text_that_computes_nothing_chooses_nothing(tmp_path, idle):
    write_files(tmp_path, either=f"{idle}\n{EITHER}")
    assert semantics_of(mf.load(tmp_path)) == {"either": "neuron"}
    write_files(tmp_path, arbors=ARBORS)
    assert mf.load(tmp_path)["either"].semantics == "arbor"


@pytest.fixture
def published_folder(tmp_path):
    shutil.copy(LEAK, tmp_path)
    return write_files(
        tmp_path,
        spikes="NEURON { ARTIFICIAL_CELL Spikes }\nNET_RECEIVE(w) { net_event(t) }\n",
        watcher="NEURON { POINT_PROCESS Watcher }\nNET_RECEIVE(w) { WATCH (v > 0) 1 }\n",
    )


def test_what_is_no_membrane_mechanism_is_left_out(published_folder):
    with pytest.warns(mf.MechanismWarning, match="left out") as caught:
        assert list(mf.load(published_folder)) == ["leak"]
    assert ["spikes.mod:1" in str(one.message) for one in caught] == [True, False]
    with pytest.raises(mf.InputError, match=r"spikes.mod:1.*ARTIFICIAL_CELL"):
        mf.load(published_folder / "spikes.mod")


@pytest.mark.parametrize("flow", ["NONSPECIFIC_CURRENT i", "USEION ca WRITE cai"])
def test_a_current_is_dropped_only_on_request(published_folder, flow):
    text = f"NEURON {{ SUFFIX noisy {flow} }}\nBREAKPOINT {{\nVERBATIM\nf();\nENDVERBATIM\n}}"
    write_files(published_folder, noise=text)
    others = ["spikes.mod", "Watcher"]
    with pytest.raises(mf.InputError, match=r"(?s)noise.mod:4.*exclude"):
        mf.load(published_folder, exclude=others)
    for entry in ["noise", "noise.mod", "noisy", published_folder / "noise.mod"]:
        assert list(mf.load(published_folder, exclude=[*others, entry])) == ["leak"]
    assert "leak." not in output_of(
        "run", EXAMPLES, "--steps", 1, "--exclude", "leak", "--csv", "-"
    )


def test_exclude_must_name_a_file():
    assert "leak" not in mf.load(EXAMPLES, exclude="leak")
    with pytest.raises(mf.InputError, match=r"cannot exclude 'laek'.*'leak'"):
        mf.load(EXAMPLES, exclude="laek")
    with pytest.raises(mf.InputError, match="every file is excluded"):
        mf.load(LEAK, exclude=LEAK)


def test_a_table_that_nothing_calls_and_that_sets_nothing_chooses_no_solver(tmp_path):
    idle = "FUNCTION idle(x) { TABLE FROM 0 TO 1 WITH 3 idle = x }"
    write_files(tmp_path, either=f"{EITHER}\n{idle}", arbors=ARBORS)
    assert mf.load(tmp_path)["either"].semantics == "arbor"


def test_a_refused_file_that_reads_a_concentration_is_not_left_out(tmp_path):
    text = (
        "NEURON { SUFFIX monitor USEION k READ ko }\nINITIAL {\nVERBATIM\nlog_it();\nENDVERBATIM\n}"
    )
    with pytest.raises(mf.InputError, match=r"monitor\.mod:\d"):
        mf.load(write_files(tmp_path, monitor=text), EXAMPLES / "potassium.mod")


def test_a_folder_has_the_shells_order_where_that_changes_a_result(tmp_path):
    compile_locale = ["localedef", "-i", "en_US", "-f", "UTF-8", tmp_path / "en_US.UTF-8"]
    if not shutil.which("localedef") or subprocess.run(compile_locale, check=False).returncode:
        pytest.skip("the sources of the locale en_US are not installed")
    folder = write_files(
        tmp_path / "mod",
        cal="NEURON { SUFFIX cal USEION ca WRITE ica } ASSIGNED { v ica } BREAKPOINT { ica = v }",
        Kc="NEURON { SUFFIX Kc USEION ca READ ica NONSPECIFIC_CURRENT i }\n"
        "ASSIGNED { i ica } BREAKPOINT { i = ica }",
    )
    script = "import sys, mechfuse as mf; print(*mf.load(sys.argv[1:]))"

    def order(locale, *paths):
        settings = os.environ | {"LOCPATH": str(tmp_path), "LC_ALL": locale}
        return run_process(sys.executable, "-c", script, *paths, env=settings).split()

    assert order("C", folder) == ["Kc", "cal"]
    assert order("en_US.UTF-8", folder) == ["cal", "Kc"]
    assert order("en_US.UTF-8", folder / "Kc.mod", folder / "cal.mod") == ["Kc", "cal"]
