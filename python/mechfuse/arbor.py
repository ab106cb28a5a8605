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

from mechfuse import _catalogue, _checks, _core, _html, _program, _schedule
from mechfuse._errors import InputError, NotFoundError, UnsupportedError

__all__ = ["Report", "catalogue", "report"]

_DEFAULT_PREFIX = "default::"


def catalogue(
    *paths: _checks.PathLike | Iterable[_checks.PathLike],
    groups: _checks.PathLike | Iterable[Iterable[str]] = "auto",
    semantics: str = "auto",
    math: str = "fast",
    schedule: _schedule.ScheduleLike = None,
) -> Any:
    """An `arbor.catalogue` of these .mod files and folders, and of Arbor's default mechanisms.

    A file that Arbor cannot run is left out, and a `MechanismWarning` gives the reason.

    Args:
        groups: "auto" fuses the mechanisms that turn out to share CVs. Otherwise only these
            groups are fused: a list of lists of names, or a file from `Report.save`.
        semantics: "neuron", "arbor" or "auto", which is Arbor's unless only NEURON accepts a file.
        math: "strict", "fast" or "mixed".
        schedule: From `tune`, or its file. It applies to the kernels of every step.
    """
    arbor = _import_arbor()
    options = _core.CatalogueOptions(
        _groups(groups),
        _checks.instance("math", math, str),
        True,
        [],
        _program.nvrtc_wheel_folders(),
    )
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
    # A catalogue can take another's names only all at once, and none twice.
    defaults = arbor.default_catalogue()
    result.extend(defaults, _DEFAULT_PREFIX)
    for name in set(defaults.keys()) - set(result.keys()) - left_out:
        result.derive(name, f"{_DEFAULT_PREFIX}{name}/")  # A derivation that changes nothing.
    return result


@dataclasses.dataclass(frozen=True)
class Report:
    """What has run. Get one from `report`."""

    groups: Mapping[tuple[str, ...], int]
    """The CVs on which each group ran fused, summed over cells and simulations."""
    singles: Mapping[str, int]
    """Likewise for the mechanisms that ran alone."""
    reasons: Mapping[str, tuple[str, ...]]
    """Why a density mechanism stayed out of a group."""

    def save(self, path: _checks.PathLike) -> None:
        """Writes the list of groups, for `catalogue(groups=...)` and `mechfuse build --groups`."""
        _core.write_groups(list(self.groups), _checks.path("path", path))

    def __str__(self) -> str:
        lines = [f"{n:9} CVs  fused: {', '.join(group)}" for group, n in self.groups.items()]
        lines += [f"{n:9} CVs  alone: {name}" for name, n in self.singles.items()]
        for name, reasons in self.reasons.items():
            lines += [f"{name} stayed out: {reason}" for reason in reasons]
        return "\n".join(lines) or "no simulation has taken a step"

    def _repr_html_(self) -> str:
        ran = [(n, "fused", ", ".join(group)) for group, n in self.groups.items()]
        ran += [(n, "alone", name) for name, n in self.singles.items()]
        out = [(name, reason) for name, reasons in self.reasons.items() for reason in reasons]
        tables = _html.table(("CVs", "ran", "mechanisms"), ran)
        tables += _html.table(("stayed out", "because"), out)
        return tables or _html.caption(str(self))


def report(library: _checks.PathLike | None = None, *, clear: bool = False) -> Report:
    """The groups of every simulation of this process that has taken a step.

    Under MPI, that is this rank's part of each.

    Args:
        library: A catalogue from `mechfuse build` that Arbor has loaded, to report on instead.
        clear: Leaves those simulations out of later reports.
    """
    text = _core.arbor_record(bool(clear)) if library is None else _record_of(library, bool(clear))
    groups: dict[tuple[str, ...], int] = {}
    singles: dict[str, int] = {}
    reasons: dict[str, tuple[str, ...]] = {}
    for line in filter(None, text.split("\n")):
        kind, first, *rest = line.split("\t")
        if kind == "alone":
            reasons[first] = (*reasons.get(first, ()), " ".join(rest))
        elif kind == "ran" and len(rest) > 1:
            groups[tuple(rest)] = int(first)
        elif kind == "ran":
            singles[rest[0]] = int(first)
    return Report(groups, singles, reasons)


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
