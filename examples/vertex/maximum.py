"""The Pregel paper's first example: every vertex learns the largest id that can reach it.

bsp run examples/vertex/maximum.py:Maximum GRAPH
"""

import bsp


class Maximum(bsp.Vertex):
    value_type = bsp.Id
    message_type = bsp.Id
    combiner = "max"

    def initial_value(self):
        return self.id

    def compute(self, messages):
        largest = max(messages, default=self.value)
        if self.superstep == 0 or largest > self.value:
            self.value = largest
            self.send_to_neighbors(largest)
        self.vote_to_halt()
