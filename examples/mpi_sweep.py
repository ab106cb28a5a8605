"""Splits a sweep of a branched cell over MPI ranks, and plots the spikes that each variant fires.

    mpiexec -n 5 python -m mpi4py.futures mpi_sweep.py    # Rank 0 hands out work to four others.
    python mpi_sweep.py --one-process

Only rank 0 needs NEURON: the others get a pickled Cell. Give each rank one core.
Needs `pip install neuron mpi4py matplotlib`, and an MPI: the cluster's, or `pip install mpich`.
"""

import argparse
import functools
import os
from pathlib import Path

import numpy as np
from small_cell import read_small_cell

import mechfuse as mf

SODIUM_FACTORS = np.linspace(0.5, 2, 12)
NANOAMPS = np.linspace(0, 1, 16)
CHUNK = 64  # The variants in a task. A multiple of 8 leaves no lane of a vector idle.
DURATION_MS = 100


def simulate(cell: mf.Cell, variants: np.ndarray) -> list[np.ndarray]:
    """The spike times for each row of `variants`, which holds a factor and a current."""
    cells = mf.Population(cell, len(variants), threads=1)
    cells.scale("hh.gnabar", variants[:, 0])
    cells.current_clamp(variants[:, 1], start=5)
    cells.detect_spikes()
    return cells.run(DURATION_MS, progress=False).spikes


def simulate_on_ranks(cell: mf.Cell, variants: np.ndarray) -> list[np.ndarray]:
    from mpi4py.futures import MPIPoolExecutor

    chunks = [variants[first : first + CHUNK] for first in range(0, len(variants), CHUNK)]
    with MPIPoolExecutor() as pool:
        print(f"{len(chunks)} tasks for {pool.num_workers} worker(s)")
        results = pool.map(functools.partial(simulate, cell), chunks)
        return [spikes for result in results for spikes in result]


def main() -> None:
    import matplotlib.pyplot as plt  # The workers import this file too, and plot nothing.

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("output", nargs="?", type=Path, default="spikes.png")
    parser.add_argument("--one-process", action="store_true", help="run without MPI")
    given = parser.parse_args()

    # Otherwise NEURON, as it is imported, waits for ever for the other ranks to import it too.
    os.environ["NEURON_INIT_MPI"] = "0"
    variants = np.array([(factor, current) for factor in SODIUM_FACTORS for current in NANOAMPS])
    spikes = (simulate if given.one_process else simulate_on_ranks)(read_small_cell(), variants)

    counts = np.reshape([len(times) for times in spikes], (len(SODIUM_FACTORS), len(NANOAMPS)))
    data = given.output.with_suffix(".npz")
    np.savez(data, counts=counts, times=np.concatenate(spikes))
    plt.colorbar(plt.pcolormesh(NANOAMPS, SODIUM_FACTORS, counts), label="spikes")
    plt.xlabel("current (nA)")
    plt.ylabel("factor on the sodium conductance")
    plt.savefig(given.output)
    print(f"{counts.sum()} spikes in {counts.size} variants; see {given.output} and {data}")


if __name__ == "__main__":
    main()
