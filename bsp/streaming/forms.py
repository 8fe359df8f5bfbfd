"""How a feed is to be read, from its first lines. Nothing here is collective.

The separator, the header and the ends are those that `bsp.read` finds. Only what a stream has
beside them is decided here: signs before rows, and which columns are the op, weight and time.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.io import files
from bsp.io.assembly import direction
from bsp.io.formats import refused
from bsp.io.schema import guess, naming, roles, sampling
from bsp.io.schema.columns import EdgeHints
from bsp.io.schema.layout import Head, Layout
from bsp.io.text.rows import column_of
from bsp.kernels.text.tokens import Tokenizer
from bsp.partition.runtime.comm import Comm
from bsp.streaming import fields, json_records, posts
from bsp.streaming.json_records import KeyForm
from bsp.streaming.rules import OF_ROWS, Rules
from bsp.streaming.text_records import IS_JSON, RowForm, bare_sample
from bsp.tables.columns import HIDDEN
from bsp.words import option

SAMPLE_BYTES = 1 << 16
SAMPLE_OBJECTS = 200


Form = RowForm | KeyForm


class Forms:
    """A stream's later files are like its first, where they leave something open.

    `header` is that of the first, and `directed` the direction of the store, once they are hints.
    """

    def __init__(self, rules: Rules, header: Sequence[str] | None, directed: bool | None) -> None:
        self.rules, self.header, self.directed = rules, header, directed
        self.unused: set[str] = set()  # options to refuse where they do not apply, with one feed
        self._last: tuple[bytes, RowForm] | None = None  # a header's line, and its file's form

    def require_lines(self, path: Path) -> None:
        start = files.start_of(path)
        if start.startswith((b"\xff\xfe", b"\xfe\xff")) and self.rules.text.is_utf8:
            raise InputError(f"{path} is UTF-16; add {option('encoding', 'utf-16')}")
        if self.rules.parser or IS_JSON.match(start.partition(b"\n")[0] or b"-"):
            return
        if (form := files.format_of(path)) is None:
            refused.refuse(path, start)
        elif start and form.name != "jsonl":
            raise InputError(
                f"{path} is {form.noun}, but a feed has a record a line; `bsp convert` makes CSV"
            )

    def of(self, path: Path, text: bytes, before: int, is_new: bool) -> Form | None:
        """None if there is no record yet. `before` counts the lines above the text.

        A feed that is resumed is asked nothing that it was not asked when it was new.
        """
        rules = self.rules if is_new else replace(self.rules, needs_time=False, needs_weight=False)
        if rules.parser:
            return KeyForm(time=_time_keys(rules.kept.get("time_column") or "time", rules))
        if self._last and not before and text.startswith(self._last[0]):
            return self._last[1]
        lines = _sample(text)
        signs = rules.text.comment_signs.encode()
        content = (x for x in lines if x.strip()[:1] not in signs and not x.startswith(b"// "))
        if (first := next(content, None)) is None:
            return None
        if not IS_JSON.match(first):
            return self._of_rows(path, lines, before, rules, is_new)
        if first.strip() in (b"[", b"{"):
            raise InputError(f"{path}: JSON over several lines, but a feed has a record a line")
        unused = self.unused & {*OF_ROWS}
        if unused and is_new and not path.name.startswith("<iterator"):
            raise InputError(f"{path} is JSON, so {option(min(unused))} has no use")
        return self._of_objects(path, lines, rules, is_new)

    def _of_rows(
        self, path: Path, lines: list[bytes], before: int, rules: Rules, is_new: bool
    ) -> RowForm | None:
        written, (lines, has_words) = lines, bare_sample(lines, rules)
        if (layout := self._layout(path, lines, rules, is_new)) is None:
            return None
        header, has_names = layout.header, rules.kept.keys() & {"fields", "names"}
        is_part = not (header or has_names) and len(self.header or ()) == len(layout.names)
        if is_part := is_part and lines == written:  # of a file that was cut up
            named = replace(rules.text, names=self.header, header=False)
            like, own = sampling.text_layout(path, lines, named) or layout, layout
            is_part = like.stated.keys == own.stated.keys
            if is_new and not is_part:
                raise InputError(
                    f"{path} has no header, and the stream's first file has its columns in another "
                    f"order. Give it one, or name its columns with {option('names')}"
                )
            layout = like if is_part else own
        if layout.unfold or layout.is_ragged:
            raise InputError(
                f"{path} holds {layout.described or 'more than plain columns'}, but a feed has an "
                "edge a line. `bsp convert` makes such CSV"
            )
        if header and layout.separator != " ":  # a sign may be an id there
            lines = written
        sample = _table(layout, b"".join(lines[layout.data.line - 1 :]))
        candidates = () if "directed" in rules.kept else sample.columns
        if (types := direction.type_column(Comm(), [sample], candidates)) and self.directed is None:
            self.directed = not np.all(direction.by_type(sample, types, True))
        if is_new:
            self._check_statements(layout, sample["source"])
        if "fields" in rules.kept and (is_new or not naming.usual_ends(layout.header)):
            places, width = fields.as_given(layout, sample, rules), len(rules.fields)
        else:
            is_named = bool(header or has_names or is_part)
            is_named &= not (header and guess.counts_up(header))
            found = fields.of_rows(str(path), sample, layout.header, is_named, rules)
            places = {role: layout.names.index(name) for role, name in found.items()}
            width = 0
            if not is_named and len(layout.names) == 2:
                places["weight"], width = 2, 3
        places |= {} if types is None else {"type": layout.names.index(types)}
        if is_new and "time_format" in self.unused and "time" not in places:
            raise InputError(
                f"{path} has no times for {option('time_format')}; "
                f"name them with {option('time_column')}"
            )
        self.header = layout.header if self.header is None else self.header
        form = RowForm(
            layout.separator,
            layout.comments,
            places,
            max(width, len(layout.names)),
            layout.header,
            before + layout.data.line,
            has_words and not layout.header,
            _sets(layout),
            fields.decimal_of(layout, sample, places, rules, is_new),
            self.directed is not False,
        )
        if is_new and form.first_line == 2 and header and sample.height and form.separator != ";":
            self._last = written[0], form
        return form

    def _layout(self, path: Path, lines: list[bytes], rules: Rules, is_new: bool) -> Layout | None:
        options, layout_with = rules.text, partial(sampling.text_layout, path, lines)
        if "fields" in rules.kept:
            ends = [str(rules.fields.index(end) + 1) for end in ("source", "target")]
            options = replace(options, columns=ends)
        try:
            return layout_with(options, is_new and self.header is None)
        except InputError:
            if is_new and (options.header is not None or self.header is None):
                raise
            with suppress(InputError):
                layout = layout_with(replace(options, header=True))
                if layout and [*layout.header] == [*(self.header or ())]:
                    return layout
            # The columns that an earlier release took, or that this store's first file had.
            columns = options.columns if self.header or options.ends or options.names else "1,2"
            with suppress(InputError):
                return layout_with(replace(options, header=bool(options.header), columns=columns))
            raise

    def _check_statements(self, layout: Layout, ids: pl.Series) -> None:
        # Numbers of two kinds will meet, even if the first rows' do not.
        if layout.suggested and ids.str.contains(r"^\d+$").all():
            raise InputError(
                f"{layout.path}: {' and '.join(layout.suggested)} seem to be ids of different "
                f"things. Say {option('bipartite', True)} if they are two sets of ids, "
                f"or else {option('bipartite', False)}"
            )
        if (stated := layout.stated.directed) is not None and "directed" not in self.rules.kept:
            if self.directed not in (None, stated):
                raise InputError(
                    f"{layout.path} says that it is {'un' * (not stated)}directed, unlike the "
                    f"store. To add its edges all the same, say {option('directed', not stated)}"
                )
            self.directed = stated
        self.directed = self.directed is not False

    def _of_objects(self, path: Path, lines: list[bytes], rules: Rules, is_new: bool) -> KeyForm:
        objects, sample = json_records.sample_of(lines[:SAMPLE_OBJECTS])
        names, form = sample.columns, KeyForm()
        is_open = len(names) > 1 and not {"source", "target"} & {*names}
        is_posts = posts.are_among(objects)
        if rules.text.ends or naming.usual_ends(names) or (is_open and not is_posts):
            head, layout = Head(sample, 2**62), Layout(path, "csv", ())
            layout = roles.of_typed(layout, head, True, rules.text, EdgeHints())
            ends = [names[place] for place in layout.stated.keys]
            if is_new:
                self._check_statements(layout, sample[ends[0]])
            form = KeyForm(ends[0], ends[1], sets=_sets(layout))
            found = fields.of_columns(str(path), sample.drop(ends), rules)
        else:
            usual = [key for key in posts.TIMES if key in names and "time_column" not in rules.kept]
            found = fields.time_of(str(path), sample[usual[:1]] if usual else sample, rules)
            if idle := [name for name in ("weight", "bipartite") if name in rules.kept]:
                raise InputError(f"{path} has no ends of edges, so {option(idle[0])} has no use")
        times = _time_keys(found.get("time", "time"), rules)
        return form._replace(weight=found.get("weight", "weight"), time=times)


def _time_keys(first: str, rules: Rules) -> tuple[str, ...]:
    if "time_column" in rules.kept or not rules.finds_time:
        return (first,) * (rules.kept.get("time_column") is not False)
    return tuple(dict.fromkeys([first, *KeyForm().time]))


def _sets(layout: Layout) -> tuple[str, ...]:
    return layout.stated.sets if len(set(layout.stated.sets)) > 1 else ()


def of_rows_among_json(text: bytes, rules: Rules) -> RowForm:
    """Of rows in a feed of JSON, which have no header."""
    lines, has_words = bare_sample(_sample(text.lstrip() + b"\n"), rules)
    separator, comments = rules.text.chosen_separator or " ", "#%"
    with suppress(InputError):
        options = replace(rules.text, header=False, names=None, columns=["1", "2"])
        if layout := sampling.text_layout(Path(), lines, options):
            separator, comments = layout.separator, layout.comments
    places = {name: place for place, name in enumerate(rules.fields) if name != "_"}
    return RowForm(separator, comments, places, len(rules.fields), has_words=has_words)


def _sample(text: bytes) -> list[bytes]:
    stop = text.find(b"\n", SAMPLE_BYTES) + 1 or len(text)
    lines = text[:stop].removeprefix(files.BYTE_ORDER_MARK).split(b"\n")
    first = next((n for n, line in enumerate(lines) if line.strip()[:1] not in b"#%"), 0)
    return [line + b"\n" for line in lines[:-1][: first + sampling.SAMPLE_LINES]]


def _table(layout: Layout, text: bytes) -> pl.DataFrame:
    """The good rows, as text."""
    names, text = layout.names, text.decode(errors="replace").encode() + b"\n"
    splitter = Tokenizer(layout.separator, len(names), 2, layout.comments)
    splitter.split(text, len(text), False)
    columns = {
        name: column_of(splitter, text, place) if splitter.rows else pl.Series()
        for place, name in enumerate(names)
        if not name.startswith(HIDDEN)
    }
    return pl.DataFrame(columns).cast(pl.String)
