"""Boruvka's minimum spanning forest, with phases and requests (Yan et al., Pregel+, 2015).

In each round every tree hooks on to another by its lightest edge. A root that has hooked keeps that
edge as `low`, `high` and `weight`. Those that never do, one a component, keep `low == high`.

bsp run examples/vertex/boruvka.py:Boruvka GRAPH
"""

import math

import bsp

OFFER = {"weight": float, "low": bsp.Id, "high": bsp.Id, "root": bsp.Id}
NEXT = {"offer": "hook", "hook": "untie", "untie": "jump", "jump": "follow", "follow": "ask"}


def lighter(first, second):
    return first  # a combiner is given the smaller record first


class Boruvka(bsp.Vertex):
    value_type = {"root": bsp.Id, "low": bsp.Id, "high": bsp.Id, "weight": float, "inside": bool}
    aggregators = {"busy": "any", "total": bsp.Aggregator("sum", persistent=True)}
    simple_undirected = True

    def master(self):
        if self.superstep == 0 or (self.phase == "jump" and self.aggregated("busy")):
            return
        if self.phase == "offer" and not self.aggregated("busy"):
            self.stop()
        self.set_phase(NEXT.get(self.phase, "offer"))
        if self.phase == "follow":
            self.wake_all()

    @bsp.phase(message_type=OFFER, combiner=lighter)
    def offer(self, messages):
        """Tell the root of this vertex's lightest edge to another tree."""
        me = self.value
        me.inside, weight, far, other = True, math.inf, self.id, self.id
        for edge in self.edges:
            if edge.weight < weight or me.inside:
                root = self.response(edge.target).root if self.superstep else edge.target
                if root != me.root:
                    me.inside, weight, far, other = False, edge.weight, edge.target, root
        if not me.inside:
            self.send(me.root, (weight, min(self.id, far), max(self.id, far), other))
            self.aggregate("busy", True)
        self.vote_to_halt()

    @bsp.phase
    def hook(self, messages):
        best = messages[0]
        self.value = best.root, best.low, best.high, best.weight, self.value.inside
        self.request(best.root)

    @bsp.phase
    def untie(self, messages):
        """Two trees may have chosen each other. Then the smaller root stays one."""
        me = self.value
        if self.response(me.root).root == self.id and self.id < me.root:
            self.value = self.id, self.id, self.id, 0.0, me.inside
        self.aggregate("total", me.weight)
        self.request(me.root)

    @bsp.phase
    def jump(self, messages):
        """Halve the way from each former root to the new one."""
        me = self.value
        if (above := self.response(me.root).root) == me.root:
            self.vote_to_halt()
        else:
            me.root = above
            self.request(above)
            self.aggregate("busy", True)

    @bsp.phase
    def follow(self, messages):
        self.request(self.value.root)

    @bsp.phase
    def ask(self, messages):
        me = self.value
        me.root = self.response(me.root).root
        if me.inside:
            self.vote_to_halt()
        else:
            for neighbor in self.neighbors:
                self.request(neighbor)
