"""Arbor's GPU hooks against its CPU hooks, called by benchmarks/gpu/stand_in.cc."""

import ctypes
import os
import shutil
import sys

import pytest

import cuda_double
import mechfuse as mf
from arbor_models import write_files
from cuda_static import DENDRITE_GOALS, count_ours
from gpu_folder import HEADERS, MODELS, STAND_IN
from mechfuse import _core
from suite.cases import all_cases
from support import command, output_of, run_process

REGIONS = MODELS / "regions.cell"
KINDS = MODELS / "kinds.cell"
IONS = "ion na 1 50 10 140\nion k 1 -77 54.4 2.5\n"


@pytest.fixture
def double_library(double_library, tmp_path):
    """A copy with a device of its own, since the last cell groups stay on it."""
    return shutil.copy(double_library, tmp_path)


@pytest.fixture(scope="module")
def stand_in_library(tmp_path_factory):
    library = tmp_path_factory.mktemp("stand_in") / "stand_in.so"
    includes = [f"-I{header.parent}" for header in HEADERS]
    flags = ["-std=c++20", "-shared", "-fPIC", *includes]
    run_process(cuda_double.COMPILER, *flags, STAND_IN, "-ldl", "-o", library)
    return ctypes.CDLL(str(library))


def run_stand_in(library, *arguments):
    words = [os.fsencode(str(word)) for word in arguments]
    return library.RunStandIn(len(words), (ctypes.c_char_p * len(words))(*words))


@pytest.fixture
def agree(stand_in_library, capfd, tmp_path):
    """Gives the complaint, if any. The catalogue is the last one that was made."""

    def run(model, cells=3, steps=4, catalogue=_core.__file__):
        if isinstance(model, str):
            (tmp_path / "model.cell").write_text(model)
            model = tmp_path / "model.cell"
        status = run_stand_in(stand_in_library, "agree", model, cells, steps, catalogue)
        output = capfd.readouterr()
        assert ("arrays agree" in output.out) == (status == 0)
        return output.err

    return run


def launches_per_step(double, agree, model, **options):
    counts = []
    for steps in (1, 2):
        before = double.count("cuLaunchKernel")
        assert agree(model, steps=steps, **options) == ""
        counts.append(double.count("cuLaunchKernel") - before)
    return (counts[1] - counts[0]) / 2  # The stand-in runs twice.


@pytest.mark.parametrize("model", [REGIONS, KINDS], ids=lambda path: path.stem)
def test_the_hooks_agree(driver, agree, model):
    mf.arbor.catalogue(MODELS)
    assert agree(model, cells=37) == ""


@pytest.mark.parametrize("cells", [1, 150])
def test_all_groups_of_all_cells_take_two_launches(double, agree, cells):
    mf.arbor.catalogue(MODELS)
    mf.arbor.report(clear=True)
    assert launches_per_step(double, agree, REGIONS, cells=cells) == 2
    assert set(mf.arbor.report().groups) == {("hh", "pas", "tabled"), ("pas", "tabled")}


def test_more_jobs_than_fit_the_arguments_still_take_two_launches(double, agree):
    mf.arbor.catalogue(MODELS)
    leaks = "".join(f"add pas {k} {k + 1} 1 e {-60 - k}\n" for k in range(70))
    assert launches_per_step(double, agree, f"cvs 70\n{IONS}add tabled 0 70 1\n{leaks}") == 2


def test_what_is_not_fused_never_shares_a_cv_in_one_launch(double, agree):
    mf.arbor.catalogue(MODELS)
    assert (
        launches_per_step(double, agree, f"cvs 2\n{IONS}add hh 0 2 1\nstranger\nadd hh 1 2 1") == 4
    )


def test_users_of_ions_are_not_moved_past_a_stranger(double, agree):
    mf.arbor.catalogue(MODELS)
    assert launches_per_step(double, agree, f"cvs 2\n{IONS}add hh 0 1 1\nadd hh 1 2 1") == 2
    assert (
        launches_per_step(double, agree, f"cvs 2\n{IONS}add hh 0 1 1\nstranger\nadd hh 1 2 1") == 4
    )


def test_a_failing_instance_ends_the_run_with_its_line(driver, agree, tmp_path):
    endless = """NEURON { SUFFIX endless NONSPECIFIC_CURRENT i }
ASSIGNED { v i }
BREAKPOINT {
    while (v > 20) { i = i + 1 }
}
"""
    mf.arbor.catalogue(write_files(tmp_path / "mod", endless=endless))
    assert agree("cvs 3\nadd endless 0 3 1", cells=1, steps=1) == ""
    assert "endless.mod:4" in agree("cvs 5\nadd endless 0 5 1", cells=1, steps=2)


@pytest.mark.parametrize(
    "function",
    [
        "cuCtxGetCurrent",
        "cuCtxGetDevice",
        "cuCtxPushCurrent_v2",
        "cuDeviceGetAttribute",
        "cuModuleGetFunction",
        "cuLaunchKernel",
        "cuMemAlloc_v2",
        "cuMemsetD8Async",
        "cuMemcpyHtoD_v2",
        "cuMemcpyDtoH_v2",
    ],
)
def test_a_failure_of_the_driver_is_reported_and_spoils_no_later_run(double, agree, function):
    mf.arbor.catalogue(MODELS)
    assert agree(REGIONS, steps=1) == ""
    double.library.CudaDoubleReset()
    assert agree(REGIONS, steps=1) == ""
    ours = 0
    calls = double.count(function)
    for skipped in range(0, calls, 1 + calls // 8):
        double.fail(function, skipped)
        complaint = agree(REGIONS, steps=1)
        ours += f"mechfuse: the CUDA driver's {function} failed with code 719" in complaint
        # Only a release has nobody to tell.
        assert function in complaint or (function, complaint) == ("cuCtxPushCurrent_v2", "")
    double.fail("none")
    assert ours > 0
    assert agree(REGIONS, steps=1) == ""


def test_device_memory_goes_with_its_cell_group(double, agree):
    mf.arbor.catalogue(MODELS)
    runs = 16
    assert agree(REGIONS, steps=1) == ""
    allocated = double.count("cuMemAlloc_v2") - double.count("cuMemFree_v2")
    assert allocated > 0
    for _ in range(runs):
        assert agree(REGIONS, steps=1) == ""
    assert double.count("cuMemAlloc_v2") - double.count("cuMemFree_v2") < allocated * runs / 2


def test_nothing_of_cuda_is_loaded_for_a_cpu():
    script = (
        "import mechfuse as mf, arbor_models as m, arbor;"
        "cell = m.forked_cell(m.driven().paint('(all)', arbor.density('pas')));"
        "m.Simulation(m.Network([cell]), mf.arbor.catalogue()).run(1);"
        "print(open('/proc/self/maps').read())"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    loaded = run_process(sys.executable, "-c", script, env=environment)
    assert "_arbor" in loaded
    assert "libcuda" not in loaded
    assert "libnvrtc" not in loaded


def build(folder, architecture):
    files = [MODELS / f"{name}.mod" for name in ["plastic", "pool", "releaser", "tabled"]]
    target = ["--target", "cuda", "--cuda-architectures", architecture]
    output = folder / "catalogue.so"
    output_of("build", *files, "--no-built-ins", "--group", "pool,tabled", *target, "-o", output)
    return output


def test_a_built_catalogue_needs_only_the_driver(double, agree, tmp_path, monkeypatch):
    built = build(tmp_path, "compute_80")
    model = f"cvs 3\n{IONS}ion ca 2 130 5e-5 2\nadd pool 0 2 1\nadd tabled 1 3 1\n"
    monkeypatch.setenv("MECHFUSE_NVRTC", "/nowhere")
    assert agree(model + "add plastic 0 3 2\nadd releaser 0 2 2", catalogue=built) == ""
    assert launches_per_step(double, agree, model, catalogue=built) == 3

    double.library.CudaDoubleSetAttribute(75, 7)  # The major version.
    assert "--cuda-architectures sm_70" in agree(model, catalogue=built)


def test_nvidias_compiler_takes_every_kind_of_kernel(tmp_path):
    built = build(tmp_path, "sm_90").read_bytes()
    for kernel in ["init", "multiply", "event", "post_event", "write_ions", "states_far"]:
        assert f".nv.info.{kernel}\0".encode() in built


@pytest.mark.skipif(not shutil.which("nvcc"), reason="the CUDA Toolkit's nvcc is not on the PATH")
def test_the_dendrite_meets_its_static_targets(data, tmp_path):
    ordinary, whole = count_ours(all_cases(data)["dendrite"], tmp_path)
    for what, most in DENDRITE_GOALS.items():
        assert 0 < ordinary[what] <= most
    assert whole["stack"] == 0


def test_the_stand_in_times_each_catalogue(driver, stand_in_library, capfd):
    mf.arbor.catalogue(MODELS)
    assert run_stand_in(stand_in_library, "time", REGIONS, 2, 1, *[_core.__file__] * 2) == 0
    cvs, first, second = map(float, capfd.readouterr().out.split())
    assert cvs == 22
    assert min(first, second) > 0


def test_without_a_device_the_stand_in_says_so(agree, monkeypatch):
    monkeypatch.setenv("MECHFUSE_CUDA_DRIVER", "/nowhere/libcuda.so")
    assert "there is no GPU" in agree(REGIONS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--cuda-architectures", "sm_90"], "needs --target cuda"),
        (["--target", "cuda", "--cuda-architectures", "hopper"], "not a CUDA architecture"),
    ],
)
def test_build_refuses_wrong_architectures(tmp_path, options, message):
    output = tmp_path / "pool.so"
    outcome = command("build", MODELS / "pool.mod", "--no-built-ins", "-o", output, *options)
    assert outcome.status != 0
    assert message in outcome.stderr
    assert not output.exists()
