"""Tables that are spread over the ranks, and expressions on them. Nothing here knows of graphs."""
