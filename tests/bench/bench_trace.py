"""A 128 MiB ring in the monitor, beside libipt's own loops. It repeats a real program's trace."""
import os
import time

from measuring import Measure, cpu_s, memory_mib
from support import WAKETOP, program, run
from terminal import Terminal

RING_MIB = 128
TIMEOUT_S = 900


def decode(loop, *launcher):
    count, seconds = run(loop, "large.wtr", command=[*launcher, program("pt_cost")],
                         timeout=TIMEOUT_S).stdout.split()
    return int(count), float(seconds)


def decode_blocks_beside(pid):
    """A machine's speed drifts more than the two differ, so they take turns on one CPU."""
    cpu = min(os.sched_getaffinity(0))
    for thread in os.listdir(f"/proc/{pid}/task"):
        os.sched_setaffinity(int(thread), {cpu})
    return decode("blocks", "taskset", "--cpu-list", str(cpu))


def await_text(terminal, text, pause_s):
    deadline_s = time.perf_counter() + TIMEOUT_S
    while text not in terminal.text():
        if time.perf_counter() > deadline_s:
            raise AssertionError(f"no {text!r} on this screen:\n{terminal.text()}")
        time.sleep(pause_s)
    return time.perf_counter()


def measures():
    run("record", "-o", "small.wtr", "--step", 10 ** 7, "--", program("router"), "once")
    run("enlarge", "small.wtr", "large.wtr", RING_MIB, command=[program("pt_cost")])
    _, instructions_s = decode("instructions")

    started_s = time.perf_counter()
    terminal = Terminal(WAKETOP, "large.wtr")
    try:
        shown_s = await_text(terminal, "[Instructions]", 0.01)
        before_s = cpu_s(terminal.pid)
        count, blocks_s = decode_blocks_beside(terminal.pid)
        await_text(terminal, f" of {count}]", 0.5)
        counting_s = cpu_s(terminal.pid) - before_s
        peak_mib = memory_mib(terminal.pid, "VmHWM")
    finally:
        terminal.close()
    yield Measure("128 MiB of PT: first screen", shown_s - started_s, "s",
                  instructions_s, "libipt, all", at_most=1 / 50)
    yield Measure("128 MiB of PT: call tree, CPU time", counting_s, "s",
                  blocks_s, "libipt, blocks", at_most=1.3)
    yield Measure("128 MiB of PT: peak memory", peak_mib, "MiB", at_most=RING_MIB + 64)
