"""Greedy colouring, the largest degree first (Jones and Plassmann, 1993).

A vertex waits for its neighbours that come before it, and takes the first colour that they left.

bsp run examples/vertex/coloring.py:Coloring GRAPH
"""

import bsp


class Coloring(bsp.Vertex):
    value_type = {"color": int, "waiting": int}
    edge_value_type = int  # the neighbour's colour, once it has told
    message_type = int
    simple_undirected = True

    def initial_value(self):
        return {"color": 0, "waiting": 0}  # colours count from 1

    def compute(self, messages):
        me = self.value
        if self.superstep == 0:
            self.send_to_neighbors(self.out_degree)
            return
        self.vote_to_halt()
        if me.color:
            return
        if self.superstep == 1:
            own = self.out_degree, self.id
            me.waiting = sum((degree, edge.target) > own for edge, degree in self.edge_messages)
        else:
            for edge, color in self.edge_messages:
                edge.value = color
                me.waiting -= 1
        if me.waiting == 0:
            taken = {edge.value for edge in self.edges}
            me.color = next(c for c in range(1, self.out_degree + 2) if c not in taken)
            self.send_to_neighbors(me.color)
