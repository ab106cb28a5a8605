"""Built catalogues, the cache, and what happens when tools or disks fail."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import arbor
import numpy as np
import pytest

import mechfuse as mf
from arbor_models import Network, Simulation, assert_same, driven, forked_cell, write_files
from mechfuse import _core
from support import LEAK, PATIENCE_SECONDS, command, ctrl_c_when, output_of, run_process

# Runs hh and pas, and saves the voltage. A library is loaded without mechfuse.
SCRIPT = """
import sys
import arbor, numpy
from arbor import units
if len(sys.argv) > 2:
    sys.modules["mechfuse"] = None
    catalogue = arbor.load_catalogue(sys.argv[2])
else:
    import mechfuse
    catalogue = mechfuse.arbor.catalogue()
decor = arbor.decor().paint("(all)", arbor.density("hh")).paint("(all)", arbor.density("pas"))
pulse = (0 * units.ms, 9 * units.ms, 0.5 * units.nA)
clamp = [arbor.i_clamp(*pulse)] if hasattr(arbor, "i_clamp") else [arbor.iclamp(*pulse), "clamp"]
decor.place("(root)", *clamp)
tree = arbor.segment_tree()
tree.append(arbor.mnpos, arbor.mpoint(0, 0, 0, 2), arbor.mpoint(99, 0, 0, 2), tag=1)
policy = arbor.cv_policy_fixed_per_branch(11)
model = arbor.single_cell_model(arbor.cable_cell(tree, decor, arbor.label_dict(), policy))
model.properties.catalogue = catalogue
model.probe("voltage", "(root)", "v", 10 * units.kHz)
model.run(5 * units.ms, 0.025 * units.ms)
numpy.save(sys.argv[1], model.traces[0].value)
"""


def start(output, *arguments, script=SCRIPT, **settings):
    return subprocess.Popen(
        [sys.executable, "-c", script, output, *arguments],
        env=os.environ | {"MECHFUSE_REPORT": "1"} | {k: str(v) for k, v in settings.items()},
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.fixture(scope="module")
def finish(tmp_path_factory):
    """Waits for a run, checks it against Arbor's own, and returns what it printed."""
    reference = tmp_path_factory.mktemp("reference") / "v.npy"
    script = SCRIPT.replace("mechfuse.arbor.catalogue()", "arbor.default_catalogue()")
    run_process(sys.executable, "-c", script, reference)
    assert np.load(reference).max() > 0

    def finish(process):
        _, errors = process.communicate(timeout=PATIENCE_SECONDS)
        assert process.returncode == 0, errors
        np.testing.assert_allclose(np.load(process.args[3]), np.load(reference), rtol=0, atol=1e-6)
        return errors

    return finish


def wrapped_compiler(folder, before):
    """A compiler that runs a line of shell before each real compilation."""
    path = folder / "wrapped-c++"
    path.write_text(f'#!/bin/sh\n[ "$1" = --version ] || {{ {before}; }}\nexec c++ "$@"\n')
    path.chmod(0o755)
    return path


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Built by the CMake function, which runs `mechfuse build`."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "groups.txt").write_text("mechfuse groups 1\nhh, pas\n")
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(model NONE)\n"
        "find_package(mechfuse REQUIRED)\n"
        f'mechfuse_add_catalogue(own SOURCES "{LEAK}" GROUPS leak,pas GROUP_LIST groups.txt)\n'
    )
    run_process(
        *("cmake", "-S", folder, "-B", folder / "build"),
        f"-Dmechfuse_DIR={output_of('--cmake-dir').strip()}",
        f"-DMECHFUSE_COMMAND={sys.executable};-m;mechfuse",
    )
    run_process("cmake", "--build", folder / "build")
    return folder / "build/own-catalogue.so"


@pytest.mark.parametrize("limit", ["", "avx2", "portable"])
def test_a_built_catalogue_needs_no_compiler_cache_or_mechfuse(built, finish, tmp_path, limit):
    library = shutil.copy(built, tmp_path)
    cache = tmp_path / "cache"
    process = start(
        tmp_path / "v.npy", library, PATH="", MECHFUSE_CACHE_DIR=cache, MECHFUSE_ISA=limit
    )
    assert "hh,pas run fused on 11 CVs" in finish(process)
    assert not cache.exists()


def test_a_built_catalogue_refuses_a_misspelt_instruction_set(built):
    script = "import arbor, sys; arbor.load_catalogue(sys.argv[1])"
    environment = os.environ | {"MECHFUSE_ISA": "avx-2"}
    outcome = subprocess.run(
        [sys.executable, "-c", script, built], env=environment, capture_output=True, text=True
    )
    assert "MECHFUSE_ISA is 'avx-2', which is not one of: scalar portable" in outcome.stderr


def test_a_built_catalogue_exports_nothing_that_another_could_replace(built):
    lines = run_process("nm", "-DC", "--defined-only", built).splitlines()
    ours = [line.split(maxsplit=2)[2] for line in lines if "mechfuse" in line or "mf::" in line]
    shared_on_purpose = ("mechfuse_record", "mechfuse_trace_recorder_")
    assert "mechfuse_record" in ours
    assert [name for name in ours if not name.startswith(shared_on_purpose)] == []


def test_a_built_catalogue_takes_the_largest_group_that_fits(built):
    decor = driven().paint("(tag 1)", arbor.density("hh"))
    for name in ("leak", "pas"):
        decor.paint("(all)", arbor.density(name))
    network = Network([forked_cell(decor)])
    with pytest.raises(mf.NotFoundError, match="has loaded"):
        mf.arbor.report(built)
    got = Simulation(network, arbor.load_catalogue(built)).run(10)[0, "v"]
    wanted = Simulation(network, mf.arbor.catalogue(LEAK)).run(10)[0, "v"]
    np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-6)
    report = mf.arbor.report(built)
    assert report.groups[("leak", "pas")] >= 10
    assert sum(report.groups.values()) == 15
    assert sum(report.singles.values()) == 5


def test_an_unsupported_arbor_is_refused(built, tmp_path, monkeypatch):
    package = shutil.copytree(
        Path(arbor.__file__).parent,
        tmp_path / "arbor",
        ignore=shutil.ignore_patterns("include", "lib*", "bin", "share"),
    )
    (package / "VERSION").write_text("0.10.0\n")
    process = start(tmp_path / "v.npy", built, PYTHONPATH=tmp_path)
    assert "but this is Arbor 0.10.0" in process.communicate(timeout=PATIENCE_SECONDS)[1]
    assert process.returncode == 1
    monkeypatch.setattr(arbor, "__version__", "0.13.0")
    with pytest.raises(mf.UnsupportedError, match=r"Arbor 0\.13\.0"):
        mf.arbor.catalogue()


def test_a_catalogue_may_replace_a_catalogue_and_no_other_library(built, tmp_path):
    _core.OutputFile(built, "catalogue", []).close()
    other = shutil.copy(np.random.mtrand.__file__, tmp_path)
    assert "not a catalogue" in command("build", LEAK, "-o", other).stderr


def test_a_refused_build_leaves_the_old_file(tmp_path):
    (tmp_path / "x.so").write_text("old")
    outcome = command("build", LEAK, "-o", tmp_path / "x.so", "--group", "leak,paz")
    assert (outcome.status, "did you mean 'pas'" in outcome.stderr) == (1, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_build_with_no_group_says_so_and_keeps_the_limits_of_parameters(tmp_path):
    file = tmp_path / "leak.mod"
    file.write_text(LEAK.read_text().replace("(S/cm2)", "(S/cm2) <0, 0.1>"))
    library = tmp_path / "x.so"
    outcome = command("build", file, "--semantics", "arbor", "--no-built-ins", "-o", library)
    assert (outcome.status, "each mechanism runs alone" in outcome.stderr) == (0, True)
    g = arbor.load_catalogue(library)["leak"].parameters["g"]
    assert (g.min, g.max) == (0, 0.1)


def test_a_build_starts_no_compiler_after_one_has_failed(tmp_path, monkeypatch):
    log = tmp_path / "log"
    monkeypatch.setenv("MECHFUSE_CXX", str(wrapped_compiler(tmp_path, f"echo >> '{log}'; exit 1")))
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cpus)})
    try:
        assert command("build", LEAK, "--no-built-ins", "-o", tmp_path / "x.so").status == 1
    finally:
        os.sched_setaffinity(0, cpus)
    assert log.read_text() == "\n"


def test_eight_processes_compile_each_kernel_once(finish, tmp_path):
    log = tmp_path / "log"
    settings = {
        "MECHFUSE_CACHE_DIR": tmp_path / "cache",
        "MECHFUSE_CXX": wrapped_compiler(tmp_path, f"echo compiled >> '{log}'"),
    }
    for process in [start(tmp_path / f"{k}.npy", **settings) for k in range(8)]:
        assert "run fused" in finish(process)
    entries = list((tmp_path / "cache").glob("*.so"))
    assert len(log.read_text().split()) == len(entries) == 3  # Two set-ups, and the group.

    entries[0].write_bytes(entries[0].read_bytes()[:999])
    assert "run fused" in finish(start(tmp_path / "v.npy", **settings))
    assert len(log.read_text().split()) == 4

    settings["MECHFUSE_CXX"].unlink()
    assert "run fused" in finish(start(tmp_path / "v.npy", **settings))


def test_a_missing_compiler_costs_only_speed(finish, tmp_path):
    errors = finish(start(tmp_path / "v.npy", PATH="", CXX="", MECHFUSE_CACHE_DIR=tmp_path / "new"))
    assert "found no C++ compiler" in errors
    assert "hh runs on 11 CVs" in errors


def test_a_full_disk_costs_only_speed(finish, tmp_path):
    limit = "import resource, signal\nsignal.signal(signal.SIGXFSZ, signal.SIG_IGN)\n"
    limit += "resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    process = start(tmp_path / "v.npy", script=limit + SCRIPT, MECHFUSE_CACHE_DIR=tmp_path / "new")
    assert "is interpreted" in finish(process)


def test_an_unwritable_cache_costs_only_speed(finish, tmp_path):
    (tmp_path / "file").touch()
    errors = finish(start(tmp_path / "v.npy", MECHFUSE_CACHE_DIR=tmp_path / "file/cache"))
    assert "cannot write to the cache" in errors
    assert "run fused" in errors


def test_a_killed_build_harms_no_later_run(finish, tmp_path):
    marker = tmp_path / "killed"
    kill_once = f"[ -e '{marker}' ] || {{ touch '{marker}'; kill -9 $PPID; exit 1; }}"
    settings = {
        "MECHFUSE_CACHE_DIR": tmp_path / "cache",
        "MECHFUSE_CXX": wrapped_compiler(tmp_path, kill_once),
        "TMPDIR": tmp_path,
    }
    process = start(tmp_path / "v.npy", **settings)
    process.communicate(timeout=PATIENCE_SECONDS)
    assert process.returncode == -9
    assert "warning" not in finish(start(tmp_path / "v.npy", **settings))


def spiking():
    decor = driven().paint("(all)", arbor.density("hh")).paint("(all)", arbor.density("pas"))
    return Network([forked_cell(decor)])


def test_ctrl_c_ends_a_compiler_and_the_next_run_compiles(tmp_path, monkeypatch):
    stalls, began = tmp_path / "stalls", tmp_path / "began"
    stall = f"[ ! -e '{stalls}' ] || {{ touch '{began}'; exec sleep {PATIENCE_SECONDS}; }}"
    monkeypatch.setenv("MECHFUSE_CXX", str(wrapped_compiler(tmp_path, stall)))
    monkeypatch.setenv("MECHFUSE_CACHE_DIR", str(tmp_path / "cache"))
    simulation = Simulation(spiking(), mf.arbor.catalogue())
    stalls.touch()
    with pytest.raises(KeyboardInterrupt), ctrl_c_when(began.exists):
        simulation.run(5)
    stalls.unlink()
    with pytest.raises(RuntimeError, match="reset it"):
        simulation.run(5)
    simulation.arbor.reset()
    mf.arbor.report(clear=True)
    assert_same(simulation.run(5), Simulation(spiking(), arbor.default_catalogue()).run(5))
    assert ("hh", "pas") in mf.arbor.report().groups


def test_a_compiler_that_has_failed_is_tried_again(tmp_path, monkeypatch):
    fails = tmp_path / "fails"
    compiler = wrapped_compiler(tmp_path, f"[ ! -e '{fails}' ] || exit 1")
    monkeypatch.setenv("MECHFUSE_CXX", str(compiler))
    monkeypatch.setenv("MECHFUSE_CACHE_DIR", str(tmp_path / "cache"))
    fails.touch()
    interpreted = Simulation(spiking(), mf.arbor.catalogue())
    interpreted.run(1)
    fails.unlink()
    mf.arbor.report(clear=True)
    assert_same(Simulation(spiking(), mf.arbor.catalogue()).run(2), interpreted.run(2))
    assert ("hh", "pas") in mf.arbor.report().groups


ENDLESS = """NEURON { SUFFIX endless NONSPECIFIC_CURRENT i }
ASSIGNED { v i }
BREAKPOINT {
    WHILE (v < 1000) { i = i + 1 }
}
"""


def test_an_entry_serves_a_file_under_any_path_and_errors_name_that_path(tmp_path, monkeypatch):
    cache = tmp_path / "cache"
    monkeypatch.setenv("MECHFUSE_CACHE_DIR", str(cache))
    monkeypatch.chdir(tmp_path)
    network = Network([forked_cell(driven().paint("(all)", arbor.density("endless")))])
    entries = set()
    for folder in (Path("first"), tmp_path / "second"):
        write_files(folder, endless=ENDLESS)
        with pytest.raises(RuntimeError, match=rf"^{folder}/endless\.mod:4"):
            Simulation(network, mf.arbor.catalogue(folder)).run(1)
        mf.Population(mf.load(folder))
        entries.add(frozenset(cache.glob("*.so")))
    assert len(entries) == 1


@pytest.mark.parametrize("compiler", ["clang++", "gcc -ffast-math"])
def test_other_compilers_build_a_catalogue(tmp_path, monkeypatch, compiler):
    if not shutil.which(compiler.split()[0]):
        pytest.skip(f"needs {compiler}")
    monkeypatch.setenv("MECHFUSE_CXX", compiler)
    output_of("build", LEAK, "--no-built-ins", "-o", tmp_path / "x.so")
    network = Network([forked_cell(driven().paint("(all)", arbor.density("leak")))])
    got = Simulation(network, arbor.load_catalogue(tmp_path / "x.so")).run(5)
    assert (np.float64(1e-300) / 1e10).tobytes() != bytes(8)  # Subnormal numbers are kept.
    monkeypatch.delenv("MECHFUSE_CXX")
    assert_same(got, Simulation(network, mf.arbor.catalogue(LEAK)).run(5))


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_a_thousand_dropped_simulations_leave_nothing_behind():
    decor = driven().paint("(all)", arbor.density("hh")).paint("(tag 3)", arbor.density("pas"))
    sizes = np.random.default_rng(0).integers(1, 200, size=1200)
    for k, cvs in enumerate(sizes):
        if k == 200:
            before = resident_bytes(), _core.count_cell_groups()
        if k % 20 == 0:
            catalogue = mf.arbor.catalogue()
        simulation = Simulation(Network([forked_cell(decor, int(cvs))] * 4), catalogue)
        if k % 3:
            simulation.run(0.05)
    assert resident_bytes() - before[0] < 2 << 20
    assert _core.count_cell_groups() - before[1] < 50
