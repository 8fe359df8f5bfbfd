"""Boruvka's minimum spanning forest, with phases and requests (Yan et al., Pregel+, 2015).

In each round every tree hooks on to another by its lightest edge. A root that has hooked keeps that
edge as `low`, `high` and `weight`. Those that never do, one a component, keep `low == high`.

bsp run examples/vertex/boruvka.py:Boruvka GRAPH
"""

import bsp

EDGE = {"weight": float, "low": bsp.Id, "high": bsp.Id}
NEXT = {"offer": "hook", "hook": "untie", "untie": "jump", "jump": "follow", "follow": "ask"}


def lighter(first, second):
    return first  # a combiner is given the smaller record first


class Boruvka(bsp.Vertex):
    # A vertex's lightest edge out of its tree has some `length`, and ends at `far` in tree `other`.
    value_type = {"root": bsp.Id, "other": bsp.Id, "far": bsp.Id, "length": float} | EDGE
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

    @bsp.phase(message_type=EDGE | {"other": bsp.Id}, combiner=lighter)
    def offer(self, messages):
        """Tell the root of this vertex's lightest edge to another tree."""
        me = self.value
        if me.other == me.root:
            for edge in self.edges:
                root = self.response(edge.target).root if self.superstep else edge.target
                if root != me.root and (me.other == me.root or edge.weight < me.length):
                    me.other, me.far, me.length = root, edge.target, edge.weight
        if me.other != me.root:
            self.send(me.root, (me.length, min(self.id, me.far), max(self.id, me.far), me.other))
            self.aggregate("busy", True)
        else:
            me.far = self.id  # for good
        self.vote_to_halt()

    @bsp.phase
    def hook(self, messages):
        me, best = self.value, messages[0]
        me.root, me.weight, me.low, me.high = best.other, best.weight, best.low, best.high
        self.request(me.root)

    @bsp.phase
    def untie(self, messages):
        """Two trees may have chosen each other. Then the smaller root stays one."""
        me = self.value
        if self.response(me.root).root == self.id and self.id < me.root:
            me.root, me.weight, me.low, me.high = self.id, 0.0, self.id, self.id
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
        self.request(self.value.other)

    @bsp.phase
    def ask(self, messages):
        """Look for another edge only if the lightest one now lies within the tree."""
        me = self.value
        me.root, me.other = self.response(me.root).root, self.response(me.other).root
        if me.far == self.id:
            self.vote_to_halt()
        elif me.other == me.root:
            for neighbor in self.neighbors:
                self.request(neighbor)
