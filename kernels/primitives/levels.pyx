"""One level of a breadth-first search, from the frontier or towards it."""

cimport cython

include "common.pxi"

cdef enum:  # a slot's status
    UNSEEN = 0
    OFFERED = 1  # in this level
    SEEN = 2

cdef enum:
    OFFERS = 1024  # judged at a time, so that their loads overlap


@cython.final
cdef class Search:
    """A level is `push`, the exchange and `receive`, or else `pull`; then `close`.

    Either way a vertex's parent is the smallest key among its neighbours in the frontier.
    """

    cdef const offset_t[::1] offsets
    cdef const local_t[::1] targets
    cdef const id_key_t[::1] keys
    cdef id_key_t[::1] parents
    cdef int32_t[::1] hops
    cdef uint8_t[::1] status
    cdef local_t[::1] current, found, remote
    cdef Py_ssize_t vertices, size, own_found, remote_found

    def __init__(self, offsets, targets, keys, hops, parents, level):
        """`parents` has an entry a slot, and `hops` is negative for an unseen vertex."""
        self.offsets, self.targets, self.keys = offsets, targets, keys
        self.hops, self.parents, self.vertices = hops, parents, len(keys)
        status = np.zeros(len(parents), np.uint8)
        status[:len(keys)] = (hops >= 0).view(np.uint8) * SEEN
        self.status, self.remote = status, np.empty(len(parents) - len(keys) + 1, np.uint32)
        self.current, self.found = np.empty((2, len(keys) + 1), np.uint32)
        frontier = np.flatnonzero(hops == level)
        self.own_found = len(frontier)
        np.asarray(self.found)[:len(frontier)] = frontier

    def frontier(self):
        return np.asarray(self.current)[:self.size]

    def push(self):
        """Offer the frontier's keys along its edges. Return the remote slots that are new."""
        cdef local_t slots[OFFERS]
        cdef local_t senders[OFFERS]
        cdef Py_ssize_t i, count = 0
        cdef offset_t edge
        cdef local_t vertex
        with nogil:
            self.remote_found = 0
            for i in range(self.size):
                if i + 16 < self.size and self.targets.shape[0]:
                    prefetch(&self.offsets[self.current[i + 16]])
                    prefetch(&self.targets[0] + self.offsets[self.current[i + 8]])
                vertex = self.current[i]
                prefetch(&self.keys[vertex])
                for edge in range(self.offsets[vertex], self.offsets[vertex + 1]):
                    slots[count], senders[count] = self.targets[edge], vertex
                    prefetch(&self.status[slots[count]])
                    count += 1
                    if unlikely(count == OFFERS):
                        self.accept(slots, senders, count)
                        count = 0
            self.accept(slots, senders, count)
            for i in range(self.remote_found):
                self.status[self.remote[i]] = SEEN
        return self.remote.base[:self.remote_found]

    cdef void accept(self, local_t *slots, local_t *senders, Py_ssize_t count) noexcept nogil:
        cdef uint8_t passes[OFFERS]
        cdef Py_ssize_t i, kept = 0
        for i in range(count):
            passes[i] = self.status[slots[i]] != SEEN
        for i in range(count):
            slots[kept], senders[kept] = slots[i], senders[i]
            kept += passes[i]
        for i in range(-AHEAD, kept):
            if i + AHEAD < kept:
                prefetch(&self.parents[slots[i + AHEAD]])
            if i >= 0:
                self.offer(slots[i], self.keys[senders[i]])

    cdef inline void offer(self, local_t slot, id_key_t parent) noexcept nogil:
        cdef bint is_new = self.status[slot] == UNSEEN, is_own = slot < self.vertices
        cdef id_key_t least = min(self.parents[slot], parent)
        self.parents[slot], self.status[slot] = parent if is_new else least, OFFERED
        self.found[self.own_found] = self.remote[self.remote_found] = slot
        self.own_found += is_new & is_own
        self.remote_found += is_new & (not is_own)

    def receive(self, const local_t[::1] vertices, const id_key_t[::1] parents):
        """Take the offers that other ranks made to own vertices."""
        cdef Py_ssize_t i, n = vertices.shape[0]
        with nogil:
            for i in range(n):
                if i + AHEAD < n:
                    prefetch(&self.status[vertices[i + AHEAD]])
                    prefetch(&self.parents[vertices[i + AHEAD]])
                if self.status[vertices[i]] != SEEN:
                    self.offer(vertices[i], parents[i])

    def pull(
        self,
        const offset_t[::1] offsets,
        const local_t[::1] sources,
        const id_key_t[::1] slot_keys,
        const uint8_t[::1] frontier_bits,
    ):
        """Let each unseen vertex look for the frontier among its in-edges, which ascend by key."""
        cdef Py_ssize_t i, vertex, unseen = 0, found = 0
        cdef offset_t edge
        cdef local_t slot
        if sources.shape[0] == 0:
            return
        with nogil:
            for vertex in range(self.vertices):
                self.found[unseen] = vertex
                unseen += self.status[vertex] == UNSEEN
            for i in range(unseen):
                if i + AHEAD < unseen:
                    prefetch(&sources[0] + offsets[self.found[i + AHEAD]])
                vertex = self.found[i]
                for edge in range(offsets[vertex], offsets[vertex + 1]):
                    slot = sources[edge]
                    if frontier_bits[slot >> 3] >> (slot & 7) & 1:
                        self.found[found], self.current[found] = vertex, slot
                        found += 1
                        break
            for i in range(found):
                if i + 2 * AHEAD < found:
                    prefetch(&slot_keys[self.current[i + 2 * AHEAD]])
                self.parents[self.found[i]] = slot_keys[self.current[i]]
        self.own_found = found

    def close(self, int32_t level):
        """Make the vertices that were found the frontier. Return their number and their edges."""
        cdef Py_ssize_t i
        cdef offset_t edges = 0
        cdef local_t vertex
        self.current, self.found = self.found, self.current
        self.size, self.own_found = self.own_found, 0
        with nogil:
            for i in range(self.size):
                if i + AHEAD < self.size:
                    prefetch(&self.offsets[self.current[i + AHEAD]])
                    prefetch(&self.hops[self.current[i + AHEAD]])
                vertex = self.current[i]
                self.status[vertex], self.hops[vertex] = SEEN, level
                edges += self.offsets[vertex + 1] - self.offsets[vertex]
        return self.size, edges
