"""Distances from a source, with a message for each edge.

bsp run examples/vertex/shortest_paths.py:ShortestPaths GRAPH --source 1
"""

import numpy as np

import bsp


class ShortestPaths(bsp.Vertex):
    value_type = np.float64
    message_type = np.float64
    combiner = "min"
    source = 0

    def initial_value(self):
        return np.inf

    def compute(self, messages):
        best = 0.0 if self.id == self.source else np.inf
        for distance in messages:
            best = min(best, distance)
        if best < self.value:
            self.value = best
            for edge in self.edges:
                self.send(edge.target, best + edge.weight)
        self.vote_to_halt()
