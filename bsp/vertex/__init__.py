"""`bsp.Vertex`: an adapter from an author's class to the loop that the built-ins use."""
