"""Library nodes, each as the plain maps of its definition."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from mechfuse._dace import arithmetic, copies, extents, terms
from mechfuse._dace.arrays import Array
from mechfuse._dace.frame import Frame, type_of
from mechfuse._dace.statements import For, Map
from mechfuse._dace.tasklets import Port
from mechfuse._dace.terms import ONE, ZERO, RefusalError, Term, cast, same_shape

Inputs = dict[str | None, Array]
_SKIP_VALUE = terms.literal(-1)  # GT4Py's mark for a missing neighbour.


def is_known(node: Any) -> bool:
    return type(node).__name__ in _NODES and type(node).__module__.startswith(("dace.", "gt4py."))


def write_library_node(frame: Frame, node: Any, inputs: list[Port], outputs: list[Port]) -> None:
    if not is_known(node):
        raise RefusalError("this library node has no counterpart in the graph")
    if len(outputs) != 1:
        raise RefusalError(f"it has {len(outputs)} outputs, and not one")
    with _result(frame, node, inputs, outputs[0]) as out:
        _NODES[type(node).__name__](frame, node, {p.connector: p.array for p in inputs}, out)


@contextlib.contextmanager
def _result(frame: Frame, node: Any, inputs: list[Port], port: Port) -> Iterator[Array]:
    """The output, or a buffer for it if it is also an operand or has a conflict resolution."""
    out = port.array
    operands = [p.array.data for p in inputs if p.connector != port.connector or not p.connector]
    if not port.wcr and out.data not in operands:
        yield out
        return
    buffer = extents.temporary("result", out.data.type, out.shape, frame.writer)
    if getattr(node, "identity", 0) is None or getattr(node, "beta", 0) != 0:
        if port.wcr:
            raise RefusalError("it reads its output, which also has a conflict resolution")
        copies.copy(frame, out, buffer)
    yield buffer
    copies.copy(frame, buffer, out, port.wcr)


def _scaled(factor: Term, value: Term) -> Term:
    if factor.value == 1:
        return value
    return arithmetic.binary(
        "*", factor if value.type == "i64" else cast(factor, value.type), value
    )


def _factor(frame: Frame, node: Any, name: str, default: int) -> Term:
    value: Any = getattr(node, name, default)
    if getattr(value, "is_Rational", False) and not value.is_Integer:
        value = float(value)
    return frame.symbolic(value)


def _transposed(array: Array, transpose: bool) -> Array:
    n = len(array.shape)
    return array.picked([*range(n - 2), n - 1, n - 2]) if transpose and n > 1 else array


def _product_shape(a: Array, b: Array) -> list[Term] | None:
    """NumPy's shape for the product of two stacks of matrices, or None if they do not fit."""
    if (a.shape[-1] - b.shape[-2]).value or (a.shape[-1] == ONE) != (b.shape[-2] == ONE):
        return None
    rank = max(len(a.shape), len(b.shape))
    left, right = ([ONE] * (rank - len(x.shape)) + x.shape[:-2] for x in (a, b))
    if any(
        ONE not in (m, n) and not terms.same_size(m, n) for m, n in zip(left, right, strict=True)
    ):
        return None
    batch = [n if m == ONE else m for m, n in zip(left, right, strict=True)]
    return [*batch, a.shape[-2], b.shape[-1]]


def _as_matrices(node: Any, a: Array, b: Array, out: Array) -> tuple[Array, Array, list[Term]]:
    """A subset keeps the dimensions that an index has fixed, so the output tells what is meant."""
    readings: list[tuple[bool, int, Array, Array, list[Term]]] = []
    for x, y in [(a, b), (a, b.squeezed()), (a.squeezed(), b), (a.squeezed(), b.squeezed())]:
        x = _transposed(x, getattr(node, "transA", False))
        y = _transposed(y, getattr(node, "transB", False))
        if len(x.shape) < 2:
            x = x.picked([None, 0 if x.shape else None])
        if len(y.shape) < 2:
            y = y.picked([0 if y.shape else None, None])
        if shape := _product_shape(x, y):
            wide, wanted = [size for size in shape if size != ONE], out.squeezed().shape
            if len(wide) == len(wanted):
                proved = same_shape([*wide, x.shape[-1]], [*wanted, y.shape[-2]])
                readings.append((not proved, len(readings), x, y, shape))
    if not readings:
        raise RefusalError("the shapes of its operands do not fit a matrix product")
    return min(readings)[2:]


def _multiply(frame: Frame, node: Any, a: Array, b: Array, c: Array | None, out: Array) -> None:
    """out = alpha * a @ b + beta * c"""
    accumulator = getattr(node, "accumulator_type", None)
    if accumulator is not None and type_of(accumulator) != out.data.type:
        raise RefusalError("it sums in another type than that of its result")
    a, b, shape = _as_matrices(node, a, b, out)
    out = copies.conformed(out, shape)
    alpha, beta = _factor(frame, node, "alpha", 1), _factor(frame, node, "beta", 0)
    if beta.value == 0:
        copies.fill(frame, out, lambda at: ZERO)
    else:
        old = out if c is None else c.reshaped(shape) or c
        if len(old.shape) > len(shape):
            raise RefusalError("what it adds does not have the shape of the product")
        copies.fill(frame, out, lambda at: _scaled(beta, old.broadcast_at(at)))
    with frame.writer.points([*shape, a.shape[-1]]) as (*batch, i, j, k):
        x, y = a.broadcast_at([*batch, i, k]), b.broadcast_at([*batch, k, j])
        term = arithmetic.binary("*", _scaled(alpha, x), y)
        copies.store(frame, out.at([*batch, i, j]), term, "lambda a, b: a + b")


def _matmul(frame: Frame, node: Any, inputs: Inputs, out: Array) -> None:
    _multiply(frame, node, inputs["_a"], inputs["_b"], inputs.get("_c") or inputs.get("_cin"), out)


def _gemv(frame: Frame, node: Any, inputs: Inputs, out: Array) -> None:
    _multiply(frame, node, inputs["_A"], inputs["_x"].squeezed(), inputs.get("_y"), out)


def _dot(frame: Frame, node: Any, inputs: Inputs, out: Array) -> None:
    x, y = inputs["_x"].squeezed(), inputs["_y"].squeezed()
    if node.n is not None and not terms.same_size(frame.integer(node.n), terms.product(x.shape)):
        raise RefusalError("its length 'n' is not that of its operands")
    _multiply(frame, node, x, y, None, out)


def _transpose(frame: Frame, node: Any, inputs: Inputs, out: Array) -> None:
    source = inputs["_inp"].squeezed()
    if len(source.shape) > 2:
        raise RefusalError("its operand is no matrix")
    copies.copy(frame, _transposed(source, True), out)


def _tensor_transpose(frame: Frame, node: Any, inputs: Inputs, out: Array) -> None:
    source = inputs["_inp_tensor"]
    source = source if len(source.shape) == len(node.axes) else source.squeezed()
    if sorted(node.axes) != list(range(len(source.shape))) or node.beta != 0:
        raise RefusalError("it is no plain permutation of its operand's axes")
    source = copies.conformed(source.picked(list(node.axes)), out.shape)
    copies.fill(frame, out, lambda at: _scaled(_factor(frame, node, "alpha", 1), source.at(at)))


def _reduce(frame: Frame, node: Any, inputs: Inputs, out: Array) -> None:
    (source,) = inputs.values()
    rank = len(source.shape)
    axes = range(rank) if node.axes is None else [axis % rank for axis in node.axes]
    kept = [d for d in range(rank) if d not in axes]
    out = copies.conformed(out, [source.shape[d] for d in kept])
    if node.identity is not None:
        copies.fill(frame, out, lambda at: frame.symbolic(node.identity))
    with frame.writer.points(source.shape) as at:
        copies.store(frame, out.at([at[d] for d in kept]), source.at(at), node.wcr)


def _reduce_with_skip_values(frame: Frame, node: Any, inputs: Inputs, out: Array) -> None:
    source, mask = inputs[node.input_conn].squeezed(), inputs[node.mask_conn].squeezed()
    writer = frame.writer
    writer.store(out.first(), frame.symbolic(node.init))
    with writer.points(source.shape) as at:
        is_there = arithmetic.compare("!=", mask.at(at), _SKIP_VALUE)
        with writer.block(writer.branch(is_there).then):
            copies.store(frame, out.first(), source.at(at), node.wcr)


def _copy(frame: Frame, node: Any, inputs: Inputs, out: Array) -> None:
    copies.copy(frame, inputs[node.INPUT_CONNECTOR_NAME], out)


def _fill(frame: Frame, node: Any, inputs: Inputs, out: Array) -> None:
    given = inputs.get(node.VALUE_CONNECTOR_NAME)
    copies.fill(frame, out, lambda at: given.first() if given else frame.symbolic(node.value))


def _cholesky(frame: Frame, node: Any, inputs: Inputs, out: Array) -> None:
    """Column by column. A matrix that is not positive definite gives NaN."""
    a, low = (_transposed(x.squeezed(), not node.lower) for x in (inputs["_a"], out))
    if len(a.shape) != 2 or not same_shape(a.shape, low.shape):
        raise RefusalError("its operand is no matrix of the shape of its result")
    writer, n = frame.writer, a.shape[0]
    copies.fill(
        frame, low, lambda at: arithmetic.select(arithmetic.compare(">=", *at), a.at(at), ZERO)
    )
    with writer.nest(For, [("column", ZERO, n)]) as (j,):
        with writer.nest(Map, [("row", j, n), ("k", ZERO, j)]) as (i, k):
            term = arithmetic.binary("*", low.at([i, k]), low.at([j, k]))
            writer.store(low.at([i, j]), arithmetic.negative(term), "+=")
        writer.store(low.at([j, j]), arithmetic.FUNCTIONS["sqrt"](low.at([j, j])))
        with writer.nest(Map, [("row", j + 1, n)]) as (i,):
            writer.store(low.at([i, j]), arithmetic.binary("/", low.at([i, j]), low.at([j, j])))


_NODES: dict[str, Callable[[Frame, Any, Inputs, Array], None]] = {
    "MatMul": _matmul,
    "Gemm": _matmul,
    "BatchedMatMul": _matmul,
    "Gemv": _gemv,
    "Dot": _dot,
    "Transpose": _transpose,
    "TensorTranspose": _tensor_transpose,
    "Cholesky": _cholesky,
    "Reduce": _reduce,
    "ReduceWithSkipValues": _reduce_with_skip_values,
    "CopyLibraryNode": _copy,
    "FillLibraryNode": _fill,
}
