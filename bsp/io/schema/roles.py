"""What each column of a table is: by the options, else by what the file states, else by a guess.

Nothing here is collective.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from bsp.errors import InputError
from bsp.graph import weights
from bsp.io.assembly import sets
from bsp.io.formats import ldbc, matrix, neo4j
from bsp.io.options import ReadOptions
from bsp.io.schema import guess, naming
from bsp.io.schema.columns import ColumnSample, EdgeHints
from bsp.io.schema.layout import HEAD_ROWS, MOST_COLUMNS, PASSED_OVER, Description, Head, Layout
from bsp.tables.columns import find, listed, split_type, unused
from bsp.words import option

MOST_CELLS = 200_000  # of a typed table that are looked at


class Start(NamedTuple):
    """What a table's first rows show."""

    place: str  # for messages
    header: Sequence[str]  # as written; empty if there is none
    columns: Sequence[ColumnSample]  # yet without names
    rows: int | None  # of the whole table, if that is known
    questions: list[str]  # those that are open so far
    further: Sequence[str] = ()  # questions that would come up in reading, to be asked with others


def of_typed(
    layout: Layout, head: Head, is_edges: bool, options: ReadOptions, hints: EdgeHints
) -> Layout:
    table = head.table.head(max(MOST_CELLS // max(head.table.width, 1), 2))
    columns = [ColumnSample(n, "", _texts(x), _is_numeric(x)) for n, x in enumerate(table)]
    header = table.columns if head.is_named else ()
    layout = replace(layout, size=head.rows, dtypes=tuple(table.dtypes), detail=head.detail)
    layout = replace(layout, stated=head.stated.over(layout.stated))
    start = Start(str(layout.path), header, columns, head.rows, [])
    return assigned(layout, start, is_edges, options, hints)


def hints_of(layout: Layout, table: pl.DataFrame) -> EdgeHints:
    """What a typed table of edges, named by its layout, tells about its vertices."""
    ends = [table[end].head(HEAD_ROWS) for end in ("source", "target") if end in table.schema]
    ids = frozenset(text for end in ends for text in _texts(end))
    return EdgeHints(ids, tuple(layout.described.split(" -> ")), layout.stated.sets)


def _is_numeric(column: pl.Series) -> bool | None:
    dtype = column.dtype
    return None if dtype == pl.Null else dtype.is_numeric() or dtype == pl.Boolean


def _texts(column: pl.Series) -> list[str]:
    if column.dtype == pl.Boolean:
        column = column.cast(pl.Int8)
    return ["" if value is None else str(value) for value in column.to_list()]


def assigned(
    layout: Layout, start: Start, is_edges: bool, options: ReadOptions, hints: EdgeHints
) -> Layout:
    """The layout with its columns named. Raises all open questions as one error."""
    header = _header(start, is_edges, layout.is_text, options)
    stated, questions = layout.stated, start.questions
    marked = neo4j.stated(header).over(ldbc.stated(header))
    if len(marked.keys) == 1 + is_edges and not options.is_plain:
        stated = marked.over(stated)
    typed = [
        _name_and_type(field, layout, bool(marked.keys) and not options.is_plain)
        for field in header or [""] * len(start.columns)
    ]
    columns = [replace(x, name=name) for x, (name, _) in zip(start.columns, typed, strict=True)]

    is_open = not (stated.keys or options.ends or options.names or options.format == "edgelist")
    is_matrix = is_edges and options.format == "matrix"
    if is_matrix or (is_edges and is_open and guess.is_matrix(columns, start.rows, questions)):
        _ask(start)
        return matrix.layout_of(layout, columns, start.rows, options)

    passed = [columns[place] for place in stated.passed_over]
    if header and not options.is_plain:
        passed += guess.row_numbers(columns, is_edges, hints)
    usable = [column for column in columns if column not in passed]
    # pandas calls unnamed columns 0, 1, 2, and other files start with the sizes of the graph.
    is_named = bool(header) and not (is_edges and all(x.name.isdecimal() for x in usable))
    if not is_named:
        columns = [replace(column, name="") for column in columns]
        usable = [columns[column.place] for column in usable]
    keys: Sequence[ColumnSample]  # the two ends, or the id
    if options.is_plain:
        keys = []
    elif chosen := options.ends if is_edges else listed(options.id):
        keys = _chosen(chosen, start, columns)
    elif len(stated.keys) == 1 + is_edges and not naming.usual_ends(options.column_names):
        keys = [columns[place] for place in stated.keys]
    elif is_edges:
        keys = guess.ends(usable, bool(options.bipartite), questions)
    else:
        keys = [guess.vertex_id(usable, hints)]
    may_be_rated = is_edges and not (stated.keys or options.ends) and options.bipartite is not False
    are_rated = may_be_rated and list(keys) == usable[:2] and guess.are_ratings(usable)
    names = _names(columns, usable, keys, stated, is_named or not is_edges, are_rated)

    own_sets = sets.of_keys(layout.path, keys, stated, options, hints)
    is_open = not (own_sets or stated.keys or options.ends) and options.bipartite is None
    suggested = sets.suggested(keys, are_rated, questions) if is_edges and is_open else ()
    if questions and is_edges and options.weight is True:
        questions += _about_lengths({names[x.place]: x for x in usable if x not in keys})
    _ask(start)
    return replace(
        layout,
        names=names,
        described=" -> ".join(key.name or f"column {key.place + 1}" for key in keys),
        declared={name: kind for name, (_, kind) in zip(names, typed, strict=True) if kind},
        stated=replace(stated, keys=tuple(key.place for key in keys), sets=own_sets),
        suggested=suggested,
    )


def _header(start: Start, is_edges: bool, is_text: bool, options: ReadOptions) -> Sequence[str]:
    header, width = options.column_names or start.header, len(start.columns)
    if width > MOST_COLUMNS:
        raise InputError(f"{start.place}: over {MOST_COLUMNS:,} columns")
    if header and len(header) != width:
        raise InputError(
            f"{start.place}: {option('names')} has {len(header)} names for {width} columns"
        )
    if is_edges and width < 2:
        hint = ". If it is a title, put # before it; for an unusual separator, use "
        hint += option("separator")
        cause = "one field, where an edge needs a source and a target"
        raise InputError(f"{start.place}: {cause}{hint * is_text}")
    return header


def _about_lengths(properties: dict[str, ColumnSample]) -> list[str]:
    """The question that the graph would raise once it was read, if any."""
    try:
        weights.length_among(list(properties), lambda name: properties[name].holds_numbers)
    except InputError as question:
        return [str(question)]
    return []


def _ask(start: Start) -> None:
    questions = start.questions and [*start.questions, *start.further]
    if len(questions) > 1:
        listing = "".join(f"\n  {n}. {text}" for n, text in enumerate(questions, 1))
        raise InputError(f"{start.place}: {len(questions)} things are left open:{listing}")
    if questions:
        raise InputError(f"{start.place}: {questions[0]}")


def _name_and_type(field: str, layout: Layout, is_marked: bool) -> tuple[str, str | None]:
    """`is_marked` if the header is Neo4j's."""
    if naming.TAG.search(field) or not (layout.is_text or is_marked):
        return field.removeprefix("~"), None
    name, kind = split_type(neo4j.plain(field) if is_marked else field)
    return name, kind if layout.is_text else None


def _chosen(
    chosen: Sequence[str | int], start: Start, columns: list[ColumnSample]
) -> list[ColumnSample]:
    names = [column.name or f"column_{column.place + 1}" for column in columns]
    try:
        keys = [columns[_place(x, start.header, names)] for x in chosen]
    except InputError as error:
        raise InputError(f"{start.place}: {error}") from None
    if len(set(keys)) < len(keys):
        raise InputError(f"{start.place}: {option('columns')} names {names[keys[0].place]!r} twice")
    return keys


def _place(chosen: str | int, header: Sequence[str], names: list[str]) -> int:
    """Two columns may have one name, and are then told apart by their places."""
    if str(chosen).strip().isdecimal() and chosen not in names and 0 < int(chosen) <= len(names):
        return int(chosen) - 1
    return header.index(chosen) if chosen in header else names.index(find(chosen, names))


def _names(
    columns: Sequence[ColumnSample],
    usable: Sequence[ColumnSample],
    keys: Sequence[ColumnSample],
    stated: Description,
    is_named: bool,
    are_rated: bool,
) -> tuple[str, ...]:
    """The key columns get their standard names, and the others differ from all."""
    given = dict(zip(keys, ("source", "target") if len(keys) == 2 else ("id",), strict=False))
    if stated.weight is not None and stated.weight < len(columns):
        weight = columns[stated.weight]
        given = ({} if weight.name else {weight: "weight"}) | given
    if not is_named and len(usable) > 2:
        third = usable[2]
        name = "time" if guess.looks_like_times(third) else "rating" if are_rated else "weight"
        given = {third: name} | given
    taken = set(given.values())
    for column in (column for column in usable if column not in given):
        given[column] = unused(column.name or f"column_{column.place + 1}", taken)
        taken.add(given[column])
    return tuple(given.get(column, f"{PASSED_OVER}{column.place}") for column in columns)
