"""Pictures of a graph: all ranks choose what is drawn, and rank 0 lays it out and draws it."""
