"""`bsp plot`, the files of pictures, and the layout."""

import datetime
import sys
from xml.etree import ElementTree

import matplotlib.image
import networkx as nx
import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import pdist

import bsp
from bsp.pictures import layout
from tests.processes import BSP, run

MARKUP = ["<script>f()</script>", "$\\frac{1$ & _x", "</text> 東京"]


@pytest.fixture(scope="module")
def graph():
    columns = {
        "id": MARKUP,
        "x": [0.0, 1.0, None],
        "odd": [-1.0, np.inf, np.nan],
        "none": pl.Series([None] * 3, dtype=pl.Int64),
        "day": [datetime.date(2020, 1, 1), None, None],
        "tags": [["a"], [], None],
    }
    return bsp.from_edges([MARKUP[:2], MARKUP[1:]], vertices=pl.DataFrame(columns))


def texts_of(path):
    tree = ElementTree.parse(path)
    assert tree.find(".//{*}script") is None
    return {x.text for x in tree.iterfind(".//{*}text")}


def test_text_stays_text_and_a_seed_repeats(graph, tmp_path):
    for name, seed in (("a.svg", 0), ("b.svg", 0), ("c.svg", 1)):
        graph.plot(tmp_path / name, color="id", title=MARKUP[1], seed=seed)
    assert set(MARKUP) <= texts_of(tmp_path / "a.svg")
    a, b, c = (path.read_bytes() for path in sorted(tmp_path.iterdir()))
    assert a == b != c


@pytest.mark.parametrize("column", ["odd", "none", "day", "tags"])
def test_any_column_colours_and_labels(graph, column):
    size = column if column in ("odd", "none") else None
    (panel,) = graph.plot(color=column, label=column, size=size).figure.axes
    assert "no finite value" in [x.get_text() for x in panel.texts]
    assert np.isfinite(panel.collections[-1].get_sizes()).all()


def test_the_command(tmp_path):
    (tmp_path / "e.csv").write_text("source,target\nann,bob\nbob,cy\ncy,東京\n")
    done = run(*BSP, "plot", "e.csv", "--color", "louvain", "-o", "g.png", cwd=tmp_path)
    assert done.returncode == 0 and "4 vertices and 3 edges" in done.stderr, done.stderr
    assert done.stderr.count("the font lacks") == 1
    pixels = matplotlib.image.imread(tmp_path / "g.png")
    assert pixels.shape[:2] == (1080, 1920) and (pixels[..., 0] < pixels[..., 2] / 2).sum() > 5000


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"color": "luvain"}, "Did you mean 'louvain'"),
        ({"color": "bfs"}, "bfs needs a source"),
        ({"size": "day"}, "needs numbers, and 'day' holds Date"),
        ({"position": "xy"}, "two columns"),
        ({"max_vertices": 20_001}, "from 1 to 20,000"),
        ({"communities": True, "color": "x"}, "communities need groups"),
        ({"communities": True, "label": "x"}, "go by their own names"),
    ],
)
def test_refusals(graph, given, message):
    with pytest.raises(bsp.InputError, match=message):
        graph.plot(**given)


def test_discs_on_a_map_stay_small(graph):
    figure = graph.plot(position=("x", "x"), size="x").figure
    areas = [x.get_sizes() for x in figure.axes[0].collections if hasattr(x, "get_sizes")]
    assert np.concatenate(areas).max() == pytest.approx(28**2)


def test_a_plain_install(graph, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "igraph", None)
    with pytest.raises(bsp.InputError, match="pip install igraph"):
        graph.plot()
    assert graph.plot(position=("x", "x")).caption.endswith("Left out: 1 without a position.")
    bsp.report(graph.summarize("day"), tmp_path / "summary.html")
    assert ">2020-01-01 (1)</text>" in (tmp_path / "summary.html").read_text()


@pytest.mark.parametrize("side", [6, 20])
def test_a_grid_is_unfolded_beside_other_components(side):
    grid = nx.grid_2d_graph(side, side)
    network = nx.disjoint_union_all([grid, nx.path_graph(4), nx.path_graph(2), nx.path_graph(1)])
    ends = np.array(network.edges)
    places = layout.by_forces(len(network), ends, np.ones(len(ends)), 0)
    own, others = np.split(places, [len(grid)])
    assert np.corrcoef(pdist(own), pdist(list(grid)))[0, 1] > 0.85
    assert others[:, 0].min() > own[:, 0].max() and pdist(others).min() > 0.1
