"""DaCe's saved graphs, GT4Py's lowering, and life without either."""

import gzip
import importlib
import json
import re
import sys

import numpy as np
import pytest

import mechfuse as mf
from mechfuse._cli import main
from support import ROOT, run_process


@pytest.fixture(scope="module")
def sdfg():
    dace = pytest.importorskip("dace")
    size = dace.symbol("size")

    @dace.program
    def axpy(a: dace.float64, x: dace.float64[size], y: dace.float64[size]):
        y += a * x

    return axpy.to_sdfg()


@pytest.mark.parametrize("name", ["axpy.sdfg", "axpy.sdfgz"])
def test_a_saved_graph(sdfg, name, tmp_path, capsys):
    path = tmp_path / name
    sdfg.save(str(path), compress=name.endswith("z"))
    assert main(["opt", str(path)]) == 0
    for graph in (mf.Graph.parse(capsys.readouterr().out), mf.from_dace(path), mf.Graph.load(path)):
        y = np.ones(3)
        graph.interpret(a=2.0, x=np.arange(3.0), y=y)
        assert y.tolist() == [1, 3, 5]


@pytest.mark.parametrize(
    "contents", [b"{", b'{"type": "other"}', gzip.compress(b"[]"), gzip.compress(b"{}")[:-9]]
)
def test_another_file_is_refused(contents, tmp_path):
    (tmp_path / "bad.sdfg").write_bytes(contents)
    with pytest.raises(mf.InputError, match=r"bad\.sdfg: error: .*no graph that DaCe has saved"):
        mf.Graph.load(tmp_path / "bad.sdfg")


def test_a_node_that_dace_cannot_read_is_not_left_out(sdfg, tmp_path):
    (tmp_path / "bad.sdfg").write_text(json.dumps(sdfg.to_json()).replace('"Tasklet"', '"Novel"'))
    with pytest.raises(mf.InputError, match="cannot read this graph"):
        mf.from_dace(tmp_path / "bad.sdfg")


def test_another_object_is_refused(sdfg):
    with pytest.raises(mf.InputError, match=r"must be a dace\.SDFG"):
        mf.from_dace(sdfg.start_block)


def test_importing_mechfuse_does_not_import_dace():
    code = "import sys, mechfuse._cli; print('dace' in sys.modules or 'sympy' in sys.modules)"
    assert run_process(sys.executable, "-c", code).strip() == "False"


def test_without_dace_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "dace", None)
    with pytest.raises(mf.NotFoundError, match=re.escape('pip install "mechfuse[dace]"')):
        mf.from_dace(object())


@pytest.mark.filterwarnings("ignore:.*maps to unused symbol")
@pytest.mark.parametrize("name", ["cartesian", "unstructured", "scan"])
def test_a_gt4py_stencil(name, monkeypatch):
    pytest.importorskip("gt4py.next")
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    case = importlib.import_module("gt4py_programs").CASES[name](5, 4)
    lowered = case.lower()
    graph, offered = mf.from_dace(lowered), case.arguments(lowered)
    for run in (graph.interpret, mf.auto_optimize(graph).interpret):
        offered["out"][...] = np.nan
        run(**{name: offered[name] for name in [*graph.arguments, *graph.symbols]})
        np.testing.assert_allclose(offered["out"], case.numpy(), 0, 1e-13)


def test_the_gt4py_example():
    pytest.importorskip("gt4py.next")
    output = run_process(sys.executable, ROOT / "examples/gt4py_operator.py")
    assert re.search(r"transient arrays +[1-9]\d* +0\n", output)
    assert float(re.search(r"within (\S+) of", output)[1]) < 1e-14
