"""The vertex update of a ranking that is summed as a series."""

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
