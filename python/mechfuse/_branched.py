"""The variables of a population of branched cells: where each lies, and when it may be set."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

import numpy as np

from mechfuse import _core
from mechfuse._cell import Cell, Indices, Reals, Site, _is_pair, not_found
from mechfuse._errors import InputError, UnsupportedError
from mechfuse._regions import Regions
from mechfuse._tiles import Tiles, compact

# The cells in a tile: a vector of AVX-512, or a warp.
_WIDTH = {"cpu": 8, "cuda": 32}
_FIXED = {
    "t": "it is the population's clock",
    "dt": "it is fixed when the population is created",
    "area": "the geometry is the Cell's; give the population a list of Cells that differ in it",
    "diam": "the geometry is the Cell's; give the population a list of Cells that differ in it",
}
_ONLY_ON_MEMBRANE = ("cm", "area", "diam")


@dataclasses.dataclass
class _Part:
    """What one region has of a variable: an argument of the graph."""

    data: str
    ids: Indices | None
    """Of each row its node, or its instance of a point process. None for a GLOBAL."""
    is_written: bool = False
    is_computed: bool = False
    read_by_initialization: bool = False
    read_by_steps: bool = True
    set_by_initialization: bool = False


class Branched:
    def __init__(
        self,
        cells: Sequence[Cell],
        settings: dict[str, float | None],
        options: dict[str, Any],
        saved: tuple[Any, ...] | None = None,
    ) -> None:
        self._cells, self._cell, self._size = cells, cells[0], options["size"]
        self._settings = settings
        self._regions = Regions(self._cell)
        self._per_cell: set[str] = set(saved[0]) if saved else self._differing_globals()
        self._kept: set[str] = set(saved[1]) if saved else set()
        width = _WIDTH.get(options["target"], 1)
        self.handle = _core.BranchedCells(
            self._regions.fields(),
            width,
            set(self._cell._without_tables),
            self._per_cell,
            self._kept,
            **options,
        )
        self.simulation = self.handle.simulation()
        self._tiles = Tiles(self.handle, self._size, width)
        self._parts: dict[str, list[_Part]] = {}
        self._unscaled: dict[str, Reals] = {}
        self._starts: dict[str, Reals] = {}  # Of what a run changes and initialisation does not.
        self._awaited = ""  # A variable whose change only initialisation would take in.
        self._resistivity = self._of_cells(lambda cell: cell._values["Ra"][1])
        self._read_model()
        self._build_tree()

    def read(self, name: str, _: object) -> Reals:
        if name in self.handle.hidden():
            raise InputError(
                f"each step computes '{name}' and forgets it; record it, or call keep('{name}')"
            )
        table = self._table(name)
        values = np.broadcast_to(table, (len(table), self._size))
        if not self._is_global(name):
            return values
        return values[0] if name in self._per_cell else np.broadcast_to(table[0, 0], ())

    def write(self, name: str, values: Reals, where: object) -> None:
        name = self._settable(name)
        chosen = self._chosen(name, where)
        table = self._as_table(name, values, len(chosen))
        self._store(name, chosen, table)
        if name in self._unscaled:
            self._unscaled[name] = _with_rows(self._unscaled[name], chosen, table)

    def scale(self, name: str, factors: Reals, where: object) -> None:
        name = self._settable(name)
        chosen = self._chosen(name, where)
        if any(part.is_written for part in self._find(name)):
            raise InputError(f"cannot scale '{name}', which the simulation changes; set it")
        unscaled = self._unscaled.setdefault(name, compact(self._table(name)).copy())
        self._store(name, chosen, unscaled[chosen] * self._as_table(name, factors, len(chosen)))

    def sites(self, name: str, where: object) -> list[Site]:
        if self._is_global(name):
            raise InputError(f"'{name}' has one value in each cell, and so no sites")
        return [self._cell.sites[node] for node in self._nodes(name)[self._chosen(name, where)]]

    def node_at(self, at: object) -> int:
        """The graph's row for a site."""
        return int(
            self._regions.row_of[self._cell._centre if at is None else self._cell._node_at(at)]
        )

    def target(self, mechanism: str, at: object) -> tuple[str, int]:
        """The port through which events reach an instance, and its row there."""
        if mechanism not in self._regions.points:
            raise not_found(
                f"the cell has no point process '{mechanism}'",
                mechanism,
                self._regions.points or ["none"],
            )
        instance = self._instance_at(mechanism, at)
        region = int(self._regions.of_node[self._cell._places[mechanism][instance]])
        row = np.searchsorted(self._regions.instances(mechanism, region), instance)
        return _core.port_of(region, mechanism), int(row)

    def mechanism_of(self, port: str) -> str:
        return port.partition(" ")[0]

    def keep(self, names: Sequence[str]) -> None:
        hidden = self.handle.hidden()
        for name in set(names) - hidden:
            self._find(name)
        if wanted := hidden.intersection(names):
            self._lower_again(self._per_cell, self._kept | wanted)

    def initialize(self) -> None:
        for data in self.handle.carried_over():
            if data in self._starts:
                self._tiles.put(data, self._starts[data])
            else:
                self._starts[data] = compact(self._tiles.get(data)).copy()
        self._awaited = ""
        self.handle.initialize()
        try:
            self._check_shared_variables(has_started=True)
        except UnsupportedError as error:
            self._awaited = str(error)
            raise

    def run(
        self, steps: int, names: list[str], at: object, *recording: Any
    ) -> tuple[list[Site] | None, tuple[Any, ...]]:
        is_list = isinstance(at, Iterable) and not _is_one_place(at)
        places = list(at) if isinstance(at, Iterable) and is_list else [at]
        sites = [self._site_of(place) for place in places] if is_list else None
        self.keep(names)
        probes = [[self._probe(name, place) for place in places] for name in names]
        if not self.simulation.initialized():
            self.initialize()
        if self._awaited:
            raise InputError(self._awaited)
        return sites, self.handle.run(steps, probes, *recording)

    def save(self) -> tuple[Any, ...]:
        own = self._unscaled, self._starts, self._awaited, self._resistivity
        return self._per_cell, self._kept, self.handle.save(), own

    def restore(self, saved: tuple[Any, ...]) -> None:
        self.handle.restore(saved[2])
        unscaled, starts, self._awaited, self._resistivity = saved[3]
        self._unscaled, self._starts = dict(unscaled), dict(starts)

    # Building.

    def _of_cells(self, column: Callable[[Cell], Any]) -> Reals:
        return compact(np.column_stack([np.atleast_1d(column(cell)) for cell in self._cells]))

    def _global_of(self, name: str) -> Reals | None:
        if name in self._settings:
            given = self._settings[name]
            return self._of_cells(lambda cell: getattr(cell, name) if given is None else given)
        if name in self._cell._globals:
            return self._of_cells(lambda cell: cell._globals[name])
        return None

    def _differing_globals(self) -> set[str]:
        tables = {name: self._global_of(name) for name in ["celsius", *self._cell._globals]}
        return {name for name, table in tables.items() if table is not None and table.size > 1}

    def _lower_again(self, per_cell: set[str], kept: set[str]) -> None:
        self.handle.lower_again(per_cell, kept)
        self._per_cell, self._kept = per_cell, kept
        self._read_model()

    def _read_model(self) -> None:
        known = {part.data for parts in self._parts.values() for part in parts}
        self._parts = {"Ra": [_Part("", np.arange(len(self._cell._parent)))]}
        self.units = {"Ra": "ohm cm"} | dict.fromkeys(sorted(self.handle.hidden()), "")
        for name, data, unit, region, *flags in self.handle.variables():
            part = _Part(data, self._ids_of(name, data, region, flags[0]), *flags)
            if data not in known:
                self._fill(name, part)
            if name not in _ONLY_ON_MEMBRANE or self._cell._has_membrane[part.ids].all():
                self._parts.setdefault(name, []).append(part)
                self.units[name] = unit
        self._check_shared_variables(has_started=False)

    def _ids_of(self, name: str, data: str, region: int, is_written: bool) -> Indices | None:
        shape = self.handle.argument(data, False).shape
        is_setting = (
            name in self._per_cell and not is_written and (name == "celsius" or "." in name)
        )
        if not shape or is_setting:
            return None
        if point := self._point_of(name):
            return self._regions.instances(point, region)
        return self._regions.by_row if region < 0 else self._regions.nodes[region]

    def _fill(self, name: str, part: _Part) -> None:
        """Gives a new argument the Cells' values."""
        table = self._global_of(name)
        if part.is_computed and self.simulation.initialized():
            table = np.full((1, 1), np.nan)
        elif name == "area":
            table = self._of_cells(lambda cell: cell._area[part.ids])
        elif part.ids is not None and name in self._cell._values:
            nodes = self._cell._values[name][0]
            if self._point_of(name):
                table = self._of_cells(lambda cell: cell._values[name][1][part.ids])
            elif np.isin(part.ids, nodes).all():
                rows = np.searchsorted(nodes, part.ids)
                table = self._of_cells(lambda cell: cell._values[name][1][rows])
            elif name == "cm":
                table = np.zeros((1, 1))
        if table is not None:
            self._tiles.put(part.data, table)

    def _build_tree(self) -> None:
        regions, tiles = self._regions, self._tiles
        children = regions.children()
        tiles.put_indices("tree.root", regions.row_of[np.argmin(self._cell._parent)])
        tiles.put_indices("tree.child", regions.row_of[children])
        tiles.put_indices("tree.parent", regions.row_of[self._cell._parent[children]])
        tiles.put("tree.area", self._of_cells(lambda cell: cell._area[regions.by_row]))
        self._couple()
        for name in regions.points:
            for region, nodes in enumerate(regions.nodes):
                places = self._cell._places[name][regions.instances(name, region)]
                if places.size:
                    tiles.put_indices(_core.sites_of(region, name), np.searchsorted(nodes, places))

    def _couple(self) -> None:
        """Derives the links' conductances from Ra."""
        children = self._regions.children()
        own = self._of_cells(lambda cell: cell._values["Ra"][1][children])
        ri = self._of_cells(lambda cell: cell._ri[children]) * (self._resistivity[children] / own)
        area = self._of_cells(lambda cell: cell._area)
        branches = self._of_cells(lambda cell: cell._branches[children])
        self._tiles.put("tree.into_child", 100 / ri / area[children])
        self._tiles.put(
            "tree.into_parent", 100 * branches / ri / area[self._cell._parent[children]]
        )

    def _check_shared_variables(self, *, has_started: bool) -> None:
        """NEURON has one such variable for all instances, and we have one for each."""
        tables: dict[str, list[Reals]] = {}
        for mechanism, data, error, needs_single_instance in self.handle.shared_by_instances():
            if needs_single_instance and len(self._cell._places[mechanism]) > 1:
                raise UnsupportedError(error)
            if has_started:
                tables.setdefault(error, []).append(self._tiles.get(data))
        for error, parts in tables.items():
            if any(((table != parts[0][:1]) & ~np.isnan(table)).any() for table in parts):
                raise UnsupportedError(error)

    # Finding.

    def _find(self, name: str) -> list[_Part]:
        if name in self._parts:
            return self._parts[name]
        # NEURON spells "hh.gnabar" as "gnabar_hh".
        for known in self.units:
            if name in ("_".join(known.split(".")[::-1]), known.partition(".")[2]):
                raise not_found(f"there is no variable '{name}'", known, [known])
        raise not_found(f"there is no variable '{name}'", name, self.units)

    def _is_global(self, name: str) -> bool:
        return self._find(name)[0].ids is None

    def _point_of(self, name: str) -> str | None:
        mechanism = name.partition(".")[0]
        return mechanism if "." in name and mechanism in self._regions.points else None

    def _ids(self, name: str) -> Indices:
        """One for each row of the variable's table."""
        parts = [part.ids for part in self._find(name) if part.ids is not None]
        return np.sort(np.concatenate(parts)) if parts else np.zeros(1, np.int64)

    def _nodes(self, name: str) -> Indices:
        point = self._point_of(name)
        return self._cell._places[point][self._ids(name)] if point else self._ids(name)

    def _chosen(self, name: str, where: object) -> Indices:
        """Rows of the variable's table."""
        if where is None:
            return np.arange(len(self._ids(name)))
        if self._is_global(name):
            raise InputError(f"'{name}' has one value in each cell; leave out where=")
        if (point := self._point_of(name)) and _is_instance(where):
            return np.searchsorted(self._ids(name), [self._instance_at(point, where)])
        chosen = np.flatnonzero(np.isin(self._nodes(name), self._cell._nodes_in(where)))
        if not chosen.size:
            raise InputError(f"'{name}' is nowhere in {where!r:.80}")
        return chosen

    def _instance_at(self, mechanism: str, at: object) -> int:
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

    def _site_of(self, at: object) -> Site:
        if _is_instance(at) and not isinstance(at, int | np.integer):
            mechanism, instance = self._cell._instance_of(at)
            return self._cell.sites[self._cell._places[mechanism][instance]]
        return self._cell.sites[self._cell._node_at(at)]

    def _probe(self, name: str, at: object) -> tuple[str, int]:
        parts = self._find(name)
        if self._is_global(name):
            return parts[0].data, 0
        if point := self._point_of(name):
            wanted = self._instance_at(point, at)
        else:
            wanted = self._cell._centre if at is None else self._cell._node_at(self._site_of(at))
        for part in parts:
            for row in np.flatnonzero(part.ids == wanted):
                return part.data, int(row)
        raise InputError(f"there is no '{name}' at {self._cell.sites[wanted]}; see sites('{name}')")

    def _table(self, name: str) -> Reals:
        parts = self._find(name)
        if name == "Ra":
            return self._resistivity
        if self._is_global(name):
            return self._tiles.get(parts[0].data)
        tables = [self._tiles.get(part.data) for part in parts]
        columns = max(table.shape[1] for table in tables)
        order = np.argsort(np.concatenate([part.ids for part in parts if part.ids is not None]))
        return np.concatenate([np.broadcast_to(table, (len(table), columns)) for table in tables])[
            order
        ]

    # Setting.

    def _settable(self, name: str) -> str:
        """The variable to set for `name`: before initialisation, that which it starts from."""
        if name in _FIXED:
            _refuse(name, _FIXED[name])
        if name in self.handle.hidden() and name not in self._parts:
            _refuse(name, "the simulation computes it anew before every use")
        start = "v_init" if name == "v" else name + "0"
        is_reset = all(part.set_by_initialization for part in self._find(name))
        if (
            is_reset
            and "." not in name
            and start in self._parts
            and not self.simulation.initialized()
        ):
            return start
        return name

    def _as_table(self, name: str, values: Reals, rows: int) -> Reals:
        table = np.atleast_2d(values)
        if len(table) not in (1, rows) or table.shape[1] not in (1, self._size):
            _refuse(
                name,
                f"it takes one value, one for each of the {self._size} cells, or a table with a "
                f"row for each of the {rows} sites and 1 or {self._size} columns; not the shape "
                f"{values.shape}",
            )
        return np.broadcast_to(compact(table), (rows, compact(table).shape[1]))

    def _store(self, name: str, chosen: Indices, table: Reals) -> None:
        table = compact(table)
        if name in ("cm", "Ra") and not (np.isfinite(table) & (table > 0)).all():
            _refuse(name, "it must be a finite number above 0")
        if np.isnan(table).any() or ("." not in name and np.isinf(table).any()):
            _refuse(name, "it must be a finite number")
        if name == "Ra":
            self._resistivity = _with_rows(self._resistivity, chosen, table)
            self._couple()
            return
        if self._is_global(name) and table.shape[1] > 1 and name not in self._per_cell:
            self._vary(name)
        ids = self._ids(name)[chosen]
        targets = [
            (part, np.arange(1) if part.ids is None else np.flatnonzero(np.isin(part.ids, ids)))
            for part in self._find(name)
        ]
        targets = [(part, rows) for part, rows in targets if rows.size]
        self._check_effect(name, [part for part, _ in targets])
        for part, rows in targets:
            own = table if part.ids is None else table[np.searchsorted(ids, part.ids[rows])]
            self._tiles.put(part.data, own, rows)
            if part.data in self._starts:
                self._starts[part.data] = _with_rows(self._starts[part.data], rows, own)

    def _check_effect(self, name: str, parts: list[_Part]) -> None:
        has_started = self.simulation.initialized()
        if any(part.is_written and part.is_computed for part in parts):
            _refuse(name, "the simulation computes it anew before every use")
        if not has_started and any(part.set_by_initialization for part in parts):
            _refuse(name, "initialisation would overwrite it; call initialize() first")
        shared = {data for _, data, *_ in self.handle.shared_by_instances()}
        if has_started and any(
            (part.read_by_initialization and not part.read_by_steps) or part.data in shared
            for part in parts
        ):
            self._await_initialization(name)

    def _vary(self, name: str) -> None:
        if name != "celsius" and "." not in name:
            _refuse(name, "all cells share one value")
        written = self.handle.written()
        self._lower_again(self._per_cell | {name}, self._kept)
        # As when a TABLE is no longer one for all cells.
        if self.simulation.initialized() and self.handle.written() != written:
            self._await_initialization(name)

    def _await_initialization(self, name: str) -> None:
        self._awaited = (
            f"'{name}' was changed after initialisation, and is read only then; initialise again"
        )


def _refuse(name: str, why: str) -> NoReturn:
    raise InputError(f"cannot set '{name}': {why}")


def _is_instance(at: object) -> bool:
    """Whether it is a point process of NEURON's, or the number of one."""
    return isinstance(at, int | np.integer) or hasattr(at, "get_segment")


def _is_one_place(at: object) -> bool:
    return (
        isinstance(at, str)
        or _is_pair(at)
        or hasattr(at, "x")
        or hasattr(at, "nseg")
        or _is_instance(at)
    )


def _with_rows(table: Reals, rows: Indices, values: Reals) -> Reals:
    columns = max(table.shape[1], values.shape[1])
    result = np.array(np.broadcast_to(table, (len(table), columns)))
    result[rows] = values
    return compact(result)
