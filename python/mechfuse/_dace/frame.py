"""What the names of one SDFG mean. Each nested SDFG is inlined, with a frame of its own."""

import ast
import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import dace
import numpy as np
import sympy

from mechfuse._dace import arithmetic, expressions, terms
from mechfuse._dace.arrays import Array
from mechfuse._dace.statements import Place, Writer
from mechfuse._dace.terms import ONE, ZERO, Data, RefusalError, Term, cast, literal

_TYPES = {"float64": "f64", "float32": "f32", "int64": "i64", "int32": "i32", "bool": "bool"}
_LONGEST_KNOWN = 200
_LARGEST_CONSTANT = 4096


def type_of(dtype: Any) -> str:
    if isinstance(dtype, dace.callback):
        raise RefusalError("it is a call back into Python, which DaCe could not translate")
    name = np.dtype(dtype.type).name if type(dtype) is dace.typeclass else str(dtype)
    if name not in _TYPES:
        raise RefusalError(f"its type is {name}, and the graph has only {', '.join(_TYPES)}")
    return _TYPES[name]


def check_kind(name: str, descriptor: Any) -> None:
    if not isinstance(descriptor, dace.data.Array | dace.data.Scalar) or isinstance(
        descriptor, dace.data.Reference | dace.data.ContainerArray
    ):
        raise RefusalError(f"'{name}' is a {type(descriptor).__name__}, and no array or scalar")


def place_of(*candidates: Any) -> Place | None:
    """The first source line of these nodes that is the user's, and not DaCe's or GT4Py's."""
    for node in candidates:
        # A state has no property for it.
        info = getattr(node, "debuginfo", None) or getattr(node, "_debuginfo", None)
        if info and info.filename and info.start_line > 0 and not _is_library(info.filename):
            return info.filename, info.start_line
    return None


@functools.lru_cache(maxsize=256)
def _is_library(file: str) -> bool:
    path = Path(file)
    inner = ("/dace/frontend/", "/dace/sdfg/", "/dace/libraries/", "/gt4py/next/")
    return path.is_relative_to(Path(dace.__file__).parent) or any(part in file for part in inner)


class Frame:
    def __init__(self, sdfg: Any, writer: Writer) -> None:
        self.sdfg = sdfg
        self.writer = writer
        self.known: dict[str, Term] = {}
        """The symbols whose present value is a term: arguments, iterators, and what edges have
        computed from those. Any other symbol is read from its variable."""
        self.connected: dict[str, Array] = {}
        """The arrays that are not this SDFG's transients."""
        self.assigned = assigned_in(sdfg)
        self._constants = sdfg.constants
        self._transients: dict[str, Data] = {}
        self._variables: dict[str, Data] = {}
        self._in_map = writer.in_map
        self.evaluate = expressions.Evaluator(writer, self.value, self.element)

    def fill_constant_arrays(self) -> None:
        for name, value in self._constants.items():
            if not isinstance(value, np.ndarray):
                continue
            with self.writer.at(f"the constant '{name}'"):
                if value.size > _LARGEST_CONSTANT:
                    raise RefusalError(f"it has over {_LARGEST_CONSTANT} elements; pass it instead")
                data = self.writer.new(name, type_of(dace.typeclass(value.dtype.type)))
                data.shape = [literal(size) for size in value.shape]
                array = self.connected[name] = Array.of(data, data.shape)
                for index, element in np.ndenumerate(value):
                    target = array.at([literal(i) for i in index])
                    self.writer.store(target, expressions.constant(element))

    @contextlib.contextmanager
    def binding(self, values: Mapping[str, Term]) -> Iterator[None]:
        outer = self.known
        self.known = outer | dict(values)
        try:
            yield
        finally:
            self.known = outer

    def value(self, name: str) -> Term:
        if name in self.known:
            return self.known[name]
        if name in self._constants and not isinstance(self._constants[name], np.ndarray):
            return expressions.constant(self._constants[name])
        if name in self.sdfg.arrays:
            if not (array := self.array(name)).is_one_element():
                raise RefusalError(f"the array '{name}' is used as a number")
            return array.first()
        if name in self._variables or (name in self.assigned and name in self.sdfg.symbols):
            return self.variable(name)
        if name in expressions.CONSTANTS:
            return literal(expressions.CONSTANTS[name], "f64")
        raise RefusalError(f"'{name}' is no symbol or number that is defined here")

    def variable(self, name: str, default_type: str = "i64") -> Term:
        """The scalar that holds a symbol which edges or loops set."""
        if name not in self._variables:
            declared = self.sdfg.symbols.get(name)
            type = type_of(declared).replace("i32", "i64") if declared else default_type
            on_edges = type == "i64" and not self._in_map
            data = self.writer.new(f"{name}.0", type, "variable" if on_edges else "transient")
            data.droppable = True
            self._variables[name] = data
        return terms.load(self._variables[name])

    def define(self, name: str, value: Term) -> None:
        """Gives a symbol the value that it has when the SDFG starts."""
        if name in self.sdfg.symbols:
            is_real = np.dtype(self.sdfg.symbols[name].type).kind == "f"
            if is_real or value.type[0] == "f":
                value = cast(value, type_of(self.sdfg.symbols[name]))
        if name in self.assigned or not value.is_stable():
            self.assign(name, value)
        else:
            self.known[name] = value

    def assign(self, name: str, value: Term) -> None:
        if name in self.sdfg.arrays:
            raise RefusalError(f"it assigns to '{name}', which is data and no symbol")
        variable = self.variable(name, value.type)
        wider = arithmetic.common_type(variable, value, least="bool")
        if name not in self.sdfg.symbols and wider != variable.type:
            raise RefusalError(f"'{name}' is given values of several types; declare the symbol")
        value = cast(value, variable.type)
        self.writer.store(variable, value)
        self.known.pop(name, None)
        may_stand_anywhere = self._in_map or not value.reads_an_array()
        if value.is_stable() and may_stand_anywhere and len(value.text) <= _LONGEST_KNOWN:
            self.known[name] = value

    def forget(self, names: set[str]) -> None:
        self.known = {name: value for name, value in self.known.items() if name not in names}

    def array(self, name: str) -> Array:
        if name in self.connected:
            return self.connected[name]
        if name not in self.sdfg.arrays:
            raise RefusalError(f"'{name}' is no array")
        descriptor = self.sdfg.arrays[name]
        check_kind(name, descriptor)
        if isinstance(descriptor, dace.data.View) or not descriptor.transient:
            raise RefusalError(f"'{name}' is not connected to any data here")
        shape, strides = self.layout(descriptor)
        if name not in self._transients:
            if any(n != ONE and stride == ZERO for n, stride in zip(shape, strides, strict=True)):
                raise RefusalError(f"the elements of '{name}' share memory")
            data = self._transients[name] = self.writer.new(name, type_of(descriptor.dtype))
            data.persistent = descriptor.lifetime.name in ("Persistent", "Global", "External")
        return Array.of(self._transients[name], shape, strides)

    def element(self, name: str, indices: Sequence[Term]) -> Term:
        array = self.array(name)
        if name in self.sdfg.arrays and len(indices) == len(array.shape):
            indices = [i + x for i, x in zip(indices, self.offsets(name), strict=True)]
        return array.at(indices)

    def offsets(self, name: str) -> list[Term]:
        return [self.integer(offset) for offset in self.sdfg.arrays[name].offset]

    def layout(self, descriptor: Any) -> tuple[list[Term], list[Term]]:
        return [*map(self.integer, descriptor.shape)], [*map(self.integer, descriptor.strides)]

    def ranges(self, subset: Any) -> list[tuple[Term, Term, Term]]:
        """The first index, the number of indices and the step, for each dimension."""
        if not isinstance(subset, dace.subsets.Range) or any(t != 1 for t in subset.tile_sizes):
            raise RefusalError(f"the subset '{subset}' is not one range for each dimension")
        result = []
        for bounds in subset.ndrange():
            first, last, step = map(self.integer, bounds)
            count = ONE if first == last else terms.floor_divide(last - first, step) + 1
            result.append((first, count, step))
        return result

    def part(self, array: Array, name: str, subset: Any) -> Array:
        """The subset of `array`, which this SDFG calls `name`."""
        ranges, offsets = self.ranges(subset), self.offsets(name)
        if len(ranges) != len(array.shape):
            raise RefusalError(f"the subset '{subset}' does not have the dimensions of '{name}'")
        starts = [first + offset for (first, _, _), offset in zip(ranges, offsets, strict=True)]
        return array.sliced(starts, [r[1] for r in ranges], [r[2] for r in ranges])

    def integer(self, expression: Any) -> Term:
        term = self.symbolic(expression)
        if term.type[0] == "f":
            raise RefusalError(f"the index or size '{expression}' is no integer")
        return cast(term, "i64")

    def symbolic(self, expression: Any) -> Term:
        """A SymPy expression, or a plain number."""
        e = expression.expr if isinstance(expression, dace.symbolic.SymExpr) else expression
        if isinstance(e, str):
            return self.evaluate(expressions.parse_expression(e))
        if not isinstance(e, sympy.Basic):
            return expressions.constant(e)
        if e.is_Integer:
            return literal(int(e))
        if e.is_Symbol:
            return self.value(e.name)
        if isinstance(e, sympy.floor | sympy.ceiling):
            a, b = map(self.symbolic, sympy.together(e.args[0]).as_numer_denom())
            function = "int_floor" if isinstance(e, sympy.floor) else "int_ceil"
            return cast(arithmetic.FUNCTIONS[function](a, b), "i64")
        if e.is_Add or e.is_Mul:
            if any(r.q != 1 for r in e.atoms(sympy.Rational)) or e.has(sympy.Pow):
                a, b = e.as_numer_denom()
                if b != 1:
                    return arithmetic.binary("/", self.symbolic(a), self.symbolic(b))
            combine = functools.partial(arithmetic.binary, "+" if e.is_Add else "*")
            return functools.reduce(combine, map(self.symbolic, e.args))
        if isinstance(e, sympy.Min | sympy.Max | sympy.Mod):
            term = arithmetic.FUNCTIONS[type(e).__name__](*map(self.symbolic, e.args))
            return self._without_needless_clamp(term)
        return self.symbolic(dace.symbolic.symstr(e))

    def _without_needless_clamp(self, term: Term) -> Term:
        """GT4Py writes a size as max(0, n). That is n, if n is at least an argument's extent."""
        if term.op == "max" and term.type == "i64" and ZERO in term.args:
            size = term.args[term.args[0] == ZERO]
            for extent in {n for data in self.writer.interface.values() for n in data.shape}:
                if (excess := (size - extent).value) is not None and excess >= 0:
                    return size
        return term


def python_of(code: Any) -> list[ast.stmt]:
    """The statements of one of DaCe's code blocks."""
    if code.language != dace.Language.Python:
        raise RefusalError(f"its language is {code.language.name}, and only Python can be read")
    return expressions.parse(code.as_string)


def assignments(code: Any) -> list[tuple[str, ast.expr]]:
    """What a loop's initialisation or update assigns."""
    result: list[tuple[str, ast.expr]] = []
    for statement in python_of(code) if code else []:
        match statement:
            case ast.Assign([ast.Name(name)], value):
                result.append((name, value))
            case ast.AugAssign(ast.Name(name) as target, op, value):
                result.append((name, ast.BinOp(target, op, value)))
            case _:
                raise RefusalError(f"'{ast.unparse(statement)}' is no assignment to a symbol")
    return result


def assigned_in(region: Any) -> set[str]:
    """The symbols that the edges and loops inside a region set."""
    names = set()
    for inner in region.all_control_flow_regions():
        names |= {name for edge in inner.edges() for name in edge.data.assignments}
        if inner is not region and isinstance(inner, dace.sdfg.state.LoopRegion):
            for code in (inner.init_statement, inner.update_statement):
                names |= {name for name, _ in assignments(code)}
    return names
