"""Hay's cell in Jaxley, in float64, with the geometry and the densities that NEURON holds.

The equations are those of Hay et al. (2011), PLoS Comput Biol 7:e1002107.
"""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import jaxley as jx
import numpy as np
from jax.numpy import exp
from jaxley.channels import Channel
from numpy.typing import NDArray

from detailed import variants
from detailed.neuron_peer import Hay

Gate = Callable[[Any], tuple[Any, Any]]
"""Gives the steady state and the time constant."""

WARMING = 2.3**1.3  # From 21 to 34 degrees.
FARADAY, GAS_CONSTANT, KELVIN = 96485.33212, 8.314462618, 273.15 + 6.3
CALCIUM_AT_START, CALCIUM_AT_REST, CALCIUM_OUTSIDE, SHELL_DEPTH = 5e-5, 1e-4, 2.0, 0.1
REVERSAL = {"i_Na": 50.0, "i_K": -85.0, "i_h": -45.0, "i_leak": -90.0}


def _sigmoid(v: Any, half: float, slope: float) -> Any:
    return 1 / (1 + exp((half - v) / slope))


def _linoid(x: Any, slope: float) -> Any:
    return x / (1 - exp(-x / slope))


def _bell(v: Any, centre: float, width: float) -> Any:
    return exp(-(((v - centre) / width) ** 2))


def _of_rates(opens: Any, closes: Any, speed: float = 1) -> tuple[Any, Any]:
    return opens / (opens + closes), 1 / (opens + closes) / speed


def _sodium_m(v: Any) -> tuple[Any, Any]:
    return _of_rates(0.182 * _linoid(v + 38, 6), 0.124 * _linoid(-v - 38, 6), WARMING)


def _sodium_h(v: Any) -> tuple[Any, Any]:
    return _of_rates(0.015 * _linoid(-v - 66, 6), 0.015 * _linoid(v + 66, 6), WARMING)


def _persistent_sodium_m(v: Any) -> tuple[Any, Any]:
    return _sigmoid(v, -52.6, 4.6), 6 * _sodium_m(v)[1]


def _persistent_sodium_h(v: Any) -> tuple[Any, Any]:
    rates = 2.88e-6 * _linoid(-v - 17, 4.63), 6.94e-6 * _linoid(v + 64.4, 2.63)
    return _sigmoid(v, -48.8, -10), _of_rates(*rates, WARMING)[1]


def _slow_potassium_m(v: Any) -> tuple[Any, Any]:
    tau = 1.25 + jnp.where(v < -60, 175.03 * exp(0.026 * (v + 10)), 13 * exp(-0.026 * (v + 10)))
    return _sigmoid(v, -11, 12), tau / WARMING


def _slow_potassium_h(v: Any) -> tuple[Any, Any]:
    return _sigmoid(v, -64, -11), (360 + (1010 + 24 * (v + 65)) * _bell(v, -85, 48)) / WARMING


def _fast_potassium_m(v: Any) -> tuple[Any, Any]:
    return _sigmoid(v, -10, 19), (0.34 + 0.92 * _bell(v, -81, 59)) / WARMING


def _fast_potassium_h(v: Any) -> tuple[Any, Any]:
    return _sigmoid(v, -76, -10), (8 + 49 * _bell(v, -83, 23)) / WARMING


def _kv3(v: Any) -> tuple[Any, Any]:
    return _sigmoid(v, 18.7, 9.7), 4 * _sigmoid(v, -46.56, 44.14)


def _muscarinic(v: Any) -> tuple[Any, Any]:
    return _of_rates(3.3e-3 * exp(0.1 * (v + 35)), 3.3e-3 * exp(-0.1 * (v + 35)), WARMING)


def _hcn(v: Any) -> tuple[Any, Any]:
    return _of_rates(6.43e-3 * _linoid(-v - 154.9, 11.9), 0.193 * exp(v / 33.1))


def _high_calcium_m(v: Any) -> tuple[Any, Any]:
    return _of_rates(0.055 * _linoid(v + 27, 3.8), 0.94 * exp((-75 - v) / 17))


def _high_calcium_h(v: Any) -> tuple[Any, Any]:
    return _of_rates(4.57e-4 * exp((-13 - v) / 50), 0.0065 * _sigmoid(v, -15, 28))


def _low_calcium_m(v: Any) -> tuple[Any, Any]:
    return _sigmoid(v, -40, 6), (5 + 20 * _sigmoid(v, -35, -5)) / WARMING


def _low_calcium_h(v: Any) -> tuple[Any, Any]:
    return _sigmoid(v, -90, -6.4), (20 + 50 * _sigmoid(v, -50, -7)) / WARMING


def _small_conductance(calcium: Any) -> tuple[Any, Any]:
    return 1 / (1 + (4.3e-4 / calcium) ** 4.8), 1.0


def _nernst(calcium: Any) -> Any:
    return 1e3 * GAS_CONSTANT * KELVIN / (2 * FARADAY) * jnp.log(CALCIUM_OUTSIDE / calcium)


# By mechanism: the current, and each gate with its power.
CHANNELS: dict[str, tuple[str, dict[Gate, int]]] = {
    "pas": ("i_leak", {}),
    "Ih": ("i_h", {_hcn: 1}),
    "NaTa_t": ("i_Na", {_sodium_m: 3, _sodium_h: 1}),
    "Nap_Et2": ("i_Na", {_persistent_sodium_m: 3, _persistent_sodium_h: 1}),
    "K_Pst": ("i_K", {_slow_potassium_m: 2, _slow_potassium_h: 1}),
    "K_Tst": ("i_K", {_fast_potassium_m: 4, _fast_potassium_h: 1}),
    "SKv3_1": ("i_K", {_kv3: 1}),
    "Im": ("i_K", {_muscarinic: 1}),
    "SK_E2": ("i_K", {_small_conductance: 1}),
    "Ca_HVA": ("i_Ca", {_high_calcium_m: 2, _high_calcium_h: 1}),
    "Ca_LVAst": ("i_Ca", {_low_calcium_m: 2, _low_calcium_h: 1}),
}


class _Gated(Channel):
    current_is_in_mA_per_cm2 = True  # noqa: N815

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.current_name, gates = CHANNELS[name]
        self._gates = {name + gate.__name__: (gate, power) for gate, power in gates.items()}
        self._density = "g_pas" if name == "pas" else f"g{name}bar_{name}"
        self._reads_calcium = _small_conductance in gates
        self.channel_params = {self._density: 0.0}
        start = CALCIUM_AT_START if self._reads_calcium else variants.V_INIT
        self.channel_states = {key: float(gate(start)[0]) for key, (gate, _) in self._gates.items()}
        if self._reads_calcium:
            self.channel_states["cai"] = CALCIUM_AT_START
        if self.current_name == "i_Ca":
            self.channel_states["eca"] = float(_nernst(CALCIUM_AT_START))

    def update_states(self, states: Any, dt: float, v: Any, params: Any) -> dict[str, Any]:
        updated = {}
        for key, (gate, _) in self._gates.items():
            steady, tau = gate(states["cai"] if self._reads_calcium else v)
            updated[key] = steady + (states[key] - steady) * exp(-dt / tau)
        return updated

    def compute_current(self, states: Any, v: Any, params: Any) -> Any:
        conductance = params[self._density]
        for key, (_, power) in self._gates.items():
            conductance *= states[key] ** power
        reversal = states["eca"] if self.current_name == "i_Ca" else REVERSAL[self.current_name]
        return conductance * (v - reversal)


class _CalciumShell(Channel):
    current_is_in_mA_per_cm2 = True  # noqa: N815
    current_name = "i_Ca"

    def __init__(self) -> None:
        super().__init__("CaDynamics_E2")
        self.channel_params = {"gamma_CaDynamics_E2": 0.0, "decay_CaDynamics_E2": 1.0}
        self.channel_states = {"cai": CALCIUM_AT_START, "eca": float(_nernst(CALCIUM_AT_START))}

    def update_states(self, states: Any, dt: float, v: Any, params: Any) -> dict[str, Any]:
        gamma, decay = params["gamma_CaDynamics_E2"], params["decay_CaDynamics_E2"]
        influx = -1e4 * states["i_Ca"] * gamma / (2 * FARADAY * SHELL_DEPTH)
        steady = CALCIUM_AT_REST + influx * decay
        calcium = steady + (states["cai"] - steady) * exp(-dt / decay)
        return {"cai": calcium, "eca": _nernst(calcium)}

    def compute_current(self, states: Any, v: Any, params: Any) -> Any:
        return jnp.zeros_like(v)


def _resistive_loads(section: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Of the near and the far half of each segment, in 1/um."""
    links = np.array([segment.ri() for segment in [*section, section(1)]]) * 100 / section.Ra
    if section.parentseg() is None:
        # The dendrites join the soma's middle, and Jaxley joins branches only at their ends.
        links[-1] *= 1e-6
    links[1:-1] /= 2
    return links[:-1], links[1:]


def _build(hay: Hay) -> tuple[jx.Cell, list[Any]]:
    """The cell, and NEURON's segment for each of its compartments."""
    sections = [hay.sections[0]]
    for section in sections:  # Jaxley wants them by depth, and this list grows as it is read.
        sections += section.children()
    parents = [-1] + [sections.index(section.parentseg().sec) for section in sections[1:]]
    branches = {n: jx.Branch(jx.Compartment(), n) for n in {section.nseg for section in sections}}
    cell = jx.Cell([branches[section.nseg] for section in sections], parents)
    segments = [segment for section in sections for segment in section]
    cell.set("v", variants.V_INIT)
    cell.set("area", np.array([segment.area() for segment in segments]))
    cell.set("capacitance", np.array([segment.cm for segment in segments]))
    cell.set("axial_resistivity", np.array([segment.sec.Ra for segment in segments]))
    near, far = zip(*map(_resistive_loads, sections), strict=True)
    cell.set("resistive_load_in", np.concatenate(near))
    cell.set("resistive_load_out", np.concatenate(far))
    for channel in [_CalciumShell(), *map(_Gated, CHANNELS)]:
        rows = [k for k, one in enumerate(segments) if one.sec.has_membrane(channel.name)]
        view = cell.select(nodes=rows)
        view.insert(channel)
        for name in channel.channel_params:
            cell.nodes.loc[rows, name] = [getattr(segments[row], name) for row in rows]
    return cell, segments


@dataclasses.dataclass(frozen=True)
class Jaxley:
    one: Callable[[NDArray[np.float64]], Any]
    """Takes a variant's factors, and gives voltages by site and time."""
    batch: Callable[[NDArray[np.float64]], Any]
    """The same under `jax.vmap`."""


def compile_for(hay: Hay, cache: Path) -> Jaxley:
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_compilation_cache_dir", str(cache / "jax"))
    cell, segments = _build(hay)
    soma, dendrite = (cell.select(nodes=segments.index(hay.segment_at(s))) for s in variants.SITES)
    soma.stimulate(jnp.full(variants.SPIKING_STEPS, variants.NANOAMPS), verbose=False)
    soma.record(verbose=False)
    dendrite.record(verbose=False)
    names = ["_".join(name.split(".")[::-1]) for name in variants.SCALED]

    def simulate(factors: Any) -> Any:
        scaled = None
        for name, factor in zip(names, factors, strict=True):
            scaled = cell.data_set(name, factor * cell.nodes[name].dropna().to_numpy(), scaled)
        return jx.integrate(cell, param_state=scaled, delta_t=variants.DT)

    return Jaxley(jax.jit(simulate), jax.jit(jax.vmap(simulate)))
