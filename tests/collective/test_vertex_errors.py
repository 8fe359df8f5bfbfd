"""Mistakes in a class give an error that names their place, on every rank."""

import sys

import numpy as np
import pytest

import bsp


@pytest.fixture
def graph():
    return bsp.from_edges([(1, 2), (2, 3), (3, 2)])


class Faulty(bsp.Vertex):
    """Vertex 2 commits the numbered fault, in superstep 1."""

    value_type = {"small": np.int8, "big": np.int64, "single": np.float32, "few": (np.uint8, 2)}
    message_type = np.int64
    combiner = "sum"
    fault = 0

    def compute(self, messages):
        if self.superstep == 0 and self.fault == 13:
            self.send_to_neighbors(2**62 + 1)
        if self.superstep == 1 and self.id == 2:
            self.commit(messages, self.fault, self.value)

    def commit(self, messages, fault, me):
        if fault == 0:
            me.small = 126 + self.id
        elif fault == 1:
            me.big = self.id / 4
        elif fault == 2:
            me.big = self.id * 2**62
        elif fault == 3:
            me.single = 1e39
        elif fault == 4:
            me.few[self.id] = 1
        elif fault == 5:
            me.few[0] = -self.id
        elif fault == 6:
            me.big = messages[0]
        elif fault == 7:
            me.big = self.edges[1].target
        elif fault == 8:
            me.big = 1 // (self.id - 2)
        elif fault == 9:
            raise KeyError("mine")
        elif fault == 10:
            self.send(99, 1)
        elif fault == 11:
            for message in messages:
                last = message
            me.big = last
        elif fault == 12:
            me.few = np.zeros(3)
        elif fault == 13:
            me.big = messages[0]
        elif fault == 14:
            me.big = min(np.inf, 2**60 + self.id + 1) * 1.0
        elif fault == 15:
            me.few[:] = np.array([1.0, 300.0])


FAULTS = [
    *("does not fit int8", "does not fit int64", "does not fit", "does not fit float32"),
    *("IndexError", "does not fit uint8", "IndexError", "IndexError", "ZeroDivisionError"),
    *("KeyError: 'mine'", "sent a message to 99, which is no vertex", "UnboundLocalError"),
    *("does not fit an array of 2", "does not fit", "OverflowError", "does not fit uint8"),
]


@pytest.mark.parametrize("interpret", [False, True])
@pytest.mark.parametrize(("fault", "cause"), list(enumerate(FAULTS)))
def test_faults_name_the_vertex(graph, fault, cause, interpret):
    with pytest.raises(bsp.VertexError, match=cause) as caught:
        bsp.run(Faulty, graph, fault=fault, interpret=interpret, max_iterations=3)
    if fault != 13:  # a combiner may run as soon as mail is sent
        assert (caught.value.vertex, caught.value.superstep) == (2, 1)
        assert "at vertex 2 in superstep 1" in str(caught.value)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (4, "index 2 is out of range for a length of 2"),
        (6, "index 0 is out of range for a length of 0"),
        (8, "division by zero"),
        (9, "'mine'"),
    ],
)
def test_compiled_faults_name_the_line(graph, fault, cause):
    line = Faulty.commit.__code__.co_firstlineno + 2 + 2 * fault
    with pytest.raises(bsp.VertexError, match=rf"{cause} \(test_vertex_errors.py, line {line}\)"):
        bsp.run(Faulty, graph, fault=fault, max_iterations=3)


class Misspelt(bsp.Vertex):
    value_type = float

    def master(self):
        self.phase = 1

    def compute(self, messages):
        self.value = self.vlaue


def test_one_rank_compiles_and_all_hear_the_refusal(graph):
    with pytest.raises(bsp.CompileError, match="self.vlaue is not declared"):
        bsp.run(Misspelt, graph)


def test_master_keeps_no_attributes(graph):
    with pytest.raises(bsp.VertexError, match="Misspelt.master failed in superstep 0.*keeps no"):
        bsp.run(Misspelt, graph, interpret=True)


class Sharing(bsp.Vertex):
    aggregators = {"seen": bsp.Aggregator(set.union, initial={0})}
    start = []
    fault = ""

    def compute(self, messages):
        if self.fault == "parameter":
            self.start.append(self.id)
        elif self.fault == "aggregate":
            self.aggregated("seen").add(self.id)
        elif self.fault == "exit" and self.id == 2:
            sys.exit(0)
        elif self.fault == "edge":
            self.value = [getattr(edge, "thgiew"[::-1]) for edge in self.edges]
        self.vote_to_halt()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("parameter", "changed the parameter 'start'"),
        ("aggregate", "changed the aggregate 'seen'"),
        ("exit", "at vertex 2 in superstep 0: SystemExit"),
        ("edge", "Write edge.weight out"),
    ],
)
def test_untyped_faults(graph, fault, cause):
    with pytest.raises(bsp.VertexError, match=cause):
        bsp.run(Sharing, graph, fault=fault)
    assert Sharing.start == []
