"""A one-line progress display, which stays hidden unless a run proves long."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

Progress = Callable[[int, int], object]
"""Takes the steps done and the steps in all."""

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.2
_BAR_WIDTH = 24


class _Bar:
    def __init__(self) -> None:
        self._start = time.monotonic()
        self._next_draw = _QUIET_SECONDS
        self._width = 0

    def draw(self, done: int, total: int) -> None:
        elapsed = time.monotonic() - self._start
        if elapsed < self._next_draw or done == 0:
            return
        self._next_draw = elapsed + _REDRAW_SECONDS
        bar = "#" * (_BAR_WIDTH * done // total)
        left = elapsed * (total - done) / done
        line = f"[{bar:<{_BAR_WIDTH}}] {done / total:4.0%} of {total:,} steps, {left:,.0f} s left"
        self._width = max(self._width, len(line))
        print(f"\r{line:<{self._width}}", end="", file=sys.stderr, flush=True)

    def erase(self) -> None:
        if self._width:
            print(f"\r{'':<{self._width}}\r", end="", file=sys.stderr, flush=True)


@contextlib.contextmanager
def reporter(progress: Progress | bool | None) -> Iterator[Progress]:
    """`progress` itself if it is callable; else a bar, if True, or if None on a terminal."""
    if progress is None:
        progress = sys.stderr is not None and sys.stderr.isatty()
    if callable(progress):
        yield progress
    elif progress:
        bar = _Bar()
        try:
            yield bar.draw
        finally:
            bar.erase()
    else:
        yield lambda done, total: None
