"""Speeds up an Arbor model by changing one line."""

import time

import arbor
import numpy as np
from arbor import units

import mechfuse as mf


def simulate(catalogue: arbor.catalogue) -> tuple[np.ndarray, float]:
    """The voltage of an active cable of 1,000 CVs, and the seconds that the run took."""
    tree = arbor.segment_tree()
    tree.append(arbor.mnpos, arbor.mpoint(0, 0, 0, 1), arbor.mpoint(1000, 0, 0, 1), tag=3)
    decor = arbor.decor()
    decor.paint("(all)", arbor.density("hh"))
    decor.paint("(distal-interval (location 0 0.3))", arbor.density("pas/e=-65", {"g": 1e-4}))
    pulse = (5 * units.ms, 90 * units.ms, 0.3 * units.nA)
    if arbor.__version__.startswith("0.11."):
        decor.place("(root)", arbor.iclamp(*pulse), "clamp")
    else:
        decor.place("(root)", arbor.i_clamp(*pulse))
    policy = arbor.cv_policy_fixed_per_branch(1000)

    model = arbor.single_cell_model(arbor.cable_cell(tree, decor, arbor.label_dict(), policy))
    model.properties.catalogue = catalogue
    model.probe("voltage", "(terminal)", "v", 10 * units.kHz)
    start = time.perf_counter()
    model.run(100 * units.ms, 0.025 * units.ms)
    return np.array(model.traces[0].value), time.perf_counter() - start


before, seconds_before = simulate(arbor.default_catalogue())
# Name your own .mod files or folders here. The first run compiles, and later ones find the cache.
catalogue = mf.arbor.catalogue()
simulate(catalogue)
print(mf.arbor.report())
after, seconds_after = simulate(catalogue)
print(f"{seconds_before:.3f} s with Arbor's catalogue, {seconds_after:.3f} s with mechfuse's")
print(f"the voltages differ by at most {np.abs(after - before).max():.1e} mV")
