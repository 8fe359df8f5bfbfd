"""Telling isomorphic graphs, and mining frequent subgraphs."""
