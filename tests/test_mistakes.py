"""What Python's users see after a mistake."""

import re
import traceback

import pytest

import bsp
from bsp import names
from tests.processes import ROOT


@pytest.fixture(scope="module")
def graph():
    return bsp.from_edges([(1, 2, 5), (2, 1, 5)])


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("bsp.dijkstra", "Use bsp.algorithms.bellman_ford(graph)"),
        ("bsp.algorithms.connected_components", "Use bsp.algorithms.components(graph)"),
        ("bsp.pagerank", "Use bsp.algorithms.pagerank(graph)"),
        ("bsp.shortest_path", "Use graph.shortest_path(a, b)"),
        ("bsp.read_edgelist", "Use bsp.read(path)"),
        ("graph.wcc", "Use bsp.algorithms.components(graph)"),
        ("graph.lazy().number_of_nodes", "Use graph.num_vertices"),
        ("graph.tripplets", "Did you mean 'triplets'?"),
        ("graph.degrees().group_by", "Use table.aggregate("),
        ("bsp.algorithms.pagerank(graph, alpha=0.9)", "Use damping="),
        ("bsp.closeness_centrality", "Use bsp.algorithms.closeness(graph)"),
        ("graph.has_edge", "Use graph.neighbors(id)"),
        ("graph.ego(1, radius=2)", "ego() has no parameter 'radius'. Use hops="),
        ("graph.plot(node_color='id')", "Use color="),
        ("graph.edges.head(n=1)", "It takes: count"),
        ("bsp.read('edges.csv', create_using=None)", "Use directed="),
        ("1 in graph", "Use graph.neighbors(id), or graph.vertices['id']"),
        ("len(graph)", "Use graph.num_vertices"),
        ("graph.subgraph([1, 2])", "pl.col('id').is_in(ids)"),
        ("graph.subgraph('id = ann')", "If it is text, write 'ann'"),
        ("graph.edges.join(graph.edges, 'source', 'outer')", "Use 'full'"),
        ("graph.add_edges([(3, 4)]).shortest_path(1, 2)", "edges_where='weight IS NOT NULL'"),
    ],
)
def test_an_unknown_name_points_to_the_right_one(graph, text, advice):
    with pytest.raises((AttributeError, TypeError, bsp.InputError), match=re.escape(advice)):
        eval(text)


def test_every_hint_names_something_that_exists(graph):
    assert list(names.ALGORITHMS) == bsp.algorithms.__all__
    owners = {"bsp": bsp, "graph": graph, "table": graph.edges, "result": graph.degrees()}
    for call in names.CALLS | names.TABLE_CALLS | names.COMMANDS:
        owner, name = call.partition("(")[0].split(".")
        assert hasattr(owners[owner], name), call


@pytest.mark.parametrize(
    "call",
    [
        lambda graph: graph.subgraph(edges="wieght > 1"),
        lambda graph: graph.edges["wieght"],
        lambda graph: graph.edges.filter("weight + 'wieght' >"),
        lambda graph: graph.lazy().map_edges(x="wieght").edges.gather(),
        lambda graph: bsp.algorithms.pagerank(graph, weight="wieght"),
        lambda graph: bsp.from_edges([(1, 2, 3)], weight="wieght"),
        lambda graph: graph.call(lambda own: own.summarize("wieght")),
    ],
)
def test_a_traceback_shows_only_the_users_lines(graph, call):
    with pytest.raises(bsp.InputError, match="wieght") as caught:
        call(graph)
    text = "".join(traceback.format_exception(caught.value))
    assert set(re.findall(r'File "(.*?)"', text)) == {__file__}
    assert text.count("Traceback") == 1


def test_python_warns_as_the_command_does(graph, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("bsp.partition.runtime.comm.log.propagate", True)
    graph.info()
    assert "read it with directed=False. With simple=True too" in caplog.text
    (tmp_path / "feed.txt").touch()
    assert not list(bsp.stream(tmp_path / "feed.txt", store=tmp_path / "store", once=True))
    assert "no edge has come" in caplog.text


def test_no_shared_message_spells_out_an_option():
    """`words.option` does that, for the command and for Python."""
    of_command = ("cli", "hosts.py", "launcher.py", "supervisor.py", "names.py", "notebook.py")
    of_command += ("watchdog.py",)
    files = [x for folder in ("bsp", "algorithms") for x in (ROOT / folder).rglob("*.py")]
    for path in (x for x in files if not set(x.parts) & set(of_command)):
        code = re.sub(r'(?s)""".*?"""|`[^`\n]*`|# [^\n]*', "", path.read_text())
        assert not re.findall(r'[" (]--[a-z][a-z-]+', code), path
