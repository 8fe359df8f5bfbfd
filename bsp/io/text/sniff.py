"""Splitting the first lines of a delimited file: the separator, a title, and the header."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from bsp.errors import InputError
from bsp.io.formats import ldbc, neo4j
from bsp.io.options import ReadOptions
from bsp.io.schema import guess, naming
from bsp.io.schema.columns import NO_HINTS, NUMBER, EdgeHints
from bsp.io.schema.guess import Verdict
from bsp.io.schema.layout import HEAD_ROWS
from bsp.kernels.text.tokens import Tokenizer
from bsp.tables import columns
from bsp.words import option

DELIMITERS = "\t;,|"
SEPARATOR_LINES = 100
TITLE_LINES = 10
FIELD_END = re.compile(r"[\t,;| ]+")
HIDDEN_ID = re.compile(r"(?i)[#%](?!(vertices|nodes|edges|arcs|[nmve])$)[^\W\d]\w*")  # and no count
TWO_NUMBERS = re.compile(r"-?\d+\s+-?\d+(\s|$)")
RULE = re.compile(r"[-+:=]{4,}")  # below a header, as SQL shells and Markdown draw it


def row_or_comment() -> str:
    return (
        "a comment, or a row whose id starts with # or %? "
        f"Say {option('comments', '')} for a row, or {option('comments', '#%')} for a comment"
    )


class Row(NamedTuple):
    line: int  # from 0
    fields: list[str]


class TextSample(NamedTuple):
    """The first row that is not a title, and what stands below it. Lines count from 0."""

    separator: str
    first: Row
    below: list[list[str]]  # up to HEAD_ROWS
    rows: int  # how many were seen, with the first
    header: Verdict
    remark: list[str]  # a header written as a comment, above a first row that is data
    start: int  # where the data starts, if the first row is data
    after_first: int
    ids: frozenset[str]  # the values of the first two columns
    rowlike_comments: list[int]  # those that may be rows, where no option has settled that


def sniff(
    label: str,
    lines: list[bytes],
    is_edges: bool,
    usual: str,
    options: ReadOptions,
    hints: EdgeHints,
) -> TextSample | None:
    """None if there is no row. `usual` is the separator that the file's name suggests."""
    comments = options.comment_signs
    content = [n for n, line in enumerate(lines) if line.strip()[:1] not in comments.encode()]
    top = content[0] if content else len(lines)
    hidden = _hidden_row(lines[:top], lines[top] if content else None)
    if hidden is not None and options.comments is None:
        raise InputError(f"{label} {hidden + 1}: {row_or_comment()}")
    if not content:
        return None
    start = lines[: content[:SEPARATOR_LINES][-1] + 1]
    separator = options.chosen_separator or _separator(start, comments, " " if is_edges else usual)
    rows, faults = _rows(lines, separator, comments)
    if faults and not rows:
        raise InputError(f"{label} {faults[0] + 1}: a quote is not closed, or text follows it")
    if not rows:
        return None
    if options.header is not False and _lacks_corner(rows, lines, is_edges):
        rows[0].fields.insert(0, "")

    def is_header(place: int) -> Verdict:
        below = [row.fields for row in rows[place + 1 : place + 1 + HEAD_ROWS]]
        if _is_declared(rows[place].fields, is_edges, options):
            return True
        later = {field for row in rows[place + 1 :] for field in row.fields[: 1 + is_edges]}
        wider = hints._replace(ids=hints.ids | later)
        found = guess.is_header(rows[place].fields, below, is_edges, wider)
        return "unlikely" if found is None and separator == " " else found

    for place in _header_candidates(rows, separator, is_edges, is_header):
        if (header := is_header(place)) is True or (header is None and place > 0):
            break
    else:
        place, header = 0, is_header(0)
    if is_edges and not place and (header is not True or len(rows[0].fields) == 1):
        # The rows below give the layout, in which these are bad rows that can be skipped.
        del rows[: _odd_rows(rows)]
        header = is_header(0)
    last = rows[place]
    if header is True and rows[place + 1 :] and RULE.fullmatch("".join(rows[place + 1].fields)):
        last = rows.pop(place + 1)
    first, below = rows[place], [row.fields for row in rows[place + 1 :]]
    if (header is True or is_edges) and not options.names:
        _without_empty_end(rows[place:])
    is_data = header is not True and not place
    remark = _remark(lines, rows, separator, is_edges, options) if is_data else []
    # A comment above a first row of data may be a row too.
    top = 0 if is_data and not remark else min([first.line, *faults])
    ends = [row[:2] for row in [first.fields] * (header in (False, "unlikely")) + below]
    ids = frozenset(field for row in ends for field in row)
    has_words = any(map(guess.is_name, itertools.chain(*ends[:HEAD_ROWS])))
    may_hide_rows, width = has_words and options.comments is None, len(first.fields)
    return TextSample(
        separator=separator,
        first=first,
        below=below[:HEAD_ROWS],
        rows=1 + len(below),
        header=False if remark else header,
        remark=remark,
        start=top,
        after_first=last.line + 1 + sum(field.count("\n") for field in last.fields),
        ids=ids,
        rowlike_comments=_rowlike(lines, top, separator, width) if may_hide_rows else [],
    )


def _odd_rows(rows: list[Row]) -> int:
    """How many of the first two rows differ in width from all the others, as a count would."""
    widths = [len(row.fields) for row in rows]
    if len(widths) < 5 or len({*widths[2:]}) > 1 or widths[2] < 2:
        return 0
    return widths.index(widths[2])


def _hidden_row(above: list[bytes], first: bytes | None) -> int | None:
    """The line of an opening comment that looks like a row, where reading would not find it: if
    no `first` row follows, or if that has numbers, among which a word makes no id."""
    width = first and len(FIELD_END.split(first.decode(errors="replace").strip()))
    for line, text in enumerate(above if first is None or first[:1].isdigit() else ()):
        word, *rest = fields = FIELD_END.split(text.decode(errors="replace").strip())
        if not rest or not HIDDEN_ID.fullmatch(word) or naming.usual_ends(fields):
            continue
        if first is None or (len(fields) == width and all(map(NUMBER.fullmatch, rest))):
            return line
    return None


def _without_empty_end(rows: list[Row]) -> None:
    """A separator at the end of every row starts no column."""
    if rows[0].fields[-1]:
        return
    width = max(place + 1 for row in rows for place, field in enumerate(row.fields) if field)
    for row in rows:
        del row.fields[width:]


def _rowlike(lines: list[bytes], top: int, separator: str, width: int) -> list[int]:
    """The first comment from the `top` on that could be a row, if there is one."""
    text, splitter = b"".join(lines[top:]) + b"\n", Tokenizer(separator, width, width, "#%")
    splitter.split(text, len(text), False)
    return [top + splitter.rowlike_comment] * (splitter.rowlike_comment >= 0)


def _rows(lines: list[bytes], separator: str, comments: str) -> tuple[list[Row], list[int]]:
    """The rows that hold anything, and the lines of bad ones. An open quote ends them."""
    text, splitter = b"".join(lines), Tokenizer(separator, 0, 0, comments)
    splitter.split(text + b"\n", len(text), False)
    if (cells := splitter.integers(0)) is None:
        fields = splitter.joined(text, 0).decode(errors="replace").split("\0")
    else:
        fields = [str(cell) for cell in cells.tolist()]
    grouped: dict[int, list[str]] = {}
    for line, field in zip(splitter.line_numbers().tolist(), fields, strict=False):
        grouped.setdefault(line, []).append(field)
    rows = [Row(line, row[1:]) for line, row in grouped.items() if any(row[1:])]
    if not splitter.bad_rows and not rows and splitter.consumed < len(text):
        return rows, [splitter.lines]
    return rows, splitter.faults()[:, 0].tolist()


def _separator(lines: list[bytes], comments: str, otherwise: str) -> str:
    """The delimiter that splits most rows, and most evenly."""
    scores = {}
    for delimiter in (x for x in DELIMITERS if any(x.encode() in line for line in lines)):
        rows, faults = _rows(lines, delimiter, comments)
        if delimiter == "\t" and _tabs_are_blanks(rows):
            return " "
        widths = Counter(
            len(row.fields)
            for row in rows
            if len(row.fields) > 1 and not TWO_NUMBERS.match(row.fields[0])
        )
        if widths and 2 * widths.total() >= (total := len(rows) + len(faults)):
            width, count = widths.most_common(1)[0]
            scores[delimiter] = (count / total, delimiter == "\t", width)
    if scores:
        return max(scores, key=scores.__getitem__)
    # R's `write.table` puts blanks between quoted fields, whatever the file is called.
    fails = otherwise != " " and _rows(lines, otherwise, comments)[1]
    return " " if fails and not _rows(lines, " ", comments)[1] else otherwise


def _tabs_are_blanks(rows: list[Row]) -> bool:
    """Among bare numbers tabs and spaces mix freely, unless even rows have empty cells."""
    numbers = [" ".join(row.fields).split() for row in rows]
    has_gaps = len({len(row.fields) for row in rows}) == 1 and len(set(map(len, numbers))) > 1
    return bool(rows) and not has_gaps and all(map(NUMBER.fullmatch, itertools.chain(*numbers)))


def _header_candidates(
    rows: list[Row], separator: str, is_edges: bool, is_header: Callable[[int], Verdict]
) -> list[int]:
    """Rows that could be a header with only a title above them; those with usual names first."""
    width = Counter(len(row.fields) for row in reversed(rows)).most_common(1)[0][0]
    later = {field for row in rows[TITLE_LINES:] for field in row.fields}
    named = []
    plain: list[int] = []
    for place, (_, fields) in enumerate(rows[:TITLE_LINES]):
        filled = [field for field in fields if field]
        is_full = len(filled) >= min(2, width) and len(fields) >= width
        if is_full and (separator != " " or len(fields) == width):
            if _has_usual_keys(fields, is_edges):
                named.append(place)
            elif not plain:
                plain.append(place)
            elif plain == [place - 1] and "" in rows[place - 1].fields[:2]:
                plain = [place] if is_header(place) is True else plain  # below names of groups
        others = {field for row in rows[place + 1 : TITLE_LINES] for field in row.fields}
        if NUMBER.fullmatch(filled[0]) or filled[0] in later or filled[0] in others:
            break  # data, which no title follows
        if len(fields) == width == 1 and guess.is_name(rows[-1].fields[0]):
            break  # among words, it cannot be told from a row
    return named + plain


def _is_declared(fields: Sequence[str], is_edges: bool, options: ReadOptions) -> bool:
    """Whether a format marks the fields as a header, or an option names one of them."""
    chosen = [*options.ends, options.weight] if is_edges else [options.id]
    names = [x for x in chosen if isinstance(x, str) and not x.strip().isdecimal()]
    bare = [columns.split_type(field)[0] for field in fields]
    is_named = any(columns.position(name, bare) is not None for name in names)
    return is_named or bool(neo4j.stated(fields).keys or ldbc.stated(fields).keys)


def _lacks_corner(rows: list[Row], lines: list[bytes], is_edges: bool) -> bool:
    """Whether the first row is a header without a field above the rows' names, as R writes it."""
    first, below = rows[0].fields, [row.fields for row in rows[1 : 1 + HEAD_ROWS]]
    if not below or any(len(fields) != len(first) + 1 for fields in below):
        return False
    labels = [fields[0] for fields in below]
    is_quoted = all(lines[row.line].startswith(b'"') for row in rows[:2])
    are_numbers = all(map(str.isdecimal, labels)) and all(map(guess.is_name, first))
    is_matrix = len(labels) > 1 and labels == first[: len(labels)]
    is_counted = guess.counts_up(labels) and labels[0] == "1" and len(labels) > 1
    is_likely = is_quoted or (is_counted and _has_usual_keys(first, is_edges))
    return is_matrix or (are_numbers and is_likely and len({*labels}) == len(labels))


def _has_usual_keys(names: Sequence[str], is_edges: bool) -> bool:
    return (naming.usual_ends(names) if is_edges else naming.usual_id(names)) is not None


def _remark(
    lines: list[bytes], rows: list[Row], separator: str, is_edges: bool, options: ReadOptions
) -> list[str]:
    """The names in a last comment such as `# FromNodeId  ToNodeId` or `#node1,node2,score`."""
    above = [line.strip() for line in lines[: rows[0].line] if line.strip()]
    if not above:
        return []
    found, _ = _rows([above[-1].lstrip(options.comment_signs.encode()) + b"\n"], separator, "")
    fields = found[0].fields if found else []
    if len(fields) != len(rows[0].fields) or not all(map(guess.is_name, fields)):
        return []
    if naming.usual_ends(fields) if is_edges else naming.words(fields[0]) == {"id"}:
        return fields
    below = [row.fields for row in rows[:HEAD_ROWS]]
    if _is_declared(fields, is_edges, options):
        return fields
    # A sentence may have as many words as the rows have fields, and a row may start with #.
    is_sentence = separator == " " or (separator != "\t" and b" " in above[-1])
    is_one_of_rows = len(above) > 1 and above[-2].count(separator.encode()) == len(fields) - 1
    has_twins = (0, 1) in naming.twins(fields[:2]) and (fields[2:] or naming.is_id(fields[0]))
    if has_twins and all(set(fields[:2]).isdisjoint(row) for row in below):
        return fields
    is_header = guess.is_header(fields, below, is_edges, NO_HINTS) is True
    return fields if is_header and not is_sentence and not is_one_of_rows else []
