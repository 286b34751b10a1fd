"""Wakers and interrupts: live against a workload's known answer, and a real trace's own figures."""
import json
import os
import subprocess
from fractions import Fraction
from pathlib import Path

import support
from captures import NS_PER_S, windows_7_trace
from support import WAKETOP, need_tracing, parse_json, program, report, sample

FEWEST_TICKS = 1000


def periods_of(ours):
    return sum(cpu["periods"] for cpu in ours["idle"]["cpus"])


class Live(support.Case):
    def test_noisy_is_charged_for_its_timer_and_for_its_victim(self):
        """On a busy machine its CPUs seldom sleep, so only what holds there too is asserted."""
        need_tracing()
        if not {0, 1} <= os.sched_getaffinity(0):
            self.skipTest("the workload needs CPUs 0 and 1")
        ours = report("--", program("noisy"), 3)
        rows = ours["wakers"]
        self.assertEqual(sum(row["count"] for row in rows), periods_of(ours))
        own = {(row["cause"], row["thread"]): row for row in rows
               if row["process"] == "noisy" and row["module"] is None}
        self.assertNotIn(("timer", "victim"), own)
        self.assertLessEqual(own.get(("timer", "tick-1k"), {"count": 0})["count"], 3100)
        self.assertTrue(any(row["kind"] == "irq" for row in ours["interrupts"]))
        least_idle_ns = min(cpu["idle_ns"] for cpu in ours["idle"]["cpus"][:2])
        if least_idle_ns < 0.8 * ours["source"]["duration_ns"]:
            self.skipTest("the machine is too busy for the ranking to be known")
        tick = own["timer", "tick-1k"]
        self.assertGreater(tick["count"], FEWEST_TICKS)
        self.assertEqual(tick["count"], max(row["count"] for row in own.values()))
        self.assertAlmostEqual(tick["timer_period_ns"], 1e6, delta=2e5)
        self.assertGreater(own["thread", "tick-1k"]["count"], FEWEST_TICKS // 5)
        unknown = sum(row["count"] for row in rows if row["cause"] == "unknown")
        self.assertLess(unknown, 0.05 * periods_of(ours))

    def test_a_capture_shorter_than_a_refresh_has_the_kernel_s_names(self):
        need_tracing()
        kernel = [line.split() for line in Path("/proc/kallsyms").read_text().splitlines()]
        if not any(int(words[0], 16) for words in kernel):
            self.skipTest("the kernel hides its addresses")
        for _ in range(5):  # waketop waits only so long for names, which a busy machine may exceed
            rows = report("-d", "200ms", "--", program("noisy"), 3)["wakers"]
            routines = [row for row in rows if row["cause"] in ("ipi", "timer") and row["module"]]
            nameless = [row for row in routines if row["module"] == "(unnamed routine)"]
            if not nameless:
                break
        self.assertEqual(nameless, [])
        functions = {row["function"] for row in routines if row["function"]}
        if not functions:
            self.skipTest("no routine of the kernel woke a CPU")
        self.assertLessEqual(functions, {words[2] for words in kernel})

    def test_its_own_wake_ups_and_no_others_are_marked(self):
        need_tracing()
        ours = self.start(WAKETOP, "report", "--format", "json", "--interval", "100ms", "-d", "1s",
                          stdout=subprocess.PIPE)
        rows = parse_json(ours.stdout.read())["wakers"]
        self.assertEqual([row for row in rows if row["self"] != (row["pid"] == ours.pid)], [])
        if not any(row["self"] for row in rows):
            self.skipTest("waketop woke no idle CPU")

    def test_without_the_collector_the_sections_say_why(self):
        ours = report("--collect", "idle", "-d", "200ms")
        for section in ("wakers", "interrupts"):
            self.assertIsNone(ours[section])
            self.assertIn("--collect", ours["unavailable"][section])


class Windows7(support.Case):
    def test_dpcs_and_isrs_equal_the_sample_s_own_figures(self):
        truth = json.loads(sample("etl/win7-8cpu-cswitch-dpc-isr-stacks.json").read_text())
        tick_ns = Fraction(NS_PER_S, truth["ticks_per_second"])
        ours = report(windows_7_trace())
        self.assertEqual(sum(row["count"] for row in ours["wakers"]), periods_of(ours))
        for kind in ("dpc", "isr"):
            rows = {row["module"]: row for row in ours["interrupts"] if row["kind"] == kind}
            wanted = truth["dpc_isr"][kind]
            self.assertEqual(set(rows), set(wanted["per_module"]))
            on_thread = [row["on_thread"] for row in rows.values() if row["on_thread"]]
            self.assertEqual(sum(part["count"] for part in on_thread),
                             truth["by_event"]["kernel/0x0f42/v2"] if kind == "dpc" else 0)
            on_thread_ns = sum(part["total_ns"] for part in on_thread)
            for module, figures in wanted["per_module"].items():
                with self.subTest(kind=kind, module=module):
                    self.check(rows[module], figures, tick_ns, on_thread_ns)
            for cpu, figures in wanted["per_cpu"].items():
                shares = [share for row in rows.values() for share in row["cpus"]
                          if share["cpu"] == int(cpu)]
                with self.subTest(kind=kind, cpu=cpu):
                    self.check({"count": sum(share["count"] for share in shares),
                                "total_ns": sum(share["total_ns"] for share in shares),
                                "max_ns": max(share["max_ns"] for share in shares)},
                               figures, tick_ns, on_thread_ns)

    def check(self, ours, wanted, tick_ns, on_thread_ns):
        """Each run is rounded to a nanosecond. The sample's times include threaded DPCs."""
        self.assertEqual(ours["count"], wanted["count"])
        self.assertEqual(ours["max_ns"], round(wanted["max_ticks"] * tick_ns))
        missing_ns = wanted["ticks"] * tick_ns - ours["total_ns"]
        self.assertGreaterEqual(missing_ns, -ours["count"] / 2)
        self.assertLessEqual(missing_ns, ours["count"] / 2 + on_thread_ns)


if __name__ == "__main__":
    support.main()
