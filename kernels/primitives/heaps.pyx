"""Memory for the items of lists, which compiled code writes from many threads."""

cimport cython
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from libc.stdlib cimport free, malloc

include "common.pxi"

cdef extern from *:
    """
    typedef struct { void *heap; uint8_t *free; int64_t left, taken; } lane_t;
    static __thread lane_t lanes[2];
    static __thread void *notes;
    """
    ctypedef struct lane_t:  # where one thread writes into one heap
        void *heap
        uint8_t *free
        int64_t left
        int64_t taken

    lane_t lanes[2]
    void *notes

cdef enum:
    SMALLEST_BLOCK = 256
    LARGEST_BLOCK = 1 << 20


@cython.final
cdef class Heap:
    """Nothing in it is freed until all is. `admit` is told of its growth, and may raise."""

    cdef void *blocks  # each starts with the address of the one before
    cdef list arrays
    cdef PyThread_type_lock lock
    cdef object admit
    cdef int64_t untold
    cdef readonly int64_t nbytes

    def __cinit__(self, admit=None):
        self.arrays, self.lock, self.admit = [], PyThread_allocate_lock(), admit

    def __dealloc__(self):
        cdef void *block
        while self.blocks != NULL:
            block, self.blocks = self.blocks, (<void **>self.blocks)[0]
            free(block)
        PyThread_free_lock(self.lock)

    @property
    def address(self):
        return <size_t><void *>self

    def keep(self, array):
        """Hold an array for as long as the heap lives."""
        self.arrays.append(array)
        self.nbytes += array.nbytes

    cdef uint8_t *block(self, int64_t size) noexcept nogil:
        cdef void **block = <void **>malloc(size + sizeof(void *))
        if block == NULL:
            return NULL
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        block[0], self.blocks = self.blocks, block
        self.nbytes += size
        self.untold += size
        size = self.untold if self.untold > 8 * LARGEST_BLOCK else 0
        self.untold -= size
        PyThread_release_lock(self.lock)
        return <uint8_t *>(block + 1) if not size or self.admits(size) else NULL

    cdef bint admits(self, int64_t size) noexcept with gil:
        try:
            if self.admit is not None:
                self.admit(size)
        except BaseException:
            return False
        return True


cdef void use_heaps(void *first, void *second) noexcept nogil:
    global notes
    lanes[0].heap, lanes[1].heap, notes = first, second, NULL
    lanes[0].left = lanes[1].left = lanes[0].taken = lanes[1].taken = 0


cdef uint8_t *allocate(int64_t which, int64_t size) noexcept nogil:
    cdef lane_t *lane = &lanes[which]
    cdef int64_t room
    size = (size + 7) & -8
    if size > lane.left:
        room = min(SMALLEST_BLOCK + lane.taken // 4, LARGEST_BLOCK)
        lane.taken += max(size, room)
        if 4 * size > room:
            return (<Heap>lane.heap).block(size)
        lane.free = (<Heap>lane.heap).block(room)
        lane.left = room if lane.free != NULL else 0
        if lane.free == NULL:
            return NULL
    lane.free += size
    lane.left -= size
    return lane.free - size


cdef void **last_note() noexcept nogil:
    return &notes


# For compiled code, by the names under which it calls them.
FUNCTIONS = {
    "bsp_use_heaps": <size_t>&use_heaps,  # chooses this thread's two heaps
    "bsp_allocate": <size_t>&allocate,  # so many bytes of one of them, or NULL
    "bsp_last_note": <size_t>&last_note,  # a word of this thread's own, which starts as NULL
}


def gather(const int64_t[:] addresses, const int64_t[:] lengths, int64_t width, uint8_t[::1] out):
    """Lay runs of items of `width` bytes end to end."""
    cdef Py_ssize_t i, done = 0
    with nogil:
        for i in range(lengths.shape[0]):
            if lengths[i]:
                memcpy(&out[done], <const void *>addresses[i], lengths[i] * width)
                done += lengths[i] * width
