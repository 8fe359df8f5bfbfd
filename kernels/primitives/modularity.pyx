"""Louvain's two steps: choosing each vertex's community, and merging each community's rows."""

cimport cython

include "common.pxi"
include "tally.pxi"


@cython.final
cdef class LabelledRows:
    """Edges, with a number below `label_count` for each slot. No method changes anything."""

    cdef const offset_t[::1] offsets
    cdef const local_t[::1] targets, labels
    cdef const double[::1] weights
    cdef offset_t label_count

    def __init__(self, offsets, targets, weights, labels, label_count):
        self.offsets, self.targets, self.weights = offsets, targets, weights
        self.labels, self.label_count = labels, label_count

    cdef inline offset_t degree(self, local_t row) noexcept nogil:
        return self.offsets[row + 1] - self.offsets[row]

    cdef inline void add_row(
        self, tally_t *shared, const local_t *rows, Py_ssize_t left, double loop_factor
    ) noexcept nogil:
        """Add up the first of the rows that are `left`, and prefetch for later ones.

        GCC would drop a function that only prefetches.
        """
        cdef tally_t tally = shared[0]  # a copy stays in registers
        cdef local_t row = rows[0]
        cdef offset_t edge, start, stop = self.offsets[row + 1]
        cdef bint is_weighted = self.weights is not None
        cdef double weight
        if left > 16 and self.targets.shape[0]:
            prefetch(&self.offsets[rows[16]])
            prefetch(&self.targets[0] + self.offsets[rows[10]])
            prefetch(&self.targets[0] + self.offsets[rows[10] + 1] - 1)
            if is_weighted:
                prefetch(&self.weights[0] + self.offsets[rows[10]])
            start = self.offsets[rows[5]]
            for edge in range(start, min(self.offsets[rows[5] + 1], start + AHEAD)):
                prefetch(&self.labels[self.targets[edge]])
        for edge in range(self.offsets[row], stop):
            if edge + AHEAD < stop:
                prefetch(&self.labels[self.targets[edge + AHEAD]])
            weight = self.weights[edge] if is_weighted else 1
            if unlikely(self.targets[edge] == row):
                weight *= loop_factor
            if not unlikely(weight == 0):
                add(&tally, self.labels[self.targets[edge]], weight)
        shared.count = tally.count

    def best_moves(
        self,
        const local_t[::1] voters,
        const double[::1] strengths,
        const double[::1] totals,
        const id_key_t[::1] keys,
        double penalty,
        uint64_t salt,
    ):
        """Return the voters that would raise the modularity by moving alone, and where to.

        `totals` are the communities' strengths. Equal gains go by a hash of their `keys`.
        """
        cdef Py_ssize_t i, j, moved = 0, n = voters.shape[0]
        cdef local_t[:, ::1] out = np.empty((2, n + 1), np.uint32)
        cdef offset_t edge, longest = 0
        cdef local_t voter, own, best
        cdef double cost, gain, best_gain
        cdef tally_t tally
        cdef entry_t entry
        with nogil:
            for i in range(n):
                longest = max(longest, self.degree(voters[i]))
        _table = allocate(&tally, min(longest, self.label_count))
        with nogil:
            for i in range(n):
                if i + 4 < n:
                    prefetch(&strengths[voters[i + 4]])
                    prefetch(&self.labels[voters[i + 4]])
                    voter = voters[i + 2]
                    prefetch(&totals[self.labels[voter]])
                    for edge in range(min(self.degree(voter), 8)):
                        prefetch(&totals[self.labels[self.targets[self.offsets[voter] + edge]]])
                voter = voters[i]
                best = own = self.labels[voter]
                begin(&tally, min(self.degree(voter), self.label_count), self.label_count)
                self.add_row(&tally, &voters[i], n - i, 0)
                cost = penalty * strengths[voter]
                best_gain = find(&tally, own).amount.real - cost * (totals[own] - strengths[voter])
                best_gain += 1e-12 * strengths[voter]  # rounding must not move a vertex for ever
                for j in range(tally.count):
                    if j + 8 < tally.count:
                        prefetch(&totals[tally.entries[tally.used[j + 8]].label])
                    entry = pop(&tally, j)
                    if entry.amount.real < best_gain or entry.label == own:
                        continue
                    gain = entry.amount.real - cost * totals[entry.label]
                    if gain > best_gain or (
                        gain == best_gain
                        and best != own
                        and mix(keys[entry.label] ^ salt) < mix(keys[best] ^ salt)
                    ):
                        best, best_gain = entry.label, gain
                out[0, moved], out[1, moved] = voter, best
                moved += best != own
        return np.asarray(out)[0, :moved], np.asarray(out)[1, :moved]

    def merge(self, const local_t[::1] rows, const offset_t[::1] starts, double loop_factor):
        """Make one row of each run of `rows`, with an entry for each label and its edges' weight.

        Return the new rows' lengths, labels and weights.
        """
        cdef Py_ssize_t run, i, count = 0, runs = starts.shape[0] - 1
        cdef offset_t[::1] lengths = np.zeros(runs, np.int64)
        cdef tally_t tally
        cdef entry_t entry
        with nogil:
            for run in range(runs):
                for i in range(starts[run], starts[run + 1]):
                    lengths[run] = min(lengths[run] + self.degree(rows[i]), self.label_count)
        _table = allocate(&tally, np.max(lengths, initial=0))
        cdef local_t[::1] labels = np.empty(np.sum(lengths), np.uint32)
        cdef double[::1] sums = np.empty(labels.shape[0])
        with nogil:
            for run in range(runs):
                begin(&tally, lengths[run], self.label_count)
                for i in range(starts[run], starts[run + 1]):
                    self.add_row(&tally, &rows[i], rows.shape[0] - i, loop_factor)
                for i in range(tally.count):
                    entry = pop(&tally, i)
                    labels[count + i], sums[count + i] = entry.label, entry.amount.real
                lengths[run] = tally.count
                count += tally.count
        return np.asarray(lengths), np.asarray(labels)[:count], np.asarray(sums)[:count]

    def leaving(self, rows):
        """Return for each row of a slice the weight of its edges to another label, or without
        labels of all its edges."""
        cdef Py_ssize_t row, start = rows.start, stop = rows.stop
        cdef double[::1] sums = np.empty(stop - start)
        cdef bint is_weighted = self.weights is not None, takes_all = self.labels is None
        cdef offset_t edge
        cdef double total
        with nogil:
            for row in range(start, stop):
                total = 0
                for edge in range(self.offsets[row], self.offsets[row + 1]):
                    total += (self.weights[edge] if is_weighted else 1) * (
                        takes_all or self.labels[self.targets[edge]] != self.labels[row]
                    )
                sums[row - start] = total
        return np.asarray(sums)

    def clear_unless(self, rows, bint rises, uint8_t[::1] flags):
        """Clear the flags of a slice of rows' edges, unless the label `rises` along the edge, or if
        that is False stays the same."""
        cdef Py_ssize_t row, start = rows.start, stop = rows.stop
        cdef offset_t edge
        cdef local_t own, label
        with nogil:
            for row in range(start, stop):
                own = self.labels[row]
                for edge in range(self.offsets[row], self.offsets[row + 1]):
                    label = self.labels[self.targets[edge]]
                    flags[edge] *= label > own if rises else label == own
