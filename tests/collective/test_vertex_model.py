"""The engine beside a plain Pregel, on seeded graphs with every kind of id."""

import math

import numpy as np
import pytest

import bsp
from tests.collective.helpers import arcs, random_graph, rows
from tests.collective.pregel import pregel

MODES = ["compiled", "interpreted", "untyped"]
SLOW = pytest.mark.slow


class Gossip(bsp.Vertex):
    """Takes every way of sending, with messages that include each combiner's identity."""

    value_type = message_type = edge_value_type = np.int64
    aggregators = {"heard": "sum"}
    hub = 0
    chatter = 3

    def initial_value(self):
        return self.out_degree

    def compute(self, messages):
        state = self.value * 31 + 7 * len(messages) + int(self.aggregated("heard"))
        for message in messages:
            state += int(max(-5000, min(message, 5000)))
        self.value = state % 1009
        self.aggregate("heard", len(messages))
        if self.superstep < 6:
            self.speak(self.value % 5 - 2 if self.value % 7 else self.extreme())
        if self.superstep >= 6 or self.value % 3:
            self.vote_to_halt()

    def extreme(self):
        return 0

    def speak(self, message):
        way = (self.value // 35 + self.superstep) % (4 * self.chatter)
        if way == 0 or self.superstep == 3:
            self.send_to_neighbors(message)
        if way == 1:
            self.send_to_in_neighbors(message)
            self.send_to_in_neighbors(message)
        elif way == 2:
            self.send(self.hub, message)
        elif way == 3:
            for place, edge in enumerate(self.edges):
                edge.value += place + int(edge.weight)
                self.send(edge.target, edge.value)
            if len(self.in_edges):
                self.send(self.in_edges[-1].source, message)


class Summed(Gossip):
    combiner = "sum"


class FloatSummed(Summed):
    message_type = np.float64

    def extreme(self):
        return -0.0


class Least(Gossip):
    combiner, message_type = "min", np.float32

    def extreme(self):
        return math.inf


class Greatest(Gossip):
    combiner = "max"

    def extreme(self):
        return -(2**63)


class Xored(Gossip):
    message_type = np.int16

    def combiner(a, b):
        return a ^ b


class Churn(Gossip):
    """Also changes the graph."""

    missing_vertex = "drop"

    def speak(self, message):
        Gossip.speak(self, message)
        if self.value % 11 == 0:
            self.remove_vertex(self.id)
        if self.value % 4 == 0:
            self.add_vertex(self.hub)
            self.add_edge(self.hub, self.id, self.value)
        if self.value % 5 == 0 and self.out_degree:
            other = self.edges[0].target
            self.remove_edge(self.id, other)
            self.add_vertex(other)
            self.add_edge(other, self.id)


class SummedChurn(Churn):
    combiner = "sum"


def in_mode(program, mode):
    if mode != "untyped":
        return program

    class Untyped(program):
        value_type = message_type = edge_value_type = None

        def initial_value(self):
            for edge in self.edges:
                edge.value = 0
            return self.out_degree

        def compute(self, messages):
            for edge in self.edges:
                edge.value = edge.value or 0
            program.compute(self, messages)

    return Untyped


def cases(pairs, quick):
    """A class is compiled anew for each kind of id, each direction, and each graph of string ids.
    The compiled cases beyond the `quick` ones only repeat those in another such form."""
    return [
        pytest.param(*pair, mode, marks=[] if mode != "compiled" or quick(*pair) else SLOW)
        for pair in pairs
        for mode in MODES
    ]


def is_signed_and_directed(seed):
    return seed % 8 < 2


MESSAGES = [
    (program, seed)
    for number, program in enumerate([Gossip, Summed, FloatSummed, Least, Greatest, Xored])
    for seed in range(number % 2, 24, 4 if number > 1 else 2)
] + [(Least, 2), (Least, 3)]
OTHER_FORMS = [(Gossip, 6), (Gossip, 14), (Gossip, 22), (Summed, 11)]


@pytest.mark.parametrize(
    ("program", "seed", "mode"),
    cases(MESSAGES, lambda *pair: is_signed_and_directed(pair[1]) or pair in OTHER_FORMS),
)
def test_messages(program, seed, mode):
    graph, ids, edges, directed = random_graph(seed, large=seed > 5)
    parameters = {"hub": ids[0], "chatter": 1 + seed % 3}
    expected, _, supersteps = pregel(program, ids, arcs(edges, directed), **parameters)
    result = bsp.run(in_mode(program, mode), graph, interpret=mode != "compiled", **parameters)
    assert (result.to_dict(), result.supersteps) == (expected, supersteps)


MUTATIONS = [(Churn, seed) for seed in (0, 3, 8, 11, 16, 19)]
MUTATIONS += [(SummedChurn, seed) for seed in (2, 10, 18, 24, 32)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "seed", "mode"),
    cases(MUTATIONS, lambda program, seed: seed % 4 == (0 if program is Churn else 2)),
)
def test_mutations(program, seed, mode):
    graph, ids, edges, _ = random_graph(seed, large=seed > 3)
    expected, left, supersteps = pregel(program, ids, edges, hub=ids[0])
    result = bsp.run(in_mode(program, mode), graph, interpret=mode != "compiled", hub=ids[0])
    assert (result.to_dict(), result.supersteps) == (expected, supersteps)
    assert rows(result.graph.edges) == left


@pytest.mark.parametrize("program", [Gossip, Summed])
def test_in_small_pieces(program, small_pieces, monkeypatch):
    monkeypatch.setattr("bsp.vertex.compiled.runner.ROUND_BYTES", 80)
    monkeypatch.setattr("bsp.vertex.interpreted.runner.BATCH", 7)
    monkeypatch.setattr("bsp.vertex.interpreted.runner.ROUND_SECONDS", 0)
    graph, ids, edges, directed = random_graph(16, large=True)
    expected = pregel(program, ids, arcs(edges, directed), hub=ids[0], chatter=1)[0]
    for interpret in (False, True):
        found = bsp.run(program, graph, interpret=interpret, hub=ids[0], chatter=1)
        assert found.to_dict() == expected


def test_mail_across_many_blocks_of_vertices():
    graph = bsp.generate("social", 14)
    compiled, interpreted = (
        bsp.run(Gossip, graph, interpret=x, iterations=5) for x in (False, True)
    )
    assert compiled.gather().equals(interpreted.gather())
    assert compiled.edges.gather().equals(interpreted.edges.gather())
