"""Graph cubes: a summary graph for each choice of dimensions."""
