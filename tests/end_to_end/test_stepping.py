"""Snapshots of real programs, by single-stepping."""
import os
import platform
import re
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path

import support
from support import WAKETOP, report, run, wait_until

ROUTER = support.program("router")
SAME_ADDRESSES = ("setarch", "--addr-no-randomize")
ENDLESS = 10 ** 9


def status_field(tid, name):
    return re.search(rf"^{name}:\s*(\S+)", Path(f"/proc/{tid}/status").read_text(), re.M)[1]


class Case(support.Case):
    def setUp(self):
        super().setUp()
        if platform.machine() != "x86_64":
            raise unittest.SkipTest("stepping needs an x86-64 processor")
        scope = Path("/proc/sys/kernel/yama/ptrace_scope")
        if os.geteuid() != 0 and scope.exists() and int(scope.read_text()) > 0:
            raise unittest.SkipTest("attaching to a program needs root here")

    def start_router(self, path=ROUTER):
        """Returns the process, and its worker's id."""
        router = self.start(path)
        names = Path(f"/proc/{router.pid}/task")
        found = wait_until(lambda: [name for name in names.glob("*/comm")
                                    if name.read_text() == "worker\n"], "the worker")
        return router, int(found[0].parent.name)

    def start_stepping(self, tid, **options):
        """Returns waketop, once the thread is being stepped."""
        tracer = self.start(WAKETOP, "trace", "--tid", tid, "--step", ENDLESS, "--format", "calls",
                            **options)
        wait_until(lambda: status_field(tid, "TracerPid") != "0", "the stepper")
        return tracer

    def assert_runs_freely(self, process, tid):
        wait_until(lambda: process.poll() is not None or status_field(tid, "TracerPid") == "0",
                   "the stepper to let go")
        time.sleep(0.05)
        self.assertIsNone(process.poll())
        self.assertNotIn(status_field(tid, "State"), "Tt")


class Addresses(Case):
    def test_they_equal_those_that_a_plain_stepper_sees(self):
        stepped = run(support.program("plain_stepper"), ROUTER, "once", command=SAME_ADDRESSES,
                      timeout=300).stdout
        for size in ("256KiB", "4KiB"):
            run(WAKETOP, "record", "-o", f"{size}.wtr", "--step", 10 ** 7, "--trace-size", size,
                "--", ROUTER, "once", command=SAME_ADDRESSES, timeout=300)
        whole, wrapped = (run("trace", "--format", "addresses", name).stdout
                          for name in ("256KiB.wtr", "4KiB.wtr"))
        self.assertGreater(stepped.count("\n"), 20000)
        self.assertTrue(whole == stepped)
        self.assertTrue(stepped.endswith(wrapped) and 17 * 5000 < len(wrapped) < len(whole))

        [trace] = report("256KiB.wtr")["traces"]
        self.assertEqual((trace["origin"], trace["errors"], trace["instructions"]),
                         ("stepped", 0, stepped.count("\n")))
        self.assertIn("the thread ended", trace["remark"])
        calls = run("trace", "--format", "calls", "256KiB.wtr").stdout
        self.assertRegex(calls,
                         r" 25( +)handle_request\n.* 25\1  parse_header\n.* 25\1    checksum")
        self.assertRegex(calls, r" 1 +on_signal\n")
        self.assertEqual(calls.count(" descend\n"), 101)

    def test_a_filter_leaves_one_module(self):
        _, tid = self.start_router()
        calls = run("trace", "--tid", tid, "--step", 3000, "--trace-filter", "router", "--format",
                    "calls")
        self.assertIn("checksum", calls.stdout)
        self.assertNotRegex(calls.stdout, r"strchr(?!@plt)")
        self.assertRegex(calls.stderr, rf"\Awaketop: router/worker \({tid}\), stepped, \d+ B\n\Z")

    def test_record_takes_one_as_it_ends(self):
        router, tid = self.start_router()
        run("record", "-o", "run.wtr", "-d", "300ms", "--collect", "trace", "--step", 2000,
            "--pid", router.pid, "--tid", tid)
        figures = report("run.wtr")
        self.assertEqual([(one["pid"], one["tid"], one["thread"], one["instructions"])
                          for one in figures["traces"]], [(router.pid, tid, "worker", 2000)])
        self.assertEqual(figures["marks_ns"], [300_000_000])

    def test_the_switches_that_it_makes_after_the_end_are_no_loss(self):
        router, tid = self.start_router()
        figures = report("-d", "300ms", "--step", 100_000, "--pid", router.pid, "--tid", tid)
        self.assertEqual([one["tid"] for one in figures["traces"]], [tid])
        self.assertEqual(figures["source"]["lost"], 0)


class Harmlessness(Case):
    def test_the_target_outlives_a_killed_waketop(self):
        router, tid = self.start_router()
        for attempt in range(20):
            tracer = self.start_stepping(tid, start_new_session=True)
            time.sleep(attempt / 500)
            os.killpg(tracer.pid, signal.SIGKILL)
            self.assert_runs_freely(router, tid)

    def test_a_stepper_that_is_told_to_end_lets_go(self):
        router, tid = self.start_router()
        tracer = self.start_stepping(tid, stderr=subprocess.DEVNULL)
        os.kill(int(status_field(tid, "TracerPid")), signal.SIGTERM)
        self.assert_runs_freely(router, tid)
        tracer.wait(support.TIMEOUT_S)

    def test_ctrl_c_ends_the_stepping_and_keeps_what_it_has(self):
        router, tid = self.start_router()
        tracer = self.start_stepping(tid, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        wait_until(lambda: int(status_field(tid, "TracerPid")) and int(
            status_field(status_field(tid, "TracerPid"), "voluntary_ctxt_switches")) > 500, "steps")
        tracer.send_signal(signal.SIGINT)
        calls, remarks = tracer.communicate(timeout=support.TIMEOUT_S)
        self.assertIn(b"checksum", calls)
        self.assertIn(b"cancelled", remarks)
        self.assert_runs_freely(router, tid)

    def test_the_trap_flag_reaches_neither_saved_flags_nor_children(self):
        router = self.start(ROUTER, "flags")
        time.sleep(0.1)
        for count in range(1000, 1012):
            run("trace", "--pid", router.pid, "--step", count)
            self.assert_runs_freely(router, router.pid)

    def test_signals_are_passed_on(self):
        router = self.start(ROUTER, "signals", stdout=subprocess.PIPE)
        router.stdout.readline()
        tracer = self.start_stepping(router.pid)
        for number in range(200):
            router.send_signal(signal.SIGRTMIN)
            time.sleep(0.001)
            if number == 150:
                tracer.kill()
        self.assert_runs_freely(router, router.pid)
        wait_until(lambda: int(status_field(router.pid, "ShdPnd"), 16) == 0, "the last signal")
        router.terminate()
        self.assertEqual(router.stdout.read(), b"200\n")

    def test_a_sleeping_thread_is_let_go_in_time(self):
        router, _ = self.start_router()
        self.assertIn("its time was up", run("trace", "--pid", router.pid, "--step", 10,
                                             status=1).stderr)
        self.assert_runs_freely(router, router.pid)


class Refusals(Case):
    def test_a_thread_that_is_not_there(self):
        router, tid = self.start_router()
        self.assertIn(f"belongs to process {router.pid}",
                      run("trace", "--pid", 1, "--tid", tid, "--step", 5, status=1).stderr)
        router.kill()
        router.wait()
        self.assertIn("may have ended", run("trace", "--tid", tid, "--step", 5, status=1).stderr)

    def test_a_thread_that_another_tracer_holds(self):
        _, tid = self.start_router()
        self.start_stepping(tid)
        self.assertIn("a debugger holds it", run("trace", "--tid", tid, "--step", 5,
                                                 status=1).stderr)

    def test_missing_rights(self):
        if os.geteuid() != 0:
            raise unittest.SkipTest("changing user needs root")
        _, tid = self.start_router()
        self.folder.chmod(0o755)
        result = run("trace", "--tid", tid, "--step", 5, command=[shutil.copy(WAKETOP, ".")],
                     user=65534, status=1)
        self.assertIn("sudo", result.stderr)

    def test_missing_hardware_leaves_the_command_running(self):
        if Path("/sys/bus/event_source/devices/intel_pt").exists():
            raise unittest.SkipTest("this machine has Intel PT")
        result = run("record", "-o", "run.wtr", "--collect", "trace", "--", "echo", "it ran")
        self.assertEqual(result.stdout, "it ran\n")
        self.assertRegex(result.stderr, "no Intel PT.*--step N")
        self.assertIn("cannot run", run("trace", "--step", 5, "--", "./none", status=1).stderr)


class Screen(Case):
    def test_pick_snapshot_freeze_search_save_and_reopen(self):
        router, tid = self.start_router(shutil.copy(ROUTER, self.folder))
        live = self.terminal(WAKETOP, "--step", 5000)
        live.wait_for("LIVE")
        live.type(f"t/{tid} router")
        live.press("Enter")
        live.wait_for(rf"> *{router.pid} +{tid} +router +worker")
        live.press("t")
        live.wait_for(rf"router/worker \({tid}\), stepped")
        live.press("Space")
        live.wait_for("FROZEN")

        def find_function(terminal):
            terminal.type("/parse_header\r")
            # The snapshot may end in that function, so only a later key shows that the search ran.
            terminal.press("?")
            terminal.wait_for("PgDn page")
            terminal.press("Escape")
            terminal.wait_for(r"^> +- parse_header[\s\S]*handle_request > parse_header")
            return terminal.lines()[3:-2]

        before = find_function(live)
        live.press("s")
        name = live.wait_for(r"Saved (\S+):")[1]
        live.quit()
        router.kill()
        (self.folder / "router").unlink()

        saved = self.terminal(WAKETOP, name)
        saved.wait_for("PAUSED")
        saved.press("t")
        saved.wait_for("stepped")
        self.assertEqual(find_function(saved), before)
        saved.quit()


if __name__ == "__main__":
    support.main()
