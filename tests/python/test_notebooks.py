"""What Jupyter shows. The markup is well-formed XML too, which makes it easy to read here."""

import itertools
from xml.etree import ElementTree

import pytest

import mechfuse as mf
from support import AXPY, ROOT

SVG = "{http://www.w3.org/2000/svg}"
MARKUP = "</td><script>alert(1)</script>&amp;"


def shown(value):
    return ElementTree.fromstring(f"<div>{value._repr_html_()}</div>".encode())


def rows(tree):
    return [[cell.text or "" for cell in row] for row in tree.iter("tr")]


def edges(graph):
    paths = ElementTree.fromstring(graph._repr_svg_()).findall(f"{SVG}path[@class]")
    return sorted((path.get("class"), path[0].text.split()[0]) for path in paths)


def test_a_graph_is_drawn_without_graphviz(monkeypatch):
    monkeypatch.setenv("PATH", "")
    graph = mf.Graph.parse(AXPY + "map i in 0:n as clear { x[i] = select(y[i] < 0, 0.0, 1.0) }")
    assert edges(graph) == [("memlet", "product"), ("memlet", "y"), ("ordering", "x")]
    tree = shown(graph)
    assert {"scale", "add", "clear", "product[i]"} <= {one.text for one in tree.iter(f"{SVG}text")}
    assert tree.find(".//pre").text == str(graph)


@pytest.mark.parametrize("source", ["mechanisms", *(ROOT / "examples/stencils").glob("*.sdfg")])
def test_boxes_lie_apart_and_inside_the_drawing(examples, source):
    if source == "mechanisms":
        graph = mf.lower(examples, stand_alone=True)
    else:
        graph = mf.Graph.parse(source.read_text())
    for version in (
        graph,
        mf.auto_optimize(graph, passes=["state-fusion"]),
        mf.auto_optimize(graph),
    ):
        svg = ElementTree.fromstring(version._repr_svg_())
        boxes = []
        for row in svg.findall(f"{SVG}g"):
            dx, dy = map(int, row.get("transform").removeprefix("translate(")[:-1].split())
            for box in row.iter(f"{SVG}rect"):
                x, y, width, height = (int(box.get(key)) for key in ("x", "y", "width", "height"))
                boxes.append((x + dx, y + dy, x + dx + width, y + dy + height))
        left, top, right, bottom = zip(*boxes, strict=True)
        assert min(left + top) >= 0
        assert max(right) <= int(svg.get("width"))
        assert max(bottom) <= int(svg.get("height"))
        for a, b in itertools.combinations(boxes, 2):
            assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]


def test_a_huge_graph_is_cut_short():
    graph = mf.Graph.parse(AXPY + "map i in 0:n { y[i] = 2*y[i] + a*x[i] }\n" * 8000)
    markup = graph._repr_html_()
    assert len(markup) < 1_000_000
    assert "nodes are not drawn" in markup
    assert "more characters" in markup


def test_a_report_has_its_counts_and_decisions():
    graph = mf.Graph.parse(AXPY, b"<b>\xff.sdfg")
    best = mf.auto_optimize(graph, policy=lambda _: mf.Verdict(False, MARKUP))
    table = rows(shown(best.report))
    assert ["launches", "2", "2"] in table
    ((_, decision, source),) = (row for row in table if row[0] == "map-fusion")
    assert decision.endswith(MARKUP)
    assert "<b>\N{REPLACEMENT CHARACTER}.sdfg:9" in source
    assert rows(shown(best)) == table


def test_a_program_has_its_arguments_and_source():
    program = mf.compile(mf.Graph.parse(AXPY))
    tree = shown(program)
    assert ["x", "float64", "n"] in rows(tree)
    assert tree.find(".//pre").text == program.source


def test_an_arbor_report_has_its_groups():
    report = mf.arbor.Report({("na", "k"): 12}, {"pas": 3}, {"pas": (MARKUP + "\udcff",)})
    table = rows(shown(report))
    assert ["12", "fused", "na, k"] in table
    assert ["3", "alone", "pas"] in table
    assert ["pas", MARKUP + "?"] in table
    assert "no simulation" in mf.arbor.Report({}, {}, {})._repr_html_()
    crowded = shown(mf.arbor.Report({}, {f"m{k}": k for k in range(1000)}, {}))
    assert len(rows(crowded)) - 1 == 200
    assert crowded.find("p").text == "and 800 more"
