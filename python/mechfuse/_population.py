"""Many cells of one kind, simulated without a simulator."""

import contextlib
import dataclasses
import functools
import math
import sys
import threading
import types
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mechfuse import _checks, _core, _progress, _schedule
from mechfuse._branched import Branched
from mechfuse._cell import Cell, Indices, Site
from mechfuse._compartments import Compartments
from mechfuse._errors import Error, InputError
from mechfuse._graph import Graph
from mechfuse._mechanism import Mechanisms, handles_of, lower_options, wrap
from mechfuse._program import nvrtc_wheel_folders
from mechfuse._recording import Failure, Recording
from mechfuse._report import Report

_COMPARTMENT = {"celsius": 6.3, "v_init": -65.0, "cm": 1.0, "area": 1000.0, "diam": 10.0}


class _NotAnAttributeError(InputError, AttributeError):
    pass


@dataclasses.dataclass(frozen=True)
class State:
    """A moment of a population's run, from `save_state`. It lasts for one release of mechfuse."""

    t: float
    _release: str = dataclasses.field(repr=False)
    _make: tuple[object, ...] = dataclasses.field(repr=False)
    _bytes: bytes = dataclasses.field(repr=False)


class Population:
    """Single compartments with the same mechanisms, or branched cells of one shape.

    `cells["v"]` or `cells["hh.gnabar"]` reads a variable; assigning takes one value for all
    cells or one for each. A population refuses to be used while it runs.

    Args:
        mechanisms: What `load` returns, a list, or one mechanism. Or a `Cell`, or a list of them
            with one shape.
        size: The number of cells: by default 1, or as many as there are Cells.
        celsius: The temperature; by default 6.3, or the Cell's.
        dt: The time step, in ms; by default 0.025, or the Cell's.
        v_init: The voltage at initialisation, in mV; by default -65, or the Cell's.
        cm: A single compartment's specific capacitance, in uF/cm2; by default 1.
        area: Likewise, in um2; it scales currents that are given in nA. By default 1000.
        diam: Likewise, in um; only mechanisms read it. By default 10.
        seed: Of white noise and of random calls.
        backend: "optimized", "unoptimized" or "interpreter".
        target: "cpu", or "cuda" to keep the state on a GPU.
        math, schedule: As for `auto_optimize`.
        instruction_set, threads: As for `compile`.
        use_tables, pointers: As for `lower`.
    """

    def __init__(
        self,
        mechanisms: Mechanisms | Cell | Iterable[Cell],
        size: int | None = None,
        *,
        celsius: float | None = None,
        dt: float | None = None,
        v_init: float | None = None,
        cm: float | None = None,
        area: float | None = None,
        diam: float | None = None,
        seed: int = 0,
        backend: str = "optimized",
        target: str = "cpu",
        math: str = "fast",
        schedule: _schedule.ScheduleLike = None,
        instruction_set: str | None = None,
        threads: int | None = None,
        use_tables: bool = True,
        pointers: Mapping[str, str] | None = None,
    ) -> None:
        # What a copy is made with.
        self._model = _as_model(mechanisms)
        cells = [one for one in self._model if isinstance(one, Cell)]
        size = max(len(cells), 1) if size is None else size
        self._size = _checks.integer("size", size, 1 if cells else 0)
        if cells:
            _check_cells(cells, self._size, dt)
        given = {"celsius": celsius, "v_init": v_init, "cm": cm, "area": area, "diam": diam}
        self._settings = {
            name: None if value is None else _checks.real(name, value)
            for name, value in given.items()
        }
        self._options: dict[str, Any] = {
            "size": self._size,
            "dt": _checks.real("dt", (cells[0].dt if cells else 0.025) if dt is None else dt),
            "seed": _checks.integer("seed", seed, 0, 2**32 - 1),
            "backend": _checks.instance("backend", backend, str),
            "target": _checks.instance("target", target, str),
            "math": _checks.instance("math", math, str),
            "schedule": _schedule.resolve(schedule),
            "instruction_set": _checks.optional_text("instruction_set", instruction_set),
            "threads": threads,
            "use_tables": use_tables,
            "pointers": _checks.renaming("pointers", pointers),
        }
        self._start()

    def _start(self, saved: tuple[Any, ...] | None = None) -> None:
        self._lock = threading.Lock()
        self._has_warned = False
        self._detects_spikes = False
        options: dict[str, Any] = self._options | {
            "instruction_set": self._options["instruction_set"] or "",
            "threads": _checks.thread_count(self._options["threads"]),
            "nvrtc_folders": nvrtc_wheel_folders() if self._options["target"] == "cuda" else [],
            "isolates_failures": True,
        }
        lowering = lower_options(options.pop("use_tables"), False, options.pop("pointers"))
        schedule = options["schedule"]
        options |= {"lowering": lowering, "schedule": schedule._handle}
        self._store: Branched | Compartments
        if self._model and isinstance(self._model[0], Cell):
            settings = dict(self._settings)
            for name in ("cm", "area", "diam"):
                if settings.pop(name) is not None:
                    raise InputError(f"a Cell has its own {name}; leave out {name}=")
            if self._options["pointers"]:
                raise InputError("a Cell has no POINTERs; leave out pointers=")
            if not all(value is None or math.isfinite(value) for value in settings.values()):
                raise InputError("celsius and v_init must be finite")
            self._store = Branched(self._model, settings, options, saved)
        else:
            handles = handles_of(self._model)
            _schedule.notice_graph(
                schedule, options["target"], lambda: _core.lower(handles, True, lowering)
            )
            given = {name: value for name, value in self._settings.items() if value is not None}
            options |= _COMPARTMENT | given
            self._store = Compartments(_core.create_population(handles, **options), self._size)

    @property
    def size(self) -> int:
        return self._size

    @property
    def t(self) -> float:
        """The present time, in ms."""
        with self._exclusive() as store:
            return store.simulation.time()

    @property
    def variables(self) -> Mapping[str, str]:
        """The unit of each variable that can be read or recorded."""
        return types.MappingProxyType(self._store.units)

    @property
    def graph(self) -> Graph:
        """The graph that runs."""
        return Graph(self._compiled().graph(), self.report)

    @property
    def report(self) -> Report | None:
        """What the optimiser did, and how often its guards have failed; None unless the backend
        is "optimized".
        """
        simulation = self._compiled()
        fields = simulation.report()
        return None if fields is None else Report(*fields, simulation.guard_failures())

    @property
    def emitted_events(self) -> list[tuple[str, int, float]]:
        """The mechanism, cell and time of each `net_event` since initialisation."""
        with self._exclusive() as store:
            return [
                (store.mechanism_of(port), instance % self._size, time)
                for port, instance, time in store.simulation.emitted_events()
            ]

    @property
    def failures(self) -> dict[int, Failure]:
        """The cells that have blown up, or whose solver has failed, since initialisation."""
        with self._exclusive() as store:
            return {cell: Failure(time, cause) for cell, time, cause in store.simulation.failures()}

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        """Of single compartments a view, which follows later runs; 0-dimensional if they share it.

        Item assignment and in-place arithmetic on it are checked as `cells[name] = ...` is. Of
        branched cells it is a read-only copy, with a row for each of `sites(name)`.
        """
        _checks.instance("a variable's name", name, str)
        with self._exclusive() as store:
            return store.read(name, functools.partial(self._set_cells, name))

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        self.set(name, values)

    def set(self, name: str, values: ArrayLike, *, where: object = None) -> None:
        """Sets a variable to one value, or one for each cell.

        Branched cells also take a table, with a row for each of `sites(name, where)` and one
        column or one for each cell. `where` names sections, sites, or a list of either.
        """
        _checks.instance("a variable's name", name, str)
        checked = _checks.reals(f"'{name}'", values, 2).copy()
        with self._exclusive() as store:
            store.write(name, checked, where)

    def scale(self, name: str, factors: ArrayLike, *, where: object = None) -> None:
        """Sets a parameter to `factors` times the cell's own values, or those last `set`.

        So a second call replaces the first one's factors. The shapes are those of `set`.
        """
        _checks.instance("a variable's name", name, str)
        checked = _checks.reals("factors", factors, 2)
        with self._exclusive() as store:
            store.scale(name, checked, where)

    def sites(self, name: str = "v", *, where: object = None) -> list[Site]:
        """Where branched cells have a variable: the site of each row of its table."""
        with self._exclusive() as store:
            return store.sites(_checks.instance("a variable's name", name, str), where)

    def keep(self, names: str | Iterable[str]) -> None:
        """Makes branched cells keep variables that each step computes anew, such as "ina".

        Recording one does so too. They are compiled again, and the values come with the next step.
        """
        with self._exclusive() as store:
            store.keep(_checks.names("names", names))

    def __setattr__(self, name: str, value: object) -> None:
        if name.startswith("_"):
            super().__setattr__(name, value)
            return
        if name == "t":
            advice = "run() advances it, and initialize() sets it to 0"
        elif name in self._options:
            advice = f"it is fixed; make a new Population(..., {name}=...)"
        elif name in self:
            advice = f"write cells[{name!r}] = ..."
        else:
            advice = "write cells[name] = ..., with a name from cells.variables"
        raise _NotAnAttributeError(f"cannot set the attribute {name!r} of a population: {advice}")

    def __contains__(self, name: object) -> bool:
        return name in self._store.units

    def __iter__(self) -> Iterator[str]:
        return iter(self._store.units)

    def __repr__(self) -> str:
        return f"<mechfuse.Population of {self._size} cells>"

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise InputError("a population holds several arrays; take one, as in cells['v']")

    def __getstate__(self) -> tuple[Any, ...]:
        with self._exclusive() as store:
            own = self._model, self._settings, self._options, self._detects_spikes
            return _core.version, own, store.save()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _check_release("population", state[0])
        _, (self._model, self._settings, self._options, detects_spikes), saved = state
        self._size = self._options["size"]
        self._start(saved)
        self._store.restore(saved)
        self._detects_spikes = detects_spikes

    def current_clamp(
        self,
        amplitude: ArrayLike,
        *,
        start: ArrayLike = 0.0,
        duration: ArrayLike = math.inf,
        at: object = None,
    ) -> None:
        """Injects `amplitude` nA from `start` ms. Each is one value or one per cell.

        Currents add up. `at` is a site of branched cells; by default the middle of the section
        that was read.
        """
        self._add_clamp(False, _checks.reals("amplitude", amplitude), start, duration, at)

    def voltage_clamp(
        self,
        voltage: ArrayLike,
        *,
        start: ArrayLike = 0.0,
        duration: ArrayLike = math.inf,
        at: object = None,
    ) -> None:
        """Holds v at `voltage` mV, with the arguments of `current_clamp`.

        Where two clamps overlap in time, the one added last acts.
        """
        self._add_clamp(True, _checks.reals("voltage", voltage), start, duration, at)

    def play_current(
        self, samples: ArrayLike, *, dt: float | None = None, start: float = 0.0, at: object = None
    ) -> None:
        """Injects a waveform, in nA: a row for each time, and one column or one for each cell.

        Each sample holds for `dt` ms, by default for a step. After the last there is no current.
        """
        table = _checks.reals("samples", samples, 2)
        table = table if table.ndim == 2 else table.reshape(-1, 1)
        interval = self._options["dt"] if dt is None else _checks.real("dt", dt)
        with self._exclusive() as store:
            store.simulation.add_waveform(
                table, _checks.real("start", start), interval, store.node_at(at)
            )

    def clear_clamps(self) -> None:
        """Removes all clamps and waveforms."""
        with self._exclusive() as store:
            store.simulation.clear_clamps()

    def detect_spikes(self, threshold: ArrayLike = -10.0, *, at: object = None) -> None:
        """Gives later recordings `spikes`: the ends of the steps in which v rose above this mV."""
        with self._exclusive() as store:
            store.simulation.detect_spikes(_checks.reals("threshold", threshold), store.node_at(at))
            self._detects_spikes = True

    def connect(
        self,
        mechanism: str,
        times: ArrayLike,
        weights: ArrayLike,
        *,
        cells: int | Iterable[int] | None = None,
        at: object = None,
    ) -> None:
        """Sends events at `times` to a mechanism; `weights` are NET_RECEIVE's arguments.

        `cells` is an index or a list of them; by default every cell gets the events. `at` picks
        one of a branched cell's instances by its site, its number, or NEURON's object.
        """
        _checks.instance("mechanism", mechanism, str)
        events = _checks.reals("weights", weights), _checks.reals("times", times)
        indices = range(self._size) if cells is None else self._indices(cells)
        with self._exclusive() as store:
            port, row = store.target(mechanism, at)
            store.simulation.connect(port, [row * self._size + cell for cell in indices], *events)

    def clear_events(self) -> None:
        """Removes all that `connect` has added, with the events that have not yet arrived."""
        with self._exclusive() as store:
            store.simulation.disconnect()

    def save_state(self) -> State:
        """The states, the time and the connections, but neither parameters nor clamps.

        Initialises first, if that has not been done.
        """
        self._ensure_initialized()
        with self._exclusive() as store:
            moment = store.simulation.save_moment()
            return State(store.simulation.time(), _core.version, self._make(), moment)

    def restore_state(self, state: State) -> None:
        """Goes back to what `save_state` gave, here or in a population of the same make."""
        _check_release("state", _checks.instance("state", state, State)._release)
        if state._make != self._make():
            raise InputError(
                "the state was saved by a population with other cells: their mechanisms, the order "
                "of those, or their sections differ"
            )
        self._ensure_initialized()
        with self._exclusive() as store:
            store.simulation.restore_moment(state._bytes)
            self._has_warned = bool(store.simulation.failures())

    def set_function_table(
        self, name: str, values: ArrayLike, axes: Sequence[ArrayLike] = ()
    ) -> None:
        """Gives a FUNCTION_TABLE `values` over an increasing axis per argument, or one value."""
        grid = [_checks.reals("each axis", axis).ravel().tolist() for axis in axes]
        table = _checks.reals("values", values, len(grid))
        shape = tuple(len(axis) for axis in grid)
        if table.shape != shape:
            raise InputError(f"values has shape {table.shape}, but the axes give {shape}")
        with self._exclusive() as store:
            if isinstance(store, Branched):
                raise InputError("a Cell has no FUNCTION_TABLE")
            store.handle.set_function_table(_checks.instance("name", name, str), grid, table)

    def initialize(self) -> None:
        """Sets t to 0 and v to `v_init`, and runs INITIAL. Parameters and clamps stay."""
        with self._exclusive() as store, _printing(store.simulation):
            self._has_warned = False
            store.initialize()
        self._warn_of(self.failures)

    def run(
        self,
        duration: float | None = None,
        *,
        steps: int | None = None,
        record: str | Iterable[str] = (),
        every: int = 1,
        cells: int | Iterable[int] | None = None,
        at: object = None,
        progress: _progress.Progress | bool | None = None,
    ) -> Recording:
        """Advances by `duration` ms or by `steps`, after initialising if that has not been done.

        Ctrl-C ends the run after a whole step, and a later run goes on from there. A cell that
        blows up, or whose solver fails, joins `failures` with a RuntimeWarning, and the others go
        on. It is an error only if a solver fails in every cell.

        Args:
            duration: A whole number of steps.
            steps: In place of `duration`.
            record: The variables to record, before the first step and after `every` steps.
            every: The steps between rows.
            cells: The index of the cell to record, or a list of them; by default all.
            at: The site of branched cells to record, or a list of them.
            progress: Called now and then with the steps done and the steps in all. By default
                a long run shows a bar if stderr is a terminal; True or False forces that.
        """
        total = self._count_steps(duration, steps)
        names = list(dict.fromkeys(_checks.names("record", record)))
        every = _checks.integer("every", every, 1)
        indices = None if cells is None else self._indices(cells)
        with (
            self._exclusive() as store,
            _printing(store.simulation),
            _progress.reporter(progress) as report,
        ):
            sites, (t, values, *spikes) = store.run(
                total, names, at, every, indices, lambda done: report(done, total)
            )
            report(total, total)
        recorded = range(self._size) if indices is None else indices
        if sites is not None:
            values = [array.reshape(len(t), len(sites), len(recorded)) for array in values]
        failures = self.failures
        self._warn_of(failures)
        return Recording(
            t,
            dict(zip(names, values, strict=True)),
            recorded,
            sites=sites,
            units=store.units,
            spikes=(spikes[0], spikes[1]) if self._detects_spikes else None,
            failures=failures,
        )

    def _warn_of(self, failures: dict[int, Failure]) -> None:
        """Once after each initialisation."""
        if failures and not self._has_warned:
            warnings.warn(self._describe(failures), RuntimeWarning, stacklevel=3)
        self._has_warned = bool(failures)

    def _describe(self, failures: dict[int, Failure]) -> str:
        cell, (time, cause) = min(failures.items(), key=lambda item: item[1].time)
        cause = cause.partition("\n")[0]  # The rest quotes the file.
        # A clamp keeps v finite, whatever the currents are.
        name = "i" if self._store.simulation.is_clamped() else "v"
        return (
            f"{name} is not finite in {len(failures):,} cell(s), first in cell {cell} at "
            f"t = {time:g} ms ({cause}); check the parameters and stimuli, or take a smaller dt"
        )

    def _columns(self) -> list[str]:
        """What the command line records by default."""
        assert isinstance(self._store, Compartments)
        return self._store.handle.columns()

    def _compiled(self) -> _core.Simulation:
        """Branched cells are compiled on first need, which no run may overlap."""
        if isinstance(self._store, Branched):
            with self._exclusive() as store:
                store.simulation.report()
        return self._store.simulation

    def _make(self) -> tuple[object, ...]:
        """What gives a state's arrays and events their meaning, beyond their names and sizes."""
        if isinstance(self._store, Compartments):
            return tuple(mechanism.name for mechanism in self._model)
        cell = self._model[0]
        places = [(name, nodes.tobytes()) for name, nodes in cell._places.items()]
        return *cell._spans.values(), *places

    def _ensure_initialized(self) -> None:
        if not self._store.simulation.initialized():
            self.initialize()

    def _set_cells(self, name: str, indices: Indices, values: NDArray[np.float64]) -> None:
        with self._exclusive() as store:
            assert isinstance(store, Compartments)
            store.write_cells(name, indices, values)

    def _indices(self, cells: int | Iterable[int]) -> list[int]:
        chosen = cells if isinstance(cells, Iterable) else [cells]
        return [_checks.integer("a cell's index", index, 0, self._size - 1) for index in chosen]

    def _count_steps(self, duration: float | None, steps: int | None) -> int:
        if (duration is None) == (steps is None):
            raise InputError("give either a duration or a number of steps")
        if duration is not None:
            dt = self._options["dt"]
            ratio = _checks.real("duration", duration) / dt
            if not 0 <= ratio < 2**62 or not math.isclose(ratio, round(ratio), rel_tol=1e-9):
                raise InputError(f"duration {duration} ms is no whole number of steps of {dt} ms")
            steps = round(ratio)
        return _checks.integer("steps", steps, 0)

    def _add_clamp(
        self,
        holds_voltage: bool,
        levels: NDArray[np.float64],
        start: ArrayLike,
        duration: ArrayLike,
        at: object,
    ) -> None:
        window = _checks.reals("start", start), _checks.reals("duration", duration)
        if self._size > 0 and min(map(np.size, window)) == 0:
            raise InputError("a clamp needs a start and a duration")
        with self._exclusive() as store:
            store.simulation.add_clamp(holds_voltage, *window, levels, store.node_at(at))

    @contextlib.contextmanager
    def _exclusive(self) -> Iterator[Branched | Compartments]:
        if self._lock.locked():
            raise Error("the population is in use; wait until its run has ended")
        with self._lock:
            yield self._store


def _as_model(given: Any) -> list[Any]:
    """A list of Cells, or one of mechanisms."""
    if isinstance(given, Cell):
        return [given]
    if isinstance(given, Iterable) and not isinstance(given, Mapping | str):
        given = list(given)
        if any(isinstance(one, Cell) for one in given):
            return _checks.items("the cells", given, Cell)
    return list(map(wrap, handles_of(given)))


def _check_cells(cells: list[Cell], size: int, dt: float | None) -> None:
    if len(cells) not in (1, size):
        raise InputError(f"there are {len(cells)} Cells, and size is {size}; leave out size=")
    for index, cell in enumerate(cells[1:], 1):
        if difference := cells[0]._difference_from(cell):
            raise InputError(f"Cells 0 and {index} are not of one shape: {difference}")
        if dt is None and cell.dt != cells[0].dt:
            raise InputError(f"Cells 0 and {index} differ in dt; choose one with dt=")


def _check_release(what: str, release: str) -> None:
    if release != _core.version:
        raise InputError(
            f"this {what} was pickled by release {release} of mechfuse, and this is "
            f"{_core.version}; use the release that wrote it"
        )


@contextlib.contextmanager
def _printing(cells: _core.Simulation) -> Iterator[None]:
    """Shows afterwards what the mechanisms passed to printf, even if they failed."""
    try:
        yield
    finally:
        if text := cells.take_printout():
            print(text, end="", file=sys.stderr)
