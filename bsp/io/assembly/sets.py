"""Several sets of ids in one graph. An id becomes `SET:ID`, and its set is the vertex's `label`."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from bsp.errors import InputError, unknown
from bsp.graph.data import GraphData
from bsp.io.assembly.batch import Batch, Faults, intern_ends
from bsp.io.assembly.ids import settle as settle_ids
from bsp.io.options import ReadOptions
from bsp.io.schema import naming
from bsp.io.schema.columns import ColumnSample, EdgeHints
from bsp.io.schema.layout import Description, Layout
from bsp.kernels import threads
from bsp.partition.exchange.strings import ROUND_PIECES, Interner
from bsp.partition.runtime.comm import Comm
from bsp.tables.columns import unused, updated
from bsp.words import option


def of_keys(
    path: Path,
    keys: Sequence[ColumnSample],
    stated: Description,
    options: ReadOptions,
    hints: EdgeHints,
) -> tuple[str, ...]:
    """The set of each key column of a table, if they have any."""
    if options.bipartite is False or not keys:
        return ()
    by_place = dict(zip(stated.keys or [key.place for key in keys], stated.sets, strict=False))
    own = tuple(by_place.get(key.place, "") for key in keys)
    if len(keys) == 2 and options.bipartite and own[0] == own[1]:
        names = (keys[0].name, keys[1].name)
        own = names if all(names) and names[0] != names[1] else ("source", "target")
    if len(keys) == 1 and not own[0] and len({*hints.sets}) > 1 and all(hints.sets):
        return _of_vertices(path, keys[0], options.vertex_set, hints.sets)
    return tuple(name.replace(":", "_") for name in own) if any(own) else ()


def _of_vertices(
    path: Path, ids: ColumnSample, chosen: str | None, names: Sequence[str]
) -> tuple[str, ...]:
    """The set that a vertex table's id column, or else its file, is named after."""
    if chosen is not None and chosen not in names:
        raise unknown("set of ids", chosen, names)
    for name in (chosen or ids.name, path.name.partition(".")[0]):
        alike = [x for x in names if naming.thing(x) == naming.thing(name) != ""]
        if name in names or len(alike) == 1:
            return (name if name in names else alike[0],)
    if all(value.partition(":")[0] in names for value in ids.present):
        return ()  # it has whole ids, as bsp writes them
    choices = " or ".join(option("vertex_set", name) for name in names)
    raise InputError(f"{path}: cannot tell which set of ids these vertices are in. Say {choices}")


def of_input(layouts: Sequence[Layout]) -> set[str]:
    """The names of the sets, or none if all ids are of one."""
    names = {name for layout in layouts for name in layout.stated.sets}
    return names if len(names) > 1 or any(layout.stated.label for layout in layouts) else set()


def suggested(
    ends: Sequence[ColumnSample], are_rated: bool, questions: list[str]
) -> tuple[str, ...]:
    """The names of the ends, if they may be two sets. Asks if the first rows already overlap."""
    names = (ends[0].name, ends[1].name)
    if not (are_rated or naming.are_two_things(*names)):
        return ()
    if ends[0].overlap(ends[1]):
        questions.append(_question(names))
    return names


def _question(names: Sequence[str]) -> str:
    if not all(names):
        return (
            "the third column seems to hold ratings, so the first two may be users and items. "
            f"Say {option('bipartite', True)} if they are two sets of ids, "
            f"or {option('bipartite', False)} if one"
        )
    return (
        f"{names[0]} and {names[1]} seem to be ids of different things, and some values are in "
        f"both. Say {option('bipartite', True)} if they are two sets of ids, or "
        f"{option('columns', list(names))} if one"
    )


def require_apart(graph: GraphData, layout: Layout) -> None:
    """Collective. Ask, if a value is at both the ends whose names suggest two sets."""
    if graph.comm.total(bool(((graph.out_degrees() > 0) & (graph.in_degrees() > 0)).any())):
        raise InputError(f"{layout.path}: {_question(layout.suggested)}")


def prefix_ids(comm: Comm, keys: Sequence[tuple[Batch, dict[str, str]]], faults: Faults) -> bool:
    """Collective. Given each batch's key columns and their sets, turn the ids into `SET:ID`.

    Each set has its own type, as each table of `integrate` has. Returns whether any holds text.
    """
    parts = threads.each(lambda pair: {x: _alone(pair[0], x) for x in pair[1]}, keys)
    has_text = False
    for name in sorted({*comm.gather_items({x for _, own in keys for x in own.values()})}):
        ids = [y[x] for (_, own), y in zip(keys, parts, strict=True) for x in y if own[x] == name]
        has_text |= settle_ids(comm, [], ids, faults) == pl.String

    def put_prefixed(n: int) -> None:
        (batch, own), height = keys[n], keys[n][0].table.height
        for column, part in parts[n].items():
            ids = prefixed(part.table["id"], own[column]).alias(column)
            if len(ids) < height:
                ids = ids.clear(height).scatter(part.table["row"], ids)
            batch.table = batch.table.with_columns(ids)
        for column in (x for x in own if batch.table[x].has_nulls()):
            batch.keep(batch.table[column].is_not_null().to_numpy())
        batch.interner, batch.text_ends = None, {x: batch.table[x] for x in own if x != "id"}

    interner = Interner(sum(batch.table.height for batch, _ in keys))
    for first in range(0, len(keys), ROUND_PIECES):  # so that few are held as text at once
        threads.each(put_prefixed, some := range(len(keys))[first : first + ROUND_PIECES])
        intern_ends(interner, [keys[n][0] for n in some])
    return has_text


def _alone(batch: Batch, column: str) -> Batch:
    """One key column as `id`, beside the number of its row."""
    table = batch.column(column).alias("id").to_frame().with_row_index("row")
    declared = {"id": batch.declared[column]} if column in batch.declared else {}
    return replace(batch, table=table, declared=declared, interner=None)


def prefixed(ids: pl.Series, name: str) -> pl.Series:
    return (f"{name}:" + ids.cast(pl.String)).alias(ids.name) if name else ids.cast(pl.String)


def labelled(graph: GraphData, names: Collection[str], has_labels: bool) -> GraphData:
    """Collective. With each vertex's set as its `label`. If it `has_labels`, those stay."""
    found = graph.vertex_column("id").cast(pl.String).str.extract("^([^:]*):").alias("label")
    labels = found.to_frame().select(pl.when(pl.first().is_in(list(names))).then(pl.first()))
    properties, label = graph.vertex_properties, labels.to_series()
    if "label" in properties.schema and has_labels:
        label = properties["label"].cast(pl.String).fill_null(label)
    elif "label" in properties.schema:
        properties = properties.rename({"label": unused("label", properties.columns)})
    return graph.with_properties(updated(properties, [label]))
