"""What a round of PageRank or TunkRank does at each vertex, in one pass over a block of them."""

from libc.math cimport fabs

include "common.pxi"


def surf(
    const double[::1] sums,
    double[::1] outbox,
    const double[::1] shares,
    double[::1] scores,
    const double[::1] jumps=None,
    *,
    double base,
    double damping,
):
    """Set each score to its sum and `base` times any jump, and the outbox to what it passes on.

    Return by how much the scores changed in total, and the total of those without a share.
    """
    cdef Py_ssize_t i
    cdef bint is_even = jumps is None
    cdef double score, change = 0, sunk = 0
    with nogil:
        for i in range(sums.shape[0]):
            score = sums[i] + (base if is_even else jumps[i] * base)
            change += fabs(scores[i] - score)
            sunk += score * (shares[i] == 0)
            scores[i], outbox[i] = score, score * (shares[i] * damping)
    return change, sunk


def gain(
    const double[::1] gains,
    double[::1] outbox,
    const double[::1] shares,
    double[::1] scores,
    *,
    double p,
    bint keeps,
):
    """Add the gains to the scores, and put what they pass on in the outbox, which `keeps` what it
    had or not. Return the total gain, and how many have something to send."""
    cdef Py_ssize_t i, senders = 0
    cdef double passed, change = 0
    with nogil:
        for i in range(gains.shape[0]):
            passed = gains[i] * p * shares[i] + (outbox[i] if keeps else 0)
            change += gains[i]
            scores[i] += gains[i]
            outbox[i] = passed
            senders += passed > 0
    return change, senders
