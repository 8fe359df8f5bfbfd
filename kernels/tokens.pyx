"""Splitting text into rows and fields.

A cell holds an integer, or EMPTY, or in a column of text the place of the field in the text.
A column is text as soon as one field is not an integer written the one shortest way, so the
field's own spelling can always be had back.
"""

cimport cython
from libc.stdint cimport INT64_MAX, INT64_MIN
from libc.string cimport memchr

include "common.pxi"

cdef enum:
    NEWLINE = 10
    QUOTE = 34
    MINUS = 45
    ZERO = 48
    QUOTED = 1 << 30  # in a text cell: the start in the high half, then this bit, then the length

cdef enum:  # what a byte is
    BLANK = 1
    ENDS_FIELD = 2
    COMMENT = 4
    TAG = 8

cdef enum:  # how a row went
    GOOD = 0
    FIELD_COUNT = 1
    OPEN_QUOTE = 2
    AFTER_QUOTE = 3
    NUL_BYTE = 4

EMPTY = INT64_MIN
FAULTS = {
    FIELD_COUNT: "",
    OPEN_QUOTE: "a quote opens here and never closes",
    AFTER_QUOTE: "text follows a closing quote",
    NUL_BYTE: "a zero byte: this is not text",
}


@cython.final
cdef class Tokenizer:
    """Splits at `separator`, or at runs of blanks if that is 0.

    A row has `fewest` to `width` fields. With a width of 0 rows are ragged: one column then
    holds each line as an EMPTY cell followed by its fields, blank lines included.
    A line that starts with one of `comments` is skipped, and so is a first field in `tags`.
    """

    cdef uint8_t kinds[256]
    cdef uint8_t separator
    cdef Py_ssize_t width, fewest
    cdef bint ragged, retyped
    cdef uint8_t[::1] is_text
    cdef int64_t[:, ::1] cells
    cdef uint32_t[::1] row_lines
    cdef const uint8_t *text
    cdef const uint8_t *end
    cdef Py_ssize_t fields, filled, row_newlines
    cdef int fault

    # What the last `split` found. Lines count from 0 at the start of its text.
    cdef readonly Py_ssize_t rows, lines, consumed
    cdef readonly Py_ssize_t bad_rows, bad_line, bad_fault, bad_fields
    cdef readonly Py_ssize_t rowlike_comment

    def __init__(self, separator, width, fewest, bytes comments=b"", bytes tags=b""):
        self.separator, self.width, self.fewest = separator, width, fewest
        self.ragged = width == 0
        self.is_text = np.zeros(max(width, 1), np.uint8)
        self.cells = np.empty((max(width, 1), 0), np.int64)
        for byte in b" \t\r":
            self.kinds[byte] = BLANK if separator else BLANK | ENDS_FIELD
        self.kinds[NEWLINE] = self.kinds[0] = self.kinds[separator] = ENDS_FIELD
        for byte in comments:
            self.kinds[byte] |= COMMENT
        for byte in tags:
            self.kinds[byte] |= TAG

    def split(self, const uint8_t[::1] text, Py_ssize_t limit, bint is_last):
        """Split whole rows that start before `limit`, or as many as fit.

        `text` ends in a newline and is under 1 GiB. Unless it `is_last`, a row with an open
        quote is left for the next call.
        """
        if text.shape[0] == 0 or text[text.shape[0] - 1] != NEWLINE or text.shape[0] >= QUOTED:
            raise ValueError("text must end in a newline, and be under 1 GiB")
        self.text, self.end = &text[0], &text[0] + text.shape[0]
        # Odd, so that columns do not share cache sets.
        capacity = (text.shape[0] * 2 if self.ragged else text.shape[0] // self.width + 1) | 1
        if capacity > self.cells.shape[1]:
            self.cells = np.empty((self.cells.shape[0], capacity), np.int64)
            self.row_lines = np.empty(capacity, np.uint32)
        self.retyped = True
        with nogil:
            while self.retyped:
                self.retyped = False
                self.split_rows(self.text + min(limit, text.shape[0]), is_last)

    def line_numbers(self):
        """Return the line on which each row starts. The next `split` overwrites the array."""
        return np.asarray(self.row_lines)[:self.rows]

    def integers(self, Py_ssize_t column):
        """Return a column's cells, or None if it is text. The next `split` overwrites them."""
        return None if self.is_text[column] else np.asarray(self.cells)[column, :self.rows]

    def joined(self, const uint8_t[::1] text, Py_ssize_t column):
        """Return a column of text as its fields, unquoted, with a zero byte between them."""
        cdef uint8_t[::1] out = np.empty(self.consumed + self.rows + 1, np.uint8)
        cdef Py_ssize_t row, start, stop, at = 0
        cdef int64_t cell
        with nogil:
            for row in range(self.rows):
                cell = self.cells[column, row]
                start = cell >> 32 if cell != INT64_MIN else 0
                stop = start + (cell & (QUOTED - 1))
                if cell & QUOTED:
                    while start < stop:
                        out[at] = text[start]
                        at += 1
                        start += 1 + (text[start] == QUOTE)
                else:
                    memcpy(&out[at], &text[start], stop - start)
                    at += stop - start
                out[at] = 0
                at += 1
        return (<char *>&out[0])[:max(at - 1, 0)]

    cdef void split_rows(self, const uint8_t *limit, bint is_last) noexcept nogil:
        cdef const uint8_t *at = self.text
        cdef const uint8_t *after
        self.rows = self.lines = self.bad_rows = 0
        self.rowlike_comment = -1
        while at < limit and self.rows < self.cells.shape[1]:
            if not self.ragged:
                at = self.split_plain_rows(at, limit)
                if at >= limit or self.rows == self.cells.shape[1]:
                    break
            after = self.skip_blanks(at)
            if self.kinds[after[0]] & COMMENT:
                if self.rowlike_comment < 0 and self.looks_like_row(after):
                    self.rowlike_comment = self.lines
                at = self.next_line(after)
                self.lines += 1
                continue
            if self.kinds[after[0]] & TAG and self.kinds[after[1]] & BLANK:
                after += 1
            after = self.split_row(after)
            if self.fault == OPEN_QUOTE and not is_last:
                break
            if self.fault == OPEN_QUOTE:
                after, self.row_newlines = self.next_line(at), 1
            self.keep_row()
            self.lines += self.row_newlines
            at = after
        self.consumed = at - self.text

    cdef const uint8_t *split_plain_rows(
        self, const uint8_t *at, const uint8_t *limit
    ) noexcept nogil:
        """The fast path: rows of short unsigned integers with one byte between them."""
        cdef Py_ssize_t column, last = self.width - 1, rows = self.rows
        cdef Py_ssize_t capacity = self.cells.shape[1], line_of_row_0 = self.lines - self.rows
        cdef int64_t *cells = &self.cells[0, 0]
        cdef uint32_t *row_lines = &self.row_lines[0]
        cdef uint8_t between = self.separator or 32, or_between = self.separator or 9
        cdef const uint8_t *field
        cdef const uint8_t *after = at
        cdef uint64_t value
        if memchr(&self.is_text[0], 1, self.width) != NULL:
            return at
        limit = min(limit, self.end - 21 * self.width - 8)  # words are read past a field's end
        while at < limit and rows < capacity:
            stream(at)
            field = at + 2 if self.kinds[at[0]] & TAG and at[1] == 32 else at
            for column in range(last + 1):
                after = read_digits(field, &value)
                if unlikely(after == field or (field[0] == ZERO and after - field > 1)):
                    break
                cells[column * capacity + rows] = value
                if column == last:
                    after += after[0] == 13
                    if unlikely(after[0] != NEWLINE):
                        break
                elif unlikely(after[0] != between and after[0] != or_between):
                    break
                field = after + 1
            else:
                row_lines[rows] = line_of_row_0 + rows
                rows += 1
                at = field
                continue
            break
        self.rows, self.lines = rows, line_of_row_0 + rows
        return at

    cdef const uint8_t *split_row(self, const uint8_t *at) noexcept nogil:
        """Store one row's fields after the kept rows, and return where the next row starts."""
        cdef const uint8_t *start
        cdef const uint8_t *stop
        cdef bint quoted
        self.fields = self.filled = 0
        self.row_newlines, self.fault = 1, GOOD
        while True:
            start = at = self.skip_blanks(at)
            if not self.separator and (at[0] == NEWLINE or self.starts_remark(at)):
                return self.next_line(at)
            quoted = at[0] == QUOTE
            if quoted:
                start += 1
                stop = self.closing_quote(start)
                if stop == self.end:
                    self.fault = OPEN_QUOTE
                    return stop
                at = self.skip_blanks(stop + 1) if self.separator else stop + 1
                if not self.kinds[at[0]] & ENDS_FIELD:
                    self.fault = AFTER_QUOTE
            else:
                while not self.kinds[at[0]] & ENDS_FIELD:
                    at += 1
                stop = at
                while stop > start and self.kinds[(stop - 1)[0]] & BLANK:
                    stop -= 1
            if at[0] == 0:
                self.fault = NUL_BYTE
            if self.fault != GOOD:
                return self.next_line(at)
            self.store(start, stop, quoted)
            if at[0] == NEWLINE:
                return at + 1
            at += 1

    cdef inline void store(
        self, const uint8_t *start, const uint8_t *stop, bint quoted
    ) noexcept nogil:
        cdef Py_ssize_t column = 0 if self.ragged else self.fields
        cdef int64_t cell = INT64_MIN
        self.fields += 1
        if stop > start:
            self.filled = self.fields
        if column >= self.is_text.shape[0]:
            return
        if self.ragged and stop == start and not self.is_text[0]:
            self.is_text[0] = self.retyped = True
        if stop > start and not self.is_text[column]:
            cell = read_integer(start, stop)
            if cell == INT64_MIN:
                self.is_text[column] = self.retyped = True
        elif stop > start:
            cell = <int64_t>(start - self.text) << 32 | QUOTED * quoted | (stop - start)
        self.cells[column, self.rows + self.fields * self.ragged] = cell

    cdef inline void keep_row(self) noexcept nogil:
        cdef Py_ssize_t i
        if self.fault == GOOD and self.ragged:
            self.cells[0, self.rows] = INT64_MIN
            for i in range(self.fields + 1):
                self.row_lines[self.rows + i] = self.lines
            self.rows += self.fields + 1
        elif self.fault == GOOD and self.filled == 0:
            pass
        elif self.fault == GOOD and self.fields >= self.fewest and self.filled <= self.width:
            for i in range(self.fields, self.width):
                self.cells[i, self.rows] = INT64_MIN
            self.row_lines[self.rows] = self.lines
            self.rows += 1
        else:
            if self.bad_rows == 0:
                self.bad_line, self.bad_fields = self.lines, self.fields
                self.bad_fault = self.fault or FIELD_COUNT
            self.bad_rows += 1

    cdef inline const uint8_t *closing_quote(self, const uint8_t *at) noexcept nogil:
        while at < self.end:
            if at[0] == QUOTE:
                if at[1] != QUOTE:
                    break
                at += 1
            elif at[0] == 0:
                self.fault = NUL_BYTE
            self.row_newlines += at[0] == NEWLINE
            at += 1
        return at

    cdef bint looks_like_row(self, const uint8_t *at) noexcept nogil:
        """Whether a comment could be a row whose first id starts with the comment sign."""
        cdef Py_ssize_t fields = 1
        if self.kinds[at[1]]:
            return False
        while at[0] != NEWLINE:
            if self.separator:
                fields += at[0] == self.separator
            elif self.kinds[at[0]] & BLANK and not self.kinds[at[1]] & ENDS_FIELD:
                fields += 1
            at += 1
        return fields == self.width

    cdef inline bint starts_remark(self, const uint8_t *at) noexcept nogil:
        return self.kinds[at[0]] & COMMENT and self.kinds[at[1]] & ENDS_FIELD

    cdef inline const uint8_t *skip_blanks(self, const uint8_t *at) noexcept nogil:
        while self.kinds[at[0]] & BLANK:
            at += 1
        return at

    cdef inline const uint8_t *next_line(self, const uint8_t *at) noexcept nogil:
        return <const uint8_t *>memchr(at, NEWLINE, self.end - at) + 1


cdef extern from *:
    int trailing_zeros "__builtin_ctzll"(uint64_t word) noexcept nogil
    bint IS_LITTLE_ENDIAN "PY_LITTLE_ENDIAN"


cdef inline const uint8_t *read_digits(const uint8_t *at, uint64_t *value) noexcept nogil:
    """Read up to 18 digits, and return where they end. The first eight are read as one word."""
    cdef const uint8_t *stop = at + 18
    cdef uint64_t word = 0, others
    cdef int digits
    if IS_LITTLE_ENDIAN:
        memcpy(&word, at, 8)
        word ^= 0x3030303030303030ULL
        others = (word | (word + 0x7676767676767676ULL)) & 0x8080808080808080ULL
        digits = trailing_zeros(others) >> 3 if others else 8
        if digits == 0:
            return at
        word <<= 64 - 8 * digits
        word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FFULL
        word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFFULL
        word = (word * 10000 + (word >> 32)) & 0xFFFFFFFFULL
        at += digits
    while <uint8_t>(at[0] - ZERO) < 10 and at < stop:
        word = word * 10 + (at[0] - ZERO)
        at += 1
    value[0] = word
    return at


cdef inline int64_t read_integer(const uint8_t *at, const uint8_t *stop) noexcept nogil:
    """The field's value, or INT64_MIN if it is not an integer in its shortest spelling."""
    cdef bint negative = at[0] == MINUS
    cdef uint64_t value = 0
    at += negative
    if at == stop or stop - at > 19 or (at[0] == ZERO and (negative or stop - at > 1)):
        return INT64_MIN
    while at < stop:
        if <uint8_t>(at[0] - ZERO) >= 10:
            return INT64_MIN
        value = value * 10 + (at[0] - ZERO)
        at += 1
    if value > <uint64_t>INT64_MAX:
        return INT64_MIN
    return -<int64_t>value if negative else <int64_t>value
