"""The language of `graph.match`, which has the syntax of Cypher: from its text to a plan."""
