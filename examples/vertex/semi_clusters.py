"""The Pregel paper's semi-clustering: each vertex's best small groups, which may overlap.

It declares no types, so it is interpreted, and its values and messages are lists of tuples.

bsp run examples/vertex/semi_clusters.py:SemiClusters GRAPH --param most_members=5
"""

from typing import NamedTuple

import bsp


class Cluster(NamedTuple):
    members: tuple
    inside: float  # the weight of the edges among the members
    boundary: float  # the weight of those that leave


class SemiClusters(bsp.Vertex):
    simple_undirected = True
    most_members = 4
    most_clusters = 3
    boundary_factor = 0.1
    rounds = 8

    def compute(self, messages):
        received = {cluster for clusters in messages for cluster in clusters}
        if self.superstep == 0:
            received = {Cluster((), 0.0, 0.0)}
        grown = {self.joined(cluster) for cluster in received if self.can_join(cluster)}
        mine = [c for c in received | grown | set(self.value or ()) if self.id in c.members]
        before, self.value = self.value, self.best(mine)
        if self.value != before and self.superstep < self.rounds:
            self.send_to_neighbors(self.best(c for c in received | grown if c.members))
        self.vote_to_halt()

    def can_join(self, cluster):
        return self.id not in cluster.members and len(cluster.members) < self.most_members

    def joined(self, cluster):
        inward = sum(edge.weight for edge in self.edges if edge.target in cluster.members)
        outward = sum(edge.weight for edge in self.edges) - inward
        members = tuple(sorted([*cluster.members, self.id]))
        return Cluster(members, cluster.inside + inward, cluster.boundary - inward + outward)

    def score(self, cluster):
        pairs = len(cluster.members) * (len(cluster.members) - 1) / 2
        return (cluster.inside - self.boundary_factor * cluster.boundary) / pairs if pairs else 0

    def best(self, clusters):
        return sorted(clusters, key=lambda c: (-self.score(c), c))[: self.most_clusters]
