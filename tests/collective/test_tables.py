"""Expressions give what Polars gives on one table, wherever the rows lie."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from polars import col
from polars.testing import assert_frame_equal

import bsp
from tests.collective.properties import Case, bag

X = col("km")


@pytest.fixture(scope="module")
def sample():
    made = Case(3)
    made.database.close()
    return made.graph.triplets, made.graph.triplets.gather()


def test_triplets_are_the_join(case, small_pieces):
    triplets = case.graph.triplets
    assert triplets.columns[4:] == ["source.age", "source.city", "target.age", "target.city"]
    assert bag(triplets) == Counter(case.sql("select * from t", 2))
    older = triplets.filter("source.age > target.age").filter(col("kind") != "a")
    expected = case.sql("select target, s_city from t where s_age > t_age and kind != 'a'", 1)
    assert bag(older.select("target", "source.city")) == Counter(expected)
    assert len(older) == len(expected)


@pytest.mark.parametrize(
    "expression",
    [
        X.mean() < X,
        (X - X.mean()) / X.std() + X.var() - X.min() * X.max(),
        (X - X.mean()).abs().max() + X.count() + pl.len() + X.null_count() + X.len() - X,
        X.filter(col("kind") == "a").sum() + X,
        (X > 3).any() & (X > 0).all() & (col("source") == col("target").max()),
        X.mean().over("kind") + X.mean(),
        X.rank("ordinal").over("source.city", col("target.age") % 2),
        X.cum_sum().over("kind"),
        pl.sum_horizontal(pl.selectors.numeric()),
        pl.concat_list("km", "source.age").list.eval(pl.element() - pl.element().mean()),
        pl.sql_expr("km / sum(km) + count(*) + avg(km) over (partition by kind)"),
    ],
    ids=str,
)
def test_expressions_see_all_the_rows(sample, expression):
    table, whole = sample
    expected = whole.with_columns(new=expression)
    assert_frame_equal(table.with_columns(new=expression).gather(), expected, check_dtypes=False)


@pytest.mark.parametrize(
    "expression",
    [X.shift(), X.rank(), X.unique().sum(), X.drop_nulls(), X.mean().sum(), X.first()],
    ids=str,
)
def test_others_that_look_at_other_rows_are_refused(sample, expression):
    with pytest.raises(bsp.InputError, match="looks at other rows"):
        sample[0].select(expression)


@pytest.mark.parametrize(
    "aggregates",
    [
        {"n": pl.len(), "total": X.sum(), "range": X.max() - X.min(), "town": col("source").min()},
        {"mean": X.mean(), "twice": 2 * X.mean(), "some": X.filter(col("kind") == "b").count()},
        {"median": X.median(), "all": X.implode(), "spread": X.mean() + (X - X.mean()).max()},
        {"deviation": X.std()},
        {"share": pl.sql_expr("max(km / 2) / count(*)")},
    ],
    ids=lambda aggregates: next(iter(aggregates)),
)
def test_aggregating_groups(sample, aggregates):
    (table, whole), by = sample, ["kind", col("source.age") > 22]
    expected = whole.group_by(by).agg(**aggregates).sort(pl.nth(0, 1), nulls_last=True)
    assert_frame_equal(table.aggregate(by=by, **aggregates).gather(), expected, check_dtypes=False)


def test_aggregating_all_and_nothing(sample):
    table, whole = sample
    found = table.aggregate("sum:km", n="count(*)").gather()
    assert found.rows(named=True) == [{"sum_km": whole["km"].sum(), "n": whole.height}]
    nothing = table.filter(False).aggregate(a=X.sum(), b="sum(km)", c=X.mean())
    assert nothing.gather().rows() == [(0, 0, None)]


def test_a_null_on_one_rank_only():
    table = bsp.from_edges([], {"id": range(5), "x": [3, None, 1, 1, 2]}).vertices
    assert table.sort("x", descending=True).gather()["id"].to_list() == [0, 4, 2, 3, 1]
    assert table.aggregate("count", by="x").gather().rows() == [(1, 2), (2, 1), (3, 1), (None, 1)]


def test_a_median_changes_no_other_aggregate():
    columns = {"id": range(3), "x": pl.Series([2**31 - 1, 2**31 - 1, None], dtype=pl.Int32)}
    table, own = bsp.from_edges([], columns).vertices, {"n": pl.len() - 3, "total": "sum(x)"}
    for more in ({}, {"median": col("x").median()}, {"first": col("x").first()}):
        found = table.aggregate(by="id > 1", **own, **more).select("n", "total")
        assert found.gather().rows() == [(-1, 2**32 - 2), (-2, 0)]


def test_selectors(sample):
    (table, whole), numbers = sample, pl.selectors.numeric()
    for expression in (
        (numbers - numbers.mean()).name.suffix("!"),
        pl.sum_horizontal(numbers) / X.sum(),
    ):
        assert_frame_equal(table.select(expression).gather(), whole.select(expression))
    assert_frame_equal(table.aggregate(pl.all().max()).gather(), whole.select(pl.all().max()))
    graph = bsp.from_edges([(1, 2, 3)], {"id": [1, 2], "x": [5, 6]})
    assert graph.map_edges(pl.exclude("source", "target") * 2).edges.gather().rows() == [(1, 2, 6)]


def test_sorting_is_stable_with_nulls_last(sample):
    (table, whole), by = sample, ["source.city", "km"]
    expected = whole.sort(by, descending=[True, False], nulls_last=True, maintain_order=True)
    ordered = table.sort(*by, descending=[True, False])
    assert_frame_equal(ordered.gather(), expected)
    assert_frame_equal(ordered.select("kind").head(7), expected.select("kind").head(7))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.filter("kn > 1"), "no edge column 'kn'; there are: source, target, km, kind"),
        (lambda t: t.filter("source.agee > 1"), "'source.agee'; there are: .* mean 'source.age'"),
        (lambda t: t.filter("km + 1"), "gives Float64, not true or false"),
        (lambda t: t.filter(lambda row: True), "give a Polars expression"),
        (lambda t: t.select(col("kind").cast(pl.Int64)), "cannot evaluate .* conversion"),
        (lambda t: t.select("km", "km + 1"), "two results are called 'km'"),
        (lambda t: t.aggregate("km", by="kind"), "a value a row"),
        (lambda t: t.aggregate("sum:kind"), "`sum` operation not supported for dtype `str`"),
        (lambda t: t.filter("km > 1 or " * 20_000), "over 100,000 characters"),
    ],
)
def test_mistakes_are_one_error(sample, call, message):
    with pytest.raises(bsp.InputError, match=message):
        call(sample[0])


def test_triplets_send_only_the_columns_used_and_once_a_slot(comm):
    graph = bsp.generate("kron", 9).map_vertices(a="id", b="id + 1", c="id + 2")
    before = comm.bytes_sent
    graph.triplets.filter("source.b > target.a and target.a > 3")
    assert comm.bytes_sent - before == 8 * len(graph.data.stored.plan.shared)


@pytest.mark.parametrize("spread", [1, 10**15])
def test_groups_in_several_tables(monkeypatch, spread):
    monkeypatch.setattr("bsp.kernels.threads.PIECE_ITEMS", 50)
    rng = np.random.default_rng(spread)
    words = rng.choice(np.array(["", "a", "b", None]), 3000).tolist()
    rows = pl.DataFrame(
        {"key": rng.integers(-999, 999, 3000) * spread, "word": words, "x": range(3000)}
    )
    for by in (["key"], ["word"], ["word", "key"]):
        expected = rows.group_by(by).agg(sum_x=pl.col("x").sum()).sort(by, nulls_last=True)
        assert bsp.read_table(rows).aggregate("sum:x", by=by).gather().equals(expected)


def test_what_is_rewritten_for_one_order_keeps_its_meaning():
    rows = pl.DataFrame(
        {"a": [1.5, None, None, 2.0], "b": [1, 2, None, 4], "c": [0.25, 8.0, None, None]},
        schema_overrides={"c": pl.Float32},
    )
    across = [
        function(*terms, ignore_nulls=skips).alias(f"{function.__name__} {n} {skips}")
        for function in (pl.sum_horizontal, pl.mean_horizontal)
        for n, terms in enumerate((["a", "b", "c"], ["b", "c", 3], ["c"], [pl.all()], ["b", "b"]))
        for skips in (True, False)
    ]
    assert_frame_equal(bsp.read_table(rows).select(across).gather(), rows.select(across))
    lists = bsp.read_table(pl.DataFrame({"x": [[3, 1, 3, 2, 1, 0, 0]]}))
    modes, counts = pl.element().mode(), pl.element().value_counts(sort=True).struct[0]
    found = lists.select(pl.col("x").list.eval(modes), y=pl.col("x").list.eval(counts)).gather()
    assert found.row(0) == ([3, 1, 0], [0, 1, 3, 2])
