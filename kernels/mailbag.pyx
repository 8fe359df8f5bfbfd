"""Memory for messages whose number is not known beforehand."""

cimport cython
from libc.stdlib cimport calloc, free, malloc, realloc

include "common.pxi"

cdef enum:
    BLOCK_BITS = 12  # of the vertices whose messages share pages
    BLOCK = 1 << BLOCK_BITS
    PAGE_BYTES = 16000

cdef struct page_t:  # then the recipients' low bits, then the messages
    page_t *later
    int64_t count

cdef struct block_t:
    page_t *first
    page_t *last
    int64_t count

cdef struct log_t:
    uint8_t *entries
    int64_t count
    int64_t capacity
    int64_t width


@cython.final
cdef class Mailbag:
    """Messages of one width, filed by block of recipients at two bytes more each.

    A block is sorted only when its vertices are about to compute, and then freed, so the mail that
    is read makes room for the mail that is sent.
    """

    cdef block_t *blocks
    cdef Py_ssize_t vertices, width, room

    def __cinit__(self, Py_ssize_t vertices, Py_ssize_t width):
        self.vertices, self.width, self.room = vertices, width, PAGE_BYTES // (width + 2) + 1
        self.blocks = <block_t *>calloc((vertices >> BLOCK_BITS) + 1, sizeof(block_t))
        if self.blocks == NULL:
            raise MemoryError

    def __dealloc__(self):
        cdef Py_ssize_t number
        if self.blocks != NULL:
            for number in range((self.vertices >> BLOCK_BITS) + 1):
                empty(&self.blocks[number])
        free(self.blocks)

    cdef inline uint8_t *message(self, page_t *page, Py_ssize_t place) noexcept nogil:
        return <uint8_t *>(page + 1) + 2 * self.room + place * self.width

    def add(self, const local_t[::1] recipients, const uint8_t[::1] messages):
        """File the messages for own vertices, and pass over those for remote slots."""
        cdef Py_ssize_t i
        cdef block_t *block
        cdef page_t *page
        for i in range(recipients.shape[0]):
            if recipients[i] >= self.vertices:
                continue
            block = &self.blocks[recipients[i] >> BLOCK_BITS]
            page = block.last
            if unlikely(page == NULL or page.count == self.room):
                page = <page_t *>malloc(sizeof(page_t) + self.room * (self.width + 2))
                if page == NULL:
                    raise MemoryError("no room for the messages: use a combiner, or more ranks")
                page.later, page.count = NULL, 0
                if block.last == NULL:
                    block.first = page
                else:
                    block.last.later = page
                block.last = page
            (<uint16_t *>(page + 1))[page.count] = recipients[i] & (BLOCK - 1)
            copy(self.message(page, page.count), &messages[i * self.width], self.width)
            page.count += 1
            block.count += 1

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
        cdef uint16_t low
        while n < readers.shape[0] and total < wanted:
            total += self.blocks[readers[n] >> BLOCK_BITS].count
            n = block_end(readers, n)
        starts_array = np.zeros(n + 1, np.int64)
        result = np.empty(total * self.width, np.uint8)
        cdef offset_t[::1] starts = starts_array
        cdef uint8_t[::1] out = result
        with nogil:
            while first < n:
                block, stop = &self.blocks[readers[first] >> BLOCK_BITS], block_end(readers, first)
                for i in range(first, stop):
                    cursors[readers[i] & (BLOCK - 1)] = 0
                page = block.first
                while page != NULL:
                    for i in range(page.count):
                        cursors[(<uint16_t *>(page + 1))[i]] += 1
                    page = page.later
                for i in range(first, stop):
                    starts[i + 1] = starts[i] + cursors[readers[i] & (BLOCK - 1)]
                    cursors[readers[i] & (BLOCK - 1)] = starts[i]
                page = block.first
                while page != NULL:
                    for i in range(page.count):
                        low = (<uint16_t *>(page + 1))[i]
                        copy(&out[cursors[low] * self.width], self.message(page, i), self.width)
                        cursors[low] += 1
                    page = page.later
                if not keep:
                    empty(block)
                first = stop
        return starts_array, result


cdef inline Py_ssize_t block_end(const local_t[::1] readers, Py_ssize_t at) noexcept nogil:
    cdef local_t block = readers[at] >> BLOCK_BITS
    while at < readers.shape[0] and readers[at] >> BLOCK_BITS == block:
        at += 1
    return at


cdef void empty(block_t *block) noexcept nogil:
    while block.first != NULL:
        block.last = block.first.later
        free(block.first)
        block.first = block.last
    block.count = 0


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
