"""Real machines, from the dumps of their sysfs, cpuinfo and registers in linux-machines.tar.xz."""
import functools
import os
import re
import tarfile

import support

CPU = "/sys/devices/system/cpu"
# Half of the files tell nothing of a machine's make, and would only take time to write.
LEFT_OUT = re.compile(r"uncore|/(above|below|rejected|usage|time|desc|id|die_\w+|wraparound_time"
                      r"|\w+ed_cpus|\w+_governors|\w+_setspeed|\w+_transition_latency)$")


def cpu_list(text):
    """The CPUs of "0-3,8"."""
    ranges = [part.split("-") for part in text.split(",") if part]
    return [cpu for ends in ranges for cpu in range(int(ends[0]), int(ends[-1]) + 1)]


def rows(text):
    return [line for line in text.splitlines() if line and not line.startswith("#")]


class Machine:
    def __init__(self, files):
        self.cpuinfo = files["cpuinfo"]
        self.sysfs = dict(row.split("|", 2)[1:] for row in rows(files["sysfs.txt"]))
        self.registers = {}  # by CPU, and then by address
        for row in rows(files.get("msr.txt", "")):
            address, values = row.split(":")
            for cpu, value in (pair.split("|") for pair in values.split()):
                self.registers.setdefault(int(cpu), {})[int(address, 16)] = int(value, 16)
        self.cpus = cpu_list(self.sysfs[f"{CPU}/online"])
        self.places = {}  # the socket and the core of each CPU
        for entry in self.cpuinfo.strip().split("\n\n"):
            values = dict(re.findall(r"^(processor|physical id|core id)\s*: (\d+)", entry, re.M))
            self.places[int(values["processor"])] = values["physical id"], values["core id"]

    def value(self, cpu, path):
        """A file of the CPU's folder, or None."""
        if path.startswith("cpufreq/"):
            return self.sysfs.get(f"{CPU}/cpufreq/policy{cpu}/{path.split('/')[1]}")
        return self.sysfs.get(f"{CPU}/cpu{cpu}/{path}")

    def lay_out(self, root):
        """Writes its /sys and /proc. What the dump lacks of the topology comes from cpuinfo."""
        files = {re.sub(r"cpu(\d+)/cpufreq", r"cpufreq/policy\1", path): value
                 for path, value in self.sysfs.items() if not LEFT_OUT.search(path)}
        siblings = {}
        for cpu, place in self.places.items():
            siblings.setdefault(place, []).append(str(cpu))
        for cpu, place in self.places.items():
            files[f"{CPU}/cpu{cpu}/topology/physical_package_id"] = place[0]
            files[f"{CPU}/cpu{cpu}/topology/thread_siblings_list"] = ",".join(siblings[place])
        files["/proc/cpuinfo"] = self.cpuinfo
        files["/proc/stat"] = "\n".join(f"cpu{cpu} 0 0 0 0 0 0 0 0" for cpu in ["", *self.cpus])
        write_files(root, files)
        for cpu in self.cpus:
            os.symlink(f"../cpufreq/policy{cpu}", f"{root}{CPU}/cpu{cpu}/cpufreq")

    def add_devices(self, root):
        """In the form that tests/support/fake_registers.h reads."""
        write_files(root, {
            f"/dev/cpu/{cpu}/msr": "\n".join(f"{at:x} {value:x}" for at, value in values.items())
            for cpu, values in self.registers.items()})


def write_files(root, files):
    for folder in {os.path.dirname(path) for path in files}:
        os.makedirs(f"{root}{folder}", exist_ok=True)
    for path, text in files.items():
        file = os.open(f"{root}{path}", os.O_WRONLY | os.O_CREAT, 0o600)
        os.write(file, f"{text}\n".encode())
        os.close(file)


@functools.cache
def dumps():
    """The texts of each machine's files, by its name and theirs."""
    found = {}
    with tarfile.open(support.sample("linux-machines.tar.xz")) as archive:
        for member in archive:
            if member.isfile() and len(parts := member.name.split("/")) == 3:
                text = archive.extractfile(member).read().decode()
                found.setdefault(parts[1], {})[parts[2]] = text
    return found
