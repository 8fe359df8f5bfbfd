"""The parts of the watch on hosts that need no hosts. tests/hosts has the whole."""

import contextlib
import math
import socket

import pytest

from bsp.coordinator import ring
from bsp.coordinator.watchdog import Timeouts
from bsp.partition.runtime import segments

SECRET = bytes(range(ring.SECRET_BYTES))


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as made:
        yield made


def test_only_the_neighbour_is_let_in(listener):
    with contextlib.ExitStack() as stack:
        other, neighbour = (
            stack.enter_context(socket.create_connection(listener.getsockname())) for _ in range(2)
        )
        neighbour.sendall(SECRET)
        accepted = stack.enter_context(ring.accept(listener, neighbour.getsockname(), SECRET))
        assert accepted.getpeername() == neighbour.getsockname()
        assert other.recv(1) == b""


def test_a_wrong_secret_is_refused(listener):
    with socket.create_connection(listener.getsockname()) as caller:
        caller.sendall(SECRET[::-1])
        with pytest.raises(ConnectionError, match="secret"):
            ring.accept(listener, caller.getsockname(), SECRET)


def test_a_wait_is_limited_on_request_or_where_hosts_are_not_watched():
    found = [Timeouts(wait, 30).longest_wait(x) for wait in (None, 0, 5) for x in (True, False)]
    assert found == [math.inf, 1800, math.inf, math.inf, 5, 5]


def test_only_segments_that_all_ranks_have_mapped_are_unlinked(tmp_path):
    for name in (names := ["mpich_all", "vader_segment.all", "mpich_some", "mpich_none"]):
        (tmp_path / name).write_text("memory")
    paths = [bytes(tmp_path / name) for name in names]
    segments.unlink([set(paths[:3]), set(paths[:2])])
    sizes = {path.name: path.stat().st_size for path in tmp_path.iterdir()}
    assert sizes == {"vader_segment.all": 0, "mpich_some": 6, "mpich_none": 6}
