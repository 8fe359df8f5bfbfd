"""How a class's messages travel: their order, what all neighbours share, and their bounds."""

import itertools
from collections import defaultdict

import numpy as np
import pytest

import bsp
from bsp.kernels import threads
from bsp.partition.runtime import memory
from tests.collective.helpers import arcs, random_graph
from tests.collective.test_checkpoints import restart  # noqa: F401

ROUNDS = 3
PATTERNS = [  # one in how many vertices sends, and in which ways
    (1, "out"),
    (2, "in"),
    (40, "out"),
    (1, "out in"),
    (3, "out id again"),
    (50, "out in id again"),
]


class Heard(bsp.Vertex):
    """Its value depends on all that it has heard, and on the order."""

    value_type = message_type = int
    vertex_properties = ["place"]
    ordered_messages = True
    every, out, back, by_id, again = 1, False, False, False, False

    def compute(self, messages):
        for message in messages:
            self.value = (31 * self.value + message) % 1_000_003
        if self.superstep < ROUNDS and (self.place + self.superstep) % self.every == 0:
            if self.by_id:
                self.send(self.id, 9)
                for edge in self.edges:
                    self.send(edge.target, 500 - self.place)
            if self.out:
                self.send_to_neighbors(self.value + self.place)
            if self.back:
                self.send_to_in_neighbors(7 * self.place)
            if self.again:
                self.send_to_neighbors(3)
        if self.superstep >= ROUNDS or (self.every > 9 and self.place % self.every < 45):
            self.vote_to_halt()


class Untyped(Heard):
    value_type = message_type = None

    def initial_value(self):
        return 0


def heard(ids, pairs, every, ways):
    values, awake, mail = dict.fromkeys(ids, 0), set(ids), {}
    for superstep in range(ROUNDS + 1):
        inbox, mail = mail, defaultdict(list)
        for vertex in sorted(awake | inbox.keys()):
            place, targets = ids.index(vertex), [b for a, b in pairs if a == vertex]
            for message in inbox.get(vertex, ()):
                values[vertex] = (31 * values[vertex] + message) % 1_000_003
            sends = {
                "id": [(vertex, 9), *((b, 500 - place) for b in targets)],
                "out": [(b, values[vertex] + place) for b in targets],
                "in": [(a, 7 * place) for a, b in pairs if b == vertex],
                "again": [(b, 3) for b in targets],
            }
            if superstep < ROUNDS and (place + superstep) % every == 0:
                for target, message in (x for way in sends if way in ways for x in sends[way]):
                    mail[target].append(message)
            halts = every > 9 and place % every < 45
            awake = awake - {vertex} if halts else awake | {vertex}
    return values


def placed(seed):
    """A graph whose vertices know their place among `ids`, and its arcs."""
    _, ids, edges, directed = random_graph(seed, large=seed != 4)
    graph = bsp.from_edges(edges, {"id": ids, "place": range(len(ids))}, directed=directed)
    return graph, ids, [(a, b) for a, b, _ in arcs(edges, directed)]


def parameters(every, ways):
    names = {"out": "out", "in": "back", "id": "by_id", "again": "again"}
    return {"every": every} | {names[way]: True for way in ways.split()}


@pytest.fixture
def tiny_pieces(monkeypatch):
    monkeypatch.setattr(threads, "PIECE_ITEMS", 30)
    monkeypatch.setattr("bsp.vertex.compiled.runner.ROUND_BYTES", 3000)
    bsp.set_threads(3)
    yield
    bsp.set_threads(None)


@pytest.mark.parametrize("seed", [1, 9, 4, 5])
def test_mail_comes_in_the_order_of_its_senders(seed, tiny_pieces):
    graph, ids, pairs = placed(seed)
    for every, ways in PATTERNS:
        expected, given = heard(ids, pairs, every, ways.split()), parameters(every, ways)
        assert bsp.run(Heard, graph, **given).to_dict() == expected
        assert bsp.run(Heard, graph, interpret=True, **given).to_dict() == expected
        assert bsp.run(Untyped, graph, **given).to_dict() == expected


@pytest.mark.parametrize("interpret", [False, True])
@pytest.mark.parametrize("pattern", PATTERNS[::4])
def test_the_order_outlives_a_checkpoint(pattern, interpret, folder, restart):  # noqa: F811
    graph, ids, pairs = placed(1)
    given = parameters(*pattern) | {"interpret": interpret, "checkpoint": folder}
    bsp.run(Heard, graph, max_iterations=2, **given)
    restart()
    resumed = bsp.run(Heard, graph.repartition("range"), **given)
    assert resumed.to_dict() == heard(ids, pairs, pattern[0], pattern[1].split())


def test_an_order_that_would_be_ignored():
    misspelt = type("Misspelt", (Rows,), {"ordered_message": True})
    with pytest.raises(bsp.InputError, match="Did you mean ordered_messages"):
        bsp.run(misspelt, placed(4)[0])
    with pytest.raises(bsp.InputError, match="leaves one message"):
        bsp.run(type("Summed", (Heard,), {"combiner": "sum"}), placed(4)[0])


class Rows(bsp.Vertex):
    value_type = message_type = (np.int16, 37)
    vertex_properties = ["place"]
    combiner = "sum"
    every, factor = 1, 1

    def compute(self, messages):
        if self.superstep == 0 and self.place % self.every == 0:
            self.value[self.place % 37] = self.factor
            self.value[36] -= 2
            self.send_to_neighbors(self.value)
            self.send(self.id, self.value)
        for message in messages:
            self.value = message
        self.vote_to_halt()


@pytest.mark.parametrize("seed", [1, 4, 5])
def test_arrays_are_combined_where_they_lie(seed, tiny_pieces):
    graph, ids, pairs = placed(seed)
    for every, interpret in itertools.product([1, 2, 200], [False, True]):
        sent, places = np.zeros((len(ids), 37), int), np.arange(0, len(ids), every)
        sent[places, places % 37] = 1
        sent[places, 36] -= 2
        sums = sent.copy()
        for a, b in pairs:
            sums[ids.index(b)] += sent[ids.index(a)]
        found = bsp.run(Rows, graph, every=every, interpret=interpret).to_dict()
        assert [list(found[vertex]) for vertex in ids] == sums.tolist()


def test_a_sum_of_arrays_does_not_wrap_round():
    with pytest.raises(bsp.VertexError, match="does not fit int16"):
        bsp.run(Rows, placed(1)[0], factor=30_000)


def test_what_goes_to_all_neighbours_crosses_once(comm):
    graph = bsp.from_edges(
        list(itertools.combinations(range(60), 2)), {"id": range(60), "place": range(60)}
    )
    bsp.run(Rows, graph)
    sizes = []
    for rounds in (0, 1):
        before = comm.bytes_sent
        bsp.run(Rows, graph, max_iterations=rounds)
        sizes.append(comm.total(comm.bytes_sent - before))
    assert sizes[1] - sizes[0] <= 60 * (comm.size - 1) * (2 * 37 + 1)


class Trails(bsp.Vertex):
    """Lists of lists go to all neighbours, along an edge, and by id."""

    value_type = list[int]
    message_type = {"by": bsp.Id, "trails": list[list[int]]}
    vertex_properties = ["place"]
    every, by_id = 1, False

    def compute(self, messages):
        for message in messages:
            if len(message.trails[0]):
                self.value.append(sum(message.trails[0]) + len(message.trails[1]))
            if self.by_id and self.superstep == 1:
                self.send(message.by, (self.id, [[self.place], self.value[:2]]))
        if self.superstep < 2 and self.place % self.every == 0:
            self.send_to_neighbors((self.id, [[self.place] * (self.place % 5), self.value]))
        if self.superstep > 1:
            self.vote_to_halt()


def trails(ids, pairs, every, by_id):
    values, mail = {vertex: [] for vertex in ids}, {}
    for superstep in range(3):
        inbox, mail = mail, defaultdict(list)
        for vertex in sorted(ids):
            place, value = ids.index(vertex), values[vertex]
            for by, first, length in inbox.get(vertex, ()):
                value += [sum(first) + length] if first else []
                if by_id and superstep == 1:
                    mail[by].append((vertex, [place], len(value[:2])))
            for a, b in pairs if place % every == 0 else ():
                mail[b] += [(vertex, [place] * (place % 5), len(value))] * (a == vertex)
    return values


@pytest.mark.parametrize("interpret", [False, True])
@pytest.mark.parametrize(("every", "by_id"), [(1, False), (2, True), (70, True)])
def test_lists_travel_in_every_way(every, by_id, interpret, tiny_pieces, folder, restart):  # noqa: F811
    graph, ids, pairs = placed(1)
    given = {"every": every, "by_id": by_id, "interpret": interpret}
    expected = trails(ids, pairs, every, by_id)
    assert bsp.run(Trails, graph, **given).to_dict() == expected
    bsp.run(Trails, graph, max_iterations=2, checkpoint=folder, **given)
    restart()
    resumed = bsp.run(Trails, graph.repartition("range"), checkpoint=folder, **given)
    assert resumed.to_dict() == expected


@pytest.mark.parametrize("count", [0, 2])
def test_fewer_vertices_than_ranks(count):
    ids, none = list(range(count)), np.zeros(0, np.int64)
    edges = [(0, 1)] if count else {"source": none, "target": none}
    graph = bsp.from_edges(edges, {"id": np.arange(count), "place": np.arange(count)[::-1] + 0})
    pairs = [(0, 1)] * bool(count)
    assert bsp.run(Trails, graph, by_id=True).to_dict() == trails(ids[::-1], pairs, 1, True)


class Smallest(bsp.Vertex):
    """On a graph that changes meanwhile."""

    value_type = message_type = list[bsp.Id]

    def combiner(first, second):
        return sorted(list(first) + list(second))[:3]

    def compute(self, messages):
        if self.superstep == 0:
            self.send_to_neighbors([self.id])
            self.send(self.id, [self.id, self.id])
            for edge in self.edges:
                self.remove_edge(self.id, edge.target)
        for message in messages:
            self.value = message
        self.vote_to_halt()


@pytest.mark.parametrize("interpret", [False, True])
def test_a_combiner_of_lists(interpret):
    graph, ids, pairs = placed(3)
    expected = {v: sorted([v, v, *(a for a, b in pairs if b == v)])[:3] for v in ids}
    assert bsp.run(Smallest, graph, interpret=interpret).to_dict() == expected


class Flood(bsp.Vertex):
    """One vertex sends without end."""

    value_type = message_type = int
    way = 0

    def compute(self, messages):
        while self.id == 1:
            if self.way == 0:
                self.send_to_neighbors(1)
            elif self.way == 1:
                self.send(3, 1)
            else:
                self.add_edge(1, 3)


@pytest.mark.parametrize("interpret", [False, True])
@pytest.mark.parametrize("way", range(3))
def test_mail_that_does_not_fit_is_refused(way, interpret, monkeypatch):
    monkeypatch.setattr(memory, "UNCHECKED_BYTES", 1 << 20)
    monkeypatch.setattr("bsp.vertex.budget.SPARE_BYTES", 0)
    monkeypatch.setenv("BSP_FREE_BYTES", "3000000")
    graph = bsp.from_edges([(1, 2), (2, 3)])
    with pytest.raises(bsp.VertexError, match=r"superstep 0.*needs at least \d.*which has \d"):
        bsp.run(Flood, graph, way=way, interpret=interpret)
