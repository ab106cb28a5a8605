"""Typed expressions of the graph's text form.

Integer sums and products are kept as expanded polynomials, so two sizes or strides that are
equal as polynomials have the same text, and compare equal.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import numpy as np

Kind = Literal["argument", "symbol", "variable", "transient", "iterator"]
Number = bool | int | float

# The text form's keywords, and the words with which a declaration or a statement may start.
_RESERVED = frozenset(
    "and as edge else false for if in inf inff let local map nan nanf not or state tasklet true "  # noqa: SIM905
    "while array break call graph scalar symbol target transient variable likely unlikely of "
    "sequential threads grid lanes".split()
)


class RefusalError(Exception):
    """Why something cannot be imported. `Writer.at` adds the node and its source line."""


@dataclasses.dataclass(eq=False)
class Data:
    """Anything that has a name in the graph."""

    name: str
    type: str
    kind: Kind
    shape: list[Term] = dataclasses.field(default_factory=list)
    strides: list[Term] | None = None
    read_only: bool = False
    """Whether it keeps its value for as long as it exists."""
    droppable: bool = False
    """Whether it stands for a symbol of DaCe's, and is left out if nothing reads it."""
    persistent: bool = False
    """Whether DaCe keeps its values from one call to the next."""
    range: tuple[Term, Term] | None = None
    """An iterator's first value, and its last plus one."""

    def __str__(self) -> str:
        return spelled(self.name)


@dataclasses.dataclass(frozen=True)
class Term:
    text: str
    type: str
    """One of bool, i64, f32 and f64."""
    op: str = dataclasses.field(default="", compare=False)
    args: tuple[Term, ...] = dataclasses.field(default=(), compare=False)
    value: Number | None = dataclasses.field(default=None, compare=False)
    data: Data | None = dataclasses.field(default=None, compare=False)
    """What it loads, at the indices `args`."""
    polynomial: Polynomial | None = dataclasses.field(default=None, compare=False)

    def __str__(self) -> str:
        return self.text

    def monomials(self) -> Polynomial:
        if self.value is not None:
            return {(): int(self.value)}
        return self.polynomial or {(self,): 1}

    def reads(self) -> Iterator[Data]:
        if self.data:
            yield self.data
        for arg in self.args:
            yield from arg.reads()

    def is_stable(self) -> bool:
        """Whether it has the same value wherever its iterators exist."""
        return all(data.read_only for data in self.reads())

    def reads_an_array(self) -> bool:
        return any(data.shape for data in self.reads())

    # These three are for integers.
    def __add__(self, other: Term | int) -> Term:
        return from_monomials([*self.monomials().items(), *_term(other).monomials().items()])

    def __sub__(self, other: Term | int) -> Term:
        return self + _term(other) * -1

    def __mul__(self, other: Term | int) -> Term:
        return from_monomials(
            (tuple(sorted(a + b, key=str)), x * y)
            for a, x in self.monomials().items()
            for b, y in _term(other).monomials().items()
        )


Polynomial = dict[tuple[Term, ...], int]


def spelled(name: str) -> str:
    return f"`{name}`" if name in _RESERVED else name


def literal(value: Number, type: str = "i64") -> Term:
    if type == "bool":
        return Term("true" if value else "false", type, value=bool(value))
    if type == "i64":
        value = (int(value) + 2**63) % 2**64 - 2**63
        text = f"{value + 1} - 1" if value == -(2**63) else str(value)
    else:
        with np.errstate(over="ignore"):
            value = float(np.float32(value) if type == "f32" else value)
        text = repr(value) + "f" * (type == "f32")
    return Term(f"({text})" if text[0] == "-" else text, type, value=value)


ZERO, ONE = literal(0), literal(1)


def _term(value: Term | int) -> Term:
    return value if isinstance(value, Term) else literal(value)


def from_monomials(monomials: Iterable[tuple[tuple[Term, ...], int]]) -> Term:
    sums: Polynomial = {}
    for factors, coefficient in monomials:
        sums[factors] = sums.get(factors, 0) + coefficient
    order = sorted(sums, key=lambda factors: (not factors, sums[factors] < 0, *map(str, factors)))
    sums = {factors: sums[factors] for factors in order if sums[factors]}
    atoms = tuple(dict.fromkeys(atom for factors in sums for atom in factors))
    if not atoms:
        return literal(sums.get((), 0))
    if sums == {atoms[:1]: 1}:
        return atoms[0]
    text = ""
    for factors, coefficient in sums.items():
        number = [literal(abs(coefficient))] * (abs(coefficient) != 1 or not factors)
        text += (" - " if coefficient < 0 else " + ") + "*".join(map(str, [*number, *factors]))
    return Term(f"({text.removeprefix(' + ').lstrip()})", "i64", "+", atoms, polynomial=sums)


def load(data: Data, indices: Sequence[Term] = ()) -> Term:
    text = f"{data}[{', '.join(map(str, indices))}]" if indices else str(data)
    return Term(text, "i64" if data.type == "i32" else data.type, "", tuple(indices), data=data)


def infix(a: Term, op: str, b: Term, type: str | None = None) -> Term:
    return Term(f"({a} {op} {b})", type or a.type, op, (a, b))


def call(function: str, *args: Term, type: str | None = None) -> Term:
    return Term(f"{function}({', '.join(map(str, args))})", type or args[-1].type, function, args)


def negation(condition: Term) -> Term:
    if condition.value is not None:
        return literal(not condition.value, "bool")
    return Term(f"(not {condition})", "bool", "not", (condition,))


def cast(term: Term, type: str) -> Term:
    type = "i64" if type == "i32" else type
    if term.type == type:
        return term
    if term.value is not None and (type != "i64" or abs(term.value) < 2**63):
        return literal(term.value, type)
    if term.type == "bool":
        return call("select", term, literal(1, type), literal(0, type))
    return call(type, term, type=type)


def floor_divide(a: Term, b: Term) -> Term:
    if b.value and a.value is not None:
        return literal(a.value // b.value)
    if b.value and not any(c % b.value for c in a.monomials().values()):
        return from_monomials((f, c // int(b.value)) for f, c in a.monomials().items())
    return infix(a, "//", b)


def extremum(function: str, a: Term, b: Term) -> Term:
    """`min` or `max` of two integers."""
    if (difference := (a - b).value) is not None:
        return a if (difference > 0) == (function == "max") else b
    if b.op == function and a in b.args:
        return b
    if a.op == function and b in a.args:
        return a
    return call(function, a, b)


def product(terms: Iterable[Term]) -> Term:
    return functools.reduce(Term.__mul__, terms, ONE)


def unclamped(size: Term) -> Term:
    """`size` with n for each max(0, n). The two agree for every array that has an element."""

    def plain(atom: Term) -> Term:
        if atom.op == "max" and ZERO in atom.args:
            return unclamped(atom.args[atom.args[0] == ZERO])
        return atom

    return sum((product(map(plain, f)) * c for f, c in size.monomials().items()), ZERO)


def same_size(a: Term, b: Term) -> bool:
    return a == b or unclamped(a) == unclamped(b)


def same_shape(a: Sequence[Term], b: Sequence[Term]) -> bool:
    return len(a) == len(b) and all(map(same_size, a, b))
