"""Mail that is on its way while the graph changes."""

import pytest

import bsp
from bsp.vertex.topology import Topology

MODES = pytest.mark.parametrize("interpret", [pytest.param(False, marks=pytest.mark.slow), True])


class Cutter(bsp.Vertex):
    """Each vertex sends along its edge, cuts it, and adds forty vertices. Vertex 1 removes 2."""

    value_type = message_type = int
    combiner = "sum"
    missing_vertex = "drop"

    def initial_value(self):
        return 1000 * self.superstep

    def compute(self, messages):
        self.value += sum(messages)
        if self.superstep == 0:
            self.send_to_neighbors(self.id)
            for edge in self.edges:
                self.remove_edge(self.id, edge.target)
            for number in range(40):
                self.add_vertex(100 * self.id + number)
            if self.id == 1:
                self.remove_vertex(2)
        self.vote_to_halt()


class Reviver(Cutter):
    missing_vertex = "create"


class Strict(Cutter):
    missing_vertex = "error"


def run(program, interpret):
    return bsp.run(program, bsp.from_edges([(1, 2), (2, 3), (3, 1)]), interpret=interpret).to_dict()


ADDED = {100 * v + number: 1000 for v in (1, 2, 3) for number in range(40)}


@MODES
def test_it_crosses_the_graph_as_it_was_and_not_by_id(interpret, monkeypatch):
    monkeypatch.delattr(Topology, "resolve")
    assert run(Cutter, interpret) == {1: 3, 3: 2} | ADDED


@MODES
def test_it_brings_a_removed_vertex_back(interpret):
    assert run(Reviver, interpret) == {1: 3, 2: 1001, 3: 2} | ADDED


class Linker(bsp.Vertex):
    value_type = int
    edge_value_type = bsp.Id

    def compute(self, messages):
        if self.id == 1:
            self.add_edge(1, 3)
            self.add_edge(3, 2, 1.0, 1)
        self.vote_to_halt()


def test_a_new_edge_without_a_value_holds_its_far_end():
    result = bsp.run(Linker, bsp.from_edges([(1, 2), (3, 3)], directed=False), interpret=True)
    expected = [(1, 2, 2), (1, 3, 3), (2, 1, 1), (2, 3, 1), (3, 1, 1), (3, 2, 1), (3, 3, 3)]
    assert result.edges.gather().rows() == expected


def test_or_else_the_remover_is_named():
    with pytest.raises(bsp.VertexError, match="vertex 1 in superstep 0: it removed 2, to which"):
        run(Strict, True)
