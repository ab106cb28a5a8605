"""Where each variable of a branched cell lies in the graph, and which rows a place means.

A variable's table has a row for each node that has it, in the order of the nodes. That of a point
process has one for each instance, and that of a GLOBAL has just one.
"""

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np

from mechfuse import _core
from mechfuse._cell import Cell, Indices, Site, is_neuron, is_pair, not_found
from mechfuse._errors import InputError
from mechfuse._regions import Regions

_ONLY_ON_MEMBRANE = ("cm", "area", "diam")


@dataclasses.dataclass
class Part:
    """What one region has of a variable: an argument of the graph."""

    name: str
    data: str
    """Empty for Ra, which the graph has only within the links' conductances."""
    ids: Indices | None
    """Of each row its node, or its instance of a point process. None for a GLOBAL."""
    is_written: bool = False
    is_computed: bool = False
    read_by_initialization: bool = False
    read_by_steps: bool = True
    set_by_initialization: bool = False


class Layout:
    """It holds until the cells are lowered again."""

    def __init__(
        self, cell: Cell, regions: Regions, handle: _core.BranchedCells, per_cell: set[str]
    ) -> None:
        self._cell, self._regions = cell, regions
        self.hidden = handle.hidden()
        self.units = {"Ra": "ohm cm"} | dict.fromkeys(sorted(self.hidden), "")
        self.parts = {"Ra": [Part("Ra", "", np.arange(len(cell._parent)))]}
        self.arguments: list[Part] = []  # Those too that users do not see.
        for name, data, unit, region, is_written, *flags in handle.variables():
            is_global = not handle.argument(data, False).shape or (
                name in per_cell and not is_written and can_vary(name)
            )
            ids = None if is_global else self._ids_in(region, name)
            part = Part(name, data, ids, is_written, *flags)
            self.arguments.append(part)
            if name not in _ONLY_ON_MEMBRANE or cell._has_membrane[ids].all():
                self.parts.setdefault(name, []).append(part)
                self.units[name] = unit

    def find(self, name: str) -> list[Part]:
        if name in self.parts:
            return self.parts[name]
        self.check_is_kept(name)
        # NEURON spells "hh.gnabar" as "gnabar_hh".
        for known in self.units:
            if name in ("_".join(known.split(".")[::-1]), known.partition(".")[2]):
                raise not_found(f"there is no variable '{name}'", known, [known])
        raise not_found(f"there is no variable '{name}'", name, self.units)

    def check_is_kept(self, name: str) -> None:
        if name in self.hidden:
            raise InputError(
                f"each step computes '{name}' and forgets it; record it, or call keep('{name}')"
            )

    def is_global(self, name: str) -> bool:
        return self.find(name)[0].ids is None

    def point_of(self, name: str) -> str | None:
        mechanism = name.partition(".")[0]
        return mechanism if "." in name and mechanism in self._regions.points else None

    def chosen(self, name: str, where: object) -> Indices:
        """The rising ids of the variable's rows that `where` means."""
        if self.is_global(name):
            if where is not None:
                raise InputError(f"'{name}' has one value in each cell; leave out where=")
            return np.zeros(1, np.int64)
        ids = np.sort(np.concatenate([one.ids for one in self.find(name) if one.ids is not None]))
        if where is None:
            return ids
        if point := self.point_of(name):
            ids = np.intersect1d(ids, self._instances_in(point, where))
        else:
            ids = np.intersect1d(ids, self._cell._nodes_in(where))
        if not ids.size:
            raise InputError(f"'{name}' is nowhere in {where!r:.80}")
        return ids

    def shares(self, name: str, ids: Indices) -> list[tuple[Part, Indices, Indices]]:
        """Each part that has some of the ids, their rows in it, and their positions in `ids`."""
        found = []
        for part in self.find(name):
            own = np.zeros(1, np.int64) if part.ids is None else part.ids
            _, rows, positions = np.intersect1d(own, ids, assume_unique=True, return_indices=True)
            if rows.size:
                found.append((part, rows, positions))
        return found

    def sites(self, name: str, where: object) -> list[Site]:
        if self.is_global(name):
            raise InputError(f"'{name}' has one value in each cell, and so no sites")
        ids, point = self.chosen(name, where), self.point_of(name)
        nodes = self._cell._places[point][ids] if point else ids
        return [self._cell.sites[node] for node in nodes]

    def instance_at(self, mechanism: str, at: object) -> int:
        places = self._cell._places[mechanism]
        if isinstance(at, int | np.integer):
            found = [int(at)] if 0 <= at < len(places) else []
        elif _is_instance(at):
            owner, instance = self._cell._instance_of(at)
            found = [instance] if owner == mechanism else []
        elif at is None:
            found = list(range(len(places)))
        else:
            found = np.flatnonzero(places == self._cell._node_at(at)).tolist()
        if len(found) != 1:
            raise InputError(
                f"{len(found)} of the {len(places)} instances of {mechanism} are at={at!r}; give "
                "the site of just one, its number, or NEURON's object"
            )
        return found[0]

    def node_of(self, at: object, names: Iterable[str]) -> int:
        """A number counts the instances of the one point process that `names` belong to."""
        if at is None:
            return self._cell._centre
        if not _is_instance(at):
            return self._cell._node_at(at)
        if isinstance(at, int | np.integer):
            points = [point for point in set(map(self.point_of, names)) if point]
            if len(points) != 1:
                raise InputError(
                    f"at={at} is an instance's number, which needs the variables of just one "
                    "point process; give a site, such as 'soma(0.5)'"
                )
            mechanism, instance = points[0], self.instance_at(points[0], at)
        else:
            mechanism, instance = self._cell._instance_of(at)
        return int(self._cell._places[mechanism][instance])

    def probe(self, name: str, at: object, names: Iterable[str]) -> tuple[str, int]:
        """The argument and the row to record. `names` are all that are recorded there."""
        parts = self.find(name)
        if name == "Ra":
            raise InputError("cannot record 'Ra', which no run changes; read cells['Ra']")
        if self.is_global(name):
            return parts[0].data, 0
        point = self.point_of(name)
        wanted = self.instance_at(point, at) if point else self.node_of(at, names)
        for part in parts:
            for row in np.flatnonzero(part.ids == wanted):
                return part.data, int(row)
        raise InputError(f"there is no '{name}' at {self._cell.sites[wanted]}; see sites('{name}')")

    def _ids_in(self, region: int, name: str) -> Indices:
        if point := self.point_of(name):
            return self._regions.instances(point, region)
        return self._regions.by_row if region < 0 else self._regions.nodes[region]

    def _instances_in(self, mechanism: str, where: object) -> list[int]:
        if _is_instance(where):
            return [self.instance_at(mechanism, where)]
        if (places := listed(where)) is not None:
            return [one for place in places for one in self._instances_in(mechanism, place)]
        is_there = np.isin(self._cell._places[mechanism], self._cell._nodes_in(where))
        return [int(instance) for instance in np.flatnonzero(is_there)]


def can_vary(name: str) -> bool:
    """Whether lowering can give such a GLOBAL a value for each cell."""
    return name == "celsius" or "." in name


def listed(at: object) -> list[Any] | None:
    """The places in a list of them, or None if `at` is one place."""
    is_one = isinstance(at, str) or is_pair(at) or _is_instance(at)
    if is_one or is_neuron(at, "Section") or is_neuron(at, "Segment"):
        return None
    return list(at) if isinstance(at, Iterable) else None


def _is_instance(at: object) -> bool:
    """Whether it is a point process of NEURON's, or the number of one."""
    return isinstance(at, int | np.integer) or hasattr(at, "get_segment")
