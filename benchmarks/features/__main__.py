"""Times every reader, writer, operator and command beside its fastest peer, and checks its answer.

A name with * takes a twentieth of the edges. Run nothing else meanwhile.
"""

import argparse
import math
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
import inputs
from commands import COMMANDS
from files import READERS, WRITERS
from given import Feature, Given, size
from operators import OPERATORS
from processes import print_row, ratio, require
from timing import timed

import bsp

FEATURES = {"read": READERS, "write": WRITERS, "operator": OPERATORS, "command": COMMANDS}


def cells(name: str, feature: Feature, given: Given, repeats: int) -> list[object]:
    """bsp's seconds, and its ratio to the fastest peer."""

    def measured(call) -> tuple[float, object]:
        def arguments() -> list[object]:
            shutil.rmtree(given.out, ignore_errors=True)
            return [
                getattr(given, x) for x in call.__code__.co_varnames[: call.__code__.co_argcount]
            ]

        seconds, answer = timed(call, repeats, arguments)
        return seconds, (feature.measure or size)(answer) if feature.peers else None

    (ours, expected), theirs = measured(feature.ours), {}
    for peer, call in feature.peers.items():
        theirs[peer], found = measured(call)
        require(math.isclose(found, expected), f"{name}: {expected}, but {found} by {peer}")
    best = min(theirs, key=theirs.get, default=None)
    return [ours, f"{ratio(theirs[best], ours)} {best}" if best else "no peer"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", nargs="+", type=int, default=[20_000, 10_000_000])
    parser.add_argument("--only", nargs="+", default=[], metavar="KIND|NAME")
    parser.add_argument("--cores", type=int, default=2, help="the threads of all")
    parser.add_argument("--repeats", type=int, default=3, help="each figure is the median")
    options = parser.parse_args()
    bsp.set_threads(options.cores)
    header = ["Kind", "Name", *(f"{edges:,} edges | Ratio" for edges in options.edges)]
    print("|", " | ".join(header), "|\n" + "|---" * (2 + 2 * len(options.edges)) + "|")
    with tempfile.TemporaryDirectory(prefix="bsp-bench-") as top:
        every = [Given(Path(top, str(edges)), options.cores) for edges in options.edges]
        for given, edges in zip(every, options.edges, strict=True):
            inputs.write(given, edges, seed=edges)
        for kind, features in FEATURES.items():
            for name, feature in features.items():
                if not options.only or {kind, name.rstrip("*")} & set(options.only):
                    row = (
                        x for given in every for x in cells(name, feature, given, options.repeats)
                    )
                    print_row(kind, name.replace("*", "\\*"), *row)


main()
