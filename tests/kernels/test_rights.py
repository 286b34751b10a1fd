"""What may stand between waketop and the tracepoints. Each leaves counters, and names its cause."""
import errno
import re

import guest

PARANOID = "/proc/sys/kernel/perf_event_paranoid"
PERF_EVENT_OPEN, FSOPEN = 298, 430
AWAIT_EIGHT = "until [ $(grep -c perf_event /proc/$PPID/maps) = 8 ]; do sleep 0.5; done; sleep 1"
BRIEFLY = "--collect idle -d 100ms"


def without(*capabilities):
    return f"/opt/setpriv --bounding-set {','.join('-' + name for name in capabilities)}"


class Refusals(guest.Case):
    def mount(self, kind, place):
        self.guest.run(f"mount -t {kind} none {place}")
        self.undo(f"umount -l {place}")

    def check_refused(self, before, cause):
        ours = self.report(BRIEFLY, before)
        self.assertEqual(ours["idle"]["basis"], "counters")
        self.assertRegex(ours["warnings"][0], f"^Shares only: .*{cause}")
        self.assertEqual("sudo" in ours["warnings"][0], "sudo" in cause)

    def check_traced(self, before):
        self.assertEqual(self.report(BRIEFLY, before)["idle"]["basis"], "transitions")


class Rights(Refusals):
    kernels = ("6.1", "6.12")

    @classmethod
    def files(cls, kernel):
        return [guest.program("without_call")]

    def test_capabilities_and_paranoia(self):
        self.check_refused(guest.NOBODY, "sudo waketop")
        self.check_refused("/opt/unshare --map-root-user", "user namespace")
        self.change(PARANOID, 3)
        self.check_refused(without("sys_admin"), "paranoid at 3, .* CAP_SYS_ADMIN")
        self.change(PARANOID, 2)
        self.check_refused(without("sys_admin"), "tracefs is not mounted")
        self.mount("tracefs", "/sys/kernel/tracing")
        self.check_traced(without("sys_admin"))
        self.check_refused(without("sys_admin", "perfmon"), "CAP_PERFMON")

    def test_seccomp(self):
        for error in errno.EPERM, errno.ENOSYS:
            self.check_refused(f"without_call {PERF_EVENT_OPEN} {error}",
                               "seccomp filter forbids perf_event_open")
            self.check_refused(f"without_call {FSOPEN} {error}", "seccomp filter.* tracefs")

    def test_tracefs_under_debugfs_is_the_last_resort(self):
        self.mount("debugfs", "/sys/kernel/debug")
        self.check_traced("")
        self.assertNotIn("tracefs", self.guest.run("cat /proc/mounts").stdout)
        self.check_traced(f"without_call {FSOPEN} {errno.EPERM}")


class Limits(Refusals):
    kernels = ("6.1", "6.12")

    def look_inside(self, before, script="true"):
        """The report, the sizes of the rings in KiB, and how many events are open."""
        ours = self.report(f"""-- sh -c '{script}; grep perf_event /proc/$PPID/maps >maps
                               ls -l /proc/$PPID/fd | grep -c perf_event >events'""", before)
        self.assertEqual(ours["idle"]["basis"], "transitions")
        *maps, events = self.guest.run("cat maps events").stdout.splitlines()
        ranges = (re.match(r"(\w+)-(\w+)", line).groups() for line in maps)
        return ours, [(int(to, 16) - int(at, 16)) // 1024 - 4 for at, to in ranges], int(events)

    def test_all_rings_shrink_alike(self):
        """8 CPUs bring 8 * 516 KiB, and the limit adds 8 MiB: enough for rings of 1 MiB."""
        _, rings, _ = self.look_inside(f"/opt/prlimit --memlock={8 << 20} {without('ipc_lock')}")
        self.assertEqual(rings, [1024] * 8)

    def test_without_the_kernel_s_allowance_of_locked_memory(self):
        self.change("/proc/sys/kernel/perf_event_mlock_kb", 0)
        self.check_traced(f"/opt/prlimit --memlock={8 * 12 * 1024} {without('ipc_lock')}")
        self.check_refused(f"/opt/prlimit --memlock=65536 {without('ipc_lock')}",
                           "locked memory, 64 KiB.*ulimit -l")

    def test_a_cpu_that_comes_online_finds_descriptors(self):
        online = "/sys/devices/system/cpu/cpu7/online"
        self.change(online, 0)
        ours, rings, events = self.look_inside("/opt/prlimit --nofile=88",
                                               f"echo 1 >{online}; {AWAIT_EIGHT}")
        self.assertEqual((len(rings), events), (8, 8 * 4))
        self.assertRegex(ours["incomplete"]["wakers"],
                         "limit of 88 descriptors .* timers, interrupts or IPIs")

    def test_too_few_descriptors(self):
        self.check_refused("/opt/prlimit --nofile=32", "limit of 32 descriptors")


class Lockdown(Refusals):
    machine = guest.Machine(cpus=2, boot="lockdown=confidentiality")

    @classmethod
    def files(cls, kernel):
        return [guest.program("leaky"), guest.program("without_call")]

    def test_without_securityfs(self):
        self.check_refused("", "lockdown")
        self.assertIn("lockdown", self.guest.run("waketop doctor -d 100ms").stdout)

    def test_where_lockdown_cannot_be_known(self):
        self.check_refused(f"without_call {PERF_EVENT_OPEN} {errno.EPERM}", "seccomp")

    def test_with_securityfs(self):
        self.mount("securityfs", "/sys/kernel/security")
        self.mount("debugfs", "/sys/kernel/debug")
        self.check_refused("", "lockdown")
        self.check_refused(guest.NOBODY, "lockdown")

    def test_a_heap_can_still_be_attached_to(self):
        pid = int(self.guest.run("leaky 600 >/dev/null 2>&1 & echo $!; sleep 0.5").stdout)
        self.undo(f"kill {pid}")
        [heap] = [process for process in
                  self.report(f"--collect heap --pid {pid} -d 4s")["heap"]["processes"]
                  if process["pid"] == pid]
        self.assertIn("parse_header", [stack["frames"][0] for stack in heap["stacks"]])
