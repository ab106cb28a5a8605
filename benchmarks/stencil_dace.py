"""The programs of examples/stencils for DaCe."""

import dace
import numpy as np

ni, nj, nk, cells, edges, levels, columns = (
    dace.symbol(name, dtype=dace.int64)
    for name in ("ni", "nj", "nk", "cells", "edges", "levels", "columns")
)
f64 = dace.float64


@dace.program
def horizontal_diffusion(
    field: f64[ni + 4, nj + 4, nk], coefficient: f64[ni, nj, nk], out: f64[ni, nj, nk]
):
    laplacian = 4 * field[1:-1, 1:-1] - (
        field[2:, 1:-1] + field[:-2, 1:-1] + field[1:-1, 2:] + field[1:-1, :-2]
    )
    raw_x = laplacian[1:, 1:-1] - laplacian[:-1, 1:-1]
    flux_x = np.where(raw_x * (field[2:-1, 2:-2] - field[1:-2, 2:-2]) > 0, 0, raw_x)
    raw_y = laplacian[1:-1, 1:] - laplacian[1:-1, :-1]
    flux_y = np.where(raw_y * (field[2:-2, 2:-1] - field[2:-2, 1:-2]) > 0, 0, raw_y)
    divergence = flux_x[1:] - flux_x[:-1] + flux_y[:, 1:] - flux_y[:, :-1]
    out[:] = field[2:-2, 2:-2] - coefficient * divergence


@dace.program
def mesh_divergence(
    dt: f64,
    edge_of: dace.int32[3, cells],
    length: f64[3, cells],
    area: f64[cells],
    flux: f64[levels, edges],
    density: f64[levels, cells],
):
    scale = dt / area
    divergence = np.empty_like(density)
    for k, c in dace.map[0:levels, 0:cells]:
        divergence[k, c] = (
            length[0, c] * flux[k, edge_of[0, c]]
            + length[1, c] * flux[k, edge_of[1, c]]
            + length[2, c] * flux[k, edge_of[2, c]]
        )
    for k, c in dace.map[0:levels, 0:cells]:
        density[k, c] = density[k, c] - scale[c] * divergence[k, c]


@dace.program
def column_scan(
    lower: f64[levels, columns],
    diagonal: f64[levels, columns],
    upper: f64[levels, columns],
    rhs: f64[levels, columns],
    x: f64[levels, columns],
):
    factor = np.empty_like(x)
    factor[0] = upper[0] / diagonal[0]
    x[0] = rhs[0] / diagonal[0]
    for c in dace.map[0:columns]:
        for k in range(1, levels):
            pivot = diagonal[k, c] - lower[k, c] * factor[k - 1, c]
            factor[k, c] = upper[k, c] / pivot
            x[k, c] = (rhs[k, c] - lower[k, c] * x[k - 1, c]) / pivot
    for c in dace.map[0:columns]:
        for k in range(levels - 2, -1, -1):
            x[k, c] = x[k, c] - factor[k, c] * x[k + 1, c]


@dace.program
def column_scan_by_rows(
    lower: f64[levels, columns],
    diagonal: f64[levels, columns],
    upper: f64[levels, columns],
    rhs: f64[levels, columns],
    x: f64[levels, columns],
):
    factor = np.empty_like(x)
    factor[0] = upper[0] / diagonal[0]
    x[0] = rhs[0] / diagonal[0]
    for k in range(1, levels):
        pivot = diagonal[k] - lower[k] * factor[k - 1]
        factor[k] = upper[k] / pivot
        x[k] = (rhs[k] - lower[k] * x[k - 1]) / pivot
    for k in range(levels - 2, -1, -1):
        x[k] = x[k] - factor[k] * x[k + 1]


# Where there are several ways to write one, the benchmark takes DaCe's fastest.
PROGRAMS = {
    "horizontal_diffusion": [horizontal_diffusion],
    "mesh_divergence": [mesh_divergence],
    "column_scan": [column_scan, column_scan_by_rows],
}


def symbols(side: int, depth: int) -> dict[str, int]:
    points = side * side
    sizes = {"ni": side, "nj": side, "nk": depth, "levels": depth}
    return sizes | {"cells": points, "edges": 3 * points // 2 + 1, "columns": points}
