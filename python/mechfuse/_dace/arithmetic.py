"""Operators and functions, with the types and the meaning that they have in DaCe's C++."""

import functools
import math
from collections.abc import Callable

from mechfuse._dace import terms
from mechfuse._dace.terms import ONE, ZERO, RefusalError, Term, call, cast, infix, literal

_RANKS = ["bool", "i64", "f32", "f64"]
_BITWISE = {
    "&": "bitwise_and",
    "|": "bitwise_or",
    "^": "bitwise_xor",
    "<<": "left_shift",
    ">>": "right_shift",
}
_LOGICAL = {"&": "and", "|": "or"}


def common_type(*values: Term, least: str = "i64") -> str:
    return max(least, *(value.type for value in values), key=_RANKS.index)


def promoted(*values: Term, least: str = "i64") -> list[Term]:
    return [cast(value, common_type(*values, least=least)) for value in values]


def select(condition: Term, a: Term, b: Term) -> Term:
    return call("select", cast(condition, "bool"), *promoted(a, b, least="bool"))


def compare(op: str, a: Term, b: Term) -> Term:
    a, b = promoted(a, b)
    return infix(a, op, b, "bool")


def logical(op: str, *values: Term) -> Term:
    return functools.reduce(lambda a, b: infix(a, op, b), [cast(x, "bool") for x in values])


def negative(a: Term) -> Term:
    (a,) = promoted(a)
    if a.type == "i64":
        return a * -1
    return Term(f"(-{a})", a.type, "neg", (a,)) if a.value is None else literal(-a.value, a.type)


def invert(a: Term) -> Term:
    return terms.negation(a) if a.type == "bool" else binary("^", a, literal(-1))


def binary(op: str, a: Term, b: Term) -> Term:
    """As in C, `/` truncates integers and `%` has the dividend's sign. `//` is Python's."""
    if a.type == b.type == "bool" and op in "&|^":
        return logical(_LOGICAL[op], a, b) if op in _LOGICAL else compare("!=", a, b)
    a, b = promoted(a, b)
    if a.type != "i64":
        if op in _BITWISE:
            raise RefusalError(f"'{op}' needs integers")
        if op == "//":
            return call("floor", infix(a, "/", b))
        return call("fmod", a, b) if op == "%" else infix(a, op, b)
    if op in _BITWISE:
        return call(_BITWISE[op], a, b)
    if op == "//":
        return terms.floor_divide(a, b)
    if op in "/%":
        quotient = terms.floor_divide(_abs(a), _abs(b))
        quotient = select(binary("^", _is_negative(a), _is_negative(b)), quotient * -1, quotient)
        return quotient if op == "/" else a - quotient * b
    return a + b if op == "+" else a - b if op == "-" else a * b


def power(base: Term, exponent: Term) -> Term | None:
    """None for two integers whose power needs a loop."""
    (base,) = promoted(base)
    n = exponent.value
    if n is not None and abs(n) <= 64 and n == int(n):
        if n < 0:
            return binary("/", ONE, _multiplied_out(base, -int(n)))
        return _multiplied_out(base, int(n))
    if n == 0.5:
        return _real("sqrt", base)
    if n == -0.5:
        return binary("/", ONE, _real("sqrt", base))
    if common_type(base, exponent) == "i64":
        return None
    return _real("pow", base, cast(exponent, base.type) if exponent.type == "i64" else exponent)


def _multiplied_out(base: Term, n: int) -> Term:
    if n < 2:
        return base if n else literal(1, base.type)
    half = _multiplied_out(base, n // 2)
    square = binary("*", half, half)
    return binary("*", square, base) if n % 2 else square


def _is_negative(a: Term) -> Term:
    return compare("<", a, ZERO)


def _abs(a: Term) -> Term:
    (a,) = promoted(a)
    return call("abs", a) if a.value is None else literal(abs(a.value), a.type)


def _real(function: str, *args: Term) -> Term:
    """A function of <cmath>, which computes in double unless all its arguments are float."""
    type = "f32" if all(arg.type == "f32" for arg in args) else "f64"
    return call(function, *(cast(arg, type) for arg in args))


def _of_one_real(function: str, a: Term) -> Term:
    return _real(function, a)


def _extremum(function: str, first: Term, *others: Term) -> Term:
    if not others:
        return first
    a, b = promoted(first, _extremum(function, *others))
    return terms.extremum(function, a, b) if a.type == "i64" else call(function, a, b)


def _ignoring_nan(function: str, a: Term, b: Term) -> Term:
    return select(compare("!=", b, b), a, _extremum(function, a, b))


def _python_modulo(a: Term, b: Term) -> Term:
    a, b = promoted(a, b)
    if a.type == "i64":
        return infix(a, "%", b)
    return binary("-", a, binary("*", binary("//", a, b), b))


def _sign(a: Term) -> Term:
    return cast(binary("-", compare(">", a, ZERO), _is_negative(a)), common_type(a))


def _trunc(a: Term) -> Term:
    return select(_is_negative(a), _real("ceil", a), _real("floor", a))


def _round_away(a: Term) -> Term:
    """C's round, which takes halves away from zero."""
    is_half = compare("==", _abs(binary("-", a, _trunc(a))), literal(0.5, "f32"))
    return select(is_half, binary("+", _trunc(a), _sign(a)), _real("round", a))


def _narrowed(bits: int, signed: bool, a: Term) -> Term:
    fits = a.type != "i64" or (a.data and a.data.type == "i32")
    if bits == 32 and fits:
        return cast(a, "i64")
    a, shift = cast(a, "i64"), signed << (bits - 1)
    if a.value is not None:
        return literal((a.value + shift) % (1 << bits) - shift)
    return infix(a + shift, "%", literal(2**bits)) - shift


def _named(names: str, function: Callable[..., Term]) -> dict[str, Callable[..., Term]]:
    return dict.fromkeys(names.split(), function)


_OF_ONE_REAL = (
    "sqrt exp expm1 log log10 floor ceil sin cos tan asin acos atan sinh cosh tanh erf erfc"
)
_COMPARISONS = {"Eq": "==", "Ne": "!=", "Lt": "<", "Le": "<=", "Gt": ">", "Ge": ">="}
_INFINITY = literal(math.inf, "f32")

FUNCTIONS: dict[str, Callable[..., Term]] = {
    **{name: functools.partial(_of_one_real, name) for name in _OF_ONE_REAL.split()},
    **{name: functools.partial(compare, op) for name, op in _COMPARISONS.items()},
    **{name: functools.partial(binary, op) for op, name in _BITWISE.items()},
    **_named("float64 double float", lambda a: cast(a, "f64")),
    **_named("bool bool_", lambda a: cast(a, "bool")),
    **_named("int int64", lambda a: cast(a, "i64")),
    **_named("abs Abs", _abs),
    **_named("min Min", functools.partial(_extremum, "min")),
    **_named("max Max", functools.partial(_extremum, "max")),
    **_named("Mod PyMod py_mod FtnModulo", _python_modulo),
    **_named("CMod c_mod FtnMod", functools.partial(binary, "%")),
    **_named("int_floor py_floor", functools.partial(binary, "//")),
    **_named("sign sgn sign_numpy_2", _sign),
    # DaCe's front end writes np.rint as round, and so means Python's and not C's.
    **_named("round rint nearbyint", lambda a: _real("round", a)),
    **_named("AND And", functools.partial(logical, "and")),
    **_named("OR Or", functools.partial(logical, "or")),
    "Not": lambda a: terms.negation(cast(a, "bool")),
    "IfExpr": select,
    "ROUND": _round_away,
    "float32": lambda a: cast(a, "f32"),
    "int32": functools.partial(_narrowed, 32, True),
    "int16": functools.partial(_narrowed, 16, True),
    "int8": functools.partial(_narrowed, 8, True),
    "uint16": functools.partial(_narrowed, 16, False),
    "uint8": functools.partial(_narrowed, 8, False),
    "atan2": lambda a, b: _real("atan2", a, b),
    "fmod": lambda a, b: _real("fmod", a, b),
    "fabs": lambda a: _real("abs", a),
    "fmin": functools.partial(_ignoring_nan, "min"),
    "fmax": functools.partial(_ignoring_nan, "max"),
    "exp2": lambda a: _real("pow", literal(2, "f32"), a),
    "np_float_pow": lambda a, b: _real("pow", cast(a, "f64"), b),
    "reciprocal": lambda a: binary("/", ONE, a),
    "trunc": _trunc,
    "ifloor": lambda a: a if a.type == "i64" else cast(_real("floor", a), "i64"),
    "int_ceil": lambda a, b: negative(binary("//", negative(a), b)),
    "bitwise_invert": invert,
    "isnan": lambda a: compare("!=", a, a),
    "isinf": lambda a: compare("==", _abs(a), _INFINITY),
    "isfinite": lambda a: compare("<", _abs(a), _INFINITY),
    "heaviside": lambda a, b: select(_is_negative(a), ZERO, select(compare(">", a, ZERO), ONE, b)),
}
