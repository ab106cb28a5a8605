"""Runs .mod files as CUDA, many to a program, and compares with the interpreter.

It is a script, so that it can start under AddressSanitizer. usage: cuda_corpus.py FILE...
"""

import copy
import itertools
import os
import sys
import warnings
from pathlib import Path

import numpy as np

import mechfuse as mf

BATCH = 12
# The population's size, block_size_x and tiling_factor.
SHAPES = [(37, 32, 1), (1, 128, 1), (101, 32, 2), (33, 256, 3)]


def graphs_of(files):
    """Mechanisms that cannot share a compartment go into different graphs."""
    try:
        return [mf.lower(mf.load(files), stand_alone=True)]
    except mf.InputError:
        if len(files) == 1:
            raise
        return graphs_of(files[::2]) + graphs_of(files[1::2])


def inputs(graph, size):
    arguments = graph.allocate(**dict.fromkeys(graph.symbols, 1) | {"n": size, "steps": 3})
    for name, values in arguments.items():
        if isinstance(values, np.ndarray):
            values[np.isnan(values)] = 0.125
        if name.endswith(".request"):
            values[::2] = 1
    arguments["v_init"][:] = np.linspace(-90, -50, size)
    arguments["clamp"][:] = np.linspace(-70.3, 40, size)
    arguments["clamped"][...] = 1
    return arguments


def check(graph, size, block, tiles):
    """Returns how many of the arrays that changed are finite, and how many changed."""
    best = mf.auto_optimize(graph, target="cuda")
    program = mf.compile(best, cuda_architectures="sm_90", block_size_x=block, tiling_factor=tiles)
    start = inputs(best, size)
    ours, theirs = copy.deepcopy(start), copy.deepcopy(start)
    for phase in [0, 3, 1]:
        program(**ours | {"phase": phase})
        best.interpret(**theirs | {"phase": phase})
        for name, values in theirs.items():
            scale = np.abs(values, where=np.isfinite(values), out=np.zeros(np.shape(values)))
            np.testing.assert_allclose(
                ours[name], values, rtol=0, atol=1e-8 * scale.max() + 1e-15, err_msg=name
            )
    changed = [v for name, v in theirs.items() if not np.array_equal(v, start[name])]
    return np.array([sum(np.isfinite(values).all() for values in changed), len(changed)])


def main(files):
    os.environ.pop("LD_PRELOAD", None)  # The compiler does without.
    warnings.simplefilter("ignore", mf.MechanismWarning)
    shapes = itertools.cycle(SHAPES)
    counts = np.zeros(2, int)
    for _, group in itertools.groupby(files, lambda file: file.parent):
        siblings = list(group)
        for first in range(0, len(siblings), BATCH):
            batch = siblings[first : first + BATCH]
            print(*batch, flush=True)
            for graph in graphs_of(batch):
                counts += check(graph, *next(shapes))
    print(f"{len(files)} files agree, in {counts[1]} arrays of which {counts[0]} are finite")
    assert counts[0] > 0.9 * counts[1]


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
