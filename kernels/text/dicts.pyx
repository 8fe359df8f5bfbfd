"""From Python's dicts to arrays. These loops hold the interpreter's lock."""

include "common.pxi"


def key_hashes(list rows, Py_ssize_t count):
    """Return the hash of each key of each dict. There are `count` keys in all."""
    cdef int64_t[::1] out = np.empty(count, np.int64)
    cdef Py_ssize_t i = 0
    cdef dict row
    for row in rows:
        if i + len(row) > count:
            raise RuntimeError("the graph changed while it was read")
        for key in row:
            out[i] = hash(key)
            i += 1
    return np.asarray(out[:i])
