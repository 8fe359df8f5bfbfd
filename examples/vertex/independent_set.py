"""A random maximal independent set, after Luby: the lowest draw in a neighbourhood joins.

bsp run examples/vertex/independent_set.py:IndependentSet GRAPH --seed 7
"""

import numpy as np

import bsp

JOINED = -1.0  # lower than any draw


class IndependentSet(bsp.Vertex):
    value_type = {"chosen": bool, "settled": bool, "draw": np.float64}
    message_type = np.float64
    combiner = "min"
    simple_undirected = True

    def compute(self, messages):
        me, lowest = self.value, min(messages, default=np.inf)
        if me.settled or lowest == JOINED:
            me.settled = True
            self.vote_to_halt()
        elif self.superstep % 2 == 0:
            me.draw = self.random()
            self.send_to_neighbors(me.draw)
        elif me.draw < lowest:
            me.chosen = me.settled = True
            self.send_to_neighbors(JOINED)
