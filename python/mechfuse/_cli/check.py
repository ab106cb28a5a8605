"""Parse and lower each .mod file, and report what is wrong with it."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import mechfuse as mf
from mechfuse import _core
from mechfuse._cli import options
from mechfuse._mechanism import mod_paths


class _Result(NamedTuple):
    file: str
    ok: bool
    diagnostics: list[dict[str, Any]]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help=".mod files, or folders to search at any depth"
    )
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    options.add_semantics(parser, "Arbor's for a file written for Arbor, and otherwise NEURON's")


def execute(given: argparse.Namespace) -> int:
    results = list(_check(given.paths, given.semantics))
    refused = sum(not result.ok for result in results)
    if given.json:
        print(json.dumps([result._asdict() for result in results], indent=2))
    else:
        for result in results:
            for diagnostic in result.diagnostics:
                print(diagnostic["text"], file=sys.stderr)
        print(f"{len(results) - refused} ok, {refused} refused")
    return 1 if refused else 0


def _check(paths: list[str], semantics: str) -> Iterator[_Result]:
    seen = set()
    for path in (place for given in paths for place in _places(given)):
        try:
            files = _core.find_mod_files(mod_paths([path]))
        except mf.Error as error:
            yield _unusable(path, str(error))
            continue
        for file in files:
            if (identity := os.path.realpath(file)) not in seen:
                seen.add(identity)
                yield _Result(str(file), *_core.check_file(file, semantics))


def _places(path: str) -> list[str]:
    """The folders at or under `path` that hold .mod files or cannot be read, or else `path`."""
    places: list[str] = []
    for folder, inner, files in os.walk(path, onerror=lambda e: places.append(e.filename)):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        if any(name.lower().endswith(".mod") and not name.startswith(".") for name in files):
            places.append(folder)
    return places or [path]


def _unusable(path: str, text: str) -> _Result:
    _, has_prefix, reason = text.rpartition(": error: ")
    diagnostic = {
        "severity": "error",
        "file": path,
        "line": 0,
        "column": 0,
        "message": reason,
        "hint": "",
        "text": text if has_prefix else f"error: {text}",
    }
    return _Result(path, False, [diagnostic])
