"""The built-in algorithms. Each is collective, takes a graph, and returns a `bsp.Result`."""

from bsp.algorithms.bellman_ford import bellman_ford
from bsp.algorithms.cdlp import cdlp
from bsp.algorithms.label_propagation import label_propagation
from bsp.algorithms.tunkrank import tunkrank

__all__ = ["bellman_ford", "cdlp", "label_propagation", "tunkrank"]
