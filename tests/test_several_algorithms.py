"""`bsp run a,b`, and the options that take a part of the graph."""

import json

import networkx as nx
import polars as pl
import pytest

import bsp
from bsp.cli import parameters
from bsp.cli.parser import build_parser
from bsp.engine.result import side_by_side
from tests.processes import BSP, run


def calls(words):
    options = build_parser().parse_args(["run", *words.split(), "g.csv"])
    return {job.name: arguments for job, arguments in parameters.calls_for(options)}


def test_each_option_goes_to_the_algorithms_that_take_it():
    words = "pr,k_core,bfs,tunkrank --source 1 --tolerance 0.1 --param tunkrank.tolerance=0.5"
    assert calls(f"{words} --damping 0.5") == {
        "pagerank": {"tolerance": 0.1, "damping": 0.5, "source": ["1"]},
        "k-core": {},
        "bfs": {"source": ["1"]},
        "tunkrank": {"tolerance": 0.5},
    }


def test_degrees_keep_their_names():
    graph = bsp.from_edges([(1, 2)])
    results = {"degrees": graph.degrees(), "bfs": bsp.algorithms.bfs(graph, 1)}
    columns = side_by_side(graph.data, results, graph.stats).columns
    assert columns == ["id", "degree", "in_degree", "out_degree", "bfs_distance", "bfs_parent"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("dijkstra", "Use bsp run bellman-ford"),
        ("pagerank,connected_components", "Use bsp run components"),
        ("shortest-path", "--source A --target B"),
        ("pagerank,", "no algorithm ''"),
        ("pagerank,pr", "named twice"),
        ("pagerank,own.py:Own", "built-in algorithms only"),
        ("pagerank,bfs", "bfs needs --source"),
        ("k-core,triangles --weight km", "takes no --weight"),
        ("k-core,triangles --seed 1", "no parameter of k-core or triangles called 'seed'"),
        ("k-core,pagerank --param bfs.source=1", "no algorithm in this run called 'bfs'"),
        ("k-core,bellman-ford --source 1 --target 2", "--target gives no row"),
    ],
)
def test_refusals(words, message, monkeypatch):
    monkeypatch.setattr("bsp.words.in_command", True)
    with pytest.raises(bsp.InputError, match=message):
        calls(words)


@pytest.mark.parametrize(
    ("words", "advice"),
    [("wcc g.csv", "Use bsp run components"), ("run pagerank g.csv --tol 1", "use --tolerance")],
)
def test_an_unknown_word_points_to_the_right_one(words, advice, monkeypatch, capsys):
    monkeypatch.setattr("bsp.words.in_command", True)
    with pytest.raises(SystemExit):
        build_parser().parse_args(words.split())
    assert advice in capsys.readouterr().err


@pytest.mark.parametrize("ranks", [1, pytest.param(3, marks=pytest.mark.slow)])
def test_one_table_from_one_load(tmp_path, ranks):
    club = nx.karate_club_graph()
    lines = [f"v{a},v{b},{km}\n" for a, b, km in club.edges(data="weight")]
    (tmp_path / "g.csv").write_text("".join(["source,target,distance\nx,y,1\n", *lines]))
    words = "run pagerank,k-core,bfs,bellman-ford,components g.csv --undirected --source v0"
    words += " --largest-component --tolerance 1e-12 -o out.csv --stats s.json --checkpoint saved"
    words += f" -n {ranks} --report page.html" * (ranks > 1)
    expected = {
        "pagerank": nx.pagerank(club, personalization={0: 1}, weight=None, tol=1e-13, max_iter=999),
        "k_core": nx.core_number(club),
        "bfs_distance": nx.shortest_path_length(club, 0),
        "bellman_ford_distance": nx.shortest_path_length(club, 0, weight="weight"),
    }
    for is_resumed in [False, True][:ranks]:
        done = run(*BSP, *words.split(), cwd=tmp_path)
        assert done.returncode == 0 and done.stderr.count("bsp: read ") == 1, done.stderr
        assert "--source also changes the result of pagerank" in done.stderr
        table = pl.read_csv(tmp_path / "out.csv")
        assert set(table["components"]) == {"v0"} and table["bfs_distance"].dtype == pl.Int64
        for name, values in expected.items():
            found = dict(table.select("id", name).rows())
            assert found == pytest.approx({f"v{x}": value for x, value in values.items()})
        stats = json.loads((tmp_path / "s.json").read_text())
        assert stats["supersteps"] == sum(job["supersteps"] for job in stats["jobs"]) > 5
        assert (stats["resumed_from"] is not None) == is_resumed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("info --json --drop-isolated", '"vertices": 5'),
        ("convert -o - --largest-component", "source,target\n1,2\n2,3\n"),
        ("match (a) --count --largest-component", "3\n"),
        ("summarize --by kind --drop-isolated", " 5\n"),
        ("cube --by kind --largest-component", " 3\n"),
    ],
)
def test_every_command_takes_a_part(tmp_path, words, shown):
    (tmp_path / "g.txt").write_text("1 2\n2 3\n4 5\n")
    (tmp_path / "v.csv").write_text("id,kind\n" + "".join(f"{n},a\n" for n in range(1, 8)))
    done = run(*BSP, *words.split(), "g.txt", "--vertices", "v.csv", cwd=tmp_path)
    assert shown in done.stdout and "4,5" not in done.stdout, done.stderr
