"""Builds a graph from Python, by writing its text form."""

import contextlib
import dataclasses
import itertools
import re
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from mechfuse import _checks
from mechfuse._errors import InputError
from mechfuse._graph import Graph
from mechfuse._term import Term, as_term, placeholders, post_order, spell

Value = Term | float
Indices = Value | tuple[Value, ...]
Bounds = Value | tuple[Value, Value] | tuple[Value, Value, str]

_TYPE_NAMES = {"float64": "f64", "float32": "f32", "int64": "i64", "int32": "i32", "bool": "bool"}

# Orders loads, stores and the starts of loops.
_clock = itertools.count()


def _name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.]*", _checks.instance("a name", name, str)):
        raise InputError(f"{name!r} is not a name of letters, digits, '_' and '.'")
    return f"`{name}`"


def _type_name(dtype: DTypeLike) -> str:
    if isinstance(dtype, str) and dtype in _TYPE_NAMES.values():
        return dtype
    try:
        return _TYPE_NAMES[np.dtype(dtype).name]
    except (TypeError, ValueError, KeyError):
        names = ", ".join(_TYPE_NAMES.values())
        raise InputError(f"dtype must be one of {names} or NumPy's like, not {dtype!r}") from None


def _citation() -> str:
    """The user's line that is building, for reports and errors."""
    ours = {__file__, contextlib.__file__}
    frame, line = next(x for x in traceback.walk_stack(None) if x[0].f_code.co_filename not in ours)
    file = re.sub(r"[^ -~]|[\"\\]", "?", Path(frame.f_code.co_filename).name)
    return f' @ "{file}":{line}'


def _tuple(indices: Indices) -> tuple[Value, ...]:
    return indices if isinstance(indices, tuple) else (indices,)


class _Load(Term):
    def __init__(self, source: "Container", indices: tuple[Value, ...]) -> None:
        subscript = f"[{placeholders(len(indices))}]" if indices else ""
        super().__init__(source._name + subscript, *indices)
        self.source = source
        self.time = next(_clock)


class Container:
    """An array, `a[i, j]`, or a scalar, `s[()]`. Assigning to an element adds a store."""

    def __init__(self, builder: "Builder", name: str) -> None:
        self._builder = builder
        self._name = _name(name)
        self._last_store = -1

    def __getitem__(self, indices: Indices) -> Term:
        return _Load(self, _tuple(indices))

    def __setitem__(self, indices: Indices, value: Value) -> None:
        self._builder._store(self, _tuple(indices), "=", value)

    def add(self, indices: Indices, value: Value) -> None:
        """Adds to an element that several iterations of a map may share."""
        self._builder._store(self, _tuple(indices), "+=", value)

    def multiply(self, indices: Indices, value: Value) -> None:
        """As `add`, for a product."""
        self._builder._store(self, _tuple(indices), "*=", value)

    def minimum(self, indices: Indices, value: Value) -> None:
        """As `add`, for the least value. A NaN stays."""
        self._builder._store(self, _tuple(indices), "min=", value)

    def maximum(self, indices: Indices, value: Value) -> None:
        """As `add`, for the greatest value. A NaN stays."""
        self._builder._store(self, _tuple(indices), "max=", value)

    # Without this, Python would iterate by indexing, for ever.
    __iter__ = None


@dataclasses.dataclass
class _Block:
    header: str
    start: int = dataclasses.field(default_factory=lambda: next(_clock))
    declarations: list[str] = dataclasses.field(default_factory=list)
    lines: list[str] = dataclasses.field(default_factory=list)
    earlier_loads: list[_Load] = dataclasses.field(default_factory=list)


class Builder:
    """Builds a Graph. Its methods follow the text form (docs/graph-format.md).

    b = mf.Builder("scale")
    n = b.symbol("n")
    a = b.array("a", n)
    with b.map(i=n) as (i,):
        a[i] = 2 * b.call("exp", a[i])
    graph = b.build()
    """

    def __init__(self, name: str = "main") -> None:
        self._blocks = [_Block(f"mechfuse 2\ngraph {_name(name)}")]

    def symbol(self, name: str, *, within: tuple[int, int] | None = None) -> Term:
        """An integer argument. Each call checks that it lies in `within`, `(begin, end)`."""
        self._blocks[0].declarations.append(f"symbol {_name(name)}{self._within(within)}")
        return Term(_name(name))

    def variable(self, name: str) -> Container:
        """An integer, `k[()]`, that control flow sets with `edge`."""
        self._blocks[0].declarations.append(f"variable {_name(name)}")
        return Container(self, name)

    def array(
        self,
        name: str,
        *shape: Value,
        dtype: DTypeLike = "f64",
        strides: Sequence[Value] = (),
        unique: bool = False,
        sorted: bool = False,
        within: tuple[Value, Value] | None = None,
    ) -> Container:
        """The caller's array or, with no shape, scalar."""
        rest = f" strides [{self._list(strides)}]" if strides else ""
        rest += " unique" * bool(unique) + " sorted" * bool(sorted) + self._within(within)
        keyword = "array" if shape else "scalar"
        return self._declare(self._blocks[0], keyword, name, shape, dtype, rest)

    def transient(self, name: str, *shape: Value, dtype: DTypeLike = "f64") -> Container:
        """The graph's own array or scalar, zero at first."""
        return self._declare(self._blocks[0], "transient", name, shape, dtype)

    def local(self, name: str, *shape: Value, dtype: DTypeLike = "f64") -> Container:
        """Private to an iteration of the innermost map, and zero at its start."""
        for block in reversed(self._blocks):
            if block.header.startswith("map "):
                return self._declare(block, "local", name, shape, dtype)
        raise InputError(f"local {name!r} must be declared inside a map")

    @staticmethod
    def call(function: str, *operands: Value) -> Term:
        """A function or cast of the text form, such as "exp", "min", "select" or "f64"."""
        return Term(f"{_name(function)}({placeholders(len(operands))})", *operands)

    @contextlib.contextmanager
    def map(self, /, **ranges: Bounds) -> Iterator[tuple[Term, ...]]:
        """Runs its body at each point, in any order.

        A range is `end`, `(begin, end)`, or `(begin, end, schedule)` with a schedule such as
        "lanes".
        """
        with self._open(f"map {self._ranges(ranges)}"):
            yield tuple(Term(_name(name)) for name in ranges)

    @contextlib.contextmanager
    def for_(self, name: str, bounds: Bounds) -> Iterator[Term]:
        with self._open(f"for {self._ranges({name: bounds})}"):
            yield Term(_name(name))

    def while_(self, condition: Value) -> contextlib.AbstractContextManager[None]:
        return self._open(f"while {self._list([condition])}")

    def break_(self) -> None:
        """Ends the innermost `for_` or `while_`."""
        self._blocks[-1].lines.append(f"break{_citation()}")

    def if_(self, condition: Value) -> contextlib.AbstractContextManager[None]:
        return self._open(f"if {self._list([condition])}")

    def else_(self) -> contextlib.AbstractContextManager[None]:
        """Directly after an `if_`."""
        return self._open("else")

    def state(self, name: str) -> contextlib.AbstractContextManager[None]:
        return self._open(f"state {_name(name)}")

    def edge(self, variable: Container, value: Value) -> None:
        """Sets a variable, between states."""
        text = self._list([value])
        _checks.instance("variable", variable, Container)._last_store = next(_clock)
        self._blocks[-1].lines.append(f"edge {variable._name} = {text}{_citation()}")

    def build(self) -> Graph:
        if len(self._blocks) > 1:
            raise InputError("build() must come after the last `with` block")
        top = self._blocks[0]
        return Graph.parse("\n".join([top.header, *top.declarations, *top.lines]), "<builder>")

    def _declare(
        self,
        block: _Block,
        keyword: str,
        name: str,
        shape: Sequence[Value],
        dtype: DTypeLike,
        rest: str = "",
    ) -> Container:
        if any(isinstance(extent, tuple | list) for extent in shape):
            raise InputError(f"give the extents of {name!r} one by one: ({name!r}, n, m)")
        extents = f"[{self._list(shape)}]" if shape else ""
        block.declarations.append(f"{keyword} {_name(name)}: {_type_name(dtype)}{extents}{rest}")
        return Container(self, name)

    def _ranges(self, ranges: dict[str, Bounds]) -> str:
        texts = []
        for name, bounds in ranges.items():
            parts = bounds if isinstance(bounds, tuple) else (0, bounds)
            schedule = f" {_name(parts[2])}" if len(parts) == 3 else ""
            limits = self._use(parts[:2] if len(parts) == 3 else parts)
            texts.append(f"{_name(name)} in {':'.join(limits)}{schedule}")
        return ", ".join(texts)

    def _within(self, limits: tuple[Value, Value] | None) -> str:
        if limits is None:
            return ""
        return f" in {':'.join(self._use(_checks.instance('within', limits, tuple)))}"

    def _list(self, values: Sequence[Value]) -> str:
        return ", ".join(self._use(values))

    def _use(self, values: Sequence[Value], lets: list[str] | None = None) -> list[str]:
        terms = [as_term(value) for value in values]
        for load in post_order(terms):
            if not isinstance(load, _Load):
                continue
            if load.source._builder is not self:
                raise InputError(f"{load.source._name} belongs to another Builder")
            self._check_fresh(load)
            for block in self._blocks:
                if load.time < block.start and block.header.startswith(("for ", "while ")):
                    block.earlier_loads.append(load)
        return spell(terms, lets)

    @staticmethod
    def _check_fresh(load: _Load) -> None:
        """A term loads where it is used, but Python code reads as if it had loaded already."""
        if load.time < load.source._last_store:
            raise InputError(
                f"a term that reads {load.source._name} is used after a store to it; "
                "keep the old value in a local, or index again for the new one"
            )

    def _store(self, target: Container, indices: tuple[Value, ...], how: str, value: Value) -> None:
        lets: list[str] = []
        *subscripts, text = self._use([*indices, value], lets)
        element = target._name + (f"[{', '.join(subscripts)}]" if indices else "")
        store = f"{element} {how} {text}{_citation()}"
        self._blocks[-1].lines.append(f"tasklet {{ {'; '.join([*lets, store])} }}")
        target._last_store = next(_clock)

    @contextlib.contextmanager
    def _open(self, header: str) -> Iterator[None]:
        block = _Block(header + _citation())
        self._blocks.append(block)
        try:
            yield
        finally:
            self._blocks.pop()
        # On a later trip, the stores of the body come before all its uses.
        for load in block.earlier_loads:
            self._check_fresh(load)
        self._blocks[-1].lines += [block.header + " {", *block.declarations, *block.lines, "}"]
