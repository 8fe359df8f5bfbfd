"""Label propagation as Graphalytics defines it. It has no combiner: a vertex sees every label.

bsp run examples/vertex/labels.py:Labels GRAPH --param rounds=5
"""

import bsp


class Labels(bsp.Vertex):
    value_type = bsp.Id
    message_type = bsp.Id
    rounds = 10

    def compute(self, messages):
        if messages:
            self.value = commonest(messages)
        if self.superstep < self.rounds:
            # On an undirected graph each neighbour then votes twice, which changes nothing.
            self.send_to_neighbors(self.value)
            self.send_to_in_neighbors(self.value)
        else:
            self.vote_to_halt()


def commonest(labels):
    """The smallest of the commonest."""
    ordered = sorted(labels)
    best, most, count = ordered[0], 0, 0
    for place, label in enumerate(ordered):
        count = count + 1 if label == ordered[place - 1] else 1
        if count > most:
            best, most = label, count
    return best
