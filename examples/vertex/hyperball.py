"""HyperBall (Boldi and Vigna, 2013): estimates of how many vertices reach each one, and how soon.

A vertex holds a HyperLogLog counter of those within so many hops. `harmonic` is its centrality.

bsp run examples/vertex/hyperball.py:HyperBall GRAPH
"""

import math

import numpy as np

import bsp

BITS = 6
REGISTERS = 1 << BITS
POWERS = 0.5 ** np.arange(64)


class HyperBall(bsp.Vertex):
    value_type = {"counter": (np.uint8, REGISTERS), "size": float, "harmonic": float}
    message_type = (np.uint8, REGISTERS)
    combiner = "max"
    aggregators = {"pairs": bsp.Aggregator("sum", persistent=True)}

    def compute(self, messages):
        me = self.value
        self.vote_to_halt()
        if self.superstep == 0:
            bits = bsp.hash64(self.id, self.seed)
            me.counter[bits % REGISTERS] = 64 - BITS - (bits >> BITS).bit_length()
        else:
            merged = np.maximum(me.counter, messages[0])
            if np.array_equal(merged, me.counter):
                return
            me.counter = merged
        size = estimate(me.counter)
        if self.superstep:
            me.harmonic += (size - me.size) / self.superstep
        self.aggregate("pairs", size - me.size)
        me.size = size
        self.send_to_neighbors(me.counter)


def estimate(counter):
    size = 0.709 * REGISTERS**2 / sum(POWERS[register] for register in counter)
    empty = np.count_nonzero(counter == 0)
    return REGISTERS * math.log(REGISTERS / empty) if empty and size <= 2.5 * REGISTERS else size
