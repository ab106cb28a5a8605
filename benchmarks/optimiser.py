"""Times the optimiser on 100 and on 1,000 mechanisms: copies of the channels of Hay et al. (2011).

Exits with 1 if 100 take over a second, or 1,000 over 15 times as long.
"""

import os
import re
import sys
import tempfile
import time
from pathlib import Path

import mechfuse as mf

ROUNDS = 3


def lowered(channels: list[str], count: int) -> mf.Graph:
    """Each copy gets a name and a voltage shift of its own, so that no two share work."""
    with tempfile.TemporaryDirectory() as folder:
        for k in range(count):
            text = re.sub(r"SUFFIX\s+\w+", f"SUFFIX copy{k}", channels[k % len(channels)])
            text = re.sub(
                r"PROCEDURE rates\(\)\s*\{\s*(LOCAL.*)?", rf"\g<0>\nv = v + {k}e-3\n", text
            )
            Path(folder, f"copy{k}.mod").write_text(text)
        return mf.lower(mf.load(folder))


def main() -> int:
    folder = Path(os.environ.get("MECHFUSE_DATA", "")) / "corpus/neuron/hay2011"
    texts = [file.read_text() for file in sorted(folder.glob("*.mod"))]
    channels = [text for text in texts if "PROCEDURE rates()" in text]
    if not channels:
        sys.exit("set MECHFUSE_DATA to the folder that holds corpus/")
    seconds = {}
    for count in (100, 1000):
        graph = lowered(channels, count)
        times = []
        for _ in range(ROUNDS):
            start = time.process_time()
            mf.auto_optimize(graph)
            times.append(time.process_time() - start)
        seconds[count] = min(times)
        print(f"{count:5} mechanisms: {seconds[count]:.2f} s, best of {ROUNDS}")
    ratio = seconds[1000] / seconds[100]
    print(f"ratio: {ratio:.1f} (target: at most 15)")
    return 0 if seconds[100] < 1 and ratio <= 15 else 1


if __name__ == "__main__":
    sys.exit(main())
