# A batch of a breadth-first search's offers. Items are chosen by the bits of a word: a branch on
# each would be mispredicted, and a store whose address waits for a load holds up later loads.

cdef enum:
    BATCH = 512  # offers whose loads overlap
    FAR = 48  # items between a prefetch and its use
    STRIDE = 4  # edges that are copied at once, so that short rows cost no branch

cdef struct Offers:  # of one level
    uint32_t *hops  # of each slot. The unseen have the most
    id_key_t *parents
    const id_key_t *keys  # of the senders
    uint32_t level
    local_t *reached  # the `count` slots whose hops fell
    Py_ssize_t count
    id_key_t *listed  # if not NULL, offers are not taken, but listed here and in `reached`
    const uint8_t *frontier  # if not NULL, the rows hear from their targets whose bits are set
    local_t rows[BATCH + STRIDE + 64]  # a batch of edges
    local_t targets[BATCH + STRIDE + 64]


cdef inline uint64_t take(
    uint32_t *hops, id_key_t *parent, uint32_t level, id_key_t key
) noexcept nogil:
    """For a slot with `level` hops or more. Return whether they fell."""
    cdef bint is_new = hops[0] != level
    hops[0], parent[0] = level, min(key, parent[0] ^ (parent[0] ^ key) & -<id_key_t>is_new)
    return is_new


cdef inline uint64_t bit(const uint8_t *bits, local_t slot) noexcept nogil:
    return bits[slot >> 3] >> (slot & 7) & 1


cdef inline Py_ssize_t keep(
    uint64_t chosen, const local_t *items, local_t *out, Py_ssize_t count
) noexcept nogil:
    while chosen:
        out[count], count, chosen = items[lowest_bit(chosen)], count + 1, chosen & chosen - 1
    return count


cdef void flush(Offers *offers, Py_ssize_t size) noexcept nogil:
    """Make the offers along a batch of edges."""
    cdef uint32_t *hops = offers.hops
    cdef id_key_t *parents = offers.parents
    cdef const id_key_t *keys = offers.keys
    cdef const uint8_t *frontier = offers.frontier
    cdef local_t *slots = &offers.rows[0] if frontier else &offers.targets[0]
    cdef local_t *senders = &offers.targets[0] if frontier else &offers.rows[0]
    cdef Py_ssize_t first, i, kept = 0, count = offers.count
    cdef uint32_t level = offers.level
    cdef uint64_t chosen
    for first in range(0, size, 64):
        chosen = 0
        if frontier:
            for i in reversed(range(first, min(first + 64, size))):
                chosen = 2 * chosen + bit(frontier, senders[i])
        elif not level:
            chosen = <uint64_t>-1 >> max(first + 64 - size, 0)
        else:
            for i in reversed(range(first, min(first + 64, size))):
                prefetch(hops + slots[i + 64])
                chosen = 2 * chosen + (hops[slots[i]] >= level)
        while chosen:
            i, chosen = first + lowest_bit(chosen), chosen & chosen - 1
            slots[kept], senders[kept] = slots[i], senders[i]
            prefetch(keys + senders[kept])
            if not offers.listed:
                prefetch(parents + slots[kept])
            kept += 1
    if offers.listed:
        for i in range(kept):
            offers.reached[count + i], offers.listed[count + i] = slots[i], keys[senders[i]]
        offers.count += kept
        return
    for first in range(0, kept, 64):
        chosen = 0
        for i in reversed(range(first, min(first + 64, kept))):
            chosen = 2 * chosen + take(hops + slots[i], parents + slots[i], level, keys[senders[i]])
        count = keep(chosen, slots + first, offers.reached, count)
    offers.count = count
