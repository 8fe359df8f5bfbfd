# The measures of similarity, and the best matches of a row.

from libc.math cimport sqrt
from libc.stdlib cimport realloc

cdef enum:  # in the order of MEASURES
    JACCARD, OVERLAP, COSINE, COMMON, ADAMIC_ADAR, RESOURCE_ALLOCATION

MEASURES = ("jaccard", "overlap", "cosine", "common", "adamic-adar", "resource-allocation")

cdef double SLACK = 1 - 1e-9  # keeps a bound on the safe side of its rounding

ctypedef struct match_t:
    double score
    local_t rank  # the candidate's place in the order of the keys

ctypedef struct best_t:  # the matches of some rows. Those from `first` on are the present row's
    match_t *matches
    Py_ssize_t first, count, room, top
    match_t bar  # what a match must beat
    double size  # the row's
    local_t own  # its rank, if it is a candidate
    bint has_failed


cdef inline double score_of(int measure, double shared, double a, double b) noexcept nogil:
    """Given the two sizes. One division, so that equal fractions give equal scores."""
    if measure == JACCARD:
        return shared / (a + b - shared)
    if measure == OVERLAP:
        return shared / min(a, b)
    return sqrt(shared * shared / (a * b)) if measure == COSINE else shared


cdef inline double least_shared(int measure, double score, double size) noexcept nogil:
    """A candidate that shares less cannot reach the score, whatever its own size."""
    if measure == JACCARD or measure == COSINE:
        return SLACK * size * score * (score if measure == COSINE else 1)
    return 0 if measure == OVERLAP else SLACK * score


cdef inline bint beats(match_t a, match_t b) noexcept nogil:
    return (a.score > b.score) | ((a.score == b.score) & (a.rank < b.rank))


cdef inline bint wins(best_t *best, match_t match) noexcept nogil:
    return beats(match, best.bar) & (match.rank != best.own)


cdef inline void sink(match_t *heap, Py_ssize_t n, Py_ssize_t at, match_t match) noexcept nogil:
    cdef Py_ssize_t child = 2 * at + 1
    while child < n:
        child += beats(heap[child], heap[min(child + 1, n - 1)])
        if beats(heap[child], match):
            break
        heap[at], at, child = heap[child], child, 2 * child + 1
    heap[at] = match


cdef inline void admit(best_t *best, match_t match) noexcept nogil:
    """Once a row has `top` matches, they are a heap with the worst at its root."""
    cdef Py_ssize_t i
    cdef void *grown
    if best.count - best.first == best.top:
        sink(best.matches + best.first, best.top, 0, match)
    else:
        if unlikely(best.count == best.room):
            grown = realloc(best.matches, (2 * best.room + 1024) * sizeof(match_t))
            if grown == NULL:
                best.has_failed = True
                return
            best.matches, best.room = <match_t *>grown, 2 * best.room + 1024
        best.matches[best.count] = match
        best.count += 1
        if best.count - best.first < best.top:
            return
        for i in range(best.top // 2 - 1, -1, -1):
            sink(best.matches + best.first, best.top, i, best.matches[best.first + i])
    best.bar = best.matches[best.first]
