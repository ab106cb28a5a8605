"""Arrays whose dimensions the program multiplies out itself, as in a[i*m + j]."""

import numpy as np
import pytest

import mechfuse as mf

DECLARATIONS = """mechfuse 1
symbol n, m, p
array a: f64[n*m*p]
array b: f64[n*m*p]
array c: f64[n*m]
array d: f64[n*m]
array pairs: f64[n*m*2]
transient t: f64[n*m]
"""
PROGRAMS = {
    "transpose": "map i in 0:n, j in 0:m { d[j*n + i] = c[i*m + j] }",
    "nested": "map i in 0:n, j in 0:m, k in 0:p { b[(i*m + j)*p + k] = a[i*m*p + j*p + k] + 1 }",
    "mirror": "map i in 0:n, j in 0:m { d[i*m + (m - 1 - j)] = c[i*m + j] }",
    "pairs": "map i in 0:n, j in 0:m, k in 0:2 { pairs[(i*m + j)*2 + k] = c[i*m + j] + f64(k) }",
    "edge": "map i in 0:n { d[i*m] = c[i*m + m - 1] }",
    "scan": "for j in 1:m { map i in 0:n { d[i*m + j] = d[i*m + j]/2 + c[i*m + j] } }",
    "planes": """for i in 0:n {
        map j in 0:m, k in 0:p { b[(i*m + j)*p + k] = a[(i*m + j)*p + k]*c[i*m + j] }
    }""",
    "stencil": """for step in 0:3 {
        map i in 1:n - 1, j in 1:m - 1 { d[i*m + j] = c[i*m + j - m] + c[(i + 1)*m + j + 1] }
        map i in 1:n - 1, j in 1:m - 1 { c[i*m + j] = d[i*m + j - 1] - d[i*m + j + m] }
    }""",
    "chain": """map i in 0:n, j in 0:m { t[i*m + j] = 2*c[i*m + j] }
        map i in 0:n, j in 0:m { d[i*m + j] = t[i*m + j] + t[i*m + (j + 1) % m] }""",
}


@pytest.mark.parametrize("bound", [{}, {"n": 7}, {"m": 19}, {"p": 5}], ids=str)
@pytest.mark.parametrize("name", PROGRAMS)
def test_optimised_programs_match_the_interpreter(name, bound):
    graph = mf.Graph.parse(DECLARATIONS + PROGRAMS[name])
    results = []
    for run in (graph.interpret, mf.compile(mf.auto_optimize(graph, constants=bound))):
        arguments = graph.allocate(n=7, m=19, p=5)
        for array in graph.arguments:
            arguments[array][:] = np.arange(arguments[array].size) % 11
        run(**arguments)
        results.append(arguments)
    np.testing.assert_equal(*results)


@pytest.mark.parametrize(
    "body",
    [
        "map i in 0:n, j in 0:m + 1 { d[i*m + j] = 1 }",
        "map i in 0:n, j in 0:m { d[i*n + j] = 1 }",
        "map i in 0:n, j in 0:m { d[i*m + j] = d[j*n + i] }",
        "map i in 1:n, j in 0:m { d[i*m + j] = d[i*m + j - m] }",
    ],
)
def test_races_are_still_refused(body):
    with pytest.raises(mf.InputError, match="rule 8"):
        mf.Graph.parse(DECLARATIONS + body)


def test_an_extent_that_wraps_is_refused():
    graph = mf.Graph.parse(
        "mechfuse 1\nsymbol n, m\narray d: f64[n*m]\nmap i in 0:n, j in 0:m { d[i*m + j] = 1 }"
    )
    with pytest.raises(mf.InputError, match="overflows"):
        mf.compile(graph)(d=np.zeros(0), n=2**32, m=2**32)
