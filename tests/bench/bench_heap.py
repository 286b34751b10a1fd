"""What heap tracing costs a program beside heaptrack, the ledger, and the scan beside htop."""
import os
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing

from measuring import Measure, cpu_s, need
from support import WAKETOP, program, run
from terminal import Terminal

ALLOCATIONS, ROUNDS = 3_000_000, 5
THREADS, THREAD_ALLOCATIONS = 4, 1_000_000
PROCESSES, SETTLE_S, WATCH_S = 1000, 5, 20


def target_s(*words: object) -> float:
    """The CPU time that a workload reports of itself, without the tracer's own processes."""
    result = run(command=words)
    return float(re.search(r"cpu_seconds=(\S+)", result.stdout + result.stderr)[1])


def tracing(case: str, workload: tuple[object, ...], allocations: int) -> Iterator[Measure]:
    ours = WAKETOP, "report", "--collect", "heap"
    commands = (workload, (*ours, "--", *workload), (*ours, "--heap-sample", 0, "--", *workload),
                ("heaptrack", "-o", "heaptrack-out", *workload))
    runs = [[target_s(*command) for command in commands] for _ in range(ROUNDS)]
    plain, sampled, exact, peer = [statistics.median(times) * 1e9 / allocations
                                   for times in zip(*runs)]
    for mode, traced, limit in (("sampled", sampled, 0.05), ("exact", exact, 0.5)):
        yield Measure(f"heap, {mode}, {case}: added per allocation", traced - plain, "ns",
                      peer - plain, "heaptrack", at_most=limit)


def ledger() -> Iterator[Measure]:
    printed = run(1_000_000, command=[program("ledger_cost")]).stdout
    posted, block_bytes = map(float, printed.split())
    yield Measure("ledger, a million live blocks: operations", posted / 1e6, "M/s", at_least=10)
    yield Measure("ledger: peak memory per live block", block_bytes, "B", at_most=48)


def scan() -> Iterator[Measure]:
    """The whole monitor, on its Heap screen, against the whole of htop."""
    with ExitStack() as stack:
        for _ in range(PROCESSES):
            sleeper = stack.enter_context(subprocess.Popen(["sleep", "600"]))
            stack.callback(sleeper.kill)
        ours = stack.enter_context(closing(Terminal(WAKETOP, "--collect", "memory")))
        peer = stack.enter_context(closing(Terminal("htop", "-d", "10",
                                                    env={"HTOPRC": os.devnull})))
        ours.wait_for("LIVE")
        ours.press("5")
        ours.wait_for(r"1\d\d\d processes")
        peer.wait_for("Tasks")
        pids = ours.pid, peer.pid
        time.sleep(SETTLE_S)
        before = [cpu_s(pid) for pid in pids]
        time.sleep(WATCH_S)
        ours_ms, peer_ms = [(cpu_s(pid) - then) * 1e3 / WATCH_S for pid, then in zip(pids, before)]
    yield Measure(f"scanning {PROCESSES} processes: CPU time", ours_ms, "ms/s", peer_ms, "htop",
                  at_most=0.25)


def measures() -> Iterator[Measure]:
    yield from ledger()
    need("htop")
    yield from scan()
    need("heaptrack")
    for frames in (6, 22):
        leaker = program("leaker"), "-f", "-s", 5, "-c", ALLOCATIONS // 5, "-d", frames - 6
        yield from tracing(f"{frames} frames", leaker, ALLOCATIONS)
    yield from tracing(f"{THREADS} threads", (program("allocators"), "threads", THREADS),
                       THREADS * THREAD_ALLOCATIONS)
