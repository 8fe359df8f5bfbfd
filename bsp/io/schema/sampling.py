"""Looking at the start of one file, and settling how it is read. Nothing here is collective."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from bsp.errors import InputError
from bsp.io import files
from bsp.io.formats import FORMATS, attribute_dicts, parts, refused, remarks, typed
from bsp.io.inputs import Source
from bsp.io.options import ReadOptions
from bsp.io.schema import guess, roles
from bsp.io.schema.columns import NO_HINTS, EdgeHints, columns_of
from bsp.io.schema.layout import HEAD_ROWS, Description, Head, Layout, Lines, Mark
from bsp.io.text.sniff import TextSample, row_or_comment, sniff
from bsp.words import option

SAMPLE_LINES = 2000
SAMPLE_BYTES = 1 << 20
MOST_PREAMBLE_BYTES = 1 << 26
SEPARATOR_FORMATS = {" ": "edgelist", "\t": "tsv"}


class FileSample(NamedTuple):
    """A file's layout. That of a table still lacks its header and the names of its columns."""

    layout: Layout
    head: Head | None = None  # of a typed table
    text: TextSample | None = None  # of delimited text
    below_header: Mark = Mark(0, 1)
    is_complete: bool = False  # whether the sample is all of the file


def sample_file(
    source: Source, is_edges: bool, options: ReadOptions, hints: EdgeHints
) -> FileSample | None:
    """None for a file without rows."""
    path, own = source.path, files.format_of(source.path)
    form = FORMATS.get(options.format or "", own)
    if own and own.kind == "table" and (path.is_dir() or options.format == "matrix"):
        form = own
    if form is None:
        refused.refuse(path, files.start_of(path), files.suffix_of(path))
    elif form.kind == "graph":
        rule = "must be the only input" if is_edges else "not a table"
        raise InputError(f"{path} is {form.noun}, and {rule}")
    elif form.kind == "table":
        layout = Layout(path, form.name, (), stated=source.stated, takes=form.takes)
        with typed.guarded(path, form.noun):
            head = form.function("describe")(path, options, is_edges)
        return FileSample(layout, head) if head.table.width else None
    elif not is_edges and (form.kind == "text" or form.name == "matrix"):
        raise InputError(f"{path} is {form.noun}, and not a table")
    takes = (form or FORMATS["csv"]).takes
    if own and own.kind == "delimited":
        takes = (*own.takes, "header")
        options = replace(options, separator=",")
    lines, skipped, is_complete = _first_lines(path, options)
    layout = Layout(
        path,
        form.name if form and form.kind == "text" else "edgelist",
        names=(),
        size=path.stat().st_size,
        streamed=files.is_streamed(path, options),
        data=Mark(skipped, 1),
        comments=options.comment_signs,
        stated=source.stated,
        takes=takes,
    )
    if form and form.kind == "text":
        return FileSample(form.function("describe")(layout, _marked(layout, lines), options))
    sample = _sample_text(layout, lines, is_edges, options, hints)
    if sample and sample.text and not options.format:
        parts.check_alone(path, sample.text.first.fields)
    return sample and sample._replace(is_complete=is_complete)


def text_layout(
    path: Path, lines: list[bytes], options: ReadOptions, may_be_all: bool = False
) -> Layout | None:
    """Of delimited edges, from their first lines alone; None if there is no row.

    If the lines `may_be_all` of the file, a square of them may be a matrix.
    """
    layout = Layout(path, "edgelist", (), comments=options.comment_signs)
    sample = _sample_text(layout, lines, True, options, NO_HINTS)
    if may_be_all and sample and sample.text:
        sample = sample._replace(is_complete=sample.text.rows >= len(sample.text.first.fields))
    return sample and layout_of(sample, True, options, NO_HINTS, options.header)


def _marked(layout: Layout, lines: list[bytes]) -> Lines:
    offsets = accumulate(map(len, lines), initial=layout.data.offset)
    marks = [Mark(offset, line) for line, offset in enumerate(offsets, 1)]
    return [(x.decode(errors="replace").strip(), y) for x, y in zip(lines, marks[1:], strict=True)]


def _sample_text(
    layout: Layout, lines: list[bytes], is_edges: bool, options: ReadOptions, hints: EdgeHints
) -> FileSample | None:
    marked, suffix = _marked(layout, lines), files.suffix_of(layout.path)
    if is_edges and not options.separator and (dicts := attribute_dicts.layout_of(layout, marked)):
        return FileSample(dicts)
    usual = {".csv": ",", ".tsv": "\t"}.get(suffix, " ")
    if not (found := sniff(layout.place, lines, is_edges, usual, options, hints)):
        return None
    try:
        b"".join(lines[found.first.line : found.after_first]).decode()
    except UnicodeDecodeError:
        raise InputError(f"{layout.place} {found.first.line + 1}: {files.not_utf8()}") from None
    is_header_file = found.rows == 1 and "header" in layout.path.name.lower()
    if layout.stated.label or (is_header_file and all(map(guess.is_name, found.first.fields))):
        found = found._replace(header=True)
    elif suffix in (".e", ".v") and found.separator == " " and all(map(guess.is_name, found.ids)):
        found = found._replace(header=False)  # Graphalytics has none, whatever the first ids are
    stated = remarks.stated([text for text, _ in marked[: found.first.line] if is_edges])
    # These are lists by their names. Graphalytics gives an edge's weight first.
    if suffix in (".e", ".edgelist") and is_edges and not (found.header is True or found.remark):
        stated = stated.over(Description(keys=(0, 1), weight=2 if suffix == ".e" else None))
    marks = [layout.data, *(mark for _, mark in marked)]
    layout = replace(
        layout,
        format=SEPARATOR_FORMATS.get(found.separator, "csv"),
        separator=found.separator,
        data=marks[found.start],
        stated=layout.stated.over(stated),
    )
    return FileSample(layout, None, found, marks[found.after_first])


def _first_lines(path: Path, options: ReadOptions) -> tuple[list[bytes], int, bool]:
    """The opening comments and some lines more, the length of any byte-order mark, and whether
    that is the whole file."""
    lines: list[bytes] = []
    signs, total, content_lines, content_bytes = (options.comment_signs + "c").encode(), 0, 0, 0
    wanted = SAMPLE_LINES
    with files.opened(path, options) as file:
        while content_lines < wanted and content_bytes < SAMPLE_BYTES:
            if not (line := file.readline(files.MOST_ROW_BYTES)):
                break
            if b"\0" in line and len(lines) < 10:
                mend = f"If it is UTF-16, add {option('encoding', 'utf-16')}"
                raise InputError(f"{path}: a binary file, not text. {mend}")
            lines.append(line)
            if content_lines or line.strip()[:1] not in signs:
                content_lines, content_bytes = content_lines + 1, content_bytes + len(line)
                # Only among ids that are words does it take many rows to see the first recur.
                wanted = 2 * HEAD_ROWS if line[:1].isdigit() else wanted
            elif (total := total + len(line)) > MOST_PREAMBLE_BYTES:
                break
    if lines and b"\r" in lines[0].strip():
        raise InputError(f"{path}: some lines end in a bare carriage return; use LF or CRLF")
    first = [line.removeprefix(files.BYTE_ORDER_MARK) for line in lines[:1]]
    return first + lines[1:], len(lines[0]) - len(first[0]) if lines else 0, not line


def layout_of(
    sample: FileSample,
    is_edges: bool,
    options: ReadOptions,
    hints: EdgeHints,
    has_header: bool | None,
    borrowed: Sequence[str] = (),
) -> Layout:
    """`has_header` overrules what the file shows. Without one, it takes a `borrowed` header."""
    layout, found = sample.layout, sample.text
    if sample.head:
        return roles.of_typed(layout, sample.head, is_edges, options, hints)
    if found is None:
        own = layout.stated.sets or ("source", "target")
        sets = layout.stated.sets if options.bipartite is None else own * options.bipartite
        return replace(layout, stated=replace(layout.stated, sets=sets))
    fields, questions = found.first.fields, []
    if has_header is None and found.header is None and not options.names:
        has_header = True  # the likelier answer
        questions.append(
            f"cannot tell whether {layout.separator.join(fields)[:80]!r} {guess.HEADER_DOUBT}. "
            f"Say which with {option('header', True)} or {option('header', False)}"
        )
    is_data = bool(found.remark) or not (found.header is True if has_header is None else has_header)
    header = (found.remark or borrowed) if is_data else fields
    is_bare = is_edges and not header
    may_count = is_bare and options.header is None and layout.stated.directed is None
    is_open = not (options.format or options.ends or options.names or options.skip_bad_rows)
    if is_bare and is_open and guess.lists_neighbours([fields, *found.below]):
        raise InputError(
            f"{layout.path}: the rows have many different lengths. If each is a vertex and its "
            f"neighbours, say {option('format', 'adjacency')}"
        )
    start = roles.Start(
        f"{layout.place} {found.first.line + 1}",
        header,
        columns_of([""] * len(fields), [fields] * is_data + found.below),
        found.rows - (not is_data) if sample.is_complete else None,
        questions,
        [f"line {line + 1}: {row_or_comment()}" for line in found.rowlike_comments[:1]],
    )
    layout = replace(
        layout,
        data=layout.data if is_data else sample.below_header,
        header=tuple(header),
        counted=guess.counted_edges(fields, found.below) if may_count else None,
        short_rows=layout.separator != " " and not (is_data and is_edges),
    )
    return roles.assigned(layout, start, is_edges, options, hints)
