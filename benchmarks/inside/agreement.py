"""When results count as NEURON's. Each check returns the difference, or ends the benchmark."""

import numpy as np
from numpy.typing import NDArray

from suite.measure import Arrays
from suite.toolchain import BenchmarkError

MILLIVOLTS = 1e-6
DERIVATIVES = 1e-9
EARLY_SHIFT, LATE_SHIFT = 1e-5, 1.0
HAY_EARLY = 70
"""For how many ms after its first spike Hay's cell is held to EARLY_SHIFT."""

Values = NDArray[np.float64]


def require_within(label: str, actual: Arrays, expected: Arrays, limit: float) -> float:
    """The largest absolute difference in any array."""
    largest = 0.0
    for name, values in expected.items():
        if actual[name].shape != values.shape:
            raise BenchmarkError(
                f"{label} disagrees: '{name}' has {actual[name].size} values, "
                f"and NEURON's has {values.size}"
            )
        error = float(np.abs(actual[name] - values).max(initial=0))
        if not error <= limit:
            raise BenchmarkError(
                f"{label} disagrees: '{name}' is off by {error:.1e}, where {limit:.0e} is allowed"
            )
        largest = max(largest, error)
    return largest


def require_same_derivatives(label: str, actual: Values, expected: Values, state: Values) -> float:
    """Each is measured against itself plus its state per ms, so a voltage hides no calcium."""
    scale = np.maximum(np.abs(expected) + np.abs(state), np.finfo(float).tiny)
    scaled = [{"derivatives": values / scale} for values in (actual, expected)]
    return require_within(label, *scaled, DERIVATIVES)


def require_same_spikes(
    label: str, actual: Values, expected: Values, early: float = 0
) -> tuple[float, float]:
    """Under CVODE. Returns the largest shift of an early spike and of any, in ms.

    The early spikes are the first, and those up to `early` ms after it. CVODE's choice of steps
    magnifies rounding errors: in NEURON alone, 1e-13 mV more at the start leaves the first few
    spikes of Hay's cell in place and moves later ones by tenths of a ms. In a single compartment
    it already moves the second spike.
    """
    if len(expected) == 0:
        raise BenchmarkError(f"{label}: NEURON gives no spike, so agreement would mean little")
    late = require_within(label, {"spikes": actual}, {"spikes": expected}, LATE_SHIFT)
    first = [{"early spikes": t[expected <= expected[0] + early]} for t in (actual, expected)]
    return require_within(label, *first, EARLY_SHIFT), late
