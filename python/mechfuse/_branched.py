"""The variables of a population of branched cells: their values, and when each may be set."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from mechfuse import _cable, _core
from mechfuse._cell import Cell, Indices, Reals, Site, not_found
from mechfuse._errors import InputError, UnsupportedError
from mechfuse._layout import Layout, Part, can_vary, listed
from mechfuse._regions import Regions
from mechfuse._tiles import Tiles, compact, table_of, with_rows

# The cells in a tile: a vector of AVX-512, or a warp.
_WIDTH = {"cpu": 8, "cuda": 32}
_FIXED = {
    "t": "it is the population's clock",
    "dt": "it is fixed when the population is created",
    "area": "the geometry is the Cell's; give the population a list of Cells that differ in it",
    "diam": "the geometry is the Cell's; give the population a list of Cells that differ in it",
}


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
        # Both have tables by argument.
        self._unscaled: dict[str, Reals] = {}
        self._starts: dict[str, Reals] = {}  # Of what a run changes and initialisation does not.
        self._awaited = ""  # Why a run must wait for initialisation.
        self._resistivity = table_of(cells, lambda cell: cell._values["Ra"][1])
        self._read_model(known=set())
        _cable.lay_out_tree(cells, self._regions, self._tiles)
        _cable.couple(cells, self._regions, self._tiles, self._resistivity)

    def read(self, name: str, _: object) -> Reals:
        layout = self._layout
        layout.check_is_kept(name)
        if layout.is_global(name):
            row = self._get(layout.find(name)[0])[0]
            if name in self._per_cell:
                return np.broadcast_to(row, self._size)
            return np.broadcast_to(row[0], ())
        table = self._gather(name, layout.chosen(name, None), {})
        return np.broadcast_to(table, (len(table), self._size))

    def write(self, name: str, values: Reals, where: object) -> None:
        name = self._settable(name)
        ids = self._layout.chosen(name, where)
        table = self._as_table(name, values, len(ids))
        self._store(name, ids, table)
        self._update(self._unscaled, name, ids, table)

    def scale(self, name: str, factors: Reals, where: object) -> None:
        self._settable(name)
        ids = self._layout.chosen(name, where)
        parts = [part for part, *_ in self._layout.shares(name, ids)]
        if any(part.is_written for part in parts):
            raise InputError(f"cannot scale '{name}', which the simulation changes; set it")
        for part in parts:
            if part.data not in self._unscaled:
                self._unscaled[part.data] = compact(self._get(part)).copy()
        unscaled = self._gather(name, ids, self._unscaled)
        self._store(name, ids, unscaled * self._as_table(name, factors, len(ids)))

    def sites(self, name: str, where: object) -> list[Site]:
        return self._layout.sites(name, where)

    def node_at(self, at: object) -> int:
        """The graph's row for a site."""
        return int(self._regions.row_of[self._layout.node_of(at, ())])

    def target(self, mechanism: str, at: object) -> tuple[str, int]:
        """The port through which events reach an instance, and its row there."""
        if mechanism not in self._regions.points:
            raise not_found(
                f"the cell has no point process '{mechanism}'",
                mechanism,
                self._regions.points or ["none"],
            )
        instance = self._layout.instance_at(mechanism, at)
        region = int(self._regions.of_node[self._cell._places[mechanism][instance]])
        row = np.searchsorted(self._regions.instances(mechanism, region), instance)
        return _core.port_of(region, mechanism), int(row)

    def mechanism_of(self, port: str) -> str:
        return port.partition(" ")[0]

    def keep(self, names: Sequence[str]) -> None:
        hidden = self._layout.hidden
        for name in set(names) - hidden:
            self._layout.find(name)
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
        places = listed(at)
        sites = None
        if places is not None:
            sites = [self._cell.sites[self._layout.node_of(place, names)] for place in places]
        self.keep(names)
        places = [at] if places is None else places
        probes = [[self._layout.probe(name, place, names) for place in places] for name in names]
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

    def _global_of(self, name: str) -> Reals | None:
        if name in self._settings:
            given = self._settings[name]
            return table_of(
                self._cells, lambda cell: getattr(cell, name) if given is None else given
            )
        if name in self._cell._globals:
            return table_of(self._cells, lambda cell: cell._globals[name])
        return None

    def _differing_globals(self) -> set[str]:
        names = filter(can_vary, ["celsius", *self._cell._globals])
        tables = {name: self._global_of(name) for name in names}
        return {name for name, table in tables.items() if table is not None and table.size > 1}

    def _lower_again(self, per_cell: set[str], kept: set[str]) -> None:
        self.handle.lower_again(per_cell, kept)
        self._per_cell, self._kept = per_cell, kept
        self._read_model(known={part.data for part in self._layout.arguments})

    def _read_model(self, known: set[str]) -> None:
        self._layout = Layout(self._cell, self._regions, self.handle, self._per_cell)
        self.units = self._layout.units
        for part in self._layout.arguments:
            if part.data not in known and (table := self._cells_values(part)) is not None:
                if table.shape[1] > 1 and not self.handle.argument(part.data, False).shape:
                    raise InputError(f"the Cells differ in '{part.name}', which all must share")
                self._tiles.put(part.data, table)
        self._check_shared_variables(has_started=False)

    def _cells_values(self, part: Part) -> Reals | None:
        """What a new argument starts with, unless that is its default."""
        name, cells = part.name, self._cells
        if part.is_computed and self.simulation.initialized():
            return np.full((1, 1), np.nan)
        if name == "area":
            return table_of(cells, lambda cell: cell._area[part.ids])
        if part.ids is None or name not in self._cell._values:
            return self._global_of(name)
        if self._layout.point_of(name):
            return table_of(cells, lambda cell: cell._values[name][1][part.ids])
        nodes = self._cell._values[name][0]
        if np.isin(part.ids, nodes).all():
            rows = np.searchsorted(nodes, part.ids)
            return table_of(cells, lambda cell: cell._values[name][1][rows])
        return np.zeros((1, 1)) if name == "cm" else None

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

    # Reading.

    def _get(self, part: Part) -> Reals:
        return self._tiles.get(part.data) if part.data else self._resistivity

    def _gather(self, name: str, ids: Indices, instead: dict[str, Reals]) -> Reals:
        """Those rows of the variable's table. `instead` has stand-ins for some arguments."""
        table = np.empty((len(ids), 1))
        for part, rows, positions in self._layout.shares(name, ids):
            own = instead[part.data] if part.data in instead else self._get(part)
            table = with_rows(table, positions, own[rows])
        return table

    # Setting.

    def _settable(self, name: str) -> str:
        """The variable to set for `name`: before initialisation, that which it starts from."""
        layout = self._layout
        if name in _FIXED:
            _refuse(name, _FIXED[name])
        if name in layout.hidden and name not in layout.parts:
            _refuse(name, "the simulation computes it anew before every use")
        start = "v_init" if name == "v" else name + "0"
        is_reset = all(part.set_by_initialization for part in layout.find(name))
        has_start = is_reset and "." not in name and start in layout.parts
        return start if has_start and not self.simulation.initialized() else name

    def _as_table(self, name: str, values: Reals, rows: int) -> Reals:
        table = np.atleast_2d(values)
        if len(table) not in (1, rows) or table.shape[1] not in (1, self._size):
            _refuse(
                name,
                f"it takes one value, one for each of the {self._size} cells, or a table with a "
                f"row for each of the {rows} sites and 1 or {self._size} columns; not the shape "
                f"{values.shape}",
            )
        table = compact(table)
        return np.broadcast_to(table, (rows, table.shape[1]))

    def _store(self, name: str, ids: Indices, table: Reals) -> None:
        table = compact(table)
        if name in ("cm", "Ra") and not (np.isfinite(table) & (table > 0)).all():
            _refuse(name, "it must be a finite number above 0")
        if np.isnan(table).any() or ("." not in name and np.isinf(table).any()):
            _refuse(name, "it must be a finite number")
        if name == "Ra":
            resistivity = compact(with_rows(self._resistivity, ids, table))
            _cable.couple(self._cells, self._regions, self._tiles, resistivity)
            self._resistivity = resistivity
            return
        if self._layout.is_global(name) and table.shape[1] > 1 and name not in self._per_cell:
            self._vary(name)
        shares = self._layout.shares(name, ids)
        self._check_effect(name, [part for part, *_ in shares])
        for part, rows, positions in shares:
            self._tiles.put(part.data, table[positions], rows)
        self._update(self._starts, name, ids, table)

    def _update(self, copies: dict[str, Reals], name: str, ids: Indices, table: Reals) -> None:
        for part, rows, positions in self._layout.shares(name, ids):
            if part.data in copies:
                copies[part.data] = compact(with_rows(copies[part.data], rows, table[positions]))

    def _check_effect(self, name: str, parts: list[Part]) -> None:
        has_started = self.simulation.initialized()
        if any(part.is_written and part.is_computed for part in parts):
            _refuse(name, "the simulation computes it anew before every use")
        if not has_started and any(part.set_by_initialization for part in parts):
            other = f", or set '{name}0'" if name + "0" in self._layout.parts else ""
            _refuse(name, f"initialisation would overwrite it; call initialize() first{other}")
        shared = {data for _, data, *_ in self.handle.shared_by_instances()}
        if has_started and any(
            (part.read_by_initialization and not part.read_by_steps) or part.data in shared
            for part in parts
        ):
            self._await_initialization(name)

    def _vary(self, name: str) -> None:
        if not can_vary(name):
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
