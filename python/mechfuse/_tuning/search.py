"""All that calls Kernel Tuner.

A schedule changes the whole generated program, which Kernel Tuner's preprocessor parameters
cannot do. So the function that its C back end compiles and runs for each candidate hands the
parameters back to mechfuse, which builds the program just as it will for a user.
"""

import contextlib
import ctypes
import importlib
import math
import os
import random
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from unittest import mock

import numpy as np

from mechfuse import _core
from mechfuse._errors import InputError, NotFoundError, RunError, UnsupportedError

Evaluate = Callable[[dict[str, int]], tuple[float, float] | None]
"""Gives a candidate's milliseconds and its cost, or None if it has none."""

_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.POINTER(ctypes.c_int))
_SOURCE = """extern "C" float candidate(unsigned long callback) {{
  const int values[] = {{{}}};
  return reinterpret_cast<float (*)(const int*)>(callback)(values);
}}
"""
# Kernel Tuner would take block_size_x for the shape of this function's own launch.
_PREFIX = "mechfuse_"
# These need a Pareto front or a package that Kernel Tuner does not install.
_UNSUITABLE = frozenset({"nsga2", "nsga3", "pyatf_strategies", "skopt"})
_ADVICE = "run: pip install 'kernel_tuner>=1.5,<1.6'"


class Stop(BaseException):
    """Ends a search. Kernel Tuner would answer an Exception by printing and keeping files."""


def check_strategy(strategy: str) -> None:
    known = sorted(set(_module("interface").strategy_map) - _UNSUITABLE)
    if strategy not in known:
        hint = _core.did_you_mean(strategy, known, f"choose from {', '.join(known)}")
        raise InputError(f"there is no strategy '{strategy}'; {hint}")


def run(
    lists: Mapping[str, list[int]],
    candidates: Sequence[dict[str, int]],
    strategy: str,
    budget: int | None,
    evaluate: Evaluate,
) -> None:
    """Lets the strategy ask about candidates until it is done, or `evaluate` raises."""
    by_values = {tuple(one[name] for name in lists): one for one in candidates}
    names = [_PREFIX + name for name in lists]
    outcomes: list[tuple[float, float] | BaseException | None] = []

    # Kernel Tuner passes a mapping, unless there is only one parameter.
    def is_allowed(given: Mapping[str, int] | int) -> bool:
        values = [given[name] for name in names] if isinstance(given, Mapping) else [given]
        return tuple(values) in by_values

    # No exception can cross C, so it waits for the observer.
    def call_back(values: Any) -> float:
        try:
            outcome = evaluate(by_values[tuple(values[: len(names)])])
            outcomes.append(outcome)
        except BaseException as error:
            outcomes.append(error)
            return math.nan
        return outcome[0] if outcome else math.nan

    class Observer(_module("observers").BenchmarkObserver):  # type: ignore[misc]
        def get_results(self) -> dict[str, Any]:
            if not outcomes:  # Ctrl-C came as the callback began.
                raise KeyboardInterrupt
            if isinstance(outcome := outcomes[-1], BaseException):
                raise Stop
            outcomes.clear()
            if outcome is not None:
                return {"cost": outcome[1]}
            return {"__error__": _module("util").RuntimeFailedConfig()}

    callback = _CALLBACK(call_back)
    options = {"max_fevals": min(budget or len(candidates), len(candidates))}
    with _scratch_folder(), _fixed_seed(), _ending(strategy, len(candidates)):
        _module("interface").tune_kernel(
            "candidate",
            _SOURCE.format(", ".join(names)),
            1,
            [np.uint64(ctypes.cast(callback, ctypes.c_void_p).value or 0)],
            dict(zip(names, lists.values(), strict=True)),
            restrictions=is_allowed,
            lang="C",
            compiler=_compiler(),
            block_size_names=[],
            iterations=1,
            observers=[Observer()],
            objective="cost",
            objective_higher_is_better=False,
            strategy=strategy,
            strategy_options=None if strategy == "brute_force" else options,
            parallel=False,
            quiet=True,
        )
    for outcome in outcomes:
        if isinstance(outcome, BaseException) and not isinstance(outcome, Stop):
            raise outcome


def _module(name: str) -> Any:
    try:
        release = getattr(importlib.import_module("kernel_tuner"), "__version__", "unknown")
        if release.split(".")[:2] != ["1", "5"]:
            raise UnsupportedError(f"tuning needs Kernel Tuner 1.5, not {release}; {_ADVICE}")
        return importlib.import_module(f"kernel_tuner.{name}")
    except ImportError as error:
        raise NotFoundError(f"tuning needs Kernel Tuner ({error}); {_ADVICE}") from None


def _compiler() -> str:
    for name in (os.environ.get("MECHFUSE_CXX"), os.environ.get("CXX"), "c++", "g++", "clang++"):
        if name and shutil.which(name):
            return name
    raise NotFoundError("tuning needs a C++ compiler; name its program in MECHFUSE_CXX")


@contextlib.contextmanager
def _ending(strategy: str, size: int) -> Iterator[None]:
    """Some strategies let the budget's exception out, and some fail on few candidates."""
    try:
        yield
    except (Stop, _module("util").StopCriterionReached):
        pass
    except subprocess.CalledProcessError as error:
        raise RunError(f"Kernel Tuner cannot compile: {error.stderr}") from None
    except (ValueError, IndexError) as error:
        raise InputError(
            f"the strategy {strategy} fails on these {size} candidate(s) ({error}); "
            "for so few, choose brute_force or random_sample"
        ) from error


@contextlib.contextmanager
def _scratch_folder() -> Iterator[None]:
    """Kernel Tuner would write its files into the working folder, which may be read-only."""
    with tempfile.TemporaryDirectory(prefix="mechfuse-") as folder:

        def new_file(suffix: str) -> str:
            descriptor, name = tempfile.mkstemp(suffix, dir=folder)
            os.close(descriptor)
            return name

        with (
            mock.patch.object(_module("backends.compiler"), "get_temp_filename", new_file),
            mock.patch.object(_module("util"), "get_temp_filename", new_file),
        ):
            yield


@contextlib.contextmanager
def _fixed_seed() -> Iterator[None]:
    """The strategies draw from the global generators, and a resumed one should retrace its path."""
    states = random.getstate(), np.random.get_state()
    random.seed(0)
    np.random.seed(0)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
