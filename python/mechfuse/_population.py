"""Many single compartments, simulated without a simulator."""

import contextlib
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
from mechfuse._errors import Error, InputError, NotFoundError
from mechfuse._graph import Graph
from mechfuse._mechanism import Mechanisms, handles_of, lower_options, wrap
from mechfuse._program import nvrtc_wheel_folders
from mechfuse._report import Report
from mechfuse._view import Cells, checked_view


class _NotAnAttributeError(InputError, AttributeError):
    pass


class _NotRecordedError(NotFoundError, KeyError):
    __str__ = NotFoundError.__str__


class Recording(Mapping[str, NDArray[np.float64]]):
    """Maps each recorded variable to an array with a row per time and a column per cell."""

    def __init__(
        self, t: NDArray[np.float64], values: dict[str, NDArray[np.float64]], cells: Sequence[int]
    ) -> None:
        self._t = t
        self._cells = cells
        self._values = values

    @property
    def t(self) -> NDArray[np.float64]:
        """The time of each row, in ms."""
        return self._t

    def table(self) -> dict[str, NDArray[Any]]:
        """Flat columns, as pandas takes them, with a row for each time and cell."""
        return {
            "t": np.repeat(self._t, len(self._cells)),
            "cell": np.tile(np.array(self._cells, np.int64), len(self._t)),
            **{name: values.ravel() for name, values in self._values.items()},
        }

    def __array__(self, *_: object, **__: object) -> NoReturn:
        # NumPy and pandas would take the names for the data.
        raise InputError(
            "a recording holds several arrays; take one, as in recording['v'], or write "
            "pandas.DataFrame(recording.table())"
        )

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        if name not in self._values:
            raise _NotRecordedError(f"{name!r} was not recorded; name it in run(record=...)")
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"<mechfuse.Recording of {list(self._values)} at {len(self._t)} times>"


class Population:
    """Single compartments with the same mechanisms, and a fixed time step.

    `cells["v"]` or `cells["hh.gnabar"]` reads a variable; assigning takes one value for all
    cells or one for each. A population refuses to be used while it runs.

    Args:
        mechanisms: What `load` returns, a list, or one mechanism.
        size: The number of cells.
        celsius: The temperature.
        dt: The time step, in ms.
        v_init: The voltage at initialisation, in mV.
        cm: The specific capacitance, in uF/cm2.
        area: In um2; it scales currents that are given in nA.
        diam: In um; only mechanisms read it.
        seed: Of white noise and of random calls.
        backend: "optimized", "unoptimized" or "interpreter".
        target: "cpu", or "cuda" to keep the state on a GPU.
        math, schedule: As for `auto_optimize`.
        instruction_set, threads: As for `compile`.
        use_tables, pointers: As for `lower`.
    """

    def __init__(
        self,
        mechanisms: Mechanisms,
        size: int = 1,
        *,
        celsius: float = 6.3,
        dt: float = 0.025,
        v_init: float = -65.0,
        cm: float = 1.0,
        area: float = 1000.0,
        diam: float = 10.0,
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
        self._size = _checks.integer("size", size, 0)
        self._lock = threading.Lock()
        handles = handles_of(mechanisms)
        lowering = lower_options(use_tables, False, pointers)
        schedule = _schedule.resolve(schedule)
        _schedule.notice_graph(schedule, target, lambda: _core.lower(handles, True, lowering))
        self._handle = _core.create_population(
            handles,
            size=self._size,
            celsius=_checks.real("celsius", celsius),
            dt=_checks.real("dt", dt),
            v_init=_checks.real("v_init", v_init),
            cm=_checks.real("cm", cm),
            area=_checks.real("area", area),
            diam=_checks.real("diam", diam),
            seed=_checks.integer("seed", seed, 0, 2**32 - 1),
            lowering=lowering,
            schedule=schedule._handle,
            backend=_checks.instance("backend", backend, str),
            target=_checks.instance("target", target, str),
            nvrtc_folders=nvrtc_wheel_folders() if target == "cuda" else [],
            math=_checks.instance("math", math, str),
            instruction_set=_checks.optional_text("instruction_set", instruction_set) or "",
            threads=_checks.thread_count(threads),
        )
        self._units = self._handle.units()
        self._has_warned = False
        # What a copy is made with. The other options are variables, and part of the state.
        self._mechanisms = handles
        self._options: dict[str, Any] = {
            "size": self._size,
            "dt": float(dt),
            "seed": seed,
            "backend": backend,
            "target": target,
            "math": math,
            "schedule": schedule,
            "instruction_set": instruction_set,
            "threads": threads,
            "use_tables": bool(use_tables),
            "pointers": _checks.renaming("pointers", pointers),
        }

    @property
    def size(self) -> int:
        return self._size

    @property
    def t(self) -> float:
        """The present time, in ms."""
        with self._exclusive() as cells:
            return cells.time()

    @property
    def variables(self) -> Mapping[str, str]:
        """The unit of each variable that can be read or recorded."""
        return types.MappingProxyType(self._units)

    @property
    def graph(self) -> Graph:
        """The graph that runs."""
        return Graph(self._handle.graph(), self.report)

    @property
    def report(self) -> Report | None:
        """What the optimiser did; None unless the backend is "optimized"."""
        fields = self._handle.report()
        return None if fields is None else Report(*fields)

    @property
    def emitted_events(self) -> list[tuple[str, int, float]]:
        """The mechanism, cell and time of each `net_event` since initialisation."""
        with self._exclusive() as cells:
            return cells.emitted_events()

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        """A view, which follows later runs; 0-dimensional if all cells share it.

        Item assignment and in-place arithmetic on it are checked as `cells[name] = ...` is.
        """
        with self._exclusive() as cells:
            view = cells.view(_checks.instance("a variable's name", name, str))
        view.flags.writeable = False
        indices = self._all_indices if view.ndim else np.zeros((), np.int64)
        return checked_view(view, indices, functools.partial(self._set_cells, name))

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        _checks.instance("a variable's name", name, str)
        checked = _checks.reals(f"'{name}'", values).copy()
        with self._exclusive() as cells:
            cells.set(name, checked)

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
        return name in self._units

    def __iter__(self) -> Iterator[str]:
        return iter(self._units)

    def __repr__(self) -> str:
        return f"<mechfuse.Population of {self._size} cells>"

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise InputError("a population holds several arrays; take one, as in cells['v']")

    def __getstate__(self) -> tuple[Any, ...]:
        with self._exclusive() as cells:
            return _core.version, list(map(wrap, self._mechanisms)), self._options, cells.save()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        if state[0] != _core.version:
            raise InputError(
                f"this population was pickled by release {state[0]} of mechfuse, and this is "
                f"{_core.version}; use the release that wrote it"
            )
        _, mechanisms, options, saved = state
        Population.__init__(self, mechanisms, **options)
        self._handle.restore(saved)

    def current_clamp(
        self, amplitude: ArrayLike, *, start: float = 0.0, duration: float = math.inf
    ) -> None:
        """Injects `amplitude` nA, one value or one per cell, from `start` ms. Currents add up."""
        self._add_clamp(False, _checks.reals("amplitude", amplitude), start, duration)

    def voltage_clamp(
        self, voltage: ArrayLike, *, start: float = 0.0, duration: float = math.inf
    ) -> None:
        """Holds v at `voltage` mV, one value or one per cell.

        Where two clamps overlap in time, the one added last acts.
        """
        self._add_clamp(True, _checks.reals("voltage", voltage), start, duration)

    def clear_clamps(self) -> None:
        with self._exclusive() as cells:
            cells.clear_clamps()

    def connect(
        self,
        mechanism: str,
        times: ArrayLike,
        weights: ArrayLike,
        *,
        cells: int | Iterable[int] | None = None,
    ) -> None:
        """Sends events at `times` to a mechanism; `weights` are NET_RECEIVE's arguments.

        `cells` is an index or a list of them; by default every cell gets the events.
        """
        _checks.instance("mechanism", mechanism, str)
        events = _checks.reals("weights", weights), _checks.reals("times", times)
        indices = range(self._size) if cells is None else self._indices(cells)
        with self._exclusive() as handle:
            handle.connect(mechanism, indices, *events)

    def set_function_table(
        self, name: str, values: ArrayLike, axes: Sequence[ArrayLike] = ()
    ) -> None:
        """Gives a FUNCTION_TABLE `values` over an increasing axis per argument, or one value."""
        grid = [_checks.reals("each axis", axis).ravel().tolist() for axis in axes]
        table = _checks.reals("values", values, len(grid))
        shape = tuple(len(axis) for axis in grid)
        if table.shape != shape:
            raise InputError(f"values has shape {table.shape}, but the axes give {shape}")
        with self._exclusive() as cells:
            cells.set_function_table(_checks.instance("name", name, str), grid, table)

    def initialize(self) -> None:
        """Sets t to 0 and v to `v_init`, and runs INITIAL. Parameters and clamps stay."""
        with self._exclusive() as cells, _printing(cells):
            self._has_warned = False
            cells.initialize()

    def run(
        self,
        duration: float | None = None,
        *,
        steps: int | None = None,
        record: str | Iterable[str] = (),
        every: int = 1,
        cells: int | Iterable[int] | None = None,
        progress: _progress.Progress | bool | None = None,
    ) -> Recording:
        """Advances by `duration` ms or by `steps`, after initialising if that has not been done.

        Ctrl-C ends the run after a whole step, and a later run goes on from there. A run that
        leaves v NaN or infinite in some cell gives a RuntimeWarning.

        Args:
            duration: A whole number of steps.
            steps: In place of `duration`.
            record: The variables to record, before the first step and after `every` steps.
            every: The steps between rows.
            cells: The index of the cell to record, or a list of them; by default all.
            progress: Called now and then with the steps done and the steps in all. By default
                a long run shows a bar if stderr is a terminal; True or False forces that.
        """
        total = self._count_steps(duration, steps)
        names = list(dict.fromkeys(_checks.names("record", record)))
        every = _checks.integer("every", every, 1)
        indices = None if cells is None else self._indices(cells)
        with self._exclusive() as handle, _printing(handle), _progress.reporter(progress) as report:
            t, values = handle.run(total, names, every, indices, lambda done: report(done, total))
            report(total, total)
        recorded = range(self._size) if indices is None else indices
        recording = Recording(t, dict(zip(names, values, strict=True)), recorded)
        self._warn_if_not_finite(recording)
        return recording

    def _warn_if_not_finite(self, recording: Recording) -> None:
        # A GPU's values are fetched only if the recording shows a reason to.
        if self._options["target"] == "cuda" and all(
            np.isfinite(values[-1]).all() for values in recording.values()
        ):
            return
        fault = self._what_is_not_finite()
        had_warned, self._has_warned = self._has_warned, bool(fault)
        if fault and not had_warned:
            warnings.warn(fault, RuntimeWarning, stacklevel=3)

    def _what_is_not_finite(self) -> str:
        with self._exclusive() as cells:
            # A clamp keeps v finite, whatever the currents are.
            name = "i" if cells.is_clamped() else "v"
            lost = cells.cells_not_finite(name)
            if not lost:
                return ""
            return (
                f"{name} is not finite in {len(lost):,} cell(s) at t = {cells.time():g} ms, such "
                f"as cell {lost[0]}; check the parameters and stimuli, or take a smaller dt"
            )

    @functools.cached_property
    def _all_indices(self) -> Cells:
        return np.arange(self._size)

    def _set_cells(self, name: str, indices: Cells, values: NDArray[np.float64]) -> None:
        with self._exclusive() as cells:
            cells.set_cells(name, indices, values)

    def _indices(self, cells: int | Iterable[int]) -> list[int]:
        chosen = cells if isinstance(cells, Iterable) else [cells]
        return [_checks.integer("a cell's index", index, 0, self._size - 1) for index in chosen]

    def _count_steps(self, duration: float | None, steps: int | None) -> int:
        if (duration is None) == (steps is None):
            raise InputError("give either a duration or a number of steps")
        if duration is not None:
            dt = float(self["dt"])
            ratio = _checks.real("duration", duration) / dt
            if not 0 <= ratio < 2**62 or not math.isclose(ratio, round(ratio), rel_tol=1e-9):
                raise InputError(f"duration {duration} ms is no whole number of steps of {dt} ms")
            steps = round(ratio)
        return _checks.integer("steps", steps, 0)

    def _add_clamp(
        self, holds_voltage: bool, levels: NDArray[np.float64], start: float, duration: float
    ) -> None:
        window = _checks.real("start", start), _checks.real("duration", duration)
        with self._exclusive() as cells:
            cells.add_clamp(holds_voltage, *window, levels)

    @contextlib.contextmanager
    def _exclusive(self) -> Iterator[_core.Population]:
        if self._lock.locked():
            raise Error("the population is in use; wait until its run has ended")
        with self._lock:
            yield self._handle


@contextlib.contextmanager
def _printing(cells: _core.Population) -> Iterator[None]:
    """Shows afterwards what the mechanisms passed to printf, even if they failed."""
    try:
        yield
    finally:
        if text := cells.take_printout():
            print(text, end="", file=sys.stderr)
