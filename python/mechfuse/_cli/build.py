"""Write a self-contained catalogue for Arbor."""

import argparse
import sys

import mechfuse as mf
from mechfuse import _catalogue, _checks, _core, _schedule
from mechfuse._cli import options
from mechfuse._program import nvrtc_wheel_folders

_ARCHITECTURES = ["sm_80", "sm_90", "compute_90"]


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help=".mod files or folders")
    add("-o", "--output", required=True, metavar="FILE.so")
    add(
        "--group",
        type=options.name_list,
        action="append",
        default=[],
        metavar="A,B,C",
        help="fuse these wherever they all share a CV",
    )
    add("--groups", action="append", default=[], metavar="FILE", help="a saved list of groups")
    add("--target", choices=["cpu", "cuda"], default="cpu", help="cuda adds code for GPUs")
    add(
        "--cuda-architectures",
        type=options.name_list,
        metavar="A,B",
        help=f"sm_NN for a cubin, compute_NN for PTX (default: {','.join(_ARCHITECTURES)})",
    )
    add(
        "--no-built-ins",
        action="store_true",
        help="leave out pas, hh, expsyn, exp2syn, gj and nernst, so that the result can extend "
        "Arbor's default catalogue",
    )
    options.add_semantics(parser, "Arbor's, unless a file was written for NEURON")
    options.add_math(parser)
    add(
        "--disable",
        type=options.name_list,
        action="extend",
        default=[],
        metavar="A,B",
        help="skip these passes",
    )
    options.add_schedule(parser)


def execute(given: argparse.Namespace) -> int:
    if given.output.lower().endswith(".mod"):
        raise mf.InputError(f"will not write a catalogue to {given.output}; name it FILE.so")
    groups = given.group + [
        group for file in _checks.input_paths(given.groups) for group in _core.read_groups(file)
    ]
    if given.target != "cuda" and given.cuda_architectures is not None:
        raise options.UsageError("--cuda-architectures needs --target cuda")
    architectures = (given.cuda_architectures or _ARCHITECTURES) if given.target == "cuda" else []
    settings = _core.CatalogueOptions(
        groups, given.math, not given.no_built_ins, architectures, nvrtc_wheel_folders()
    )
    settings.disable(given.disable)
    mechanisms, _ = _catalogue.load_files(given.paths, given.semantics, settings)
    schedule = _schedule.resolve(given.schedule)
    _schedule.notice_mechanisms(schedule, given.target, mechanisms)
    settings.schedule = schedule._handle
    _core.build_catalogue(
        mechanisms, settings, "/dev/stdout" if given.output == "-" else given.output
    )
    if not groups:
        print(
            "mechfuse: warning: with no group, each mechanism runs alone; name those that share "
            "CVs with --group, or give --groups the file from mf.arbor.report().save(FILE)",
            file=sys.stderr,
        )
    return 0
