"""What the tests of memory growth and heap tracing share."""
import os
import signal
import subprocess
import unittest
from pathlib import Path

import support
from support import WAKETOP, program, report, run, wait_until

KIB, MIB = 1024, 1024 * 1024
EXACT = ("--collect", "heap", "--heap-sample", "0")
FAMILY = {"malloc": 1001, "calloc": 1002, "seed": 0, "realloc": 1000003, "reallocarray": 1004,
          "memalign": 1005, "posix_memalign": 1006, "aligned_alloc": 1008, "valloc": 1009,
          "strdup": 13}
NOBODY = 65534


def need_uprobes():
    support.need_tracing()
    if os.uname().machine != "x86_64" or not Path("/sys/bus/event_source/devices/uprobe").exists():
        raise unittest.SkipTest("attaching needs uprobes on x86-64")


def traced(result):
    return [process for process in result["heap"]["processes"] if process["tracing"]]


def held(process, function):
    return sum(stack["outstanding_bytes"] for stack in process["stacks"]
               if function in stack["frames"])


def callers(process):
    return [stack["frames"][0] for stack in process["stacks"]]


class HeapCase(support.Case):
    def assert_leak_first(self, process):
        self.assertEqual(process["tracing"]["state"], "tracing")
        leak = process["stacks"][0]
        self.assertEqual(leak["frames"][:3], ["parse_header", "handle_request", "main"])
        self.assertRegex(leak["lines"][0], r"^leaky\.c:\d+$")
        self.assertTrue(20 * KIB < leak["growth_bytes_per_s"] < 400 * KIB, leak)

    def assert_warns(self, result, text):
        self.assertIn(text, " ".join(result["warnings"]))


class AttachedCase(HeapCase):
    def setUp(self):
        need_uprobes()
        super().setUp()

    def start_at_gate(self, *words, preload="", **options):
        """The program waits before main until its standard input is closed."""
        target = self.start(*words, env={"LD_PRELOAD": f"{preload} {program('libgate.so')}"},
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        self.assertEqual(target.stdout.readline(), b"\n")
        return target

    def attach(self, *targets):
        """Gives each a waketop of its own, and returns the last once all the probes are set."""
        for target in targets:
            mark = f"{self.folder}/{target.pid}.wtr"
            waketop = self.start(WAKETOP, "record", "-o", mark, "--collect", "heap", "--pid",
                                 target.pid, "--interval", "250ms", env={"RECORDING": mark},
                                 stderr=subprocess.DEVNULL)
            waketop.mark = mark
            target.waketop = waketop
        for target in targets:
            wait_until(lambda: "Heap of" in run("report", f"{target.pid}.wtr", status=None).stdout,
                       "the probes")
        return waketop

    def heap(self, target):
        [process] = traced(report(f"{target.pid}.wtr"))
        return process

    def last_heap(self, target):
        """Waits for tracing to end by itself."""
        wait_until(lambda: self.heap(target)["tracing"]["state"] != "tracing", "the trace's end")
        target.waketop.send_signal(signal.SIGINT)  # unlike SIGTERM, it waits for names
        self.assertEqual(target.waketop.wait(), 0)
        return self.heap(target)

    def trace_whole(self, *targets):
        """Lets them through their gates. Each must end well, and have been traced exactly."""
        self.attach(*targets)
        for target in targets:
            target.stdin.close()
        heaps = []
        for target in targets:
            self.assertEqual(target.wait(), 0, target.args)
            heaps.append(self.last_heap(target))
            self.assertFalse(heaps[-1]["tracing"]["approximate"], heaps[-1]["tracing"])
        return heaps
