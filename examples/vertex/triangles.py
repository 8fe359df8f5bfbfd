"""The triangles at each vertex. Every vertex shows its neighbours to all of them.

bsp run examples/vertex/triangles.py:Triangles GRAPH
"""

import bsp


class Triangles(bsp.Vertex):
    value_type = int
    message_type = list[bsp.Id]
    simple_undirected = True

    def compute(self, messages):
        if self.superstep == 0:
            self.send_to_neighbors(self.neighbors)
        else:
            mine = set(self.neighbors)
            self.value = sum(len(mine.intersection(theirs)) for theirs in messages) // 2
        self.vote_to_halt()
