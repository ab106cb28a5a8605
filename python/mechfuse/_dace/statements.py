"""The statements of the graph under construction, and the writer that collects them."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Iterator, Sequence

from mechfuse._dace.terms import ONE, ZERO, Data, Kind, RefusalError, Term, cast, load
from mechfuse._errors import UnsupportedError

Place = tuple[str, int]
"""A file and a line."""


@dataclasses.dataclass(eq=False)
class Statement:
    place: Place | None = dataclasses.field(default=None, kw_only=True)

    def blocks(self) -> list[Block]:
        return []

    def reads(self) -> Iterator[Data]:
        """What it reads itself, without the statements inside it."""
        yield from ()


Block = list[Statement]


@dataclasses.dataclass(eq=False)
class Store(Statement):
    data: Data
    indices: tuple[Term, ...]
    value: Term
    op: str = "="

    def reads(self) -> Iterator[Data]:
        for term in (*self.indices, self.value):
            yield from term.reads()


@dataclasses.dataclass(eq=False)
class Mention(Statement):
    """An access node. A transient is local to the innermost map that holds all its uses."""

    data: Data


@dataclasses.dataclass(eq=False)
class Jump(Statement):
    word: str
    """"break", or else "continue" or "return", which `jumps` turns into flags."""


@dataclasses.dataclass(eq=False)
class Nest(Statement):
    iterators: list[Data]
    body: Block

    def blocks(self) -> list[Block]:
        return [self.body]

    def reads(self) -> Iterator[Data]:
        for iterator in self.iterators:
            for bound in iterator.range or ():
                yield from bound.reads()


class For(Nest):
    pass


class Map(Nest):
    sequential = 0
    """How many of its ranges, from the first on, are printed as `for` loops."""


@dataclasses.dataclass(eq=False)
class While(Statement):
    condition: Term
    body: Block

    def blocks(self) -> list[Block]:
        return [self.body]

    def reads(self) -> Iterator[Data]:
        return self.condition.reads()


@dataclasses.dataclass(eq=False)
class If(Statement):
    condition: Term
    then: Block
    otherwise: Block = dataclasses.field(default_factory=list)

    def blocks(self) -> list[Block]:
        return [self.then, self.otherwise]

    def reads(self) -> Iterator[Data]:
        return self.condition.reads()


def walk(block: Block, maps: tuple[Map, ...] = ()) -> Iterator[tuple[Statement, tuple[Map, ...]]]:
    """Each statement, with the maps around it."""
    for statement in block:
        yield statement, maps
        for inner in statement.blocks():
            yield from walk(inner, (*maps, statement) if isinstance(statement, Map) else maps)


def written(block: Block) -> set[Data]:
    return {statement.data for statement, _ in walk(block) if isinstance(statement, Store)}


class Writer:
    """Appends statements to the innermost open block, and hands out names."""

    def __init__(self) -> None:
        self.body: Block = []
        self.interface: dict[str, Data] = {}
        """The arguments and symbols."""
        self.iterators: list[Data] = []
        """Those of the open loops and maps, the outermost first."""
        self.in_map = False
        self._place: Place | None = None
        self._names: set[str] = set()
        self._iterator_names: set[str] = set()

    @contextlib.contextmanager
    def at(self, what: str, place: Place | None = None) -> Iterator[None]:
        """Cites `place` in the statements written meanwhile, and names `what` in a refusal."""
        outer, self._place = self._place, place or self._place
        try:
            yield
        except RefusalError as reason:
            where = "{}:{}: ".format(*self._place) if self._place else ""
            raise UnsupportedError(f"{where}error: cannot import {what}: {reason}") from None
        finally:
            self._place = outer

    def declare(self, name: str, type: str, kind: Kind) -> Data:
        """An argument or a symbol. All are declared before anything else gets a name."""
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise RefusalError("its name may hold only ASCII letters, digits and '_'")
        self._names.add(name)
        return self.interface.setdefault(name, Data(name, type, kind, read_only=True))

    def new(self, name: str, type: str, kind: Kind = "transient") -> Data:
        name = _unused(name, self._names, self._iterator_names)
        self._names.add(name)
        return Data(name, type, kind)

    def variable(self, name: str, type: str) -> Data:
        """A scalar for control flow. Outside maps an integer is set on edges, by the host."""
        return self.new(name, type, "transient" if self.in_map or type != "i64" else "variable")

    def add(self, statement: Statement) -> None:
        statement.place = self._place
        self.body.append(statement)

    def store(self, target: Term, value: Term, op: str = "=") -> None:
        assert target.data
        value = cast(value, target.type)
        if target.data.kind == "variable":
            value = self.for_control(value)
        self.add(Store(target.data, target.args, value, op))

    def snapshot(self, value: Term) -> Term:
        """A scalar that holds the present value of `value`."""
        scalar = load(self.new("value", value.type))
        self.store(scalar, value)
        return scalar

    def for_control(self, value: Term) -> Term:
        """`value` as a condition or a bound, which outside maps may not read an array."""
        return value if self.in_map or not value.reads_an_array() else self.snapshot(value)

    @contextlib.contextmanager
    def block(self, body: Block | None = None) -> Iterator[Block]:
        """Collects the statements written meanwhile, for the caller to place."""
        outer, self.body = self.body, [] if body is None else body
        try:
            yield self.body
        finally:
            self.body = outer

    def branch(self, condition: Term) -> If:
        """Adds a branch, whose arms the caller fills."""
        self.add(branch := If(self.for_control(cast(condition, "bool")), []))
        return branch

    @contextlib.contextmanager
    def nest(
        self, kind: type[Nest], ranges: Sequence[tuple[str, Term, Term]]
    ) -> Iterator[list[Term]]:
        """Opens a map or a loop, and gives its iterators."""
        if not ranges:
            yield []
            return
        nest, depth, was_in_map = kind([], []), len(self.iterators), self.in_map
        for name, first, end in ranges:
            name = _unused(name, self._names, {open.name for open in self.iterators})
            self._iterator_names.add(name)
            bounds = self.for_control(first), self.for_control(end)
            self.iterators.append(Data(name, "i64", "iterator", read_only=True, range=bounds))
        nest.iterators = self.iterators[depth:]
        self.add(nest)
        self.in_map |= kind is Map
        try:
            with self.block(nest.body):
                yield [load(iterator) for iterator in nest.iterators]
        finally:
            self.in_map = was_in_map
            del self.iterators[depth:]

    @contextlib.contextmanager
    def points(self, shape: Sequence[Term]) -> Iterator[list[Term]]:
        """Opens a map over `shape`, with the names that DaCe's front end gives its iterators."""
        ranges = [(f"__i{d}", ZERO, size) for d, size in enumerate(shape) if size != ONE]
        with self.nest(Map, ranges) as iterators:
            rest = iter(iterators)
            yield [ZERO if size == ONE else next(rest) for size in shape]


def _unused(wanted: str, *taken: set[str]) -> str:
    name = stem = re.sub(r"[^A-Za-z0-9_.]|^[0-9.]|^$", "_", wanted)
    count = 0
    while any(name in names for names in taken):
        count += 1
        name = f"{stem}.{count}"
    return name
