"""The commonest label among a vertex's neighbours."""

from libc.math cimport frexp, ldexp

include "common.pxi"
include "tally.pxi"

ctypedef fused label_t:  # all bits set means no label
    uint32_t
    uint64_t

ctypedef fused count_t:
    narrow_t
    whole_t

cdef enum:
    FEW = 8  # up to this degree, comparing all pairs beats a hash table
    STRIDE = 64  # neighbours between two looks for a majority
    LOOKAHEAD = 6  # vertices between a prefetch of their neighbours and the vote

ctypedef struct ballot_t:
    # Of two labels with equal votes, the lower (label ^ salt) * stir wins.
    uint64_t salt
    uint64_t stir
    uint64_t winner_rank
    uint64_t winner
    int64_t winner_votes
    int64_t own_votes


def vote(
    const offset_t[::1] starts,
    const offset_t[::1] stops,
    const local_t[::1] targets,
    const double[::1] weights,
    const label_t[::1] labels,
    const local_t[::1] voters,
    const id_key_t[::1] tie_keys,
    uint64_t salt,
    local_t[::1] movers,
    label_t[::1] choices,
):
    """List the voters that prefer another label, with their choices, and return their number.

    Without `tie_keys` the smallest label wins a tie. With them a voter keeps its own label on a
    tie, and other ties go by a hash of the label, the salt and the voter's key.
    """
    cdef Py_ssize_t i, moved = 0, n = voters.shape[0]
    cdef offset_t start, degree, edge, room = 256
    cdef local_t voter, later
    cdef label_t own
    cdef bint settles = tie_keys is not None, weighted = weights is not None
    cdef ballot_t ballot
    cdef tally_t tally
    cdef const local_t *row
    cdef whole_t *wide
    ballot.salt, ballot.stir = 0, 1
    _table = allocate(&tally, room)
    with nogil:
        for i in range(n):
            if i + 3 * LOOKAHEAD < n and targets.shape[0]:
                prefetch(&starts[voters[i + 3 * LOOKAHEAD]])
                prefetch(&targets[0] + starts[voters[i + 2 * LOOKAHEAD]])
                later = voters[i + LOOKAHEAD]
                for edge in range(starts[later], min(stops[later], starts[later] + FAR)):
                    prefetch(&labels[targets[edge]])
            voter = voters[i]
            own = labels[voter]
            start = starts[voter]
            degree = stops[voter] - start
            if degree == 0:
                continue
            if unlikely(degree > room):
                with gil:
                    room, _table = 2 * degree, allocate(&tally, 2 * degree)
            if settles:
                ballot.salt, ballot.stir = mix(tie_keys[voter] ^ salt), GOLDEN
            ballot.winner, ballot.winner_rank = own, 0
            ballot.winner_votes = ballot.own_votes = 0
            row, wide = &targets[start], <whole_t *>tally.entries
            if weighted:
                count_all(row, &weights[start], degree, &labels[0], own, tally, wide, &ballot)
            elif degree <= FEW:
                count_few(row, degree, &labels[0], own, &ballot)
            elif not has_majority(row, degree, &labels[0], own, &ballot):
                if label_t is uint32_t:
                    count_all(row, NULL, degree, &labels[0], own, tally, <narrow_t *>wide, &ballot)
                else:
                    count_all(row, NULL, degree, &labels[0], own, tally, wide, &ballot)
            movers[moved] = voter
            choices[moved] = ballot.winner
            moved += (ballot.winner != own) & (ballot.winner_votes > ballot.own_votes * settles)
    return moved


cdef inline void consider(ballot_t *ballot, uint64_t label, int64_t votes) noexcept nogil:
    cdef uint64_t rank = (label ^ ballot.salt) * ballot.stir
    # Masks, not branches: which label leads is a coin toss in early rounds.
    cdef uint64_t wins = -<uint64_t>(votes + (rank < ballot.winner_rank) > ballot.winner_votes)
    ballot.winner ^= (ballot.winner ^ label) & wins
    ballot.winner_rank ^= (ballot.winner_rank ^ rank) & wins
    ballot.winner_votes = max(ballot.winner_votes, votes)


cdef inline void count_few(
    const local_t *targets, offset_t degree, const label_t *labels, label_t own, ballot_t *ballot
) noexcept nogil:
    cdef label_t seen[FEW]
    cdef label_t label
    cdef int i, j, votes
    for i in range(degree):
        seen[i] = label = labels[targets[i]]
        votes = 1
        for j in range(i):
            votes += seen[j] == label
        votes *= label != <label_t>-1
        ballot.own_votes += (label == own) & (votes > 0)
        consider(ballot, label, votes)


cdef inline bint has_majority(
    const local_t *targets, offset_t degree, const label_t *labels, label_t own, ballot_t *ballot
) noexcept nogil:
    """Guess a label, and elect it if over half of the neighbours hold it."""
    cdef label_t first = labels[targets[0]], middle = labels[targets[degree >> 1]]
    cdef label_t guess = first if first == middle else own
    cdef offset_t edge, done = 0, stop, votes = 0
    if guess == <label_t>-1:
        return False
    while done < degree:
        stop = min(done + STRIDE, degree)
        for edge in range(done, stop):
            votes += labels[targets[edge]] == guess
        done = stop
        if 2 * votes > degree:
            ballot.winner, ballot.winner_votes = guess, votes
            return True
        if 4 * votes < done:
            break
    return False


cdef inline void count_all(
    const local_t *targets,
    const double *weights,
    offset_t degree,
    const label_t *labels,
    label_t own,
    tally_t tally,
    count_t *entries,
    ballot_t *ballot,
) noexcept nogil:
    cdef int shift = fixed_point_shift(targets, weights, degree, labels) if weights != NULL else 0
    cdef double first = 1, second = 1  # factors, since 2^shift may be beyond the floats
    cdef offset_t edge
    cdef int64_t votes = 1
    cdef label_t label
    cdef count_t entry
    if weights != NULL:
        first, second = ldexp(1, shift // 2), ldexp(1, shift - shift // 2)
    begin(&tally, degree, <label_t>-1)
    for edge in range(degree):
        prefetch(&labels[targets[min(edge + FAR, degree - 1)]])
        label = labels[targets[edge]]
        if unlikely(label == <label_t>-1):
            continue
        if weights != NULL:
            votes = <int64_t>(weights[edge] * first * second)
        if not unlikely(votes == 0):
            claim(&tally, entries, label).amount += votes
    ballot.own_votes = entries[place(&tally, entries, own)].amount
    for edge in range(tally.count):
        entry = pop(&tally, entries, edge)
        consider(ballot, entry.label, entry.amount)


cdef inline int fixed_point_shift(
    const local_t *targets, const double *weights, offset_t degree, const label_t *labels
) noexcept nogil:
    """The power of two that makes a row's votes integers whose sum fits 62 bits.

    Integers add up alike in any order, so the winner does not depend on the rank count.
    """
    cdef double largest = 0
    cdef offset_t edge
    cdef int weight_bits = 0, degree_bits = 0
    for edge in range(degree):
        if weights[edge] > largest and labels[targets[edge]] != <label_t>-1:
            largest = weights[edge]
    frexp(largest, &weight_bits)
    frexp(degree, &degree_bits)
    return 62 - weight_bits - degree_bits


def tally(
    const offset_t[::1] starts,
    const offset_t[::1] stops,
    const local_t[::1] targets,
    const double[::1] weights,
    const label_t[::1] labels,
    const local_t[::1] rows,
    const int32_t[::1] shifts,
):
    """For each label in each of these rows, return the row's place, the label and its votes.

    A weight counts as in `vote`, given each row's `fixed_point_shift`.
    """
    degrees = np.take(stops, rows) - np.take(starts, rows)
    cdef local_t[::1] places = np.empty(degrees.sum(), np.uint32)
    cdef uint64_t[::1] found = np.empty(degrees.sum(), np.uint64)
    cdef int64_t[::1] amounts = np.empty(degrees.sum(), np.int64)
    cdef Py_ssize_t i, j, count = 0
    cdef offset_t edge
    cdef int64_t votes = 1
    cdef double first, second
    cdef bint weighted = weights is not None
    cdef tally_t table
    _table = allocate(&table, degrees.max(initial=0))
    cdef whole_t *entries = <whole_t *>table.entries
    cdef whole_t entry
    with nogil:
        for i in range(rows.shape[0]):
            first, second = ldexp(1, shifts[i] // 2), ldexp(1, shifts[i] - shifts[i] // 2)
            begin(&table, stops[rows[i]] - starts[rows[i]], <label_t>-1)
            for edge in range(starts[rows[i]], stops[rows[i]]):
                if labels[targets[edge]] == <label_t>-1:
                    continue
                if weighted:
                    votes = <int64_t>(weights[edge] * first * second)
                if votes:
                    claim(&table, entries, labels[targets[edge]]).amount += votes
            for j in range(table.count):
                entry = pop(&table, entries, j)
                places[count], found[count], amounts[count] = i, entry.label, entry.amount
                count += 1
    return places.base[:count], found.base[:count], amounts.base[:count]


def elect(
    const offset_t[::1] starts,
    const uint64_t[::1] salts,
    const uint64_t[::1] owns,
    const uint64_t[::1] labels,
    const int64_t[::1] votes,
    bint settles,
):
    """Add up each run of tallies by label. Return each run's winner; and its votes, beside those of
    the run's own label. Ties go as in `vote`, where `settles` means that there are keys."""
    cdef Py_ssize_t i, j, n = starts.shape[0] - 1
    cdef uint64_t[::1] winners = np.empty(n, np.uint64)
    cdef int64_t[:, ::1] counts = np.empty((n, 2), np.int64)
    cdef ballot_t ballot
    cdef tally_t table
    _table = allocate(&table, np.diff(starts).max(initial=0))
    cdef whole_t *entries = <whole_t *>table.entries
    cdef whole_t entry
    with nogil:
        for i in range(n):
            ballot = ballot_t(salts[starts[i]], GOLDEN if settles else 1, 0, 0, 0, 0)
            begin(&table, starts[i + 1] - starts[i], <uint64_t>-1)
            for j in range(starts[i], starts[i + 1]):
                claim(&table, entries, labels[j]).amount += votes[j]
            counts[i, 1] = entries[place(&table, entries, owns[starts[i]])].amount
            for j in range(table.count):
                entry = pop(&table, entries, j)
                consider(&ballot, entry.label, entry.amount)
            winners[i], counts[i, 0] = ballot.winner, ballot.winner_votes
    return winners.base, counts.base


def dissenters(
    const offset_t[::1] starts,
    const offset_t[::1] stops,
    const local_t[::1] targets,
    const label_t[::1] labels,
    const local_t[::1] movers,
):
    """Return the movers' neighbours that hold another label, once for each edge."""
    cdef Py_ssize_t i, count = 0, n = movers.shape[0]
    cdef offset_t edge, room = 0
    cdef label_t label
    with nogil:
        for i in range(n):
            room += stops[movers[i]] - starts[movers[i]]
    cdef local_t[::1] slots = np.empty(room, np.uint32)
    with nogil:
        for i in range(n):
            if i + LOOKAHEAD < n and room:
                prefetch(&targets[0] + starts[movers[i + LOOKAHEAD]])
            label = labels[movers[i]]
            for edge in range(starts[movers[i]], stops[movers[i]]):
                slots[count] = targets[edge]
                count += labels[targets[edge]] != label
    return np.asarray(slots)[:count]


def take_turns(const local_t[::1] awake, const id_key_t[::1] keys, uint64_t salt, bint parity):
    """Split the vertices by a hashed coin: those whose coin shows `parity`, and the others."""
    halves = np.empty((2, awake.shape[0]), np.uint32)
    cdef local_t[:, ::1] out = halves
    cdef Py_ssize_t i, now = 0
    with nogil:
        for i in range(awake.shape[0]):
            out[0, now] = out[1, i - now] = awake[i]
            now += <bint>(mix(keys[awake[i]] ^ salt) >> 63) == parity
    return halves[0, :now], halves[1, :awake.shape[0] - now]
