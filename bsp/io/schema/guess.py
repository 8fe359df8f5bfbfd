"""All that bsp guesses about a table from its first rows, where nothing is stated.

A guess is made only if one reading is plausible. Otherwise it is a question, which names the
options that answer it; the likeliest reading then stands in, so that all questions are asked at
once. Nothing here is collective.
"""

import itertools
import re
from collections.abc import Sequence
from typing import Literal

from bsp.graph.weights import LENGTH_NAMES
from bsp.io.schema import naming
from bsp.io.schema.columns import NUMBER, ColumnSample, EdgeHints, columns_of
from bsp.io.text import times
from bsp.tables.columns import split_type
from bsp.tables.spellings import MISSING
from bsp.words import option

YEAR_OR_DAY = re.compile(r"(19|20)\d\d((0[1-9]|1[0-2])[0-3]\d)?")
VERTEX_WORDS = {"name", "code", "key", "label", "type", "group", "city", "country"}
ROW_WORDS: tuple[set[str], ...] = (set(), {"id"}, {"edge", "id"}, {"index"}, {"row"}, {"no"})
FLAGS = {"0", "1", "TRUE", "FALSE", "True", "False", "true", "false"}
STARS = {halves / 2 for halves in range(1, 11)}
FEW_ROWS = 10  # which may count up by chance
WIDE = 5  # columns; edge lists of bare numbers have fewer
MOST_PAIRED = 50  # columns among which other ends are looked for
HEADER_DOUBT = "is a header or data"

Pair = tuple[ColumnSample, ColumnSample]
# Whether a first row is a header. It is unlikely to be if nothing speaks for or against that, in a
# file of a kind that seldom has one. None leaves it open.
Verdict = bool | Literal["unlikely"] | None


def is_name(field: str) -> bool:
    return bool(field) and not NUMBER.fullmatch(field) and field not in MISSING


def counts_up(values: Sequence[str]) -> bool:
    """Whether they are 0, 1, 2... or 1, 2, 3..."""
    return any(all(x == str(n) for n, x in enumerate(values, start)) for start in (0, 1))


def is_header(
    first: list[str], below: list[list[str]], is_edges: bool, hints: EdgeHints
) -> Verdict:
    columns, keys = columns_of(first, below), first[: 1 + is_edges]
    if naming.usual_ends(first) if is_edges else naming.words(first[0]) == {"id"}:
        return True
    if _labels_rows(columns) and not NUMBER.fullmatch(first[0]):
        return True
    is_numbered = not first[0] and columns[0].holds_numbers and columns[0].is_distinct
    if is_numbered and (all(map(is_name, first[1:])) or counts_up(first[1:])):
        return True
    if any(NUMBER.fullmatch(field) or field in MISSING for field in keys):
        # pandas numbers the columns that have no names.
        return None if len(first) >= WIDE - 1 and first[0] == "0" and counts_up(first) else False
    if any(split_type(field)[1] for field in first[len(keys) :]):
        return True
    seen = {value for column in columns[: len(keys)] for value in column.present} | hints.ids
    if seen.intersection(keys):
        return False
    if any(map(_is_above_values, columns)):
        return True
    values = {field for row in below for field in row}
    fresh = [field for field in first if field not in values]
    if not is_edges and _name_vertices(columns[0], fresh, hints):
        return True
    if any(map(NUMBER.fullmatch, first)):
        return False
    if is_edges and (all(map(_is_id_name, keys)) or (first[2:] and any(map(_named_for, fresh)))):
        return True
    return None if below else "unlikely"


def lists_neighbours(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the rows have many lengths, and all their fields may be ids of one kind."""
    are_numbers = {field.isdecimal() for row in rows for field in row if field}
    return len({*map(len, rows)}) > 3 and len(are_numbers) == 1


def counted_edges(first: Sequence[str], below: Sequence[Sequence[str]]) -> int | None:
    """The number of edges, if the first row may be `VERTICES EDGES` or `ROWS COLUMNS ENTRIES`."""
    ids = [field for row in below for field in row[:2]]
    if len(first) not in (2, 3) or not all(x.isdecimal() and len(x) < 19 for x in (*first, *ids)):
        return None
    *sizes, edges = map(int, first)
    return edges if edges > 3 and max(map(int, ids), default=0) <= max(sizes) else None


def _is_above_values(column: ColumnSample) -> bool:
    """Whether it has a word above numbers or dates."""
    if not is_name(column.name):
        return False
    return column.holds_numbers or (
        not re.search(r"\d", column.name) and column.value_type == "dates"
    )


def _name_vertices(ids: ColumnSample, fields: Sequence[str], hints: EdgeHints) -> bool:
    """Whether any of the fields is a usual name in a table of vertices."""
    is_above_ids = naming.is_thing(ids.name) and not hints.ids.isdisjoint(ids.values)
    are_usual = (naming.words(field) & VERTEX_WORDS or naming.is_id(field) for field in fields)
    return ids.name in hints.names or is_above_ids or any(are_usual)


def _is_id_name(field: str) -> bool:
    """Such as `user_id`, and unlike `id7`."""
    return bool(re.fullmatch(r"[A-Za-z]+\d?([_. ](id|ID)|Id)", field))


def _named_for(name: str) -> str:
    """What a column of this name holds, if that cannot be ids."""
    if name.casefold() in LENGTH_NAMES:
        return "weights"
    return "operations" if name.lower() == "op" else "times" * times.is_name(name)


def _labels_rows(columns: Sequence[ColumnSample]) -> bool:
    """Whether the first column holds the names of the others, as in a matrix."""
    labels, cells = columns[0], columns[1:]
    return (
        len(labels.values) > 1
        and labels.is_distinct
        and set(labels.values) <= {column.name for column in cells}
        and not any(column.holds_text for column in cells)
    )


def looks_like_times(column: ColumnSample) -> bool:
    if len(column.present) > 1 and all(map(YEAR_OR_DAY.fullmatch, column.present)):
        return True
    is_long = bool(column.present) and len(column.present[0]) >= 9
    return column.value_type == "dates" or (is_long and times.are_times(column.present))


def row_numbers(
    columns: Sequence[ColumnSample], is_edges: bool, hints: EdgeHints
) -> list[ColumnSample]:
    """The columns in which pandas or R numbered the rows."""
    found = [
        column
        for column in columns
        if naming.ROW_NUMBER_NAME.fullmatch(column.name)
        and (column.name.startswith(("__", "Unnamed")) or column.place == 0)
        and column.value_type in ("integers", None)
    ]
    rest = [column for column in columns if column not in found]
    if not found or len(rest) < 1 + is_edges or any(x.name.startswith("_c") for x in rest):
        return []
    names = [column.name for column in rest]
    # In a vertex table, the numbers of the rows may be the ids.
    if is_edges or naming.usual_id(names) is not None or set(names) & set(hints.names):
        return found
    return found if _matched(rest[0], hints) > _matched(found[0], hints) else []


def _matched(column: ColumnSample, hints: EdgeHints) -> float:
    """How well the column would serve as the ids."""
    if hints.ids and column.holds_numbers != any(map(NUMBER.fullmatch, hints.ids)):
        return -1
    return column.is_distinct * len(hints.ids.intersection(column.values))


def vertex_id(columns: Sequence[ColumnSample], hints: EdgeHints) -> ColumnSample:
    names = [column.name for column in columns]
    if (place := naming.usual_id(names)) is not None:
        return columns[place]
    ends = () if naming.usual_ends(hints.names) else hints.names
    named = [x for x in columns if x.name in (*ends, "__index_level_0__")]
    matching = [column for column in columns if _matched(column, hints) > 0]
    is_misplaced = len(matching) == 1 and _matched(columns[0], hints) < 0
    return (*named, *matching * is_misplaced, *columns)[0]


def has_row_labels(columns: Sequence[ColumnSample]) -> bool:
    """For a table that is a matrix."""
    is_named = any(column.name for column in columns)
    is_corner = is_named and naming.ROW_NUMBER_NAME.fullmatch(columns[0].name)
    return bool(is_corner) or bool(columns[0].holds_text) or _labels_rows(columns)


def is_matrix(columns: Sequence[ColumnSample], rows: int | None, questions: list[str]) -> bool:
    """`rows` is None for a table too long to have been seen to its end."""
    is_labelled = has_row_labels(columns)
    cells = columns[is_labelled:]
    names, width = [column.name for column in cells], len(cells)
    if width < 2 or not cells[0].values or any(column.holds_text for column in cells):
        return False
    is_listlike = width < WIDE and any(naming.is_thing(x) or _named_for(x) for x in names)
    if is_listlike or naming.usual_ends(names[:MOST_PAIRED]):
        return False
    is_square = width == rows or (rows is None and width > 100)
    diagonal = (column.values[n] for n, column in enumerate(cells[: len(cells[0].values)]))
    entries = (_number(x) for column in cells[:MOST_PAIRED] for x in column.present)
    is_binary = width > 3 and all(entry in (0, 1) for entry in entries)
    are_fractions = all(column.value_type == "fractions" for column in cells)
    is_typical = is_binary or are_fractions or not any(map(_number, diagonal))
    has_names = any(map(is_name, names))
    if _labels_rows(columns):
        is_sure = is_square and (is_typical or has_names or width >= WIDE)
        is_possible = is_square or has_names
    elif is_labelled and columns[0].value_type != "integers":
        is_possible = not columns[0].name and any(names)
        is_sure = is_possible and is_binary and width >= WIDE
    else:
        is_sure = is_square and is_typical and width > (2 if has_names else 3) and not is_labelled
        is_possible = is_square and width > 2 and (is_typical or width >= WIDE)
        is_possible |= is_binary and len(cells[0].values) > 2
    if is_possible and not is_sure:
        questions.append(
            "cannot tell whether this is a matrix or a list of edges. "
            f"Say {option('format', 'matrix')}, or {_option(cells[:2])}"
        )
    return is_sure or is_possible


def _option(pair: Sequence[ColumnSample]) -> str:
    return option("columns", [column.shown for column in pair])


def are_ratings(columns: Sequence[ColumnSample]) -> bool:
    """Whether the third column gives stars, so that the first two may be users and items."""
    if len(columns) < 3 or not columns[2].holds_numbers:
        return False
    first, second, third, *rest = columns
    if third.name:
        names = [first.name, second.name]
        are_alike = naming.usual_ends(names) or naming.twins(names) or naming.opposites(names)
        return third.name.lower() in ("rating", "stars") and not are_alike
    stars = [_number(value) for value in third.present]
    if len(stars) < FEW_ROWS or len({*stars}) < 3 or not {*stars} <= STARS:
        return False
    # Counts are mostly 1, and random weights often. Ratings seldom are, and may have halves.
    is_typical = sum(x <= 1 for x in stars) < len(stars) / 8 or third.value_type == "fractions"
    is_sure = is_typical and len(stars) >= 10 * FEW_ROWS
    return max(stars) >= 4 and (is_sure or any(map(looks_like_times, rest[:1])))


def _number(entry: str) -> float:
    return float(entry.replace(",", ".")) if NUMBER.fullmatch(entry) else 0


def ends(columns: Sequence[ColumnSample], two_sets: bool, questions: list[str]) -> Pair:
    """The usual names, else the first two columns, unless they are implausible or have rivals."""
    usual = [columns[place] for place in naming.usual_ends([x.name for x in columns]) or ()]
    if usual and (len(columns) == 2 or any(column.value_type != "dates" for column in usual)):
        return usual[0], usual[1]
    columns, firsts = columns[:MOST_PAIRED], (columns[0], columns[1])
    fit = [column for column in columns if not _unfit(column, columns)]
    names, ids = [x.name for x in fit], [x for x in fit if naming.is_id(x.name)]
    twins = [(fit[i], fit[j]) for i, j in naming.twins(names)]
    named = [(fit[i], fit[j]) for i, j in naming.opposites(names) if not looks_like_times(fit[i])]
    named += [pair for pair in twins if firsts[1] in pair or set(pair) <= set(ids)]
    named += [(ids[-2], ids[-1])] if len(ids) > 1 and not named else []
    things = [x for x in fit if naming.is_thing(x.name)]
    if len(things) == 2 and firsts[1] not in things and not named:
        named = [(things[0], things[1])]
    doubt = next(filter(None, (_unfit(column, columns) for column in firsts)), "")
    are_unlike = {column.value_type for column in firsts} == {"text", "integers"} and not two_sets
    if doubt or are_unlike:
        only = named or ([(fit[0], fit[1])] if len(fit) == 2 and any(names) else [])
        is_alone = len(only) == 1 and len(ids) < 3 and not _numbers_rows(columns)
        if is_alone and (two_sets or only[0][0].value_type == only[0][1].value_type):
            return only[0]
        doubt = doubt or "one of the first two columns holds text and the other numbers"
        pairs = list(itertools.combinations(fit, 2)) or [firsts]
        closest = max(pairs, key=lambda pair: pair[0].overlap(pair[1]))
        likeliest = (*_parents(columns), *named, *twins, closest)[0]
    elif rival := _rival(columns, named, firsts in twins):
        doubt, likeliest = "another pair is as likely as the first two", rival
    else:
        return firsts
    remedies = f"Choose with {option('columns', ['SRC', 'DST'])}, such as {_option(likeliest)}"
    if any(column.name for column in columns):
        remedies += f" (the columns are {', '.join(column.shown for column in columns)})"
    if are_unlike:
        remedies += f", or say {option('bipartite', True)} if the first two are two sets of ids"
    if are_unlike and len(columns) > 2 and all(column.holds_numbers for column in columns[1:]):
        remedies += f", or say {option('format', 'matrix')}"
    if naming.are_numbered([column.name for column in columns[1:]]):
        remedies += (
            f", or say {option('format', 'adjacency')} if a row lists a vertex and its neighbours"
        )
    questions.append(f"cannot tell which columns are the ends: {doubt}. {remedies}")
    return likeliest


def _parents(columns: Sequence[ColumnSample]) -> list[Pair]:
    """In a table of a tree, a row has an id and that of its parent."""
    named = (x for x in columns[1:] if naming.words(x.name) & naming.PARENT_WORDS)
    return [(columns[0], column) for column in named if column.overlap(columns[0])]


def _unfit(column: ColumnSample, columns: Sequence[ColumnSample]) -> str:
    """Why the column is no end."""
    held = _named_for(column.name) or "times" * (column.name.lower() in naming.TIME_WORDS)
    if held := column.value_type if column.value_type in ("dates", "fractions") else held:
        return f"column {column.shown} holds {held}"
    if column not in columns[:2] and len(column.values) >= FEW_ROWS and {*column.present} <= FLAGS:
        return f"column {column.shown} holds flags"
    if column is not columns[0] or len(columns) < 3:
        return ""
    if _numbers_rows(columns):
        return "the first column seems to number the rows"
    lengths = {*map(len, column.values)}
    is_long = lengths in ({10}, {13}) or (lengths in ({4}, {8}) and not column.name)
    is_dated = is_long and len(column.values) > 1 and looks_like_times(column)
    return "the first column seems to hold times" * (is_dated and not looks_like_times(columns[1]))


def _numbers_rows(columns: Sequence[ColumnSample]) -> bool:
    """Whether the first column is an id of the edges themselves."""
    first, second = columns[:2]
    if len(columns) > 2 and (first.name or second.name):
        return first.name.isascii() and naming.words(first.name) in ROW_WORDS
    is_counted = len(columns) > 3 and len(first.values) >= FEW_ROWS and counts_up(first.values)
    return is_counted and not second.is_distinct and columns[2].value_type == second.value_type


def _rival(columns: Sequence[ColumnSample], named: list[Pair], are_twins: bool) -> Pair | None:
    """Another pair that is as plausible as the first two, by its names or by its values."""
    first, second = columns[:2]
    if are_twins or (first, second) in named or len(columns) == 2:
        return None
    if named:
        return named[0]
    third = columns[2]
    if first.value_type == second.value_type == third.value_type == "integers":
        # Contacts are often listed as a time from the start, and two ids.
        is_in_order = list(first.values) == sorted(first.values, key=lambda x: (len(x), x))
        is_closer = second.overlap(third) > max(0.25, 4 * first.overlap(second))
        is_long = len(first.values) >= 2 * FEW_ROWS and len({*first.values}) > 2
        return (second, third) if is_in_order and is_closer and is_long else None
    if not first.value_type == second.value_type == "text" or first.overlap(second):
        return None
    # In triples, a few predicates stand between the subjects and the objects.
    predicates = len(set(second.present))
    if third.value_type == "text" and predicates < min(
        len(set(third.present)), 0.7 * len(second.values)
    ):
        return first, third
    pairs = itertools.product((first, second), (x for x in columns[2:] if x.value_type == "text"))
    return next((pair for pair in pairs if pair[0].overlap(pair[1])), None)
