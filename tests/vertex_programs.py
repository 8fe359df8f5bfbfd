"""Random small `Vertex` programs, many to one class, since compiling is what costs.

Each runs on its own copy of a small graph, in every second superstep. Between those, a phase
passes the mail on in another type, and requests the neighbours' values. Whole numbers stay small
and floats meet only operations that round exactly, so both modes must give the same bits, and raise
at the same vertices. So must a job that resumes from a checkpoint.
"""

import random
import re
import runpy
import tempfile
import textwrap
from unittest import mock

import numpy as np
import pytest

import bsp
from bsp.engine.loop import Progress

SIZE = 4  # of each program's graph
EDGES = [
    (0, 1, 0.5),
    (0, 2, 3.0),
    (0, 2, -1.25),
    (1, 2, 2.0),
    (2, 0, 0.1),
    (2, 2, 1.0),
    (2, 3, 7.0),
]

CLASS = """
import bisect, enum, heapq, itertools, math, operator
from collections import Counter, defaultdict
from functools import reduce
import numpy as np
import bsp

class Phase(enum.IntEnum):
    ASK, TELL = 0, 1

NEXT = {{Phase.ASK: Phase.TELL, Phase.TELL: Phase.ASK}}

def best_of(items, rank):
    return max(items, key=rank, default=-1)

def row_of(holder):
    return holder.x

class Base(bsp.Vertex):
    def bump(self):
        self.value.x[0] += 1
        return 1.0

class Programs(Base):
    value_type = {{
        "n": int, "f": float, "x": (float, 3), "k": (np.int16, 3), "s": np.float32, "raised": int,
        "l": list[float], "p": list[{{"n": int, "l": list[float]}}], "g": (float, (2, 3)),
    }}
    edge_value_type = {{"n": int, "x": (float, 3)}}
    message_type = {{"n": int, "f": float, "x": (float, 3)}}
    aggregators = {{"sums": bsp.Aggregator("sum", (int, {count}))}}

    def initial_value(self):
        n = self.id % {size}
        return n - 1, n / 3, (n, -0.5, 2.0), (3, -n, 100), 0.1, 0, [0.5], [(n, [])], np.ones((2, 3))

    def master(self):
        self.set_phase(self.relay if self.superstep % 2 else self.compute)

    @bsp.phase(message_type={{"n": int, "f": float, "x": (float, 3), "l": list[float]}})
    def relay(self, messages):
        for edge, m in zip(self.edges, messages):
            edge.send((m.n, m.f, m.x, self.value.l))
        for neighbor in self.neighbors:
            self.request(neighbor)

    def bump(self):
        return super().bump() + 1

    def add(self, n):
        sums = np.zeros({count}, np.int64)
        sums[self.id // {size}] = n
        self.aggregate("sums", sums)

    def compute(self, messages):
        try:
            self.choose(self.id // {size}, messages)
        except Exception:
            self.value.raised += 1 << self.superstep
            self.value.k = 1, 2, 3  # compiled, `+=` has written the items before the one too large

    def choose(self, number, messages):
{choices}
{methods}
"""
OPENING = "v = self.value\ni, y, a = v.n, v.f, v.x\n"
CLOSING = "v.n, v.f = (v.n + i) % 101, v.f + y\n"

# In a form, a capital in angle brackets stands for any form of that sort. The forms before `None`
# end the descent. `e`, `m` and `j` stand only where a loop has bound them. A filter is put in
# `int`, or a constant one could leave its list without a type.
FORMS = {
    "I": [
        *("i", "v.n", "0", "1", "2", "-3", "7", "self.superstep", "self.out_degree", "j", "j"),
        *("len(messages)", "e.value.n", "m.n", "v.k[1]", "v.k[-1]", f"e.target % {SIZE}"),
        f'int(self.aggregated("sums")[self.id // {SIZE}])',
        *(f"max(self.neighbors, default=0) % {SIZE}", "len(m.l)", "NEXT[Phase(i % 2)].value"),
        "(self.response(e.target).n if self.superstep else 0)",
        None,
        *("sum(<G>)", "min(<G>)", "max((<G>), default=<I>)", "next((<G>), -1)", "next(<G>)"),
        *("min((<G>), key=lambda j: <I>, default=0)", "best_of(<J>, lambda j: <F>)", "<J>[<X>]"),
        *("len(<E>)", "sum(<E>)", "len(<E>.intersection(<J>))", "len(<D>)", "<C>[<I>]"),
        *(
            "int(<D>.pop(<I> % 3, 0.5) > 0)",
            "<C>.most_common(1)[0][0]",
            "bsp.hash64(<I>, <I>) % 97",
        ),
        *("bisect.bisect(sorted(<J>), <I>)", "reduce(lambda p, q: (3 * p + q) % 97, <J>, 1)"),
        *("(<I> + <I>)", "(<I> - <I>)", "(<I> * <I> % 97)", "(<I> // <I>)", "(<I> % <I>)"),
        *("(<I> // -2)", "(-<I>)", "abs(<I>)", "(<I> & <I>)", "(<I> ^ <I>)", "(<I> >> 1)", "~<I>"),
        *("(<I> << 2)", "min(<I>, <I>)", "max(<I>, <I>, <I>, <I>)", "(<I> if <B> else <I>)"),
        *("(<I> or <I>)", "(<I> and <I>)", "(<B> + <I>)", "len(<L>)", "v.k[<X>]", "<K>[<X>]"),
        *("round(math.sin(<F>) * 2.5)", "math.floor(<I> / 2)", "round(<I> / 2)", "int(<I> / -3)"),
        *("sum([<I> for j in range(<X>)])", "divmod(<I>, 3)[1]", "(<I> % 5) ** 2", "hash(<I>)"),
        *("len(set([<I> for e in self.edges]))", "int(<K>.sum())", "(lambda j, z=2: <I> - z)(<I>)"),
    ],
    "F": [
        *("y", "v.f", "v.s", "0.1", "-2.5", "0.0", "3.0", "a[0]", "v.x[-1]", "e.weight", "m.f"),
        *("e.value.x[1]", "m.x[0]", "self.random()", "self.bump()"),
        None,
        *("(<F> + <F>)", "(<F> - <I>)", "(<F> * <F>)", "(<F> / <F>)", "(<I> / 7)", "(<F> // 0.3)"),
        *("(<F> % <F>)", "(-<F>)", "abs(<F>)", "min(<F>, <F>)", "max(<F>, <F>, <F>, <F>)"),
        *("max(<F>, <N>)", "min(<N>, <F>)", "(<F> ** 3)", "(abs(<F>) ** 0.7)", "math.sqrt(<F>)"),
        *("math.log(<F>)", "round(<F>, 1)", "round(<F> * 50, -1)", "(<F> if <B> else <F>)"),
        *("(<F> or <F>)", "float(<A>[<X>])", "float(np.sum(<A>))", "float(<A>.max())", "<L>[<X>]"),
        *("min(<L>, default=0.5)", "max(<L>)", "float(<I>)", "(<F>, <F>)[<X> % 2]"),
        *("<D>[<I> % 3]", "<D>.get(<I>, <F>)", "max(<D>.values())", "self.edge_to(<Z>).weight"),
        "min(self.edges, key=lambda e: (<I>, e.weight)).weight",
    ],
    "N": ["math.nan", "math.inf", "-math.inf", None],
    "B": [
        *("(i > 0)", "(y < 1)", "(not messages)", "(self.id % 2 == 0)"),
        None,
        *("(<I> < <I>)", "(<F> >= <F>)", "(<I> == <F>)", "(<F> != <F>)", "(not <F>)", "bool(<I>)"),
        *("(<B> and <B>)", "(<B> or <B>)", "(<I> < <F> <= <I>)", "(<I> in (0, 2, 7))", "bool(<L>)"),
        *("bool((<A> > <F>).any())", "((<I>, <I>) < (<I>, <I>))", "math.isnan(<F>)"),
        *("any(<B> for e in self.edges)", "all(<B> for m in messages)", "self.has_edge(<Z>)"),
        *("(<I> in <E>)", "(<E> <= <E>)", "(<I> in <D>)", "(<J> < <J>)"),
    ],
    "Z": ["self.id", "self.id + 1", "e.target", None],  # an id
    "G": [  # a generator of whole numbers
        *("e.value.n for e in self.edges", "m.n for m in messages", "j * i for j in range(3)"),
        None,
        *("<I> for e in self.edges if int(<B>)", "<I> for m in messages", "<I> for j in <J>"),
        *("<I> for e in self.edges for j in range(<X>)", "j for j in map(abs, <J>) if int(<B>)"),
    ],
    "J": [
        *("[i, 2, i]", "[m.n for m in messages]"),
        None,
        *("[<G>]", "sorted(<E>)", "list(<D>)", "list(itertools.accumulate(<G>))", "[*<J>, <I>]"),
        *("[p - q for p, q in itertools.pairwise(<J>)]", "[z for z, _ in <C>.most_common()]"),
    ],
    "E": ["{i, 1}", None, "{<G>}", "set(<J>)", "(<E> | <E>)", "(<E> - <E>)", "(<E> ^ <E>)"],
    "D": ["{i: y, 0: 0.5}", None, "{<I> % 3: <F> for e in self.edges}", "dict(zip(<J>, <L>))"],
    "C": ["Counter([i, 1, i])", None, "Counter(<J>)", "Counter(<G>)"],
    "X": ["0", "1", "2", "-1", "-3", None, "<I> % 3", "-(<I> % 3)", "<I> % 5 - 1"],
    "V": [  # an array in place
        *("a", "v.x", "self.value.x", "e.value.x", "e.value.x", "m.x", "row_of(v)"),
        None,
        *("<V>[::-1]", "(<V>, <V>)[1]", "(<V> if <B> else <V>)", "<V>[:]"),
        *("self.edges[<X>].value.x", "[e.value.x for e in self.edges][-1]"),
    ],
    "A": [
        *("a", "v.x", "e.value.x", "m.x"),
        None,
        *("<V>", "(<A> + <A>)", "(<A> * <F>)", "(<I> - <A>)", "(-<A>)", "<A>.copy()", "(<K> / 2)"),
        *("np.abs(<A>)", "np.maximum(<A>, <F>)", "np.array([<F> for j in range(3)])"),
        *("np.array([<V>, <A>]).max(axis=0)", "sum((m.x for m in messages), <A>)"),
    ],
    "K": [
        "v.k",
        None,
        *("(<K> + <I>)", "(<K> * <K>)", "(<K> // 2)", "(-<K>)", "<K>[::-1]", "(<K> % 7)"),
    ],
    "L": [
        *("[e.weight for e in self.edges]", "[m.f for m in messages]", "[y, 2.0]"),
        *("v.l", "v.p[-1].l", "list(m.l)"),
        "(list(self.response(e.target).l) if self.superstep else [y])",
        None,
        *(
            "[<F> for e in self.edges]",
            "[<F> for m in messages if int(<B>)]",
            "(<L> + <L>)",
            "<L>[1:]",
        ),
        "[<F> for e in self.edges for j in range(2)]",
        *("[float(z) for z in <A>]", "[len([<F> for j in range(<X>)]) / 2 for e in self.edges]"),
        *(
            "sorted([<I> / 2 for e in self.edges])",
            "sorted(<L>, key=lambda z: z > 1, reverse=True)",
        ),
    ],
    "S": [
        *("i = <I> % 101", "y = <F>", "y += <F>", "v.n = <I> % 101", "v.f = <F>", "v.s = <F>"),
        *("<V>[<X>] = <F>", "<V>[<X>] = <F>", "<V>[<X>] += <F>", "<V>[:] = <A>", "v.x = <A>"),
        *("<V>[1:] = <V>[:2]", "b = <V>\nb *= <F>", "b = <V>\nb += <A>", "a = v.x", "<F>"),
        *("v.k[<X>] = <I>", "v.k += <K>", "v.k = <K>", "e.value.n = <I> % 101", "m.f = <F>"),
        *("v.l = <L>", "v.l.append(<F>)", "v.l += <L>", "old = v.l\nv.l = <L>\nold.append(y)"),
        *("v.p.append((<I> % 101, <L>))", "v.p[<X>].l.append(<F>)", "v.p = v.p[::-1]"),
        *("i, row = v.p[<X>]\nrow.append(y)", "i, a = e.value", "v.g[<X> % 2, 1] = <F>"),
        *('e.value = {"x": <A>, "n": <I> % 101}', "v.g = <A>, v.g[0]"),
        *("e.value = <I> % 101, <A>", "v.x[0], v.x[1] = v.x[1], <F>", "i, v.n = v.n, i"),
        *("self.send(e.target, (<I> % 101, <F>, <A>))", "e.send((m.n, m.f, m.x))\nm.x[0] = <F>"),
        *("self.send_to_neighbors((i, <F>, <V>))", "self.send_to_in_neighbors((<I> % 101, y, a))"),
        *(f"self.send(self.id - self.id % {SIZE}, (i, y, a))", "self.add(<I> % 101)"),
        *("for m in messages:\n    i = (3 * i + m.n) % 101", "y = (w := <F>) * w"),
        *("v.p.append(v.p.pop(<X>))", "del v.p[<X>:<X>]\nv.p.append((i, <L>))", "v.l[<X>:] = <L>"),
        *("v.p[<X>:<X>] = v.p", "a[np.array(<J>)] = <F>", "b = <V>[<X>:]\nb += <V>[1:]"),
        "d = {}\nfor j in <J>:\n    d[j % 3] = d.get(j % 3, 0) + <F>\nv.l = list(d.values())",
        "h = defaultdict(list)\nfor j in <J>:\n    h[j % 2].append(<F>)\nv.l = h[0] + h[1]",
        "s = set()\nfor j in <J>:\n    s.discard(j + 1)\n    s.add(j)\ni = sum(s) % 101",
        "def INNER(p, q=1.5, r=y):\n    <V>[0] = p - q * r + y\ny = <F>\nINNER(<F>, r=<F>)",
        None,
        *("for e in self.edges:\n<T>", "for e in self.edges:\n<T>", "for m in messages:\n<T>"),
        *("for j in range(<X>, 3):\n<T>", "for j, e in enumerate(self.edges):\n<T>"),
        *("if <B>:\n<T>", "if <F>:\n<T>\nelse:\n<T>", "if <B>:\n    self.vote_to_halt()"),
        *("for e, m in self.edge_messages:\n<T>", "for j in <J>:\n<T>", "for j in (<G>):\n<T>"),
        "for e in self.edges:\n    if <B>:\n        break\n<T>\nelse:\n    i += 1",
    ],
}
BOUND = re.compile(r"\b[emj]\b")


def _bound_by(form):
    return set(BOUND.findall(" ".join(re.findall(r"(?:for|lambda) ([\w, ]+?)(?: in|=|:)", form))))


def _made(rng, sort, depth, bound):
    if sort == "T":
        steps = (_made(rng, "S", depth, bound) for _ in range(rng.randint(1, 2)))
        return textwrap.indent("\n".join(steps), "    ")
    forms, end = FORMS[sort], FORMS[sort].index(None)
    goes_on = depth > 0 and forms[end + 1 :] and rng.random() < 0.55
    forms = forms[end + 1 :] if goes_on else forms[:end]
    form = rng.choice([f for f in forms if set(BOUND.findall(f)) <= bound | _bound_by(f)])

    def part(found):
        # A loop's variable holds in its body: the indented lines, or what stands before its `for`.
        rest, before = form[found.end() :], form[: found.start()]
        is_inside = found[1] == "T" or " for " in rest or ("lambda" in before and ")(" in rest)
        is_inside &= "else:" not in before and not before.endswith("range(")
        inner = depth - 1 if sort != "S" or found[1] == "T" else 2
        return _made(rng, found[1], inner, bound | _bound_by(form) if is_inside else bound)

    return re.sub(r"<([A-Z])>", part, form).replace("INNER", f"inner_{rng.randrange(10**6)}")


def program(seed, reads_edge_mail):
    """One that reads `edge_messages` changes how all the mail of its class travels."""
    rng = random.Random(seed)
    steps = "\n".join(_made(rng, "S", 2, set()) for _ in range(rng.randint(2, 3))) + "\n"
    if not reads_edge_mail:
        steps = steps.replace("self.edge_messages", "zip(self.edges, messages)")
    steps += "for e, m in self.edge_messages:\n    e.value.n = m.n\n" * reads_edge_mail
    return OPENING + steps + "self.send_to_neighbors((i, y, a))\n" * (rng.random() < 0.7) + CLOSING


def packed(bodies, folder):
    """A class that runs each body on its own vertices, and their graph."""
    choices = [f"if number == {n}:\n    self.body_{n}(messages)" for n in range(len(bodies))]
    methods = [
        f"def body_{n}(self, messages):\n{textwrap.indent(body, '    ')}"
        for n, body in enumerate(bodies)
    ]
    path = folder / "programs.py"
    path.write_text(
        CLASS.format(
            count=len(bodies),
            size=SIZE,
            choices=textwrap.indent("\n".join(choices), " " * 8),
            methods=textwrap.indent("\n".join(methods), " " * 4),
        )
    )
    firsts = range(0, SIZE * len(bodies), SIZE)
    graph = bsp.from_edges([(n + a, n + b, weight) for n in firsts for a, b, weight in EDGES])
    return runpy.run_path(str(path), run_name="programs")["Programs"], graph


def outcomes(program, graph, interpret, supersteps=5, **options):
    """For each body, its vertices' values, its edges' values and its aggregate."""
    with np.errstate(all="ignore"):
        result = bsp.run(program, graph, interpret=interpret, iterations=supersteps, **options)
    values, edges = result.gather().rows(named=True), result.edges.gather().rows()
    return [
        (values[SIZE * n : SIZE * (n + 1)], edges[len(EDGES) * n : len(EDGES) * (n + 1)], total)
        for n, total in enumerate(result.aggregates["sums"])
    ]


def resumed(program, graph, interpret, folder, done):
    """The outcomes of a job that fails after so many supersteps, and goes on."""

    def fail(_, barrier):
        if barrier.done > done:
            raise InterruptedError

    options = {"checkpoint": tempfile.mkdtemp(dir=folder), "checkpoint_every": done}
    with mock.patch.object(Progress, "__call__", fail), pytest.raises(InterruptedError):
        outcomes(program, graph, interpret, **options)
    return outcomes(program, graph, interpret, **options)


def differences(bodies, folder):
    """The bodies that give several results, and those."""
    made = packed(bodies, folder)
    runs = [outcomes(*made, False), outcomes(*made, True)]
    runs += [resumed(*made, False, folder, 2), resumed(*made, False, folder, 3)]
    runs += [resumed(*made, True, folder, 2)]
    return [
        found for found in zip(bodies, *runs, strict=True) if len(set(map(repr, found[1:]))) > 1
    ]
