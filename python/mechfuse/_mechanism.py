"""Loads NMODL files, and lowers them to a graph."""

import dataclasses
import os
import types
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mechfuse import _checks, _core
from mechfuse._errors import InputError, MechanismWarning
from mechfuse._graph import Graph, is_graph_file
from mechfuse._limits import Limits, limit_fields


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Mechanism:
    """An NMODL file that has been parsed and checked. Get one from `load` or `Mechanism.parse`."""

    _handle: _core.Mechanism
    name: str
    file: str
    kind: str
    """Such as "density" or "point"."""
    semantics: str
    """Whose numbers it gives: "neuron" or "arbor"."""
    semantics_reason: str
    parameters: Mapping[str, float]
    """Their default values."""
    states: tuple[str, ...]
    ions: tuple[str, ...]

    @staticmethod
    def parse(
        text: str, file: _checks.PathLike = "text.mod", *, semantics: str = "auto"
    ) -> "Mechanism":
        """Reads NMODL from a string, as `load` reads a file."""
        handle = _core.parse_mechanism(
            _checks.instance("text", text, str),
            _checks.path("file", file),
            _checks.instance("semantics", semantics, str),
        )
        _warn([handle])
        return wrap(handle)

    def derive(self, name: str, ions: Mapping[str, str] | None = None) -> "Mechanism":
        """The same mechanism under another name, with `ions` renamed from key to value."""
        return wrap(
            self._handle.derive(_checks.instance("name", name, str), _checks.renaming("ions", ions))
        )

    def __repr__(self) -> str:
        return f"<mechfuse.Mechanism {self.name}: {self.kind}, {self.semantics} semantics>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._handle.save(),)


Mechanisms = Mechanism | Mapping[str, Mechanism] | Iterable[Mechanism]


def load(
    *paths: _checks.PathLike | Iterable[_checks.PathLike],
    semantics: str = "auto",
    exclude: _checks.PathLike | Iterable[_checks.PathLike] = (),
) -> dict[str, Mechanism]:
    """Loads .mod files, and the .mod files directly in folders, in NEURON's order of loading.

    Raises with the errors of all files; each warning is issued as a `MechanismWarning`. A file
    that is no membrane mechanism, such as a spike generator, is left out with such a warning.

    Args:
        paths: Each is a path, or an iterable of paths.
        semantics: "neuron", "arbor" or "auto", which gives all files Arbor's if one of them was
            written for Arbor, and otherwise NEURON's.
        exclude: Files to pass over, each by its path, its name or its mechanism's name.
    """
    files = mod_paths(paths)
    if not files:
        raise InputError("load needs at least one .mod file or folder")
    if isinstance(exclude, str | bytes) or not isinstance(exclude, Iterable):
        exclude = [exclude]
    handles, left_out = _core.load(
        files,
        _checks.instance("semantics", semantics, str),
        "auto",
        [_checks.path("each entry of exclude", entry) for entry in exclude],
    )
    for diagnostic in left_out:
        warnings.warn(diagnostic["text"], MechanismWarning, stacklevel=2)
    _warn(handles)
    return {mechanism.name: mechanism for mechanism in map(wrap, handles)}


def load_for_arbor(
    paths: Iterable[_checks.PathLike | Iterable[_checks.PathLike]],
    semantics: str,
    exclude: Sequence[str] = (),
) -> list[_core.Mechanism]:
    """As `load`, but a file that both simulators accept gets Arbor's meaning."""
    files = mod_paths(paths)
    handles, _ = _core.load(files, _checks.instance("semantics", semantics, str), "arbor", exclude)
    _warn(handles, stacklevel=4)
    return handles


def mod_paths(arguments: Iterable[_checks.PathLike | Iterable[_checks.PathLike]]) -> list[str]:
    names = _checks.input_paths(arguments)
    for name in filter(is_graph_file, names):
        raise InputError(
            f"{name}: error: this is a graph, and no mechanism; read it with Graph.load, "
            "`mechfuse opt` or `mechfuse tune`"
        )
    return names


def lower(
    mechanisms: Mechanisms,
    *,
    stand_alone: bool = False,
    use_tables: bool = True,
    ion_conductances: bool = False,
    pointers: Mapping[str, str] | None = None,
    limits: Limits | None = None,
) -> Graph:
    """A naive graph of the mechanisms over `n` compartments, with one map for each in each phase.

    Args:
        mechanisms: What `load` returns, a list, or one mechanism.
        stand_alone: If false, the symbol `phase` picks initialisation (0), currents (1) or
            states (2). If true, phase 1 takes `steps` whole steps, voltage update included.
        use_tables: If false, TABLE statements are ignored and functions evaluated exactly.
        ion_conductances: Also sums each ion's dI/dv.
        pointers: Binds POINTERs to variables of the same compartment: {"AMPA.pre": "v"}.
        limits: On lowering them all.
    """
    options = lower_options(use_tables, ion_conductances, pointers, limits)
    return Graph(_core.lower(handles_of(mechanisms), bool(stand_alone), options))


def lower_options(
    use_tables: bool,
    ion_conductances: bool,
    pointers: Mapping[str, str] | None,
    limits: Limits | None = None,
) -> _core.LowerOptions:
    return _core.LowerOptions(
        bool(use_tables),
        bool(ion_conductances),
        _checks.renaming("pointers", pointers),
        limit_fields(limits),
    )


def handles_of(mechanisms: Mechanisms) -> list[_core.Mechanism]:
    if isinstance(mechanisms, Mechanism):
        return [mechanisms._handle]
    if isinstance(mechanisms, Mapping):
        handles = handles_of(list(mechanisms.values()))
        for key, mechanism in mechanisms.items():
            if key != mechanism.name:
                raise InputError(
                    f"'{mechanism.name}' is listed as {key!r}; rename it with derive({key!r})"
                )
        return handles
    if isinstance(mechanisms, str | bytes) or not isinstance(mechanisms, Iterable):
        raise _checks.wrong_type("mechanisms", "what mechfuse.load returns", mechanisms)
    return [_checks.instance("each mechanism", item, Mechanism)._handle for item in mechanisms]


def wrap(handle: _core.Mechanism) -> Mechanism:
    fields = handle.describe()
    fields["parameters"] = types.MappingProxyType(fields["parameters"])
    fields["file"] = os.fsdecode(fields["file"].encode(errors="surrogateescape"))
    return Mechanism(handle, **fields)


def _restore(saved: tuple[Any, ...]) -> Mechanism:
    return wrap(_core.restore_mechanism(saved))


def _warn(handles: Iterable[_core.Mechanism], stacklevel: int = 3) -> None:
    for handle in handles:
        for diagnostic in handle.warnings():
            warnings.warn(diagnostic["text"], MechanismWarning, stacklevel=stacklevel)
