"""What compiling for CUDA asks of NVRTC and of the driver, in their various releases."""

import os
import re
import sys

import numpy as np
import pytest

import cuda_double
import mechfuse as mf
from support import AXPY, run_process

COMPILE_AXPY = f"""import mechfuse as mf
mf.compile(mf.Graph.parse({AXPY!r}), target="cuda", cuda_architectures="sm_90")
"""

# An NVRTC of some release: the double under another version, which logs the options that it gets.
OTHER_NVRTC = """#include <cstdio>
#include <dlfcn.h>
extern "C" int nvrtcVersion(int* major, int* minor) {{ *major = {0}; *minor = {1}; return 0; }}
extern "C" int nvrtcCompileProgram(void* program, int count, const char* const* options) {{
  for (int k = 0; k < count; ++k) std::printf("{0}.{1} %s\\n", options[k]);
  void* const next = dlsym(dlopen("{2}", RTLD_NOW), "nvrtcCompileProgram");
  return reinterpret_cast<decltype(&nvrtcCompileProgram)>(next)(program, count, options);
}}
"""


def shared_library(source, path, *others):
    path.parent.mkdir(parents=True, exist_ok=True)
    flags = ["-shared", "-fPIC", "-Wl,--no-as-needed", *others, "-xc++", "-", "-ldl"]
    run_process(cuda_double.COMPILER, *flags, "-o", path, input=source)
    return path


def other_nvrtc(double_library, path, major, minor):
    return shared_library(OTHER_NVRTC.format(major, minor, double_library), path, double_library)


def compile_afresh(tmp_path, **settings):
    environment = os.environ | {"MECHFUSE_CACHE_DIR": str(tmp_path / "cache")} | settings
    return run_process(sys.executable, "-c", COMPILE_AXPY, env=environment)


def test_compiling_does_not_initialise_cuda(tmp_path):
    """Else a script could fork its workers only when the cache is warm. This is NVIDIA's NVRTC."""
    source = (
        '#include <cstdio>\nextern "C" int cuInit(unsigned) { std::puts("cuInit"); return 100; }'
    )
    shared_library(source, tmp_path / "libcuda.so.1")
    assert compile_afresh(tmp_path, LD_LIBRARY_PATH=str(tmp_path)) == ""


def test_asking_for_the_drivers_release_does_not_initialise_it(double, tmp_path):
    script = f"{COMPILE_AXPY}import ctypes, os\n"
    script += "double = ctypes.CDLL(os.environ['MECHFUSE_CUDA_DRIVER'])\n"
    script += "print(double.CudaDoubleCount(b'cuDriverGetVersion'), double.CudaDoubleCount(b'any'))"
    environment = os.environ | {"MECHFUSE_NVRTC": ""}
    assert run_process(sys.executable, "-c", script, env=environment).split() == ["1", "1"]


@pytest.mark.parametrize(("release", "knows"), [((12, 8), False), ((12, 9), True)])
def test_only_an_nvrtc_with_a_cache_is_told_not_to_use_it(double_library, tmp_path, release, knows):
    nvrtc = other_nvrtc(double_library, tmp_path / "libnvrtc.so", *release)
    assert ("--no-cache" in compile_afresh(tmp_path, MECHFUSE_NVRTC=str(nvrtc))) == knows


def test_an_nvrtc_that_is_too_new_for_the_driver_is_passed_over(double, double_library, tmp_path):
    other_nvrtc(double_library, tmp_path / "lib64/libnvrtc.so", 14, 0)
    other_nvrtc(double_library, tmp_path / "lib/libnvrtc.so", 13, 7)
    settings = {"CUDA_HOME": str(tmp_path), "MECHFUSE_NVRTC": ""}
    assert compile_afresh(tmp_path, **settings).startswith("13.7 ")
    # With no driver, the code is for another machine.
    assert compile_afresh(tmp_path, **settings, MECHFUSE_CUDA_DRIVER="/none").startswith("14.0 ")


def sum_of_arrays(count):
    """A kernel with `count` + 3 parameters: also two limits and y."""
    arrays = "".join(f"array x{k}: f64[3] = 1.0\n" for k in range(count))
    sums = "".join(f"y[i] += x{k}[i];" for k in range(count))
    return mf.Graph.parse(
        f"mechfuse 1\narray y: f64[3]\n{arrays}map i in 0:3 {{ {sums} }}", "sum.sdfg"
    )


@pytest.mark.gpu
def test_a_kernel_takes_more_than_4096_bytes_of_parameters():
    graph = sum_of_arrays(510)
    arguments = graph.allocate()
    cuda_double.compiled(graph)(**arguments)
    np.testing.assert_array_equal(arguments["y"], 510)


def test_cuda_before_12_1_refuses_such_a_kernel_at_its_line(
    double, double_library, tmp_path, monkeypatch
):
    small, large = sum_of_arrays(509), sum_of_arrays(510)
    refusal = r"(?s)sum\.sdfg:513.* need CUDA 12\.1 and sm_70 or later, but "
    with pytest.raises(mf.LimitError, match=refusal + ".*the GPU is sm_60"):
        mf.compile(large, target="cuda", cuda_architectures="sm_60")
    double.library.CudaDoubleSetRelease(12000)
    with pytest.raises(mf.LimitError, match=refusal + r"the driver is of CUDA 12\.0"):
        cuda_double.compiled(large)(**large.allocate())
    monkeypatch.setenv(
        "MECHFUSE_NVRTC", str(other_nvrtc(double_library, tmp_path / "old.so", 12, 0))
    )
    with pytest.raises(mf.LimitError, match=refusal + r"NVRTC is of CUDA 12\.0"):
        cuda_double.compiled(large)
    arguments = small.allocate()
    cuda_double.compiled(small)(**arguments)
    np.testing.assert_array_equal(arguments["y"], 509)


def count_float64_instructions(graph):
    source = cuda_double.compiled(graph).source
    flags = re.search("// Compile with (.*)", source)[1].split()
    ptx = cuda_double.compile_cuda(source, "--gpu-architecture=compute_90", *flags, output="PTX")
    assert b".f32" in ptx
    return len(re.findall(rb"(?m)^\s*[a-z][\w.]*\.f64", ptx))


def test_float32_functions_take_no_float64_instruction():
    calls = "exp(x[i]) + expm1(x[i]) + exprelr(x[i]) + log(x[i]) + pow(x[i], x[i]) + tanh(x[i])"
    text = f"mechfuse 1; symbol n; array x: f32[n]; map i in 0:n {{ x[i] = {calls} + sqrt(x[i]) }}"
    assert count_float64_instructions(mf.Graph.parse(text)) == 0
