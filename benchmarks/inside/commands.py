"""Runs and times a whole process."""

import dataclasses
import os
import resource
import shlex
import subprocess
import sys
import time
from pathlib import Path

from suite.toolchain import BenchmarkError

SCRIPTS = Path(__file__).with_name("scripts")
MECHFUSE_NEURON = (sys.executable, "-m", "mechfuse", "neuron")


@dataclasses.dataclass(frozen=True)
class Finished:
    processor: float
    """Seconds, with those of its children."""
    wall: float
    output: str
    report: str
    """What `mechfuse neuron` printed at the end."""


def execute(folder: Path, *command: object, **variables: str) -> Finished:
    words = [str(word) for word in command]
    # With a display, a hoc script would spend its time on drawing.
    inherited = {name: value for name, value in os.environ.items() if name != "DISPLAY"}
    processor, wall = _seconds_of_children(), time.perf_counter()
    done = subprocess.run(
        words,
        cwd=folder,
        env=inherited | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    processor, wall = _seconds_of_children() - processor, time.perf_counter() - wall
    if done.returncode != 0 or "mechfuse has no effect" in done.stderr:
        raise BenchmarkError(f"{shlex.join(words)} failed:\n{done.stdout}{done.stderr}")
    report = done.stderr.partition("mechfuse's report:")[2].strip()
    return Finished(processor, wall, done.stdout, report)


def _seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
