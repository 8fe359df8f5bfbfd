"""An idle TCP connection from each rank to the next, which breaks when a host is lost.

The hosts' kernels probe it and answer for it, so a rank may be as busy as it likes. Heartbeats over
MPI would queue behind a superstep's data, and those in files would stall with the file server.

A rank listens only until its one neighbour has connected, and only on the address that faces that
neighbour. The neighbour proves itself by a secret that has come over MPI.
"""

import contextlib
import math
import os
import secrets
import socket
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from bsp.errors import InputError

if TYPE_CHECKING:
    from bsp.partition.runtime.comm import Comm

SECRET_BYTES = 16
JOIN_SECONDS = 10.0
MOST_PROBES = 30  # all of which must be lost in a row


class Link(NamedTuple):
    connection: socket.socket
    host: str  # at its other end


def join(comm: "Comm", hosts: list[str], seconds: float) -> list[Link]:
    """Collective. The links to both neighbours, which fail after so many seconds of silence.

    `hosts` has each rank's. If any link cannot be made, all ranks raise an InputError.
    """
    order = sorted(range(comm.size), key=hosts.__getitem__)  # so two links leave a host
    place, secret = order.index(comm.rank), secrets.token_bytes(SECRET_BYTES)
    before, after = order[place - 1], order[(place + 1) % comm.size]
    with contextlib.ExitStack() as always, contextlib.ExitStack() as on_failure:
        with comm.together(), _naming(hosts[before]):
            listener = always.enter_context(_listener_for(hosts[before]))
        address, password = comm.gather((listener.getsockname()[:2], secret))[after]
        with comm.together(), _naming(hosts[after]):
            outgoing = on_failure.enter_context(socket.create_connection(address, JOIN_SECONDS))
            outgoing.sendall(password)
        caller = comm.gather(outgoing.getsockname()[:2])[before]
        with comm.together(), _naming(hosts[before]):
            incoming = on_failure.enter_context(accept(listener, caller, secret))
        on_failure.pop_all()
    links = [Link(incoming, hosts[before]), Link(outgoing, hosts[after])]
    for link in links:
        link.connection.settimeout(None)
        if link.host != hosts[comm.rank]:
            _keep_alive(link.connection, seconds)
    return links


def accept(listener: socket.socket, caller: tuple[str, int], secret: bytes) -> socket.socket:
    """The connection from that address, which is already made. Any other is closed unread."""
    listener.settimeout(JOIN_SECONDS)
    while (accepted := listener.accept())[1][:2] != caller:
        accepted[0].close()
    (connection := accepted[0]).settimeout(JOIN_SECONDS)
    with connection, connection.makefile("rb") as stream:
        if not secrets.compare_digest(stream.read(SECRET_BYTES), secret):
            raise ConnectionError("the caller does not know the secret")
        return connection.dup()


def _listener_for(host: str) -> socket.socket:
    if host == os.uname().nodename:
        return socket.create_server(("127.0.0.1", 0))
    found = socket.getaddrinfo(host, 1, type=socket.SOCK_DGRAM)
    family, kind, _, _, address = min(found, key=lambda one: one[0])  # IPv4 if there is one
    with socket.socket(family, kind) as route:
        route.connect(address)  # sends nothing, but chooses this end's address
        return socket.create_server((route.getsockname()[0], 0), family=family)


def _keep_alive(connection: socket.socket, seconds: float) -> None:
    pause = math.ceil(seconds / MOST_PROBES)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, pause)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, pause)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT, math.ceil(seconds / pause) - 1)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)


@contextlib.contextmanager
def _naming(host: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"{os.uname().nodename} cannot link to {host}: {reason}") from None
