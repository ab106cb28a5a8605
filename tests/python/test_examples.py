"""The examples run as they are, and show what they claim to."""

import os
import re
import sys

import pytest

from support import ROOT, run_process


def run_example(name, *arguments):
    return run_process(sys.executable, ROOT / "examples" / name, *arguments)


def test_the_demo():
    output = run_example("demo.py", "--size", 16)
    assert re.search(r"[1-9][\d,]* spikes", output)
    assert "times as fast" in output


@pytest.mark.parametrize("release", ["0.11", "0.12"])
def test_speeding_up_an_arbor_model(release, monkeypatch):
    if release == "0.11":
        if not os.environ.get("MECHFUSE_OLDEST_ARBOR"):
            pytest.skip("set MECHFUSE_OLDEST_ARBOR to a folder that holds Arbor 0.11")
        monkeypatch.setenv("PYTHONPATH", os.environ["MECHFUSE_OLDEST_ARBOR"], prepend=os.pathsep)
    imported = run_process(sys.executable, "-c", "import arbor; print(arbor.__version__)")
    assert imported.startswith(release)
    output = run_example("arbor_cell.py")
    assert "700 CVs  fused: hh, pas" in output
    assert float(re.search(r"at most (\S+) mV", output)[1]) < 1e-6


def test_speeding_up_a_neuron_model():
    output = run_example("neuron_cell.py")
    assert set(re.search(r"accelerated: (.*)", output)[1].split(", ")) == {"hh", "pas", "ExpSyn"}
    spikes, difference = re.search(r"over (\d+) spikes.* at most (\S+) mV", output).groups()
    assert int(spikes) >= 5
    assert float(difference) < 1e-6


def test_sweeping_a_conductance(tmp_path):
    output = run_example("sweep.py", tmp_path / "rates.png")
    first, last = map(int, re.findall(r"(\d+) Hz", output))
    assert first > 1.5 * last > 0
    assert (tmp_path / "rates.png").read_bytes().startswith(b"\x89PNG")


def test_finding_out_why_a_fusion_was_refused():
    output = run_example("refused_fusion.py")
    assert len(re.findall(r"^\s*map i", output, re.MULTILINE)) == 2
    assert re.search(r"may read u\[i - 1\] \(heat\.sdfg:6", output)
    assert float(re.search(r"within (\S+) of", output)[1]) < 1e-15
