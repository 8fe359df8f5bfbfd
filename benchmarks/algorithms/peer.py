"""One peer's process. It times the cases that its input names, and an alarm ends a slow one."""

import importlib
import os
import pickle
import signal
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1]))
from cases import Library, Peer, arguments, cases_of, package_of
from forms import Forms
from timing import timed


def measured(peer: Peer, given: Forms, repeats: int, limit: float) -> tuple[float, object]:
    def armed() -> list[object]:
        signal.setitimer(signal.ITIMER_REAL, 0)
        folder = Path(tempfile.mkdtemp())
        found = arguments(peer.call, given, prepared=prepared, folder=folder)
        signal.setitimer(signal.ITIMER_REAL, limit)
        return found

    prepare = peer.prepare or (lambda: None)
    prepared = prepare(*arguments(prepare, given, folder=Path(tempfile.mkdtemp())))
    seconds, result = timed(peer.call, repeats, armed)
    signal.setitimer(signal.ITIMER_REAL, 0)
    return seconds, peer.answer(result)


def main() -> None:
    library, path = sys.argv[1:]
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a peer prints must not spoil the replies
    warnings.simplefilter("ignore")
    package = package_of(library)
    stored = np.load(path)
    given = Forms(stored["ends"], stored["weights"], int(stored["count"]), bool(stored["directed"]))
    given.cores, given.seed = int(stored["cores"]), int(stored["seed"])
    for line in sys.stdin:
        subject, number, repeats, limit, name = line.rstrip("\n").split(" ", 4)
        peer = cases_of(subject)[int(number)].peers[name]
        for module in Library.named:
            if module.split(".")[0] == package:
                importlib.import_module(module)
        pickle.dump(measured(peer, given, int(repeats), float(limit)), replies, protocol=4)
        replies.flush()


main()
