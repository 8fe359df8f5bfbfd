# Amounts added up by label, in a hash table that is only as large as one row needs.

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15ULL

cdef enum:
    FAR = 2 * AHEAD  # edges between a prefetch and its use, since each takes little time

ctypedef struct narrow_t:
    uint32_t label
    uint32_t amount

ctypedef struct whole_t:
    uint64_t label
    int64_t amount

ctypedef struct real_t:
    uint64_t label
    double amount

ctypedef fused entry_t:  # an amount of zero marks a free entry
    narrow_t
    whole_t
    real_t

ctypedef struct tally_t:
    void *entries
    uint32_t *used  # the places of the `count` entries that are not free
    Py_ssize_t count, room
    uint64_t stir, mask
    int shift


cdef inline int table_bits(offset_t length) noexcept nogil:
    # Roomy while the table fits the caches, where collisions are the only cost.
    cdef int bits = 10
    while (<offset_t>1 << bits) < 2 * length + 2 * min(length, 1 << 13):
        bits += 1
    return bits


cdef object allocate(tally_t *tally, offset_t room):
    """For up to so many labels. The caller holds on to the array that is returned."""
    cdef int64_t[::1] words = np.zeros((<offset_t>2 << table_bits(room)) + room // 2 + 1, np.int64)
    tally.entries, tally.room = &words[0], room
    tally.used = <uint32_t *>&words[<offset_t>2 << table_bits(room)]
    return words


cdef inline void begin(tally_t *tally, offset_t length, uint64_t largest) noexcept nogil:
    """Start on so many labels, of which none is above `largest`."""
    cdef int bits = table_bits(length)
    tally.count, tally.mask = 0, (<uint64_t>1 << bits) - 1
    tally.stir, tally.shift = GOLDEN, 64 - bits
    if largest <= tally.mask:
        tally.stir, tally.shift = 1, 0


cdef inline uint64_t place(tally_t *tally, entry_t *entries, uint64_t label) noexcept nogil:
    cdef uint64_t at = (label * tally.stir) >> tally.shift
    while unlikely(-<uint64_t>(entries[at].amount != 0) & (entries[at].label ^ label) != 0):
        at = (at + 1) & tally.mask
    return at


cdef inline entry_t *claim(tally_t *tally, entry_t *entries, uint64_t label) noexcept nogil:
    """The label's entry, to whose amount the caller adds more than zero."""
    cdef uint64_t at = place(tally, entries, label)
    entries[at].label = label  # not beside the amount's store, or GCC makes a slow vector of both
    tally.used[tally.count] = at
    tally.count += entries[at].amount == 0
    return &entries[at]


cdef inline entry_t pop(tally_t *tally, entry_t *entries, Py_ssize_t number) noexcept nogil:
    """Return one of the `count` entries, and free it. All are freed before the next `begin`."""
    cdef entry_t entry = entries[tally.used[number]]
    entries[tally.used[number]].amount = 0
    return entry
