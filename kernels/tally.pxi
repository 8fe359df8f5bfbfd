# Amounts added up by label, in a hash table that is only as large as one row needs.

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15ULL

ctypedef union amount_t:  # all bits zero mark a free entry
    int64_t whole
    double real

ctypedef struct entry_t:
    uint64_t label
    amount_t amount

ctypedef struct tally_t:
    entry_t *entries
    uint32_t *used  # the places of the `count` entries that are not free
    Py_ssize_t count
    uint64_t stir, mask
    int shift


cdef inline int table_bits(offset_t length) noexcept nogil:
    # Roomy while the table fits the first-level cache, where collisions are the only cost.
    cdef int bits = 10
    while (<offset_t>1 << bits) < 2 * length:
        bits += 1
    return bits


cdef object allocate(tally_t *tally, offset_t length):
    """For up to so many labels. The caller holds on to the array that is returned."""
    cdef int64_t[::1] words = np.zeros((<offset_t>2 << table_bits(length)) + length + 1, np.int64)
    tally.entries = <entry_t *>&words[0]
    tally.used = <uint32_t *>&words[<offset_t>2 << table_bits(length)]
    return words


cdef inline void begin(tally_t *tally, offset_t length, uint64_t largest) noexcept nogil:
    """Start on so many labels, of which none is above `largest`."""
    cdef int bits = table_bits(length)
    tally.count, tally.mask = 0, (<uint64_t>1 << bits) - 1
    tally.stir, tally.shift = GOLDEN, 64 - bits
    if largest <= tally.mask:
        tally.stir, tally.shift = 1, 0


cdef inline entry_t *find(tally_t *tally, uint64_t label) noexcept nogil:
    cdef uint64_t at = (label * tally.stir) >> tally.shift
    cdef entry_t *entries = tally.entries
    while unlikely(-<uint64_t>(entries[at].amount.whole != 0) & (entries[at].label ^ label) != 0):
        at = (at + 1) & tally.mask
    return &entries[at]


cdef inline void add(tally_t *tally, uint64_t label, value_t amount) noexcept nogil:
    """The amount is above zero."""
    cdef entry_t *entry = find(tally, label)
    tally.used[tally.count] = entry - tally.entries
    tally.count += entry.amount.whole == 0
    entry.label = label
    if value_t is double:
        entry.amount.real += amount
    else:
        entry.amount.whole += amount


cdef inline entry_t pop(tally_t *tally, Py_ssize_t number) noexcept nogil:
    """Return one of the `count` entries, and free it. All are freed before the next `begin`."""
    cdef entry_t entry = tally.entries[tally.used[number]]
    tally.entries[tally.used[number]].amount.whole = 0
    return entry
