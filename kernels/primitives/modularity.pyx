"""Louvain's two steps: choosing each vertex's community, and merging each community's rows."""

cimport cython

include "common.pxi"
include "tally.pxi"

cdef enum:
    SHORT = 8  # edges of a row
    NEAR = 1 << 12  # slots around a vertex, which are likely to be in the cache

ctypedef fused sum_t:
    narrow_t
    real_t

ctypedef struct rows_t:
    const offset_t *offsets
    const local_t *targets
    const local_t *labels
    const void *weights  # of the type of the tally's amounts, or NULL

ctypedef struct ballot_t:
    const double *totals
    const id_key_t *keys
    uint64_t salt
    double penalty
    const local_t *rows  # the voter's, and then those that are `left`
    Py_ssize_t left
    double strength
    double gain  # of the label that is chosen

ctypedef struct run_t:
    const local_t *rows
    Py_ssize_t count
    Py_ssize_t left  # rows, with those of later runs
    bint doubles_loops
    local_t *labels  # of the new row
    uint8_t *sums


cdef inline uint64_t turn_of(id_key_t key, uint64_t salt, uint64_t turns) noexcept nogil:
    return (mix(key ^ salt) >> 32) * turns >> 32


def in_turns(const local_t[::1] voters, const id_key_t[::1] keys, uint64_t salt, uint64_t turns):
    """Deal the voters into so many lists, at most 256, by a hash of the salt and their keys."""
    cdef Py_ssize_t i, n = voters.shape[0]
    cdef uint8_t[::1] turn = np.empty(n, np.uint8)
    cdef local_t[::1] out = np.empty(n, np.uint32)
    cdef offset_t[::1] starts = np.zeros(turns + 2, np.int64)
    with nogil:
        for i in range(n):
            turn[i] = turn_of(keys[voters[i]], salt, turns)
            starts[turn[i] + 2] += 1
        for i in range(<Py_ssize_t>turns):
            starts[i + 2] += starts[i + 1]
        for i in range(n):
            out[starts[turn[i] + 1]] = voters[i]
            starts[turn[i] + 1] += 1
    dealt = np.asarray(out)
    return [dealt[starts[i]:starts[i + 1]] for i in range(<Py_ssize_t>turns)]


def alone(const local_t[::1] voters, const double[::1] strengths, const double[::1] totals):
    """Of voters that have their own number as their label, those that no other has joined."""
    cdef local_t[::1] out = np.empty(voters.shape[0] + 1, np.uint32)
    cdef Py_ssize_t i, count = 0
    with nogil:
        for i in range(voters.shape[0]):
            out[count] = voters[i]
            count += totals[voters[i]] == strengths[voters[i]]
    return np.asarray(out)[:count]


def make_moves(
    const local_t[::1] movers,
    const local_t[::1] choices,
    const double[::1] strengths,
    local_t[::1] labels,
    double[::1] totals,
):
    """Give the movers their labels, and take their strengths along in the labels' totals."""
    cdef Py_ssize_t i, n = movers.shape[0]
    with nogil:
        for i in range(n):
            if i + 2 * AHEAD < n:
                prefetch(&labels[movers[i + 2 * AHEAD]])
                prefetch(&strengths[movers[i + AHEAD]])
                prefetch(&totals[labels[movers[i + AHEAD]]])
                prefetch(&totals[choices[i + AHEAD]])
            totals[labels[movers[i]]] -= strengths[movers[i]]
            totals[choices[i]] += strengths[movers[i]]
            labels[movers[i]] = choices[i]


cdef inline offset_t fetched_end(rows_t graph, local_t row) noexcept nogil:
    """Up to which edge to prefetch. In a short row that stays near, the loop would cost more."""
    cdef offset_t start = graph.offsets[row], stop = graph.offsets[row + 1]
    if 0 < stop - start <= SHORT and <local_t>(graph.targets[start] - row + NEAR) < 2 * NEAR:
        return start
    return min(stop, start + FAR)


cdef inline double add_row(
    rows_t graph, const local_t *rows, Py_ssize_t left, tally_t *shared, sum_t *entries
) noexcept nogil:
    """Add up the first of the rows that are `left`, and return the weight of its loops.

    It also prefetches for later rows: GCC would drop a function that only does that.
    """
    cdef tally_t tally = shared[0]  # a copy stays in registers
    cdef local_t row = rows[0], target
    cdef offset_t edge, stop = graph.offsets[row + 1]
    cdef sum_t one, loops
    cdef Py_ssize_t width = sizeof(one.amount)
    if left > 16:
        prefetch(&graph.offsets[rows[16]])
        prefetch(graph.targets + graph.offsets[rows[10]])
        prefetch(graph.targets + graph.offsets[rows[10] + 1] - 1)
        if graph.weights != NULL:
            prefetch(<const char *>graph.weights + graph.offsets[rows[10]] * width)
        for edge in range(graph.offsets[rows[5]], fetched_end(graph, rows[5])):
            prefetch(&graph.labels[graph.targets[edge]])
    loops.amount = 0
    if graph.weights == NULL:
        for edge in range(graph.offsets[row], stop):
            prefetch(&graph.labels[graph.targets[min(edge + FAR, stop - 1)]])
            target = graph.targets[edge]
            loops.amount += target == row
            claim(&tally, entries, graph.labels[target]).amount += 1
    else:
        for edge in range(graph.offsets[row], stop):
            prefetch(&graph.labels[graph.targets[min(edge + FAR, stop - 1)]])
            target = graph.targets[edge]
            memcpy(&one.amount, <const char *>graph.weights + edge * width, width)
            loops.amount += one.amount * (target == row)
            if not unlikely(one.amount == 0):
                claim(&tally, entries, graph.labels[target]).amount += one.amount
    shared.count = tally.count
    return loops.amount


cdef inline local_t best_label(
    rows_t graph, ballot_t *ballot, tally_t tally, sum_t *entries
) noexcept nogil:
    cdef local_t own = graph.labels[ballot.rows[0]], best
    cdef double loops = add_row(graph, ballot.rows, ballot.left, &tally, entries)
    cdef sum_t *home = &entries[place(&tally, entries, own)]
    cdef double gain, cost = ballot.penalty * ballot.strength
    cdef double stay = home.amount - loops - cost * (ballot.totals[own] - ballot.strength)
    stay += 1e-12 * ballot.strength  # rounding must not move a vertex for ever
    cdef double most = stay
    cdef Py_ssize_t i, ties = 0
    cdef uint64_t rank, least
    cdef sum_t entry
    home.amount = 0
    # The labels of the highest gain so far are listed over the places that were already read.
    for i in range(tally.count):
        entry = pop(&tally, entries, i)
        if tally.count > FAR:  # in a short row this branch would be a coin toss
            if entry.amount < most:
                continue
            prefetch(&ballot.totals[entries[tally.used[min(i + AHEAD, tally.count - 1)]].label])
        gain = entry.amount - cost * ballot.totals[entry.label]
        ties &= -<Py_ssize_t>(gain <= most)
        tally.used[ties] = entry.label
        ties += gain >= most
        most = max(most, gain)
    ballot.gain = most - stay
    if most == stay:
        return own
    best = tally.used[0]
    if ties > 1:
        least = mix(ballot.keys[best] ^ ballot.salt)
        for i in range(1, ties):
            rank = mix(ballot.keys[tally.used[i]] ^ ballot.salt)
            best, least = tally.used[i] if rank < least else best, min(rank, least)
    return best


cdef inline Py_ssize_t add_run(
    rows_t graph, run_t run, tally_t tally, sum_t *entries
) noexcept nogil:
    cdef Py_ssize_t i, own
    cdef double loops
    cdef sum_t entry
    for i in range(run.count):
        loops = add_row(graph, run.rows + i, run.left - i, &tally, entries)
        if run.doubles_loops and loops:
            own = place(&tally, entries, graph.labels[run.rows[i]])
            if sum_t is narrow_t:
                entries[own].amount += <uint32_t>loops
            else:
                entries[own].amount += loops
    for i in range(tally.count):
        entry = pop(&tally, entries, i)
        run.labels[i] = entry.label
        memcpy(run.sums + i * sizeof(entry.amount), &entry.amount, sizeof(entry.amount))
    return tally.count


@cython.final
cdef class LabelledRows:
    """Edges, with a number for each slot as its label. Weights are None, uint32 or float64.

    `best_moves` and `merge` use its tally, so each thread needs its own for those.
    """

    cdef const offset_t[::1] offsets
    cdef const local_t[::1] targets, labels
    cdef const uint32_t[::1] counts
    cdef const double[::1] weights
    cdef rows_t graph
    cdef tally_t tally
    cdef object table

    def __init__(self, offsets, targets, weights, labels):
        self.offsets, self.targets, self.labels = offsets, targets, labels
        self.counts = weights if weights is not None and weights.dtype == np.uint32 else None
        self.weights = weights if self.counts is None else None
        self.graph = rows_t(&self.offsets[0], NULL, NULL, NULL)
        if labels is not None and len(labels):
            self.graph.labels = &self.labels[0]
        if len(targets):
            self.graph.targets = &self.targets[0]
            if self.counts is not None:
                self.graph.weights = &self.counts[0]
            if self.weights is not None:
                self.graph.weights = &self.weights[0]
        self.tally.room = -1

    cdef inline double weight(self, offset_t edge) noexcept nogil:
        if self.graph.weights == NULL:
            return 1
        return self.counts[edge] if self.weights is None else self.weights[edge]

    cdef inline int begin(self, offset_t edges, offset_t label_count) except -1 nogil:
        if unlikely(min(edges, label_count) > self.tally.room):
            with gil:
                self.table = allocate(&self.tally, min(2 * edges, label_count))
        begin(&self.tally, min(edges, label_count), label_count)
        return 0

    def best_moves(
        self,
        const local_t[::1] voters,
        const double[::1] strengths,
        const double[::1] totals,
        const id_key_t[::1] keys,
        double penalty,
        double unit,
        uint64_t salt,
        uint64_t turns,
    ):
        """Return the voters that would raise the modularity by moving alone, where to, and the sum
        of their gains. That is in whole `unit`s of weight, which add up alike in any order.

        `totals` are the communities' strengths. Equal gains go by a hash of their `keys`.
        Unless `turns` is 0, a voter stays if its choice is named by a vertex of its own turn.
        """
        cdef Py_ssize_t i, moved = 0, n = voters.shape[0]
        movers, choices = np.empty(n, np.uint32), np.empty(n, np.uint32)
        cdef local_t[::1] listed = movers, chosen = choices
        cdef offset_t edge
        cdef local_t voter, best
        cdef ballot_t ballot
        cdef void *entries
        cdef int64_t gain = 0
        if n == 0:
            return movers, choices, gain
        ballot = ballot_t(&totals[0], &keys[0], salt, penalty, NULL, 0, 0, 0)
        with nogil:
            for i in range(n):
                if i + 8 < n:
                    prefetch(&strengths[voters[i + 8]])
                    prefetch(&self.labels[voters[i + 8]])
                    voter = voters[i + 2]
                    prefetch(&totals[self.labels[voter]])
                    for edge in range(self.offsets[voter], fetched_end(self.graph, voter)):
                        prefetch(&totals[self.labels[self.targets[edge]]])
                voter = voters[i]
                self.begin(self.offsets[voter + 1] - self.offsets[voter], keys.shape[0])
                ballot.strength = strengths[voter]
                ballot.rows, ballot.left, entries = &voters[i], n - i, self.tally.entries
                if self.weights is None:
                    best = best_label(self.graph, &ballot, self.tally, <narrow_t *>entries)
                else:
                    best = best_label(self.graph, &ballot, self.tally, <real_t *>entries)
                if turns and turn_of(keys[best], salt, turns) == turn_of(keys[voter], salt, turns):
                    continue
                listed[moved], chosen[moved] = voter, best
                moved += best != self.labels[voter]
                gain += <int64_t>(min(ballot.gain, ballot.strength) / unit)
        return movers[:moved], choices[:moved], gain

    def merge(
        self,
        const local_t[::1] rows,
        const offset_t[::1] starts,
        const offset_t[::1] edges,
        offset_t label_count,
        bint doubles_loops,
        dtype,
    ):
        """Make one row of each run of `rows`, with an entry for each label and its edges' weight.

        Run i begins at rows[starts[i]], after edges[i] edges. Return the new rows' lengths, labels
        and weights. Those have the `dtype` of the old ones, if there are any.
        """
        cdef Py_ssize_t run, count = 0, runs = starts.shape[0] - 1
        cdef offset_t[::1] lengths = np.empty(runs, np.int64)
        cdef bint is_narrow = dtype == np.uint32
        labels = np.empty(min(edges[runs] - edges[0], runs * label_count) + 1, np.uint32)
        sums = np.empty(len(labels), dtype)
        cdef local_t[::1] names = labels
        cdef uint8_t[::1] bytes = sums.view(np.uint8)
        cdef const local_t *first = &rows[0] if rows.shape[0] else NULL
        cdef run_t given
        cdef void *entries
        given.doubles_loops = doubles_loops
        with nogil:
            for run in range(runs):
                self.begin(edges[run + 1] - edges[run], label_count)
                given.rows, given.left = first + starts[run], rows.shape[0] - starts[run]
                given.count, given.labels = starts[run + 1] - starts[run], &names[count]
                given.sums, entries = &bytes[count * (4 if is_narrow else 8)], self.tally.entries
                if is_narrow:
                    lengths[run] = add_run(self.graph, given, self.tally, <narrow_t *>entries)
                else:
                    lengths[run] = add_run(self.graph, given, self.tally, <real_t *>entries)
                count += lengths[run]
        return np.asarray(lengths), labels[:count], sums[:count]

    def inside(self, rows, bint whole):
        """For a slice of rows, give the lengths and targets of the edges within a label, but not of
        those that weigh 0. If `whole`, any weights follow. If not, an edge between two rows is
        listed once, and the second result is the weight of the edges that leave their label."""
        cdef Py_ssize_t row, before, count = 0, start = rows.start, stop = rows.stop
        cdef offset_t edge, last = self.offsets[stop]
        cdef offset_t[::1] lengths = np.empty(stop - start, np.int64)
        cdef local_t[::1] kept = np.empty(last - self.offsets[start] + 1, np.uint32)
        cdef local_t own, target, listed = 0 if whole else self.offsets.shape[0] - 1
        cdef rows_t graph = self.graph
        cdef double weight, cut = 0
        cdef bint is_inside
        cdef bint copies = whole and (self.counts is not None or self.weights is not None)
        amounts = np.empty(len(kept) if copies else 1, np.uint32 if self.weights is None else float)
        cdef uint8_t[::1] bytes = amounts.view(np.uint8)
        cdef Py_ssize_t width = amounts.itemsize
        with nogil:
            for row in range(start, stop):
                own, before = self.labels[row], count
                for edge in range(self.offsets[row], self.offsets[row + 1]):
                    if edge + FAR < last:
                        prefetch(&graph.labels[graph.targets[edge + FAR]])
                    kept[count] = target = graph.targets[edge]
                    weight, is_inside = self.weight(edge), graph.labels[target] == own
                    if copies:
                        copy(&bytes[count * width], <uint8_t *>graph.weights + edge * width, width)
                    count += is_inside & (weight > 0) & ((target < row) | (target >= listed))
                    if not whole:
                        cut += weight * (1 - is_inside)
                lengths[row - start] = count - before
        columns = [np.asarray(kept)] + [amounts] * copies
        return [np.asarray(lengths), *[column[:count].copy() for column in columns]], cut

    def leaving(self, rows):
        """Return for each row of a slice the weight of its edges to another label, or without
        labels of all its edges."""
        cdef Py_ssize_t row, start = rows.start, stop = rows.stop
        cdef double[::1] sums = np.empty(stop - start)
        cdef bint takes_all = self.labels is None
        cdef offset_t edge, count, last = self.offsets[stop]
        cdef rows_t graph = self.graph
        cdef bint leaves = True
        cdef double total
        with nogil:
            for row in range(start, stop):
                total = count = 0
                for edge in range(self.offsets[row], self.offsets[row + 1]):
                    if not takes_all:
                        prefetch(&graph.labels[graph.targets[min(edge + FAR, last - 1)]])
                        leaves = graph.labels[graph.targets[edge]] != graph.labels[row]
                    if graph.weights == NULL:
                        count += leaves
                    else:
                        total += self.weight(edge) * leaves
                sums[row - start] = total + count
        return np.asarray(sums)
