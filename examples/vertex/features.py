"""Layers of mean aggregation, as a graph neural network has them, without the learned weights.

Each layer averages a vertex's features with those of its in-neighbours. `x` is an array column.

bsp run examples/vertex/features.py:Features GRAPH --vertices FEATURES.parquet --param layers=2
"""

import numpy as np

import bsp


class Features(bsp.Vertex):
    value_type = message_type = (np.float32, 128)
    combiner = "sum"
    vertex_properties = ["x"]
    layers = 2

    def initial_value(self):
        return self.x

    def compute(self, messages):
        if messages:
            self.value = (self.value + messages[0]) / (1 + self.in_degree)
        if self.superstep < self.layers:
            self.send_to_neighbors(self.value)
        else:
            self.vote_to_halt()
