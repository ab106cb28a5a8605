"""Values that may differ from cell to cell: `2`, `1,2,4` or `1:4`."""

import argparse
import dataclasses
import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from mechfuse._cli import options

# No list has a number such as 05, or starts with -0.
_DECIMAL_COMMA = re.compile(r"\d,0\d|^-0,\d")


@dataclasses.dataclass(frozen=True)
class Sweep:
    numbers: tuple[float, ...]
    is_range: bool

    @property
    def is_list(self) -> bool:
        return not self.is_range and len(self.numbers) > 1

    def values(self, size: int) -> NDArray[np.float64]:
        if self.is_range:
            return np.linspace(self.numbers[0], self.numbers[1], size)
        return np.array(self.numbers)


def sweep(text: str) -> Sweep:
    if _DECIMAL_COMMA.search(text):
        raise argparse.ArgumentTypeError(
            f"'{text}' seems to have a decimal comma, but a comma separates the cells' values; "
            "write decimals with a point, as in 0.05"
        )
    is_range = text.count(":") == 1
    return Sweep(tuple(map(options.number, text.split(":" if is_range else ","))), is_range)


def setting(text: str) -> tuple[str, Sweep]:
    name, value = options.assignment(text)
    return name, sweep(value)


def population_size(size: int | None, sweeps: Iterable[Sweep]) -> int:
    """`size`, or else the length of the lists, or else 1."""
    sweeps = list(sweeps)
    lengths = {len(item.numbers) for item in sweeps if item.is_list}
    if size is not None:
        lengths.add(size)
    if len(lengths) > 1:
        raise options.UsageError(
            f"lists need one value per cell, but they and --size give {sorted(lengths)} cells"
        )
    size = lengths.pop() if lengths else 1
    if size == 1 and any(item.is_range for item in sweeps):
        raise options.UsageError("a range FIRST:LAST needs --size, of at least 2")
    return size
