"""Optimises a stencil, and finds out why one fusion was refused."""

import numpy as np

import mechfuse as mf

HEAT = """mechfuse 1
symbol n
array u: f64[n]
transient curvature: f64[n]
transient change: f64[n]
map i in 1:n - 1 as curve { curvature[i] = u[i - 1] - 2*u[i] + u[i + 1] }
map i in 1:n - 1 as scale { change[i] = 0.25*curvature[i] }
map i in 1:n - 1 as update { u[i] = u[i] + change[i] }
"""

graph = mf.Graph.parse(HEAT, "heat.sdfg")
best = mf.auto_optimize(graph)
print(best)

# The first two maps became one. The third could not join them: the report says why.
print(best.report)

u = np.sin(np.linspace(0, 9, 1000))
reference = u.copy()
mf.compile(best)(u=u)
graph.interpret(u=reference)
print(f"the result is within {np.abs(u - reference).max():.0e} of the interpreter's")
