"""Answering queries from a cube's cuboids, and from earlier answers. All is collective."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph import build as graphs
from bsp.graph.data import GraphData, Schema
from bsp.kernels.primitives import arrays
from bsp.kernels.types import Array, Keys
from bsp.operators.cubes.build import rolled
from bsp.operators.cubes.cells import ENDS, Choice, members, reduced
from bsp.operators.cubes.store import CubeData, Filters
from bsp.partition.exchange.dictionary import Dictionary
from bsp.tables import expressions
from bsp.tables.columns import unused
from bsp.tables.evaluate import passing
from bsp.tables.expressions import Expression
from bsp.tables.frame import Field, Frame
from bsp.tables.ids import IdSpace
from bsp.tables.measures import results

PREFIXES = {"vertices": {"s": ""}, "edges": {"s": "source.", "t": "target."}}
ROLLED_UP = "rolled_up"


class Question(NamedTuple):
    kind: str
    choice: Choice
    filters: frozenset[tuple[int, bytes]]


class Answer(NamedTuple):
    cells: pl.DataFrame
    total: int  # cells on all ranks
    size: int  # bytes on the fullest rank


class Queries:
    """Keeps the latest answers, in up to `memory` bytes a rank."""

    def __init__(self, store: CubeData, memory: int) -> None:
        self.store, self.comm, self.shape, self.memory = store, store.comm, store.shape, memory
        self.answers: dict[Question, Answer] = {}

    def cells(self, kind: str, choice: Choice, filters: Filters) -> pl.DataFrame:
        if kind not in self.shape.measures:
            raise InputError("this is the cube of a plain table, so it has no edges")
        asked = Question(kind, choice, frozenset((n, x.tobytes()) for n, x in filters.items()))
        answer = self.answers.pop(asked, None) or self._answer(asked, filters)
        self.answers[asked] = answer
        while sum(kept.size for kept in self.answers.values()) > self.memory:
            del self.answers[next(iter(self.answers))]
        return answer.cells

    def _answer(self, asked: Question, filters: Filters) -> Answer:
        def serves(source: Question) -> bool:
            needed = asked.choice | sum(1 << n for n, _ in asked.filters - source.filters)
            is_wider = source.kind == asked.kind and source.filters <= asked.filters
            return is_wider and source.choice & needed == needed

        sizes = {source: answer.total for source, answer in self.answers.items()}
        sizes |= {Question(*x, frozenset()): count for x, count in self.store.counts.items()}
        source = min(filter(serves, sizes), key=sizes.__getitem__)
        left = {n: filters[n] for n in sorted(n for n, _ in asked.filters - source.filters)}
        if source in self.answers:
            cells = self.store.passing(asked.kind, self.answers[source].cells, left)
        else:
            cells = self.store.cells(source[:2], left)
        if source.choice != asked.choice:
            cells = rolled(self.store, asked.kind, cells, asked.choice, sizes[source])
        counts, used = self.comm.gather_numbers(cells.height, cells.estimated_size() + 1000)
        return Answer(cells, int(sum(counts)), int(max(used)))

    def narrowed(self, filters: Filters, predicate: Expression) -> Filters:
        """The filters, and a further condition on one dimension, or several joined by `and`."""
        names = self.shape.dimensions
        every = Frame(self.comm, IdSpace(), 0, 0, dict.fromkeys(names, Field.of(pl.Series())), ())
        every, result = replace(every, kind="dimension"), dict(filters)
        for part in expressions.conjuncts(expressions.bind(every, predicate)):
            if len(named := {every.find(name) for name in part.meta.root_names()}) != 1:
                raise InputError(f"each condition of a dice names one dimension, unlike {part}")
            dimension = names.index(name := named.pop())
            values = self.store.dictionary(dimension).shard
            values = values.extend_constant(None, self.comm.rank == self.comm.size - 1).alias(name)
            frame = Frame.of(self.comm, IdSpace(), values.to_frame(), (), 0)
            if not expressions.is_rowwise(frame, part):
                raise expressions.refusal(part, "a dice takes no aggregate")
            flags: Array = np.concatenate(self.comm.gather(passing(frame, part)))
            result[dimension] = flags & result.get(dimension, True)
        return result

    def table(self, kind: str, cells: pl.DataFrame, shown: dict[str, Sequence[int]]) -> Frame:
        """The cells with the values of these dimensions at each end, sorted, and their measures."""
        packing = self.shape.packing
        codes = {(end, n): packing.codes(cells, end, n) for end in shown for n in shown[end]}
        sorters = [*codes.values()] or [np.zeros(cells.height, np.int64)]
        return self._frame(kind, cells, codes, sorters)

    def _frame(
        self,
        kind: str,
        cells: pl.DataFrame,
        codes: dict[tuple[str, int], Keys],
        sorters: list[Keys],
    ) -> Frame:
        measured = results(self.shape.measures[kind], cells)
        taken, fields = [ROLLED_UP, *(column.name for column in measured)], {}
        for (end, dimension), some in codes.items():
            dictionary = self.store.dictionary(dimension)
            taken.append(unused(PREFIXES[kind][end] + self.shape.dimensions[dimension], taken))
            fields[taken[-1]] = Field(
                dictionary.shard.dtype, cache(partial(_decoded, dictionary, some))
            )
        fields |= {column.name: Field.of(column) for column in measured}
        order = tuple(Field.of(pl.Series(some)) for some in sorters)
        return Frame(
            self.comm, IdSpace(), cells.height, self.comm.total(cells.height), fields, order
        )

    def everything(self, kind: str) -> Frame:
        """The cells of all the cuboids. A dimension that is rolled up is null, and is listed."""
        shape, choices = self.shape, [x for y, x in self.store.counts if y == "vertices"]
        tables = [self.cells(kind, choice, {}) for choice in choices]
        cells = pl.concat(tables)
        numbers = np.repeat(arrays.positions(len(tables)), [table.height for table in tables])
        codes = {}
        for end in ENDS[kind]:
            for n, size in enumerate(shape.sizes):
                is_kept = arrays.take(np.array([x >> n & 1 for x in choices], bool), numbers)
                codes[end, n] = np.where(is_kept, shape.packing.codes(cells, end, n), size)
        frame = self._frame(kind, cells, codes, [numbers.astype(np.int64), *codes.values()])
        lists = [",".join(shape.dimensions[n] for n in members(shape.finest & ~x)) for x in choices]
        fields = list(frame.fields.items())
        fields.insert(len(codes), (ROLLED_UP, Field.of(pl.Series(lists), lambda: numbers)))
        return replace(frame, fields=dict(fields))

    def crossboid(self, source: list[int], target: list[int], filters: Filters) -> Frame:
        """The edges by some dimensions of their sources, and by others of their targets."""
        packing, shown = self.shape.packing, {"s": source, "t": target}
        choices = {end: sum(1 << n for n in dimensions) for end, dimensions in shown.items()}
        cells = self.cells("edges", choices["s"] | choices["t"], filters)
        cells = cells if self.shape.directed else pl.concat([cells, packing.turned(cells)])
        cells = reduced(self.comm, packing.masked(cells, choices), packing.names("s", "t"), False)
        return self.table("edges", cells, dict(shown))

    def graph(self, dimensions: list[int], filters: Filters) -> GraphData:
        """A cuboid as a graph, whose vertices are numbered in the order of their cells."""
        choice, packing = sum(1 << n for n in dimensions), self.shape.packing
        vertices = self.cells("vertices", choice, filters)
        has_edges = "edges" in self.shape.measures
        edges = self.cells("edges", choice, filters) if has_edges else None
        ends = [(vertices, "s"), *((edges, end) for end in "st" if edges is not None)]
        numbers = np.zeros(sum(cells.height for cells, _ in ends), np.int64)
        for dimension in dimensions:
            codes = np.concatenate([packing.codes(cells, end, dimension) for cells, end in ends])
            pairs = pl.Series(numbers * (self.shape.sizes[dimension] + 1) + codes)
            numbers = Dictionary.build(self.comm, pairs)[1]
        own, *pair = np.split(numbers, np.cumsum([cells.height for cells, _ in ends])[:-1])
        shown = self.table("vertices", vertices, {"s": dimensions}).table()
        named = [c.alias(unused("id", shown.columns)) if c.name == "id" else c for c in shown]
        vertices = pl.DataFrame([pl.Series("id", own), *named])
        measured = [] if edges is None else results(self.shape.measures["edges"], edges)
        edges = pl.DataFrame([*map(pl.Series, graphs.ENDS, pair or [own[:0]] * 2), *measured])
        schema = Schema(self.shape.directed).with_columns(vertices.columns, edges.columns)
        return graphs.from_keys(self.comm, IdSpace(), schema, [edges], vertices)


def _decoded(dictionary: Dictionary, codes: Keys) -> pl.Series:
    return dictionary.decode(np.where(codes == len(dictionary), -1, codes))
