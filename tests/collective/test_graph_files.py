"""GEXF, GML, Pajek and node-link JSON, beside NetworkX's readers and writers."""

import json
import random
from collections import Counter

import networkx as nx
import polars as pl
import pytest

import bsp
from tests.collective.helpers import rows

AWKWARD = "=1+1 <a href=\"x\">&amp;</a> 'é' ]]>\n\t#"


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("bsp.io.formats.records.BLOCK_BYTES", 500)
    monkeypatch.setattr("bsp.io.text.blocks.BLOCK_BYTES", 200)


def network_of(seed):
    """With loops, parallel edges, a vertex without edges, and a column that appears late."""
    rng, network = random.Random(seed), nx.MultiDiGraph() if seed % 2 else nx.MultiGraph()
    for n in range(12):
        network.add_node(f"v {n}", **({"town": f"Köln & {n}"} if n > 8 else {}))
    for _ in range(30):
        ends = (f"v {rng.randrange(11)}" for _ in range(2))
        network.add_edge(*ends, weight=rng.randrange(1, 9) / 4)
    return network


def contents(network):
    order = tuple if network.is_directed() else sorted
    edges = Counter((*order((a, b)), w) for a, b, w in network.edges(data="weight"))
    return network.is_directed(), dict(network.nodes(data="town")), edges


def write_json(network, path):
    path.write_text(json.dumps(nx.node_link_data(network, edges="links"), indent=1))


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    ("write", "file_name"),
    [
        (nx.write_gexf, "g.gexf"),
        (nx.write_gml, "g.gml.gz"),
        (nx.write_pajek, "g.net"),
        (write_json, "g.json"),
    ],
)
def test_what_networkx_writes(folder, once, seed, write, file_name):
    once(write, network := network_of(seed), folder / file_name)
    assert contents(bsp.read(folder / file_name).to_networkx()) == contents(network)
    once(lambda: (folder / file_name).rename(folder / "unnamed"))
    assert bsp.read(folder / "unnamed").num_edges == 30


@pytest.mark.parametrize("seed", [0, 1])
def test_networkx_opens_our_gexf(folder, seed):
    bsp.from_networkx(network := network_of(seed)).write(folder / "g.gexf.gz")
    assert contents(nx.read_gexf(folder / "g.gexf.gz")) == contents(network)


@pytest.mark.parametrize("write", [nx.write_gml, nx.write_pajek])
def test_labels_as_ids(folder, once, write):
    once(write, nx.DiGraph([(7, 5), (5, 0)]), path := folder / "g")
    assert rows(bsp.read(path).edges.select("source", "target")) == [(5, 0), (7, 5)]
    first = int(write is nx.write_pajek)
    assert rows(bsp.read(path, id="id").edges.select("source")) == [(first,), (first + 1,)]


def test_labels_that_cannot_be_ids(read):
    text = 'graph [ node [ id 0 label "a" code "x" ] node [ id 1 label "a" code "y" ] ]'
    assert rows(read(text, "g.gml").vertices) == [(0, "a", "x"), (1, "a", "y")]
    assert rows(read(text, "g.gml", id="code").vertices) == [("x", "a", 0), ("y", "a", 1)]
    with pytest.raises(bsp.InputError, match="label cannot be the id"):
        read(text, "g.gml", id="label")


def test_communities_through_gexf(folder):
    graph = bsp.from_edges(
        {"source": [1], "target": [2], "key": [0]}, {"id": [1, 2], "label": [5, 5]}
    )
    graph.write(path := folder / "g.gexf")
    assert dict(nx.read_gexf(path).nodes(data="label")) == {"1": "5", "2": "5"}
    assert rows(bsp.read(path).vertices) == [(1, 5), (2, 5)]


def test_gexf_keeps_text_as_text(folder):
    vertices = {
        "id": ["1", "2"],
        "label": [AWKWARD, None],
        "<&>": [AWKWARD, "7"],
        "ok": [True, None],
    }
    edges = {"source": ["1", "2"], "target": ["2", "1"], "id": [5, 5], "weight": [0.5, None]}
    graph = bsp.from_edges(edges, vertices)
    graph.write(path := folder / "g.gexf")
    assert nx.read_gexf(path).nodes["1"] == {"label": AWKWARD, "<&>": AWKWARD, "ok": True}
    back = bsp.read(path)
    assert rows(back.vertices.select(*vertices)) == rows(graph.vertices)
    assert rows(back.edges.select("source", "target", "id", "original_id", "weight")) == [
        ("1", "2", 0, 5, 0.5),
        ("2", "1", 1, 5, None),
    ]
    with pytest.raises(bsp.InputError, match="control character"):
        graph.map_vertices(x=pl.lit("\x01")).write(path)
    assert bsp.read(path).num_edges == 2


def test_gexf_as_gephi_writes_it(read):
    graph = read(
        """<gexf xmlns="http://gexf.net/1.3" xmlns:viz="http://gexf.net/1.3/viz"><graph>
        <attributes class="node"><attribute id="a" title="age" type="integer"><default>7</default>
        </attribute></attributes><attributes class="node" mode="dynamic">
        <attribute id="p" title="price" type="float"/></attributes>
        <nodes><node id="1"><viz:position x="1" y="2"/><attvalues><attvalue for="a" value="3"/>
        <attvalue for="p" value="1" end="2001"/><attvalue for="p" value="2" start="2001"/>
        </attvalues><nodes><node id="2"/></nodes></node><node id="3"/></nodes>
        <edges><edge source="1" target="2"/>
        <edge source="2" target="3" type="directed" weight="2.5"/>
        </edges></graph></gexf>""",
        "g.gexf",
    )
    assert rows(graph.edges) == [(1, 2, 1.0), (2, 1, 1.0), (2, 3, 2.5)]
    prices = '[{"value":"1","end":"2001"},{"value":"2","start":"2001"}]'
    assert rows(graph.vertices) == [(1, 3, prices, None), (2, 7, None, 1), (3, 7, None, None)]


def test_gml_as_people_write_it(read):
    graph = read(
        """\ufeffCreator "a [ b" # a remark with " and ]\r
        graph\r\n[ name "Tom &amp; co&#33; ?a&copy=1" directed 1
          edge [ source 7 target "9" value 2.5 graphics [ width 1 ] ]
          edge [ source 7 target 9 value 1E-1 directed 0 ]
          node [ id 7 label "two\nlines" code "12" at [ x 1 y "2" ] tag 1 tag 2 ]node[id 9]]""",
        "g.gml",
    )
    assert graph.properties == {"name": "Tom & co! ?a&copy=1"}
    assert rows(graph.vertices)[0] == (7, "two\nlines", "12", '{"x":1,"y":"2"}', "[1,2]")
    assert sorted(rows(graph.edges)) == [(7, 9, 0.1), (7, 9, 2.5), (9, 7, 0.1)]
    assert rows(bsp.algorithms.bellman_ford(graph, 7).select("id", "distance")) == [
        (7, 0),
        (9, 0.1),
    ]


@pytest.mark.parametrize(
    ("body", "directed", "edges"),
    [
        ("*Arcs\n1 2\n*Edges\n", True, [(1, 2)]),
        ("*arcs\n*edges\n1 2 3\n2 3", False, [(1, 2, 3), (2, 3, 1)]),
        ("*Arcs\n1 2\n*Edges\n2 3\n3 3", True, [(1, 2), (2, 3), (3, 2), (3, 3)]),
        ("*Arcslist\n1 2 -3\n2\n% remark\n3 1", True, [(1, 2), (1, 3), (3, 1)]),
        ("*Matrix\n0 2 0\n0 0\n0.5\n-1 0 0", True, [(1, 2, 2), (2, 3, 0.5), (3, 1, -1)]),
        (
            '*Arcs :1 "likes"\n1 2\n*Arcs\n1: 2 3\n2: 3 1',
            True,
            [(1, 2, "likes"), (2, 3, "likes"), (3, 1, "2")],
        ),
        ('*Edges\n1\t2 4 [1-3,5] l "a b" c Red', False, [(1, 2, 4, "1-3,5", "Red", "a b")]),
    ],
)
def test_pajeks_sections(read, body, directed, edges):
    graph = read(f"*Network x\r\n*Vertices 3\r\n{body}", "g.net")
    assert (graph.num_vertices, graph.directed, rows(graph.edges)) == (3, directed, edges)


def test_a_pajek_project(read):
    sizes = "".join(f"{n / 2}\n" for n in range(90))
    graph = read(
        f'*Vertices 90\n2 "a b" 0.1 0.2 box\n1 7\n*Arcs\n1 90\n*Vector size\n*Vertices 90\n{sizes}',
        "g.paj",
    )
    assert graph.vertices.columns == ["id", "name", "x", "y", "shape", "size"]
    assert rows(graph.vertices)[:2] == [
        (1, "7", None, None, None, 0),
        (2, "a b", 0.1, 0.2, "box", 0.5),
    ]
    assert rows(graph.vertices.select("id", "size")) == [(n + 1, n / 2) for n in range(90)]


def test_pajeks_two_modes(read):
    graph = read("*Vertices 5 2\n*Matrix\n1 0 0\n0 1 2", "g.net")
    assert (rows(graph.edges), graph.directed) == ([(1, 3, 1), (2, 4, 1), (2, 5, 2)], False)
    assert [label for _, label in rows(graph.vertices)] == ["row"] * 2 + ["column"] * 3


@pytest.mark.parametrize(
    ("nodes", "ends", "edge"),
    [
        ([{"name": "a"}, {"name": "b"}], (1, 0), (1, 0)),
        ([{"name": "a"}, {"name": "b"}], ("b", "a"), ("b", "a")),
        ([{"id": 1}, {"id": 0}], (1, 0), (1, 0)),
        ([{"id": [0, 1]}, {"id": [0, 2]}], ([0, 1], [0, 2]), ("[0, 1]", "[0, 2]")),
    ],
)
def test_the_ends_of_links(read, nodes, ends, edge):
    links = [{"source": ends[0], "target": ends[1]}]
    graph = read(json.dumps({"nodes": nodes, "links": links}), "g.json")
    assert (graph.num_vertices, rows(graph.edges)) == (2, [edge])


GEXF = '<gexf><graph><attributes class="node"><attribute id="a" type="long"/></attributes>\n'


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.gexf", GEXF + '<node id="1"><attvalue for="b" value="1"/>', "line 2: no <attribute>"),
        ("g.gexf", GEXF + '<edge source="1" target="2" type="up"/>', "line 2: an edge type is"),
        (
            "g.gexf",
            GEXF + '<edge source="1" target="2" weight="x"/></graph></gexf>',
            "line 2: weight is declared float",
        ),
        ("g.gexf", GEXF + "<nodes>", "line 2: not XML"),
        ("g.gexf", '<!DOCTYPE a [<!ENTITY b "c">]><gexf/>', "declares no entities"),
        ("g.gexf", '<?xml version="1.0" encoding="odd"?><gexf/>', "encoding="),
        ("g.gml", "graph [\nnode [ id 1 ]\nnode [ id 1 ] ]", "line 3: .*listed twice"),
        ("g.gml", "graph [ node [ id 1 ] node [ id 1 ] ]", "line 1: .*listed twice"),
        ("g.gml", "graph [\nedge [ source 1 ] ]", "line 2: the target is empty"),
        ("g.gml", "graph [\nnode [ id 1", "line 2: the file ends before this node does"),
        ("g.gml", 'graph [\nnode [ label "a ] ]', "line 2: expected a key and its value"),
        ("g.gml", "graph [ ]\ngraph [ ]", "line 2: a second graph"),
        ("g.gml", "graph [ " + "a [ " * 300, "nested over 200 deep"),
        ("g.gml", b'graph [\nname "K\xf6ln" ]', "line 2: not UTF-8"),
        ("g.net", "*Vertices 2\n*Arcs\n0 1", "line 3: the source is 0, not a vertex's number"),
        ("g.net", "*Vertices 2\n*Arcs\n1 2\n1", "line 4: the target is missing"),
        ("g.net", "*Vertices 2\n*Arcs\n1 2 1,5", "line 3: the weight is '1,5'"),
        ("g.net", "*Vertices 2\n1 a\n1 b", "line 3: .*listed twice"),
        ("g.net", "*Vertices 2\n*Matrix\n0 1 0", "line 2: 3 numbers follow, where 4"),
        ("g.net", "*Vertices 2\n*Arcs\n*Vertices 2", "line 3: a second network"),
        ("g.net", "*Vertices 2\n*Lines", "line 2: Pajek has no section"),
        ("g.net", f"*Vertices {10**15}", "vertices"),
        (
            "g.json",
            '{"nodes": [{"id": "a"}], "links": [{"source": "a", "target": "b"}]}',
            "'b', which is no node",
        ),
        ("g.json", '{"nodes": [],\n"links": [', "line 2: not JSON"),
        ("g.json", '{"nodes": [], "adjacency": []}', "save node_link_data"),
    ],
)
def test_bad_files(read, name, text, message):
    with pytest.raises(bsp.InputError, match=message):
        read(text, name)
