"""GEXF 1.1 to 1.3, Gephi's format."""

import json
from pathlib import Path

import polars as pl

from bsp.graph import frames
from bsp.graph.data import GraphData
from bsp.io.formats import markup
from bsp.io.formats.records import DIRECTED, KEYS, Row
from bsp.tables.columns import HIDDEN, unused
from bsp.tables.evaluate import passing

NAMESPACE = "http://www.gexf.net/1.2draft"  # the version that most programs open
DIRECTIONS = {"directed": "1", "undirected": "0", "mutual": "0"}
TIMES = dict.fromkeys(["start", "end", "startopen", "endopen"])
TIMES |= dict.fromkeys(["timestamp", "timestamps", "intervals"])
SHOWN = f"{HIDDEN}label"  # an element's own label, until it is known to differ from an attribute
# The attributes of an element that become columns, and their types.
OWN: dict[str, dict[str, str | None]] = {
    "node": {"label": "text", "pid": None} | TIMES,
    "edge": {"id": None, "label": "text", "weight": "float", "kind": "text"} | TIMES,
}


class GexfParser(markup.XmlParser):
    """Nested nodes are flattened, and drawing instructions are passed over."""

    noun = "GEXF"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.declared: dict[str, dict[str, str]] = {tag: {} for tag in OWN}  # columns, by id
        self.dynamic: set[tuple[str, str]] = set()  # tags and columns
        # Each open node or edge, its line, and by column the values that hold only for a time.
        self.open: list[tuple[str, Row, int, dict[str, list[dict[str, str]]]]] = []
        self.declaring, self.is_dynamic, self.latest = "node", False, ""

    def start(self, tag: str, given: dict[str, str]) -> None:
        if tag in OWN:
            self._start_element(tag, given)
        elif tag == "attvalue" and self.open:
            self._value(given)
        elif tag in ("spell", "slice") and self.open:
            kind, _, _, timed = self.open[-1]
            timed.setdefault(self._own(kind, "spells"), []).append(given)
        elif tag == "attributes":
            self.declaring, self.is_dynamic = given.get("class", ""), given.get("mode") == "dynamic"
        elif tag == "attribute" and self.declaring in OWN:
            self._declare(self.declaring, given)
        elif tag == "default":
            self.text = []
        elif tag == "graph":
            self.count_graph(self.line)
            self.directed = self._direction(given.get("defaultedgetype", "undirected")) == "1"
            if given.get("idtype") == "string":
                for kind in OWN:
                    self.records[kind].types |= dict.fromkeys(KEYS[kind], "text")

    def _direction(self, word: str) -> str:
        if word.lower() not in DIRECTIONS:
            self.refuse(self.line, f"an edge type is directed, undirected or mutual, not {word!r}")
        return DIRECTIONS[word.lower()]

    def _own(self, tag: str, name: str) -> str:
        dtype = OWN[tag].get(name)
        if name == "weight" and name not in self.named[tag]:  # Gephi leaves out a weight of 1
            self.missing[self.column_for(tag, name, dtype, self.line)] = "1"
        return self.named[tag].get(name) or self.column_for(tag, name, dtype, self.line)

    def _declare(self, tag: str, given: dict[str, str]) -> None:
        key, kind = given.get("id", ""), markup.TYPES.get(given.get("type", "").lower(), "text")
        is_weight = (tag, key) == ("edge", "weight")  # Gephi's, where it changes over time
        name = "weight" if is_weight else given.get("title", key)
        self.latest = self.column(tag, name, "text" if self.is_dynamic else kind, self.line)
        self.declared[tag][key] = self.latest
        if is_weight:
            self.named[tag]["weight"] = self.latest
        if self.is_dynamic:
            self.dynamic.add((tag, self.latest))

    def _start_element(self, tag: str, given: dict[str, str]) -> None:
        row = self.defaults[tag].copy()
        if tag == "node" and self.open:
            given.setdefault("pid", self.open[-1][1].get("id") or "")
        for name, value in given.items():
            if name in KEYS[tag]:
                row[name] = value
            elif name == "label" and name in self.declared[tag].values():
                row[SHOWN] = value
            elif name in OWN[tag]:
                row[self._own(tag, name)] = value
            elif name == "type" and tag == "edge":
                row[DIRECTED] = self._direction(value)
        self.open.append((tag, row, self.line, {}))

    def _value(self, given: dict[str, str]) -> None:
        tag, row, _, timed = self.open[-1]
        key = given.pop("for", None) or given.pop("id", "")
        if (column := self.declared[tag].get(key)) is None:
            if (tag, key) != ("edge", "weight"):
                self.refuse(self.line, f"no <attribute> of {tag}s has the id {key!r}")
            column = self._own(tag, key)
        if (tag, column) in self.dynamic:
            timed.setdefault(column, []).append(given)
        elif column in timed:
            self.refuse(self.line, f"{column} has a second value, but is not declared dynamic")
        else:
            row[column], timed[column] = given.get("value"), []

    def end(self, tag: str) -> None:
        if tag in OWN:
            _, row, line, timed = self.open.pop()
            for column, values in timed.items():
                if values:
                    row[column] = json.dumps(values, ensure_ascii=False, separators=(",", ":"))
            if (shown := row.pop(SHOWN, None)) and shown != row.get("label"):
                row[self._own(tag, "label")] = shown
            self.records[tag].add(row, line)
        elif tag == "default" and self.declaring in OWN:
            self.defaults[self.declaring][self.latest] = self.taken_text()


read = GexfParser.read


def _edges(graph: GraphData) -> pl.DataFrame:
    """Collective. GEXF needs an id for each edge, and one that no other has."""
    frame = frames.edges(graph.partial)
    table = frame.sorted()
    if "id" in table.schema:
        is_fit = pl.col("id").is_not_null() & (pl.len().over("id") == 1)
        if not graph.comm.total(not passing(frame, is_fit).all()):
            return table
        table = table.rename({"id": unused("original_id", table.columns)})
    first = sum(graph.comm.gather(table.height)[: graph.comm.rank])
    return table.with_columns(id=pl.int_range(first, first + table.height))


def _elements(tag: str, table: pl.DataFrame, own: dict[str, str]) -> tuple[list[str], pl.Series]:
    """The declarations and the elements. `own` has the column for each of the tag's attributes."""
    taken = {name for name, column in own.items() if name == column}
    if "label" in table.schema:
        own = own | {"label": "label"}
        # Labels that are numbers are also an attribute, so that Gephi can colour by them.
        taken |= {"label"} if table.schema["label"] == pl.String else set()
    if tag == "edge":  # NetworkX cannot open an edge that has this attribute
        table = table.rename({"key": unused("key", table.columns)}, strict=False)
    parts: list[pl.Series | pl.Expr] = [pl.lit(f"<{tag}")]
    parts += [f' {x}="' + markup.escaped(table[column]) + '"' for x, column in own.items()]
    declared, values = [f'<attributes class="{tag}">'], []
    for key, column in enumerate(x for x in table if x.name not in taken):
        title, kind = markup.escaped_name(column.name), markup.type_of(column.dtype)
        declared.append(f'<attribute id="{key}" title="{title}" type="{kind}"/>')
        values.append(f'<attvalue for="{key}" value="' + markup.escaped(column) + '"/>')
    parts += [pl.lit("><attvalues>"), *values, pl.lit("</attvalues>")] if values else [pl.lit(">")]
    lines = pl.select(pl.concat_str(*parts, pl.lit(f"</{tag}>"), ignore_nulls=True)).to_series()
    return [*declared, "</attributes>"] if values else [], lines


def write(graph: GraphData, path: Path) -> None:
    """Collective. GEXF has no place for the graph's own properties."""
    comm, vertices, edges = graph.comm, frames.vertices(graph).sorted(), _edges(graph)
    own = {name: name for name in ("id", *KEYS["edge"])}
    weight = "weight" if "weight" in edges.schema else graph.schema.weight
    # An edge without the attribute weighs 1, so a column with gaps is written as any other is.
    if weight and edges[weight].dtype.is_numeric() and not comm.total(edges[weight].null_count()):
        own["weight"] = weight
    with comm.together():
        of_nodes, nodes = _elements("node", vertices, {"id": "id"})
        of_edges, links = _elements("edge", edges, own)
    direction = "directed" if graph.schema.directed else "undirected"
    # Gephi takes idtype="integer" for 32 bits, so integers go unsaid.
    ids = ' idtype="string"' * (vertices["id"].dtype == pl.String)
    header = [markup.DECLARATION, f'<gexf xmlns="{NAMESPACE}" version="1.2">']
    header += [f'<graph defaultedgetype="{direction}"{ids}>', *of_nodes, *of_edges]
    between, footer = ["</nodes>", "<edges>"], ["</edges>", "</graph>", "</gexf>"]
    markup.write(comm, path, [[*header, "<nodes>"], nodes, between, links, footer])
