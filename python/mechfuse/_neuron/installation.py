"""Finds NEURON, and refuses a release whose insides are not known."""

import importlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

from mechfuse._errors import NotFoundError, UnsupportedError

_RELEASES = ("9.0.0", "9.0.1", "9.0.2")
_PIP_LINE = "pip install 'mechfuse[neuron]'"


def check() -> None:
    """Imports NEURON only if its wheel does not name a known release.

    The moment of that import is the script's to choose. It loads the mechanisms of the working
    folder, and joins MPI only if mpi4py has come first.
    """
    if sys.modules.get("neuron") is None:
        spec = importlib.util.find_spec("neuron")
        # A mere folder of that name has no origin.
        if spec is None or spec.origin is None:
            raise NotFoundError(f"NEURON is not installed; get it with: {_PIP_LINE}")
        packages = Path(spec.origin).parents[1]
        if any((packages / f"neuron-{release}.dist-info").exists() for release in _RELEASES):
            return
    check_release(importlib.import_module("neuron"))


def check_release(neuron: Any) -> None:
    release = getattr(neuron, "__version__", None)
    if release not in _RELEASES:
        found = f"NEURON {release}" if release else repr(neuron)
        raise UnsupportedError(
            f"mechfuse runs inside NEURON {_RELEASES[0]} to {_RELEASES[-1]}, and this is {found}; "
            f"get a release that it knows with: {_PIP_LINE}"
        )


def prefix(neuron: Any) -> Path:
    """The folder that holds NEURON's `include` and `lib`."""
    return Path(neuron.h.neuronhome()).parent.parent
