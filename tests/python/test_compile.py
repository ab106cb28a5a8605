import numpy as np
import pytest

import mechfuse as mf
from mechfuse import _program
from support import AXPY


@pytest.fixture
def graph():
    return mf.Graph.parse(AXPY)


@pytest.mark.parametrize("instruction_set", ["scalar", "portable"])
def test_compiles_for_the_instruction_set_asked_for(graph, instruction_set):
    program = mf.compile(graph, instruction_set=instruction_set, threads=2)
    y = np.zeros(11)
    program(x=np.arange(11.0), y=y, a=2)
    assert y.tolist() == list(range(0, 22, 2))
    assert (program.target, program.instruction_set) == ("cpu", instruction_set)
    assert (program.graph, program.cubins) == (graph, {})


def test_cuda_compiles_without_a_gpu(graph):
    program = mf.compile(graph, target="cuda", cuda_architectures="sm_86", block_size_x=64)
    assert "#define block_size_x 64" in program.source
    assert (list(program.cubins), program.instruction_set) == (["sm_86"], None)


def test_finds_nvrtc_in_nvidias_wheels(tmp_path, monkeypatch):
    folder = tmp_path / "nvidia/cu13/lib"
    folder.mkdir(parents=True)
    (folder / "libnvrtc.so.13").touch()
    monkeypatch.syspath_prepend(tmp_path)
    assert _program.nvrtc_wheel_folders()[0] == str(folder)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "gpu"}, "cuda"),
        ({"instruction_set": "sse"}, "avx2"),
        ({"threads": 0}, "at least 1"),
        ({"target": "cuda", "cuda_architectures": ["volta"]}, "volta"),
    ],
)
def test_refuses_bad_options(graph, options, message):
    with pytest.raises(mf.Error, match=message):
        mf.compile(graph, **options)


def test_a_missing_compiler_gets_advice(graph, tmp_path, monkeypatch):
    monkeypatch.setenv("MECHFUSE_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in ["CXX", "MECHFUSE_CXX"]:
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(mf.Error, match=r"install g\+\+"):
        mf.compile(graph)
