"""Tests that run waketop on other kernels, under QEMU's software emulation.

A file test_NAME.py in this folder holds classes like this one:

    class Hotplug(guest.Case):
        kernels = ("6.1", "6.12-rt")  # each test runs on each; the default is kernels.ALL
        machine = guest.Machine(cpus=4, boot="idle=poll")  # the default is guest.Machine()

        @classmethod
        def files(cls, kernel):  # optional: more files for /opt, with their libraries
            return [kernel.file("dummy.ko"), guest.program("leaky")]

        def test_it(self):
            self.guest.run("insmod /opt/dummy.ko")  # has .stdout, .stderr and .returncode
            report = self.report("-- noisy 1")  # or self.guest.json(SCRIPT)
            self.assertEqual(len(report["idle"]["cpus"]), 4, self.kernel)

Boots are slow, so all classes with an equal machine share one for each kernel. A test must
therefore undo what it changes: self.change("/proc/sys/kernel/kptr_restrict", 2) does so by itself,
and self.undo("rmmod dummy") runs a script at the test's end. A test fails if the kernel logs an
oops or a warning while it runs.

`./dev kernels -k 6.1 Hotplug` picks a kernel and tests, and `-c SCRIPT` runs a script instead.

Scripts run as root, in busybox's shell, in /tmp. /opt is on the PATH, and has waketop, wakestorm,
noisy, and util-linux's setpriv, prlimit and unshare. The shell prefers its own applets, so call
those three by path. Neither tracefs, debugfs nor securityfs is mounted. A guest that suspends to
RAM is woken after SLEEP_S.

Emulation is slow, and the host may be busy: assert on names and order, not on rates.
"""
import contextlib
import dataclasses
import os
import re
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from pathlib import Path

import kernels

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "end_to_end"))
from captures import check_sums  # noqa: E402
from support import BUILD, WAKETOP, parse_json, program  # noqa: E402

TIMEOUT_S = 240  # only a failure waits this long
SLEEP_S = 3
NOBODY = "/opt/setpriv --reuid 65534 --regid 65534 --clear-groups"
TOOLS = ("/usr/bin/setpriv", "/usr/bin/prlimit", "/usr/bin/unshare")
DATA = ("/lib/terminfo/x/xterm-256color", "/usr/lib/locale/C.utf8/LC_CTYPE")
# A busy host looks like a lockup or a bad clock from inside. To a real-time kernel, a long
# answer on the serial line looks like a stuck interrupt.
BOOT = ("console=ttyS0 loglevel=5 panic=-1 mitigations=off cryptomgr.notests tsc=reliable "
        "no_timer_check nowatchdog rcupdate.rcu_cpu_stall_suppress=1 noirqdebug")
COMPLAINT = re.compile(r"Oops|BUG:|WARNING:|Call Trace:|Kernel panic|general protection")


@dataclasses.dataclass(frozen=True)
class Machine:
    cpus: int = 8  # from 4 on, in two packages of cores with two threads
    boot: str = ""  # more parameters for the kernel
    memory_mib: int = 1024
    qemu: tuple = ()  # more arguments

    def __str__(self):
        return f"{self.cpus} CPUs {self.boot}".strip()


def await_chunks(recording, count):
    """A script that waits for as many refreshes of a waketop that records, however slow it is."""
    return (f"for _ in $(seq {count}); do size=$(stat -c %s {recording}); "
            f"while [ $(stat -c %s {recording}) = $size ]; do sleep 0.5; done; done")


# Goes before a command, and makes up PMUs for it from the software clock. By them, each CPU
# delivers 3,000 MHz, and each core is 40% in C7 and each package 25% in C2. The masks are for the
# default machine.
COUNTED = """/opt/unshare --mount sh -ec 'pmus=/sys/bus/event_source/devices; mount -t tmpfs x $pmus
    for each in msr/tsc/2 msr/aperf/1.5 msr/mperf/1 cstate_core/c7-residency/0.8 \\
            cstate_pkg/c2-residency/0.5; do
        pmu=$pmus/${each%%/*}; event=${each#*/}; mkdir -p $pmu/events $pmu/format
        echo 1 >$pmu/type; echo config:0-63 >$pmu/format/event
        echo event=0 >$pmu/events/${event%/*}; echo ${event#*/} >$pmu/events/${event%/*}.scale
    done
    echo 0,2,4,6 >$pmus/cstate_core/cpumask; echo 0,4 >$pmus/cstate_pkg/cpumask
    exec "$0" "$@"'"""


def libraries_of(paths):
    listing = subprocess.run(["ldd", *paths], text=True, capture_output=True).stdout
    return set(re.findall(r"(/\S+) \(0x", listing))


def make_initramfs(folder, files):
    root = folder / "root"
    for name in ("bin", "dev", "opt", "proc", "run/answer", "sys", "tmp"):
        (root / name).mkdir(parents=True)
    files = [WAKETOP, BUILD / "libwaketop-heap.so", program("wakestorm"), program("noisy"), *TOOLS,
             *files]
    places = {f"opt/{Path(path).name}": path for path in files}
    places |= {path[1:]: path for path in (*libraries_of(files), *DATA)}
    places |= {"init": HERE / "init", "bin/busybox": shutil.which("busybox")}
    for place, path in places.items():
        (root / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / place)
    subprocess.run("chmod -R a+rX . && find . | cpio --quiet -o -H newc -R 0:0 >../initramfs",
                   shell=True, cwd=root, check=True)
    shutil.rmtree(root)
    return folder / "initramfs"


def wake_when_asleep(monitor):
    """An alarm that the guest set could ring before a busy host has let it fall asleep."""
    with monitor, monitor.makefile() as messages, contextlib.suppress(OSError):
        monitor.sendall(b'{"execute": "qmp_capabilities"}')
        for message in messages:
            if parse_json(message).get("event") == "SUSPEND":
                time.sleep(SLEEP_S)
                monitor.sendall(b'{"execute": "system_wakeup"}')


class Guest:
    """A running machine. Close it, or use it in a `with`."""
    ended_silently = False

    def __init__(self, kernel, machine=Machine(), files=()):
        self._scratch = tempfile.TemporaryDirectory(prefix="waketop-guest-")
        folder = Path(self._scratch.name)
        self._log, self._log_offset, self._received = folder / "log", 0, b""
        self._log.touch()
        topology = ",sockets=2,threads=2" if machine.cpus % 4 == 0 else ""
        monitor, its_end = socket.socketpair()
        # With several threads of emulation, kernels now and then lock up.
        self._qemu = subprocess.Popen(
            ["qemu-system-x86_64", "-accel", "tcg,thread=single", "-machine", "pc,hpet=off",
             "-cpu", "Nehalem", "-smp", f"{machine.cpus}{topology}", "-m", str(machine.memory_mib),
             "-nodefaults", "-display", "none", "-no-reboot",
             "-serial", f"file:{self._log}", "-serial", "stdio",
             "-chardev", f"socket,id=qmp,fd={its_end.fileno()}", "-mon", "qmp,mode=control",
             "-kernel", kernel.image, "-initrd", make_initramfs(folder, files),
             "-append", f"{BOOT} {machine.boot}", *machine.qemu],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, pass_fds=[its_end.fileno()])
        its_end.close()
        threading.Thread(target=wake_when_asleep, args=[monitor], daemon=True).start()
        try:
            while not self._read_line().endswith(b"ready"):
                pass
        except BaseException:
            self.close()
            raise
        self.new_log()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._qemu.kill()
        self._qemu.communicate()
        self._scratch.cleanup()

    @property
    def is_running(self):
        return self._qemu.poll() is None

    def new_log(self):
        """What the kernel has logged, from warnings up, since this was last asked."""
        news = self._log.read_bytes()[self._log_offset:]
        self._log_offset += len(news)
        return news.decode(errors="replace")

    def _receive_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_S
        while not condition():
            ready = select.select([self._qemu.stdout], [], [], max(deadline - time.monotonic(), 0))
            more = os.read(self._qemu.stdout.fileno(), 1 << 16) if ready[0] else b""
            if not more:
                self._qemu.kill()
                self._qemu.wait()
                log = self.new_log()
                self.ended_silently = bool(ready[0]) and not COMPLAINT.search(log)
                raise AssertionError(f"the guest {'ended' if ready[0] else 'hangs'}:\n{log}")
            self._received += more

    def _read_line(self):
        self._receive_until(lambda: b"\n" in self._received)
        line, self._received = self._received.split(b"\n", 1)
        return line

    def _read(self, size):
        self._receive_until(lambda: len(self._received) >= size)
        data, self._received = self._received[:size], self._received[size:]
        return data

    def run(self, script, status=0, binary=False):
        """Runs a shell script to its end and checks its status, unless that is None."""
        self._qemu.stdin.write(b"%d\n%s" % (len(script.encode()), script.encode()))
        code, output_size, errors_size = map(int, self._read_line().split())
        output, errors = self._read(output_size), self._read(errors_size).decode()
        if status is not None and code != status:
            raise AssertionError(f"{script} gave {code}, not {status}:\n{errors}")
        return subprocess.CompletedProcess(script, code, output if binary else output.decode(),
                                           errors)

    def json(self, script, **options):
        """The script's output, parsed."""
        return parse_json(self.run(script, **options).stdout)


class Case(unittest.TestCase):
    """The runner sets self.guest, and self.kernel to a name such as "6.1-rt"."""
    kernels = kernels.ALL
    machine = Machine()
    attempts = 1  # a further one is made only if the guest ended without a complaint
    maxDiff = 4000

    @classmethod
    def files(cls, kernel):
        return []

    def __str__(self):
        return f"{self.id()} on {self.kernel}"

    def run(self, result=None):
        self.addCleanup(self._check_log)
        return super().run(result)

    def _check_log(self):
        log = self.guest.new_log()
        if COMPLAINT.search(log):
            self.guest.close()  # the next test gets a sound one
            self.fail(f"the kernel complained:\n{log}")

    def report(self, arguments, before=""):
        """The JSON report of a live capture. `before` is a command that starts waketop."""
        ours = self.guest.json(f"{before} waketop report --format json {arguments}")
        check_sums(self, ours)
        return ours

    def check_counted(self, ours, cpus):
        """These CPUs, and both packages, have the figures that COUNTED gives."""
        power = ours["power"]
        rows = {row["cpu"]: row for row in power["cpus"]}
        for cpu in cpus:
            self.assertAlmostEqual(rows[cpu]["delivered_mhz"], 3000, delta=300)
            self.assertAlmostEqual(rows[cpu]["residency"][0]["percent"], 40, delta=4)
        self.assertEqual(len(power["packages"]), 2)
        for package in power["packages"]:
            self.assertAlmostEqual(package["residency"][0]["percent"], 25, delta=3)

    def undo(self, script):
        self.addCleanup(lambda: self.guest.is_running and self.guest.run(script))

    def change(self, path, value):
        """Writes to one of the guest's settings, until the end of the test."""
        before = self.guest.run(f"cat {path} && echo {value} >{path}").stdout.strip()
        self.undo(f"echo {before} >{path}")
