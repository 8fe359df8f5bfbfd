# Rows of one cache line, which hold a vertex's part in several searches: 8 doubles or 512 bits.

cdef extern from *:
    """
    typedef double doubles __attribute__((vector_size(16), aligned(8), may_alias));
    typedef uint64_t words __attribute__((vector_size(16), aligned(8), may_alias));
    #ifdef __SSE2__
    #include <emmintrin.h>
    #define lesser(a, b) ((doubles)_mm_min_pd(a, b))
    #define flags_of(x) _mm_movemask_pd((__m128d)(x))
    #else
    #define lesser(a, b) ((doubles)((words)((a) < (b)) & ((words)(a) ^ (words)(b)) ^ (words)(b)))
    #define flags_of(x) ((x)[0] & 1 | (x)[1] & 2)
    #endif
    #define EACH_VECTOR for (int i = 0; i < 4; i++)

    static inline void unite(uint64_t *row, const uint64_t *other) {
        typedef uint64_t half __attribute__((vector_size(32), aligned(8), may_alias));
        for (int i = 0; i < 2; i++) ((half *)row)[i] |= ((const half *)other)[i];
    }
    static inline int count_bits(const uint64_t *row) {
        int count = 0;
        for (int i = 0; i < 8; i++) count += __builtin_popcountll(row[i]);
        return count;
    }
    static inline int any_shorter(const double *row, const double *other, double length) {
        words any = {0, 0};
        EACH_VECTOR any |= (words)(((const doubles *)other)[i] + length < ((doubles *)row)[i]);
        return flags_of(any);
    }
    static inline double shorten(double *row, const double *other, double length) {
        const doubles none = {INFINITY, INFINITY};
        doubles least = none;
        EACH_VECTOR {
            doubles offer = ((const doubles *)other)[i] + length, old = ((doubles *)row)[i];
            ((doubles *)row)[i] = lesser(offer, old);
            offer = (doubles)((words)offer | ~(words)(offer < old));  /* NaN, which never wins */
            least = lesser(offer, least);
        }
        return least[0] < least[1] ? least[0] : least[1];
    }
    static inline int ties(const double *row, const double *other, double length) {
        int lanes = 0;
        EACH_VECTOR {
            doubles offer = ((const doubles *)other)[i] + length;
            lanes |= flags_of(offer == ((const doubles *)row)[i]) << 2 * i;
        }
        return lanes;
    }
    """
    void unite(uint64_t *row, const uint64_t *other) noexcept nogil
    int count_bits(const uint64_t *row) noexcept nogil
    # In these, each lane of `other` plus the length is an offer to that lane of `row`.
    bint any_shorter(const double *row, const double *other, double length) noexcept nogil
    # Take the shorter offers, and return the least of them.
    double shorten(double *row, const double *other, double length) noexcept nogil
    # A bit for each lane in which the two are equal.
    int ties(const double *row, const double *other, double length) noexcept nogil

cdef enum:
    LANES = 8
    LINE = 64  # bytes


cdef aligned_rows(Py_ssize_t count, Py_ssize_t width, dtype):
    """Zeros. Each row starts a cache line."""
    size = count * width * np.dtype(dtype).itemsize
    raw = np.zeros(size + LINE, np.uint8)
    return raw[-raw.ctypes.data % LINE:][:size].view(dtype).reshape(count, width)


cdef class Batch:
    """One rank's part of some searches. The slots whose rows have changed are marked and listed."""

    cdef const offset_t[::1] offsets
    cdef const local_t[::1] targets
    cdef uint8_t[::1] marked
    cdef local_t[::1] listed, frontier, ghosts
    cdef Py_ssize_t own, slots, count, ghost_count
    cdef readonly object rows

    def __init__(self, view, rows):
        self.offsets, self.targets, self.rows = view.offsets, view.targets, rows
        self.own, self.slots = view.plan.vertices, view.plan.slots
        self.marked = np.zeros(self.slots, np.uint8)
        self.listed, self.frontier, self.ghosts = np.empty((3, self.slots + 1), np.uint32)

    cdef void advance(self) noexcept nogil:
        pass

    def run(self, Py_ssize_t passes):
        """Make so many passes over the list, or with -1 empty it. Return how many slots wait."""
        cdef Py_ssize_t i, kept
        with nogil:
            while passes > 0 or passes and self.count:
                self.advance()
                passes -= 1
                if self.slots > self.own:
                    kept = 0
                    for i in range(self.count):
                        self.listed[kept] = self.ghosts[self.ghost_count] = self.listed[i]
                        self.ghost_count += self.listed[i] >= self.own
                        kept += self.listed[i] < self.own
                    self.count = kept
        return self.count + self.ghost_count

    def send(self):
        """The ghosts that have changed, and their rows."""
        ghosts, self.ghost_count = np.array(self.ghosts[:self.ghost_count]), 0
        np.asarray(self.marked)[ghosts] = 0
        return ghosts, self.rows.take(ghosts, axis=0)


cdef inline void mark(Batch batch, local_t slot) noexcept nogil:
    batch.listed[batch.count] = slot
    batch.count += 1 - batch.marked[slot]
    batch.marked[slot] = 1


cdef inline void order_if_long(Batch batch) noexcept nogil:
    """Then the edges are read in their own order."""
    cdef Py_ssize_t vertex, count = 0
    if 8 * batch.count > batch.own:
        for vertex in range(batch.own):
            batch.listed[count] = vertex
            count += batch.marked[vertex]
        batch.count = count
