"""Inputs, NumPy references and loops for Numba, for the graphs in this folder.

It has the interface of $MECHFUSE_DATA/programs/kernels.py; see workloads/array_programs.py. The GPU
kit replaces `np` with CuPy, so the references use only what both have.

The loops count from 0 and add offsets, since Numba does not vectorise where an index might be
negative.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np


@dataclasses.dataclass(frozen=True)
class Kernel:
    path: Path
    make: Callable
    numpy: Callable
    loops: Callable
    outputs: list[str]
    tolerance: float


KERNELS = {}


def register(name, make, numpy, loops, outputs, tolerance=1e-10):
    path = Path(__file__).with_name(f"{name}.sdfg")
    KERNELS[name] = Kernel(path, make, numpy, loops, outputs, tolerance)


def uniform(dtype="float64", **shapes):
    """Arrays of values in [-1, 1). Outputs get them too, so that a missing store shows."""
    generator = np.random.default_rng(17)
    return {name: 2 * generator.random(shape, dtype) - 1 for name, shape in shapes.items()}


def inner(field, di=0, dj=0, dk=0):
    """All but the outermost layer, shifted."""
    nx, ny, nz = field.shape
    return field[1 + di : nx - 1 + di, 1 + dj : ny - 1 + dj, 1 + dk : nz - 1 + dk]


FACES = ((-1, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0), (0, 0, -1), (0, 0, 1))


def heat_inputs(small):
    shape, steps = ((5, 6, 13), 3) if small else ((70, 80, 90), 20)
    return uniform(u=shape) | {"rate": 0.1, "steps": steps}


def heat_numpy(u, rate, steps):
    centre = inner(u)
    for _ in range(steps):
        change = -6 * centre
        for face in FACES:
            change += inner(u, *face)
        centre += rate * change


def heat_loops(u, rate, steps):
    nx, ny, nz = u.shape
    old, new = u, u.copy()
    for _ in range(steps):
        for i in range(nx - 2):
            for j in range(ny - 2):
                for k in range(nz - 2):
                    centre = old[i + 1, j + 1, k + 1]
                    around = old[i, j + 1, k + 1] + old[i + 2, j + 1, k + 1]
                    around += old[i + 1, j, k + 1] + old[i + 1, j + 2, k + 1]
                    around += old[i + 1, j + 1, k] + old[i + 1, j + 1, k + 2]
                    new[i + 1, j + 1, k + 1] = centre + rate * (around - 6 * centre)
        old, new = new, old
    if steps % 2:
        u[:] = old


register("heat_3d", heat_inputs, heat_numpy, heat_loops, ["u"])


def stencil_inputs(small):
    shape = (3, 4, 11) if small else (110, 120, 130)
    return uniform(u=[extent + 2 for extent in shape], weight=(3, 3, 3), out=shape)


def stencil_numpy(u, weight, out):
    out[...] = 0
    for a, b, c in itertools.product(range(3), repeat=3):
        out += weight[a, b, c] * inner(u, a - 1, b - 1, c - 1)


def stencil_loops(u, weight, out):
    nx, ny, nz = out.shape
    for i in range(nx):
        for j in range(ny):
            row = out[i, j]
            row[:] = 0
            for a in range(3):
                for b in range(3):
                    line = u[i + a, j + b]
                    w0, w1, w2 = weight[a, b, 0], weight[a, b, 1], weight[a, b, 2]
                    for k in range(nz):
                        row[k] += w0 * line[k] + w1 * line[k + 1] + w2 * line[k + 2]


register("stencil_27", stencil_inputs, stencil_numpy, stencil_loops, ["out"])


def perona_inputs(small):
    shape = (7, 8, 15) if small else (90, 100, 110)
    return uniform(u=shape, out=[extent - 4 for extent in shape]) | {"kappa": 0.8, "dt": 0.1}


def perona_numpy(u, out, kappa, dt):
    steepness = sum(
        (inner(u, *ahead) - inner(u, *behind)) ** 2
        for behind, ahead in zip(FACES[::2], FACES[1::2], strict=True)
    )
    g, core = np.exp(steepness * (-0.25 / kappa**2)), inner(u)
    inflow = sum(
        (inner(g, *face) + inner(g)) * (inner(core, *face) - inner(core)) for face in FACES
    )
    out[...] = inner(core) + dt / 2 * inflow


def perona_loops(u, out, kappa, dt):
    nx, ny, nz = u.shape
    g, scale = np.empty((nx - 2, ny - 2, nz - 2)), -0.25 / kappa**2
    for i in range(nx - 2):
        for j in range(ny - 2):
            for k in range(nz - 2):
                dx = u[i + 2, j + 1, k + 1] - u[i, j + 1, k + 1]
                dy = u[i + 1, j + 2, k + 1] - u[i + 1, j, k + 1]
                dz = u[i + 1, j + 1, k + 2] - u[i + 1, j + 1, k]
                g[i, j, k] = math.exp(scale * (dx * dx + dy * dy + dz * dz))
    for i in range(nx - 4):
        for j in range(ny - 4):
            for k in range(nz - 4):
                u0, g0 = u[i + 2, j + 2, k + 2], g[i + 1, j + 1, k + 1]
                inflow = (g[i, j + 1, k + 1] + g0) * (u[i + 1, j + 2, k + 2] - u0)
                inflow += (g[i + 2, j + 1, k + 1] + g0) * (u[i + 3, j + 2, k + 2] - u0)
                inflow += (g[i + 1, j, k + 1] + g0) * (u[i + 2, j + 1, k + 2] - u0)
                inflow += (g[i + 1, j + 2, k + 1] + g0) * (u[i + 2, j + 3, k + 2] - u0)
                inflow += (g[i + 1, j + 1, k] + g0) * (u[i + 2, j + 2, k + 1] - u0)
                inflow += (g[i + 1, j + 1, k + 2] + g0) * (u[i + 2, j + 2, k + 3] - u0)
                out[i, j, k] = u0 + dt / 2 * inflow


register("perona_malik", perona_inputs, perona_numpy, perona_loops, ["out"])


def matrix_shape(small):
    return (11, 21) if small else (2200, 2500)


def atax_inputs(small):
    m, n = matrix_shape(small)
    return uniform(a=(m, n), x=n, y=n)


def atax_numpy(a, x, y):
    y[...] = (a @ x) @ a


def atax_loops(a, x, y):
    m, n = a.shape
    y[:] = 0
    for i in range(m):
        product = 0.0
        for j in range(n):
            product += a[i, j] * x[j]
        for j in range(n):
            y[j] += a[i, j] * product


register("atax", atax_inputs, atax_numpy, atax_loops, ["y"])


def bicg_inputs(small):
    m, n = matrix_shape(small)
    return uniform(a=(m, n), p=n, r=m, q=m, s=n)


def bicg_numpy(a, p, r, q, s):
    q[...] = a @ p
    s[...] = r @ a


def bicg_loops(a, p, r, q, s):
    m, n = a.shape
    s[:] = 0
    for i in range(m):
        product, factor = 0.0, r[i]
        for j in range(n):
            entry = a[i, j]
            product += entry * p[j]
            s[j] += entry * factor
        q[i] = product


register("bicg", bicg_inputs, bicg_numpy, bicg_loops, ["q", "s"])


def gemver_inputs(small):
    m, n = matrix_shape(small)
    arrays = uniform(a=(m, n), u1=m, v1=n, u2=m, v2=n, y=m, z=n, x=n, w=m)
    return arrays | {"alpha": 0.75, "beta": 1.25}


def gemver_numpy(a, u1, v1, u2, v2, y, z, x, w, alpha, beta):
    a += np.stack([u1, u2], axis=1) @ np.stack([v1, v2])
    x[...] = beta * (y @ a) + z
    w[...] = alpha * (a @ x)


def gemver_loops(a, u1, v1, u2, v2, y, z, x, w, alpha, beta):
    m, n = a.shape
    for j in range(n):
        x[j] = z[j]
    for i in range(m):
        first, second, factor = u1[i], u2[i], beta * y[i]
        for j in range(n):
            entry = a[i, j] + first * v1[j] + second * v2[j]
            a[i, j] = entry
            x[j] += factor * entry
    for i in range(m):
        product = 0.0
        for j in range(n):
            product += a[i, j] * x[j]
        w[i] = alpha * product


register("gemver", gemver_inputs, gemver_numpy, gemver_loops, ["a", "x", "w"])


def nbody_inputs(small):
    n = 21 if small else 2400
    arrays = uniform(position=(n, 3), mass=n, acceleration=(n, 3))
    return arrays | {"mass": arrays["mass"] + 1.5, "softening": 0.05}


def nbody_numpy(position, mass, acceleration, softening):
    steps = [coordinate - coordinate[:, None] for coordinate in position.T]
    r2 = sum(step * step for step in steps) + softening**2
    pull = mass / (r2 * np.sqrt(r2))
    for axis, step in enumerate(steps):
        acceleration[:, axis] = np.einsum("ij,ij->i", pull, step)


def nbody_loops(position, mass, acceleration, softening):
    x, y, z = position[:, 0].copy(), position[:, 1].copy(), position[:, 2].copy()
    for i in range(len(mass)):
        ax = ay = az = 0.0
        for j in range(len(mass)):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            r2 = dx * dx + dy * dy + dz * dz + softening * softening
            pull = mass[j] / (r2 * math.sqrt(r2))
            ax += pull * dx
            ay += pull * dy
            az += pull * dz
        acceleration[i, 0], acceleration[i, 1], acceleration[i, 2] = ax, ay, az


register("nbody", nbody_inputs, nbody_numpy, nbody_loops, ["acceleration"])


def density_inputs(small):
    m, n = (11, 19) if small else (1000, 1500)
    return uniform(query=(m, 4), sample=(n, 4), density=m) | {"width": 0.4}


def density_numpy(query, sample, density, width):
    n, dimensions = sample.shape
    exponent = (query / width**2) @ sample.T
    exponent -= (query * query).sum(axis=1)[:, None] / (2 * width**2)
    exponent -= (sample * sample).sum(axis=1) / (2 * width**2)
    total = np.exp(exponent, out=exponent).sum(axis=1)
    density[...] = total / (n * (math.tau * width**2) ** (dimensions / 2))


def density_loops(query, sample, density, width):
    n, dimensions = sample.shape
    scale = -0.5 / width**2
    for i in range(len(query)):
        total = 0.0
        for j in range(n):
            distance2 = 0.0
            for d in range(dimensions):
                distance2 += (query[i, d] - sample[j, d]) ** 2
            total += math.exp(scale * distance2)
        density[i] = total / (n * (2 * math.pi * width**2) ** (dimensions / 2))


register("kernel_density", density_inputs, density_numpy, density_loops, ["density"])


def limiter_inputs(small):
    """A grid of quadrilaterals with a tenth of its edges closed, as by a coast."""
    side, levels = (4, 11) if small else (130, 60)
    grid = np.arange(side * side, dtype=np.int32).reshape(side, side)
    generator = np.random.default_rng(17)
    neighbour, pairs = np.full((grid.size, 4), -1, np.int32), []
    for axis, (first, second) in enumerate([(grid[:-1], grid[1:]), (grid[:, :-1], grid[:, 1:])]):
        is_open = generator.random(first.shape) > 0.1
        left, right = first[is_open], second[is_open]
        neighbour[left, 2 * axis], neighbour[right, 2 * axis + 1] = right, left
        pairs.append(np.stack([left, right], axis=1))
    cell_of = np.concatenate(pairs)
    cell_of = cell_of[np.argsort(cell_of[:, 0], kind="stable")]
    on_cells, on_edges = (grid.size, levels), (len(cell_of), levels)
    fields = uniform(q=on_cells, slope=on_cells, velocity=on_edges, flux=on_edges)
    return fields | {"neighbour": neighbour, "cell_of": cell_of}


def limiter_numpy(neighbour, cell_of, q, slope, velocity, flux):
    around = q[np.where(neighbour >= 0, neighbour, np.arange(len(q))[:, None]).T]
    room = np.maximum(np.minimum(around.max(axis=0) - q, q - around.min(axis=0)), 0)
    limited = slope * np.minimum(1, room / (np.abs(slope) + 1e-12))
    upwind = np.where(velocity > 0, (q + limited)[cell_of[:, 0]], (q - limited)[cell_of[:, 1]])
    np.multiply(velocity, upwind, out=flux)


def limiter_loops(neighbour, cell_of, q, slope, velocity, flux):
    cells, levels = q.shape
    limited, least, largest = np.empty_like(q), np.empty(levels), np.empty(levels)
    for c in range(cells):
        for k in range(levels):
            least[k] = largest[k] = q[c, k]
        for m in range(4):
            other = neighbour[c, m]
            if other >= 0:
                for k in range(levels):
                    least[k] = min(least[k], q[other, k])
                    largest[k] = max(largest[k], q[other, k])
        for k in range(levels):
            room = min(largest[k] - q[c, k], q[c, k] - least[k])
            limited[c, k] = slope[c, k] * min(1.0, room / (abs(slope[c, k]) + 1e-12))
    for e in range(len(cell_of)):
        left, right = cell_of[e, 0], cell_of[e, 1]
        for k in range(levels):
            from_left, from_right = q[left, k] + limited[left, k], q[right, k] - limited[right, k]
            flux[e, k] = velocity[e, k] * (from_left if velocity[e, k] > 0 else from_right)


register("mesh_limiter", limiter_inputs, limiter_numpy, limiter_loops, ["flux"])


def norm_inputs(small):
    rows, n = (7, 37) if small else (12_000, 768)
    return uniform("float32", x=(rows, n), gain=n, bias=n, y=(rows, n))


def norm_numpy(x, gain, bias, y):
    np.subtract(x, x.mean(axis=1, keepdims=True), out=y)
    y /= np.sqrt(np.einsum("ij,ij->i", y, y) / x.shape[1] + 1e-5)[:, None]
    y *= gain
    y += bias


def norm_loops(x, gain, bias, y):
    rows, n = x.shape
    for i in range(rows):
        total = squares = np.float32(0)
        for j in range(n):
            total += x[i, j]
        mean = total / np.float32(n)
        for j in range(n):
            squares += (x[i, j] - mean) * (x[i, j] - mean)
        scale = np.float32(1 / math.sqrt(squares / n + 1e-5))
        for j in range(n):
            y[i, j] = gain[j] * (x[i, j] - mean) * scale + bias[j]


register("layer_norm", norm_inputs, norm_numpy, norm_loops, ["y"], 1e-5)


def statistics_inputs(small):
    rows, n = (19, 11) if small else (12_000, 250)
    arrays = uniform(x=(rows, n), valid=(rows, n), mean=n, deviation=n, largest=n)
    return arrays | {"valid": arrays["valid"] > -0.8}


def statistics_numpy(x, valid, mean, deviation, largest):
    count = valid.sum(axis=0)
    mean[...] = np.where(valid, x, 0).sum(axis=0) / count
    centred = np.where(valid, x - mean, 0)
    deviation[...] = np.sqrt(np.einsum("ij,ij->j", centred, centred) / count)
    largest[...] = np.where(valid, x, -np.inf).max(axis=0)


def statistics_loops(x, valid, mean, deviation, largest):
    rows, n = x.shape
    count, total, squares = np.zeros(n), np.zeros(n), np.zeros(n)
    lowest = np.finfo(np.float64).min  # Numba's fastmath assumes that there is no infinity.
    largest[:] = lowest
    for i in range(rows):
        for j in range(n):
            value, counts = x[i, j], valid[i, j]
            count[j] += 1.0 if counts else 0.0
            total[j] += value if counts else 0.0
            largest[j] = max(largest[j], value if counts else lowest)
    for j in range(n):
        mean[j] = total[j] / count[j]
    for i in range(rows):
        for j in range(n):
            step = x[i, j] - mean[j]
            squares[j] += step * step if valid[i, j] else 0.0
    for j in range(n):
        deviation[j] = math.sqrt(squares[j] / count[j])


register(
    "column_statistics",
    statistics_inputs,
    statistics_numpy,
    statistics_loops,
    ["mean", "deviation", "largest"],
)


def cosine_inputs(small):
    n = 45 if small else 7_000_000
    arrays = uniform(x=n, y=n, out=1)
    arrays["y"] += arrays["x"]  # A cosine near 0 would be mostly rounding.
    return arrays


def cosine_numpy(x, y, out):
    out[0] = (x @ y) / np.sqrt((x @ x) * (y @ y))


def cosine_loops(x, y, out):
    xy = xx = yy = 0.0
    for i in range(len(x)):
        xy += x[i] * y[i]
        xx += x[i] * x[i]
        yy += y[i] * y[i]
    out[0] = xy / math.sqrt(xx * yy)


register("cosine", cosine_inputs, cosine_numpy, cosine_loops, ["out"])
