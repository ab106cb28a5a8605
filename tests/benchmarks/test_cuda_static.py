"""What the GPU kernels of a published region do in a step, counted in their PTX."""

import shutil

import pytest

from cuda_static import DENDRITE_GOALS, count_ours
from suite.cases import all_cases


@pytest.mark.skipif(not shutil.which("nvcc"), reason="the CUDA Toolkit's nvcc is not on the PATH")
def test_the_dendrite_meets_its_static_targets(data, tmp_path):
    ordinary, whole = count_ours(all_cases(data)["dendrite"], tmp_path)
    for what, most in DENDRITE_GOALS.items():
        assert 0 < ordinary[what] <= most
    assert whole["stack"] == 0
