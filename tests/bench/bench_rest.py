"""The live monitor on a machine at rest, beside htop. Both run at once and refresh each second."""
import os
import subprocess
import time
from contextlib import ExitStack, closing

from measuring import Measure, cpu_s, memory_mib, need, voluntary_switches
from support import WAKETOP, need_tracing
from terminal import Terminal

SETTLE_S, WATCH_S = 10, 30
MANY_PROCESSES = 1000


def count_processes():
    return sum(name.isdigit() for name in os.listdir("/proc"))


def watch(case, command=(WAKETOP,)):
    with closing(Terminal(*command)) as ours, \
            closing(Terminal("htop", "-d", "10", env={"HTOPRC": os.devnull})) as peer:
        ours.wait_for("LIVE")
        peer.wait_for("Tasks")
        pids = ours.pid, peer.pid
        time.sleep(SETTLE_S + 0.5)  # between two refreshes, so that each is counted whole or not
        resident_mib = memory_mib(ours.pid)
        cpu_before_s, switches_before = [cpu_s(pid) for pid in pids], voluntary_switches(ours.pid)
        time.sleep(WATCH_S)
        ours_ms, peer_ms = [(cpu_s(pid) - before_s) * 1e3 / WATCH_S
                            for pid, before_s in zip(pids, cpu_before_s)]
        switches = voluntary_switches(ours.pid) - switches_before
    return [Measure(f"{case}: CPU time", ours_ms, "ms/s", peer_ms, "htop", at_most=0.35),
            Measure(f"{case}: voluntary context switches", switches / WATCH_S, "/s", at_most=2),
            Measure(f"{case}: resident after {SETTLE_S} s", resident_mib, "MiB", at_most=16)]


def measures():
    need_tracing()
    need("htop")
    yield from watch("at rest")
    with ExitStack() as sleepers:
        for _ in range(MANY_PROCESSES - count_processes()):
            sleeper = sleepers.enter_context(subprocess.Popen(["sleep", "600"]))
            sleepers.callback(sleeper.kill)
        yield from watch(f"at rest, {MANY_PROCESSES:,} processes")
