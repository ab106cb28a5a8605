"""CUDA kernels in the form that Kernel Tuner's `tune_kernel` takes."""

import math
import re
from typing import Any

import numpy as np

from mechfuse import _core
from mechfuse._errors import UnsupportedError
from mechfuse._graph import Graph, checked_graph

BLOCK_SIZES = (32, 64, 128, 256, 512, 1024)
TILING_FACTORS = (1, 2, 4, 8)

_MAX_GRID_Y_AND_Z = 65535  # A kernel strides over what its grid leaves out.
# Kernel Tuner checks the arguments against the names of C's types.
_C_TYPES = {"u8": "bool", "i32": "int", "i64": "long", "f32": "float", "f64": "double"}


def export_kernels(graph: Graph, /, **arguments: object) -> dict[str, dict[str, Any]]:
    """For each CUDA kernel that this call would launch, the keywords for `tune_kernel`.

    `graph` is usually from `auto_optimize(..., target="cuda")`. The arguments are those of a
    call; they are copied, and transients hold zeros. It needs neither CUDA nor Kernel Tuner.
    """
    arrays, symbols = checked_graph(graph)._signature.split(arguments)
    source, flags, kernels = _core.cuda_launches(graph._handle, arrays, symbols)
    exported = {}
    for name, limits, data, values, team in kernels:
        if None in limits or None in values:
            raise UnsupportedError(
                f"cannot export the kernel {name}: a range or a symbol of it depends on data"
            )
        extents = [end - begin for begin, end in zip(limits[::2], limits[1::2], strict=True)]
        *outer, y, x = 1, 1, *extents
        exported[name] = {
            "kernel_name": name,
            "kernel_source": _with_c_types(source, name),
            "lang": "CUDA",
            "compiler_options": list(flags),
            "problem_size": (x * team, *(min(n, _MAX_GRID_Y_AND_Z) for n in (y, math.prod(outer)))),
            "arguments": [
                np.zeros(1, np.int32),  # The error word.
                *map(np.int64, limits),
                *(_memory(arrays.get(one[0]), *one) for one in data),
                *map(np.int64, values),
            ],
            "tune_params": {
                "block_size_x": list(BLOCK_SIZES) if extents else [1],
                "tiling_factor": list(TILING_FACTORS) if extents else [1],
            },
            "grid_div_x": ["block_size_x", "tiling_factor"],
            "grid_div_y": [],
            "grid_div_z": [],
        }
    return exported


def _memory(array: Any, name: str, dtype: np.dtype[Any], strides: list[int], span: int) -> Any:
    """All that the kernel may address, gaps included, as a flat array."""
    if any(stride < 0 for stride in strides):
        raise UnsupportedError(f"cannot export '{name}', which has a negative stride; pass a copy")
    memory = np.zeros(max(span, 1), dtype)
    if array is not None:
        in_bytes = [stride * dtype.itemsize for stride in strides]
        np.lib.stride_tricks.as_strided(memory, array.shape, in_bytes)[...] = array
    return memory


def _with_c_types(source: str, kernel: str) -> str:
    def respell(signature: re.Match[str]) -> str:
        return re.sub(r"\b(u8|[if]32|[if]64)\b", lambda word: _C_TYPES[word[0]], signature[0])

    return re.sub(rf"\b{kernel}\([^)]*\)", respell, source)
