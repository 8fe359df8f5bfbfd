"""Label propagation as Graphalytics defines it. It has no combiner: a vertex sees every label.

bsp run examples/vertex/labels.py:Labels GRAPH --param rounds=5
"""

from collections import Counter

import bsp


class Labels(bsp.Vertex):
    value_type = bsp.Id
    message_type = bsp.Id
    rounds = 10
    both_ways = True  # on an undirected graph, False gives the same with half the mail

    def compute(self, messages):
        if messages:
            votes = Counter(messages)
            self.value = min(votes, key=lambda label: (-votes[label], label))
        if self.superstep < self.rounds:
            self.send_to_neighbors(self.value)
            if self.both_ways:
                self.send_to_in_neighbors(self.value)
        else:
            self.vote_to_halt()
