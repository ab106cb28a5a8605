"""Builds the peers and the benchmark's own C++, and keeps them under a key of their inputs."""

import dataclasses
import functools
import hashlib
import importlib
import importlib.metadata
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

CORES = len(os.sched_getaffinity(0))
# Those of a release build by arbor-build-catalogue.
_RELEASE_FLAGS = ["-std=c++20", "-O3", "-DNDEBUG", "-fPIC", "-fvisibility=hidden"]


class BenchmarkError(SystemExit):
    """Something would make the figures worthless. It ends a script with its text and status 1."""


def run(*command: object, **options: Any) -> str:
    """The output of a command that must succeed."""
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    if done.returncode != 0:
        raise BenchmarkError(f"{shlex.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def arbor_folder() -> Path:
    """Arbor is imported only here, since the GPU kit uses this module where there is none."""
    return Path(importlib.import_module("arbor").__path__[0])


def _flags() -> list[str]:
    return [*_RELEASE_FLAGS, f"-I{arbor_folder()}/include"]


def compiler() -> list[str]:
    return shlex.split(os.environ.get("CXX") or "c++")


@functools.cache
def compiler_version() -> str:
    return run(*compiler(), "--version").splitlines()[0]


@functools.cache
def macros_of(arch: str) -> str:
    """What `arch` means here; "native" differs between machines that share a cache."""
    macros = run(*compiler(), f"-march={arch}", "-dM", "-E", "-xc++", os.devnull)
    return "\n".join(sorted(macros.splitlines()))


def cached(cache: Path, name: str, inputs: Sequence[object], build: Callable[[Path], Path]) -> Path:
    """The file or folder that `build` makes in an empty folder, unless `inputs` have made one."""
    key = hashlib.sha256(repr([compiler_version(), *inputs]).encode()).hexdigest()[:16]
    path = cache.resolve() / f"{key}-{name}"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            build(Path(folder)).replace(path)
    return path


def own_library(cache: Path, name: str, *flags: str) -> Path:
    """The source file `name` of this folder, compiled."""
    source = Path(__file__).with_name(name)

    def build(folder: Path) -> Path:
        run(*compiler(), *_flags(), *flags, "-shared", source, "-o", folder / "library.so")
        return folder / "library.so"

    inputs = [source.read_bytes(), _flags(), flags, macros_of("native")]
    return cached(cache, f"{source.stem}.so", inputs, build)


def build_for_neuron(cache: Path, files: Sequence[Path], core: bool = False) -> Path:
    """The folder in which nrnivmodl has compiled those of `files` that are not NEURON's own."""
    files = [file for file in files if file.parent.name != "builtin"]
    # NEURON's translator allocates without end on some files.
    command = f"ulimit -v {4 << 20}; nrnivmodl {'-coreneuron' * core} ."

    def build(parent: Path) -> Path:
        folder = parent / "neuron"
        folder.mkdir()
        for file in files:
            shutil.copy(file, folder)
        tools = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        # The shell's order of the files decides the order of the mechanisms.
        run("bash", "-c", command, cwd=folder, env=os.environ | {"PATH": tools, "LC_ALL": "C"})
        return folder

    inputs = [sys.prefix, importlib.metadata.version("neuron"), command]
    return cached(cache, "neuron", [*inputs, *(file.read_bytes() for file in files)], build)


def write_modcc_sources(files: Sequence[Path], folder: Path, *options: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    run(arbor_folder() / "bin/modcc", *options, "-N", "arb", "-c", "peer", "-o", folder, *files)


def build_modcc_for_gpus(files: Sequence[Path], output: Path) -> None:
    """modcc's CUDA as a catalogue: machine code for sm_80 and sm_90, and PTX for later GPUs."""
    flags = ["-std=c++20", "-O3", "-DNDEBUG", "-Xcompiler=-fPIC", f"-I{arbor_folder()}/include"]
    flags += ["-DSTANDALONE", "-DARB_CUDA", "-DARB_GPU_ENABLED"]
    flags += [
        "-gencode=arch=compute_80,code=sm_80",
        "-gencode=arch=compute_90,code=[sm_90,compute_90]",
    ]

    def compile_one(source: Path) -> str:
        run("nvcc", *flags, "-c", source, "-o", f"{source}.o")
        return f"{source}.o"

    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(CORES) as pool:
        write_modcc_sources(files, Path(name), "-t", "cpu", "-t", "gpu")
        sources = sorted([*Path(name).glob("*.cpp"), *Path(name).glob("*.cu")])
        run("nvcc", *flags, "-shared", *pool.map(compile_one, sources), "-o", output)


@dataclasses.dataclass(frozen=True)
class Modcc:
    """Arbor's own compiler, with one choice of options."""

    simd: bool
    arch: str = "native"

    def build(self, files: Sequence[Path], folder: Path) -> Path:
        """A catalogue of `files` in the empty `folder`, compiled on every core."""
        simd = ["--simd"] if self.simd else []
        write_modcc_sources(files, folder, "-t", "cpu", *simd)

        def compile_one(source: Path) -> Path:
            flags = [*_flags(), f"-march={self.arch}", "-DSTANDALONE"]
            run(*compiler(), *flags, "-c", source, "-o", source.with_suffix(".o"))
            return source.with_suffix(".o")

        with ThreadPoolExecutor(CORES) as pool:
            objects = list(pool.map(compile_one, sorted(folder.glob("*.cpp"))))
        run(*compiler(), "-shared", *objects, "-o", folder / "catalogue.so")
        return folder / "catalogue.so"

    def catalogues(self, cache: Path, files: Sequence[Path]) -> list[Path]:
        """One for each file, so that cells share what they have in common."""

        def one(file: Path) -> Path:
            release = importlib.import_module("arbor").__version__
            inputs = [file.read_bytes(), release, _flags(), self, macros_of(self.arch)]
            return cached(cache, f"{file.stem}.so", inputs, functools.partial(self.build, [file]))

        with ThreadPoolExecutor(CORES) as pool:
            return list(pool.map(one, files))
