"""An expression gives what Polars gives on one frame, or is refused. SQL gives what DuckDB does."""

import functools
import operator
import os
import random
import threading
from collections import Counter

import duckdb
import polars as pl
import pytest
from polars import col
from polars.testing import assert_frame_equal

import bsp
from tests.collective import generated
from tests.collective.generated import INF, NAN, Generator, column

# For a longer search: BSP_EXPRESSION_SEEDS=100 pytest -k generated
SEEDS = range(int(os.environ.get("BSP_EXPRESSION_SEEDS", 4)))
REFUSALS = ("looks at other rows", "fit Int8", "fit Int16", "fit UInt32")
LARGE = 5 * 10**18


def spread(whole):
    return bsp.from_edges([], whole).vertices


def assert_alike(found, expected, given):
    try:
        assert_frame_equal(found, expected, check_dtypes=False, rel_tol=1e-9, abs_tol=1e-7)
    except AssertionError as error:
        pytest.fail(f"{given}\n{found.rows()}\n{expected.rows()}\n{error}")


def compare(expressions, by_bsp, by_polars):
    """Many must be answered, since refusing them all would pass too."""
    outcomes = Counter()
    for expression in expressions:
        try:
            expected = by_polars(expression)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            continue
        try:
            found = by_bsp(expression).gather()
        except bsp.InputError as error:
            assert any(x in str(error) for x in REFUSALS), expression
            outcomes["refused"] += 1
            continue
        assert_alike(found, expected, expression)
        outcomes["answered"] += 1
    assert 2 * outcomes["answered"] > outcomes["refused"]


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_expressions(seed):
    whole, made = generated.table(random.Random(seed), [24, 2, 9, 40][seed % 4]), Generator(seed)
    table = spread(whole)
    compare(
        [made.any(1 + n % 3) for n in range(60)],
        lambda x: table.select(column("id").alias("row"), x),
        lambda x: whole.select(column("id").alias("row"), x),
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_aggregates(seed):
    whole, made = generated.table(random.Random(seed), [24, 2, 9, 40][seed % 4]), Generator(-seed)
    table, key = spread(whole), column(["s", "^x$", "zero", "b", "day"][seed % 5]).alias("key")
    totals = [made.total(1 + n % 3).alias("total") for n in range(40)]
    compare(totals[:15], table.aggregate, whole.select)
    compare(
        totals[15:],
        lambda x: table.aggregate(x, by=key),
        lambda x: whole.group_by(key).agg(x).sort("key", nulls_last=True),
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_sql(seed):
    whole, made = generated.table(random.Random(seed), 20), Generator(seed)
    table = spread(whole)
    for text in (made.sql(1 + n % 3) for n in range(15)):
        expected = duckdb.sql(f"select ({text})::double x from whole order by id").pl()
        found = table.select("id", x=text).select("x").gather()
        assert_alike(found.cast(pl.Float64), expected, text)


@pytest.mark.parametrize(
    "expression",
    [
        col("l").list.agg(pl.len()) / pl.len(),
        col("Len") + pl.len(),
        pl.when(col("s") == "Len").then(pl.len()),
        col("l").list.eval(pl.element() + col("n").sum()).list.sum() + col("n").sum(),
        pl.struct(col("n").sum(), col("f").max().name.suffix("!"), "s"),
        col("n", "Len") / pl.sum_horizontal(col("n", "Len")),
        col("n") + pl.when(col("n").count() > 99).then(col("n").sum()),
        col("f").clip(-INF, col("f").mean()).fill_null(NAN),
        functools.reduce(operator.or_, (col("n") == 2 * x for x in range(520))),
    ],
    ids=range(9),
)
def test_parts_are_found_on_the_tree(expression):
    whole = generated.table(random.Random(1), 12)
    assert_alike(spread(whole).select(expression).gather(), whole.select(expression), expression)


def test_names_are_never_patterns():
    table = spread({"id": [1, 2], "x": [0, 0], "^x$": [3, 4], "*": [5, 6]})
    assert table.select("^x$", "*").gather().rows() == [(3, 5), (4, 6)]
    assert table.aggregate("sum:^x$", "max:*").gather().rows() == [(7, 6)]
    assert table.select(pl.all() + 1).gather().row(0) == (2, 1, 4, 6)


def test_a_function_need_not_be_picklable():
    lock = threading.Lock()
    plus = col("id").map_elements(lambda x: x + lock.locked(), pl.Int64) + 1
    assert spread({"id": [1, 2]}).select(plus).gather().rows() == [(2,), (3,)]


@pytest.mark.parametrize("sign", ["<", "<=", ">", ">=", "=", "<>"])
def test_nan_compares_in_text_as_in_python(sign):
    compare = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
    compare = (compare | {"=": operator.eq, "<>": operator.ne})[sign]
    values = [None, NAN, -INF, 1.0, 2.5, INF]
    pairs = [(x, y) for x in values for y in values]
    vertices = pl.DataFrame(pairs, ["x", "y"], orient="row").with_row_index("id")
    graph = bsp.from_edges([], vertices)
    for left, right in (("{0}x", "{0}y"), ("{0}x", "1"), ("1.0", "{0}y")):
        sides = [(1 if "1" in left else x, 1 if "1" in right else y) for x, y in pairs]
        expected = [None if None in pair else compare(*pair) for pair in sides]
        text = f"{left} {sign} {right}"
        mapped = graph.map_vertices(passes=text.format("")).vertices
        assert mapped.gather()["passes"].to_list() == expected
        returned = graph.match(f"(a) RETURN {text.format('a.')}")
        assert returned.gather()[:, 0].to_list() == expected


def test_comparisons_nest_without_doubling():
    values = [None, NAN, -1.0, 2.5, 40.0]
    pairs = [(x, y) for x in values for y in values]
    text, expected = "x", [x for x, _ in pairs]
    for level in range(30):
        sign, compare = [(">", operator.gt), ("<>", operator.ne), (">=", operator.ge)][level % 3]
        text = f"case when ({text}) {sign} {'y' if level % 2 else level} then x else y end"
        bounds = [y if level % 2 else level for _, y in pairs]
        expected = [
            x if None not in (value, bound) and compare(value, bound) else y
            for (x, y), value, bound in zip(pairs, expected, bounds, strict=True)
        ]
        if level in (1, 2, 3, 29):
            table = bsp.read_table(pl.DataFrame(pairs, ["x", "y"], orient="row"))
            assert repr(table.select(r=text).gather()["r"].to_list()) == repr(expected)
    total = table.aggregate(n="sum(case when (case when x > y then x else y end) > 2 then 1 end)")
    larger = [x if None not in (x, y) and x > y else y for x, y in pairs]
    assert total.gather().item() == sum(x is not None and x > 2 for x in larger)


def test_a_nested_comparison_may_be_of_constants_or_integers():
    table = bsp.read_table({"n": [1, 2, 3], "x": [NAN, 0.5, 9.0]})
    for text, expected in {
        "(case when max(n) > 1 then 1.5 end) > n": [True, False, False],
        "(case when 2 > 1 then 1.5 end) > 1": [True] * 3,
        "(case when n > 1 then n else 0 end) < x": [False, False, True],
    }.items():
        assert table.select(r=text).gather()["r"].to_list() == expected


def test_signs_nest_without_doubling():
    text, expected = "x", [-7, 0, 99]
    for level in range(25):
        text, expected = f"-abs({level} + {text})", [-abs(level + x) for x in expected]
    table = bsp.read_table({"x": [-7, 0, 99]})
    assert table.select(r=text).gather()["r"].to_list() == expected


def test_nan_fails_every_condition(read):
    scores = "id,score\n1,0.5\n2,NaN\n3,2.5\n"
    graph = read("source,target\n1,2\n2,3\n", vertices=scores)
    for table in (
        read("source,target\n1,2\n2,3\n", vertices=scores, where="score > 1").vertices,
        graph.subgraph("score between 1 and 9").vertices,
        graph.subgraph(edges="target.score > 1").edges.select("target"),
        graph.vertices.filter("score >= max(score)"),
        graph.match("(n) WHERE n.score > 1"),
    ):
        assert table.gather().to_series().to_list() == [3]
    assert graph.cube("score").dice("score > 1").vertices.gather().rows() == [(2.5, 1)]


@pytest.fixture(scope="module")
def large():
    edges = {"source": [1, 1, 2], "target": [2, 2, 3], "x": [LARGE, LARGE, 7]}
    return bsp.from_edges(edges, {"id": [1, 2, 3], "x": [LARGE, LARGE, -(2**63)]})


@pytest.mark.parametrize(
    "call",
    [
        lambda g: g.count_matches("()-[e]->()<-[f]-() WHERE e.x + f.x > 0"),
        lambda g: g.match("(a) RETURN -a.x"),
        lambda g: g.match("(a) RETURN 9223372036854775807 + 1"),
        lambda g: g.subgraph("x * 2 > 0"),
        lambda g: g.subgraph(edges="source.x - target.x > 0"),
        lambda g: g.map_vertices(y="abs(x)"),
        lambda g: g.map_vertices(y=col("x") ** 2),
        lambda g: g.map_vertices(y=col("id").cast(pl.UInt8) - 2),
        lambda g: g.map_edges(y="sum(x) over (partition by source)"),
        lambda g: g.map_edges(y=col("x").cum_sum().over("source")),
        lambda g: g.map_edges(y=pl.sum_horizontal("x", "source.x")),
        lambda g: g.map_edges(y=pl.concat_list("x", "x").list.sum()),
        lambda g: g.map_edges(y="x / sum(x)"),
        lambda g: g.merge_edges(y="sum(x) / 3"),
        lambda g: g.merge_edges(y="max(x) + min(x)"),
        lambda g: g.merge_edges(y="sum(x)", z="median(x)"),
        lambda g: g.merge_edges(y=col("x").product()),
        lambda g: g.aggregate_messages(to_target="x + source.x"),
        lambda g: g.cube("x").dice("x + x > 0"),
        lambda g: g.map_edges(y=1e308).summarize(edge_agg="mean:y"),
        lambda g: g.map_edges(t=col("x").cast(pl.Duration("ns"))).merge_edges("sum:t"),
    ],
)
def test_overflow_is_an_error(large, call):
    with pytest.raises(bsp.InputError, match="overflow"):
        call(large)


def test_large_sums_are_exact(large):
    assert large.merge_edges("sum:x").edges.gather()["sum_x"].to_list() == [2 * LARGE, 7]
    assert large.aggregate(edges="sum:x").properties == {"sum_x": 2 * LARGE + 7}
    assert large.aggregate_messages(to_target="x").gather()["sum"].to_list() == [0, 2 * LARGE, 7]
    some = large.merge_edges(x="max(x)").merge_edges("sum:x").edges.gather()
    assert some.schema["sum_x"] == pl.Int64
    guarded = large.map_edges(y="case when x < 10 then x * x end", z="1.0 * x + x")
    assert guarded.edges.select("y", "z").gather().rows()[1:] == [(None, 1e19), (49, 14.0)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n > 1_000", "1_000 is not a number"),
        pytest.param(" or ".join(["n = 1"] * 2000), "over 1,000 operators", id="long"),
        ("n > 10k", "10k is not a number"),
        ("n > 1 f", "'f' is left over"),
        ("b notnull", "'notnull' is left over"),
        ("s = 'a' 'b'", "left over"),
        ("0 < n < 3", "write a < b AND b < c"),
        ("n > 0 & Len > 0", "write a < b AND b < c"),
        ("n > 2020-01-01", "write a date in quotes"),
        ("day > 2020", "such as DATE"),
        ("Len > n--1", "would be a comment"),
        ('n = "2"', "no vertex column '2'"),
    ],
)
def test_sql_that_would_mean_something_else(text, message):
    with pytest.raises(bsp.InputError, match=message):
        spread(generated.table(random.Random(0), 3)).filter(text)


@pytest.mark.parametrize(
    "text",
    [
        "n > 1e0 as big",
        "(n > 0) = b",
        "(n > 0) <> (Len > 0)",
        "n > 1 -- 10k, since 2020-01-01",
        "s <> '1_000--x' and day >= date '2020-01-02'",
        "day + interval '1 day' > date '2020-01-02'",
        "case when n > 0 then b else false end",
    ],
)
def test_sql_that_only_looks_so(text):
    whole = generated.table(random.Random(0), 12)
    expected = duckdb.sql(f"select {text}\nfrom whole order by id").fetchall()
    assert spread(whole).select(text).gather().rows() == expected
