"""What a search found, as a table and as a plot."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from mechfuse import _checks, _html, _output
from mechfuse._figure import figure_for, render
from mechfuse._schedule import Schedule, describe

Row = Mapping[str, Any]

_MOST_BARS = 30
_LABELS = {
    "time": "time (ms)",
    "gb_per_s": "GB/s",
    "gflop_per_s": "GFLOP/s",
    "instances_per_s": "instances/s",
}


@dataclasses.dataclass(frozen=True, repr=False)
class Tuning:
    """What `tune` returns. Printed, it is a table of the candidates."""

    schedule: Schedule
    time: float
    """Of `schedule`, in ms, when it was confirmed. It is never above `default_time`."""
    default_time: float
    candidates: tuple[Row, ...]
    """Best first: the parameters and `status`, and then the metrics or else a `note`."""
    objective: str

    def plot(self, path: _checks.PathLike) -> None:
        """Draws the objective of the best candidates and the default, as .png, .svg or .pdf."""
        figure = figure_for(path)
        rows = [
            row
            for rank, row in enumerate(self.candidates)
            if rank < _MOST_BARS or name_of(row) == "default"
        ]
        names = [name_of(row) for row in rows]
        kept = describe(self.schedule.parameters)
        colours = {"default": "#555555", kept: "#1f77b4"}
        figure.set_size_inches(10, 1.3 + 0.27 * len(rows))
        axes = figure.subplots()
        bars = axes.barh(
            [f"{name} (kept)" if name == kept else name for name in names],
            [row.get(self.objective, 0) for row in rows],
            color=[colours.get(name, "#c4c9cf") for name in names],
        )
        labels = [f"{r[self.objective]:.4g}" if "time" in r else r["status"] for r in rows]
        axes.bar_label(bars, labels, padding=3)
        axes.invert_yaxis()
        axes.margins(x=0.12, y=0.02)
        axes.spines[["top", "right"]].set_visible(False)
        label = _LABELS.get(self.objective, self.objective)
        shown = f"{len(rows)} of {len(self.candidates)} candidates"
        axes.set_xlabel(f"{label} in the search; {shown}, best first", parse_math=False)
        figure.suptitle(self._verdict(), fontsize="medium", wrap=True)
        with _output.replacing(path, "plot") as write:
            write(render(figure, path))

    def __str__(self) -> str:
        heading, *rows = table = self._table()
        widths = [max(len(row[k]) for row in table) for k in range(len(heading))]
        lines = ["  ".join(map(str.rjust, row, widths)).rstrip() for row in (heading, *rows)]
        faults = [f"{name_of(row)}: {row['note']}" for row in self.candidates if "note" in row]
        return "\n".join([*lines, *faults, self._verdict()])

    def __repr__(self) -> str:
        return f"<mechfuse.Tuning: {self._verdict()}>"

    def _repr_html_(self) -> str:
        heading, *rows = self._table()
        return _html.caption(self._verdict()) + _html.table(heading, rows)

    def _verdict(self) -> str:
        kept = describe(self.schedule.parameters)
        if kept == "default":
            return f"kept the default: {self.time:.4g} ms"
        return f"kept {kept}: {self.time:.4g} ms, against the default's {self.default_time:.4g} ms"

    def _table(self) -> list[list[str]]:
        fixed = {
            name
            for name, value in Schedule().parameters.items()
            if all(row[name] == value for row in self.candidates)
        }
        names = [name for name in self.candidates[0] if name not in fixed]
        return [names, *([_cell(row.get(name, "")) for name in names] for row in self.candidates)]


def name_of(row: Row) -> str:
    return describe({name: row[name] for name in Schedule().parameters})


def _cell(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
