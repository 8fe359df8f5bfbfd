"""One rank's part of a search for shortest paths, in rounds that need no barrier.

A vertex that has improved is *fresh*. A round takes the fresh vertices up to a limit as its
frontier, and relaxes their edges. The others go to the *far* pile, which is read only when the
limit moves. A frontier holds copies of its routes, so the order of the offers changes nothing.
"""

cimport cython
from libc.math cimport INFINITY

from bsp.kernels import threads

include "common.pxi"
include "atomics.pxi"
include "routes.pxi"

cdef enum:
    ROUND_COST = 128  # of an empty round, in edge visits
    VISIT_COST = 2  # in the items of `threads.cut`
    SLOT_COST = 8
    DENSE = 32  # with one vertex in so many listed, all are read in order

cdef enum phase_t:
    SELECT_FRESH, SELECT_FAR, SELECT_ALL, RELAX, RECEIVE, PULL


cpdef double adapted(
    double width, double widest, double visits, double revisits, double overhead, double rare
) noexcept nogil:
    """A bucket's next width, after one that cost so many visits, and `overhead` besides."""
    if revisits > overhead and 8 * revisits > visits:
        return width / 1.5
    if visits < overhead or visits < 16 * overhead and revisits < rare * visits:
        return min(1.3 * width, max(width, widest))
    return width


@cython.final
cdef class Relaxer:
    """`slots` has their distances, parents, hops and status, and `listed` the vertices that are
    fresh or far by that. One length stands for all."""

    cdef object arrays, room  # keep what the pointers point to
    cdef routes_t routes
    cdef const id_key_t *keys
    cdef const id_key_t *slot_keys
    cdef const local_t *listed  # the old far pile, or who receives
    cdef const route_t *received
    cdef local_t *spare
    cdef sender_t *frontier
    cdef Py_ssize_t capacity, small
    cdef double limit, window
    cdef char gap[64]  # pieces write to what follows, so it gets its own cache lines
    cdef pile_t fresh, far, outgoing
    cdef Py_ssize_t senders, visits, revisits

    def __init__(self, view, lengths, keys, slots, bint is_signed, listed, pending=None):
        cdef routes_t *r = &self.routes
        lists = np.empty((4, len(slots[0])), np.uint32)
        self.arrays = view.starts, view.stops, view.targets, lengths, keys, slots, pending, lists
        r.starts, r.stops = <offset_t *>address(view.starts), <offset_t *>address(view.stops)
        r.targets, r.lengths = <local_t *>address(view.targets), address(lengths)
        r.mask, r.width, r.is_signed = -(len(lengths) > 1), lengths.itemsize, is_signed
        r.distances, r.parents = <double *>address(slots[0]), <id_key_t *>address(slots[1])
        r.hops, r.status = <uint32_t *>address(slots[2]), <uint8_t *>address(slots[3])
        r.pending = NULL if pending is None else <uint32_t *>address(pending)
        r.vertices, r.horizon = len(keys), INFINITY
        r.fresh, r.outgoing = &self.fresh, &self.outgoing
        self.fresh = filled(lists[0], listed[slots[3][listed] & FRESH != 0], slots[0])
        self.far = filled(lists[1], listed[slots[3][listed] & FAR != 0], slots[0])
        self.outgoing.slots, self.spare = <local_t *>address(lists[2]), <local_t *>address(lists[3])
        self.keys, self.small = <id_key_t *>address(keys), 2 * threads.PIECE_ITEMS

    def figures(self):
        """The least distance that may wait, the window, the fresh and the far vertices, and the
        edges of the last run: all, and those not for the first time."""
        nearest = min(self.fresh.low, self.far.low if self.far.size else INFINITY)
        return nearest, self.window, self.fresh.size, self.far.size, self.visits, self.revisits

    def run(self, search, double ceiling, double widest, Py_ssize_t quota):
        """Run rounds on the vertices up to `ceiling`, until they have cost `quota` visits."""
        cdef Py_ssize_t visits = 0, revisits = 0
        cdef bint moves
        self.far.low, self.window = search.nearest, search.window
        self.routes.horizon = search.horizon
        self.visits, self.revisits, self.limit = 0, 0, -INFINITY
        with nogil:
            while self.visits < quota and self.fresh.size + self.far.size:
                if min(self.fresh.low, self.far.low) > ceiling:
                    break
                moves = self.fresh.low > self.limit or self.visits - visits >= self.far.size
                if moves and self.limit > -INFINITY:
                    self.window = adapted(
                        self.window, widest, self.visits - visits, self.revisits - revisits,
                        ROUND_COST + self.far.size / 4.0, 0.02,
                    )
                if moves:
                    self.limit = min(min(self.fresh.low, self.far.low) + self.window, ceiling)
                    visits, revisits = self.visits, self.revisits
                quota -= 1 + moves * self.far.size // 4
                self.round(moves and self.far.low <= self.limit)

    def run_in_order(self, Py_ssize_t releases, Py_ssize_t quota):
        """Run rounds on the vertices that have no edge `pending`, or were expanded before. If there
        are none, release all that wait, but only so many times."""
        self.visits, self.revisits, self.window = 0, 0, INFINITY
        with nogil:
            while self.visits < quota and (self.fresh.size or self.far.size and releases):
                self.limit = -INFINITY if self.fresh.size else INFINITY
                releases, quota = releases - (not self.fresh.size), quota - 1
                self.round(not self.fresh.size)

    def send(self):
        """The ghosts that have news since the last call, and their routes."""
        cdef routes_t r = self.routes
        cdef Py_ssize_t i, n = self.outgoing.size
        cdef local_t slot
        routes, self.outgoing.size = np.empty(n, ROUTE), 0
        cdef route_t *sent = <route_t *>address(routes)
        with nogil:
            for i in range(n):
                slot = self.outgoing.slots[i]
                sent[i] = route_t(r.distances[slot], r.parents[slot], hops_of(&r, slot), 0)
                r.status[slot] &= ~FRESH
                if r.pending:
                    sent[i].heard, r.pending[slot] = -r.pending[slot], 0
        return self.arrays[7][2, :n], routes

    def receive(self, vertices, routes):
        """Consider these routes to own vertices."""
        self.listed, self.received = <local_t *>address(vertices), <route_t *>address(routes)
        cdef Py_ssize_t count = len(vertices)
        with nogil:
            self.share(RECEIVE, count, SLOT_COST * count)

    def pull(self, keys):
        """Fetch the offers that were held back. The edges are symmetric, all slots have their
        distances and these keys, and no vertex within the horizon waits."""
        self.slot_keys = <id_key_t *>address(keys)
        self.share(PULL, self.routes.vertices, VISIT_COST * self.routes.vertices)

    cdef int round(self, bint reads_far) except -1 nogil:
        cdef Py_ssize_t visits = self.visits, vertices = self.routes.vertices
        reads_far |= DENSE * self.fresh.size > vertices
        cdef Py_ssize_t fresh = self.fresh.size, far = self.far.size * reads_far
        if min(fresh + far, vertices) > self.capacity:
            self.capacity = min(8 * (fresh + far), vertices)
            with gil:
                self.room = np.empty(self.capacity * sizeof(sender_t), np.uint8)
                self.frontier = <sender_t *>address(self.room)
        self.senders, self.fresh.size, self.fresh.low = 0, 0, INFINITY
        if reads_far:
            self.far, self.spare = pile_t(self.spare, 0, INFINITY), self.far.slots
            self.listed = self.spare
        if DENSE * (fresh + far) > vertices:
            self.share(SELECT_ALL, vertices, vertices + SLOT_COST * (fresh + far))
        else:
            self.share(SELECT_FAR, far, SLOT_COST * far)
            self.share(SELECT_FRESH, fresh, SLOT_COST * fresh)
        return self.share(RELAX, self.senders, VISIT_COST * (self.visits - visits))

    cdef int share(self, phase_t phase, Py_ssize_t count, Py_ssize_t cost) except -1 nogil:
        if cost < self.small or count < 2:
            self.work(phase, 0, count, False)
        else:
            with gil:
                on_threads(self, phase, threads.cut(count, <double>cost / count))

    cdef void work(self, phase_t phase, Py_ssize_t at, Py_ssize_t stop, bint locks) noexcept nogil:
        cdef local_t listed[CHUNK]
        cdef Py_ssize_t i, count, size
        while at < stop:
            count, size = stop - at if phase == RELAX else min(CHUNK, stop - at), 0
            if phase == RELAX:
                relax(self.routes, self.frontier + at, count, locks)
            elif phase == RECEIVE:
                accept(self.routes, self.listed + at, self.received + at, count, locks)
            elif phase == PULL:
                pull(self.routes, self.slot_keys, at, count, locks)
            elif phase == SELECT_FRESH:
                self.select(self.fresh.slots + at, count, FRESH)
            elif phase == SELECT_FAR:
                self.select(self.listed + at, count, FAR)
            else:
                for i in range(at, at + count):
                    listed[size] = i
                    size += self.routes.status[i] & (FRESH | FAR) != 0
                self.select(listed, size, FRESH | FAR)
            at += count

    cdef void select(self, const local_t *listed, Py_ssize_t n, uint8_t bits) noexcept nogil:
        """Move these vertices from the lists with those bits to the frontier or the far pile."""
        cdef routes_t r = self.routes
        cdef local_t near[CHUNK]
        cdef local_t kept[CHUNK]
        cdef uint8_t is_near[CHUNK]
        cdef Py_ssize_t i, size = 0, count = 0, visits = 0, revisits = 0
        cdef double limit = self.limit, low = INFINITY
        cdef double[2] if_near = [0, INFINITY]
        cdef sender_t *rows
        cdef local_t vertex
        cdef bint is_new
        for i in range(n):
            is_near[i] = r.distances[listed[i]] <= limit
        for i in range(n if r.pending else 0):
            is_near[i] |= r.status[listed[i]] & EXPANDED != 0 or not r.pending[listed[i]]
        for i in range(n):
            low = min(low, r.distances[listed[i]] + if_near[is_near[i]])
            near[size] = kept[count] = listed[i]
            size, count = size + is_near[i], count + 1 - is_near[i]
        if bits & FRESH:
            count = sieve(r.status, kept, count, bits, FAR)
        pile(&self.far, kept, count, low)
        for i in range(size):
            prefetch(&r.starts[near[i]])
            prefetch(&self.keys[near[i]])
        size = sieve(r.status, near, size, bits, 0)
        rows = self.frontier + reserve(&self.senders, size)
        for i in range(size):
            vertex, is_new = near[i], not r.status[near[i]] & EXPANDED
            rows[i] = sender_t(
                route_t(r.distances[vertex], self.keys[vertex], hops_of(&r, vertex) + 1, is_new),
                r.starts[vertex],
                r.stops[vertex],
            )
            visits += rows[i].stop - rows[i].start
            revisits += (rows[i].stop - rows[i].start) * (not is_new)
            r.status[vertex] = r.status[vertex] & ~WAITING | EXPANDED
        reserve(&self.visits, visits)
        reserve(&self.revisits, revisits)


cdef inline Py_ssize_t sieve(
    uint8_t *status, local_t *vertices, Py_ssize_t n, uint8_t lost, uint8_t won
) noexcept nogil:
    """All lose some bits. Keep those that wait and lack the bit `won`, which they get."""
    cdef uint8_t stays[CHUNK]
    cdef Py_ssize_t i, count = 0
    for i in range(n):
        stays[i] = status[vertices[i]] & ~lost & (WAITING | won) == WAITING
        status[vertices[i]] = status[vertices[i]] & ~lost | won * stays[i]
    for i in range(n):
        vertices[count] = vertices[i]
        count += stays[i]
    return count


cdef pile_t filled(room, vertices, distances):
    room[:len(vertices)] = vertices
    return pile_t(<local_t *>address(room), len(vertices), distances[vertices].min(initial=np.inf))


cdef on_threads(Relaxer relaxer, phase_t phase, pieces):
    def work(piece):
        cdef Py_ssize_t start = piece.start, stop = piece.stop
        cdef bint locks = threads.count > 1
        with nogil:
            relaxer.work(phase, start, stop, locks)

    threads.each(work, pieces)
