"""Random walks, many side by side, so that their loads from memory overlap.

A walker asks two things of the index. With a ticket, it is *offered* a neighbour of its vertex.
If node2vec's bias leaves it in *doubt*, it asks whether its last vertex has an edge to that one.
Then it takes the offer, or asks again. Once that has cost as much as reading the whole row, it
*scans* the row and draws from that. Both ways are exact.
"""

include "common.pxi"
include "rows.pxi"

cdef enum:
    BATCH = 128

ctypedef struct walker_t:
    uint64_t counter  # of its random bits
    int64_t here, before, chosen
    int64_t tries  # at this vertex. In a scan, ~tries is the number of the next half cell
    double draw, total  # from 0 up to 1; the scanned mass
    Py_ssize_t number, length

cdef object WALKER = np.dtype("u8, i8, i8, i8, i8, f8, f8, i8, i8")


cdef class Index:
    """Answers for the places of one rank."""

    cdef const row_t[::1] rows
    cdef const local_t[::1] cells
    cdef Py_ssize_t width

    def __init__(self, rows, cells, is_weighted):
        self.rows, self.cells, self.width = rows, cells, 3 if is_weighted else 1

    def offer(self, int64_t[::1] vertices, uint64_t[::1] tickets):
        """Replace each vertex by a neighbour, and each ticket by the degree and a scan's share."""
        cdef Py_ssize_t i, at, n = vertices.shape[0]
        with nogil:
            for i in range((n + BATCH - 1) // BATCH):
                for at in range((i + 1) * BATCH, min((i + 2) * BATCH, n)):
                    prefetch(&self.rows[vertices[at]])
                at = i * BATCH
                self._offer(&vertices[at], &tickets[at], min(BATCH, n - at))

    def have_edges(self, const int64_t[::1] sources, const int64_t[::1] targets, uint8_t[::1] out):
        cdef Py_ssize_t i, at, n = sources.shape[0]
        with nogil:
            for i in range((n + BATCH - 1) // BATCH):
                at = i * BATCH
                self._have_edges(&sources[at], &targets[at], &out[at], min(BATCH, n - at))

    cdef void _offer(self, int64_t *vertices, uint64_t *tickets, Py_ssize_t n) noexcept nogil:
        cdef const local_t *found[BATCH]
        cdef const row_t *rows = &self.rows[0]
        cdef const cell_t *cell
        cdef cell_t nothing = cell_t(0, 0, 0)
        cdef uint64_t ticket, degree, share, at
        cdef Py_ssize_t i, width = self.width
        cdef bint is_first
        for i in range(n):
            ticket, degree = tickets[i], rows[vertices[i]].degree
            at = rows[vertices[i]].start + (ticket >> 2 if ticket & 1 else scaled(ticket, degree))
            found[i] = &self.cells[width * at] if degree else &nothing.target
            prefetch(found[i])
        for i in range(n):
            ticket, degree, share = tickets[i], rows[vertices[i]].degree, 1
            if width == 1:
                vertices[i] = found[i][0]
            else:  # what `scaled` left of the ticket is the coin
                cell = <const cell_t *>found[i]
                is_first = ticket & 2 if ticket & 1 else ticket * degree >> 32 < cell.share
                vertices[i] = found[i][2 - 2 * (is_first != 0)]
                share = cell.share if ticket & 2 else <uint32_t>~cell.share
            tickets[i] = degree << 32 | share
            prefetch(&rows[vertices[i]])

    cdef void _have_edges(
        self, const int64_t *sources, const int64_t *targets, uint8_t *out, Py_ssize_t n
    ) noexcept nogil:
        """Bisections, which take turns."""
        cdef const local_t *lows[BATCH]
        cdef uint32_t spans[BATCH]
        cdef uint8_t open[BATCH]
        cdef Py_ssize_t i, at, half, left = 0, kept, width = self.width
        for i in range(n):
            spans[i], open[left] = self.rows[sources[i]].degree, i
            lows[i] = &self.cells[width * self.rows[sources[i]].start]
            prefetch(lows[i] + width * (spans[i] >> 1))
            left += spans[i] > 1
        while left:
            kept = 0
            for at in range(left):
                i = open[kept] = open[at]
                half = spans[i] >> 1
                lows[i] += width * half * (lows[i][width * half] <= targets[i])
                spans[i] -= half
                prefetch(lows[i] + width * (spans[i] >> 1))
                kept += spans[i] > 1
            left = kept
        for i in range(n):
            out[i] = lows[i][0] == targets[i]


cdef class Walkers:
    """Each row of `paths` gets a walk from its first entry, and `lengths` says how much of it.

    `run` does all on one index, in which the first entries are places. Or else they are keys, and
    the caller repeats `ask`, `doubt` and `settle`, and brings the answers from any ranks.
    """

    cdef int64_t[:, ::1] paths
    cdef int64_t[::1] lengths
    cdef const uint64_t[::1] streams
    cdef double back, near, far
    cdef bint is_biased
    cdef Py_ssize_t started
    cdef readonly Py_ssize_t count  # of those on their way
    cdef walker_t[::1] walkers
    # Each walker's question or answer; and the walker, the question and the answer of each doubt.
    cdef int64_t[::1] vertices, doubters, sources, targets
    cdef uint64_t[::1] tickets
    cdef uint8_t[::1] answers
    cdef Py_ssize_t doubts

    def __init__(self, paths, lengths, streams, double p, double q):
        self.paths, self.lengths, self.streams = paths, lengths, streams
        cdef double least = min(p, 1.0, q)
        self.back, self.near, self.far = least / p, least, least / q
        self.is_biased = p != 1 or q != 1

    cdef allocate(self, Py_ssize_t size):
        size = max(size, 1)
        self.walkers = np.empty(size, WALKER)
        self.vertices, self.doubters, self.sources, self.targets = np.empty((4, size), np.int64)
        self.tickets, self.answers = np.empty(size, np.uint64), np.empty(size, np.uint8)

    def run(self, Index index):
        self.allocate(BATCH)
        with nogil:
            while self.start(&index.rows[0]) if self.paths.shape[0] else 0:
                self._ask()
                index._offer(&self.vertices[0], &self.tickets[0], self.count)
                if self.is_biased:
                    self._doubt()
                    index._have_edges(
                        &self.sources[0], &self.targets[0], &self.answers[0], self.doubts
                    )
                self._settle(&index.rows[0])

    def start_all(self):
        self.allocate(self.paths.shape[0])
        self.start(NULL)

    def ask(self):
        """Return the vertices and the tickets for `Index.offer`. Put its answers in their place."""
        with nogil:
            self._ask()
        return [x[:self.count] for x in (self.vertices.base, self.tickets.base)]

    def doubt(self):
        """Return the arguments for `Index.have_edges`."""
        with nogil:
            self._doubt()
        return [x[:self.doubts] for x in (self.sources.base, self.targets.base, self.answers.base)]

    def settle(self):
        with nogil:
            self._settle(NULL)

    cdef Py_ssize_t start(self, const row_t *rows) noexcept nogil:
        """Start walkers while there is room. Return how many are on their way."""
        cdef Py_ssize_t i
        cdef int64_t first
        while self.count < self.walkers.shape[0] and self.started < self.paths.shape[0]:
            i, first = self.started, self.paths[self.started, 0]
            self.walkers[self.count] = walker_t(self.streams[i], first, first, first, 0, 0, 0, i, 1)
            self.paths[i, 0], self.lengths[i] = rows[first].key if rows else first, 1
            self.started, self.count = i + 1, self.count + (self.paths.shape[1] > 1)
        return self.count

    cdef void _ask(self) noexcept nogil:
        """An even ticket is random bits. An odd one holds the number of a half cell."""
        cdef walker_t *walkers = &self.walkers[0]
        cdef int64_t *vertices = &self.vertices[0]
        cdef uint64_t *tickets = &self.tickets[0]
        cdef Py_ssize_t i
        for i in range(self.count):
            walkers[i].counter += 2 * STRIDE
            vertices[i], tickets[i] = walkers[i].here, mix(walkers[i].counter) & ~1ULL
            if unlikely(walkers[i].tries < 0):
                tickets[i] = ~walkers[i].tries << 1 | 1

    cdef void _doubt(self) noexcept nogil:
        cdef double low = min(self.near, self.far), high = max(self.near, self.far)
        cdef Py_ssize_t i, n = 0
        cdef walker_t *walker
        cdef bint matters
        for i in range(self.count):
            walker = &self.walkers[i]
            walker.draw = <int64_t>(mix(walker.counter + STRIDE) >> 11) * 2.0**-53
            matters = (walker.tries < 0) | (walker.draw >= low) & (walker.draw < high)
            self.doubters[n], self.sources[n], self.targets[n] = i, walker.before, self.vertices[i]
            matters &= (walker.length > 1) & (self.tickets[i] >> 33 > 0) & (low < high)
            n += matters & (self.vertices[i] != walker.before)
        self.doubts = n

    cdef void _settle(self, const row_t *rows) noexcept nogil:
        cdef walker_t *walkers = &self.walkers[0]
        cdef int64_t *paths = &self.paths[0, 0] if self.count else NULL
        cdef walker_t *walker
        cdef Py_ssize_t i = self.count, doubt = self.doubts - 1, length = self.paths.shape[1]
        cdef int64_t offer, degree
        cdef bint is_near, is_biased = self.is_biased
        while i:  # from the last, which takes the place of any that ends
            i -= 1
            walker, offer, degree = &walkers[i], self.vertices[i], self.tickets[i] >> 32
            if is_biased and degree > 1 and walker.length > 1:
                is_near = doubt >= 0 and self.doubters[doubt] == i
                doubt, is_near = doubt - is_near, is_near and self.answers[doubt]
                if not self.decides(walker, offer, is_near, degree, <uint32_t>self.tickets[i]):
                    continue
                offer, walker.tries, walker.total = walker.chosen, 0, 0
            if degree:
                paths[walker.number * length + walker.length] = rows[offer].key if rows else offer
                walker.before, walker.here, walker.length = walker.here, offer, walker.length + 1
            if unlikely(not degree or walker.length == length):
                self.lengths[walker.number] = walker.length
                self.count -= 1
                walker[0] = walkers[self.count]

    cdef inline bint decides(
        self, walker_t *walker, int64_t offer, bint is_near, int64_t degree, uint32_t share
    ) noexcept nogil:
        """Whether the walker has now `chosen` its next vertex."""
        cdef double bias = self.back if offer == walker.before else self.far
        bias = self.near if is_near else bias
        if unlikely(walker.tries < 0):
            walker.total += bias * share
            if walker.draw * walker.total < bias * share:
                walker.chosen = offer
            walker.tries -= 1
            return ~walker.tries == 2 * degree
        walker.chosen = offer
        walker.tries = walker.tries + 1 if walker.tries < 2 * degree else -1
        return walker.draw < bias
