"""The communicator's exchanges and reductions, against what every rank can work out alone."""

import math
import operator

import numpy as np
import pytest

from bsp.errors import InputError
from bsp.partition.runtime.comm import Comm
from bsp.partition.runtime.gate import Gate, OutOfStep


def drawn_counts(comm, seed):
    """By sender and recipient: none, a few, and around the length that fits a note."""
    lengths = [0, 0, 0, 1, 7, 64, 65, 2048, 2049, 9000]
    return np.random.default_rng(seed).choice(lengths, (comm.size, comm.size))


def run_of(counts, sender, recipient, dtype):
    return (np.arange(counts[sender, recipient]) * 3 + 7 * sender + recipient).astype(dtype)


def both_sides(comm, counts, dtype):
    ranks = range(comm.size)
    sent = np.concatenate([run_of(counts, comm.rank, rank, dtype) for rank in ranks])
    return sent, np.concatenate([run_of(counts, rank, comm.rank, dtype) for rank in ranks])


@pytest.mark.parametrize("message_bytes", [64, 1 << 28])
def test_each_exchange_brings_every_run_to_its_rank(comm, monkeypatch, message_bytes):
    monkeypatch.setattr(comm, "message_bytes", message_bytes)
    for seed in range(12):
        counts = drawn_counts(comm, seed)
        mine, theirs = counts[comm.rank], counts[:, comm.rank]
        assert comm.swap_counts(-mine).tolist() == (-theirs).tolist()
        sent, expected = both_sides(comm, counts, np.uint8)
        arrived, incoming = comm.deliver(sent, mine)
        assert np.array_equal(arrived, expected) and np.array_equal(incoming, theirs)
        sent, expected = both_sides(comm, counts, np.uint16)
        assert np.array_equal(comm.exchange(sent, mine, theirs), expected)
        comm.exchange(sent, mine, theirs, out := np.zeros_like(expected))
        assert np.array_equal(out, expected)


def test_runs_leave_only_once_they_are_ready(comm, monkeypatch):
    if comm.size == 1:
        pytest.skip("needs peers")
    monkeypatch.setattr(comm, "message_bytes", 4096)
    for seed in range(8):
        counts = drawn_counts(comm, seed)
        (made, expected), mine = both_sides(comm, counts, np.uint16), counts[comm.rank]
        items, out = np.zeros_like(made), np.zeros_like(expected)
        homes = np.arange(comm.size).repeat(mine)
        with comm.exchanging(items, mine, counts[:, comm.rank], out) as send:
            for rank in np.random.default_rng([seed, comm.rank]).permutation(comm.size):
                items[homes == rank] = made[homes == rank]
                send((np.arange(comm.size) == rank).view(np.uint8))
        assert np.array_equal(out, expected)


def test_only_ranks_with_something_talk_and_python_calls_once(comm):
    for peers in range(comm.size):
        counts = np.zeros(comm.size, np.int64)
        counts[(comm.rank + 1 + np.arange(peers)) % comm.size] = 5
        text, before = np.ones(5 * peers, np.uint8), (comm.calls, comm.messages, comm.bytes_sent)
        _, incoming = comm.deliver(text, counts)
        comm.exchange(text, counts, incoming)
        spent = np.subtract((comm.calls, comm.messages, comm.bytes_sent), before).tolist()
        assert spent == [2 * (comm.size > 1), 2 * peers, 10 * peers]


def test_a_reduction_gives_all_ranks_the_same_bits(comm):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=comm.size) * 10.0 ** rng.integers(-8, 8, comm.size)
        ties, own = rng.integers(2, size=comm.size), x[comm.rank]
        found = comm.reduce([own, 1], [own], [own, -math.inf], [(ties[comm.rank], own)])
        assert found[0] == pytest.approx(math.fsum(x), abs=1e-15 * np.abs(x).sum())
        assert found[1:] == [comm.size, min(x), max(x), -math.inf, *max(zip(ties, x, strict=True))]
        assert comm.gather(found) == [found] * comm.size
    for rank in range(comm.size):
        own = math.nan if comm.rank == rank else 1
        assert math.isnan(comm.least(own)) and math.isnan(comm.greatest(own))
    assert comm.reduce() == []


def test_objects_are_folded_and_decided_on_in_the_order_of_the_ranks(comm):
    ranks = list(range(comm.size))
    assert comm.fold(operator.add, [comm.rank]) == ranks
    assert comm.decide(list, comm.rank or None) == [None, *ranks[1:]]
    assert comm.gather_large(bytes(3000 * comm.rank)) == [bytes(3000 * rank) for rank in ranks]
    with pytest.raises(ZeroDivisionError):
        comm.decide(lambda every: 1 / every[0], comm.rank)


def test_a_funnel_keeps_chunks_whole_and_outlives_its_sink(comm, small_pieces):
    def chunks(rank):
        return [bytes([rank]) * length for length in (100, 0, 3)[: 3 - rank % 3]]

    def refuse(chunk):
        raise OSError("the disk is full")

    with pytest.raises(InputError, match="the disk is full"):
        comm.funnel(chunks(comm.rank), refuse)
    comm.funnel(chunks(comm.rank), (taken := []).append)
    assert taken == [x for rank in range(comm.size) for x in chunks(rank) if comm.rank == 0]


CALLS = {
    "reduce": lambda comm, ones: comm.least(1),
    "fold": lambda comm, ones: comm.fold(max, 1),
    "decide": lambda comm, ones: comm.decide(max, 1),
    "swap_counts": lambda comm, ones: comm.swap_counts(ones),
    "deliver": lambda comm, ones: comm.deliver(ones.astype(np.uint8), ones),
    "exchange": lambda comm, ones: comm.exchange(ones, ones, ones),
    "funnel": lambda comm, ones: comm.funnel([b"x"], len),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_notebooks_gate_stops_a_call_that_one_rank_leaves_out(comm, name):
    if comm.size == 1:
        pytest.skip("needs peers")
    from mpi4py import MPI

    gate, ones = Gate(own := Comm(MPI.COMM_WORLD)), np.ones(comm.size, np.int64)
    with gate.cell():
        if comm.rank:
            with pytest.raises(OutOfStep):
                CALLS[name](own, ones)
    with gate.cell():
        CALLS[name](own, ones)
    own.free()
    with pytest.raises(MPI.Exception):
        CALLS[name](own, ones)
