"""Running a typed `Vertex` class as machine code. Only this package imports Numba."""
