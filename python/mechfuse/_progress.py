"""A progress bar, which stays hidden unless a run proves long."""

import contextlib
import sys
from collections.abc import Callable, Iterator

Progress = Callable[[int, int], object]
"""Takes the steps done and the steps in all."""

_DELAY = 1.0  # In seconds.


@contextlib.contextmanager
def reporter(progress: Progress | bool | None) -> Iterator[Progress]:
    """`progress` itself if it is callable; else a bar, if True, or if None on a terminal."""
    if progress is None:
        progress = sys.stderr is not None and sys.stderr.isatty()
    bar = None

    def draw(done: int, total: int) -> None:
        nonlocal bar
        # A run that ends before its first report pays neither for the import nor for a bar.
        if bar is None and progress and done < total:
            from tqdm import tqdm  # type: ignore[import-untyped]

            bar = stack.enter_context(tqdm(total=total, unit="step", delay=_DELAY, leave=False))
        if bar is not None:
            bar.update(done - bar.n)

    with contextlib.ExitStack() as stack:
        yield progress if callable(progress) else draw
