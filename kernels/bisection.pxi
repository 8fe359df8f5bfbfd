cdef inline Py_ssize_t last_up_to(const int64_t *starts, Py_ssize_t n, int64_t key) noexcept nogil:
    cdef Py_ssize_t half, low = 0
    while n > 1:
        half = n >> 1
        low += half * (starts[low + half] <= key)
        n -= half
    return low
