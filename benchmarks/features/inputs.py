"""Inputs of another shape than the kernels were tuned to, made without bsp's generator.

The graph is directed. Its degrees follow a power law, half its edges stay near their source, its
ids are sparse, and it has loops, parallel edges, float weights and properties with gaps.
"""

import gzip
from pathlib import Path

import numpy as np
import polars as pl
from given import Given, csr
from scipy.sparse import save_npz

import bsp

EDGES_A_VERTEX = 12
PLAIN = {"separator": " ", "include_header": False}
SHARE = 20  # the formats for small graphs get one part in so many of the edges


def tables(size: int, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Edges and vertices, numbered from 1."""
    rng, count = np.random.default_rng(seed), max(size // EDGES_A_VERTEX, 2)
    places = rng.permutation(count).astype(np.int32)
    sources, far = (places[(count * rng.random(size) ** x).astype(np.int32)] for x in (1.5, 2.5))
    near = (sources + rng.integers(-40, 41, size, np.int32)) % count
    targets = np.where(rng.random(size, np.float32) < 0.5, near, far)
    weights = (rng.exponential(5, size) + 0.01).round(2)
    edges = pl.DataFrame({"source": sources + 1, "target": targets + 1, "weight": weights})
    draw = pl.col("id").hash
    vertices = pl.select(id=pl.int_range(1, count + 1)).with_columns(
        age=pl.when(draw(1) % 50 > 0).then(18 + draw(2) % 70).cast(pl.Int64),
        city=pl.format("city {}", (draw(3) % 30) * (draw(4) % 30)),
        label=pl.format("kind{}", draw(5) % 4),
        block=pl.col("id") // 8,
    )
    return edges, vertices


def sparse(table: pl.DataFrame) -> pl.DataFrame:
    ids = pl.col("^(id|source|target)$")
    return table.with_columns(ids.cast(pl.Int64) * 1009 + 10**6)


def write(given: Given, size: int, seed: int) -> None:
    (folder := given.folder).mkdir()
    edges, vertices = tables(size, seed)
    count, ends = vertices.height, pl.col("source", "target")
    with (folder / "edges.mtx").open("w") as file:
        print(f"%%MatrixMarket matrix coordinate real general\n{count} {count} {size}", file=file)
        file.flush()
        edges.write_csv(file, **PLAIN)
    edges, vertices = sparse(edges), sparse(vertices)
    edges.write_csv(folder / "edges.csv")
    edges[:, :2].write_csv(folder / "edges.txt", **PLAIN)
    edges.write_parquet(folder / "edges.parquet")
    vertices.write_parquet(folder / "vertices.parquet")
    vertices.write_csv(folder / "vertices.csv")
    edges.select(ends.cast(pl.String) + "@example.org").write_csv(folder / "names.csv")
    save_npz(folder / "graph.npz", csr(edges), compressed=False)
    bsp.read(folder / "edges.txt").write(folder / "graph.bsp")
    _write_lesser(folder, *tables(max(size // SHARE, 100), seed))
    for suffix in ("graphml", "gexf", "gradoop"):
        given.lesser.write(folder / f"lesser.{suffix}")
    for suffix in ("gml", "net"):
        given.simple.save(str(folder / f"lesser.{suffix}"))
    _write_molecules(folder / "molecules.tlf", max(size // 10_000, 100), seed)


def _write_molecules(path: Path, count: int, seed: int) -> None:
    """Small trees of 15 atoms, of which most are alike."""
    rng, lines = np.random.default_rng(seed), []
    for number in range(count):
        atoms = rng.choice(list("CCCCCNOS"), 15)
        lines += [f"t # {number}", *(f"v {n} {atom}" for n, atom in enumerate(atoms))]
        lines += [f"e {n} {rng.integers(max(n - 2, 0), n)} bond" for n in range(1, len(atoms))]
    path.write_text("\n".join(lines) + "\n")


def _write_lesser(folder: Path, edges: pl.DataFrame, vertices: pl.DataFrame) -> None:
    def lines(name: str, *parts: pl.DataFrame | str) -> None:
        with (folder / name).open("wb") as file:
            for part in parts:
                is_text = isinstance(part, str)
                text = (
                    part if is_text else part.write_csv(include_header=False, quote_style="never")
                )
                file.write(text.encode())

    count, source, target = vertices.height, pl.col("source"), pl.col("target")
    edges.write_csv(folder / "lesser.csv")
    vertices.write_csv(folder / "lesser-vertices.csv")
    (folder / "lesser.csv.gz").write_bytes(gzip.compress(edges.write_csv().encode(), 1))
    arcs = edges.select(pl.format("a {} {} {}", source, target, pl.col("weight").ceil().cast(int)))
    lines("lesser.gr", f"p sp {count} {edges.height}\n", arcs)

    def rows(pairs: pl.DataFrame) -> pl.DataFrame:
        lists = pairs.group_by(id=source.cast(pl.Int64)).agg(target.cast(pl.String).str.join(" "))
        return vertices[:, :1].join(lists, "id", "left", maintain_order="left").fill_null(" ")

    lines("lesser.adj", rows(edges).select(pl.format("{} {}", "id", target)))
    both = pl.concat([edges[:, :2], edges.select(source=target, target=source)]).unique()
    both = both.filter(source != target)
    lines("lesser.graph", f"{count} {both.height // 2}\n", rows(both)[:, 1:])
    (folder / "json").mkdir()
    vertices.select("id", data=pl.struct("age", "city")).write_ndjson(folder / "json/nodes.json")
    edges.select(source, target, data=pl.struct("weight")).write_ndjson(folder / "json/edges.json")
    lines("lesser.gdl", edges.head(100_000).select(pl.format("(v{})-[:e]->(v{})", source, target)))
    steps = [f"v {n} kind{n % 3}" for n in range(8)] + [f"e {n} {(n + 1) % 8} x" for n in range(8)]
    graphs = pl.select(pl.format("t # {}\n" + "\n".join(steps), pl.int_range(edges.height // 8)))
    lines("lesser.tlf", graphs)
    posts = edges.select(author=pl.format("u{}", source), text=pl.format("see @u{} now", target))
    posts.write_ndjson(folder / "posts.jsonl")
