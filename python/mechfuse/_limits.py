"""Limits on the work of lowering, optimising and generating code."""

import dataclasses

from mechfuse import _checks


@dataclasses.dataclass(frozen=True, kw_only=True)
class Limits:
    """The most that any one step may take. A step that might take more raises `LimitError`.

    Each step declares a bound before it starts, and the bound is what a limit is compared with.
    """

    visits: int | None = None
    """Looks at a node, a term, an access or an edge."""
    workspace: int | None = None
    """Bytes held at once, beyond the input's."""
    retained: int | None = None
    """Bytes still held when the step ends."""
    output: int | None = None
    """Nodes, stores, terms and names of a graph, or bytes of source code."""

    def __post_init__(self) -> None:
        for name, value in dataclasses.asdict(self).items():
            if value is not None:
                _checks.integer(f"the limit on {name}", value, 0)


def limit_fields(limits: Limits | None) -> tuple[int | None, ...]:
    """The plain values that cross to C++."""
    return dataclasses.astuple(
        Limits() if limits is None else _checks.instance("limits", limits, Limits)
    )
