"""Strings to and from Polars, through Arrow's C data interface.

Here strings lie end to end in `text`, and string i runs from starts[i] to starts[i + 1].
"""

from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer, PyCapsule_New
from libc.stdlib cimport calloc, free, malloc

include "common.pxi"

cdef enum:
    INLINE = 12  # a view holds a string of up to so many bytes itself

cdef struct ArrowSchema:
    const char *format
    const char *name
    const char *metadata
    int64_t flags
    int64_t n_children
    ArrowSchema **children
    ArrowSchema *dictionary
    void (*release)(ArrowSchema *) noexcept nogil
    void *private_data

cdef struct ArrowArray:
    int64_t length
    int64_t null_count
    int64_t offset
    int64_t n_buffers
    int64_t n_children
    const void **buffers
    ArrowArray **children
    ArrowArray *dictionary
    void (*release)(ArrowArray *) noexcept nogil
    void *private_data

cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream *, ArrowSchema *) noexcept
    int (*get_next)(ArrowArrayStream *, ArrowArray *) noexcept
    const char *(*get_last_error)(ArrowArrayStream *) noexcept
    void (*release)(ArrowArrayStream *) noexcept
    void *private_data

cdef struct view_t:
    uint32_t length
    uint32_t prefix
    uint32_t buffer
    uint32_t offset


def flattened(column):
    """Return the text and the starts of a series of strings in one chunk, without nulls."""
    capsule = column.__arrow_c_stream__()
    source = <ArrowArrayStream *>PyCapsule_GetPointer(capsule, b"arrow_array_stream")
    cdef ArrowSchema schema
    cdef ArrowArray chunk
    if source.get_schema(source, &schema):
        raise RuntimeError(source.get_last_error(source).decode())
    cdef bytes layout = schema.format
    schema.release(&schema)
    if layout != b"vu":
        raise TypeError(f"expected Arrow's string views, not the format {layout!r}")
    if source.get_next(source, &chunk):
        raise RuntimeError(source.get_last_error(source).decode())
    if chunk.release == NULL:
        return np.empty(0, np.uint8), np.zeros(1, np.int64)
    try:
        if chunk.length != len(column) or chunk.null_count > 0:
            raise ValueError("expected one chunk without nulls")
        return copied(&chunk)
    finally:
        chunk.release(&chunk)


cdef copied(const ArrowArray *chunk):
    cdef const view_t *views = <const view_t *>chunk.buffers[1] + chunk.offset
    cdef offset_t[::1] starts = np.zeros(chunk.length + 1, np.int64)
    cdef Py_ssize_t i, n = chunk.length
    with nogil:
        for i in range(n):
            starts[i + 1] = starts[i] + views[i].length
    cdef uint8_t[::1] text = np.empty(starts[n] + INLINE, np.uint8)
    with nogil:
        for i in range(n):
            if i + AHEAD < n and views[i + AHEAD].length > INLINE:
                prefetch(held(chunk, &views[i + AHEAD]))
                prefetch(held(chunk, &views[i + AHEAD]) + views[i + AHEAD].length - 1)
            if views[i].length <= INLINE:
                memcpy(&text[starts[i]], <const uint8_t *>&views[i] + 4, INLINE)
            else:
                memcpy(&text[starts[i]], held(chunk, &views[i]), views[i].length)
    return np.asarray(text)[:starts[n]], np.asarray(starts)


cdef inline const uint8_t *held(const ArrowArray *chunk, const view_t *view) noexcept nogil:
    return <const uint8_t *>chunk.buffers[2 + view.buffer] + view.offset


cdef class Binaries:
    """What `polars.Series` takes as a column of bytes.

    Polars gets a copy, since it may free that on a thread which cannot wait for the GIL.
    """

    cdef const uint8_t[::1] text
    cdef const offset_t[::1] starts

    def __init__(self, text, starts):
        self.text, self.starts = text, starts

    def __arrow_c_array__(self, requested_schema=None):
        cdef Py_ssize_t i, n = self.starts.shape[0] - 1
        cdef offset_t first = self.starts[0], size = self.starts[n] - first
        capsules = capsule_of(b"arrow_schema"), capsule_of(b"arrow_array")
        schema = <ArrowSchema *>PyCapsule_GetPointer(capsules[0], b"arrow_schema")
        array = <ArrowArray *>PyCapsule_GetPointer(capsules[1], b"arrow_array")
        schema.format, schema.name, schema.release = b"Z", b"", release_schema
        array.buffers = <const void **>calloc(3, sizeof(void *))
        if array.buffers == NULL:
            raise MemoryError
        array.length, array.n_buffers, array.release = n, 3, release_array
        starts, text = <offset_t *>malloc((n + 1) * sizeof(offset_t)), malloc(size + 1)
        array.buffers[1], array.buffers[2] = starts, text
        if starts == NULL or text == NULL:
            raise MemoryError
        with nogil:
            for i in range(n + 1):
                starts[i] = self.starts[i] - first
            if size:
                memcpy(text, &self.text[first], size)
        return capsules


cdef capsule_of(const char *name):
    cdef void *room = calloc(1, max(sizeof(ArrowSchema), sizeof(ArrowArray)))
    if room == NULL:
        raise MemoryError
    return PyCapsule_New(room, name, drop)


cdef void drop(capsule) noexcept:
    cdef const char *name = PyCapsule_GetName(capsule)
    cdef void *room = PyCapsule_GetPointer(capsule, name)
    if <bytes>name == b"arrow_array" and (<ArrowArray *>room).release != NULL:
        release_array(<ArrowArray *>room)  # no one took it
    free(room)


cdef void release_schema(ArrowSchema *schema) noexcept nogil:
    schema.release = NULL


cdef void release_array(ArrowArray *array) noexcept nogil:
    free(<void *>array.buffers[1])
    free(<void *>array.buffers[2])
    free(array.buffers)
    array.release = NULL
