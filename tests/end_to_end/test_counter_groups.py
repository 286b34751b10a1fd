"""Delivered speed and residency in the real program: their limits, and doctor's check."""
import os
import platform
import unittest

import support
from powered_machine import PMUS, SHORT_RUN, PoweredMachine

CPUS = sorted(os.sched_getaffinity(0))
TRIAL = "1200ms"  # the check needs 400 ms, and its collector is the last to open


class Counted(support.Case):
    def setUp(self):
        support.need_tracing()
        super().setUp()
        self.machine = PoweredMachine(str(self.folder / "machine"))
        self.machine.add_cycle_pmu(tsc_mhz=100, delivered_mhz=150)
        self.machine.add_pmu("cstate_pkg", {"c6-residency": 0.06}, CPUS[0])

    def report(self, *before):
        return support.report("--collect", "idle,power", *SHORT_RUN,
                              command=[*before, *self.machine.command()])

    def check_figures(self, ours):
        self.assertEqual(ours["idle"]["basis"], "transitions")
        [package] = ours["power"]["packages"]
        self.assertAlmostEqual(package["residency"][0]["percent"], 60, delta=3)
        self.assertEqual(len(ours["power"]["cpus"]), len(ours["idle"]["cpus"]))
        for cpu in ours["power"]["cpus"]:
            self.assertAlmostEqual(cpu["delivered_mhz"], 150, delta=8)

    def test_a_short_report_has_every_figure(self):
        self.check_figures(self.report())

    def test_the_idle_tracepoints_get_their_descriptors_first(self):
        ours = self.report("prlimit", f"--nofile={36 + os.cpu_count()}")
        self.assertEqual(ours["idle"]["basis"], "transitions")
        self.assertIn("ulimit -Hn", ours["incomplete"].get("power") or ours["unavailable"]["power"])

    @unittest.skipUnless(platform.machine() == "x86_64", "only x86 has a TSC")
    def test_doctor_finds_a_tsc_of_the_wrong_rate(self):
        text = support.run("doctor", "-d", TRIAL, command=self.machine.command(), status=1).stdout
        self.assertRegex(text, r"perf: .*\n +RUNS, BUT SOMETHING IS WRONG")
        self.assertRegex(text, r"TSC 100 to 100 MHz .*\s+DISAGREE")


class Real(support.Case):
    @unittest.skipUnless(os.path.exists(f"{PMUS}/msr/events/tsc"), "this needs the msr PMU")
    def test_doctor_finds_that_the_tsc_agrees_with_the_clock(self):
        support.need_tracing()
        self.assertRegex(support.run("doctor", "-d", TRIAL).stdout, r"by rdtsc:\s+they\s+agree")


if __name__ == "__main__":
    support.main()
