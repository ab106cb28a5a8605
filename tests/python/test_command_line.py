import json
import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

import mechfuse as mf
from mechfuse._cli import run, traces
from support import (
    AXPY,
    BROKEN,
    EXAMPLES,
    LEAK,
    PATIENCE_SECONDS,
    SUSPECT,
    command,
    count_spikes,
    output_of,
    read_csv,
    run_process,
    start_command,
)

FOREVER = 10**12


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "broken.mod").write_text(BROKEN)
    (tmp_path / "suspect.mod").write_text(SUSPECT)
    (tmp_path / "axpy.sdfg").write_text(AXPY)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def table_of(*arguments):
    return read_csv(output_of("run", *arguments, "--csv", "-"))


@pytest.mark.parametrize("words", ["check", "opt", "run --steps 1"])
def test_a_broken_file_gets_its_place_a_caret_and_status_1(words):
    process = start_command(*words.split(), "broken.mod")
    _, stderr = process.communicate(timeout=PATIENCE_SECONDS)
    first, line, caret, *_ = stderr.decode().splitlines()
    assert process.returncode == 1
    assert first.startswith("broken.mod:5:9: error: ")
    assert line.index("gbra") == caret.index("^")


@pytest.mark.parametrize(
    "words",
    [
        "",
        "frobnicate",
        "check",
        "check a.mod --semantics nest",
        "opt a.mod --target gpu",
        "opt a.mod --constant n",
        "opt",
        "opt axpy.sdfg suspect.mod",
        "opt axpy.sdfg --stand-alone",
        "run a.mod",
        "run a.mod --steps -1",
        "run a.mod --steps 1.5",
        "run a.mod --steps 3 --every 2",
        "run a.mod --steps 1 --dt 0",
        "run a.mod --steps 1 --clamp nan",
        "run a.mod --steps 1 --set g",
        "run a.mod --steps 1 --set g=0:1",
        "run a.mod --steps 1 --set g=1,2 --size 3",
        "run a.mod --steps 1 --inject 1@soon",
        "run a.mod --steps 1 --inject 0,05",
        "run a.mod --steps 1 --inject -0,5@1",
        "run a.mod --steps 1 --set g=1,000",
        "run a.mod --steps 1 --dt 0,025",
        "run a.mod --steps 1 --csv a.png --plot a.png",
        "run suspect.mod --steps 1 --plot picture",
    ],
)
def test_wrong_usage_is_status_2(words):
    outcome = command(*words.split())
    assert (outcome.status, outcome.stdout) == (2, "")
    assert "usage:" in outcome.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("check absent.mod", "absent.mod"),
        ("opt absent.sdfg", "absent.sdfg"),
        ("opt axpy.sdfg --passes nothing", "nothing"),
        ("opt axpy.sdfg --dump-dir axpy.sdfg/dumps", "axpy.sdfg/dumps"),
        ("run suspect.mod --steps 1 --set suspect.gg=1", "did you mean 'suspect.g'"),
        ("run suspect.mod --steps 1 --record w --csv -", "'w'"),
        ("run suspect.mod --steps 1 --csv absent/a.csv", "cannot write absent/a.csv"),
        ("run suspect.mod --steps 1 --csv absent/", "not the name of a file"),
        ("run suspect.mod --steps 1 --csv .", "cannot write ."),
        ("run suspect.mod --steps 1 --csv /dev/full", "cannot write /dev/full"),
        (f"run suspect.mod --steps 1 --size {2**39}", "GB"),
    ],
)
def test_refused_input_is_status_1(words, message):
    outcome = command(*words.split())
    assert outcome.status == 1
    assert message in outcome.stderr


def test_version():
    assert output_of("--version") == f"mechfuse {mf.__version__}\n"


def test_check_reports_every_file_as_json():
    outcome = command("check", ".", "broken.mod", "absent.mod", "--json", "--semantics", "neuron")
    broken, suspect, absent = json.loads(outcome.stdout)
    assert outcome.status == 1
    assert set(broken) == {"file", "ok", "diagnostics"}
    assert [broken["ok"], suspect["ok"], absent["ok"]] == [False, True, False]
    error = broken["diagnostics"][0]
    assert (error["severity"], error["line"], error["column"]) == ("error", 5, 9)
    assert suspect["diagnostics"][0]["severity"] == "warning"
    assert absent["diagnostics"][0]["message"].startswith("No such file or directory")


def test_check_searches_folders_at_any_depth():
    for folder in ("tree/a/b", "tree/c", "tree/.hidden"):
        Path(folder).mkdir(parents=True)
        shutil.copy("suspect.mod", folder)
    Path("tree/empty").mkdir()
    results = json.loads(output_of("check", "tree", "--json"))
    assert [result["file"] for result in results] == ["tree/a/b/suspect.mod", "tree/c/suspect.mod"]
    (empty,) = json.loads(command("check", "tree/empty", "--json").stdout)
    assert empty["diagnostics"][0]["message"] == "this folder has no .mod files"


def test_the_examples_are_clean():
    assert command("check", EXAMPLES) == (0, "7 ok, 0 refused\n", "")


def test_a_file_name_need_not_be_utf8():
    name = os.fsdecode(b"odd \xff.mod")
    shutil.copyfile("broken.mod", name)
    assert command("check", name).stderr.startswith(f"{name}:5:9: ")
    assert json.loads(command("check", name, "--json").stdout)[0]["file"] == name


def test_a_file_name_keeps_its_bytes():
    name = os.fsdecode(b"caf\xe9.mod")
    shutil.copyfile(LEAK, name)
    assert mf.load(name)["leak"].file == name
    assert mf.Graph.parse(output_of("opt", name, "--dump-dir", "passes", "--report", "json"))
    output_of("run", name, "--steps", 1, "--trace", "run.json")
    for _ in ("afresh", "again"):
        output_of("merge", name, "--name", "m", "--for", "neuron", "-o", "m.mod")
    assert list(mf.load("m.mod")) == ["m"]


def test_merge_runs_again_outside_the_locale():
    name = os.fsdecode("caf\xe9.mod".encode())
    shutil.copyfile(LEAK, name)
    arguments = ["merge", name, "--name", "m", "--for", "neuron", "-o", "m.mod"]
    output_of(*arguments)
    first = Path("m.mod").read_bytes()
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"}
    run_process(sys.executable, "-m", "mechfuse", *arguments, env=ascii_only)
    assert Path("m.mod").read_bytes() == first


@pytest.mark.parametrize("mark", ["\x1a", "\x04"])
def test_an_end_mark_is_refused_unless_it_is_at_the_end(mark):
    Path("last.mod").write_text(f"{SUSPECT}{mark}\r\n{mark}")
    Path("early.mod").write_text(SUSPECT.replace("BREAKPOINT", f": 34 {mark}C\nBREAKPOINT"))
    assert command("check", "last.mod").status == 0
    assert command("check", "early.mod").stderr.startswith("early.mod:4:6: error: NEURON ends")


def test_opt_prints_a_graph_and_nothing_else():
    outcome = command("opt", "axpy.sdfg", "--report", "text")
    best = mf.auto_optimize(mf.Graph.parse(AXPY, "axpy.sdfg"))
    assert outcome.stdout == str(best)
    assert "map-fusion" in outcome.stderr


def test_opt_emits_source_drawings_and_reports():
    assert "__global__" in output_of("opt", LEAK, "--target", "cuda", "--emit", "source")
    assert "__global__" not in output_of("opt", LEAK, "--emit", "source")
    assert "leak.g" in run_process("dot", "-Tsvg", input=output_of("opt", LEAK, "--emit", "dot"))
    assert json.loads(output_of("opt", LEAK, "--emit", "none", "--report", "json"))


def test_opt_runs_each_listed_pass_alone():
    names = [line.split()[0] for line in output_of("opt", "--list-passes").splitlines()]
    assert len(names) > 5
    for name in names:
        assert mf.Graph.parse(output_of("opt", "axpy.sdfg", "--passes", name)).name == "axpy"
    assert output_of("opt", "axpy.sdfg", "--passes", "").count("map ") == 2


def test_csv_holds_the_librarys_numbers_to_the_last_bit(examples, monkeypatch):
    monkeypatch.setattr(run, "_PIECE_SIZE", 1000)
    table = table_of(EXAMPLES, "--steps", 400, "--inject", "0.2@1+5", "--celsius", 34)
    cells = mf.Population(examples, celsius=34)
    cells.current_clamp(0.2, start=1, duration=5)
    recording = cells.run(steps=400, record=table)
    assert list(table)[:3] == ["t", "v", "i"]
    assert {"sodium.m", "calcium_activated.m"} < set(table)
    assert list(table)[-2:] == ["cai", "cao"]
    for name, values in table.items():
        np.testing.assert_array_equal(values, recording[name][:, 0])


def test_set_gives_initial_values():
    start = {"sodium.m": 0.5, "v": -50, "cai": 1e-3, "cao": 3}
    table = table_of(EXAMPLES, "--steps", 1, *(f"--set={name}={x}" for name, x in start.items()))
    assert {name: table[name][0] for name in start} == start


def test_a_clamp_holds_from_the_first_step():
    table = table_of(LEAK, "--v-init", "-6.5e1", "--clamp", "-20", "--dt", 0.5, "--steps", 2)
    assert table["t"].tolist() == [0, 0.5, 1]
    assert table["v"].tolist() == [-65, -20, -20]


def test_sweeps_give_each_cell_its_value():
    sweeps = ["--clamp", "-60:-40", "--set", "leak.g=1,2,3"]
    table = table_of(LEAK, *sweeps, "--steps", 4, "--every", 4, "--record", "i")
    assert list(table) == ["t", "v", "i", "cell"]
    assert table["cell"].tolist() == [0, 1, 2] * 2
    np.testing.assert_allclose(table["i"][3:], [10, 40, 90])


def test_the_summary_counts_spikes(monkeypatch):
    monkeypatch.setattr(run, "_PIECE_SIZE", 2)
    arguments = [EXAMPLES, "--steps", 1000, "--inject", 0.1]
    spikes = count_spikes(table_of(*arguments)["v"])
    assert spikes > 0
    assert f"\n{spikes} spikes in 25 ms" in output_of("run", *arguments)
    assert output_of("run", *arguments, "--every", 200) == output_of("run", *arguments)


def test_a_run_that_blows_up_says_so():
    outcome = command("run", LEAK, "--steps", 2, "--inject", "0,1e308", "--area", 1)
    assert outcome.stderr.count("v is not finite in 1 cell") == 1


def test_plots(folder):
    output_of("run", LEAK, "--steps", 10, "--inject", "0,1", "--plot", "trace.svg")
    drawing = (folder / "trace.svg").read_text()
    assert all(label in drawing for label in ["v (mV)", "t (ms)", "cell 1"])


def test_a_unit_is_drawn_as_text(folder):
    Path("u.mod").write_text("NEURON { SUFFIX u }\nSTATE { n ($\\micro$M) }\nINITIAL { n = 1 }\n")
    output_of("run", "u.mod", "--steps", 1, "--backend", "interpreter", "--plot", "u.svg")
    assert "u.n ($\\micro$M)" in (folder / "u.svg").read_text()


@pytest.mark.parametrize("length", [1, 4096, 100_003])
def test_a_plot_keeps_few_rows_and_every_peak(length):
    t = np.arange(length, dtype=float)
    v = np.where(t % 1000 == 999, t, -1.0)
    envelope = traces.Envelope(length, (1, 2))
    for start in range(0, length, 777):
        envelope.add(np.stack([t, v], axis=-1)[start : start + 777, None])
    kept_t, kept_v = envelope.rows()[:, 0].T
    assert len(kept_t) <= 8192
    assert (kept_t[0], kept_t[-1]) == (0, length - 1)
    assert (np.diff(kept_t) >= 0).all()
    assert set(kept_v) == set(v)


def test_plotting_without_matplotlib_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    outcome = command("run", LEAK, "--steps", 1, "--plot", "trace.png")
    assert outcome.status == 1
    assert "pip install matplotlib" in outcome.stderr


def test_a_closed_pipe_ends_it_quietly():
    with start_command("run", LEAK, "--steps", FOREVER, "--csv", "-") as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 128 + signal.SIGPIPE


def test_ctrl_c_ends_it_without_a_traceback_or_a_file(folder):
    before = set(folder.iterdir())
    process = start_command(
        *["run", LEAK, "--steps", FOREVER, "--csv", "-", "--plot", "trace.png"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    _, stderr = process.communicate(timeout=PATIENCE_SECONDS)
    assert stderr.endswith(b"interrupted\n")
    assert b"Traceback" not in stderr
    assert process.returncode == 128 + signal.SIGINT
    assert set(folder.iterdir()) == before


@pytest.mark.parametrize("target", ["cpu", "cuda"])
@pytest.mark.parametrize("emit", ["graph", "source"])
def test_two_processes_print_the_same_bytes(emit, target):
    for path in (LEAK.parent, LEAK.parents[1] / "stencils/horizontal_diffusion.sdfg"):
        arguments = ["opt", path, "--target", target, "--emit", emit]
        assert (
            run_process(sys.executable, "-m", "mechfuse", *arguments) == output_of(*arguments) != ""
        )
