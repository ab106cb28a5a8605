"""Results, which print as Markdown and keep their full precision for JSON."""

import dataclasses
import math
from collections.abc import Sequence

Value = str | float | None
TEXT, NUMBER, RATIO, ERROR, COUNT, SHARE = "text", "number", "ratio", "error", "count", "share"


def _show(value: Value, kind: str) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if kind == NUMBER:
        decimals = 2 - math.floor(math.log10(abs(value))) if value else 0
        return f"{value:,.{max(decimals, 0)}f}"
    return {RATIO: "{:.2f}x", ERROR: "{:.0e}", COUNT: "{:,.0f}", SHARE: "{:.0%}"}[kind].format(
        value
    )


@dataclasses.dataclass
class Table:
    title: str
    columns: dict[str, str]
    """Each heading, with the kind of its values."""
    rows: list[Sequence[Value]] = dataclasses.field(default_factory=list)
    note: str = ""

    def __str__(self) -> str:
        kinds = self.columns.values()
        lines = [
            "| " + " | ".join(self.columns) + " |",
            "|" + "".join("---|" if kind == TEXT else "---:|" for kind in kinds),
        ]
        for row in self.rows:
            cells = [_show(value, kind) for value, kind in zip(row, kinds, strict=True)]
            lines.append("| " + " | ".join(cells) + " |")
        return "\n\n".join(filter(None, [f"### {self.title}", "\n".join(lines), self.note])) + "\n"

    def to_json(self) -> dict[str, object]:
        rows = [dict(zip(self.columns, row, strict=True)) for row in self.rows]
        return {"title": self.title, "rows": rows, "note": self.note}


@dataclasses.dataclass(frozen=True)
class Target:
    """A ratio that should be at least `goal`, or with `in_seconds` a time that should be less."""

    work: str
    against: str
    measured: float
    goal: float
    in_seconds: bool = False

    @property
    def is_met(self) -> bool:
        return self.measured < self.goal if self.in_seconds else self.measured >= self.goal


def table_of_targets(targets: Sequence[Target]) -> Table:
    columns = {"Work": TEXT, "Against": TEXT, "Measured": RATIO, "Target": RATIO, "Met": TEXT}
    table = Table("Targets", columns)
    for target in targets:
        figures = [target.measured, target.goal]
        if target.in_seconds:
            figures = [f"{target.measured:.3f} s", f"under {target.goal:g} s"]
        met = "yes" if target.is_met else "**no**"
        table.rows.append([target.work, target.against, *figures, met])
    return table


def verdict(targets: Sequence[Target]) -> int:
    """Prints the targets, and returns an exit status: 0 if all are met."""
    print(table_of_targets(targets))
    return 0 if all(target.is_met for target in targets) else 1
