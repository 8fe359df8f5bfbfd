"""PageRank as Graphalytics defines it: what sinks hold is shared among all vertices.

bsp run examples/vertex/pagerank.py:PageRank GRAPH --param rounds=30
"""

import numpy as np

import bsp


class PageRank(bsp.Vertex):
    value_type = np.float64
    message_type = np.float64
    combiner = "sum"
    aggregators = {"sunk": "sum"}
    damping = 0.85
    rounds = 20

    def initial_value(self):
        return 1 / self.num_vertices

    def compute(self, messages):
        if self.superstep > 0:
            shared = (1 - self.damping + self.damping * self.aggregated("sunk")) / self.num_vertices
            self.value = shared + self.damping * sum(messages)
        if self.superstep == self.rounds:
            self.vote_to_halt()
        elif self.out_degree:
            self.send_to_neighbors(self.value / self.out_degree)
        else:
            self.aggregate("sunk", self.value)
