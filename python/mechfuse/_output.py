"""Writes the user's files, through graph/output/output_file.h."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from mechfuse import _checks, _core

Kind = Literal["table", "plot", "schedule", "merged"]
Write = Callable[[bytes], object]


def check(path: _checks.PathLike, kind: Kind) -> None:
    """Raises now what `replacing` would raise after some long work."""
    _core.OutputFile(_checks.path("path", path), kind, []).close()


@contextlib.contextmanager
def replacing(
    path: _checks.PathLike, kind: Kind, inputs: Iterable[str | bytes] = ()
) -> Iterator[Write]:
    """What the block writes becomes the file, if the block succeeds."""
    with contextlib.closing(
        _core.OutputFile(_checks.path("path", path), kind, list(inputs))
    ) as file:
        yield file.write
        file.commit()
