"""Strings that lie end to end in a `text`: string i runs from starts[i] to starts[i + 1].

They are ordered by their bytes, as Polars orders them.
"""

cimport cython
from libc.string cimport memcmp, memset

include "common.pxi"

cdef extern from *:
    int leading_zeros "__builtin_clzll"(uint64_t word) noexcept nogil
    uint64_t swapped "__builtin_bswap64"(uint64_t word) noexcept nogil
    bint IS_LITTLE_ENDIAN "PY_LITTLE_ENDIAN"

cdef enum:
    STEP = 7  # bytes of a string in a word of the sort. The eighth says how many remain, up to 8
    FEW = 24  # items that are sorted by insertion
    DIGIT_BITS = 11
    MOST_PARTS = 64

cdef packed struct item_t:
    uint64_t word
    local_t string

cdef struct run_t:  # items whose strings agree in their first `depth` bytes
    local_t start
    local_t stop
    uint32_t depth

cdef struct part_t:
    const uint8_t *text
    const offset_t *starts
    Py_ssize_t count

ITEM = np.dtype([("word", np.uint64), ("string", np.uint32)])


@cython.final
cdef class Interleaved:
    """The strings of 2^n pairs of a text and its starts: all their first, all their second...

    Where a part has run out, it gives empty strings.
    """

    cdef list held
    cdef part_t parts[MOST_PARTS]
    cdef int bits
    cdef readonly Py_ssize_t count, size  # of the strings, and in bytes

    def __init__(self, list parts):
        cdef const offset_t[::1] starts
        self.held, self.bits = parts, len(parts).bit_length() - 1
        for i, (text, starts) in enumerate(parts):
            self.parts[i] = part_t(base(text), &starts[0], starts.shape[0] - 1)
            self.count = max(self.count, (starts.shape[0] - 1) << self.bits)
            self.size += len(text)

    def take(self, const local_t[::1] places):
        """Return the text and the starts of the strings at these places."""
        cdef Py_ssize_t i, at, n = places.shape[0], bits = self.bits, mask = (1 << bits) - 1
        cdef offset_t[::1] new = np.empty(n + 1, np.int64)
        cdef size_t[::1] old = np.empty(n, np.uintp)
        cdef const part_t *part
        with nogil:
            new[0] = 0
            for i in range(n):
                if i + AHEAD < n:
                    at = places[i + AHEAD]
                    prefetch(self.parts[at & mask].starts + (at >> bits))
                part = &self.parts[places[i] & mask]
                at = min(places[i] >> bits, part.count)
                old[i] = <size_t>(part.text + part.starts[at])
                new[i + 1] = new[i] + part.starts[at + (at < part.count)] - part.starts[at]
        cdef uint8_t[::1] out = np.empty(new[n] + 1, np.uint8)
        with nogil:
            for i in range(n):
                if i + AHEAD < n:
                    prefetch(<void *>old[i + AHEAD])
                    prefetch(<void *>(old[i + AHEAD] + new[i + AHEAD + 1] - new[i + AHEAD]))
                memcpy(&out[new[i]], <void *>old[i], new[i + 1] - new[i])
        return np.asarray(out)[:new[n]], np.asarray(new)


def locate(
    const uint8_t[::1] text,
    const offset_t[::1] starts,
    const uint8_t[::1] cut_text,
    const offset_t[::1] cut_starts,
):
    """Return for each string how many of the sorted cuts are no greater."""
    cdef local_t[::1] out = np.empty(starts.shape[0] - 1, np.uint32)
    cdef const uint8_t *strings = base(text)
    cdef const uint8_t *cuts = base(cut_text)
    cdef Py_ssize_t i, low, count, half, length, cut_length
    cdef int order
    with nogil:
        for i in range(out.shape[0]):
            low, count, length = 0, cut_starts.shape[0], starts[i + 1] - starts[i]
            while count > 1:
                half = count >> 1
                cut_length = cut_starts[low + half] - cut_starts[low + half - 1]
                order = memcmp(
                    cuts + cut_starts[low + half - 1], strings + starts[i], min(length, cut_length)
                )
                low += half * ((order < 0) | (order == 0) & (cut_length <= length))
                count -= half
            out[i] = low
    return np.asarray(out)


def sort_order(const uint8_t[::1] text, const offset_t[::1] starts):
    """Return the places of the strings in ascending order, with equal ones as they stood.

    A radix sort by seven bytes at a time. Only strings that are still tied are read further.
    """
    cdef Py_ssize_t i, first, n = starts.shape[0] - 1, pending = n > 1
    result = np.empty(n, ITEM)
    cdef item_t[::1] items = result, spare = np.empty(n, ITEM)
    cdef uint32_t[:, ::1] stack = np.empty((n // 2 + 1, 3), np.uint32)
    cdef run_t *runs = <run_t *>&stack[0, 0]
    cdef run_t run
    cdef const uint8_t *source = base(text)
    with nogil:
        for i in range(n):
            items[i].string = i
        runs[0].start, runs[0].stop, runs[0].depth = 0, n, 0
        while pending:
            pending -= 1
            run = runs[pending]
            for i in range(run.start, run.stop):
                # Runs are taken from the last, so what lies before this one is needed next.
                first = run.start + run.stop - 1 - i
                if first >= 2 * AHEAD:
                    prefetch(&starts[items[first - 2 * AHEAD].string])
                    prefetch(source + starts[items[first - AHEAD].string] + run.depth)
                items[first].word = word_of(
                    source, text.shape[0], &starts[items[first].string], run.depth
                )
            sort_words(&items[run.start], &spare[run.start], run.stop - run.start)
            first = run.start
            for i in range(run.start + 1, run.stop + 1):
                if i == run.stop or items[i].word != items[first].word:
                    if i - first > 1 and items[first].word & 0xFF > STEP:
                        runs[pending].start, runs[pending].stop = first, i
                        runs[pending].depth = run.depth + STEP
                        pending += 1
                    first = i
    return result["string"].copy()


cdef inline uint64_t word_of(
    const uint8_t *text, Py_ssize_t size, const offset_t *start, Py_ssize_t depth
) noexcept nogil:
    cdef Py_ssize_t at = start[0] + depth, left = min(start[1] - at, STEP + 1)
    cdef uint64_t word = 0
    if at + 8 <= size:
        memcpy(&word, text + at, 8)
    else:
        memcpy(&word, text + at, left)
    word = swapped(word) if IS_LITTLE_ENDIAN else word
    return word & ~(~<uint64_t>0 >> 8 * min(left, STEP)) | left


cdef void sort_words(item_t *items, item_t *spare, Py_ssize_t n) noexcept nogil:
    """A stable sort, by the highest bits in which the words differ and then within each bucket."""
    cdef local_t ends[1 << DIGIT_BITS]
    cdef Py_ssize_t i, at, bits, shift, start = 0
    cdef uint64_t mask, differing = 0
    cdef item_t item
    if n <= FEW:
        for i in range(1, n):
            item, at = items[i], i
            while at and items[at - 1].word > item.word:
                items[at] = items[at - 1]
                at -= 1
            items[at] = item
        return
    for i in range(n):
        differing |= items[i].word ^ items[0].word
    if not differing:
        return
    bits = min(DIGIT_BITS, 65 - leading_zeros(n))
    shift, mask = max(64 - leading_zeros(differing) - bits, 0), (1 << bits) - 1
    memset(ends, 0, sizeof(local_t) << bits)
    for i in range(n):
        ends[items[i].word >> shift & mask] += 1
    for i in range(1 << bits):
        ends[i], start = start, start + ends[i]
    for i in range(n):
        at = items[i].word >> shift & mask
        spare[ends[at]] = items[i]
        ends[at] += 1
    memcpy(items, spare, n * sizeof(item_t))
    start = 0
    for i in range(1 << bits):
        if ends[i] - start > 1:
            sort_words(items + start, spare + start, ends[i] - start)
        start = ends[i]


def whole_numbers(const uint8_t[::1] text, const offset_t[::1] starts, bytes marks):
    """Return the magnitude and the sign of each string that spells an integer below 2^64.

    It may have an exponent, and a fraction after one of the `marks`, as in 2.0 and 1.5e+05. The
    sign is 0 for any other string, and so for 007, +7 and -0. With two marks it is 0 for 8.000 and
    8,000 too, since the mark may group thousands.
    """
    cdef uint64_t[::1] values = np.zeros(starts.shape[0] - 1, np.uint64)
    cdef int32_t[::1] signs = np.zeros(values.shape[0], np.int32)
    cdef const uint8_t *source = base(text)
    cdef uint8_t mark = marks[0], other_mark = marks[len(marks) - 1]
    cdef Py_ssize_t i
    with nogil:
        for i in range(values.shape[0]):
            signs[i] = read_whole(
                source + starts[i], source + starts[i + 1], mark, other_mark, &values[i]
            )
    return np.asarray(values), np.asarray(signs)


cdef int read_whole(
    const uint8_t *at, const uint8_t *stop, uint8_t mark, uint8_t other_mark, uint64_t *value
) noexcept nogil:
    cdef int sign = -1 if at < stop and at[0] == c"-" else 1
    cdef const uint8_t *digits = at + (sign < 0)
    cdef Py_ssize_t i, whole, fraction = 0, exponent = 0, direction = 1
    cdef uint64_t digit, number = 0
    at = past_digits(digits, stop)
    whole = at - digits
    if whole == 0 or (whole > 1 and digits[0] == c"0"):
        return 0
    if at < stop and (at[0] == mark or at[0] == other_mark):
        fraction = past_digits(at + 1, stop) - (at + 1)
        at += 1 + fraction
        if at == stop and mark != other_mark and fraction == 3 and whole <= 3 and digits[0] != c"0":
            return 0
    if at < stop and at[0] | 32 == c"e":
        at += 1
        if at < stop and (at[0] == c"-" or at[0] == c"+"):
            direction = -1 if at[0] == c"-" else 1
            at += 1
        if not 0 < stop - at <= 3 or past_digits(at, stop) != stop:
            return 0
        while at < stop:
            exponent = 10 * exponent + direction * (at[0] - c"0")
            at += 1
    # Codes such as 0e12 and 0e34 are not all one zero.
    if at != stop or (exponent and digits[0] == c"0" and not fraction):
        return 0
    for i in range(max(whole + fraction, whole + exponent)):
        digit = digits[i + (i >= whole)] - c"0" if i < whole + fraction else 0
        if i >= whole + exponent:
            if digit:
                return 0
        elif i >= 19 and number > (~<uint64_t>0 - digit) // 10:
            return 0
        else:
            number = 10 * number + digit
    value[0] = number
    return sign if number or sign > 0 else 0


cdef inline const uint8_t *past_digits(const uint8_t *at, const uint8_t *stop) noexcept nogil:
    while at < stop and <uint8_t>(at[0] - c"0") < 10:
        at += 1
    return at


cdef inline const uint8_t *base(const uint8_t[::1] text) noexcept:
    return &text[0] if text.shape[0] else <const uint8_t *>b""
