"""Written and random graphs against the interpreter, by the program of tests/gpu."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support import run_process

SHARDS = 6


@pytest.fixture(scope="module")
def gpu_tests(prepared):
    """A folder with the program, and those of its libraries that another machine may lack."""

    def copy(folder):
        if not os.environ.get("MECHFUSE_BUILD"):
            pytest.skip("set MECHFUSE_BUILD to a build tree that has the target gpu_tests")
        program = Path(os.environ["MECHFUSE_BUILD"]) / "tests/gpu/gpu_tests"
        run_process("strip", program, "-o", folder / program.name)
        loaded = re.findall(r"(lib(?:absl|gtest|gmock)\S*) => (\S+)", run_process("ldd", program))
        for name, path in loaded:
            shutil.copyfile(path, folder / name)

    return prepared("gpu-tests", copy)


@pytest.mark.gpu
@pytest.mark.parametrize("shard", range(SHARDS))
def test_graphs_agree_with_the_interpreter(gpu_tests, on_gpu, shard):
    libraries = filter(None, [str(gpu_tests), os.environ.get("LD_LIBRARY_PATH")])
    settings = {"GTEST_TOTAL_SHARDS": str(SHARDS), "GTEST_SHARD_INDEX": str(shard)}
    settings["LD_LIBRARY_PATH"] = os.pathsep.join(libraries)
    # Each seed is a batch of ten random graphs. The double has its own run of them in ctest.
    settings["MECHFUSE_SEEDS"] = "12" if on_gpu else "1"
    output = run_process(gpu_tests / "gpu_tests", env=os.environ | settings)
    assert re.search(r"PASSED  \] [1-9]", output)
    assert "SKIPPED" not in output
