"""A program that changes the graph: it removes the trees that hang off it, leaf by leaf.

Each vertex that stays counts the vertices that it has taken in.

bsp run examples/vertex/prune.py:Prune GRAPH --graph-output core.csv
"""

import numpy as np

import bsp


class Prune(bsp.Vertex):
    value_type = np.int64
    message_type = np.int64
    combiner = "sum"
    simple_undirected = True
    missing_vertex = "drop"  # the last two vertices of a tree go together

    def initial_value(self):
        return 1

    def compute(self, messages):
        self.value += sum(messages)
        if self.out_degree <= 1:
            self.send_to_neighbors(self.value)
            self.remove_vertex(self.id)
        self.vote_to_halt()
