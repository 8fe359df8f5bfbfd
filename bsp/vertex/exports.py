"""Sending the items of lists ahead of the messages that hold them."""

import numpy as np

from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.mailboxes import address_of
from bsp.kernels.types import Array, Locals
from bsp.partition.runtime import memory
from bsp.partition.runtime.comm import Comm
from bsp.vertex import lists


def exported(comm: Comm, messages: Array, ranks: Locals, heap: lists.Heap) -> Array:
    """Collective. The messages with the addresses that their lists have on these ranks.

    A list goes to a rank once, however many messages hold it. `heap` keeps what arrives here.
    """
    if comm.size == 1 or not lists.has_lists(messages.dtype):
        return messages
    messages = messages.copy()
    for cells in lists.cells_in(messages):
        goes = np.flatnonzero((ranks != comm.rank) & (cells["length"] > 0))
        goes = goes[np.lexsort((cells["address"][goes], ranks[goes]))]
        is_first = arrays.run_starts(cells["address"][goes]) | arrays.run_starts(ranks[goes])
        distinct = goes[is_first]
        addresses = _sent(comm, cells[distinct], ranks[distinct], heap)
        cells["address"][goes] = addresses[is_first.cumsum() - 1]
    return messages


def _sent(comm: Comm, cells: Array, ranks: Locals, heap: lists.Heap) -> Array:
    """Given lists in the order of their ranks, where each lies once it is there."""
    lengths, item = lists.lengths_of(cells), cells.dtype["_item"].base
    starts = arrays.starts_of(lengths)
    firsts = starts[ranks.searchsorted(np.arange(comm.size + 1))]
    incoming = comm.swap_counts(counts := np.diff(firsts))
    size = item.itemsize * int(starts[-1] + incoming.sum())
    memory.require(comm, size, "sending the lists in the mail")
    items = lists.items_of(cells)
    if lists.has_lists(item):
        items = exported(comm, items, ranks.repeat(lengths), heap)
    heap.keep(arrived := comm.exchange(items, counts, incoming))
    addresses = address_of(arrived) + item.itemsize * arrays.starts_of(incoming)[:-1]
    bases = comm.swap_counts(addresses * (incoming > 0))
    return bases[ranks] + item.itemsize * (starts[:-1] - firsts[ranks])
