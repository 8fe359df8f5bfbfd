"""Mistakes in a class give an error that names their place, on every rank."""

import random
import sys

import numpy as np
import pytest

import bsp

TABLE = {1: "one"}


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


def assigns(self, messages):
    self.count = 1


def assigns_a_parameter(self, messages):
    self.seed = 1


def reads(self, messages):
    self.value = self.vlaue


def stores_text(self, messages):
    self.value = "text"


def generates(self, messages):
    self.value = sum(edge.weight for edge in self.edges)


def draws(self, messages):
    self.value = random.random()


def looks_up(self, messages):
    self.value = len(TABLE)


def opens(self, messages):
    self.value = ord(messages)


def misspells(self, messages):
    self.aggregate("totl", 1)


def stops(self, messages):
    self.stop()


def recurses(self, messages):
    self.compute(messages)


def sends_a_tuple(self, messages):
    self.send_to_neighbors((1, 2))


def writes_a_parameter(self, messages):
    self.buffer[0] = 1


def forgets_the_target(self, messages):
    self.send(1.0)


def typed(compute, **members):
    declared = {"value_type": float, "message_type": float, "aggregators": {"total": "sum"}}
    declared["buffer"] = np.zeros(1)
    return type("Mine", (bsp.Vertex,), declared | {"compute": compute} | members)


@pytest.mark.parametrize(
    ("compute", "cause"),
    [
        (assigns, "self.count is not declared"),
        (assigns_a_parameter, "seed cannot be assigned"),
        (reads, "self.vlaue is not declared"),
        (stores_text, "does not fit float64"),
        (generates, "a generator expression cannot be compiled"),
        (draws, "use self.random()"),
        (looks_up, "this uses 'TABLE'"),
        (opens, "Numba has no ord"),
        (misspells, "Did you mean 'total'"),
        (stops, "only master"),
        (recurses, "calls itself"),
        (sends_a_tuple, "does not fit float64"),
        (writes_a_parameter, "cannot be changed"),
        (forgets_the_target, "missing a required argument"),
    ],
)
def test_refusals_give_the_line_and_the_way_out(graph, compute, cause):
    with pytest.raises(bsp.CompileError, match=cause) as caught:
        bsp.run(typed(compute), graph, max_iterations=2)
    assert f"test_vertex_errors.py, line {compute.__code__.co_firstlineno + 1}:" in str(
        caught.value
    )
    assert "--interpret" in str(caught.value)


@pytest.mark.parametrize(
    "compute", [assigns, assigns_a_parameter, reads, stores_text, misspells, stops]
)
def test_the_same_mistakes_interpreted(graph, compute):
    with pytest.raises(bsp.VertexError, match="Mine failed at vertex . in superstep 0"):
        bsp.run(typed(compute), graph, interpret=True, max_iterations=2)


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"message_type": None}, "no message_type"),
        ({"value_type": None}, "no value_type"),
        ({"value_type": str}, "value_type cannot be"),
        ({"value_type": (float, 10**6)}, "the limit is 65,536"),
        ({"combiner": "mean"}, "no combiner called 'mean'"),
        ({"combiner": "min", "message_type": {"a": int}}, "give a function"),
        ({"combiner": lambda self, a, b: a}, "two values"),
        ({"combine": "min"}, "Did you mean combiner"),
        ({"initial_value": 5.0}, "must be a plain method"),
        ({"value": 0}, "comes from initial_value"),
        ({"__init__": lambda self: None}, "cannot have __init__"),
        (
            {"initial_value": lambda self: self.send_to_neighbors(1)},
            "initial_value cannot call send_to_neighbors",
        ),
        ({"vertex_properties": ["age"]}, "no vertex column 'age'"),
        ({"vertex_properties": ["value"]}, "cannot be an attribute"),
    ],
)
def test_bad_declarations(graph, members, cause):
    with pytest.raises(bsp.InputError, match=cause):
        bsp.run(typed(sends_a_tuple, **members), graph)


def test_unknown_parameters_are_refused(graph):
    with pytest.raises(bsp.InputError, match="Did you mean 'fault'"):
        bsp.run(Faulty, graph, falt=1)


def test_master_keeps_no_attributes(graph):
    program = typed(reads, master=lambda self: setattr(self, "phase", 1))
    with pytest.raises(bsp.VertexError, match="Mine.master failed in superstep 0.*keeps no"):
        bsp.run(program, graph, interpret=True)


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
