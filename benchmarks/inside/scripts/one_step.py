"""one_step.py DATA [accelerate]: builds the cell and takes one step. DATA may be empty."""

import sys
from pathlib import Path

from neuron import h

from inside.models import CELL, Instance, Model

if "accelerate" in sys.argv[2:]:
    import mechfuse as mf

    mf.neuron.accelerate()

cell = Instance(Model(CELL, 1.5), Path(sys.argv[1]) if sys.argv[1] else None)
h.finitialize(cell.v_init)
h.fadvance()
