"""Python expressions, as DaCe holds them in tasklets, conditions and assignments."""

import ast
import math
from collections.abc import Callable, Collection, Sequence

import numpy as np

from mechfuse._dace import arithmetic, terms
from mechfuse._dace.statements import For, Writer
from mechfuse._dace.terms import ONE, ZERO, RefusalError, Term, cast, literal

OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.LShift: "<<",
    ast.RShift: ">>",
}
COMPARISONS: dict[type, str] = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
CONSTANTS = {"inf": math.inf, "INFINITY": math.inf, "nan": math.nan, "NAN": math.nan}
_MODULES = ("", "math", "dace", "dace.math", "numpy", "np", "std")
_IN_MODULES = CONSTANTS | {"pi": math.pi, "e": math.e}


def constant(value: object) -> Term:
    if isinstance(value, bool | np.bool_):
        return literal(bool(value), "bool")
    if isinstance(value, int | np.integer) and -(2**63) <= value <= 2**63:
        return literal(int(value))
    if isinstance(value, float | np.floating):
        return literal(float(value), "f32" if isinstance(value, np.float32) else "f64")
    raise RefusalError(f"the graph has no type for the value {value!r}")


def parse(code: str) -> list[ast.stmt]:
    try:
        return ast.parse(code.strip()).body
    except SyntaxError:
        raise RefusalError(f"{code!r} is not Python") from None


def parse_expression(code: str) -> ast.expr:
    match parse(code):
        case [ast.Expr(value)]:
            return value
    raise RefusalError(f"{code!r} is not one expression")


class Evaluator:
    """Turns expressions into terms. It writes a branch where a load needs a guard."""

    def __init__(
        self,
        writer: Writer,
        name: Callable[[str], Term],
        element: Callable[[str, Sequence[Term]], Term],
        lazy: Collection[str] = (),
    ) -> None:
        """`lazy` has the names that, like subscripts, load only when they are evaluated."""
        self._writer = writer
        self._name = name
        self._element = element
        self._lazy = lazy

    def __call__(self, node: ast.expr) -> Term:
        match node:
            case ast.Constant(value):
                return constant(value)
            case ast.Name(name):
                return self._name(name)
            case ast.Attribute(module, name) if (
                ast.unparse(module) in _MODULES and name in _IN_MODULES
            ):
                return literal(_IN_MODULES[name], "f64")
            case ast.Subscript(ast.Name(name), index):
                indices = [
                    self(i) for i in (index.elts if isinstance(index, ast.Tuple) else [index])
                ]
                if any(i.type[0] == "f" for i in indices):
                    raise RefusalError(f"an index of '{name}' is no integer")
                return self._element(name, [cast(i, "i64") for i in indices])
            case ast.UnaryOp(ast.UAdd(), a):
                return self(a)
            case ast.UnaryOp(ast.USub(), a):
                return arithmetic.negative(self(a))
            case ast.UnaryOp(ast.Not(), a):
                return terms.negation(cast(self(a), "bool"))
            case ast.UnaryOp(ast.Invert(), a):
                return arithmetic.invert(self(a))
            case ast.BinOp(a, ast.Pow(), b):
                return self._power(self(a), self(b))
            case ast.BinOp(a, op, b) if type(op) in OPERATORS:
                return arithmetic.binary(OPERATORS[type(op)], self(a), self(b))
            case ast.Compare(a, [op], [b]) if type(op) in COMPARISONS:
                return arithmetic.compare(COMPARISONS[type(op)], self(a), self(b))
            case ast.BoolOp(op, [first, *others]):
                return self._logical(op, first, others)
            case ast.IfExp(test, a, b):
                return self._choice(self(test), a, b)
            case ast.Call(function, args, []):
                return self._call(ast.unparse(function), args)
        raise RefusalError(f"the expression '{ast.unparse(node)}' has no counterpart in the graph")

    def _call(self, function: str, args: list[ast.expr]) -> Term:
        module, _, name = function.rpartition(".")
        if module in _MODULES and name in ("pow", "ipow") and len(args) == 2:
            base, exponent = map(self, args)
            if exponent.type != "i64":
                base = cast(base, arithmetic.common_type(base, exponent))
            return self._power(base, exponent)
        if name == "IfExpr" and len(args) == 3:
            return self._choice(self(args[0]), args[1], args[2])
        if module not in _MODULES or name not in arithmetic.FUNCTIONS:
            raise RefusalError(f"the function '{function}' has no counterpart in the graph")
        values = [self(arg) for arg in args]
        try:
            return arithmetic.FUNCTIONS[name](*values)
        except TypeError:
            raise RefusalError(f"'{function}' does not take {len(args)} arguments") from None

    def _power(self, base: Term, exponent: Term) -> Term:
        if result := arithmetic.power(base, exponent):
            return result
        # By squaring. A negative power is 1 over the positive one, in integers.
        writer, exponent = self._writer, cast(exponent, "i64")
        result, square = writer.snapshot(ONE), writer.snapshot(cast(base, "i64"))
        with writer.nest(For, [("bit", ZERO, literal(63))]) as (bit,):
            bits = arithmetic.binary(">>", terms.call("abs", exponent), bit)
            writer.store(
                result,
                arithmetic.select(arithmetic.binary("&", bits, ONE), result * square, result),
            )
            writer.store(square, square * square)
        is_negative = arithmetic.compare("<", exponent, ZERO)
        return arithmetic.select(is_negative, arithmetic.binary("/", ONE, result), result)

    def _needs_guard(self, *nodes: ast.expr) -> bool:
        return any(
            isinstance(part, ast.Subscript)
            or (isinstance(part, ast.Name) and part.id in self._lazy)
            for node in nodes
            for part in ast.walk(node)
        )

    def _logical(self, op: ast.boolop, first: ast.expr, others: list[ast.expr]) -> Term:
        result = cast(self(first), "bool")
        for other in others:
            if not self._needs_guard(other):
                result = arithmetic.logical(type(op).__name__.lower(), result, self(other))
            elif isinstance(op, ast.And):
                result = cast(self._choice(result, other, ast.Constant(False)), "bool")
            else:
                result = cast(self._choice(result, ast.Constant(True), other), "bool")
        return result

    def _choice(self, condition: Term, a: ast.expr, b: ast.expr) -> Term:
        if not self._needs_guard(a, b):
            return arithmetic.select(condition, self(a), self(b))
        arms = self._writer.branch(condition).blocks()
        values = []
        for arm, node in zip(arms, (a, b), strict=True):
            with self._writer.block(arm):
                values.append(self(node))
        type = arithmetic.common_type(*values, least="bool")
        result = terms.load(self._writer.new("choice", type))
        for arm, value in zip(arms, values, strict=True):
            with self._writer.block(arm):
                self._writer.store(result, value)
        return result
