"""Reads and writes the arguments of branched cells, which have the axes [tile, row, lane]."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mechfuse import _core
from mechfuse._cell import Cell, Indices, Reals

Rows = Indices | slice


def compact(table: Reals) -> Reals:
    """A table has a row for each site, and a column for each cell or one for them all."""
    first = table[:, :1]
    return first if np.array_equal(table, np.broadcast_to(first, table.shape), True) else table


def table_of(cells: Sequence[Cell], column: Callable[[Cell], Any]) -> Reals:
    return compact(np.column_stack([np.atleast_1d(column(cell)) for cell in cells]))


def with_rows(table: Reals, rows: Indices, values: Reals) -> Reals:
    """A copy, with as many columns as either has."""
    columns = max(table.shape[1], values.shape[1])
    result = np.array(np.broadcast_to(table, (len(table), columns)))
    result[rows] = values
    return result


class Tiles:
    def __init__(self, handle: _core.BranchedCells, size: int, width: int) -> None:
        self._handle, self._size, self._width = handle, size, width

    def get(self, data: str, rows: Rows = slice(None)) -> Reals:
        """A table that is a copy."""
        array = self._handle.argument(data, False)
        if array.ndim == 0:
            return np.array([[array]])
        table = array[:, rows].transpose(1, 0, 2)
        table = np.array(table).reshape(len(table), -1)
        return table[:, : self._size if table.shape[1] >= self._size else 1]

    def put(self, data: str, table: Reals, rows: Rows = slice(None)) -> None:
        """Tiles go on sharing a parameter for as long as all cells have the same values."""
        table = compact(table)
        if table.shape[1] > 1:
            self._handle.unshare(data)
        array = self._handle.argument(data, True)
        if array.ndim == 0:
            array[...] = table[0, 0]
        elif table.shape[1] == 1:
            array[:, rows] = table
        else:
            # The lanes that fill the last tile repeat the last cell.
            table = np.pad(table, ((0, 0), (0, -self._size % self._width)), "edge")
            array[:, rows] = table.reshape(len(table), -1, self._width).transpose(1, 0, 2)

    def put_indices(self, data: str, indices: Indices | int) -> None:
        self._handle.argument(data, True)[...] = indices
