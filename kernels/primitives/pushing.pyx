"""The whole push from a small frontier in two calls, which on a deep graph is most of a job."""

cimport cython

include "common.pxi"
include "merging.pxi"


@cython.final
cdef class SmallPush:
    """`send`, the exchange, then `receive`. They merge plain numbers in the order that
    `routing.expand` and `combining.merge` would, and leave the inbox empty."""

    cdef const offset_t[::1] starts, stops
    cdef const local_t[::1] targets
    cdef uint8_t[::1] entries, nothing, marked
    cdef local_t[::1] listed
    cdef const uint8_t[::1] mask
    cdef object dtype, lists
    cdef Py_ssize_t own, lanes, width, count, masked
    cdef int combiner
    cdef bint is_whole

    def __init__(self, view, lanes, inbox):
        self.starts, self.stops, self.targets = view.starts, view.stops, view.targets
        self.entries, self.nothing = inbox.entries.view(np.uint8), inbox.nothing.view(np.uint8)
        self.marked, self.combiner, self.dtype = inbox.marked, inbox.combiner, inbox.entries.dtype
        self.listed = self.lists = np.empty(len(inbox.marked) + 1, np.uint32)
        self.own, self.lanes = inbox.plan.vertices, lanes
        self.width, self.is_whole = self.dtype.itemsize, self.dtype.kind == "i"

    def send(self, const local_t[::1] frontier, values, const uint8_t[::1] mask, offset_t most):
        """Return the slots that were reached; or None, having sent nothing, if the frontier has
        over `most` edges. `values` line up with the frontier."""
        cdef const uint8_t[::1] sent = values.view(np.uint8)
        cdef local_t cells[BATCH]
        cdef local_t senders[BATCH]
        cdef local_t vertex, lanes = self.lanes
        cdef Py_ssize_t i, size = 0, n = frontier.shape[0]
        cdef offset_t edge
        for i in range(n):
            if i + AHEAD < n:
                prefetch(&self.starts[frontier[i + AHEAD] // lanes])
            vertex = frontier[i] // lanes
            most -= 1 + self.stops[vertex] - self.starts[vertex]
            if most < 0:
                return None
            if self.targets.shape[0]:
                prefetch(&self.targets[0] + self.starts[vertex])
        self.mask, self.masked, self.count = mask, 0 if mask is None else mask.shape[0], 0
        for i in range(n):
            vertex = frontier[i] // lanes
            for edge in range(self.starts[vertex], self.stops[vertex]):
                cells[size], senders[size] = frontier[i] + (self.targets[edge] - vertex) * lanes, i
                size += 1
                if unlikely(size == BATCH):
                    self.merge(cells, senders, size, &sent[0])
                    size = 0
        if size:
            self.merge(cells, senders, size, &sent[0])
        return self.lists[:self.count]

    def receive(self, const local_t[::1] vertices, values, uint8_t[::1] flags):
        """Return the own vertices that were reached, in rising order, and their messages. Clear
        any `flags` of all that were reached."""
        cdef const uint8_t[::1] arrived = values.view(np.uint8)
        cdef local_t cells[BATCH]
        cdef local_t senders[BATCH]
        cdef Py_ssize_t i, first, size, kept = 0
        cdef local_t cell
        for first in range(0, vertices.shape[0], BATCH):
            size = min(vertices.shape[0] - first, BATCH)
            for i in range(size):
                cells[i], senders[i] = vertices[first + i], first + i
            self.merge(cells, senders, size, &arrived[0])
        for i in range(self.count):
            cell = self.listed[kept] = self.listed[i]
            kept += cell < self.own
            self.marked[cell] = 0
            if flags is not None and cell < self.masked:
                flags[cell] = 0
            if cell >= self.own:
                copy(&self.entries[cell * self.width], &self.nothing[0], self.width)
        self.lists[:kept].sort()
        messages = np.empty(kept, self.dtype)
        cdef uint8_t[::1] out = messages.view(np.uint8)
        for i in range(kept):
            copy(&out[i * self.width], &self.entries[self.listed[i] * self.width], self.width)
            copy(&self.entries[self.listed[i] * self.width], &self.nothing[0], self.width)
        return self.lists[:kept].copy(), messages

    cdef void merge(self, local_t *cells, local_t *senders, Py_ssize_t size, const void *sent):
        cdef uint8_t passes[BATCH]
        cdef Py_ssize_t i, kept = 0 if self.masked else size
        cdef void *inbox = &self.entries[0]
        # Several loops: a store whose address waits for a load would hold up the loads after it.
        for i in range(size if self.masked else 0):
            passes[i] = (cells[i] >= self.masked) | self.mask[min(cells[i], self.masked - 1)]
        for i in range(size if self.masked else 0):
            cells[kept], senders[kept] = cells[i], senders[i]
            kept += passes[i]
        for i in range(kept):
            prefetch(&self.entries[cells[i] * self.width])
        self.count = list_new(cells, kept, &self.marked[0], &self.listed[0], self.count)
        if self.is_whole:
            merge_all(self.combiner, <int64_t *>inbox, <int64_t *>sent, cells, senders, kept)
        elif self.width == 8:
            merge_all(self.combiner, <double *>inbox, <double *>sent, cells, senders, kept)
        else:
            merge_all(
                self.combiner, <long double *>inbox, <long double *>sent, cells, senders, kept
            )


cdef inline void merge_all(
    int combiner, number_t *inbox, number_t *sent, local_t *cells, local_t *senders, Py_ssize_t n
) noexcept:
    cdef Py_ssize_t i
    for i in range(n):
        inbox[cells[i]] = merged(combiner, inbox[cells[i]], sent[senders[i]])
