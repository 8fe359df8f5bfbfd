"""GraphML, as Gephi, yEd, igraph and NetworkX read and write it."""

from pathlib import Path

import polars as pl

from bsp.graph import frames
from bsp.graph.data import GraphData
from bsp.io.assembly.column_types import TRUTH
from bsp.io.formats import markup
from bsp.io.formats.records import DIRECTED, KEYS, Row

NAMESPACE = "http://graphml.graphdrawing.org/xmlns"
ATTRIBUTES = KEYS | {"edge": ("source", "target", "id")}


class GraphmlParser(markup.XmlParser):
    """Nested graphs are flattened. Of yEd's drawing instructions only the labels are kept."""

    noun = "GraphML"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.columns: dict[str, dict[str, str]] = {}  # by key, then by tag
        self.open: list[tuple[str, Row, int]] = []  # graphs, nodes, ports and edges
        self.edge_defaults: list[bool] = []  # of the open graphs
        self.key, self.value_depth = "", 0

    def start(self, tag: str, given: dict[str, str]) -> None:
        if self.value_depth:  # inside a value, any element is some program's own
            if tag in ("NodeLabel", "EdgeLabel"):
                self.text = []
        elif tag in ("data", "default"):
            self.key, self.text, self.value_depth = given.get("key", self.key), [], self.depth
            if self.key not in self.columns:
                self.refuse(self.line, f"no <key> has the id {self.key!r}")
        elif tag in KEYS:
            row = self.defaults[tag].copy()
            for attribute in KEYS[tag]:
                row[attribute] = given.get(attribute)
            if tag == "edge":
                self._start_edge(row, given)
            elif tag == "graph":
                self._start_graph(given.get("edgedefault"))
            self.open.append((tag, row, self.line))
        elif tag == "port":
            self.open.append((tag, {}, self.line))
        elif tag == "key":
            self._declare(given)
        elif tag == "hyperedge":
            self.refuse(self.line, "a hyperedge, where an edge has two ends")
        elif tag == "locator":
            self.refuse(self.line, "a part of the graph is in another file, which is not followed")

    def _start_graph(self, default: str | None) -> None:
        if default not in (None, "directed", "undirected"):
            self.refuse(self.line, f"edgedefault is {default!r}, not directed or undirected")
        outer = self.edge_defaults[-1] if self.edge_defaults else True
        self.edge_defaults.append(default == "directed" if default else outer)
        if not self.open:
            self.count_graph(self.line)
            self.directed = self.edge_defaults[0]

    def _start_edge(self, row: Row, given: dict[str, str]) -> None:
        if not self.edge_defaults:
            self.refuse(self.line, "an edge outside any <graph>")
        directed = self.edge_defaults[-1]
        if (own := given.get("directed")) is not None:
            if own.lower() not in TRUTH:
                self.refuse(self.line, f"directed is {own!r}, not true or false")
            directed = TRUTH[own.lower()]
        row[DIRECTED] = "1" if directed else "0"
        if "id" in given:
            row["id"] = given["id"]
            if "id" not in (types := self.records["edge"].types):
                self.records["edge"].types = dict.fromkeys(ATTRIBUTES["edge"]) | types

    def _declare(self, given: dict[str, str]) -> None:
        self.key = given.get("id", "")
        columns = self.columns[self.key] = {}
        for tag, some in self.records.items():
            if given.get("for", "all") in (tag, "all") and "yfiles.type" not in given:
                name = given.get("attr.name", self.key)
                kind = markup.TYPES.get(given.get("attr.type", "").lower(), "text")
                # NetworkX declares a name once for each type that its values have.
                if {kind, some.types.get(name)} == {"integer", "float"}:
                    some.types[name] = "float"
                elif some.types.get(name) != kind:
                    name = "id_2" if (tag, name) == ("edge", "id") else name
                    name = self.column(tag, name, kind, self.line)
                columns[tag] = name

    def end(self, tag: str) -> None:
        if self.value_depth > self.depth:
            text, self.value_depth, columns = self.taken_text(), 0, self.columns[self.key]
            if tag == "default":
                for kind, column in columns.items():
                    self.defaults[kind][column] = text
            elif self.open and (column := columns.get(self.open[-1][0], "")):
                self.open[-1][1][column] = text
        elif self.value_depth:
            if tag in ("NodeLabel", "EdgeLabel") and self.open and not self.columns[self.key]:
                self._label(self.taken_text().strip())
        elif tag in KEYS or tag == "port":
            _, row, line = self.open.pop()
            if tag == "graph":
                self.edge_defaults.pop()
            if tag in ("node", "edge") or (tag == "graph" and not self.open):
                self.records[tag].add(row, line)

    def _label(self, text: str) -> None:
        tag, row, line = self.open[-1]
        if text and tag in KEYS:
            row.setdefault(self.column_for(tag, "label", "text", line), text)


read = GraphmlParser.read


def _elements(tag: str, table: pl.DataFrame, keys: dict[str, str]) -> pl.Series:
    def text(name: str) -> pl.Series:
        return markup.escaped(table[name])

    parts: list[pl.Series | pl.Expr] = [pl.lit(f"<{tag}")]
    parts += [f' {x}="' + text(x) + '"' for x in ATTRIBUTES[tag] if x in table.schema]
    parts += [pl.lit(">")]
    parts += [f'<data key="{key}">' + text(x) + "</data>" for x, key in keys.items()]
    return pl.select(pl.concat_str(*parts, pl.lit(f"</{tag}>"), ignore_nulls=True)).to_series()


def write(graph: GraphData, path: Path) -> None:
    """Collective."""
    header = [markup.DECLARATION, f'<graphml xmlns="{NAMESPACE}">']
    tables = {"graph": graph.head, "node": frames.vertices(graph).sorted()}
    tables["edge"] = frames.edges(graph.partial).sorted()
    keys: dict[str, dict[str, str]] = {tag: {} for tag in tables}
    for tag, table in tables.items():
        for column in (column for column in table if column.name not in ATTRIBUTES[tag]):
            keys[tag][column.name] = key = f"{tag[0]}{len(keys[tag])}"
            name, kind = markup.escaped_name(column.name), markup.type_of(column.dtype)
            header.append(f'<key id="{key}" for="{tag}" attr.name="{name}" attr.type="{kind}"/>')
    header.append(f'<graph edgedefault="{"directed" if graph.schema.directed else "undirected"}">')
    with graph.comm.together():
        own = [(key, markup.escaped(graph.head[x]).item()) for x, key in keys["graph"].items()]
        header += [f'<data key="{key}">{text}</data>' for key, text in own if text is not None]
        runs = [_elements(tag, tables[tag], keys[tag]) for tag in ("node", "edge")]
    markup.write(graph.comm, path, [header, *runs, ["</graph>", "</graphml>"]])
