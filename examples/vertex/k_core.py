"""Whether each vertex is in the k-core: what is left once all with under k neighbours have gone.

bsp run examples/vertex/k_core.py:KCore GRAPH --param k=3
"""

import numpy as np

import bsp


class KCore(bsp.Vertex):
    value_type = {"in_core": bool, "neighbors": np.int64}
    message_type = np.int64
    combiner = "sum"
    simple_undirected = True
    k = 2

    def initial_value(self):
        return True, self.out_degree

    def compute(self, messages):
        self.value.neighbors -= sum(messages)
        if self.value.in_core and self.value.neighbors < self.k:
            self.value.in_core = False
            self.send_to_neighbors(1)
        self.vote_to_halt()
