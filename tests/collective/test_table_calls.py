"""Joins, distinct rows, medians, quantiles and distinct counts, against Polars and DuckDB."""

import random
from datetime import date, timedelta

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import bsp
from bsp.tables.statistics import METHODS

X = pl.col("x")
VALUES = {
    "floats": lambda rng: rng.choice([rng.random(), rng.random(), 0.5, float("nan"), None]),
    "integers": lambda rng: rng.choice([rng.randrange(-99, 99), 7, None]),
    "dates": lambda rng: date(2020, 1, 1) + timedelta(rng.randrange(999)),
}


def sample(kind, height, seed=0):
    """One group has most of the rows, many have a few, and one has only nulls."""
    rng = random.Random(seed)
    groups = [
        rng.choice(["big", "big", "big", None, f"g{rng.randrange(30)}"]) for _ in range(height)
    ]
    values = [VALUES[kind](rng) for _ in groups]
    return pl.DataFrame({"group": [*groups, "void"], "x": [*values, None]})


@pytest.mark.parametrize(
    ("kind", "height"), [("floats", 700), ("integers", 700), ("dates", 90), ("integers", 2)]
)
def test_statistics_are_those_of_polars(kind, height, monkeypatch):
    monkeypatch.setattr("bsp.tables.statistics.MOST_GATHERED", 8)
    frame = sample(kind, height)
    wanted = {
        x: X.quantile(q, x) for x, q in zip(METHODS, [0.5, 0, 1, 0.3, 0.123, 0.4], strict=True)
    }
    wanted |= {"median": X.median(), "kinds": X.n_unique(), "known": X.drop_nulls().n_unique()}
    wanted |= {"some": X.filter(pl.col("group") == "big").median(), "most": X.max()}
    table = bsp.read_table(frame)
    whole, by_group = frame.select(**wanted), frame.group_by("group").agg(**wanted)
    assert_frame_equal(
        table.aggregate(**wanted).gather(), whole, check_dtypes=False, check_exact=True
    )
    found = table.aggregate(by="group", **wanted).gather()
    assert_frame_equal(found, by_group.sort("group", nulls_last=True), check_dtypes=False)
    assert_frame_equal(table.filter(X.median() < X).gather(), frame.filter(X.median() < X))
    spread = (X - X.median()).abs().median()
    assert_frame_equal(table.aggregate(spread).gather(), frame.select(spread))
    assert table.filter("false").aggregate("median:x", "n_unique:x").gather().rows() == [(None, 0)]


def test_statistics_in_sql_are_those_of_duckdb():
    frame = sample("integers", 300).rename({"group": "g"})
    wanted = ["median(x)", "quantile_cont(x, 0.25)", "quantile_disc(x, 0.9)", "count(distinct x)"]
    named = {str(n): text for n, text in enumerate(wanted)}
    table, query = bsp.read_table(frame), f"{', '.join(wanted)} FROM frame"
    assert table.aggregate(**named).gather().rows() == duckdb.sql(f"SELECT {query}").fetchall()
    by_group = duckdb.sql(f"SELECT g, {query} GROUP BY g ORDER BY g").fetchall()
    assert table.aggregate(by="g", **named).gather().rows() == by_group


def test_no_rank_gets_the_column_of_a_median(comm):
    frame = pl.DataFrame({"x": pl.int_range(200_000, eager=True).shuffle(1), "group": 1})
    table, before = bsp.read_table(frame), comm.bytes_sent
    assert table.aggregate("median:x", by="group").gather().rows() == [(1, 99_999.5)]
    assert comm.bytes_sent - before < 20_000


@pytest.mark.parametrize("how", ["left", "inner", "semi", "anti"])
@pytest.mark.parametrize("on", [["x"], ["group", "x"]])
def test_join_is_that_of_polars(how, on, small_pieces):
    left, right = sample("integers", 60, 1).with_row_index("a"), sample("integers", 50, 2)
    right = right.with_columns(b=pl.int_range(51).reverse(), c=pl.concat_list("x"))
    expected = left.join(right, on, how, suffix="_2", maintain_order="left_right")
    assert_frame_equal(bsp.read_table(left).join(right, on, how).gather(), expected)


@pytest.mark.parametrize("how", ["right", "full"])
@pytest.mark.parametrize("on", [["x"], ["group", "x"]])
def test_a_join_ends_with_the_other_rows_that_have_no_match(how, on):
    left = sample("integers", 30, 1).with_row_index("a")
    right = sample("integers", 20, 2).with_row_index("b")
    expected = left.join(right, on, how, suffix="_2", coalesce=True).sort("a", "b", nulls_last=True)
    found = bsp.read_table(left).join(right, on, how).gather()
    assert_frame_equal(found, expected, check_column_order=False)


@pytest.mark.parametrize("name", [int, "v{}".format])
def test_a_full_join_of_two_graphs_results(name):
    old, new = (bsp.from_edges([(name(n), name(n + 1))]) for n in (2, 1))
    both = old.vertices.join(how="full", core=bsp.algorithms.k_core(new))
    assert both.gather().rows() == [(name(2), 1), (name(3), None), (name(1), 1)]
    assert old.join(both).vertices["core"].to_list() == [1, None]


@pytest.mark.parametrize("name", [int, "v{}".format])
def test_results_join_by_id(name):
    graph = bsp.from_edges([(name(n), name(n * n % 7)) for n in range(9)])
    other = bsp.from_edges([(name(n), name(n + 1)) for n in range(5, 12)])
    scores, cores = bsp.algorithms.pagerank(graph), bsp.algorithms.k_core(graph)
    for right in (
        cores,
        bsp.algorithms.components(graph),
        other.degrees(),
        cores.filter("core > 1"),
    ):
        expected = scores.gather().join(right.gather(), "id", "left", maintain_order="left")
        assert_frame_equal(scores.join(right).gather(), expected)
    named = graph.vertices.join(rank=scores, hops=bsp.algorithms.bfs(graph, name(3)))
    assert named.columns == ["id", "rank", "hops", "hops_parent"]
    assert named["rank"].to_list() == list(scores.to_dict().values())


def test_keys_of_two_types():
    table = bsp.read_table({"id": [1, 2, 2**53 + 1]})
    assert table.join({"id": [1.0, 1.5, 2.0**53], "x": [7, 8, 9]})["x"].to_list() == [7, None, None]
    with pytest.raises(bsp.InputError, match="Int64 here and String"):
        table.join({"id": ["1"], "x": [7]})
    with pytest.raises(bsp.InputError, match="other table called 'id'"):
        table.join({"x": [7]})


@pytest.mark.parametrize("by", [[], ["group"], ["x"]])
def test_unique_keeps_the_first(by):
    frame = sample("floats", 200)
    table = bsp.read_table(frame).sort("group", descending=True)
    expected = table.gather().unique(by or None, keep="first", maintain_order=True)
    assert_frame_equal(table.unique(*by).gather(), expected)
    assert table["x"].equals(table.gather()["x"])
