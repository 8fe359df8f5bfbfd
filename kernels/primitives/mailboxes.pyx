"""Memory for messages whose number is not known beforehand, and which many threads write."""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)

include "common.pxi"

cdef enum:
    PAGE_BYTES = 16000
    SLAB_BYTES = 1 << 24

cdef enum:  # the tasks of `visit`
    MARK
    COUNT
    LIST
    GROUP

cdef struct page_t:  # then records of a slot's low 16 bits and an item
    page_t *later

cdef struct chain_t:  # a cache line; compiled code knows the first two words
    uint8_t *free  # the next record of the last page
    uint8_t *end
    page_t *first
    page_t *last
    void *pool
    int64_t pages
    int64_t unused[2]


def address_of(array):
    """Of a contiguous array. Several times as fast as `array.ctypes.data`."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_SIMPLE)
    cdef size_t address = <size_t>buffer.buf
    PyBuffer_Release(&buffer)
    return address


@cython.final
cdef class PagePool:
    """Pages for items of one type. Threads take and return them under a lock.

    `admit` is told the bytes of each new slab of pages, and may raise MemoryError.
    """

    cdef page_t *spare
    cdef PyThread_type_lock lock
    cdef list slabs
    cdef object dtype, admit, refusal
    cdef Py_ssize_t width, room  # bytes of a record, and records of a page

    def __cinit__(self, dtype, admit=None):
        self.dtype, self.width, self.slabs, self.admit = dtype, dtype.itemsize + 2, [], admit
        self.room, self.lock = PAGE_BYTES // self.width + 1, PyThread_allocate_lock()

    def __dealloc__(self):
        PyThread_free_lock(self.lock)

    cdef bint add_slab(self) noexcept with gil:
        """From NumPy, which asks for huge pages."""
        cdef Py_ssize_t i, size = (sizeof(page_t) + self.room * self.width + 63) & -64
        cdef Py_ssize_t pages = max(1, min(16 << min(len(self.slabs), 10), SLAB_BYTES // size))
        cdef uint8_t[::1] slab
        try:
            if self.admit is not None:
                self.admit(pages * size)
            slab = np.empty(pages * size, np.uint8)
        except BaseException as error:
            self.refusal = error
            return False
        self.slabs.append(slab)
        with nogil:
            for i in range(pages - 1):
                (<page_t *>&slab[i * size]).later = <page_t *>&slab[(i + 1) * size]
            self.release(<page_t *>&slab[0], <page_t *>&slab[(pages - 1) * size])
        return True

    cdef void release(self, page_t *first, page_t *last) noexcept nogil:
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        last.later, self.spare = self.spare, first
        PyThread_release_lock(self.lock)

    cdef bint extend(self, chain_t *chain) noexcept nogil:
        cdef page_t *page = NULL
        while page == NULL:
            PyThread_acquire_lock(self.lock, WAIT_LOCK)
            page = self.spare
            if page != NULL:
                self.spare = page.later
            PyThread_release_lock(self.lock)
            if page == NULL and not self.add_slab():
                return False
        if chain.pages:
            chain.last.later = page
        else:
            chain.first = page
        page.later, chain.last, chain.pages = NULL, page, chain.pages + 1
        chain.free = <uint8_t *>(page + 1)
        chain.end = chain.free + self.room * self.width
        return True


cdef int64_t grow(chain_t *chain) noexcept nogil:
    return (<PagePool>chain.pool).extend(chain)


GROW_ADDRESS = <size_t>&grow  # int64 grow(chain): adds a page, or returns 0 if there is none


@cython.final
cdef class Mailboxes:
    """Items for slots, in a chain of pages for each *lane* and each *bucket* of 2^shift slots.

    Writers share no lane, and readers no bucket. What is read makes room for what is written next.
    `shift` is at most 16.
    """

    cdef PagePool pool
    cdef object memory
    cdef chain_t *chains
    cdef Py_ssize_t lanes  # that have been used
    cdef readonly Py_ssize_t buckets, shift

    def __init__(self, PagePool pool, Py_ssize_t lanes, Py_ssize_t slots=1, Py_ssize_t shift=16):
        self.pool, self.shift, self.buckets = pool, shift, (slots >> shift) + 1
        self.memory = np.zeros((lanes * self.buckets + 1) * sizeof(chain_t), np.uint8)
        self.chains = <chain_t *><size_t>(address_of(self.memory) + 63 & -64)

    def address(self, Py_ssize_t lane):
        """Of the lane's chains, for compiled code."""
        cdef Py_ssize_t i
        for i in range(self.lanes * self.buckets, (lane + 1) * self.buckets):
            self.chains[i].pool = <void *>self.pool
        self.lanes = max(self.lanes, lane + 1)
        return <size_t>&self.chains[lane * self.buckets]

    cdef int64_t count(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t lane, bucket, pages = 0, left = 0
        cdef chain_t *chain
        for lane in range(self.lanes):
            for bucket in range(first, stop):
                chain = &self.chains[lane * self.buckets + bucket]
                pages, left = pages + chain.pages, left + (chain.end - chain.free)
        return pages and pages * self.pool.room - left // self.pool.width

    def __len__(self):
        return self.count(0, self.buckets)

    def counts(self):
        """Of each bucket."""
        cdef int64_t[::1] counts = (result := np.empty(self.buckets, np.int64))
        cdef Py_ssize_t bucket
        for bucket in range(self.buckets):
            counts[bucket] = self.count(bucket, bucket + 1)
        return result

    def add(self, Py_ssize_t lane, const local_t[::1] slots, const uint8_t[::1] items):
        cdef chain_t *chains = <chain_t *><size_t>self.address(lane)
        cdef chain_t *chain
        cdef Py_ssize_t i, size = self.pool.width - 2
        cdef uint16_t low
        with nogil:
            for i in range(slots.shape[0]):
                chain, low = &chains[slots[i] >> self.shift], <uint16_t>slots[i]
                if unlikely(chain.free == chain.end) and not self.pool.extend(chain):
                    with gil:
                        raise self.pool.refusal
                prefetch(chain.free + 96)
                memcpy(chain.free, &low, 2)
                copy(chain.free + 2, &items[i * size], size)
                chain.free += size + 2

    cdef inline int64_t visit(
        self, Py_ssize_t bucket, int task, int64_t *table, local_t *slots, uint8_t *items
    ) noexcept nogil:
        """Do a task for each record of a bucket, lane by lane, and return their number."""
        cdef Py_ssize_t lane, at, size = self.pool.width - 2, n = 0, base = bucket << self.shift
        cdef uint16_t low = 0, mask = (1 << self.shift) - 1
        cdef chain_t *chain
        cdef page_t *page
        cdef uint8_t *record
        cdef uint8_t *end
        for lane in range(self.lanes):
            chain = &self.chains[lane * self.buckets + bucket]
            page = chain.first
            while page != NULL:
                record = <uint8_t *>(page + 1)
                end = record + self.pool.room * (size + 2) if page.later else chain.free
                while record < end:
                    stream(record)
                    memcpy(&low, record, 2)
                    low &= mask
                    if task == MARK:
                        (<uint8_t *>table)[low] = 1
                    elif task == COUNT:
                        table[low] += 1
                    elif task == LIST:
                        slots[n] = base + low
                        copy(items + n * size, record + 2, size)
                    else:
                        at = table[low]
                        table[low] = at + 1
                        prefetch(items + at * size + 64)
                        copy(items + at * size, record + 2, size)
                    record, n = record + size + 2, n + 1
                page = page.later
        return n

    cdef void clear(self, Py_ssize_t bucket) noexcept nogil:
        cdef Py_ssize_t lane
        cdef chain_t *chain
        for lane in range(self.lanes):
            chain = &self.chains[lane * self.buckets + bucket]
            if chain.pages:
                self.pool.release(chain.first, chain.last)
                chain.free, chain.end, chain.first, chain.pages = NULL, NULL, NULL, 0

    def drop(self):
        cdef Py_ssize_t bucket
        with nogil:
            for bucket in range(self.buckets):
                self.clear(bucket)

    def pages(self, buckets):
        """For each page of these buckets, lane by lane: where its records are, their number, and
        their slots' high bits."""
        cdef Py_ssize_t bucket, lane, unused, n = 0, room = self.pool.room
        cdef int64_t[:, ::1] rows
        cdef chain_t *chain
        cdef page_t *page
        first, stop, _ = buckets.indices(self.buckets)
        most = self.count(first, stop) // room + self.lanes * (stop - first)
        rows = table = np.empty((most, 3), np.int64)
        for bucket in range(first, stop):
            for lane in range(self.lanes):
                chain = &self.chains[lane * self.buckets + bucket]
                page = chain.first
                while page != NULL:
                    unused = 0 if page.later else (chain.end - chain.free) // self.pool.width
                    rows[n, 0], rows[n, 1] = <size_t>(page + 1), room - unused
                    rows[n, 2] = bucket << self.shift & ~0xFFFF
                    page, n = page.later, n + 1
        return table[:n]

    def take(self):
        """Empty the mailboxes, and return their slots and items: by bucket, then by lane."""
        cdef Py_ssize_t bucket, n = 0, size = self.pool.width - 2, total = len(self)
        result = np.empty(total, np.uint32), np.empty(total, self.pool.dtype)
        cdef local_t *slots = <local_t *><size_t>address_of(result[0])
        cdef uint8_t *items = <uint8_t *><size_t>address_of(result[1])
        with nogil:
            for bucket in range(self.buckets):
                n += self.visit(bucket, LIST, NULL, slots + n, items + n * size)
                self.clear(bucket)
        return result

    def recipients(self, buckets):
        """The slots of these buckets that have any item, ascending."""
        cdef Py_ssize_t bucket, first, stop, i, n = 0, words = ((1 << self.shift) + 7) // 8
        first, stop, _ = buckets.indices(self.buckets)
        result = np.empty(min(self.count(first, stop), (stop - first) << self.shift), np.uint32)
        cdef local_t[::1] slots = result
        cdef int64_t[::1] flags = np.zeros(words, np.int64)
        cdef uint64_t word
        with nogil:
            for bucket in range(first, stop):
                for i in range(words if self.visit(bucket, MARK, &flags[0], NULL, NULL) else 0):
                    word, flags[i] = flags[i], 0
                    while word:
                        slots[n] = (bucket << self.shift) + 8 * i + lowest_bit(word) // 8
                        n, word = n + 1, word & (word - 1)
        return result[:n]

    def open(self, const local_t[::1] readers, bint keep=False):
        """Return where each reader's items start, and the items.

        `readers` ascend, and hold every recipient in their buckets.
        """
        cdef Py_ssize_t i, bucket, first = 0, stop, n = readers.shape[0], shift = self.shift
        cdef Py_ssize_t mask = (1 << shift) - 1
        total = n and self.count(readers[0] >> shift, (readers[n - 1] >> shift) + 1)
        result = np.zeros(n + 1, np.int64), np.empty(total, self.pool.dtype)
        cdef offset_t[::1] starts = result[0], cursors = np.empty(mask + 1, np.int64)
        cdef uint8_t *items = <uint8_t *><size_t>address_of(result[1])
        with nogil:
            while first < n:
                bucket, stop = readers[first] >> shift, first
                while stop < n and readers[stop] >> shift == bucket:
                    cursors[readers[stop] & mask], stop = 0, stop + 1
                self.visit(bucket, COUNT, &cursors[0], NULL, NULL)
                for i in range(first, stop):
                    starts[i + 1] = starts[i] + cursors[readers[i] & mask]
                    cursors[readers[i] & mask] = starts[i]
                self.visit(bucket, GROUP, &cursors[0], NULL, items)
                if not keep:
                    self.clear(bucket)
                first = stop
        return result
