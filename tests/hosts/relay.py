"""A bad link, for kernels without netem: frames pass between two interfaces late, or never."""

import collections
import contextlib
import itertools
import select
import socket
import threading
import time

EVERY_PROTOCOL = 3
# With this option a frame keeps the note that its checksum is still to be made.
SOL_PACKET, PACKET_VNET_HDR = 263, 15


@contextlib.contextmanager
def relaying(one, other, delay, losses):
    """`losses` is a pattern that repeats, with a flag for each frame. Yields the lost frames."""
    with _tapped(one) as first, _tapped(other) as second:
        lost, is_over = [], threading.Event()

        def relay():
            late, fates = collections.deque(), itertools.cycle(losses)
            while not is_over.is_set():
                wait = max(late[0][0] - time.monotonic(), 0) if late else 0.1
                for end in select.select([first, second], [], [], wait)[0]:
                    with contextlib.suppress(OSError):  # the interface is down
                        frame, (_, _, direction, *_) = end.recvfrom(1 << 17)
                        if direction != socket.PACKET_OUTGOING:
                            due = time.monotonic() + delay, second if end is first else first, frame
                            (lost if next(fates) else late).append(due)
                while late and late[0][0] <= time.monotonic():
                    _, end, frame = late.popleft()
                    with contextlib.suppress(OSError):
                        end.send(frame)

        (thread := threading.Thread(target=relay)).start()
        try:
            yield lost
        finally:
            is_over.set()
            thread.join()


def _tapped(interface):
    end = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    end.setsockopt(SOL_PACKET, PACKET_VNET_HDR, 1)
    end.bind((interface, EVERY_PROTOCOL))
    return end
