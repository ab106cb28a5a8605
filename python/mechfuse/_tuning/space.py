"""The candidates of a search, and the metrics by which they are judged."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from mechfuse import _checks, _core
from mechfuse._errors import InputError
from mechfuse._schedule import Schedule
from mechfuse._tuning import export
from mechfuse._tuning.journal import Measurement

Formula = str | Callable[[Mapping[str, Any]], Any]
"""A Python expression in the names of a candidate's values, or a function of their mapping."""

RATES = ("gb_per_s", "gflop_per_s", "instances_per_s")

_MAX_CANDIDATES = 1_000_000
_CODE_LISTS: dict[str, dict[str, tuple[int, ...]]] = {
    "cpu": {"interleave": (0, 1, 2, 4)},
    "cuda": {"block_size_x": export.BLOCK_SIZES, "tiling_factor": export.TILING_FACTORS},
}
_PASS_LISTS = {
    "blocking_size": (4, 16, 64, 256),
    "time_blocking": (0,),
    "max_live_values": (16, 48),
    "max_operations": (16, 128, 512),
}
_FUNCTIONS = {"abs": abs, "min": min, "max": max, "round": round, "math": math}


def usual_lists(target: str, outcome: Callable[[Mapping[str, int]], str]) -> dict[str, list[int]]:
    """The values to try by default. `outcome` gives the optimised graph for some parameters.

    A pass's parameter is tried with a value only if that value alone gives a new graph.
    """
    lists = {name: list(values) for name, values in _CODE_LISTS[target].items()}
    defaults = Schedule().parameters
    seen = {outcome({})}
    for name, values in _PASS_LISTS.items():
        for value in values:
            if (result := outcome({name: value})) not in seen:
                seen.add(result)
                lists.setdefault(name, [defaults[name]]).append(value)
    return lists


def checked_lists(target: str, given: Mapping[str, Iterable[int]]) -> dict[str, list[int]]:
    lists = {}
    for name, values in _checks.mapping("parameters", given).items():
        if not isinstance(values, Iterable):
            raise _checks.wrong_type(f"the values of {name}", "a list", values)
        lists[name] = list(dict.fromkeys(_checks.integer(name, value) for value in values))
        if not lists[name]:
            raise InputError(f"{name} has no values; give some, or leave it out")
        for value in lists[name]:
            Schedule(**{name: value})
        if any(name in names for other, names in _CODE_LISTS.items() if other != target):
            raise InputError(f"{name} has no effect for the target {target}; leave it out")
    if not lists:
        raise InputError("there is no parameter to tune; name one, or leave the choice to mechfuse")
    return lists


def candidates_of(
    lists: Mapping[str, list[int]], restrictions: Formula | Iterable[Formula]
) -> list[dict[str, int]]:
    """Every allowed combination of the values, with defaults for the other parameters."""
    if (size := math.prod(map(len, lists.values()))) > _MAX_CANDIDATES:
        raise InputError(f"the lists give {size:,} candidates, of {_MAX_CANDIDATES:,} at most")
    is_one = isinstance(restrictions, str) or not isinstance(restrictions, Iterable)
    rules: list[Any] = [restrictions] if is_one else list(restrictions)  # type: ignore[arg-type]
    defaults = dict(Schedule().parameters)
    every = (
        defaults | dict(zip(lists, row, strict=True)) for row in itertools.product(*lists.values())
    )
    allowed = [one for one in every if all(_evaluate("a restriction", rule, one) for rule in rules)]
    if not allowed:
        raise InputError("the restrictions leave no candidate; loosen them")
    return allowed


class Metrics:
    """The user's metrics, in their order after the built-in ones, and the objective."""

    def __init__(
        self, own: Mapping[str, Formula] | None, objective: str, maximize: bool | None
    ) -> None:
        self._own = _checks.mapping("metrics", own)
        built_in = [*Schedule().parameters, "time", *RATES]
        if taken := self._own.keys() & {*built_in, "status", "note"}:
            raise InputError(f"the name '{min(taken)}' is taken; give the metric another")
        known = ["time", *RATES, *self._own]
        if _checks.instance("objective", objective, str) not in known:
            hint = _core.did_you_mean(objective, known, f"choose from {', '.join(known)}")
            raise InputError(f"there is no metric '{objective}'; {hint}")
        if maximize is None and objective in self._own:
            raise InputError(f"say whether to maximize or to minimize '{objective}'")
        self.objective = objective
        self.maximize = objective in RATES if maximize is None else bool(maximize)

    def row(self, measurement: Measurement, amounts: tuple[float, float, float]) -> dict[str, Any]:
        """`amounts` are the bytes, the operations and the instances of the workload."""
        row: dict[str, Any] = {**measurement.parameters, "status": measurement.status}
        if measurement.time is None:
            return row | {"note": measurement.note}
        row["time"] = measurement.time
        for name, amount, unit in zip(RATES, amounts, (1e9, 1e9, 1), strict=True):
            row[name] = amount / unit / (measurement.time / 1e3)
        for name, formula in self._own.items():
            what = f"the metric '{name}'"
            row[name] = _checks.real(what, _evaluate(what, formula, row))
            if not math.isfinite(row[name]):
                raise InputError(f"{what} is {row[name]}, and must be finite")
        return row

    def cost(self, row: Mapping[str, Any]) -> float:
        """The lower the better."""
        return float(-row[self.objective] if self.maximize else row[self.objective])


def _evaluate(what: str, formula: Formula, values: Mapping[str, Any]) -> Any:
    if callable(formula):
        return formula(dict(values))
    if not isinstance(formula, str):
        raise _checks.wrong_type(what, "an expression or a function", formula)
    try:
        return eval(formula, {"__builtins__": {}, **_FUNCTIONS, **values})
    except Exception as error:
        hint = f"; it may use {', '.join(values)}" if isinstance(error, NameError) else ""
        raise InputError(f"cannot evaluate {what}, '{formula}': {error}{hint}") from None
