"""Scores a whole generation of a BluePyOpt CellEvaluator as one population.

`evaluate_generation` takes any evaluator whose protocols are sweeps of square pulses with a fixed
step. BluePyOpt still builds each cell and computes the scores. To use it in an optimisation:

    DEAPOptimisation(evaluator, map_function=lambda _, group: evaluate_generation(evaluator, group))

Run as a script, this compares the scores with BluePyOpt's own. Its cell is so small that computing
the scores takes nearly all the time; the gain comes with detailed cells.
Needs `pip install neuron bluepyopt`.
"""

import dataclasses
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from bluepyopt import ephys

import mechfuse as mf

Site = tuple[str, float]


@dataclasses.dataclass
class Trial:
    """One individual under one sweep, and so one cell of the population."""

    individual: int
    cell: mf.Cell
    duration: float
    pulses: list[tuple[Site, Any]]
    recordings: dict[str, Site | None]
    """None where this cell has no such place."""


def evaluate_generation(
    evaluator: Any, individuals: Iterable[Sequence[float]], **options: Any
) -> list[list[float]]:
    """What `evaluator.evaluate_with_lists` gives for each individual.

    Raises ValueError for an evaluator that this would not reproduce, and mechfuse's errors for
    such a cell. A trial that blows up has no responses, as when NEURON fails, and so the worst
    scores. The evaluator's `timeout` has no effect. `options` go to the Population.
    """
    _require_type(evaluator, ephys.evaluators.CellEvaluator)
    _require_type(evaluator.sim, ephys.simulators.NrnSimulator)
    _require_type(evaluator.cell_model, ephys.models.CellModel, ephys.models.HocCellModel)
    for mechanism in evaluator.cell_model.mechanisms or ():
        if not getattr(mechanism, "deterministic", True):
            raise ValueError(f"the mechanism '{mechanism.name}' is stochastic")
    sweeps = list(_sweeps_of(evaluator.fitness_protocols.values(), evaluator.sim))
    names = [recording.name for sweep in sweeps for recording in sweep.recordings]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise ValueError(f"several recordings are called '{repeated[0]}'; rename them")

    individuals = list(individuals)
    trials = [
        trial
        for index, values in enumerate(individuals)
        for trial in _trials_of(evaluator, index, values, sweeps)
    ]
    responses: list[dict[str, Any]] = [{} for _ in individuals]
    for trial, found in zip(trials, _run(trials, evaluator.sim.dt, options), strict=True):
        responses[trial.individual] |= found
    scores = map(evaluator.fitness_calculator.calculate_scores, responses)
    return [evaluator.objective_list(one) for one in scores]


def _require_type(thing: object, *kinds: type) -> None:
    """A subclass is refused too, since it may behave otherwise."""
    if type(thing) not in kinds:
        taken = " or ".join(kind.__name__ for kind in kinds)
        raise ValueError(f"cannot run {type(thing).__name__} in a population, only {taken}")


def _sweeps_of(protocols: Iterable[Any], sim: Any) -> Iterator[Any]:
    kinds = ephys.protocols
    for protocol in protocols:
        _require_type(protocol, kinds.SweepProtocol, kinds.StepProtocol, kinds.SequenceProtocol)
        if isinstance(protocol, kinds.SequenceProtocol):
            yield from _sweeps_of(protocol.protocols, sim)
            continue
        if sim.cvode_active if protocol.cvode_active is None else protocol.cvode_active:
            raise ValueError(f"'{protocol.name}' uses CVODE; pass cvode_active=False")
        for stimulus in protocol.stimuli:
            _require_type(stimulus, ephys.stimuli.NrnSquarePulse)
        for recording in protocol.recordings:
            _require_type(recording, ephys.recordings.CompRecording)
            if recording.variable != "v":
                raise ValueError(f"'{recording.name}' records {recording.variable}, and not v")
        yield protocol


def _trials_of(evaluator: Any, index: int, values: Sequence[float], sweeps: list) -> list[Trial]:
    """BluePyOpt builds the cell in NEURON, so its scalers and locations all keep their meaning."""
    model, sim = evaluator.cell_model, evaluator.sim
    if len(values) != len(evaluator.param_names):
        raise ValueError(f"individual {index} needs a value for each of {evaluator.param_names}")

    def site_of(location: Any) -> Site:
        segment = location.instantiate(sim=sim, icell=model.icell)
        return segment.sec.name().rpartition(".")[2], segment.x

    def site_if_any(location: Any) -> Site | None:
        try:
            return site_of(location)
        except ephys.locations.EPhysLocInstantiateException:
            return None

    try:
        model.freeze(evaluator.param_dict(values))
        model.instantiate(sim=sim)
        cell = mf.Cell.from_neuron(model.icell.soma[0])
        return [
            Trial(
                index,
                cell,
                sweep.total_duration,
                [(site_of(pulse.location), pulse) for pulse in sweep.stimuli],
                {one.name: site_if_any(one.location) for one in sweep.recordings},
            )
            for sweep in sweeps
        ]
    finally:
        if model.icell is not None:
            model.destroy(sim=sim)
        model.unfreeze(evaluator.param_names)


def _add_pulses(cells: mf.Population, trials: list[Trial]) -> None:
    """The k-th pulses of all trials share a clamp if they share a site."""
    clamps: dict[tuple[int, Site], np.ndarray] = {}
    for column, trial in enumerate(trials):
        for k, (site, pulse) in enumerate(trial.pulses):
            clamp = clamps.setdefault((k, site), np.zeros((3, len(trials))))
            clamp[:, column] = pulse.step_amplitude, pulse.step_delay, pulse.step_duration
    for (_, site), (amplitude, start, duration) in clamps.items():
        cells.current_clamp(amplitude, start=start, duration=duration, at=site)


def _run(trials: list[Trial], dt: float, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The responses of each trial. All run for as long as the longest."""
    if not trials:
        return
    # NEURON's clock adds half a step at a time, and eFEL's resampling can tell its rounding.
    most = int(max(trial.duration for trial in trials) / dt) + 2
    t = np.append(0, np.cumsum(np.full(2 * most, dt / 2))[1::2])
    steps = np.searchsorted(t, [trial.duration - dt / 2 for trial in trials])

    cells = mf.Population([trial.cell for trial in trials], dt=dt, **options)
    _add_pulses(cells, trials)
    sites = sorted({site for trial in trials for site in trial.recordings.values() if site})
    recording = cells.run(steps=steps.max(), record="v" if sites else (), at=sites or None)

    for column, (trial, last) in enumerate(zip(trials, steps, strict=True)):
        responses = dict.fromkeys(trial.recordings)
        failure = recording.failures.get(column)
        if failure is None or failure.time > t[last] + dt / 2:
            for name, site in trial.recordings.items():
                if site:
                    v = recording["v"][: last + 1, sites.index(site), column]
                    responses[name] = ephys.responses.TimeVoltageResponse(name, t[: last + 1], v)
        yield responses


def make_evaluator() -> Any:
    """An ordinary evaluator, which knows nothing of mechfuse."""
    everywhere, somatic, apical = (
        [ephys.locations.NrnSeclistLocation(name, name)] for name in ("all", "somatic", "apical")
    )
    soma = ephys.locations.NrnSeclistCompLocation("soma", "somatic", 0, 0.5)
    tuft = ephys.locations.NrnSomaDistanceCompLocation("tuft", 220, "apical")

    def parameter(name: str, locations: list, **values: Any) -> Any:
        return ephys.parameters.NrnSectionParameter(
            name, param_name=name, locations=locations, frozen="value" in values, **values
        )

    rising = ephys.parameterscalers.NrnSegmentSomaDistanceScaler(
        distribution="(1 + {distance}/200)*{value}"
    )
    free = [
        parameter("gnabar_hh", somatic, bounds=(0.1, 0.3)),
        parameter("gkbar_hh", somatic, bounds=(0.02, 0.06)),
        parameter("Ra", everywhere, bounds=(80, 200)),
        ephys.parameters.NrnRangeParameter(
            "leak", param_name="g_pas", locations=apical, value_scaler=rising, bounds=(5e-5, 3e-4)
        ),
    ]
    fixed = [
        parameter("g_pas", everywhere, value=1e-4),
        parameter("e_pas", everywhere, value=-65),
        ephys.parameters.NrnGlobalParameter("celsius", param_name="celsius", value=9, frozen=True),
        ephys.parameters.NrnGlobalParameter("v_init", param_name="v_init", value=-68, frozen=True),
    ]
    model = ephys.models.CellModel(
        "small_cell",
        morph=ephys.morphologies.NrnFileMorphology(Path(__file__).with_name("small_cell.swc")),
        mechs=[
            ephys.mechanisms.NrnMODMechanism("pas", suffix="pas", locations=everywhere),
            ephys.mechanisms.NrnMODMechanism("hh", suffix="hh", locations=somatic),
        ],
        params=fixed + free,
    )

    protocols, objectives = {}, []
    spiking = {"spike_count": (4, 1), "AP_height": (30, 5), "time_to_first_spike": (2, 0.5)}
    for name, where, nanoamps, end, targets in [
        ("weak", soma, 0.25, 70, {"soma": spiking | {"voltage_base": (-65, 1)}}),
        ("strong", soma, 0.6, 90, {"soma": spiking, "tuft": {"maximum_voltage": (-10, 5)}}),
        ("dendritic", tuft, -0.05, 50, {"tuft": {"voltage_deflection": (-8, 1)}}),
    ]:
        step = ephys.stimuli.NrnSquarePulse(nanoamps, 20, end - 20, end + 10, where)
        holding = ephys.stimuli.NrnSquarePulse(-0.01, 0, end + 10, end + 10, soma)
        recordings = [
            ephys.recordings.CompRecording(f"{name}.{place.name}.v", place)
            for place in (soma, tuft)
        ]
        protocols[name] = ephys.protocols.SweepProtocol(name, [step, holding], recordings)
        for place, features in targets.items():
            for feature, (mean, deviation) in features.items():
                label, trace = f"{name}.{place}.{feature}", {"": f"{name}.{place}.v"}
                wanted = ephys.efeatures.eFELFeature(
                    label, feature, trace, 20, end, exp_mean=mean, exp_std=deviation
                )
                objectives.append(ephys.objectives.SingletonObjective(label, wanted))

    return ephys.evaluators.CellEvaluator(
        cell_model=model,
        param_names=[one.name for one in free],
        fitness_protocols=protocols,
        fitness_calculator=ephys.objectivescalculators.ObjectivesCalculator(objectives),
        isolate_protocols=False,
        sim=ephys.simulators.NrnSimulator(dt=0.025, cvode_active=False),
    )


def main() -> None:
    evaluator = make_evaluator()
    lowest, highest = np.transpose([one.bounds for one in evaluator.params])
    generation = np.random.default_rng(0).uniform(lowest, highest, (4, len(lowest))).tolist()

    evaluate_generation(evaluator, generation[:1])  # Compiles, unless the cache has the kernels.
    start = time.perf_counter()
    ours = np.array(evaluate_generation(evaluator, generation))
    middle = time.perf_counter()
    theirs = np.array([evaluator.evaluate_with_lists(one) for one in generation])
    end = time.perf_counter()

    print(f"{end - middle:.2f} s in BluePyOpt alone, {middle - start:.2f} s as one population")
    print(f"{ours.size} scores from {ours.min():.2f} to {ours.max():.2f}")
    print(f"they differ from BluePyOpt's by at most {np.abs(ours - theirs).max():.1e}")


if __name__ == "__main__":
    main()
