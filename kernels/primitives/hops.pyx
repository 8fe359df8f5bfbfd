"""The steps of a breadth-first search.

A sender *offers* a slot a number of hops, and its own key as the parent. The slot keeps the fewest
hops, and with those the smallest key, so the order of the offers does not matter. Threads therefore
share the slots of one level, by atomic operations.
"""

cimport cython

include "common.pxi"
include "bisection.pxi"

cdef extern from *:
    """
    #define exchanged(at, new) __atomic_exchange_n(at, new, __ATOMIC_RELAXED)
    #define replaces(at, old, new) \
        __atomic_compare_exchange_n(at, old, new, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)
    """
    uint32_t exchanged(uint32_t *at, uint32_t new) noexcept nogil
    bint replaces(int64_t *at, int64_t *old, int64_t new) noexcept nogil
    int trailing_zeros "__builtin_ctz"(uint32_t bits) noexcept nogil

cpdef enum:
    HEADS = 4

cdef enum:
    BATCH = 512  # offers whose loads overlap
    STRIDE = 4  # edges that are copied at once, so that short rows cost no branch

cdef packed struct Record:  # an offer that crosses to another rank
    id_key_t parent
    uint32_t hops

cdef struct Offers:
    uint32_t *hops  # of each slot. The unseen have the most
    id_key_t *parents
    const id_key_t *keys
    uint32_t level
    bint is_shared
    local_t *reached  # the slots whose hops fell
    Py_ssize_t count, size
    local_t slots[2 * BATCH]
    local_t senders[2 * BATCH]


cdef inline bint take(
    uint32_t *hops, id_key_t *parent, uint32_t level, id_key_t key, bint is_shared
) noexcept nogil:
    """For a slot with `level` hops or more. A shared one that has more has the largest parent."""
    cdef bint is_new = hops[0] != level
    cdef id_key_t old = parent[0]
    if is_shared:
        while key < old and not replaces(parent, &old, key):
            pass
        return is_new and exchanged(hops, level) != level
    hops[0], parent[0] = level, min(key, old ^ (old ^ key) & -<id_key_t>is_new)
    return is_new


cdef void flush(Offers *offers) noexcept nogil:
    cdef uint32_t *hops = offers.hops
    cdef id_key_t *parents = offers.parents
    cdef const id_key_t *keys = offers.keys
    cdef local_t *slots = offers.slots
    cdef local_t *senders = offers.senders
    cdef Py_ssize_t i, kept = 0, size = offers.size, count = offers.count
    cdef uint32_t level = offers.level
    cdef bint is_shared = offers.is_shared
    cdef uint8_t passes[2 * BATCH]
    cdef local_t slot
    # Several loops: a store whose address waits for a load would hold up the loads after it.
    for i in range(size):
        passes[i] = hops[slots[i]] >= level
    for i in range(size):
        slots[kept], senders[kept] = slots[i], senders[i]
        kept += passes[i]
    for i in range(kept):
        prefetch(&parents[slots[i]])
        prefetch(&keys[senders[i]])
    for i in range(kept):
        slot = slots[i]
        passes[i] = take(&hops[slot], &parents[slot], level, keys[senders[i]], is_shared)
    for i in range(kept):
        offers.reached[count] = slots[i]
        count += passes[i]
    offers.size, offers.count = 0, count


cdef inline uint32_t bit(const uint8_t *bits, local_t slot) noexcept nogil:
    return bits[slot >> 3] >> (slot & 7) & 1


def find_heads(
    const offset_t[::1] offsets,
    const local_t[::1] targets,
    const id_key_t[::1] keys,
    rows,
    local_t[::1] heads,
):
    """For a slice of the rows, list the HEADS neighbours with the smallest keys, in rising order.
    A short row is filled up with its own vertex."""
    cdef Py_ssize_t row, at, size, first = rows.start, stop = rows.stop, last = len(targets) - 1
    cdef id_key_t least[HEADS]
    cdef id_key_t key
    cdef local_t *found
    cdef offset_t edge
    with nogil:
        for row in range(first, stop):
            found, size = &heads[row * HEADS], 0
            for at in range(HEADS):
                found[at] = row
            for edge in range(offsets[row], offsets[row + 1]):
                prefetch(&keys[targets[min(edge + 2 * AHEAD, last)]])
                key = keys[targets[edge]]
                if size == HEADS and key >= least[HEADS - 1] or targets[edge] == row:
                    continue
                size = min(size + 1, HEADS)
                at = size - 1
                while at and key < least[at - 1]:
                    least[at], found[at], at = least[at - 1], found[at - 1], at - 1
                least[at], found[at] = key, targets[edge]


@cython.final
cdef class Search:
    """`hops` and `parents` have an entry for each slot, and `keys` one for each that may send.

    `push`, `pull` and `receive` return the slots whose hops fell. Threads may share `pull`; and the
    others if told so, when all offers are of one level, and no slot has more hops but the unseen.
    """

    cdef const offset_t[::1] offsets
    cdef const local_t[::1] targets
    cdef const id_key_t[::1] keys
    cdef uint32_t[::1] hops
    cdef id_key_t[::1] parents
    cdef local_t[:, ::1] lists
    cdef Py_ssize_t own

    def __init__(self, offsets, targets, keys, hops, parents):
        self.offsets, self.targets, self.keys = offsets, targets, keys
        self.hops, self.parents, self.own = hops.view(np.uint32), parents, len(offsets) - 1
        self.lists = np.empty((3, len(hops) + 1), np.uint32)

    def edges(self, const local_t[::1] vertices):
        """How many they have."""
        cdef offset_t total
        with nogil:
            total = self.count_edges(&vertices[0], vertices.shape[0]) if vertices.shape[0] else 0
        return total

    def push(
        self,
        const local_t[::1] frontier,
        const offset_t[::1] firsts,
        uint32_t level,
        bint is_shared,
        numbers,
    ):
        """Offer `level` along a slice of the frontier's edges, numbered by `firsts`."""
        cdef offset_t start = numbers.start, edges = numbers.stop - start
        cdef local_t[::1] reached = np.empty(min(edges, self.hops.shape[0]) + 1, np.uint32)
        cdef Py_ssize_t i = last_up_to(&firsts[0], frontier.shape[0], start)
        cdef Offers offers
        if not edges:
            return reached.base[:0]
        with nogil:
            self.open(&offers, level, is_shared, &reached[0])
            self.send(&offers, &frontier[i], frontier.shape[0] - i, start - firsts[i], edges)
        return reached.base[:offers.count]

    def pull(self, const local_t[::1] heads, const uint8_t[::1] frontier, uint32_t level, rows):
        """Let the unseen among a slice of the rows look for the slots whose bits are set. The first
        head that is set is the parent; only if none is, is the whole row read."""
        cdef Py_ssize_t vertex, i, j, size, missed, start = rows.start, stop = rows.stop
        cdef local_t[::1] reached = np.empty(stop - start + 1, np.uint32)
        if start == stop:
            return reached.base[:0]
        cdef const uint8_t *bits = &frontier[0]
        cdef const local_t *row
        cdef local_t seekers[BATCH]
        cdef uint32_t found[BATCH]
        cdef Offers offers
        with nogil:
            self.open(&offers, level, False, &reached[0])
            while start < stop:
                size = 0
                for vertex in range(start, min(start + BATCH, stop)):
                    seekers[size] = vertex
                    size += self.hops[vertex] > level
                start += BATCH
                for i in range(size):
                    row, found[i] = &heads[<Py_ssize_t>seekers[i] * HEADS], 0
                    stream(row)
                    for j in range(HEADS):
                        found[i] |= bit(bits, row[j]) << j
                missed, j = 0, 0
                for i in range(size):
                    vertex = offers.slots[j] = seekers[missed] = seekers[i]
                    row = &heads[vertex * HEADS]
                    offers.senders[j] = row[trailing_zeros(found[i] | 1 << HEADS - 1)]
                    j += found[i] != 0
                    missed += (found[i] == 0) & (row[HEADS - 1] != vertex)
                offers.size = j
                self.scan(&offers, seekers, missed, bits)
                flush(&offers)
        return reached.base[:offers.count]

    def run(self, const local_t[::1] waiting, uint32_t horizon, offset_t widest, offset_t most):
        """Send from these own vertices and from all that they reach, a level at a time, and offer
        at most `horizon` hops. Stop once `most` edges were followed, or before any level but the
        first that has over `widest`.

        Return the own vertices that still wait, the ghosts reached, and the last level offered.
        """
        cdef uint64_t[::1] seeds = np.empty(waiting.shape[0], np.uint64)
        cdef local_t *now = &self.lists[0, 0]
        cdef local_t *later = &self.lists[1, 0]
        cdef local_t *ghosts = &self.lists[2, 0]
        cdef Py_ssize_t i, seed = 0, size = 0, far = 0, n = waiting.shape[0]
        cdef uint32_t level = 0, offered = 0
        cdef offset_t edges
        cdef local_t slot
        cdef Offers offers
        for i in range(n):
            seeds[i] = <uint64_t>self.hops[waiting[i]] << 32 | waiting[i]
        seeds.base.sort()
        with nogil:
            while size or seed < n:
                level = level + 1 if size else seeds[seed] >> 32
                while seed < n and seeds[seed] >> 32 == level:
                    now[size] = <local_t>seeds[seed]
                    size += self.is_current(&seeds[0], seed)
                    seed += 1
                edges = self.count_edges(now, size)
                if level >= horizon or most < 0 or offered and edges > widest:
                    break
                most, offered = most - edges, level + 1
                self.open(&offers, offered, False, later)
                self.send(&offers, now, size, 0, edges)
                now, later, size = later, now, offers.count
                if self.own < self.hops.shape[0]:
                    size = 0
                    for i in range(offers.count):
                        slot = now[size] = ghosts[far] = now[i]
                        size, far = size + (slot < self.own), far + (slot >= self.own)
            for i in range(seed, n):
                now[size] = <local_t>seeds[i]
                size += self.is_current(&seeds[0], i)
        lists = self.lists.base
        return lists[int(now != &self.lists[0, 0]), :size].copy(), lists[2, :far], offered

    def records(self, const local_t[::1] ghosts):
        """Their offers, for their owners. Each then seems a hop further than it is, so that a later
        offer of as many hops, which may have a smaller parent, is sent too."""
        cdef uint8_t[::1] out = np.empty((ghosts.shape[0] + 1) * sizeof(Record), np.uint8)
        cdef Record *records = <Record *>&out[0]
        cdef Py_ssize_t i
        with nogil:
            for i in range(ghosts.shape[0]):
                records[i].parent, records[i].hops = self.parents[ghosts[i]], self.hops[ghosts[i]]
                self.hops[ghosts[i]] += 1
        return out.base.view(f"V{sizeof(Record)}")[:ghosts.shape[0]]

    def receive(self, bint is_shared, const local_t[::1] vertices, arrived):
        cdef const uint8_t[::1] raw = arrived.view(np.uint8)
        cdef local_t[::1] reached = np.empty(vertices.shape[0] + 1, np.uint32)
        cdef Py_ssize_t i, count = 0, n = vertices.shape[0]
        cdef Record offer
        cdef local_t at
        with nogil:
            for i in range(n):
                if i + AHEAD < n:
                    prefetch(&self.hops[vertices[i + AHEAD]])
                    prefetch(&self.parents[vertices[i + AHEAD]])
                at, offer = vertices[i], (<const Record *>&raw[0])[i]
                if self.hops[at] >= offer.hops:
                    reached[count] = at
                    count += take(
                        &self.hops[at], &self.parents[at], offer.hops, offer.parent, is_shared
                    )
        return reached.base[:count]

    cdef inline bint is_current(self, const uint64_t *seeds, Py_ssize_t i) noexcept nogil:
        """Whether a seed is no repeat, and has not been reached in fewer hops meanwhile."""
        return self.hops[<local_t>seeds[i]] == seeds[i] >> 32 and not (
            i and seeds[i] == seeds[i - 1]
        )

    cdef offset_t count_edges(self, const local_t *vertices, Py_ssize_t n) noexcept nogil:
        cdef offset_t total = 0
        cdef Py_ssize_t i
        for i in range(n):
            total += self.offsets[vertices[i] + 1] - self.offsets[vertices[i]]
        return total

    cdef void open(
        self, Offers *offers, uint32_t level, bint is_shared, local_t *reached
    ) noexcept nogil:
        offers.level, offers.is_shared, offers.reached = level, is_shared, reached
        offers.size = offers.count = 0
        offers.hops, offers.parents, offers.keys = &self.hops[0], &self.parents[0], &self.keys[0]

    cdef void send(
        self, Offers *offers, const local_t *rows, Py_ssize_t n, offset_t skipped, offset_t edges
    ) noexcept nogil:
        """Along so many of the rows' edges, after some of the first row's."""
        if not edges:
            return
        cdef const offset_t *offsets = &self.offsets[0]
        cdef const local_t *targets = &self.targets[0]
        cdef offset_t edge, stop, safe = self.targets.shape[0] - STRIDE
        cdef Py_ssize_t i = 0, j, size = 0
        cdef local_t vertex
        while edges:
            if i + 16 < n:
                prefetch(&offsets[rows[i + 16]])
                prefetch(&targets[offsets[rows[i + 8]]])
            vertex = rows[i]
            edge = offsets[vertex] + skipped
            stop = min(offsets[vertex + 1], edge + edges)
            i, skipped, edges = i + 1, 0, edges - (stop - edge)
            while edge < stop:
                if unlikely(edge > safe):
                    memcpy(&offers.slots[size], &targets[edge], (stop - edge) * sizeof(local_t))
                else:
                    memcpy(&offers.slots[size], &targets[edge], STRIDE * sizeof(local_t))
                for j in range(STRIDE):
                    offers.senders[size + j] = vertex
                size, edge = size + min(stop - edge, STRIDE), edge + STRIDE
                if unlikely(size >= BATCH):
                    offers.size, size = size, 0
                    flush(offers)
        offers.size = size
        flush(offers)

    cdef void scan(
        self, Offers *offers, const local_t *rows, Py_ssize_t n, const uint8_t *bits
    ) noexcept nogil:
        """Give each row an offer from each of its slots whose bit is set."""
        cdef Py_ssize_t i, size = offers.size
        cdef const local_t *row
        cdef offset_t j, length
        cdef local_t vertex
        for i in range(min(n, 8)):
            prefetch(&self.targets[self.offsets[rows[i]]])
        for i in range(n):
            if i + 8 < n:
                row = &self.targets[self.offsets[rows[i + 8]]]
                prefetch(row)
                prefetch(row + 16)
            vertex = rows[i]
            row = &self.targets[self.offsets[vertex]]
            length = self.offsets[vertex + 1] - self.offsets[vertex]
            for j in range(length):
                offers.slots[size], offers.senders[size] = vertex, row[j]
                size += bit(bits, row[j])
                if unlikely(size == 2 * BATCH):
                    offers.size, size = size, 0
                    flush(offers)
        offers.size = size
