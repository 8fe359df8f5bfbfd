"""Reading Gradoop's CSV folders, plain or indexed by label."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph import build
from bsp.graph.collection import GRAPHS, CollectionData
from bsp.graph.data import ORIGIN, Schema
from bsp.io.assembly.batch import Batch, Faults
from bsp.io.formats import gradoop_values as values
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import MOST_COLUMNS
from bsp.io.text import lines
from bsp.partition.runtime.comm import Comm
from bsp.tables.columns import HIDDEN, nulls, stacked, unused, without

METADATA = "metadata.csv"
CELLS = f"{HIDDEN}cells"
TABLES = {"g": "graphs", "v": "vertices", "e": "edges"}
FIELDS = {
    "g": ("id", "label", "values"),
    "v": ("id", GRAPHS, "label", "values"),
    "e": ("id", GRAPHS, "source", "target", "label", "values"),
}
# Types that share a column. Any others make one each, called KEY:TYPE.
FAMILIES = (
    {"short", "int", "long"},
    {"short", "int", "float", "double"},
    {"string", "gradoopid"},
)

Labels = dict[str, dict[str, list[str]]]  # for each label and column, the key and the type
# For each label, each value's column, key and type. A key comes once for each of its types.
Values = dict[str, list[tuple[str, str, str]]]


def is_folder(path: Path) -> bool:
    has_heads = (path / "graphs.csv").exists() or (path / "graphs").is_dir()
    return has_heads and (path / METADATA).exists()


def listing(folder: Path) -> dict[str, list[Path]]:
    """The files of each kind. Flink writes a table as a folder of parts."""
    found = {}
    for kind, name in (("metadata", "metadata"), *TABLES.items()):
        tops = [folder / f"{name}.csv", folder / name]
        every = [path for top in tops for path in (top, *sorted(top.rglob("*")))]
        found[kind] = [x for x in every if x.is_file() and not x.name.startswith((".", "_"))]
    if not found["metadata"]:
        raise InputError(f"{folder}: not a Gradoop folder, since it has no {METADATA}")
    return found


def read(comm: Comm, folder: Path, options: ReadOptions) -> CollectionData:
    """Collective."""
    found = comm.once(listing, folder)
    paths = [path for some in found.values() for path in some]
    schema, faults = lines.schema_of(paths, options), Faults()
    batches = {kind: lines.read(comm, paths, options, some) for kind, some in found.items()}
    listed = _metadata(comm.gather_items(batches["metadata"]), schema)
    tables = {kind: _table(comm, kind, batches.pop(kind), listed[kind], faults) for kind in TABLES}
    faults.settle(comm, schema, options.skip_bad_rows)
    declared = {
        kind: {label: {name: [*rest] for name, *rest in some} for label, some in labels.items()}
        for kind, labels in listed.items()
    }
    schema = replace(schema, declared=declared)
    heads = build.without_edges(comm, tables.pop("g"), schema)
    schema = schema.with_columns(tables["v"].columns, tables["e"].columns)
    return CollectionData(heads, build.from_ids(comm, schema, [tables.pop("e")], tables["v"]))


def _metadata(batches: list[Batch], schema: Schema) -> dict[str, Values]:
    def revealed(text: str) -> str:
        return pl.select(values.revealed(pl.lit(text))).item()  # type: ignore[no-any-return]

    keys: dict[str, dict[str, list[tuple[str, str]]]] = {kind: {} for kind in TABLES}
    for batch in batches:
        texts = batch.table.select(values.disguised(pl.col("line"))).to_series()
        for origin, line in zip(batch.origins().tolist(), texts, strict=True):
            kind, label, listed = [*line.strip().split(";"), "", ""][:3]
            if kind not in TABLES:
                raise InputError(f"{schema.place(origin)}: a line starts with g, v or e")
            pairs = [item.partition(":")[::2] for item in listed.split(",") if item]
            pairs = [(revealed(key), x.strip().lower()) for key, x in pairs]
            if keys[kind].setdefault(revealed(label), pairs) != pairs:
                raise InputError(f"{schema.place(origin)}: the label is described a second time")
            if bad := [x for _, x in pairs if not values.is_type(x)]:
                raise InputError(f"{schema.place(origin)}: Gradoop has no type {bad[0]!r}")
    return {kind: _with_columns(kind, labels) for kind, labels in keys.items()}


def _with_columns(kind: str, labels: dict[str, list[tuple[str, str]]]) -> Values:
    types: dict[str, set[str]] = defaultdict(set)
    for keys in labels.values():
        for key, declared in keys:
            types[key] |= {declared} - {"null"}
    if len(types) > MOST_COLUMNS:
        raise InputError(f"the {TABLES[kind]} have over {MOST_COLUMNS:,} properties")

    def column(key: str, declared: str) -> str:
        if len(types[key]) > 1 and not any(types[key] <= family for family in FAMILIES):
            return f"{key}:{declared}"
        return unused(key, [*FIELDS[kind][:-1], *(types.keys() - {key})])

    return {
        label: [(column(key, declared), key, declared) for key, declared in keys]
        for label, keys in labels.items()
    }


def _table(
    comm: Comm, kind: str, batches: list[Batch], labels: Values, faults: Faults
) -> pl.DataFrame:
    names = FIELDS[kind]
    tables = [x.with_columns(values.disguised(pl.col("line"))) for x in lines.tables(batches)]
    batches.clear()
    count = pl.col("line").str.count_matches(";", literal=True) + 1
    cause = pl.format(f"{{}} fields, where {len(names)} are expected", count)
    rows = faults.without(pl.concat(tables), count != len(names), cause)
    # `split` would reserve many times the size of the text.
    fields = pl.col("line").str.splitn(";", len(names)).struct.rename_fields(names)
    rows = rows.select(ORIGIN, fields.struct.unnest())
    for name in (name for name in names if name in ("id", *build.ENDS)):
        cause = pl.format(f"the {name} is '{{}}', not 24 hex digits", name)
        rows = faults.without(rows, ~pl.col(name).str.contains(values.HEX_ID), cause)
    if GRAPHS in names:
        rows = rows.with_columns(_members(rows[GRAPHS]))
        cause = pl.lit("the second field is not a list of graph ids, such as [id,id]")
        rows = faults.without(rows, pl.col(GRAPHS).is_null(), cause)
    rows = rows.with_columns(values.revealed(pl.col("label")))
    is_known = pl.col("label").is_in(list(labels))
    cause = pl.format(f"{METADATA} does not describe the label '{{}}'", "label")
    rows = faults.without(rows, ~is_known & (pl.col("values") != ""), cause)
    parts = rows.partition_by("label", as_dict=True)
    typed = [_typed(comm, parts.get((x,), rows.clear()), labels[x], faults) for x in labels]
    table = stacked([without(rows.filter(~is_known), "values"), *typed])
    maps = [x for columns in labels.values() for x, _, y in columns if y[:4] == "map:"]
    table = table.cast({pl.Null: pl.String})
    return table.with_columns(
        pl.col("label").replace("", None), *(_as_map(table[name]) for name in dict.fromkeys(maps))
    )


def _members(texts: pl.Series) -> pl.Series:
    """The distinct ids in each list, or null for a text that is none."""
    is_list = texts.str.contains(rf"^\[({values.HEX_DIGITS}(,{values.HEX_DIGITS})*)?\]$")
    ids = texts.set(~is_list, None).str.extract_all(values.HEX_DIGITS)
    return ids.list.unique(maintain_order=True) if (ids.list.len() > 1).any() else ids


def _as_map(entries: pl.Series) -> pl.Series:
    key, value = entries.dtype.inner.fields  # type: ignore[attr-defined]
    return entries.cast(pl.Map(key.dtype, value.dtype))


def _typed(
    comm: Comm, rows: pl.DataFrame, columns: list[tuple[str, str, str]], faults: Faults
) -> pl.DataFrame:
    """The rows of one label, with a column for each of its properties."""
    count = pl.col("values").str.count_matches("|", literal=True) + 1
    cause = pl.format(f"{{}} values, where {METADATA} has {len(columns)} for this label", count)
    rows = rows.with_columns(pl.col("values").str.splitn("|", len(columns) + 1).alias(CELLS))
    surplus = pl.col(CELLS).struct[len(columns)]
    rows = faults.without(rows, surplus.str.contains("[^|]").fill_null(False), cause)
    results: dict[str, pl.Series] = {}
    is_good = np.ones(rows.height, bool)
    for place, (name, key, kind) in enumerate(columns):
        texts = rows[CELLS].struct[place].replace("", None)
        scale = max(comm.gather(values.decimal_places(texts))) if "bigdecimal" in kind else 0
        if scale > values.MOST_DIGITS:
            raise InputError(f"{key} has a decimal of over {values.MOST_DIGITS} digits")
        table = pl.DataFrame({"text": texts, ORIGIN: rows[ORIGIN]})
        table = table.with_columns(value=values.parsed(pl.col("text"), kind, scale))
        is_bad = pl.col("value").is_null() & (pl.col("text").str.to_lowercase() != "null")
        cause = pl.concat_str(pl.lit(f"{key} is declared {kind}, but is '"), "text", pl.lit("'"))
        faults.without(table.filter(is_good), is_bad, cause)
        is_good &= ~table.select(is_bad.fill_null(False)).to_series().to_numpy()
        found = table["value"] if kind != "null" else nulls("", pl.Null(), rows.height)
        found = pl.select(pl.coalesce(found, results.get(name, found))).to_series()
        results[name] = found.alias(name)
    return pl.DataFrame([*without(rows, "values", CELLS), *results.values()]).filter(is_good)
