"""`mf.neuron` across processes: pools, fresh interpreters, MPI, and `mechfuse neuron`."""

import os
import re
import signal
import sys

import pytest

from neuron_scripts import Scripts, first_run
from support import LEAK, command

MECHFUSE_NEURON = (sys.executable, "-m", "mechfuse", "neuron")
HEADING = "mechfuse's report:"

# Four cells, each of which excites the next.
RING = """
    from model import *
    h.nrnmpi_init()
    pc = h.ParallelContext()
    cells = {gid: Cell() for gid in range(pc.id(), 4, pc.nhost())}
    kept = []
    for gid, cell in cells.items():
        cell.clamp.dur = 1 if gid == 0 else 0
        pc.set_gid2node(gid, pc.id())
        pc.cell(gid, h.NetCon(cell.section(1)._ref_v, None, sec=cell.section))
    for gid, cell in cells.items():
        synapse = h.ExpSyn(cell.section(0))
        connection = pc.gid_connect((gid - 1) % 4, synapse)
        synapse.tau, connection.delay, connection.weight[0] = 1, 4, 0.02
        kept += [synapse, connection]
    times, gids = h.Vector(), h.Vector()
    pc.spike_record(-1, times, gids)
    pc.set_maxstep(10)
    h.finitialize(-65)
    pc.psolve(60)
    spikes = sorted(sum(pc.py_allgather(list(zip(times, gids))), []))
    if pc.id() == 0:
        with open("spikes", "w") as file:
            file.write(f"{pc.nhost()} ranks\\n" + "".join(f"{spike}\\n" for spike in spikes))
    pc.barrier()
    h.quit()
"""


@pytest.fixture
def scripts(tmp_path):
    return Scripts(tmp_path)


POOLS = {
    **{
        method: f"multiprocessing.get_context('{method}').Pool(2).map(work, range(4))"
        for method in ("fork", "spawn", "forkserver")
    },
    "concurrent.futures": "list(concurrent.futures.ProcessPoolExecutor(2).map(work, range(4)))",
    "loky": "joblib.Parallel(2)(joblib.delayed(work)(k) for k in range(4))",
}


@pytest.mark.parametrize("pool", POOLS)
def test_workers_are_accelerated_and_report(scripts, pool):
    scripts.python(f"""
        import concurrent.futures, multiprocessing, os
        {"import joblib" * (pool == "loky")}

        def work(_):
            import model
            return os.getpid(), model.run()

        if __name__ == "__main__":
            import mechfuse as mf
            mf.neuron.accelerate()
            results = {POOLS[pool]}
            report = mf.neuron.report()
            assert report.accelerated == ("hh",) and "IClamp" in report.reasons
            assert report.children == len({{process for process, _ in results}})
            assert report.step_seconds > 0 and "child process" in str(report)
            mf.neuron.restore()
            import model
            stock = model.run()
            assert all(model.is_accelerated(found, stock) for _, found in results)
    """)


def test_a_pool_follows_its_parents_calls(scripts):
    scripts.python("""
        import multiprocessing
        import mechfuse as mf
        from model import *

        def run_accelerated():
            mf.neuron.accelerate(exclude="na_ion")
            return run()

        stock = run()
        mf.neuron.accelerate()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert is_accelerated(pool.apply(run), stock)
            mf.neuron.restore()
            assert not is_accelerated(pool.apply(run), stock)
            mf.neuron.accelerate(exclude="k_ion")
            assert mf.neuron.report().children == 0
            assert is_accelerated(pool.apply(run), stock)
            assert "k_ion" in mf.neuron.report().reasons and mf.neuron.report().children == 1
            pool.apply(run_accelerated)
            assert "na_ion" in mf.neuron.report().reasons
            mf.neuron.restore()
            assert is_accelerated(pool.apply(run), stock)  # It has chosen for itself.
    """)


def test_many_children_that_end_abruptly_leave_one_report(scripts):
    scripts.python("""
        import multiprocessing, os, signal
        from pathlib import Path
        import mechfuse as mf, model
        mf.neuron.accelerate()
        temporary = Path(os.environ["TMPDIR"])
        assert not list(temporary.iterdir())
        for k in range(12):
            if os.fork() == 0:
                model.run()
                os._exit(0) if k % 2 else os.kill(os.getpid(), signal.SIGKILL)
            os.wait()
        report = mf.neuron.report()
        assert report.accelerated == ("hh",) and report.children == 12
        [folder] = temporary.iterdir()
        assert folder.stat().st_mode & 0o777 == 0o700
        assert len([file for file in folder.rglob("*") if file.is_file()]) == 2

        def run_and_tidy_up():
            model.run()
            model.h.cvode.active(True)

        # One that ends in order also sends its times, and what has run rather than what is left.
        assert report.step_seconds == 0
        child = multiprocessing.get_context("fork").Process(target=run_and_tidy_up)
        child.start()
        child.join()
        report = mf.neuron.report()
        assert report.step_seconds > 0 and list(report.reasons) == ["IClamp"]
    """)


def test_children_without_a_compiler_warn_once_between_them(scripts):
    scripts.use_cache()
    scripts.env["CXX"] = "no-such-compiler"
    result = scripts.python("""
        import multiprocessing
        import mechfuse as mf, model
        mf.neuron.accelerate()
        with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
            pool.map(model.run, ["hh"] * 4)
        print(mf.neuron.report())
    """)
    assert result.stderr.count("RuntimeWarning") == 1
    assert "includes 4 child processes\nmechfuse has no effect: CXX does not" in result.stdout


def test_fresh_interpreters_are_otherwise_left_alone(scripts):
    theirs = scripts.write("theirs/sitecustomize.py", "mark = 'theirs'").parent
    scripts.env["PYTHONPATH"] = os.pathsep.join([str(theirs), *filter(None, sys.path)])
    scripts.write("other/mechfuse/__init__.py", "raise SystemExit('another mechfuse')")
    scripts.write("old/neuron/__init__.py", "__version__ = '8.2.7'")
    result = scripts.python("""
        import os, subprocess, sys
        import mechfuse as mf

        def child(text):
            subprocess.run([sys.executable, "-c", "import sys; " + text], check=True)

        before = dict(os.environ)
        mf.neuron.accelerate()
        child("import sitecustomize; assert sitecustomize.mark == 'theirs'; "
              "assert not {'mechfuse', 'neuron', 'numpy', 'json'} & sys.modules.keys()")
        child("sys.modules['mechfuse'] = None; import model; model.run()")
        child("sys.path.insert(0, 'other'); import model; model.run()")
        assert mf.neuron.report().children == 0
        child("import importlib.util as u; u.find_spec('neuron'); import model; model.run()")
        assert mf.neuron.report().accelerated == ("hh",) and mf.neuron.report().step_seconds > 0
        child("sys.path.insert(0, 'old'); import neuron")
        assert "this is NEURON 8.2.7" in mf.neuron.report().note
        mf.neuron.restore()
        assert os.environ == before
    """)
    assert re.findall(r"\w*(?:Warning|Error)", result.stderr) == ["RuntimeWarning"]


def test_a_ring_on_two_ranks_compiles_each_kernel_once(scripts, built_once):
    scripts.use_cache(first_run(built_once) / "cache")
    scripts.write("ring.py", RING)
    scripts.run(*scripts.mpiexec(), sys.executable, "ring.py")
    stock = (scripts.folder / "spikes").read_text()
    assert stock.startswith("2 ranks")
    assert len(stock.splitlines()) > 8
    (scripts.folder / "spikes").unlink()

    printed = scripts.run(
        *scripts.mpiexec(), *MECHFUSE_NEURON, "--exclude=solver", "ring.py"
    ).stderr
    assert (scripts.folder / "spikes").read_text() == stock
    compiled = re.findall(r"mechfuse: compiling (.*) \(", printed)
    assert len(compiled) == len(set(compiled))
    assert {"hh", "ExpSyn", "ions"} <= set(compiled)
    assert printed.count(HEADING) == 1
    assert set(re.search("accelerated: (.*)", printed)[1].split(", ")) == {"hh", "ExpSyn"}


def test_ranks_of_nrniv_report_to_the_process_that_starts_them(scripts):
    scripts.write("ring.py", RING)
    scripts.python(
        """
        import subprocess, sys
        import mechfuse as mf
        mf.neuron.accelerate()
        subprocess.run(sys.argv[1:], check=True)
        report = mf.neuron.report()
        assert set(report.accelerated) == {"hh", "ExpSyn"} and report.children == 2, report
        """,
        *(*scripts.mpiexec(), "nrniv", "-python", "-mpi", "-nobanner", "ring.py"),
    )
    assert (scripts.folder / "spikes").read_text().startswith("2 ranks")


def test_the_command_runs_a_script_as_python_does(scripts):
    scripts.env["PYTHONIOENCODING"] = "latin-1"
    scripts.write(
        "sub/script.py",
        """
        import sys, warnings
        print(sys.argv, __name__, __file__, sys.path[0], sys.stdout.encoding, input())
        print("numpy" in sys.modules, warnings.filters)
        warnings.warn("a warning")
        raise ValueError("a failure")
        """,
    )
    words = ["sub/script.py", "--amp", "-5", "--", "--math", "x", "--quiet", "-h", "--version", ""]
    stock = scripts.run(sys.executable, *words, status=1, stdin="a line")
    ours = scripts.run(*MECHFUSE_NEURON, *words, status=1, stdin="a line")
    assert ours.stdout == stock.stdout
    assert ours.stderr.startswith(f"{stock.stderr}{HEADING}\nnothing is accelerated yet")


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("sys.exit(3)", 3),
        ("model.h.quit(4)", 4),
        ("os.kill(os.getpid(), signal.SIGTERM)", -signal.SIGTERM),
    ],
)
def test_the_command_has_the_scripts_status(scripts, ending, status):
    scripts.write("script.py", f"import os, signal, sys, model; model.run(); {ending}")
    printed = scripts.run(*MECHFUSE_NEURON, "script.py", status=status).stderr
    assert printed.count("accelerated: hh") == (status > 0)


def test_the_command_reports_a_scripts_children_once(scripts):
    scripts.write(
        "script.py",
        """
        import multiprocessing, os, sys
        import model

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.apply(model.run)
            if os.fork() == 0:
                model.run("pas")
                sys.exit()
            os.wait()
        """,
    )
    options = ["--exclude", "k_ion,solver", "--exclude", "hhh"]
    printed = scripts.run(*MECHFUSE_NEURON, *options, "--", "script.py").stderr
    assert printed.count(HEADING) == 1
    assert "includes 2 child processes" in printed
    assert set(re.search("accelerated: (.*)", printed)[1].split(", ")) == {"hh", "pas"}
    assert "k_ion: it is excluded" in printed
    assert "exclude names 'hhh'" in printed


def test_the_command_can_be_quiet(scripts):
    scripts.write(
        "script.py", "import model, mechfuse; model.run(); print(mechfuse.neuron.report())"
    )
    result = scripts.run(*MECHFUSE_NEURON, "--quiet", "script.py")
    assert "accelerated: hh" in result.stdout
    assert HEADING not in result.stderr


@pytest.mark.parametrize(("ending", "status"), [("", 0), ("quit(5)", 5), ("no_such_call()", 1)])
def test_the_command_runs_hoc_as_nrniv_does(scripts, neuron_with, ending, status):
    [special] = neuron_with([LEAK]).folder.glob("*/special")
    (scripts.folder / special.parent.name).symlink_to(special.parent)
    scripts.write(
        "script.hoc",
        f"""
        load_file("nrngui.hoc")
        create soma
        soma {{ nseg = 5  insert hh  insert leak }}
        tstop = 3
        run()
        printf("%.3f %.6f\\n", t, soma.v(0.5))
        {ending}
        """,
    )
    ours = scripts.run(*MECHFUSE_NEURON, "script.hoc", "-nobanner", status=status)
    assert ours.stdout == scripts.run(special, "script.hoc", "-nobanner", status=status).stdout
    assert "3.000 -" in ours.stdout
    assert ours.stderr.count(HEADING) == 1
    assert set(re.search("accelerated: (.*)", ours.stderr)[1].split(", ")) == {"hh", "leak"}
    assert "a step takes" in ours.stderr


def test_the_command_needs_a_script(tmp_path):
    outcome = command("neuron", tmp_path / "absent.py")
    assert outcome.status == 1
    assert "absent.py: error: No such file" in outcome.stderr
    assert command("neuron").status == 2
