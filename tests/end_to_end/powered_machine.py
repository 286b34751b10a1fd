"""This machine with made-up PMUs, powercap zones and batteries, for the real program to watch.

The files replace parts of /sys in a mount namespace that only the program has. The PMUs point at
software counters, so they are opened and read through the real system calls."""
import os
import shlex

import support

PMUS = "/sys/bus/event_source/devices"
CLASSES = "/sys/class"
SOFTWARE_TYPE = 1
CLOCK = "event=0x00"  # counts nanoseconds, on a sleeping CPU too
NOTHING = "event=0x09"  # never counts
# Opening a group waits while any other program closes a tracepoint, which may use up a short -d.
# A COMMAND starts only once all are open.
SHORT_RUN = ("--", "sleep", "0.4")


class PoweredMachine:
    def __init__(self, folder):
        self.root = folder
        self.covered = [PMUS, CLASSES]
        os.makedirs(folder + PMUS)
        os.makedirs(folder + CLASSES)
        for name in os.listdir(PMUS):
            if name in ("software", "tracepoint", "uprobe"):
                os.symlink(os.path.realpath(f"{PMUS}/{name}"), f"{folder}{PMUS}/{name}")

    def write(self, path, text):
        """In place, as sysfs changes a file under one who keeps it open, and never half done."""
        os.makedirs(os.path.dirname(self.root + path), exist_ok=True)
        file = os.open(self.root + path, os.O_WRONLY | os.O_CREAT, 0o644)
        os.write(file, f"{text}\n".ljust(os.fstat(file).st_size, "\n").encode())
        os.close(file)

    def add_pmu(self, name, scales, cpumask=None):
        """Each event counts nanoseconds times its scale. One with a scale of 0 never counts."""
        self.write(f"{PMUS}/{name}/type", SOFTWARE_TYPE)
        self.write(f"{PMUS}/{name}/format/event", "config:0-63")
        if cpumask is not None:
            self.write(f"{PMUS}/{name}/cpumask", cpumask)
        for event, scale in scales.items():
            self.write(f"{PMUS}/{name}/events/{event}", CLOCK if scale else NOTHING)
            if scale:
                self.write(f"{PMUS}/{name}/events/{event}.scale", scale)

    def add_energy_pmu(self, watts, cpumask="0"):
        """`watts` is like {"pkg": 4.2, "cores": 1.5}."""
        self.add_pmu("power", {f"energy-{zone}": each / 1e9 for zone, each in watts.items()},
                     cpumask)

    def add_cycle_pmu(self, tsc_mhz, delivered_mhz, busy_share=1):
        """`waketop doctor` finds fault unless `tsc_mhz` is this machine's."""
        self.add_pmu("msr", {"tsc": tsc_mhz / 1000, "aperf": delivered_mhz * busy_share / 1000,
                             "mperf": tsc_mhz * busy_share / 1000})

    def add_supply(self, name, **files):
        for file, text in files.items():
            self.write(f"{CLASSES}/power_supply/{name}/{file}", text)

    def set_packages(self, *packages):
        """Of the first CPUs."""
        for cpu, package in enumerate(packages):
            path = f"/sys/devices/system/cpu/cpu{cpu}/topology/physical_package_id"
            self.write(path, package)
            self.cover(path)

    def cover(self, path):
        """Also replaces this file or folder of /sys, which must exist, with what is written."""
        self.covered.append(path)

    def command(self, *arguments):
        mounts = [f"mount --bind {shlex.quote(self.root + path)} {path}" for path in self.covered]
        return ["unshare", "--mount", "sh", "-c", " && ".join([*mounts, 'exec "$0" "$@"']),
                support.WAKETOP, *map(str, arguments)]
