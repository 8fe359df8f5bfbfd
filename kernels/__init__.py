"""Cython loops over plain arrays. They know nothing of MPI, files or graphs.

Kernels trust their callers for lengths and index ranges. Build with BSP_BOUNDSCHECK=1 to check.
"""
