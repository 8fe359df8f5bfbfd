"""Dense numbers for strings, by a hash table that is laid out for few cache misses.

A short string lies in its entry, so that finding it touches one cache line. A long one touches a
second, where its bytes are compared: a hash alone never decides. Each line is asked for several
strings ahead, so that the misses overlap.
"""

cimport cython
from libc.string cimport memcmp

import os

include "common.pxi"

cdef extern from *:
    """
    static const uint64_t ODD = 0x9E3779B97F4A7C15ULL, ONES[4] = {~0ULL, ~0ULL, 0, 0};
    """
    const uint64_t ODD
    const uint64_t ONES[4]  # the mask for the bytes of a short string is read from within it
    ctypedef unsigned long long wide_t "unsigned __int128"
    uint64_t swapped "__builtin_bswap64"(uint64_t word) noexcept nogil
    bint IS_LITTLE_ENDIAN "PY_LITTLE_ENDIAN"

cdef enum:
    SHORT = 11  # bytes of a string that fit in an entry
    BUCKET = 4  # entries in a cache line
    LAG = 16  # strings between the stages of a look-up
    RING = 4 * LAG
    BATCH = 4096  # strings added between checks of the table's load
    TAG_BITS = 24
    TAG_MASK = (1 << TAG_BITS) - 1
    LONG = 1 << 30  # in a tail; also the least length that is refused

# Short: the first 8 bytes in `head`; the next 3, and above them the length, in `tail`.
# Long: the start in the text, and below it a tag from the hash, in `head`; LONG and the length.
cdef struct entry_t:
    uint64_t head
    uint32_t tail
    local_t place  # the string's number plus one; 0 marks a free entry

cdef struct probe_t:
    uint64_t head
    uint64_t mask  # of the bits of a head that must be equal
    uint64_t home
    uint32_t tail
    entry_t *candidate


@cython.final
cdef class StringNumbering:
    """Numbers strings 0, 1, 2... in the order of their first appearance, and holds each once.

    Strings lie end to end in a `text`, and string i runs from starts[i] to starts[i + 1].
    """

    cdef uint8_t[::1] table, text
    cdef offset_t[::1] starts
    cdef entry_t *entries
    cdef uint64_t last, seed, hash_mask
    cdef Py_ssize_t count

    def __init__(self, hash_bits=64):
        """With few `hash_bits`, a test makes all strings collide."""
        self.seed = int.from_bytes(os.urandom(8), "little")  # no file can aim at collisions
        self.hash_mask = (1 << hash_bits) - 1
        self.clear()

    def __len__(self):
        return self.count

    def clear(self):
        """Forget all strings, and free their memory."""
        self.text, self.starts, self.count = np.empty(1, np.uint8), np.zeros(1, np.int64), 0
        self.rebuild(BUCKET)

    def strings(self):
        """Return the text and the starts of the strings, by their numbers."""
        starts = np.asarray(self.starts)[:self.count + 1]
        return np.asarray(self.text)[:starts[self.count]], starts

    def add(self, const uint8_t[::1] text, const offset_t[::1] starts):
        """Return each string's number, giving one to those that are new."""
        cdef local_t[::1] out = np.empty(starts.shape[0] - 1, np.uint32)
        cdef Py_ssize_t first, n
        if text.shape[0] == 0:
            text = bytes(1)
        if text.shape[0] >= LONG and np.diff(starts).max(initial=0) >= LONG:
            raise OverflowError("a string of 1 GiB or more")
        for first in range(0, out.shape[0], BATCH):
            n = min(BATCH, out.shape[0] - first)
            self.reserve(n, starts[first + n] - starts[first])
            with nogil:
                self.add_batch(&text[0], text.shape[0], &starts[first], n, &out[first])
        return np.asarray(out)

    cdef reserve(self, Py_ssize_t strings, Py_ssize_t size):
        cdef Py_ssize_t count = self.count + strings, used = self.starts[self.count]
        cdef Py_ssize_t entries = self.last + 1
        if count >= 0xFFFFFFFF or (used + size) >> (64 - TAG_BITS):
            raise OverflowError("one rank holds over 4 billion strings, or 1 TiB: use more ranks")
        if count >= self.starts.shape[0]:
            self.starts = grown(self.starts, self.count + 1, count + 1)
        if used + size >= self.text.shape[0]:
            self.text = grown(self.text, used, used + size + 1)
        while 8 * count > 5 * entries:
            entries *= 4 if entries < 1 << 20 else 2
        if entries > <Py_ssize_t>self.last + 1:
            self.rebuild(entries)

    cdef rebuild(self, Py_ssize_t entries):
        """Enter all strings anew. The old table goes first, so that the two never add up."""
        cdef probe_t probes[RING]
        cdef probe_t *probe
        cdef Py_ssize_t i, line = BUCKET * sizeof(entry_t)
        cdef uint64_t at
        self.table = None
        self.table = np.zeros(entries * sizeof(entry_t) + line, np.uint8)
        self.entries = <entry_t *>&self.table[-<size_t>&self.table[0] % line]
        self.last = entries - 1
        with nogil:
            for i in range(-LAG, self.count):
                if i + LAG < self.count:
                    self.aim(
                        &probes[(i + LAG) % RING], &self.text[0], self.text.shape[0],
                        &self.starts[i + LAG],
                    )
                if i >= 0:
                    probe = &probes[i % RING]
                    at = probe.home
                    while self.entries[at].place:
                        at = (at + 1) & self.last
                    enter(&self.entries[at], probe, self.starts[i], i)

    cdef void add_batch(
        self, const uint8_t *text, Py_ssize_t size, const offset_t *starts, Py_ssize_t n,
        local_t *out,
    ) noexcept nogil:
        cdef probe_t probes[RING]
        cdef probe_t *probe
        cdef Py_ssize_t i
        for i in range(-2 * LAG, n):
            if i + 2 * LAG < n:
                self.aim(&probes[(i + 2 * LAG) & (RING - 1)], text, size, &starts[i + 2 * LAG])
            if 0 <= i + LAG < n:
                self.look(&probes[(i + LAG) & (RING - 1)])
            if i >= 0:
                probe = &probes[i & (RING - 1)]
                if probe.candidate != NULL and self.holds(probe.candidate, text + starts[i]):
                    out[i] = probe.candidate.place - 1
                else:
                    out[i] = self.settle(probe, text + starts[i], starts[i + 1] - starts[i])

    cdef inline void aim(
        self, probe_t *probe, const uint8_t *text, Py_ssize_t size, const offset_t *start
    ) noexcept nogil:
        """The first stage: hash a string, and ask for its bucket."""
        cdef const uint8_t *at = text + start[0]
        cdef Py_ssize_t i = 0, length = start[1] - start[0]
        cdef const uint8_t *ones
        cdef uint64_t state
        cdef uint8_t padded[16]
        if length <= SHORT:
            if unlikely(start[0] + 16 > size):
                memcpy(padded, at, length)
                at = padded
            ones = <const uint8_t *>ONES + 16 - length
            probe.head, probe.mask = word_at(at) & word_at(ones), ~<uint64_t>0
            probe.tail = word_at(at + 8) & word_at(ones + 8) | length << 24
            state = folded(probe.head ^ self.seed, probe.tail ^ ODD) & self.hash_mask
        else:
            state = ODD + length
            while i + 16 < length:
                state = folded(word_at(at + i) ^ self.seed, word_at(at + i + 8) ^ state)
                i += 16
            state ^= word_at(at + length - 8)
            state = folded(word_at(at + max(length - 16, 0)) ^ self.seed, state) & self.hash_mask
            probe.head, probe.mask, probe.tail = state >> (64 - TAG_BITS), TAG_MASK, LONG | length
        probe.home = state & self.last & -<uint64_t>BUCKET
        prefetch(&self.entries[probe.home])

    cdef inline void look(self, probe_t *probe) noexcept nogil:
        """The second stage: pick the likely entry of the bucket, and ask for what is next."""
        cdef entry_t *bucket = &self.entries[probe.home]
        cdef const uint8_t *held
        cdef size_t i, found = 0
        for i in range(BUCKET):  # without branches, which would be mispredicted
            found |= (i + 1) & -<size_t>matches(&bucket[i], probe)
        # Two matches, by equal tags, can give any number. `settle` then tells them apart.
        probe.candidate = &bucket[(found - 1) & (BUCKET - 1)]
        if unlikely(not matches(probe.candidate, probe) or not probe.candidate.place):
            probe.candidate = NULL
            prefetch(bucket + BUCKET)
        elif probe.tail & LONG:
            held = &self.text[probe.candidate.head >> TAG_BITS]
            prefetch(held)
            prefetch(held + (probe.tail ^ LONG) - 1)

    cdef inline bint holds(self, const entry_t *entry, const uint8_t *string) noexcept nogil:
        """Whether an entry that `matches` a string is that string."""
        if not entry.tail & LONG:
            return True
        return memcmp(&self.text[entry.head >> TAG_BITS], string, entry.tail ^ LONG) == 0

    cdef local_t settle(
        self, const probe_t *probe, const uint8_t *string, Py_ssize_t length
    ) noexcept nogil:
        """The number of a string that is new, or that lies beyond its bucket."""
        cdef uint64_t at = probe.home
        while self.entries[at].place:
            if matches(&self.entries[at], probe) and self.holds(&self.entries[at], string):
                return self.entries[at].place - 1
            at = (at + 1) & self.last
        cdef offset_t start = self.starts[self.count]
        memcpy(&self.text[start], string, length)
        enter(&self.entries[at], probe, start, self.count)
        self.count += 1
        self.starts[self.count] = start + length
        return self.count - 1


cdef grown(items, Py_ssize_t used, Py_ssize_t least):
    old = np.asarray(items)
    new = np.empty(max(least, 2 * len(old)), old.dtype)
    new[:used] = old[:used]
    return new


cdef inline bint matches(const entry_t *entry, const probe_t *probe) noexcept nogil:
    return ((entry.head ^ probe.head) & probe.mask | (entry.tail ^ probe.tail)) == 0


cdef inline void enter(
    entry_t *entry, const probe_t *probe, uint64_t start, local_t number
) noexcept nogil:
    entry.head = probe.head | start << TAG_BITS & ~probe.mask
    entry.tail, entry.place = probe.tail, number + 1


cdef inline uint64_t folded(uint64_t a, uint64_t b) noexcept nogil:
    """The two halves of the product, on top of each other."""
    cdef wide_t product = <wide_t>a * b
    return <uint64_t>product ^ <uint64_t>(product >> 64)


cdef inline uint64_t word_at(const uint8_t *at) noexcept nogil:
    """Eight bytes, with the first in the lowest place."""
    cdef uint64_t word = 0
    memcpy(&word, at, 8)
    return word if IS_LITTLE_ENDIAN else swapped(word)
