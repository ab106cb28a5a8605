"""The `mechfuse` command. Each subcommand is a module with `configure` and `execute`."""

import argparse
import io
import os
import signal
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import mechfuse as mf
from mechfuse._cli import build, check, merge, neuron, opt, options, run, trace, tune

_COMMANDS = {
    "neuron": neuron,
    "check": check,
    "opt": opt,
    "run": run,
    "build": build,
    "tune": tune,
    "merge": merge,
    "trace": trace,
}
_KILLED_BY = 128


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0, or 1 for refused input. Wrong usage exits with 2."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A file name or a source line need not be UTF-8; its bytes are passed on.
            stream.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        status = _dispatch(arguments)
        print(end="", flush=True)
        return status
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return _KILLED_BY + signal.SIGINT
    except BrokenPipeError:
        _discard_output()
        return _KILLED_BY + signal.SIGPIPE
    except mf.Error as error:
        return _refuse(str(error))
    except MemoryError:
        return _refuse("out of memory")
    except OSError as error:
        _discard_output()
        return _refuse(f"{error.filename or 'cannot write the output'}: {error.strerror or error}")


class _PrintCmakeDir(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(Path(mf.__file__).parent / "cmake")
        parser.exit()


def make_parsers() -> tuple[argparse.ArgumentParser, Mapping[str, argparse.ArgumentParser]]:
    """The parser of the whole command line, and each command's own."""
    parser = argparse.ArgumentParser(
        prog="mechfuse",
        description="Fuses neuron mechanisms into SIMD and CUDA code.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"mechfuse {mf.__version__}")
    parser.add_argument(
        "--cmake-dir",
        action=_PrintCmakeDir,
        nargs=0,
        help="print the folder in which CMake finds mechfuse_add_catalogue, and exit",
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        module.configure(
            commands.add_parser(
                name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
            )
        )
        if module not in (neuron, trace):
            trace.add_flag(commands.choices[name])
    return parser, commands.choices


def _dispatch(arguments: Sequence[str] | None) -> int:
    parser, commands = make_parsers()
    words = list(sys.argv[1:] if arguments is None else arguments)
    # The arguments of a script are passed on as they are.
    given = parser.parse_args(
        words if words[:1] == ["neuron"] else options.join_negative_values(words)
    )
    with warnings.catch_warnings():
        warnings.simplefilter("always", mf.MechanismWarning)
        warnings.filterwarnings("always", "the schedule was tuned for")
        warnings.showwarning = lambda message, *_, **__: print(message, file=sys.stderr)
        try:
            with trace.recording(given):
                status: int = _COMMANDS[given.command].execute(given)
        except options.UsageError as error:
            commands[given.command].error(str(error))
    return status


def _refuse(message: str) -> int:
    is_diagnostic = ": error: " in message
    print(message if is_diagnostic else f"mechfuse: error: {message}", file=sys.stderr)
    return 1


def _discard_output() -> None:
    """Python flushes stdout at exit, and would report its failure a second time."""
    if sys.stdout is sys.__stdout__ and sys.stdout is not None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
