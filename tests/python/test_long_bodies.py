"""Bodies that are too long for one function (codegen/cpu/pieces.h), against the interpreter."""

import numpy as np
import pytest

import mechfuse as mf

DELAY = """DEFINE N 600
NEURON { SUFFIX delay NONSPECIFIC_CURRENT i RANGE out, gain }
PARAMETER { gain = 1  decay = 0.75 }
ASSIGNED { v i out buf[N] }
INITIAL { FROM j = 0 TO N-1 { buf[j] = gain*j } }
BREAKPOINT {
    SOLVE shift
    i = 1e-6*out
}
PROCEDURE shift() {
    LOCAL first
    first = buf[0]
    %s
    out = buf[0] + buf[299] + buf[N-1]
}
"""
BODIES = {
    "down": "FROM j = 0 TO N-2 { buf[j] = buf[j+1] }  buf[N-1] = v",
    "up": "FROM j = 1 TO N-1 { buf[N-j] = buf[N-j-1] }  buf[0] = v",
    "round": "FROM j = 0 TO N-2 { buf[j] = buf[j+1] }  buf[N-1] = first",
    "chain": "FROM j = 1 TO N-1 { buf[j] = decay*buf[j] + 0.25*buf[j-1] }  buf[0] = v",
    "some lanes": "if (v > -65) { FROM j = 0 TO N-2 { buf[j] = buf[j+1] - 1 } }",
    "functions": "FROM j = 0 TO N-1 { if (buf[j] > 300) { buf[j] = exp(v/50)*buf[j] } }",
}


@pytest.mark.parametrize("math", ["strict", "fast"])
@pytest.mark.parametrize("body", BODIES)
def test_long_arrays(body, math):
    mechanism = mf.Mechanism.parse(DELAY % BODIES[body])
    results = []
    for options in ({"backend": "interpreter"}, {"math": math}):
        cells = mf.Population(mechanism, 11, **options)
        cells["delay.gain"] = np.linspace(0.5, 2, 11)
        cells.current_clamp(np.linspace(-1, 1, 11))
        cells.run(steps=7)
        results.append(np.hstack([cells[name] for name in sorted(cells.variables)]))
    np.testing.assert_allclose(results[1], results[0], rtol=1e-12)


@pytest.mark.parametrize(
    "stores",
    [
        "y[i] = a; a += x[i]",
        "y[i] = a; a = x[i]; a = 2*x[i]",
        "let o = a; a = b; b = o",
        "let o = a; a = b; y[i] = o",
    ],
)
def test_a_tasklet_loads_before_it_stores(stores):
    others = range(510)
    graph = mf.Graph.parse(
        "mechfuse 2; symbol n; array x: f64[n]; array y: f64[n]; array z: f64[n]\n"
        + "".join(f"array p{k}: f64[n]\n" for k in others)
        + "map i in 0:n { local a: f64; local b: f64; a = x[i]*3; b = x[i] + 7\n"
        + f"tasklet {{ {stores}; {'; '.join(f'p{k}[i] = x[i]' for k in others)} }}\n"
        + "z[i] = a - b }"
    )
    results = []
    for run in (graph.interpret, mf.compile(graph)):
        arrays = graph.allocate(n=11) | {"x": np.linspace(1, 2, 11)}
        run(**arrays)
        results.append([arrays[name].tolist() for name in ("y", "z", "p509")])
    assert results[1] == results[0]
