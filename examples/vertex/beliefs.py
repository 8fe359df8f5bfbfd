"""Loopy belief propagation (Pearl, 1988): each vertex's chances of being in each of three states.

A vertex leans towards its `label`, and neighbours tend to agree. On a tree the beliefs are exact.

bsp run examples/vertex/beliefs.py:Beliefs GRAPH --vertices LABELS --param rounds=10
"""

import numpy as np

import bsp

STATES = 3
AGREEMENT = np.full((STATES, STATES), 0.2) + 0.4 * np.eye(STATES)


class Beliefs(bsp.Vertex):
    value_type = message_type = (float, STATES)
    edge_value_type = (float, STATES)  # the last message that came along it
    vertex_properties = ["label"]
    simple_undirected = True
    rounds = 10

    def compute(self, messages):
        if self.superstep == 0:
            for edge in self.edges:
                edge.value = np.ones(STATES)
        for edge, message in self.edge_messages:
            edge.value = message
        logarithm = np.zeros(STATES)
        logarithm[self.label] = np.log(4.0)
        for edge in self.edges:
            logarithm += np.log(edge.value)
        belief = np.exp(logarithm - logarithm.max())
        self.value = belief / belief.sum()
        if self.superstep == self.rounds:
            self.vote_to_halt()
            return
        for edge in self.edges:
            message = AGREEMENT @ (self.value / edge.value)
            edge.send(message / message.sum())
