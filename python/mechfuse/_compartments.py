"""The variables of a population of single compartments. Their rules are in C++."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from mechfuse import _core
from mechfuse._cell import Indices, Reals, Site
from mechfuse._errors import InputError
from mechfuse._view import checked_view

# Stands for the cells of a value that all share. Its view may outlast the sharing.
_ALL = -1


class Compartments:
    def __init__(self, handle: _core.Population, size: int) -> None:
        self.handle = handle
        self.simulation = handle.simulation()
        self.units = handle.units()
        self._size = size
        self._unscaled: dict[str, Reals] = {}

    def read(self, name: str, store: Callable[[Indices, Reals], None]) -> Reals:
        view = self.handle.view(name)
        view.flags.writeable = False
        return checked_view(view, self._all_cells if view.ndim else np.array(_ALL), store)

    def write(self, name: str, values: Reals, where: object) -> None:
        _expect_none("where", where)
        if values.ndim > 1:
            raise InputError(f"'{name}' has shape {values.shape}, which is too many dimensions")
        self.handle.set(name, values)
        self._unscaled.pop(name, None)

    def write_cells(self, name: str, cells: Indices, values: Reals) -> None:
        if cells.size == 1 and cells[0] == _ALL:
            self.write(name, values, None)
            return
        self.handle.set_cells(name, cells, values)
        if name in self._unscaled:
            self._unscaled[name][cells] = values

    def scale(self, name: str, factors: Reals, where: object) -> None:
        _expect_none("where", where)
        if factors.shape not in ((), (1,), (self._size,)):
            raise InputError(f"give one factor, or one for each of the {self._size} cells")
        if name in self.handle.columns():
            raise InputError(f"cannot scale '{name}', which the simulation changes; set it")
        unscaled = self._unscaled.get(name)
        if unscaled is None:
            unscaled = np.broadcast_to(self.handle.view(name), self._size).copy()
        self.handle.set(name, unscaled * factors)
        self._unscaled[name] = unscaled

    def sites(self, name: str, where: object) -> NoReturn:
        raise InputError("single compartments have no sites")

    def node_at(self, at: object) -> int:
        _expect_none("at", at)
        return 0

    def target(self, mechanism: str, at: object) -> tuple[str, int]:
        return mechanism, self.node_at(at)

    def mechanism_of(self, port: str) -> str:
        return port

    def keep(self, names: Sequence[str]) -> None:
        for name in names:
            self.handle.view(name)

    def initialize(self) -> None:
        self.handle.initialize()

    def run(
        self, steps: int, names: list[str], at: object, *recording: Any
    ) -> tuple[list[Site] | None, tuple[Any, ...]]:
        _expect_none("at", at)
        return None, self.handle.run(steps, names, *recording)

    def save(self) -> tuple[Any, ...]:
        return self.handle.save(), self._unscaled

    def restore(self, saved: tuple[Any, ...]) -> None:
        self.handle.restore(saved[0])
        self._unscaled = {name: values.copy() for name, values in saved[1].items()}

    @functools.cached_property
    def _all_cells(self) -> Indices:
        return np.arange(self._size)


def _expect_none(what: str, value: object) -> None:
    if value is not None:
        raise InputError(f"{what}= names a part of a Cell, and these are single compartments")
