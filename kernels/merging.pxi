ctypedef fused number_t:
    double
    int64_t
    float
    long double
    uint8_t

cdef enum:
    BATCH = 512  # messages whose loads overlap


cdef inline number_t merged(int combiner, number_t a, number_t b) noexcept nogil:
    if combiner == SUM:
        return a + b
    if combiner == MIN:
        return b if b < a else a
    return b if b > a else a


cdef Py_ssize_t list_new(
    const local_t *slots, Py_ssize_t left, uint8_t *marked, local_t *listed, Py_ssize_t count
) noexcept nogil:
    cdef uint8_t were_marked[BATCH]
    cdef Py_ssize_t i
    while left > 0:
        # Two loops: a store whose address waits for a load would hold up the loads after it.
        for i in range(min(left, BATCH)):
            were_marked[i] = marked[slots[i]]
            marked[slots[i]] = 1
        for i in range(min(left, BATCH)):
            listed[count] = slots[i]
            count += 1 - were_marked[i]
        slots, left = slots + BATCH, left - BATCH
    return count
