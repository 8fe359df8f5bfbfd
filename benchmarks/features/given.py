"""What a feature and its peers are, and what they start from."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import duckdb
import igraph
import numpy as np
import polars as pl
from scipy import sparse

import bsp

TABLES = {"e": "edges", "v": "vertices"}


class Feature(NamedTuple):
    """Each call's parameters name what it is given. All answers must have the same `measure`."""

    ours: Callable
    peers: dict[str, Callable]
    measure: Callable[[object], float] | None = None  # by default the count of edges or rows


def size(answer: object) -> int:
    if isinstance(answer, duckdb.DuckDBPyRelation):
        return answer.count("*").fetchall()[0][0]
    if sparse.issparse(answer):
        return round(answer.sum())
    for method in ("ecount", "numberOfEdges", "number_of_edges"):
        if hasattr(type(answer), method) and not isinstance(answer, bsp.Graph):
            return getattr(answer, method)()
    if isinstance(answer, bsp.Graph):
        return answer.num_edges
    return answer if isinstance(answer, int) else len(answer)


def csr(edges: pl.DataFrame) -> sparse.csr_array:
    """Number the ids and group the edges, which is the least that a graph needs."""
    ends = pl.concat([edges[:, 0], edges[:, 1].alias(edges.columns[0])])
    ids = ends.unique().to_frame("id").with_row_index()
    numbers = ends.to_frame("id").join(ids, "id", maintain_order="left")["index"]
    sources, targets = numbers.cast(pl.Int32).to_numpy().reshape(2, -1)
    return sparse.csr_array((np.ones(edges.height), (sources, targets)), (ids.height,) * 2)


class Given:
    """A call's time leaves out the making of these. `lesser` has a twentieth of the edges."""

    def __init__(self, folder: Path, cores: int) -> None:
        self.folder, self.out, self.cores = folder, folder / "out", cores

    @property
    def g(self):
        """A new graph, without indexes."""
        return bsp.read(self.folder / "edges.parquet", vertices=self.folder / "vertices.parquet")

    @cached_property
    def whole(self):
        return self.g

    @cached_property
    def lesser(self):
        return bsp.read(self.folder / "lesser.csv", vertices=self.folder / "lesser-vertices.csv")

    @cached_property
    def scores(self):
        return bsp.algorithms.pagerank(self.whole, iterations=1)

    @cached_property
    def half(self):
        return self.whole.subgraph(edges="weight < 3.5")

    @cached_property
    def young(self):
        return self.whole.subgraph("age < 30")

    @cached_property
    def few(self):
        return self.whole.sample(edges=0.01).edges

    @cached_property
    def some(self):
        return self.whole.sample(0.01).vertices.select("id")

    @cached_property
    def groups(self):
        return self.whole.split("block").aggregate("count", {"total": "sum:weight"})

    @cached_property
    def little(self):
        return self.lesser.split("block")

    @cached_property
    def cube(self):
        return self.whole.cube(["label", "city"], edge_agg="sum:weight")

    @cached_property
    def tables(self):
        """What the SQL sees."""
        tables = {x: pl.read_parquet(self.folder / f"{y}.parquet") for x, y in TABLES.items()}
        tables |= {x: getattr(self, x).gather() for x in ("scores", "few", "some")}
        tables |= {"half": self.half.edges.gather(), "young": self.young.vertices.gather()}
        tables |= {"heads": self.groups.heads.gather()}
        return tables | {"cells": self.cube.edges.gather()}

    @cached_property
    def database(self):
        database = duckdb.connect(config={"threads": self.cores})
        for name, table in self.tables.items():
            database.from_arrow(table).create(name)
        return database

    @cached_property
    def rows(self):
        """The lesser graph's edges."""
        return pl.read_csv(self.folder / "lesser.csv")

    @cached_property
    def people(self):
        return pl.read_csv(self.folder / "lesser-vertices.csv")

    @cached_property
    def network(self):
        return self.lesser.to_networkx()

    @cached_property
    def matrix(self):
        return csr(self.rows)

    @cached_property
    def bare(self):
        return bsp.from_edges(
            self.lesser.drop_loops().merge_edges().edges.select("source", "target")
        )

    @cached_property
    def simple(self):
        """The same in igraph."""
        ends = self.bare.edges.gather()[:, :2].to_numpy() - 1
        return igraph.Graph(edges=ends, directed=True)

    @cached_property
    def theirs(self):
        """The lesser graph in igraph."""
        return igraph.Graph.Read_GraphML(str(self.folder / "lesser.graphml"))
