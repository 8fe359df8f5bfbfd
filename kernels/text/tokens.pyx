"""Splitting text into rows and fields.

A cell holds an integer, or EMPTY, or in a column of text the place of the field in the text.
A column is text as soon as one field is not an integer written the one shortest way, so the
field's own spelling can always be had back.
"""

cimport cython
from libc.stdint cimport INT64_MIN
from libc.string cimport memchr, memcmp, strcspn

include "common.pxi"
include "digits.pxi"

cdef enum:
    NEWLINE = 10
    QUOTE = 34
    QUOTED = 1 << 30  # in a text cell: the start in the high half, then this bit, then the length
    SPARE = 16  # bytes that a short field is copied in, whatever its length
    EARLY_ROWS = 100  # a column that turns to text within them has the split start again at once
    TRIAL_BYTES = 1024  # of plain rows in succession, after which more are expected
    SLAB_BYTES = 1 << 26  # at most
    UNCOUNTED_CELLS = 1 << 23  # room for so many is reserved without a look at the text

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

cdef const char *FAILED = b"#N/A #DIV/0! #NAME? #NULL! #NUM! #REF! #VALUE! "

FAILED_CELLS = tuple(FAILED.decode().split())  # what a spreadsheet saves for a formula that fails
EMPTY = INT64_MIN
FAULTS = {
    FIELD_COUNT: "",
    OPEN_QUOTE: "a quote opens here and never closes",
    AFTER_QUOTE: "text follows a closing quote",
    NUL_BYTE: "a zero byte: this is not text",
}


@cython.final
cdef class Tokenizer:
    """Splits at `separator`, or at runs of blanks if that is a blank.

    A row has `fewest` to `width` fields. With a width of 0 rows are ragged: one column then
    holds each line as an EMPTY cell followed by its fields, blank lines included.
    A line that starts with one of `comments` is skipped, and so is a first field in `tags`.
    """

    cdef uint8_t roles[256]
    cdef uint8_t separator
    cdef Py_ssize_t width, fewest
    cdef bint ragged, retyped
    cdef uint8_t[::1] is_text
    cdef int64_t[:, ::1] cells
    cdef uint32_t[::1] row_lines
    cdef uint32_t[:, ::1] bad
    cdef const uint8_t *text
    cdef const uint8_t *end
    cdef Py_ssize_t fields, filled, row_newlines
    cdef int fault
    cdef list slabs  # for each column, an array of bytes and how many are in use

    # What the last `split` found. Lines count from 0 at the start of its text.
    cdef readonly Py_ssize_t rows, lines, consumed
    cdef readonly Py_ssize_t bad_rows, rowlike_comment

    def __init__(self, str separator, width, fewest, str comments="", str tags=""):
        self.separator = 0 if separator == " " else ord(separator)
        self.width, self.fewest = width, fewest
        self.ragged = width == 0
        self.is_text = np.zeros(max(width, 1), np.uint8)
        self.cells = np.empty((max(width, 1), 0), np.int64)
        self.slabs = [(np.empty(0, np.uint8), 0)] * max(width, 1)
        self.bad = np.zeros((64, 4), np.uint32)
        for byte in b" \t\r":
            self.roles[byte] = BLANK if self.separator else BLANK | ENDS_FIELD
        self.roles[NEWLINE] = self.roles[0] = self.roles[self.separator] = ENDS_FIELD
        for byte in comments.encode():
            self.roles[byte] |= COMMENT
        for byte in tags.encode():
            self.roles[byte] |= TAG

    def split(self, const uint8_t[::1] text, Py_ssize_t limit, bint is_last):
        """Split whole rows that start before `limit`, or as many as fit.

        `text` ends in a newline and is under 1 GiB. Unless it `is_last`, a row with an open
        quote is left for the next call.
        """
        if text.shape[0] == 0 or text[text.shape[0] - 1] != NEWLINE or text.shape[0] >= QUOTED:
            raise ValueError("text must end in a newline, and be under 1 GiB")
        self.text, self.end = &text[0], &text[0] + text.shape[0]
        capacity = self.most_rows(text.shape[0]) | 1  # odd, so that columns share no cache sets
        if capacity > self.cells.shape[1]:
            self.cells = np.empty((self.cells.shape[0], capacity), np.int64)
            self.row_lines = np.empty(capacity, np.uint32)
        self.is_text[:] = False
        while True:
            self.retyped = False
            with nogil:
                self.split_rows(self.text + min(limit, text.shape[0]), is_last)
            if self.bad_rows > self.bad.shape[0]:
                self.bad = np.empty((2 * self.bad_rows, 4), np.uint32)
            elif not self.retyped:
                return

    def faults(self):
        """Return for each bad row its line, its key in FAULTS, its fields, and the lines it spans.

        The next `split` overwrites the array.
        """
        return np.asarray(self.bad)[:self.bad_rows]

    def line_numbers(self):
        """Return the line on which each row starts. The next `split` overwrites the array."""
        return np.asarray(self.row_lines)[:self.rows]

    def integers(self, Py_ssize_t column):
        """Return a column's cells, in 32 bits if all fit; or None if it is text."""
        if self.is_text[column]:
            return None
        cdef const int64_t[::1] cells = self.cells[column, :self.rows]
        cdef int32_t[::1] narrow = self.room(column, np.int32)
        cdef int64_t lost = 0
        cdef Py_ssize_t row
        with nogil:
            for row in range(cells.shape[0]):
                narrow[row] = <int32_t>cells[row]
                lost |= cells[row] ^ <int32_t>cells[row]
        if not lost:
            return self.room(column, np.int32, True)
        np.copyto(wide := self.room(column, np.int64, True), cells)
        return wide

    cdef room(self, Py_ssize_t column, dtype, bint is_taken=False):
        """For a column's cells, in growing slabs. Unlike many small arrays, those get huge pages,
        and go back to the system once freed."""
        size, (slab, used) = self.rows * np.dtype(dtype).itemsize, self.slabs[column]
        if used + size > len(slab):
            slab, used = np.empty(max(size, min(4 * len(slab), SLAB_BYTES)), np.uint8), 0
        self.slabs[column] = slab, used + is_taken * (size + -size % 8)
        return slab[used:used + size].view(dtype)

    def strings(self, const uint8_t[::1] text, Py_ssize_t column):
        """Return a column of text as its fields end to end, unquoted, and where each starts."""
        cdef const int64_t[::1] cells = self.cells[column, :self.rows]
        cdef Py_ssize_t row, start, stop, at = 0
        with nogil:
            for row in range(cells.shape[0]):
                at += cells[row] & (QUOTED - 1)
        cdef uint8_t[::1] out = np.empty(at + SPARE, np.uint8)
        cdef offset_t[::1] starts = np.empty(self.rows + 1, np.int64)
        with nogil:
            starts[0] = at = 0
            for row in range(cells.shape[0]):
                start = cells[row] >> 32 & (QUOTED - 1)
                stop = start + (cells[row] & (QUOTED - 1))
                if unlikely(cells[row] & QUOTED):
                    while start < stop:
                        out[at] = text[start]
                        at += 1
                        start += 1 + (text[start] == QUOTE)
                elif stop <= start + SPARE <= text.shape[0]:
                    memcpy(&out[at], &text[start], SPARE)
                    at += stop - start
                else:
                    memcpy(&out[at], &text[start], stop - start)
                    at += stop - start
                starts[row + 1] = at
        return np.asarray(out)[:at], np.asarray(starts)

    def joined(self, text, column):
        """Return a column of text as its fields, unquoted, with a zero byte between them."""
        fields, starts = self.strings(text, column)
        return np.insert(fields, starts[1:self.rows], 0).tobytes()

    cdef Py_ssize_t most_rows(self, Py_ssize_t size) noexcept:
        """A few very long rows must not reserve what as many bytes of short ones would need."""
        cdef Py_ssize_t i, ends = 0, most = 2 * size if self.ragged else size // self.width + 1
        if most * self.cells.shape[0] <= UNCOUNTED_CELLS:
            return most
        with nogil:
            for i in range(size):
                ends += self.text[i] == NEWLINE
                ends += self.ragged and self.roles[self.text[i]] & ENDS_FIELD != 0
        return min(most, ends)

    cdef void split_rows(self, const uint8_t *limit, bint is_last) noexcept nogil:
        cdef const uint8_t *at = self.text
        cdef const uint8_t *after
        self.rows = self.lines = self.bad_rows = 0
        self.rowlike_comment = -1
        cdef bint has_text = memchr(&self.is_text[0], 1, self.width) != NULL
        while at < limit and self.rows < self.cells.shape[1]:
            if not self.ragged:
                if has_text:
                    at = self.split_plain_rows(at, limit, True)
                else:
                    at = self.split_integers(at, limit)
                if at >= limit or self.rows == self.cells.shape[1]:
                    break
            after = self.skip_blanks(at)
            if self.roles[after[0]] & COMMENT and not self.is_failed_cell(after):
                if self.rowlike_comment < 0 and self.looks_like_row(after):
                    self.rowlike_comment = self.lines
                at = self.next_line(after)
                self.lines += 1
                continue
            if self.roles[after[0]] & TAG and self.roles[after[1]] & BLANK:
                after += 1
            after = self.split_row(after)
            if self.fault == OPEN_QUOTE and not is_last:
                break
            if self.fault == OPEN_QUOTE:
                after, self.row_newlines = self.next_line(at), 1
            self.keep_row()
            self.lines += self.row_newlines
            at = after
            if self.retyped and self.rows < EARLY_ROWS:
                break
        self.consumed = at - self.text

    cdef inline const uint8_t *split_integers(
        self, const uint8_t *at, const uint8_t *limit
    ) noexcept nogil:
        """`split_plain_rows`, which hands over to vector instructions once rows prove plain."""
        cdef Py_ssize_t row, rows, capacity = self.cells.shape[1]
        cdef const uint8_t *trial = at + min(TRIAL_BYTES, limit - at)
        at = self.split_plain_rows(at, trial, False)
        if at < trial or at >= limit or self.rows == capacity:
            return at
        rows = split_integer_rows(
            &at, limit, self.width, self.separator or 32, self.separator or 9,
            &self.cells[0, self.rows], capacity, capacity - self.rows,
        )
        cdef uint32_t *row_lines = &self.row_lines[self.rows]
        for row in range(rows):
            row_lines[row] = self.lines + row
        self.rows, self.lines = self.rows + rows, self.lines + rows
        return self.split_plain_rows(at, limit, False)

    cdef inline const uint8_t *split_plain_rows(
        self, const uint8_t *at, const uint8_t *limit, bint has_text
    ) noexcept nogil:
        """The fast path: full rows of short unsigned integers and plain text, one byte apart.

        `has_text` is a constant in each call, so that the compiler makes a loop for integers alone.
        """
        cdef Py_ssize_t column, last = self.width - 1, rows = self.rows
        cdef Py_ssize_t capacity = self.cells.shape[1], line_of_row_0 = self.lines - self.rows
        cdef int64_t *cells = &self.cells[0, 0]
        cdef uint32_t *row_lines = &self.row_lines[0]
        cdef uint8_t between = self.separator or 32, or_between = self.separator or 9
        cdef const uint8_t *safe = self.end - 21 * self.width - 8  # words are read past a field
        cdef const uint8_t *field
        cdef const uint8_t *after
        cdef uint64_t value = 0
        limit = min(limit, safe)
        while at < limit and rows < capacity:
            stream(at)
            field = at
            if unlikely(self.roles[at[0]]):
                if not self.roles[at[0]] & TAG or at[1] != 32:
                    break
                field += 2
            for column in range(last + 1):
                if has_text and self.is_text[column]:
                    after = self.read_text(field, safe, between, &value)
                else:
                    after = read_digits(field, &value)
                    if unlikely(field[0] == ZERO and after - field > 1):
                        break
                if unlikely(after == field):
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

    cdef inline const uint8_t *read_text(
        self, const uint8_t *at, const uint8_t *safe, uint8_t between, uint64_t *cell
    ) noexcept nogil:
        """Return where a field ends; or `at`, if it starts with a blank or has an inner quote."""
        cdef uint8_t odd = BLANK | ENDS_FIELD | (0 if self.separator else COMMENT)
        cdef const uint8_t *start = at + 1
        cdef const uint8_t *stop
        cdef const uint8_t *after
        if unlikely(self.roles[at[0]] & odd) or not IS_LITTLE_ENDIAN:
            return at
        if at[0] == QUOTE:
            stop = find(start, safe, QUOTE)
            while stop < safe and stop[0] == 32:
                stop = find(stop + 1, safe, QUOTE)
            if unlikely(stop >= safe or stop[0] != QUOTE or stop == start):
                return at
            after = stop + 1
        else:
            start, after = at, find(at, safe, between)
            while after < safe and not self.roles[after[0]] & ENDS_FIELD:
                after = find(after + 1, safe, between)
            if unlikely(after >= safe):
                return at
            stop = after
            while self.roles[(stop - 1)[0]] & BLANK:
                stop -= 1
        cell[0] = <uint64_t>(start - self.text) << 32 | (stop - start)
        return after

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
                if not self.roles[at[0]] & ENDS_FIELD:
                    self.fault = AFTER_QUOTE
            else:
                while not self.roles[at[0]] & ENDS_FIELD:
                    at += 1
                stop = at
                while stop > start and self.roles[(stop - 1)[0]] & BLANK:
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
            if self.bad_rows < self.bad.shape[0]:
                self.bad[self.bad_rows, 0] = self.lines
                self.bad[self.bad_rows, 1] = self.fault or FIELD_COUNT
                self.bad[self.bad_rows, 2] = self.fields
                self.bad[self.bad_rows, 3] = self.row_newlines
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
        if self.roles[at[1]]:
            return False
        while at[0] != NEWLINE:
            if self.separator:
                fields += at[0] == self.separator
            elif self.roles[at[0]] & BLANK and not self.roles[at[1]] & ENDS_FIELD:
                fields += 1
            at += 1
        return self.ragged or fields == self.width

    cdef bint is_failed_cell(self, const uint8_t *at) noexcept nogil:
        """Whether a field is one of FAILED_CELLS, which starts a row and not a comment."""
        cdef const char *cell = FAILED
        cdef Py_ssize_t length
        while length := strcspn(cell, " "):
            if length < self.end - at and memcmp(at, cell, length) == 0:
                return self.roles[at[length]] & ENDS_FIELD
            cell += length + 1
        return False

    cdef inline bint starts_remark(self, const uint8_t *at) noexcept nogil:
        return self.roles[at[0]] & COMMENT and self.roles[at[1]] & ENDS_FIELD

    cdef inline const uint8_t *skip_blanks(self, const uint8_t *at) noexcept nogil:
        while self.roles[at[0]] & BLANK:
            at += 1
        return at

    cdef inline const uint8_t *next_line(self, const uint8_t *at) noexcept nogil:
        return <const uint8_t *>memchr(at, NEWLINE, self.end - at) + 1


cdef inline const uint8_t *find(
    const uint8_t *at, const uint8_t *stop, uint8_t wanted
) noexcept nogil:
    """The first byte that is `wanted`, a space or a control; or any place from `stop` on."""
    cdef uint64_t word = 0, other, found, ones = 0x0101010101010101ULL
    while at < stop:
        memcpy(&word, at, 8)
        other = word ^ (wanted * ones)
        found = ((word - 33 * ones) & ~word | (other - ones) & ~other) & ones << 7
        if found:
            return at + (lowest_bit(found) >> 3)
        at += 8
    return at
