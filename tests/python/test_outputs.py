"""No output costs the user a file."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import mechfuse as mf
from mechfuse import _output
from support import AXPY, LEAK, PATIENCE_SECONDS, command, output_of, run_process, start_command

RUN = ["run", "leak.mod", "--steps", 1, "--backend", "interpreter"]
MERGE = ["merge", "--name", "m", "--for", "neuron"]


def run_command(*arguments):
    outcome = command(*arguments)
    if outcome.status != 0:
        raise mf.Error(outcome.stderr)


def record_trace(path):
    with mf.trace(path):
        pass


WRITERS = {
    "table": lambda path: run_command(*RUN, "--csv", path),
    "plot": lambda path: run_command(*RUN, "--plot", path),
    "merged": lambda path: run_command(*MERGE, "leak.mod", "-o", path),
    "schedule": lambda path: mf.Schedule().save(path),
    "groups": lambda path: mf.arbor.Report({("a", "b"): 1}, {}, {}).save(path),
    "trace": record_trace,
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    shutil.copy(LEAK, tmp_path)
    monkeypatch.chdir(tmp_path)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", WRITERS)
def test_an_output_replaces_only_its_own_kind(kind):
    WRITERS[kind]("out.svg")
    before = contents()
    others = {name: write for name, write in WRITERS.items() if name != kind} | {
        "catalogue": lambda path: run_command("build", "leak.mod", "-o", path),
        "tuned": lambda path: run_command("tune", "leak.mod", "-o", path),
    }
    if kind == "schedule":
        del others["tuned"]
    for write in others.values():
        with pytest.raises(mf.Error, match=r"will not replace out\.svg"):
            write("out.svg")
    assert contents() == before


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize(
    "text", ["NEURON { SUFFIX a }", '{"cells": 3}', "trial,ms\n1,3\n", "<?xml?><svg/>"]
)
def test_a_file_of_the_users_stays(kind, text):
    Path("mine.svg").write_text(text)
    with pytest.raises(mf.Error, match="will not replace"):
        WRITERS[kind]("mine.svg")
    assert Path("mine.svg").read_text() == text


SIGNED_FORMATS = ["png", "svg", "pdf", "ps", "eps", "jpg", "tif"]


@pytest.mark.parametrize("suffix", [*SIGNED_FORMATS, "webp", "svgz"])
def test_a_plot_spares_an_image_of_the_users(suffix):
    Figure().savefig(f"cell.{suffix}")
    before = contents()
    with pytest.raises(mf.Error, match=f"will not replace cell.{suffix}"):
        WRITERS["plot"](f"cell.{suffix}")
    assert contents() == before


@pytest.mark.parametrize("suffix", SIGNED_FORMATS)
def test_a_plot_replaces_an_earlier_one(suffix):
    plot = Path(f"out.{suffix}")
    WRITERS["plot"](plot)
    first = plot.stat().st_ino
    WRITERS["plot"](plot)
    assert plot.stat().st_ino != first


@pytest.mark.parametrize(
    ("suffix", "start"), [("pdf", b"%PDF-1.5\n"), ("eps", b"%!PS-Adobe-2.0\n" + b"%\n" * 600)]
)
def test_a_plot_spares_a_paper_that_embeds_one(suffix, start):
    paper = Path(f"paper.{suffix}")
    WRITERS["plot"](paper)
    paper.write_bytes(start + paper.read_bytes())
    with pytest.raises(mf.Error, match="will not replace"):
        WRITERS["plot"](paper)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_link_is_followed_and_the_mode_kept(kind):
    Path("link.png").symlink_to("real")
    WRITERS[kind]("link.png")
    Path("real").chmod(0o640)
    first = Path("real").stat()
    WRITERS[kind]("link.png")
    second = Path("real").stat()
    assert Path("link.png").is_symlink()
    assert second.st_ino != first.st_ino
    assert (second.st_mode & 0o777, second.st_size > 0) == (0o640, True)
    assert sorted(map(str, contents())) == ["leak.mod", "link.png", "real"]


@pytest.mark.parametrize("kind", sorted(set(WRITERS) - {"plot"}))
def test_an_open_stream_is_appended_to(kind):
    WRITERS[kind]("alone")
    with Path("log").open("wb", buffering=0) as log:
        log.write(b"before\n")
        WRITERS[kind](f"/dev/fd/{log.fileno()}")
        log.write(b"after\n")
    lines = Path("log").read_text().splitlines()
    assert lines[:2] == ["before", Path("alone").read_text().splitlines()[0]]
    assert lines[-1] == "after"


def test_a_redirected_stderr_keeps_its_log():
    Path("job.log").write_text("started\n")
    with Path("job.log").open("ab") as log:
        start_command(*RUN, "--csv", "/dev/stderr", stderr=log).communicate()
    assert Path("job.log").read_text().startswith("started\nt,v,i\n")


def test_an_input_of_the_outputs_kind_stays():
    output_of(*MERGE, "leak.mod", "-o", "m.mod")
    os.link("m.mod", "alias.mod")
    before = contents()
    for name in ("m.mod", "alias.mod"):
        outcome = command("merge", "m.mod", "--name", "n", "--for", "neuron", "-o", name)
        assert (outcome.status, "input" in outcome.stderr) == (1, True)
    assert contents() == before


def test_a_failed_run_keeps_the_old_file():
    WRITERS["table"]("out.csv")
    before = contents()
    assert command(*RUN, "--csv", "out.csv", "--record", "w").status == 1
    assert contents() == before


def test_a_file_that_appears_during_the_work_stays():
    with pytest.raises(mf.InputError), _output.replacing("out.csv", "table"):
        Path("out.csv").write_text("notes")
    assert Path("out.csv").read_text() == "notes"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_run_keeps_the_old_files_and_leaves_no_draft(number):
    output_of(*RUN, "--plot", "out.png", "--trace", "run.json")
    before = contents()
    outputs = ["--plot", "out.png", "--trace", "run.json", "--csv", "-"]
    with start_command("run", "leak.mod", "--steps", 10**12, *outputs) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(PATIENCE_SECONDS) == -number
    assert contents() == before


# A file system without O_TMPFILE, such as NFS, and SIGTERM at the worst moment.
LIKE_NFS = """#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
int mock_open(const char*, int, int) __asm__("open");
int mock_open(const char* path, int flags, int mode) {
  if ((flags & O_TMPFILE) == O_TMPFILE) return errno = EOPNOTSUPP, -1;
  return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}
int rename(const char* from, const char* to) {
  if (strstr(from, "/.mechfuse-")) raise(SIGTERM);
  return ((int (*)(const char*, const char*))dlsym(RTLD_NEXT, "rename"))(from, to);
}
"""


def test_a_draft_that_needs_a_name_is_not_left_behind(tmp_path_factory):
    library = tmp_path_factory.mktemp("nfs") / "like_nfs.so"
    run_process(
        "cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-xc", "-", "-o", library, input=LIKE_NFS
    )
    process = start_command(*RUN, "--csv", "out.csv", env=os.environ | {"LD_PRELOAD": library})
    process.communicate(timeout=PATIENCE_SECONDS)
    assert process.returncode == -signal.SIGTERM
    assert sorted(map(str, contents())) == ["leak.mod", "out.csv"]
    assert Path("out.csv").read_text() == output_of(*RUN, "--csv", "-")


def dump(graph=None, **options):
    mf.auto_optimize(graph or mf.Graph.parse(AXPY), dump_dir="passes", **options)


def test_a_dump_removes_only_what_a_dump_left_untouched():
    dump(dump_graphviz=True, dump_timings=True)
    *_, renamed, edited = sorted(Path("passes").glob("*.sdfg"))
    renamed = renamed.rename("passes/900-mine.sdfg")
    edited.write_text(edited.read_text() + "# a note\n")
    dump(passes=[])
    kept = {"000-input.sdfg", "passes.html", renamed.name, edited.name}
    assert {path.name for path in Path("passes").iterdir()} == kept


@pytest.mark.parametrize("name", ["000-input.sdfg", "timings.tsv", "passes.html"])
def test_a_dump_refuses_a_name_that_is_taken(name):
    dump(dump_timings=True)
    Path("passes", name).write_text("mine")
    before = contents()
    with pytest.raises(mf.InputError, match="will not replace"):
        dump(dump_timings=True)
    assert contents() == before


@pytest.mark.parametrize("position", [0, -1])
def test_a_dump_spares_its_input(position):
    dump()
    before = contents()
    with pytest.raises(mf.InputError, match="input"):
        dump(mf.Graph.load(sorted(Path("passes").glob("*.sdfg"))[position]))
    assert contents() == before
