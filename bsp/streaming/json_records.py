"""Records in JSON: edges, posts, and lists of them. Nothing here is collective."""

import json

import polars as pl

from bsp.streaming.dialects import FIELDS

OBJECT = pl.Struct(dict.fromkeys((*FIELDS, "author", "text", "bsp:reject"), pl.String))
MOST_DEPTH = 100  # of JSON


def from_json(table: pl.DataFrame) -> list[pl.DataFrame]:
    """An object is an edge or a post, and an array of them is one transaction."""
    if table.is_empty():
        return []
    is_deep = pl.col("text").str.len_bytes() > 2 * MOST_DEPTH
    is_deep &= pl.col("text").str.count_matches(r"[\[{]") > 10 * MOST_DEPTH
    try:
        if table.select(is_deep.any()).item():
            raise RecursionError
        objects, refused = _decoded(table), []
    except (pl.exceptions.PolarsError, RecursionError):
        texts = pl.Series("text", map(_repaired, table["text"]), pl.String)
        refused = [
            table.filter(texts.is_null()).select(
                "line", cause=pl.lit("not a JSON object, or a list of them")
            )
        ]
        objects = _decoded(table.with_columns(texts).drop_nulls("text"))
    objects = objects.rename({"bsp:reject": "cause"})
    is_post = pl.col("source").is_null() & (
        pl.col("author").is_not_null() | pl.col("text").is_not_null()
    )
    return [
        *refused,
        objects.remove(is_post).drop("author", "text"),
        _from_posts(objects.filter(is_post)),
    ]


def _decoded(table: pl.DataFrame) -> pl.DataFrame:
    single, several = (table.filter((pl.col("start") == "{") == x) for x in (True, False))
    parts = [
        single.select("line", pl.col("text").str.json_decode(OBJECT)),
        several.select("line", pl.col("text").str.json_decode(pl.List(OBJECT))).explode("text"),
    ]
    return pl.concat(parts).rename({"text": "object"}).unnest("object")


def _repaired(text: str) -> str | None:
    """The line with only the values that matter, as text; None if it is no record."""
    try:
        value = json.loads(text, parse_int=str, parse_float=str, parse_constant=str)
        objects = [
            {x.name: None if item.get(x.name) is None else str(item[x.name]) for x in OBJECT.fields}
            for item in (value if isinstance(value, list) else [value])
        ]
    except (ValueError, AttributeError, RecursionError):
        return None
    plain = json.dumps(objects if isinstance(value, list) else objects[0], ensure_ascii=False)
    return plain.encode(errors="replace").decode()  # half of a surrogate pair, where a post was cut


def _from_posts(posts: pl.DataFrame) -> pl.DataFrame:
    """An edge from the author to each user that is mentioned and to each hashtag, in lower case."""
    author = pl.col("author").str.strip_chars().str.strip_prefix("@").str.to_lowercase()
    is_bad = author.fill_null("").str.contains(r"^($|[{\[])") | pl.col("text").is_null()
    tags = pl.col("text").str.to_lowercase().str.extract_all(r"(?:^|[^\w@#/&])[@#]\w+")
    edges = (
        posts.remove(is_bad)
        .select("line", "op", "time", source="@" + author, target=tags)
        .explode("target")
    )
    is_bare = pl.col("target").str.slice(0, 1).is_in(["@", "#"])
    edges = edges.drop_nulls("target").with_columns(
        pl.when(is_bare).then("target").otherwise(pl.col("target").str.slice(1))
    )
    edges = edges.filter(pl.struct("line", "source", "target").is_first_distinct())
    bad = posts.filter(is_bad).select(
        "line", cause=pl.lit("a post needs an author's name and a text")
    )
    return pl.concat([edges, bad], how="diagonal")
