"""Arbor's GPU hooks against its CPU hooks, called by tests/stand_in/stand_in.cc."""

import collections
import os
import shutil
import sys
from pathlib import Path

import pytest

import mechfuse as mf
from mechfuse import _core, _schedule
from stand_in import MODELS, Hooks, live_catalogue
from support import command, output_of, run_process
from trace_checks import paired_runs

LIVE = Path(_core.__file__)
REGIONS = MODELS / "regions.cell"
KINDS = MODELS / "kinds.cell"
IONS = "ion na 1 50 10 140\nion k 1 -77 54.4 2.5\n"
FAILED = "failed with CUDA_ERROR_719: an error of the test double"
MULTIPROCESSORS = 16  # The number of this attribute in cuda.h.
MANY_JOBS = f"cvs 70\n{IONS}add tabled 0 70 1\n" + "".join(
    f"add pas {k} {k + 1} 1 e {-60 - k}\n" for k in range(70)
)


@pytest.fixture
def double_library(double_library, tmp_path):
    """A copy with a device of its own, since the last cell groups stay on it."""
    return shutil.copy(double_library, tmp_path)


@pytest.fixture
def agree(stand_in, capfd, tmp_path):
    """Gives any warnings, and the complaint. The catalogue is the last one that was made."""

    def run(model, cells=3, steps=4, catalogue=LIVE):
        if isinstance(model, str):
            (tmp_path / "model.cell").write_text(model)
            model = tmp_path / "model.cell"
        hooks = Hooks(catalogue, on_gpu=False), Hooks(catalogue, on_gpu=True)
        complaint = stand_in.compare(model, cells, steps, *hooks)
        return capfd.readouterr().err + complaint

    return run


def launches_per_step(double, agree, model, **options):
    counts = []
    for steps in (1, 2):
        before = double.count("cuLaunchKernel")
        assert agree(model, steps=steps, **options) == ""
        counts.append(double.count("cuLaunchKernel") - before)
    return (counts[1] - counts[0]) / 2  # The stand-in runs twice.


@pytest.mark.gpu("agreement", "sanitizer")
@pytest.mark.parametrize("model", [REGIONS, KINDS], ids=lambda path: path.stem)
def test_the_hooks_agree(agree, model):
    assert agree(model, cells=37, catalogue=live_catalogue(MODELS)) == ""


@pytest.mark.gpu("agreement", "sanitizer")
def test_the_hooks_agree_when_their_arguments_lie_in_memory(agree):
    assert agree(MANY_JOBS, catalogue=live_catalogue(MODELS)) == ""


@pytest.mark.parametrize("cells", [1, 150])
def test_all_groups_of_all_cells_take_two_launches(double, agree, cells):
    mf.arbor.catalogue(MODELS)
    mf.arbor.report(clear=True)
    assert launches_per_step(double, agree, REGIONS, cells=cells) == 2
    assert set(mf.arbor.report().groups) == {("hh", "pas", "tabled"), ("pas", "tabled")}


def test_many_light_cvs_get_a_launch_of_their_own(double, agree, tmp_path):
    gates = range(14)
    (tmp_path / "heavy.mod").write_text(
        "NEURON { SUFFIX heavy NONSPECIFIC_CURRENT i }\n"
        f"STATE {{ {' '.join(f's{k}' for k in gates)} }}\n"
        f"INITIAL {{ {' '.join(f's{k} = 0.1' for k in gates)} }}\n"
        "BREAKPOINT { SOLVE scheme METHOD sparse  i = 1e-4*s3*v }\n"
        "KINETIC scheme {\n"
        + "".join(f"~ s{k} <-> s{(k + 1) % 14} (exp(v/{50 + k}), {k + 1})\n" for k in gates)
        + "}"
    )
    mf.arbor.catalogue(tmp_path)
    double.library.CudaDoubleSetAttribute(MULTIPROCESSORS, 1)
    model = f"cvs 51\n{IONS}add heavy 0 1 1\nadd hh 1 51 1"
    assert launches_per_step(double, agree, model, cells=2) == 2
    assert launches_per_step(double, agree, model, cells=10) == 3


def test_more_jobs_than_fit_the_arguments_still_take_two_launches(double, agree):
    mf.arbor.catalogue(MODELS)
    assert launches_per_step(double, agree, MANY_JOBS) == 2


def test_what_is_not_fused_never_shares_a_cv_in_one_launch(double, agree):
    mf.arbor.catalogue(MODELS)
    assert (
        launches_per_step(double, agree, f"cvs 2\n{IONS}add hh 0 2 1\nstranger\nadd hh 1 2 1") == 4
    )


def test_users_of_ions_are_not_moved_past_a_mechanism_of_another_catalogue(double, agree):
    mf.arbor.catalogue(MODELS)
    assert launches_per_step(double, agree, f"cvs 2\n{IONS}add hh 0 1 1\nadd hh 1 2 1") == 2
    assert (
        launches_per_step(double, agree, f"cvs 2\n{IONS}add hh 0 1 1\nstranger\nadd hh 1 2 1") == 4
    )


@pytest.mark.gpu
def test_a_failing_instance_ends_the_run_with_its_line(agree, tmp_path):
    endless = """NEURON { SUFFIX endless NONSPECIFIC_CURRENT i }
ASSIGNED { v i }
BREAKPOINT {
    while (v > 20) { i = i + 1 }
}
"""
    (tmp_path / "endless.mod").write_text(endless)
    live_catalogue(tmp_path / "endless.mod")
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
    for skipped in range(0, calls, 1 + calls // 13):
        double.fail(function, skipped)
        complaint = agree(REGIONS, steps=1)
        ours += complaint.startswith("mechfuse: ") and f"{function} {FAILED}" in complaint
        # Only a release has nobody to tell.
        assert function in complaint or (function, complaint) == ("cuCtxPushCurrent_v2", "")
    double.fail("none")
    assert ours > 0
    assert agree(REGIONS, steps=1) == ""


def test_device_memory_goes_with_its_cell_group(double, agree):
    """A cell group is freed only once its addresses are used again, so the last ones stay."""
    mf.arbor.catalogue(MODELS)
    held = []
    for _ in range(16):
        assert agree(REGIONS, steps=1) == ""
        held.append(double.count("cuMemAlloc_v2") - double.count("cuMemFree_v2"))
    per_cell_group = held[0]
    assert per_cell_group > 0
    # One allocation that outlived its cell group would leave a remainder.
    assert [count % per_cell_group for count in held] == [0] * len(held)
    assert max(held) <= 4 * per_cell_group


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


def on_gpu(summary):
    """The runs and amounts of the kernels, without those of the stand-in's CPU."""
    rows = [row for row in summary.kernels if row.detail == "GPU"]
    return {row.name: (row.runs, row.amount) for row in rows}


def gpu_runs(file):
    return [run for run in paired_runs(file) if run.track.startswith("GPU stream")]


def test_each_launch_is_a_run_on_the_stream_with_a_range(
    double, double_library, agree, tmp_path, monkeypatch
):
    monkeypatch.setenv("MECHFUSE_NVTX", str(double_library))
    mf.arbor.catalogue(MODELS)
    with mf.trace(tmp_path / "run.json") as trace:
        assert agree(KINDS) == ""
    runs = gpu_runs(tmp_path / "run.json")
    assert len(runs) == double.count("cuLaunchKernel")
    for name, count in collections.Counter(run.name for run in runs).items():
        assert double.count(f"range {name}") == count
    assert double.count("open ranges") == 0
    # The CPU's hooks did the same work.
    on_cpu = {row.name: (row.runs, row.amount) for row in trace.summary.kernels if not row.detail}
    for name in ["init plastic", "events expsyn", "post-event plastic", "ions pool", "currents gj"]:
        assert on_gpu(trace.summary)[name] == on_cpu[name]
    assert "events expsyn (GPU)" in str(trace.summary)


def test_a_long_trace_seldom_waits_and_keeps_few_events(double, stand_in, tmp_path):
    mf.arbor.catalogue(MODELS)
    with mf.trace(tmp_path / "run.json") as trace:
        stand_in.seconds_per_step(REGIONS, 1, 250, LIVE)
    steps = 5 * (1 + 250)
    names = [f"{hook} hh, pas, tabled" for hook in ("currents", "states")]
    # On four of the CVs there is only pas, which has no state.
    assert [on_gpu(trace.summary)[name] for name in names] == [(steps, n * steps) for n in (11, 7)]
    members = {row.members for row in trace.summary.kernels if row.name in names}
    assert members == {("hh", "pas", "tabled")}
    assert len(gpu_runs(tmp_path / "run.json")) == double.count("cuLaunchKernel")
    assert double.count("cuEventSynchronize") == 2
    assert double.count("cuEventCreate") < 2 * 2100
    arrows = sorted(edge[2] for edge in trace.summary.edges)
    assert arrows[-2:] == [steps - 1, steps]


def test_without_a_trace_no_launch_is_timed(double, agree):
    mf.arbor.catalogue(MODELS)
    assert agree(REGIONS) == ""
    assert double.count("cuEventCreate") == double.count("cuEventRecord") == 0


def test_a_failure_to_time_a_launch_is_reported(double, agree, tmp_path, capfd):
    mf.arbor.catalogue(MODELS)
    with mf.trace(tmp_path / "run.json"):
        for skipped in (2, 3):
            double.fail("cuEventRecord", skipped)
            assert f"cuEventRecord {FAILED}" in agree(REGIONS)
        double.fail("cuLaunchKernel", 1)
        assert f"cuLaunchKernel {FAILED}" in agree(REGIONS)
    assert len(gpu_runs(tmp_path / "run.json")) == 3
    with mf.trace(tmp_path / "run.json"):
        assert agree(REGIONS) == ""
        double.fail("cuEventSynchronize")
    assert "lacks the last runs on a GPU: the CUDA driver's cuEventS" in capfd.readouterr().err
    assert gpu_runs(tmp_path / "run.json") == []


def traced_by_setting(stand_in, folder, prelude, catalogue, model):
    """The GPU's kernels in another process, whose trace is written as it exits."""
    script = (
        f"{prelude}; import pathlib, sys; from stand_in import Hooks, StandIn;"
        "folder, model, library = map(pathlib.Path, sys.argv[1:]);"
        "hooks = Hooks(library, False), Hooks(library, True);"
        "sys.exit(StandIn(folder).compare(model, 1, 3, *hooks) or 0)"
    )
    file = folder / "setting.json"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "MECHFUSE_TRACE": file}
    run_process(sys.executable, "-c", script, stand_in.folder, model, catalogue, env=environment)
    return collections.Counter(run.name for run in gpu_runs(file))


def test_the_last_runs_are_fetched_before_cuda_shuts_down(double, stand_in, tmp_path):
    prelude = f"import mechfuse as mf; mf.arbor.catalogue({str(MODELS)!r})"
    runs = traced_by_setting(stand_in, tmp_path, prelude, LIVE, REGIONS)
    assert runs["states hh, pas, tabled"] == 2 * 3


def tuned(target, **parameters):
    return _schedule.made_for(parameters, {"target": target})


def test_a_live_catalogue_follows_a_schedule_and_notices_its_target(double, agree):
    schedule = tuned("cpu", block_size_x=32, tiling_factor=3)
    mf.arbor.catalogue(MODELS / "pool.mod", schedule=schedule)
    model = "cvs 5\nion ca 2 130 5e-5 2\nadd pas 0 2 1\nadd pas 2 5 1 e -60\n"
    assert "another target (cpu, and Arbor runs it on cuda)" in agree(model, cells=40, steps=1)
    # Two runs of one launch for currents: 80 and 120 CVs, at 96 for each block.
    assert (double.count("block 32"), double.count("blocks")) == (2, 2 * 3)
    assert agree(model, cells=40, steps=1) == ""


def test_a_cap_on_fusion_reaches_the_kernels(double, agree, tmp_path, monkeypatch):
    monkeypatch.setenv("MECHFUSE_CACHE_DIR", str(tmp_path))
    cubins = []
    for cap in (0, 1000, 1):
        mf.arbor.catalogue(schedule=mf.Schedule(max_operations=cap))
        assert agree("cvs 2\nadd pas 0 2 1\nadd pas 0 2 1 e -60", steps=1) == ""
        cubins.append(set(tmp_path.rglob("*.cubin")))
    assert cubins[0] == cubins[1] < cubins[2]


def test_a_schedule_for_a_gpu_is_noticed_unless_arbor_has_one(monkeypatch):
    arbor = pytest.importorskip("arbor")
    monkeypatch.setattr(arbor, "config", lambda: {"gpu": "cuda"})
    mf.arbor.catalogue(schedule=tuned("cuda"))
    monkeypatch.setattr(arbor, "config", lambda: {"gpu": None})
    with pytest.warns(RuntimeWarning, match=r"another target \(cuda, and this is cpu\)"):
        mf.arbor.catalogue(schedule=tuned("cuda"))


def build(folder, architecture):
    files = [MODELS / f"{name}.mod" for name in ["plastic", "pool", "releaser", "tabled"]]
    target = ["--target", "cuda", "--cuda-architectures", architecture]
    tuned("cuda", block_size_x=64, tiling_factor=2).save(folder / "schedule")
    target += ["--schedule", folder / "schedule"]
    output = folder / "catalogue.so"
    output_of("build", *files, "--no-built-ins", "--group", "pool,tabled", *target, "-o", output)
    return output


def test_a_built_catalogue_needs_only_the_driver(double, agree, stand_in, tmp_path, monkeypatch):
    built = build(tmp_path, "compute_80")
    model = f"cvs 3\n{IONS}ion ca 2 130 5e-5 2\nadd pool 0 2 1\nadd tabled 1 3 1\n"
    monkeypatch.setenv("MECHFUSE_NVRTC", "/nowhere")
    # The stand-in runs the CPU's hooks too.
    (warning,) = agree(model, catalogue=built).splitlines()
    assert "another target (cuda, and Arbor runs it on cpu)" in warning
    points = "add plastic 0 3 2\nadd releaser 0 2 2"
    assert agree(model + points, cells=37, catalogue=built) == ""
    before = double.count("block 64")
    with mf.trace(tmp_path / "run.json") as trace:
        assert launches_per_step(double, agree, model, catalogue=built) == 3
    assert on_gpu(trace.summary)["states pool, tabled"] == (6, 6 * 9)
    assert double.count("block 64") - before >= 6 * 3
    runs = traced_by_setting(stand_in, tmp_path, "pass", built, tmp_path / "model.cell")
    assert runs["states pool, tabled"] == 2 * 3

    double.library.CudaDoubleSetAttribute(75, 7)  # The major version.
    assert "--cuda-architectures sm_70" in agree(model, catalogue=built)


def test_nvidias_compiler_takes_every_kind_of_kernel(tmp_path):
    built = build(tmp_path, "sm_90").read_bytes()
    for kernel in ["init", "multiply", "event", "post_event", "write_ions", "states_far"]:
        assert f".nv.info.{kernel}\0".encode() in built


@pytest.mark.gpu
def test_a_built_catalogue_agrees(agree, tmp_path):
    built = build(tmp_path, _core.describe_gpu()[0])
    model = f"cvs 3\n{IONS}ion ca 2 130 5e-5 2\nadd pool 0 2 1\nadd tabled 1 3 1\n"
    (warning,) = agree(model + "add plastic 0 3 2", cells=37, catalogue=built).splitlines()
    assert "another target" in warning


def test_a_mechanism_spans_regions_with_values_of_their_own(double, agree):
    mf.arbor.catalogue()
    mf.arbor.report(clear=True)
    model = f"cvs 9\n{IONS}add hh 0 2 1 gnabar 0.2\nalso 5 8 gnabar 0.01\nadd pas 0 9 1\n"
    assert agree(model, cells=1) == ""
    # Once for the CPU's hooks, and once for the GPU's.
    assert mf.arbor.report().groups == {("hh", "pas"): 2 * 5}
    assert "all regions share it" in agree(model.replace("0 9 1", "0 4 1 e -60\nalso 4 9 e -70"))
    assert "model.cell:5: not a line" in agree(model.replace("also 5", "also 1"))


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
