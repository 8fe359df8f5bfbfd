"""How many threads a rank uses: its share of the cores that it was given."""

import os

from bsp.kernels import threads


def set_threads(n: int) -> None:
    threads.start(n)


def share() -> None:
    threads.start(int(os.environ.get("BSP_THREADS", os.cpu_count() or 1)))
