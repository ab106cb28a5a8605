"""The programs of workloads/array_programs.py, as mechfuse and CuPy run them on a GPU."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import mechfuse as mf
from cuda_double import Driver, InterfaceArray
from workloads.array_programs import Arguments, load_kernels, moved


class Contender(NamedTuple):
    """A program whose arrays are on the GPU already."""

    run: Callable[[], object]
    """When it returns, its work has ended or is in the default stream."""
    read: Callable[[str], Any]
    """Gives an output as a NumPy array."""


def with_mechfuse(path: Path, arguments: Arguments, driver: Driver) -> Contender:
    graph = mf.Graph.load(path)
    program = mf.compile(mf.auto_optimize(graph, target="cuda"))

    def upload(values: Any) -> InterfaceArray:
        array = InterfaceArray(driver, values, stream=None)
        driver.call("cuStreamSynchronize", array.stream)
        return array

    on_gpu = moved(arguments, upload)
    return Contender(lambda: program(**on_gpu), lambda output: on_gpu[output].get())


def with_cupy(
    data: Path | None, name: str, arguments: Arguments, xp: Any, sparse: Any
) -> Contender:
    """The NumPy reference itself, run on `xp`: CuPy, or NumPy for a test of this function.

    Three references use what CuPy lacks or would wait for, and are written again here.
    """
    kernels = load_kernels(name, data)
    kernels.np = xp
    given = moved(arguments, xp.array)
    if name == "spmv":
        shape = (len(given["y"]), len(given["x"]))
        matrix = sparse.csr_matrix((given["value"], given["column"], given["start"]), shape=shape)

        def run() -> None:
            given["y"] = matrix @ given["x"]

    elif name == "mandelbrot":
        run = functools.partial(_mandelbrot, xp, **given)
    elif name == "seidel_2d":
        run = functools.partial(_seidel, xp.array(seidel_matrix(len(given["a"]))), **given)
    else:
        run = functools.partial(kernels.KERNELS[name].numpy, **given)
    return Contender(run, lambda output: getattr(xp, "asnumpy", np.asarray)(given[output]))


def seidel_matrix(n: int) -> Any:
    """Solves x[j] = (r[j] + x[j - 1])/9 along a row: x is this times r, where r[0] is 9*x[0]."""
    distance = np.subtract.outer(np.arange(n - 1), np.arange(n - 1))
    return np.tril(9.0 ** -(np.abs(distance) + 1))


def _seidel(matrix: Any, a: Any, steps: int) -> None:
    for _ in range(steps):
        for i in range(1, len(a) - 1):
            both = a[i - 1] + a[i + 1]
            rest = both[:-2] + both[1:-1] + both[2:] + a[i, 1:-1] + a[i, 2:]
            a[i, 1:-1] = matrix[1:, 1:] @ rest + 9 * a[i, 0] * matrix[1:, 0]


def _mandelbrot(xp: Any, re: Any, im: Any, count: Any, limit: int) -> None:
    x, y = xp.zeros(count.shape), xp.zeros(count.shape)
    count[...] = 0
    for _ in range(limit):
        live = x * x + y * y < 4
        count += live
        x, y = xp.where(live, x * x - y * y + re, x), xp.where(live, 2 * x * y + im[:, None], y)
