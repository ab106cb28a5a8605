"""Takes a GT4Py field operator through GT4Py's own lowering, and then through mechfuse.

Needs `pip install gt4py==1.2.6`, which brings the release of DaCe that mechfuse reads.
"""

import warnings

import gt4py.next as gtx
import numpy as np
from gt4py.next.iterator.transforms import apply_fieldview_transforms
from gt4py.next.program_processors.runners.dace import lowering, sdfg_callable

import mechfuse as mf

IDim, JDim = gtx.Dimension("IDim"), gtx.Dimension("JDim")
Plane = gtx.Field[gtx.Dims[IDim, JDim], float]


@gtx.field_operator
def laplacian(f: Plane) -> Plane:
    return f(IDim + 1) + f(IDim - 1) + f(JDim + 1) + f(JDim - 1) - 4.0 * f


@gtx.field_operator
def hyperdiffusion(f: Plane, rate: float) -> Plane:
    return f - rate * laplacian(laplacian(f))


@gtx.program
def step(f: Plane, rate: float, out: Plane):
    hyperdiffusion(f, rate, out=out)


def numpy_laplacian(f):
    return f[2:, 1:-1] + f[:-2, 1:-1] + f[1:-1, 2:] + f[1:-1, :-2] - 4 * f[1:-1, 1:-1]


# GT4Py lowers the program to one of DaCe's graphs, with a map for each operation.
warnings.filterwarnings("ignore", module="dace")
sdfg = lowering.lower_program_to_sdfg(
    apply_fieldview_transforms(step.gtir, offset_provider={}), offset_provider_type={}
)
graph = mf.from_dace(sdfg)

# A field's domain and strides are symbols of that graph, and GT4Py knows their names.
values = np.random.default_rng(0).random((68, 52))
f = gtx.as_field({IDim: (-2, 66), JDim: (-2, 50)}, values)
out = gtx.zeros({IDim: (0, 64), JDim: (0, 48)})
offered = sdfg_callable.get_sdfg_args(sdfg, {}, f, 0.01, out)
arguments = {name: offered[name] for name in [*graph.arguments, *graph.symbols]}

# The optimiser can use whole vectors once it knows which dimension is contiguous.
best = mf.auto_optimize(graph, constants={"__f_IDim_stride": 1, "__out_IDim_stride": 1})
print(best.report.summary)
mf.compile(best)(**arguments)

expected = values[2:-2, 2:-2] - 0.01 * numpy_laplacian(numpy_laplacian(values))
print(f"The result is within {np.abs(out.asnumpy() - expected).max():.1e} of NumPy's.")
