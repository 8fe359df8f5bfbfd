"""Pickles and digests that name bsp's classes. The expected bytes are those of version 0.1.0."""

import functools
import pickle
from types import SimpleNamespace

import bsp
from bsp.vertex import pickles
from bsp.vertex.references import References


def test_an_old_message_opens():
    stored = (
        b"\x80\x04\x95\x89\x00\x00\x00\x00\x00\x00\x00\x8c\x19bsp.engine.vertex.letters\x94\x8c\x06"
        b"Sealed\x94\x93\x94CZ\x80\x04\x95O\x00\x00\x00\x00\x00\x00\x00]\x94(\x8c\x15bsp.engine."
        b"vertex.ids\x94\x8c\x02Id\x94\x93\x94\x8c\x15bsp.kernels.combiners\x94\x8c\x08Combiner"
        b"\x94\x93\x94K\x01\x85\x94R\x94e.\x94\x85\x94\x81\x94."
    )
    assert pickle.loads(pickles.loads(stored)) == [bsp.Id, bsp.Combiner.MIN]


def test_new_pickles_name_no_inner_module():
    assert b"bsp." not in pickle.dumps([bsp.Id, bsp.Aggregator("min", bsp.Id)])


def test_digests_stay(monkeypatch):
    # As the Python that made these digests pickles an enum. The first releases of 3.11 differ.
    monkeypatch.setattr(bsp.Combiner, "__reduce_ex__", lambda x, _: (type(x), (x.value,)))
    things = {
        "0d6ef6fb80815dd5": functools.partial(bsp.Spreader, combiner=bsp.Combiner.SUM),
        "95556f9df21235db": SimpleNamespace(
            a=bsp.Id, b=bsp.Aggregator("min", bsp.Id), c=bsp.Vertex
        ),
        "1c4a65b15cb345e3": SimpleNamespace(a=bsp.Output, b=bsp.State, c=bsp.Program, d="bsp"),
        "cfada1b53c8c887e": (
            *(bsp.Combiner.MIN, bsp.Spreader, bsp.Output),
            *(bsp.Id, bsp.Aggregator(), bsp.Vertex.master),
        ),
    }
    assert [References(None, [thing]).digest[:16] for thing in things.values()] == list(things)
