"""The steps of a breadth-first search.

A sender *offers* a slot a number of hops, and its own key as the parent. The slot keeps the fewest
hops, and with those the smallest key, so the order of the offers does not matter.
"""

cimport cython
from libc.math cimport INFINITY

include "common.pxi"
include "bisection.pxi"

cdef extern from *:
    int trailing_zeros "__builtin_ctz"(uint32_t bits) noexcept nogil

cpdef enum:
    HEADS = 4

cdef enum:
    BATCH = 512  # offers whose loads overlap
    FAR = 48  # offers between a prefetch and its use
    STRIDE = 4  # edges that are copied at once, so that short rows cost no branch

cdef packed struct Record:  # an offer that crosses to another rank
    id_key_t parent
    uint32_t hops

cdef struct Offers:
    uint32_t *hops  # of each slot. The unseen have the most
    id_key_t *parents
    const id_key_t *keys
    uint32_t level
    local_t *reached  # the slots whose hops fell
    id_key_t *listed  # if not NULL, the offers are only listed: here, and their slots in `reached`
    Py_ssize_t count, size
    local_t slots[2 * BATCH + FAR]
    local_t senders[2 * BATCH + FAR]


cdef inline bint take(
    uint32_t *hops, id_key_t *parent, uint32_t level, id_key_t key
) noexcept nogil:
    """For a slot with `level` hops or more. Return whether they fell."""
    cdef bint is_new = hops[0] != level
    hops[0], parent[0] = level, min(key, parent[0] ^ (parent[0] ^ key) & -<id_key_t>is_new)
    return is_new


cdef void flush(Offers *offers) noexcept nogil:
    cdef uint32_t *hops = offers.hops
    cdef id_key_t *parents = offers.parents
    cdef const id_key_t *keys = offers.keys
    cdef local_t *slots = offers.slots
    cdef local_t *senders = offers.senders
    cdef Py_ssize_t i, kept = 0, size = offers.size, count = offers.count
    cdef uint32_t level = offers.level
    cdef uint8_t passes[2 * BATCH]
    # Several loops: a store whose address waits for a load would hold up the loads after it.
    for i in range(size):
        prefetch(hops + slots[i + FAR])
        passes[i] = hops[slots[i]] >= level
    for i in range(size):
        slots[kept], senders[kept] = slots[i], senders[i]
        kept += passes[i]
    if offers.listed:
        for i in range(kept):
            prefetch(keys + senders[i + FAR])
            offers.reached[count + i], offers.listed[count + i] = slots[i], keys[senders[i]]
        count += kept
    else:
        for i in range(min(kept, FAR)):
            prefetch(parents + slots[i])
            prefetch(keys + senders[i])
        for i in range(kept):
            prefetch(parents + slots[i + FAR])
            prefetch(keys + senders[i + FAR])
            passes[i] = take(&hops[slots[i]], &parents[slots[i]], level, keys[senders[i]])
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
                stream(&targets[edge])
                prefetch(&keys[targets[min(edge + FAR, last)]])
                key = keys[targets[edge]]
                if size == HEADS and key >= least[HEADS - 1] or targets[edge] == row:
                    continue
                size = min(size + 1, HEADS)
                at = size - 1
                while at and key < least[at - 1]:
                    least[at], found[at], at = least[at - 1], found[at - 1], at - 1
                least[at], found[at] = key, targets[edge]


def as_distances(const int32_t[::1] hops, double[::1] out):
    cdef Py_ssize_t i
    cdef double[2] extra = [0, INFINITY]
    with nogil:
        for i in range(hops.shape[0]):
            out[i] = hops[i] + extra[hops[i] < 0]


@cython.final
cdef class Search:
    """`hops` and `parents` have an entry for each slot, and `keys` one for each that may send.

    `accept`, `pull` and `receive` return the slots whose hops fell.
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
        offset_t start,
        offset_t stop,
    ):
        """For the frontier's edges from `start` to `stop`, as `firsts` numbers them, return the
        slots that may take an offer of `level`, and the senders' keys."""
        cdef local_t[::1] slots = np.empty(stop - start + 1, np.uint32)
        cdef id_key_t[::1] keys = np.empty(stop - start + 1, np.int64)
        cdef Py_ssize_t n = frontier.shape[0], i = last_up_to(&firsts[0], n, start)
        cdef Offers offers
        with nogil:
            self.open(&offers, level, &slots[0])
            offers.listed = &keys[0]
            self.send(&offers, &frontier[i], n - i, start - firsts[i], stop - start)
        return slots.base[:offers.count], keys.base[:offers.count]

    def accept(
        self,
        uint32_t level,
        const local_t[::1] slots,
        const id_key_t[::1] keys,
        const offset_t[:, ::1] runs,
    ):
        """Take the offers from runs[0, r] to runs[1, r] for each r, or with None all."""
        cdef bint is_all = runs is None
        cdef Py_ssize_t run, i, start = 0, stop = slots.shape[0], count = 0
        size = stop if is_all else np.diff(runs, axis=0).sum()
        cdef local_t[::1] reached = np.empty(size + 1, np.uint32)
        cdef local_t slot
        with nogil:
            for run in range(1 if is_all else runs.shape[1]):
                if not is_all:
                    start, stop = runs[0, run], runs[1, run]
                for i in range(start, stop):
                    slot = slots[min(i + FAR, stop - 1)]
                    prefetch(&self.hops[slot])
                    prefetch(&self.parents[slot])
                    stream(&slots[i])
                    stream(&keys[i])
                    slot = reached[count] = slots[i]
                    if self.hops[slot] >= level:
                        count += take(&self.hops[slot], &self.parents[slot], level, keys[i])
        return reached.base[:count].copy()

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
            self.open(&offers, level, &reached[0])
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
                self.open(&offers, offered, later)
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

    def receive(self, const local_t[::1] vertices, arrived):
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
                    count += take(&self.hops[at], &self.parents[at], offer.hops, offer.parent)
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
            prefetch(&self.offsets[vertices[min(i + FAR, n - 1)]])
            total += self.offsets[vertices[i] + 1] - self.offsets[vertices[i]]
        return total

    cdef void open(self, Offers *offers, uint32_t level, local_t *reached) noexcept nogil:
        offers.level, offers.reached, offers.listed = level, reached, NULL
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
            if i + 32 < n:
                prefetch(&offsets[rows[i + 32]])
                prefetch(&targets[offsets[rows[i + 16]]])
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
