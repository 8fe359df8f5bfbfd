"""Filter, find communities, rank within them, summarize by community, and write.

    bsp launch -n 2 examples/communities.py out/ [EDGES]

Without a file of weighted edges, it generates a social network.
"""

import sys
from pathlib import Path

from polars import col

import bsp
from bsp.algorithms import louvain, pagerank

out, files = Path(sys.argv[1]), sys.argv[2:]
graph = bsp.read(files, directed=False) if files else bsp.generate("social", 14).project([])

ties = graph.lazy().drop_loops().subgraph(edges="weight > avg(weight) / 4")
ties = ties.join(ties.degrees()).subgraph("degree > 1")
ties = ties.join(community=louvain(ties, weight="weight"))
inner = ties.subgraph(edges="source.community = target.community")
ranked = ties.join(pagerank(inner, weight="weight")).map_vertices(
    place=col("score").round_sig_figs(9).rank("ordinal", descending=True).over("community")
)
summary = ranked.summarize("community", vertex_agg="mean:degree", edge_agg="sum:weight")

summary.explain()
summary.write(out / "summary")
summary.write(out / "summary.graphml")
ranked.vertices.filter("place <= 3").sort("community", "place").write(out / "leaders.csv")
print(summary.vertices.top(5, "count"))
