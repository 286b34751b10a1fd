"""What `power` adds to the live monitor at rest, on made-up PMUs that are really opened and read.

The monitor runs with and without it. Both are kept on CPU 0, so that CPU 1 sleeps, and perf counts
the calls that each sends there. A plain read of CPU 1's counter shows that the count can rise.
"""
import os
import subprocess
import sys
import time
import unittest
from contextlib import ExitStack, closing

import bench_rest
from measuring import Measure, cpu_s, need, voluntary_switches
from powered_machine import PoweredMachine
from support import PERF, need_tracing, run
from terminal import Terminal

SETTLE_S, WATCH_S = 5, 30
OTHER_DEFAULTS = "idle,perf,wakers,running,memory"
# This is logged even where a store wakes the CPU, and no interrupt. The scheduler's own calls are
# left out: they hand a frame to the terminal, with or without power.
CALL = "csd:csd_queue_cpu"
TO_CPU_1 = "cpu == 1 && func.function != sched_ttwu_pending && func.function != nohz_csd_func"
PLAIN_READER = """
import ctypes, os, struct, time
PERF_EVENT_OPEN, SOFTWARE, SIZE = 298, 1, 64
clock = struct.pack("II", SOFTWARE, SIZE).ljust(SIZE, bytes(1))
counter = ctypes.CDLL(None).syscall(PERF_EVENT_OPEN, clock, -1, 1, -1, 0)
while os.read(counter, 8):
    print("read", flush=True)
    time.sleep(1)
"""


def make_machine(packages):
    machine = PoweredMachine(os.path.abspath(f"machine-{packages}"))
    cpumask = f"0-{packages - 1}"
    machine.set_packages(0, packages - 1)
    machine.add_energy_pmu({"pkg": 4.2, "cores": 1.5, "gpu": 0.3, "ram": 0.8}, cpumask)
    machine.add_cycle_pmu(tsc_mhz=2000, delivered_mhz=3000, busy_share=0.02)
    machine.add_pmu("cstate_core", {f"c{n}-residency": 0.6 for n in (1, 6, 7)}, "0-1")
    machine.add_pmu("cstate_pkg", {f"c{n}-residency": 0.3 for n in (2, 3, 6, 8, 10)}, cpumask)
    if packages == 1:
        machine.add_supply("BAT0", type="Battery", present=1, status="Discharging",
                           power_now=7_900_000, energy_now=50_000_000, energy_full=62_000_000)
    return machine


def start_counting(*arguments):
    return subprocess.Popen([*PERF, "stat", "-x,", *map(str, arguments), "sleep", str(WATCH_S)],
                            stderr=subprocess.PIPE, text=True)


def count_per_s(counting):
    lines = counting.communicate()[1].splitlines()
    if counting.returncode != 0 or not lines:
        raise RuntimeError(f"perf stat failed: {lines}")
    return sum(int(line.split(",")[0].replace("<not counted>", "0")) for line in lines) / WATCH_S


def count_calls(pid):
    return start_counting("-e", CALL, "--filter", TO_CPU_1, "-p", pid)


def count_wakeups(pid):
    """The times that one of its threads is woken, other than by another of them."""
    tids = os.listdir(f"/proc/{pid}/task")
    woken = " || ".join(f"pid == {tid}" for tid in tids)
    others = " && ".join(f"common_pid != {tid}" for tid in tids)
    return start_counting("-a", "-e", "sched:sched_waking", "--filter", f"({woken}) && {others}")


def compare(case, machine):
    with ExitStack() as stack:
        def start(*words, shows):
            terminal = stack.enter_context(closing(Terminal(*words)))
            terminal.wait_for(shows)
            time.sleep(0.3)  # so that no two refresh at the same moment
            return terminal.pid

        ours = start(*machine.command(), shows="package (0 )?state")
        plain = start(*machine.command("--collect", OTHER_DEFAULTS), shows="LIVE")
        reader = start(sys.executable, "-c", PLAIN_READER, shows="read")
        time.sleep(SETTLE_S)
        before = [(cpu_s(pid), voluntary_switches(pid)) for pid in (ours, plain)]
        time.sleep(WATCH_S)
        (ours_ms, switches), (plain_ms, plain_switches) = [
            ((cpu_s(pid) - before_s) * 1e3 / WATCH_S, (voluntary_switches(pid) - count) / WATCH_S)
            for pid, (before_s, count) in zip((ours, plain), before)]
        # These apart, since being counted costs them time.
        counts = [count_wakeups(ours), count_wakeups(plain),
                  count_calls(ours), count_calls(reader)]
        wakeups, plain_wakeups, calls, reader_calls = map(count_per_s, counts)
    one_more = 1 + 1.5 / WATCH_S  # a refresh may fall on either side of an end
    peer = "without power"
    return [
        Measure(f"{case}: wake-ups", wakeups, "/s", plain_wakeups, peer, at_most=one_more),
        Measure(f"{case}: voluntary context switches", switches, "/s", plain_switches, peer),
        Measure(f"{case}: IPIs to the sleeping CPU", calls, "/s", reader_calls, "a plain read",
                at_most=0),
        Measure(f"{case}: CPU time", ours_ms, "ms/s", plain_ms, peer),
    ]


def measures():
    need_tracing()
    need("htop")
    need("perf")
    allowed = os.sched_getaffinity(0)
    if not {0, 1} <= allowed:
        raise unittest.SkipTest("this needs CPUs 0 and 1")
    if CALL not in run("list", "tracepoint", command=PERF).stdout:
        raise unittest.SkipTest(f"counting IPIs needs the tracepoint {CALL}")
    laptop = make_machine(1)
    yield from bench_rest.watch("a laptop at rest", laptop.command())
    os.sched_setaffinity(0, {0})
    try:
        yield from compare("a laptop", laptop)
        yield from compare("two packages", make_machine(2))
    finally:
        os.sched_setaffinity(0, allowed)
