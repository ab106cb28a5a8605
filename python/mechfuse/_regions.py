"""Groups the nodes of a Cell into regions, each with one set of mechanisms and ion styles."""

from typing import Any

import numpy as np

from mechfuse._cell import Cell, Indices


class Regions:
    """The graph numbers the nodes region by region. Such a number is called a row here."""

    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self.points = [name for name, one in cell.mechanisms.items() if one.kind != "density"]
        count = len(cell._parent)
        traits = [cell._has_membrane, *cell._ion_styles.values()] + [
            np.bincount(places, minlength=count)
            for name, places in cell._places.items()
            if name not in self.points
        ]
        self.of_node = np.unique(np.column_stack(traits), axis=0, return_inverse=True)[1].ravel()
        self.nodes = [np.flatnonzero(self.of_node == k) for k in range(self.of_node.max() + 1)]
        self.by_row = np.concatenate(self.nodes)
        self.row_of = np.argsort(self.by_row)

    def instances(self, mechanism: str, region: int) -> Indices:
        """The numbers of those that lie in the region."""
        return np.flatnonzero(self.of_node[self._cell._places[mechanism]] == region)

    def fields(self) -> list[tuple[Any, ...]]:
        """As `_core.BranchedCells` takes them."""
        return [self._fields_of(region) for region in range(len(self.nodes))]

    def children(self) -> Indices:
        """All nodes but the root, by depth. Neighbours then seldom wait for each other."""
        above = self._cell._parent.copy()
        depth = (above >= 0).astype(np.int64)
        while (left := np.flatnonzero(above >= 0)).size:
            depth[left] += depth[above[left]]
            above[left] = above[above[left]]
        return np.argsort(depth, kind="stable")[1:]

    def _fields_of(self, region: int) -> tuple[Any, ...]:
        cell, nodes = self._cell, self.nodes[region]
        counts = {name: len(self.instances(name, region)) for name in cell.mechanisms}
        present = [one for name, one in cell.mechanisms.items() if counts[name]]
        # A point process without ions only adds to sums. At the end it parts no two maps.
        present.sort(key=lambda one: one.name in self.points and not one.ions)
        styles = {
            ion: (bool(style & 1), bool(style & 2), bool(style & 4))
            for ion, at in cell._ion_styles.items()
            if (style := at[nodes[0]]) >= 0
        }
        points = {name: counts[name] for name in self.points if counts[name]}
        return len(nodes), [one._handle for one in present], points, styles
