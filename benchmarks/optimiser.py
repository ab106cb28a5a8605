"""Times the optimiser on 100 and on 1,000 mechanisms, which are copies of a few channels.

Exits with 1 if 100 take over a second, or 1,000 over 15 times as long.
"""

import functools
import re
import sys

import mechfuse as mf
from suite import ROOT
from suite.cases import data_folder
from suite.measure import best_of, seconds_of
from suite.tables import Target, verdict

PUBLISHED = "corpus/neuron/hay2011"
RATES = re.compile(r"PROCEDURE rates\((\w*)[^{]*\{\s*(LOCAL.*)?")


def copy_of(text: str, k: int) -> mf.Mechanism:
    """It has a name and a voltage shift of its own, so that no two share work."""
    text = re.sub(r"SUFFIX\s+\w+", f"SUFFIX copy{k}", text)
    v = RATES.search(text)[1] or "v"
    return mf.Mechanism.parse(RATES.sub(rf"\g<0>\n{v} = {v} + {k}e-3\n", text), f"copy{k}.mod")


def main() -> int:
    data = data_folder(PUBLISHED)
    folder = data / PUBLISHED if data else ROOT / "examples/mechanisms"
    texts = [file.read_text() for file in sorted(folder.glob("*.mod"))]
    channels = [text for text in texts if RATES.search(text) and "READ cai" not in text]
    copies = [copy_of(channels[k % len(channels)], k) for k in range(1000)]
    runs = {
        count: functools.partial(seconds_of, mf.auto_optimize, mf.lower(copies[:count]))
        for count in (100, 1000)
    }
    few, many = best_of(3, runs).values()
    return verdict(
        [
            Target("100 mechanisms", "", few, 1, in_seconds=True),
            Target("1,000 mechanisms", "12 times the above", many, 12 * few, in_seconds=True),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
