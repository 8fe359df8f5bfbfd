"""The answer to a query, as a table, a count or a collection. All but `checked` is collective."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph import build, collection
from bsp.graph.collection import CollectionData
from bsp.kernels.types import Keys
from bsp.partition.exchange.shuffle import Route, rounds
from bsp.query import plan, results, values
from bsp.query.access import Access, numbers_of, ranks_of
from bsp.query.grouping import Fold
from bsp.query.match.clauses import Match, Projection, Query
from bsp.query.match.matching import Context
from bsp.query.match.parser import parse
from bsp.query.match.translation import Translation, translated
from bsp.query.rows import Rows, Run
from bsp.query.values import EDGE, LIST, VERTEX, kind
from bsp.tables.columns import unused
from bsp.tables.frame import Frame

COUNT = Projection((("count(*)", Fold((), "count")),))


@dataclass(frozen=True)
class Question:
    query: Query
    distinct_vertices: bool = False
    distinct_edges: bool = True

    @classmethod
    def of(
        cls, text: str, parameters: Mapping[str, Any] | None = None, *distinct: bool
    ) -> "Question":
        return cls(parse(text, parameters), *distinct)

    def checked(self) -> "Question":
        """Refuse now what is wrong whatever the graph."""
        self._translated(None)
        return self

    def _translated(self, access: Access | None, with_members: bool = False) -> Translation:
        context = Context(access, self.distinct_vertices, self.distinct_edges)
        return translated(context, self.query, with_members)

    def counting(self) -> "Question":
        """If it has no RETURN, with one that counts."""
        if self.query.returned:
            return self
        return replace(self, query=Query(((*self.query.branches[0], COUNT),)))

    def explain(self, access: Access) -> str:
        return "\n".join(plan.explained(self._translated(access).plan))

    def table(self, access: Access) -> Frame:
        found = self._translated(access)
        order = None if found.is_ordered else found.order
        return results.table(access, _rows(access, found), found.names, order, found.has_properties)

    def count(self, access: Access) -> int:
        """The number of rows; or if the query only counts some, that number."""
        question = self.counting()
        batches = plan.answers(Run(access), question._translated(access).plan)
        name = question.query.count_name
        return access.comm.total(sum(rows[name].sum() if name else rows.height for rows in batches))

    def graphs(self, access: Access) -> CollectionData:
        """A graph for each match, numbered in their order. Its properties are what the query
        returns, or else the ids of the named vertices."""
        (*clauses, _), *others = self.query.branches
        last = self.query.returned
        if (
            others
            or not all(isinstance(x, Match) for x in clauses)
            or (last and (last.folds or last.is_distinct))
        ):
            raise InputError(
                "a collection has a graph for each match, so its query has only MATCH clauses, and "
                "a RETURN without DISTINCT, a count or another aggregate"
            )
        found = self._translated(access, with_members=True)
        rows = _rows(access, found)
        order = (
            None
            if found.is_ordered
            else (*found.order, *(() if last else found.names), *found.members)
        )
        frame = results.table(access, rows, found.names, order)
        names = (
            frame.names
            if last
            else [x for x in found.names if x in frame.names and not x.endswith(".length")]
        )
        numbers = frame.positions()
        heads = {"id": numbers} | {unused(name, ["id"]): frame.column(name) for name in names}
        members = (
            _members(access, of, numbers, [rows[x] for x in found.members]) for of in (VERTEX, EDGE)
        )
        pool = collection.with_members(access.graph, *members)
        return CollectionData(build.without_edges(access.comm, pl.DataFrame(heads)), pool, False)


def _rows(access: Access, found: Translation) -> Rows:
    run = Run(access)
    return run.held(plan.answers(run, found.plan), "listing the matches")


def _members(access: Access, of: str, numbers: Keys, columns: list[Any]) -> pl.Series:
    """For each own vertex or edge, the matches that hold it."""
    places, graph_ids = [np.empty(0, np.uint32)], [numbers[:0]]
    for column in columns:
        lengths, inner = values.items(column) if kind(column) == LIST else (1, column)
        if kind(inner) == of:
            is_known = values.known(inner)
            addresses, ids = (
                values.elements(inner, of).addresses[is_known],
                numbers.repeat(lengths)[is_known],
            )
            for some in rounds(access.comm, len(ids)):
                route = Route(access.comm, ranks_of(addresses[some]))
                places.append(route.send(numbers_of(addresses[some])))
                graph_ids.append(route.send(ids[some]))
    return collection.as_column(
        np.concatenate(places), pl.Series(np.concatenate(graph_ids)), access.size(of)
    )
