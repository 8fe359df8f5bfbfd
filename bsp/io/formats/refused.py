"""Formats that bsp knows by name, and does not read. Nothing here is collective."""

import functools
import re
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from bsp.errors import InputError
from bsp.io.formats.registry import XML
from bsp.words import option


class Refused(NamedTuple):
    noun: str
    instead: str
    starts: bytes = b""  # a pattern for the first unpacked bytes
    suffixes: str = ""


AS_PARQUET = "Save its table as Parquet or CSV"
AS_GRAPHML = "Export it as GraphML"
AS_TRIPLES = "Export its subjects, objects and predicates as CSV, as with rdflib or a SPARQL query"
AS_EDGE_LIST = "Write it as an edge list"
BY_GEPHI = "Open it in Gephi, and export it as GEXF"
BY_IGRAPH = "Open it with igraph, and call write_graphml"
BY_NETWORKX = "Load it with NetworkX's {}, and call bsp.from_networkx".format
BY_OSMNX = "Make a network of it with OSMnx, and save that as GraphML"
BY_R = "Save it from R with write.csv or igraph's write_graph"
BY_SCIPY = "Load it with scipy.io.{}, and call scipy.sparse.save_npz".format
UNPACK = "Unpack it, and name the file or folder inside"
REPACK = "Unpack it; bsp reads gzip, bzip2, xz and zstd"
UNPICKLE = "Loading one can run code. If you trust it, load it in Python, and call "
UNPICKLE += "bsp.from_networkx or bsp.from_edges"

C_COMMENTS = rb"\s*+(?:(?://[^\n]*+|#[^\n]*+|/\*(?s:.*?)\*/)\s*+)*+"
HASH_COMMENTS = rb"\s*+(?:#[^\n]*+\s*+)*+"
JSON = rb"\s*+[{\[](?s:.{0,4000}?)"  # what comes before a key of the first object
CYTOSCAPE = JSON + rb'"elements"\s*:\s*(?:\{\s*"(?:nodes|edges)"|\[\s*\{\s*"(?:data|group)")'
DOT = rb"(?i)" + C_COMMENTS + rb'(?:strict\s+)?(?:di)?graph\b\s*(?:"[^"\n]*"|[^\s{,;"]+)?\s*\{'
GRAPHSON = JSON + rb'(?:"@type"\s*:\s*"(?:g|tinker):|"(?:outE|inE)"\s*:\s*\{|"_outV"\s*:)'
HTML = rb"(?i)\s*+(?:<!doctype html|<html[\s>])"
NEO4J = rb'\s*\{"type":"node","id":"\d+","labels"'
OSM = rb"(?s).{0,16}OSMHeader\x18|" + XML + rb"<osm[\s>]"
PYTORCH = rb"(?s)PK\x03\x04.{26,300}data\.pkl"
TURTLE = HASH_COMMENTS + rb"(?:(?:@prefix|PREFIX)\s+[\w.-]*:\s*<|@base\s+<)"
TRIPLES = HASH_COMMENTS + rb"(?:<[^\s>]++>|_:\S++)\s+<[^\s>]++>\s+[^\r\n]+\.[ \t]*(?:[\r\n]|$)"
RDF = b"|".join([TURTLE, TRIPLES, XML + rb"<rdf:RDF", JSON + rb'"@context"\s*:'])

REFUSED = (
    Refused("a PyTorch file", "Save edge_index.numpy() with numpy.savez", PYTORCH, ".pt .pth"),
    Refused("a Gephi project", BY_GEPHI, b"", ".gephi"),
    Refused("a Cytoscape session", AS_GRAPHML, b"", ".cys"),
    Refused("a zip archive", UNPACK, rb"PK(?:\x03\x04|\x05\x06)"),
    Refused("a tar archive", UNPACK, rb"(?s).{257}ustar[\0 ]"),
    Refused("a 7z archive", UNPACK, rb"7z\xbc\xaf"),
    Refused("a RAR archive", UNPACK, rb"Rar!\x1a"),
    Refused("packed with LZ4", REPACK, rb"\x04\x22\x4d\x18", ".lz4"),
    Refused("packed with Snappy", REPACK, rb"\xff\x06\0\0sNaPpY", ".snappy"),
    Refused("a MATLAB file", BY_SCIPY("loadmat"), rb"MATLAB \d\.\d MAT"),
    Refused("HDF5", "Load it with h5py, and save its arrays with numpy.savez", rb"\x89HDF\r\n"),
    Refused("a pickle", UNPICKLE, rb"\x80[\x02-\x05]", ".pkl .pickle .gpickle .joblib"),
    Refused("Avro", AS_PARQUET, rb"Obj\x01"),
    Refused("ORC", AS_PARQUET, rb"ORC[\0-\x08\x0a-\x1f\x80-\xff]", ".orc"),
    Refused("Feather 1", "Save it again with a newer library, as Feather 2", rb"FEA1\0"),
    Refused("encrypted Parquet", AS_PARQUET, rb"PARE[\0-\x08]"),
    Refused("a Hadoop sequence file", AS_PARQUET, rb"SEQ\x06"),
    Refused("an SQLite database", AS_PARQUET, rb"SQLite format 3\0"),
    Refused("a DuckDB database", AS_PARQUET, rb"(?s).{8}DUCK.\0"),
    Refused("R's own data", BY_R, rb"RD[AX]\d\n|X\n\0\0\0"),
    Refused("a Stata file", AS_PARQUET, rb"<stata_dta>", ".dta"),
    Refused("an SPSS file", AS_PARQUET, rb"\$FL[23]@"),
    Refused("a SAS file", AS_PARQUET, b"", ".sas7bdat"),
    Refused("in graph-tool's format", "Save it from graph-tool as GraphML", rb"\xe2\x9b\xbe gt"),
    Refused("in NetworKit's binary format", "Write it from NetworKit as an edge list", rb"nkbg\d"),
    Refused("in GAP's binary format", f"{AS_EDGE_LIST} with GAP's converter", b"", ".sg .wsg"),
    Refused("in TinkerPop's Gryo", AS_GRAPHML, rb"gio\0", ".kryo"),
    Refused("an OpenStreetMap extract", BY_OSMNX, OSM),
    Refused("a PDF document", "Name the file that holds the data", rb"%PDF-\d"),
    Refused("a Git LFS pointer", "Fetch the file with `git lfs pull`", rb"version https://git-lfs"),
    Refused("a web page", "Download the file that it links to", HTML),
    Refused("in Graphviz's DOT", "Convert it with Graphviz's gv2gml", DOT, ".dot .gv"),
    Refused("RDF", AS_TRIPLES, RDF, ".ttl .nt .nq .n3 .trig .rdf .owl .jsonld"),
    Refused("XGMML", AS_GRAPHML, XML + rb"<graph[^>]*XGMML", ".xgmml"),
    Refused("GXL", "Convert it with Graphviz's gxl2gv and gv2gml", XML + rb"<gxl[\s>]"),
    Refused("XML, but neither GraphML nor GEXF", AS_GRAPHML, rb"\s*+<\?xml\s"),
    Refused("TinkerPop's GraphSON", AS_GRAPHML, GRAPHSON),
    Refused("Cytoscape's JSON", AS_GRAPHML, CYTOSCAPE, ".cyjs"),
    Refused("Cytoscape's CX", AS_GRAPHML, JSON + rb'"(numberVerification|CXVersion)"', ".cx .cx2"),
    Refused("Neo4j's JSON export", "Export it with apoc.export.graphml", NEO4J),
    Refused("GeoJSON", AS_PARQUET, JSON + rb'"type"\s*:\s*"FeatureCollection"'),
    Refused(
        "in graph6, sparse6 or digraph6",
        BY_NETWORKX("read_graph6 or read_sparse6"),
        rb">>(?:graph|sparse|digraph)6<<",
        ".g6 .s6 .d6 .graph6 .sparse6",
    ),
    Refused("in UCINET's DL", BY_GEPHI, rb"(?i)\s*+dl[\s,]+(?:n|nr|nc|nm|format)\s*(?:=|\d)"),
    Refused("in GUESS's GDF", BY_GEPHI, rb"(?i)\s*+nodedef>"),
    Refused("in NetDraw's VNA", BY_GEPHI, rb"(?i)\s*+\*(?:node|tie) (?:data|properties)"),
    Refused("in Tulip's TLP", BY_GEPHI, rb"\s*+\(tlp\s"),
    Refused("in LEDA's format", BY_NETWORKX("read_leda"), HASH_COMMENTS + rb"LEDA\.GRAPH"),
    Refused("in the Large Graph Layout's format", BY_IGRAPH, b"", ".lgl"),
    Refused("in the Trivial Graph Format", "Open it in yEd, and save it as GraphML", b"", ".tgf"),
    Refused("in Ligra's format", AS_EDGE_LIST, rb"(?:Weighted)?AdjacencyGraph\s"),
    Refused("a Harwell-Boeing matrix", BY_SCIPY("hb_read"), b"", ".rb .hb .rua .rsa"),
    Refused("a Cypher script", "Run it, and export the result as GraphML", b"", ".cypher .cql"),
)
# A folder of files that only its own log can tell apart from those that were replaced.
TABLE_FOLDERS = {
    "metadata/*.metadata.json": "an Iceberg table",
    ".hoodie": "a Hudi table",
    "_versions/*.manifest": "a Lance table",
    "snapshot/snapshot-*": "a Paimon table",
    "zarr.json": "a Zarr store",
    ".z[ag]r[ro][au][yp]": "a Zarr store",
}


def _error(path: Path, noun: str, instead: str) -> InputError:
    return InputError(f"{path} is {noun}, which bsp does not read. {instead}")


def refuse(path: Path, start: bytes, suffix: str | None = None) -> None:
    """Asked of a file before it is taken for text. `start` is its first unpacked bytes."""
    named = (x for x in REFUSED if suffix in x.suffixes.split())
    for found in chain(named, (x for x in REFUSED if x.starts and re.match(x.starts, start))):
        raise _error(path, found.noun, found.instead)


def _table_noun(folder: Path) -> str | None:
    return next((noun for mark, noun in TABLE_FOLDERS.items() if any(folder.glob(mark))), None)


def refuse_folder(folder: Path) -> None:
    """Asked before a folder's files are listed."""
    if noun := _table_noun(folder):
        raise _error(folder, noun, "Save its rows as Parquet or as a Delta table")
    if (log := folder / "_spark_metadata").is_dir():
        text = b"".join(path.read_bytes() for path in log.glob("[0-9]*"))
        committed = set(re.findall(rb"/(part-[^/\"]+)", text))
        for left in (x for x in folder.rglob("part-*") if bytes(Path(x.name)) not in committed):
            raise InputError(
                f"Spark's stream has not committed {left}, whose rows may be in other files too. "
                "Copy the table with Spark, and name the copy"
            )


@functools.lru_cache(maxsize=64)  # asked for each of a table's files
def _table_at(folder: Path, stamp: int) -> str | None:
    return "a Delta table" if (folder / "_delta_log").is_dir() else _table_noun(folder)


def refuse_inside(path: Path, folder: Path) -> None:
    """`folder` holds the path, or its partitions. Tables also keep files one level down."""
    for table in (folder, folder.parent):
        if noun := _table_at(table, table.stat().st_mtime_ns):
            raise InputError(
                f"{path} is part of {noun}, and may hold rows that were deleted. Name the table, "
                f"{table}; or to read the files as they are, add {option('format', 'parquet')}"
            )
