"""Fills the tree solver's arguments from the Cells' geometry and Ra."""

from collections.abc import Sequence

import numpy as np

from mechfuse import _core
from mechfuse._cell import Cell, Reals
from mechfuse._regions import Regions
from mechfuse._tiles import Tiles, table_of


def lay_out_tree(cells: Sequence[Cell], regions: Regions, tiles: Tiles) -> None:
    """The links, the areas, and the sites of the point processes."""
    first, children = cells[0], regions.children()
    tiles.put_indices("tree.root", regions.row_of[np.argmin(first._parent)])
    tiles.put_indices("tree.child", regions.row_of[children])
    tiles.put_indices("tree.parent", regions.row_of[first._parent[children]])
    tiles.put("tree.area", table_of(cells, lambda cell: cell._area[regions.by_row]))
    for name in regions.points:
        for region, nodes in enumerate(regions.nodes):
            places = first._places[name][regions.instances(name, region)]
            if places.size:
                tiles.put_indices(_core.sites_of(region, name), np.searchsorted(nodes, places))


def couple(cells: Sequence[Cell], regions: Regions, tiles: Tiles, resistivity: Reals) -> None:
    """Derives the links' conductances from a table of Ra, which has a row for each node."""
    children = regions.children()
    own = table_of(cells, lambda cell: cell._values["Ra"][1][children])
    ri = table_of(cells, lambda cell: cell._ri[children]) * (resistivity[children] / own)
    area = table_of(cells, lambda cell: cell._area)
    branches = table_of(cells, lambda cell: cell._branches[children])
    tiles.put("tree.into_child", 100 / ri / area[children])
    tiles.put("tree.into_parent", 100 * branches / ri / area[cells[0]._parent[children]])
