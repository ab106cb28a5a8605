"""Writes output files, so that a failure leaves an existing file as it was."""

import contextlib
import errno
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import mechfuse as mf


@contextlib.contextmanager
def replacing(name: str) -> Iterator[BinaryIO]:
    """A stream whose contents become the file `name` if the block succeeds; "-" is stdout."""
    if name in ("-", "/dev/stdout"):
        if sys.stdout is None:
            raise mf.Error("stdout is closed")
        sys.stdout.flush()
        yield sys.stdout.buffer
        return
    if not name or name.endswith("/"):
        raise mf.InputError(f"cannot write '{name}': it is not the name of a file")
    try:
        if Path(name).exists() and not Path(name).is_file():
            with Path(name).open("wb") as device:
                yield device
        else:
            with _through_a_draft(Path(os.path.realpath(name))) as stream:
                yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise mf.Error(f"cannot write {name}: {error.strerror or error}") from None


@contextlib.contextmanager
def _through_a_draft(path: Path) -> Iterator[BinaryIO]:
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    draft = path.with_name(f".mechfuse-{uuid.uuid4().hex}")
    try:
        with draft.open("xb") as stream:
            yield stream
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
