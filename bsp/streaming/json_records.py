"""Records in JSON: edges, posts, and lists of them. Nothing here is collective."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import polars as pl

from bsp.streaming import posts
from bsp.streaming.rules import SIGNS, Rules

# How such a line starts, even a faulty one. `[deleted],ann` and `{3F25-04E0},bo` are rows.
START = r"""^\s*(\{\s*(["'}]|\w+\s*:|$)|\[\s*([\[\]{]|[^\]]*,|$))"""
REJECT = "bsp:reject"  # the key of an object that stands for a bad record, and holds the cause
TOO_LONG = json.dumps({REJECT: "a line of over 4 MiB"}).encode() + b"\n"
MOST_SAMPLED = 200  # objects, and keys
MOST_BRACKETS = 1000  # in a line for Polars, whose parser has no limit on nesting


class KeyForm(NamedTuple):
    """The keys of a feed's objects. `time` has those to try, in their order."""

    source: str = "source"
    target: str = "target"
    weight: str = "weight"
    time: tuple[str, ...] = posts.TIMES[:3]
    sets: tuple[str, ...] = ()  # of the sources and of the targets, if they are two


def as_line(item: Any, rules: Rules) -> bytes:
    """One record from Python: text, an edge, a post, or a list of those; or what a parser takes."""
    try:
        if rules.parser is not None:
            made = rules.parser(item) or []
            item = [made] if isinstance(made, tuple | Mapping) else list(made)
        if isinstance(item, str | bytes):
            return (item.encode() if isinstance(item, str) else item).rstrip(b"\n") + b"\n"
        is_several = isinstance(item, list) and all(
            isinstance(x, tuple | list | Mapping) for x in item
        )
        objects = [_as_object(x, rules.fields) for x in (item if is_several else [item])]
        return json.dumps(objects if is_several else objects[0], default=str).encode() + b"\n"
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        return json.dumps({REJECT: cause, "record": repr(item)}).encode() + b"\n"


def _as_object(item: Any, fields: Sequence[str]) -> dict[str, Any]:
    if isinstance(item, Mapping):
        return dict(item)
    values = list(item)
    names = ("op", *fields) if values and str(values[0]) in SIGNS and "op" not in fields else fields
    if len(values) > len(names):
        raise ValueError(f"{len(values)} values, for the fields {', '.join(names)}")
    return {name: value for name, value in zip(names, values, strict=False) if name != "_"}


def objects_of(text: str) -> list[dict[str, Any]]:
    """Numbers stay text. Raises a ValueError unless the line is an object, or a list of them."""
    try:
        value = json.loads(text, parse_int=str, parse_float=str, parse_constant=str)
    except RecursionError:
        raise ValueError from None
    objects = value if isinstance(value, list) else [value]
    if not all(isinstance(x, dict) for x in objects):
        raise ValueError
    return objects


def is_complete(line: bytes) -> bool:
    """Whether it is a record to which nothing can be added."""
    try:
        return bool(objects_of(line.decode("utf-8-sig")))
    except ValueError:
        return False


def sample_of(lines: list[bytes]) -> tuple[list[dict[str, Any]], pl.DataFrame]:
    """The good objects, and a table of their plain values."""
    objects: list[dict[str, Any]] = []
    for line in lines:
        with suppress(ValueError):
            objects += [x for x in objects_of(line.decode(errors="replace")) if REJECT not in x]
    names = dict.fromkeys(key for x in objects for key in x if isinstance(x[key], str))
    objects, names = objects[:MOST_SAMPLED], dict.fromkeys(list(names)[:MOST_SAMPLED])
    columns = {_as_text(name): [_as_text(x.get(name)) for x in objects] for name in names}
    return objects, pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


def _as_text(value: object) -> Any:
    """Text only. Where a post was cut short, it may end in half of a surrogate pair."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else None


def updates(table: pl.DataFrame, keys: KeyForm) -> list[pl.DataFrame]:
    """Of `line` and `text`. An object is an edge or a post, and a list of them is one record.

    Polars reads the flat objects. Only the others go through Python.
    """
    is_deep = pl.col("text").str.len_bytes() > MOST_BRACKETS
    is_deep &= pl.col("text").str.count_matches(r"[\[{]") > MOST_BRACKETS
    is_post = pl.col("target").is_null() & pl.col("text").is_not_null()
    try:
        deep = table.filter(is_deep)["line"]
        flat = _decoded(table.remove(is_deep) if len(deep) else table, keys)
        is_known = pl.col("target").is_not_null() | (is_post & pl.col("author").is_not_null())
        others = pl.concat([deep, flat.remove(is_known)["line"]]).implode()
        table, found = table.filter(pl.col("line").is_in(others)), [flat]
        if table.height:
            found = [flat.remove(pl.col("line").is_in(others))]
    except pl.exceptions.PolarsError:
        found = []
    if table.height:
        texts = pl.Series("text", [_flattened(text, keys) for text in table["text"]], pl.String)
        found.append(_decoded(table.with_columns(texts), KeyForm(time=("time",))))
    objects = pl.concat(found)
    return [objects.remove(is_post).drop("author", "text"), posts.edges(objects.filter(is_post))]


def _decoded(table: pl.DataFrame, keys: KeyForm) -> pl.DataFrame:
    roles = {"source": keys.source, "target": keys.target, "weight": keys.weight, "cause": REJECT}
    roles |= {name: name for name in ("op", "author", "text")}
    kind = pl.Struct(dict.fromkeys([*roles.values(), *keys.time], pl.String))
    text, is_list = pl.col("text"), table["text"].str.starts_with("[")
    single = table.filter(~is_list).select("line", text.str.json_decode(kind))
    several = table.filter(is_list).select("line", text.str.json_decode(pl.List(kind)))
    objects = pl.concat([single, several.filter(text.list.len() > 0).explode("text")])
    fields = objects["text"].struct.unnest()
    time = pl.coalesce(*(fields[key] for key in keys.time), pl.lit(None, pl.String))
    return objects.select("line", **{role: fields[key] for role, key in roles.items()}, time=time)


def _flattened(text: str, keys: KeyForm) -> str:
    """The line as a list of flat objects with the usual keys."""
    try:
        objects = objects_of(text)
    except ValueError:
        return json.dumps({REJECT: "not a JSON object, or a list of them"})
    try:
        flat = [x for record in objects for x in _flat(record, keys)]
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return json.dumps({REJECT: "neither an edge nor a post in a known form"})
    return str(_as_text(json.dumps(flat, ensure_ascii=False)))


def _flat(record: dict[str, Any], keys: KeyForm) -> Iterator[dict[str, Any]]:
    is_edge = keys.target in record or REJECT in record
    for inner in [record] if is_edge else posts.unwrapped(record):
        time = next((inner[key] for key in keys.time if inner.get(key) is not None), None)
        if is_edge or (found := posts.plain(inner)) is None:
            found = [{x: inner.get(getattr(keys, x)) for x in ("source", "target", "weight")}]
        for flat in found:
            if time is not None or len(keys.time) < 2:
                flat["time"] = time
            flat |= {"op": inner.get("op"), REJECT: inner.get(REJECT)}
            if any(isinstance(flat.get(end), dict | list) for end in ("source", "target")):
                flat = {REJECT: "an id is not plain text"}
            yield {key: str(value) for key, value in flat.items() if value is not None}
