"""Which of a feed's columns are the op, the weight and the time. Nothing here is collective.

Each function takes a sample of the first records, as text. What is in doubt is asked only if the
results depend on it.
"""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from bsp.errors import InputError
from bsp.graph import weights
from bsp.graph.build import ENDS
from bsp.io.schema import naming, numerals
from bsp.io.schema.layout import Layout
from bsp.io.text import times
from bsp.streaming.rules import Rules
from bsp.streaming.text_records import doubtful_point
from bsp.tables import columns
from bsp.words import option

NUMBER = r"^[-+]?[\d.,]*\d[.,]?([eE][-+]?\d+)?$"
SERIAL_DAYS = 36_526, 51_136  # a spreadsheet's, from 2000 to 2040

Roles = dict[str, str]  # the name of the column for each


def of_rows(
    label: str, sample: pl.DataFrame, header: Sequence[str], is_named: bool, rules: Rules
) -> Roles:
    """The sample's ends are called `source` and `target`."""
    ends, others = {end: end for end in ENDS}, sample.drop(ENDS)
    third = others.columns[0] if others.width else ""
    has_number = bool(third) and _is_numeric(others[third])
    if is_named or rules.kept.keys() & {"weight", "time_column"}:
        found = of_columns(label, others, rules, sample.columns)
        # Under names that say nothing, the fields are the usual three.
        is_mute = others.width == 1 and not found and not naming.usual_ends(header)
        is_open = is_mute and header and "weight" not in rules.kept
        if is_open and has_number and not times.are_times(others[third]):
            found["weight"] = third
        return ends | found
    is_time = rules.finds_time and third == "time" and times.are_times(others[third])
    if is_time:
        is_in_doubt = rules.needs_weight and not rules.needs_time
    else:
        is_in_doubt = rules.needs_time and others.width == 1
    if has_number and is_in_doubt:
        raise InputError(
            f"{label}: is the third field a weight or a time? Say "
            f"{option('fields', ['source', 'target', 'time'])} or "
            f"{option('fields', ['source', 'target', 'weight'])}"
        )
    if has_number and not is_time:
        return ends | {"weight": third} | time_of(label, others.drop(third), rules)
    return ends | time_of(label, others, rules)


def of_columns(label: str, sample: pl.DataFrame, rules: Rules, every: Sequence[str] = ()) -> Roles:
    """Of named columns that are not the ends. An option counts positions in `every` column."""
    found = dict([("op", name) for name in sample.columns if name.lower() == "op"][:1])
    weight = rules.kept.get("weight")
    if isinstance(weight, str):
        found["weight"] = _chosen(label, weight, every or sample.columns)
    found |= time_of(label, columns.without(sample, *found.values()), rules, every)
    names = [name for name in sample.columns if name not in found.values()]
    if "weight" not in found:
        try:
            length = weights.length_among(names, lambda name: _is_numeric(sample[name]))
            found |= {"weight": length} if length else {}
        except InputError as question:
            if rules.needs_weight:
                raise InputError(f"{label}: {question}") from None
    return found


def time_of(label: str, sample: pl.DataFrame, rules: Rules, every: Sequence[str] = ()) -> Roles:
    if (chosen := rules.kept.get("time_column")) is False:
        return {}
    if chosen is not None:
        name = _chosen(label, chosen, every or sample.columns)
        require_times(label, sample[name], rules)
        return {"time": name}
    plain = [x for x in sample if x.name.lower() == "time" and _are_read(x, rules)]
    named = plain or [x for x in sample if times.is_name(x.name) and rules.finds_time]
    if not rules.needs_time and "time_format" not in rules.kept:
        return next(({"time": x.name} for x in named if _are_read(x, rules)), {})
    if len(named) == 1:
        require_times(label, named[0], rules)
        return {"time": named[0].name}
    if doubtful := named or [x for x in sample if times.are_times(x)]:
        options = " or ".join(option("time_column", x.name) for x in doubtful)
        raise InputError(
            f"{label}: cannot tell which is the time of a record. Say {options}, or "
            f"{option('time_column', False)} for when it comes"
        )
    return {}


def as_given(layout: Layout, sample: pl.DataFrame, rules: Rules) -> dict[str, int]:
    """The places that `--fields` names, and any that a header names beyond them."""
    places = {name: place for place, name in enumerate(rules.fields) if name != "_"}
    if naming.usual_ends(layout.header) not in (None, (places["source"], places["target"])):
        raise InputError(
            f"{layout.path}: its header has the ends elsewhere than {option('fields')} says"
        )
    if layout.header and len(layout.names) > len(rules.fields):
        beyond = sample.select(x for x in sample if layout.names.index(x.name) >= len(rules.fields))
        has_time = "time" in places or not rules.needs_time
        lenient = replace(rules, needs_time=not has_time, needs_weight=False)
        found = of_columns(str(layout.path), beyond, lenient)
        places = {role: layout.names.index(name) for role, name in found.items()} | places
    if (place := places.get("time", len(layout.names))) < len(layout.names):
        require_times(str(layout.path), sample[layout.names[place]], rules)
    return places


def decimal_of(
    layout: Layout, sample: pl.DataFrame, places: dict[str, int], rules: Rules, is_new: bool
) -> str:
    if rules.text.decimal or layout.separator != ";":
        return rules.text.decimal or ""
    if places.get("weight", len(layout.names)) >= len(layout.names):
        return numerals.EITHER
    values = sample[layout.names[places["weight"]]].drop_nulls()
    is_doubtful = values.str.contains(numerals.grouped("."))
    sure = values.filter(~is_doubtful).str
    if sure.contains(r"\.").any() and not sure.contains(",").any():
        return "."
    if is_new and is_doubtful.any():
        raise InputError(f"{layout.path}: in {values.filter(is_doubtful)[0]}, {doubtful_point()}")
    return numerals.EITHER


def require_times(label: str, column: pl.Series, rules: Rules) -> None:
    if not _are_read(column, rules):
        raise InputError(
            f"{label}: cannot tell what time {column.drop_nulls()[0]!r} is, in {column.name!r}. "
            f"Give its form with {option('time_format')}, such as '%d/%m/%Y %H:%M', %Y%m%d, "
            "%s for Unix seconds, or spreadsheet for serial numbers of days"
        )


def _are_read(column: pl.Series, rules: Rules) -> bool:
    """Whether most are times. As Unix seconds, 20240501 or a serial number would be of 1970."""
    form, column = rules.kept.get("time_format"), column.drop_nulls()
    seconds = times.seconds(column, form)
    is_day = column.str.contains(r"^(19|20)\d\d(0[1-9]|1[012])[0-3]\d(\d{6})?$").all()
    is_small = "date" in column.name.lower() and (seconds.abs() < times.LEAST_UNIX_TIME).all()
    is_serial = seconds.is_between(*SERIAL_DAYS).fill_null(False).all()
    if len(column) and form is None and (is_day or is_small or is_serial):
        return False
    return 2 * seconds.count() >= len(column)


def _is_numeric(column: pl.Series) -> bool:
    return 2 * column.str.contains(NUMBER).sum() >= column.count()


def _chosen(label: str, column: str, names: Sequence[str]) -> str:
    try:
        if (name := columns.find(column, names)) in ENDS:
            raise InputError(f"{column!r} is an end of the edges")
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
    return name
