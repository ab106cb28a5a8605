"""Times a call of a small compiled program from Python, beside the same work in NumPy."""

import functools
import timeit

import numpy as np

import mechfuse as mf

GRAPH = """mechfuse 1
symbol n
array x: f64[n]
array y: f64[n]
array z: f64[n]
scalar a: f64
map i in 0:n { z[i] = a*x[i] + y[i] }
"""
CALLS = 2000


def main() -> None:
    program = mf.compile(mf.auto_optimize(mf.Graph.parse(GRAPH)))
    x, y, z = np.arange(16.0), np.ones(16), np.zeros(16)
    contenders = {
        "mechfuse": functools.partial(program, x=x, y=y, z=z, a=2.0),
        "NumPy": lambda: np.add(2.0 * x, y, out=z),
    }
    for name, call in contenders.items():
        z[:] = 0
        seconds = min(timeit.repeat(call, number=CALLS, repeat=50)) / CALLS
        np.testing.assert_array_equal(z, 2 * x + y)
        print(f"{name}: {1e6 * seconds:.1f} us")


if __name__ == "__main__":
    main()
