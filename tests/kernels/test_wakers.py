"""The causes of wake-ups on other kernels, and the names of the kernel's routines."""
import collections
import re

import guest

REPORT = "waketop report --format json"
# A read of this device runs the instruction on CPU 1, by a cross-call from CPU 0.
CROSS_CALLS = ("taskset 1 sh -c 'for i in $(seq 20); do "
               "dd if=/dev/cpu/1/cpuid of=/dev/null bs=16 count=1 2>/dev/null; sleep 0.05; done'")
ADDRESS = "0x[0-9a-f]{9}|ffff[0-9a-f]{8}"


def counts(report, *keys):
    totals = collections.Counter()
    for row in report["wakers"]:
        totals[tuple(row[key] for key in keys)] += row["count"]
    return totals


class Workload(guest.Case):
    def test_noisy_is_charged_for_its_timers_and_for_its_victim(self):
        report = self.guest.json(f"{REPORT} -- noisy 2")
        by_thread = counts(report, "cause", "thread")
        self.assertEqual(sum(by_thread.values()),
                         sum(cpu["periods"] for cpu in report["idle"]["cpus"]))
        for waker in ("timer", "tick-1k"), ("thread", "tick-1k"), ("timer", "poll-50"):
            self.assertIn(waker, by_thread)
        self.assertIn(("tick", None), by_thread)
        self.assertNotIn(("timer", "victim"), by_thread)
        # On PREEMPT_RT these run the timers and the tick's work, and are not to blame for them.
        self.assertEqual([thread for cause, thread in by_thread if cause == "timer"
                          and re.match("ktimers|ksoftirqd|rcuc", thread or "")], [])
        self.assertGreater(by_thread["timer", "tick-1k"] + by_thread["timer", "poll-50"],
                           counts(report, "function")["hrtimer_wakeup", ])


class HiddenSymbols(guest.Case):
    kernels = ("6.1", "6.12")

    def outputs(self, prefix=""):
        """Records a little, and checks all that can be made of it. Returns the report."""
        self.undo("rm -f run.wtr metrics report events")
        self.guest.run(f"{prefix} waketop record -o run.wtr -d 1s && "
                       f"{prefix} waketop report --format openmetrics -d 1s -o metrics && "
                       "waketop report run.wtr >report && "
                       "waketop export run.wtr --format jsonl >events")
        self.guest.run("grep -q waker_wakeups metrics && grep -q '\"routine\"' events")
        self.assertEqual(self.guest.run(f"grep -E -m3 '{ADDRESS}' metrics report events",
                                        status=None).stdout, "")
        return self.guest.json(f"{REPORT} run.wtr")

    def test_the_tick_keeps_its_name_and_no_address_comes_out(self):
        self.change("/proc/sys/kernel/kptr_restrict", 2)
        report = self.outputs()
        self.assertIn(("tick",), counts(report, "cause"))
        self.assertNotIn(("(unnamed routine)",), counts(report, "module"))

    def test_without_any_way_to_a_name_the_report_says_why(self):
        self.change("/proc/sys/kernel/kptr_restrict", 2)
        self.guest.run("mount -t tracefs tracefs /sys/kernel/tracing")
        self.undo("umount /sys/kernel/tracing")
        self.change("/proc/sys/kernel/perf_event_paranoid", 2)
        report = self.outputs("/opt/setpriv --bounding-set=-sys_admin,-bpf")
        self.assertIn(("timer", "(unnamed routine)"), counts(report, "cause", "module"))
        self.assertIn("kptr_restrict", " ".join(report["warnings"]))


class Modules(guest.Case):
    kernels = ("6.12",)

    @classmethod
    def files(cls, kernel):
        return [kernel.file("cpuid.ko"), kernel.file("hangcheck-timer.ko")]

    def test_modules_that_come_after_the_start_have_their_own_names(self):
        self.undo("rm modules; rmmod hangcheck_timer")
        # With no period the timer fires at every tick. One that fired a few times might end no
        # idle period: the kernel prefers to run it on a CPU that is awake.
        self.guest.run(f"""cat >modules <<'END'
            sleep 1.5; insmod /opt/cpuid.ko; {CROSS_CALLS}; sleep 2; rmmod cpuid
            insmod /opt/hangcheck-timer.ko hangcheck_tick=0; sleep 4.5\nEND""")
        routines = counts(self.guest.json(f"taskset fd {REPORT} -- sh modules"),
                          "cause", "module", "function")
        self.assertIn(("ipi", "cpuid", "cpuid_smp_cpuid"), routines)
        self.assertIn(("timer", "hangcheck_timer", "hangcheck_fire"), routines)


class Polling(guest.Case):
    """A CPU that polls is woken without an IPI, as one in MWAIT is."""
    kernels = ("6.1", "6.12")
    machine = guest.Machine(cpus=2, boot="idle=poll")

    @classmethod
    def files(cls, kernel):
        return [kernel.file("cpuid.ko")]

    def test_a_cross_call_is_charged_to_its_sender(self):
        self.undo("rmmod cpuid")
        report = self.guest.json(
            f"insmod /opt/cpuid.ko && taskset 1 {REPORT} -- {CROSS_CALLS}")
        self.assertIn(("ipi", "dd"), counts(report, "cause", "thread"))
