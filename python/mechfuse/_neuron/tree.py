"""Numbers the nodes of a NEURON tree, and names its sections and their lists."""

import collections
import itertools
import re
from collections.abc import Iterator
from typing import Any

from mechfuse._cell import Site, Span, is_neuron, short_name
from mechfuse._neuron.internals import Internals

# NEURON names a section by an address if it, or its Python cell, has no name of its own.
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")
_ELEMENT = re.compile(r"(.+?)(?:\[\d+\])+")


class Tree:
    def __init__(self, section: Any) -> None:
        self.sections: list[Any] = section.wholetree()
        self.names = dict(zip(self.sections, _distinct_names(self.sections), strict=True))
        self.spans: dict[Any, Span] = {}
        # NEURON's segment at each node.
        self.segments: list[Any] = []
        for one in self.sections:  # A parent comes before its children.
            joint = one.parentseg()
            span = self.spans[one] = Span(
                len(self.segments),
                one.nseg,
                int(one.orientation()),
                -1 if joint is None else self.spans[joint.sec].node_at(joint.x),
            )
            self.segments += [one(span.position(node)) for node in span.nodes]

    def site(self, node: int) -> Site:
        segment = self.segments[node]
        return Site(self.names[segment.sec], segment.x)

    def lists(self, h: Any, internals: Internals) -> dict[str, tuple[str, ...]]:
        """A cell's own list goes before an array of the same name. "all" is the whole tree."""
        arrays = collections.defaultdict(list)
        for name in sorted(self.names.values(), key=_in_natural_order):
            if match := _ELEMENT.fullmatch(name):
                arrays[match[1]].append(name)
        owned: dict[str, dict[str, None]] = {}
        owners = (section.cell() for section in self.sections)
        # Each call wraps a hoc object anew.
        distinct = {one.hname() if _is_hoc(one) else id(one): one for one in owners}
        for owner in distinct.values():
            for name, members in _lists_of(owner, h, internals):
                inside = (self.names[member] for member in members if member in self.names)
                owned.setdefault(name, {}).update(dict.fromkeys(inside))
        lists = {"all": (), **arrays, **owned} | {"all": self.names.values()}
        return {name: tuple(members) for name, members in lists.items()}


def _distinct_names(sections: list[Any]) -> list[str]:
    """The short name if it is unique, else the full one, else the short one with a number."""
    full = [section.name() for section in sections]
    short = ["section" if _ADDRESS.search(name) else name for name in map(short_name, sections)]
    full_counts, short_counts = collections.Counter(full), collections.Counter(short)
    numbers: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)
    taken = {*full, *short}
    names = []
    for name, whole in zip(short, full, strict=True):
        if short_counts[name] == 1 and whole.endswith(name):
            names.append(name)
        elif (
            full_counts[whole] == 1
            and not _ADDRESS.search(whole)
            and (whole == name or whole not in short_counts)
        ):
            names.append(whole)
        else:
            numbered = (f"{name}[{number}]" for number in numbers[name])
            names.append(next(one for one in numbered if one not in taken))
            taken.add(names[-1])
    return names


def _in_natural_order(name: str) -> list[int]:
    return [int(index) for index in re.findall(r"\[(\d+)\]", name)]


def _is_hoc(value: object) -> bool:
    return hasattr(type(value), "hocobjptr")


def _lists_of(owner: Any, h: Any, internals: Internals) -> Iterator[tuple[str, Any]]:
    """It reads no Python property, as that could run any code."""
    if _is_hoc(owner):
        attributes = {name: getattr(owner, name) for name in internals.object_variables(owner)}
    else:
        attributes = getattr(owner, "__dict__", {})
    for name, value in sorted(attributes.items()):
        if isinstance(value, h.SectionList) or (
            isinstance(value, list | tuple)
            and value
            and all(is_neuron(member, "Section") for member in value)
        ):
            yield name, value
