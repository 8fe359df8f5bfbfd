"""Records that are rows of text, split by the tokenizer that reads files. Nothing is collective."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from bsp.io.assembly import direction
from bsp.io.assembly.batch import Batch
from bsp.io.schema import numerals
from bsp.io.text.lines import lines_of
from bsp.io.text.rows import column_of
from bsp.kernels.text.tokens import FAILED_CELLS, FAULTS, Tokenizer
from bsp.streaming import json_records
from bsp.streaming.rules import WORDS, Rules
from bsp.words import option

IS_JSON = re.compile(json_records.START.encode())
BETWEEN = r"[ \t,;|]+"
SIGN = re.compile(rf"^\s*[-+=]{BETWEEN}(?=[^\s,;|]+{BETWEEN}\S|\")".encode())
WORD = re.compile(rf"^\s*(?:{'|'.join(WORDS)}){BETWEEN}(?=-?\d+{BETWEEN}-?\d+(\s|[,;|]))".encode())
INTEGERS = re.compile(rf"\s*([#%]|-?\d+{BETWEEN}-?\d+[\s,;|]|$)".encode())
NAMES_OP = re.compile(rf'(?i)(?![-+=#%\d])(.*{BETWEEN})?"?op"?({BETWEEN}|\s*$)'.encode())
FAULT_COLUMNS = ("line", "fault", "fields", "lines")
NEWLINE = ord("\n")
ERROR_CELL = rf"({'|'.join(map(re.escape, FAILED_CELLS))})[\t,;|]"
MAYBE_A_ROW = "a comment, or a row whose id starts with # or %? Quote the id, or give "


def doubtful_point() -> str:
    return (
        f"the weight's point may group thousands. Say {option('decimal', ',')} if it does, "
        f"or else {option('decimal', '.')}"
    )


class RowForm(NamedTuple):
    """Of rows of text. A blank stands for runs of blanks."""

    separator: str
    comments: str
    places: dict[str, int]  # of the ends, and of any op, weight and time
    width: int  # the most fields of a row, not counting a sign
    header: tuple[str, ...] = ()
    first_line: int = 0  # of the rows; above it are the header and any title
    has_words: bool = False  # whether a, d and u stand for signs
    sets: tuple[str, ...] = ()  # of the sources and of the targets, if they are two
    decimal: str = ""  # as in `Batch`
    is_directed: bool = True  # the store, which matters where rows have a `type`

    def tokenizer(self, width: int | None = None) -> Tokenizer:
        fewest = max(self.places["source"], self.places["target"]) + 1
        return Tokenizer(self.separator, max(width or self.width, fewest), fewest, self.comments)


def bare_sample(lines: list[bytes], rules: Rules) -> tuple[list[bytes], bool]:
    """Without JSON and signs. And whether words can be signs, since the ids are integers."""
    lines = [b"\n" if IS_JSON.match(line) else line for line in lines]
    if "op" in (*rules.fields, *rules.text.column_names) or any(map(NAMES_OP.match, lines[:10])):
        return lines, False
    lines = [SIGN.sub(b"", line) for line in lines]
    bare = [WORD.sub(b"", line) for line in lines]
    has_words = all(map(INTEGERS.match, bare))
    return bare if has_words else lines, has_words


def numbered_lines(text: bytes) -> pl.DataFrame:
    """`line`, from 0, and `text`."""
    return lines_of(text).to_frame("text").with_row_index("line")


def bare(text: bytes, form: RowForm) -> tuple[bytes, pl.DataFrame | None, pl.DataFrame | None]:
    """The text without its signs and its JSON; `line` and `op` of the signs; and the JSON."""
    marks = b"{[+-=" + (b"adus" if form.has_words else b"")
    if not (marks := bytes(mark for mark in marks if mark in text)):
        return text, None, None
    data = np.frombuffer(text, np.uint8)
    starts = np.r_[data[0], data[1:][data[:-1] == NEWLINE]]
    if not np.isin(starts, list(marks + b" \t")).any():
        return text, None, None
    lines, line = numbered_lines(text), pl.col("text")
    between = r"\s+" if form.separator == " " else rf" *\x{ord(form.separator):02x} *"
    field = r"\S+" if form.separator == " " else rf"[^\x{ord(form.separator):02x}]*"
    op = line.str.extract(rf"^\s*([-+=]){between}{field}{between}\S")
    if form.has_words:
        words = rf"^\s*({'|'.join(WORDS)}){between}-?\d+{between}-?\d+({between}|\s*$)"
        op = op.fill_null(line.str.extract(words))
    if form.header and form.separator != " ":  # a row that fits the header is what that says
        unquoted = line.str.replace_all('"[^"]*"', "")
        fits = unquoted.str.count_matches(form.separator, literal=True) == form.width - 1
        op = pl.when(~fits & ~unquoted.str.contains('"')).then(op)
    starts_row = ~pl.col("line").is_in(_within_quotes(text, form))
    lines = lines.with_columns(
        op=pl.when(starts_row & ("op" not in form.places)).then(op),
        is_json=starts_row & line.str.contains(json_records.START),
    )
    kept = pl.when("is_json").then(pl.lit("")).when(pl.col("op").is_null()).then(line)
    rest = kept.otherwise(line.str.replace(rf"^\s*([-+=]|[a-z]+){between}", ""))
    text = lines.select(rest.str.join("\n").cast(pl.Binary)).item() + b"\n"
    return text, lines.select("line", "op").drop_nulls(), lines.filter("is_json")


def _within_quotes(text: bytes, form: RowForm) -> list[int]:
    """The lines that go on a quoted value."""
    if b'"' not in text:
        return []
    splitter = form.tokenizer()
    splitter.split(text, len(text), True)
    lines, found = splitter.line_numbers().astype(np.int64), np.zeros(splitter.rows, np.int64)
    for place in range(form.width if splitter.rows else 0):
        if (column := column_of(splitter, text, place)).dtype == pl.String:
            found += column.str.count_matches("\n", literal=True).fill_null(0).to_numpy()
    spans = pl.int_ranges(pl.Series(lines + 1), pl.Series(lines + 1 + found), eager=True)
    return spans.explode().drop_nulls().to_list()


def updates(text: bytes, form: RowForm, ops: pl.DataFrame | None) -> list[pl.DataFrame]:
    """The good rows, with `line` and their fields; and the bad ones, with `cause` and `lines`."""
    # Even rows of integers are split fastest, so first try as few fields as the first row has.
    first = text[: text.index(b"\n")].split(form.separator.strip(" ").encode() or None)
    for width in dict.fromkeys([min(len(first), form.width) if ops is None else 0, 0]):
        splitter = form.tokenizer(width)
        splitter.split(text, len(text), True)
        if not splitter.bad_rows:
            break
    width = max(width or form.width, form.places["source"] + 1, form.places["target"] + 1)
    found = [_faults(splitter, form)] if splitter.bad_rows else []
    if splitter.rows:
        fields = {x: column_of(splitter, text, n) for x, n in form.places.items() if n < width}
        rows = pl.DataFrame({"line": splitter.line_numbers().copy()} | fields)
        if ops is not None and ops.height:
            rows = rows.join(ops, "line", "left", maintain_order="left")
        rows = _with_plain_weights(_without_headers(rows, form), form.decimal)
        found += _by_type(rows, form.is_directed) if "type" in rows.schema else [rows]
    return found


def _by_type(rows: pl.DataFrame, is_directed: bool) -> list[pl.DataFrame]:
    """Gephi's column says of each edge whether it goes both ways."""
    batch = Batch(rows.drop("type"), 0, 0)
    is_mutual = direction.by_type(rows, "type", not is_directed)
    if not is_directed:
        cause = pl.lit("a directed edge, but the store is undirected")
        return [batch.table, rows.remove(is_mutual).select("line", cause=cause)]
    return [batch.table, direction.way_back(batch, is_mutual).table]


def _with_plain_weights(rows: pl.DataFrame, decimal: str) -> pl.DataFrame:
    if rows.schema.get("weight") != pl.String:
        return rows
    if decimal == numerals.EITHER:
        is_doubtful = pl.col("weight").str.contains(numerals.grouped("."))
        rows = rows.with_columns(cause=pl.when(is_doubtful).then(pl.lit(doubtful_point())))
    # A missing value stays as it is written, and so is no weight of 1.
    return rows.with_columns(numerals.plain(rows["weight"], decimal).fill_null(rows["weight"]))


def _without_headers(rows: pl.DataFrame, form: RowForm) -> pl.DataFrame:
    """Files that were joined end to end repeat their header."""
    if not form.header or {rows["source"].dtype, rows["target"].dtype} != {pl.String}:
        return rows
    named = {x: form.header[n] for x, n in form.places.items() if n < len(form.header)}
    same = [rows[x].cast(pl.String) == name for x, name in named.items() if x in rows.schema]
    return rows.remove(*same)


def _faults(splitter: Tokenizer, form: RowForm) -> pl.DataFrame:
    table = pl.DataFrame(splitter.faults().copy(), FAULT_COLUMNS, orient="row")
    surplus = (
        f"{{}} fields, where at most {form.width} are expected; name them with {option('fields')}"
    )
    count = pl.when(pl.col("fields") > form.width).then(pl.format(surplus, "fields"))
    other = pl.col("fault").replace_strict(FAULTS, return_dtype=pl.String).replace("", None)
    cause = pl.coalesce(other, count, pl.lit("an edge needs a source and a target"))
    return table.select("line", "lines", cause=cause)


def error_cells(text: bytes, form: RowForm) -> pl.DataFrame:
    """`line` and `cause` of rows that start with a spreadsheet's error, as comments do."""
    if "#" not in form.comments or b"#" not in text or not re.search(ERROR_CELL.encode(), text):
        return pl.DataFrame()
    lines = numbered_lines(text).filter(pl.col("text").str.contains(f"^{ERROR_CELL}"))
    return lines.select("line", cause=pl.lit("a spreadsheet's error, in place of an id"))


def rowlike_comments(text: bytes, form: RowForm) -> pl.DataFrame:
    """`line` and `cause` of the comments that would be rows if ids may start as comments do."""
    signs = [sign for sign in form.comments if sign.encode() in text]
    start = f"^\\s*[{re.escape(''.join(signs))}]"
    if not signs or not re.search(f"(?m){start}".encode(), text):
        return pl.DataFrame()
    line = pl.col("text")
    between = r"\s+\S" if form.separator == " " else rf"\x{ord(form.separator):02x}"
    lines = numbered_lines(text).filter(
        line.str.contains(start + r"\w") & ~line.str.contains(f"^{ERROR_CELL}"),
        line.str.count_matches(between).is_between(1, form.width - 1),
    )
    if lines.height:
        lines = lines.remove(pl.col("line").is_in(_within_quotes(text, form)))
    return lines.select("line", cause=pl.lit(MAYBE_A_ROW + option("comments")))
