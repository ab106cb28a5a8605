"""A catalogue's prefixes and disabled passes, and the report on a model that misses it."""

import sys

import arbor
import numpy as np
import pytest

import mechfuse as mf
from arbor_models import Network, Simulation, compare, compartment, painted
from support import command, run_process

GATE = """
NEURON { SUFFIX gate  NONSPECIFIC_CURRENT i  RANGE g  GLOBAL e }
PARAMETER { g = 0.001  e = -30 }
STATE { m }
INITIAL { m = 0.1 }
BREAKPOINT { SOLVE states METHOD cnexp  i = g*m*(v - e) }
DERIVATIVE states { m' = (1/(1 + exp(-(v + 50)/7)) - m)/(1 + 3/(exp(v/21) + exp(-v/42))) }
"""


@pytest.fixture
def gate(tmp_path):
    (tmp_path / "gate.mod").write_text(GATE)
    return tmp_path / "gate.mod"


def model(*names):
    return Network([compartment(painted({name: {} for name in names}, nanoamps=0.01))])


def report_of(network, catalogue):
    mf.arbor.report(clear=True)
    Simulation(network, catalogue).run(1)
    return mf.arbor.report()


def as_bluepyopt_makes_it():
    catalogue = arbor.catalogue()
    catalogue.extend(arbor.default_catalogue(), "default::")
    catalogue.extend(arbor.bbp_catalogue(), "BBP::")
    return catalogue


def test_bluepyopts_names_run_fused_and_give_arbors_numbers(data):
    ours = mf.arbor.catalogue(data / "corpus/arbor/bbp/Ih.mod", prefix="BBP::")
    report = compare(model("BBP::Ih", "default::pas/e=-75"), ours, as_bluepyopt_makes_it())
    assert report.groups == {("Ih", "pas"): 1}
    assert not report.singles
    assert not report.note


def test_each_prefix_names_the_same_mechanism(gate):
    catalogue = mf.arbor.catalogue(gate, prefix=["A::", "B::"])
    plain = Simulation(model("gate/e=-20", "arbor::pas"), catalogue).run(5)[0, "v"]
    for name in ("A::gate/e=-20", "B::gate/e=-20"):
        got = Simulation(model(name, "arbor::pas"), catalogue).run(5)[0, "v"]
        np.testing.assert_allclose(got, plain, rtol=1e-12)


def test_a_file_takes_a_default_name_only_when_asked(tmp_path):
    (tmp_path / "hh.mod").write_text(GATE.replace("SUFFIX gate", "SUFFIX hh"))
    catalogue = mf.arbor.catalogue(tmp_path, prefix="BBP::")
    assert set(catalogue["BBP::hh"].parameters) == {"g"}
    assert "gnabar" in catalogue["default::hh"].parameters
    assert set(mf.arbor.catalogue(tmp_path, prefix="default::")["default::hh"].parameters) == {"g"}


def test_bad_prefixes_are_refused(gate):
    with pytest.raises(mf.InputError, match="no '/'"):
        mf.arbor.catalogue(gate, prefix="a/")
    with pytest.raises(mf.InputError, match="prefix must be"):
        mf.arbor.catalogue(gate, prefix=3)
    (gate.parent / "as.mod").write_text(GATE.replace("SUFFIX gate", "SUFFIX as"))
    with pytest.raises(mf.InputError, match="'pas', which another mechanism has"):
        mf.arbor.catalogue(gate.parent, prefix="p")


def test_disabled_passes_do_not_run_even_with_a_warm_cache(gate):
    def voltages(**options):
        return Simulation(model("gate"), mf.arbor.catalogue(gate, **options)).run(200)[0, "v"]

    fast = voltages()
    plain = voltages(disable=["guarded-algebra", "fast-math", "contraction"])
    assert not np.array_equal(plain, fast)
    np.testing.assert_allclose(plain, fast, atol=1e-7)
    np.testing.assert_array_equal(voltages(), fast)


def test_an_unknown_pass_is_refused_at_once(gate, tmp_path):
    with pytest.raises(mf.InputError, match=r"no pass 'guarded-algebr'.*guarded-algebra"):
        mf.arbor.catalogue(gate, disable="guarded-algebr")
    result = command("build", gate, "--disable", "nothing", "-o", tmp_path / "x.so")
    assert "there is no pass 'nothing'" in result.stderr
    assert not (tmp_path / "x.so").exists()


def test_the_report_says_that_no_catalogue_was_made():
    code = "import mechfuse as mf; assert 'made no catalogue' in str(mf.arbor.report())"
    run_process(sys.executable, "-c", code)


def test_the_report_helps_with_a_catalogue_that_was_not_assigned(gate):
    mf.arbor.catalogue(gate, prefix="A::")
    report = report_of(model("pas"), arbor.default_catalogue())
    assert "properties.catalogue =" in str(report)
    assert "from its files: gate; also after A::" in str(report)
    assert "from its files: gate" in report._repr_html_()


def test_the_report_helps_where_only_built_in_mechanisms_ran(gate, monkeypatch):
    monkeypatch.setattr(mf.arbor, "_offers", [])  # Other tests have files named pas.mod.
    catalogue = mf.arbor.catalogue(gate)
    catalogue.extend(arbor.bbp_catalogue(), "BBP::")
    report = report_of(model("BBP::Ih", "pas"), catalogue)
    assert report.singles == {"pas": 1}
    assert 'prefix="BBP::"' in str(report)
    assert "properties.catalogue" not in str(report)
    assert not report_of(model("gate"), catalogue).note
