"""Turns users' values into what the C++ layer takes, or says what is wrong with them."""

import importlib
import numbers
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mechfuse._errors import Error, InputError, NotFoundError, UnsupportedError

PathLike = str | bytes | os.PathLike[str] | os.PathLike[bytes]

_T = TypeVar("_T")


def wrong_type(what: str, wanted: str, value: object) -> InputError:
    return InputError(f"{what} must be {wanted}, not {type(value).__name__}")


def instance(what: str, value: object, kind: type[_T]) -> _T:
    if not isinstance(value, kind):
        raise wrong_type(what, f"a {kind.__name__}", value)
    return value


def optional_text(what: str, value: object) -> str | None:
    return None if value is None else instance(what, value, str)


def integer(what: str, value: object, least: int = -(2**63), most: int = 2**63 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise wrong_type(what, "an integer", value)
    if value < least:
        raise InputError(f"{what} must be at least {least}, not {value}")
    if value > most:
        raise InputError(f"{what} must be at most {most}, not {value}")
    return int(value)


def real(what: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise wrong_type(what, "a number", value)
    try:
        return float(value)
    except OverflowError:
        raise InputError(f"{what} is too large for a float") from None


def thread_count(threads: int | None) -> int:
    """The C++ layer takes 0 for its default."""
    return 0 if threads is None else integer("threads", threads, 1, 2**31 - 1)


def reals(what: str, values: ArrayLike, dimensions: int = 1) -> NDArray[np.float64]:
    """`values`, of at most so many dimensions, as a dense array."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{what} must be numbers: {error}") from None
    if array.dtype.kind not in "biuf" or np.ma.is_masked(values):
        raise InputError(f"{what} must be real numbers, not {values!r:.60}")
    if array.ndim > dimensions:
        raise InputError(f"{what} has shape {array.shape}, which is too many dimensions")
    return np.asarray(array, dtype=np.float64, order="C")


def names(what: str, values: str | Iterable[str]) -> list[str]:
    """One name or several, as a list."""
    if isinstance(values, str):
        return [values]
    if not isinstance(values, Iterable):
        raise wrong_type(what, "a name or a list of names", values)
    return [instance(f"each of {what}", value, str) for value in values]


def items(what: str, values: Iterable[_T], kind: type[_T]) -> list[_T]:
    if not isinstance(values, Iterable):
        raise wrong_type(what, "a list", values)
    return [instance(f"each of {what}", value, kind) for value in values]


def mapping(what: str, value: Mapping[str, _T] | None) -> dict[str, _T]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise wrong_type(what, "a mapping", value)
    return {instance(f"each key of {what}", key, str): item for key, item in value.items()}


def renaming(what: str, value: Mapping[str, str] | None) -> dict[str, str]:
    return {
        key: instance(f"{what}[{key!r}]", name, str) for key, name in mapping(what, value).items()
    }


def path(what: str, value: PathLike) -> str:
    if not isinstance(value, str | bytes | os.PathLike):
        raise wrong_type(what, "a str or a Path", value)
    text = os.fsdecode(value)
    if not text or "\0" in text:
        raise InputError(f"{what} cannot be {text!r}")
    return text


def input_path(what: str, value: PathLike) -> str:
    """The path of a file or folder that must exist."""
    name = path(what, value)
    try:
        Path(name).stat()
    except FileNotFoundError as error:
        where = "" if Path(name).is_absolute() else f" (the working folder is {Path.cwd()})"
        raise NotFoundError(f"{name}: error: {error.strerror}{where}") from None
    except OSError as error:
        raise Error(f"{name}: error: {error.strerror}") from None
    return name


def input_paths(arguments: Iterable[PathLike | Iterable[PathLike]]) -> list[str]:
    """Each argument is one path or several."""
    names = []
    for given in arguments:
        if isinstance(given, Mapping):
            raise InputError("name the .mod files or their folder, not what mechfuse.load returns")
        is_one = isinstance(given, str | bytes | os.PathLike) or not isinstance(given, Iterable)
        values: Iterable[Any] = [given] if is_one else given  # type: ignore[assignment]
        names += [input_path("a path", value) for value in values]
    return names


def contents(what: str, value: PathLike) -> bytes:
    name = input_path(what, value)
    try:
        return Path(name).read_bytes()
    except OSError as error:
        raise Error(f"{name}: error: {error.strerror}") from None


def optional_module(name: str) -> Any:
    """A library that mechfuse does not depend on."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        package = name.partition(".")[0]
        raise UnsupportedError(f"this needs {package}; run `pip install {package}`") from error
