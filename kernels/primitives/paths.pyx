"""Edge relaxation for shortest paths, with a pile of vertices whose news is not yet passed on."""

cimport cython
from libc.math cimport INFINITY

include "common.pxi"

cdef extern from "<fenv.h>" nogil:
    int FE_UPWARD
    int fegetround()
    int fesetround(int)

ctypedef fused weight_t:
    float
    double

ctypedef struct route_t:
    double distance
    id_key_t parent

ctypedef struct piled_t:
    double distance
    int64_t vertex

ctypedef struct offer_t:
    double distance
    local_t slot
    local_t sender

cdef enum:
    OFFERS = 1024  # judged at a time, so that their loads overlap

cdef enum:  # bits of a slot's status
    IMPROVED = 1  # in this superstep
    WAITING = 2  # in the pile
    EXPANDED = 4  # its edges were relaxed before
    REACHED = 8  # by an edge, so it has a parent

ROUTE = np.dtype([("distance", np.float64), ("parent", np.int64)])
PILED = np.dtype([("distance", np.float64), ("vertex", np.int64)])


cdef inline int32_t logarithm(double distance) noexcept nogil:
    """In sixteenths of a doubling. A smaller distance never gives a larger value."""
    cdef int64_t bits = 0
    memcpy(&bits, &distance, 8)
    return bits >> 48


cdef inline uint8_t coarse(double distance, int32_t floor) noexcept nogil:
    return min(max(logarithm(distance) - floor, 0), 255)


@cython.final
cdef class Relaxer:
    """One rank's search. A superstep is `expand`, the exchange, `receive`, then `close`.

    A parent is the smallest key among the best offers of the superstep that set the distance.
    That is the same at any rank count, and forms a tree even across edges of length zero.
    """

    cdef const offset_t[::1] starts, stops
    cdef const local_t[::1] targets
    cdef const float[::1] narrow
    cdef const double[::1] wide
    cdef const id_key_t[::1] keys
    cdef route_t[::1] routes
    cdef uint8_t[::1] bounds  # coarse distances, which turn most offers down from the cache
    cdef uint8_t[::1] status
    cdef local_t[::1] improved  # own vertices from the front, remote slots from the back
    cdef piled_t[::1] pile
    cdef piled_t[::1] frontier
    cdef Py_ssize_t vertices, own_improved, remote_improved, piled, waiting, visits, revisits
    cdef double nearest
    cdef int32_t floor

    def __init__(self, starts, stops, targets, weights, keys, routes, status, double longest):
        """`routes` and `status` have an entry a slot, and are updated in place."""
        self.starts, self.stops, self.targets, self.keys = starts, stops, targets, keys
        self.narrow = weights if weights.dtype == np.float32 else None
        self.wide = weights if weights.dtype == np.float64 else None
        self.routes, self.status, self.vertices = routes, status, len(keys)
        self.bounds = np.full(len(routes), 255, np.uint8)
        self.floor = max(logarithm(longest) - 16 * 10, 0)  # so the range ends at 64 times that
        self.improved = np.empty(len(routes) + 2, np.uint32)
        self.frontier = np.empty(3 * self.vertices + 1, PILED)
        # Stale entries go once they outnumber the rest, and a superstep adds one a vertex.
        pile = np.empty(3 * self.vertices + 1, PILED)
        waiting = np.flatnonzero(status & WAITING != 0)
        self.piled = self.waiting = len(waiting)
        pile["vertex"][:self.piled] = waiting
        pile["distance"][:self.piled] = routes["distance"][waiting]
        self.pile = pile
        self.nearest = pile["distance"][:self.piled].min(initial=INFINITY)

    def expand(self, double limit, double horizon, bint rounds_up=False):
        """Relax the edges of waiting vertices up to `limit`, but offer no distance beyond
        `horizon`. Return the improved remote slots."""
        cdef Py_ssize_t i, size, first, end = self.improved.shape[0]
        cdef bint is_narrow = self.narrow is not None
        cdef int rounding = fegetround()
        with nogil:
            size = self.select(limit)
            if rounds_up:
                fesetround(FE_UPWARD)
            if size and is_narrow:
                relax(self, &self.narrow[0], size, horizon)
            elif size:
                relax(self, &self.wide[0], size, horizon)
            if rounds_up:
                fesetround(rounding)
            first, self.remote_improved = end - self.remote_improved, 0
            for i in range(first, end):
                self.status[self.improved[i]] = 0
        return self.improved.base[first:]

    def receive(self, const local_t[::1] vertices, const uint8_t[::1] route_bytes):
        """Take the routes that other ranks found to own vertices."""
        cdef Py_ssize_t i, n = vertices.shape[0]
        cdef const route_t *route
        with nogil:
            for i in range(n):
                if i + AHEAD < n:
                    self.fetch(vertices[i + AHEAD])
                route = <const route_t *>&route_bytes[i * sizeof(route_t)]
                self.offer(vertices[i], route.distance, route.parent)

    def catch_up(self, const double[::1] known, const id_key_t[::1] slot_keys, double horizon):
        """Let each vertex beyond the horizon fetch the offers that were held back.

        The edges are undirected, `known` has each slot's distance, and no nearer vertex waits.
        """
        cdef Py_ssize_t slot
        cdef bint is_narrow = self.narrow is not None
        with nogil:
            self.piled, self.nearest = 0, INFINITY
            if self.targets.shape[0] and is_narrow:
                pull(self, &self.narrow[0], &known[0], &slot_keys[0], horizon)
            elif self.targets.shape[0]:
                pull(self, &self.wide[0], &known[0], &slot_keys[0], horizon)
            self.waiting = self.piled
            for slot in range(self.vertices, known.shape[0]):
                self.bounds[slot] = coarse(known[slot], self.floor)

    def close(self):
        """Pile the improved vertices. Return the nearest waiting distance, how many wait, and
        the edges visited in this superstep: all, and those not for the first time."""
        cdef Py_ssize_t i
        cdef local_t vertex
        with nogil:
            for i in range(self.own_improved):
                if i + AHEAD < self.own_improved:
                    self.fetch(self.improved[i + AHEAD])
                vertex = self.improved[i]
                self.waiting += not self.status[vertex] & WAITING
                self.status[vertex] = self.status[vertex] & EXPANDED | WAITING | REACHED
                self.pile[self.piled + i] = piled_t(self.routes[vertex].distance, vertex)
                self.nearest = min(self.nearest, self.routes[vertex].distance)
            self.piled += self.own_improved
            self.own_improved = 0
        return self.nearest, self.waiting, self.visits, self.revisits

    cdef inline bint is_fresh(self, piled_t entry) noexcept nogil:
        return entry.distance == self.routes[entry.vertex].distance

    cdef Py_ssize_t drop_stale(self, piled_t *entries, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t i, kept = 0
        for i in range(count):
            if i + AHEAD < count:
                prefetch(&self.routes[entries[i + AHEAD].vertex])
            entries[kept] = entries[i]
            kept += self.is_fresh(entries[i])
        return kept

    cdef Py_ssize_t select(self, double limit) noexcept nogil:
        """Move the near entries that have edges from the pile to the frontier, and count them."""
        cdef piled_t *pile = &self.pile[0]
        cdef piled_t *frontier = &self.frontier[0]
        cdef Py_ssize_t i, near = 0, kept = 0, size = 0
        cdef piled_t entry
        cdef offset_t degree
        cdef double nearest = INFINITY
        for i in range(self.piled):
            entry = pile[i]
            if unlikely(entry.distance <= limit):
                frontier[near] = entry
                near += 1
                continue
            if unlikely(entry.distance < nearest) and self.is_fresh(entry):
                nearest = entry.distance
            pile[kept] = entry
            kept += 1
        near = self.drop_stale(frontier, near)
        self.waiting -= near
        self.piled = self.drop_stale(pile, kept) if kept > 2 * self.waiting else kept
        self.nearest, self.visits, self.revisits = nearest, 0, 0
        for i in range(near):
            if i + AHEAD < near:
                prefetch(&self.starts[frontier[i + AHEAD].vertex])
                prefetch(&self.status[frontier[i + AHEAD].vertex])
            entry = frontier[size] = frontier[i]
            degree = self.stops[entry.vertex] - self.starts[entry.vertex]
            self.visits += degree
            self.revisits += degree * (self.status[entry.vertex] & EXPANDED != 0)
            self.status[entry.vertex] = self.status[entry.vertex] & REACHED | EXPANDED
            if degree:
                size += 1
        return size

    cdef inline void fetch(self, local_t slot) noexcept nogil:
        prefetch(&self.routes[slot])
        prefetch(&self.status[slot])

    cdef inline void offer(self, local_t slot, double distance, id_key_t parent) noexcept nogil:
        cdef bint is_new = not self.status[slot] & IMPROVED, is_own = slot < self.vertices
        cdef route_t *best = &self.routes[slot]
        if distance < best.distance:
            best[0], self.bounds[slot] = route_t(distance, parent), coarse(distance, self.floor)
            self.status[slot] |= IMPROVED
            self.improved[self.own_improved] = slot
            self.improved[self.improved.shape[0] - 1 - self.remote_improved] = slot
            self.own_improved += is_new & is_own
            self.remote_improved += is_new & (not is_own)
        elif distance == best.distance and not is_new:
            best.parent = min(best.parent, parent)

    cdef void accept(self, const offer_t *offers, Py_ssize_t count) noexcept nogil:
        cdef const uint8_t *bounds = &self.bounds[0]
        cdef uint16_t hopeful[OFFERS]
        cdef uint8_t passes[OFFERS]
        cdef const offer_t *offer
        cdef Py_ssize_t i, kept = 0
        cdef int32_t floor = self.floor
        # Two loops: a store whose address waits for a load would hold up the loads after it.
        for i in range(count):
            passes[i] = coarse(offers[i].distance, floor) <= bounds[offers[i].slot]
        for i in range(count):
            hopeful[kept] = i
            kept += passes[i]
        for i in range(-AHEAD, kept):
            if i + AHEAD < kept:
                self.fetch(offers[hopeful[i + AHEAD]].slot)
            if i >= 0:
                offer = &offers[hopeful[i]]
                self.offer(offer.slot, offer.distance, self.keys[offer.sender])


cdef void relax(
    Relaxer search, const weight_t *weights, Py_ssize_t size, double horizon
) noexcept nogil:
    cdef offer_t offers[OFFERS]
    cdef const offset_t *starts = &search.starts[0]
    cdef const offset_t *stops = &search.stops[0]
    cdef const local_t *targets = &search.targets[0]
    cdef const piled_t *frontier = &search.frontier[0]
    cdef const uint8_t *bounds = &search.bounds[0]
    cdef Py_ssize_t i, count = 0
    cdef offset_t edge, start, stop, end
    cdef local_t vertex
    cdef double base
    for i in range(size):
        if i + 16 < size:
            prefetch(&starts[frontier[i + 16].vertex])
            vertex = frontier[i + 8].vertex
            start, end = starts[vertex], min(stops[vertex], starts[vertex] + 32) - 1
            prefetch(&targets[start])
            prefetch(&targets[end])
            prefetch(&weights[start])
            prefetch(&weights[end])
            prefetch(&search.keys[vertex])
        vertex, base = frontier[i].vertex, frontier[i].distance
        start, end = starts[vertex], stops[vertex]
        while start < end:
            stop = min(end, start + OFFERS - count)
            for edge in range(start, stop):
                if base + weights[edge] <= horizon:
                    prefetch(&bounds[targets[edge]])
                    offers[count] = offer_t(base + weights[edge], targets[edge], vertex)
                    count += 1
            start = stop
            if 2 * count > OFFERS:
                search.accept(offers, count)
                count = 0
    search.accept(offers, count)


cdef void pull(
    Relaxer search,
    const weight_t *weights,
    const double *known,
    const id_key_t *keys,
    double horizon,
) noexcept nogil:
    cdef const offset_t *starts = &search.starts[0]
    cdef const offset_t *stops = &search.stops[0]
    cdef const local_t *targets = &search.targets[0]
    cdef offset_t edge, last = search.targets.shape[0] - 1
    cdef Py_ssize_t vertex
    cdef local_t parent
    cdef double best, offered, farthest
    for vertex in range(search.vertices):
        if known[vertex] <= horizon:
            continue
        best, farthest, parent = INFINITY, 0, 0
        for edge in range(starts[vertex], stops[vertex]):
            prefetch(&known[targets[min(edge + 2 * AHEAD, last)]])
            stream(&targets[edge])
            stream(&weights[edge])
            offered = known[targets[edge]] + weights[edge]
            farthest = max(farthest, known[targets[edge]])
            if unlikely(offered == best) and best < INFINITY and keys[targets[edge]] < keys[parent]:
                parent = targets[edge]
            parent, best = targets[edge] if offered < best else parent, min(best, offered)
        if best < known[vertex]:
            search.routes[vertex] = route_t(best, keys[parent])
            search.bounds[vertex] = coarse(best, search.floor)
            search.status[vertex] |= REACHED
        best = min(best, known[vertex])
        search.status[vertex] &= ~WAITING
        if best < INFINITY and farthest > horizon:  # else no neighbour can gain from it
            search.status[vertex] |= WAITING
            search.pile[search.piled] = piled_t(best, vertex)
            search.piled += 1
            search.nearest = min(search.nearest, best)


def start_status(have_parents, const local_t[::1] sources):
    """Return the vertices' status before the first superstep."""
    status = have_parents.view(np.uint8) * np.uint8(REACHED)
    status[np.asarray(sources)] |= np.uint8(WAITING)
    return status


def has_parent(status):
    """Return flags for the vertices whose best path has an edge."""
    return status & REACHED != 0
