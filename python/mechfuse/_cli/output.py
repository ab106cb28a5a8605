"""A command's output files, where "-" is stdout."""

import contextlib
import sys
from collections.abc import Iterable, Iterator

import mechfuse as mf
from mechfuse import _output


def is_stdout(name: str) -> bool:
    return name in ("-", "/dev/stdout")


@contextlib.contextmanager
def replacing(
    name: str, kind: _output.Kind, inputs: Iterable[str | bytes]
) -> Iterator[_output.Write]:
    if not is_stdout(name):
        with _output.replacing(name, kind, inputs) as write:
            yield write
    elif sys.stdout is None:
        raise mf.Error("stdout is closed")
    else:
        sys.stdout.flush()
        yield sys.stdout.buffer.write
        sys.stdout.buffer.flush()
