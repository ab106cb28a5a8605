"""Published mechanisms as CUDA: emulated under AddressSanitizer, and through NVIDIA's compilers.

These take a sample, unless MECHFUSE_CUDA_CORPUS is "all".
"""

import ctypes
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mechfuse as mf
from kit.machine import address_sanitizer_settings
from support import ROOT, output_of, run_process

pytestmark = pytest.mark.filterwarnings("ignore::mechfuse.MechanismWarning")

EVERYTHING = os.environ.get("MECHFUSE_CUDA_CORPUS") == "all"
SAMPLED_FOLDERS = ["arbor/default", "neuron/mainen1996"]
SAMPLED_REGIONS = [("hay2011_l5pc", "soma"), ("allen_488683425", "soma")]
# A kinetic scheme's matrix does not fit in registers. The most bytes that a region with one
# may spill, by cell, with room for other releases of ptxas.
KINETIC_SPILLS = {"allen_488683425": 1024, "masoli2015_purkinje": 12_000}


@pytest.fixture(scope="module")
def nvcc():
    if not shutil.which("nvcc"):
        pytest.skip("the CUDA Toolkit's nvcc is not on the PATH")
    return Path(shutil.which("nvcc")).resolve()


@pytest.mark.gpu
@pytest.mark.parametrize("folder", ["."] if EVERYTHING else SAMPLED_FOLDERS)
def test_the_corpus_agrees_with_the_interpreter(data, on_gpu, folder):
    files = sorted((data / "corpus" / folder).rglob("*.mod"))
    environment = os.environ | ({} if on_gpu else address_sanitizer_settings())
    script = ROOT / "tests/python/cuda_corpus.py"
    summary = run_process(sys.executable, script, *files, env=environment).splitlines()[-1]
    print(summary)
    assert summary.startswith(f"{len(files)} files agree")


def regions_of(data):
    """Each distinct set of files once, with the bytes that it may spill."""
    regions = {}
    for name, cell in json.loads((data / "corpus/cells.json").read_text())["cells"].items():
        for part, region in cell["regions"].items():
            files = sorted(data / "corpus" / cell["files"][each] for each in region["mechanisms"])
            kinetic = any(re.search(rb"(?m)^\s*KINETIC\b", file.read_bytes()) for file in files)
            if EVERYTHING or (name, part) in SAMPLED_REGIONS:
                allowed = KINETIC_SPILLS[name] if kinetic else 0
                regions.setdefault((*files, cell["dialect"]), (f"{name}.{part}", allowed))
    return {
        label: (mf.load(files, semantics=dialect), allowed)
        for (*files, dialect), (label, allowed) in regions.items()
    }


def log_of_nvrtc(nvcc, source, flags):
    library = nvcc.parents[1] / "lib64/libnvrtc.so"
    nvrtc = ctypes.CDLL(str(library) if library.exists() else library.name)
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    text = source.read_bytes()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), text, None, 0, None, None) == 0
    # NVRTC's own cache would answer without a report.
    words = [flag.encode() for flag in [*flags, "--no-cache"]]
    result = nvrtc.nvrtcCompileProgram(program, len(words), (ctypes.c_char_p * len(words))(*words))
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert result == 0, log.value
    return log.value.decode()


def log_of_nvcc(nvcc, source, flags):
    command = [nvcc, *flags, "-cubin", source, "-o", source.with_suffix(".cubin")]
    return subprocess.run(command, capture_output=True, text=True, check=True).stderr


def resources(log_of, nvcc, graph, architecture, folder):
    """What ptxas reports: the most registers of a kernel, and all bytes that are spilled."""
    (folder / "graph.sdfg").write_text(str(graph))
    text = output_of("opt", folder / "graph.sdfg", "--emit", "source")
    (folder / "graph.cu").write_text(text)
    flags = re.search("// Compile with (.*)", text)[1].split()
    flags += [f"--gpu-architecture={architecture}", "--ptxas-options=-v"]
    log = log_of(nvcc, folder / "graph.cu", flags)
    registers = [int(count) for count in re.findall(r"Used (\d+) registers", log)]
    spills = [int(count) for count in re.findall(r"(\d+) bytes spill stores", log)]
    assert len(spills) >= len(registers) == text.count("__global__")
    return max(registers), sum(spills)


def estimated_registers(graph):
    return max(map(int, re.findall(r"applied: fuse .*about (\d+) registers", str(graph.report))))


@pytest.mark.parametrize("log_of", [log_of_nvrtc, log_of_nvcc])
def test_only_kinetic_regions_spill_and_within_a_limit(data, nvcc, log_of, tmp_path):
    known = run_process(nvcc, "--list-gpu-code").split()
    architectures = ["sm_80", "sm_90", max(known, key=lambda name: int(name[3:]))]
    regions = regions_of(data)
    assert regions
    spilled = {}
    for label, (mechanisms, allowed) in regions.items():
        for stand_alone in [False, True] if EVERYTHING else [True]:
            best = mf.auto_optimize(mf.lower(mechanisms, stand_alone=stand_alone), target="cuda")
            for architecture in architectures:
                registers, spills = resources(log_of, nvcc, best, architecture, tmp_path)
                form = "blocked" if stand_alone else f"estimate {estimated_registers(best)},"
                print(label, architecture, form, registers, "registers", spills, "bytes spilled")
                if spills > allowed:
                    spilled[label, stand_alone, architecture] = spills
    assert spilled == {}


@pytest.mark.parametrize("values", [1, 4, 8, 16, 32])
def test_the_policy_estimates_registers_as_ptxas_counts_them(nvcc, values, tmp_path):
    """Each of the values must wait in a register until all have been summed."""
    names = [f"x{k}" for k in range(values)]
    text = "mechfuse 1; symbol n; array a: f64[n]; array s: f64[n];"
    text += "".join(f"transient {x}: f64[n];" for x in names) + "map i in 0:n {"
    text += "".join(f"{x}[i] = exp(a[i] + {k}); s[i] += {x}[i];" for k, x in enumerate(names))
    text += "}; map i in 0:n {" + "".join(f"s[i] = s[i]*{x}[i];" for x in names) + "}"
    best = mf.auto_optimize(mf.Graph.parse(text), target="cuda")
    assert best.report.to_dict()["after"]["launches"] == 1
    registers, _ = resources(log_of_nvrtc, nvcc, best, "sm_90", tmp_path)
    # Up to 32 registers, a multiprocessor is full whatever their number.
    assert 2 / 3 < estimated_registers(best) / max(registers, 32) < 3 / 2


def test_the_table_of_the_driver_matches_cuda_h(nvcc, tmp_path):
    table = ROOT / "runtime/cuda/driver_api.h"
    text = table.read_text()
    functions = re.findall(r'(\w+)\{\s*library,\s*"(\w+)"\}', text)
    constants = re.findall(r"// (CU\w+)\ninline constexpr int (\w+)", text)
    assert (len(functions), len(constants)) == (text.count('"cu'), text.count("constexpr int"))
    checks = [f"static_assert({name} == ours::{ours});" for name, ours in constants]
    checks.append("static_assert(sizeof(ours::KernelNode) == sizeof(CUDA_KERNEL_NODE_PARAMS));")
    fields = {"grid": "gridDimX", "block": "blockDimX", "arguments": "kernelParams"}
    for ours, name in fields.items():
        place = f"offsetof(CUDA_KERNEL_NODE_PARAMS, {name})"
        checks.append(f"static_assert(offsetof(ours::KernelNode, {ours}) == {place});")
    for member, symbol in functions:
        documented = re.sub(r"_v2$", "", symbol)
        if symbol != "cuEventElapsedTime":
            checks.append(f'static_assert(std::string_view(EXPANDED({documented})) == "{symbol}");')
        checks.append(
            f"static_assert(Same(&{symbol}, decltype(ours::DriverApi::{member}.call){{}}));"
        )
    (tmp_path / "check.cc").write_text(
        f"""#include <cuda.h>
        #include <string_view>
        #include <type_traits>
        #include "{table}"
        namespace ours = mechfuse::cuda;
        #define QUOTED(name) #name
        #define EXPANDED(name) QUOTED(name)
        template <typename T> constexpr int kForm = sizeof(T) * (std::is_pointer_v<T> ? -1 : 1);
        template <typename... A, typename... B>
        constexpr bool Same(CUresult (*)(A...), int (*)(B...)) {{
          return ((kForm<A> == kForm<B>) && ...);
        }}
        """
        + "\n".join(checks)
    )
    run_process(nvcc, "-std=c++17", "-c", tmp_path / "check.cc", "-o", tmp_path / "check.o")
