"""The vertex updates of the rankings."""

from libc.math cimport fabs

include "common.pxi"


def absorb(
    const double[::1] gains,
    const local_t[::1] vertices,
    const double[::1] shares,
    double damping,
    double[::1] scores,
    double[::1] outbox,
):
    """Add each vertex's gain to its score, and set what it passes on along each edge.

    `vertices` is None for all. Returns the total gain, and how many vertices pass something on.
    """
    cdef bint listed = vertices is not None
    cdef Py_ssize_t i, vertex, senders = 0, n = vertices.shape[0] if listed else scores.shape[0]
    cdef double total = 0, passed
    with nogil:
        for i in range(n):
            vertex = vertices[i] if listed else i
            total += gains[vertex]
            scores[vertex] += gains[vertex]
            passed = damping * gains[vertex] * shares[vertex]
            outbox[vertex] = passed
            senders += passed > 0
    return total, senders


def renew(
    const double[::1] sums,
    const double[::1] jumps,
    double base,
    double damping,
    const double[::1] shares,
    double[::1] scores,
    double[::1] outbox,
):
    """Set each score to damping * sum + base * jump, and what it passes on along each edge.

    `jumps` is None for 1. Returns the total change, and the total score of vertices with no share.
    """
    cdef bint is_even = jumps is None
    cdef Py_ssize_t vertex
    cdef double change = 0, sunk = 0, score
    with nogil:
        for vertex in range(scores.shape[0]):
            score = damping * sums[vertex] + (base if is_even else base * jumps[vertex])
            change += fabs(score - scores[vertex])
            sunk += score * (shares[vertex] == 0)
            scores[vertex], outbox[vertex] = score, score * shares[vertex]
    return change, sunk
