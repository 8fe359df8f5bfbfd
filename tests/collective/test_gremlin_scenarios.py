"""The scenarios of Apache TinkerPop. `pytest -s` shows the counts."""

import json
import re
import warnings
from collections import Counter
from dataclasses import replace
from decimal import Decimal
from xml.etree import ElementTree

import polars as pl
import pytest
from gremlin_python.process import strategies, traversal
from gremlin_python.process.graph_traversal import __
from gremlin_python.structure.graph import Edge, Path, Vertex, VertexProperty

import bsp
from tests.gherkin import scenarios

PASSED, WRONG = "passed", "wrong"
OUTSIDE = (
    "its graph is not at hand",
    "it writes",
    "it uses another feature",
    "it has no traversal",
)
ENUMS = (
    "Column",
    "Direction",
    "Operator",
    "Order",
    "P",
    "Pop",
    "Scope",
    "T",
    "TextP",
    "WithOptions",
)
NAMES = {name: getattr(traversal, name) for name in ENUMS} | vars(strategies) | {"__": __}
NAMES |= {"null": None, "true": True, "desc": traversal.Order.desc, "lte": traversal.P.lte}
NAMES |= {"local": traversal.Scope.local, "value": traversal.T.value, "label": traversal.T.label}
NAMES |= {"eq": traversal.P.eq}
RESERVED = "all|and|as|filter|from|id|in|is|max|min|not|or|range|sum|with"


def in_python(text):
    """From Groovy's spelling."""

    def rewritten(code):
        code = re.sub(r"(?<![\w.])(-?\d+)([bsilnLf])\b", lambda x: x[1] + "." * (x[2] == "f"), code)
        code = re.sub(r"(?<=[(,])\s*(?!eq|lte)(?=[a-zA-Z]+\()", "__.", code)
        code = re.sub(rf"\.\s*({RESERVED})\b", r".\1_", code).replace("notRegex", "not_regex")
        return code.replace("Strategy)", "Strategy())").replace("[:]", "{}")

    parts = re.split(r"""("[^"]*"|'[^']*')""", text)
    code = "".join(x if n % 2 else rewritten(x) for n, x in enumerate(parts))
    return "(" + re.sub(r"""\[(["']\w+["']:\d+)\]""", r"{\1}", code) + ")"


def modern(folder):
    def rows(tag, *fixed):
        for one in ElementTree.parse(folder / "tinkerpop-modern.xml").iterfind(f".//{{*}}{tag}"):
            given = {re.sub("^label.", "label", x.get("key")): x.text for x in one}
            yield {x: int(one.get(x)) for x in fixed} | given

    vertices = pl.DataFrame(rows("node", "id")).cast({"age": pl.Int32})
    edges = pl.DataFrame(rows("edge", "source", "target", "id")).cast({"weight": pl.Float64})
    return edges, vertices


def initialized(text):
    """The graph that some addV() and addE() make."""
    edges, vertices, named, last = [], [], {}, None
    for step, given in re.findall(r"(\w+)\(([^()]*)\)", text):
        args = [x.strip(" '\"") for x in given.split(",") if x]
        if step in ("addV", "addE"):
            last = {"id": len(edges) + len(vertices), "label": (*args, "vertex")[0]}
            (vertices if step == "addV" else edges).append(last)
        elif step == "as":
            named[args[0]] = last["id"]
        else:
            name = {"from": "source", "to": "target"}.get(step)
            last |= {name: named[args[0]]} if name else {args[0]: args[1]}
    types = {"source": pl.Int64, "target": pl.Int64, "id": pl.Int64, "label": pl.String}
    return pl.DataFrame(edges, types), pl.DataFrame(vertices or {"id": pl.Series([], dtype=int)})


def parsed(text, tables):
    """A value in the scenarios' notation."""
    edges, vertices = tables
    if isinstance(text, list | dict):
        every = (
            {spelled_key(x, tables): parsed(text[x], tables) for x in text}
            if isinstance(text, dict)
            else None
        )
        return [parsed(x, tables) for x in text] if every is None else every
    if not isinstance(text, str) or not (found := re.fullmatch(r"(\w+)\[(.*)\](?:\.(\w+))?", text)):
        return None if text == "null" else text
    kind, inside, suffix = found.groups()
    ids = dict(vertices.select("name", "id").rows()) if "name" in vertices else {}
    if kind in ("l", "s", "p"):
        items = [parsed(x.strip(), tables) for x in re.findall(r"(?:[^,\[]|\[[^\]]*\])+", inside)]
        return {"l": list, "s": set, "p": lambda x: Path([], x)}[kind](items)
    if kind == "e":
        source, label, target = re.split("->?", inside)
        id = edges.filter(source=ids[source], label=label, target=ids[target])["id"].item()
        made = Edge(id, None, label, None)
    else:
        made = {
            "v": lambda: Vertex(ids[inside]),
            "d": lambda: json.loads(inside),
            "m": lambda: parsed(json.loads(inside), tables),
            "t": lambda: traversal.T[inside],
            "D": lambda: traversal.Direction[inside],
        }[kind]()
    return {"id": lambda: made.id, "sid": lambda: str(made.id)}.get(suffix, lambda: made)()


def spelled_key(text, tables):
    key = parsed(text, tables)
    return tuple(key) if isinstance(key, list) else key


def spelled(value, is_bag):
    if isinstance(value, dict):
        return str(sorted((spelled(x, is_bag), spelled(y, is_bag)) for x, y in value.items()))
    if isinstance(value, Path):
        return f"path{[spelled(x, is_bag) for x in value.objects]}"
    if isinstance(value, list | tuple | set):
        items = [spelled(x, is_bag) for x in value]
        return (
            f"set{sorted(items)}"
            if isinstance(value, set)
            else f"list{sorted(items) if is_bag else items}"
        )
    if isinstance(value, Vertex | Edge | VertexProperty):
        return f"{type(value).__name__} {value.id}"
    return f"{float(value):.12g}" if isinstance(value, int | float | Decimal) else repr(value)


def is_right(step, found, tables, is_bag):
    found = [spelled(x, is_bag) for x in found]
    expected = [spelled(parsed(x, tables), is_bag) for (x,) in step.table[1:]]
    if count := re.search(r"a count of (\d+)", step.words):
        return len(found) == int(count[1])
    if step.words.endswith(" of"):
        return set(found) <= set(expected)
    return found == expected if "be ordered" in step.words else sorted(found) == sorted(expected)


def outcome(graphs, steps):
    texts = {step.words: step.text for step in steps}
    if "the traversal of" not in texts or "an unsupported test" in texts:
        return OUTSIDE[3], ""
    if (name := steps[0].words.split()[1]) not in graphs:
        return OUTSIDE[0], ""
    tables, graph = graphs[name]
    if "the graph initializer of" in texts:
        graph = bsp.from_edges(*(tables := initialized(texts["the graph initializer of"])))
    names, text = NAMES | {"g": graph.traversal()}, texts["the traversal of"]
    for step in steps:
        if given := re.fullmatch(
            r'using the (parameter|side effect) (\w+) defined as "(.*)"', step.words
        ):
            names[given[2]] = value = parsed(given[3].replace('\\"', '"'), tables)
            if given[1] != "parameter":
                names["g"] = names["g"].with_side_effect(given[2], value)
    checks = [x for x in steps if x.words.startswith(("the result", "the traversal will"))]
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # camelCase
            found = eval(in_python(text), names).to_list()
    except bsp.InputError as error:
        if "raise an error" in checks[0].words:
            return PASSED, error
        return OUTSIDE[1 if "only read" in str(error) else 2] if "not support" in str(
            error
        ) else "refused", f"{text}: {error}"
    if "barrier()).emit" in text:  # it expects the edges in the order of the server's storage
        checks = [replace(x, words="the result should be unordered") for x in checks]
    if "iterated next" in texts:
        found = [dict([x]) for x in found[0].items()] if isinstance(found[0], dict) else found[0]
    # Without order(), a list's order is that of the server's own storage.
    is_bag = "order" not in text and "inject" not in text and "Pop" not in text
    passes = all("raise" not in x.words and is_right(x, found, tables, is_bag) for x in checks)
    return PASSED if passes else WRONG, f"{text}\n{checks}\nfound {found}"


def graphs_in(folder):
    given = {"modern": modern(folder), "empty": initialized("")}
    return {name: (tables, bsp.from_edges(*tables)) for name, tables in given.items()}


@pytest.mark.slow
def test_scenarios(data):
    graphs = graphs_in(folder := data / "tinkerpop")
    outcomes = [(name, *outcome(graphs, steps)) for name, steps in scenarios(folder)]
    counts = Counter(kind for _, kind, _ in outcomes)
    print(*(f"{x[1]}: {x[2]}" for x in outcomes if x[1] != PASSED), counts, sep="\n")
    assert not [x for x in outcomes if x[1] == WRONG]
    assert counts[PASSED] >= 0.95 * sum(n for kind, n in counts.items() if kind not in OUTSIDE)
    assert counts[PASSED] > 550
