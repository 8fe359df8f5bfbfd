"""Hubs and authorities (Kleinberg, 1999). Each of the two scores has the Euclidean length 1.

bsp run examples/vertex/hits.py:Hits GRAPH --param rounds=20
"""

import math

import bsp


class Hits(bsp.Vertex):
    value_type = {"hub": float, "authority": float}
    message_type = float
    combiner = "sum"
    aggregators = {"squares": "sum"}
    rounds = 20

    def master(self):
        if self.superstep > 2 * self.rounds:
            self.set_phase(self.finish)
        elif self.superstep:
            self.set_phase(self.authorities if self.superstep % 2 else self.hubs)

    @property
    def norm(self):
        """That of the scores which the last phase gave."""
        return math.sqrt(self.aggregated("squares")) or 1.0

    @bsp.phase
    def hubs(self, messages):
        me = self.value
        me.authority /= self.norm
        me.hub = sum(messages) / self.norm if self.superstep else 1.0
        self.aggregate("squares", me.hub**2)
        if self.superstep < 2 * self.rounds:
            self.send_to_neighbors(me.hub)

    @bsp.phase
    def authorities(self, messages):
        me = self.value
        me.authority = sum(messages) / self.norm
        self.aggregate("squares", me.authority**2)
        self.send_to_in_neighbors(me.authority)

    @bsp.phase
    def finish(self, messages):
        self.value.hub /= self.norm
        self.vote_to_halt()
