"""Fits a branched cell's conductances to eFEL features, with SciPy's differential evolution.

The "measurements" come from the cell itself, so the right answer is known. Each generation is one
run of one population, which has a cell for each candidate under each protocol.

Needs `pip install neuron efel scipy matplotlib`.
"""

import argparse

import efel
import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import OptimizeResult, differential_evolution
from small_cell import read_small_cell

import mechfuse as mf

# What is fitted: a parameter, where, and its true value and bounds in S/cm2.
UNKNOWNS = [
    ("hh.gnabar", "soma", 0.16, (0.05, 0.5)),
    ("hh.gkbar", "soma", 0.03, (0.01, 0.1)),
    ("hh.gnabar", "dend", 0.025, (0.005, 0.05)),
    ("pas.g", "dend", 1.5e-4, (5e-5, 1e-3)),
]
NANOAMPS = [-0.1, 0.3, 0.6]  # A protocol for each.
START, END, DURATION = 10, 50, 55
SITES = ["soma", "dend[6]"]
SPIKING = {"AP1_peak": 1, "min_AHP_values": 0.5, "time_to_first_spike": 0.5, "all_ISI_values": 0.5}
# By protocol and site: the features, each with the deviation that counts as one unit of error.
FEATURES = {
    (0, 0): {"voltage_base": 0.2, "minimum_voltage": 0.2, "steady_state_voltage_stimend": 0.2},
    (1, 0): SPIKING,
    (2, 0): SPIKING,
    (2, 1): {"maximum_voltage": 1},
}
WORST_ERROR = 50  # Also that of a feature that a trace lacks.


def simulate(cells: mf.Population, conductances: np.ndarray) -> mf.Recording:
    """Takes a row for each unknown and a column for each candidate."""
    candidates = conductances.shape[1]
    for (name, where, _, _), values in zip(UNKNOWNS, conductances, strict=True):
        cells.set(name, np.tile(values, len(NANOAMPS)), where=where)
    cells.clear_clamps()
    cells.current_clamp(np.repeat(NANOAMPS, candidates), start=START, duration=END - START)
    # Each candidate has a rest of its own, so a state from `save_state` would be wrong for it.
    cells.initialize()
    return cells.run(DURATION, record="v", at=SITES)


def features_of(recording: mf.Recording) -> np.ndarray:
    """In units of their deviations, with a row for each candidate. A missing one is NaN."""
    traces = [recording.efel_traces(START, END, site=site) for site in range(len(SITES))]
    candidates = len(traces[0]) // len(NANOAMPS)
    columns = []
    for (protocol, site), deviations in FEATURES.items():
        chosen = traces[site][protocol * candidates : (protocol + 1) * candidates]
        found = efel.get_mean_feature_values(chosen, list(deviations), raise_warnings=False)
        for name, deviation in deviations.items():
            columns.append(np.array([one[name] for one in found], float) / deviation)
    return np.transpose(columns)


def fit(cell: mf.Cell, target: np.ndarray, generations: int, seed: int) -> tuple[np.ndarray, list]:
    """The best conductances, and the least error after each generation."""
    per_unknown = 6
    cells = mf.Population(cell, per_unknown * len(UNKNOWNS) * len(NANOAMPS))
    history = []

    def errors(logarithms: np.ndarray) -> np.ndarray:
        distances = np.abs(features_of(simulate(cells, np.exp(logarithms))) - target)
        return np.fmin(distances, WORST_ERROR).mean(axis=1)

    def note(intermediate_result: OptimizeResult) -> None:
        history.append(intermediate_result.fun)

    result = differential_evolution(
        errors,
        np.log([bounds for *_, bounds in UNKNOWNS]),
        popsize=per_unknown,
        maxiter=generations,
        mutation=(0.4, 0.9),
        recombination=0.9,
        vectorized=True,
        updating="deferred",
        polish=False,
        callback=note,
        rng=seed,
    )
    return np.exp(result.x), history


def plot(measured: mf.Recording, fitted: mf.Recording, history: list, output: str) -> None:
    figure, axes = plt.subplots(1, len(SITES) + 1, figsize=(13, 4), layout="constrained")
    for site, ax in enumerate(axes[:-1]):
        ax.plot(measured.t, measured["v"][:, site], color="0.85", linewidth=4)
        fitted.plot(site=site, ax=ax)
    axes[0].set_title("Measured (grey) and fitted")
    axes[-1].semilogy(range(1, len(history) + 1), history)
    axes[-1].set(xlabel="generation", ylabel="least mean error (deviations)")
    figure.savefig(output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", nargs="?", default="fit.png", help="default: %(default)s")
    parser.add_argument("--generations", type=int, default=80, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    given = parser.parse_args()

    efel.set_setting("interp_step", 0.025)
    cell = read_small_cell()
    single = mf.Population(cell, len(NANOAMPS))
    measured = simulate(single, np.array([[true] for _, _, true, _ in UNKNOWNS]))
    best, history = fit(cell, features_of(measured), given.generations, given.seed)

    for (name, where, true, _), value in zip(UNKNOWNS, best, strict=True):
        print(f"{name} in {where}: fitted {value:.5g}, true {true:.5g}")
    plot(measured, simulate(single, best[:, None]), history, given.output)
    print(f"see {given.output}")


if __name__ == "__main__":
    main()
