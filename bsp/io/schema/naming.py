"""What the usual names of columns say. No value is looked at here."""

import itertools
import re
from collections.abc import Iterator, Sequence

END_WORDS = (
    ({"source", "src"}, {"target", "dst", "dest", "destination", "tgt", "trg"}),
    ({"from"}, {"to"}),
    ({"start"}, {"end"}),
    ({"origin", "orig"}, {"dest", "destination"}),
    ({"follower"}, {"followed", "followee", "following"}),
    ({"subject"}, {"object"}),
    ({"sender", "send"}, {"receiver", "recipient", "receive"}),
    ({"caller"}, {"callee"}),
    ({"payer"}, {"payee"}),
    ({"citing"}, {"cited"}),
    ({"ego"}, {"alter"}),
)
# Words that leave an end an end. `valid_from` and `from_date` are something else.
FILLERS = {"id", "node", "nodeid", "vertex", "edge", "e", "v", "key"}
TIME_WORDS = {"valid", "time", "date", "year", "month", "day", "step", "ts", "at"}
ID_WORDS = {"id", "node", "vertex", "nodeid", "vid"}
# What tells two columns of one kind apart, as in `gene_a` and `gene_b`. The earlier is the source.
TWIN_WORDS = (
    *({"0", "1"}, {"1", "2"}, {"a", "b"}, {"i", "j"}, {"u", "v"}, {"left", "right"}),
    *({"head", "tail"}, {"parent", "child"}, {"winner", "loser"}, {"one", "two"}),
)
# Names that stand for a kind of thing, even without `id`.
THINGS = {
    *("user", "person", "customer", "member", "author", "actor", "student", "account", "gene"),
    *("item", "product", "movie", "film", "book", "song", "track", "artist", "paper", "article"),
    *("page", "post", "tag", "group", "event", "course", "company", "order", "drug", "disease"),
}
PARENT_WORDS = {"parent", "manager", "supervisor", "boss", "reports"}
# The friend of a user is a user, and the manager of an employee an employee.
PEOPLE = {"user", "person", "employee", "emp", "staff"}
PEERS = {"friend", "follower", "followee", "followed", "following", "manager", "supervisor"}
TAG = re.compile(r".:(id|label|type)$")  # as in `osm:id`, which declares no type
ROW_NUMBER_NAME = re.compile(r"|Unnamed: 0(\.\d+)?|__index_level_0__|\.\.\.1|_c0")


def words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)}


def usual_ends(names: Sequence[str]) -> tuple[int, int] | None:
    """The places of columns named like source and target."""
    plain = (pair for pair, is_plain in _opposites(names) if is_plain)
    return next(plain, None) or next(iter(opposites(names[:2])), None)


def _opposites(names: Sequence[str]) -> Iterator[tuple[tuple[int, int], bool]]:
    """The places of pairs such as `from_city` and `to_city`, and whether they say no more."""
    split = [words(name) for name in names]
    for pair in END_WORDS:
        sources, targets = (
            [(place, w - known) for place, w in enumerate(split) if w & known] for known in pair
        )
        for (source, rest), (target, other_rest) in itertools.product(sources, targets):
            if source != target and rest == other_rest:
                # Bare `start` and `end` are as often times as they are vertices.
                yield (source, target), rest <= FILLERS and (bool(rest) or "start" not in pair[0])


def opposites(names: Sequence[str]) -> list[tuple[int, int]]:
    """The pairs that may be ends by their names, unless those speak of times."""
    return [pair for pair, _ in _opposites(names) if not words(names[pair[0]]) & TIME_WORDS]


def usual_id(names: Sequence[str]) -> int | None:
    split = [words(name) for name in names]
    exact = [place for place, w in enumerate(split) if w == {"id"}]
    return next(iter(exact or [p for p, w in enumerate(split) if w and w <= ID_WORDS]), None)


def twins(names: Sequence[str]) -> list[tuple[int, int]]:
    """The pairs of places whose names differ only as `node1` and `node2` do."""
    pairs = itertools.combinations(enumerate(map(words, names)), 2)
    return [(i, j) for (i, one), (j, other) in pairs if one ^ other in TWIN_WORDS]


def are_numbered(names: Sequence[str]) -> bool:
    """Such as `friend1`, `friend2` and `friend3`."""
    stem = names[0].strip().removesuffix("1") if names else ""
    count_up = all(name.strip() == f"{stem}{n}" for n, name in enumerate(names, 1))
    return len(names) > 2 and count_up and bool(words(stem)) and not stem[-1].isdigit()


def is_id(name: str) -> bool:
    lower = name.lower()
    return bool(words(name) & ID_WORDS) or (lower[-2:] == "id" and lower[:-2] in THINGS)


def is_thing(name: str) -> bool:
    return is_id(name) or name.lower() in THINGS


def thing(name: str) -> str:
    """What a column or a file is about: `movie` for `movieId`, `MOVIEID` and `movies`."""
    kept = (word for word in words(name) - ID_WORDS if not word.isdecimal())
    return " ".join(sorted(re.sub(r"(?<=...)(id|s)$", "", word) for word in kept))


def are_two_things(source: str, target: str) -> bool:
    """Whether the names suggest two sets of ids."""
    if usual_ends([source, target]) or twins([source, target]):
        return False
    one, other = (set(thing(name).split()) for name in (source, target))
    if (one | other) - PEOPLE <= PEERS and (one | other) & PEERS:
        return False
    # A `parent_post_id` is a `post_id`.
    return is_thing(source) and is_thing(target) and not (one <= other or other <= one)
