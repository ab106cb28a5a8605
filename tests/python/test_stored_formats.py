"""Every release must open the files in stored/ whole. Add files there, and change none."""

import json
import pickle
import shutil

import pytest

import mechfuse as mf
from mechfuse import _core
from mechfuse._tuning.journal import Journal
from support import ROOT
from trace_checks import paired_runs

STORED = ROOT / "tests/python/stored"


@pytest.fixture(params=["\n", "\r\n", "\r"], ids=["lf", "crlf", "cr"])
def sample(request, tmp_path):
    """Gives a copy of a stored file, with each kind of line end."""

    def copy(name):
        (tmp_path / name).write_text((STORED / name).read_text(), newline=request.param)
        return tmp_path / name

    return copy


def statements(text):
    return [line for line in text.splitlines() if not line.startswith("#")]


@pytest.mark.parametrize("version", ["1", "2", "2.arrays"])
def test_a_graph(sample, version):
    file = sample(f"format-{version}.sdfg")
    assert statements(str(mf.Graph.load(file)))[1:] == statements(file.read_text())[1:]


def test_a_list_of_groups(sample):
    assert _core.read_groups(sample("format-1.groups")) == [["hh", "leak", "pas"], ["hh", "pas"]]


def test_a_schedule(sample):
    file = sample("format-1.schedule")
    schedule = mf.Schedule.load(file)
    assert schedule.parameters == {
        "block_size_x": 64,
        "tiling_factor": 2,
        "interleave": 3,
        "blocking_size": 40,
        "time_blocking": 0,
        "max_live_values": 48,
        "max_operations": 512,
    }
    assert sorted(statements(str(schedule))) == sorted(statements(file.read_text()))


def test_the_measurements_of_a_search(tmp_path):
    name = "format-1.schedule.log"
    shutil.copy(STORED / name, tmp_path)
    conditions = json.loads((STORED / name).read_text().splitlines()[0])
    journal = Journal(tmp_path / name, conditions)
    assert [
        (one.parameters["interleave"], one.status, one.time, one.note)
        for one in journal.measurements
    ] == [(0, "verified", 3.5, ""), (2, "wrong", None, "y[0] is 1.0, and should be 2.0")]
    assert journal.seconds >= 200.5
    assert (tmp_path / name).read_text() == (STORED / name).read_text()


def test_a_cell():
    cell = pickle.loads((STORED / "format-1.cell.pickle").read_bytes())
    assert (cell.celsius, cell.dt, cell.v_init) == (34, 0.025, -65)
    assert cell.sections == ("soma", "dend[1]", "dend[0]")
    assert cell.section_lists["dend"] == ("dend[0]", "dend[1]")
    assert cell.mechanisms["shells"].parameters == {"k": 2, "shared": 7}
    assert cell.sites[cell._centre] == ("soma", 0.5)
    assert cell._parent.tolist() == [-1, 0, 1, 4, 5, 6, 1, 2, 7, 8, 9]
    assert (cell._area[4], cell._ri[4], cell._branches[6]) == pytest.approx((188.4956, 9.549297, 2))
    assert cell._places["Source"].tolist() == [8]
    assert [array.tolist() for array in cell._values["shells.c[2]"]] == [[1], [5]]
    assert cell._globals["shells.w[1]"] == 8
    assert cell._ion_styles["k"][6:].tolist() == [-1, 0, 7, 0, -1]
    assert cell._without_tables == frozenset()


def test_a_trace():
    file = STORED / "format-1.trace.json"
    summary = mf.TraceSummary.load(file)
    assert {row.name: (row.members, row.runs) for row in summary.kernels} == {
        "steps map_0": (("add",), 2),
        "steps map_1": (("keep",), 2),
    }
    assert sorted(count for *_, count in summary.edges) == [1, 2]
    assert (len(paired_runs(file)), summary.dropped) == (3, 2)
