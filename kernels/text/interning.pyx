"""Dense numbers for strings, by a hash table that is laid out for few cache misses.

A short string lies in its entry, so that finding it touches one cache line. A long one touches a
second, where its bytes are compared: a hash alone never decides. Each line is asked for several
strings ahead, so that the misses overlap.

Threads share the work by *shards*: each string belongs to one, by a hash, and each shard has a
table of its own. Strings lie end to end in a `text`, and string i runs from starts[i] to
starts[i + 1].
"""

cimport cython
from libc.string cimport memcmp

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
    RING = 2 * LAG
    BATCH = 1024  # strings added between checks of the table's load
    TAG_BITS = 24
    TAG_MASK = (1 << TAG_BITS) - 1
    LONG = 1 << 30  # in a tail; also the least length that is refused
    MOST_SHARDS = 64

# Short: the first 8 bytes in `head`; the next 3, and above them the length, in `tail`.
# Long: the start in the text, and below it a tag from the hash, in `head`; LONG and the length.
cdef struct entry_t:
    uint64_t head
    uint32_t tail
    local_t place  # in a table: the string's number plus one, or 0 if free. Elsewhere: its hash

cdef struct run_t:  # the strings of one shard
    const uint8_t *text
    const entry_t *keys
    local_t *numbers
    Py_ssize_t count


def hashes(const uint8_t[::1] text, const offset_t[::1] starts, uint64_t salt):
    """Return a hash of each string, which is the same in every run."""
    cdef local_t[::1] out = np.empty(starts.shape[0] - 1, np.uint32)
    cdef const uint8_t *source = &text[0] if text.shape[0] else <const uint8_t *>b""
    cdef uint64_t seed = mix(salt)
    cdef Py_ssize_t i
    with nogil:
        for i in range(out.shape[0]):
            out[i] = key_of(source, text.shape[0], &starts[i], seed).place
    return np.asarray(out)


@cython.final
cdef class Sharded:
    """The entries for some strings, grouped into 2^bits shards. `seed` is that of the tables."""

    cdef const uint8_t[::1] text
    cdef uint8_t[::1] keys
    cdef local_t[::1] places, found
    cdef run_t runs[MOST_SHARDS]

    def __init__(self, const uint8_t[::1] text, const offset_t[::1] starts, bits, uint64_t seed):
        cdef Py_ssize_t i, n = starts.shape[0] - 1, size = text.shape[0], mask = (1 << bits) - 1
        cdef const uint8_t *source = &text[0] if size else <const uint8_t *>b""
        if size >= LONG and np.diff(starts).max(initial=0) >= LONG:
            raise OverflowError("a string of 1 GiB or more")
        self.text, self.keys = text, np.empty((n + 1) * sizeof(entry_t), np.uint8)
        cdef entry_t *keys = <entry_t *>&self.keys[0]
        cdef local_t[::1] firsts = np.zeros(mask + 2, np.uint32)
        cdef local_t[::1] places = np.empty(n if bits else 0, np.uint32)
        self.places, self.found = places, np.empty(n + 1, np.uint32)
        cdef local_t *shards = &self.found[0]  # until there are numbers
        with nogil:
            # The hash for the shards must be another than that within them.
            for i in range(places.shape[0]):
                shards[i] = key_of(source, size, &starts[i], ODD).place >> 16 & mask
            for i in range(places.shape[0]):
                places[i] = firsts[shards[i] + 1]
                firsts[shards[i] + 1] = places[i] + 1
            for i in range(mask + 1):
                self.runs[i] = run_t(source, keys + firsts[i], shards + firsts[i], firsts[i + 1])
                firsts[i + 1] += firsts[i]
            for i in range(places.shape[0]):
                places[i] += firsts[shards[i]]
            if not mask:
                self.runs[0].count = n
            for i in range(n):
                keys[places[i] if mask else i] = key_of(source, size, &starts[i], seed)

    def write_numbers(self, local_t[::1] out):
        """Once all tables have added theirs."""
        cdef const local_t[::1] places = self.places, found = self.found
        cdef Py_ssize_t i
        with nogil:
            for i in range(out.shape[0]):
                out[i] = found[places[i] if places.shape[0] else i]


@cython.final
cdef class StringTable:
    """Holds each string of one shard once, and counts them in the order of their first appearance.

    A string's number is its count, and below that its shard in so many `bits`.
    """

    cdef uint8_t[::1] table, text
    cdef offset_t[::1] starts
    cdef entry_t *entries
    cdef uint64_t last, seed
    cdef Py_ssize_t count, shard, bits

    def __init__(self, shard, bits, seed):
        self.shard, self.bits, self.seed = shard, bits, seed
        self.text, self.starts = np.empty(1, np.uint8), np.zeros(1, np.int64)
        self.rebuild(BUCKET)

    def strings(self):
        """Return the text and the starts of the strings, by their counts."""
        starts = np.asarray(self.starts)[:self.count + 1]
        return np.asarray(self.text)[:starts[self.count]], starts

    def add(self, list pieces):
        """Find the numbers of this shard's strings in each `Sharded`, giving one to any new."""
        cdef size_t[::1] runs = np.empty(len(pieces), np.uintp)
        cdef const run_t *run
        cdef Py_ssize_t i, first, n
        for i in range(runs.shape[0]):
            runs[i] = <size_t>&(<Sharded?>pieces[i]).runs[self.shard]
        with nogil:
            for i in range(runs.shape[0]):
                run, first = <const run_t *>runs[i], 0
                while n := min(BATCH, run.count - first):
                    self.reserve(n, 0)
                    self.add_batch(run.text, run.keys + first, n, run.numbers + first)
                    first += n

    cdef int reserve(self, Py_ssize_t strings, Py_ssize_t size) except -1 nogil:
        cdef Py_ssize_t count = self.count + strings, used = self.starts[self.count]
        cdef Py_ssize_t entries = self.last + 1
        if (count + 1) << self.bits >> 32 or (used + size) >> (64 - TAG_BITS):
            raise OverflowError("one rank holds over 4 billion strings, or 1 TiB: use more ranks")
        if count >= self.starts.shape[0]:
            with gil:
                self.starts = grown(self.starts, self.count + 1, count + 1)
        if used + size > self.text.shape[0]:
            with gil:
                self.text = grown(self.text, used, used + size + 16 * BATCH)
        while 8 * count > 5 * entries:
            entries *= 4 if entries << self.bits < 1 << 20 else 2
        if entries > <Py_ssize_t>self.last + 1:
            with gil:
                self.rebuild(entries)
        return 0

    cdef rebuild(self, Py_ssize_t entries):
        """Enter all strings anew. The old table goes first, so that the two never add up."""
        cdef entry_t keys[RING]
        cdef Py_ssize_t i, line = BUCKET * sizeof(entry_t), size = self.text.shape[0]
        cdef uint64_t at
        self.table = None
        self.table = np.zeros(entries * sizeof(entry_t) + line, np.uint8)
        self.entries = <entry_t *>&self.table[-<size_t>&self.table[0] % line]
        self.last = entries - 1
        with nogil:
            for i in range(self.count + LAG):
                if i < self.count:
                    keys[i % RING] = key_of(&self.text[0], size, &self.starts[i], self.seed)
                    prefetch(&self.entries[self.home(&keys[i % RING])])
                if i >= LAG:
                    at = self.home(&keys[(i - LAG) % RING])
                    while self.entries[at].place:
                        at = (at + 1) & self.last
                    self.entries[at] = keys[(i - LAG) % RING]
                    self.entries[at].place = i - LAG + 1

    cdef int add_batch(
        self, const uint8_t *text, const entry_t *keys, Py_ssize_t n, local_t *out
    ) except -1 nogil:
        """A look-up has three stages: ask for the bucket, pick its likely entry, and compare."""
        cdef const entry_t *likely[RING]
        cdef const entry_t *entry
        cdef Py_ssize_t i
        for i in range(-2 * LAG, n):
            if i + 2 * LAG < n:
                stream(&keys[i])
                prefetch(&self.entries[self.home(&keys[i + 2 * LAG])])
            if 0 <= i + LAG < n:
                likely[(i + LAG) & (RING - 1)] = self.pick(&keys[i + LAG], text)
            if i >= 0:
                entry = likely[i & (RING - 1)]
                if unlikely(entry == NULL or not self.holds(entry, &keys[i], text)):
                    entry = self.find_or_enter(&keys[i], text)
                out[i] = (entry.place - 1) << self.bits | self.shard
        return 0

    cdef inline uint64_t home(self, const entry_t *key) noexcept nogil:
        return key.place & self.last & -<uint64_t>BUCKET

    cdef inline const entry_t *pick(self, const entry_t *key, const uint8_t *text) noexcept nogil:
        cdef const entry_t *bucket = &self.entries[self.home(key)]
        cdef const entry_t *entry
        cdef size_t i, found = 0
        for i in range(BUCKET):  # without branches, which would be mispredicted
            found |= (i + 1) & -<size_t>matches(&bucket[i], key)
        # Two matches, by equal tags, can give any number. `find_or_enter` then tells them apart.
        entry = &bucket[(found - 1) & (BUCKET - 1)]
        if key.tail & LONG:
            ask_for(key, text)
        if unlikely(not matches(entry, key) or not entry.place):
            prefetch(bucket + BUCKET)
            return NULL
        if key.tail & LONG:
            ask_for(entry, &self.text[0])
        return entry

    cdef inline bint holds(
        self, const entry_t *entry, const entry_t *key, const uint8_t *text
    ) noexcept nogil:
        """Whether an entry that `matches` a key is its string."""
        return not key.tail & LONG or not memcmp(
            &self.text[entry.head >> TAG_BITS], text + (key.head >> TAG_BITS), key.tail ^ LONG
        )

    cdef const entry_t *find_or_enter(
        self, const entry_t *key, const uint8_t *text
    ) except NULL nogil:
        """For a string that is new, or that lies beyond its bucket."""
        cdef uint64_t at = self.home(key), start = self.starts[self.count]
        cdef Py_ssize_t length = key.tail ^ LONG if key.tail & LONG else key.tail >> 24
        cdef uint64_t words[2]
        while self.entries[at].place:
            if matches(&self.entries[at], key) and self.holds(&self.entries[at], key, text):
                return &self.entries[at]
            at = (at + 1) & self.last
        if unlikely(<Py_ssize_t>start + length + 16 > self.text.shape[0]):
            self.reserve(0, length + 16)
        self.count += 1
        self.starts[self.count] = start + length
        self.entries[at] = entry_t(key.head, key.tail, self.count)
        if key.tail & LONG:
            self.entries[at].head = start << TAG_BITS | key.head & TAG_MASK
            memcpy(&self.text[start], text + (key.head >> TAG_BITS), length)
        else:
            words[0], words[1] = lowest_first(key.head), lowest_first(key.tail)
            memcpy(&self.text[start], words, 16)
        return &self.entries[at]


cdef inline entry_t key_of(
    const uint8_t *text, Py_ssize_t size, const offset_t *start, uint64_t seed
) noexcept nogil:
    cdef Py_ssize_t length = start[1] - start[0]
    if unlikely(length > SHORT or start[0] + 16 > size):
        return other_key(text, start, seed)
    return short_key(text + start[0], length, seed)


cdef inline entry_t short_key(const uint8_t *at, uint64_t length, uint64_t seed) noexcept nogil:
    """Reads 16 bytes. With the seed 0, a test makes all strings collide."""
    cdef const uint8_t *ones = <const uint8_t *>ONES + 16 - length
    cdef uint64_t head = word_at(at) & word_at(ones)
    cdef uint64_t tail = word_at(at + 8) & word_at(ones + 8) | length << 24
    return entry_t(head, tail, folded(head ^ seed, tail ^ ODD) if seed else 0)


cdef entry_t other_key(const uint8_t *text, const offset_t *start, uint64_t seed) noexcept nogil:
    cdef const uint8_t *at = text + start[0]
    cdef Py_ssize_t i = 0, length = start[1] - start[0]
    cdef uint64_t state = ODD + length
    cdef uint8_t padded[16]
    if length <= SHORT:
        return short_key(<uint8_t *>memcpy(padded, at, length), length, seed)
    while i + 16 < length:
        state = folded(word_at(at + i) ^ seed, word_at(at + i + 8) ^ state)
        i += 16
    state = folded(word_at(at + max(length - 16, 0)) ^ seed, state ^ word_at(at + length - 8))
    state = state if seed else 0
    return entry_t(start[0] << TAG_BITS | state >> (64 - TAG_BITS), LONG | length, state)


cdef grown(items, Py_ssize_t used, Py_ssize_t least):
    old = np.asarray(items)
    new = np.empty(max(least, 2 * len(old)), old.dtype)
    new[:used] = old[:used]
    return new


cdef inline bint matches(const entry_t *entry, const entry_t *key) noexcept nogil:
    cdef uint64_t mask = TAG_MASK if key.tail & LONG else ~<uint64_t>0
    return ((entry.head ^ key.head) & mask | (entry.tail ^ key.tail)) == 0


cdef inline void ask_for(const entry_t *entry, const uint8_t *text) noexcept nogil:
    """The bytes of a long string."""
    prefetch(text + (entry.head >> TAG_BITS))
    prefetch(text + (entry.head >> TAG_BITS) + (entry.tail ^ LONG) - 1)


cdef inline uint64_t folded(uint64_t a, uint64_t b) noexcept nogil:
    """The two halves of the product, on top of each other."""
    cdef wide_t product = <wide_t>a * b
    return <uint64_t>product ^ <uint64_t>(product >> 64)


cdef inline uint64_t word_at(const uint8_t *at) noexcept nogil:
    """Eight bytes, with the first in the lowest place."""
    cdef uint64_t word = 0
    memcpy(&word, at, 8)
    return lowest_first(word)


cdef inline uint64_t lowest_first(uint64_t word) noexcept nogil:
    return word if IS_LITTLE_ENDIAN else swapped(word)
