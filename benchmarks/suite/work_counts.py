"""Counts what the maps of a graph do at one point, from its text form."""

import dataclasses
import re
from collections.abc import Iterator

# Operations and divisions of a polynomial evaluation with no checks of its argument.
_EXP, _LOG = 15, 20
_FUNCTIONS = {
    "exp": (_EXP, 0),
    "expm1": (_EXP, 0),
    "exprelr": (_EXP, 1),
    "log": (_LOG, 1),
    "log10": (_LOG, 1),
    "pow": (_LOG + _EXP, 1),
    "sqrt": (0, 1),
}
_NUMBER = r"(?<![\w.])\d[\d.]*(?:e[-+]?\d+)?f?"
_OPERATOR = r"(?<=[\w)\]`])\s*(?:[-+*/]|[<>]=?|[=!+]=|\band\b|\bor\b)"
_FALLBACK = r"if not \S+ < 1e\+200 \{"


@dataclasses.dataclass
class Work:
    operations: int = 0
    divisions: int = 0
    bytes: int = 0


def _statements_of_maps(text: str) -> Iterator[tuple[str, int]]:
    """Each with its trip count. The branches that guards fall back to are left out."""
    trips = [0]
    for line in text.splitlines():
        line = re.sub(r' @ ".*":\d+', "", line).strip()
        if line.startswith("}") and len(trips) > 1:
            trips.pop()
        if not line.endswith("{"):
            if not line.startswith(("local ", "}")):
                yield line, trips[-1]
        elif line.startswith("map "):
            trips.append(1)
        elif re.fullmatch(_FALLBACK, line):
            trips.append(0)
        elif loop := re.fullmatch(r"for \S+ in (\d+):(\d+) \{", line):
            trips.append(trips[-1] * (int(loop[2]) - int(loop[1])))
        else:
            yield line, trips[-1]
            trips.append(trips[-1])


def count_work(text: str, arrays: set[str]) -> Work:
    """Negation is free. Each of `arrays` counts 8 bytes if it is read, and 8 if it is written."""
    work = Work()
    read, written = set(), set()
    for line, trips in _statements_of_maps(text):
        if trips == 0:
            continue
        if store := re.match(r"([\w.]+)\[[^=]*\] (\+?)= ", line):
            written.add(store[1])
            read |= {store[1]} if store[2] else set()
        read |= set(re.findall(r"([\w.]+)\[", line[store.end() if store else 0 :]))
        formula = re.sub(_NUMBER, "1", re.sub(r"\[[^\]]*\]", "", line))
        for operator in re.findall(_OPERATOR, formula):
            is_division = operator.strip() == "/"
            work.divisions += trips * is_division
            work.operations += trips * (not is_division)
        for function in re.findall(r"(\w+)\(", formula):
            operations, divisions = _FUNCTIONS.get(function, (1, 0))
            work.operations += trips * operations
            work.divisions += trips * divisions
    work.bytes = 8 * (len(read & arrays) + len(written & arrays))
    return work
