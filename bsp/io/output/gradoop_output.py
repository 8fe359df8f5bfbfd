"""Writing Gradoop's CSV folders. Every function is collective."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph import frames
from bsp.graph.collection import GRAPHS, CollectionData, memberships
from bsp.io.formats import gradoop_values as values
from bsp.io.formats.gradoop import FIELDS, METADATA, TABLES, Labels
from bsp.io.output.write import write_lines
from bsp.kernels.types import Keys
from bsp.partition.runtime.comm import Comm
from bsp.storage import atomic
from bsp.tables.columns import HIDDEN, unused
from bsp.tables.evaluate import passing
from bsp.tables.frame import Field, Frame
from bsp.tables.grouping import Groups

FILES = (METADATA, *(f"{name}.csv" for name in TABLES.values()))
DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)
MOST_LABELS = 10_000


def check(comm: Comm, folder: Path) -> None:
    atomic.check_folder(comm, folder, lambda entry: entry.name in FILES)


def write(data: CollectionData, folder: Path) -> None:
    pool, heads, comm = data.elements, data.heads, data.heads.comm
    check(comm, folder)
    if not pool.schema.directed:
        comm.warn("Gradoop's graphs are directed, so each edge is written one way")
    tables = {"g": data.head_frame(), "v": frames.vertices(pool), "e": frames.edges(pool)}
    keeps = {kind: _has_gradoop_ids(frame, kind == "e") for kind, frame in tables.items()}

    def ids(frame: Frame, name: str, kind: str) -> pl.Series:
        if keeps[kind]:
            return frame.column(name)
        return _hex(
            frame.positions() if kind == "e" else frame.fields[name].read(as_keys=True), kind
        )

    with atomic.staging(comm, folder) as stage:
        with comm.together():
            (stage / "folder").mkdir(exist_ok=True)
        metadata = []
        for kind, frame in tables.items():
            fields = {"id": ids(frame, "id", kind)}
            if kind == "e":
                fields |= {end: ids(frame, end, "v") for end in ("source", "target")}
            if kind != "g":
                rows, members = memberships(frame.column(GRAPHS))
                members = members if keeps["g"] else _hex(heads.ids.to_keys(members)[0], "g")
                fields[GRAPHS] = (
                    "[" + Groups(rows, frame.height).lists(members).list.join(",") + "]"
                )
            shown = {x: frame.fields[x] for x in frame.names if x not in fields}
            if "id" in frame.fields and not keeps[kind]:
                shown[unused("original_id", shown)] = frame.fields["id"]
            declared = (heads if kind == "g" else pool).schema.declared.get(kind, {})
            texts, labels = _described(replace(frame, fields=shown), declared)
            line = pl.DataFrame(fields | texts).select(pl.concat_str(FIELDS[kind], separator=";"))
            lines = replace(frame, fields={"line": Field.of(line.to_series())}).sorted()
            write_lines(comm, stage / "folder" / f"{TABLES[kind]}.csv", [lines["line"]])
            metadata += [f"{kind};{label};{keys}" for label, keys in labels]
        own = pl.Series(metadata * (comm.rank == 0), dtype=pl.String)
        write_lines(comm, stage / "folder" / METADATA, [own])
        atomic.commit(comm, {stage / "folder": folder})


def _has_gradoop_ids(frame: Frame, may_repeat: bool) -> bool:
    if "id" not in frame.fields or frame.fields["id"].dtype != pl.String:
        return False
    is_fit = pl.col("id").str.contains(values.HEX_ID)
    is_fit &= pl.len().over("id") == 1 if may_repeat else True
    return not frame.comm.total(not passing(frame, is_fit).all())


def _hex(numbers: Keys | pl.Series, kind: str) -> pl.Series:
    """Ids that differ between the three kinds."""
    octets = np.zeros((len(numbers), 12), np.uint8)
    octets[:, 3] = list(TABLES).index(kind)
    octets[:, 4:] = np.asarray(numbers).astype(">i8").view(np.uint8).reshape(-1, 8)
    digits = DIGITS[np.stack([octets >> 4, octets & 15], -1)].reshape(-1, 24)
    return pl.Series(digits.view("S24").ravel(), dtype=pl.Binary).cast(pl.String)


def _escaped(text: str) -> str:
    return pl.select(values.escaped(pl.lit(text))).item()  # type: ignore[no-any-return]


def _described(
    frame: Frame, declared: Labels
) -> tuple[dict[str, pl.Series], list[tuple[str, str]]]:
    """The fields `label` and `values` of each row; and each label, with its keys and types."""
    comm, label = frame.comm, f"{HIDDEN}label"
    labels = (
        frame.column("label")
        if "label" in frame.fields
        else pl.Series(dtype=pl.String).clear(frame.height)
    )
    table = pl.DataFrame(
        [
            labels.cast(pl.String).fill_null("").alias(label),
            pl.int_range(frame.height, eager=True).alias(f"{HIDDEN}row"),
            *(frame.column(name) for name in frame.names if name != "label"),
        ]
    )
    every = pl.concat(comm.gather(table[label].unique().head(MOST_LABELS + 1))).unique().sort()
    if len(every) > MOST_LABELS:
        raise InputError(
            f"Gradoop's files take up to {MOST_LABELS:,} labels; rename the column `label`"
        )
    parts, texts, described = table.partition_by(label, as_dict=True), [], []
    for name in every:
        rows = parts.get((name,), table.clear())
        counts, cells = comm.totals([x.count() for x in rows[:, 2:]]), []
        keys: list[tuple[str, str]] = []
        for column in (x for x, count in zip(rows[:, 2:], counts, strict=True) if count):
            key, kind, text = _cells(comm, column, declared.get(name, {}).get(column.name))
            # Columns such as `age:int` and `age:string` were one key, and become one again.
            is_split = column.name == f"{key}:{kind}" and key not in rows.schema
            keys.append((key if is_split else unused(key, dict(keys)), kind))
            cells.append(text.fill_null(""))
        joined = pl.concat_str(cells, separator="|") if cells else pl.lit("")
        texts.append(rows.select(row=pl.nth(1), values=joined))
        described.append((_escaped(name), ",".join(f"{_escaped(x)}:{y}" for x, y in keys)))
    empty = pl.DataFrame(schema={"row": pl.Int64, "values": pl.String})
    fields = {
        "label": table.select(values.escaped(pl.col(label))).to_series(),
        "values": pl.concat([empty, *texts]).sort("row")["values"],
    }
    return fields, described


def _cells(comm: Comm, column: pl.Series, declared: list[str] | None) -> tuple[str, str, pl.Series]:
    """A column's key, type and texts. What was declared holds while the values still fit it."""
    key, kind = declared or (column.name, None)
    if (natural := values.type_of(column.dtype)) is None:
        raise InputError(f"Gradoop has no type for {column.name!r}, which holds {column.dtype}")
    table = (column.arr.to_list() if column.dtype == pl.Array else column).to_frame("x")
    if column.dtype == pl.List and comm.total(
        bool(column.list.eval(pl.element().is_null()).list.any().any())
    ):
        raise InputError(f"a list in {column.name!r} holds a null, which Gradoop's lists cannot")
    if getattr(column.dtype, "time_zone", None):
        raise InputError(f"{column.name!r} has a time zone, which Gradoop's times lack; remove it")
    if kind and kind != natural and kind.count(":") == natural.count(":"):
        try:
            text = values.formatted(pl.col("x"), kind)
            back = table.select(values.parsed(values.disguised(text), kind)).to_series()
            differs = not back.cast(column.dtype).equals(table["x"])
        except pl.exceptions.PolarsError:
            differs = True
        kind = None if comm.total(differs) else kind
    kind = kind if kind and kind.count(":") == natural.count(":") else natural
    return key, kind, table.select(values.formatted(pl.col("x"), kind)).to_series()
