"""What mechfuse has taken over from NEURON, what it has not, and where the time goes."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from mechfuse import _core, _html, _report

# Parts of the host's reasons.
_ELECTRODE = "an electrode's current"
_CHANGED = "the model or its method has changed"

_T = TypeVar("_T")


@dataclasses.dataclass(frozen=True)
class Report:
    """What runs where, in this process's present model and in those that its children have run."""

    accelerated: tuple[str, ...] = ()
    """The mechanisms that run as kernels."""
    reasons: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """Why each other mechanism of the model, or an ion, stays NEURON's."""
    groups: tuple[tuple[str, ...], ...] = ()
    """The mechanisms that run fused."""
    solver: str = ""
    """Why NEURON's own code solves the cable equation; empty if it does not."""
    step_seconds: float = 0.0
    """The time of a fixed step, or of one of CVODE's evaluations; 0 before any has run."""
    seconds: Mapping[str, float] = dataclasses.field(default_factory=dict)
    """The part of that in each mechanism and ion. A group's counts as one member's."""
    note: str = ""
    """Why mechfuse has no effect at all, in this process or in a child; empty if it has."""
    unknown_names: tuple[str, ...] = ()
    """The names in `exclude` that match nothing that NEURON has loaded."""
    children: int = 0
    """The number of child processes whose models are included."""
    guard_failures: Mapping[str, int] = dataclasses.field(default_factory=dict)
    """By source line: in how many steps of an instance the guard of `fast` failed."""

    @property
    def costliest(self) -> str | None:
        """Of the mechanisms that stay NEURON's, the one that takes the most time."""
        timed = [name for name in self.reasons if self.seconds.get(name, 0) > 0]
        return max(timed, key=self.seconds.__getitem__, default=None)

    def _has_model(self) -> bool:
        return bool(self.accelerated or self.reasons)

    def _share(self, seconds: float) -> str:
        percent = 100 * seconds / self.step_seconds
        return f"{percent:.0f} %" if percent >= 1 else "<1 %"

    def _shares(self) -> list[tuple[str, str]]:
        """Each part of a step with its share, the largest first."""
        if self.step_seconds <= 0:
            return []
        group_of = {name: " + ".join(group) for group in reversed(self.groups) for name in group}
        parts: dict[str, float] = {}
        for name, seconds in self.seconds.items():
            label = f"{name} (NEURON's)" if name in self.reasons else group_of.get(name, name)
            parts[label] = parts.get(label, 0) + seconds
        parts["the cable, events, recording and the script"] = max(
            self.step_seconds - sum(parts.values()), 0
        )
        ranked = sorted(parts.items(), key=lambda part: -part[1])
        return [(self._share(seconds), label) for label, seconds in ranked]

    def _summary(self) -> list[str]:
        lines = []
        if self.children:
            lines.append(f"includes {self.children} child process{'es' * (self.children > 1)}")
        if self._has_model():
            lines += self._model_summary()
        if self.note:
            lines.append(
                f"{'note' if self._has_model() else 'mechfuse has no effect'}: {self.note}"
            )
        elif not self._has_model():
            lines.append("nothing is accelerated yet: no finitialize has met a mechanism")
        lines += [
            f"exclude names {name!r}, but NEURON has no such mechanism or ion"
            for name in self.unknown_names
        ]
        return lines

    def _model_summary(self) -> list[str]:
        lines = [f"accelerated: {', '.join(self.accelerated) or 'nothing'}"]
        lines += [f"fused: {' + '.join(group)}" for group in self.groups]
        electrodes = [name for name, reason in self.reasons.items() if _ELECTRODE in reason]
        if electrodes:
            lines.append(f"electrodes, which NEURON always runs itself: {', '.join(electrodes)}")
        sharing: dict[str, list[str]] = {}
        for name, reason in self.reasons.items():
            if name not in electrodes:
                sharing.setdefault(reason, []).append(name)
        lines += [f"left to NEURON: {', '.join(names)}: {why}" for why, names in sharing.items()]
        if self.solver:
            lines.append(f"the solver: {self.solver}")
        if self.costliest and self.step_seconds > 0:
            share = self._share(self.seconds[self.costliest])
            lines.append(f"of NEURON's mechanisms, {self.costliest} costs most: {share} of a step")
        return lines + _report.guard_lines(self.guard_failures)

    def __str__(self) -> str:
        lines = self._summary()
        if shares := self._shares():
            lines.append(f"a step takes {1e6 * self.step_seconds:.1f} us:")
            lines += [f"{share:>7}  {label}" for share, label in shares]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        summary = "".join(f"<p>{_html.text(line)}</p>" for line in self._summary())
        heading = f"of a step's {1e6 * self.step_seconds:.1f} us"
        return summary + _html.table((heading, "goes to"), self._shares())


def of_host(host: _core.NeuronHost, unknown_names: tuple[str, ...]) -> Report:
    outcomes, groups, step_seconds, solver, guard_failures = host.report()
    return Report(
        accelerated=tuple(name for name, is_ion, why, _ in outcomes if not why and not is_ion),
        reasons={name: why for name, _, why, _ in outcomes if why},
        groups=tuple(map(tuple, groups)),
        solver=solver,
        step_seconds=step_seconds,
        seconds={name: seconds for name, _, _, seconds in outcomes if seconds > 0},
        unknown_names=unknown_names,
        guard_failures=guard_failures,
    )


def awaits_finitialize(report: Report) -> bool:
    """Whether the model has been changed since the host last saw it."""
    return any(reason.startswith(_CHANGED) for reason in report.reasons.values())


def merged(own: Report, others: Sequence[Report], children: int) -> Report:
    """All that any of the reports says, with the times of the first that has some."""
    if not others:
        return own
    timed = next((report for report in (own, *others) if report.step_seconds > 0), own)
    reports = (timed, own, *others)
    accelerated = _distinct(name for report in reports for name in report.accelerated)
    reasons: dict[str, str] = {}
    for report in reports:
        for name, reason in report.reasons.items():
            reasons.setdefault(name, f"in some runs, {reason}" if name in accelerated else reason)
    unknown = [report.unknown_names for report in reports if report._has_model()] or [()]
    return Report(
        accelerated=accelerated,
        reasons=reasons,
        groups=_distinct(group for report in reports for group in report.groups),
        solver=next((report.solver for report in reports if report.solver), ""),
        step_seconds=timed.step_seconds,
        seconds=timed.seconds,
        note="; ".join(
            _distinct(
                f"in some runs, {report.note}" if accelerated or reasons else report.note
                for report in reports
                if report.note
            )
        ),
        unknown_names=tuple(name for name in unknown[0] if all(name in one for one in unknown)),
        children=children,
        guard_failures=dict(
            sum((Counter(one.guard_failures) for one in (own, *others)), Counter[str]())
        ),
    )


def _distinct(values: Iterable[_T]) -> tuple[_T, ...]:
    return tuple(dict.fromkeys(values))
