"""The program that `cdlp` and `label_propagation` share: vertices take their neighbours' label.

Message: a vertex's new label, broadcast to its slots. In- and out-neighbours both vote.
A vertex votes again only after a neighbour moved to a label other than its own.
"""

from abc import abstractmethod
from functools import cached_property

import numpy as np
import polars as pl

from bsp.algorithms._weights import asked_weights
from bsp.engine.frontier import SlotSet
from bsp.engine.program import Output, Program
from bsp.engine.state import State
from bsp.graph.data import GraphData, Weight
from bsp.kernels.primitives import arrays, votes
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.exchange.dictionary import Dictionary
from bsp.tables.columns import Column

# Once the movers hold one in so many edges, all vertices vote again, unasked.
WAKE_ALL_SHARE = 4
# Once one in so many vertices moved, all labels are sent, without indices.
SEND_ALL_SHARE = 8


class Voting(Program):
    """Labels are unsigned codes in the order of the labels; the largest code means none."""

    def __init__(self, weight: Weight, labels: Column | None) -> None:
        self.weight, self.starting_labels = weight, labels

    @abstractmethod
    def ballot(self, superstep: int) -> tuple[Locals, Locals, Keys | None, int]:
        """Of the awake vertices those that vote now and the others; then `vote`'s tie rule."""

    def prepare(self, graph: GraphData) -> None:
        self.graph, self.view = graph, graph.view("both")
        self.weights = asked_weights(graph, self.weight, "both")
        self.scratch = votes.scratch_for(int(self.view.degrees.max(initial=0)))
        self.everyone = arrays.positions(len(graph.keys))

    @cached_property
    def coding(self) -> tuple[Dictionary | None, int, Array]:
        """Collective. The labels by their codes, or else the key of code 0; and the first codes."""
        graph = self.graph
        if self.starting_labels is None:
            # Counted from the smallest key, most graphs' labels fit 32 bits.
            low, high = graph.comm.bounds([graph.keys])
            if high - low < 2**64 - 1:
                dtype = np.uint32 if high - low < 2**32 - 1 else np.uint64
                return None, low, (graph.keys - low).astype(dtype)
        column = graph.vertex_column("id" if self.starting_labels is None else self.starting_labels)
        names, codes = Dictionary.build(graph.comm, column)
        return names, 0, codes.astype(np.uint32 if len(names) < 2**32 else np.uint64)

    def initial_state(self) -> State:
        return State({"label": self.coding[2], "awake": np.ones(len(self.everyone), np.uint8)})

    def start(self, state: State) -> None:
        plan = self.view.plan
        self.labels = plan.extended(state.arrays["label"])
        self.awake = arrays.where(state.arrays["awake"].view(bool))
        self.woken = SlotSet(plan.slots, plan.vertices)
        self.movers = np.empty(plan.vertices + 1, np.uint32)
        self.choices = np.empty(plan.vertices + 1, self.labels.dtype)

    def step(self, superstep: int) -> int:
        view, comm = self.view, self.graph.comm
        voters, waiting, tie_keys, salt = self.ballot(superstep)
        count = votes.vote(
            view.starts,
            view.stops,
            view.targets,
            self.weights,
            self.labels,
            voters,
            tie_keys,
            salt,
            self.scratch,
            self.movers,
            self.choices,
        )
        movers = self.movers[:count]
        arrays.put(self.choices[:count], movers, self.labels)
        moved, edges = comm.totals([count, int(arrays.take(view.degrees, movers).sum())])
        sends_all = SEND_ALL_SHARE * moved > self.graph.num_vertices
        view.plan.broadcast(self.labels, None if sends_all else movers)
        wakes_all = WAKE_ALL_SHARE * edges > view.total_edges
        self.awake = self.everyone if wakes_all else self._wake(movers, waiting)
        return comm.total(len(self.awake))

    def _wake(self, movers: Locals, waiting: Locals) -> Locals:
        view, woken = self.view, self.woken
        woken.count = votes.mark_dissenters(
            view.starts,
            view.stops,
            view.targets,
            self.labels,
            movers,
            woken.marked,
            woken.listed,
            woken.count,
        )
        woken.add(view.plan.to_owners(woken.members)[0])
        woken.add(waiting)
        return woken.drain()

    def state(self) -> State:
        awake = np.zeros(len(self.everyone), np.uint8)
        awake[self.awake] = 1
        return State({"label": self.labels[: len(awake)], "awake": awake})

    def output(self) -> Output:
        labels = self.labels[: len(self.everyone)]
        names, base, _ = self.coding
        if names is None:
            return Output([pl.Series("label", labels.astype(np.int64) + base)], ("label",))
        codes = np.where(labels == np.iinfo(labels.dtype).max, -1, labels.astype(np.int64))
        return Output([names.decode(codes).alias("label")])
