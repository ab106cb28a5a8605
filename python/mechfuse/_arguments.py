"""A graph's arguments: what they are, how to allocate them, and how a call gives them."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mechfuse import _checks, _core, _device_arrays
from mechfuse._errors import InputError, LimitError

_CACHE_LINE = 64


@dataclasses.dataclass(frozen=True)
class Argument:
    """An array or, with an empty shape, a scalar that the caller provides."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[str, ...]
    """Expressions in the graph's symbols."""
    written: bool
    default: float | None
    unique: bool
    """Whether it is an index array in which no value may repeat."""


class Signature:
    def __init__(self, graph: _core.Graph) -> None:
        self._graph = graph
        self.arguments = {fields[0]: Argument(*fields) for fields in graph.arguments()}
        self.symbols = tuple(graph.symbols())

    def split(self, given: Mapping[str, object]) -> tuple[dict[str, NDArray[Any]], dict[str, int]]:
        """Sorts a call's keywords into arrays and symbols."""
        arrays = {}
        symbols = {}
        for name, value in given.items():
            if name in self.arguments:
                arrays[name] = _as_array(self.arguments[name], value)
            elif name in self.symbols:
                symbols[name] = _checks.integer(f"symbol '{name}'", value)
            else:
                hint = _core.did_you_mean(name, [*self.arguments, *self.symbols], "leave it out")
                raise InputError(f"the graph has no argument '{name}'; {hint}")
        return arrays, symbols

    def take_device_arrays(self, given: dict[str, object]) -> dict[str, _device_arrays.DeviceArray]:
        """Removes from a call's keywords the arrays that lie on a GPU."""
        taken = {}
        for name in self.arguments:
            if array := _device_arrays.view(f"'{name}'", given.get(name)):
                taken[name] = array
                del given[name]
        return taken

    def allocate(self, given: Mapping[str, int]) -> dict[str, Any]:
        for name in given:
            if name not in self.symbols:
                known = ", ".join(self.symbols) or "none"
                raise InputError(f"the graph has no symbol '{name}'; it has {known}")
        _, symbols = self.split(given)
        layouts = zip(self.arguments.values(), self._graph.layouts(symbols), strict=True)
        return {argument.name: _filled(argument, *layout) for argument, layout in layouts} | symbols


def _as_array(argument: Argument, value: object) -> NDArray[Any]:
    if type(value) is np.ndarray:
        return value
    if (
        type(value) is float
        and argument.dtype == np.float64
        and not (argument.shape or argument.written)
    ):
        return np.array(value)
    what = f"'{argument.name}'"
    if isinstance(value, np.ma.MaskedArray):
        raise InputError(f"{what} is a masked array, and its mask would be ignored")
    if isinstance(value, np.ndarray):
        return value
    if _device_arrays.view(what, value):
        raise InputError(f"{what} is on a GPU; compile for the target 'cuda', or copy it to NumPy")
    if argument.shape:
        raise _checks.wrong_type(what, f"a NumPy array of {argument.dtype}", value)
    if argument.written:
        raise InputError(
            f"the graph writes {what}, so pass an array that can hold the result: "
            f"numpy.array(value, dtype='{argument.dtype}')"
        )
    if argument.dtype.kind == "b":
        if not isinstance(value, bool | np.bool_):
            raise _checks.wrong_type(what, "True or False", value)
        return np.array(value)
    if argument.dtype.kind == "i":
        limits = np.iinfo(argument.dtype)
        return np.array(_checks.integer(what, value, limits.min, limits.max), argument.dtype)
    number = _checks.real(what, value)
    if math.isfinite(number) and abs(number) > float(np.finfo(argument.dtype).max):
        raise InputError(f"{what} is {number}, which {argument.dtype} cannot hold")
    return np.array(number, argument.dtype)


def _filled(
    argument: Argument, shape: list[int], strides: list[int], span: int, least: int
) -> NDArray[Any]:
    size = argument.dtype.itemsize
    try:
        memory = np.zeros(span * size + _CACHE_LINE, np.uint8)
    except MemoryError:
        raise LimitError(f"no memory for '{argument.name}', of shape {shape}") from None
    offset = -memory.ctypes.data % _CACHE_LINE
    if span > 0:
        offset += size * sum(max(-s, 0) * (n - 1) for n, s in zip(shape, strides, strict=True))
    array: NDArray[Any] = np.ndarray(
        shape, argument.dtype, memory, offset, [stride * size for stride in strides]
    )
    if argument.default is not None:
        array[...] = argument.default
    elif argument.unique:
        array[...] = least + np.arange(array.size)
    elif least != 0:
        array[...] = least
    return array
