"""Mechanisms called through Arbor's ABI without Arbor, by abi_driver.cc."""

import ctypes
import functools
import os
import weakref
from collections.abc import Mapping
from ctypes import c_bool, c_char_p, c_double, c_int, c_void_p
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from suite.cases import Case
from suite.toolchain import BenchmarkError, own_library

PERIOD = 1024
"""Steps from one spike of the prescribed voltage to the next, and CVs likewise."""

_Doubles = ctypes.POINTER(c_double)
_SIGNATURES = {
    "LoadCatalogue": (c_void_p, [c_char_p]),
    "NewCable": (c_void_p, [c_int, c_double, _Doubles, c_int]),
    "DeleteCable": (None, [c_void_p]),
    "AddIon": (None, [c_void_p, c_char_p, *[c_double] * 4]),
    "AddMechanism": (c_bool, [c_void_p, c_void_p, c_char_p]),
    "SetParameter": (c_bool, [c_void_p, c_char_p, c_double]),
    "Initialize": (None, [c_void_p]),
    "TimeSteps": (c_double, [c_void_p, c_int, c_bool]),
    "FindArray": (_Doubles, [c_void_p, c_char_p]),
}
# Arbor's NEURON-like defaults: charge, reversal potential, and the concentrations in and out.
IONS = {"na": (1, 50.0, 10, 140), "k": (1, -77.0, 54.4, 2.5), "ca": (2, 132.458, 5e-5, 2)}


def _wave() -> NDArray[np.float64]:
    """A slow depolarisation, a spike to +35 mV and its undershoot."""
    t = 0.025 * np.arange(PERIOD)

    def bump(centre: float, width: float) -> NDArray[np.float64]:
        return np.exp(-(((t - centre) / width) ** 2))

    return -72 + 18 * bump(10, 4) + 95 * bump(12, 0.6) - 14 * bump(16, 3)


@functools.cache
def _driver(cache: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(own_library(cache, "abi_driver.cc", "-O1")))
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def load_catalogue(cache: Path, path: Path) -> int:
    """A handle for `Cable`."""
    handle = _driver(cache).LoadCatalogue(os.fsencode(path))
    if handle is None:
        raise BenchmarkError(f"cannot load the catalogue {path}")
    return handle


class Cable:
    """The initialised mechanisms of `case` on `width` CVs, each from its entry in `catalogues`."""

    def __init__(self, cache: Path, case: Case, catalogues: Mapping[str, int], width: int) -> None:
        self._driver = driver = _driver(cache)
        self._width = width
        wave = _wave()
        self._handle = driver.NewCable(width, case.celsius, wave.ctypes.data_as(_Doubles), PERIOD)
        weakref.finalize(self, driver.DeleteCable, self._handle)
        for ion in case.ions:
            charge, reversal, inside, outside = IONS[ion]
            reversal = case.reversals.get(ion, reversal)
            driver.AddIon(self._handle, ion.encode(), charge, reversal, inside, outside)
        for name in sorted(case.files):
            if not driver.AddMechanism(self._handle, catalogues[name], name.encode()):
                raise BenchmarkError(f"the catalogue has no density mechanism '{name}'")
            for parameter, value in case.parameters[name].items():
                if not driver.SetParameter(self._handle, parameter.encode(), value):
                    raise BenchmarkError(f"'{name}' has no parameter '{parameter}'")
        driver.Initialize(self._handle)

    def step(self, steps: int) -> float:
        """Takes whole steps, and returns the thread's seconds."""
        return self._driver.TimeSteps(self._handle, steps, False)

    def idle(self, steps: int) -> float:
        """The seconds of the driver's own part of as many steps."""
        return self._driver.TimeSteps(self._handle, steps, True)

    def read(self, name: str) -> NDArray[np.float64]:
        array = self._driver.FindArray(self._handle, name.encode())
        if not array:
            raise BenchmarkError(f"the cable has no array '{name}'")
        return np.ctypeslib.as_array(array, (self._width,)).copy()
