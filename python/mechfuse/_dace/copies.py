"""Stores with write-conflict resolution, and copies between arrays."""

import ast
from collections.abc import Callable

from mechfuse._dace import expressions, extents
from mechfuse._dace.arrays import Array
from mechfuse._dace.frame import Frame
from mechfuse._dace.terms import RefusalError, Term, cast

_REDUCTIONS = {
    **dict.fromkeys(["{0} + {1}", "{1} + {0}"], "+="),
    **dict.fromkeys(["{0} * {1}", "{1} * {0}"], "*="),
    **dict.fromkeys(["min({0}, {1})", "min({1}, {0})"], "min="),
    **dict.fromkeys(["max({0}, {1})", "max({1}, {0})"], "max="),
}


def store(frame: Frame, target: Term, value: Term, wcr: str | None) -> None:
    """`wcr` is the text of a lambda that combines the old value with the new one."""
    if not wcr:
        frame.writer.store(target, value)
        return
    function = expressions.parse_expression(wcr)
    if not isinstance(function, ast.Lambda) or len(function.args.args) != 2:
        raise RefusalError(f"the conflict resolution '{wcr}' is no lambda of two arguments")
    old, new = (argument.arg for argument in function.args.args)
    forms = {form.format(old, new): op for form, op in _REDUCTIONS.items()}
    op = forms.get(ast.unparse(function.body))
    assert target.data
    if op and target.type != "bool" and (target.data.type != "i32" or op in ("+=", "*=")):
        frame.writer.store(target, value, op)
        return
    # Iterations that share the element are then not independent, so their map becomes a loop.
    with frame.binding({old: target, new: cast(value, target.type)}):
        frame.writer.store(target, frame.evaluate(function.body))


def fill(frame: Frame, target: Array, value: Callable[[list[Term]], Term]) -> None:
    with frame.writer.points(target.shape) as at:
        frame.writer.store(target.at(at), value(at))


def conformed(array: Array, shape: list[Term]) -> Array:
    """`array` with this shape, which DaCe's graph gives for the same elements."""
    if result := array.reshaped(shape):
        return result
    # Sizes may be equal without a proof, as with two symbols for one extent.
    array = array.squeezed()
    wide = [d for d, size in enumerate(shape) if size.value != 1]
    if len(wide) != len(array.shape) or any(
        (shape[d] - size).value for d, size in zip(wide, array.shape, strict=True)
    ):
        sizes = (" x ".join(map(str, sizes)) or "1" for sizes in (array.shape, shape))
        raise RefusalError("{} elements cannot be matched with {}".format(*sizes))
    return array.picked([wide.index(d) if d in wide else None for d in range(len(shape))])


def copy(frame: Frame, source: Array, target: Array, wcr: str | None = None) -> None:
    target = target.squeezed()
    if len(source.squeezed().shape) > len(target.shape):  # Splitting needs no division.
        source = source.squeezed()
        target = conformed(target, source.shape)
    else:
        source = conformed(source, target.shape)
    if _may_overlap(source, target):
        buffer = extents.temporary("buffer", source.data.type, target.shape, frame.writer)
        copy(frame, source, buffer)
        source = buffer
    with frame.writer.points(target.shape) as at:
        store(frame, target.at(at), source.at(at), wcr)


def _may_overlap(a: Array, b: Array) -> bool:
    if a.data is not b.data or a.is_one_element():
        return False
    # Two planes are apart, or else the same, if they differ only in indices that stay fixed.
    anywhere = [Term(f"?{d}", "i64") for d in range(len(a.shape))]
    pairs = zip(a.at(anywhere).args, b.at(anywhere).args, strict=True)
    return any(i != j and "?" in i.text + j.text for i, j in pairs)
