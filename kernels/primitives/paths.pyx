"""Edge relaxation for shortest paths, in phases whose pieces can run side by side.

`select` takes a frontier from the waiting vertices. `relax` lists the offers along its edges that
could win, by block of targets. `accept` applies one block's offers. `close` ends the superstep.
*Senders* are rows of int64 that begin with a distance's bits and a key.

A parent is the smallest key among the best offers of the superstep that set the distance. That
does not depend on the offers' order, and forms a tree even across edges of length zero.
"""

cimport cython
from libc.math cimport INFINITY

include "common.pxi"

cdef extern from "<fenv.h>" nogil:
    int FE_UPWARD
    int fegetround()
    int fesetround(int)

ctypedef fused length_t:
    float
    double

ctypedef struct route_t:
    double distance
    id_key_t parent

ctypedef struct sender_t:  # a row of a frontier
    double distance
    id_key_t key
    offset_t stop  # of its edges
    offset_t edges  # its own and those of all rows before it

ctypedef struct offer_t:
    double distance
    local_t slot
    local_t sender  # a row of the senders

cdef enum:
    CHUNK = 512  # items that are judged at a time, so that their loads overlap

cpdef enum:  # bits of a slot's status
    IMPROVED = 1  # in this superstep
    WAITING = 2  # to be selected
    EXPANDED = 4  # its edges were relaxed before
    HAS_PARENT = 8

ROUTE = np.dtype([("distance", np.float64), ("parent", np.int64)])


cdef inline int32_t logarithm(double distance) noexcept nogil:
    """In sixteenths of a doubling. A smaller distance never gives a larger value."""
    cdef int64_t bits = 0
    memcpy(&bits, &distance, 8)
    return bits >> 48


cdef inline uint8_t coarse(double distance, int32_t floor) noexcept nogil:
    return min(max(logarithm(distance) - floor, 0), 255)


cdef void *address(array) except? NULL:
    cdef const uint8_t[::1] raw = array.view(np.uint8)
    return <void *>&raw[0] if raw.shape[0] else NULL


@cython.final
cdef class Offers:
    """Room for the offers along the edges from `first` to `last`, with as many blocks as pieces.

    Piece p has those for block b from runs[p, b] to runs[p, b + 1].
    """

    cdef const int64_t[:, ::1] senders
    cdef double[::1] room
    cdef offset_t[:, ::1] runs
    cdef Py_ssize_t first

    def __init__(self, senders, Py_ssize_t first, Py_ssize_t last, Py_ssize_t pieces):
        self.senders, self.first, self.room = senders, first, np.empty(2 * (last - first))
        self.runs = np.zeros((pieces, pieces + 2), np.int64)

    cdef void add(
        self, Py_ssize_t piece, offset_t start, const offer_t *offers, Py_ssize_t count, int shift
    ) noexcept nogil:
        cdef offer_t *items = <offer_t *>&self.room[0]
        cdef offset_t *runs = &self.runs[piece, 0]
        cdef Py_ssize_t i, block, blocks = self.runs.shape[0]
        for i in range(count):
            runs[block_of(offers[i].slot, shift, blocks) + 2] += 1
        runs[0] = runs[1] = start - self.first
        for block in range(blocks):
            runs[block + 2] += runs[block + 1]
        for i in range(count):
            block = block_of(offers[i].slot, shift, blocks) + 1
            items[runs[block]] = offers[i]
            runs[block] += 1


cdef inline Py_ssize_t block_of(local_t slot, int shift, Py_ssize_t blocks) noexcept nogil:
    """Stretches of slots are dealt out, since the hubs stand together."""
    return <uint64_t><uint32_t>((slot >> shift) * 0x9E3779B1U) * blocks >> 32


@cython.final
cdef class Relaxer:
    """One rank's part of one search. `slots` has their routes, status and bounds."""

    cdef object arrays  # keeps what the pointers point to
    cdef const offset_t *starts
    cdef const offset_t *stops
    cdef const local_t *targets
    cdef const void *lengths
    cdef const id_key_t *keys
    cdef route_t *routes
    cdef uint8_t *status
    cdef uint8_t *bounds  # coarse distances, which answer most questions from the cache
    cdef Py_ssize_t vertices, entries
    cdef offset_t mask  # of an edge's place among the lengths
    cdef int32_t floor, shift
    cdef bint is_narrow, rounds_up

    def __init__(self, view, lengths, keys, slots, double longest, bint rounds_up):
        """One length stands for all. Each slot must pass through `scan` first."""
        routes, status, bounds = slots
        self.arrays = view.starts, view.stops, view.targets, lengths, keys, routes, status, bounds
        self.starts, self.stops = <offset_t *>address(view.starts), <offset_t *>address(view.stops)
        self.targets, self.lengths = <local_t *>address(view.targets), address(lengths)
        self.keys, self.routes = <id_key_t *>address(keys), <route_t *>address(routes)
        self.status, self.bounds = <uint8_t *>address(status), <uint8_t *>address(bounds)
        self.vertices, self.entries, self.rounds_up = len(keys), len(view.targets), rounds_up
        self.mask, self.is_narrow = -(len(lengths) > 1), lengths.dtype == np.float32
        self.floor = max(logarithm(longest) - 16 * 10, 0)  # so the range ends at 64 times that
        self.shift = min(len(routes).bit_length() // 2, 10)

    def scan(self, Py_ssize_t start, Py_ssize_t stop):
        """Take note of these slots' distances. Return those that wait, and the nearest distance."""
        cdef local_t[::1] waiting = np.empty(stop - start, np.uint32)
        cdef Py_ssize_t slot, count = 0
        cdef double nearest = INFINITY
        with nogil:
            for slot in range(start, stop):
                self.bounds[slot] = coarse(self.routes[slot].distance, self.floor)
                if self.status[slot] & WAITING:
                    waiting[count], nearest = slot, min(nearest, self.routes[slot].distance)
                    count += 1
        return waiting.base[:count], nearest

    def select(self, local_t[::1] waiting, double limit):
        """Take the vertices up to `limit` out of the list. Return them as a frontier, the rest,
        the nearest distance of the rest, and the edges: all, and those not for the first time."""
        cdef Py_ssize_t i, count, size = 0, kept = 0, first = 0, n = waiting.shape[0]
        cdef int64_t[:, ::1] rows = np.empty((n + 1, 4), np.int64)
        cdef sender_t *frontier = <sender_t *>&rows[0, 0]
        cdef local_t near[CHUNK]
        cdef uint8_t is_near[CHUNK]
        cdef uint8_t bound
        cdef local_t vertex
        cdef offset_t degree, visits = 0, revisits = 0
        cdef double distance, nearest = INFINITY
        with nogil:
            while first < n:
                bound, count = coarse(max(limit, nearest), self.floor), 0
                for i in range(min(CHUNK, n - first)):
                    is_near[i] = self.bounds[waiting[first + i]] <= bound
                for i in range(min(CHUNK, n - first)):
                    near[count] = waiting[kept] = waiting[first + i]
                    count, kept = count + is_near[i], kept + (not is_near[i])
                for i in range(count):
                    prefetch(&self.routes[near[i]])
                for i in range(count):
                    distance = self.routes[near[i]].distance
                    frontier[size].distance, frontier[size].key = distance, near[i]
                    waiting[kept] = near[i]
                    nearest = min(nearest, INFINITY if distance <= limit else distance)
                    size, kept = size + (distance <= limit), kept + (distance > limit)
                first += CHUNK
            for i in range(-AHEAD, size):
                if i + AHEAD < size:
                    prefetch(&self.starts[frontier[i + AHEAD].key])
                    prefetch(&self.keys[frontier[i + AHEAD].key])
                    prefetch(&self.status[frontier[i + AHEAD].key])
                if i >= 0:
                    vertex = frontier[i].key
                    frontier[i].key, frontier[i].stop = self.keys[vertex], self.stops[vertex]
                    degree = self.stops[vertex] - self.starts[vertex]
                    visits = frontier[i].edges = visits + degree
                    revisits += degree * (self.status[vertex] & EXPANDED != 0)
                    self.status[vertex] = self.status[vertex] & HAS_PARENT | EXPANDED
        return rows.base[:size], waiting.base[:kept], nearest, visits, revisits

    def relax(
        self,
        double horizon,
        const local_t[::1] vertices,
        const int64_t[:, ::1] senders,
        offset_t start,
        offset_t stop,
        Offers offers=None,
        Py_ssize_t piece=0,
    ):
        """Add to `offers` those up to `horizon` along these of a frontier's edges. Or given own
        `vertices`, these of the routes to them. Without `offers`, accept them at once."""
        cdef double[::1] room = np.empty(2 * (stop - start))
        cdef offer_t *listed = <offer_t *>&room[0]
        cdef const sender_t *rows = <const sender_t *>&senders[0, 0]
        cdef Py_ssize_t i, count, size = senders.shape[0]
        cdef local_t[::1] improved = np.empty(stop - start, np.uint32) if offers is None else None
        cdef int rounding = fegetround()
        with nogil:
            if self.rounds_up:
                fesetround(FE_UPWARD)
            if vertices is not None:
                for i in range(start, stop):
                    listed[i - start] = offer_t((<const double *>&senders[i, 0])[0], vertices[i], i)
                count = self.sift(listed, 0, stop - start)
            elif self.is_narrow:
                count = walk(self, <float *>self.lengths, rows, size, start, stop, horizon, listed)
            else:
                count = walk(self, <double *>self.lengths, rows, size, start, stop, horizon, listed)
            if self.rounds_up:
                fesetround(rounding)
            if offers is None:
                count = self.apply(listed, count, senders, &improved[0])
            else:
                offers.add(piece, start, listed, count, self.shift)
        return improved.base[:count] if offers is None else None

    cdef Py_ssize_t sift(self, offer_t *offers, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
        """Keep those from `first` on that could win, and return where they end."""
        cdef const uint8_t *bounds = self.bounds
        cdef uint8_t passes[2 * CHUNK]
        cdef Py_ssize_t i, count, kept = first
        cdef int32_t floor = self.floor
        cdef offer_t offer
        while first < end:
            count = min(2 * CHUNK, end - first)
            # Two loops: a store whose address waits for a load would hold up the loads after it.
            for i in range(count):
                offer = offers[first + i]
                passes[i] = coarse(offer.distance, floor) <= bounds[offer.slot]
            for i in range(count):
                offers[kept] = offers[first + i]
                kept += passes[i]
            first += count
        return kept

    def accept(self, Offers offers, Py_ssize_t block):
        """Apply a block's offers. Return the slots that had not yet improved in this superstep."""
        cdef const offset_t[:, ::1] runs = offers.runs
        cdef const int64_t[:, ::1] senders = offers.senders
        cdef const offer_t *items = <offer_t *>&offers.room[0]
        cdef Py_ssize_t piece, size = 1, count = 0
        for piece in range(runs.shape[0]):
            size += runs[piece, block + 1] - runs[piece, block]
        cdef local_t[::1] improved = np.empty(size, np.uint32)
        with nogil:
            for piece in range(runs.shape[0]):
                size = runs[piece, block + 1] - runs[piece, block]
                count += self.apply(items + runs[piece, block], size, senders, &improved[count])
        return improved.base[:count]

    cdef Py_ssize_t apply(
        self, const offer_t *offers, Py_ssize_t n, const int64_t[:, ::1] senders, local_t *improved
    ) noexcept nogil:
        cdef route_t *routes = self.routes
        cdef uint8_t *status = self.status
        cdef Py_ssize_t i, count = 0
        cdef local_t slot
        cdef route_t route
        for i in range(-AHEAD, n):
            if i + AHEAD < n:
                prefetch(&routes[offers[i + AHEAD].slot])
                prefetch(&status[offers[i + AHEAD].slot])
            if i < 0:
                continue
            slot, route = offers[i].slot, route_t(offers[i].distance, senders[offers[i].sender, 1])
            if route.distance < routes[slot].distance:
                routes[slot], improved[count] = route, slot
                count += not status[slot] & IMPROVED
                status[slot] |= IMPROVED
                self.bounds[slot] = coarse(route.distance, self.floor)
            elif route.distance == routes[slot].distance and status[slot] & IMPROVED:
                routes[slot].parent = min(routes[slot].parent, route.parent)
        return count

    def close(self, local_t[::1] improved):
        """Let the own vertices among these slots wait. Return those that did not wait before, in
        the same array, and the nearest distance."""
        cdef Py_ssize_t i, n = improved.shape[0], count = 0
        cdef double nearest = INFINITY
        cdef local_t slot
        cdef uint8_t status
        cdef bint is_own
        with nogil:
            for i in range(n):
                if i + AHEAD < n:
                    prefetch(&self.routes[improved[i + AHEAD]])
                    prefetch(&self.status[improved[i + AHEAD]])
                slot = improved[count] = improved[i]
                status, is_own = self.status[slot], slot < self.vertices
                count += is_own & (not status & WAITING)
                self.status[slot] = is_own * (status & EXPANDED | WAITING | HAS_PARENT)
                nearest = min(nearest, self.routes[slot].distance if is_own else INFINITY)
        return improved.base[:count], nearest

    def pull(
        self,
        const double[::1] known,
        const id_key_t[::1] keys,
        double horizon,
        Py_ssize_t start,
        Py_ssize_t stop,
    ):
        """Let each of these slots that is beyond the horizon fetch the offers that were held back,
        and `scan` them. The edges are undirected, `known` and `keys` are those of all slots, and
        no nearer vertex waits."""
        cdef Py_ssize_t slot
        with nogil:
            for slot in range(start, stop):
                if slot >= self.vertices:
                    self.routes[slot].distance = known[slot]
                elif known[slot] > horizon and self.is_narrow:
                    pull(self, <float *>self.lengths, &known[0], &keys[0], horizon, slot)
                elif known[slot] > horizon:
                    pull(self, <double *>self.lengths, &known[0], &keys[0], horizon, slot)
        return self.scan(start, stop)


cdef Py_ssize_t walk(
    Relaxer search,
    const length_t *lengths,
    const sender_t *frontier,
    Py_ssize_t size,
    offset_t done,
    offset_t last,
    double horizon,
    offer_t *offers,
) noexcept nogil:
    cdef const local_t *targets = search.targets
    cdef const uint8_t *bounds = search.bounds
    cdef Py_ssize_t row = 0, span = size, sifted = 0, count = 0
    cdef offset_t edge, start, stop, mask = search.mask
    cdef double base
    while span > 1:  # bisect for the row of the first edge
        row += (span >> 1) * (frontier[row + (span >> 1) - 1].edges <= done)
        span -= span >> 1
    while done < last:
        if row + 8 < size:
            stop = frontier[row + 8].stop
            start = stop - (frontier[row + 8].edges - frontier[row + 7].edges)
            stop = min(stop, start + 32) - 1
            prefetch(&targets[start])
            prefetch(&targets[stop])
            prefetch(&lengths[start & mask])
            prefetch(&lengths[stop & mask])
        base, start = frontier[row].distance, frontier[row].stop - (frontier[row].edges - done)
        stop = min(frontier[row].stop, start + min(CHUNK, last - done))
        for edge in range(start, stop):
            if base + lengths[edge & mask] <= horizon:
                prefetch(&bounds[targets[edge]])
                offers[count] = offer_t(base + lengths[edge & mask], targets[edge], row)
                count += 1
        done += stop - start
        row += done == frontier[row].edges
        if count - sifted > CHUNK:
            sifted = count = search.sift(offers, sifted, count)
    return search.sift(offers, sifted, count)


cdef inline void pull(
    Relaxer search,
    const length_t *lengths,
    const double *known,
    const id_key_t *keys,
    double horizon,
    Py_ssize_t vertex,
) noexcept nogil:
    cdef const local_t *targets = search.targets
    cdef offset_t edge, last = search.entries - 1, mask = search.mask
    cdef local_t parent = 0
    cdef double offered, best = INFINITY, farthest = 0
    for edge in range(search.starts[vertex], search.stops[vertex], 16):
        stream(&targets[edge])
        stream(&lengths[edge & mask])
    for edge in range(search.starts[vertex], search.stops[vertex]):
        prefetch(&known[targets[min(edge + 2 * AHEAD, last)]])
        offered = known[targets[edge]] + lengths[edge & mask]
        farthest = max(farthest, known[targets[edge]])
        if unlikely(offered == best) and best < INFINITY and keys[targets[edge]] < keys[parent]:
            parent = targets[edge]
        parent, best = targets[edge] if offered < best else parent, min(best, offered)
    if best < known[vertex]:
        search.routes[vertex] = route_t(best, keys[parent])
        search.status[vertex] |= HAS_PARENT
    search.status[vertex] &= ~WAITING
    if min(best, known[vertex]) < INFINITY and farthest > horizon:  # else no neighbour can gain
        search.status[vertex] |= WAITING
