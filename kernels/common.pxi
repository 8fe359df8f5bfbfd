from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

import numpy as np

ctypedef uint32_t local_t  # a vertex or a slot, numbered on one rank
ctypedef int64_t offset_t  # a position among one rank's edges
ctypedef int64_t id_key_t  # a vertex's global key

ctypedef fused value_t:
    double
    int64_t

ctypedef fused bits_t:
    uint8_t
    uint32_t
    uint64_t

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void *address) noexcept nogil
    int lowest_bit "__builtin_ctzll"(uint64_t word) noexcept nogil  # its place; not of 0
    bint unlikely(bint condition) noexcept nogil

cdef enum:
    AHEAD = 24  # items between a prefetch and its use

cdef enum:  # bsp.kernels.primitives.combiners.Combiner
    SUM = 0
    MIN = 1
    MAX = 2


cdef inline void stream(const void *address) noexcept nogil:
    """For an array that is walked in order. Beside random loads, the hardware falls behind."""
    prefetch(<const char *>address + 2048)


cdef inline uint64_t mix(uint64_t x) noexcept nogil:
    """The SplitMix64 finalizer: a bijection in which every bit affects every other."""
    x += 0x9E3779B97F4A7C15ULL
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)


cdef inline value_t combined(int combiner, value_t a, value_t b) noexcept nogil:
    if combiner == SUM:
        return a + b
    if combiner == MIN:
        return b if b < a else a
    return b if b > a else a


cdef inline void copy(uint8_t *to, const uint8_t *source, Py_ssize_t width) noexcept nogil:
    # A constant size compiles to a move rather than a call.
    if width == 4:
        memcpy(to, source, 4)
    elif width == 8:
        memcpy(to, source, 8)
    elif width == 16:
        memcpy(to, source, 16)
    else:
        memcpy(to, source, width)
