"""Simulate single compartments that hold the mechanisms."""

import argparse
import contextlib
import math
import os
import sys
import warnings
from collections.abc import Iterator

import numpy as np

import mechfuse as mf
from mechfuse import _progress
from mechfuse._cli import options, output, sweep, traces

# A run is recorded in pieces of this many numbers, so that its length costs no memory.
_PIECE_SIZE = 1 << 19


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "VALUES is one number for all cells, a list A,B,C with one for each, "
        "or a range FIRST:LAST spread evenly over --size cells."
    )
    parser.add_argument("paths", nargs="+", metavar="PATH", help=".mod files or folders")
    number, positive, count = options.number, options.positive_number, options.count_from

    add = parser.add_argument_group("the cells").add_argument
    add("--steps", type=count(0), required=True, metavar="N", help="how many steps to take")
    add("--dt", type=positive, default=0.025, metavar="MS", help="default: %(default)s")
    add("--v-init", type=number, default=-65.0, metavar="MV", help="default: %(default)s")
    add("--celsius", type=number, default=6.3, metavar="C", help="default: %(default)s")
    add("--area", type=positive, default=1000.0, metavar="UM2", help="default: %(default)s")
    add("--size", type=count(1), metavar="N", help="how many cells")
    add(
        "--set",
        type=sweep.setting,
        action="append",
        default=[],
        metavar="NAME=VALUES",
        help="set a parameter or an initial value, such as hh.gnabar, ek or hh.m",
    )

    add = parser.add_argument_group("stimuli").add_argument
    add("--clamp", type=sweep.sweep, metavar="VALUES", help="hold v at so many mV throughout")
    add(
        "--inject",
        type=_pulse,
        action="append",
        default=[],
        metavar="VALUES[@START[+DURATION]]",
        help="inject so many nA; times are in ms",
    )

    add = parser.add_argument_group("output (by default, a summary)").add_argument
    add("--csv", metavar="FILE", help="write a table at full precision; - is stdout")
    add("--plot", metavar="FILE", help="draw a .png, .svg or .pdf")
    add(
        "--record",
        type=options.name_list,
        metavar="A,B",
        help="the columns after t and v; by default i, the states and written concentrations",
    )
    add("--every", type=count(1), default=1, metavar="N", help="steps between written rows")

    options.add_semantics(parser)
    options.add_exclude(parser)
    options.add_math(parser)
    options.add_schedule(parser)
    parser.add_argument(
        "--backend", choices=["optimized", "unoptimized", "interpreter"], default="optimized"
    )
    parser.add_argument("--target", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=count(1), metavar="N", help="by default, all usable CPUs")


def execute(given: argparse.Namespace) -> int:
    files = [os.path.realpath(name) for name in (given.csv, given.plot) if name is not None]
    if len(set(files)) < len(files):
        raise options.UsageError("--csv and --plot name the same file")
    if given.steps % given.every != 0:
        raise options.UsageError("--steps must be a multiple of --every")
    cells = _populate(given)
    if given.record is not None:
        columns = list(dict.fromkeys(["t", "v", *given.record]))
    else:
        columns = cells._columns() if files else ["t", "v"]

    # The summary counts spikes, and so must see every step.
    every = given.every if files else 1

    with contextlib.ExitStack() as stack, warnings.catch_warnings():
        # That is told once, at the end.
        warnings.filterwarnings("ignore", r"\w+ is not finite in")
        outputs: list[traces.Output] = []
        if given.plot is not None:
            figure = options.figure(given.plot)
            write = stack.enter_context(output.replacing(given.plot, "plot", given.paths))
            length = given.steps // every + 1
            outputs.append(traces.Plot(figure, write, given.plot, columns, cells, length))
        if given.csv is not None:
            write = stack.enter_context(output.replacing(given.csv, "table", given.paths))
            outputs.append(traces.Csv(write, columns, cells.size))
        outputs = outputs or [traces.Summary(cells.size)]
        with _progress.reporter(False if given.csv == "-" else None) as progress:
            for rows in _simulate(cells, columns, given.steps, every, progress):
                for each in outputs:
                    each.add(rows)
        for each in outputs:
            each.finish()
    if failures := cells.failures:
        print(f"mechfuse: warning: {cells._describe(failures)}", file=sys.stderr)
    return 0


def _pulse(text: str) -> tuple[sweep.Sweep, float, float]:
    amplitude, has_start, window = text.partition("@")
    start, has_duration, duration = window.replace("e+", "e").partition("+")
    return (
        sweep.sweep(amplitude),
        options.number(start) if has_start else 0.0,
        options.positive_number(duration) if has_duration else math.inf,
    )


def _populate(given: argparse.Namespace) -> mf.Population:
    sweeps = [values for _, values in given.set] + [pulse[0] for pulse in given.inject]
    size = sweep.population_size(given.size, sweeps + ([given.clamp] if given.clamp else []))
    cells = mf.Population(
        mf.load(*given.paths, semantics=given.semantics, exclude=given.exclude),
        size,
        celsius=given.celsius,
        dt=given.dt,
        v_init=given.v_init,
        area=given.area,
        backend=given.backend,
        target=given.target,
        math=given.math,
        schedule=given.schedule,
        threads=given.threads,
    )
    for name, values in given.set:
        cells[name] = values.values(size)
    for amplitude, start, duration in given.inject:
        cells.current_clamp(amplitude.values(size), start=start, duration=duration)
    if given.clamp:
        cells.voltage_clamp(given.clamp.values(size))
    return cells


def _simulate(
    cells: mf.Population, columns: list[str], steps: int, every: int, progress: _progress.Progress
) -> Iterator[traces.Rows]:
    """Yields the row after initialisation, and then the others in pieces."""
    done = 0

    def advance(count: int) -> traces.Rows:
        recording = cells.run(
            steps=count,
            record=columns[1:],
            every=every,
            progress=lambda further, _: progress(done + further, steps),
        )
        return np.stack(np.broadcast_arrays(recording.t[:, None], *recording.values()), axis=-1)

    yield advance(0)
    steps_per_piece = every * max(1, _PIECE_SIZE // (cells.size * len(columns)))
    while done < steps:
        count = min(steps_per_piece, steps - done)
        yield advance(count)[1:]
        done += count
