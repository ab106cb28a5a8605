"""Regions, loops, branches and the edges between them."""

import ast
from typing import Any

import dace
from dace.sdfg import state as blocks

from mechfuse._dace import expressions, statements, terms
from mechfuse._dace.arithmetic import compare
from mechfuse._dace.dataflow import StateWriter
from mechfuse._dace.frame import Frame, assigned_in, assignments, place_of, python_of
from mechfuse._dace.jumps import add_transparent_loop, remove_jumps
from mechfuse._dace.statements import For, Jump, While
from mechfuse._dace.terms import ONE, ZERO, RefusalError, Term

_JUMPS = {
    blocks.BreakBlock: "break",
    blocks.ContinueBlock: "continue",
    blocks.ReturnBlock: "return",
}
# For a comparison of the counter with its limit: the direction, and whether the limit is included.
_TESTS: dict[type, tuple[int, int]] = {
    ast.Lt: (1, 0),
    ast.LtE: (1, 1),
    ast.Gt: (-1, 0),
    ast.GtE: (-1, 1),
}


def write_sdfg(frame: Frame) -> None:
    sdfg, writer = frame.sdfg, frame.writer
    if any(code.as_string.strip() for code in [*sdfg.init_code.values(), *sdfg.exit_code.values()]):
        raise RefusalError("it has C++ code that runs at its start or its end")
    frame.fill_constant_arrays()
    with writer.block() as body:
        _region(frame, sdfg)
    remove_jumps("return", body, writer)
    writer.body += body


def _region(frame: Frame, region: Any) -> None:
    order = [region.start_block] if region.number_of_nodes() else []
    for block in order:
        order += [x for x in dict.fromkeys(region.successors(block)) if x not in order]
    edges = [edge for block in order for edge in region.out_edges(block)]
    is_chain = len({edge.src for edge in edges}) == len(edges) < len(order)
    if edges and not (is_chain and all(edge.data.is_unconditional() for edge in edges)):
        _state_machine(frame, region, order)
        return
    for block in order:
        with frame.writer.at(f"{type(block).__name__} '{block.label}'", place_of(block)):
            _block(frame, block)
            for edge in region.out_edges(block):
                _take(frame, edge)


def _take(frame: Frame, edge: Any) -> None:
    for name, code in edge.data.assignments.items():
        frame.assign(name, frame.symbolic(code))


def _state_machine(frame: Frame, region: Any, order: list[Any]) -> None:
    """Unstructured control flow, as a loop with a variable that numbers the next block."""
    writer = frame.writer
    following = terms.load(writer.variable("next.block", "i64"))
    frame.forget(assigned_in(region))

    def choose(edges: list[Any]) -> None:
        if not edges:
            writer.store(following, terms.literal(-1))
            return
        branch = writer.branch(frame.evaluate(_condition(edges[0].data.condition)))
        with writer.block(branch.then), frame.binding({}):
            _take(frame, edges[0])
            writer.store(following, terms.literal(order.index(edges[0].dst)))
        with writer.block(branch.otherwise):
            choose(edges[1:])

    with writer.block() as body:
        for number, block in enumerate(order):
            is_next = writer.branch(compare("==", following, terms.literal(number)))
            what = f"{type(block).__name__} '{block.label}'"
            with writer.at(what, place_of(block)), writer.block(is_next.then), frame.binding({}):
                _block(frame, block)
                choose(sorted(region.out_edges(block), key=lambda e: e.data.is_unconditional()))
    writer.store(following, ZERO)
    add_transparent_loop(While(compare(">=", following, ZERO), body), writer)


def _block(frame: Frame, block: Any) -> None:
    if isinstance(block, dace.SDFGState):
        StateWriter(frame, block, write_sdfg).write()
    elif isinstance(block, blocks.LoopRegion):
        if not _counted_loop(frame, block):
            _while_loop(frame, block)
    elif isinstance(block, blocks.ConditionalBlock):
        _branches(frame, block.branches)
        frame.forget(assigned_in(block))
    elif isinstance(block, blocks.ControlFlowRegion):
        _region(frame, block)
    elif type(block) in _JUMPS:
        frame.writer.add(Jump(_JUMPS[type(block)]))
    else:
        raise RefusalError("this kind of block has no counterpart in the graph")


def _condition(code: Any) -> ast.expr:
    python_of(code)
    return expressions.parse_expression(code.as_string)


def _branches(frame: Frame, branches: list[tuple[Any, Any]]) -> None:
    if not branches:
        return
    (condition, region), *others = branches
    if condition is None:
        _region(frame, region)
        return
    branch = frame.writer.branch(frame.evaluate(_condition(condition)))
    with frame.writer.block(branch.then), frame.binding({}):
        _region(frame, region)
    with frame.writer.block(branch.otherwise), frame.binding({}):
        _branches(frame, others)


def _body(frame: Frame, loop: Any, values: dict[str, Term]) -> statements.Block:
    with frame.writer.block() as body, frame.binding(values):
        _region(frame, loop)
    remove_jumps("continue", body, frame.writer)
    return body


def _counted_loop(frame: Frame, loop: Any) -> bool:
    """Writes a `for` loop, if the number of iterations is known when the loop starts."""
    writer, assigned = frame.writer, assigned_in(loop)
    match assignments(loop.init_statement), _condition(loop.loop_condition):
        case [(name, start)], ast.Compare(ast.Name(tested), [test], [limit]) if tested == name:
            updates = dict(assignments(loop.update_statement))
        case _:
            return False
    if loop.inverted or type(test) not in _TESTS or name in assigned or list(updates) != [name]:
        return False
    direction, included = _TESTS[type(test)]
    counter = terms.Data("?", "i64", "iterator", read_only=True)
    with writer.block() as preparation:
        first = frame.evaluate(start)
        with frame.binding({}):
            frame.forget(assigned)
            frame.known[name] = terms.load(counter)
            last, following = frame.evaluate(limit), frame.evaluate(updates[name])
    variable = frame.variable(name, first.type)
    if preparation or any(x.type != "i64" for x in (first, last, following, variable)):
        return False
    step = (following - terms.load(counter)) * direction
    if counter in {*step.reads(), *last.reads()} or (step.value is not None and step.value <= 0):
        return False

    # With a step of the wrong sign, DaCe's loop runs never or for ever.
    size = terms.extremum("max", step, ONE)
    count = terms.floor_divide((last - first) * direction + included + size - 1, size)
    is_plain = step == ONE and direction == 1
    with writer.block() as written, frame.binding({}):
        frame.forget(assigned)
        # The variable is dropped unless something reads the counter after the loop.
        writer.store(variable, first)
        bounds = (first, first + count) if is_plain else (ZERO, count)
        with writer.nest(For, [(name, *bounds)]) as (i,):
            value = i if is_plain else first + i * step * direction
            writer.store(variable, value)
            body = _body(frame, loop, {name: value})
            writer.body += body
            writer.store(variable, value + step * direction)
    if statements.written(body) & {*first.reads(), *last.reads(), *step.reads()}:
        return False
    if variable.data in {*first.reads()}:
        return False
    writer.body += written
    frame.forget(assigned | {name})
    return True


def _while_loop(frame: Frame, loop: Any) -> None:
    writer = frame.writer
    test, updates = _condition(loop.loop_condition), assignments(loop.update_statement)

    def assign(pairs: list[tuple[str, ast.expr]]) -> None:
        for name, value in pairs:
            frame.assign(name, frame.evaluate(value))

    def leave_unless(condition: Term) -> None:
        with writer.block(writer.branch(terms.negation(terms.cast(condition, "bool"))).then):
            writer.add(Jump("break"))

    assign(assignments(loop.init_statement))
    changing = assigned_in(loop) | {name for name, _ in updates}
    frame.forget(changing)
    condition = terms.literal(True, "bool")
    with writer.block() as body:
        if not loop.inverted:
            first_test = terms.cast(frame.evaluate(test), "bool")
            if body or (first_test.reads_an_array() and not writer.in_map):
                leave_unless(first_test)
            else:
                condition = first_test
        body += _body(frame, loop, {})
        if loop.inverted and not loop.update_before_condition:
            leave_unless(frame.evaluate(test))
        assign(updates)
        if loop.inverted and loop.update_before_condition:
            leave_unless(frame.evaluate(test))
    writer.add(While(condition, body))
    frame.forget(changing)
