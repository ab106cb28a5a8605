"""Python tasklets."""

import ast
import dataclasses
from collections.abc import Sequence
from typing import Any

from mechfuse._dace import copies, expressions, terms
from mechfuse._dace.arrays import Array
from mechfuse._dace.frame import Frame, python_of
from mechfuse._dace.jumps import remove_jumps
from mechfuse._dace.statements import For, Jump, While
from mechfuse._dace.terms import ONE, ZERO, RefusalError, Term


@dataclasses.dataclass
class Port:
    """What one edge of a tasklet or a library node reads or writes."""

    connector: str | None
    array: Array
    wcr: str | None
    dynamic: bool


def write_tasklet(frame: Frame, node: Any, inputs: list[Port], outputs: list[Port]) -> None:
    _Tasklet(frame, inputs, outputs).write(python_of(node.code))


class _Tasklet:
    def __init__(self, frame: Frame, inputs: list[Port], outputs: list[Port]) -> None:
        self._frame = frame
        self._writer = frame.writer
        self._inputs = inputs
        self._outputs = outputs
        self._ports = {port.connector: port for port in [*outputs, *inputs]}
        self._locals: dict[str, Term] = {}
        lazy = {port.connector for port in inputs if port.dynamic and port.connector}
        self._evaluate = expressions.Evaluator(frame.writer, self._value, self._element, lazy)

    def write(self, code: list[ast.stmt]) -> None:
        late = []
        is_one_store = len(code) == len(self._outputs) == 1 and isinstance(code[0], ast.Assign)
        if not is_one_store:
            late = self._hold_scalars(code)
        for statement in code:
            self._statement(statement)
        for port in late:
            copies.store(self._frame, port.array.first(), self._value(port.connector), port.wcr)

    def _hold_scalars(self, code: list[ast.stmt]) -> list[Port]:
        """DaCe loads single elements before the code runs, and stores them after it.

        Puts those into locals for which that matters, and returns the outputs among them.
        """
        parts = [part for statement in code for part in ast.walk(statement)]
        assigned = {p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)}
        written = {port.array.data for port in self._outputs}
        indexed = {port.array.data for port in self._inputs if not port.array.is_one_element()}
        for port in self._inputs:
            changes = port.array.data in written or port.connector in assigned
            if port.connector and port.array.is_one_element() and changes:
                self._locals[port.connector] = self._writer.snapshot(port.array.first())
        scalars = [port for port in self._outputs if port.array.is_one_element()]
        for port in scalars:
            matters = not port.dynamic and (port.wcr or port.array.data in indexed)
            if port.connector and port.connector not in self._locals and matters:
                zero = terms.literal(0, port.array.first().type)
                self._locals[port.connector] = self._writer.snapshot(zero)
        return [port for port in scalars if port.connector in self._locals]

    def _value(self, name: Any) -> Term:
        if name in self._locals:
            return self._locals[name]
        if name not in self._ports:
            return self._frame.value(name)
        if not self._ports[name].array.is_one_element():
            raise RefusalError(f"it uses the array '{name}' as a number")
        return self._ports[name].array.first()

    def _element(self, name: str, indices: Sequence[Term]) -> Term:
        if name in self._locals and all(index == ZERO for index in indices):
            return self._locals[name]
        if name not in self._ports:
            return self._frame.element(name, indices)
        return _indexed(self._ports[name].array, indices)

    def _block(self, code: list[ast.stmt]) -> None:
        """As in DaCe's C++, a name that is first assigned in a block ends with it."""
        outer = dict(self._locals)
        for statement in code:
            self._statement(statement)
        self._locals = outer

    def _statement(self, node: ast.stmt) -> None:
        writer = self._writer
        match node:
            case ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                held = [writer.snapshot(self._evaluate(value)) for value in values]
                for target, term in zip(targets, held, strict=True):
                    self._assign(target, term)
            case ast.Assign(targets, value):
                term = self._evaluate(value)
                term = writer.snapshot(term) if len(targets) > 1 else term
                for target in targets:
                    self._assign(target, term)
            case ast.AnnAssign(target, annotation, ast.expr() as value):
                self._assign(target, self._evaluate(ast.Call(annotation, [value], [])))
            case ast.AugAssign(target, op, value):
                self._assign(target, self._evaluate(ast.BinOp(target, op, value)))
            case ast.If(test, then, otherwise):
                arms = writer.branch(self._evaluate(test)).blocks()
                for arm, code in zip(arms, (then, otherwise), strict=True):
                    with writer.block(arm):
                        self._block(code)
            case ast.While(test, code, []):
                with writer.block() as body:
                    with writer.block(writer.branch(self._evaluate(test)).otherwise):
                        writer.add(Jump("break"))
                    self._loop_body(code)
                writer.add(While(terms.literal(True, "bool"), body))
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), bounds, []), code, []):
                self._for(name, [terms.cast(self._evaluate(x), "i64") for x in bounds], code)
            case ast.Break() | ast.Continue():
                writer.add(Jump(type(node).__name__.lower()))
            case _:
                line = ast.unparse(node).splitlines()[0]
                raise RefusalError(f"the statement '{line}' has no counterpart in the graph")

    def _for(self, name: str, bounds: list[Term], code: list[ast.stmt]) -> None:
        bounds = [x if x.is_stable() else self._writer.snapshot(x) for x in bounds]
        first, end, step = [ZERO, *bounds, ONE] if len(bounds) == 1 else [*bounds, ONE][:3]
        count = terms.floor_divide(first - end, step) * -1
        outer = dict(self._locals)
        with self._writer.nest(For, [(name, ZERO, count)]) as (i,):
            self._locals[name] = self._writer.snapshot(first + i * step)
            self._loop_body(code)
        self._locals = outer

    def _loop_body(self, code: list[ast.stmt]) -> None:
        with self._writer.block() as body:
            self._block(code)
        remove_jumps("continue", body, self._writer)
        self._writer.body += body

    def _assign(self, target: ast.expr, value: Term) -> None:
        match target:
            case ast.Name(name):
                is_indexed = False
            case ast.Subscript(ast.Name(name)):
                is_indexed = True
            case _:
                raise RefusalError(f"it assigns to '{ast.unparse(target)}'")
        ports = [port for port in self._outputs if port.connector == name]
        if name in self._locals:
            self._writer.store(self._evaluate(target), value)
        elif ports:
            value = self._writer.snapshot(value) if len(ports) > 1 else value
            for port in ports:
                reader, self._ports[name] = self._ports[name], port
                element = self._evaluate(target)
                self._ports[name] = reader
                copies.store(self._frame, element, value, port.wcr)
        elif is_indexed or name in self._frame.known or name in self._frame.sdfg.symbols:
            raise RefusalError(f"it assigns to '{name}', which is no output")
        else:
            self._locals[name] = terms.load(self._writer.new(name, value.type))
            self._writer.store(self._locals[name], value)


def _indexed(array: Array, indices: Sequence[Term]) -> Term:
    """A connector's indices are relative to its subset, and may skip dimensions of size 1."""
    if len(indices) == len(array.shape):
        return array.at(indices)
    if array.is_one_element() and all(index == ZERO for index in indices):
        return array.first()
    return array.squeezed().at(indices)
