"""The hosts of `--hosts`, and which of them still answer. Imports nothing heavy."""

import contextlib
import os
import re
import signal
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bsp.coordinator import launcher
from bsp.errors import InputError

NAME = re.compile(r"(\w[\w.-]*)(?::([1-9]\d{0,5})| +slots=([1-9]\d{0,5}))?")
PROBES_AT_ONCE = 32


def ranks_by_host(given: str, ranks: int) -> dict[str, int]:
    """Share the ranks among the hosts of a list or a file, by their slots if those are given."""
    is_file = "/" in given or ("," not in given and Path(given).is_file())
    try:
        lines = Path(given).read_text("utf-8-sig").splitlines() if is_file else given.split(",")
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot read the hosts in {given}: {error}") from None
    slots: Counter[str] = Counter()
    for number, line in enumerate(lines, 1):
        if not (text := " ".join(line.partition("#")[0].split())):
            continue
        if not (host := NAME.fullmatch(text)):
            place = f"{given}, line {number}" if is_file else "--hosts"
            raise InputError(f"{place}: expected HOST or HOST:SLOTS, not {text!r}")
        slots[host[1]] += int(host[2] or host[3] or 1)
    if not slots:
        raise InputError("--hosts names no host")
    shares, before, total = {}, 0, slots.total()
    for name, count in slots.items():
        shares[name] = -(-ranks * (before + count) // total) - -(-ranks * before // total)
        before += count
    return {name: share for name, share in shares.items() if share}


def answering(hosts: dict[str, int], seconds: float) -> dict[str, int]:
    """Those on which the launcher can start a process."""

    def answers(host: str) -> bool:
        return can_start(launcher.launch_command(1, {host: 1}), seconds)

    with ThreadPoolExecutor(PROBES_AT_ONCE) as pool:
        flags = list(pool.map(answers, hosts))
    return {host: hosts[host] for host, flag in zip(hosts, flags, strict=True) if flag}


def can_start(launch_command: list[str], seconds: float) -> bool:
    with subprocess.Popen(
        [*launch_command, "true"],
        env=launcher.environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as probe:
        try:
            return probe.wait(seconds) == 0
        except subprocess.TimeoutExpired:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(probe.pid, signal.SIGKILL)
            return False


class Patrol:
    """Probes hosts in the background, for as long as no rank could report their loss."""

    def __init__(self, hosts: dict[str, int], seconds: float) -> None:
        self.hosts, self.seconds = hosts, seconds
        self.lost: list[str] = []
        self._quiet, self._round = 0.0, threading.Thread()

    def tick(self, seconds: float, is_needed: bool) -> None:
        """So much time has passed. A loss is known within 5/3 of the limit."""
        self._quiet = (self._quiet + seconds) * is_needed
        if self._quiet > self.seconds * 2 / 3 and not self._round.is_alive():
            self._quiet, self._round = 0.0, threading.Thread(target=self._probe, daemon=True)
            self._round.start()

    def _probe(self) -> None:
        self.lost = sorted(self.hosts.keys() - answering(self.hosts, self.seconds).keys())
