"""Extents for transients. DaCe may allocate in mid-run, and we allocate before a run starts."""

from collections.abc import Callable, Sequence

from mechfuse._dace import terms
from mechfuse._dace.arrays import Array
from mechfuse._dace.statements import Mention, Writer
from mechfuse._dace.terms import ONE, ZERO, Data, RefusalError, Term, extremum


def make_room(
    data: Data, shape: Sequence[Term], writer: Writer, limit: Callable[[Term], Term | None]
) -> None:
    """Makes `data` large enough for the greatest value that `shape` can have here.

    `limit` is asked for a size that the ranges of the open loops do not bound.
    """
    if all(size == ONE for size in shape) and not data.shape:
        return
    extents = []
    for size in shape:
        extent = _bound(size, True, writer.iterators) or limit(size)
        if extent is None:
            raise RefusalError(
                f"the size of '{data.name}' changes in a run, and no greatest size follows from "
                "the ranges of the loops; allocate it at its greatest size, and use a slice of that"
            )
        for scalar in extent.reads():
            scalar.kind = "symbol"  # A call gives both in the same way, but shapes read symbols.
        extents.append(extent if extent == size else extremum("max", ZERO, extent))
    pairs = zip(data.shape or extents, extents, strict=True)
    data.shape = [extremum("max", old, new) for old, new in pairs]


def temporary(name: str, type: str, shape: list[Term], writer: Writer) -> Array:
    data = writer.new(name, type)
    make_room(data, shape, writer, lambda size: None)
    writer.add(Mention(data))
    return Array.of(data, shape)


def is_fixed(term: Term) -> bool:
    """Whether a call's integer arguments give its value."""
    return all(
        data.kind in ("symbol", "argument")
        and data.read_only
        and data.type[0] == "i"
        and not data.shape
        for data in term.reads()
    )


def _bound(term: Term, upper: bool, iterators: list[Data]) -> Term | None:
    """A fixed upper or lower bound of `term` over the ranges of `iterators`."""
    if is_fixed(term):
        return term
    outward = "max" if upper else "min"
    if term.op in ("min", "max"):
        a, b = (_bound(arg, upper, iterators) for arg in term.args)
        if a and b:
            return extremum(term.op, a, b)
        return None if term.op == outward else a or b
    if term.op in ("//", "%") and (term.args[1].value or 0) > 0:
        if term.op == "%":
            return term.args[1] - 1 if upper else ZERO
        dividend = _bound(term.args[0], upper, iterators)
        return dividend and terms.floor_divide(dividend, term.args[1])

    # What is linear in the innermost iterator has its extremes at the ends of the range.
    read = set(term.reads())
    inner = next((iterator for iterator in reversed(iterators) if iterator in read), None)
    if inner and inner.range:
        x = terms.load(inner)
        slope = terms.from_monomials(
            (tuple(f for f in factors if f != x), c)
            for factors, c in term.monomials().items()
            if factors.count(x) == 1
        )
        rest = term - slope * x
        if inner not in {*slope.reads(), *rest.reads()}:
            ends = [rest + slope * inner.range[0], rest + slope * (inner.range[1] - 1)]
            if slope.value is not None:
                return _bound(ends[(slope.value > 0) == upper], upper, iterators)
            return _bound(extremum(outward, *ends), upper, iterators)

    if not term.polynomial:
        return None
    total = ZERO
    for factors, coefficient in term.polynomial.items():
        ends = [terms.literal(coefficient)]
        for factor in factors:
            sides = [upper == (coefficient > 0)] if len(factors) == 1 else [False, True]
            bounds = [_bound(factor, side, iterators) for side in sides]
            if not all(bounds):
                return None
            ends = list(dict.fromkeys(end * bound for end in ends for bound in bounds if bound))
        extreme = ends[0]
        for end in ends[1:]:
            extreme = extremum(outward, extreme, end)
        total += extreme
    return total
