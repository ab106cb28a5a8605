"""What the optimiser did, what it did not, and why."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mechfuse import _html


class Report:
    """`str(report)` gives the counts before and after, and each decision with its reason."""

    def __init__(
        self, summary: str, text: str, as_json: str, guard_failures: Mapping[str, int] | None = None
    ) -> None:
        self._summary = summary
        self._text = text
        self._json = as_json
        self._guard_failures = dict(guard_failures or {})

    @property
    def guard_failures(self) -> dict[str, int]:
        """Of a population since its initialisation, by source line: in how many steps of a
        compartment the quick formulas of `fast` were not safe.
        """
        return self._guard_failures

    @property
    def summary(self) -> str:
        """The counts, and one line for each pass."""
        return self._with_guards(self._summary)

    def to_json(self) -> str:
        return self._json

    def to_dict(self) -> dict[str, Any]:
        """The counts under "before" and "after", and a list of "decisions"."""
        return dict(json.loads(self._json))

    def __str__(self) -> str:
        return self._with_guards(self._text)

    def __repr__(self) -> str:
        return self.summary

    def _with_guards(self, text: str) -> str:
        lines = guard_lines(self._guard_failures)
        return "\n".join([text.rstrip("\n"), *lines]) if lines else text

    def _repr_html_(self) -> str:
        report = self.to_dict()
        markup = _html.table(
            ("", "before", "after"),
            (
                (name.replace("_", " "), count, report["after"][name])
                for name, count in report["before"].items()
            ),
        )
        for outcome in ("refused", "declined", "skipped", "applied"):
            rows = [_row(one) for one in report["decisions"] if one["outcome"] == outcome]
            table = _html.table(("pass", "decision", "source"), rows)
            markup += _html.folded(f"{len(rows)} {outcome}", table)
        return markup + guard_table(self._guard_failures)


def guard_lines(failures: Mapping[str, int]) -> list[str]:
    return [
        f"{line}: a guard failed {count:,} time{'s' * (count > 1)}"
        for line, count in failures.items()
    ]


def guard_table(failures: Mapping[str, int]) -> str:
    return _html.table(("a guard failed at", "times"), failures.items())


def _row(decision: dict[str, Any]) -> tuple[str, str, str]:
    places = (f"{Path(one['file']).name}:{one['line']}" for one in decision["locations"])
    reason = f" ({decision['reason']})" if decision["reason"] else ""
    return decision["pass"], decision["message"] + reason, ", ".join(dict.fromkeys(places))
