"""What bounds a command on many threads: `python benchmarks/amdahl.py run bfs g.el --source 0`.

Cuts the work as for 16 threads, runs it on one, and counts CPU time. Work is *parallel* where
`threads.each` gets several pieces. Python's start and the imports are not counted.
"""

import collections
import importlib
import os
import signal
import time
from pathlib import Path

os.environ.update(BSP_THREADS="16", POLARS_MAX_THREADS="1", PYTHONHASHSEED="0")

from bsp.cli.main import main
from bsp.kernels import threads

WANTED = 16  # threads
SHOWN = 12
serial = collections.Counter()  # seconds, by line
phases = collections.defaultdict(list)  # by function, the pieces' seconds in each call
state = {"mark": 0.0, "is_parallel": False}


def note_serial(_signal, frame) -> None:
    if state["is_parallel"]:
        return
    names = []
    while frame and len(names) < 2:
        file = frame.f_code.co_filename
        if file.startswith("<frozen importlib"):
            state["mark"] = time.process_time()
            return
        if frame.f_globals.get("__name__", "").startswith("bsp.") and file != threads.__file__:
            names.append(f"{Path(file).name}:{frame.f_lineno} {frame.f_code.co_name}")
        frame = frame.f_back
    now = time.process_time()
    serial[" < ".join(names)] += now - state["mark"]
    state["mark"] = now


def timed_each(work, pieces):
    if len(pieces) < 2 or state["is_parallel"]:
        return [work(piece) for piece in pieces]

    def timed(piece):
        started = time.process_time()
        result = work(piece)
        seconds.append(time.process_time() - started)
        return result

    seconds, state["is_parallel"], started = [], True, time.process_time()
    phases[getattr(work, "__qualname__", repr(work)).replace(".<locals>", "")].append(seconds)
    try:
        return [timed(piece) for piece in pieces]
    finally:
        state["mark"] += time.process_time() - started
        state["is_parallel"] = False


def report() -> None:
    calls = [seconds for some in phases.values() for seconds in some]
    alone, parallel = sum(serial.values()), sum(map(sum, calls))
    whole = alone + parallel
    bound = alone + sum(max(*seconds, sum(seconds) / WANTED) for seconds in calls)
    print(f"{whole:.2f} s on one thread, of which {alone:.3f} s, or {alone / whole:.1%}, is serial")
    for line, seconds in serial.most_common(SHOWN):
        print(f"  {seconds:6.3f} s  {line}")
    print(
        f"{sum(map(len, calls)):,} pieces; the phases, each with the share of its largest pieces:"
    )
    totals = {name: sum(map(sum, some)) for name, some in phases.items()}
    for name in sorted(totals, key=totals.get, reverse=True)[:SHOWN]:
        print(f"  {totals[name]:6.3f} s  {sum(map(max, phases[name])) / totals[name]:6.1%}  {name}")
    # A short phase has few pieces by design, and counts in the bound below.
    long = [seconds for seconds in calls if sum(seconds) > whole / 100]
    largest = max((max(seconds) / sum(seconds) for seconds in long), default=0)
    print(f"in the phases that take over 1% of the job, the largest piece is {largest:.1%}")
    print(f"at best {whole / bound:.1f}x on {WANTED} threads")


importlib.import_module("bsp.cli.commands")
threads.each, state["mark"] = timed_each, time.process_time()
signal.signal(signal.SIGALRM, note_serial)
signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
try:
    main()
finally:
    signal.setitimer(signal.ITIMER_REAL, 0)
    report()
