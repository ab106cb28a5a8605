"""`mf.neuron` in one process. The scripts hold their own assertions."""

import os
import pickle
import re
import sys
import types

import pytest

import mechfuse as mf
from mechfuse._neuron.report import merged
from neuron_scripts import Scripts, first_run
from support import LEAK


@pytest.fixture
def scripts(tmp_path):
    return Scripts(tmp_path)


@pytest.fixture
def cold_scripts(scripts, built_once):
    """Their cache has the link to NEURON and pas, and their compiler can be made to fail."""
    scripts.use_cache(first_run(built_once) / "cache")
    scripts.allow_mishaps()
    return scripts


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"math": "sloppy"}, "'fast', 'strict' or 'mixed', not 'sloppy'"),
        ({"math": None}, "math must be a str"),
        ({"exclude": 3}, "exclude must be a name or a list"),
        ({"exclude": ["hh", 3]}, "each of exclude must be a str"),
        ({"exclude": b"hh"}, "each of exclude must be a str"),
    ],
)
def test_bad_options_are_refused(options, message):
    before = dict(os.environ)
    with pytest.raises(mf.InputError, match=message):
        mf.neuron.accelerate(**options)
    assert os.environ == before


def test_without_neuron_the_error_has_the_pip_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "neuron", None)
    with pytest.raises(mf.NotFoundError, match=r"pip install 'mechfuse\[neuron\]'"):
        mf.neuron.accelerate()


@pytest.mark.parametrize("release", ["8.2.7", "9.0.3", "9.0.2-41-g0123abc", "9.0a-520-g9a6b"])
def test_an_unknown_release_is_refused(release, monkeypatch):
    monkeypatch.setitem(sys.modules, "neuron", types.SimpleNamespace(__version__=release))
    with pytest.raises(mf.UnsupportedError, match=f"9.0.0 to 9.0.2, and this is NEURON {release}"):
        mf.neuron.accelerate()


def test_an_unknown_release_is_refused_before_its_import_too(scripts):
    scripts.write("neuron/__init__.py", "__version__ = '8.2.7'")
    result = scripts.python("""
        import mechfuse as mf
        try:
            mf.neuron.accelerate()
        except mf.UnsupportedError as error:
            print(error)
    """)
    assert "this is NEURON 8.2.7" in result.stdout


def test_the_script_chooses_when_neuron_is_imported(scripts, neuron_with):
    scripts.python(
        """
        import os, sys
        import mechfuse as mf
        assert "has not been called" in str(mf.neuron.report())
        mf.neuron.restore()
        mf.neuron.accelerate()
        assert "neuron" not in sys.modules
        assert "nothing is accelerated yet" in str(mf.neuron.report())
        os.chdir(sys.argv[1])
        import model
        model.run("leak")
        assert mf.neuron.report().accelerated == ("leak",)
        """,
        neuron_with([LEAK]).folder,
    )


def test_calls_may_be_repeated_and_restore_gives_neurons_bits(scripts, neuron_with):
    scripts.python(
        """
        import os, sys
        import mechfuse as mf, neuron
        from model import *
        cell = Cell()
        stock, environment = cell.run(), dict(os.environ)
        for _ in range(2):
            mf.neuron.accelerate()
            assert is_accelerated(cell.run(), stock)
            report = mf.neuron.report()
            assert report.accelerated == ("hh",) and report.step_seconds > 0 and not report.note
            mf.neuron.accelerate("fast", exclude=[])
            assert mf.neuron.report() == report  # With its times, so it is the same host.
            mf.neuron.restore()
            mf.neuron.restore()
            assert "restore()" in mf.neuron.report().note and not mf.neuron.report().accelerated
            assert not is_accelerated(cell.run(), stock)
            assert os.environ == environment and h.List("FInitializeHandler").count() == 0

        mf.neuron.accelerate(exclude=iter(["hh", "na_ion", "solver", "leak", "ExpSyn", "hhh"]))
        cell.run()
        report = mf.neuron.report()
        assert report.reasons["hh"] == report.reasons["na_ion"] == report.solver == "it is excluded"
        assert report.accelerated == () and "k_ion" not in report.reasons
        assert report.unknown_names == ("hhh", "leak") and "'hhh'" in str(report)
        assert "electrodes, which NEURON always runs itself: IClamp" in str(report)
        neuron.load_mechanisms(sys.argv[1])
        assert mf.neuron.report().unknown_names == ("hhh",)

        mf.neuron.restore()
        h.finitialize(-65)
        mf.neuron.accelerate()
        h.continuerun(5)
        assert mf.neuron.report().accelerated == ("hh",)
        mf.neuron.restore()
        h.continuerun(10)
        assert is_accelerated(np.array(cell.v), stock)
        """,
        neuron_with([LEAK]).folder,
    )


def test_calls_from_a_handler_of_finitialize(scripts):
    """NEURON's list of two handlers is full, and is being walked as the first one calls."""
    scripts.env["MALLOC_PERTURB_"] = "165"
    scripts.python("""
        import multiprocessing
        import mechfuse as mf
        from model import *

        def check(kind):
            calls, later = [mf.neuron.accelerate], []
            handlers = [
                h.FInitializeHandler(kind, lambda: calls and calls.pop()()),
                h.FInitializeHandler(kind, lambda: later.append(1)),
            ]
            cell.run()
            assert is_accelerated(cell.run(), stock)
            calls.append(lambda: mf.neuron.accelerate(exclude="k_ion"))
            cell.run()
            assert is_accelerated(cell.run(), stock) and "k_ion" in mf.neuron.report().reasons
            calls.append(mf.neuron.restore)
            cell.run()
            assert not is_accelerated(cell.run(), stock)
            assert len(later) == 6

        cell = Cell()
        stock = cell.run()
        for kind in range(4):
            child = multiprocessing.get_context("fork").Process(target=check, args=(kind,))
            child.start()
            child.join()
            assert child.exitcode == 0, kind
    """)


def test_calls_from_the_middle_of_a_run(scripts):
    scripts.env["MALLOC_PERTURB_"] = "165"
    scripts.python("""
        import mechfuse as mf
        from model import *
        cell, other = Cell(), Cell()
        stock = cell.run()
        notes = []

        def meddle():
            mf.neuron.accelerate(exclude="hh")
            mf.neuron.restore()
            notes.append(mf.neuron.report().note)

        def check():
            notes.clear()
            mf.neuron.accelerate()
            assert is_accelerated(cell.run(), stock)
            assert "acts at the next finitialize" in notes[0]
            assert "has given" in mf.neuron.report().note
            assert not is_accelerated(cell.run(), stock)

        handler = h.FInitializeHandler(lambda: h.cvode.event(3, meddle))
        check()
        h.ParallelContext().nthread(2)
        check()
        h.ParallelContext().nthread(1)
        del handler

        # A mechanism that is written in hoc calls Python from within the host's own hook.
        h('''
        begintemplate Meddler
        public x
        proc after_step() { if (t > 3 && t < 3.1) { nrnpython("meddle()") } x = 0 }
        endtemplate Meddler
        make_mechanism("meddler", "Meddler")
        ''')
        other.section.insert("meddler")
        check()
    """)


def test_a_first_compile_shows_progress_and_a_warm_start_prints_nothing(cold_scripts, built_once):
    printed = (first_run(built_once) / "stderr").read_text()
    assert "mechfuse: compiling the link to NEURON" in printed
    assert "mechfuse: compiling pas (1 of 1)" in printed
    result = cold_scripts.python("""
        import mechfuse as mf, model
        mf.neuron.accelerate(exclude="solver")
        model.run("pas")
        assert mf.neuron.report().accelerated == ("pas",)
    """)
    assert result.stdout == result.stderr == ""


@pytest.mark.parametrize(
    ("fault", "why"),
    [
        ("os.environ['CXX'] = 'no-such-compiler'", "does not name a working C++ compiler"),
        ("Path('mishap').write_text('exit 1')", "the compiler failed with status 1"),
        (
            "Path('mishap').write_text('for last; do :; done; echo junk >$last; exit')",
            "cannot load what 'c++' compiled",
        ),
        ("mf._neuron.installation.prefix = lambda _: Path.cwd()", "NEURON has no headers in"),
    ],
    ids=["no compiler", "a failing compiler", "code that does not load", "no headers"],
)
def test_without_its_link_to_neuron_the_model_runs_as_before(scripts, fault, why):
    scripts.use_cache()
    scripts.allow_mishaps()
    result = scripts.python(f"""
        import os, warnings
        from pathlib import Path
        import mechfuse as mf
        from model import *
        stock = run()
        {fault}
        warnings.simplefilter("always")
        for _ in range(2):
            mf.neuron.accelerate()
            assert not is_accelerated(run(), stock)
        print(mf.neuron.report().note)
    """)
    assert why in result.stdout
    [warning] = re.findall(r".*Warning.*", result.stderr)
    assert re.search(r"script\.py:\d+: RuntimeWarning: mechfuse has no effect", warning)
    assert why in warning


def test_ctrl_c_while_compiling_leaves_a_working_process(cold_scripts):
    cold_scripts.python("""
        import signal
        from pathlib import Path
        import mechfuse as mf
        from model import *
        signal.signal(signal.SIGINT, signal.default_int_handler)
        later = []

        def interrupt():
            Path("mishap").write_text("rm mishap; kill -INT $PPID $$; exit 1")
            try:
                h.finitialize(-65)
            except KeyboardInterrupt:
                assert "interrupted" in mf.neuron.report().note
            else:
                raise AssertionError("there was no KeyboardInterrupt")

        cell = Cell("pas")
        mf.neuron.accelerate()
        handler = h.FInitializeHandler(2, lambda: later.append(1))
        interrupt()  # The solver, which the host compiles as it starts.
        mf.neuron.accelerate(exclude="solver")
        synapse = h.ExpSyn(cell.section(0.5))
        interrupt()  # A kernel.
        assert len(later) == 2
        h.continuerun(10)
        stock = np.array(cell.v)
        np.testing.assert_allclose(cell.run(), stock, atol=1e-8)
        assert set(mf.neuron.report().accelerated) == {"pas", "ExpSyn"}
    """)


def test_a_warning_that_is_an_error_lets_finitialize_finish(cold_scripts):
    cold_scripts.write("mishap", "exit 1")
    result = cold_scripts.python("""
        import warnings
        import mechfuse as mf
        from model import *
        cell, later = Cell(), []
        mf.neuron.accelerate(exclude="solver")
        handler = h.FInitializeHandler(2, lambda: later.append(1))
        warnings.simplefilter("error")
        try:
            h.finitialize(-65)
        except RuntimeWarning as warning:
            print(warning)
        assert later == [1]
        h.continuerun(10)
        found = np.array(cell.v)
        mf.neuron.restore()
        assert not is_accelerated(found, cell.run())
    """)
    assert "mechfuse cannot compile" in result.stdout
    assert "Traceback" not in result.stderr


def test_a_warning_from_the_middle_of_the_last_run_arrives(cold_scripts):
    cold_scripts.write("mishap", "exit 1")
    result = cold_scripts.python("""
        import mechfuse as mf
        from model import *
        mf.neuron.accelerate(exclude="solver")
        cell = Cell("pas")
        cell.run()
        synapse = h.ExpSyn(cell.section(0.5))
        h.continuerun(11)
    """)
    assert result.stderr.count("RuntimeWarning: mechfuse cannot compile ExpSyn") == 1


CORENEURON = """
    import mechfuse as mf
    from model import *
    from neuron import coreneuron
    coreneuron.verbose = 0
    cell, pc = Cell(), h.ParallelContext()
    pc.set_gid2node(0, 0)
    pc.cell(0, h.NetCon(cell.section(0.5)._ref_v, None, sec=cell.section))
    pc.set_maxstep(10)

    def solve():
        pc.psolve(10)
        assert "mechfuse has no effect: coreneuron.enable is set" in str(mf.neuron.report())
        assert cell.v.max() > 0
        return np.array(cell.v)

    mf.neuron.accelerate()
    coreneuron.enable = True
    h.finitialize(-65)
    expected = solve()
"""


def test_nothing_is_compiled_for_coreneuron(scripts):
    scripts.use_cache()
    assert "compiling" not in scripts.python(CORENEURON).stderr
    assert not (scripts.folder / "cache").exists()


def test_coreneuron_runs_with_our_hooks_in_place(scripts):
    scripts.python(f"""{CORENEURON}
    coreneuron.enable = False
    h.finitialize(-65)
    assert mf.neuron.report().accelerated == ("hh",)
    coreneuron.enable = True
    np.testing.assert_allclose(solve(), expected, rtol=0, atol=1e-8)
    """)


@pytest.mark.parametrize("launch", ["nrniv -python", "special -python", "nrnpython"])
def test_neuron_may_be_the_program_that_runs_python(scripts, neuron_with, launch):
    script = scripts.write(
        "script.py",
        """
        import mechfuse as mf
        mf.neuron.accelerate()
        from model import *
        cell = Cell()
        found = cell.run()
        print(mf.neuron.report())
        mf.neuron.restore()
        print("it ran:", is_accelerated(found, cell.run()))
        mf.neuron.accelerate()
        cell.run()
        """,
    )
    command = {
        "nrniv -python": ["nrniv", "-python", script],
        "special -python": [*neuron_with([LEAK]).folder.glob("*/special"), "-python", script],
        "nrnpython": ["nrniv", scripts.write("script.hoc", 'nrnpython("import script")\nquit()\n')],
    }[launch]
    result = scripts.run(*command)
    assert "accelerated: hh" in result.stdout
    assert "it ran: True" in result.stdout
    assert "Traceback" not in result.stderr


REPORT = mf.neuron.Report(
    accelerated=("na", "kv"),
    reasons={"<b>": "it has <VERBATIM>", "slow": "it is excluded", "slower": "it is excluded"},
    groups=(("na", "kv"),),
    step_seconds=100e-6,
    seconds={"na": 30e-6, "slow": 0.1e-6, "slower": 45e-6},
)


def test_the_reports_text():
    assert str(REPORT).splitlines() == [
        "accelerated: na, kv",
        "fused: na + kv",
        "left to NEURON: <b>: it has <VERBATIM>",
        "left to NEURON: slow, slower: it is excluded",
        "of NEURON's mechanisms, slower costs most: 45 % of a step",
        "a step takes 100.0 us:",
        "   45 %  slower (NEURON's)",
        "   30 %  na + kv",
        "   25 %  the cable, events, recording and the script",
        "   <1 %  slow (NEURON's)",
    ]
    assert pickle.loads(pickle.dumps(REPORT)) == REPORT


def test_text_stays_text_in_html():
    page = REPORT._repr_html_()
    assert "&lt;b&gt;: it has &lt;VERBATIM&gt;" in page
    assert "<b>" not in page


def test_a_merged_report_hides_no_refusal():
    child = mf.neuron.Report(accelerated=("slow",), unknown_names=("slow",))
    report = merged(mf.neuron.Report(), [child, REPORT, mf.neuron.Report(note="no compiler")], 7)
    assert set(report.accelerated) == {"na", "kv", "slow"}
    assert report.reasons["slow"] == "in some runs, it is excluded"
    assert report.note == "in some runs, no compiler"
    assert (report.costliest, report.unknown_names, report.children) == ("slower", (), 7)
