"""Exported kernels and tuning for CUDA, with the driver's double under Kernel Tuner."""

import ctypes
import types
from pathlib import Path

import kernel_tuner
import numpy as np
import pytest
from kernel_tuner.backends.backend import GPUBackend
from kernel_tuner.observers import BenchmarkObserver

import cuda_double
import mechfuse as mf
from support import AXPY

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


def cubin_of(nvrtc, source, flags):
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    assert (
        nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), None, 0, None, None) == 0
    )
    words = [flag.encode() for flag in [*flags, "--gpu-architecture=sm_90"]]
    assert (
        nvrtc.nvrtcCompileProgram(program, len(words), (ctypes.c_char_p * len(words))(*words)) == 0
    )
    nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size))
    cubin = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetCUBIN(program, cubin)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return cubin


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
            cubin = cubin_of(double.library, instance.kernel_string, self.flags)
            module, function = double.new("cuModuleLoadData", cubin), ctypes.c_uint64()
            double.call(
                "cuModuleGetFunction", ctypes.byref(function), module, instance.name.encode()
            )
            return function.value

        def run_kernel(self, function, arguments, threads, grid, stream=None):
            shapes.add((threads, grid))
            for array in arguments:
                if isinstance(array, cuda_double.GpuArray):
                    double.call("cuStreamSynchronize", array.stream)
            words = [ctypes.c_int64(getattr(one, "address", one)) for one in arguments]
            pointers = (ctypes.c_void_p * len(words))(*map(ctypes.addressof, words))
            double.call("cuLaunchKernel", function, *grid, *threads, 0, 0, pointers, None)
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
    mf.compile(mf.Graph.parse(AXPY), target="cuda", cuda_architectures="sm_80")  # Loads NVRTC.
    library = next(
        one for one in Path("/proc/self/maps").read_text().split() if "/libnvrtc.so" in one
    )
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
    assert b"map_0" in cubin_of(ctypes.CDLL(library), source, keywords["compiler_options"]).raw


def test_a_range_that_data_decide_is_not_exported():
    text = "mechfuse 1\narray x: f64[9]\nscalar n: i64\nmap i in 0:n { x[i] = 1.0 }\n"
    with pytest.raises(mf.UnsupportedError, match="depends on data"):
        mf.export_kernels(mf.Graph.parse(text), x=np.zeros(9), n=4)


def tune_for_cuda():
    lists = {"block_size_x": [32], "tiling_factor": [2]}
    tuning = mf.tune(mf.Graph.parse(AXPY), {"n": 200}, target="cuda", parameters=lists)
    assert [row["status"] for row in tuning.candidates] == ["verified"] * 2
    assert 0 < tuning.time <= tuning.default_time
    return tuning


def test_the_cuda_back_end_times_the_candidates(launched):
    tuning = tune_for_cuda()
    assert [row["time"] for row in tuning.candidates] == [1, 1]
    assert launched == {((128, 1, 1), (2, 1, 1)), ((32, 1, 1), (4, 1, 1))}
    assert mf.auto_optimize(mf.Graph.parse(AXPY), schedule=tuning.schedule).target == "cuda"


@pytest.mark.usefixtures("driver")
def test_tuning_for_cuda_with_whatever_is_installed():
    assert "machine sm_" in str(tune_for_cuda().schedule)
