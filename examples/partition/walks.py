"""A program over a whole partition: the number of walks of a given length that end at each vertex.

bsp run examples/partition/walks.py GRAPH --param length=4
"""

import numpy as np

import bsp


class Walks(bsp.Program):
    walks = bsp.VertexState(np.float64, initial=1, result=True)

    def __init__(self, length: int = 3):
        self.length = length

    def prepare(self, graph):
        self.edges = bsp.Propagator(graph.view("out"), np.float64, bsp.Combiner.SUM)

    def step(self, superstep):
        sums, _ = self.edges.spread(self.walks)
        self.walks = sums + 0.0  # a copy, with 0.0 where no mail came
        return self.graph.num_vertices if superstep + 1 < self.length else 0
