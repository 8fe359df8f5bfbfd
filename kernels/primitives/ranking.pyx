"""What a round of PageRank or TunkRank does at each vertex, in one pass over a block of them.

Each total is kept in LANES parts, so that the compiler may use vector instructions, and the order
of the additions is still fixed.
"""

from libc.math cimport fabs

include "common.pxi"

cdef enum:
    LANES = 64


cdef tuple totals(const double *first, const double *second):
    cdef double a = 0, b = 0
    cdef Py_ssize_t lane
    for lane in range(LANES):
        a, b = a + first[lane], b + second[lane]
    return a, b


cdef inline void stream_lanes(const double *first) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(0, LANES, 8):
        stream(first + lane)


def surf(
    const double[::1] sums,
    double[::1] outbox,
    const double[::1] shares,
    double[::1] scores,
    const double[::1] jumps,
    double[::1] previous,
    *,
    double base,
    double damping,
    double omega,
):
    """A vertex's new score is its sum, and `base` times any jump. Given the `previous` scores, it
    is `omega` times as far from those. The outbox gets what the vertex passes on.

    Return the total change but for `omega`, and the total score of those without a share.
    """
    cdef double[LANES] change, sunk, new
    cdef Py_ssize_t i, at = 0, size
    cdef bint is_even = jumps is None, is_plain = previous is None
    with nogil:
        for i in range(LANES):
            change[i] = sunk[i] = 0
        while at < sums.shape[0]:
            size = min(sums.shape[0] - at, LANES)
            stream_lanes(&scores[at])
            stream_lanes(&shares[at])
            stream_lanes(&outbox[at])
            if not is_plain:
                stream_lanes(&previous[at])
            for i in range(size):
                new[i] = sums[at + i] + (base if is_even else jumps[at + i] * base)
                change[i] += fabs(scores[at + i] - new[i])
            for i in range(0 if is_plain else size):
                new[i] = previous[at + i] + omega * (new[i] - previous[at + i])
                previous[at + i] = scores[at + i]
            for i in range(size):
                sunk[i] += new[i] if shares[at + i] == 0 else 0
                outbox[at + i], scores[at + i] = new[i] * (shares[at + i] * damping), new[i]
            at += size
    return totals(change, sunk)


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
    cdef double[LANES] change, senders, passed
    cdef Py_ssize_t i, at = 0, size
    with nogil:
        for i in range(LANES):
            change[i] = senders[i] = 0
        while at < gains.shape[0]:
            size = min(gains.shape[0] - at, LANES)
            stream_lanes(&scores[at])
            stream_lanes(&shares[at])
            stream_lanes(&outbox[at])
            for i in range(size):
                passed[i] = gains[at + i] * p * shares[at + i] + (outbox[at + i] if keeps else 0)
                change[i] += gains[at + i]
                scores[at + i] += gains[at + i]
            for i in range(size):
                outbox[at + i] = passed[i]
                senders[i] += 1.0 if passed[i] != 0 else 0.0
            at += size
    return totals(change, senders)
