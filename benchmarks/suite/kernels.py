"""Whole steps of modcc's kernels and of mechfuse's, called through the mechanism ABI."""

import dataclasses
import functools
import os
import shutil
import statistics
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import mechfuse as mf
from mechfuse import _core
from suite.abi import PERIOD, Cable, load_catalogue
from suite.cases import PUBLISHED, Case, all_cases
from suite.measure import Isa, Settings, best_of, environment, require_agreement
from suite.tables import ERROR, NUMBER, RATIO, TEXT, Table, Target
from suite.toolchain import Modcc, cached, run

SCALAR, SIMD, FAST, MIXED = "modcc scalar", "modcc SIMD", "fast", "mixed"
RELEASE = "other release"
# On the small states of a kinetic scheme, modcc's own two builds differ by 4e-9.
TOLERANCES = {SIMD: 1e-7, FAST: 1e-7, RELEASE: 1e-7, MIXED: 1e-3}
MODES = [FAST, MIXED]
MEAN_GOALS = {FAST: 2.5, MIXED: 3.5}
GOAL_OVER_RELEASE = GOAL_OF_MIXED = 1.3
TARGET_WIDTH = 1024
CV_STEPS_PER_ROUND = 16 * PERIOD


@dataclasses.dataclass(frozen=True)
class Timing:
    nanoseconds: dict[str, float]
    """Per CV and step, by contender."""
    errors: dict[str, float]

    def gain(self, contender: str, over: str = SIMD) -> float:
        return self.nanoseconds[over] / self.nanoseconds[contender]


def modcc_catalogues(cache: Path, case: Case, modcc: Modcc) -> dict[str, int]:
    paths = modcc.catalogues(cache, list(case.files.values()))
    return {name: load_catalogue(cache, path) for name, path in zip(case.files, paths, strict=True)}


def mechfuse_catalogues(cache: Path, case: Case, math: str) -> dict[str, int]:
    mf.arbor.catalogue(*case.files.values(), math=math)
    # The extension module is the library, and offers the catalogue that was made last.
    return dict.fromkeys(case.files, load_catalogue(cache, Path(_core.__file__)))


def release_catalogues(cache: Path, case: Case, release: Path) -> dict[str, int]:
    """Those that `mechfuse build` of the package in the folder `release` makes."""

    def build(folder: Path) -> Path:
        command = [sys.executable, "-m", "mechfuse", "build", *case.files.values()]
        options = ["--group", ",".join(case.files), "--no-built-ins", "-o", folder / "built.so"]
        run(*command, *options, env=os.environ | {"PYTHONPATH": str(release)})
        return folder / "built.so"

    modules = [(file, file.stat().st_mtime_ns) for file in release.glob("mechfuse/_core*.so")]
    # A library chooses its instruction set once, so each set needs a copy.
    built = cached(cache, "release.so", [modules, sorted(case.files.values())], build)
    copy = cached(
        cache,
        "release.so",
        [built, os.environ["MECHFUSE_ISA"]],
        lambda folder: Path(shutil.copy(built, folder)),
    )
    return dict.fromkeys(case.files, load_catalogue(cache, copy))


def check(case: Case, cables: Mapping[str, Cable], steps: int) -> dict[str, float]:
    """Each contender's largest error against modcc's scalar code, at four times in `steps`."""
    names = ["i", "g", *(name for ion in case.ions for name in (f"i{ion}", f"{ion}i"))]
    names += [f"{one.name}.{state}" for one in case.mechanisms for state in one.states]
    errors = {label: 0.0 for label in cables if label != SCALAR}
    for _ in range(min(steps, 4)):
        for cable in cables.values():
            cable.step(max(steps // 4, 1))
        expected = {name: cables[SCALAR].read(name) for name in names}
        for label, so_far in errors.items():
            actual = {name: cables[label].read(name) for name in names}
            error = require_agreement(f"{case.name}, {label},", actual, expected, TOLERANCES[label])
            errors[label] = max(so_far, error)
    return errors


@functools.cache
def time_case(settings: Settings, name: str, isa: Isa, width: int) -> Timing:
    case, cache = all_cases(settings.data)[name], settings.cache
    with environment(MECHFUSE_ISA=isa.name):
        catalogues = {
            SCALAR: modcc_catalogues(cache, case, Modcc(simd=False, arch=isa.arch)),
            SIMD: modcc_catalogues(cache, case, Modcc(simd=True, arch=isa.arch)),
            **{math: mechfuse_catalogues(cache, case, math) for math in MODES},
        }
        if settings.release:
            catalogues[RELEASE] = release_catalogues(cache, case, settings.release.resolve())
    cables = {label: Cable(cache, case, found, width) for label, found in catalogues.items()}
    # A round covers whole periods of the voltage, in time or along the cable.
    steps = max(CV_STEPS_PER_ROUND // width, 1)
    is_long = width > CV_STEPS_PER_ROUND
    errors = check(case, cables, 2 if is_long else PERIOD // (4 if settings.quick else 1))
    contenders = {label: functools.partial(cable.step, steps) for label, cable in cables.items()}
    contenders["idle"] = functools.partial(cables[SCALAR].idle, steps)
    seconds = best_of(3 if is_long else 10 if settings.quick else 60, contenders)
    scale = 1e9 / (width * steps)
    return Timing({label: scale * (seconds[label] - seconds["idle"]) for label in cables}, errors)


def _table(timings: Mapping[str, Timing], isa: Isa, width: int) -> Table:
    pairs = [(FAST, SCALAR), (FAST, SIMD), (MIXED, SIMD)]
    labels = list(next(iter(timings.values())).nanoseconds)
    if RELEASE in labels:
        pairs.append((FAST, RELEASE))

    def heading(label: str) -> str:
        return f"`{label}`" if label in MODES else label

    table = Table(
        f"Kernels at {width:,} CVs, {isa.name}, ns per CV and step",
        {"Mechanisms": TEXT}
        | {heading(label): NUMBER for label in labels}
        | {f"`{math}` over {peer.removeprefix('modcc ')}": RATIO for math, peer in pairs}
        | {f"{heading(label).removeprefix('modcc ')} error": ERROR for label in labels[1:]},
    )
    gains = {name: [timing.gain(*pair) for pair in pairs] for name, timing in timings.items()}
    for name, timing in timings.items():
        errors = timing.errors.values()
        table.rows.append([f"`{name}`", *timing.nanoseconds.values(), *gains[name], *errors])
    if regions := [gains[name] for name in _regions(timings)]:
        blanks = [None] * len(labels)
        for label, summary in [("Geometric mean", statistics.geometric_mean), ("Least", min)]:
            ratios = [summary(column) for column in zip(*regions, strict=True)]
            table.rows.append([f"{label} of the regions", *blanks, *ratios, *blanks[1:]])
    return table


def _regions(names: Mapping[str, object]) -> list[str]:
    return [name for name in names if name.split("/")[0] in PUBLISHED]


def _targets(settings: Settings, timings: Mapping[str, Timing], isa: Isa) -> Iterator[Target]:
    work = f"Kernels at {TARGET_WIDTH:,} CVs, {isa.name}"
    is_best = isa == settings.isas[0]
    for name, goal in {"dendrite": 2.4, "hh": 1.6}.items():
        if is_best and name in timings:
            yield Target(f"{work}: `{name}`", SIMD, timings[name].gain(FAST), goal)
    if not settings.data or set(_regions(timings)) != set(_regions(all_cases(settings.data))):
        return
    goals = [(math, SIMD, goal) for math, goal in MEAN_GOALS.items() if is_best]
    goals += [(MIXED, FAST, GOAL_OF_MIXED)] if is_best else []
    goals += [(FAST, RELEASE, GOAL_OVER_RELEASE)] if settings.release else []
    for math, peer, goal in goals:
        gains = [timings[name].gain(math, peer) for name in _regions(timings)]
        mean = statistics.geometric_mean(gains)
        yield Target(f"{work}: mean of the regions, `{math}`", peer, mean, goal)
        if math == FAST:
            yield Target(f"{work}: least of the regions", peer, min(gains), 1)


def section(settings: Settings) -> Iterator[Table | Target]:
    for isa in settings.isas:
        for width in settings.widths:
            timings = {name: time_case(settings, name, isa, width) for name in settings.cases}
            yield _table(timings, isa, width)
            if width == TARGET_WIDTH:
                yield from _targets(settings, timings, isa)
