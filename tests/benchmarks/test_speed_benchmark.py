"""That the benchmarks measure what they say. No result here depends on a time."""

import dataclasses
import math

import numpy as np
import pytest

import mechfuse as mf
import population
from suite import arbor_runs, kernels
from suite.abi import Cable
from suite.cases import EXAMPLE, Case, data_folder
from suite.limits import Work, work_of_step
from suite.measure import Isa, Settings, require_agreement
from suite.toolchain import BenchmarkError, Modcc

POOL = """
NEURON { SUFFIX pool USEION ca READ eca WRITE ica, cai RANGE gbar }
PARAMETER { gbar = 1 tau = 3 }
STATE { cai }
INITIAL { cai = 0.5 }
BREAKPOINT {
    SOLVE states METHOD cnexp
    ica = gbar*(v - eca)
}
DERIVATIVE states { cai' = (exp(v/50) - cai)/tau }
"""


def test_the_driver_compares_modcc_with_mechfuse(tmp_path):
    file = tmp_path / "pool.mod"
    file.write_text(POOL)
    case = Case("pool", {"pool": file}, {"pool": {"gbar": 0.25, "tau": 2}}, 34, {"ca": 100})
    peer = kernels.modcc_catalogues(tmp_path, case, Modcc(simd=False))
    ours = kernels.mechfuse_catalogues(tmp_path, case, "fast")

    def cables(our_case):
        return {
            kernels.SCALAR: Cable(tmp_path, case, peer, 19),
            kernels.FAST: Cable(tmp_path, our_case, ours, 19),
        }

    agreeing = cables(case)
    assert kernels.check(case, agreeing, 500)[kernels.FAST] < 1e-12
    cable = agreeing[kernels.FAST]
    np.testing.assert_allclose(cable.read("g"), 10 * 0.25)
    np.testing.assert_array_equal(cable.read("cai"), cable.read("pool.cai"))
    assert len(np.unique(cable.read("cai"))) == 19

    wrong = dataclasses.replace(case, parameters={"pool": {"gbar": 0.25, "tau": 2.00001}})
    with pytest.raises(BenchmarkError, match="disagrees: 'cai'"):
        kernels.check(case, cables(wrong), 500)


def test_without_data_the_population_benchmark_runs_the_examples(monkeypatch, capsys):
    monkeypatch.delenv("MECHFUSE_DATA", raising=False)
    monkeypatch.setattr("sys.argv", ["population.py", "--size=19", "--steps=9", "--rounds=1"])
    population.main()
    table, notice = capsys.readouterr()
    assert "MECHFUSE_DATA is not set" in notice
    assert "19 somata of `examples`" in table
    assert table.count("| optimized | ") == table.count("| unoptimized | ") >= 2


def test_without_data_arbor_runs_the_example_cable_beside_modcc(tmp_path):
    settings = Settings(None, tmp_path, True, (EXAMPLE,), (), (Isa("portable", "native"),))
    (table,) = arbor_runs.section(settings)
    (row,) = table.to_json()["rows"]
    assert row["Spikes"] > 0
    assert 0 < row["Largest difference, mV"] < 1e-6


def test_a_data_folder_that_lacks_a_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("MECHFUSE_DATA", str(tmp_path))
    with pytest.raises(BenchmarkError, match=r"lacks corpus/cells\.json"):
        data_folder("corpus/cells.json")


def test_nan_agrees_with_nothing():
    values = {"v": np.array([1, math.nan])}
    with pytest.raises(BenchmarkError, match="disagrees"):
        require_agreement("it", values, values, 1)


def test_counts_leave_out_uniform_work_and_fallbacks():
    graph = mf.Graph.parse("""mechfuse 2
        symbol n, phase
        array a: f64[n]
        array b: f64[n]
        array c: f64[n]
        scalar s: f64
        transient t: f64
        t = s/3
        map i in 0:n {
          local risk: f64
          risk = -a[i]*1e-30 + t
          if not risk < 1e200 unlikely { risk = c[i]/risk }
          b[i] += exp(a[i])/risk
        }
    """)
    # Both phases run the map, whose two tasklets each load a[i].
    assert work_of_step(graph) == Work(2 * (3 + 15), 2 * 1, 2 * 4 * 8)
