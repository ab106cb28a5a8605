"""Imports DaCe's graphs. Only a call of `from_dace` imports DaCe itself.

`control_flow` and `dataflow` walk an SDFG and write the statements of `statements`, which `text`
prints in the graph's text form and parses. Nothing here optimises.
"""

import gzip
import importlib
import json
import os
import zlib
from pathlib import Path
from typing import Any

from mechfuse import _checks
from mechfuse._errors import InputError, NotFoundError, UnsupportedError
from mechfuse._graph import Graph

_GZIP = b"\x1f\x8b"


def from_dace(sdfg: object) -> Graph:
    """The graph of a `dace.SDFG`, of a `@dace.program`, or of a file that DaCe has saved.

    Arguments and symbols keep DaCe's names, and `sdfg` is left as it is. What has no counterpart
    here raises `UnsupportedError`, with the node's name and the reason. Needs the extra `dace`.
    """
    if isinstance(sdfg, str | bytes | os.PathLike):
        return from_saved(_checks.contents("sdfg", sdfg), _checks.path("sdfg", sdfg))
    dace = _import_dace()
    if isinstance(sdfg, dace.frontend.python.parser.DaceProgram):
        sdfg = sdfg.to_sdfg(simplify=True)
    if not isinstance(sdfg, dace.SDFG):
        raise _checks.wrong_type("sdfg", "a dace.SDFG, a @dace.program or a path", sdfg)

    from mechfuse._dace.importer import translate

    return translate(sdfg)


def is_saved_by_dace(contents: bytes) -> bool:
    """DaCe saves JSON, which it may compress. Our text form starts with a word or a comment."""
    return contents.startswith(_GZIP) or contents.lstrip().startswith(b"{")


def from_saved(contents: bytes, file: str) -> Graph:
    try:
        saved = json.loads(gzip.decompress(contents) if contents.startswith(_GZIP) else contents)
    except (ValueError, OSError, EOFError, zlib.error, RecursionError) as error:
        raise InputError(f"{file}: error: this is no graph that DaCe has saved: {error}") from None
    if not isinstance(saved, dict) or saved.get("type") != "SDFG":
        raise InputError(f"{file}: error: this JSON is no graph that DaCe has saved")
    dace = _import_dace()
    try:
        # By default DaCe only warns of a part that it cannot read, and goes on without it.
        with dace.config.set_temporary("testing", "deserialize_exception", value=True):
            sdfg = dace.SDFG.from_json(saved)
    except Exception as error:
        raise InputError(
            f"{file}: error: DaCe {dace.__version__} cannot read this graph: {error!r}"
        ) from error
    graph = from_dace(sdfg)
    graph._files = (Path(file).absolute(),)
    return graph


def _import_dace() -> Any:
    advice = 'install the extra with: pip install "mechfuse[dace]"'
    try:
        dace = importlib.import_module("dace")
    except ImportError as error:
        raise NotFoundError(f"DaCe's graphs need DaCe ({error}); {advice}") from None
    if not dace.__version__.startswith("2."):
        raise UnsupportedError(f"this is DaCe {dace.__version__}, and not 2.0; {advice}")
    return dace
