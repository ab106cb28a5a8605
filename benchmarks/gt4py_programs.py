"""Three GT4Py stencils, each with its inputs and with NumPy's form of it."""

import dataclasses
from collections.abc import Callable
from typing import Any

import dace
import gt4py.next as gtx
import numpy as np
from gt4py.next import neighbor_sum, where
from gt4py.next.iterator.transforms import apply_fieldview_transforms
from gt4py.next.program_processors.runners.dace import lowering, sdfg_callable

IDim, JDim = gtx.Dimension("IDim"), gtx.Dimension("JDim")
KDim = gtx.Dimension("KDim", kind=gtx.DimensionKind.VERTICAL)
Vertex, Edge = gtx.Dimension("Vertex"), gtx.Dimension("Edge")
V2EDim = gtx.Dimension("V2E", kind=gtx.DimensionKind.LOCAL)
E2VDim = gtx.Dimension("E2V", kind=gtx.DimensionKind.LOCAL)
V2E = gtx.FieldOffset("V2E", source=Edge, target=(Vertex, V2EDim))
E2V = gtx.FieldOffset("E2V", source=Vertex, target=(Edge, E2VDim))

Grid = gtx.Field[gtx.Dims[IDim, JDim, KDim], float]
OnVertices = gtx.Field[gtx.Dims[Vertex, KDim], float]
Lengths = gtx.Field[gtx.Dims[Edge], float]
Weights = gtx.Field[gtx.Dims[Vertex, V2EDim], float]


@gtx.field_operator
def limited_diffusion(q: Grid, c: Grid) -> Grid:
    lap = 4.0 * q - (q(IDim + 1) + q(IDim - 1) + q(JDim + 1) + q(JDim - 1))
    dx = lap(IDim + 1) - lap
    fx = where(dx * (q(IDim + 1) - q) > 0.0, 0.0, dx)
    dy = lap(JDim + 1) - lap
    fy = where(dy * (q(JDim + 1) - q) > 0.0, 0.0, dy)
    return q - c * (fx - fx(IDim - 1) + fy - fy(JDim - 1))


@gtx.program
def diffusion(q: Grid, c: Grid, out: Grid):
    limited_diffusion(q, c, out=out)


@gtx.field_operator
def divergence_of_gradient(p: OnVertices, length: Lengths, weight: Weights) -> OnVertices:
    gradient = (p(E2V[1]) - p(E2V[0])) / length
    return neighbor_sum(gradient(V2E) * weight, axis=V2EDim)


@gtx.program
def mesh_laplacian(p: OnVertices, length: Lengths, weight: Weights, out: OnVertices):
    divergence_of_gradient(p, length, weight, out=out)


@gtx.scan_operator(axis=KDim, forward=True, init=(0.0, 0.0))
def eliminate(
    above: tuple[float, float], a: float, b: float, c: float, d: float
) -> tuple[float, float]:
    pivot = b - a * above[0]
    return c / pivot, (d - a * above[1]) / pivot


@gtx.scan_operator(axis=KDim, forward=False, init=0.0)
def substitute(below: float, c: float, d: float) -> float:
    return d - c * below


@gtx.field_operator
def solve_columns(a: Grid, b: Grid, c: Grid, d: Grid) -> Grid:
    upper, right = eliminate(a, b, c, d)
    return substitute(upper, right)


@gtx.program
def tridiagonal(a: Grid, b: Grid, c: Grid, d: Grid, out: Grid):
    solve_columns(a, b, c, d, out=out)


@dataclasses.dataclass
class Case:
    program: Any
    fields: dict[str, Any]
    """The program's arguments, in order. It writes `out`."""
    connectivities: dict[str, Any]
    numpy: Callable[[], np.ndarray]

    def lower(self) -> dace.SDFG:
        """The graph from GT4Py's own lowering, before any of its transformations."""
        program = apply_fieldview_transforms(self.program.gtir, offset_provider=self.connectivities)
        types = gtx.common.offset_provider_to_type(self.connectivities)
        return lowering.lower_program_to_sdfg(program, types, column_axis=KDim)

    def arguments(self, sdfg: dace.SDFG) -> dict[str, Any]:
        """The arrays, and the symbols for their domains and strides."""
        return sdfg_callable.get_sdfg_args(sdfg, self.connectivities, *self.fields.values())


def cartesian(side: int, levels: int) -> Case:
    rng = np.random.default_rng(0)
    q, c = rng.random((side + 4, side + 4, levels)), rng.random((side, side, levels))
    inner = {IDim: (0, side), JDim: (0, side), KDim: (0, levels)}
    halo = inner | {IDim: (-2, side + 2), JDim: (-2, side + 2)}

    def numpy() -> np.ndarray:
        lap = 4 * q[1:-1, 1:-1] - (q[2:, 1:-1] + q[:-2, 1:-1] + q[1:-1, 2:] + q[1:-1, :-2])
        dx, dy = np.diff(lap[:, 1:-1], axis=0), np.diff(lap[1:-1], axis=1)
        fx = np.where(dx * np.diff(q[1:-1, 2:-2], axis=0) > 0, 0, dx)
        fy = np.where(dy * np.diff(q[2:-2, 1:-1], axis=1) > 0, 0, dy)
        return q[2:-2, 2:-2] - c * (fx[1:] - fx[:-1] + fy[:, 1:] - fy[:, :-1])

    fields = {"q": gtx.as_field(halo, q), "c": gtx.as_field(inner, c), "out": gtx.zeros(inner)}
    return Case(diffusion, fields, {}, numpy)


def unstructured(side: int, levels: int) -> Case:
    """A square of triangles. The vertices on its border have fewer than six edges."""
    vertex = np.arange(side * side, dtype=np.int32).reshape(side, side)
    directions = [
        (vertex[:, :-1], vertex[:, 1:]),
        (vertex[:-1], vertex[1:]),
        (vertex[:-1, :-1], vertex[1:, 1:]),
    ]
    e2v = np.concatenate([np.stack([a.ravel(), b.ravel()], 1) for a, b in directions])
    slot = np.repeat([0, 2, 4], [a.size for a, _ in directions])
    v2e = np.full((vertex.size, 6), -1, np.int32)
    v2e[e2v[:, 0], slot] = v2e[e2v[:, 1], slot + 1] = np.arange(len(e2v))
    rng = np.random.default_rng(0)
    p, weight = rng.random((vertex.size, levels)), rng.random(v2e.shape)
    length = 1 + rng.random(len(e2v))

    def numpy() -> np.ndarray:
        gradient = (p[e2v[:, 1]] - p[e2v[:, 0]]) / length[:, None]
        return np.einsum("vek,ve->vk", gradient[v2e], np.where(v2e >= 0, weight, 0))

    fields = {
        "p": gtx.as_field([Vertex, KDim], p),
        "length": gtx.as_field([Edge], length),
        "weight": gtx.as_field([Vertex, V2EDim], weight),
        "out": gtx.as_field([Vertex, KDim], np.zeros_like(p)),
    }
    connectivities = {
        "V2E": gtx.as_connectivity([Vertex, V2EDim], Edge, v2e, skip_value=-1),
        "E2V": gtx.as_connectivity([Edge, E2VDim], Vertex, e2v),
    }
    return Case(mesh_laplacian, fields, connectivities, numpy)


def scan(side: int, levels: int) -> Case:
    a, b, c, d = np.random.default_rng(0).random((4, side, side, levels))
    b += 2

    def numpy() -> np.ndarray:
        upper, x = c / b, d / b
        for k in range(1, levels):
            pivot = b[..., k] - a[..., k] * upper[..., k - 1]
            upper[..., k] = c[..., k] / pivot
            x[..., k] = (d[..., k] - a[..., k] * x[..., k - 1]) / pivot
        for k in reversed(range(levels - 1)):
            x[..., k] -= upper[..., k] * x[..., k + 1]
        return x

    arrays = {"a": a, "b": b, "c": c, "d": d, "out": np.zeros_like(d)}
    fields = {name: gtx.as_field([IDim, JDim, KDim], array) for name, array in arrays.items()}
    return Case(tridiagonal, fields, {}, numpy)


CASES = {"cartesian": cartesian, "unstructured": unstructured, "scan": scan}
