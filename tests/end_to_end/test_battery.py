"""The real program on a machine whose battery is a folder of files."""
import os
import shutil

import support
from powered_machine import CLASSES, PoweredMachine


class Battery(support.Case):
    def setUp(self):
        support.need_tracing()  # a mount namespace needs the same rights
        super().setUp()
        self.machine = PoweredMachine(str(self.folder / "machine"))
        self.machine.add_supply("BAT0", type="Battery", status="Discharging", power_now=8_000_000,
                                energy_now=40_000_000, energy_full=50_000_000)
        self.battery = f"{self.machine.root}{CLASSES}/power_supply/BAT0"

    def report(self, *arguments):
        return support.report("--collect", "power", *arguments, command=self.machine.command())

    def test_the_shortest_run_has_its_watts_and_joules(self):
        report = self.report("--", "true")
        machine, battery = report["power"]["machine"], report["power"]["battery"]
        self.assertEqual((machine["basis"], machine["watts"]), ("battery", 8))
        self.assertAlmostEqual(machine["energy_uj"], 8 * report["source"]["duration_ns"] / 1000,
                               delta=1000)
        self.assertEqual((battery["status"], battery["charge_percent"], battery["left_ns"]),
                         ("discharging", 80, 5 * 3600 * 10**9))

    def test_one_line_says_that_the_firmware_has_no_rate(self):
        os.remove(f"{self.battery}/power_now")
        report = self.report("--", "true")
        battery = report["power"]["battery"]
        self.assertEqual((battery["watts"], battery["charge_percent"]), (None, 80))
        self.assertIn("gives no rate in watts", report["incomplete"]["power"])
        self.assertNotIn("battery", str(report["warnings"]))

    def test_one_that_vanishes_becomes_unknown(self):
        def told(status):
            export = support.run("export", "--format", "jsonl", "run.wtr", status=None).stdout
            return f'"status":"{status}"' in export

        words = self.machine.command("record", "-o", "run.wtr", "--collect", "power")
        recorder = self.start(*words)
        support.wait_until(lambda: told("discharging"), "the first reading")
        shutil.move(self.battery, "elsewhere")
        support.wait_until(lambda: told("absent"), "the next reading")
        recorder.terminate()
        recorder.wait(support.TIMEOUT_S)
        report = support.report("run.wtr")
        self.assertEqual(report["power"]["machine"]["watts"], 8)
        end_ms = report["source"]["duration_ns"] // 10**6
        battery = support.report("run.wtr", "--from", f"{end_ms - 1}ms")["power"]["battery"]
        self.assertEqual((battery["status"], battery["watts"], battery["charge_percent"]),
                         ("absent", None, None))

    def test_firmware_that_hangs_holds_up_neither_the_capture_nor_the_exit(self):
        os.mkfifo(f"{self.battery}/present")
        report = self.report("-d", "300ms")
        self.assertEqual(report["source"]["duration_ns"], 300 * 10**6)
        self.assertIsNone((report["power"] or {}).get("battery"))
        self.assertIn("The battery's firmware took over a second", str(report["warnings"]))


if __name__ == "__main__":
    support.main()
