"""All that calls Kernel Tuner.

A schedule changes the whole generated program, which Kernel Tuner's preprocessor parameters
cannot do. So its strategies get a runner of ours, which has mechfuse build and time each
candidate just as it will build the program for a user.
"""

import contextlib
import importlib
import random
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mechfuse import _core
from mechfuse._errors import InputError, NotFoundError, UnsupportedError

Evaluate = Callable[[dict[str, int]], float | None]
"""Gives a candidate's cost, or None if it is wrong or has failed."""

# These need a Pareto front or a package that Kernel Tuner does not install.
_UNSUITABLE = frozenset({"nsga2", "nsga3", "pyatf_strategies", "skopt"})
_ADVICE = "run: pip install 'kernel_tuner>=1.5,<1.6'"


class Stop(BaseException):
    """Ends a search. It is no Exception, so that no strategy catches it."""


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
    size = len(candidates)
    interface, util = _module("interface"), _module("util")
    # Brute force takes no budget, so `evaluate` alone ends it.
    settings = {} if strategy == "brute_force" else {"max_fevals": min(budget or size, size)}

    # Kernel Tuner passes a mapping, unless there is only one parameter.
    def is_allowed(given: Mapping[str, int] | int) -> bool:
        values = [given[name] for name in lists] if isinstance(given, Mapping) else [given]
        return tuple(values) in by_values

    runner = _make_runner(lambda values: evaluate(by_values[tuple(values)]))
    space = _module("searchspace").Searchspace(
        dict(lists), is_allowed, runner.dev.max_threads, block_size_names=[]
    )
    options = interface.Options(
        tune_params=dict(lists),
        objective=["cost"],
        objective_higher_is_better=[False],
        strategy_options=interface.Options(settings),
        budget=util.TuningBudget(**settings),
        verbose=False,
        **settings,
    )
    try:
        with _fixed_seed(), contextlib.suppress(Stop, util.StopCriterionReached):
            interface.strategy_map[strategy].tune(space, runner, options)
    except (ValueError, IndexError) as error:
        if runner.is_evaluating:
            raise
        raise InputError(
            f"the strategy {strategy} fails on these {size} candidate(s) ({error}); "
            "for so few, choose brute_force or random_sample"
        ) from error


def _make_runner(cost_of: Callable[[Sequence[int]], float | None]) -> Any:
    """The class is defined here, since Kernel Tuner is imported only for a search."""

    class Runner(_module("runners.runner").Runner):  # type: ignore[misc]
        dev = types.SimpleNamespace(max_threads=1024)
        is_evaluating = False  # It stays true if `cost_of` raises.

        def get_device_info(self) -> object:
            return self.dev

        def get_environment(self, options: Any) -> dict[str, object]:
            return {}

        def run(self, configurations: Sequence[Sequence[int]], options: Any) -> list[object]:
            return [self._result(values, options) for values in configurations]

        def _result(self, values: Sequence[int], options: Any) -> dict[str, object]:
            options.budget.raise_exception_if_done()
            options.budget.add_evaluations(1)
            self.is_evaluating = True
            cost = cost_of(values)
            self.is_evaluating = False
            result: dict[str, object] = dict(zip(options.tune_params, values, strict=True))
            if cost is None:
                return result | {"__error__": _module("util").RuntimeFailedConfig()}
            return result | {"cost": cost}

    return Runner()


def _module(name: str) -> Any:
    try:
        release = getattr(importlib.import_module("kernel_tuner"), "__version__", "unknown")
        if release.split(".")[:2] != ["1", "5"]:
            raise UnsupportedError(f"tuning needs Kernel Tuner 1.5, not {release}; {_ADVICE}")
        return importlib.import_module(f"kernel_tuner.{name}")
    except ImportError as error:
        raise NotFoundError(f"tuning needs Kernel Tuner ({error}); {_ADVICE}") from None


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
