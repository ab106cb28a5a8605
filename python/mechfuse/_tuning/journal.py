"""The measurements so far, on disk, so that a search can be resumed.

A line of JSON says what is measured, and one is appended for each candidate. A last line with no
end was cut off by a kill, and is dropped.
"""

import dataclasses
import json
import math
import time
import warnings
from collections.abc import Mapping
from pathlib import Path

from mechfuse import _core, _schedule
from mechfuse._errors import Error, InputError

_FORMAT = "mechfuse measurements 1"


@dataclasses.dataclass(frozen=True)
class Measurement:
    parameters: dict[str, int]
    status: str
    """One of "verified", "wrong" and "failed"."""
    time: float | None = None
    """In ms; only a verified candidate has one."""
    code: str = ""
    """A digest of what ran."""
    note: str = ""

    def __post_init__(self) -> None:
        has_time = self.time is not None and 0 < self.time < math.inf
        is_whole = self.parameters == _schedule.Schedule(**self.parameters).parameters
        if has_time != (self.status == "verified") or not is_whole:
            raise ValueError("inconsistent measurement")


def key_of(parameters: Mapping[str, int]) -> frozenset[tuple[str, int]]:
    return frozenset(parameters.items())


class Journal:
    def __init__(self, path: Path | None, conditions: Mapping[str, object]) -> None:
        """Keeps what `path` holds if it was measured under the same `conditions`."""
        self._file: _core.OutputFile | None = None
        self._entries: dict[frozenset[tuple[str, int]], Measurement] = {}
        self._start = time.monotonic()
        if path is None:
            return
        heading = {"format": _FORMAT, **conditions}
        lines = self._resume(path, heading) if path.exists() else []
        self._file = _core.OutputFile(path, "measurements", [])
        self._append(json.dumps(heading), *lines)

    @property
    def measurements(self) -> list[Measurement]:
        return list(self._entries.values())

    @property
    def seconds(self) -> float:
        """Spent on the search, with what earlier runs spent."""
        return time.monotonic() - self._start

    def find(self, parameters: Mapping[str, int]) -> Measurement | None:
        return self._entries.get(key_of(parameters))

    def add(self, measurement: Measurement) -> None:
        self._keep(measurement)
        self._append(json.dumps({"seconds": self.seconds, **dataclasses.asdict(measurement)}))

    def _append(self, *lines: str) -> None:
        if self._file is not None:
            self._file.write("".join(f"{line}\n" for line in lines).encode())
            self._file.commit()

    def _keep(self, measurement: Measurement) -> None:
        self._entries[key_of(measurement.parameters)] = measurement

    def _resume(self, path: Path, heading: Mapping[str, object]) -> list[str]:
        """Returns the lines that still hold. A failure may have passed, so it is tried again."""
        try:
            first, *rest = path.read_text(errors="replace").split("\n")
        except OSError as error:
            raise Error(f"cannot read {path}: {error.strerror}") from None
        number = 1
        kept = []
        seconds = 0.0
        try:
            found = json.loads(first)
            if found["format"] != _FORMAT:
                raise ValueError("another format")
            if changed := [key for key in heading if found.get(key) != heading[key]]:
                message = f"{path} differs in {', '.join(changed)}, so the search starts afresh"
                warnings.warn(message, RuntimeWarning, stacklevel=4)
                return []
            for line in rest[:-1]:
                number += 1
                fields = json.loads(line)
                seconds = float(fields.pop("seconds"))
                if fields["status"] != "failed":
                    self._keep(Measurement(**fields))
                    kept.append(line)
        except (ValueError, TypeError, KeyError, AttributeError):
            raise InputError(
                f"{path}:{number}: error: this is not a search that this release can resume; "
                "move or delete the file to start afresh"
            ) from None
        self._start -= seconds
        return kept
