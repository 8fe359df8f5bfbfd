"""Memory for messages whose number is not known beforehand."""

cimport cython
from libc.stdlib cimport free, realloc
from libc.string cimport memset

include "common.pxi"

cdef extern from *:
    int leading_zeros "__builtin_clzll"(uint64_t word) noexcept nogil

cdef enum:
    BLOCK_BITS = 12  # of the vertices whose messages share pages
    BLOCK = 1 << BLOCK_BITS
    PAGE_BYTES = 16000
    SLAB_BYTES = 1 << 24
    FEW_WORDS = 32
    MOST_BUCKETS = 512

cdef struct page_t:  # then records of a recipient's low bits and a message
    page_t *later

cdef struct block_t:
    uint64_t first  # the address of a page
    uint64_t last
    int64_t left  # room in the last page
    int64_t count

BLOCK_TYPE = np.dtype("u8,u8,i8,i8")

cdef struct log_t:
    uint8_t *entries
    int64_t count
    int64_t capacity
    int64_t width


@cython.final
cdef class MessageLists:
    """Messages of one width, filed by block of recipients at two bytes more each.

    A block is sorted only when its vertices are about to compute, and then freed, so the mail that
    is read makes room for the mail that is sent.
    """

    cdef block_t[::1] readable, arriving
    cdef page_t *spare
    cdef list slabs
    cdef Py_ssize_t width, room

    def __init__(self, Py_ssize_t vertices, Py_ssize_t width):
        self.width, self.room, self.slabs = width, PAGE_BYTES // (width + 2) + 1, []
        self.readable, self.arriving = np.zeros((2, (vertices >> BLOCK_BITS) + 1), BLOCK_TYPE)

    cdef add_slab(self):
        """From NumPy, which asks for huge pages."""
        cdef Py_ssize_t i, size = (sizeof(page_t) + self.room * (self.width + 2) + 63) & -64
        cdef Py_ssize_t pages = max(1, min(16 << min(len(self.slabs), 10), SLAB_BYTES // size))
        cdef uint8_t[::1] slab = np.empty(pages * size, np.uint8)
        self.slabs.append(slab)
        for i in range(pages):
            self.release(<page_t *>&slab[i * size])

    cdef inline void release(self, page_t *page) noexcept nogil:
        page.later, self.spare = self.spare, page

    def deliver(self):
        """Make what was added readable. All earlier mail must have been opened."""
        self.readable, self.arriving = self.arriving, self.readable

    cdef inline uint8_t *record(self, page_t *page, Py_ssize_t place) noexcept nogil:
        return <uint8_t *>(page + 1) + place * (self.width + 2)

    def add(self, const local_t[::1] recipients, const uint8_t[::1] messages, uint8_t[::1] marked):
        """File a message for each recipient, and mark the recipients if there are flags for it."""
        cdef Py_ssize_t i
        cdef block_t *block
        cdef page_t *page
        cdef uint8_t *record
        cdef uint16_t low
        cdef bint marks = marked is not None
        for i in range(recipients.shape[0]):
            block = &self.arriving[recipients[i] >> BLOCK_BITS]
            if unlikely(block.left == 0):
                if self.spare == NULL:
                    self.add_slab()
                page, self.spare = self.spare, self.spare.later
                page.later = NULL
                if block.last:
                    (<page_t *>block.last).later = page
                else:
                    block.first = <uint64_t>page
                block.last, block.left = <uint64_t>page, self.room
            record = self.record(<page_t *>block.last, self.room - block.left)
            low = recipients[i] & (BLOCK - 1)
            prefetch(record + 96)
            memcpy(record, &low, 2)
            copy(record + 2, &messages[i * self.width], self.width)
            block.left -= 1
            block.count += 1
            if marks:
                marked[recipients[i]] = 1

    def open(self, const local_t[::1] readers, int64_t wanted, bint keep=False):
        """Return the messages of the first readers, about `wanted`, and where each one's start.

        `readers` ascend, and hold every recipient in their blocks. Each one's messages are in the
        order in which they were added.
        """
        cdef Py_ssize_t i, first = 0, stop, n = 0
        cdef int64_t total = 0
        cdef int64_t cursors[BLOCK]
        cdef block_t *block
        cdef page_t *page
        cdef page_t *done
        cdef uint8_t *to
        cdef uint16_t low
        while n < readers.shape[0] and total < wanted:
            total += self.readable[readers[n] >> BLOCK_BITS].count
            n = block_end(readers, n)
        starts_array = np.zeros(n + 1, np.int64)
        result = np.empty(total * self.width, np.uint8)
        cdef offset_t[::1] starts = starts_array
        cdef uint8_t[::1] out = result
        with nogil:
            while first < n:
                block = &self.readable[readers[first] >> BLOCK_BITS]
                stop = block_end(readers, first)
                for i in range(first, stop):
                    cursors[readers[i] & (BLOCK - 1)] = 0
                page = <page_t *>block.first
                while page != NULL:
                    for i in range(self.room - (0 if page.later else block.left)):
                        cursors[low_bits(self.record(page, i))] += 1
                    page = page.later
                for i in range(first, stop):
                    starts[i + 1] = starts[i] + cursors[readers[i] & (BLOCK - 1)]
                    cursors[readers[i] & (BLOCK - 1)] = starts[i]
                page = <page_t *>block.first
                while page != NULL:
                    for i in range(self.room - (0 if page.later else block.left)):
                        low = low_bits(self.record(page, i))
                        to = &out[cursors[low] * self.width]
                        prefetch(to + 64)
                        copy(to, self.record(page, i) + 2, self.width)
                        cursors[low] += 1
                    page, done = page.later, page
                    if not keep:
                        self.release(done)
                if not keep:
                    block[0] = block_t(0, 0, 0, 0)
                first = stop
        return starts_array, result


cdef inline Py_ssize_t block_end(const local_t[::1] readers, Py_ssize_t at) noexcept nogil:
    cdef local_t block = readers[at] >> BLOCK_BITS
    while at < readers.shape[0] and readers[at] >> BLOCK_BITS == block:
        at += 1
    return at


cdef inline uint16_t low_bits(const uint8_t *record) noexcept nogil:
    cdef uint16_t low = 0
    memcpy(&low, record, 2)
    return low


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


cdef int64_t grow(log_t *log) noexcept nogil:
    cdef int64_t capacity = 2 * log.capacity + 64
    cdef uint8_t *entries = <uint8_t *>realloc(log.entries, capacity * log.width)
    if entries == NULL:
        return 0
    log.entries, log.capacity = entries, capacity
    return 1


GROW_ADDRESS = <size_t>&grow  # int64 grow(log): makes room, and returns 0 if there is none


@cython.final
cdef class Log:
    """Records that compiled code appends. At `address` are four words: where the records are,
    their count, their capacity and their width."""

    cdef log_t log
    cdef object dtype

    def __init__(self, dtype):
        self.dtype, self.log.width = dtype, dtype.itemsize

    def __dealloc__(self):
        free(self.log.entries)

    def __len__(self):
        return self.log.count

    @property
    def address(self):
        return <size_t>&self.log

    def take(self):
        """Empty the log, and return a copy of each field."""
        cdef Py_ssize_t size = self.log.count * self.log.width
        records = np.empty(0, self.dtype)
        if size:
            records = np.asarray(<uint8_t[:size]>self.log.entries).view(self.dtype)
        self.log.count = 0
        return {name: records[name].copy() for name in self.dtype.names}
