"""What several test files share."""

import contextlib
import csv
import io
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mechfuse import _cli

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples/mechanisms"
LEAK = EXAMPLES / "leak.mod"

# Guards against a hang; no test depends on how long anything takes.
PATIENCE_SECONDS = 600

AXPY = """mechfuse 1
graph axpy
symbol n
array x: f64[n] = 1.5
array y: f64[n]
scalar a: f64 = 2.0
transient product: f64[n]
map i in 0:n as scale { product[i] = a*x[i] }
map i in 0:n as add { y[i] = y[i] + product[i] }
"""

BROKEN = """NEURON { SUFFIX broken NONSPECIFIC_CURRENT i }
PARAMETER { gbar = 1 }
ASSIGNED { i }
BREAKPOINT {
    i = gbra*v
}
"""

# NEURON keeps six digits of a default, which deserves a warning.
SUSPECT = """NEURON { SUFFIX suspect NONSPECIFIC_CURRENT i RANGE g }
PARAMETER { g = 0.00123456789 }
ASSIGNED { i }
BREAKPOINT { i = g*v }
"""


class Outcome(NamedTuple):
    status: int
    stdout: str
    stderr: str


def command(*arguments):
    """Runs `mechfuse` in this process; an escaping exception fails the test."""
    streams = [io.TextIOWrapper(io.BytesIO(), write_through=True) for _ in range(2)]
    with contextlib.redirect_stdout(streams[0]), contextlib.redirect_stderr(streams[1]):
        try:
            status = _cli.main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
    return Outcome(status, *(os.fsdecode(stream.buffer.getvalue()) for stream in streams))


def output_of(*arguments):
    outcome = command(*arguments)
    assert outcome.status == 0, outcome.stderr
    return outcome.stdout


def start_command(*arguments, **streams):
    """Starts `python -m mechfuse` as a process."""
    return subprocess.Popen(
        [sys.executable, "-m", "mechfuse", *map(str, arguments)],
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams,
    )


def run_process(*arguments, **options):
    """The stdout of a process that must succeed."""
    result = subprocess.run(
        list(map(str, arguments)),
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
        check=False,
        **options,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def read_csv(text):
    header, *rows = csv.reader(io.StringIO(text))
    return dict(zip(header, np.array(rows, dtype=float).T, strict=True))


def count_spikes(v):
    return ((v[:-1] < 0) & (v[1:] >= 0)).sum(axis=0)


@contextlib.contextmanager
def ctrl_c_when(started):
    """Sends SIGINT once `started()` holds. Only a released GIL lets the sender see that."""
    finished = threading.Event()

    def watch():
        while not finished.wait(0.001):
            if started():
                os.kill(os.getpid(), signal.SIGINT)
                return

    # A process started in the background inherits an ignored SIGINT.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
        signal.signal(signal.SIGINT, previous)
