"""Chooses the files of an Arbor catalogue."""

import warnings
from collections.abc import Iterable

from mechfuse import _checks, _core, _mechanism
from mechfuse._errors import MechanismWarning


def load_files(
    paths: Iterable[_checks.PathLike | Iterable[_checks.PathLike]],
    semantics: str,
    options: _core.CatalogueOptions,
) -> tuple[list[_core.Mechanism], set[str]]:
    """The mechanisms that Arbor can run, and the names of the others, which `options` withholds."""
    mechanisms, left_out = _core.load_catalogue_files(
        _mechanism.mod_paths(paths), _checks.instance("semantics", semantics, str)
    )
    _mechanism._warn(mechanisms, stacklevel=4)
    for name, file, reason in left_out:
        options.withhold(name)
        message = f"{file}: warning: '{name}' is left out of the catalogue:\n{reason}"
        warnings.warn(message, MechanismWarning, stacklevel=3)
    return mechanisms, {name for name, _, _ in left_out}
