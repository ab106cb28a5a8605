"""What mechfuse has taken over from NEURON, what it has not, and where the time goes."""

import dataclasses
from collections.abc import Mapping

from mechfuse import _core, _html


@dataclasses.dataclass(frozen=True)
class Report:
    """What runs where, for the model as it was last initialised or stepped."""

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
    """Why mechfuse has no effect at all; empty if it has."""

    @property
    def costliest(self) -> str | None:
        """Of the mechanisms that stay NEURON's, the one that takes the most time."""
        timed = [name for name in self.reasons if self.seconds.get(name, 0) > 0]
        return max(timed, key=self.seconds.__getitem__, default=None)

    def _shares(self) -> list[tuple[str, str]]:
        """Each part of a step with its share, the largest first."""
        if self.step_seconds <= 0:
            return []
        group_of = {name: ", ".join(group) for group in self.groups for name in group}
        parts: dict[str, float] = {}
        for name, seconds in self.seconds.items():
            label = f"{name} (NEURON's)" if name in self.reasons else group_of.get(name, name)
            parts[label] = parts.get(label, 0) + seconds
        parts["the cable, events, recording and the script"] = max(
            self.step_seconds - sum(parts.values()), 0
        )
        ranked = sorted(parts.items(), key=lambda part: -part[1])
        return [(f"{100 * seconds / self.step_seconds:.0f} %", label) for label, seconds in ranked]

    def _summary(self) -> list[str]:
        if self.note:
            return [f"mechfuse has no effect: {self.note}"]
        if not self.accelerated and not self.reasons:
            return ["no model with mechanisms has been initialised"]
        lines = [f"accelerated: {', '.join(self.accelerated) or 'nothing'}"]
        lines += [f"fused: {', '.join(group)}" for group in self.groups]
        lines += [f"{name} stays NEURON's: {reason}" for name, reason in self.reasons.items()]
        if self.solver:
            lines.append(f"the solver stays NEURON's: {self.solver}")
        if self.costliest:
            lines.append(f"of the mechanisms that stay NEURON's, {self.costliest} costs most")
        return lines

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


def of_host(host: _core.NeuronHost) -> Report:
    outcomes, groups, step_seconds, solver = host.report()
    return Report(
        accelerated=tuple(name for name, is_ion, _, why, _ in outcomes if not why and not is_ion),
        reasons={name: why for name, _, _, why, _ in outcomes if why},
        groups=tuple(map(tuple, groups)),
        solver=solver,
        step_seconds=step_seconds,
        seconds={name: seconds for name, *_, seconds in outcomes if seconds > 0},
    )
