"""Runs a notebook's controller and engines, and ends them however the notebook's kernel ends.

Its argument is their folder. Each line of its input is a command to start, as a JSON list. Once
the input closes, a list is empty or a command ends, it ends all and removes the folder.
"""

import json
import shutil
import subprocess
import sys
import threading
from contextlib import suppress
from itertools import takewhile

import psutil

END_SECONDS = 5.0


def main(folder: str) -> None:
    is_over, launchers = threading.Event(), list[int]()

    def watch(process: "subprocess.Popen[bytes]") -> None:
        process.wait()
        is_over.set()

    def start_commands() -> None:
        try:
            for command in takewhile(bool, map(json.loads, sys.stdin)):
                process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
                launchers.append(process.pid)
                threading.Thread(target=watch, args=[process], daemon=True).start()
        finally:
            is_over.set()

    threading.Thread(target=start_commands, daemon=True).start()
    is_over.wait()
    every = psutil.Process().children(recursive=True)
    # salloc gives back its allocation when its command has ended, but not if it is killed.
    below = [process for process in every if process.pid not in launchers]
    for end, processes in [("terminate", every), ("kill", below), ("kill", every)]:
        for process in processes:
            with suppress(psutil.Error):
                getattr(process, end)()
        psutil.wait_procs([x for x in every if x not in below], END_SECONDS)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
