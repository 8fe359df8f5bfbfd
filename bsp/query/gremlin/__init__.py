"""Gremlin, as `gremlinpython` sends it, translated into the plan."""
