"""Cubes, against the worked example and DuckDB's GROUP BY CUBE."""

from collections import Counter
from datetime import date

import duckdb
import numpy as np
import polars as pl
import pytest

import bsp
from bsp.operators.cubes import store
from tests.collective.helpers import rows
from tests.collective.properties import bag

SALES = """model,year,color,sales
Chevy,1990,Red,5
Chevy,1990,Blue,87
Ford,1990,Green,64
Ford,1990,Blue,99
Ford,1991,Red,8
Ford,1991,Blue,7
"""
MEASURES = {"vertex_agg": ["sum:age", "min:city"], "edge_agg": ["mean:km", "max:km"]}


@pytest.fixture
def sales(file):
    return bsp.cube(file("sales.csv", SALES), ["model", "year", "color"], "sum:sales")


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(store, "CHUNK_CELLS", 5)


def test_the_sales_cube(sales):
    cells = rows(sales.cells().select("model", "year", "color", "rolled_up", "sum_sales"))
    assert len(cells) == 27
    assert cells[-1] == (None, None, None, "model,year,color", 270)
    assert (None, 1990, "Red", "model", 5) in cells
    totals = {x: y for name in sales.dimensions for x, _, y in rows(sales.cuboid(name).vertices)}
    assert totals == {
        "Chevy": 92,
        "Ford": 178,
        1990: 255,
        1991: 15,
        "Blue": 193,
        "Green": 64,
        "Red": 13,
    }


def test_queries(sales):
    assert rows(sales.roll_up("color", "year").drill_down("year").vertices) == [
        ("Chevy", 1990, 2, 92),
        ("Ford", 1990, 2, 163),
        ("Ford", 1991, 2, 15),
    ]
    assert rows(sales.slice(model="Ford", year=1991).vertices) == [("Blue", 1, 7), ("Red", 1, 8)]
    diced = sales.dice("year < 1991 and model <> 'x'", color=["Red", "Green", "Pink"])
    assert rows(diced.cuboid().vertices) == [(2, 69)]
    assert rows(diced.dice(color="Blue").vertices) == []
    assert rows(diced.cuboid("model").graph().vertices) == [(0, "Chevy", 1, 5), (1, "Ford", 1, 64)]
    for call, message in (
        (lambda: sales.cuboid("colour"), "no dimension 'colour'; there are: model, year, color"),
        (lambda: sales.slice(size=1), "no dimension 'size'"),
        (lambda: sales.dice("year = 1 or model = 'x'"), "names one dimension"),
        (lambda: sales.edges, "a plain table, so it has no edges"),
    ):
        with pytest.raises(bsp.InputError, match=message):
            call()


def test_values_as_they_are_typed():
    cube = bsp.cube(
        {"price": [1.5, 2.0], "day": [date(2020, 1, 1), None], "none": [None] * 2},
        ["price", "day", "none"],
    )
    assert rows(cube.slice(price="2").vertices) == [(None, None, 1)]
    assert rows(cube.slice(day="2020-01-01", none=None).vertices) == [(1.5, 1)]


def sql(query, **tables):
    with duckdb.connect(config={"threads": 1}) as database:
        for name, table in tables.items():
            database.register(name, table)
        return Counter(database.execute(query).fetchall())


def test_graph_cubes_against_sql(case, folder, small_chunks):
    made = case.graph.cube(["age", "city"], **MEASURES)
    made.write(folder / "cube")
    cube = bsp.read_cube(folder / "cube")
    names = "['', 'city', 'age', 'age,city']"
    query = f"""select age, city, {names}[grouping(age, city) + 1], count(*), coalesce(sum(age), 0),
        min(city) from v group by cube (age, city)"""
    assert bag(made.cells()) == bag(cube.cells()) == sql(query, v=case.graph.vertices.gather())
    triplets = case.graph.triplets.select(
        "km", a="source.age", b="source.city", c="target.age", d="target.city"
    ).gather()
    if case.directed:
        query = f"""select a, b, c, d, {names}[grouping(a, b) + 1], count(*), avg(km), max(km) from t
            group by cube ((a, c), (b, d))"""
        assert bag(cube.edge_cells()) == sql(query, t=triplets)
    else:
        query = """select if(x, b, d), if(x, d, b), count(*), avg(km), max(km) from
            (select *, d is null or coalesce(b < d, false) x from t where a > 21 and c > 21) group by all"""
        assert bag(cube.dice("age > 21").cuboid("city").edges) == sql(query, t=triplets)
    turned = "" if case.directed else "union all select km, c, d, a, b from t"
    query = f"select b, c, count(*), avg(km), max(km) from (from t {turned}) group by all"
    assert bag(cube.crossboid("city", "age")) == sql(query, t=triplets)
    assert cube.graph().is_isomorphic(
        case.graph.summarize(["age", "city"], **MEASURES),
        vertices_by=["age", "city", "count", "sum_age"],
        edges_by=["count", "max_km"],
    )


def test_keys_of_over_64_bits_and_chosen_cuboids(folder, alone, small_chunks):
    names, rng = [f"d{n}" for n in range(20)], np.random.default_rng(0)
    table = pl.DataFrame(rng.integers(30, size=(40, 20))[rng.integers(40, size=90)], names)
    graph = bsp.from_edges(
        rng.integers(90, size=(200, 2)), table.with_row_index("id"), directed=False
    )
    graph.cube(names, cuboids=[["d0", "d19"], "d7", []]).write(folder / "cube")
    cube = bsp.read_cube(folder / "cube", comm=alone)
    assert "4 cuboids" in repr(cube)
    for by in (names, ["d19", "d0"], ["d19"], ["d3", "d15"]):
        assert bag(cube.cuboid(by).vertices) == sql(
            f"select {', '.join(by)}, count(*) from t group by all", t=table
        )
        counts = (
            sorted(x.gather()["count"]) for x in (cube.cuboid(by).edges, graph.summarize(by).edges)
        )
        assert next(counts) == next(counts)
    with pytest.raises(bsp.InputError, match="1,048,576 cuboids, and the limit is 4,096"):
        graph.cube(names)
    with pytest.raises(bsp.InputError, match="from 1 to 64 dimensions"):
        bsp.cube("not read.csv", [f"d{n}" for n in range(65)], cuboids=[])


def test_sites_merge_by_value(case, folder):
    graph, by = (
        case.graph.map_vertices(north="id < max(id) and coalesce(age, 0) < 23"),
        ["age", "city"],
    )
    sites = [graph.subgraph(edges=f"source.north = {x}") for x in ("true", "false")]
    north = sites[0].cube(by, **MEASURES, counted="north")
    south = sites[1].cube(by[::-1], **MEASURES, counted="not north")
    north.write(folder / "cube")
    whole = graph.cube(by, **MEASURES)
    for merged in (
        north.merge(south),
        bsp.read_cube(folder / "cube").add(sites[1], counted="not north"),
    ):
        assert rows(merged.cells()) == rows(whole.cells())
        assert rows(merged.edge_cells()) == rows(whole.edge_cells())
    with pytest.raises(bsp.InputError, match="say which of the graph's vertices are new"):
        north.add(sites[1])
    with pytest.raises(bsp.InputError, match="differ in their measures of vertices"):
        north.merge(graph.cube(by))


def test_added_rows_bring_new_values(sales, folder):
    sales.write(folder / "cube")
    more = {
        "color": ["Amber", None],
        "year": [1989, 1990],
        "model": ["Ford", "Audi"],
        "sales": [2**62, 2**62],
    }
    bsp.read_cube(folder / "cube").add(more).write(folder / "cube")
    cube = bsp.read_cube(folder / "cube")
    assert rows(cube.cuboid().vertices) == [(8, 2**63 + 270)]
    assert rows(cube.slice(color=None).vertices) == [("Audi", 1990, 1, 2**62)]
    assert [row[0] for row in rows(cube.cuboid("color").vertices)] == [
        "Amber",
        "Blue",
        "Green",
        "Red",
        None,
    ]


def test_a_saved_cube_reads_only_what_it_needs(folder, comm, monkeypatch, small_chunks):
    table = {"a": np.arange(300) // 3, "b": np.arange(300) % 3, "c": np.arange(300) % 2}
    bsp.cube(table, ["a", "b", "c"], cuboids=[]).write(folder / "cube")
    reads, real = [], pl.read_ipc
    monkeypatch.setattr(pl, "read_ipc", lambda content: reads.append(real(content)) or reads[-1])

    def cells_read(view):
        reads.clear()
        view.vertices.gather()
        return comm.total(sum(table.height for table in reads if "count" in table.schema))

    cube = bsp.read_cube(folder / "cube")
    assert 0 < cells_read(cube.slice(a=50)) <= 10 * comm.size
    assert cells_read(cube.cuboid("b", "c")) == 300
    assert cells_read(cube.cuboid("b")) == cells_read(cube.slice(c=1).cuboid("b")) == 0
    forgetful = bsp.read_cube(folder / "cube", memory=0)
    assert cells_read(forgetful.cuboid("b")) == cells_read(forgetful.cuboid("b")) == 300


def test_a_damaged_cube(sales, folder, file):
    sales.write(folder / "cube")
    file("cube/00000.chunks", (folder / "cube" / "00000.chunks").read_bytes()[1:])
    with pytest.raises(bsp.InputError, match="00000.chunks is damaged"):
        bsp.read_cube(folder / "cube").cells()
