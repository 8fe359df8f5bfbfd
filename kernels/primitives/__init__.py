"""The loops under the engine's primitives, and those that build and move adjacency."""
