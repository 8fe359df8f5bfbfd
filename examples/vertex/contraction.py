"""Boruvka's minimum spanning forest by contracting the graph (Salihoglu and Widom, 2014).

Each round merges every tree into its root, which takes over the tree's lightest edges to the other
roots. The result is as for boruvka.py, which changes no graph and is much faster.

bsp run examples/vertex/contraction.py:Contraction GRAPH
"""

import bsp

ENDS = {"low": bsp.Id, "high": bsp.Id}
NEXT = {"pick": "untie", "untie": "jump", "jump": "ask", "ask": "hand_over", "hand_over": "merge"}


class Contraction(bsp.Vertex):
    value_type = {"root": bsp.Id, "weight": float} | ENDS
    edge_value_type = ENDS  # of the edge in the first graph that it stands for
    aggregators = {"busy": "any", "total": bsp.Aggregator("sum", persistent=True)}
    simple_undirected = True

    def master(self):
        if self.superstep and not (self.phase == "jump" and self.aggregated("busy")):
            self.set_phase(NEXT.get(self.phase, "pick"))

    @bsp.phase
    def pick(self, messages):
        if self.superstep == 0:
            for edge in self.edges:
                edge.value = min(self.id, edge.target), max(self.id, edge.target)
        if not self.edges:
            self.vote_to_halt()
            return
        best = min(self.edges, key=lambda e: (e.weight, e.value.low, e.value.high))
        self.value = best.target, best.weight, best.value.low, best.value.high
        self.request(best.target)

    @bsp.phase
    def untie(self, messages):
        """Two vertices may have picked each other. Then the smaller one is the root."""
        if self.response(self.value.root).root == self.id and self.id < self.value.root:
            self.value = self.id, 0.0, self.id, self.id
        self.aggregate("total", self.value.weight)
        self.request(self.value.root)

    @bsp.phase
    def jump(self, messages):
        above = self.response(self.value.root).root
        self.aggregate("busy", above != self.value.root)
        self.value.root = above
        self.request(above)

    @bsp.phase
    def ask(self, messages):
        for neighbor in self.neighbors:
            self.request(neighbor)

    @bsp.phase(message_type={"other": bsp.Id, "weight": float} | ENDS)
    def hand_over(self, messages):
        """Of the two roots that an edge will join, the smaller one hears of it."""
        root = self.value.root
        for edge in self.edges:
            if (other := self.response(edge.target).root) > root:
                self.send(root, (other, edge.weight, edge.value.low, edge.value.high))
            if self.id < edge.target:
                self.remove_edge(self.id, edge.target)
        if root != self.id:
            self.vote_to_halt()

    @bsp.phase
    def merge(self, messages):
        lightest = {}
        for other, weight, low, high in messages:
            edge = weight, low, high
            lightest[other] = min(lightest.get(other, edge), edge)
        for other, (weight, low, high) in lightest.items():
            self.add_edge(self.id, other, weight, (low, high))
