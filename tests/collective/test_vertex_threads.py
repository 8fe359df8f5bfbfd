"""A compiled class gives the same bits, output and errors on any threads."""

import numpy as np
import pytest

import bsp
from bsp.kernels import threads
from tests.collective.helpers import rows

SIZE = 300


class Sums(bsp.Vertex):
    """Floats of all sizes, sent in every way, so that another order gives other bits."""

    value_type = message_type = float
    combiner = "sum"
    aggregators = {"all": "sum", "unused": bsp.Aggregator(lambda a, b: {a, b}.pop())}

    def compute(self, messages):
        self.value += sum(messages) + self.aggregated("all") / 1e6
        self.aggregate("all", self.value)
        for edge in self.edges:
            self.send(edge.target, 10 ** (8 * self.random()))
        self.send(self.id * 7 % 5, 10 ** (8 * self.random()))
        self.send_to_in_neighbors(self.random())


class Lists(bsp.Vertex):
    value_type = int
    message_type = {"by": bsp.Id, "draw": np.float32}
    edge_value_type = int

    def compute(self, messages):
        for message in messages:
            self.value = (self.value * 31 + message.by + int(99 * message.draw)) % 10007
        self.send_to_neighbors((self.id, self.random()))
        self.send(self.id % 3, (self.id, 0.5))
        self.add_edge(self.id % 7, self.id % 5, 1.0, self.value)
        self.add_vertex(SIZE + self.value % 9, self.id)
        if self.value % 4 == 0:
            self.vote_to_halt()


class Faulty(bsp.Vertex):
    value_type = message_type = int
    combiner = "sum"
    remainder, amount = -1, 1

    def compute(self, messages):
        if self.id % 11 == self.remainder:
            raise ValueError("a fault")
        for _ in range(9):
            for edge in self.edges:
                self.send(edge.target, self.amount)


class Talkative(bsp.Vertex):
    value_type = message_type = int

    def compute(self, messages):
        print(self.id)
        self.send(0, 1)
        self.vote_to_halt()


@pytest.fixture
def graph():
    ends = np.random.default_rng(1).integers(0, SIZE, (2000, 2)).tolist()
    return bsp.from_edges([*map(tuple, ends), *((v, v // 2) for v in range(SIZE))])


@pytest.fixture
def on_any_threads(monkeypatch):
    """The one outcome of a job, in many pieces and rounds."""
    monkeypatch.setattr(threads, "PIECE_ITEMS", 20)
    monkeypatch.setattr("bsp.vertex.compiled.runner.ROUND_BYTES", 3000)

    def outcome(job):
        outcomes = []
        for count in (1, 2, 7, 16):
            bsp.set_threads(count)
            outcomes.append(job())
        assert outcomes == outcomes[:1] * 4
        return outcomes[0]

    before = threads.count
    yield outcome
    bsp.set_threads(before)


def test_sums_of_floats(graph, on_any_threads):
    def job(**options):
        result = bsp.run(Sums, graph, iterations=3, **options)
        return result.to_dict() | {"all": result.aggregates["all"]}

    assert on_any_threads(job) == pytest.approx(job(interpret=True), rel=1e-12)


@pytest.mark.slow
def test_the_order_of_mail_and_of_changes(graph, on_any_threads):
    def job(**options):
        result = bsp.run(Lists, graph, iterations=3, **options)
        return result.to_dict(), rows(result.edges)

    assert on_any_threads(job) == job(interpret=True)


def failure(graph, **parameters):
    with pytest.raises(bsp.VertexError) as caught:
        bsp.run(Faulty, graph, iterations=2, **parameters)
    return str(caught.value)


@pytest.mark.parametrize("remainder", range(6))
def test_the_first_fault_is_raised(graph, on_any_threads, remainder):
    message = on_any_threads(lambda: failure(graph, remainder=remainder))
    assert "a fault" in message
    firsts = graph.data.comm.gather(next(v for v in graph.data.keys if v % 11 == remainder))
    assert any(f"at vertex {first} " in message for first in firsts)


def test_a_fault_of_the_combiner(graph, on_any_threads):
    message = on_any_threads(lambda: failure(graph, amount=2**58))
    assert "combiner failed at vertex" in message


def test_print_keeps_the_order_of_the_vertices(graph, on_any_threads, capsys):
    def job():
        bsp.run(Talkative, graph, iterations=1)
        return [int(line) for line in capsys.readouterr().out.split()]

    assert on_any_threads(job) == graph.data.keys.tolist()
