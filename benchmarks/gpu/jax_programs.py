"""The array programs of $MECHFUSE_DATA/programs in JAX. Each returns its outputs by name."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gpu import jax_own_programs
from gpu.programs import Contender, seidel_matrix
from workloads.array_programs import OWN, Arguments

jax.config.update("jax_enable_x64", True)

Outputs = dict[str, Array]
_INNER = np.s_[1:-1, 1:-1]
_EAST, _WEST, _NORTH, _SOUTH = np.s_[1:-1, 2:], np.s_[1:-1, :-2], np.s_[2:, 1:-1], np.s_[:-2, 1:-1]


def with_jax(name: str, arguments: Arguments) -> Contender:
    """The whole program is one compiled function, in which the numbers are constants."""
    arrays = {key: jnp.array(one) for key, one in arguments.items() if isinstance(one, np.ndarray)}
    numbers = {key: one for key, one in arguments.items() if key not in arrays}
    if name == "spmv":  # Part of the matrix's format, and so not timed.
        lengths = np.diff(arguments["start"])
        arrays["row"] = jnp.array(np.repeat(np.arange(len(lengths), dtype=np.int32), lengths))
    program = getattr(jax_own_programs, name) if name in OWN else globals()[name]
    function = jax.jit(functools.partial(program, **numbers))
    outputs: Outputs = {}
    return Contender(
        lambda: outputs.update(jax.block_until_ready(function(**arrays))),
        lambda output: np.asarray(outputs[output]),
    )


def _neighbours(f: Array) -> Array:
    return f[_EAST] + f[_WEST] + f[_NORTH] + f[_SOUTH]


def jacobi_2d(a: Array, b: Array, steps: int) -> Outputs:
    def step(_: int, grids: Outputs) -> Outputs:
        b = grids["b"].at[_INNER].set(0.2 * (grids["a"][_INNER] + _neighbours(grids["a"])))
        return {"a": grids["a"].at[_INNER].set(0.2 * (b[_INNER] + _neighbours(b))), "b": b}

    return lax.fori_loop(0, steps, step, {"a": a, "b": b})


def fdtd_2d(ex: Array, ey: Array, hz: Array, drive: Array) -> Outputs:
    def step(fields: Outputs, value: Array) -> tuple[Outputs, None]:
        hz = fields["hz"]
        ey = fields["ey"].at[0].set(value).at[1:].add(-0.5 * jnp.diff(hz, axis=0))
        ex = fields["ex"].at[:, 1:].add(-0.5 * jnp.diff(hz, axis=1))
        curl = jnp.diff(ex[:-1], axis=1) + jnp.diff(ey[:, :-1], axis=0)
        return {"ex": ex, "ey": ey, "hz": hz.at[:-1, :-1].add(-0.7 * curl)}, None

    return lax.scan(step, {"ex": ex, "ey": ey, "hz": hz}, drive)[0]


def hdiff(q: Array, c: Array, out: Array) -> Outputs:
    laplacian = 4 * q[_INNER] - _neighbours(q)

    def divergence(axis: int, smooth: Array, field: Array) -> Array:
        flux = jnp.diff(smooth, axis=axis)
        return jnp.diff(jnp.where(flux * jnp.diff(field, axis=axis) > 0, 0, flux), axis=axis)

    along_i = divergence(0, laplacian[:, 1:-1], q[1:-1, 2:-2])
    along_j = divergence(1, laplacian[1:-1], q[2:-2, 1:-1])
    return {"out": q[2:-2, 2:-2] - c * (along_i + along_j)}


def vadv(stage: Array, u: Array, pos: Array, tend: Array, w: Array, rate: float) -> Outputs:
    stage, u, pos, tend, w = (jnp.moveaxis(field, 2, 0) for field in (stage, u, pos, tend, w))
    speed, slope, zero = (
        0.125 * (w[1:, 1:] + w[1:, :-1]),
        jnp.diff(u, axis=0),
        jnp.zeros_like(u[:1]),
    )
    lower, upper = jnp.concatenate([zero, -speed]), jnp.concatenate([speed, zero])
    rhs = (rate * pos + tend + stage).at[1:].add(-speed * slope).at[:-1].add(-speed * slope)

    def eliminate(last: Any, level: Any) -> Any:
        below, above, right = level
        inverse = 1 / (rate - below - above - last[0] * below)
        row = above * inverse, (right - last[1] * below) * inverse
        return row, row

    def substitute(x: Array, row: Any) -> tuple[Array, Array]:
        x = row[1] - row[0] * x
        return x, x

    _, rows = lax.scan(eliminate, (zero[0], zero[0]), (lower, upper, rhs))
    _, x = lax.scan(substitute, zero[0], rows, reverse=True)
    return {"stage": jnp.moveaxis(rate * (x - pos), 0, 2)}


def cavity_flow(
    u: Array, v: Array, p: Array, steps: int, sweeps: int, dt: float, h: float, nu: float
) -> Outputs:
    def step(_: int, flow: Outputs) -> Outputs:
        u, v = flow["u"], flow["v"]
        ux, vx = ((f[_EAST] - f[_WEST]) / (2 * h) for f in (u, v))
        uy, vy = ((f[_NORTH] - f[_SOUTH]) / (2 * h) for f in (u, v))
        source = (ux + vy) / dt - ux * ux - 2 * uy * vx - vy * vy

        def sweep(_: int, p: Array) -> Array:
            inner = 0.25 * (_neighbours(p) - h * h * source)
            return jnp.pad(inner, 1, mode="edge").at[-1].set(0)

        def advance(f: Array, slope: Array) -> Array:
            carried = u[_INNER] * (f[_INNER] - f[_WEST]) + v[_INNER] * (f[_INNER] - f[_SOUTH])
            diffused = nu * dt / (h * h) * (_neighbours(f) - 4 * f[_INNER])
            return jnp.pad(f[_INNER] - dt / h * (carried + 0.5 * slope) + diffused, 1)

        p = lax.fori_loop(0, sweeps, sweep, flow["p"])
        return {
            "u": advance(u, p[_EAST] - p[_WEST]).at[-1].set(1),
            "v": advance(v, p[_NORTH] - p[_SOUTH]),
            "p": p,
        }

    return lax.fori_loop(0, steps, step, {"u": u, "v": v, "p": p})


def softmax(x: Array, y: Array) -> Outputs:
    return {"y": jax.nn.softmax(x, axis=1)}


def gemm(a: Array, b: Array, c: Array, alpha: float, beta: float) -> Outputs:
    return {"c": alpha * (a @ b) + beta * c}


def spmv(start: Array, row: Array, column: Array, value: Array, x: Array, y: Array) -> Outputs:
    return {"y": jax.ops.segment_sum(value * x[column], row, len(y), indices_are_sorted=True)}


def arc_distance(lat1: Array, lon1: Array, lat2: Array, lon2: Array, d: Array) -> Outputs:
    across = jnp.cos(lat1) * jnp.cos(lat2) * jnp.sin((lon2 - lon1) / 2) ** 2
    haversine = jnp.sin((lat2 - lat1) / 2) ** 2 + across
    return {"d": 2 * jnp.arctan2(jnp.sqrt(haversine), jnp.sqrt(1 - haversine))}


def mandelbrot(re: Array, im: Array, count: Array, limit: int) -> Outputs:
    def step(_: int, state: Any) -> Any:
        x, y, count = state
        live = x * x + y * y < 4
        next_x, next_y = x * x - y * y + re, 2 * x * y + im[:, None]
        return jnp.where(live, next_x, x), jnp.where(live, next_y, y), count + live

    zero = jnp.zeros(count.shape)
    return {"count": lax.fori_loop(0, limit, step, (zero, zero, jnp.zeros_like(count)))[2]}


def seidel_2d(a: Array, steps: int) -> Outputs:
    matrix = jnp.array(seidel_matrix(len(a)))

    def relax(above: Array, rows: Any) -> tuple[Array, Array]:
        row, below = rows
        both = above + below
        rest = both[:-2] + both[1:-1] + both[2:] + row[1:-1] + row[2:]
        row = row.at[1:-1].set(matrix[1:] @ jnp.concatenate([9 * row[:1], rest]))
        return row, row

    def sweep(_: int, a: Array) -> Array:
        return a.at[1:-1].set(lax.scan(relax, a[0], (a[1:-1], a[2:]))[1])

    return {"a": lax.fori_loop(0, steps, sweep, a)}


def icon_nabla(
    v2e: Array,
    c2e: Array,
    e2v: Array,
    e2c: Array,
    rot_weight: Array,
    div_weight: Array,
    tangent: Array,
    normal: Array,
    vn: Array,
    out: Array,
) -> Outputs:
    rot = (jnp.where(v2e >= 0, rot_weight, 0)[..., None] * vn[v2e]).sum(axis=1)
    div = (div_weight[..., None] * vn[c2e]).sum(axis=1)
    along = tangent[:, None] * (rot[e2v[:, 1]] - rot[e2v[:, 0]])
    return {"out": along + normal[:, None] * (div[e2c[:, 1]] - div[e2c[:, 0]])}
