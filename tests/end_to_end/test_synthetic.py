"""Machines and names that no real sample has, from synthetic traces."""
import csv
import io
import re

import support
from captures import NS_PER_S, check_sums, each_cpu, without_source
from support import ROOT, WAKETOP, program, report, run

SLEEPING = "length 1s\ncpu all every 100ms until 1s sleep 99ms 0\n"


def synthesize(scenario):
    run("-", "trace.etl", command=[program("synthesize")], input=scenario.encode())
    return "trace.etl"


def synthesize_named(name):
    return synthesize((ROOT / "tests" / "scenarios" / f"{name}.txt").read_text())


class Laptop(support.Case):
    def test_the_report_has_the_scenario_s_figures(self):
        ours = report(synthesize_named("laptop"))
        check_sums(self, ours)
        self.assertEqual(each_cpu(ours, "periods"), [1500, 100, 6080, 90, 40, 40, 40, 36])
        self.assertEqual(each_cpu(ours, "failed"), [0, 0, 0, 1, 0, 0, 0, 0])
        self.assertAlmostEqual(each_cpu(ours, "unknown_ns")[7], NS_PER_S, delta=10**6)
        states = each_cpu(ours, "states")[2]
        self.assertEqual([(state["name"], state["periods"]) for state in states],
                         [("C1", 0), ("C6", 6000), ("C10", 80)])

    def test_a_recording_of_it_has_the_same_report(self):
        run("record", synthesize_named("laptop"), "-o", "copy.wtr")
        self.assertEqual(without_source(report("copy.wtr")), without_source(report("trace.etl")))

    def test_the_monitor_points_at_the_restless_cpu(self):
        terminal = self.terminal(WAKETOP, synthesize_named("laptop"), size=(120, 40))
        for wanted in (r"4P\+4E", "! CPU 2 .*C10", r"^ +7 E .*\?\?\?", "^ *platform"):
            terminal.wait_for(wanted)
        terminal.press("2", "j", "j", "End", "p")
        terminal.wait_for("C6 for 970 µs")
        terminal.wait_for("idle too short")
        terminal.quit()


class ManyCpus(support.Case):
    def test_1024_cpus_group_and_open_down_to_one(self):
        trace = synthesize(f"cpus 1024\ngroups {'64 ' * 16}\nstate C1 1 1us 2us 1000\n{SLEEPING}")
        self.assertEqual(each_cpu(report(trace), "periods"), [10] * 1024)
        terminal = self.terminal(WAKETOP, trace, size=(80, 24))
        terminal.wait_for("Processors by ")
        terminal.press(*["Enter"] * 6)
        terminal.wait_for(r"(?s)\[2 Idle\].*CPU 0: idle lengths")
        terminal.quit()


class HostileNames(support.Case):
    NAME = "=1+1\033]2;title\007\u009b\"x,"

    def setUp(self):
        super().setUp()
        synthesize(f"cpus 2\nmodel {self.NAME}\nstate C1 1 1us 2us 1000\n{SLEEPING}"
                   "image 0 0xfffff80000000000 0x1000 \\drivers\\intelppm.sys\n")

    def test_never_reach_the_terminal_as_control_codes(self):
        text = run("report", "trace.etl").stdout
        self.assertIn("]2;title", text)
        self.assertNotRegex(text, "[\033\007\u009b]")
        terminal = self.terminal(WAKETOP, "trace.etl", size=(200, 60))
        terminal.wait_for(re.escape("]2;title"))
        self.assertNotEqual(terminal.ask("pane_title"), "title")

    def test_never_reach_a_csv_as_a_formula(self):
        text = run("report", "trace.etl", "--format", "csv").stdout
        values = {figure: value for _, _, figure, value in csv.reader(io.StringIO(text))}
        self.assertRegex(values["cpu_model"], r"^[^=+@-].*1\+1.*\"x,$")

    def test_stay_one_json_string(self):
        self.assertRegex(report("trace.etl")["source"]["cpu_model"], r"^=1\+1.*\"x,$")


if __name__ == "__main__":
    support.main()
