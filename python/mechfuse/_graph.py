"""The dataflow graph."""

import functools
import types
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mechfuse import _checks, _core, _html
from mechfuse._arguments import Argument, Signature
from mechfuse._report import Report
from mechfuse._schedule import Schedule


class Graph:
    """A program, as a stateful dataflow graph. It never changes.

    Get one from `lower`, `auto_optimize`, `from_dace`, `Graph.parse` or `Graph.load`.
    `str(graph)` is its text form.
    """

    def __init__(
        self, handle: _core.Graph, report: Report | None = None, schedule: Schedule | None = None
    ) -> None:
        if not isinstance(handle, _core.Graph):
            raise TypeError(
                "make a Graph with Graph.parse(text), Graph.load(path) or lower(mechanisms)"
            )
        self._handle = handle
        self._report = report
        self._schedule = schedule or Schedule()
        self._files: tuple[Path, ...] = ()  # What it was read from, which a dump must spare.

    @staticmethod
    def parse(text: str, file: _checks.PathLike = "<graph>") -> "Graph":
        """Reads and validates the text form. `file` is the name that messages cite."""
        return Graph(
            _core.parse_graph(_checks.instance("text", text, str), _checks.path("file", file))
        )

    @staticmethod
    def load(path: _checks.PathLike) -> "Graph":
        """Reads and validates a file that holds the text form, or imports one that DaCe saved."""
        from mechfuse import _dace  # Which imports this module.

        contents = _checks.contents("path", path)
        if _dace.is_saved_by_dace(contents):
            return _dace.from_saved(contents, _checks.path("path", path))
        graph = Graph.parse(contents.decode(errors="surrogateescape"), path)
        graph._files = (Path(_checks.path("path", path)).absolute(),)
        return graph

    @property
    def name(self) -> str:
        return self._handle.name()

    @property
    def target(self) -> str:
        """What the graph was optimised for and compiles to: "cpu" or "cuda"."""
        return self._handle.target()

    @property
    def arguments(self) -> Mapping[str, Argument]:
        """The arrays and scalars that a call must give."""
        return types.MappingProxyType(self._signature.arguments)

    @property
    def symbols(self) -> tuple[str, ...]:
        """The integer arguments. A call may omit those that the arrays' shapes give."""
        return self._signature.symbols

    @property
    def report(self) -> Report | None:
        """What `auto_optimize` did to make this graph, or None if it did not make it."""
        return self._report

    def allocate(self, /, **symbols: int) -> dict[str, Any]:
        """Arguments for a call: `symbols`, and an array for each array and scalar.

        Each array holds its default value. Without one it holds zeros, or 0, 1, 2, ... if it
        is declared unique. A declared range moves these to its start.
        """
        return self._signature.allocate(symbols)

    def interpret(self, /, **arguments: object) -> None:
        """Runs the graph in place, slowly, with the interpreter that defines its meaning.

        Takes the same arguments as a compiled `Program`.
        """
        self._handle.interpret(*self._signature.split(arguments))

    def to_dot(self) -> str:
        """A drawing of the graph, in Graphviz's language."""
        return self._handle.dot()

    def __str__(self) -> str:
        return self._handle.text()

    def __repr__(self) -> str:
        return f"<mechfuse.Graph {self.name}: {len(self.arguments)} arguments, {self.target}>"

    def _repr_svg_(self) -> str:
        return _core.draw(self._handle)

    def _repr_html_(self) -> str:
        return (
            _html.caption(f"Graph {self.name}, for {self.target}")
            + _html.scrolling(self._repr_svg_())
            + _html.folded("Text", _html.listing(str(self)))
            + _html.folded("Report", self._report._repr_html_() if self._report else "")
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (str(self), self._report, self._schedule, self._handle.locations())

    @functools.cached_property
    def _signature(self) -> Signature:
        return Signature(self._handle)


def is_graph_file(name: str) -> bool:
    return name.lower().endswith((".sdfg", ".sdfgz"))


def checked_graph(value: object) -> Graph:
    if not isinstance(value, Graph):
        raise _checks.wrong_type("graph", "a Graph, from lower, Graph.load or Graph.parse", value)
    return value


def _restore(
    text: str, report: Report | None, schedule: Schedule, locations: Sequence[Any] = ()
) -> Graph:
    return Graph(_core.restore_graph(text, locations), report, schedule)
