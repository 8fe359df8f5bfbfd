"""The Pregel paper's randomized maximal matching, for edges that run from left to right.

In cycles of four supersteps, left vertices ask, right ones grant one request, left ones accept one
grant, and right ones note that. A vertex without a partner has its own id.

bsp run examples/vertex/matching.py:Matching GRAPH
"""

import bsp

ASK, GRANT, ACCEPT, NOTE = range(4)


class Matching(bsp.Vertex):
    value_type = bsp.Id
    message_type = bsp.Id
    aggregators = {"granted": "any"}

    def master(self):
        if self.superstep % 4 == ACCEPT and not self.aggregated("granted"):
            self.stop()

    def compute(self, messages):
        phase = self.superstep % 4
        if self.value != self.id:
            self.vote_to_halt()
        elif phase == ASK:
            self.send_to_neighbors(self.id)
        elif messages:
            # Sorted, since the order of messages depends on the number of ranks.
            chosen = sorted(messages)[int(self.random() * len(messages))]
            if phase == GRANT:
                self.aggregate("granted", True)
            else:
                self.value = chosen
            if phase != NOTE:
                self.send(chosen, self.id)
