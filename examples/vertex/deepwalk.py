"""A random walk from each vertex, as DeepWalk takes them (Perozzi et al., 2014).

A walk travels as a list of ids, and goes home when it is long enough or meets a dead end.

bsp run examples/vertex/deepwalk.py:DeepWalk GRAPH --param length=20
"""

import bsp


class DeepWalk(bsp.Vertex):
    value_type = list[bsp.Id]
    message_type = {"has_ended": bool, "path": list[bsp.Id]}
    length = 20

    def compute(self, messages):
        if self.superstep == 0:
            self.pass_on([self.id])
        for message in messages:
            if message.has_ended:
                self.value = message.path
            else:
                self.pass_on([*message.path, self.id])
        self.vote_to_halt()

    def pass_on(self, path):
        if len(path) >= self.length or not self.out_degree:
            self.send(path[0], (True, path))
        else:
            self.send(self.neighbors[int(self.random() * self.out_degree)], (False, path))
