"""Draws figures with matplotlib, which is an optional dependency."""

import copy
import io
from pathlib import Path
from typing import Any

from mechfuse import _checks
from mechfuse._errors import InputError, NotFoundError

# graph/output/output_kinds.cc lets a plot replace only a file that has this signature. A format
# that is not listed here cannot carry it, so such a file is never replaced.
_CREATOR = "mechfuse, with Matplotlib"
_SIGNATURES = {
    "png": {"metadata": {"Software": _CREATOR}},
    **{name: {"metadata": {"Creator": _CREATOR}} for name in ("svg", "pdf", "ps", "eps")},
    **{name: {"pil_kwargs": {"comment": _CREATOR}} for name in ("jpg", "jpeg")},
    **{name: {"pil_kwargs": {"software": _CREATOR}} for name in ("tif", "tiff")},
}


def figure_for(path: _checks.PathLike) -> Any:
    """An empty figure, if one can be drawn in the format that `path` names."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise NotFoundError("a plot needs matplotlib; run: pip install matplotlib") from None
    figure = Figure(layout="constrained")
    file = _checks.path("path", path)
    if _format(file) not in figure.canvas.get_supported_filetypes():
        raise InputError(f"cannot draw {file}; end the name in .png, .svg or .pdf")
    return figure


def render(figure: Any, path: _checks.PathLike) -> bytes:
    """What the file `path` should hold."""
    stream, kind = io.BytesIO(), _format(_checks.path("path", path))
    figure.savefig(stream, format=kind, dpi=120, **copy.deepcopy(_SIGNATURES.get(kind, {})))
    return stream.getvalue()


def _format(file: str) -> str:
    return Path(file).suffix[1:].lower()
