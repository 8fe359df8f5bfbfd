"""Exchanges in which only those ranks talk that have something for each other.

MPI's collectives do not serve. A blocking all-to-all may send its empty messages too, none takes
a displacement past 2^31 before MPI 4, and the order in which a reduction adds is the library's own.
"""

from libc.string cimport memmove

include "common.pxi"
include "library.pxi"

cdef extern from "<sched.h>" nogil:
    int sched_yield()

cdef enum:  # tags; `comm.py` has those above
    RUN = 0
    PARTIAL = 1
    NOTE = 2  # and 3, in turn, since a rank may be one exchange ahead of another

cdef enum:
    NOTE_BYTES = 2048  # which every library sends without a handshake

ctypedef struct note_t:
    int64_t sender
    int64_t count
    uint8_t run[NOTE_BYTES]


cdef class Peers(Library):
    cdef int turn
    cdef uint8_t[::1] space  # for a note to each rank, and one from each
    cdef int64_t[::1] requests

    def __init__(self, module, mpi, address_of):
        Library.__init__(self, module, mpi, address_of)
        self.space = np.empty(2 * self.size * sizeof(note_t), np.uint8)
        self.requests = np.empty(self.size + 1, np.int64)

    def swap_counts(self, const offset_t[::1] counts):
        """Given a number for each rank, the number that each has for this one."""
        return self.notify(counts, NULL, NULL, 0, 0)

    def deliver(
        self,
        const uint8_t[::1] items,
        const offset_t[::1] starts,
        const offset_t[::1] counts,
        int64_t most,
    ):
        """Send runs of bytes to ranks that do not expect them. Return what arrives, by sender; how
        much of each; and the bytes that left. Without `starts`, the runs lie end to end."""
        cdef offset_t[::1] ends
        cdef int rank
        if starts is None:
            ends = np.zeros(self.size, np.int64)
            starts = ends
            for rank in range(1, min(self.size, counts.shape[0])):
                ends[rank] = ends[rank - 1] + counts[rank - 1]
        cdef int64_t brief = min(most, NOTE_BYTES)
        cdef const uint8_t *first = &items[0] if items.shape[0] else NULL
        incoming = self.notify(counts, first, &starts[0], brief, items.shape[0])
        cdef offset_t[::1] sizes = incoming
        arrived = np.empty(total_of(sizes), np.uint8)
        cdef Transfer rest = Transfer.__new__(Transfer)
        rest.lay_out(self, items, counts, arrived, sizes, 1, most)
        cdef note_t *note = <note_t *>&self.space[0] + self.size
        for rank in range(self.size):
            rest.runs[SENT, rank, AT] = <uintptr_t>first + starts[rank]
            if rank != self.rank:
                rest.runs[SENT, rank, LEFT] *= counts[rank] > brief
                rest.runs[RECEIVED, rank, LEFT] *= sizes[rank] > brief
        while note.sender != self.rank:
            if note.count <= brief:
                memcpy(<void *>rest.runs[RECEIVED, note.sender, AT], note.run, note.count)
            note += 1
        rest.finish()
        return arrived, incoming, rest.sent

    cdef notify(
        self,
        const offset_t[::1] counts,
        const uint8_t *items,
        const offset_t *starts,
        int64_t brief,
        int64_t length,
    ):
        """Send each count but 0 to its rank, with its run if that is short. A rank whose notes have
        all been taken enters a barrier, and takes notes until that ends. It probes for them, since
        MPICH over UCX can hang in an open receive from any source.

        Source: Hoefler, Siebert and Lumsdaine, "Scalable communication protocols for dynamic sparse
        data exchange" (2010).
        """
        if counts.shape[0] != self.size:
            raise ValueError("an exchange needs a count for each rank")
        incoming = np.zeros(self.size, np.int64)
        cdef offset_t[::1] sizes = incoming
        cdef note_t *notes = <note_t *>&self.space[0]
        cdef note_t *note
        cdef int64_t held, me = self.rank
        cdef bint is_in_barrier = False
        cdef int step, peer, posted = 0, taken = 0, tag = NOTE + self.turn
        self.turn, sizes[me] = 1 - self.turn, counts[me]
        for peer in range(self.size if starts else 0):
            if not 0 <= starts[peer] <= starts[peer] + counts[peer] <= length:
                raise ValueError("a run lies outside its array")
        with nogil:
            note = notes + self.size
            for step in range(1, self.size):
                peer = (me + step) % self.size
                if counts[peer]:
                    notes[posted].sender, notes[posted].count = me, counts[peer]
                    held = counts[peer] if 0 < counts[peer] <= brief else 0
                    if held:
                        memcpy(notes[posted].run, items + starts[peer], held)
                    held += sizeof(note_t) - NOTE_BYTES
                    self.post(self.issend, notes + posted, held, peer, tag, &self.requests[posted])
                    posted += 1
            self.messages += posted
            while taken <= posted:
                if self.receive_any(note, sizeof(note_t), tag):
                    sizes[note.sender] = note.count
                    note += 1
                    continue
                if taken == posted and not is_in_barrier:
                    self.enter_barrier(&self.requests[posted])
                    is_in_barrier = True
                if self.test(&self.requests[taken]):
                    taken += 1
                else:
                    sched_yield()  # for ranks that share this core
            note.sender = me  # ends the list
        return incoming

    def reduce(self, list numbers, Py_ssize_t sums, Py_ssize_t lows, Py_ssize_t highs):
        """Combine all ranks' sums, then lows, then highs, and then pairs, of which the largest
        wins. Recursive doubling: the order follows from the number of ranks alone."""
        cdef Py_ssize_t i, n = len(numbers)
        cdef double[::1] both = np.array(numbers + numbers + [0], np.float64)
        cdef double *mine = &both[0]
        cdef double *theirs = &both[n]
        cdef int me = self.rank, power = 1, step = 1, size = n * sizeof(double)
        cdef Py_ssize_t[4] ends = [sums, sums + lows, sums + lows + highs, n]
        with nogil:
            while 2 * power <= self.size:
                power *= 2
            if me >= power:  # it leaves its part to a rank within the power of two
                self.swap(mine, me - power, theirs, me - power, size)
                mine = theirs
            else:
                if me + power < self.size:
                    self.swap(NULL, 0, theirs, me + power, size)
                    combine(mine, theirs, mine, ends)
                while step < power:
                    self.swap(mine, me ^ step, theirs, me ^ step, size)
                    if me & step:
                        combine(theirs, mine, mine, ends)
                    else:
                        combine(mine, theirs, mine, ends)
                    step *= 2
                if me + power < self.size:
                    self.swap(mine, me + power, NULL, 0, size)
        return [mine[i] for i in range(n)]

    cdef int swap(self, double *given, int to, double *taken, int of, int size) except -1 nogil:
        cdef int64_t giving, taking
        if taken:
            self.post(self.irecv, taken, size, of, PARTIAL, &taking)
        if given:
            self.post(self.isend, given, size, to, PARTIAL, &giving)
            self.wait(&giving)
        return self.wait(&taking) if taken else 0


cdef void combine(double *a, double *b, double *out, Py_ssize_t *ends) noexcept nogil:
    """A NaN wins among the lows and the highs, as it does in NumPy."""
    cdef Py_ssize_t i
    cdef double *larger
    for i in range(ends[0]):
        out[i] = a[i] + b[i]
    for i in range(ends[0], ends[2]):
        out[i] = b[i] if b[i] != b[i] else combined[double](MIN if i < ends[1] else MAX, a[i], b[i])
    for i in range(ends[2], ends[3], 2):
        larger = b if b[i] > a[i] or (b[i] == a[i] and b[i + 1] > a[i + 1]) else a
        out[i], out[i + 1] = larger[i], larger[i + 1]


cdef int64_t total_of(const offset_t[::1] counts) noexcept:
    cdef int64_t total = 0
    cdef Py_ssize_t i
    for i in range(counts.shape[0]):
        total += counts[i]
    return total


cdef enum:  # the sides of a transfer
    SENT = 0
    RECEIVED = 1

cdef enum:  # what is known of a run
    AT = 0  # the address of what is left
    LEFT = 1
    IS_POSTED = 2
    REQUEST = 3


cdef class Transfer:
    """An exchange in which both ends of each pair know its length, and so cut it into the same
    messages of `most` bytes. Runs lie by rank. The arrays are MPI's until `finish` returns."""

    cdef Peers peers
    cdef object arrays
    cdef int64_t[:, :, ::1] runs  # by side and rank
    cdef int64_t most
    cdef readonly int64_t sent  # the bytes for other ranks

    def __init__(
        self,
        Peers peers,
        const uint8_t[::1] items,
        const offset_t[::1] counts,
        uint8_t[::1] out,
        const offset_t[::1] incoming,
        int64_t width,
        int64_t most,
    ):
        if not counts.shape[0] == incoming.shape[0] == peers.size:
            raise ValueError("an exchange needs a count for each rank")
        if width * total_of(counts) > items.shape[0] or width * total_of(incoming) > out.shape[0]:
            raise ValueError("a run lies outside its array")
        if counts[peers.rank] != incoming[peers.rank]:
            raise ValueError("a rank must expect what it sends to itself")
        self.lay_out(peers, items, counts, out, incoming, width, most)

    cdef lay_out(
        self,
        Peers peers,
        const uint8_t[::1] items,
        const offset_t[::1] counts,
        uint8_t[::1] out,
        const offset_t[::1] incoming,
        int64_t width,
        int64_t most,
    ):
        cdef int64_t source = <uintptr_t>&items[0] if items.shape[0] else 0
        cdef int64_t target = <uintptr_t>&out[0] if out.shape[0] else 0
        cdef int rank
        self.peers, self.arrays, self.most = peers, (items, out), most
        self.runs = np.zeros((2, peers.size, 4), np.int64)
        for rank in range(peers.size):
            self.runs[SENT, rank, AT], self.runs[SENT, rank, LEFT] = source, width * counts[rank]
            self.runs[RECEIVED, rank, AT] = target
            self.runs[RECEIVED, rank, LEFT] = width * incoming[rank]
            source, target = source + width * counts[rank], target + width * incoming[rank]
        self.sent = width * (total_of(counts) - counts[peers.rank])

    def send(self, const uint8_t[::1] ready):
        """Start on the runs of the flagged ranks, and let MPI move what has been started.

        A run's further messages wait for `finish`, where all ranks take them in step.
        """
        cdef int side, rank
        with nogil:
            self.post(RECEIVED, NULL)
            self.post(SENT, &ready[0])
            for side in range(2):
                for rank in range(self.peers.size):
                    if self.runs[side, rank, IS_POSTED]:
                        self.peers.test(&self.runs[side, rank, REQUEST])

    def finish(self):
        """Send the rest, and wait for all."""
        cdef int side, rank, me = self.peers.rank
        cdef bint has_more = True
        with nogil:
            self.post(RECEIVED, NULL)
            self.post(SENT, NULL)
            if self.runs[SENT, me, LEFT]:
                memmove(
                    <void *>self.runs[RECEIVED, me, AT],
                    <void *>self.runs[SENT, me, AT],
                    self.runs[SENT, me, LEFT],
                )
            while has_more:
                for side in range(2):
                    for rank in range(self.peers.size):
                        if self.runs[side, rank, IS_POSTED]:
                            self.peers.wait(&self.runs[side, rank, REQUEST])
                            self.runs[side, rank, IS_POSTED] = False
                has_more = self.post(RECEIVED, NULL) + self.post(SENT, NULL)

    cdef int post(self, int side, const uint8_t *ready) except -1 nogil:
        """The next message of each run that has none under way. Return how many there were."""
        cdef int step, peer, size, posted = 0, me = self.peers.rank, ranks = self.peers.size
        cdef uintptr_t call = self.peers.isend if side == SENT else self.peers.irecv
        cdef int64_t *run
        for step in range(1, ranks):
            # Each rank starts with its successor, so that they do not all call on rank 0 at once.
            peer = (me + (step if side == SENT else ranks - step)) % ranks
            run = &self.runs[side, peer, 0]
            if run[LEFT] and not run[IS_POSTED] and (ready == NULL or ready[peer]):
                size = min(run[LEFT], self.most)
                self.peers.post(call, <void *>run[AT], size, peer, RUN, &run[REQUEST])
                run[AT], run[LEFT], run[IS_POSTED] = run[AT] + size, run[LEFT] - size, True
                posted += 1
        self.peers.messages += posted * (side == SENT)
        return posted
