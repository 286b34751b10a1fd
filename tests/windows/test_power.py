"""Energy meters and batteries, whose rates the stand-in knows.

tests/windows/standin/devices.h says how they are described. A stand-in meter's energy and time
stamps come from one reading of the clock, so watts are exact however busy the test machine is.
"""
import shutil

import wine
import support
from test_doctor import words
from test_live import STEADY

S = 1000 * 1000 * 1000
WITHOUT_RIGHTS = {"fail": "StartTrace=5"}
TWO_PACKAGES = {"groups": "2,2", "packages": 1}
INTEL = (":RAPL_Package0_PKG=4200,RAPL_Package0_DRAM=700,RAPL_Package0_PP0=1500,"
         "RAPL_Package0_PP1=250")
AMD = (":RAPL_Package0_Core1_CORE=900;:RAPL_Package0_PKG=9000,RAPL_Package0_Core0_CORE=800;"
       ":VDDCR_VDD Energy=5000,VDDCR_SOC Energy=3000,Current Socket Energy=9100,Apu Energy=8900")
ONE = ":RAPL_Package0_PKG=4000"
LAPTOP = "rate=-7900 capacity=40500 full=50000"
SYSTEM, RELATIVE, SHORT_TERM = 0x80000000, 0x40000000, 0x20000000
NAP = """
cpus 2
length 30s
state C1 1 1us 1us 0
cpu all every 10ms until 1500ms sleep 9ms 0
cpu 0 at 1501ms kernel 0x1230 v2 u64:0,10000000
cpu 0 at 21499ms kernel 0x1231 v2 u64:0
cpu all at 21500ms every 10ms until 30s sleep 9ms 0
"""


def rounded(watts):
    return None if watts is None else round(watts, 2)


def zones(report):
    return {zone["name"]: rounded(zone["watts"]) for zone in report["power"]["zones"]}


def total(report):
    machine = report["power"]["machine"]
    return machine["basis"], rounded(machine["watts"])


def battery(report):
    found = report["power"]["battery"]
    return found["status"], rounded(found["watts"]), found["charge_percent"]


def interrupt(run, after_measurements):
    """Returns the report."""
    run.machine.wait_for("(?s)" + ".*".join(["measured"] * after_measurements))
    run.order("ctrl-c")
    return support.parse_json(run.finish(status=None).stdout)


class Case(support.Case):
    def watch(self, *options, trace=STEADY, length="300ms", **settings):
        machine = wine.Machine(self, trace, **settings)
        return machine.start_report("-d", length, "--collect", "idle,power", *options)

    def reports(self, *machines, **common):
        """One for each dictionary of settings, all at once."""
        runs = [self.watch(**common, **settings) for settings in machines]
        return [run.report() for run in runs]


class Meters(Case):
    def test_two_intel_packages_behind_the_lag_of_etw(self):
        second = "pending:rapl_package1_pkg=10000"
        run = self.watch(length="3s", meters=f"{INTEL};{second};{ONE}", batteries=LAPTOP,
                         **TWO_PACKAGES)
        report, log = run.report(), run.machine.log()
        self.assertEqual(zones(report), {"package-0": 4.2, "package-0/dram": 0.7, "package-1": 10,
                                         "package-0/core": 1.5, "package-0/uncore": 0.25})
        self.assertEqual(total(report), ("packages", 14.2))
        self.assertEqual(battery(report), ("discharging", 7.9, 81))
        self.assertAlmostEqual(report["power"]["machine"]["energy_uj"], 14.2 * 3e6, delta=14.2e6)
        self.assertEqual(report["warnings"], [])
        self.assertIn("without a driver", report["incomplete"]["power"])
        # At the start, at the first refresh, and then each second; the duplicate never.
        self.assertLessEqual(log.count("METERS 0 measured"), 6)
        self.assertNotIn("METERS 2 measured", log)
        self.assertEqual(log.count("METERS 1 waited for: 22400c"), 1)  # at the end

    def test_the_last_reading_does_not_wait_for_etw_to_stop(self):
        run = self.watch(length="50s", meters=ONE)
        self.assertEqual(total(interrupt(run, after_measurements=2)), ("packages", 4))
        self.assertNotIn("measured", run.machine.log().split("stopped waketop-1")[1])

    def test_a_command_has_all_its_joules_however_long_the_interval(self):
        command = shutil.copy(wine.SLEEPER, self.folder / "errand.exe")  # others seek that name
        cases = [({"meters": ONE}, 3.5),
                 ({"meters": "pending" + ONE, "pause": "3000,100000", **WITHOUT_RIGHTS}, 97)]
        runs = [wine.Machine(self, STEADY, **settings).start_report(
                    "--collect", "idle,power", "--interval", "2m", "-o", f"{length_s}.json",
                    "--", command, 3500)
                for settings, length_s in cases]
        for run, (_, length_s) in zip(runs, cases):
            run.finish(status=None)
            report = support.parse_json((self.folder / f"{length_s}.json").read_text())
            self.assertEqual(total(report), ("packages", 4))
            self.assertGreaterEqual(report["power"]["machine"]["energy_uj"], 4e6 * length_s)

    def test_the_parts_of_an_only_package_have_plain_names(self):
        report = self.watch(meters=INTEL).report()
        self.assertCountEqual(zones(report), ["package-0", "core", "uncore", "dram"])

    def test_amd_counts_only_its_package_and_no_core_is_woken(self):
        run = self.watch(meters=AMD)
        report = run.report()
        self.assertEqual(total(report), ("packages", 9))
        self.assertEqual(zones(report), {"package-0": 9, "VDDCR_VDD Energy": 5, "Apu Energy": 8.9,
                                         "VDDCR_SOC Energy": 3, "Current Socket Energy": 9.1})
        self.assertNotIn("METERS 0 measured", run.machine.log())

    def test_rails_have_no_total_unless_there_is_one(self):
        odd = 'GPU\x1b[2J"'
        rails = f"version=1 every=200:CPU_CORES=1200;version=1:{odd}=300;version=1:?SYS=5"
        alone, several, laptop = self.reports(
            {"meters": "version=1:SYS=6500"}, {"meters": rails},
            {"meters": rails, "batteries": LAPTOP})
        self.assertEqual(total(alone), ("zone", 6.5))
        self.assertEqual(list(zones(several).values()), [1.2, 0.3])
        self.assertEqual(total(several), (None, None))
        self.assertEqual(total(laptop), ("battery", 7.9))

    def test_no_spike_from_a_reset_a_suspension_or_standby(self):
        runs = [self.watch("--interval", "100ms", length="1s", meters="reset=5" + ONE),
                self.watch(length="23s", meters="jump=5000" + ONE, trace=NAP),
                self.watch(length="101s", meters="jump=5000" + ONE, pause="1500,100000",
                           **WITHOUT_RIGHTS)]
        for run in runs:
            report = run.report()
            self.assertEqual(total(report), ("packages", 4))
            self.assertLess(report["power"]["machine"]["known_ns"], 4 * S)

    def test_standby_has_its_watts(self):
        report = self.watch(length="101s", meters=ONE, pause="3000,100500",
                            **WITHOUT_RIGHTS).report()
        self.assertEqual(total(report), ("packages", 4))
        self.assertGreater(report["power"]["machine"]["known_ns"], 95 * S)

    def test_a_meter_that_fails_for_a_while_is_read_again(self):
        brief, long = (self.watch("--interval", "100ms", length="50s", **WITHOUT_RIGHTS,
                                  meters=f"unready=4 failures={count}{ONE}") for count in (2, 4))
        for run, is_told in ((brief, False), (long, True)):
            report = interrupt(run, after_measurements=3)
            self.assertEqual(total(report), ("packages", 4))  # it gave only one sample before
            self.assertEqual("has failed (error 21)" in report["incomplete"]["power"], is_told)

    def test_a_meter_that_vanishes_or_hangs_ends_the_total(self):
        gone, hung = (self.watch("--interval", "100ms", **settings, **TWO_PACKAGES,
                                 meters=f"{ONE};{fate}=5:RAPL_Package1_PKG=1000")
                      for fate, settings in (("gone", {"length": "3s"}),
                                             ("hung", {"length": "15s", "pause": "3000,14500"})))
        for run, cause in ((gone, "has failed (error 433)"), (hung, "does not answer")):
            report = run.report()
            self.assertEqual(total(report), ("packages", 5))
            self.assertEqual(zones(report), {"package-0": 4, "package-1": 1})
            whole, other = report["power"]["machine"], report["power"]["zones"][0]
            self.assertLess(whole["known_ns"], other["known_ns"])
            self.assertIn(cause, report["incomplete"]["power"])
        self.assertIn("METERS 1 released", gone.machine.log())

    def test_half_a_machine_is_no_total(self):
        report = self.watch(meters=f"{ONE};denied:RAPL_Package1_PKG=1000", **TWO_PACKAGES).report()
        self.assertEqual((total(report), zones(report)), ((None, None), {"package-0": 4}))
        self.assertIn("as administrator", report["incomplete"]["power"])

    def test_one_line_says_why_there_are_no_watts(self):
        causes = {"": "lists no energy meter", "denied" + ONE: "denies access",
                  "hung=0" + ONE: "does not answer", "cut=3" + ONE: "unknown form",
                  "version=3" + ONE: "unknown form", ":?Rail=1": "waketop can use"}
        reports = self.reports(*({"meters": meters} for meters in causes), length="100ms",
                               **WITHOUT_RIGHTS)
        reports.append(support.report("-d", "100ms", command=wine.PLAIN))
        for report, cause in zip(reports, [*causes.values(), causes[""]]):
            self.assertIsNone(report["power"])
            self.assertIn(cause, report["unavailable"]["power"])

    def test_doctor_lists_the_devices(self):
        machine = wine.Machine(self, STEADY, **WITHOUT_RIGHTS,
                               meters=f"{INTEL};version=1:?Rail\x1b[2J=1;denied{ONE}")
        output = machine.start("doctor", "-d", "300ms").finish().stdout
        self.assertNotIn("\x1b", output)
        self.assertRegex(words(output),
                         r"meter 1, version 2, Acme Sixteen-letters!: RAPL_Package0_PKG, \S+DRAM.* "
                         r"meter 2, version 1, .* \(left out: its unit is unknown\) "
                         r"energy meter 3, failed with error 5")


class Batteries(Case):
    def test_what_firmware_gives(self):
        cases = {
            f"{LAPTOP} retagged=2;rate=2100 capacity=9500 full=50000": ("discharging", 10, 50),
            f"{LAPTOP};pulled=0;capabilities=0 rate=-500 capacity=1 full=100;"
            f"capabilities={SYSTEM | SHORT_TERM} rate=-90000": ("discharging", 7.9, 81),
            f"capabilities={SYSTEM | RELATIVE} rate=-12 capacity=64 full=100":
                ("discharging", None, 64),
            "rate=-65535 capacity=5 full=10": ("discharging", None, 50),
            "full=0": ("discharging", None, None),
            "state=5 rate=30000 capacity=10000 full=50000": ("charging", None, 20),
            "state=1 rate=0 capacity=50100 full=50000": ("full", None, 100),
        }
        reports = self.reports(*({"batteries": text} for text in cases))
        self.assertEqual([battery(report) for report in reports], list(cases.values()))

    def test_a_battery_that_vanishes(self):
        for report in self.reports({"batteries": LAPTOP + " pulled=3"},
                                   {"batteries": LAPTOP + " gone=3"}, length="7s",
                                   pause="1500,5000", **WITHOUT_RIGHTS):
            self.assertEqual(battery(report), ("absent", 7.9, None))

    def test_a_battery_that_hangs_holds_nothing_up(self):
        report = self.watch(batteries="hung=0", meters=ONE).report()
        self.assertEqual((total(report), report["power"]["battery"]), (("packages", 4), None))


if __name__ == "__main__":
    support.main()
