"""Comparisons, triggers and metrics of live captures, on a machine of known watts."""
import os
import re
import shutil

import support
from powered_machine import PoweredMachine
from support import parse_json, run


class PowerAutomation(support.Case):
    def setUp(self):
        support.need_tracing()  # a mount namespace needs the same rights
        super().setUp()

    def machine(self, name, watts=None, battery=None):
        """The command that runs waketop there."""
        machine = PoweredMachine(str(self.folder / name))
        if watts:
            machine.add_energy_pmu({"pkg": watts, "cores": watts / 2})
        if battery:
            machine.add_supply("BAT0", type="Battery", status=battery, power_now=8_000_000,
                               energy_now=40_000_000, energy_full=50_000_000)
        return machine.command()

    def record(self, name, *arguments, collect="power", **hardware):
        return run("record", "-d", "300ms", "-o", f"{name}.wtr", "--collect", collect, *arguments,
                   command=self.machine(name, **hardware))

    def test_diff_tells_the_saving_and_judges_the_watts(self):
        self.record("hungry", watts=20)
        self.record("frugal", watts=10)
        self.record("unplugged", battery="Discharging")
        fixed = run("diff", "hungry.wtr", "frugal.wtr", "--fail-if", "watts>+10%",
                    "--format", "json")
        self.assertAlmostEqual(parse_json(fixed.stdout)["saving"]["watts"], 10, delta=4)
        self.assertIn("\nCost ", run("diff", "frugal.wtr", "hungry.wtr", "--fail-if", "watts>+2W",
                                     status=3).stdout)
        self.assertIn("the watts are of package 0 before, but of the battery after",
                      run("diff", "hungry.wtr", "unplugged.wtr", "--fail-if", "watts>+10%",
                          status=1).stderr)

    def test_a_drain_fires_its_trigger_and_no_other(self):
        said = self.record("drain", "--trigger", "watts>15", "--trigger", "watts>3000",
                           watts=20).stderr
        self.assertEqual(re.findall(r"at [\d.]+ s, (.*) drew [\d.]+ W", said),
                         ["watts>15: the processor package"])
        self.assertNotIn("cannot fire", said)
        self.assertTrue(os.path.exists("drain.wtr"))

    def test_a_trigger_without_its_figure_is_warned_of(self):
        self.assertIn("'watts>15' cannot fire. It was not collected; add power to --collect.",
                      self.record("off", "--trigger", "watts>15", collect="idle", watts=20).stderr)
        said = self.record("mains", "--trigger", "watts>1", "-d", "2500ms", battery="Full").stderr
        self.assertRegex(said, "(?s)cannot fire yet. It needs a battery.*cannot fire. It needs")
        self.assertFalse(os.path.exists("mains.wtr"))

    def test_promtool_accepts_the_metrics(self):
        if not shutil.which("promtool"):
            self.skipTest("promtool, from the prometheus package, is not installed")
        text = run("report", "-d", "2s", "--collect", "power", "--format", "openmetrics",
                   command=self.machine("laptop", watts=4, battery="Discharging")).stdout
        self.assertIn("waketop_zone_watts{", text)
        run("check", "metrics", command=["promtool"], input=text.encode())


if __name__ == "__main__":
    support.main()
