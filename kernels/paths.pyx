"""Edge relaxation for shortest paths, with a pile of vertices whose news is not yet passed on."""

cimport cython
from libc.math cimport INFINITY

include "common.pxi"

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
    OFFERS = 2048  # offers held back, so that the scan of edges needs no branch

cdef enum:  # bits of a slot's status
    IMPROVED = 1  # in this superstep
    WAITING = 2  # in the pile
    EXPANDED = 4  # its edges were relaxed before
    REACHED = 8  # by an edge, so it has a parent

ROUTE = np.dtype([("distance", np.float64), ("parent", np.int64)])
PILED = np.dtype([("distance", np.float64), ("vertex", np.int64)])


@cython.final
cdef class Relaxer:
    """One rank's search. A superstep is `expand`, the exchange, `receive`, then `close`.

    A parent is the smallest key among the best offers of the superstep that set the distance.
    That is the same at any rank count, and forms a tree even across edges of length zero.
    """

    cdef const offset_t[::1] offsets
    cdef const local_t[::1] targets
    cdef const float[::1] narrow
    cdef const double[::1] wide
    cdef const id_key_t[::1] keys
    cdef double[::1] distances
    cdef id_key_t[::1] parents
    cdef uint8_t[::1] status
    cdef local_t[::1] improved  # own vertices from the front, remote slots from the back
    cdef piled_t[::1] pile
    cdef piled_t[::1] frontier
    cdef Py_ssize_t vertices, own_improved, remote_improved, piled, waiting, visits, revisits
    cdef double nearest

    def __init__(self, offsets, targets, weights, keys, distances, parents, status):
        """`distances`, `parents` and `status` have an entry a slot, and are updated in place."""
        self.offsets, self.targets, self.keys = offsets, targets, keys
        self.narrow = weights if weights.dtype == np.float32 else None
        self.wide = weights if weights.dtype == np.float64 else None
        self.distances, self.parents, self.status = distances, parents, status
        self.vertices = len(keys)
        self.improved = np.empty(len(distances) + 2, np.uint32)
        self.frontier = np.empty(self.vertices + 1, PILED)
        # Stale entries go once they outnumber the rest, and a superstep adds one a vertex.
        pile = np.empty(3 * self.vertices + 1, PILED)
        waiting = np.flatnonzero(status & WAITING)
        self.piled = self.waiting = len(waiting)
        pile["vertex"][:self.piled], pile["distance"][:self.piled] = waiting, distances[waiting]
        self.pile = pile
        self.nearest = distances[waiting].min(initial=INFINITY)

    def expand(self, double limit):
        """Relax the edges of waiting vertices up to `limit`. Return the improved remote slots
        and their routes."""
        cdef Py_ssize_t i, size, back = self.improved.shape[0] - 1
        cdef local_t slot
        cdef bint is_narrow = self.narrow is not None
        with nogil:
            size = self.select(limit)
            if self.targets.shape[0] and is_narrow:
                relax(self, &self.narrow[0], size)
            elif self.targets.shape[0]:
                relax(self, &self.wide[0], size)
        slots = np.empty(self.remote_improved, np.uint32)
        routes = np.empty((self.remote_improved, 2), np.int64)
        cdef local_t[::1] out_slots = slots
        cdef int64_t[:, ::1] out_routes = routes
        for i in range(self.remote_improved):
            out_slots[i] = slot = self.improved[back - i]
            (<route_t *>&out_routes[i, 0])[0] = route_t(self.distances[slot], self.parents[slot])
            self.status[slot] = 0
        self.remote_improved = 0
        return slots, routes.reshape(-1).view(ROUTE)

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

    def close(self):
        """Pile the improved vertices. Return the nearest waiting distance, how many wait, and
        the edges visited in this superstep: all, and those not for the first time."""
        cdef Py_ssize_t i
        cdef local_t vertex
        with nogil:
            for i in range(self.own_improved):
                vertex = self.improved[i]
                self.waiting += not self.status[vertex] & WAITING
                self.status[vertex] = self.status[vertex] & EXPANDED | WAITING | REACHED
                self.pile[self.piled + i] = piled_t(self.distances[vertex], vertex)
                self.nearest = min(self.nearest, self.distances[vertex])
            self.piled += self.own_improved
            self.own_improved = 0
        return self.nearest, self.waiting, self.visits, self.revisits

    cdef Py_ssize_t select(self, double limit) noexcept nogil:
        """Move the near entries from the pile to the frontier, and return their number."""
        cdef Py_ssize_t i, near = 0, kept = 0, size = 0
        cdef piled_t entry
        cdef bint sweeps = self.piled > 2 * self.waiting, is_near
        cdef offset_t degree
        cdef double nearest = INFINITY
        for i in range(self.piled):
            entry = self.pile[i]
            is_near = entry.distance <= limit
            if unlikely(sweeps | is_near | (entry.distance < nearest)):
                if entry.distance != self.distances[entry.vertex]:
                    continue
                if is_near:
                    self.frontier[near] = entry
                    prefetch(&self.offsets[entry.vertex])
                    near += 1
                    continue
                nearest = min(nearest, entry.distance)
            self.pile[kept] = entry
            kept += 1
        self.piled, self.nearest = kept, nearest
        self.waiting -= near
        self.visits = self.revisits = 0
        for i in range(near):
            entry = self.frontier[size] = self.frontier[i]
            degree = self.offsets[entry.vertex + 1] - self.offsets[entry.vertex]
            self.visits += degree
            self.revisits += degree * (self.status[entry.vertex] & EXPANDED != 0)
            self.status[entry.vertex] = self.status[entry.vertex] & REACHED | EXPANDED
            size += degree > 0
        return size

    cdef inline void fetch(self, local_t slot) noexcept nogil:
        prefetch(&self.distances[slot])
        prefetch(&self.parents[slot])
        prefetch(&self.status[slot])

    cdef inline void offer(self, local_t slot, double distance, id_key_t parent) noexcept nogil:
        cdef bint is_new = not self.status[slot] & IMPROVED, is_own = slot < self.vertices
        if distance < self.distances[slot]:
            self.distances[slot], self.parents[slot] = distance, parent
            self.status[slot] |= IMPROVED
            self.improved[self.own_improved] = slot
            self.improved[self.improved.shape[0] - 1 - self.remote_improved] = slot
            self.own_improved += is_new & is_own
            self.remote_improved += is_new & (not is_own)
        elif distance == self.distances[slot] and not is_new:
            self.parents[slot] = min(self.parents[slot], parent)

    cdef void accept(self, const offer_t *offers, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(-AHEAD, count):
            if i + AHEAD < count:
                self.fetch(offers[i + AHEAD].slot)
            if i >= 0:
                self.offer(offers[i].slot, offers[i].distance, self.keys[offers[i].sender])


cdef void relax(Relaxer search, const weight_t *weights, Py_ssize_t size) noexcept nogil:
    cdef offer_t offers[OFFERS]
    cdef const offset_t *offsets = &search.offsets[0]
    cdef const local_t *targets = &search.targets[0]
    cdef const piled_t *frontier = &search.frontier[0]
    cdef const double *distances = &search.distances[0]
    cdef Py_ssize_t i, count = 0
    cdef offset_t edge, start, stop, end
    cdef local_t vertex, slot
    cdef double base, distance
    for i in range(size):
        if i + 12 < size:
            prefetch(&offsets[frontier[i + 12].vertex])
            vertex = frontier[i + 8].vertex
            prefetch(&targets[offsets[vertex]])
            prefetch(&weights[offsets[vertex]])
            prefetch(&search.keys[vertex])
            vertex = frontier[i + 3].vertex
            for edge in range(offsets[vertex], min(offsets[vertex + 1], offsets[vertex] + 32)):
                prefetch(&distances[targets[edge]])
        vertex, base = frontier[i].vertex, frontier[i].distance
        start, end = offsets[vertex], offsets[vertex + 1]
        while start < end:
            stop = min(end, start + OFFERS // 2)
            for edge in range(start, stop):
                slot = targets[edge]
                distance = base + weights[edge]
                offers[count] = offer_t(distance, slot, vertex)
                count += distance <= distances[slot]
            start = stop
            if count >= OFFERS // 2:
                search.accept(offers, count)
                count = 0
    search.accept(offers, count)


def start_status(Py_ssize_t vertices, const local_t[::1] sources):
    """Return the vertices' status before the first superstep."""
    status = np.zeros(vertices, np.uint8)
    status[np.asarray(sources)] = WAITING
    return status


def has_parent(status):
    """Return flags for the vertices whose best path has an edge."""
    return status & REACHED != 0
