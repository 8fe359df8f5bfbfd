"""The shared steps on arrays against NumPy, in tiny pieces on several threads."""

import numpy as np
import pytest

from bsp.kernels import threads
from bsp.kernels.primitives import arrays, csr, edges, ids, indexing, parallel
from bsp.kernels.primitives.counting import CountingSort


@pytest.fixture(params=range(24))
def random(request, monkeypatch):
    before = threads.count
    monkeypatch.setattr(threads, "PIECE_ITEMS", (3, 50, 400, 1 << 16)[request.param % 4])
    threads.start((1, 2, 7)[request.param % 3])
    yield np.random.default_rng(request.param)
    threads.start(before)


def skewed(random):
    """Buckets of which the first are hubs, and their bound."""
    size, length = random.choice([1, 3, 70, 5000, 300_000]), random.choice([0, 1, 40, 900, 3000])
    return (random.random(length) ** random.choice([1, 6]) * size).astype(np.uint32), int(size)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.int64, "V8", object])
def test_counting_sort(random, dtype):
    buckets, size = skewed(random)
    items, order = (
        random.integers(99, size=len(buckets)).astype(dtype),
        buckets.argsort(kind="stable"),
    )
    counts = np.bincount(buckets, minlength=size)
    assert np.array_equal(arrays.count(buckets, size), counts)
    assert np.array_equal(starts := arrays.starts_of(counts), np.r_[0, counts.cumsum()])
    assert np.array_equal(arrays.group(items, buckets, starts), items[order])
    sort = CountingSort(np.split(buckets, np.sort(random.integers(len(buckets) + 1, size=3))), size)
    assert np.array_equal(sort.sorted(items), items[order])
    assert np.array_equal(sort.order(), order)
    assert np.array_equal(sort.starts, starts)
    start, stop = np.sort(random.integers(len(buckets) + 1, size=2)).tolist()
    assert np.array_equal(indexing.expand(starts, start, stop), buckets[order][start:stop])


def test_moves(random):
    indices, size = skewed(random)
    values, flags = random.random(size), random.random(size) < random.random()
    assert np.array_equal(arrays.take(values, indices), values[indices])
    assert np.array_equal(arrays.where(flags), np.flatnonzero(flags))
    assert np.array_equal(arrays.compress(values, flags), values[flags])
    assert np.array_equal(arrays.inverse(values.argsort().astype(np.uint32))[values.argmin()], 0)
    for some in (indices, np.sort(indices), np.unique(indices)):
        items, out, expected = random.random(len(some)), values.copy(), values.copy()
        arrays.put(items, some, out)
        for index, item in zip(some, items, strict=True):
            expected[index] = item
        assert np.array_equal(out, expected)
        arrays.fill(out, some, 7)
        assert np.array_equal(np.flatnonzero(out == 7), np.unique(some))
    parts = np.split(values, np.sort(random.integers(size, size=4)))
    assert np.array_equal(parallel.concatenate(parts), values)
    assert np.array_equal(parallel.elementwise(np.multiply, values, flags), values * flags)


@pytest.mark.parametrize("spacing", [1, 10**12])
def test_keys_are_numbered_as_they_first_come(random, spacing):
    keys = (skewed(random)[0].astype(np.int64) - 5) * spacing
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys.tolist()))}
    numbering, found = arrays.numbered(keys)
    assert numbering.keys().tolist() == list(numbers)
    assert found.tolist() == numbering.add(keys).tolist() == [numbers[key] for key in keys]
    assert numbering.find(keys + 1).tolist() == [numbers.get(x + 1, ids.MISSING) for x in keys]
    starts = np.array([-5, 0, 2, 2, 60]) * spacing
    assert np.array_equal(indexing.locate(starts, keys), starts.searchsorted(keys, "right") - 1)


def test_rows(random):
    rows, count = skewed(random)
    count, slots = min(count, 80), int(random.choice([1, 9, 3000, 2**19]))
    offsets = arrays.starts_of(np.bincount(rows % count, minlength=count))
    targets = random.integers(slots, size=len(rows), dtype=np.uint32)
    rows, keep = np.sort(rows % count), random.random(len(rows)) < 0.6
    stops, kept = csr.compact(offsets, targets, keep)
    assert np.array_equal(stops, np.r_[0, keep.cumsum()][offsets])
    assert np.array_equal(kept, targets[keep])

    pairs = rows.astype(np.int64) << 32 | targets
    _, firsts, numbers = np.unique(pairs, return_index=True, return_inverse=True)
    assert np.array_equal(
        np.flatnonzero(csr.first_in_row(offsets, targets, slots)), np.sort(firsts)
    )
    ours = offsets, targets, None
    assert np.array_equal(edges.first_equal(*ours, arrays.positions(count), *ours), firsts[numbers])
    assert np.array_equal(arrays.unique([targets, kept], slots), np.unique(targets))

    order, repeats = csr.order_rows(offsets, targets, ranks := np.arange(slots, dtype=np.uint32))
    assert np.array_equal(order, pairs.argsort(kind="stable"))
    assert repeats == (len(firsts) < len(pairs))
    ordered, _ = csr.order_rows(offsets, targets, ranks, targets)
    assert np.array_equal(ordered, targets[order])
    starts, counts = edges.equal_ranges(offsets, ordered, rows, targets)
    assert np.array_equal(starts, np.sort(pairs).searchsorted(pairs))
    assert np.array_equal(counts, np.bincount(numbers)[numbers])
