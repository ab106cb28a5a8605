"""Figures of matplotlib's, which is optional."""

import io
from pathlib import Path
from typing import Any

from mechfuse import _checks
from mechfuse._errors import InputError, NotFoundError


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
    stream = io.BytesIO()
    figure.savefig(stream, format=_format(_checks.path("path", path)), dpi=120)
    return stream.getvalue()


def _format(file: str) -> str:
    return Path(file).suffix[1:].lower()
