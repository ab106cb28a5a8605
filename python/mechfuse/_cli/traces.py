"""The outputs of `mechfuse run`. Each takes the rows of a run piece by piece."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

import mechfuse as mf
from mechfuse._figure import render
from mechfuse._output import Write

Rows = NDArray[np.float64]
"""Indexed by time, cell and column. The columns start with `t` and `v`."""

_T, _V = 0, 1
_MOST_CELLS_SHOWN = 8
_MOST_SPANS = 4096  # A few for each pixel of a plot's width.


class Output(Protocol):
    def add(self, rows: Rows) -> None: ...
    def finish(self) -> None: ...


def _shown_cells(size: int) -> list[int]:
    return [round(cell) for cell in np.linspace(0, size - 1, min(size, _MOST_CELLS_SHOWN))]


class Csv:
    """A line per time; with several cells, a line per time and cell, and a last column `cell`."""

    def __init__(self, write: Write, columns: list[str], size: int) -> None:
        self._write = write
        self._header = ",".join(columns) + (",cell\n" if size > 1 else "\n")
        self._endings = [f",{cell}\n" for cell in range(size)] if size > 1 else ["\n"]

    def add(self, rows: Rows) -> None:
        lines = (
            ",".join(map(repr, values)) + ending
            for row in rows.tolist()
            for values, ending in zip(row, self._endings, strict=True)
        )
        self._write((self._header + "".join(lines)).encode())
        self._header = ""

    def finish(self) -> None:
        pass


class Summary:
    """Prints, for a few cells, the range of v and its upward crossings of 0 mV."""

    def __init__(self, size: int) -> None:
        self._cells = _shown_cells(size)
        self._size = size
        self._time = 0.0
        self._spikes = np.zeros(size, np.int64)
        self._low = np.full(size, np.inf)
        self._high = np.full(size, -np.inf)
        self._last = np.full(size, np.nan)

    def add(self, rows: Rows) -> None:
        v = rows[:, :, _V]
        self._spikes += ((np.vstack([self._last, v[:-1]]) < 0) & (v >= 0)).sum(axis=0)
        self._low = np.minimum(self._low, v.min(axis=0))
        self._high = np.maximum(self._high, v.max(axis=0))
        self._last = v[-1]
        self._time = rows[-1, 0, _T]

    def finish(self) -> None:
        print(f"{'cell':>8} {'spikes':>7} {'min v':>9} {'max v':>9} {'last v':>9}")
        for cell in self._cells:
            voltages = (f"{v[cell]:9.3f}" for v in (self._low, self._high, self._last))
            print(f"{cell:8} {self._spikes[cell]:7}", *voltages)
        print(f"{self._spikes.sum():,} spikes in {self._time:g} ms from {self._size:,} cell(s)")


class Envelope:
    """Cuts `length` rows into spans, and keeps just the extremes of each: no spike is lost."""

    def __init__(self, length: int, shape: tuple[int, int]) -> None:
        self._rows_per_span = -(-length // _MOST_SPANS)
        spans = -(-length // self._rows_per_span)
        self._low = np.full((spans, *shape), np.inf)
        self._high = np.full((spans, *shape), -np.inf)
        self._last = np.empty((spans, *shape))
        self._done = 0

    def add(self, rows: Rows) -> None:
        of_row = np.arange(self._done, self._done + len(rows)) // self._rows_per_span
        spans, starts = np.unique(of_row, return_index=True)
        self._low[spans] = np.minimum(self._low[spans], np.minimum.reduceat(rows, starts))
        self._high[spans] = np.maximum(self._high[spans], np.maximum.reduceat(rows, starts))
        self._last[spans] = rows[np.append(starts[1:], len(rows)) - 1]
        self._done += len(rows)

    def rows(self) -> Rows:
        """Each span's two extremes: low then high if the span ends high, else the reverse."""
        with np.errstate(invalid="ignore"):
            falls = self._last < self._low / 2 + self._high / 2
        pairs = np.where(falls, [self._high, self._low], [self._low, self._high])
        return pairs.swapaxes(0, 1).reshape(-1, *self._low.shape[1:])


class Plot:
    """A panel for v, one for the current, and one for each other column, for a few cells."""

    def __init__(
        self,
        figure: Any,
        write: Write,
        file: str,
        columns: list[str],
        cells: mf.Population,
        length: int,
    ) -> None:
        self._figure = figure
        self._write = write
        self._file = file
        units = cells.variables
        self._labels = [f"{name} ({units[name]})" if units.get(name) else name for name in columns]
        self._cells = _shown_cells(cells.size)
        self._envelope = Envelope(length, (len(self._cells), len(columns)))

    def add(self, rows: Rows) -> None:
        self._envelope.add(rows[:, self._cells])

    def finish(self) -> None:
        rows = self._envelope.rows()
        heights = [3.0] + [1.0] * (len(self._labels) - 2)
        self._figure.set_size_inches(9, 0.8 + sum(heights))
        panels = self._figure.subplots(
            len(heights), sharex=True, squeeze=False, height_ratios=heights
        )[:, 0]
        for column, panel in enumerate(panels, start=_V):
            panel.plot(rows[:, 0, _T], rows[:, :, column], linewidth=0.9)
            panel.set_ylabel(
                self._labels[column], rotation=0, ha="right", va="center", parse_math=False
            )
            panel.margins(x=0)
            panel.spines[["top", "right"]].set_visible(False)
        self._figure.align_ylabels(panels)
        panels[-1].set_xlabel("t (ms)")
        if len(self._cells) > 1:
            names = [f"cell {cell}" for cell in self._cells]
            panels[0].legend(names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        self._write(render(self._figure, self._file))
