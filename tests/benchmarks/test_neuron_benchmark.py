"""That the benchmark inside NEURON runs, and refuses what disagrees. No test depends on a time."""

import numpy as np
import pytest

import accelerate
from inside import agreement
from suite.toolchain import BenchmarkError


def test_without_data_a_small_cell_agrees_with_neuron(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("MECHFUSE_DATA", raising=False)
    options = ["--quick", "--no-coreneuron", "--reports", f"--cache={tmp_path}"]
    accelerate.main(["cell", "hh-cvode", "soma", "hoc", *options])
    output = capsys.readouterr().out

    assert "accelerated: pas, hh\n" in output
    assert "hh: the model is too small" in output
    assert "Skipped `soma`: it needs MECHFUSE_DATA" in output
    assert "Skipped `hoc`: it needs --hay FOLDER" in output
    rows = [line.strip("|").split("|") for line in output.splitlines() if "| mechfuse |" in line]
    fixed, variable = rows
    # Kernels round differently, so no difference at all would mean that none had run.
    assert 0 < float(fixed[4]) < 1e-6
    assert float(variable[4]) < 1e-9
    assert int(variable[5]) > 10


@pytest.mark.parametrize(
    ("spikes", "complaint"),
    [
        ([10, 20], "has 2 values"),
        ([10, 20.001, 200], "'early spikes' is off"),
        ([10, 20, 201.5], "'spikes' is off"),
        ([10, 20, np.nan], "'spikes' is off"),
    ],
)
def test_other_spikes_are_refused(spikes, complaint):
    expected = np.array([10.0, 20, 200])
    late = np.array([10, 20, 200.5])
    assert agreement.require_same_spikes("it", late, expected, early=70) == (0, 0.5)
    with pytest.raises(BenchmarkError, match=complaint):
        agreement.require_same_spikes("it", np.array(spikes), expected, early=70)


def test_a_large_derivative_hides_no_error_in_a_small_one():
    state, expected = np.array([-10, 1e-4]), np.array([500, 1e-7])
    assert agreement.require_same_derivatives("it", expected * (1 + 1e-12), expected, state) > 0
    with pytest.raises(BenchmarkError, match="disagrees"):
        agreement.require_same_derivatives("it", np.array([500, 1.001e-7]), expected, state)
