"""Repeating a measurement. It needs no library, so any Python can load it."""

import statistics
import time

ENOUGH_SECONDS = 3  # a measurement is not repeated once it has taken so long


def repeated(measure, repeats: int, enough: float = ENOUGH_SECONDS) -> list:
    started, results = time.perf_counter(), [measure()]
    while len(results) < repeats and time.perf_counter() - started < enough:
        results.append(measure())
    return results


def timed(call, repeats: int, prepare=list) -> tuple[float, object]:
    """The median seconds, and the last result. `prepare` gives new arguments, outside the time."""
    seconds = []
    while len(seconds) < repeats and sum(seconds) < ENOUGH_SECONDS:
        result = None
        arguments, started = prepare(), time.perf_counter()
        result = call(*arguments)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), result
