"""Alternating least squares for ratings (Zhou et al., 2008), on an undirected graph.

An edge's weight is a user's rating of an item. The two sides take turns to fit their factors, so
that the product of two comes near the rating. `error` is the last fit's sum of squared errors.

bsp run examples/vertex/least_squares.py:LeastSquares RATINGS --vertices KINDS --undirected
"""

import numpy as np

import bsp

FACTORS = 10


class LeastSquares(bsp.Vertex):
    value_type = message_type = (float, FACTORS)
    vertex_properties = ["is_user"]
    aggregators = {"error": "sum"}
    penalty = 0.05
    rounds = 10

    def initial_value(self):
        return np.array([self.random() for _ in range(FACTORS)])

    def compute(self, messages):
        if rated := self.edge_messages:
            others = np.array([factors for _, factors in rated])
            ratings = np.array([edge.weight for edge, _ in rated])
            square = others.T @ others + self.penalty * len(rated) * np.eye(FACTORS)
            self.value = np.linalg.solve(square, others.T @ ratings)
            self.aggregate("error", np.sum((others @ self.value - ratings) ** 2))
        has_turn = bool(self.is_user) == (self.superstep % 2 == 1)
        if has_turn and self.superstep < self.rounds:
            self.send_to_neighbors(self.value)
        self.vote_to_halt()
