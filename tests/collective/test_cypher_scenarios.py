"""The reading scenarios of openCypher's TCK. `pytest -s` shows the counts."""

import re
from collections import Counter

import polars as pl
import pytest

import bsp
from tests.collective.literals import Element, Path, Reader, Unwritable
from tests.gherkin import scenarios

PASSED, WRONG = "passed", "wrong"
UNFIT, UNWRITABLE = "a property of the graph has several types", "the graph is made by a program"
OUTSIDE = {UNFIT, UNWRITABLE, "the query writes", "the query uses another feature"}


class Unfit(Exception):
    pass


def renamed(text):
    """In the scenarios `id` is a property like any other, which some vertices lack."""
    return re.sub(r"(?<=\.)id\b|\bid(?=:)", "id_", text)


def frame(fixed, elements, named):
    """With a column for each property, and one of nulls for any other that the query names."""
    columns = []
    for name in dict.fromkeys([*(x for one in elements for x in one.properties), *named]):
        given = [one.properties.get(name) for one in elements]
        inner = [y for x in given if isinstance(x, list) for y in x]
        if any(len(set(map(type, some)) - {type(None)}) > 1 for some in (given, inner)):
            raise Unfit
        columns.append(pl.Series(name, given))
    return pl.DataFrame([*fixed, *columns])


def graph_of(made, query):
    named = [x or y for x, y in re.findall(r"\.([A-Za-z]\w*)|(\w+): ", query)]
    ids = {vertex: f"#{place:04}" for place, vertex in enumerate(made.vertices)}
    labels = pl.Series("label", [x.labels for x in ids], pl.List(pl.String))
    if all(len(x.labels) < 2 for x in ids):
        labels = labels.list.first()
    vertices = frame([pl.Series("id", list(ids.values()), pl.String), labels], ids, named)
    rows = [(*map(ids.get, x.ends), x.labels[0]) for x in made.edges]
    ends = pl.DataFrame(rows, dict.fromkeys(("source", "target", "label"), pl.String), orient="row")
    graph = bsp.from_edges(frame(ends, made.edges, named), vertices)
    return graph, {id: vertex for vertex, id in ids.items()}


def found_value(value, vertices):
    """bsp shows a vertex as its id, an edge and a path as records, and mixed types as variants."""
    if isinstance(value, list):
        return [found_value(x, vertices) for x in value]
    if not isinstance(value, dict):
        return vertices.get(value, value)
    inside = {x: found_value(y, vertices) for x, y in value.items()}
    known = {x: y for x, y in inside.items() if y is not None}
    if "source" in inside:
        ends = known and (known.pop("source"), known.pop("target"))
        return Element([known.pop("label")], known, ends) if ends else None
    if list(inside) == ["vertices", "edges"]:
        stops = zip(inside["edges"], inside["vertices"][1:], strict=True)
        return Path([inside["vertices"][0], *(x for stop in stops for x in stop)])
    kinds = r"(boolean|integer|float|text|list|map|vertex|edge|path)(_\d+)?"
    is_mixed = len(inside) > 1 and all(re.fullmatch(kinds, name) for name in inside)
    return known.popitem()[1] if is_mixed and len(known) == 1 else inside


def spelled(value, is_bag):
    if isinstance(value, Path):
        steps = zip(value.parts[:-1:2], value.parts[1::2], strict=True)
        return f"<{spelled(value.parts, False)} {[edge.ends[0] is near for near, edge in steps]}>"
    if isinstance(value, Element):
        return f"({sorted(value.labels)} {spelled(value.properties, False)})"
    if isinstance(value, dict):
        return str(sorted((x, spelled(y, is_bag)) for x, y in value.items()))
    if isinstance(value, list):
        return str((sorted if is_bag else list)(spelled(x, is_bag) for x in value)) + "L"
    # A column of integers and floats is one of floats.
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def found_rows(table, names, vertices):
    for row in table.gather().rows(named=True):
        for name in names:
            if name not in row:  # an edge has a column for each property
                own = [x for x in row if x.startswith(f"{name}.") and x not in names]
                row[name] = {x.removeprefix(f"{name}."): row[x] for x in own} or "no such column"
        yield [found_value(row[name], vertices) for name in names]


def outcome(folder, steps):
    made, parameters = Reader(""), {}
    query = renamed(next(x.text for x in steps if x.words == "executing query:"))
    then = next(x for x in steps if "should be" in x.words)
    try:
        for step in steps:
            if tree := re.fullmatch(r"the (\S+) graph", step.words):
                made.execute((folder / "graphs" / tree[1] / f"{tree[1]}.cypher").read_text())
            elif step.words == "having executed:":
                made.execute(renamed(step.text))
            elif step.words == "parameters are:":
                parameters = {name: Reader(text).value() for name, text in step.table}
        graph, vertices = graph_of(made, query)
    except (Unfit, Unwritable) as error:
        return UNFIT if isinstance(error, Unfit) else UNWRITABLE, ""
    try:
        table = graph.match(query, parameters=parameters)
        names, *cells = [[*map(renamed, row)] for row in then.table] or [[]]
        found = list(found_rows(table, names, vertices))
    except bsp.InputError as error:
        if "only reads" in str(error):
            return "the query writes", error
        if "not supported" in str(error):
            return "the query uses another feature", error
        return PASSED if "raised" in then.words else "refused", error
    expected = [[Reader(cell).value() for cell in row] for row in cells]
    found, expected = (
        [[spelled(x, "ignoring" in then.words) for x in row] for row in rows]
        for rows in (found, expected)
    )
    arrange = list if "in order" in then.words else sorted
    is_right = "raised" not in then.words and arrange(found) == arrange(expected)
    return PASSED if is_right else WRONG, f"{query}\n{then.words} {expected}\nfound {found}"


@pytest.mark.slow
def test_scenarios(data):
    folder = data / "opencypher"
    outcomes = [(name, *outcome(folder, steps)) for name, steps in scenarios(folder)]
    counts = Counter(kind for _, kind, _ in outcomes)
    print(*(f"{x[0]}: {x[1]}: {x[2]}" for x in outcomes if x[1] != PASSED), counts, sep="\n")
    assert not [x for x in outcomes if x[1] == WRONG]
    assert counts[PASSED] >= 0.95 * sum(n for kind, n in counts.items() if kind not in OUTSIDE)
    assert counts[PASSED] > 600
