"""Finding the messages that vertices are about to read, and putting them in order.

Vertex v may hear from the slots from sources[starts[v]] to sources[stops[v]].
"""

from libc.string cimport memset

include "common.pxi"

cdef extern from *:
    int leading_zeros "__builtin_clzll"(uint64_t word) noexcept nogil

cdef enum:
    FEW_WORDS = 32
    MOST_BUCKETS = 512


def flag(
    const offset_t[::1] starts,
    const offset_t[::1] stops,
    const local_t[::1] sources,
    const uint8_t[::1] has_sent,
    uint8_t[::1] flags,
):
    """Set the flags of the vertices that hear anything."""
    cdef Py_ssize_t vertex
    cdef offset_t edge
    with nogil:
        for vertex in range(flags.shape[0]):
            for edge in range(starts[vertex], stops[vertex]):
                if has_sent[sources[edge]]:
                    flags[vertex] = 1
                    break


def senders(
    const offset_t[::1] starts,
    const offset_t[::1] stops,
    const local_t[::1] sources,
    const uint8_t[::1] has_sent,
    const local_t[::1] readers,
):
    """Return where each reader's senders start, and their slots. With None, all have sent."""
    cdef Py_ssize_t i, count = 0, n = readers.shape[0]
    cdef bint are_all = has_sent is None
    cdef offset_t edge
    with nogil:
        for i in range(n):
            count += stops[readers[i]] - starts[readers[i]]
    cdef offset_t[::1] firsts = np.empty(n + 1, np.int64)
    cdef local_t[::1] slots = np.empty(count, np.uint32)
    with nogil:
        count = firsts[0] = 0
        for i in range(n):
            for edge in range(starts[readers[i]], stops[readers[i]]):
                slots[count] = sources[edge]
                count += 1 if are_all else has_sent[sources[edge]]
            firsts[i + 1] = count
    return firsts.base, slots.base[:count]


def take(const uint8_t[::1] items, const local_t[::1] slots, uint8_t[::1] out):
    """`out = items[slots]`, for items of any width."""
    cdef Py_ssize_t i, n = slots.shape[0], width = n and out.shape[0] // n
    with nogil:
        for i in range(n):
            if i + 2 * AHEAD < n:
                prefetch(&items[slots[i + 2 * AHEAD] * width])
            copy(&out[i * width], &items[slots[i] * width], width)


def append_runs(
    const uint8_t[::1] items, const offset_t[::1] starts, offset_t[::1] cursors, uint8_t[::1] out
):
    """Copy each run of some items to its cursor, which moves on."""
    cdef Py_ssize_t i, count, width = items.shape[0] // starts[cursors.shape[0]]
    with nogil:
        for i in range(cursors.shape[0]):
            count = starts[i + 1] - starts[i]
            if count:
                memcpy(&out[cursors[i] * width], &items[starts[i] * width], count * width)
                cursors[i] += count


def unsign(const uint8_t[::1] records, const offset_t[::1] starts, uint8_t[::1] messages):
    """Copy out each run's messages, in the order of the two int64 that begin their records."""
    cdef Py_ssize_t run, i, count, longest = 1, runs = starts.shape[0] - 1
    if not starts[runs]:
        return
    cdef Py_ssize_t size = records.shape[0] // starts[runs]
    cdef Py_ssize_t width = messages.shape[0] // starts[runs]
    for run in range(runs):
        longest = max(longest, starts[run + 1] - starts[run])
    cdef uint64_t[::1] rows = np.empty(6 * longest, np.uint64)
    with nogil:
        for run in range(runs):
            count = starts[run + 1] - starts[run]
            for i in range(count):
                memcpy(&rows[3 * i], &records[(starts[run] + i) * size], 16)
                rows[3 * i] ^= 1ULL << 63
                rows[3 * i + 2] = (starts[run] + i) * size + 16
            if count > 1:
                sort_rows(&rows[0], count, 3, &rows[3 * longest])
            for i in range(count):
                copy(&messages[(starts[run] + i) * width], &records[rows[3 * i + 2]], width)


def sort_runs(uint64_t[::1] words, const offset_t[::1] starts, Py_ssize_t width):
    """Sort the rows from each start to the next. A row is `width` words; the first counts most."""
    cdef Py_ssize_t i, count, longest = np.diff(starts).max(initial=1)
    cdef uint64_t[::1] spare = np.empty(longest * width, np.uint64)
    with nogil:
        for i in range(starts.shape[0] - 1):
            count = starts[i + 1] - starts[i]
            if count > 1 and width == 1:
                sort_words(&words[starts[i]], count, &spare[0])
            elif count > 1:
                sort_rows(&words[starts[i] * width], count, width, &spare[0])


cdef void sort_words(uint64_t *words, Py_ssize_t count, uint64_t *spare) noexcept nogil:
    """Many words are dealt into buckets by their range. Few are sorted without branches on them,
    which would be guessed wrong half the time."""
    cdef Py_ssize_t i, j, buckets
    cdef uint64_t word, other, low = words[0], high = words[0]
    cdef int64_t cursors[MOST_BUCKETS + 1]
    cdef int shift
    if count <= FEW_WORDS:
        for i in range(1, count):
            word = words[i]
            for j in range(i, 0, -1):
                other = words[j - 1]
                words[j], word = max(word, other), min(word, other)
            words[0] = word
        return
    for i in range(count):
        low, high = min(low, words[i]), max(high, words[i])
    if low == high:
        return
    shift = max(0, leading_zeros(min(count // 2, MOST_BUCKETS)) + 1 - leading_zeros(high - low))
    buckets = ((high - low) >> shift) + 1
    memset(cursors, 0, 8 * (buckets + 1))
    for i in range(count):
        cursors[((words[i] - low) >> shift) + 1] += 1
    for j in range(buckets):
        cursors[j + 1] += cursors[j]
    for i in range(count):
        j = (words[i] - low) >> shift
        spare[cursors[j]] = words[i]
        cursors[j] += 1
    memcpy(words, spare, 8 * count)
    i = 0
    for j in range(buckets):
        if cursors[j] - i > 1:
            sort_words(words + i, cursors[j] - i, spare)
        i = cursors[j]


cdef void sort_rows(
    uint64_t *rows, Py_ssize_t count, Py_ssize_t width, uint64_t *spare
) noexcept nogil:
    """A merge sort."""
    cdef Py_ssize_t i, half = count // 2
    cdef uint64_t *left = spare
    cdef uint64_t *right = rows + half * width
    cdef uint64_t *end = rows + count * width
    cdef uint64_t *taken
    cdef bint takes_right
    if half > 1:
        sort_rows(rows, half, width, spare)
    if count - half > 1:
        sort_rows(right, count - half, width, spare)
    if (right - width)[0] < right[0]:  # senders often come in order
        return
    memcpy(spare, rows, 8 * half * width)
    while rows < right < end:
        i = 0
        while i < width - 1 and left[i] == right[i]:
            i += 1
        takes_right = right[i] < left[i]
        taken = right if takes_right else left
        for i in range(width):
            rows[i] = taken[i]
        rows += width
        right += width * takes_right
        left += width * (not takes_right)
    memcpy(rows, left, 8 * (right - rows))
