"""What this machine has. As a script, it prints that as JSON."""

import contextlib
import ctypes
import dataclasses
import functools
import importlib.metadata
import json
import os
import platform
import shutil
import subprocess
from pathlib import Path

_PACKAGES = ("mechfuse", "numpy", "pytest", "cupy-cuda13x", "torch", "jax", "kernel_tuner")
# What cuInit answers where there is just no GPU: CUDA_ERROR_STUB_LIBRARY and _NO_DEVICE.
_NO_GPU = (34, 100)


@dataclasses.dataclass(frozen=True)
class Gpu:
    name: str = ""
    """Empty if there is none that works."""
    driver: str = ""
    """The CUDA release that it supports."""
    fault: str = ""
    """Why a driver that is installed does not work."""


@functools.cache
def find_gpu() -> Gpu:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return Gpu()
    name, release = ctypes.create_string_buffer(256), ctypes.c_int()
    result = (
        driver.cuInit(0)
        or driver.cuDeviceGetName(name, len(name), 0)
        or driver.cuDriverGetVersion(ctypes.byref(release))
    )
    if result != 0:
        return Gpu(fault="" if result in _NO_GPU else f"the CUDA driver fails with code {result}")
    return Gpu(name.value.decode(), f"{release.value // 1000}.{release.value % 1000 // 10}")


def find_cuda_tool(name: str) -> str | None:
    toolkit = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda")
    return shutil.which(name) or shutil.which(name, path=toolkit / "bin")


def address_sanitizer_settings() -> dict[str, str]:
    """The environment in which Python has AddressSanitizer, and so do the double's kernels."""
    # The sanitizer must find the C++ runtime as it starts.
    libraries = [
        subprocess.check_output(
            [os.environ.get("CXX", "c++"), f"-print-file-name={name}"], text=True
        )
        for name in ("libasan.so", "libstdc++.so")
    ]
    return {
        "LD_PRELOAD": " ".join(map(str.strip, libraries)),
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0:quarantine_size_mb=1",
    }


def describe() -> dict[str, object]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    names = (
        line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line
    )
    cpu = next(names, f": {platform.machine()}").partition(": ")[2]
    return {"gpu": dataclasses.asdict(find_gpu()), "cpu": cpu, "versions": versions}


if __name__ == "__main__":
    print(json.dumps(describe()))
