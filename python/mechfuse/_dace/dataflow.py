"""The nodes of one state, in the order in which DaCe generates their code."""

import contextlib
from collections.abc import Callable
from typing import Any

import dace
from dace.sdfg import nodes, utils

from mechfuse._dace import copies, extents, library, terms
from mechfuse._dace.arrays import Array
from mechfuse._dace.frame import Frame, check_kind, place_of, type_of
from mechfuse._dace.statements import Map, Mention, Place
from mechfuse._dace.tasklets import Port, write_tasklet
from mechfuse._dace.terms import ONE, ZERO, RefusalError, Term, same_shape


class StateWriter:
    def __init__(self, frame: Frame, state: Any, write_sdfg: Callable[[Frame], None]) -> None:
        self._frame = frame
        self._writer = frame.writer
        self._state = state
        self._write_sdfg = write_sdfg
        self._scopes = state.scope_dict()
        self._members: dict[Any, list[Any]] = {}
        """The nodes directly inside each map, and under None those outside all maps."""

    def write(self) -> None:
        state = self._state
        members = self._members
        for node in utils.dfs_topological_sort(state, state.source_nodes()):
            members.setdefault(self._scopes[node], []).append(node)
        if sum(map(len, members.values())) != state.number_of_nodes():
            raise RefusalError("its dataflow has a cycle")
        self._scope(None)

    def _scope(self, entry: Any) -> None:
        members = self._members.get(entry, [])
        for node in members:
            if isinstance(node, nodes.AccessNode) and node.setzero:
                with self._writer.at(f"AccessNode '{node.label}'", self._place(node)):
                    self._zero(node)
        for node in members:
            if not isinstance(node, nodes.ExitNode):
                with self._writer.at(f"{type(node).__name__} '{node.label}'", self._place(node)):
                    self._node(node)

    def _place(self, node: Any) -> Place | None:
        """A node that cites no line takes that of its body, or of the nodes beside it."""
        state = self._state
        if isinstance(node, nodes.MapEntry):
            return place_of(node, *self._members[node])
        if isinstance(node, nodes.NestedSDFG):
            return place_of(node, node.sdfg)
        if isinstance(node, nodes.AccessNode):  # Its own line is often that of its first use.
            return place_of(*state.successors(node), node)
        return place_of(node) or (None if self._scopes[node] else place_of(*state.successors(node)))

    def _node(self, node: Any) -> None:
        if isinstance(node, nodes.AccessNode):
            self._access(node)
        elif isinstance(node, nodes.MapEntry):
            self._map(node)
        elif isinstance(node, nodes.Tasklet):
            write_tasklet(self._frame, node, *self._ports(node))
        elif isinstance(node, nodes.NestedSDFG):
            self._nested(node)
        elif isinstance(node, nodes.LibraryNode):
            library.write_library_node(self._frame, node, *self._ports(node))
        else:
            raise RefusalError("this kind of node has no counterpart in the graph")

    def _is_view(self, node: Any) -> bool:
        return isinstance(node, nodes.AccessNode) and isinstance(
            node.desc(self._frame.sdfg), dace.data.View
        )

    def _ends(self, edge: Any) -> tuple[Any, Any]:
        path = self._state.memlet_path(edge)
        return path[0].src, path[-1].dst

    def _transient(self, name: str) -> Array:
        """Any array but a view, with room for its present size if it is a transient."""
        array = self._frame.array(name)
        if name not in self._frame.connected:
            extents.make_room(array.data, array.shape, self._writer, self._limit)
        return array

    def _limit(self, size: Term) -> Term | None:
        """A slice of this size, such as a row of a sparse matrix, fits into its array."""
        for edge in self._state.edges():
            memlet = edge.data
            if memlet.is_empty() or not isinstance(edge.src, nodes.AccessNode):
                continue
            with contextlib.suppress(RefusalError):  # The edge may lie in a map that is not open.
                shape = self._frame.layout(self._frame.sdfg.arrays[memlet.data])[0]
                ranges = self._frame.ranges(memlet.subset)
                for extent, (_, count, _) in zip(shape, ranges, strict=False):
                    if count == size and extents.is_fixed(extent):
                        return extent
        return None

    def _array(self, node: Any) -> Array:
        """The whole array of an access node."""
        if not self._is_view(node):
            return self._transient(node.data)
        descriptor = node.desc(self._frame.sdfg)
        check_kind(node.data, descriptor)
        edge = utils.get_view_edge(self._state, node)
        if edge is None:
            raise RefusalError(f"it is not clear what '{node.data}' is a view of")
        viewed = self._ends(edge)[edge.src is node]
        memlet = edge.data
        if memlet.wcr and not all(e.data.wcr for e in self._state.in_edges(node) if e.data.data):
            raise RefusalError(f"the view '{node.data}' resolves conflicts, but its writers do not")
        subset = memlet.subset if memlet.data == viewed.data else memlet.other_subset
        array = self._array(viewed)
        if type_of(descriptor.dtype) != array.data.type:
            raise RefusalError(f"the view '{node.data}' gives '{viewed.data}' another type")
        if subset is not None:
            array = self._frame.part(array, viewed.data, subset)
        return array.viewed(*self._frame.layout(descriptor))

    def _connected(self, edge: Any, is_input: bool) -> tuple[Array, str, Any]:
        """The array at the far end of an edge, its name, and the subset of it."""
        far, memlet = self._ends(edge)[not is_input], edge.data
        if not isinstance(far, nodes.AccessNode):  # Code passes a value straight to other code.
            return self._transient(memlet.data), memlet.data, memlet.subset
        subset = memlet.subset if memlet.data == far.data else memlet.other_subset
        return self._array(far), far.data, subset

    def _port(self, edge: Any, is_input: bool) -> Port:
        array = self._frame.part(*self._connected(edge, is_input))
        connector = edge.dst_conn if is_input else edge.src_conn
        return Port(connector, array, None if is_input else edge.data.wcr, edge.data.dynamic)

    def _ports(self, node: Any) -> tuple[list[Port], list[Port]]:
        return (
            [self._port(e, True) for e in self._state.in_edges(node) if not e.data.is_empty()],
            [self._port(e, False) for e in self._state.out_edges(node) if not e.data.is_empty()],
        )

    def _zero(self, node: Any) -> None:
        """`setzero` clears a transient when DaCe allocates it."""
        sdfg = self._frame.sdfg
        if self._is_view(node) or not node.desc(sdfg).transient:
            return
        uses = [(n, s) for s in sdfg.states() for n in s.data_nodes() if n.data == node.data]
        if any(state is not self._state for _, state in uses):
            if sdfg.parent is None:
                return  # It is allocated once, and our transients start at zero too.
            raise RefusalError("it asks for zeros, but several states use it; fill it explicitly")
        if node.desc(sdfg).lifetime.name not in ("Scope", "State") or any(
            self._scopes[other] is not self._scopes[node] for other, _ in uses
        ):
            raise RefusalError("it asks for zeros, but outlives its scope; fill it explicitly")
        copies.fill(self._frame, self._array(node), lambda at: ZERO)

    def _access(self, node: Any) -> None:
        state = self._state
        array = self._array(node)
        self._writer.add(Mention(array.data))
        # A copy runs in the inner of its two scopes.
        for edge in state.in_edges(node):
            if isinstance(edge.src, nodes.EntryNode):
                self._copy(edge)
        for edge in state.out_edges(node):
            if not isinstance(edge.dst, nodes.EntryNode):
                self._copy(edge)

    def _copy(self, edge: Any) -> None:
        memlet, state = edge.data, self._state
        if memlet.is_empty():
            return
        ends, path = self._ends(edge), state.memlet_path(edge)
        if not all(isinstance(end, nodes.AccessNode) for end in ends):
            return
        if any(self._is_view(end) and utils.get_view_edge(state, end) in path for end in ends):
            return
        if ends[0].data == ends[1].data:
            subsets = [memlet.get_src_subset(edge, state), memlet.get_dst_subset(edge, state)]
        else:
            subsets = [memlet.subset, memlet.other_subset][
                :: 1 if memlet.data == ends[0].data else -1
            ]
        arrays = [self._array(end) for end in ends]
        parts = [
            array if subset is None else self._frame.part(array, end.data, subset)
            for array, end, subset in zip(arrays, ends, subsets, strict=True)
        ]
        for side, subset in enumerate(subsets):
            # A side without a subset starts at its origin, and is as large as the other.
            shape = parts[1 - side].shape
            rank = len(shape)
            if (
                subset is None
                and len(parts[side].shape) == rank
                and not parts[side].reshaped(shape)
            ):
                parts[side] = parts[side].sliced([ZERO] * rank, shape, [ONE] * rank)
        copies.copy(self._frame, parts[0], parts[1], memlet.wcr)

    def _map(self, entry: Any) -> None:
        frame = self._frame
        values = {}
        for edge in self._state.in_edges(entry):
            if edge.dst_conn and not edge.dst_conn.startswith("IN_"):
                value = self._port(edge, True).array.first()
                values[edge.dst_conn] = value if value.is_stable() else self._writer.snapshot(value)
        with contextlib.ExitStack() as stack:
            stack.enter_context(frame.binding(values))
            for names, subset in _boxes(entry.map):
                ranges = frame.ranges(subset)
                bounds = [
                    (name, first, first + count) if step == ONE else (name, ZERO, count)
                    for name, (first, count, step) in zip(names, ranges, strict=True)
                ]
                iterators = stack.enter_context(self._writer.nest(Map, bounds))
                values = {
                    name: i if step == ONE else first + i * step
                    for name, i, (first, _, step) in zip(names, iterators, ranges, strict=True)
                }
                stack.enter_context(frame.binding(values))
            self._scope(entry)

    def _nested(self, node: Any) -> None:
        """In DaCe 2.0 a connector stands for the whole outer array, whatever its memlet says."""
        if node.sdfg is None:
            raise RefusalError("its graph lies in another file; load that into the node first")
        inner = Frame(node.sdfg, self._writer)
        for name, expression in node.symbol_mapping.items():
            inner.define(name, self._frame.symbolic(expression))
        inputs, outputs = (
            {
                edge.dst_conn if is_input else edge.src_conn: self._connected(edge, is_input)[0]
                for edge in edges
                if not edge.data.is_empty()
            }
            for is_input, edges in [
                (True, self._state.in_edges(node)),
                (False, self._state.out_edges(node)),
            ]
        )
        written = {array.data for array in outputs.values()}
        for name, array in (inputs | outputs).items():
            descriptor = node.sdfg.arrays[name]
            shape, strides = inner.layout(descriptor)
            wide = [d for d, size in enumerate(shape) if size != ONE]
            if not (
                type_of(descriptor.dtype) == array.data.type
                and same_shape(shape, array.shape)
                and all(terms.same_size(strides[d], array.strides[d]) for d in wide)
            ):
                raise RefusalError(
                    f"its connector '{name}' does not have the type, shape and strides of the "
                    "array outside, as DaCe 2.0 requires; pass a view"
                )
            by_value = isinstance(descriptor, dace.data.Scalar) and name not in outputs
            if by_value and array.data in written:
                held = self._writer.snapshot(array.first()).data
                assert held
                array = Array.of(held, shape)
            inner.connected[name] = array
        self._write_sdfg(inner)


def _boxes(map: Any) -> list[tuple[list[str], Any]]:
    """Splits a map's ranges wherever one depends on an earlier iterator of the same map."""
    starts = [0]
    for d, bounds in enumerate(map.range.ranges):
        if dace.subsets.Range([bounds]).free_symbols & set(map.params[starts[-1] : d]):
            starts.append(d)
    if len(starts) == 1:
        return [(map.params, map.range)]
    return [
        (map.params[a:b], dace.subsets.Range(map.range.ranges[a:b]))
        for a, b in zip(starts, [*starts[1:], None], strict=True)
    ]
