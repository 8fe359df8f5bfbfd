"""Random property multigraphs with nulls, each beside its copy in SQLite."""

import random
import sqlite3
from collections import Counter

import polars as pl

import bsp
from tests.collective.helpers import ID_KINDS

VERTEX_TYPES = {"age": pl.Int64, "city": pl.String}
EDGE_TYPES = {"km": pl.Float64, "kind": pl.String}


class Case:
    """In SQL a vertex is its place among the sorted ids, since SQLite lacks unsigned numbers."""

    def __init__(self, seed):
        rng = random.Random(seed)
        name = list(ID_KINDS.values())[seed % 4]
        self.ids = sorted(name(n) for n in range([30, 2, 12][seed % 3]))
        self.directed, places = seed // 4 % 2 == 0, range(len(self.ids))
        ages, cities = [None, *range(20, 26)], [None, "Ayr", "Bude", "it's; a|b"]
        vertices = [(v, rng.choice(ages), rng.choice(cities)) for v in places]
        hubs = [*places, *[0, 1] * 4]
        edges = [
            (*rng.choices(hubs, k=2), rng.choice([None, 0.5, 1, 4]), rng.choice([None, "a", "b"]))
            for _ in range(3 * len(places))
        ]
        self.database = sqlite3.connect(":memory:")
        for table, columns, rows in (
            ("v", "id, age, city", vertices),
            ("e", "source, target, km real, kind", edges),
        ):
            self.database.execute(f"create table {table} ({columns})")
            marks = ", ".join("?" * len(rows[0]))
            self.database.executemany(f"insert into {table} values ({marks})", rows)
        self.database.execute(
            """create view t as select e.*, s.age s_age, s.city s_city, d.age t_age, d.city t_city
            from e join v s on source = s.id join v d on target = d.id"""
        )
        kind = pl.String if seed % 4 == 3 else pl.Int128
        self.graph = bsp.from_edges(
            self.frame("select * from e", {"source": kind, "target": kind} | EDGE_TYPES, 2),
            self.frame("select * from v", {"id": kind} | VERTEX_TYPES, 1),
            directed=self.directed,
        )

    def sql(self, query, ids=0):
        """The rows of a query, whose first columns are vertices."""
        rows = self.database.execute(query).fetchall()
        return [(*(self.ids[v] for v in row[:ids]), *row[ids:]) for row in rows]

    def frame(self, query, schema, ids):
        return pl.DataFrame(self.sql(query, ids), schema, orient="row")

    def check(self, graph, vertices="select * from v", edges="select * from e"):
        assert bag(graph.vertices) == Counter(self.sql(vertices, 1))
        found, expected = graph.edges.gather().rows(), self.sql(edges, 2)
        if not graph.directed:
            found, expected = ([(*sorted(x[:2]), *x[2:]) for x in y] for y in (found, expected))
        assert Counter(found) == Counter(expected)
        assert (graph.num_vertices, graph.num_edges) == (len(self.sql(vertices)), len(expected))
        # The exchange plan of the new graph must work too.
        ends = Counter(end for edge in expected for end in edge[:2])
        assert {v: n for v, n in graph.degrees().to_dict().items() if n} == ends


def bag(table):
    return Counter(table.gather().rows())
