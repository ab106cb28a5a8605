"""What a run of a Population has recorded, and its conversions."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from mechfuse import _checks
from mechfuse._cell import Indices, Reals, Site
from mechfuse._errors import InputError, NotFoundError


class Failure(NamedTuple):
    """Why a cell's v became NaN, and the end of the step in which it did, in ms."""

    time: float
    cause: str


class _NotRecordedError(NotFoundError, KeyError):
    __str__ = NotFoundError.__str__


class Recording(Mapping[str, Reals]):
    """Maps each recorded variable to an array with a row per time and a column per cell.

    If `run` was given a list of sites, the axes are time, site and cell.
    """

    def __init__(
        self,
        t: Reals,
        values: dict[str, Reals],
        cells: Sequence[int],
        *,
        sites: Sequence[Site] | None = None,
        units: Mapping[str, str] | None = None,
        spikes: tuple[Indices, Reals] | None = None,
        failures: Mapping[int, Failure] | None = None,
    ) -> None:
        self._t = t
        self._cells = cells
        self._values = values
        self._sites = None if sites is None else tuple(sites)
        self._units = {name: (units or {}).get(name, "") for name in values}
        self._spikes = spikes
        self._failures = dict(failures or {})

    @property
    def t(self) -> Reals:
        """The time of each row, in ms."""
        return self._t

    @functools.cached_property
    def spikes(self) -> list[Reals]:
        """The times of this run's spikes, for each recorded cell."""
        if self._spikes is None:
            raise InputError("no spikes were recorded; call detect_spikes() before run()")
        cells, times = self._spikes
        order = np.argsort(cells, kind="stable")
        bounds = (np.searchsorted(cells[order], self._cells, side) for side in ("left", "right"))
        times = times[order]
        return [times[first:last] for first, last in zip(*bounds, strict=True)]

    @property
    def failures(self) -> Mapping[int, Failure]:
        """The population's `failures` when the run ended."""
        return self._failures

    def table(self) -> dict[str, NDArray[Any]]:
        """Flat columns, as pandas takes them, with a row for each time, site and cell."""
        axes = self._axes()
        grids = np.meshgrid(*axes.values(), indexing="ij")
        flat = zip([*axes, *self._values], [*grids, *self._values.values()], strict=True)
        return {name: values.ravel() for name, values in flat}

    def to_pandas(self) -> Any:
        """A pandas.DataFrame of `table`."""
        return _checks.optional_module("pandas").DataFrame(self.table())

    def to_xarray(self) -> Any:
        """An xarray.Dataset with the dimensions t, site (if several were recorded) and cell."""
        axes = self._axes()
        dataset = _checks.optional_module("xarray").Dataset(
            {
                name: (list(axes), values, {"units": self._units[name]})
                for name, values in self._values.items()
                if name not in axes  # A recorded t only repeats the coordinate.
            },
            axes,
        )
        dataset["t"].attrs["units"] = "ms"
        return dataset

    def efel_traces(self, stim_start: Any, stim_end: Any, *, site: int = 0) -> list[dict[str, Any]]:
        """A trace of v for each recorded cell, as `efel.get_feature_values` takes them.

        `stim_start` and `stim_end` are in ms, one for all or one for each recorded cell. `site`
        counts the recorded sites.
        """
        v = self._at_site("v", site)
        window = [
            self._for_each_cell("stim_start", stim_start),
            self._for_each_cell("stim_end", stim_end),
        ]
        return [
            {
                "T": self._t,
                "V": np.ascontiguousarray(trace),
                "stim_start": [start],
                "stim_end": [end],
            }
            for trace, start, end in zip(v.T, *window, strict=True)
        ]

    def plot(self, name: str | None = None, *, site: int = 0, ax: Any = None) -> Any:
        """Draws a variable, by default the first, for each recorded cell. Returns the axes."""
        name = next(iter(self._values), "v") if name is None else name
        values = self._at_site(name, site)
        if ax is None:
            _, ax = _checks.optional_module("matplotlib.pyplot").subplots()
        ax.plot(self._t, values, linewidth=0.8)
        unit = self._units[name]
        place = "" if self._sites is None else f" at {self._sites[site]}"
        ax.set_xlabel("t (ms)")
        ax.set_ylabel(f"{name}{place} ({unit})" if unit else name + place, parse_math=False)
        return ax

    def __array__(self, *_: object, **__: object) -> NoReturn:
        # NumPy and pandas would take the names for the data.
        raise InputError(
            "a recording holds several arrays; take one, as in recording['v'], or write "
            "pandas.DataFrame(recording.table())"
        )

    def __getitem__(self, name: str) -> Reals:
        if name not in self._values:
            raise _NotRecordedError(f"{name!r} was not recorded; name it in run(record=...)")
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"<mechfuse.Recording of {list(self._values)} at {len(self._t)} times>"

    def _axes(self) -> dict[str, NDArray[Any]]:
        sites = {} if self._sites is None else {"site": np.array(list(map(str, self._sites)))}
        return {"t": self._t, **sites, "cell": np.array(self._cells, np.int64)}

    def _at_site(self, name: str, site: int) -> Reals:
        count = 1 if self._sites is None else len(self._sites)
        site = _checks.integer("site", site, 0, count - 1)
        return self[name] if self._sites is None else self[name][:, site]

    def _for_each_cell(self, what: str, values: Any) -> list[float]:
        checked = _checks.reals(what, values).ravel()
        if len(checked) not in (1, len(self._cells)):
            raise InputError(f"{what} needs one value, or {len(self._cells)}, not {len(checked)}")
        return [float(value) for value in np.broadcast_to(checked, len(self._cells))]
