"""Any functions on any values give an answer that can be written, or an InputError on all ranks."""

import contextlib
import os
import random
from datetime import date

import polars as pl
from gremlin_python.process.graph_traversal import __
from gremlin_python.process.traversal import Column, P, Scope, T

import bsp
from bsp.query.folds import AGGREGATORS
from bsp.query.functions import FUNCTIONS
from bsp.query.properties import READERS

CASES = int(os.environ.get("BSP_QUERY_CASES", "150"))
VALUES = [
    "a",
    "b",
    "e",
    "p",
    "es",
    "a.age",
    "a.name",
    "a.born",
    "a.tags",
    "a.flag",
    "e.w",
    "null",
    "true",
    "0",
    "-3",
    "2.5",
    "'x'",
    "''",
    "[]",
    "[1,null]",
]
VALUES += ["{k: a}", "{}", "[a.age, 'x']", "9223372036854775807"]
FORMS = [f"({{}} {sign} {{}})" for sign in [*"+-*/%^=<", "<>", "IN", "AND", "CONTAINS"]]
FORMS += ["[{}, {}]", "{}[{}]", "{}[1..{}]", "CASE WHEN a.flag THEN {} ELSE {} END", "-{}"]
FORMS += ["[x IN {} | [x, {}]]", "any(x IN {} WHERE x = {})", "{}.k", "({} IS NULL)"]
FORMS += [f"{name}({{}})" for name in READERS]
FORMS += [
    f"{name}({', '.join(['{}'] * function.counts[0])})"
    for name, function in FUNCTIONS.items()
    if name.isalnum() and name not in ("sin", "cos", "tan", "asin", "acos", "range")
]
ENDINGS = ["RETURN {} AS x", "RETURN DISTINCT {} AS x", "RETURN b, {} AS x ORDER BY x DESC LIMIT 3"]
ENDINGS += [
    "UNWIND {} AS x RETURN x, count(*)",
    "WHERE {} = {} RETURN a",
    "RETURN {} AS x ORDER BY x",
]
ENDINGS += [f"RETURN b, {name}({{}}) AS x" for name in AGGREGATORS if "percent" not in name]
STEPS = [
    *(__.out, __.both_e, __.in_v, __.other_v, __.values, __.properties, __.value_map, __.path),
    *(__.element_map, __.fold, __.unfold, __.count, __.sum_, __.max_, __.mean, __.dedup, __.order),
    *(__.group, __.group_count, __.simple_path, __.id_, __.label, __.tail, __.key),
    lambda: __.values("tags"),
    lambda: __.as_("x").out().select("x"),
    lambda: __.select(Column.values),
    lambda: __.is_(P.gt(1)),
    lambda: __.has("name", P.within("Ann", 1)),
    lambda: __.order(Scope.local),
    lambda: __.limit(Scope.local, 1),
    lambda: __.constant(None),
]
PARENTS = [__.local, __.map, __.flat_map, __.where, __.not_, __.optional]
PARENTS += [lambda x: __.union(x, __.identity()), lambda x: __.repeat(x).times(2).emit()]
PARENTS += [lambda x: __.project("k").by(x), lambda x: __.group().by(T.label).by(x)]
PARENTS += [lambda x: __.order().by(x), lambda x: __.path().by(x), lambda x: __.dedup().by(x)]


def graph_on(ranks):
    people = {
        "id": [1, 2, 3],
        "label": [*"PQP"],
        "age": [20, 30, None],
        "flag": [True, None, False],
    }
    people |= {"name": ["Ann", None, "Cy"], "born": [date(2000, 1, 1)] * 3, "tags": [[1], [], None]}
    edges = {"source": [1, 2, 3], "target": [2, 3, 3], "label": ["knows"] * 3, "w": [1.5, 2, 0]}
    return bsp.from_edges(pl.DataFrame(edges, strict=False), pl.DataFrame(people), comm=ranks)


def filled(rng, form, depth):
    inner = (
        filled(rng, rng.choice(FORMS), depth - 1)
        if rng.random() < 0.4 * depth
        else rng.choice(VALUES)
        for _ in range(form.count("{}"))
    )
    return form.format(*inner)


def outcome(ask, *given):
    try:
        return repr(ask(*given))
    except bsp.InputError:
        return None


def test_queries(alone, folder):
    graphs, answered = [graph_on(None), graph_on(alone)], 0
    for seed in range(CASES):
        rng = random.Random(seed)
        query = "MATCH p = (a)-[e]->(b)-[es*0..1]->() " + filled(rng, rng.choice(ENDINGS), 2)
        print(query)
        ours, lone = (outcome(lambda x, y: x.match(y).gather().rows(), x, query) for x in graphs)
        assert ours == lone
        answered += ours is not None
        with contextlib.suppress(bsp.InputError):
            graphs[0].match(query).write(folder / f"answer.{rng.choice(['csv', 'parquet'])}")
    assert answered > CASES / 5


def walk(rng, depth):
    whole = __.identity()
    for _ in range(rng.randint(1, 3)):
        is_parent = depth and rng.random() < 0.35
        step = rng.choice(PARENTS)(walk(rng, depth - 1)) if is_parent else rng.choice(STEPS)()
        whole.bytecode.step_instructions += step.bytecode.step_instructions
    return whole


def test_traversals(alone):
    sources, answered = [graph_on(ranks).traversal() for ranks in (None, alone)], 0
    for seed in range(CASES):
        steps, counts = walk(random.Random(seed), 2).bytecode.step_instructions, []
        print(steps)
        for g in sources:
            (whole := g.V()).bytecode.step_instructions += steps
            counts.append(outcome(lambda x: len(x.to_list()), whole))
        answered += counts[0] is not None
        assert counts[0] == counts[1] or "tail" in str(steps)
    assert answered > CASES / 5
