"""Runs a NEURON model's mechanisms as vector kernels, inside NEURON itself.

import mechfuse as mf

mf.neuron.accelerate()
...  # Build and run the model as before.
print(mf.neuron.report())
"""

from collections.abc import Iterable

from mechfuse._neuron import installation
from mechfuse._neuron.options import Options
from mechfuse._neuron.report import Report
from mechfuse._neuron.session import session

__all__ = ["Report", "accelerate", "report", "restore"]

Report.__module__ = __name__


def accelerate(math: str = "fast", exclude: str | Iterable[str] = ()) -> None:
    """Takes over NEURON's time step, in this process and in those that it starts.

    Call it anywhere before `finitialize`, which compiles what the cache lacks. Whatever cannot
    be compiled, or does not give NEURON's numbers, stays NEURON's, and `report()` says why.

    `math` is "fast", "strict" or "mixed". `exclude` names what to leave to NEURON: mechanisms,
    ions such as "na_ion", and "solver" for the cable equation and CVODE's vector operations.

    A second call with the same options changes nothing, and one with others starts afresh.
    Raises NotFoundError without NEURON, and UnsupportedError for a release that is not known.
    """
    options = Options.checked(math, exclude)
    installation.check()
    session.choose(options)


def report() -> Report:
    """What is accelerated, what is not and why, and where the time of a step goes.

    It describes this process's present model, and all that its child processes have run.
    """
    return session.report()


def restore() -> None:
    """Gives NEURON its own code back, here and in the child processes.

    It acts at once, also between two steps of a run. Called by NEURON itself, as from an event
    or from hoc's `nrnpython`, it acts at the next `finitialize`. So it does in the children.
    """
    session.choose(None)
