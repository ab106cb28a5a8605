"""The programs of examples/stencils, against NumPy."""

import copy
from pathlib import Path

import numpy as np
import pytest

import mechfuse as mf
from workloads.stencils import cases

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/stencils"
CASES = cases(side=7, levels=11)


def optimised(name):
    return mf.auto_optimize(mf.Graph.parse((EXAMPLES / f"{name}.sdfg").read_text()))


@pytest.mark.parametrize("name", CASES)
def test_a_compiled_stencil_matches_numpy(name):
    case = CASES[name]
    ours, theirs = copy.deepcopy(case.arguments), copy.deepcopy(case.arguments)
    mf.compile(optimised(name))(**ours)
    case.numpy(**theirs)
    assert not np.array_equal(theirs[case.output], case.arguments[case.output])
    np.testing.assert_allclose(ours[case.output], theirs[case.output], rtol=0, atol=1e-13)


def test_the_mesh_stencil_is_blocked_over_its_levels():
    assert "applied: block 'k'" in str(optimised("mesh_divergence").report)
