"""The program that `cdlp` and `label_propagation` share: vertices take their neighbours' label.

In- and out-neighbours both vote. A vertex votes again only after a neighbour moved to a label other
than its own.
"""

from abc import abstractmethod
from functools import cached_property

import numpy as np
import polars as pl

from bsp.algorithms._weights import asked_weights
from bsp.engine.primitives.votes import Votes
from bsp.engine.program import Output, Program
from bsp.engine.state import FrontierState, VertexState
from bsp.graph.data import GraphData, Weight
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.exchange.dictionary import Dictionary
from bsp.tables.columns import Column


class Voting(Program):
    """Labels are unsigned codes in the order of the labels; the largest code means none."""

    label = VertexState(np.uint64)
    awake = FrontierState()
    _takes_partial_rows = True

    def __init__(self, weight: Weight, labels: Column | None) -> None:
        self.weight, self.starting_labels = weight, labels

    @abstractmethod
    def ballot(self, superstep: int) -> tuple[Locals, Locals, Keys | None, int]:
        """Of the awake vertices those that vote now and the others; then `vote`'s tie rule."""

    def prepare(self, graph: GraphData) -> None:
        self.view = graph.view("both")
        self.votes = Votes(self.view, asked_weights(graph, self.weight, "both"))

    @cached_property
    def coding(self) -> tuple[Dictionary | None, int, Array]:
        """Collective. The labels by their codes, or else the key of code 0; and the first codes."""
        graph = self.graph
        if self.starting_labels is None:
            # Counted from the smallest key, most graphs' labels fit 32 bits.
            low, high = graph.comm.bounds([graph.keys])
            if high - low < 2**64 - 1:
                dtype = np.uint32 if high - low < 2**32 - 1 else np.uint64
                return (
                    None,
                    low,
                    parallel.elementwise(lambda x: (x - low).astype(dtype), graph.keys),
                )
        column = graph.vertex_column("id" if self.starting_labels is None else self.starting_labels)
        names, codes = Dictionary.build(graph.comm, column)
        return names, 0, codes.astype(np.uint32 if len(names) < 2**32 else np.uint64)

    def begin(self) -> None:
        self.label, self.awake = self.coding[2], arrays.positions(len(self.graph.keys))

    def resume(self) -> None:
        self.slot_labels = self.view.extended(self.label)
        self.label = self.slot_labels[: len(self.label)]

    def step(self, superstep: int) -> int:
        voters, waiting, tie_keys, salt = self.ballot(superstep)
        movers = self.votes.vote(self.slot_labels, voters, tie_keys, salt)
        self.awake = self.votes.wake(self.slot_labels, movers, waiting)
        return self.graph.comm.total(len(self.awake))

    def output(self) -> Output:
        labels, (names, base, _) = self.label, self.coding
        if names is None:
            keys = parallel.elementwise(lambda codes: codes.astype(np.int64) + base, labels)
            return Output([pl.Series("label", keys)], ("label",))
        codes = np.where(labels == np.iinfo(labels.dtype).max, -1, labels.astype(np.int64))
        return Output([names.decode(codes).alias("label")])
