"""Sweeps a conductance over a population, and plots the firing rates."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import mechfuse as mf

DURATION_MS = 1000

conductances = np.linspace(0, 0.0003, 256)
cells = mf.Population(mf.load(Path(__file__).parent / "mechanisms"), size=len(conductances))
cells["m_current.gbar"] = conductances
cells.current_clamp(0.05)
v = cells.run(DURATION_MS, record="v", every=4)["v"]  # A row per time, a column per cell.
rates = ((v[:-1] < 0) & (v[1:] >= 0)).sum(axis=0) * 1000 / DURATION_MS

output = sys.argv[1] if len(sys.argv) > 1 else "rates.png"
plt.plot(1000 * conductances, rates)
plt.xlabel("M conductance (mS/cm²)")
plt.ylabel("firing rate (Hz)")
plt.savefig(output)
print(f"from {rates[0]:.0f} Hz to {rates[-1]:.0f} Hz; see {output}")
