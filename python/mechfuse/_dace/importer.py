"""From an SDFG to a graph: its arguments, and then its body."""

import copy
from typing import Any

import dace
from dace.sdfg import nodes
from dace.transformation.passes.simplification.control_flow_raising import ControlFlowRaising

from mechfuse._dace import library, statements, terms, text
from mechfuse._dace.arrays import Array, dense_strides
from mechfuse._dace.control_flow import write_sdfg
from mechfuse._dace.frame import Frame, check_kind, place_of, type_of
from mechfuse._dace.statements import Writer
from mechfuse._dace.terms import RefusalError
from mechfuse._graph import Graph


def translate(sdfg: Any) -> Graph:
    writer = Writer()
    with writer.at(f"SDFG '{sdfg.name}'", place_of(sdfg)):
        frame = Frame(_structured(_expanded(sdfg, writer)), writer)
        _declare_arguments(frame)
        write_sdfg(frame)
        for data in statements.written(writer.body):
            if data.read_only:
                raise RefusalError(f"it writes '{data.name}' without an edge that leads there")
        return text.to_graph(sdfg.name, writer)


def _expanded(sdfg: Any, writer: Writer) -> Any:
    """`sdfg`, or a copy in which DaCe has expanded the library nodes that `library` lacks."""

    def expandable(graph: Any) -> list[tuple[Any, Any]]:
        return [
            (node, state)
            for node, state in graph.all_nodes_recursive()
            if isinstance(node, nodes.LibraryNode)
            and not library.is_known(node)
            and "pure" in node.implementations
        ]

    if expandable(sdfg):
        sdfg = copy.deepcopy(sdfg)
    while found := expandable(sdfg):
        for node, state in found:
            with writer.at(f"{type(node).__name__} '{node.label}'", place_of(node)):
                try:
                    node.expand(state, "pure")
                except Exception as error:
                    raise RefusalError(f"DaCe cannot expand it into maps: {error!r}") from error
    return sdfg


def _structured(sdfg: Any) -> Any:
    """`sdfg`, or a copy in which DaCe has turned conditions on edges into regions.

    DaCe does the same before it generates code. GT4Py lowers an `if` statement to such edges.
    """
    regions = sdfg.all_control_flow_regions(recursive=True)
    if all(edge.data.is_unconditional() for region in regions for edge in region.edges()):
        return sdfg
    raised = copy.deepcopy(sdfg)
    try:
        ControlFlowRaising().apply_pass(raised, {})
    except Exception:
        return sdfg  # It fails on some unstructured graphs, which then run as state machines.
    return raised


def _declare_arguments(frame: Frame) -> None:
    sdfg, writer = frame.sdfg, frame.writer
    arguments = {
        name: descriptor
        for name, descriptor in sdfg.arrays.items()
        if not descriptor.transient and name not in sdfg.constants
    }
    for name, descriptor in arguments.items():
        with writer.at(f"the argument '{name}'"):
            check_kind(name, descriptor)
            writer.declare(name, type_of(descriptor.dtype), "argument")

    in_layouts = {str(symbol) for array in arguments.values() for symbol in array.free_symbols}
    symbols = sorted((sdfg.free_symbols | in_layouts) - sdfg.arrays.keys() - sdfg.constants.keys())
    needed = sdfg.used_symbols(all_symbols=False) | in_layouts
    for name in symbols:
        with writer.at(f"the symbol '{name}'"):
            dtype = sdfg.symbols.get(name, dace.int64)
            if dtype in dace.dtypes.INTEGER_TYPES and dtype != dace.bool_:
                data = writer.declare(name, "i64", "symbol")
            else:
                data = writer.declare(name, type_of(dtype), "argument")
            data.droppable = name not in needed
            frame.known[name] = terms.load(data)

    written = {
        node.data
        for state in sdfg.states()
        for node in state.data_nodes()
        if any(not edge.data.is_empty() for edge in state.in_edges(node))
    }
    # Scalars come first, as the shape of an array may read one.
    for name in sorted(arguments, key=lambda name: isinstance(arguments[name], dace.data.Array)):
        with writer.at(f"the argument '{name}'"):
            data = writer.interface[name]
            data.read_only = name not in written
            shape, strides = frame.layout(arguments[name])
            if isinstance(arguments[name], dace.data.Array):
                data.shape = shape
                data.strides = None if strides == dense_strides(shape) else strides
                for term in [*shape, *strides]:
                    for scalar in term.reads():
                        scalar.kind = "symbol"
            frame.connected[name] = Array.of(data, shape, strides)
    for name in symbols:
        frame.define(name, frame.known[name])
