"""Pregel in dicts and lists, for the classes' own `compute`. It shares no code with bsp."""

from collections import defaultdict
from functools import reduce
from types import SimpleNamespace

COMBINE = {"sum": lambda a, b: a + b, "min": min, "max": max}


def pregel(program, ids, arcs, earlier=(), woken=None, **parameters):
    """Return the values, the arcs that are left, and the number of supersteps.

    On a stream, vertices have `earlier` values, and only the `woken` ones begin.
    """
    out = {v: [] for v in ids}
    for a, b, weight in sorted(arcs):
        out[a].append(SimpleNamespace(source=a, target=b, weight=weight, value=0))
    combine = COMBINE.get(program.combiner, program.combiner)

    class Plain(program):
        id, edges = property(lambda self: self.me), property(lambda self: out[self.me])
        in_edges = property(
            lambda self: [e for v in sorted(out) for e in out[v] if e.target == self.me]
        )
        out_degree = property(lambda self: len(out[self.me]))
        send = staticmethod(lambda target, message: sent[target].append(message))
        aggregate = staticmethod(lambda name, x: added.update({name: added[name] + x}))
        aggregated = staticmethod(lambda name: totals[name])
        remove_edge = staticmethod(lambda a, b: changes.append((0, a, b, 0)))
        remove_vertex = staticmethod(lambda a: changes.append((1, a, a, 0)))
        add_vertex = staticmethod(lambda a: changes.append((2, a, a, 0)))
        add_edge = staticmethod(lambda a, b, weight=1.0: changes.append((3, a, b, weight)))

        def send_to_neighbors(self, message):
            for edge in out[self.me]:
                sent[edge.target].append(message)

        def send_to_in_neighbors(self, message):
            for edge in self.in_edges:
                sent[edge.source].append(message)

        def vote_to_halt(self):
            awake.discard(self.me)

    vertex, values, sent, awake, added = Plain(), dict(earlier), {}, set(ids), defaultdict(int)
    awake = awake if woken is None else awake & woken
    vars(vertex).update(parameters, superstep=0)
    while awake or sent:
        mail, sent, totals, added, changes = sent, defaultdict(list), added, defaultdict(int), []
        vertex.num_vertices = len(out)
        awake.update(mail)
        for vertex.me in list(awake):
            vertex.value = values[vertex.me] if vertex.me in values else vertex.initial_value()
            messages = mail.get(vertex.me, [])
            vertex.compute([reduce(combine, messages)] if combine and messages else messages)
            values[vertex.me] = vertex.value
        for op, a, b, weight in sorted(changes):
            if op == 0 and a in out:
                out[a] = [e for e in out[a] if e.target != b]
            elif op == 1 and a in out:
                out = {v: [e for e in out[v] if e.target != a] for v in out if v != a}
                awake.discard(a), values.pop(a)
            elif op == 2 and a not in out:
                out[a] = []
                awake.add(a)
            elif op == 3 and a in out and b in out:
                out[a].append(SimpleNamespace(source=a, target=b, weight=weight, value=0))
                out[a].sort(key=lambda e: (e.target, e.weight))
        if program.missing_vertex == "drop":
            sent = {v: messages for v, messages in sent.items() if v in out}
        vertex.superstep += 1
    return (
        values,
        sorted((e.source, e.target, e.weight) for v in out for e in out[v]),
        vertex.superstep,
    )
