"""Matching patterns, telling isomorphic graphs, and mining frequent subgraphs."""
