"""Energy on Linux, from PMUs that count at known rates and from powercap files."""
import os
import shutil
import stat
from pathlib import Path

import support
from powered_machine import CLASSES, PMUS, SHORT_RUN, PoweredMachine

POWERCAP = f"{CLASSES}/powercap"
RANGE_UJ = 262143328850
LITTLE = ("--collect", "idle,power")  # the other tracepoints are slow to close
NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


class EnergyCase(support.Case):
    def setUp(self):
        super().setUp()
        support.need_tracing()
        self.machine = PoweredMachine(str(self.folder / "machine"))
        self.set_vendor("GenuineIntel")
        self.machine.cover("/proc/cpuinfo")

    def set_vendor(self, vendor):
        self.machine.write("/proc/cpuinfo", f"vendor_id\t: {vendor}\nflags\t: fpu hypervisor")

    def set_packages(self, *packages):
        """Of CPUs 0 and 1."""
        if not {0, 1} <= os.sched_getaffinity(0):
            self.skipTest("this needs CPUs 0 and 1")
        self.machine.set_packages(*packages)

    def add_zone(self, folder, name, energy_uj=1000):
        self.machine.write(f"{POWERCAP}/{folder}/name", name)
        self.machine.write(f"{POWERCAP}/{folder}/max_energy_range_uj", RANGE_UJ)
        self.machine.write(f"{POWERCAP}/{folder}/energy_uj", energy_uj)

    def waketop(self, verb, *arguments):
        return support.run(verb, *LITTLE, *arguments, command=self.machine.command())

    def report(self, *arguments, command=None):
        return support.report(*LITTLE, *arguments, command=command or self.machine.command())

    def check_watts(self, power, machine, zones):
        self.assertEqual([zone["name"] for zone in power["zones"]], list(zones))
        for ours, watts in zip([power["machine"], *power["zones"]], [machine, *zones.values()]):
            if watts is None:
                self.assertIsNone(ours["watts"])
            else:
                self.assertAlmostEqual(ours["watts"], watts, delta=0.1 * watts, msg=ours)


class Pmu(EnergyCase):
    def test_zones_come_by_powercap_s_names_and_a_recording_keeps_them(self):
        self.machine.add_energy_pmu({"pkg": 4.2, "cores": 1.5, "gpu": 0, "ram": 1, "psys": 0})
        os.remove(f"{self.machine.root}{PMUS}/power/events/energy-ram.scale")
        self.add_zone("intel-rapl:0", "package-7")
        self.waketop("record", "-o", "run.wtr", *SHORT_RUN)
        ours = support.report("run.wtr")
        self.check_watts(ours["power"], 4.2, {"package-0": 4.2, "core": 1.5, "uncore": 0,
                                              "dram": 1e9 / 2**32, "psys": None})
        self.assertEqual(ours["power"]["machine"]["basis"], "packages")
        self.assertIn("psys", ours["incomplete"]["power"])
        self.assertEqual(stat.S_IMODE(os.stat("run.wtr").st_mode), 0o600)

    def test_two_packages_add_up_and_share_one_platform(self):
        self.set_packages(0, 1)
        self.machine.add_energy_pmu({"pkg": 30, "ram": 4, "psys": 90}, cpumask="0-1")
        self.check_watts(self.report("--interval", "100ms", *SHORT_RUN)["power"], 60,
                         {"package-0": 30, "package-0/dram": 4, "psys": 90,
                          "package-1": 30, "package-1/dram": 4})

    def test_amd_s_cores_add_up_and_its_dies_do_not(self):
        self.set_packages(0, 0)
        self.set_vendor("AuthenticAMD")
        self.machine.add_energy_pmu({"pkg": 20}, cpumask="0-1")
        self.machine.add_pmu("power_core", {"energy-core": 3e-9}, cpumask="0-1")
        self.check_watts(self.report("--interval", "100ms", *SHORT_RUN)["power"], 20,
                         {"package-0": 20, "core": 6})


class Powercap(EnergyCase):
    @staticmethod
    def spending(energies_uj):
        """A COMMAND of 50 ms, which leaves those in the counters just before it ends."""
        writes = [f"echo {uj} 1<>{POWERCAP}/{zone}/energy_uj" for zone, uj in energies_uj.items()]
        return ["--", "sh", "-c", "; ".join(["sleep 0.05", *writes])]

    def check_energy(self, power, zones_uj):
        self.assertEqual([zone["name"] for zone in power["zones"]], list(zones_uj))
        for ours, uj in zip(power["zones"], zones_uj.values()):
            self.assertAlmostEqual(ours["energy_uj"], uj, delta=0.03 * uj, msg=ours)

    def test_a_short_command_gets_all_its_joules_across_a_wrap_live_and_recorded(self):
        command = self.spending({"intel-rapl:0": 1_500_000, "intel-rapl:0:0": 701_000,
                                 "intel-rapl-mmio:0": 2_001_000})
        for is_recorded in (False, True):
            self.add_zone("intel-rapl:0", "package-0", RANGE_UJ - 500_000)
            self.add_zone("intel-rapl:0:0", "core")
            self.add_zone("intel-rapl-mmio:0", "package-0")
            if is_recorded:
                self.waketop("record", "-o", "run.wtr", *command)
            ours = support.report("run.wtr") if is_recorded else self.report(*command)
            self.check_energy(ours["power"], {"package-0": 2e6, "core": 7e5})
            self.assertAlmostEqual(ours["power"]["machine"]["energy_uj"], 2e6, delta=6e4)

    def test_amd_s_one_core_is_left_out_of_two_packages(self):
        self.set_packages(0, 1)
        self.set_vendor("AuthenticAMD")
        for package in (0, 1):
            self.add_zone(f"intel-rapl:{package}", f"package-{package}")
            self.add_zone(f"intel-rapl:{package}:0", "core")
        ours = self.report(*self.spending({"intel-rapl:0": 1_001_000, "intel-rapl:1": 3_001_000}))
        self.check_energy(ours["power"], {"package-0": 1e6, "package-1": 3e6})

    def test_waketop_keeps_its_cpus(self):
        self.add_zone("intel-rapl:0", "package-0")
        ask = "grep Cpus_allowed: /proc/$PPID/task/*/status /proc/self/status"
        # Asked twice, since a thread is bound for the moment that it takes to move.
        self.waketop("record", "--interval", "100ms", "-o", "run.wtr", "--", "sh", "-c",
                     f"sleep 0.3; {ask} >first; sleep 0.05; {ask} >second")

        def cpus(name):
            masks = [int(line.split()[-1].replace(",", ""), 16)
                     for line in Path(name).read_text().splitlines()]
            return [{cpu for cpu in os.sched_getaffinity(0) if mask >> cpu & 1} for mask in masks]
        self.assertIn(True, [all(each == os.sched_getaffinity(0) for each in cpus(name))
                             for name in ("first", "second")])


class Privacy(EnergyCase):
    def reason(self, command=None):
        ours = self.report("-d", "50ms", command=command)
        self.assertIsNone(ours["power"])
        return ours["unavailable"]["power"]

    def test_a_virtual_machine_says_so(self):
        self.assertIn("virtual machine", self.reason())

    def test_a_user_gets_only_what_the_system_allows(self):
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 0:
            self.machine.add_energy_pmu({"pkg": 4.2})
        self.add_zone("intel-rapl:0", "package-0")
        os.chmod(f"{self.machine.root}{POWERCAP}/intel-rapl:0/energy_uj", 0o400)
        self.folder.chmod(0o755)
        command = [*self.machine.command()[:-1], *NOBODY, shutil.copy(support.WAKETOP, self.folder)]
        self.assertIn("Energy counters need root. Run `sudo waketop`.", self.reason(command))
        # To the kernel, this is a program that is set-user-id.
        command = [*self.machine.command()[:-1], "setpriv", "--ruid=65534", support.WAKETOP]
        self.assertIn("need the user's own rights", self.reason(command))

    def test_metrics_have_no_watts_of_a_short_time(self):
        self.machine.add_energy_pmu({"pkg": 4.2})
        metrics = ("report", "--format", "openmetrics", "-o", "public.prom")
        self.waketop("record", "-d", "1500ms", "--interval", "100ms", "-o", "run.wtr")
        live = self.waketop(*metrics, "-d", "100ms", "--interval", "100ms")
        self.assertNotIn("watts", Path("public.prom").read_text())
        self.assertIn("watts are left out", live.stderr)
        support.run(*metrics, "--from", "1s", "--to", "1.1s", "run.wtr")
        self.assertNotIn("watts", Path("public.prom").read_text())
        self.assertNotIn("watts are left out", support.run(*metrics, "run.wtr").stderr)
        self.assertRegex(Path("public.prom").read_text(), r"\nwaketop_watts\S* [34]")


if __name__ == "__main__":
    support.main()
