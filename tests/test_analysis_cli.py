"""`bsp cube`, `bsp match` and the workflow examples, in real processes."""

import json

import polars as pl
import pytest

from tests.collective.test_cubes import SALES
from tests.processes import BSP, ROOT, run


@pytest.fixture
def bsp(tmp_path):
    def call(*arguments, status=0):
        done = run(*BSP, *arguments, cwd=tmp_path)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return call


@pytest.mark.slow
def test_a_cube_is_made_grown_merged_and_queried(bsp, tmp_path):
    (tmp_path / "sales.csv").write_text(SALES)
    made = ["cube", "sales.csv", "--by", "model,year,color", "--agg", "sum:sales"]
    lines = bsp(*made).splitlines()
    assert (len(lines), lines[-1].split()) == (28, ["ALL", "ALL", "ALL", "6", "270"])
    bsp(*made, "-o", "cube/", "-n", 2)
    bsp("cube", "cube/", "sales.csv", "--where", "year = 1991", "-o", "cube/")
    bsp("cube", "cube", "cube", "-o", "twice")
    query = ["cube", "twice", "--slice", "year=1991", "--where", "color <> 'Blue'", "--by", "model"]
    assert bsp(*query, "-o", "-") == "model,count,sum_sales\nFord,4,32\n"
    assert "no dimension 'size'" in bsp("cube", "cube", "--by", "size", status=2)


@pytest.mark.slow
def test_air_routes(bsp, data, tmp_path):
    edges, nodes = (next((data / "air-routes").glob(f"*{x}*.csv")) for x in ("edges", "nodes"))
    graph = [edges, "--vertices", nodes, "--where", "label = 'airport'"]
    bsp("cube", *graph, "--by", "country,runways", "--edge-agg", "mean:dist", "-o", "cube", "-n", 2)
    assert "\nUS,586\n" in bsp("cube", "cube", "--by", "country", "-o", "-")
    bsp("cube", "cube", "--crossboid", ":", "-o", "all.csv")
    assert pl.read_csv(tmp_path / "all.csv").row(0) == pytest.approx((50_637, 1212.918), abs=1e-3)

    pattern = '(a {city: "Rome"})-->(b)-->(a)'
    count = int(bsp("match", pattern, *graph, "--count", "--stats", "stats.json"))
    bsp("match", pattern, *graph, "--keep", "a.code,b.code", "-o", "found.csv", "-n", 2)
    found = pl.read_csv(tmp_path / "found.csv")
    assert found.columns == ["a", "b", "a.code", "b.code"]
    assert ("FCO", "JFK") in found[:, 2:].rows()
    assert found.height == count == json.loads((tmp_path / "stats.json").read_text())["matches"]
    assert "line 1, column 5" in bsp("match", "(a)->", "no such file", status=2)


def test_a_query_with_parameters_on_a_graph_and_on_a_stream(bsp, tmp_path):
    (tmp_path / "g.txt").write_text("ann bo\ncy bo\nbo 7\n")
    query = "MATCH (a)-->(b) WHERE b.id IN [$name, $number] RETURN b, count(*) AS n ORDER BY n"
    given = ["--param", "name=bo", "--param", 'number="7"']
    assert bsp("match", query, "g.txt", *given, "-o", "-") == "b,n\n7,1\nbo,2\n"
    assert "Look up (b) by id" in bsp("match", query, "g.txt", *given, "--explain")
    stream = ["stream", "g.txt", "--store", "s", "--once", "--snapshot-every", 2, "--query", query]
    assert bsp(*stream, *given).split() == ["b", "n", "bo", "2", "b", "n", "7", "1", "bo", "2"]
    bsp(*stream, *given, "-o", "now.csv", "-n", 2)
    assert (tmp_path / "now.csv").read_text() == "b,n\n7,1\nbo,2\n"
    assert "no parameter 'name'" in bsp(*stream, status=2)


def test_the_planted_pattern_is_found(bsp):
    profit, loss = bsp("launch", "-n", 2, ROOT / "examples" / "business.py").split("cases of loss")
    planted = "(v0:Delivery)<-[:concerns]-(v1:Ticket)"
    assert (planted in profit, planted in loss) == (False, True)


def test_the_analysis_of_communities(bsp, tmp_path):
    bsp("launch", "-n", 2, ROOT / "examples" / "communities.py", "out")
    leaders, groups = (
        pl.read_csv(tmp_path / "out" / x) for x in ("leaders.csv", "summary/vertices.csv")
    )
    assert leaders["place"].to_list() == [1, 2, 3] * groups.height
    assert leaders.select((pl.col("score").diff() <= 0).over("community").all()).item()
    assert 16_000 < groups["count"].sum() <= 2**14


def test_a_file_that_the_input_stands_for_is_not_overwritten(bsp, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "g.e").write_text("1 2 0.5 7\n2 3 1.5 1\n3 1 1 1\n")
    lines = ["edge-file = parts/g.e", "directed = false", "sssp.source-vertex = 1"]
    lines += ["edge-properties.names = weight, cost", "sssp.weight-property = cost"]
    (tmp_path / "g.properties").write_text("".join(f"graph.g.{line}\n" for line in lines))
    for given in ("parts", "parts/*", "g.properties"):
        assert "will not write over" in bsp("run", "wcc", given, "--stats", "parts/g.e", status=2)
    for options, row in {
        (): "2,2.0,3",
        ("--unweighted",): "2,1.0,1",
        ("--weight", 3): "2,0.5,1",
    }.items():
        assert bsp("run", "sssp", "g.properties", *options, "-o", "-").split()[2] == row
