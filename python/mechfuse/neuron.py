"""Runs a NEURON model's mechanisms as vector kernels, inside NEURON itself.

mf.neuron.accelerate()
"""

import importlib
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mechfuse import _checks, _core
from mechfuse._errors import NotFoundError, UnsupportedError
from mechfuse._neuron import report as _report
from mechfuse._neuron.report import Report

__all__ = ["Report", "accelerate", "report", "restore"]

_RELEASES = ("9.0.0", "9.0.1", "9.0.2")
_AT_END_OF_INITIALIZATION = 2

_host: _core.NeuronHost | None = None
_handler: Any = None


def accelerate(*, math: str = "fast", exclude: str | Iterable[str] = ()) -> None:
    """Takes over the time step of this process's mechanisms, from the next `finitialize` on."""
    global _host, _handler
    neuron = importlib.import_module("neuron")
    restore()
    prefix = Path(neuron.h.neuronhome()).parents[1]
    _host = _core.NeuronHost(str(prefix), neuron.__version__, math, list(exclude))
    _handler = neuron.h.FInitializeHandler(_AT_END_OF_INITIALIZATION, _after)


def _after() -> None:
    assert _host
    _host.after_initialization()
    for warning in _host.take_warnings():
        warnings.warn(warning, RuntimeWarning, stacklevel=2)


def report() -> Report:
    return _report.of_host(_host) if _host else Report(note="not accelerated")


def restore() -> None:
    global _host, _handler
    if _host:
        _host.stop()
    _host = _handler = None
