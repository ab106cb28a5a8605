"""Reads a tree of NEURON's into a `Cell`, and refuses what a Population would not reproduce.

It avoids `h.MechanismStandard`, which makes an instance and so changes the model's structure.
"""

import collections
import dataclasses
import operator
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from mechfuse import _checks
from mechfuse._cell import Cell, Indices, Reals, Source, identity, is_neuron, not_found, parse
from mechfuse._errors import Error, InputError, UnsupportedError
from mechfuse._neuron import installation
from mechfuse._neuron.internals import Internals, target
from mechfuse._neuron.tree import Tree

_FEATURES = ("NetCon", "Vector.play", "LinearMechanism", "rxd", "ParallelContext", "secondorder")
_COMMENT = re.compile(
    r"\bCOMMENT\b.*?\bENDCOMMENT\b|\bVERBATIM\b.*?\bENDVERBATIM\b|(?:\bTITLE\b|[:?])[^\n]*",
    re.DOTALL,
)
_WORD = re.compile(r"[A-Za-z]\w*", re.ASCII)
# mechfuse loads files with these, but their numbers depend on more than the tree.
_OUTSIDE = {
    r"\b(?:BBCORE)?POINTER\s+(\w+)": "has the POINTER '{}', and a Cell does not hold its target",
    r"\b(scop_random|normrand|exprand|poisrand|set_seed)\s*\(": (
        "calls '{}', which uses NEURON's own sequence of random numbers"
    ),
}
# What `h.name_declared` gives for a number, or for a mechanism's array of them.
_NUMBERS = 5
# The bits of `h.ion_style`, in the order of a Cell's.
_CINIT, _EINIT, _EADVANCE = 4, 32, 64


@dataclasses.dataclass
class _Instances:
    """All of one mechanism or ion in the tree."""

    nodes: list[int] = dataclasses.field(default_factory=list)
    owners: list[Any] = dataclasses.field(default_factory=list)
    """What has the variables as attributes: a segment, or a point process."""
    is_point: bool = False


def read_cell(section: Any, ignore: list[str]) -> Cell:
    if not is_neuron(section, "Section"):
        raise _checks.wrong_type("section", "a NEURON section, such as cell.soma[0]", section)
    try:
        section.name()
    except ReferenceError:
        raise InputError("section has been deleted in NEURON") from None
    import neuron  # type: ignore[import-untyped,import-not-found,unused-ignore]

    installation.check_release(neuron)
    return _Reader(neuron, section, ignore).cell()


class _Reader:
    def __init__(self, neuron: Any, section: Any, ignore: list[str]) -> None:
        self._h = neuron.h
        self._internals = Internals(neuron)
        self._kinds, ion_names = _loaded(self._h)
        known = [*_FEATURES, *(name for name in self._kinds if name not in ion_names)]
        for name in ignore:
            if name not in known:
                raise not_found(f"cannot ignore '{name}', which is no mechanism", name, known)
        self._ignored = set(ignore)
        self._section = section
        self._tree = Tree(section)
        self._membrane = [node for span in self._tree.spans.values() for node in span.membrane]
        found = self._find_instances()
        self._ions = {name: one for name, one in found.items() if name in ion_names}
        self._mechanisms = {name: one for name, one in found.items() if name not in ion_names}
        self._sources = {
            name: source
            for name in self._mechanisms
            if (source := self._internals.source(self._kinds[name]))
        }

    def cell(self) -> Cell:
        self._refuse()
        h, tree = self._h, self._tree
        # This goes first, as it brings the diameters up to date with the 3-D points.
        area = np.full(len(tree.segments), 100.0)
        area[self._membrane] = [tree.segments[node].area() for node in self._membrane]
        ri = np.array([segment.ri() for segment in tree.segments])
        branches = np.ones(len(area))
        for section, span in tree.spans.items():
            branches[span.membrane[-span.near_end]] = section.rallbranch
        root = tree.spans[tree.sections[0]]
        ri[root.node_at(root.near_end)] = np.inf
        return Cell(
            celsius=h.celsius,
            dt=h.dt,
            v_init=h.v_init if h.name_declared("v_init") == _NUMBERS else -65.0,
            _spans={tree.names[section]: span for section, span in tree.spans.items()},
            _lists=tree.lists(h, self._internals),
            _sources=self._sources,
            _centre=tree.spans[self._section].node_at(0.5),
            _area=area,
            _ri=ri,
            _branches=branches,
            _places={name: _indices(one.nodes) for name, one in self._mechanisms.items()},
            _values=dict(self._values()),
            _globals={name: reference[0] for name, reference in self._globals()} | self._valences(),
            _ion_styles={name.removesuffix("_ion"): self._styles(name) for name in self._ions},
            _without_tables=frozenset(
                name for name in self._mechanisms if not getattr(h, f"usetable_{name}", 1)
            ),
            _live_sections={identity(section): name for section, name in tree.names.items()},
            _live_points={
                identity(point): (name, number)
                for name, one in self._mechanisms.items()
                if one.is_point
                for number, point in enumerate(one.owners)
            },
        )

    def _find_instances(self) -> dict[str, _Instances]:
        """In the order of loading, and without what is ignored."""
        segments = self._tree.segments
        found: dict[str, _Instances] = collections.defaultdict(_Instances)
        for span in self._tree.spans.values():
            # All segments of a section have the same density mechanisms and ions.
            for mechanism in segments[span.membrane.start]:
                one = found[mechanism.name()]
                one.nodes += span.membrane
                one.owners += segments[span.membrane.start : span.membrane.stop]
        for node, segment in enumerate(segments):
            for point in sorted(segment.point_processes(), key=_birth):
                one = found[point.hname().partition("[")[0]]
                one.nodes.append(node)
                one.owners.append(point)
                one.is_point = True
        kept = sorted(found.keys() - self._ignored, key=self._kinds.__getitem__)
        return {name: found[name] for name in kept}

    def _values(self) -> Iterator[tuple[str, tuple[Indices, Reals]]]:
        segments = self._tree.segments
        membrane = [segments[node] for node in self._membrane]
        for name in ("cm", "diam"):
            yield name, (_indices(self._membrane), _column(membrane, name))
        yield "Ra", (_indices(range(len(segments))), _column(segments, "sec.Ra"))
        for name, one in self._ions.items():
            ion = name.removesuffix("_ion")
            for variable in (f"e{ion}", f"{ion}i", f"{ion}o"):
                yield variable, (_indices(one.nodes), _column(one.owners, variable))
        for name, one in self._mechanisms.items():
            nodes = _indices(one.nodes)
            for variable, attribute, length in self._range_variables(name):
                if length is None:
                    yield f"{name}.{variable}", (nodes, _column(one.owners, attribute))
                    continue
                arrays = [getattr(owner, attribute) for owner in one.owners]
                for k in range(length):
                    values = np.array([array[k] for array in arrays], np.float64)
                    yield f"{name}.{variable}[{k}]", (nodes, values)

    def _range_variables(self, name: str) -> Iterator[tuple[str, str, int | None]]:
        """Each one's name in the file, its attribute, and its length if it is an array."""
        one = self._mechanisms[name]
        owner = one.owners[0]
        if one.is_point:
            shown = {"del", *dir(owner)} - set(dir(type(owner)))
            attributes = {word: word for word in _words(self._sources[name]) if word in shown}
        else:
            suffixed = (variable.name() for variable in getattr(owner, name))
            attributes = {whole.removesuffix(f"_{name}"): whole for whole in suffixed}
        for variable, attribute in attributes.items():
            value = getattr(owner, attribute, None)
            if isinstance(value, float):
                yield variable, attribute, None
                continue
            try:
                length = len(value)  # type: ignore[arg-type]
            except TypeError:  # A FUNCTION or a PROCEDURE.
                continue
            yield variable, attribute, length

    def _globals(self) -> Iterator[tuple[str, Any]]:
        """Our name for each, and NEURON's reference to it."""
        h = self._h
        for name in self._ions:
            for variable in (name.removesuffix("_ion") + side for side in ("i0", "o0")):
                yield variable, getattr(h, f"_ref_{variable}_{name}")
        for name, source in self._sources.items():
            for word in _words(source):
                whole = f"{word}_{name}"
                if word == "usetable" or not self._internals.is_built_in(whole):
                    continue
                if h.name_declared(whole) != _NUMBERS:
                    continue
                if isinstance(getattr(h, whole), float):
                    yield f"{name}.{word}", getattr(h, f"_ref_{whole}")
                else:
                    for k in range(len(getattr(h, whole))):
                        yield f"{name}.{word}[{k}]", getattr(h, f"_ref_{whole}")[k]

    def _valences(self) -> dict[str, float]:
        return {
            f"{name.removesuffix('_ion')}_valence": self._h.ion_charge(name) for name in self._ions
        }

    def _styles(self, name: str) -> Indices:
        """They can differ within a section, as a point process changes only its own segment's."""
        one = self._ions[name]
        theirs = _indices(self._internals.ion_style(self._kinds[name], at) for at in one.owners)
        styles = np.full(len(self._tree.segments), -1, np.int64)
        styles[one.nodes] = sum(
            (theirs & bit != 0) << k for k, bit in enumerate((_CINIT, _EINIT, _EADVANCE))
        )
        return styles

    def _refuse(self) -> None:
        reasons = [
            (name, f"{name}, at {self._tree.site(one.nodes[0])}, {objection}")
            for name, one in self._mechanisms.items()
            for objection in self._objections(name)
        ]
        reasons += [
            reason for reason in self._outside_influences() if reason[0] not in self._ignored
        ]
        if reasons:
            lines = ["- " + why.strip().replace("\n", "\n    ") for _, why in reasons]
            names = list(dict.fromkeys([*sorted(self._ignored), *(name for name, _ in reasons)]))
            raise UnsupportedError(
                "\n".join(
                    [
                        f"a Population would not reproduce the tree of {self._section.name()}:",
                        *lines,
                        f"Change the model, or leave these out on purpose with ignore={names}. "
                        "Or keep it in NEURON, and call mf.neuron.accelerate().",
                    ]
                )
            )

    def _objections(self, name: str) -> Iterator[str]:
        if name not in self._sources:
            is_field = name == "extracellular"
            yield "adds layers outside the membrane" if is_field else "has no NMODL text"
            return
        code = _COMMENT.sub(" ", self._sources[name].text)
        for pattern, objection in _OUTSIDE.items():
            if match := re.search(pattern, code):
                yield objection.format(match[1])
        for table in re.findall(r"\bFUNCTION_TABLE\s+(\w+)", code):
            if len(re.findall(rf"\b{table}\s*\(", code)) > 1:
                yield f"calls the FUNCTION_TABLE '{table}', whose values NEURON does not show"
        try:
            mechanism = parse(self._sources[name])
        except Error as error:
            yield f"is refused:\n{error}"
            return
        if mechanism.kind == "point" and mechanism.ions:
            for node in sorted(set(self._mechanisms[name].nodes) - set(self._membrane))[:1]:
                yield f"uses an ion at {self._tree.site(node)}, which has no membrane"

    def _outside_influences(self) -> Iterator[tuple[str, str]]:
        """What acts on the tree but is no part of it, each with its name for `ignore`."""
        h = self._h
        points = {
            point.hname()
            for one in self._mechanisms.values()
            if one.is_point
            for point in one.owners
        }
        if points and "NetCon" not in self._ignored:
            targets = (link.syn() for link in h.List("NetCon"))
            hit = [point for point in targets if point is not None and point.hname() in points]
            if hit:
                yield (
                    "NetCon",
                    (
                        f"a NetCon targets {hit[0].hname()} ({len(hit)} in all); "
                        "send events with Population.connect instead"
                    ),
                )
        if played := set(self._internals.played()):
            for what in self._played_into(played):
                yield (
                    "Vector.play",
                    (
                        f"Vector.play changes {what}; "
                        "inject a waveform with Population.play_current instead"
                    ),
                )
                break
        if h.List("LinearMechanism").count():
            yield "LinearMechanism", "a LinearMechanism exists, and may act on this tree"
        if species := self._rxd_species():
            yield "rxd", f"rxd has species on these sections: {', '.join(species)}"
        if self._internals.has_transfers():
            yield (
                "ParallelContext",
                ("ParallelContext has transfers or a split cell, and may act on this tree"),
            )
        if h.secondorder:
            yield (
                "secondorder",
                (
                    f"secondorder is {h.secondorder:g}, and a Population steps by backward Euler; "
                    "set h.secondorder = 0"
                ),
            )

    def _played_into(self, played: set[int]) -> Iterator[str]:
        references = [("celsius", self._h._ref_celsius), ("dt", self._h._ref_dt), *self._globals()]
        yield from (name for name, reference in references if target(reference) in played)
        segments = self._tree.segments
        membrane = _Instances(self._membrane, [segments[node] for node in self._membrane])
        # Any one variable identifies an instance.
        probes: list[tuple[str, str, int | None, _Instances]]
        probes = [("v", "v", None, _Instances(list(range(len(segments))), segments))]
        probes += [(name, name, None, membrane) for name in ("cm", "diam")]
        probes += [
            (name, f"e{name.removesuffix('_ion')}", None, one) for name, one in self._ions.items()
        ]
        for name in self._sources:
            for _, attribute, length in self._range_variables(name):
                probes.append((name, attribute, length, self._mechanisms[name]))
                break
        for name, attribute, length, one in probes:
            for node, owner in zip(one.nodes, one.owners, strict=True):
                reference = getattr(owner, f"_ref_{attribute}")
                if target(reference if length is None else reference[0]) in played:
                    yield f"{name} at {self._tree.site(node)}"
        if 0 in played:
            yield "what its statement sets, which may be in this tree"

    def _rxd_species(self) -> list[str]:
        alive = (
            one() for one in getattr(sys.modules.get("neuron.rxd.species"), "_all_species", ())
        )
        return [
            str(species.name or "one without a name")
            for species in alive
            if species is not None
            and (
                species._extracellular_regions
                or any(
                    one in self._tree.names for region in species._regions for one in region.secs
                )
            )
        ]


def _loaded(h: Any) -> tuple[dict[str, int], set[str]]:
    """The type number of each mechanism and ion, and the names of the ions."""
    kinds, ions, name = {}, set(), h.ref("")
    for is_point in (0, 1):
        types = h.MechanismType(is_point)
        for index in range(int(types.count())):
            types.select(index)
            types.selected(name)
            kinds[name[0]] = int(types.internal_type())
            if not is_point and types.is_ion():
                ions.add(name[0])
    return kinds, ions


def _words(source: Source) -> Iterable[str]:
    return dict.fromkeys(_WORD.findall(_COMMENT.sub(" ", source.text)))


def _birth(point: Any) -> int:
    """NEURON numbers the objects of each class as they are made: IClamp[3]."""
    return int(point.hname().partition("[")[2][:-1])


def _indices(values: Iterable[int]) -> Indices:
    return np.fromiter(values, np.int64)


def _column(owners: list[Any], attribute: str) -> Reals:
    return np.fromiter(map(operator.attrgetter(attribute), owners), np.float64, len(owners))
