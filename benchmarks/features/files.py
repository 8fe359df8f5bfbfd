"""The readers and writers. A peer that reads a graph also numbers its ids and groups its edges."""

import bz2
import lzma
from pathlib import Path

import duckdb
import igraph
import networkit
import networkx
import polars as pl
import scipy.io
from given import Feature, csr
from gspan_mining.gspan import gSpan
from scipy import sparse

import bsp

BLANKS = {"separator": " ", "has_header": False}
POLARS = "Polars and SciPy"
ENDS = ["source", "target"]


def reader(name: str, peers: dict, **options) -> Feature:
    """Each peer takes the file's path."""
    calls = {x: lambda folder, *, read=y: read(str(folder / name)) for x, y in peers.items()}
    return Feature(lambda folder: bsp.read(folder / name, **options), calls)


def table(name: str, read=pl.read_csv, **options) -> Feature:
    return reader(name, {POLARS: lambda path: csr(read(path))}, **options)


def matrix_market(path: str) -> int:
    entries = scipy.io.mmread(path)
    entries.tocsr()
    return entries.nnz


def with_vertices(folder):
    pl.read_csv(folder / "vertices.csv")
    return csr(pl.read_csv(folder / "edges.csv"))


def simple(path: str):
    edges = pl.read_csv(path).filter(pl.col("source") != pl.col("target"))
    return csr(edges.select(a=pl.min_horizontal(ENDS), b=pl.max_horizontal(ENDS)).unique())


def transactions(folder) -> int:
    (miner := gSpan(str(folder / "lesser.tlf")))._read_graphs()
    return len(miner.graphs)


def last_snapshot(feed, out):
    *_, snapshot = bsp.stream(feed, store=out / "store", once=True)
    return snapshot.num_edges


def to_delta(edges: pl.DataFrame, out):
    edges.write_delta(out / "store")
    return csr(edges)


def mentions(path) -> pl.DataFrame:
    named = pl.col("text").str.extract_all(r"@\w+").list.eval(pl.element().str.slice(1))
    return pl.read_ndjson(path).select("author", named).explode("text")


READERS = {
    "edge list": table("edges.txt", lambda path: pl.read_csv(path, **BLANKS)),
    "csv": table("edges.csv"),
    "csv, by range": table("edges.csv", partition="range"),
    "csv, string ids": table("names.csv"),
    "csv, simple": reader("edges.csv", {POLARS: simple}, simple=True, directed=False),
    "csv, with vertices": Feature(
        lambda folder: bsp.read(folder / "edges.csv", vertices=folder / "vertices.csv"),
        {POLARS: with_vertices},
    ),
    "parquet": table("edges.parquet", pl.read_parquet),
    "mtx": reader("edges.mtx", {"SciPy": matrix_market}),
    "plain table": Feature(
        lambda folder: bsp.read_table(folder / "edges.csv"),
        {"Polars": lambda folder: pl.read_csv(folder / "edges.csv")},
    ),
    "saved graph": Feature(
        lambda folder: bsp.read(folder / "graph.bsp"),
        {"SciPy": lambda folder: sparse.load_npz(folder / "graph.npz")},
    ),
    "gzip*": table("lesser.csv.gz"),
    "dimacs*": table("lesser.gr", lambda path: pl.read_csv(path, skip_lines=1, **BLANKS)[:, 1:]),
    "metis*": reader("lesser.graph", {"NetworKit": networkit.graphio.METISGraphReader().read}),
    "adjacency*": reader(
        "lesser.adj",
        {"NetworkX": lambda x: networkx.read_adjlist(x, create_using=networkx.MultiDiGraph)},
    ),
    "graphml*": reader("lesser.graphml", {"igraph": igraph.Graph.Read_GraphML}),
    "gml*": reader("lesser.gml", {"igraph": igraph.Graph.Read_GML}),
    "pajek*": reader("lesser.net", {"igraph": igraph.Graph.Read_Pajek}),
    "gexf*": reader("lesser.gexf", {"NetworkX": networkx.read_gexf}),
    "json*": table("json", lambda path: pl.read_ndjson(f"{path}/edges.json")),
    "gradoop*": reader("lesser.gradoop", {}),
    "gdl*": reader("lesser.gdl", {}),
    "tlf*": Feature(
        lambda folder: bsp.read_collection(folder / "lesser.tlf"), {"gspan-mining": transactions}
    ),
    "from_edges*": Feature(lambda rows: bsp.from_edges(rows), {POLARS: lambda rows: csr(rows)}),
    "from_scipy*": Feature(
        lambda matrix: bsp.from_scipy(matrix),
        {
            "NetworKit": lambda matrix: networkit.GraphFromCoo(
                sparse.coo_matrix(matrix), matrix.shape[0], weighted=True, directed=True
            )
        },
    ),
    "from_networkx*": Feature(
        lambda network: bsp.from_networkx(network),
        {"igraph": lambda network: igraph.Graph.from_networkx(network)},
    ),
    "integrate*": Feature(
        lambda rows, people: bsp.integrate(
            bsp.Vertices("v", people),
            bsp.Edges("e", rows, source=("v", "source"), target=("v", "target")),
        ),
        {POLARS: lambda rows: csr(rows.select(pl.format("v:{}", x).alias(x) for x in ENDS))},
    ),
    "stream of rows*": Feature(
        lambda folder, out: last_snapshot(folder / "lesser.csv", out),
        {POLARS: lambda folder, out: to_delta(pl.read_csv(folder / "lesser.csv"), out)},
    ),
    "stream of posts*": Feature(
        lambda folder, out: last_snapshot(folder / "posts.jsonl", out),
        {POLARS: lambda folder, out: to_delta(mentions(folder / "posts.jsonl"), out)},
    ),
}


def written(path: Path, write, source, ending: str = "") -> Path:
    path.parent.mkdir(exist_ok=True)
    write(source, f"{path}{ending}")
    return path


def edges_in(path: Path) -> int:
    return bsp.read(path).num_edges


def edge_writer(name: str, peer: str, write, is_lesser: bool = False) -> Feature:
    """The peer also sorts the edges, as bsp does."""

    def ours(graph, out):
        return written(out / name, bsp.Table.write, graph.edges, "/" * name.endswith("/"))

    def theirs(rows, out):
        return written(out / name, write, rows.sort(ENDS))

    if is_lesser:
        return Feature(lambda lesser, out: ours(lesser, out), {peer: theirs}, edges_in)
    peers = {peer: lambda tables, out: theirs(tables["e"], out)}
    return Feature(lambda g, out: ours(g, out), peers, edges_in)


def graph_writer(name: str, peers: dict) -> Feature:
    return Feature(
        lambda lesser, out: written(out / name, bsp.Graph.write, lesser), peers, edges_in
    )


def by_duckdb(options: str):
    return lambda rows, path: duckdb.from_arrow(rows).query("e", f"copy e to '{path}' ({options})")


def through(module):
    def write(edges: pl.DataFrame, path: str) -> None:
        with module.open(path, "wb") as file:
            file.write(edges.write_csv().encode())

    return write


WRITERS = {
    "csv": edge_writer("g.csv", "Polars", pl.DataFrame.write_csv),
    "parts": edge_writer("parts/", "DuckDB", by_duckdb("per_thread_output")),
    "parquet": edge_writer("g.parquet", "Polars", pl.DataFrame.write_parquet),
    "gzip*": edge_writer("g.csv.gz", "DuckDB", by_duckdb("compression gzip"), True),
    "zstd*": edge_writer("g.csv.zst", "DuckDB", by_duckdb("compression zstd"), True),
    "bzip2*": edge_writer("g.csv.bz2", "Polars and bz2", through(bz2), True),
    "xz*": edge_writer("g.csv.xz", "Polars and lzma", through(lzma), True),
    "gradoop*": graph_writer("g.gradoop", {}),
    "graphml*": graph_writer(
        "g.graphml",
        {"igraph": lambda theirs, out: written(out / "g.graphml", igraph.Graph.save, theirs)},
    ),
    "gexf*": graph_writer(
        "g.gexf",
        {"NetworkX": lambda network, out: written(out / "g.gexf", networkx.write_gexf, network)},
    ),
    "saved graph, with indexes": Feature(lambda g, out: g.write(out / "g.bsp"), {}),
    "result": Feature(
        lambda scores, out: written(out / "s.csv", bsp.Table.write, scores),
        {
            "Polars": lambda tables, out: written(
                out / "s.csv", pl.DataFrame.write_csv, tables["scores"].sort("id")
            )
        },
        lambda path: pl.read_csv(path).height,
    ),
    "report": Feature(lambda scores, out: bsp.report(scores, out / "run.html"), {}),
    "cube": Feature(lambda cube, out: cube.write(out / "cube"), {}),
    "gather*": Feature(
        lambda lesser: lesser.edges.gather(), {"Polars": lambda rows: rows.sort(ENDS)}
    ),
    "to_scipy*": Feature(
        lambda lesser: lesser.to_scipy(), {POLARS: lambda rows: csr(rows)}, lambda x: x.nnz
    ),
    "to_networkx*": Feature(
        lambda lesser: lesser.to_networkx(),
        {"igraph": lambda theirs: theirs.to_networkx(create_using=networkx.MultiDiGraph)},
    ),
}
