"""Every excerpt in docs/walkthrough.md is what its command prints."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from support import ROOT, run_process

GAP = "..."


def unindented(text: str) -> str:
    """Each line stands between two newlines, so that only whole lines match."""
    return "".join(f"\n{line.strip()}\n" for line in text.splitlines())


def first_missing(excerpt: str, output: str) -> str | None:
    """The first run of text between gaps that `output` lacks, taking the runs in order."""
    rest = unindented(output)
    for run in unindented(excerpt).replace(f"\n{GAP}\n", GAP).split(GAP):
        if run not in rest:
            return run
        rest = rest[rest.index(run) + len(run) :]
    return None


def test_the_excerpts_are_what_the_commands_print(tmp_path: Path) -> None:
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    alias = f'mechfuse() {{ {shlex.quote(sys.executable)} -m mechfuse "$@"; }}; '
    page = (ROOT / "docs/walkthrough.md").read_text()
    blocks = re.findall(r"^```console\n\$ (.*?)\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    assert 0 < 2 * len(blocks) == page.count("```"), "each block must start with its command"
    for command, excerpt in blocks:
        output = run_process("sh", "-c", alias + command, cwd=tmp_path)
        assert first_missing(excerpt, output) is None, command


@pytest.mark.parametrize(
    ("excerpt", "matches"),
    [
        ("a = 1\nb = 2", True),
        ("a = 1\n...\nc = 3", True),
        ("a = ...\nb = 2", True),
        ("a = 1\nc = 3", False),
        ("c = 3\n...\na = 1", False),
        ("a =", False),
        ("a = 1\n...\nc = 4", False),
    ],
)
def test_an_excerpt_may_leave_out_only_what_it_marks(excerpt: str, matches: bool) -> None:
    assert (first_missing(excerpt, "a = 1\n  b = 2\nc = 3\n") is None) == matches
