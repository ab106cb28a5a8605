"""The arguments of `accelerate`."""

from collections.abc import Iterable
from typing import NamedTuple

from mechfuse import _checks
from mechfuse._errors import InputError

_MATH_MODES = ("fast", "strict", "mixed")


class Options(NamedTuple):
    math: str
    exclude: tuple[str, ...]

    @classmethod
    def checked(cls, math: str, exclude: str | Iterable[str]) -> "Options":
        """Options that mean the same compare equal."""
        if _checks.instance("math", math, str) not in _MATH_MODES:
            raise InputError(f"math must be 'fast', 'strict' or 'mixed', not {math!r}")
        return cls(math, tuple(sorted(set(_checks.names("exclude", exclude)))))
