"""The commonest label among a vertex's neighbours."""

from libc.math cimport frexp, ldexp

include "common.pxi"

ctypedef fused label_t:  # all bits set means no label
    uint32_t
    uint64_t

cdef enum:
    FEW = 8  # up to this degree, comparing all pairs beats a hash table
    STRIDE = 64  # neighbours between two looks for a majority
    LOOKAHEAD = 6  # vertices between a prefetch of their neighbours and the vote

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15ULL

ctypedef struct tally_t:
    uint64_t label
    int64_t votes

ctypedef struct ballot_t:
    # Of two labels with equal votes, the lower (label ^ salt) * stir wins.
    uint64_t salt
    uint64_t stir
    uint64_t winner_rank
    uint64_t winner
    int64_t winner_votes
    int64_t own_votes


def scratch_for(Py_ssize_t degree):
    """Return the working space that `vote` needs for rows up to this length."""
    return np.zeros((2 << table_bits(degree)) + degree + 1, np.int64)


cdef inline int table_bits(offset_t degree) noexcept nogil:
    # Roomy while the table fits the first-level cache, where collisions are the only cost.
    cdef int bits = 10
    while (<offset_t>1 << bits) < 2 * degree:
        bits += 1
    return bits


def vote(
    const offset_t[::1] starts,
    const offset_t[::1] stops,
    const local_t[::1] targets,
    const double[::1] weights,
    const label_t[::1] labels,
    const local_t[::1] voters,
    const id_key_t[::1] tie_keys,
    uint64_t salt,
    int64_t[::1] scratch,
    local_t[::1] movers,
    label_t[::1] choices,
):
    """List the voters that prefer another label, with their choices, and return their number.

    Without `tie_keys` the smallest label wins a tie. With them a voter keeps its own label on a
    tie, and other ties go by a hash of the label, the salt and the voter's key.
    """
    cdef Py_ssize_t i, moved = 0, n = voters.shape[0]
    cdef offset_t start, degree, edge
    cdef local_t voter, later
    cdef label_t own
    cdef bint settles = tie_keys is not None, weighted = weights is not None
    cdef ballot_t ballot
    ballot.salt, ballot.stir = 0, 1
    with nogil:
        for i in range(n):
            if i + 3 * LOOKAHEAD < n and targets.shape[0]:
                prefetch(&starts[voters[i + 3 * LOOKAHEAD]])
                prefetch(&targets[0] + starts[voters[i + 2 * LOOKAHEAD]])
                later = voters[i + LOOKAHEAD]
                for edge in range(starts[later], min(stops[later], starts[later] + 32)):
                    prefetch(&labels[targets[edge]])
            voter = voters[i]
            own = labels[voter]
            start = starts[voter]
            degree = stops[voter] - start
            if degree == 0:
                continue
            if settles:
                ballot.salt, ballot.stir = mix(tie_keys[voter] ^ salt), GOLDEN
            ballot.winner, ballot.winner_rank = own, 0
            ballot.winner_votes = ballot.own_votes = 0
            if weighted:
                count_all(
                    &targets[start], &weights[start], degree, &labels[0], own, &scratch[0], &ballot
                )
            elif degree <= FEW:
                count_few(&targets[start], degree, &labels[0], own, &ballot)
            elif not has_majority(&targets[start], degree, &labels[0], own, &ballot):
                count_all(&targets[start], NULL, degree, &labels[0], own, &scratch[0], &ballot)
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
    int64_t *scratch,
    ballot_t *ballot,
) noexcept nogil:
    """Tally in a hash table at the front of `scratch`, and leave that zeroed."""
    cdef int bits = table_bits(degree), shift = 0
    cdef tally_t *tallies = <tally_t *>scratch
    cdef int64_t *used = scratch + (<offset_t>2 << bits)
    cdef uint64_t at, mask = (<uint64_t>1 << bits) - 1
    cdef offset_t edge, distinct = 0
    cdef int64_t votes = 1
    cdef label_t label
    if weights != NULL:
        shift = fixed_point_shift(targets, weights, degree, labels)
    for edge in range(degree):
        if edge + AHEAD < degree:
            prefetch(&labels[targets[edge + AHEAD]])
        label = labels[targets[edge]]
        if unlikely(label == <label_t>-1):
            continue
        if weights != NULL:
            votes = <int64_t>ldexp(weights[edge], shift)
            if unlikely(votes == 0):
                continue
        at = (label * GOLDEN) >> (64 - bits)
        while unlikely(-<uint64_t>(tallies[at].votes != 0) & (tallies[at].label ^ label) != 0):
            at = (at + 1) & mask
        used[distinct] = at
        distinct += tallies[at].votes == 0
        tallies[at].label = label
        tallies[at].votes += votes
    used[distinct] = 0
    for edge in range(distinct):
        at, used[edge] = used[edge], 0
        consider(ballot, tallies[at].label, tallies[at].votes)
        ballot.own_votes += tallies[at].votes * (tallies[at].label == own)
        tallies[at].votes = tallies[at].label = 0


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


def mark_dissenters(
    const offset_t[::1] starts,
    const offset_t[::1] stops,
    const local_t[::1] targets,
    const label_t[::1] labels,
    const local_t[::1] movers,
    uint8_t[::1] marked,
    local_t[::1] listed,
    Py_ssize_t count,
):
    """Mark and list the movers' neighbours that hold another label; the rest only gained a vote."""
    cdef Py_ssize_t i, n = movers.shape[0]
    cdef offset_t edge
    cdef local_t slot
    cdef label_t label
    cdef uint8_t dissents
    with nogil:
        for i in range(n):
            if i + 2 * LOOKAHEAD < n and targets.shape[0]:
                prefetch(&starts[movers[i + 2 * LOOKAHEAD]])
                prefetch(&targets[0] + starts[movers[i + LOOKAHEAD]])
            label = labels[movers[i]]
            for edge in range(starts[movers[i]], stops[movers[i]]):
                slot = targets[edge]
                dissents = labels[slot] != label
                listed[count] = slot
                count += dissents & ~marked[slot]
                marked[slot] |= dissents
    return count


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
