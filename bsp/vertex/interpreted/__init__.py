"""Running a `Vertex` class as plain Python."""
