"""CUDA's test double (tests/cuda_double/control.h), and arrays on it or on a real GPU."""

import ctypes
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import mechfuse as mf
from mechfuse import _core
from support import AXPY, ROOT, run_process

SOURCES = ROOT / "tests/cuda_double"
COMPILER = shutil.which(os.environ.get("CXX", "c++"))
LIBRARY = "libcuda_double.so"
VARIABLES = ("MECHFUSE_CUDA_DRIVER", "MECHFUSE_NVRTC")


def build(folder):
    """Makes LIBRARY in `folder`, for each of VARIABLES to name."""
    flags = ["-std=c++20", "-fPIC", f'-DCUDA_DOUBLE_CXX="{COMPILER}"']
    flags.append(f'-DCUDA_DOUBLE_DIR="{SOURCES}"')

    def compile_one(source):
        run_process(COMPILER, *flags, "-c", source, "-o", folder / f"{source.stem}.o")
        return folder / f"{source.stem}.o"

    with ThreadPoolExecutor() as pool:
        objects = pool.map(compile_one, [s for s in SOURCES.glob("*.cc") if s.stem != "user"])
        run_process(COMPILER, "-shared", *objects, "-ldl", "-o", folder / LIBRARY)


def compiled(graph, **options):
    """For one architecture, which halves the wait. Another GPU gets its code on the first call."""
    return mf.compile(graph, target="cuda", cuda_architectures="sm_90", **options)


def loaded_nvrtc():
    """The library with which mechfuse compiles now: NVIDIA's, or the double."""
    if named := os.environ.get("MECHFUSE_NVRTC"):
        return ctypes.CDLL(named)
    compiled(mf.Graph.parse(AXPY))
    mapped = Path("/proc/self/maps").read_text().split()
    return ctypes.CDLL(next(word for word in mapped if "/libnvrtc.so" in word))


def compile_cuda(source, *flags, output="CUBIN"):
    """The "CUBIN" or "PTX" that the loaded NVRTC makes of `source`."""
    nvrtc, program, size = loaded_nvrtc(), ctypes.c_void_p(), ctypes.c_size_t()
    text = source.encode()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), text, None, 0, None, None) == 0
    words = (ctypes.c_char_p * len(flags))(*map(str.encode, flags))
    assert nvrtc.nvrtcCompileProgram(program, len(words), words) == 0
    getattr(nvrtc, f"nvrtcGet{output}Size")(program, ctypes.byref(size))
    image = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{output}")(program, image)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return image.raw


class Driver:
    """What an array library would do with the driver."""

    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))
        assert self.library.cuInit(0) == 0

    def call(self, name, *arguments, device=0):
        context = ctypes.c_void_p()
        assert self.library.cuDevicePrimaryCtxRetain(ctypes.byref(context), device) == 0
        assert self.library.cuCtxPushCurrent_v2(context) == 0
        words = [ctypes.c_uint64(a) if isinstance(a, int) else a for a in arguments]
        result = getattr(self.library, name)(*words)
        assert self.library.cuCtxPopCurrent_v2(ctypes.byref(context)) == 0
        assert result == 0, name

    def new(self, name, argument, device=0):
        handle = ctypes.c_uint64()
        self.call(name, ctypes.byref(handle), argument, device=device)
        return handle.value

    def load_kernel(self, source, name, *flags):
        architecture, _ = _core.describe_gpu()
        cubin = compile_cuda(source, f"--gpu-architecture={architecture}", *flags)
        module, function = self.new("cuModuleLoadData", cubin), ctypes.c_uint64()
        self.call("cuModuleGetFunction", ctypes.byref(function), module, name.encode())
        return function.value

    def launch(self, function, grid, block, *arguments):
        """In the default stream. The arguments are addresses or other 64-bit integers."""
        words = [ctypes.c_int64(argument) for argument in arguments]
        pointers = (ctypes.c_void_p * len(words))(*map(ctypes.addressof, words))
        self.call("cuLaunchKernel", function, *grid, *block, 0, 0, pointers, None)

    def count(self, what):
        self.library.CudaDoubleCount.restype = ctypes.c_int64
        return self.library.CudaDoubleCount(what.encode())

    def fail(self, function, skipped=0, result=719):
        self.library.CudaDoubleFail(function.encode(), ctypes.c_int64(skipped), result)


class GpuArray:
    """Its values are still on their way, in a stream of its own."""

    def __init__(self, driver, values, device=0):
        self.driver = driver
        self.host = np.array(values)
        self.address = driver.new("cuMemAlloc_v2", max(self.host.nbytes, 1), device)
        self.device = device
        self.stream = driver.new("cuStreamCreate", 1, device)
        upload = (self.address, self.host.ctypes.data, self.host.nbytes, self.stream)
        driver.call("cuMemcpyHtoDAsync_v2", *upload, device=device)

    def get(self):
        values = np.empty_like(self.host)
        download = (values.ctypes.data, self.address, values.nbytes, 0)
        self.driver.call("cuMemcpyDtoHAsync_v2", *download, device=self.device)
        self.driver.call("cuStreamSynchronize", 0, device=self.device)
        return values


class InterfaceArray(GpuArray):
    def __init__(self, driver, values, device=0, **changes):
        super().__init__(driver, values, device)
        self.__cuda_array_interface__ = self.host.__array_interface__ | {
            "data": (self.address, False),
            "stream": self.stream,
            **changes,
        }


class DlpackArray(GpuArray):
    """Exports what NumPy does of a view of its address, so the structures are not our own."""

    def __init__(self, driver, values, *, versioned=True, read_only=False, interface=False):
        """With `interface` it has a `__cuda_array_interface__` too, as JAX's arrays do."""
        super().__init__(driver, values)
        self.versioned = versioned
        self.__array_interface__ = self.host.__array_interface__ | {
            "data": (self.address, read_only and versioned)  # The old DLPack cannot say so.
        }
        if interface:
            flagged = {"data": (self.address, read_only)}
            self.__cuda_array_interface__ = self.__array_interface__ | flagged

    def __dlpack_device__(self):
        return (2, 0)

    def __dlpack__(self, *, stream, **options):
        if options and not self.versioned:
            raise TypeError("unexpected keyword")
        self.driver.call("cuMemsetD8Async", self.address, 0, self.host.nbytes, self.stream)
        self.driver.call("cuStreamSynchronize", self.stream)
        # Only a wait for the consumer's stream brings the values back.
        upload = (self.address, self.host.ctypes.data, self.host.nbytes, stream)
        self.driver.call("cuMemcpyHtoDAsync_v2", *upload)
        return np.asarray(self).__dlpack__(**options)
