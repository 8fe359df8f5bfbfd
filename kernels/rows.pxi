# The index from which neighbours are drawn. A *place* numbers the slots in the order of their keys.
# Each place has a row of cells in that order. A cell is a place, or with weights a `cell_t`.

ctypedef struct row_t:
    uint32_t start, degree
    id_key_t key

ctypedef struct cell_t:  # of an alias table: a coin of 32 bits below `share` gives `target`
    local_t target, share, alias

cdef extern from *:
    """
    #define scaled(bits, bound) ((uint64_t)((unsigned __int128)(bits) * (bound) >> 64))
    """
    uint64_t scaled(uint64_t bits, uint64_t bound) noexcept nogil  # random bits to 0..bound - 1

cdef uint64_t STRIDE = 0x9E3779B97F4A7C15ULL  # between the counters of a stream of random bits
