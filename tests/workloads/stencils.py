"""The programs of examples/stencils in NumPy, each with its input."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def horizontal_diffusion(field: Array, coefficient: Array, out: Array) -> None:
    centre = field[1:-1, 1:-1]
    laplacian = 4 * centre - (
        field[2:, 1:-1] + field[:-2, 1:-1] + field[1:-1, 2:] + field[1:-1, :-2]
    )
    raw_x = np.diff(laplacian[:, 1:-1], axis=0)
    flux_x = np.where(raw_x * np.diff(centre[:, 1:-1], axis=0) > 0, 0, raw_x)
    raw_y = np.diff(laplacian[1:-1], axis=1)
    flux_y = np.where(raw_y * np.diff(centre[1:-1], axis=1) > 0, 0, raw_y)
    divergence = np.diff(flux_x, axis=0) + np.diff(flux_y, axis=1)
    out[:] = field[2:-2, 2:-2] - coefficient * divergence


def mesh_divergence(
    dt: float, edge_of: NDArray[np.int32], length: Array, area: Array, flux: Array, density: Array
) -> None:
    density -= dt / area * sum(length[e] * flux[:, edge_of[e]] for e in range(3))


def column_scan(lower: Array, diagonal: Array, upper: Array, rhs: Array, x: Array) -> None:
    factor = np.empty_like(x)
    factor[0] = upper[0] / diagonal[0]
    x[0] = rhs[0] / diagonal[0]
    for k in range(1, len(x)):
        pivot = diagonal[k] - lower[k] * factor[k - 1]
        factor[k] = upper[k] / pivot
        x[k] = (rhs[k] - lower[k] * x[k - 1]) / pivot
    for k in reversed(range(len(x) - 1)):
        x[k] -= factor[k] * x[k + 1]


class Case(NamedTuple):
    numpy: Callable[..., None]
    arguments: dict[str, object]
    output: str


def cases(side: int, levels: int) -> dict[str, Case]:
    """Each over `side` squared horizontal points."""
    random = np.random.default_rng(1).random
    points = side * side
    edges = 3 * points // 2 + 1
    # As in a mesh whose cells and edges are both numbered row by row.
    nearby = 3 * np.arange(points) // 2 + np.array([[0], [1], [3 * side // 2]])
    diffusion = {
        "field": random((side + 4, side + 4, levels)),
        "coefficient": random((side, side, levels)),
        "out": np.zeros((side, side, levels)),
    }
    mesh = {
        "dt": 0.01,
        "edge_of": (nearby % edges).astype(np.int32),
        "length": random((3, points)) - 0.5,
        "area": random(points) + 1,
        "flux": random((levels, edges)),
        "density": random((levels, points)),
    }
    scan = {name: random((levels, points)) for name in ("lower", "diagonal", "upper", "rhs", "x")}
    scan["diagonal"] += 3
    return {
        "horizontal_diffusion": Case(horizontal_diffusion, dict(diffusion), "out"),
        "mesh_divergence": Case(mesh_divergence, dict(mesh), "density"),
        "column_scan": Case(column_scan, dict(scan), "x"),
    }
