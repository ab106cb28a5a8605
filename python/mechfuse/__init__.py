"""Fuses neuron mechanisms, and other array programs, into SIMD and CUDA code.

import mechfuse as mf

mechanisms = mf.load("mod/")
best = mf.auto_optimize(mf.lower(mechanisms))
program = mf.compile(best)
cells = mf.Population(mechanisms, size=4096, celsius=34)
"""

from mechfuse import _core, arbor, neuron
from mechfuse._builder import Builder
from mechfuse._cell import Cell, Site
from mechfuse._dace import from_dace
from mechfuse._errors import (
    Error,
    InputError,
    InternalError,
    LimitError,
    MechanismWarning,
    NotFoundError,
    RunError,
    UnsupportedError,
)
from mechfuse._graph import Graph
from mechfuse._limits import Limits
from mechfuse._mechanism import Mechanism, load, lower
from mechfuse._optimize import Pass, Proposal, Verdict, auto_optimize
from mechfuse._population import Population, State
from mechfuse._program import Program, compile
from mechfuse._recording import Failure, Recording
from mechfuse._report import Report
from mechfuse._schedule import Schedule
from mechfuse._trace import Trace, TraceSummary, trace
from mechfuse._tuning import tune
from mechfuse._tuning.export import export_kernels
from mechfuse._tuning.result import Tuning

__version__ = _core.version

__all__ = [
    "Builder",
    "Cell",
    "Error",
    "Failure",
    "Graph",
    "InputError",
    "InternalError",
    "LimitError",
    "Limits",
    "Mechanism",
    "MechanismWarning",
    "NotFoundError",
    "Pass",
    "Population",
    "Program",
    "Proposal",
    "Recording",
    "Report",
    "RunError",
    "Schedule",
    "Site",
    "State",
    "Trace",
    "TraceSummary",
    "Tuning",
    "UnsupportedError",
    "Verdict",
    "arbor",
    "auto_optimize",
    "compile",
    "export_kernels",
    "from_dace",
    "load",
    "lower",
    "neuron",
    "trace",
    "tune",
]

# Tracebacks and help() then show the names that users write.
for _name in __all__:
    if callable(globals()[_name]):
        globals()[_name].__module__ = __name__
