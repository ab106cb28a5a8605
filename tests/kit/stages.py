"""The kit's stages. A test joins one by its marker: `@pytest.mark.gpu("timings")`."""

import dataclasses
from pathlib import Path
from typing import Any


@dataclasses.dataclass(frozen=True)
class Stage:
    seconds_on_gpu: int
    seconds_on_double: int
    parallel: bool = False
    """Whether its tests share the GPU, in several processes."""
    sanitized: bool = False
    """Whether it runs under compute-sanitizer or, on the double, AddressSanitizer."""


# In the order in which they run. Each column of seconds sums to under nine minutes.
STAGES = {
    "versions": Stage(15, 25),
    "main": Stage(30, 40),
    "agreement": Stage(110, 250, parallel=True),
    "arrays": Stage(35, 15),
    "sanitizer": Stage(75, 70, sanitized=True),
    "timings": Stage(170, 55),
    "tuning": Stage(45, 50),
    "profile": Stage(40, 15),
}
USUAL_STAGE = "agreement"
_TEST_FOLDERS = ("tests/python", "benchmarks/gpu")


def stages_of(marker: Any) -> tuple[str, ...]:
    return marker.args or (USUAL_STAGE,)


def files_of(stage: str, root: Path) -> list[Path]:
    """The test files that may have tests of this stage.

    They are found by their text, as the others may import Arbor or NEURON, which a kit lacks.
    """
    files = (file for name in _TEST_FOLDERS for file in sorted((root / name).rglob("test_*.py")))
    texts = {file: file.read_text(encoding="utf-8") for file in files}
    return [
        file
        for file, text in texts.items()
        if "mark.gpu" in text and (stage == USUAL_STAGE or f'"{stage}"' in text)
    ]
