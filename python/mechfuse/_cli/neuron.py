"""Run an unchanged Python or hoc script, with NEURON accelerated."""

import argparse
import os
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import NoReturn

import mechfuse as mf
from mechfuse import _checks
from mechfuse._cli import options
from mechfuse._neuron import installation
from mechfuse._neuron.family import Family
from mechfuse._neuron.options import Options
from mechfuse._neuron.startup import sitecustomize

_HOC_SUFFIXES = (".hoc", ".oc", ".ses", ".nrn")
# Where MPICH and Intel MPI, Open MPI, PMIx and Slurm put the rank of a process.
_RANK_VARIABLES = ("PMI_RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "SLURM_PROCID")


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_math(parser)
    parser.add_argument(
        "--exclude",
        action="extend",
        type=options.name_list,
        default=[],
        metavar="A,B",
        help="leave these mechanisms or ions, or 'solver', to NEURON; may be repeated",
    )
    parser.add_argument("--quiet", action="store_true", help="print no report at the end")
    parser.add_argument(
        "words", nargs=argparse.PARSER, metavar="SCRIPT", help="the script, and its own arguments"
    )


def execute(given: argparse.Namespace) -> NoReturn:
    """Becomes Python or nrniv, so the script has its streams, signals and status as ever.

    The new program finds the options in its environment, as a child of `accelerate` does.
    """
    script, *arguments = given.words[1:] if given.words[0] == "--" else given.words
    _checks.input_path("SCRIPT", script)
    installation.check()
    program = _nrniv() if Path(script).suffix.lower() in _HOC_SUFFIXES else [sys.executable]
    if script.startswith("-"):
        script = f"./{script}"
    Family.found(Options.checked(given.math, given.exclude))
    rank = next((os.environ[name] for name in _RANK_VARIABLES if name in os.environ), "0")
    ending = "quiet" if given.quiet or rank != "0" else "report"
    os.environ[sitecustomize.COMMAND] = f"{os.getpid()} {ending}"
    os.execv(program[0], [*program, script, *arguments])


def _nrniv() -> list[str]:
    """The start of its command line. The nrniv beside this Python goes before the PATH's."""
    path = shutil.which("nrniv", path=sysconfig.get_path("scripts")) or shutil.which("nrniv")
    if path is None:
        raise mf.NotFoundError("a hoc script needs NEURON's nrniv, which is not on the PATH")
    return [path, str(Path(sitecustomize.__file__).with_name("import_neuron.hoc"))]
