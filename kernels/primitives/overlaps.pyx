"""Scoring pairs of vertices by the neighbours that they share.

A vertex that is asked about comes as its *row* of neighbours. Each neighbour has a *column*: the
candidates that it is a neighbour of, in rising order. Tallying a row's columns counts what each
candidate shares with it. The columns of up to 64 *hubs* are not tallied. A candidate has a bit for
each of its hubs instead, and a hub's column is read only while it can still hold a winner.
"""

cimport cython
from libc.math cimport INFINITY, log, sqrt
from libc.stdlib cimport free, realloc

include "common.pxi"
include "tally.pxi"

cdef enum:  # in the order of MEASURES
    JACCARD, OVERLAP, COSINE, COMMON, ADAMIC_ADAR, RESOURCE_ALLOCATION

MEASURES = ("jaccard", "overlap", "cosine", "common", "adamic-adar", "resource-allocation")

cdef enum:
    CHUNK = 128  # candidates that are sifted before they are scored

cdef double SLACK = 1 - 1e-9  # keeps a bound on the safe side of its rounding

ctypedef fused sum_t:
    narrow_t
    real_t

ctypedef struct match_t:
    double score
    id_key_t key

ctypedef struct best_t:  # the matches of some rows. Those from `first` on are the present row's
    match_t *matches
    Py_ssize_t first, count, room, top
    match_t bar  # what a match must beat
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


cdef inline int count_bits(uint64_t x) noexcept nogil:
    x -= x >> 1 & 0x5555555555555555ULL
    x = (x & 0x3333333333333333ULL) + (x >> 2 & 0x3333333333333333ULL)
    return (x + (x >> 4) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL >> 56


cdef inline offset_t bisect(
    const local_t *items, offset_t start, offset_t stop, local_t least
) noexcept nogil:
    """The first place whose item is at least so large."""
    cdef offset_t half, length = stop - start
    while length > 1:
        half = length >> 1
        start, length = start + half * (items[start + half - 1] < least), length - half
    return start + (length == 1 and items[start] < least)


cdef inline bint beats(match_t a, match_t b) noexcept nogil:
    return (a.score > b.score) | ((a.score == b.score) & (a.key < b.key))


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


def worths(int measure, const int64_t[::1] degrees):
    """What a shared neighbour of each degree adds."""
    cdef double[::1] out = np.zeros(degrees.shape[0])
    cdef Py_ssize_t i
    with nogil:
        for i in range(degrees.shape[0]):
            if degrees[i] > (measure == ADAMIC_ADAR):
                out[i] = 1 / (log(degrees[i]) if measure == ADAMIC_ADAR else <double>degrees[i])
    return out.base


def sums_and_peaks(const offset_t[::1] starts, const local_t[::1] rows, const int64_t[::1] values):
    """The total and the greatest of each row's values."""
    cdef int64_t[:, ::1] out = np.zeros((2, starts.shape[0] - 1), np.int64)
    cdef Py_ssize_t row
    cdef offset_t at
    cdef int64_t total, peak
    with nogil:
        for row in range(starts.shape[0] - 1):
            total = peak = 0
            for at in range(starts[row], starts[row + 1]):
                total, peak = total + values[rows[at]], max(peak, values[rows[at]])
            out[0, row], out[1, row] = total, peak
    return tuple(out.base)


@cython.final
cdef class Workspace:
    """One thread's tally and matches, which grow to what its rows need."""

    cdef tally_t tally
    cdef object words
    cdef best_t best

    def __dealloc__(self):
        free(self.best.matches)


@cython.final
cdef class Columns:
    """The candidates are in the order of their keys, or if `by_size` of their sizes and keys."""

    cdef const offset_t[::1] starts
    cdef const local_t[::1] members, sizes
    cdef const id_key_t[::1] keys
    cdef const double[::1] worths
    cdef uint64_t[::1] hubs
    cdef local_t first_hub
    cdef int measure
    cdef bint by_size

    def __init__(self, starts, members, keys, sizes, worths, measure, first_hub, by_size):
        self.starts, self.members, self.keys, self.sizes = starts, members, keys, sizes
        self.worths, self.measure = worths, measure
        self.first_hub, self.by_size = first_hub, by_size
        self.hubs = np.zeros(len(keys), np.uint64)
        cdef Py_ssize_t hub
        cdef offset_t at
        with nogil:
            for hub in range(self.first_hub, self.starts.shape[0] - 1):
                for at in range(self.starts[hub], self.starts[hub + 1]):
                    self.hubs[self.members[at]] |= <uint64_t>1 << (hub - self.first_hub)

    def best(
        self,
        Workspace space,
        const offset_t[::1] starts,
        const local_t[::1] rows,
        const id_key_t[::1] keys,
        const int64_t[::1] sizes,
        const int64_t[::1] firsts,
        Py_ssize_t top,
        double least,
    ):
        """Each row's `top` matches of at least a score, among the candidates from its `first` on.

        Returns the rows' keys, the candidates' keys and the scores.
        """
        cdef Py_ssize_t row, i, count = keys.shape[0]
        cdef offset_t at, longest = 0, last = starts[count] - 1
        cdef offset_t[::1] lengths = np.zeros(count, np.int64), stops = np.empty(count, np.int64)
        cdef best_t *best = &space.best
        with nogil:
            for row in range(count):
                for at in range(starts[row], starts[row + 1]):
                    prefetch(&self.starts[rows[min(at + AHEAD, last)]])
                    if rows[at] < self.first_hub:
                        lengths[row] += self.starts[rows[at] + 1] - self.starts[rows[at]]
                lengths[row] = min(lengths[row], self.keys.shape[0])
                longest = max(longest, lengths[row])
        if space.words is None or longest > space.tally.room:
            space.words = allocate(&space.tally, 2 * longest)
        best.count, best.top = 0, top
        with nogil:
            for row in range(count):
                best.first, best.bar.score, best.bar.key = best.count, least, 0x7FFFFFFFFFFFFFFF
                if starts[row] < starts[row + 1]:
                    begin(&space.tally, lengths[row], self.keys.shape[0])
                    if self.measure > COMMON:
                        search(self, space, <real_t *>space.tally.entries, &rows[0], starts[row],
                               starts[row + 1], last, keys[row], sizes[row], firsts[row])
                    else:
                        search(self, space, <narrow_t *>space.tally.entries, &rows[0], starts[row],
                               starts[row + 1], last, keys[row], sizes[row], firsts[row])
                stops[row] = best.count
        if best.has_failed:
            raise MemoryError
        cdef id_key_t[::1] sources = np.empty(best.count, np.int64)
        cdef id_key_t[::1] targets = np.empty(best.count, np.int64)
        cdef double[::1] scores = np.empty(best.count)
        with nogil:
            for row in range(count):
                for i in range(stops[row - 1] if row else 0, stops[row]):
                    sources[i], targets[i] = keys[row], best.matches[i].key
                    scores[i] = best.matches[i].score
        return sources.base, targets.base, scores.base

    cdef inline double with_hubs(self, double shared, uint64_t hubs) noexcept nogil:
        if self.measure <= COMMON:
            return shared + count_bits(hubs)
        while hubs:
            shared += self.worths[self.first_hub + lowest_bit(hubs)]
            hubs &= hubs - 1
        return shared

    cdef inline double score(self, double shared, double size, local_t candidate) noexcept nogil:
        if self.measure >= COMMON:
            return shared
        return score_of(self.measure, shared, size, self.sizes[candidate])

    cdef offset_t past_ties(self, offset_t at, offset_t stop) noexcept nogil:
        """Where the run of a column ends in which the keys rise."""
        cdef local_t size = self.sizes[self.members[at]]
        cdef offset_t middle
        while self.by_size and at + 1 < stop:
            middle = (at + stop) >> 1
            if self.sizes[self.members[middle]] == size:
                at = middle
            else:
                stop = middle
        return stop


cdef inline bint consider(
    Columns columns, best_t *best, local_t candidate, double shared, id_key_t key, double size
) noexcept nogil:
    cdef match_t match
    match.score = columns.score(shared, size, candidate)
    if match.score < best.bar.score:
        return False
    match.key = columns.keys[candidate]
    if match.key == key or (best.count - best.first == best.top and not beats(match, best.bar)):
        return False
    admit(best, match)
    return True


cdef void search(
    Columns columns, Workspace space, sum_t *entries, const local_t *rows, offset_t start,
    offset_t stop, offset_t last, id_key_t key, double size, local_t first
) noexcept nogil:
    cdef tally_t tally = space.tally  # a copy, which stays in registers
    cdef best_t *best = &space.best
    cdef const local_t *members = &columns.members[0] if columns.members.shape[0] else NULL
    cdef const offset_t *starts = &columns.starts[0]
    cdef uint64_t hubs = 0, left
    cdef offset_t at, i, end
    cdef local_t column, candidate
    cdef sum_t entry
    cdef double total = 0
    for at in range(start, stop):
        prefetch(&starts[rows[min(at + 16, last)]])
        i = starts[rows[min(at + 6, last)]]
        prefetch(members + i)
        prefetch(members + i + 16)
        column = rows[at]
        if column >= columns.first_hub:
            hubs |= <uint64_t>1 << (column - columns.first_hub)
            continue
        entry.amount = 1
        if sum_t is real_t:
            entry.amount = columns.worths[column]
        i, end = starts[column], starts[column + 1]
        if first:
            i = bisect(members, i, end, first)
        total += entry.amount * (end - i)
        for i in range(i, end if entry.amount else 0):
            claim(&tally, entries, members[i]).amount += entry.amount

    # Those that share more than the average go first, and raise the bar for the many others.
    cdef double shared, needed, most = columns.with_hubs(0, hubs)
    cdef double low = total / tally.count if best.top < tally.count else 0, high = INFINITY
    cdef uint32_t passed[CHUNK]
    cdef Py_ssize_t count, done
    while high > 0:
        done, needed = 0, least_shared(columns.measure, best.bar.score, size)
        while done < tally.count and high + most >= needed:
            count = 0
            for i in range(done, min(done + CHUNK, tally.count)):
                passed[count], shared = tally.used[i], entries[tally.used[i]].amount
                count += (low < shared) & (shared <= high) & (shared + most >= needed)
            for i in range(count):
                entry, shared = entries[passed[i]], entries[passed[i]].amount
                if hubs:
                    shared = columns.with_hubs(shared, hubs & columns.hubs[entry.label])
                if shared >= needed and consider(columns, best, entry.label, shared, key, size):
                    needed = least_shared(columns.measure, best.bar.score, size)
            done += CHUNK
        low, high = 0, low

    # Who shares only hubs is met in the column of the first, and so shares at most those `left`.
    cdef match_t bound
    left = hubs
    while left:
        column, most = columns.first_hub + lowest_bit(left), columns.with_hubs(0, left)
        at, end = bisect(members, starts[column], starts[column + 1], first), starts[column + 1]
        while at < end:
            candidate = members[at]
            bound.score = score_of(
                columns.measure, most, size, max(most, columns.by_size * columns.sizes[candidate])
            )
            if bound.score < best.bar.score:
                break
            if bound.score == best.bar.score and columns.keys[candidate] > best.bar.key:
                at = columns.past_ties(at, end)
                continue
            at += 1
            if not columns.hubs[candidate] & (hubs ^ left):
                shared = columns.with_hubs(0, columns.hubs[candidate] & left)
                if columns.score(shared, size, candidate) >= best.bar.score:
                    if not entries[place(&tally, entries, candidate)].amount:
                        consider(columns, best, candidate, shared, key, size)
        left &= left - 1
    for i in range(tally.count):
        pop(&tally, entries, i)


def score_pairs(
    int measure,
    const double[::1] worths,
    const offset_t[::1] starts,
    const local_t[::1] rows,
    const offset_t[::1] their_starts,
    const local_t[::1] their_rows,
    const int64_t[::1] their_sizes,
    const local_t[::1] ours,
    const local_t[::1] theirs,
):
    """The score of each pair of rows, which are sorted. Theirs may lack what ours cannot hold."""
    cdef double[::1] scores = np.zeros(ours.shape[0])
    cdef Py_ssize_t pair, last = ours.shape[0] - 1
    cdef const local_t *a
    cdef const local_t *b
    cdef offset_t i, j, n, m, size
    cdef double shared
    if not rows.shape[0] or not their_rows.shape[0]:
        return scores.base
    with nogil:
        for pair in range(last + 1):
            prefetch(&starts[ours[min(pair + 8, last)]])
            prefetch(&their_starts[theirs[min(pair + 8, last)]])
            prefetch(&rows[0] + starts[ours[min(pair + 4, last)]])
            prefetch(&their_rows[0] + their_starts[theirs[min(pair + 4, last)]])
            size = starts[ours[pair] + 1] - starts[ours[pair]]
            a, n = &rows[0] + starts[ours[pair]], size
            b = &their_rows[0] + their_starts[theirs[pair]]
            m = their_starts[theirs[pair] + 1] - their_starts[theirs[pair]]
            if n > m:
                a, n, b, m = b, m, a, n
            i = j = 0
            shared = 0
            while i < n and j < m:
                if m > 8 * n:
                    j = min(bisect(b, j, m, a[i]), m - 1)
                if a[i] == b[j]:
                    shared += worths[a[i]] if measure > COMMON else 1
                i, j = i + (a[i] <= b[j]), j + (b[j] <= a[i])
            if shared:
                scores[pair] = score_of(measure, shared, size, their_sizes[theirs[pair]])
    return scores.base
