"""This machine, live, against the kernel's own counts.

Others may be using the machine. So a count of ours must lie between two of the kernel's: one taken
inside our capture, and one taken around it.
"""
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import support
from captures import NOBODY, check_sums, each_cpu, kernel_idle_ns
from support import PERF, WAKETOP, need_tracing, parse_json, program, report, run, wait_until

CPU = max(os.sched_getaffinity(0))
STORM = program("wakestorm"), "-r", "max", "-c", CPU, "-s", 2
FEWEST_PERIODS = 100


def figures_of_cpu(ours):
    return next(cpu for cpu in ours["idle"]["cpus"] if cpu["cpu"] == CPU)


class LiveCase(support.Case):
    def spin(self):
        spinner = self.start(sys.executable, "-c", "print(flush=True)\nwhile True: pass",
                             stdout=subprocess.PIPE)
        os.sched_setaffinity(spinner.pid, {CPU})
        os.setpriority(os.PRIO_PROCESS, spinner.pid, 19)
        spinner.stdout.readline()

    def check_idle_time(self, **options):
        """Short refreshes make it likely that a CPU sleeps through whole ones."""
        before = Path("/proc/stat").read_text()
        result = run("report", "--format=json", "--interval=100ms", "--", "sh", "-c",
                     "cat /proc/stat; echo then; sleep 2; cat /proc/stat", **options)
        after = Path("/proc/stat").read_text()
        ours = parse_json(result.stdout)
        check_sums(self, ours)
        inside = result.stderr.split("then\n")
        readings = [kernel_idle_ns(text) for text in (before, *inside, after)]
        slack_ns = ours["source"]["duration_ns"] // 10  # the counters move in ticks
        for cpu in ours["idle"]["cpus"]:
            if cpu["cpu"] in readings[0]:
                first, start, end, last = (reading[cpu["cpu"]] for reading in readings)
                self.assertGreaterEqual(cpu["idle_ns"], end - start - slack_ns, cpu)
                self.assertLessEqual(cpu["idle_ns"], last - first + slack_ns, cpu)
                self.assertLessEqual(cpu["unknown_ns"], 200_000_000, cpu)
        return ours


class Traced(LiveCase):
    def setUp(self):
        need_tracing()
        super().setUp()

    def check_periods(self, ours, inside, around):
        self.assertEqual(ours["idle"]["basis"], "transitions")
        self.assertEqual(ours["source"]["undecoded"], 0)
        check_sums(self, ours)
        periods = figures_of_cpu(ours)["periods"]
        print(f"[{inside} <= {periods} <= {around}] ", end="", file=sys.stderr)
        self.assertLessEqual(periods, around)
        lost = ours["source"]["lost"]  # keeping up is a matter of speed, and so of the benchmarks
        self.assertEqual("were lost while tracing" in " ".join(ours["warnings"]), lost > 0)
        # The first may have begun before the capture, and a lost event hides at most two.
        self.assertLessEqual(inside - 1 - 2 * lost, periods)
        if inside < FEWEST_PERIODS:
            self.skipTest(f"other work kept CPU {CPU} from idling, so the counts prove little")

    def test_periods_agree_with_sysfs(self):
        counters = list(Path(f"/sys/devices/system/cpu/cpu{CPU}/cpuidle").glob("state*/usage"))
        if not counters:
            self.skipTest("this kernel has no cpuidle driver, and so no usage counters")
        counters += [path for usage in counters for path in usage.parent.glob("rejected")]
        before = sum(int(path.read_text()) for path in counters)
        result = run("report", "--format=json", "--", *STORM)
        around = sum(int(path.read_text()) for path in counters) - before
        inside = int(re.search(r"idle_periods=(\d+)", result.stderr)[1])
        self.check_periods(parse_json(result.stdout), inside, around)

    def test_periods_agree_with_perf_stat(self):
        if not shutil.which("perf"):
            self.skipTest("perf is not installed")

        def count_exits(name):
            return (*PERF, "stat", "-C", CPU, "-e", "power:cpu_idle", "--filter",
                    "state == 4294967295", "-x,", "-o", name, "--")

        ours = report("--", *count_exits("inside"), *STORM,
                      command=(*count_exits("around"), WAKETOP))
        self.check_periods(ours, *(int(re.search(r"^(\d+),", Path(name).read_text(), re.M)[1])
                                   for name in ("inside", "around")))

    def test_idle_time_agrees_with_the_kernel(self):
        ours = self.check_idle_time()
        self.assertEqual((ours["idle"]["basis"], ours["source"]["lost"]), ("transitions", 0))

    def test_a_time_namespace_does_not_displace_the_events(self):
        """Interrupts are the witness, since a busy machine has them too."""
        for offset_s in (1000, -10):
            with self.subTest(offset_s=offset_s):
                ours = report("-d", "500ms", "--collect", "wakers",
                              command=("unshare", "--time", "--fork", f"--monotonic={offset_s}",
                                       "--boottime=5000", WAKETOP))
                self.assertTrue(ours["interrupts"])
                self.assertEqual(ours["suspensions"], [])

    def test_a_cpu_that_never_idles_reads_as_busy(self):
        self.spin()
        cpu = figures_of_cpu(report("-d", "500ms", "--interval", "250ms"))
        self.assertEqual((cpu["busy_ns"], cpu["periods"]), (500_000_000, 0))

    def test_mounts_are_unchanged(self):
        before = Path("/proc/self/mountinfo").read_text()
        run("report", "--", "cp", "/proc/self/mountinfo", "during")
        self.assertEqual(Path("during").read_text(), before)
        self.assertEqual(Path("/proc/self/mountinfo").read_text(), before)

    def test_doctor(self):
        text = run("doctor", "-d", "300ms", "-o", "doctor.txt").stdout
        for shown in (text, Path("doctor.txt").read_text()):
            self.assertRegex(shown, r"perf: .*\n +works\n")
            self.assertRegex(shown, r"counters: .*\n +works\n")
            self.assertNotRegex(shown, rf"\b{re.escape(socket.gethostname())}\b")


class Confined(LiveCase):
    """tests/kernels has more of these, with more CPUs and other settings."""

    def setUp(self):
        need_tracing()
        super().setUp()

    def test_a_limit_on_descriptors_narrows_the_causes_and_its_remedy_works(self):
        def lacks(limit):
            ours = report("-d", "100ms", command=("prlimit", f"--nofile={limit}", WAKETOP))
            self.assertEqual(ours["idle"]["basis"], "transitions")
            return ours["incomplete"].get("wakers", "")

        limit = 36 + 7 * os.cpu_count()
        advice = re.search(rf"limit of {limit} descriptors .* IPIs.* to (\d+)", lacks(limit))
        self.assertNotIn("descriptors", lacks(advice[1]))

    def test_a_loss_from_small_rings_names_the_limit(self):
        if Path("/proc/sys/kernel/perf_event_paranoid").read_text().strip() == "-1":
            self.skipTest("this kernel is set to limit no ring")
        # Each turn logs a waking of 64 bytes or more, and waketop is stopped meanwhile.
        script = """import os, signal, time
os.kill(os.getppid(), signal.SIGSTOP)
there, back = os.pipe(), os.pipe()
child = os.fork()
for _ in range(40000):
    os.write((there if child else back)[1], b"x")
    os.read((back if child else there)[0], 1)
if child:
    os.kill(os.getppid(), signal.SIGCONT)
    while "State:\\tS" not in open(f"/proc/{os.getppid()}/status").read():
        time.sleep(0.1)
    time.sleep(1.2)"""
        limit_kib = 100 * os.cpu_count()  # for when others have used up the kernel's allowance
        ours = report("--", "taskset", "-c", CPU, sys.executable, "-c", script,
                      command=("prlimit", f"--memlock={limit_kib * 1024}", "setpriv",
                               "--bounding-set=-ipc_lock", WAKETOP))
        self.assertEqual(ours["idle"]["basis"], "transitions")
        self.assertGreater(ours["source"]["lost"], 0)
        self.assertIn(f"limit on locked memory, {limit_kib} KiB", " ".join(ours["warnings"]))


class Unprivileged(LiveCase):
    def setUp(self):
        super().setUp()
        self.command = [WAKETOP]
        if os.geteuid() == 0:  # the build may lie where others cannot reach it
            self.folder.chmod(0o755)
            self.command = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups",
                            shutil.copy(WAKETOP, self.folder)]

    def test_falls_back_to_counters(self):
        ours = self.check_idle_time(command=self.command)
        self.assertEqual(ours["idle"]["basis"], "counters")
        self.assertEqual(set(each_cpu(ours, "histogram")), {None})
        self.assertIn("sudo waketop", " ".join(ours["warnings"]))

    def test_a_state_that_is_not_counted_is_not_shown_as_zero(self):
        if Path(f"/sys/devices/system/cpu/cpu{CPU}/cpuidle").exists():
            self.skipTest("this kernel counts its idle states")
        lines = run("report", "-d", "500ms", command=self.command).stdout.splitlines()
        heading = next(line for line in lines if re.match(" +CPU +busy%", line))
        first = lines.index(heading) + 1
        for line in lines[first:first + os.cpu_count()]:
            row = dict(zip(heading.split(), line.split()))
            self.assertIn(row.get("halt%", "-"), ("-", row.get("idle%")))

    def test_the_monitor_draws_shares_and_says_what_root_adds(self):
        self.spin()
        terminal = self.terminal(*self.command, "--interval", "200ms", size=(120, 200))
        terminal.wait_for("sudo waketop")
        terminal.wait_for(r"^[> ] +\d+ .*██+ +100\.0")
        terminal.quit()

    def test_doctor_names_the_remedy(self):
        text = run("doctor", "-d", "300ms", command=self.command).stdout
        self.assertRegex(text, r"does not work: .*sudo waketop")
        self.assertRegex(text, r"counters: .*\n +works\n")


class Ending(support.Case):
    def test_duration_and_window(self):
        self.assertEqual(report("-d", "300ms")["source"]["duration_ns"], 300_000_000)
        ours = report("--from", "100ms", "--to", "350ms")
        self.assertEqual((ours["source"]["kind"], ours["source"]["duration_ns"]),
                         ("live", 250_000_000))
        check_sums(self, ours)

    def test_without_a_terminal_plain_waketop_reports_five_seconds(self):
        self.assertRegex(run().stdout, r"\(live\).*\n5\.000 s ")

    def test_a_command_s_status_is_reported_and_its_output_kept_apart(self):
        result = run("report", "--format=json", "--", "sh", "-c", "echo hello; exit 7")
        self.assertEqual(parse_json(result.stdout)["source"]["command_status"], 7)
        self.assertRegex(result.stderr, r"(?s)hello.*status 7")
        self.assertEqual(run("report", "-o", "out", "--", "echo", "hello").stdout, "hello\n")
        ours = report("--", "sh", "-c", "kill -9 $$")
        self.assertEqual(ours["source"]["command_signal"], 9)

    def test_a_command_gets_the_usual_signals(self):
        ignored = run("report", "--", "grep", "SigIgn", "/proc/self/status").stderr
        mask = int(re.search(r"SigIgn:\s+(\w+)", ignored)[1], 16)
        self.assertEqual(mask & (1 << signal.SIGPIPE - 1 | 1 << signal.SIGXFSZ - 1), 0)

    def test_a_command_that_cannot_run(self):
        self.assertIn("cannot run ./nothing", run("report", "--", "./nothing", status=1).stderr)

    def test_a_command_does_not_outlive_the_capture(self):
        self.assertIn("was ended", run("report", "-d", "200ms", "--", "sleep", "600").stderr)

    def test_an_interrupt_still_gives_the_report(self):
        process = self.start(WAKETOP, "report", "--format=json", "--", "sh", "-c",
                             "touch started; exec sleep 600", stdout=subprocess.PIPE,
                             stderr=subprocess.DEVNULL)
        wait_until(Path("started").exists, "the command to start")
        process.send_signal(signal.SIGINT)
        check_sums(self, parse_json(process.communicate(timeout=support.TIMEOUT_S)[0]))
        self.assertEqual(process.returncode, 0)


if __name__ == "__main__":
    support.main()
