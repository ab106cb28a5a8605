"""One branched cell as plain data: its tree of nodes, their values, and the names of its places.

The nodes are NEURON's: every segment, the far end of every section, and the near end of the root
section. They are numbered section by section, and within a section by rising x. A section's near
end belongs to its parent, so a node's parent may have a higher number than the node itself.
"""

import dataclasses
import difflib
import functools
import itertools
import re
import sys
import types
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mechfuse import _checks, _core
from mechfuse._errors import InputError, NotFoundError, UnsupportedError
from mechfuse._mechanism import Mechanism, wrap

Indices = NDArray[np.int64]
Reals = NDArray[np.float64]

_FORMAT = "cell 1"
_SITE = re.compile(r"(.+)\(\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*\)")


class Site(NamedTuple):
    """A place on a cell: a section's name, and a position from 0 to 1 along it."""

    section: str
    x: float

    def __repr__(self) -> str:
        return f"{self.section}({self.x:g})"


class Source(NamedTuple):
    """A mechanism's NMODL text, and the name of its file."""

    file: str
    text: str


class Span(NamedTuple):
    """The nodes that a section owns."""

    first: int
    segments: int
    near_end: int
    """The x, 0 or 1, by which it joins its parent."""
    joint: int
    """The parent's node there, or -1 for the root section, which owns both its ends."""

    @property
    def nodes(self) -> range:
        return range(self.first, self.first + self.segments + (2 if self.joint < 0 else 1))

    @property
    def membrane(self) -> range:
        """The nodes of its segments."""
        start = self.first + (self.joint < 0 or self.near_end == 1)
        return range(start, start + self.segments)

    def node_at(self, x: float) -> int:
        if x == self.near_end and self.joint >= 0:
            return self.joint
        if x in (0, 1):
            return self.nodes[-int(x)]
        return self.membrane[min(int(x * self.segments), self.segments - 1)]

    def position(self, node: int) -> float:
        return min(max((node - self.membrane.start + 0.5) / self.segments, 0.0), 1.0)


@functools.lru_cache(maxsize=256)
def parse(source: Source) -> Mechanism:
    """Issues no warnings: NEURON has compiled this text, and its user has named no file."""
    return wrap(_core.parse_mechanism(source.text, source.file, "neuron"))


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Cell:
    """A tree of sections with its mechanisms and values. Get one from `Cell.from_neuron`.

    It never changes. It pickles, and then runs where NEURON is not installed.
    """

    celsius: float
    dt: float
    v_init: float
    _spans: Mapping[str, Span]
    _lists: Mapping[str, tuple[str, ...]]
    _sources: Mapping[str, Source]
    _centre: int
    _area: Reals
    """In um2. It is 100 at a node without membrane, so that mA/cm2 there mean nA."""
    _ri: Reals
    """In MOhm, from each node to its parent."""
    _branches: Reals
    """How many times each node's axial current counts in its parent."""
    _places: Mapping[str, Indices]
    """The node of each instance of each mechanism."""
    _values: Mapping[str, tuple[Indices, Reals]]
    """The nodes that have each variable, and its values there."""
    _globals: Mapping[str, float]
    _ion_styles: Mapping[str, Indices]
    """For each node: 1 = cinit, 2 = einit and 4 = eadvance, or -1 if it lacks the ion."""
    _without_tables: frozenset[str]
    # These two know NEURON's objects by `identity`, so a Cell keeps none of them alive.
    _live_sections: Mapping[tuple[int, str], str]
    _live_points: Mapping[tuple[int, str], tuple[str, int]]

    def __post_init__(self) -> None:
        arrays = [self._area, self._ri, self._branches, *self._places.values()]
        for array in itertools.chain(arrays, self._ion_styles.values(), *self._values.values()):
            array.flags.writeable = False

    @staticmethod
    def from_neuron(section: Any, *, ignore: str | Iterable[str] = ()) -> "Cell":
        """Reads the whole tree of a NEURON section, as NEURON holds it now, and changes nothing.

        Raises UnsupportedError with all that a Population would not reproduce.

        Args:
            section: Any section of the tree. Its middle becomes the default site.
            ignore: What to leave out on purpose: mechanisms by name, and "extracellular",
                "NetCon", "Vector.play", "LinearMechanism", "rxd", "ParallelContext" or
                "secondorder".
        """
        from mechfuse._neuron.reader import read_cell

        return read_cell(section, _checks.names("ignore", ignore))

    @functools.cached_property
    def sections(self) -> tuple[str, ...]:
        """Their names, each after its parent's."""
        return tuple(self._spans)

    @property
    def section_lists(self) -> Mapping[str, tuple[str, ...]]:
        """The sections in "all", in each array of sections, and in each list of the cell's own."""
        return types.MappingProxyType(self._lists)

    @functools.cached_property
    def sites(self) -> tuple[Site, ...]:
        """The middle of each segment, and each end of a section that is not its parent's."""
        return tuple(
            Site(name, span.position(node))
            for name, span in self._spans.items()
            for node in span.nodes
        )

    @functools.cached_property
    def mechanisms(self) -> Mapping[str, Mechanism]:
        """In NEURON's order of loading."""
        return types.MappingProxyType({name: parse(one) for name, one in self._sources.items()})

    def __repr__(self) -> str:
        return (
            f"<mechfuse.Cell: {_count(len(self._spans), 'section')}, "
            f"{_count(int(self._has_membrane.sum()), 'segment')}, "
            f"with {', '.join(self._sources) or 'no mechanisms'}>"
        )

    @functools.cached_property
    def _parent(self) -> Indices:
        parent = np.empty(len(self._area), np.int64)
        for span in self._spans.values():
            outwards = list(span.nodes[:: -1 if span.near_end else 1])
            parent[outwards] = [span.joint, *outwards[:-1]]
        parent.flags.writeable = False
        return parent

    @functools.cached_property
    def _has_membrane(self) -> NDArray[np.bool_]:
        has = np.zeros(len(self._area), np.bool_)
        has[[node for span in self._spans.values() for node in span.membrane]] = True
        has.flags.writeable = False
        return has

    def _node_at(self, at: object) -> int:
        """Of a site in any spelling. A section stands for its middle."""
        if isinstance(at, str) and at not in self._spans and (match := _SITE.fullmatch(at)):
            at = match[1], float(match[2])
        elif is_neuron(at, "Segment"):
            at = at.sec, at.x  # type: ignore[attr-defined]
        elif isinstance(at, str) or is_neuron(at, "Section"):
            at = at, 0.5
        if not isinstance(at, tuple | list) or len(at) != 2:
            raise _checks.wrong_type("a site", "like 'soma(0.5)', ('soma', 0.5) or a segment", at)
        name = self._section_name(at[0])
        x = _checks.real("a site's x", at[1])
        if not 0 <= x <= 1:
            raise InputError(f"x must be from 0 to 1, and is {x:g} in {Site(name, x)}")
        return self._spans[name].node_at(x)

    def _nodes_in(self, where: object) -> Indices:
        """Those that the sections own, and the one node of each site."""
        found: set[int] = set()
        self._collect(where, found)
        return np.array(sorted(found), np.int64)

    def _collect(self, where: object, found: set[int]) -> None:
        if isinstance(where, str) and where in self._lists:
            for name in self._lists[where]:
                found.update(self._spans[name].nodes)
        elif isinstance(where, str) and where not in self._spans and not _SITE.fullmatch(where):
            raise not_found(
                f"the cell has no section or list of sections '{where}'",
                where,
                [*self._lists, *self._spans],
            )
        elif is_neuron(where, "Section") or (isinstance(where, str) and where in self._spans):
            found.update(self._spans[self._section_name(where)].nodes)
        elif isinstance(where, str) or is_neuron(where, "Segment") or is_pair(where):
            found.add(self._node_at(where))
        else:
            try:
                parts = iter(where)  # type: ignore[call-overload]
            except TypeError:
                raise _checks.wrong_type(
                    "where", "a section, a site, or a list of those or its name", where
                ) from None
            for part in parts:
                self._collect(part, found)

    def _section_name(self, section: Any) -> str:
        if is_neuron(section, "Section"):
            if identity(section) in self._live_sections:
                return self._live_sections[identity(section)]
            if self._live_sections:
                raise NotFoundError(
                    f"{section.name()} is not in the tree that this Cell was read from; "
                    "name one of the Cell's `sections`"
                )
            section = section.name() if section.name() in self._spans else short_name(section)
        name = _checks.instance("a section's name", section, str)
        if name in self._spans:
            return name
        members = self._lists.get(name, ())
        if len(members) == 1:
            return members[0]
        if members:
            raise InputError(
                f"'{name}' has {len(members)} sections; name one, such as '{members[0]}'"
            )
        raise not_found(f"the cell has no section '{name}'", name, self._spans)

    def _instance_of(self, point_process: Any) -> tuple[str, int]:
        """The mechanism's name, and the number of this instance of it."""
        if not hasattr(point_process, "get_segment"):
            raise _checks.wrong_type("a point process", "one of NEURON's", point_process)
        found = self._live_points.get(identity(point_process))
        if found is None or not point_process.has_loc():
            raise NotFoundError(
                f"{point_process.hname()} was not read into this Cell; "
                "a Cell knows those that its tree had at from_neuron, and only in that process"
            )
        return found

    def _difference_from(self, other: "Cell") -> str:
        """The first difference in shape, or "". Geometry and values are no part of the shape."""
        if difference := _difference_in("section", self._spans, other._spans):
            return difference
        for (name, ours), theirs in zip(self._spans.items(), other._spans.values(), strict=True):
            if ours.segments != theirs.segments:
                return f"{name} has nseg {ours.segments} in one and {theirs.segments} in the other"
            if ours != theirs:
                return f"{name} joins its parent at another place, or by its other end"
        if difference := _difference_in("mechanism", self._sources, other._sources):
            return difference
        for name, source in self._sources.items():
            if source.text != other._sources[name].text:
                return f"the NMODL text of {name} differs"
            counts = [
                np.bincount(cell._places[name], minlength=len(self._area)) for cell in (self, other)
            ]
            for node in np.flatnonzero(counts[0] != counts[1]):
                return (
                    f"{self.sites[node]} has {_count(counts[0][node], 'instance')} of {name} "
                    f"in one and {counts[1][node]} in the other"
                )
        if difference := _difference_in("ion", sorted(self._ion_styles), sorted(other._ion_styles)):
            return difference
        for ion, styles in self._ion_styles.items():
            for node in np.flatnonzero(styles != other._ion_styles[ion]):
                return f"the ion {ion} has another ion_style, or is absent, at {self.sites[node]}"
        for name in sorted(self._without_tables ^ other._without_tables):
            return f"usetable_{name} is 0 in only one of them"
        return ""

    def __copy__(self) -> "Cell":
        return self

    def __deepcopy__(self, memo: object) -> "Cell":
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Only Python's own types, so that no release of NumPy or of ours is needed to read it."""
        return {
            "format": _FORMAT,
            "celsius": self.celsius,
            "dt": self.dt,
            "v_init": self.v_init,
            "sections": {name: tuple(span) for name, span in self._spans.items()},
            "section_lists": dict(self._lists),
            "mechanisms": {name: tuple(source) for name, source in self._sources.items()},
            "centre": self._centre,
            "area": self._area.tolist(),
            "ri": self._ri.tolist(),
            "branches": self._branches.tolist(),
            "places": {name: nodes.tolist() for name, nodes in self._places.items()},
            "values": {
                name: (nodes.tolist(), values.tolist())
                for name, (nodes, values) in self._values.items()
            },
            "globals": dict(self._globals),
            "ion_styles": {ion: styles.tolist() for ion, styles in self._ion_styles.items()},
            "without_tables": sorted(self._without_tables),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.get("format") != _FORMAT:
            raise UnsupportedError(
                f"this Cell is stored as {state.get('format')!r}, and mechfuse {_core.version} "
                f"reads {_FORMAT!r}; upgrade mechfuse"
            )
        cell = Cell(
            celsius=state["celsius"],
            dt=state["dt"],
            v_init=state["v_init"],
            _spans={name: Span(*span) for name, span in state["sections"].items()},
            _lists=state["section_lists"],
            _sources={name: Source(*source) for name, source in state["mechanisms"].items()},
            _centre=state["centre"],
            _area=np.array(state["area"], np.float64),
            _ri=np.array(state["ri"], np.float64),
            _branches=np.array(state["branches"], np.float64),
            _places={name: np.array(nodes, np.int64) for name, nodes in state["places"].items()},
            _values={
                name: (np.array(nodes, np.int64), np.array(values, np.float64))
                for name, (nodes, values) in state["values"].items()
            },
            _globals=state["globals"],
            _ion_styles={ion: np.array(at, np.int64) for ion, at in state["ion_styles"].items()},
            _without_tables=frozenset(state["without_tables"]),
            _live_sections={},
            _live_points={},
        )
        vars(self).update(vars(cell))


def is_neuron(value: object, kind: str) -> bool:
    """Whether it is NEURON's "Section" or "Segment". This does not import NEURON."""
    return isinstance(value, getattr(sys.modules.get("nrn"), kind, ()))


def identity(thing: Any) -> tuple[int, str]:
    """The address and the name of a section or a point process."""
    return hash(thing) if is_neuron(thing, "Section") else thing.hocobjptr(), thing.hname()


def short_name(section: Any) -> str:
    """A NEURON section's name without that of the cell that owns it."""
    name: str = section.name()
    owner = section.cell()
    if owner is None:
        return name
    prefix = f"{owner}."
    return name.removeprefix(prefix) if name.startswith(prefix) else name.rpartition(".")[2]


def not_found(message: str, name: str, known: Iterable[str]) -> NotFoundError:
    names = list(dict.fromkeys(known))
    if close := difflib.get_close_matches(name, names, n=1):
        return NotFoundError(f"{message}; did you mean '{close[0]}'?")
    return NotFoundError(f"{message}; there are {', '.join(names[:8])}{', ...' * (len(names) > 8)}")


def is_pair(value: object) -> bool:
    """Whether it is a site like ("soma", 0.5), and not a list of two places."""
    return (
        isinstance(value, tuple | list)
        and len(value) == 2
        and (isinstance(value[0], str) or is_neuron(value[0], "Section"))
        and isinstance(value[1], int | float | np.number)
    )


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * int(number != 1)}"


def _difference_in(noun: str, ours: Iterable[str], theirs: Iterable[str]) -> str:
    ours, theirs = list(ours), list(theirs)
    for name in sorted(set(ours) ^ set(theirs)):
        return f"only one of them has the {noun} {name}"
    for one, other in zip(ours, theirs, strict=True):
        if one != other:
            return f"the {noun}s {one} and {other} come in another order"
    return ""
