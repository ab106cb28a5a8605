"""What the optimiser did, what it did not, and why."""

import json
from typing import Any


class Report:
    """`str(report)` gives the counts before and after, and each decision with its reason."""

    def __init__(self, summary: str, text: str, as_json: str) -> None:
        self._summary = summary
        self._text = text
        self._json = as_json

    @property
    def summary(self) -> str:
        """The counts, and one line for each pass."""
        return self._summary

    def to_json(self) -> str:
        return self._json

    def to_dict(self) -> dict[str, Any]:
        """The counts under "before" and "after", and a list of "decisions"."""
        return dict(json.loads(self._json))

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return self._summary
