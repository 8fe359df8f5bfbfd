"""The tests that depend on ranks. Each is marked `mpi`, and runs on all the ranks at once."""

from pathlib import Path

import pytest

import bsp
from bsp.partition.runtime.world import communicator
from tests.collective.properties import Case


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.mpi)


@pytest.fixture
def comm():
    return communicator()


@pytest.fixture
def folder(comm, tmp_path_factory):
    """One new folder, shared by the ranks."""
    yield comm.broadcast(tmp_path_factory.mktemp("shared") if comm.rank == 0 else None)
    comm.total(0)


@pytest.fixture
def once(comm):
    """Call a function on rank 0 while the others wait."""

    def call(function, *arguments):
        comm.total(0)
        return comm.broadcast(function(*arguments) if comm.rank == 0 else None)

    return call


@pytest.fixture
def file(folder, once):
    """Write a file into the shared folder."""

    def write(name, content):
        path = folder / name
        once(lambda: path.parent.mkdir(parents=True, exist_ok=True))
        once(path.write_bytes, content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(file):
    """Read a graph from its text."""

    def read_text(content, name="edges.csv", vertices=None, **options):
        if vertices is not None:
            options["vertices"] = file("towns.csv", vertices)
        return bsp.read(file(name, content), **options)

    return read_text


@pytest.fixture
def small_pieces(comm, monkeypatch):
    """Make every bounded step take many rounds."""
    monkeypatch.setattr(comm, "message_bytes", 64)
    monkeypatch.setattr("bsp.partition.exchange.shuffle.ROUND_ROWS", 37)
    monkeypatch.setattr("bsp.io.text.blocks.BLOCK_BYTES", 256)
    monkeypatch.setattr("bsp.io.output.formatting.CHUNK_ROWS", 11)
    monkeypatch.setattr("bsp.tables.frame.CHUNK_ROWS", 13)
    monkeypatch.setattr("bsp.tables.frame.SORTED_ROWS", 61)
    monkeypatch.setattr("bsp.io.formats.records.BLOCK_BYTES", 256)


@pytest.fixture
def alone(comm):
    """A communicator of this rank only."""
    if comm.size == 1:
        return None
    from mpi4py import MPI

    return MPI.COMM_SELF


@pytest.fixture(params=[0, 1, 3, 5, 6])
def case(request):
    """A random property graph: each kind of id, both directions, and one of two vertices."""
    made = Case(request.param)
    yield made
    made.database.close()
