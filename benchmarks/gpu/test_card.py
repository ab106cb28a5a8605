"""The card's own limits, beside which the other times are read."""

import pytest

from gpu.timing import bytes_per_second, float64_operations_per_second
from mechfuse import _core


@pytest.mark.gpu("timings")
def test_measures_the_bandwidth_and_the_float64_rate(driver, on_gpu, figure):
    architecture, multiprocessors = _core.describe_gpu()
    size, blocks, steps = (1 << 30, 32 * multiprocessors, 8192) if on_gpu else (1 << 16, 1, 16)
    bandwidth = bytes_per_second(driver, size)
    rate = float64_operations_per_second(driver, blocks, steps)
    # Far beyond any card's: only a span that missed its work could give such figures.
    assert 0 < bandwidth < 1e14
    assert 0 < rate < 1e15
    row = {"Architecture": architecture, "Multiprocessors": multiprocessors}
    figure("The card", row | {"Copy, GB/s": bandwidth / 1e9, "Float64, GFLOP/s": rate / 1e9})
