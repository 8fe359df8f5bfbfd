"""The built-in algorithms. Each is collective, takes a graph, and returns a `bsp.Result`.

All take `checkpoint` and `checkpoint_every` too.
"""

from typing import TYPE_CHECKING

from bsp import names
from bsp.algorithms.bellman_ford import bellman_ford
from bsp.algorithms.betweenness import betweenness
from bsp.algorithms.bfs import bfs
from bsp.algorithms.bridges import bridges
from bsp.algorithms.cdlp import cdlp
from bsp.algorithms.closeness import closeness
from bsp.algorithms.clustering import clustering
from bsp.algorithms.coloring import coloring
from bsp.algorithms.components import components
from bsp.algorithms.degrees import degrees
from bsp.algorithms.eccentricity import eccentricity
from bsp.algorithms.edge_betweenness import edge_betweenness
from bsp.algorithms.eigenvector import eigenvector
from bsp.algorithms.fastrp import fastrp
from bsp.algorithms.harmonic import harmonic
from bsp.algorithms.hits import hits
from bsp.algorithms.k_core import k_core
from bsp.algorithms.katz import katz
from bsp.algorithms.label_propagation import label_propagation
from bsp.algorithms.landmarks import landmarks
from bsp.algorithms.leiden import leiden
from bsp.algorithms.louvain import louvain
from bsp.algorithms.modularity import modularity
from bsp.algorithms.pagerank import pagerank
from bsp.algorithms.projection import projection
from bsp.algorithms.similarity import similarity
from bsp.algorithms.spanning_forest import spanning_forest
from bsp.algorithms.strong_components import strong_components
from bsp.algorithms.topological_order import topological_order
from bsp.algorithms.triangles import triangles
from bsp.algorithms.tunkrank import tunkrank
from bsp.algorithms.walks import walks

__all__ = [
    "bellman_ford",
    "betweenness",
    "bfs",
    "bridges",
    "cdlp",
    "closeness",
    "clustering",
    "coloring",
    "components",
    "degrees",
    "eccentricity",
    "edge_betweenness",
    "eigenvector",
    "fastrp",
    "harmonic",
    "hits",
    "k_core",
    "katz",
    "label_propagation",
    "landmarks",
    "leiden",
    "louvain",
    "modularity",
    "pagerank",
    "projection",
    "similarity",
    "spanning_forest",
    "strong_components",
    "topological_order",
    "triangles",
    "tunkrank",
    "walks",
]

if not TYPE_CHECKING:  # or a checker would pass any name

    def __getattr__(name):
        raise names.missing("module 'bsp.algorithms'", name, __all__, names.call_for(name))
