"""Hashing of 64-bit keys: to their owners, and to dense numbers."""

from bsp.kernels import threads
from bsp.kernels.primitives import parallel

include "common.pxi"

cdef enum:
    BATCH = 4096  # keys added between checks of the table's load

ctypedef packed struct entry_t:
    id_key_t key
    local_t place  # the key's number plus one; 0 marks a free entry

ENTRY = np.dtype([("key", np.int64), ("place", np.uint32)])
MISSING = 0xFFFFFFFF
cdef object ALL_BITS = 0xFFFFFFFFFFFFFFFF


def salt_for(seed, stream):
    """Return a salt for one numbered use of a seed. Both are integers of any size."""
    return mix(mix(int(seed) & ALL_BITS) ^ <uint64_t>(int(stream) & ALL_BITS))


def uniform(uint64_t salt, id_key_t key, int64_t draw):
    """Return a key's numbered draw, from 0 up to 1."""
    return draw_uniform(salt, key, draw)


cdef double draw_uniform(uint64_t salt, id_key_t key, int64_t draw) noexcept nogil:
    return (mix(mix(key ^ salt) + draw) >> 11) * 2.0**-53


UNIFORM_ADDRESS = <size_t>&draw_uniform  # for compiled programs


def hashed(keys, salt):
    """Return 64 random bits for each key."""
    out = np.empty(len(keys), np.uint64)
    parallel.sliced(lambda some, to: _hash(some, salt, to), keys, out)
    return out


cdef _hash(const id_key_t[::1] keys, uint64_t salt, uint64_t[::1] out):
    cdef Py_ssize_t i
    with nogil:
        for i in range(keys.shape[0]):
            out[i] = mix(keys[i] ^ salt)


def hashed_runs(const uint8_t[::1] text, const uint32_t[::1] lengths):
    """Return a hash of each of the consecutive runs of bytes. Checkpoints depend on it."""
    result = np.empty(lengths.shape[0], np.int64)
    cdef int64_t[::1] out = result
    cdef Py_ssize_t i, at, start = 0
    cdef uint64_t state
    with nogil:
        for i in range(lengths.shape[0]):
            state = lengths[i]
            for at in range(start, start + lengths[i]):
                state = mix(state ^ text[at])
            out[i], start = state, start + lengths[i]
    return result


def owners(keys, ranks):
    """Return the rank that owns each key. Saved graphs depend on this function."""
    out = np.zeros(len(keys), np.uint32)
    if ranks > 1:
        parallel.sliced(lambda some, to: _owners(np.asarray(some, np.int64), ranks, to), keys, out)
    return out


cdef _owners(const id_key_t[::1] keys, uint64_t ranks, local_t[::1] out):
    cdef Py_ssize_t i
    with nogil:
        for i in range(keys.shape[0]):
            out[i] = ((mix(keys[i]) >> 32) * ranks) >> 32


cdef class Numbering:
    """Numbers keys 0, 1, 2... in the order of their first appearance.

    Given a `span`, the caller promises low <= key < low + span, and an array replaces the hash.
    """

    cdef entry_t[::1] entries
    cdef local_t[::1] places
    cdef id_key_t[::1] seen
    cdef id_key_t low
    cdef bint direct
    cdef bint are_known  # most keys of the last round
    cdef Py_ssize_t count

    def __init__(self, low=0, span=0):
        self.low = low
        self.direct = span > 0
        self.places = np.zeros(span, np.uint32)
        self.entries = np.zeros(0 if self.direct else 4 * BATCH, ENTRY)
        self.seen = np.empty(2 * BATCH, np.int64)

    def __len__(self):
        return self.count

    def keys(self):
        """Return the keys, by their numbers."""
        return np.asarray(self.seen)[:self.count]

    def add(self, keys):
        """Return each key's number, giving one to those that are new.

        In growing rounds, the threads look up keys and the caller adds those that they missed.
        While most keys are new, the caller adds them all.
        """
        out = np.empty(len(keys), np.uint32)
        start = 0
        if self.direct:
            self.reserve(min(self.count + len(keys), self.places.shape[0]) + 1)
        while start < len(keys):
            stop = start + max(start // 4, (16 if self.are_known else 1) * threads.PIECE_ITEMS)
            known, some, numbers = self.count, keys[start:stop], out[start:stop]
            if not self.are_known or parallel.is_small(len(some)):
                self.insert(np.asarray(some, np.int64), numbers)
            else:
                missed = parallel.joined(
                    lambda at: at.start + self.missed(some[at], numbers[at]), threads.cut(len(some))
                )
                added = np.empty(len(missed), np.uint32)
                self.insert(np.asarray(some.take(missed), np.int64), added)
                numbers[missed] = added
            start, self.are_known = stop, 4 * (self.count - known) < len(some)
        return out

    def find(self, keys):
        """Return each key's number, or MISSING."""
        out = np.empty(len(keys), np.uint32)
        parallel.sliced(lambda some, to: self.look_up(np.asarray(some, np.int64), to), keys, out)
        return out

    cdef missed(self, keys, out):
        self.look_up(np.asarray(keys, np.int64), out)
        return np.flatnonzero(out == MISSING)

    cdef insert(self, const id_key_t[::1] keys, local_t[::1] out):
        cdef Py_ssize_t start
        if self.direct:
            return self.add_direct(keys, out)
        for start in range(0, keys.shape[0], BATCH):
            if self.count + BATCH > self.seen.shape[0]:
                self.grow()
            self.add_hashed(keys[start:start + BATCH], out[start:start + BATCH])

    cdef look_up(self, const id_key_t[::1] keys, local_t[::1] out):
        cdef Py_ssize_t i, n = keys.shape[0]
        cdef uint64_t at, mask = self.entries.shape[0] - 1
        with nogil:
            for i in range(n):
                stream(&keys[i])
                if self.direct:
                    if i + 2 * AHEAD < n:
                        prefetch(&self.places[0] + (keys[i + 2 * AHEAD] - self.low))
                    at = <uint64_t>keys[i] - <uint64_t>self.low
                    out[i] = (self.places[at] if at < <uint64_t>self.places.shape[0] else 0) - 1
                    continue
                if i + AHEAD < n:
                    fetch(&self.entries[0], mask, keys[i + AHEAD])
                out[i] = probe(&self.entries[0], mask, keys[i]).place - 1

    cdef reserve(self, Py_ssize_t least):
        """By the keys that come, since sparse ones fill little of their span."""
        if least > self.seen.shape[0]:
            known = self.keys()
            self.seen = np.empty(min(2 * least, self.places.shape[0] + 1), np.int64)
            np.asarray(self.seen)[:self.count] = known

    cdef add_direct(self, const id_key_t[::1] keys, local_t[::1] out):
        cdef local_t[::1] places = self.places
        cdef id_key_t[::1] seen = self.seen
        cdef Py_ssize_t i, n = keys.shape[0], count = self.count
        cdef id_key_t low = self.low
        cdef local_t place, is_new
        with nogil:
            for i in range(n):
                if i + 2 * AHEAD < n:
                    prefetch(&places[keys[i + 2 * AHEAD] - low])
                stream(&keys[i])
                place = places[keys[i] - low]
                is_new = place == 0
                seen[count] = keys[i]
                count += is_new
                place |= <local_t>count & -is_new
                places[keys[i] - low] = place
                out[i] = place - 1
        self.count = count

    cdef add_hashed(self, const id_key_t[::1] keys, local_t[::1] out):
        cdef entry_t *entries = &self.entries[0]
        cdef entry_t *entry
        cdef uint64_t mask = self.entries.shape[0] - 1
        cdef Py_ssize_t i, n = keys.shape[0]
        with nogil:
            for i in range(n):
                if i + AHEAD < n:
                    fetch(entries, mask, keys[i + AHEAD])
                stream(&keys[i])
                entry = probe(entries, mask, keys[i])
                if entry.place == 0:
                    self.seen[self.count] = entry.key = keys[i]
                    self.count += 1
                    entry.place = self.count
                out[i] = entry.place - 1

    cdef grow(self):
        known = self.keys()
        if self.count + BATCH >= MISSING:
            raise OverflowError("one rank holds over 4 billion distinct keys: use more ranks")
        self.seen = np.empty(2 * self.seen.shape[0], np.int64)
        self.entries = np.zeros(2 * self.seen.shape[0], ENTRY)
        self.count = 0
        self.add_hashed(known, np.empty(len(known), np.uint32))


cdef inline void fetch(entry_t *entries, uint64_t mask, id_key_t key) noexcept nogil:
    cdef entry_t *first = &entries[mix(key) & mask]
    prefetch(first)
    prefetch(first + 3)  # a probe often runs on into the next line


cdef inline entry_t *probe(entry_t *entries, uint64_t mask, id_key_t key) noexcept nogil:
    # The low bits of the hash: one rank's keys share the high bits, which chose their owner.
    cdef uint64_t at = mix(key) & mask
    while (entries[at].place != 0) & (entries[at].key != key):
        at = (at + 1) & mask
    return &entries[at]
