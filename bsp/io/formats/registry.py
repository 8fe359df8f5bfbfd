"""Every format, and what bsp must know of it before it loads its code. Imports nothing heavy."""

import importlib
from typing import Any, Literal, NamedTuple

TEXT = ("encoding",)
COLUMNS = ("columns", "id", "names", "bipartite")
DELIMITERS = (*TEXT, "header", "separator", "comments", "decimal")
WITH_ID = (*TEXT, "id")
USUAL_OPTIONS = {"delimited": DELIMITERS + COLUMNS, "text": TEXT, "table": COLUMNS, "graph": TEXT}
XML = rb"\s*+(?:<[?!][^>]*+>\s*+)*+"  # what comes before the first element


class Format(NamedTuple):
    """Its kind says which functions its module has. Only `read` and `write` are collective.

    `delimited`: text that goes by the rules for headers and columns.
        as_csv(path, options) -> its rows in UTF-8, if the file is not text itself
    `text`: other lines that the ranks split between them.
        describe(layout, lines, options) -> Layout, from the first lines
    `table`: typed columns, which serve as edges, as vertices or as plain rows.
        describe(path, options, is_edges) -> Head
        read(comm, layouts by file number, options) -> batches, if `typed.read` does not serve
    `graph`: one file or folder that holds a graph, or a collection.
        read(comm, path, options) -> GraphData or CollectionData, in the direction that it states
        write(graph, path), if an output may have one of its suffixes
    Any format that `is_folder`:
        is_folder(path) -> whether the folder is one input, rather than a list of them
        contents(path) -> the files that tell it from another input, if not all that are in it
    """

    name: str  # for --format
    noun: str  # completes "PATH is ..."
    kind: Literal["delimited", "text", "table", "graph"]
    module: str = ""  # beside this file
    suffixes: str = ""  # under any compression's, with blanks between them
    options: tuple[str, ...] | None = None  # of `FORMAT_OPTIONS`, if not the usual of its kind
    is_folder: bool = False

    @property
    def takes(self) -> tuple[str, ...]:
        """The options that apply to it. The others are refused."""
        return USUAL_OPTIONS[self.kind] if self.options is None else self.options

    def function(self, name: str) -> Any:
        """None if it has no such function."""
        module = self.module and importlib.import_module(f".{self.module}", __package__)
        return getattr(module, name, None)


# Where two would recognise an input, the earlier one does.
REGISTERED = (
    Format("edgelist", "an edge list", "delimited"),
    Format("csv", "CSV", "delimited"),
    Format("tsv", "TSV", "delimited"),
    Format("matrix", "a matrix", "delimited", options=(*DELIMITERS, "bipartite")),
    Format("mtx", "a Matrix Market file", "text", "matrix_market", ".mtx", (*TEXT, "bipartite")),
    Format("dimacs", "a DIMACS file", "text", "dimacs", ".gr .dimacs"),
    Format("pace", "a PACE file", "text", "dimacs"),
    Format("metis", "a METIS file", "text", "metis", ".graph .metis"),
    Format(
        "adjacency",
        "an adjacency list",
        "text",
        "adjacency",
        ".adj .adjlist",
        options=(*TEXT, "bipartite", "comments", "header", "separator"),
    ),
    Format("tntp", "a TNTP network", "text", "tntp"),
    Format("sif", "a SIF file", "text", "sif", ".sif"),
    Format("saved", "a saved graph", "graph", "saved", options=(), is_folder=True),
    Format("store", "a stream's store", "graph", "store", options=("snapshot",), is_folder=True),
    Format("parquet", "Parquet", "table", "parquet", ".parquet"),
    Format("arrow", "Arrow IPC", "table", "arrow", ".arrow .arrows .feather .ipc"),
    Format("delta", "a Delta table", "table", "delta", is_folder=True),
    Format("hive", "a partitioned table", "table", "hive", is_folder=True),
    Format("npy", "NumPy's arrays", "table", "arrays", ".npy .npz"),
    Format("npy-rows", "an array with an edge in each row", "table", "arrays"),
    Format("npy-columns", "an array with an edge in each column", "table", "arrays"),
    Format("npy-matrix", "an adjacency matrix", "table", "arrays", options=("bipartite",)),
    Format(  # a file called .xls is often text
        "excel",
        "a spreadsheet",
        "delimited",
        "excel",
        ".xlsx .xlsm .xlsb .ods",
        options=(*COLUMNS, "header", "comments", "decimal", "sheet"),
    ),
    Format("node-link", "node-link JSON", "graph", "node_link", options=WITH_ID),
    Format(
        "jsonl",
        "a table of JSON objects",
        "table",
        "json_lines",
        ".jsonl .ndjson .json",
        options=TEXT + COLUMNS,
    ),
    Format("graphml", "GraphML", "graph", "graphml", ".graphml", WITH_ID),
    Format("gexf", "GEXF", "graph", "gexf", ".gexf", WITH_ID),
    Format("gml", "GML", "graph", "gml", ".gml", WITH_ID),
    Format("pajek", "a Pajek network", "graph", "pajek", ".paj", WITH_ID),  # .net is often a list
    Format("gradoop", "a Gradoop folder", "graph", "gradoop", is_folder=True),
    Format("json", "a folder of Gradoop's JSON", "graph", "gradoop_json", is_folder=True),
    Format("gdl", "GDL", "graph", "gdl", ".gdl"),
    Format("tlf", "TLF", "graph", "tlf", ".tlf"),
)
# Patterns for a file's first unpacked bytes, which outweigh any suffix.
SIGNATURES = {
    "mtx": rb"(?i)\s*%%?MatrixMarket",
    "dimacs": rb"\s*+(?:c(?:[ \t][^\r\n]*+)?[\r\n]\s*+)*+p +\w+ +\d+ +\d+[ \t]*(?:[\r\n]|$)",
    "tntp": rb"\s*<NUMBER OF (?:ZONES|NODES)>",
    "parquet": rb"PAR1\x15",  # the magic, and the first byte of its first record
    "arrow": rb"(?s)ARROW1\0\0|\xff{4}...\0.\0\0\0",
    "npy": rb"(?s)\x93NUMPY|PK\x03\x04.{26}[^\0]{1,200}?\.npy",
    "excel": rb"(?s)\xd0\xcf\x11\xe0|PK\x03\x04.*?(?:xl/work|opendocument\.spreadsheet)",
    # One object with such a list; not a line of several, and not Cytoscape's
    "node-link": rb'(?![^\n]*\}\s*\n\s*\{)\s*\{(?s:(?!"elements").)*?'
    rb'"(?:nodes|links|edges)"\s*:\s*\[',
    "jsonl": rb'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:',
    "graphml": XML + rb"<graphml[\s>]",
    "gexf": XML + rb"<gexf[\s>]",
    "gml": rb'\s*+(?:(?:#[^\n]*+|(?:Creator|Version)\s++(?:"[^"]*+"|\S++))\s*+)*+graph\s*\[\s',
    "pajek": rb"(?i)(?:[^\r\n]*+[\r\n]){0,200}?[ \t]*\*vertices[ \t]+\d",
}
