"""A full report of a large perf.data, beside perf's own summary of the same scheduler events."""
import os

from measuring import MIB, Measure, cost, median_costs, need
from support import PERF, WAKETOP, need_tracing, program

EVENTS = "power:cpu_idle,sched:sched_switch,sched:sched_waking,timer:hrtimer_expire_entry"


def measures():
    need_tracing()
    need("perf")
    cpus = os.sched_getaffinity(0)
    cost(*PERF, "record", "-o", "perf.data", "-a", "-m", "16M", "-e", EVENTS, "--",
         program("wakestorm"), "-r", "max", "-c", max(cpus), "-p", min(cpus), "-s", 3)
    ours, peer = median_costs([WAKETOP, "report", "perf.data"],
                              [*PERF, "sched", "timehist", "--summary"], rounds=3)
    yield Measure(f"report of a {os.path.getsize('perf.data') // MIB} MiB perf.data: CPU time",
                  ours.cpu_s * 1e3, "ms", peer.cpu_s * 1e3, "perf sched timehist -s", at_most=1)
