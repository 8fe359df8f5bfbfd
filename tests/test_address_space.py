"""Under `ulimit -v`, memory that is only reserved counts too."""

import subprocess
import sys

import polars as pl
import pytest

from bsp.coordinator.launcher import environment

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]

RESERVED = """
import sys, bsp
def reserved():
    return 1024 * int(open("/proc/self/status").read().split("VmPeak:")[1].split()[0])
bsp.read(sys.argv[1])
before = reserved()
print(bsp.read(sys.argv[2]).num_edges, reserved() - before)
"""


def run(script, *arguments, kilobytes, **variables):
    command = ["sh", "-c", f'ulimit -v {kilobytes} && exec "$@"', "sh", sys.executable, "-P", "-c"]
    threads = {"BSP_THREADS": "2", "POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}
    variables = environment() | threads | variables
    return subprocess.run(
        [*command, script, *arguments], env=variables, capture_output=True, text=True, timeout=120
    )


def long_texts(rows):
    ids = pl.int_range(rows).cast(pl.String).str.pad_start(60, "x")
    return pl.select(source=ids, target=ids.reverse(), note=ids)


@pytest.mark.parametrize("shape", ["long ids", "one long row"])
def test_little_more_is_reserved_than_used(tmp_path, shape):
    table = long_texts(200_000 if shape == "long ids" else 1000)
    if shape == "one long row":
        table[500, "note"] = "x" * 40_000_000
    table.write_csv(large := tmp_path / "large.csv")
    table.head(10).write_csv(small := tmp_path / "small.csv")
    done = run(RESERVED, small, large, kilobytes=6_000_000)
    edges, reserved = map(int, done.stdout.split())
    assert edges == table.height
    # The sample for inferring the schema holds the long row too, and glibc reserves by 64 MiB.
    assert reserved < (9 if shape == "long ids" else 12) * large.stat().st_size


def test_many_threads_share_their_arenas(tmp_path):
    long_texts(1000).write_csv(path := tmp_path / "g.csv")
    script = RESERVED + "print(reserved())"
    many = {"POLARS_MAX_THREADS": "48", "GLIBC_TUNABLES": "glibc.malloc.arena_max=512"}
    assert int(run(script, path, path, kilobytes=60_000_000, **many).stdout.split()[-1]) < 2e9


def test_what_cannot_fit_is_refused(tmp_path):
    (path := tmp_path / "g.gr").write_text("p sp 200000000 1\na 1 2 3\n")
    done = run(RESERVED, path, path, kilobytes=3_000_000, BSP_FREE_BYTES=str(10**12))
    assert "`ulimit -v` holds to 3.1 GB" in done.stderr
