"""Times work between CUDA events, and measures the card's own limits."""

import ctypes
import statistics
from collections.abc import Callable

from cuda_double import Driver

_MOST_REPEATS = 25
_SECONDS_FOR_REPEATS = 0.25
_CHAINS = 8
# Independent chains of multiply-adds, whose sum is stored so that none is dead.
_MULTIPLY_ADDS = f"""
extern "C" __global__ void chains(double* sums, long steps) {{
  double x[{_CHAINS}];
  for (int k = 0; k < {_CHAINS}; ++k) x[k] = 1.0 / (2 + k + threadIdx.x);
  #pragma unroll 16
  for (int step = 0; step < int(steps); ++step) {{
    for (int k = 0; k < {_CHAINS}; ++k) x[k] = fma(x[k], -0.999, 0.7);
  }}
  double sum = 0;
  for (int k = 0; k < {_CHAINS}; ++k) sum += x[k];
  sums[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}}
"""


def median_seconds(driver: Driver, work: Callable[[], object]) -> float:
    """Of up to 25 calls, between events in the default stream. The caller has warmed `work` up.

    Work in another stream must have ended when `work` returns. The span includes the time for
    which the GPU waits for the host, as a user would see it.
    """
    start, end = (driver.new("cuEventCreate", 0) for _ in range(2))
    milliseconds = ctypes.c_float()
    spans: list[float] = []
    while len(spans) < _MOST_REPEATS and sum(spans) < _SECONDS_FOR_REPEATS:
        driver.call("cuEventRecord", start, 0)
        driver.call("cuStreamSynchronize", 0)
        work()
        driver.call("cuEventRecord", end, 0)
        driver.call("cuEventSynchronize", end)
        driver.call("cuEventElapsedTime", ctypes.byref(milliseconds), start, end)
        spans.append(milliseconds.value / 1e3)
    for event in (start, end):
        driver.call("cuEventDestroy_v2", event)
    return statistics.median(spans)


def bytes_per_second(driver: Driver, size: int) -> float:
    """Of a copy within the card, counting the bytes read and those written."""
    source, target = (driver.new("cuMemAlloc_v2", size) for _ in range(2))
    driver.call("cuMemsetD8Async", source, 0x5A, size, 0)

    def copy() -> None:
        driver.call("cuMemcpyDtoD_v2", target, source, size)

    copy()
    seconds = median_seconds(driver, copy)
    for address in (source, target):
        driver.call("cuMemFree_v2", address)
    return 2 * size / seconds


def float64_operations_per_second(driver: Driver, blocks: int, steps: int) -> float:
    """A multiply-add is two. Mechanisms cannot use the matrix units, so neither does this."""
    threads = 256
    kernel = driver.load_kernel(_MULTIPLY_ADDS, "chains")
    sums = driver.new("cuMemAlloc_v2", 8 * blocks * threads)

    def launch() -> None:
        driver.launch(kernel, (blocks, 1, 1), (threads, 1, 1), sums, steps)

    launch()
    seconds = median_seconds(driver, launch)
    driver.call("cuMemFree_v2", sums)
    return 2 * _CHAINS * steps * blocks * threads / seconds
