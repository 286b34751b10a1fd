"""Each real machine is recorded with and without its MSR device, and the report of that recording
is compared with the machine's own files."""
import collections
import itertools
import os
import re
import tempfile

import machines
import support

NAMES = """adl0 arl-h-1 bdw0 bdwde0 bdwex0-nocpuidle bdwup0 clx2s0 clx4s0 clxap1 cpx0 cwf0
dell-9360-kbl dell-latitude-5420-tgl dnv0 emr0 genoa0 gnr0 gnr3 gnrd0 hswep0 icx2s3 icxd0 ivbep1
knl0 knm0-n0 mhl0 milan0 ptl-h-4 rome0 skld0 sklep0 snr0 spr-nomwait srf2""".split()
# By CPU. Panther Lake lists its low-power cores among the E cores; they are those without an L3.
CLASSES = {"adl0": "PPPPPPPPEEEEEEEE", "arl-h-1": "PPPPEEEEEEEELL", "ptl-h-4": "PPEEEELLLL"}
PLATFORM_INFO, HWP_ENABLE, HWP_REQUEST = 0xce, 0x770, 0x774
IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


def nominal_mhz(machine, cpu):
    """Where sysfs does not say it outright, from what waketop does not read."""
    if base_khz := machine.value(cpu, "cpufreq/base_frequency"):
        return int(base_khz) / 1000
    if machine.registers:
        return 100 * (machine.registers[cpu][PLATFORM_INFO] >> 8 & 0xff)
    return float(re.search(r"bogomips\s*: (.*)", machine.cpuinfo)[1]) / 2


class Machines(support.Case):
    def record(self, root, name):
        recorder = [support.program("linux_record_machine")]
        (self.folder / name).write_bytes(support.run(root, command=recorder, binary=True).stdout)
        return support.report(name)

    def check_idle(self, name, machine, report):
        cpus = report["idle"]["cpus"]
        self.assertEqual([row["cpu"] for row in cpus], machine.cpus)
        self.assertEqual("".join(row["class"] or "" for row in cpus), CLASSES.get(name, ""))
        for row in cpus:
            cpu, expected = row["cpu"], []
            for index in itertools.count():
                state = {key: machine.value(cpu, f"cpuidle/state{index}/{key}")
                         for key in ("name", "latency", "residency", "disable", "default_status")}
                if not state["name"]:
                    break
                expected.append((state["name"], 1000 * int(state["latency"]),
                                 1000 * int(state["residency"]),
                                 int(state["disable"]) * report["source"]["duration_ns"],
                                 state["default_status"] == "disabled"))
            found = [(state["name"], state["latency_ns"], state["break_even_ns"],
                      state["disabled_ns"], state["disabled_by_default"])
                     for state in row["states"]]
            if expected:
                self.assertEqual(found, expected, cpu)
            else:  # which of the two depends on the CPUID of the machine that runs the test
                self.assertIn(found, [[(only, *4 * [None])] for only in ("mwait", "halt")])
            self.assertEqual(row["socket"], int(machine.places[cpu][0]))
            self.assertIsNone(row["latency_limit"])

    def check_performance(self, machine, report, has_device):
        self.assertEqual([row["cpu"] for row in report["perf"]["cpus"]], machine.cpus)
        self.assertEqual(report["perf"]["domains"], [])  # no CPU is under package control
        for row in report["perf"]["cpus"]:
            cpu, request = row["cpu"], row["request"]
            top_mhz = int(machine.value(cpu, "cpufreq/scaling_max_freq")) / 1000
            self.assertAlmostEqual(row["nominal_mhz"], nominal_mhz(machine, cpu), delta=10)
            for mhz in request["max_percent"] * row["nominal_mhz"] / 100, row["max_mhz"]:
                self.assertAlmostEqual(mhz, top_mhz, delta=0.01 * top_mhz, msg=cpu)
            preference = machine.value(cpu, "cpufreq/energy_performance_preference")
            self.assertEqual(request["epp_name"], preference and preference.replace("_", " "))
            registers = machine.registers.get(cpu, {})
            uses_hwp = registers.get(HWP_ENABLE)
            self.assertEqual(request["raw"] and int(request["raw"], 16),
                             registers[HWP_REQUEST] if has_device and uses_hwp else None)
        self.assertEqual("modprobe" in report["incomplete"].get("perf", ""),
                         bool(uses_hwp) and not has_device)

    def check_alike(self, machine, without, with_device):
        for one, other in zip(without["perf"]["cpus"], with_device["perf"]["cpus"]):
            for key in "nominal_mhz", "max_mhz":
                self.assertEqual(one[key], other[key])
            for key in "max_percent", "epp_percent":
                self.assertEqual(one["request"][key], other["request"][key])
            # The kernel keeps the register of a favoured core one level above its policy.
            self.assertAlmostEqual(one["min_mhz"], other["min_mhz"], delta=100)
            if machine.value(one["cpu"], "acpi_cppc/highest_perf"):
                self.assertEqual(one["capability"], other["capability"])

    def check(self, name):
        machine = machines.Machine(machines.dumps()[name])
        with tempfile.TemporaryDirectory(prefix="waketop-test-", dir=IN_MEMORY) as root:
            machine.lay_out(root)
            without = self.record(root, "without.wtr")
            machine.add_devices(root)
            with_device = self.record(root, "with.wtr")
        for report in without, with_device:
            self.check_idle(name, machine, report)
            self.check_performance(machine, report, report is with_device)
        self.check_alike(machine, without, with_device)

    def test_none_is_left_out(self):
        self.assertEqual(sorted(machines.dumps()), sorted(NAMES))

    def test_exports_name_every_cpu_of_a_fact(self):
        self.check("adl0")
        lines = support.run("export", "--format", "jsonl", "with.wtr").stdout.splitlines()
        cpus = collections.defaultdict(list)
        for line in map(support.parse_json, lines):
            cpus[line["kind"]].append(line["cpu"])
        for kind in "nominal", "capability", "domain":
            self.assertEqual(cpus[kind], list(range(16)))

    def test_a_disabled_state_is_in_the_text_and_the_exports(self):
        self.check("hswep0")
        text = support.run("report", "with.wtr").stdout
        self.assertRegex(text, r"\n  C3 +off ")
        self.assertRegex(text, r"\n  0-55 +1200-3600 MHz +2600 MHz")
        self.assertIn("off: C3 is disabled by default\n", text)
        lines = support.run("export", "--format", "jsonl", "with.wtr").stdout.splitlines()
        self.assertEqual({(line["cpu"], line["value"]) for line in map(support.parse_json, lines)
                          if line.get("measure") == "disabled_states"},
                         {(cpu, 1 << 3) for cpu in range(56)})
        trace = support.run("export", "--format", "trace-event", "with.wtr").stdout
        items = support.parse_json(trace)["traceEvents"]
        self.assertEqual([item["args"] for item in items if item["name"] == "idle limit"],
                         56 * [{"measure": "disabled_states", "value": 1 << 3}])


for each in NAMES:
    setattr(Machines, f"test_{each.replace('-', '_')}", lambda self, name=each: self.check(name))

if __name__ == "__main__":
    support.main()
