"""Tuning for CUDA, and exported kernels under Kernel Tuner."""

import copy
import dataclasses
import types

import kernel_tuner
import numpy as np
import pytest
from kernel_tuner.backends.backend import GPUBackend
from kernel_tuner.observers import BenchmarkObserver

import cuda_double
import mechfuse as mf
from mechfuse import _tuning
from stand_in import MODELS
from support import AXPY, EXAMPLES, LEAK

BOXES = """mechfuse 1
symbol n, m
array x: f32[3, m, n] strides [m*(n + 1), n + 1, 1]
array at: i32[n]
array y: f64[3, m, n]
scalar a: f64
map k in 0:3, j in 1:m, i in 2:n { y[k, j, i] = a*f64(x[k, j, at[i]]) + f64(i) }
"""


class OneMillisecond(BenchmarkObserver):
    def get_results(self):
        return {"time": 1.0, "times": [1.0]}


@pytest.fixture
def launched(double, monkeypatch):
    """Makes the double Kernel Tuner's CUDA back end. Gives the blocks and grids of launches."""
    shapes = set()

    class Backend(GPUBackend):
        name, max_threads, units = "double", 1024, types.MappingProxyType({})

        def __init__(self, compiler_options, **_):
            self.observers, self.env = [OneMillisecond()], {}
            self.flags = compiler_options

        def ready_argument_list(self, arguments):
            return [cuda_double.GpuArray(double, a) if a.ndim else a for a in arguments]

        def compile(self, instance):
            return double.load_kernel(instance.kernel_string, instance.name, *self.flags)

        def run_kernel(self, function, arguments, threads, grid, stream=None):
            shapes.add((threads, grid))
            for array in arguments:
                if isinstance(array, cuda_double.GpuArray):
                    double.call("cuStreamSynchronize", array.stream)
            words = [getattr(one, "address", one) for one in arguments]
            double.launch(function, grid, threads, *words)
            double.call("cuStreamSynchronize", 0)

        def memcpy_dtoh(self, host, device):
            host[...] = device.get()

        def memcpy_htod(self, device, host):
            double.call("cuMemcpyHtoDAsync_v2", device.address, host.ctypes.data, host.nbytes, 0)

        def nothing(self, *_):
            return True

        start_event = stop_event = kernel_finished = synchronize = memset = nothing
        copy_constant_memory_args = copy_shared_memory_args = copy_texture_memory_args = nothing

    monkeypatch.setattr(kernel_tuner.core, "_select_default_cuda_backend", lambda: Backend)
    return shapes


@pytest.fixture
def boxes():
    """An exported kernel, and what the interpreter leaves in y."""
    graph = mf.Graph.parse(BOXES)
    arguments = graph.allocate(n=202, m=5)
    arguments["x"][...] = np.random.default_rng(0).random(arguments["x"].shape)
    arguments["at"][...] = np.arange(202)[::-1]
    arguments["a"][...] = 3
    (keywords,) = mf.export_kernels(graph, **arguments).values()
    graph.interpret(**arguments)
    return keywords, arguments["y"]


@pytest.mark.filterwarnings("error::UserWarning")
def test_kernel_tuner_runs_an_exported_kernel(launched, boxes):
    keywords, y = boxes
    keywords["tune_params"] = {"block_size_x": [64], "tiling_factor": [1, 2]}
    answer = [y.ravel() if one.size == y.size else None for one in keywords["arguments"]]
    assert sum(one is not None for one in answer) == 1
    results, _ = kernel_tuner.tune_kernel(**keywords, answer=answer, iterations=1, quiet=True)
    assert [row["time"] for row in results] == [1, 1]
    assert launched == {((64, 1, 1), (4, 4, 3)), ((64, 1, 1), (2, 4, 3))}


def test_nvrtc_compiles_what_kernel_tuner_makes_of_an_export(boxes):
    keywords, _ = boxes
    values = {"block_size_x": 1024, "tiling_factor": 8}
    _, source = kernel_tuner.util.prepare_kernel_string(
        keywords["kernel_name"],
        keywords["kernel_source"],
        values,
        (1, 4, 3),
        (1024, 1, 1),
        kernel_tuner.util.default_block_size_names,
        "CUDA",
        None,
    )
    flags = ["--gpu-architecture=sm_90", *keywords["compiler_options"]]
    assert b"map_0" in cuda_double.compile_cuda(source, *flags)


def test_a_range_that_data_decide_is_not_exported():
    text = "mechfuse 1\narray x: f64[9]\nscalar n: i64\nmap i in 0:n { x[i] = 1.0 }\n"
    with pytest.raises(mf.UnsupportedError, match="depends on data"):
        mf.export_kernels(mf.Graph.parse(text), x=np.zeros(9), n=4)


@pytest.mark.gpu("tuning", emulated=False)
def test_kernel_tuners_own_cuda_back_end_runs_an_export(boxes):
    keywords, y = boxes
    keywords["tune_params"] = {"block_size_x": [64], "tiling_factor": [1, 2]}
    answer = [y.ravel() if one.size == y.size else None for one in keywords["arguments"]]
    results, _ = kernel_tuner.tune_kernel(**keywords, answer=answer, quiet=True)
    assert [row["time"] > 0 for row in results] == [True, True]


def tune(source, arguments, blocks=(64,), tiles=(3,), **options):
    lists = {"block_size_x": blocks, "tiling_factor": tiles}
    return mf.tune(source, arguments, target="cuda", parameters=lists, progress=False, **options)


def require_verified(tuning, count, record_property, work):
    assert [row["status"] for row in tuning.candidates] == ["verified"] * count
    assert 0 < tuning.time <= tuning.default_time
    assert "machine sm_" in str(tuning.schedule)
    row = {"Work": work, "Default": 1e3 * tuning.default_time, "Tuned": 1e3 * tuning.time}
    row |= {name: tuning.schedule.parameters[name] for name in ["block_size_x", "tiling_factor"]}
    record_property("figure", {"table": "Tuning, us by the host's clock", "row": row})


@pytest.mark.gpu("tuning")
def test_tunes_a_program(on_gpu, record_property):
    graph = mf.Graph.parse(AXPY)
    tuning = tune(graph, {"n": 4_000_000 if on_gpu else 200}, [64, 256, 1024], [1, 4])
    require_verified(tuning, 7, record_property, "axpy")
    assert mf.auto_optimize(graph, schedule=tuning.schedule).target == "cuda"


@pytest.mark.gpu("tuning")
def test_tunes_a_catalogue(on_gpu, record_property):
    mechanisms = mf.load(*(EXAMPLES / f"{name}.mod" for name in ["leak", "potassium", "sodium"]))
    tuning = tune(mechanisms, {} if on_gpu else {"n": 200}, [64, 256], [2], stand_alone=False)
    require_verified(tuning, 3, record_property, "Arbor's hooks")


def test_a_program_is_timed_in_its_launchers_shapes(launched, double, tmp_path, monkeypatch):
    """Kernel Tuner has a CUDA back end here. Its blocks would be 64 by 1, and 128 by 1."""
    monkeypatch.setenv("MECHFUSE_CACHE_DIR", str(tmp_path))
    text = "mechfuse 1; symbol n; array a: f64[n, n]; map i in 0:n, j in 0:n { a[i, j] += 1 }"
    tune(mf.Graph.parse(text), {"n": 64}, tiles=[1])
    assert launched == set()
    assert double.count("block 32") == double.count("cuLaunchKernel") > 0
    assert len(list(tmp_path.rglob("*.cubin"))) == 2  # One for each candidate, for this GPU only.


def test_a_catalogue_is_timed_in_arbors_own_launches(double, tmp_path):
    mechanisms = mf.load(MODELS / "tabled.mod", LEAK)
    mf.arbor.report(clear=True)
    with mf.trace(tmp_path / "run.json") as trace:
        tuning = tune(mechanisms, {"n": 200, "leak.g": 0.01}, stand_alone=False)
    assert [row["status"] for row in tuning.candidates] == ["verified"] * 2
    on_gpu = {row.name for row in trace.summary.kernels if row.detail == "GPU"}
    assert {"currents leak, tabled", "states leak, tabled"} <= on_gpu
    assert double.count("block 64") > 0
    # The default's blocks shrink for so few CVs, and set-ups have 128 threads.
    blocks = sum(double.count(f"block {threads}") for threads in (32, 64, 128))
    assert blocks == double.count("cuLaunchKernel")
    assert mf.arbor.report().groups == {}


def test_a_catalogues_trial_computes_what_the_graph_does(double):
    mechanisms = mf.load(EXAMPLES / "potassium.mod", LEAK)
    given = {"n": 37, "leak.g": np.linspace(0, 0.01, 37), "celsius": 30.0, "ek": -90.0}
    work = _tuning.workload.of_mechanisms(mechanisms, given, False, "cuda")
    bench = _tuning.HookBench(work, "cuda", "fast", None, 1e-9)
    ours = bench.results_of(bench.build({}))
    theirs = work.results_of(_tuning.workload.compile_reference(work.graph))
    # Arbor's currents are in A/m2, and the graph's in mA/cm2.
    for name, factor in [("potassium.n", 1), ("ik", 10), ("i", 10)]:
        np.testing.assert_allclose(ours[name], factor * theirs[name], rtol=1e-9)


def test_a_wrong_kernel_of_a_catalogue_cannot_win(double, monkeypatch):
    build, wrong = (
        _tuning.HookBench.build,
        mf.Mechanism.parse(LEAK.read_text().replace("(v - e)", "(v + e)")),
    )

    def faulty(bench, parameters):
        if parameters["block_size_x"] == 64:
            bench = copy.copy(bench)
            bench.workload = dataclasses.replace(bench.workload, mechanisms=[wrong._handle])
        return build(bench, parameters)

    monkeypatch.setattr(_tuning.HookBench, "build", faulty)
    tuning = tune(mf.load(LEAK), {"n": 9}, stand_alone=False)
    assert [row["status"] for row in tuning.candidates] == ["verified", "wrong"]


def test_by_default_the_cells_fill_the_gpu(double):
    double.library.CudaDoubleSetAttribute(16, 3)  # The multiprocessors.
    assert (
        _tuning.workload.of_mechanisms(mf.load(LEAK), {}, True, "cuda").arguments["n"] == 3 * 2048
    )
