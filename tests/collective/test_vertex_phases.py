"""Phases, requests and mail along edges, beside plain Python."""

import shutil

import pytest

import bsp
from tests.collective.helpers import arcs, random_graph
from tests.collective.test_checkpoints import crashed, restart  # noqa: F401


class Relay(bsp.Vertex):
    """Its phases send three types. `compute` reads nothing at first, and later what `sift` sent."""

    value_type = {"heard": float, "echo": float, "peer": bsp.Id, "seen": float, "count": int}
    message_type = float
    hub = 0

    def master(self):
        self.set_phase(["compute", self.answer, "tally", "sift", "compute"][min(self.superstep, 4)])

    def compute(self, messages):
        if self.superstep:
            self.value.count += 100 * int(sum(messages))
            self.vote_to_halt()
            return
        for edge in self.edges:
            edge.send(edge.weight)
        self.send(self.hub, 0.5)

    @bsp.phase(message_type={"weight": float, "via": bsp.Id})
    def answer(self, messages):
        me = self.value
        me.count = len(messages)
        for edge, weight in self.edge_messages:
            me.heard += weight * edge.weight
            edge.send((weight, self.id))

    @bsp.phase
    def tally(self, messages):
        me = self.value
        for edge, reply in self.edge_messages:
            me.echo += reply.weight * edge.weight * (reply.via == edge.target)
            me.peer = max(me.peer, reply.via)
        self.request(me.peer)
        self.request(self.hub)
        self.request(me.peer)
        self.vote_to_halt()

    @bsp.phase(message_type=int, combiner="sum")
    def sift(self, messages):
        me = self.value
        me.seen = self.response(self.hub).echo + 2 * self.response(me.peer).heard
        me.heard = me.echo = -1.0  # which no response may show
        self.send_to_neighbors(1)


def relayed(ids, edges):
    heard = {v: sum(w * w for _, b, w in edges if b == v) for v in ids}
    echo = sum(w * w for a, _, w in edges if a == ids[0])
    expected = {}
    for v in ids:
        peer = max([v, *(b for a, b, _ in edges if a == v)])
        count = 101 * sum(b == v for _, b, _ in edges) + len(ids) * (v == ids[0])
        expected[v] = -1, -1, peer, echo + 2 * heard[peer], count
    return expected


SEEDS = [(seed, True) for seed in (0, 1, 2, 3, 4, 7, 8)] + [(0, False), (8, False)]
SEEDS += [pytest.param(seed, False, marks=pytest.mark.slow) for seed in (2, 3, 4)]


@pytest.mark.parametrize(("seed", "interpret"), SEEDS)
def test_relay(seed, interpret):
    graph, ids, edges, directed = random_graph(seed, large=seed > 1)
    found = bsp.run(Relay, graph, hub=ids[0], interpret=interpret)
    assert found.to_dict() == relayed(ids, arcs(edges, directed))


@pytest.mark.parametrize("interpret", [False, True])
def test_resuming_on_other_ranks(folder, crashed, alone, comm, interpret):  # noqa: F811
    graph, ids, edges, _ = random_graph(11 if interpret else 8, large=True)
    lonely = bsp.from_edges(edges[::-1], ids, comm=alone)

    def job(graph, path):
        options = {"checkpoint": path, "checkpoint_every": 1, "interpret": interpret}
        return bsp.run(Relay, graph, hub=ids[0], **options)

    for done in (2, 3, 4):
        crashed(done, lambda: job(graph, folder / "ck"))
        shutil.copytree(folder / "ck", own := folder / f"{done}-{comm.rank}")
        comm.total(0)
        again = job(lonely, own)
        assert again.stats["resumed_from"] == done - 1
        assert again.to_dict() == relayed(ids, edges)


class Moves(bsp.Vertex):
    """Vertex 1 mails along its edges as one of them goes, and asks for a vertex that it adds."""

    value_type = message_type = int
    edge_value_type = int

    def compute(self, messages):
        if self.superstep == 0 and self.id == 1:
            self.send_to_neighbors(5)
            self.remove_edge(1, 3)
            self.remove_vertex(4)
            for new in range(10, 60):
                self.add_vertex(new, 7)
            self.request(59)
        elif self.superstep == 0 and self.id == 4:
            self.request(4)
        elif self.id == 1:
            self.value = self.response(59)
        else:
            for edge, message in self.edge_messages:
                edge.value = message
            self.value += 10 * len(messages) + len(self.edge_messages)
        self.vote_to_halt()


@pytest.mark.parametrize("interpret", [False, True])
def test_on_a_graph_that_changes(folder, crashed, interpret):  # noqa: F811
    graph = bsp.from_edges([(1, 2), (1, 3), (3, 4)], directed=False)
    options = {"checkpoint": folder / "ck", "checkpoint_every": 1, "interpret": interpret}
    crashed(2, lambda: bsp.run(Moves, graph, **options))
    for found in (bsp.run(Moves, graph, **options), bsp.run(Moves, graph, interpret=interpret)):
        assert found.to_dict() == {1: 7, 2: 11, 3: 10} | dict.fromkeys(range(10, 60), 7)
        assert sorted(found.edges.gather().rows()) == [(1, 2, 0), (2, 1, 5)]


class Misuses(bsp.Vertex):
    value_type = message_type = edge_value_type = int
    fault = 0

    def compute(self, messages):
        if self.superstep == 0:
            self.send_to_neighbors(1)
            self.request(9 if self.fault == 1 else 3 - self.id)
            return
        if self.fault == 2:
            self.value = self.response(self.id)  # which only the other vertex has asked for
        if self.fault == 3:
            self.value = self.edge_to(1).value
        for edge, message in self.edge_messages:
            edge.value = message
        self.vote_to_halt()


@pytest.mark.parametrize("interpret", [False, True])
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (0, "vertex 2 in superstep 1: AttributeError: an in-edge has no value"),
        (1, "vertex 1 in superstep 0: it requested 9, which is no vertex"),
        (2, "superstep 1: LookupError: response.*did not request"),
        (3, "superstep 1: LookupError: edge_to.*no edge"),
    ],
)
def test_misuse_in_a_superstep(fault, words, interpret):
    with pytest.raises(bsp.VertexError, match=words):
        bsp.run(Misuses, bsp.from_edges([(1, 2)]), fault=fault, interpret=interpret)


def test_misuse_of_phases():
    def refused(error, words, **members):
        with pytest.raises(error, match=words):
            bsp.run(type("Wrong", (bsp.Vertex,), members), bsp.from_edges([(1, 2)]))

    def tell(**options):
        return bsp.phase(**options)(lambda self, messages: self.send_to_neighbors(1))

    def read(self, messages):
        self.value = len(self.edge_messages)

    def second(self):
        self.set_phase("b" if self.superstep else "a")

    refused(bsp.InputError, "no master.. that calls set_phase", a=tell(), b=tell())
    refused(bsp.VertexError, "no phase called 'b'", a=tell(), c=tell(), master=second)
    refused(bsp.InputError, "no message_type for a", a=tell(), value_type=int)
    refused(bsp.InputError, "no value_type", a=tell(message_type=int))
    refused(bsp.InputError, r"a\(self, messages\)", a=bsp.phase(lambda self: None))
    refused(bsp.InputError, "its combiner would merge", compute=read, combiner="sum")
    merged = {"a": tell(combiner="sum"), "b": bsp.phase(read), "master": second}
    refused(bsp.VertexError, "the combiner of a has merged them", **merged)
    refused(bsp.VertexError, "only master", compute=lambda self, _: self.set_phase("compute"))
    with pytest.raises(bsp.InputError, match="Name its options"):
        bsp.phase(float)


def test_an_untyped_response_is_a_copy():
    class Shares(bsp.Vertex):
        def compute(self, messages):
            if self.superstep == 0:
                self.value = [self.id]
                self.request("a")
            else:
                self.value.append(0)
                self.response("a").append(1)
                self.value += self.response("a")
            self.vote_to_halt()

    found = bsp.run(Shares, bsp.from_edges([("a", "b")])).to_dict()
    assert found == {"a": ["a", 0, "a"], "b": ["b", 0, "a"]}
