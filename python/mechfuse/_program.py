"""Compiled graphs."""

import functools
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mechfuse import _checks, _core, _html
from mechfuse._graph import Graph, checked_graph
from mechfuse._limits import Limits, limit_fields


class Program:
    """What `compile` returns. Several threads may call one program at once."""

    def __init__(self, handle: _core.Program, graph: Graph, options: dict[str, Any]) -> None:
        self._handle = handle
        self._graph = graph
        self._options = options
        self._is_cuda = handle.target() == "cuda"
        self._threads = _checks.thread_count(options["threads"])

    def __call__(self, /, **arguments: object) -> None:
        """Runs the program in place.

        Arrays are NumPy arrays of exactly the declared type and layout; they are neither
        copied nor converted. Symbols, and scalars that the graph only reads, may be numbers.

        A CUDA program copies NumPy arrays in and out once, and uses arrays on the GPU, such as
        CuPy's and PyTorch's, where they lie. It returns when the GPU has finished.
        """
        signature = self._graph._signature
        on_device = signature.take_device_arrays(arguments) if self._is_cuda else {}
        self._handle.run(*signature.split(arguments), self._threads, on_device)

    @property
    def graph(self) -> Graph:
        return self._graph

    @property
    def target(self) -> str:
        return self._handle.target()

    @property
    def source(self) -> str:
        """The generated C++ or CUDA."""
        return self._handle.source()

    @property
    def instruction_set(self) -> str | None:
        """What a CPU program was compiled for; None for CUDA."""
        return self._handle.instruction_set()

    @property
    def kernel_names(self) -> tuple[str, ...]:
        """A CUDA program's kernels, in the order of the source."""
        return tuple(self._handle.kernel_names())

    @property
    def cubins(self) -> dict[str, bytes]:
        """A CUDA program's machine code for each architecture."""
        return self._handle.cubins()

    def __repr__(self) -> str:
        return f"<mechfuse.Program {self._graph.name}: {self.instruction_set or self.target}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(compile, **self._options), (self._graph,)

    def _repr_html_(self) -> str:
        return (
            _html.caption(f"Program {self._graph.name}, for {self.instruction_set or self.target}")
            + _html.table(
                ("argument", "type", "shape"),
                (
                    (name, one.dtype, ", ".join(one.shape))
                    for name, one in self._graph.arguments.items()
                ),
            )
            + _html.folded("Graph", self._graph._repr_svg_())
            + _html.folded("Source", _html.listing(self.source))
        )


def compile(
    graph: Graph,
    *,
    target: str | None = None,
    instruction_set: str | None = None,
    cuda_architectures: Iterable[str] | None = None,
    block_size_x: int | None = None,
    tiling_factor: int | None = None,
    interleave: int | None = None,
    threads: int | None = None,
    limits: Limits | None = None,
) -> Program:
    """Generates code for `graph` as it stands, and compiles it through the cache.

    Args:
        graph: Usually the result of `auto_optimize`. If that was given a schedule, it supplies
            the defaults of `block_size_x`, `tiling_factor` and `interleave`.
        target: "cpu" or "cuda"; by default the graph's.
        instruction_set: "scalar", "portable", "avx2" or "avx512"; by default $MECHFUSE_ISA,
            or else the best that this CPU has.
        cuda_architectures: By default "sm_80" and "sm_90". Any other GPU gets its code on
            the first call.
        block_size_x: The threads in a CUDA block, a multiple of 32 up to 1024; by default 128,
            or fewer for a small map.
        tiling_factor: The points that each CUDA thread takes, up to 64.
        interleave: The vectors that a CPU map runs at once, up to 8; by default chosen for
            each map.
        threads: The most that a call uses; by default $MECHFUSE_THREADS, or else as many as
            $OMP_NUM_THREADS, the affinity mask and a container's CPU quota allow.
        limits: On validation and code generation, but not on the compiler that follows.
    """
    _checks.thread_count(threads)
    if cuda_architectures is not None:
        cuda_architectures = _checks.names("cuda_architectures", cuda_architectures)
    options = _core.CompileOptions(
        _checks.optional_text("target", target),
        _checks.optional_text("instruction_set", instruction_set),
        cuda_architectures,
        nvrtc_wheel_folders(),
        limit_fields(limits),
        *code_settings(checked_graph(graph), block_size_x, tiling_factor, interleave),
    )
    given = {
        "target": target,
        "instruction_set": instruction_set,
        "cuda_architectures": cuda_architectures,
        "block_size_x": block_size_x,
        "tiling_factor": tiling_factor,
        "interleave": interleave,
        "threads": threads,
    }
    return Program(_core.compile(graph._handle, options), graph, given)


def code_settings(
    graph: Graph,
    block_size_x: int | None = None,
    tiling_factor: int | None = None,
    interleave: int | None = None,
) -> tuple[int | None, int, int]:
    """As `_core.CompileOptions` takes them; the graph's schedule gives those left out."""

    def choose(name: str, given: int | None, least: int, most: int) -> int:
        if given is None:
            return graph._schedule.parameters[name]
        return _checks.integer(name, given, least, most)

    return (
        choose("block_size_x", block_size_x, 32, 1024) or None,
        choose("tiling_factor", tiling_factor, 1, 64),
        choose("interleave", interleave, 1, 8),
    )


def nvrtc_wheel_folders() -> list[str]:
    """Where NVIDIA's wheels put NVRTC: nvidia/cu13/lib, or nvidia/cuda_nvrtc/lib before that."""
    folders = (
        str(library.parent)
        for entry in sys.path
        if entry
        for library in sorted(Path(entry).glob("nvidia/*/lib/libnvrtc.so*"))
    )
    return list(dict.fromkeys(folders))
