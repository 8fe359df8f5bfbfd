"""What bsp calls the things that NetworkX, igraph and others call by other names."""

import difflib
from collections.abc import Iterable

import bsp.words as words

ALGORITHMS = {
    "bellman_ford": "dijkstra sssp shortest_paths shortest_path_length dijkstra_path_length "
    "single_source_dijkstra single_source_dijkstra_path_length multi_source_dijkstra "
    "single_source_bellman_ford delta_stepping",
    "betweenness": "betweenness_centrality bc",
    "bfs": "breadth_first_search bfs_tree bfs_edges bfs_layers bfs_predecessors descendants "
    "single_source_shortest_path_length",
    "bridges": "has_bridges cut_edges",
    "cdlp": "",
    "closeness": "closeness_centrality",
    "clustering": "lcc clustering_coefficient average_clustering",
    "coloring": "colouring greedy_color graph_greedy_color vertex_coloring_greedy",
    "components": "wcc cc connected_components weakly_connected_components "
    "number_connected_components is_connected",
    "degrees": "degree in_degree out_degree degree_centrality",
    "eccentricity": "diameter radius wiener_index average_shortest_path_length",
    "edge_betweenness": "edge_betweenness_centrality",
    "eigenvector": "eigenvector_centrality eigenvector_centrality_numpy",
    "fastrp": "fast_rp embedding embeddings random_projection",
    "harmonic": "harmonic_centrality",
    "hits": "hub_score authority_score",
    "k_core": "kcore core_number coreness",
    "katz": "katz_centrality katz_centrality_numpy",
    "label_propagation": "lpa label_propagation_communities asyn_lpa_communities",
    "landmarks": "",
    "leiden": "leiden_communities leiden_partitions community_leiden",
    "louvain": "louvain_communities community communities best_partition community_multilevel "
    "greedy_modularity_communities",
    "modularity": "",
    "pagerank": "pr page_rank personalized_pagerank",
    "projection": "projected_graph weighted_projected_graph bipartite_projection project",
    "similarity": "jaccard jaccard_coefficient adamic_adar adamic_adar_index common_neighbors "
    "resource_allocation_index node_similarity link_prediction",
    "spanning_forest": "mst minimum_spanning_tree maximum_spanning_tree spanning_tree kruskal "
    "minimum_spanning_edges minimum_spanning_forest",
    "strong_components": "scc strongly_connected_components",
    "topological_order": "toposort topological_sort topological_sorting topological_generations "
    "is_dag is_directed_acyclic_graph",
    "triangles": "tc triangle_count",
    "tunkrank": "",
    "walks": "random_walk random_walks generate_random_paths node2vec deepwalk",
}
# The algorithms whose result is no table with a row for each vertex.
NOT_BY_VERTEX = {
    "bridges",
    "edge_betweenness",
    "modularity",
    "projection",
    "similarity",
    "spanning_forest",
    "walks",
}
CALLS = {
    "bsp.from_edges(table)": "from_edgelist from_pandas from_pandas_edgelist from_polars digraph "
    "multigraph multidigraph",
    "bsp.from_numpy(matrix)": "from_numpy_array",
    "bsp.from_scipy(matrix)": "from_scipy_sparse_array",
    "bsp.read(path)": "load read_csv read_parquet read_edgelist read_weighted_edgelist "
    "read_adjlist read_gml read_graphml read_gexf read_pajek",
    "graph.add_edges(rows)": "add_edge add_edges_from add_weighted_edges_from",
    "graph.add_vertices(ids)": "add_node add_nodes_from add_vertex",
    "graph.as_undirected()": "to_undirected",
    "graph.combine(other)": "compose union",
    "graph.directed": "is_directed",
    "graph.distance_matrix(ids)": "distances all_pairs_shortest_path_length floyd_warshall "
    "all_pairs_dijkstra_path_length",
    "graph.drop_isolated()": "isolates remove_isolates",
    "graph.drop_loops()": "selfloop_edges",
    "graph.ego(id)": "ego_graph ego_network",
    "graph.join(name=table)": "set_node_attributes",
    "graph.largest_component()": "giant giant_component largest_connected_component",
    "graph.neighbors(id)": "neighbours successors adj has_edge",
    "graph.neighbors(id, 'in')": "predecessors",
    "graph.num_edges": "number_of_edges size ecount",
    "graph.num_vertices": "number_of_nodes num_nodes order vcount",
    "graph.plot()": "draw draw_networkx spring_layout",
    "graph.remove_edges(rows)": "remove_edge remove_edges_from",
    "graph.remove_vertices(ids)": "remove_node remove_nodes_from",
    "graph.sample_neighbors(seeds, fanouts)": "neighbor_loader neighbor_sample",
    "graph.shortest_path(a, b)": "dijkstra_path bellman_ford_path astar_path has_path route",
    "graph.subgraph(vertices=..., edges=...)": "induced_subgraph edge_subgraph",
    "graph.summarize(by)": "quotient_graph",
    "graph.to_numpy()": "to_numpy_array",
    "graph.to_scipy()": "adjacency_matrix to_scipy_sparse_array",
    "graph.vertices": "nodes get_node_attributes has_node",
    "graph.edges": "get_edge_attributes to_pandas_edgelist",
    "graph.write(path)": "save write_edgelist write_graphml write_gexf",
}
TABLE_CALLS = {
    "result.to_dict()": "items keys values get",
    "table.aggregate(..., by=...)": "group_by groupby agg describe value_counts mean median sum",
    "table.gather()": "collect to_polars to_frame",
    "table.sort(column)": "sort_values sort_by",
    "table.top(count, column)": "nlargest top_k",
    "table.join(other)": "merge",
    "table.unique()": "distinct drop_duplicates",
    "table.write(path)": "to_csv write_csv to_parquet write_parquet",
}
# Of those calls, the ones that the command has too.
COMMANDS = {
    "graph.distance_matrix(ids)": "bsp run landmarks --source A --source B",
    "graph.drop_isolated()": "--drop-isolated, with any command",
    "graph.largest_component()": "--largest-component, with any command",
    "graph.plot()": "bsp plot",
    "graph.shortest_path(a, b)": "bsp run bellman-ford --source A --target B",
}
PARAMETERS = {
    "damping": "alpha damping_factor",
    "max_iterations": "max_iter maxiter",
    "samples": "k",
    "seed": "random_state",
    "source": "sources start root",
    "tolerance": "tol",
}
# Keywords of the calls that are no algorithms.
KEYWORDS = {
    "color": "node_color colour",
    "descending": "ascending reverse",
    "directed": "create_using",
    "hops": "radius",
    "label": "labels with_labels",
    "position": "pos",
    "separator": "delimiter sep",
    "size": "node_size",
}
NEAR = 0.85  # how alike a misspelt name must be; "closeness" is not "coreness"


def meant(name: str, others: dict[str, str]) -> str | None:
    """The key that has this name, or nearly this name, among its other names or in itself."""
    keys = {key.partition("(")[0].rpartition(".")[2]: key for key in reversed(others)}
    keys |= {other: key for key, names in others.items() for other in names.split()}
    close = difflib.get_close_matches(name.lower().replace("-", "_"), keys, 1, NEAR)
    return keys[close[0]] if close else None


def call_for(name: str) -> str | None:
    """What to write in place of an unknown algorithm, function or method of a graph."""
    found = meant(name, ALGORITHMS | CALLS)
    if found not in ALGORITHMS:
        return COMMANDS.get(found or "") if words.in_command else found
    if words.in_command:
        return f"bsp run {found.replace('_', '-')}"
    return f"bsp.algorithms.{found}(graph)"


def no_keyword(call: str, name: str, known: list[str]) -> str:
    """What to say of a keyword that a call lacks."""
    instead = meant(name, {x: KEYWORDS.get(x, "") for x in known})
    advice = f"Use {instead}=" if instead else f"It takes: {', '.join(known) or 'none'}"
    return f"{call}() has no parameter {name!r}. {advice}"


def missing(owner: str, name: str, known: Iterable[str], instead: str | None) -> AttributeError:
    """The error for an attribute that `owner` lacks."""
    message = f"{owner} has no attribute {name!r}"
    if name.startswith("_"):
        return AttributeError(message)
    if instead:
        message += f". Use {instead}"
    elif close := difflib.get_close_matches(name, [x for x in known if x[0] != "_"], 1):
        message += f". Did you mean {close[0]!r}?"
    return AttributeError(message, obj=owner)  # with an `obj`, Python adds no guess of its own
