"""From a block of lines to updates of edges, and rejects. Nothing here is collective."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from bsp.io import files
from bsp.io.assembly import sets
from bsp.io.text import times
from bsp.io.text.lines import lines_of
from bsp.storage.updates import ADD, SET
from bsp.streaming import forms, json_records, text_records
from bsp.streaming.forms import Form
from bsp.streaming.json_records import KeyForm
from bsp.streaming.rules import FIELDS, SIGNS, WORDS, Rules
from bsp.streaming.text_records import RowForm
from bsp.tables import spellings
from bsp.words import option

RAW = pl.Schema(
    {"line": pl.UInt32, "lines": pl.UInt32} | dict.fromkeys((*FIELDS, "cause"), pl.String)
)
ENDS = pl.col("source", "target")
OPS = SIGNS | WORDS
WEIGHTS = 1e-250, 1e100  # so that shares of them stay finite, however they fade
EARLIEST_SECONDS = -1e10
FUTURE_SECONDS = 86_400  # ahead of the clock; no zone's time is later
SHOWN_CHARACTERS = 10_000  # of a rejected record
NO_INTEGER = "an id is not an integer, as this store's are. For others, start with "


class Block(NamedTuple):
    feed: str
    order: int  # of its input among the stream's
    first: int  # the sequence number of its first line
    lines: int
    text: bytes
    form: Form | None


@dataclass
class Parsed:
    """`rows` has `line`, from 0, `op`, the ends, `weight`, and a `time` that may be null."""

    block: Block
    rows: pl.DataFrame
    causes: pl.DataFrame  # `line`, `cause`, and how many `lines` the record has, if several
    comments: pl.DataFrame  # `line` and `cause` of those that may be rows, if ids are strings

    @cached_property
    def _integers(self) -> pl.DataFrame:
        """Null where an id is none that a store can hold."""
        ends = (spellings.integers(ids) for ids in self.rows.select(ENDS))
        return pl.DataFrame(ends).cast(pl.Int64, strict=False)

    @property
    def has_text_ids(self) -> bool:
        if self.rows["source"].dtype != pl.String:
            return False
        return any(spellings.are_text(self.rows[x.name], x) for x in self._integers)

    def settle_ids(self, kind: str) -> None:
        if kind == "string":
            self.rows, causes = self.rows.with_columns(ENDS.cast(pl.String)), self.comments
        elif self.rows["source"].dtype == pl.String:
            cause = pl.when(pl.any_horizontal(ENDS.is_null())).then(
                pl.lit(NO_INTEGER + option("ids", "string"))
            )
            rows = self.rows.with_columns(self._integers).with_columns(cause=cause)
            self.rows, causes = _without_bad(rows)
        else:
            return
        if causes.height:
            self.causes = pl.concat([self.causes, causes], how="diagonal")

    def without_text(self) -> "Parsed":
        """For one that is kept for long. The text is needed only to show rejects."""
        if not (self.causes.height or self.comments.height):
            self.block = self.block._replace(text=b"")
        return self

    def rejects(self) -> pl.DataFrame:
        causes, lines = self.causes.sort("line"), lines_of(_as_utf8(self.block.text))
        spans = pl.int_ranges("line", pl.col("line") + pl.col("lines").fill_null(1))
        every = causes.select("line", place=spans).explode("place")
        every = every.with_columns(text=lines.gather(every["place"]))
        texts = every.group_by("line", maintain_order=True).agg(pl.col("text").str.join("\n"))
        return causes.select(
            feed=pl.lit(self.block.feed),
            sequence=pl.col("line").cast(pl.Int64) + self.block.first,
            reason="cause",
            record=texts["text"].str.slice(0, SHOWN_CHARACTERS),
        )


def parse(block: Block, rules: Rules) -> Parsed:
    text, form = _as_utf8(block.text), block.form or KeyForm()
    if rules.parser and not block.feed.startswith("<iterator") and text != json_records.TOO_LONG:
        lines = lines_of(text)
        text = b"".join(json_records.as_line(x, rules) if x.strip() else b"\n" for x in lines)
    rows: RowForm | None
    if isinstance(form, RowForm):
        if (above := min(form.first_line - block.first, block.lines)) > 0:
            text = b"\n" * above + text.split(b"\n", above)[-1]
        rows, keys, objects = form, KeyForm(), None
    else:
        lines = lines_of(text).str.strip_chars()
        table = lines.to_frame("text").with_row_index("line")
        is_json = lines.str.starts_with('{"') | lines.str.starts_with("[{")
        is_json = is_json if is_json.all() else lines.str.contains(r"^[{\[]")
        keys, objects = form, table.filter(is_json)
        others = lines.set(is_json | lines.str.starts_with("// "), "")
        text = (others.str.join("\n").item() + "\n").encode() if (others != "").any() else b""
        rows = forms.of_rows_among_json(text, rules) if text else None
    parts, comments = [], pl.DataFrame()
    if rows:
        text, ops, inner = text_records.bare(text, rows)
        objects = inner if objects is None else objects
        parts += text_records.updates(text, rows, ops)
        parts.append(text_records.error_cells(text, rows))
        if rules.text.comments is None:
            comments = text_records.rowlike_comments(text, rows)
    if objects is not None and objects.height:
        objects = objects.select("line", pl.col("text").str.strip_chars())
        parts += json_records.updates(objects, keys)
    checked = _checked(_joined(parts), rules)
    if form.sets:
        ends = zip(("source", "target"), form.sets, strict=True)
        checked = checked.with_columns(sets.prefixed(checked[end], x) for end, x in ends)
    return Parsed(block, *_without_bad(checked), comments)


def _as_utf8(text: bytes) -> bytes:
    """Without byte-order marks. What is not UTF-8 is marked, so that only its record is bad."""
    if text.isascii():
        return text
    text = text.removeprefix(files.BYTE_ORDER_MARK).replace(b"\n" + files.BYTE_ORDER_MARK, b"\n")
    return text.decode(errors="replace").encode()


def _joined(parts: list[pl.DataFrame]) -> pl.DataFrame:
    """With the columns of RAW, in the order of the lines. Integers stay so where they all are."""
    parts = [part for part in parts if part.height] or [pl.DataFrame(schema=RAW)]
    raw = pl.concat(parts, how="diagonal_relaxed")
    raw = raw.with_columns(pl.lit(None, y).alias(x) for x, y in RAW.items() if x not in raw.schema)
    are_integers = raw["source"].dtype.is_integer() and raw["target"].dtype.is_integer()
    raw = raw.with_columns(
        ENDS.cast(pl.Int64 if are_integers else pl.String), pl.col("op").cast(pl.String)
    )
    return raw if raw["line"].is_sorted() else raw.sort("line", maintain_order=True)


def _checked(raw: pl.DataFrame, rules: Rules) -> pl.DataFrame:
    """With each column in its type, and a cause on each row that cannot stand."""
    op, weight, when = pl.col("op"), pl.col("weight"), pl.col("time")
    texts = (x for x in FIELDS if raw[x].dtype == pl.String and raw[x].count())
    raw = raw.with_columns(pl.col(name).replace("", None) for name in texts)
    code, seconds = pl.lit(ADD, pl.UInt8), pl.lit(None, pl.Float64)
    if raw["op"].count():
        given = op.str.to_lowercase().replace_strict(OPS, default=None, return_dtype=pl.UInt8)
        code = pl.when(op.is_null()).then(code).otherwise(given)
    if raw["time"].count():
        seconds = pl.lit(times.seconds(raw["time"], rules.kept.get("time_format")))
    table = raw.with_columns(op=code, number=weight.cast(pl.Float64, strict=False), seconds=seconds)
    number, seconds = pl.col("number"), pl.col("seconds")
    is_weight = (number.is_between(*WEIGHTS) | (number == 0)).fill_null(weight.is_null())
    is_time = when.is_null() | seconds.is_not_null()
    is_in_range = seconds.is_between(EARLIEST_SECONDS, time.time() + FUTURE_SECONDS).fill_null(True)
    faults = {
        "the op is none of add, delete, set, +, - and =": op.is_null(),
        "an edge needs a source and a target": pl.any_horizontal(ENDS.is_null()),
        f"the weight is not a number from 1e-250 to 1e100, or 0; "
        f"see {option('decimal')}": ~is_weight,
        "to set a weight, give one": (op == SET) & weight.is_null(),
        "the time is neither a Unix time nor a date in a known form; "
        f"see {option('time_format')}": ~is_time,
        "the time is over a day ahead of the clock, or centuries behind": ~is_in_range,
    }
    if raw["source"].dtype == pl.String:
        is_garbled = pl.any_horizontal(ENDS.str.contains(r"[\x00\x{fffd}]")).fill_null(False)
        faults[f"an id is not plain UTF-8 text; see {option('encoding')}"] = is_garbled
    found = table.select(x.any().alias(text) for text, x in faults.items()).row(0, named=True)
    causes = (pl.when(x).then(pl.lit(text)) for text, x in faults.items() if found[text])
    cause, weight = pl.coalesce("cause", *causes), number.fill_null(1.0)
    return table.select("line", "lines", ENDS, "op", weight=weight, time=seconds, cause=cause)


def _without_bad(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A record is a transaction, so all its rows go if one must."""
    causes = rows.select("line", "lines", "cause").drop_nulls("cause").unique("line", keep="first")
    if causes.height:
        rows = rows.filter(np.isin(rows["line"].to_numpy(), causes["line"].to_numpy(), invert=True))
    return rows.drop("cause"), causes
