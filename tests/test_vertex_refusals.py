"""A class that cannot run is refused, with the place and the cause."""

import random

import numpy as np
import pytest

import bsp

TABLE = object()


@pytest.fixture
def graph():
    return bsp.from_edges([(1, 2), (2, 3), (3, 2)])


def assigns(self, messages):
    self.count = 1


def assigns_a_parameter(self, messages):
    self.seed = 1


def reads(self, messages):
    self.value = self.vlaue


def stores_text(self, messages):
    self.value = "text"


def generates(self, messages):
    self.value = sum(weights := (edge.weight for edge in self.edges)) / max(weights)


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
        (assigns, "count cannot be assigned: a vertex keeps only self.value"),
        (assigns_a_parameter, "seed cannot be assigned"),
        (reads, "self.vlaue is not declared"),
        (stores_text, "does not fit float64"),
        (generates, "only for one use"),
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
    assert f"test_vertex_refusals.py, line {compute.__code__.co_firstlineno + 1}:" in str(
        caught.value
    )
    assert "interpret=True" in str(caught.value)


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
        bsp.run(typed(reads, fault=0), graph, falt=1)
