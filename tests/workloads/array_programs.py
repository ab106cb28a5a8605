"""The two sets of array programs: those of $MECHFUSE_DATA/programs, and ours in programs/.

Each folder has a kernels.py, in which KERNELS[name] has:
  path       the graph's file
  make       gives the keywords of a call, at a small size if its argument is true
  numpy      the reference, which computes in place
  loops      the same as loops that Numba can compile, or None
  outputs    the names of the arrays that are written
  tolerance  relative to an output's largest value
"""

import importlib.util
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

Arguments = Mapping[str, Any]

OWN_FOLDER = Path(__file__).resolve().with_name("programs")
OWN = (
    *("atax", "bicg", "column_statistics", "cosine", "gemver", "heat_3d", "kernel_density"),
    *("layer_norm", "mesh_limiter", "nbody", "perona_malik", "stencil_27"),
)
SHARED = (
    *("arc_distance", "cavity_flow", "fdtd_2d", "gemm", "hdiff", "icon_nabla", "jacobi_2d"),
    *("mandelbrot", "seidel_2d", "softmax", "spmv", "vadv"),
)
SETS = {"$MECHFUSE_DATA/programs": SHARED, "tests/workloads/programs": OWN}
NAMES = SHARED + OWN

# On the Mandelbrot set's edge, one rounding decides a count, and multiply-adds may be fused.
_MOST_OTHER_COUNTS = 1e-3


def load_module(name: str, path: Path) -> ModuleType:
    """A fresh copy. It is registered, since Numba's cache and DaCe look modules up by name."""
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def load_kernels(name: str, data: Path | None) -> ModuleType:
    """A fresh copy of the kernels.py that has this program. Ours need no `data`."""
    if name in OWN:
        return load_module("own_kernels", OWN_FOLDER / "kernels.py")
    assert data is not None
    return load_module("data_kernels", data / "programs/kernels.py")


def load_kernel(name: str, data: Path | None) -> Any:
    return load_kernels(name, data).KERNELS[name]


def moved(arguments: Arguments, move: Callable[[Any], Any]) -> dict[str, Any]:
    """With `move` applied to each array."""
    return {
        name: move(one) if isinstance(one, np.ndarray) else one for name, one in arguments.items()
    }


def results_of(run: Callable[..., object], arguments: Arguments) -> dict[str, Any]:
    """Copies of the arguments, after a call on them."""
    copies = moved(arguments, np.copy)
    run(**copies)
    return copies


def disagreement(kernel: Any, actual: Arguments, expected: Arguments) -> str | None:
    """Says which output is beyond the kernel's tolerance, if any is."""
    for output in kernel.outputs:
        got, wanted = actual[output], expected[output]
        if wanted.dtype.kind == "i":
            if (share := np.mean(got != wanted)) > _MOST_OTHER_COUNTS:
                return f"'{output}' differs in {share:.1%} of its elements"
        elif not (error := np.abs(got - wanted).max() / np.abs(wanted).max()) <= kernel.tolerance:
            return f"'{output}' is off by {error:.1e} of its scale"
    return None
