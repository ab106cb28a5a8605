"""Catalogues for Arbor, whose density mechanisms run fused wherever they share CVs.

properties.catalogue = mf.arbor.catalogue("mod/")
"""

import ctypes
import dataclasses
import importlib
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from mechfuse import _catalogue, _checks, _core, _html, _program, _report, _schedule
from mechfuse._errors import InputError, NotFoundError, UnsupportedError

__all__ = ["Report", "catalogue", "report"]

_DEFAULT_PREFIX = "default::"
_ARBOR_PREFIX = "arbor::"
_NOTHING_RAN = "no simulation has taken a step with a mechanism from mechfuse"
_NO_CATALOGUE = (
    "this process has made no catalogue; set properties.catalogue = mf.arbor.catalogue(...)\n"
    "for one from `mechfuse build`, give its file: mf.arbor.report(FILE)"
)
_LIBRARY_UNUSED = (
    "no simulation has taken a step with a mechanism of this library (since the report was last "
    "cleared). If one has run:\n"
    "- assign the loaded catalogue to properties.catalogue before making it\n"
    "- its names must be among the catalogue's keys(); `extend` can give those a prefix"
)
_MAX_NAMES_SHOWN = 30


@dataclasses.dataclass(frozen=True)
class _Offer:
    """What a call of `catalogue` gave to Arbor."""

    from_files: frozenset[str]
    built_ins: frozenset[str]
    prefixes: tuple[str, ...]


_offers: list[_Offer] = []  # The latest is last.


def catalogue(
    *paths: _checks.PathLike | Iterable[_checks.PathLike],
    groups: _checks.PathLike | Iterable[Iterable[str]] = "auto",
    semantics: str = "auto",
    math: str = "fast",
    schedule: _schedule.ScheduleLike = None,
    prefix: str | Iterable[str] = (),
    disable: Iterable[str] = (),
) -> Any:
    """An `arbor.catalogue` of these .mod files and folders, and of Arbor's default mechanisms.

    A file that Arbor cannot run is left out, and a `MechanismWarning` gives the reason.

    Args:
        groups: "auto" fuses the mechanisms that turn out to share CVs. Otherwise only these
            groups are fused: a list of lists of names, or a file from `Report.save`.
        semantics: "neuron", "arbor" or "auto", which is Arbor's unless only NEURON accepts a file.
        math: "strict", "fast" or "mixed".
        schedule: From `tune`, or its file. It applies to the kernels of every step.
        prefix: One or several, such as "BBP::". The files' mechanisms are also named with each,
            and `default::pas` and the like are then mechfuse's built-in ones too.
        disable: Passes to leave out of the kernels of every step, as in `auto_optimize`.
    """
    arbor = _import_arbor()
    prefixes = _prefixes(prefix)
    options = _core.CatalogueOptions(
        _groups(groups),
        _checks.instance("math", math, str),
        True,
        [],
        _program.nvrtc_wheel_folders(),
    )
    options.disable(_checks.names("disable", disable))
    options.arbor_has_gpu = bool(arbor.config()["gpu"])
    mechanisms, left_out = _catalogue.load_files(paths, semantics, options)
    schedule = _schedule.resolve(schedule)
    # An Arbor with a GPU may use either target. The hooks notice which one it does.
    on_gpu = options.arbor_has_gpu and schedule._handle.origin().get("target") == "cuda"
    _schedule.notice_mechanisms(schedule, "cuda" if on_gpu else "cpu", mechanisms)
    options.schedule = schedule._handle
    for warning in _core.stage_catalogue(mechanisms, options):
        warnings.warn(warning, RuntimeWarning, stacklevel=2)
    result = arbor.load_catalogue(_core.__file__)
    from_files = frozenset(mechanism.describe()["name"] for mechanism in mechanisms)
    offer = _Offer(from_files, frozenset(result.keys()) - from_files, prefixes)
    _add_names(result, arbor.default_catalogue(), offer, left_out)
    _offers[:] = [*(other for other in _offers if other != offer), offer]
    return result


def _add_names(result: Any, defaults: Any, offer: _Offer, left_out: set[str]) -> None:
    """Adds Arbor's default mechanisms to `result`, and the names that have a prefix."""
    # A catalogue can take another's names only all at once, and none twice. Arbor copies the
    # catalogue for each cell group, so it gets no more names than it must.
    arbors = _ARBOR_PREFIX if offer.prefixes else _DEFAULT_PREFIX
    result.extend(defaults, arbors)
    own = offer.from_files | offer.built_ins
    parents = {}
    for name in defaults.keys():  # noqa: SIM118 (it is no dict)
        if name not in own and name not in left_out:
            parents[name] = arbors + name
        if offer.prefixes:
            parents[_DEFAULT_PREFIX + name] = name if name in offer.built_ins else arbors + name
    taken = set(result.keys()) | set(parents)
    for prefix in offer.prefixes:
        for name in sorted(offer.from_files):
            # Only this prefix is meant to put a file in the place of a default mechanism.
            if prefix + name in taken and prefix != _DEFAULT_PREFIX:
                raise InputError(
                    f"the prefix {prefix!r} would give {name!r} the name {prefix + name!r}, "
                    "which another mechanism has; choose another prefix"
                )
            taken.add(prefix + name)
            parents[prefix + name] = name
    for name, parent in parents.items():
        result.derive(name, f"{parent}/")  # A derivation that changes nothing.


@dataclasses.dataclass(frozen=True)
class Report:
    """What has run. Get one from `report`."""

    groups: Mapping[tuple[str, ...], int]
    """The CVs on which each group ran fused, summed over cells and simulations."""
    singles: Mapping[str, int]
    """Likewise for the mechanisms that ran alone."""
    reasons: Mapping[str, tuple[str, ...]]
    """Why a density mechanism stayed out of a group."""
    note: str = dataclasses.field(default="", compare=False)
    """If no mechanism of the catalogue's files has run, what may be the cause."""
    guard_failures: Mapping[str, int] = dataclasses.field(default_factory=dict, compare=False)
    """By source line: in how many steps of a CV the quick formulas of `fast` were not safe."""

    def save(self, path: _checks.PathLike) -> None:
        """Writes the list of groups, for `catalogue(groups=...)` and `mechfuse build --groups`."""
        _core.write_groups(list(self.groups), _checks.path("path", path))

    def __str__(self) -> str:
        lines = [f"{n:9} CVs  fused: {', '.join(group)}" for group, n in self.groups.items()]
        lines += [f"{n:9} CVs  alone: {name}" for name, n in self.singles.items()]
        for name, reasons in self.reasons.items():
            lines += [f"{name} stayed out: {reason}" for reason in reasons]
        lines += _report.guard_lines(self.guard_failures)
        return "\n".join([*lines, self.note] if self.note else lines) or _NOTHING_RAN

    def _repr_html_(self) -> str:
        ran = [(n, "fused", ", ".join(group)) for group, n in self.groups.items()]
        ran += [(n, "alone", name) for name, n in self.singles.items()]
        out = [(name, reason) for name, reasons in self.reasons.items() for reason in reasons]
        tables = _html.table(("CVs", "ran", "mechanisms"), ran)
        tables += _html.table(("stayed out", "because"), out)
        tables += _report.guard_table(self.guard_failures)
        if self.note:
            return tables + _html.listing(self.note)
        return tables or _html.caption(_NOTHING_RAN)


def report(library: _checks.PathLike | None = None, *, clear: bool = False) -> Report:
    """The groups of every simulation of this process that has taken a step.

    Under MPI, that is this rank's part of each. Only mechanisms from mechfuse are seen; if none
    has run, the report's `note` says what to check.

    Args:
        library: A catalogue from `mechfuse build` that Arbor has loaded, to report on instead.
        clear: Leaves those simulations out of later reports.
    """
    text = _core.arbor_record(bool(clear)) if library is None else _record_of(library, bool(clear))
    groups: dict[tuple[str, ...], int] = {}
    singles: dict[str, int] = {}
    reasons: dict[str, tuple[str, ...]] = {}
    failures: dict[str, int] = {}
    for line in filter(None, text.split("\n")):
        kind, first, *rest = line.split("\t")
        if kind == "alone":
            reasons[first] = (*reasons.get(first, ()), " ".join(rest))
        elif kind == "guard":
            failures["\t".join(rest)] = int(first)
        elif kind == "ran" and len(rest) > 1:
            groups[tuple(rest)] = int(first)
        elif kind == "ran":
            singles[rest[0]] = int(first)
    ran = set(singles).union(*groups)
    if library is None:
        return Report(groups, singles, reasons, _note(ran), failures)
    return Report(groups, singles, reasons, "" if ran else _LIBRARY_UNUSED, failures)


def _note(ran: set[str]) -> str:
    """Arbor tells a catalogue nothing of a simulation that does not use it, so this only hints."""
    if not _offers:
        return "" if ran else _NO_CATALOGUE
    latest = _offers[-1]
    if ran and (not latest.from_files or any(ran & offer.from_files for offer in _offers)):
        return ""
    if ran:
        lines = ["no mechanism of the catalogue's files has run. If the model has some:"]
    else:
        lines = [
            f"{_NOTHING_RAN} (since the report was last cleared). If one has run:",
            "- assign the catalogue beforehand: properties.catalogue = mf.arbor.catalogue(...)",
        ]
    lines.append(
        '- its names must be the catalogue\'s; for a name such as BBP::Ih, pass prefix="BBP::" '
        "and drop the `extend` that supplied it"
    )
    for what, names, prefixes in (
        ("from its files", latest.from_files, latest.prefixes),
        ("built in", latest.built_ins, (_DEFAULT_PREFIX,) if latest.prefixes else ()),
    ):
        if names:
            also = f"; also after {' or '.join(prefixes)}" if prefixes else ""
            lines.append(f"the latest catalogue offers, {what}: {_listed(names)}{also}")
    return "\n".join(lines)


def _listed(names: frozenset[str]) -> str:
    shown = ", ".join(sorted(names)[:_MAX_NAMES_SHOWN])
    hidden = len(names) - _MAX_NAMES_SHOWN
    return f"{shown} and {hidden} more" if hidden > 0 else shown


def _record_of(library: _checks.PathLike, clear: bool) -> str:
    path = os.path.realpath(_checks.path("library", library))
    try:
        record = ctypes.CDLL(path, os.RTLD_NOLOAD).mechfuse_record
    except (OSError, AttributeError):
        raise NotFoundError(
            f"{path} is not a catalogue from `mechfuse build` that this process has loaded"
        ) from None
    record.restype = ctypes.c_char_p
    return os.fsdecode(record(clear))


def _import_arbor() -> Any:
    try:
        arbor = importlib.import_module("arbor")
    except ImportError as error:
        raise NotFoundError(
            f"cannot import Arbor ({error}); run: pip install 'arbor>=0.11,<0.13'"
        ) from None
    if refusal := _core.arbor_refusal(str(arbor.__version__)):
        raise UnsupportedError(refusal)
    return arbor


def _prefixes(prefix: str | Iterable[str]) -> tuple[str, ...]:
    prefixes = tuple(dict.fromkeys(filter(None, _checks.names("prefix", prefix))))
    for each in prefixes:
        if "/" in each or not each.isprintable():
            raise InputError(
                f"the prefix {each!r} cannot start a name in Arbor: "
                "it must be printable text with no '/', such as 'BBP::'"
            )
    return prefixes


def _groups(groups: _checks.PathLike | Iterable[Iterable[str]]) -> list[list[str]] | None:
    if isinstance(groups, str) and groups == "auto":
        return None
    if isinstance(groups, str | bytes | os.PathLike):
        return _core.read_groups(_checks.input_path("groups", groups))
    if not isinstance(groups, Iterable):
        raise _checks.wrong_type("groups", '"auto", a file or a list of lists of names', groups)
    lists = []
    for group in groups:
        if isinstance(group, str):
            raise InputError(f"each group must be a list of names, such as [{group!r}, ...]")
        lists.append(_checks.items("a group", group, str))
    return lists
