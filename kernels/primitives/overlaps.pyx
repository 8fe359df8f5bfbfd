"""Scoring pairs of vertices by the neighbours that they share.

A vertex that is asked about comes as its *row* of neighbours. Each neighbour has a *column*: the
candidates that it is a neighbour of, in rising order. Tallying a row's columns counts what each
candidate shares with it. The columns of up to 64 *hubs* are not tallied. A candidate has a bit for
each of its hubs instead, and a hub's column is read only while it can still hold a winner.
"""

cimport cython
from libc.math cimport INFINITY, log
from libc.stdlib cimport free

include "common.pxi"
include "matches.pxi"
include "tally.pxi"

cdef enum:
    CHUNK = 128  # candidates that are sifted before they are scored
    FEW = 1 << 15  # candidates, of which each has its own entry in a tally

ctypedef struct candidate_t:
    uint64_t hubs
    local_t size, rank

ctypedef fused sum_t:
    narrow_t
    real_t


cdef inline int count_bits(uint64_t x) noexcept nogil:
    x -= x >> 1 & 0x5555555555555555ULL
    x = (x & 0x3333333333333333ULL) + (x >> 2 & 0x3333333333333333ULL)
    return (x + (x >> 4) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL >> 56


cdef inline offset_t bisect(
    const local_t[::1] items, offset_t start, offset_t stop, local_t least
) noexcept nogil:
    """The first place whose item is at least so large."""
    cdef offset_t half, length = stop - start
    while length > 1:
        half = length >> 1
        start, length = start + half * (items[start + half - 1] < least), length - half
    return start + (length == 1 and items[start] < least)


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
    """The candidates are in the order of their keys, unless `ranks` gives their places in that.

    Then they are in the order of their sizes and keys.
    """

    cdef const offset_t[::1] starts
    cdef const local_t[::1] members
    cdef const double[::1] worths
    cdef candidate_t[::1] candidates
    cdef local_t first_hub
    cdef int measure
    cdef bint by_size

    def __init__(self, starts, members, sizes, ranks, worths, measure, first_hub):
        candidates = np.zeros(len(sizes), [("hubs", "u8"), ("size", "u4"), ("rank", "u4")])
        candidates["size"], self.by_size = sizes, ranks is not None
        candidates["rank"] = ranks if self.by_size else np.arange(len(sizes))
        self.starts, self.members, self.candidates = starts, members, candidates
        self.worths, self.measure, self.first_hub = worths, measure, first_hub
        cdef Py_ssize_t hub
        cdef offset_t at
        with nogil:
            for hub in range(self.first_hub, self.starts.shape[0] - 1):
                for at in range(self.starts[hub], self.starts[hub + 1]):
                    self.candidates[self.members[at]].hubs |= <uint64_t>1 << (hub - self.first_hub)

    def best(
        self,
        Workspace space,
        const offset_t[::1] starts,
        const local_t[::1] rows,
        const int64_t[::1] sizes,
        const local_t[::1] selves,
        const local_t[::1] firsts,
        Py_ssize_t top,
        double least,
    ):
        """Each row's `top` matches of at least a score, among the candidates from its `first` on.

        None has the row's own rank. Returns how many each has, their ranks, and their scores.
        """
        cdef Py_ssize_t row, i, count = sizes.shape[0], candidates = self.candidates.shape[0]
        cdef offset_t at, longest = 0, last = starts[count] - 1
        cdef offset_t[::1] counts = np.full(count, candidates * (candidates <= FEW), np.int64)
        cdef best_t *best = &space.best
        with nogil:
            for row in range(count):
                for at in range(starts[row], starts[row + 1]):
                    prefetch(&self.starts[rows[min(at + AHEAD, last)]])
                    if rows[at] < self.first_hub:
                        counts[row] += self.starts[rows[at] + 1] - self.starts[rows[at]]
                counts[row] = min(counts[row], candidates)
                longest = max(longest, counts[row])
        if space.words is None or longest > space.tally.room:
            space.words = allocate(&space.tally, 2 * longest)
        best.count, best.top = 0, top
        with nogil:
            for row in range(count):
                best.first, best.bar.score, best.bar.rank = best.count, least, 0xFFFFFFFFU
                best.size, best.own = sizes[row], selves[row]
                begin(&space.tally, counts[row], candidates)
                if starts[row] < starts[row + 1] and self.measure > COMMON:
                    search(self, space, <real_t *>space.tally.entries, &rows[0], starts[row],
                           starts[row + 1], last, firsts[row])
                elif starts[row] < starts[row + 1]:
                    search(self, space, <narrow_t *>space.tally.entries, &rows[0], starts[row],
                           starts[row + 1], last, firsts[row])
                counts[row] = best.count - best.first
        if best.has_failed:
            raise MemoryError
        cdef local_t[::1] ranks = np.empty(best.count, np.uint32)
        cdef double[::1] scores = np.empty(best.count)
        with nogil:
            for i in range(best.count):
                ranks[i], scores[i] = best.matches[i].rank, best.matches[i].score
        return counts.base, ranks.base, scores.base

    cdef inline double with_hubs(self, double shared, uint64_t hubs) noexcept nogil:
        if self.measure <= COMMON:
            return shared + count_bits(hubs)
        while hubs:
            shared += self.worths[self.first_hub + lowest_bit(hubs)]
            hubs &= hubs - 1
        return shared

    cdef inline match_t match(self, local_t candidate, double shared, double size) noexcept nogil:
        cdef match_t match
        match.score, match.rank = shared, candidate
        if self.by_size:
            match.rank = self.candidates[candidate].rank
        if self.measure < COMMON:
            match.score = score_of(self.measure, shared, size, self.candidates[candidate].size)
        return match

    cdef inline double bound(self, local_t candidate, double shared, double size) noexcept nogil:
        """No score is higher, from this candidate on, if it shares at most so much."""
        cdef double other = self.by_size * self.candidates[candidate].size
        return score_of(self.measure, shared, size, max(shared, other))

    cdef inline local_t reach(self, best_t *best, double shared) noexcept nogil:
        """The last candidate that may be small enough to win, if it shares at most so much."""
        cdef local_t half, last = 0, length = self.candidates.shape[0]
        while self.by_size and shared < best.size and length > 1 + (last >> 4):
            half = length >> 1
            last += half * (self.bound(last + half, shared, best.size) >= best.bar.score)
            length -= half
        return last + length - 1

    cdef offset_t past_ties(self, offset_t at, offset_t stop) noexcept nogil:
        """Where the run of a column ends in which the keys rise."""
        cdef local_t size = self.candidates[self.members[at]].size
        cdef offset_t middle
        while self.by_size and at + 1 < stop:
            middle = (at + stop) >> 1
            if self.candidates[self.members[middle]].size == size:
                at = middle
            else:
                stop = middle
        return stop

    cdef void search_hubs(
        self, best_t *best, tally_t *tally, uint64_t hubs, local_t first
    ) noexcept nogil:
        """Who shares only hubs is met in the column of the first, and has at most those `left`."""
        cdef uint64_t theirs, left = hubs
        cdef offset_t at, end
        cdef local_t candidate, column
        cdef double most
        cdef match_t match
        while left:
            column, most = self.first_hub + lowest_bit(left), self.with_hubs(0, left)
            end = self.starts[column + 1]
            at = bisect(self.members, self.starts[column], end, first)
            while at < end:
                candidate, at = self.members[at], at + 1
                prefetch(&self.candidates[self.members[min(at + 8, end - 1)]])
                theirs = self.candidates[candidate].hubs
                match.rank = self.candidates[candidate].rank
                match.score = self.bound(candidate, most, best.size)
                if match.score < best.bar.score:
                    break
                if not beats(match, best.bar):
                    at = self.past_ties(at - 1, end)
                elif not theirs & (hubs ^ left):
                    match = self.match(candidate, self.with_hubs(0, theirs & left), best.size)
                    if wins(best, match) and not is_tallied(tally, self.measure, candidate):
                        admit(best, match)
            left &= left - 1


cdef inline bint is_tallied(tally_t *tally, int measure, local_t candidate) noexcept nogil:
    cdef real_t *reals = <real_t *>tally.entries
    cdef narrow_t *counts = <narrow_t *>tally.entries
    if measure > COMMON:
        return reals[place(tally, reals, candidate)].amount != 0
    return counts[place(tally, counts, candidate)].amount != 0


cdef void search(
    Columns columns, Workspace space, sum_t *entries, const local_t *rows, offset_t start,
    offset_t stop, offset_t last, local_t first
) noexcept nogil:
    cdef tally_t tally = space.tally  # a copy, which stays in registers
    cdef best_t *best = &space.best
    cdef const local_t *members = &columns.members[0] if columns.members.shape[0] else NULL
    cdef const offset_t *starts = &columns.starts[0]
    cdef uint64_t theirs, hubs = 0
    cdef offset_t at, i, end
    cdef local_t column, reach
    cdef sum_t entry
    cdef double total = 0
    for at in range(start, stop):
        prefetch(&starts[rows[min(at + 16, last)]])
        i = starts[rows[min(at + 6, last)]]
        prefetch(members + i)
        prefetch(members + i + 16)
        column, entry.amount = rows[at], 1
        if column >= columns.first_hub:
            hubs |= <uint64_t>1 << (column - columns.first_hub)
            continue
        if sum_t is real_t:
            entry.amount = columns.worths[column]
        i, end = starts[column], starts[column + 1]
        if first:
            i = bisect(columns.members, i, end, first)
        total += entry.amount * (end - i)
        for i in range(i, end if entry.amount else 0):
            claim(&tally, entries, members[i]).amount += entry.amount

    # Those that share more than the average go first, and raise the bar for the many others.
    # The sifts have no branch that depends on a candidate.
    cdef double shared, needed, most = columns.with_hubs(0, hubs)
    cdef double low = total / tally.count if best.top < tally.count else 0, high = INFINITY
    if sum_t is narrow_t:
        low = <uint32_t>low
    cdef sum_t passed[CHUNK]
    cdef match_t matches[CHUNK]
    cdef Py_ssize_t count, kept, done
    while high > 0:
        done, needed = 0, least_shared(columns.measure, best.bar.score, best.size) - most
        reach = columns.reach(best, high + most)
        while done < tally.count and high >= needed:
            count = kept = 0
            for i in range(done, min(done + CHUNK, tally.count)):
                passed[count], shared = entries[tally.used[i]], entries[tally.used[i]].amount
                count += (
                    (low < shared) & (shared <= high) & (shared >= needed)
                    & (passed[count].label <= reach)
                )
            for i in range(count if hubs or columns.measure < COMMON else 0):
                prefetch(&columns.candidates[passed[i].label])
            for i in range(count):
                shared = passed[i].amount
                if hubs:
                    theirs = columns.candidates[passed[i].label].hubs
                    shared = columns.with_hubs(shared, hubs & theirs)
                matches[kept] = columns.match(passed[i].label, shared, best.size)
                kept += beats(matches[kept], best.bar)
            for i in range(kept):
                if wins(best, matches[i]):
                    admit(best, matches[i])
            done += CHUNK
            needed = least_shared(columns.measure, best.bar.score, best.size) - most
        low, high = 0, low
    if hubs:
        columns.search_hubs(best, &space.tally, hubs, first)
    for i in range(tally.count):
        pop(&tally, entries, i)


def score_pairs(
    int measure,
    const double[::1] worths,
    Py_ssize_t slots,
    const offset_t[::1] starts,
    const local_t[::1] rows,
    const offset_t[::1] their_starts,
    const local_t[::1] their_rows,
    const local_t[::1] ours,
    const local_t[::1] theirs,
):
    """The score of each pair of rows, in runs of one of ours. In theirs, `slots` is for no slot."""
    cdef double[::1] scores = np.zeros(ours.shape[0])
    cdef uint64_t[::1] marks = np.zeros(slots // 64 + 1, np.uint64)
    cdef Py_ssize_t pair, count, last = ours.shape[0] - 1
    cdef offset_t at, start = 0, stop = 0, first, end
    cdef double shared
    if not rows.shape[0] or not their_rows.shape[0]:
        return scores.base
    with nogil:
        for pair in range(last + 1):
            prefetch(&their_starts[theirs[min(pair + 8, last)]])
            prefetch(&their_rows[0] + their_starts[theirs[min(pair + 4, last)]])
            if not pair or ours[pair] != ours[pair - 1]:
                for at in range(start, stop):
                    marks[rows[at] >> 6] = 0
                start, stop = starts[ours[pair]], starts[ours[pair] + 1]
                for at in range(start, stop):
                    marks[rows[at] >> 6] |= <uint64_t>1 << (rows[at] & 63)
            first, end = their_starts[theirs[pair]], their_starts[theirs[pair] + 1]
            count = 0
            for at in range(first, end):
                count += marks[their_rows[at] >> 6] >> (their_rows[at] & 63) & 1
            shared = count * (measure <= COMMON)
            for at in range(first, end if count and measure > COMMON else 0):
                if marks[their_rows[at] >> 6] >> (their_rows[at] & 63) & 1:
                    shared += worths[their_rows[at]]
            if count:
                scores[pair] = score_of(measure, shared, stop - start, end - first)
    return scores.base
