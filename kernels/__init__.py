"""Cython loops over plain arrays. They know nothing of files or graphs, and link to no MPI.

Kernels trust their callers for lengths and index ranges. Build with BSP_BOUNDSCHECK=1 to check.
"""
