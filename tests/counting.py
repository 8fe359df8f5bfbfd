"""A small job that a test can hold up or break in superstep 4, by making a file.

With `lag`, all ranks wait there until the job is told to stop, and one for so many seconds more.
With a named pipe `lock`, one holds the interpreter's lock until that is opened for writing.
"""

PROGRAM = """
import ctypes, glob, os, pathlib, time
import bsp

class Count(bsp.Vertex):
    combiner = "sum"

    def compute(self, messages):
        self.value = (self.value or self.id) + sum(messages)
        if self.superstep == 4 and self.id == 1:
            pathlib.Path("reached").touch()
            if os.path.exists("die"):
                os.kill(os.getpid(), 9)
            if os.path.exists("raise"):
                raise KeyError("mine")
            if os.path.exists("lock"):
                ctypes.PyDLL(None).open(b"lock", os.O_RDONLY)
            while os.path.exists("hold"):
                time.sleep(0.01)
        is_first_run = "SLURM_RESTART_COUNT" not in os.environ
        if self.superstep == 4 and os.path.exists("lag") and is_first_run:
            while not glob.glob(".bsp-*/stop"):
                time.sleep(0.1)
            time.sleep(float(pathlib.Path("lag").read_text()) * (self.id == 1))
        if self.superstep < 7:
            self.send_to_neighbors(self.value)
        self.vote_to_halt()
"""


def lay_out(folder):
    (folder / "count.py").write_text(PROGRAM)
    (folder / "ring.txt").write_text("1 2\n2 3\n3 1\n")
    return folder


def expected():
    values = [1, 2, 3]
    for _ in range(7):
        values = [values[i] + values[i - 1] for i in range(3)]
    return "id,value\n" + "".join(f"{i + 1},{value}\n" for i, value in enumerate(values))
