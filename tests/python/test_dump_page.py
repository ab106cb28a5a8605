"""The page of a dump, as a browser shows it."""

import collections
import os
import re
import shutil
import signal
import subprocess
import sys

import pytest

import mechfuse as mf
from browser import CHROMIUM, Browser
from support import AXPY, EXAMPLES, LEAK, PATIENCE_SECONDS, output_of, run_process

# The third map reads its neighbour's result, so it cannot join the second.
SHIFT = """mechfuse 1
graph shift
symbol n
array x: f64[n]
array y: f64[n]
array z: f64[n]
transient t: f64[n]
map i in 1:n as double { t[i] = (1.0 + 1.0)*x[i] }
map i in 1:n as add { y[i] = y[i] + t[i] }
map i in 1:n as shift { z[i] = y[i - 1] }
"""

MARKUP = "</script><!--<script><img src=x onerror=\"document.title='run'\">&amp;"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if CHROMIUM is None:
        pytest.skip("there is no Chromium; install Debian's `chromium`")
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def page(chromium):
    yield chromium
    assert chromium.faults == []
    assert [url.split("/")[-1] for url in chromium.requests] == ["passes.html"]


def listing(page, kinds=".line"):
    """The lines, without their signs."""
    return [line[2:] for line in page.texts(f"#listing :is({kinds})")]


def counts(page):
    names = [name.replace(" ", "_") for name in page.texts(".count div")]
    return dict(zip(names, map(int, page.texts(".count b")), strict=True))


def test_each_step_shows_the_graph_of_its_file(page, tmp_path):
    best = mf.auto_optimize(mf.Graph.parse(SHIFT), dump_dir=tmp_path)
    page.open(tmp_path / "passes.html")
    assert counts(page) == best.report.to_dict()["before"]
    page.press("a", "t")
    for file in sorted(tmp_path.glob("*.sdfg")):
        number, name = file.stem.split("-", 1)
        lines = file.read_text().splitlines()[1:]
        assert page.text("#step") in (f"{int(number)}. {name}", name)
        assert listing(page) == lines
        assert len(page.texts("#drawing .row")) == sum(" map " in line for line in lines)
        page.press("ArrowRight")
    assert page.text("#step") == "result"
    assert counts(page) == best.report.to_dict()["after"]
    page.press("c")
    page.click("#listing .fold")
    assert listing(page)[:100] == mf.compile(best).source.splitlines()[:100]


def test_mouse_keys_and_address_move_between_the_passes_that_matter(page, tmp_path):
    mf.auto_optimize(mf.Graph.parse(AXPY), dump_dir=tmp_path)
    page.open(tmp_path / "passes.html")
    names = page.texts("#steps .name")
    assert "map-fusion" in names
    assert "time-blocking" not in names
    page.click("#next")
    first = page.text("#step")
    assert first.endswith(names[1])
    fragment = page.evaluate("location.hash")[1:]
    page.press("End", "ArrowRight", "k")
    assert page.text("#step").endswith(names[-2])
    page.click("#steps a")
    page.wait_for("document.getElementById('step').textContent == 'input'")
    page.click("#drawing .row[data-map='1'] .node")
    assert "as add" in page.text("#listing .found")
    page.open(tmp_path / "passes.html", fragment)
    assert page.text("#step") == first


def test_a_fusion_shows_as_a_difference_and_a_changed_node(page, tmp_path):
    mf.auto_optimize(mf.Graph.parse(SHIFT), passes=["map-fusion"], dump_dir=tmp_path)
    page.open(tmp_path / "passes.html", "1")
    assert "as add" in "".join(listing(page, ".removed"))
    assert "as double, add" in "".join(listing(page, ".added"))
    assert "shift" not in "".join(listing(page, ".added, .removed"))
    (changed,) = page.texts("#drawing .changed")
    assert "double" in changed
    assert "\N{MINUS SIGN}1" in page.texts(".count .fewer")


def test_a_difference_holds_both_texts(page, tmp_path):
    mf.auto_optimize(mf.Graph.parse(AXPY), dump_dir=tmp_path)
    page.open(tmp_path / "passes.html")
    cases = page.evaluate("""{
      let seed = 1;
      const random = (n) => (seed = (seed * 48271) % 2147483647) % n;
      const lines = () => Array.from({length: random(12)}, () => "abcdef"[random(6)]);
      const cases = Array.from({length: 300}, () => [lines(), lines()]);
      cases.map((two) => [...two, difference(...two)]);
    }""")
    for before, after, rows in cases:
        assert [row["text"] for row in rows if row["kind"] != "added"] == before
        assert [row["text"] for row in rows if row["kind"] != "removed"] == after
        assert any(row["kind"] == "same" for row in rows) == bool(set(before) & set(after))


def test_the_result_has_the_reports_decisions_and_quotes_their_lines(page, tmp_path):
    file = tmp_path / "shift.sdfg"
    file.write_text(SHIFT)
    best = mf.auto_optimize(
        mf.Graph.parse(SHIFT, file),
        policy=lambda plan: mf.Verdict(
            not re.search("double|compute", plan.description), "my reason"
        ),
        dump_dir=tmp_path,
    )
    decisions = best.report.to_dict()["decisions"]
    page.open(tmp_path / "passes.html", "result")
    shown = page.text(".decision")
    assert all(one["message"] in shown for one in decisions)
    tally = collections.Counter(one["outcome"] for one in decisions)
    assert len(tally) == 3
    assert tally == collections.Counter(label.split()[0] for label in page.texts(".decision b"))

    page.click("#outcomes .applied")
    assert page.texts(".decision .applied") == []
    page.press("/", *"race")
    assert set(page.texts(".decision b")) == {"refused (race)"}
    assert "shift.sdfg:10" + SHIFT.splitlines()[9] in page.texts(".place")
    page.click(".decision a")
    page.wait_for("document.getElementById('step').textContent.endsWith('map-fusion')")


def test_users_text_stays_text(page, tmp_path):
    folder = tmp_path / MARKUP
    folder.mkdir(parents=True)
    file = folder / "<b>\N{MICRO SIGN}.mod"
    comment = f"leak : {MARKUP} ".encode() + b"\xfe"
    file.write_bytes(LEAK.read_bytes().replace(b"SUFFIX leak", b"SUFFIX " + comment))
    verdict = mf.Verdict(True, MARKUP + os.fsdecode(b"\xff"))
    mf.auto_optimize(mf.lower(mf.load(file)), policy=lambda _: verdict, dump_dir=tmp_path)
    page.open(tmp_path / "passes.html", "result")
    assert MARKUP + "\N{REPLACEMENT CHARACTER}" in page.text(".decision")
    assert page.text(".place").startswith(file.name)
    assert f"{MARKUP} \N{REPLACEMENT CHARACTER}" in page.text(".place code")
    page.press("t")
    assert "</script><!--<script><img" in page.text("#listing")
    page.press("c")
    assert "map_0" in page.text("#listing")
    assert page.texts("img, .place b") == []
    assert page.evaluate("document.title") == "mechanisms for cpu"


def test_a_failure_leaves_the_steps_up_to_the_guilty_pass(page, tmp_path):
    graph = mf.Graph.parse(AXPY)
    wrong = mf.Pass("wrong", lambda one: mf.Graph.parse(str(one).replace("y[i] + ", "y[i] - ")))
    with pytest.raises(mf.Error, match="after wrong"):
        mf.auto_optimize(graph, extra_passes=[wrong], check=graph.allocate(n=3), dump_dir=tmp_path)
    page.open(tmp_path / "passes.html", "result")
    assert "after wrong: the results changed" in page.text("#failure")
    page.press("ArrowLeft")
    assert "y[i] - " in "".join(listing(page, ".added"))


def test_a_killed_run_leaves_a_page(page, tmp_path):
    script = f"""
import os, signal, mechfuse as mf
die = mf.Pass("die", lambda _: os.kill(os.getpid(), signal.SIGKILL))
mf.auto_optimize(mf.Graph.parse({AXPY!r}), extra_passes=[die], dump_dir={str(tmp_path)!r})
"""
    killed = subprocess.run([sys.executable, "-c", script], timeout=PATIENCE_SECONDS, check=False)
    assert killed.returncode == -signal.SIGKILL
    file = tmp_path / "passes.html"
    file.write_bytes(file.read_bytes()[:-20])
    page.open(file)
    assert "was stopped" in page.text("#failure")
    assert "map-fusion" in page.texts("#steps .name")


def test_sixteen_mechanisms_make_a_small_page(page, tmp_path):
    files = [tmp_path / f"channel{k}.mod" for k in range(16)]
    for k, file in enumerate(files):
        text = (EXAMPLES / "sodium.mod").read_text().replace("SUFFIX sodium", f"SUFFIX {file.stem}")
        file.write_text(text.replace("v - vt", f"v - vt - {k}"))
    output_of("opt", *files, "--dump-dir", tmp_path, "--dump-only-changes", "--emit", "none")
    assert (tmp_path / "passes.html").stat().st_size < 4_000_000
    page.open(tmp_path / "passes.html")
    for _ in page.texts("#steps li"):
        assert page.evaluate("document.querySelectorAll('*').length") < 10_000
        page.press("j")
    assert "channel15" in page.text("#drawing")
    page.press("Home", "t")
    lines = (tmp_path / "000-input.sdfg").read_text().splitlines()
    page.evaluate("document.getElementById('listing').scrollTop = 1e9")
    page.wait_for(f"!!document.querySelector('[data-number=\"{len(lines) - 1}\"]')")
    assert listing(page)[-50:] == lines[-50:]


def test_the_page_is_the_same_in_any_process_and_needs_no_programs(tmp_path):
    output_of("opt", EXAMPLES, "--dump-dir", tmp_path)
    first = (tmp_path / "passes.html").read_bytes()
    output_of("opt", LEAK, "--dump-dir", tmp_path)
    assert b"sodium" not in (tmp_path / "passes.html").read_bytes()
    command = [sys.executable, "-m", "mechfuse", "opt", EXAMPLES, "--dump-dir", tmp_path]
    run_process(*command, "--dump-timings", env=os.environ | {"PATH": ""})
    assert (tmp_path / "passes.html").read_bytes() == first


def test_a_page_of_the_users_is_kept(tmp_path):
    shutil.copy(LEAK, tmp_path / "passes.html")
    with pytest.raises(mf.InputError, match="is not from a dump"):
        mf.auto_optimize(mf.Graph.parse(AXPY), dump_dir=tmp_path)
    assert (tmp_path / "passes.html").read_bytes() == LEAK.read_bytes()


@pytest.mark.parametrize(("name", "quoted"), [("notes.txt", False), ("notes.mod", True)])
def test_only_sources_are_quoted(tmp_path, name, quoted):
    (tmp_path / name).write_text("the first line\n")
    graph = mf.Graph.parse(AXPY.replace("as add", f'as add @ "{tmp_path / name}":1'))
    mf.auto_optimize(graph, dump_dir=tmp_path)
    assert ("the first line" in (tmp_path / "passes.html").read_text()) == quoted
