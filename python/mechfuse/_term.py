"""The expressions of a Builder, and their spelling in the graph's text form."""

import numbers
from collections.abc import Callable, Iterable, Iterator
from typing import NoReturn

import numpy as np

from mechfuse import _checks
from mechfuse._errors import InputError


def _operator(form: str) -> "Callable[[Term, Term | float], Term]":
    return lambda left, right: Term(form, left, right)


class Term:
    """A formula. Python's operators build larger ones; `&`, `|` and `~` are and, or and not."""

    # NumPy's scalars then leave `number * term` to the term.
    __array_ufunc__ = None

    def __init__(self, form: str, *operands: "Term | float") -> None:
        """`form` is text with a `{k}` for each operand."""
        self._form = form
        self._operands = tuple(map(as_term, operands))

    __add__, __radd__ = _operator("{0} + {1}"), _operator("{1} + {0}")
    __sub__, __rsub__ = _operator("{0} - {1}"), _operator("{1} - {0}")
    __mul__, __rmul__ = _operator("{0}*{1}"), _operator("{1}*{0}")
    __truediv__, __rtruediv__ = _operator("{0}/{1}"), _operator("{1}/{0}")
    __floordiv__, __rfloordiv__ = _operator("{0} // {1}"), _operator("{1} // {0}")
    __mod__, __rmod__ = _operator("{0} % {1}"), _operator("{1} % {0}")
    __pow__, __rpow__ = _operator("pow({0}, {1})"), _operator("pow({1}, {0})")
    __lt__, __le__ = _operator("{0} < {1}"), _operator("{0} <= {1}")
    __gt__, __ge__ = _operator("{0} > {1}"), _operator("{0} >= {1}")
    __and__, __or__ = _operator("{0} and {1}"), _operator("{0} or {1}")

    def __eq__(self, other: "Term | float") -> "Term":  # type: ignore[override]
        return Term("{0} == {1}", self, other)

    def __ne__(self, other: "Term | float") -> "Term":  # type: ignore[override]
        return Term("{0} != {1}", self, other)

    def __neg__(self) -> "Term":
        return Term("-{0}", self)

    def __abs__(self) -> "Term":
        return Term("abs({0})", self)

    def __invert__(self) -> "Term":
        return Term("not {0}", self)

    def __bool__(self) -> NoReturn:
        raise InputError(
            "a term has no truth value yet; use Builder.if_, Builder.call('select', ...), "
            "Builder.call('min', ...), & or |"
        )


def as_term(value: "Term | float") -> Term:
    if isinstance(value, Term):
        return value
    if isinstance(value, bool | np.bool_):
        return Term("true" if value else "false")
    if isinstance(value, numbers.Integral):
        return Term(str(int(value)))
    return Term(repr(_checks.real("an operand that is not a term", value)))


def placeholders(count: int) -> str:
    return ", ".join(f"{{{k}}}" for k in range(count))


def post_order(roots: Iterable[Term]) -> Iterator[Term]:
    """Each term once, operands first, without recursion."""
    seen: set[int] = set()
    stack = [(root, False) for root in roots]
    while stack:
        term, expanded = stack.pop()
        if expanded:
            yield term
        elif id(term) not in seen:
            seen.add(id(term))
            stack.append((term, True))
            stack.extend((operand, False) for operand in term._operands)


def spell(roots: list[Term], lets: list[str] | None = None) -> list[str]:
    """The text of `roots`. Given `lets`, names each part there, so that sharing survives."""
    texts: dict[int, str] = {}
    for term in post_order(roots):
        text = term._form.format(*(texts[id(operand)] for operand in term._operands))
        if term._operands and lets is not None:
            lets.append(f"let _.{len(lets)} = {text}")
            text = f"_.{len(lets) - 1}"
        elif term._operands:
            text = f"({text})"
        texts[id(term)] = text
    return [texts[id(root)] for root in roots]
