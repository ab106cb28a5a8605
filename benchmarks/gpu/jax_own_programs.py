"""The array programs of tests/workloads/programs in JAX. Each returns its outputs by name."""

import itertools
import math

import jax.numpy as jnp
from jax import Array, lax

Outputs = dict[str, Array]
_FACES = ((-1, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0), (0, 0, -1), (0, 0, 1))


def _inner(field: Array, shift: tuple[int, ...] = (0, 0, 0)) -> Array:
    return field[tuple(slice(1 + d, n - 1 + d) for d, n in zip(shift, field.shape, strict=True))]


def heat_3d(u: Array, rate: float, steps: int) -> Outputs:
    def step(_: int, u: Array) -> Array:
        return u + jnp.pad(rate * (sum(_inner(u, face) for face in _FACES) - 6 * _inner(u)), 1)

    return {"u": lax.fori_loop(0, steps, step, u)}


def stencil_27(u: Array, weight: Array, out: Array) -> Outputs:
    corners = itertools.product(range(3), repeat=3)
    return {"out": sum(weight[a, b, c] * _inner(u, (a - 1, b - 1, c - 1)) for a, b, c in corners)}


def perona_malik(u: Array, out: Array, kappa: float, dt: float) -> Outputs:
    pairs = zip(_FACES[::2], _FACES[1::2], strict=True)
    steepness = sum((_inner(u, ahead) - _inner(u, behind)) ** 2 for behind, ahead in pairs)
    g, core = jnp.exp(steepness * (-0.25 / kappa**2)), _inner(u)
    inflow = sum(
        (_inner(g, face) + _inner(g)) * (_inner(core, face) - _inner(core)) for face in _FACES
    )
    return {"out": _inner(core) + dt / 2 * inflow}


def atax(a: Array, x: Array, y: Array) -> Outputs:
    return {"y": (a @ x) @ a}


def bicg(a: Array, p: Array, r: Array, q: Array, s: Array) -> Outputs:
    return {"q": a @ p, "s": r @ a}


def gemver(
    a: Array,
    u1: Array,
    v1: Array,
    u2: Array,
    v2: Array,
    y: Array,
    z: Array,
    x: Array,
    w: Array,
    alpha: float,
    beta: float,
) -> Outputs:
    a = a + jnp.outer(u1, v1) + jnp.outer(u2, v2)
    x = beta * (y @ a) + z
    return {"a": a, "x": x, "w": alpha * (a @ x)}


def nbody(position: Array, mass: Array, acceleration: Array, softening: float) -> Outputs:
    steps = [coordinate - coordinate[:, None] for coordinate in position.T]
    r2 = sum(step * step for step in steps) + softening**2
    pull = mass / (r2 * jnp.sqrt(r2))
    return {"acceleration": jnp.stack([(pull * step).sum(axis=1) for step in steps], axis=1)}


def kernel_density(query: Array, sample: Array, density: Array, width: float) -> Outputs:
    n, dimensions = sample.shape
    distance2 = ((query[:, None] - sample) ** 2).sum(axis=2)
    total = jnp.exp(distance2 * (-0.5 / width**2)).sum(axis=1)
    return {"density": total / (n * (math.tau * width**2) ** (dimensions / 2))}


def mesh_limiter(
    neighbour: Array, cell_of: Array, q: Array, slope: Array, velocity: Array, flux: Array
) -> Outputs:
    around = q[jnp.where(neighbour >= 0, neighbour, jnp.arange(len(q))[:, None])]
    room = jnp.maximum(jnp.minimum(around.max(axis=1) - q, q - around.min(axis=1)), 0)
    limited = slope * jnp.minimum(1, room / (jnp.abs(slope) + 1e-12))
    upwind = jnp.where(velocity > 0, (q + limited)[cell_of[:, 0]], (q - limited)[cell_of[:, 1]])
    return {"flux": velocity * upwind}


def layer_norm(x: Array, gain: Array, bias: Array, y: Array) -> Outputs:
    centred = x - x.mean(axis=1, keepdims=True)
    variance = (centred * centred).mean(axis=1, keepdims=True)
    return {"y": gain * centred * lax.rsqrt(variance + 1e-5) + bias}


def column_statistics(
    x: Array, valid: Array, mean: Array, deviation: Array, largest: Array
) -> Outputs:
    return {
        "mean": x.mean(axis=0, where=valid),
        "deviation": x.std(axis=0, where=valid),
        "largest": x.max(axis=0, where=valid, initial=-jnp.inf),
    }


def cosine(x: Array, y: Array, out: Array) -> Outputs:
    return {"out": ((x @ y) / jnp.sqrt((x @ x) * (y @ y)))[None]}
