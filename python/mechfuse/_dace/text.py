"""Prints the statements in the graph's text form, and parses that."""

import os
import re

from mechfuse._dace import statements as s
from mechfuse._dace.terms import Data, RefusalError, Term, spelled
from mechfuse._errors import InputError, UnsupportedError
from mechfuse._graph import Graph

_FILE = "<dace>"


def to_graph(name: str, writer: s.Writer) -> Graph:
    """DaCe trusts that a map's iterations are independent, and our validator wants a proof.

    Where it finds none, the map's ranges become loops, one after another, until it does.
    """
    _drop_unread_symbols(writer)
    printer = _Printer(name, writer)
    while True:
        try:
            # Without citations, an error names a line of this text.
            Graph.parse(printer.text(cite=False), _FILE)
            # A node without a source line cites a line of the text that the user can print.
            return Graph.parse(str(Graph.parse(printer.text(cite=True), _FILE)), _FILE)
        except InputError as error:
            line = re.match(rf"{_FILE}:(\d+)", str(error))
            culprit = printer.lines[int(line[1]) - 1][1] if line else None
            if (
                "(rule 8)" not in str(error)
                or not isinstance(culprit, s.Map)
                or culprit.sequential == len(culprit.iterators)
            ):
                where = "{}:{}: ".format(*culprit.place) if culprit and culprit.place else ""
                raise UnsupportedError(
                    f"{where}error: cannot import '{name}', as its graph is not valid: {error}"
                ) from None
            culprit.sequential += 1


def _drop_unread_symbols(writer: s.Writer) -> None:
    body = writer.body
    nodes = [node for node, _ in s.walk(body)]
    read = {data for node in nodes for data in node.reads()}
    arrays = {node.data for node in nodes if isinstance(node, s.Store | s.Mention)} | read
    read |= {symbol for data in arrays for size in data.shape for symbol in size.reads()}
    writer.interface = {
        name: data for name, data in writer.interface.items() if data in read or not data.droppable
    }
    for block in [body, *(inner for node in nodes for inner in node.blocks())]:
        block[:] = [
            node
            for node in block
            if not (isinstance(node, s.Store) and node.data.droppable and node.data not in read)
        ]


def _homes(body: s.Block) -> dict[s.Map | None, list[Data]]:
    """The locals of each map, and under None the graph's own transients and variables."""
    around: dict[Data, tuple[s.Map, ...]] = {}
    stored = set()
    for node, maps in s.walk(body):
        reads = list(node.reads())
        if isinstance(node, s.Store) and node.op != "=":
            reads.append(node.data)
        for data in reads:
            if data.persistent and data not in stored:
                raise RefusalError(
                    f"the transient '{data.name}' may keep values from an earlier call; "
                    "make it an argument"
                )
        if isinstance(node, s.Store):
            stored.add(node.data)
        for data in [*reads, *([node.data] if isinstance(node, s.Store | s.Mention) else [])]:
            pairs = zip(around.get(data, maps), maps, strict=False)
            around[data] = tuple(a for a, b in pairs if a is b)
    homes: dict[s.Map | None, list[Data]] = {}
    for data, maps in around.items():
        if data.kind in ("transient", "variable"):
            homes.setdefault(maps[-1] if maps and data.kind == "transient" else None, []).append(
                data
            )
    return homes


def _listed(terms: list[Term] | tuple[Term, ...] | None) -> str:
    return f"[{', '.join(map(str, terms))}]" if terms else ""


def _typed(data: Data) -> str:
    return f"{data}: {data.type}{_listed(data.shape)}"


def _range(iterator: Data) -> str:
    assert iterator.range
    return "{} in {}:{}".format(iterator, *iterator.range)


def _citation(place: s.Place) -> str:
    plain = set(range(32, 127)) - set(b'"\\')
    file = "".join(chr(c) if c in plain else f"\\{c:03o}" for c in os.fsencode(place[0]))
    return f' @ "{file}":{place[1]}'


class _Printer:
    def __init__(self, name: str, writer: s.Writer) -> None:
        self._name = spelled(re.sub(r"[^A-Za-z0-9_]|^[0-9]", "_", name))
        self._writer = writer
        self._homes = _homes(writer.body)
        self._once = writer.new("once", "i64")
        self.lines: list[tuple[str, s.Statement | None, str]] = []
        """A line's text before its citation, its statement, and its text after the citation."""

    def text(self, cite: bool) -> str:
        self.lines = []
        self._line("mechfuse 2")
        self._line(f"graph {self._name}")
        interface = sorted(self._writer.interface.values(), key=lambda data: data.kind != "symbol")
        for data in [*interface, *self._homes.get(None, [])]:
            if data.kind in ("symbol", "variable"):
                self._line(f"{data.kind} {data}")
            elif data.kind == "transient":
                self._line(f"transient {_typed(data)}")
            else:
                strides = f" strides {_listed(data.strides)}" if data.strides else ""
                self._line(f"{'array' if data.shape else 'scalar'} {_typed(data)}{strides}")
        self._block(self._writer.body)
        return "".join(
            f"{head}{_citation(node.place) if cite and node and node.place else ''}{tail}\n"
            for head, node, tail in self.lines
        )

    def _line(self, head: str, node: s.Statement | None = None, tail: str = "") -> None:
        self.lines.append((head, node, tail))

    def _block(self, block: s.Block) -> None:
        for node in block:
            if isinstance(node, s.Store):
                if node.data.kind == "variable":
                    self._line(f"edge {node.data} = {node.value}")
                else:
                    self._line(f"{node.data}{_listed(node.indices)} {node.op} {node.value}", node)
            elif isinstance(node, s.Jump):
                self._line(node.word)
            elif isinstance(node, s.Map):
                self._map(node)
            elif isinstance(node, s.For):
                self._nested(f"for {_range(node.iterators[0])}", node, node.body)
            elif isinstance(node, s.While):
                self._nested(f"while {node.condition}", node, node.body)
            elif isinstance(node, s.If):
                self._nested(f"if {node.condition}", node, node.then)
                if node.otherwise:
                    self.lines.pop()
                    self._nested("} else", None, node.otherwise)

    def _nested(self, head: str, node: s.Statement | None, body: s.Block) -> None:
        self._line(head, node, " {")
        self._block(body)
        self._line("}")

    def _map(self, node: s.Map) -> None:
        loops = [f"for {_range(iterator)}" for iterator in node.iterators[: node.sequential]]
        ranges = ", ".join(map(_range, node.iterators[node.sequential :]))
        # Without a range left, a map of one point holds the locals, and is one kernel.
        once = f"map {self._once}.{len(self.lines)} in 0:1"
        outer, inner = ([*loops, f"map {ranges}"], []) if ranges else ([once], loops)
        for head in outer:
            self._line(head, node, " {")
        for data in self._homes.get(node, []):
            self._line(f"local {_typed(data)}")
        for head in inner:
            self._line(head, node, " {")
        self._block(node.body)
        for _ in outer + inner:
            self._line("}")
