"""The optimiser, and the policy through which a user steers it."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from mechfuse import _checks, _core, _schedule
from mechfuse._errors import InputError
from mechfuse._graph import Graph, checked_graph
from mechfuse._limits import Limits, limit_fields
from mechfuse._report import Report


@dataclasses.dataclass(frozen=True)
class Cost:
    """The estimated work at one point of the maps that a plan changes."""

    bytes: float
    operations: float
    live_values: float
    launches: float


@dataclasses.dataclass(frozen=True)
class Verdict:
    """A policy's answer. `reason` is reported; of rival plans, the highest `rank` goes first."""

    accept: bool
    reason: str = ""
    rank: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.accept)


@dataclasses.dataclass(frozen=True)
class Proposal:
    """A plan that a pass has proved legal."""

    pass_name: str
    description: str
    target: str
    locations: tuple[tuple[str, int], ...]
    """Files and lines."""
    before: Cost
    after: Cost
    default: Verdict
    """What the default policy answers."""


Policy = Callable[[Proposal], Verdict | bool]


@dataclasses.dataclass(frozen=True)
class Pass:
    """A user's transformation. `rewrite` takes a graph and returns the next one.

    The driver calls it until it returns an equal graph. Only an `interstate` pass may change the
    states and the control flow around them.
    """

    name: str
    rewrite: Callable[[Graph], Graph]
    interstate: bool = False


def auto_optimize(
    graph: Graph,
    *,
    target: str | None = None,
    math: str = "fast",
    passes: Iterable[str] | None = None,
    disable: Iterable[str] = (),
    extra_passes: Iterable[Pass] = (),
    constants: Mapping[str, float] | None = None,
    policy: Policy | None = None,
    schedule: _schedule.ScheduleLike = None,
    blocking_dimension: str | None = None,
    blocking_size: int | None = None,
    check: Mapping[str, object] | None = None,
    limits: Limits | None = None,
    skip_over_budget: bool = False,
    dump_dir: _checks.PathLike | None = None,
    dump_only_changes: bool = False,
    dump_graphviz: bool = False,
    dump_timings: bool = False,
) -> Graph:
    """A new graph that computes what `graph` does, sooner. Its `report` says how.

    Args:
        graph: It stays as it is.
        target: "cpu" or "cuda"; by default the schedule's, or else the graph's.
        math: "strict" keeps every bit of every result; "fast" lets rounding differ;
            "mixed" also computes the rates of states in float32.
        passes: Runs just these, once each and in this order.
        disable: Passes to leave out.
        extra_passes: They join the first round, and `passes` and `disable` may name them.
        constants: Symbols, scalars and whole arrays that every call will pass with this value.
        policy: Takes, declines or ranks each legal plan; it may be asked more than once.
        schedule: From `tune`, or its file. The result carries it on to `compile`.
        blocking_dimension, blocking_size: For loop blocking, which by default chooses them.
        check: Arguments, as from `graph.allocate`. The graph is interpreted on copies of them
            after each change, and the first pass that alters the results is an error.
        limits: On each run of a pass, and each validation.
        skip_over_budget: Skips and reports a pass that might exceed them, instead of raising.
        dump_dir: A folder that gets the graph after each pass, in numbered .sdfg files, and
            passes.html, a page on which to step through them.
        dump_only_changes: Leaves out the passes that changed nothing.
        dump_graphviz: Adds a .dot file for each graph.
        dump_timings: Adds timings.tsv.
    """
    checked_graph(graph)
    if policy is not None and not callable(policy):
        raise _checks.wrong_type("policy", "a function", policy)
    if dump_dir is None and (dump_only_changes or dump_graphviz or dump_timings):
        raise InputError("the options for dumps need a folder to dump into")
    schedule = _schedule.resolve(schedule)
    if target is None:
        target = schedule._handle.origin().get("target", graph.target)
    _schedule.notice_graph(schedule, _checks.instance("target", target, str), lambda: graph._handle)
    handle, report = _core.optimize(
        graph._handle,
        None if policy is None else _adapt(policy),
        None if check is None else graph._signature.split(_checks.mapping("check", check)),
        target=target,
        schedule=schedule._handle,
        math=_checks.instance("math", math, str),
        passes=None if passes is None else _checks.names("passes", passes),
        disable=_checks.names("disable", disable),
        extra_passes=[
            _adapt_pass(one) for one in _checks.items("extra_passes", extra_passes, Pass)
        ],
        constants={
            name: _checks.real(f"constant '{name}'", value)
            for name, value in _checks.mapping("constants", constants).items()
        },
        blocking_dimension=_checks.optional_text("blocking_dimension", blocking_dimension) or "",
        blocking_size=(
            0 if blocking_size is None else _checks.integer("blocking_size", blocking_size, 1)
        ),
        limits=limit_fields(limits),
        skip_over_budget=bool(skip_over_budget),
        dump_dir="" if dump_dir is None else _checks.path("dump_dir", dump_dir),
        dump_only_changes=bool(dump_only_changes),
        dump_graphviz=bool(dump_graphviz),
        dump_timings=bool(dump_timings),
        dump_inputs=graph._files,
    )
    best = Graph(handle, Report(*report), schedule)
    best._files = graph._files
    return best


def _adapt_pass(one: Pass) -> tuple[str, bool, Callable[[_core.Graph], _core.Graph | None]]:
    if not callable(one.rewrite):
        raise _checks.wrong_type("a pass's rewrite", "a function", one.rewrite)

    def rewrite(handle: _core.Graph) -> _core.Graph | None:
        before = Graph(handle)
        after = _checks.instance(f"the result of pass '{one.name}'", one.rewrite(before), Graph)
        return None if str(after) == str(before) else after._handle

    return _checks.instance("a pass's name", one.name, str), bool(one.interstate), rewrite


def _adapt(policy: Policy) -> Callable[..., tuple[bool, str, float]]:
    """`policy`, on the plain values that cross to C++."""

    def ask(
        pass_name: str,
        description: str,
        target: str,
        locations: list[tuple[str, int]],
        before: tuple[float, ...],
        after: tuple[float, ...],
        usual: tuple[bool, str, float],
    ) -> tuple[bool, str, float]:
        default = Verdict(*usual)
        costs = Cost(*before), Cost(*after)
        answer = policy(Proposal(pass_name, description, target, tuple(locations), *costs, default))
        if isinstance(answer, bool | np.bool_):
            answer = Verdict(answer, "" if answer else "the policy said no", default.rank)
        if not isinstance(answer, Verdict):
            raise _checks.wrong_type("a policy's answer", "a Verdict or a bool", answer)
        rank = _checks.real("a verdict's rank", answer.rank)
        if math.isnan(rank):
            raise InputError("a verdict's rank cannot be NaN")
        return bool(answer), _checks.instance("a verdict's reason", answer.reason, str), rank

    return ask
