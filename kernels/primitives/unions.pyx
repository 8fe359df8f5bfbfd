"""Union-find. The root of a set is its smallest member, so pieces may unite sets side by side."""

cimport cython

include "common.pxi"
include "atomics.pxi"

cdef enum:
    FIRST_EDGES = 4  # of a row, among which `seed` chooses
    CHUNK = 256  # pairs that are listed before they are united
    ROOM = CHUNK + 64


cdef inline local_t find(local_t *parents, local_t node) noexcept nogil:
    cdef local_t parent = parents[node], above = parents[parent]
    while parent != above:
        parents[node] = above
        node, parent, above = parent, above, parents[above]
    return parent


cdef inline bint has(const uint64_t *bits, local_t node) noexcept nogil:
    return bits[node >> 6] >> (node & 63) & 1


cdef void unite_pairs(
    local_t *parents, const local_t *firsts, const local_t *seconds, Py_ssize_t n, bint is_shared
) noexcept nogil:
    """At most ROOM. Pairs that soon meet are sifted out first, in loops whose loads overlap."""
    cdef local_t a[ROOM]
    cdef local_t b[ROOM]
    cdef local_t x, y
    cdef Py_ssize_t i, count = n
    for _ in range(2):
        for i in range(count):
            a[i], b[i] = parents[firsts[i]], parents[seconds[i]]
        firsts, seconds, n, count = a, b, count, 0
        for i in range(n):
            a[count], b[count], count = a[i], b[i], count + (a[i] != b[i])
    for i in range(count):
        x, y = find(parents, a[i]), find(parents, b[i])
        if not is_shared and x != y:
            parents[max(x, y)] = min(x, y)
        while is_shared and x != y and not replace(&parents[max(x, y)], max(x, y), min(x, y)):
            x, y = find(parents, x), find(parents, y)


def join(const local_t[::1] firsts, const local_t[::1] seconds, local_t[::1] parents):
    """Unite the sets of each pair. No other piece may run beside it."""
    cdef Py_ssize_t i = 0, n = firsts.shape[0]
    with nogil:
        while i < n:
            unite_pairs(&parents[0], &firsts[i], &seconds[i], min(ROOM, n - i), False)
            i += ROOM


def join_in_order(const int64_t[::1] pairs, int bits, local_t[::1] parents):
    """The same, one pair after another. Return the places of those that were in two sets.

    A pair is the lowest two fields of its word, each of so many bits.
    """
    cdef local_t[::1] joined = np.empty(pairs.shape[0], np.uint32)
    cdef Py_ssize_t i, count = 0, last = pairs.shape[0] - 1
    cdef int64_t ahead, mask = (<int64_t>1 << bits) - 1
    cdef local_t x, y
    with nogil:
        for i in range(last + 1):
            ahead = pairs[min(i + AHEAD, last)]
            prefetch(&parents[ahead >> bits & mask])
            prefetch(&parents[ahead & mask])
            ahead = pairs[min(i + AHEAD // 2, last)]
            prefetch(&parents[parents[ahead >> bits & mask]])
            prefetch(&parents[parents[ahead & mask]])
            x, y = find(&parents[0], pairs[i] >> bits & mask), find(&parents[0], pairs[i] & mask)
            parents[max(x, y)], joined[count] = min(x, y), i
            count += x != y
    return joined.base[:count]


def flatten(local_t[::1] parents, Py_ssize_t first=0, last=None):
    """Point each of these members at its root."""
    cdef Py_ssize_t i, stop = parents.shape[0] if last is None else last
    cdef local_t root
    with nogil:
        for i in range(first, stop):
            prefetch(&parents[parents[min(i + AHEAD, stop - 1)]])
            root = parents[parents[i]]
            while root != parents[root]:
                root = parents[root]
            parents[i] = root


def lower_roots(const local_t[::1] roots, const int64_t[::1] values, int64_t[::1] least):
    """Lower the entry of each member's root to the member's value."""
    cdef Py_ssize_t i
    cdef int64_t seen
    with nogil:
        for i in range(roots.shape[0]):
            seen = least[roots[i]]
            while unlikely(values[i] < seen) and not replace(&least[roots[i]], seen, values[i]):
                seen = least[roots[i]]


def ancestors(const local_t[::1] parents, Py_ssize_t node):
    """The node of a forest, its parent, and so on up to one whose parent is not in the array."""
    cdef Py_ssize_t i, count = 0, above = node
    while above < parents.shape[0]:
        above, count = parents[above], count + 1
    cdef local_t[::1] found = np.empty(count, np.uint32)
    for i in range(count):
        found[i], node = node, parents[node]
    return found.base


@cython.final
cdef class Forest:
    """The sets of a view's slots. Each method reads the rows from `first` to `last`."""

    cdef const offset_t[::1] starts, stops
    cdef const local_t[::1] targets
    cdef local_t[::1] parents

    def __init__(self, view, parents):
        self.starts, self.stops, self.targets = view.starts, view.stops, view.targets
        self.parents = parents

    def seed(self, Py_ssize_t first, Py_ssize_t last):
        """Give each vertex a parent: the smallest of itself and its first few neighbours."""
        cdef const local_t *targets = &self.targets[0]
        cdef Py_ssize_t vertex, i
        cdef offset_t start, stop
        cdef local_t least
        with nogil:
            for vertex in range(first, last):
                prefetch(&targets[self.starts[min(vertex + 2 * AHEAD, last - 1)]])
                start, stop, least = self.starts[vertex], self.stops[vertex], vertex
                for i in range(FIRST_EDGES if start < stop else 0):
                    least = min(least, targets[min(start + i, stop - 1)])
                self.parents[vertex] = least

    def sample(self, Py_ssize_t first, Py_ssize_t last):
        """Unite each vertex with its last neighbour, though another piece may undo that."""
        cdef local_t ends[2][ROOM]
        cdef Py_ssize_t vertex, count = 0
        cdef const local_t *end
        with nogil:
            for vertex in range(first, last):
                end = &self.targets[max(self.stops[vertex] - 1, 0)]
                stream(end)
                ends[0][count], ends[1][count] = vertex, end[0]
                count += self.starts[vertex] < self.stops[vertex]
                if count == CHUNK or vertex == last - 1:
                    unite_pairs(&self.parents[0], ends[0], ends[1], count, False)
                    count = 0

    def mark(self, local_t root, uint64_t[::1] giant, Py_ssize_t first, Py_ssize_t last):
        """In these words, set a bit for each child of the root."""
        cdef Py_ssize_t word, i
        cdef uint64_t bits
        with nogil:
            for word in range(first, last):
                bits = 0
                for i in range(min(64 * word + 64, self.parents.shape[0]) - 1, 64 * word - 1, -1):
                    bits += bits + (self.parents[i] == root)
                giant[word] = bits

    def unite_outside(self, const uint64_t[::1] giant, Py_ssize_t first, Py_ssize_t last):
        """Unite the ends of the edges that start outside a set, which has a bit for each member."""
        cdef local_t ends[2][ROOM]
        cdef Py_ssize_t vertex, count = 0
        cdef offset_t edge
        with nogil:
            for vertex in range(first, last):
                if has(&giant[0], vertex):
                    continue
                for edge in range(self.starts[vertex], self.stops[vertex]):
                    ends[0][count], ends[1][count], count = vertex, self.targets[edge], count + 1
                    if count == CHUNK:
                        unite_pairs(&self.parents[0], ends[0], ends[1], count, True)
                        count = 0
            unite_pairs(&self.parents[0], ends[0], ends[1], count, True)

    def unite_leaving(self, uint64_t[::1] giant, Py_ssize_t first, Py_ssize_t last):
        """The same for the edges that end outside it. The rows have no gaps."""
        cdef const local_t *targets = &self.targets[0]
        cdef uint64_t *bits = &giant[0]
        cdef local_t slot
        cdef local_t ends[2][ROOM]
        cdef offset_t edge, start, stop = self.stops[last - 1]
        cdef Py_ssize_t count = 0
        cdef uint64_t leaving
        with nogil:
            for start in range(self.starts[first], stop, 64):
                leaving = 0
                for edge in range(start, start + 64, 16):
                    stream(targets + edge)
                for edge in range(min(start + 64, stop) - 1, start - 1, -1):
                    leaving += leaving + (not has(bits, targets[edge]))
                while leaving:
                    edge, leaving = start + lowest_bit(leaving), leaving & leaving - 1
                    while self.stops[first] <= edge:
                        first += 1
                    slot = targets[edge]
                    ends[0][count], ends[1][count], count = first, slot, count + 1
                    if slot >= self.starts.shape[0] and has(bits, first):  # a ghost joins
                        bits[slot >> 6] |= <uint64_t>1 << (slot & 63)
                if count >= CHUNK or start + 64 >= stop:
                    unite_pairs(&self.parents[0], ends[0], ends[1], count, True)
                    count = 0
