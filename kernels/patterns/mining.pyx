"""Growing patterns by one edge, and finding the graphs that contain them.

A pattern is a depth-first code: a row of steps (near vertex, far vertex, kind), whose vertices are
numbered as they appear. Of a pattern's codes only the least is kept.
Source: Yan and Han, "gSpan: graph-based substructure pattern mining" (2002).
"""

cimport cython

include "common.pxi"

cdef enum:
    MOST = 32  # edges in a pattern
    NOT_LEAST = -1

MOST_EDGES = MOST

ctypedef struct step_t:
    int32_t near
    int32_t far
    int32_t kind

ctypedef struct kind_t:  # kinds are sorted by these labels, the near one first
    int32_t near_label
    int32_t far_label
    int32_t back  # the kind of the same edge from its other end
    int32_t is_loop

ctypedef struct arc_t:
    int32_t kind
    int32_t far
    int32_t copies

STEP = np.dtype([(name, np.int32) for name in ("near", "far", "kind")])
KIND = np.dtype([(name, np.int32) for name in ("near_label", "far_label", "back", "is_loop")])


cdef inline bint precedes(step_t a, step_t b) noexcept nogil:
    """Among the next steps of one code: back to early vertices, then on from late ones."""
    cdef bint a_goes_on = a.far > a.near, b_goes_on = b.far > b.near
    if a_goes_on != b_goes_on:
        return b_goes_on
    if a.near != b.near or a.far != b.far:
        return a.near > b.near if a_goes_on else a.far < b.far
    return a.kind < b.kind


@cython.final
cdef class Pattern:
    """The pattern at hand, with each vertex's arcs sorted by kind and far vertex."""

    cdef const kind_t[::1] kinds
    cdef step_t steps[MOST + 1]
    cdef arc_t arcs[MOST + 2][2 * MOST + 2]
    cdef int32_t degrees[MOST + 2]
    cdef int32_t labels[MOST + 2]
    cdef int32_t entries[MOST + 2]  # the step that reaches each vertex
    cdef int32_t size, vertices
    # The search for a lesser code: a numbering of the vertices, and the choice at each step.
    cdef int32_t numbered[MOST + 2]
    cdef int32_t numbers[MOST + 2]
    cdef int32_t chosen[MOST + 2]
    cdef int32_t first_chosen[MOST + 2]
    cdef bint has_first

    def __init__(self, kinds):
        self.kinds = kinds

    cdef void load(self, const step_t *steps, int32_t size) noexcept nogil:
        cdef int32_t i
        cdef step_t step
        self.size, self.vertices = size, 1
        self.labels[0], self.degrees[0] = self.kinds[steps[0].kind].near_label, 0
        for i in range(size):
            step = self.steps[i] = steps[i]
            if step.far == self.vertices:
                self.labels[step.far] = self.kinds[step.kind].far_label
                self.degrees[step.far], self.entries[step.far] = 0, i
                self.vertices += 1
            self.add(step.near, step.kind, step.far)
            if step.far != step.near:
                self.add(step.far, self.kinds[step.kind].back, step.near)

    cdef inline int32_t find(self, int32_t near, int32_t kind, int32_t far) noexcept nogil:
        cdef const arc_t *arcs = self.arcs[near]
        cdef int32_t at = 0
        while at < self.degrees[near] and (
            arcs[at].kind < kind or arcs[at].kind == kind and arcs[at].far < far
        ):
            at += 1
        return at

    cdef void add(self, int32_t near, int32_t kind, int32_t far) noexcept nogil:
        cdef arc_t *arcs = self.arcs[near]
        cdef int32_t i, at = self.find(near, kind, far)
        if at == self.degrees[near] or arcs[at].kind != kind or arcs[at].far != far:
            for i in range(self.degrees[near], at, -1):
                arcs[i] = arcs[i - 1]
            arcs[at] = arc_t(kind, far, 0)
            self.degrees[near] += 1
        arcs[at].copies += 1

    cdef bint is_least(self) noexcept nogil:
        cdef int32_t root
        self.has_first = False
        for root in range(self.vertices):
            self.numbers[root] = -1
            if self.labels[root] < self.labels[0]:
                return False
        for root in range(self.vertices):
            if self.labels[root] == self.labels[0]:
                self.numbered[0], self.numbers[root], self.chosen[0] = root, 0, root
                if self.walk(0, 1) == NOT_LEAST:
                    return False
                self.numbers[root] = -1
        return True

    cdef int32_t walk(self, int32_t depth, int32_t count) noexcept nogil:
        """Follow the code in every way. Return the choice to go on with, or NOT_LEAST."""
        cdef int32_t i, near = count - 1, resume
        cdef step_t step, wanted
        cdef arc_t *arc
        if depth == self.size:
            return self.arrive()
        wanted = self.steps[depth]
        while True:
            for i in range(self.degrees[self.numbered[near]]):
                arc = &self.arcs[self.numbered[near]][i]
                step = step_t(near, self.numbers[arc.far], arc.kind)
                step.far = count if step.far < 0 else step.far
                if not arc.copies or (step.far < count and near < count - 1):
                    continue
                if precedes(step, wanted):
                    return NOT_LEAST
                if precedes(wanted, step):
                    continue
                self.chosen[depth + 1] = arc.far
                if step.far == count:
                    self.numbered[count], self.numbers[arc.far] = arc.far, count
                self.use(self.numbered[near], arc, -1)
                resume = self.walk(depth + 1, count + (step.far == count))
                self.use(self.numbered[near], arc, 1)
                if step.far == count:
                    self.numbers[arc.far] = -1
                if resume <= depth:
                    return resume
            if near <= wanted.near:
                return depth
            near = self.steps[self.entries[near]].near

    cdef inline void use(self, int32_t near, arc_t *arc, int32_t change) noexcept nogil:
        arc.copies += change
        if arc.far != near:
            self.arcs[arc.far][self.find(arc.far, self.kinds[arc.kind].back, near)].copies += change

    cdef int32_t arrive(self) noexcept nogil:
        """A second way through is a symmetry, so all after their fork repeats the first."""
        cdef int32_t i
        for i in range(self.size + 1):
            if self.has_first and self.chosen[i] != self.first_chosen[i]:
                return i
            self.first_chosen[i] = self.chosen[i]
        self.has_first = True
        return self.size


def grow(const step_t[:, ::1] codes, const kind_t[::1] kinds):
    """Return the least codes that are one step longer, and the row that each came from.

    A code of no steps stands for all patterns of one edge.
    """
    cdef Pattern pattern = Pattern(kinds)
    cdef step_t steps[MOST + 1]
    cdef int32_t path[MOST + 2]
    cdef int32_t labels[MOST + 2]
    cdef int32_t size = codes.shape[1], length, count, i, j, kind
    cdef Py_ssize_t row, total = 0
    near_labels = np.asarray(kinds)["near_label"]
    cdef int64_t[::1] firsts = near_labels.searchsorted(np.arange(near_labels.max(initial=0) + 2))
    cdef int32_t[:, ::1] found = np.empty((64, 4), np.int32)  # a step, and its row

    with nogil:
        for row in range(codes.shape[0]):
            length, count, path[0] = 1, 1, 0
            if size:
                pattern.load(&codes[row, 0], size)
                memcpy(steps, pattern.steps, size * sizeof(step_t))
                memcpy(labels, pattern.labels, sizeof(labels))
                count, path[0] = pattern.vertices, pattern.vertices - 1
                while path[length - 1]:
                    path[length] = steps[pattern.entries[path[length - 1]]].near
                    length += 1
            for i in range(length):
                for kind in range(
                    firsts[labels[path[i]]] if size else 0,
                    firsts[labels[path[i]] + 1] if size else kinds.shape[0],
                ):
                    # Only the latest vertex leads back: to itself, or to those on the path to it.
                    for j in range(-1, length if i == 0 else 0):
                        if kinds[kind].is_loop != (j == 0):
                            continue
                        if j > 0 and kinds[kind].far_label != labels[path[j]]:
                            continue
                        steps[size] = step_t(path[i], count if j < 0 else path[j], kind)
                        pattern.load(steps, size + 1)
                        if pattern.is_least():
                            if total == found.shape[0]:
                                with gil:
                                    found = np.resize(found, (2 * total, 4))
                            memcpy(&found[total, 0], &steps[size], sizeof(step_t))
                            found[total, 3], total = row, total + 1
    new, rows = np.array(found[:total, :3]).view(STEP), np.array(found[:total, 3], np.uint32)
    return np.hstack([np.asarray(codes)[rows], new]), rows


@cython.final
cdef class Finder:
    """One rank's graphs, laid out as for `isomorphism.Classifier`. For one thread at a time."""

    cdef const offset_t[::1] starts, offsets, labels, kinds, copies
    cdef const local_t[::1] fars
    cdef Pattern pattern
    cdef int64_t images[MOST + 2]
    cdef int32_t twins[MOST + 2]  # an earlier vertex with the same arcs, or -1
    cdef int64_t patience

    def __init__(self, starts, labels, offsets, fars, kinds, copies, kind_table):
        self.starts, self.labels, self.offsets = starts, labels, offsets
        self.fars, self.kinds, self.copies = fars, kinds, copies
        self.pattern = Pattern(kind_table)

    def hosts(
        self,
        const step_t[:, ::1] codes,
        const local_t[::1] parents,
        const offset_t[::1] offsets,
        const local_t[::1] graphs,
        const offset_t[::1] spare,
        int64_t patience,
    ):
        """Given the graphs of each parent in CSR form, return those of each code.

        A code gets none once more of its parent's lack it than the parent has to `spare`. Returns
        None if one search takes over `patience` steps.
        """
        counts, result = np.zeros(codes.shape[0], np.int64), np.empty(0, np.uint32)
        cdef offset_t[::1] lengths = counts
        cdef local_t[::1] out = result
        cdef Py_ssize_t row, found = 0
        cdef offset_t at, start, stop
        with nogil:
            for row in range(codes.shape[0]):
                start, stop = offsets[parents[row]], offsets[parents[row] + 1]
                if found + stop - start > out.shape[0]:
                    with gil:
                        out = result = np.r_[result, np.empty(found + stop - start, np.uint32)]
                self.pattern.load(&codes[row, 0], codes.shape[1])
                self.find_twins()
                for at in range(start, stop):
                    self.patience = patience
                    if self.contains(graphs[at]):
                        out[found + lengths[row]] = graphs[at]
                        lengths[row] += 1
                    elif self.patience < 0:
                        with gil:
                            return None
                    elif at - start + 1 - lengths[row] > spare[parents[row]]:
                        lengths[row] = 0
                        break
                found += lengths[row]
        return counts, result[:found]

    cdef void find_twins(self) noexcept nogil:
        cdef int32_t vertex, other, i
        cdef const arc_t *mine
        cdef const arc_t *theirs
        for vertex in range(self.pattern.vertices):
            self.twins[vertex], mine = -1, self.pattern.arcs[vertex]
            for other in range(vertex):
                theirs = self.pattern.arcs[other]
                if self.pattern.degrees[other] == self.pattern.degrees[vertex]:
                    for i in range(self.pattern.degrees[vertex]):
                        if mine[i].far != theirs[i].far or mine[i].kind != theirs[i].kind:
                            break
                        if mine[i].copies != theirs[i].copies:
                            break
                    else:
                        self.twins[vertex] = other

    cdef bint contains(self, local_t graph) noexcept nogil:
        cdef int64_t image
        for image in range(self.starts[graph], self.starts[graph + 1]):
            if self.labels[image] == self.pattern.labels[0] and self.place(0, image):
                return True
        return False

    cdef bint place(self, int32_t vertex, int64_t image) noexcept nogil:
        """Whether the vertex can go there, and all later ones somewhere."""
        cdef step_t entry
        cdef offset_t arc
        cdef int64_t near
        cdef int32_t other
        self.patience -= 1
        self.images[vertex] = image
        for other in range(vertex):
            if self.images[other] == image:
                return False
        if self.patience < 0 or not self.fits(vertex, image):
            return False
        if vertex + 1 == self.pattern.vertices:
            return True
        entry = self.pattern.steps[self.pattern.entries[vertex + 1]]
        near = self.images[entry.near]
        for arc in range(self.offsets[near], self.offsets[near + 1]):
            if self.kinds[arc] == entry.kind and self.place(vertex + 1, self.fars[arc]):
                return True
        return False

    cdef inline bint fits(self, int32_t vertex, int64_t image) noexcept nogil:
        """Whether the image has enough arcs of each kind, and those to the placed vertices."""
        cdef offset_t arc = self.offsets[image], stop = self.offsets[image + 1], other
        cdef const arc_t *wanted
        cdef int32_t i
        if self.twins[vertex] >= 0 and image < self.images[self.twins[vertex]]:
            return False  # twins can swap, so one order of them is enough
        for i in range(self.pattern.degrees[vertex]):
            wanted = &self.pattern.arcs[vertex][i]
            while arc < stop and self.kinds[arc] < wanted.kind:
                arc += 1
            if arc == stop or self.kinds[arc] != wanted.kind:
                return False
            arc += 1
            if wanted.far <= vertex:
                for other in range(self.offsets[image], stop):
                    if self.fars[other] == self.images[wanted.far]:
                        if self.kinds[other] == wanted.kind and self.copies[other] >= wanted.copies:
                            break
                else:
                    return False
        return True
