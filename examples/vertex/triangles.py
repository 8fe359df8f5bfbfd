"""The triangles at each vertex, by lists of neighbours (Schank and Wagner, 2005).

A triangle at a vertex is an edge between two of its neighbours. Only the end with the lower degree
lists such an edge, so it is counted once, and the lists of hubs stay short.

bsp run examples/vertex/triangles.py:Triangles GRAPH
"""

import bsp


class Triangles(bsp.Vertex):
    value_type = int
    simple_undirected = True

    def master(self):
        self.set_phase([self.introduce, self.show, self.count][min(self.superstep, 2)])

    @bsp.phase(message_type=tuple[int, bsp.Id])
    def introduce(self, messages):
        self.send_to_neighbors((self.out_degree, self.id))

    @bsp.phase(message_type=list[bsp.Id])
    def show(self, messages):
        mine = self.out_degree, self.id
        self.send_to_neighbors([other for degree, other in messages if (degree, other) > mine])

    @bsp.phase
    def count(self, messages):
        mine = set(self.neighbors)
        self.value = sum(other in mine for theirs in messages for other in theirs)
        self.vote_to_halt()
