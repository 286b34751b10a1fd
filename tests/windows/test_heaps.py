"""The heap session and snapshots above the stand-in, against the file path and known answers."""
import re
import struct
import subprocess

import wine
import support
from wine import SLEEPER, leak_site

LEAKY = SLEEPER.with_name("leaky.exe")
HEAP_GUID = "222962ab-6180-4b88-a825-346b75f2a24a"
SNAPSHOTS = "901d2afa-4ff6-46d7-8d0e-53645e1a47f5"
OPENING = """
cpus 2
length 300s
state C1 1 1us 2us 1000
cpu all every 100ms until 300s sleep 90ms 0
"""
LEAKS = 30


def calls():
    """From 1 s to 4 s, process 42 leaks 4096 bytes at a time, and process 50 more."""
    lines = ["cpu 0 at 1s pid 42 kernel 0x0265 v2 ptr:0x10000,65536 u32:0"]
    frame = leak_site()
    for step in range(LEAKS):
        at = f"at {1000 + 100 * step}"
        lines += [f"cpu 0 {at}ms pid 42 tid 7 kernel 0x1021 v2 ptr:1,4096,{4096 * step + 16} u32:3",
                  f"cpu 1 {at}.01ms kernel 0x1820 v2 ago:10us u32:42,7 ptr:{frame}",
                  f"cpu 1 {at}.1ms pid 42 tid 8 kernel 0x1021 v2 ptr:1,70,8 u32:3",
                  f"cpu 0 {at}.2ms pid 42 tid 7 kernel 0x1024 v2 ptr:1,8 u32:3",
                  f"cpu 0 {at}.3ms pid 50 tid 9 kernel 0x1021 v2 ptr:1,9999,{step + 1} u32:3"]
    return OPENING + "\n".join(lines)


def snapshot(instance, blocks):
    stream = struct.pack("<IIHH IQQ IQQ", 1, 1, 1, 8, 1 << 24, 5, leak_site(), 1 << 24, 6, 5)
    stream += struct.pack("<HHIQQQ", 2, 8, 0, 0x10000, 4096, 65536)
    stream += b"".join(struct.pack("<QQQ", 64 * i + 64, 6, 1024) for i in range(blocks))
    stream += struct.pack("<QQQ", 0x1234CDEF, 0, 0xFFFFFFFF)
    event = f"pid 42 event {SNAPSHOTS}"
    chunks = [stream[at:at + 100] for at in range(0, len(stream), 100)]
    lines = [f"cpu {i % 2} at 298s {event} 100 v1 u32:{instance},{i},{len(chunk)} hex:{chunk.hex()}"
             for i, chunk in enumerate(chunks)]
    lines += [f"cpu 0 at 299s {event} 200 v1 u32:{instance},{size}" for size in (52, len(stream))]
    return "\n".join(lines) + "\n"


def traced(report, pid=None):
    return [row for row in report["heap"]["processes"]
            if row["tracing"] and pid in (None, row["pid"])]


class HeapCase(support.Case):
    def start_sleeper(self):
        process = self.start("wine", SLEEPER, 200000, stdout=subprocess.PIPE)
        return int(process.stdout.readline().split()[1])

    def watch(self, machine, pid):
        screen = machine.monitor()
        screen.wait_for("LIVE")
        screen.press("5", "/", *str(pid), "Enter")
        screen.wait_for(rf">windows_sleeper\S* +{pid} ")
        return screen


class Calls(HeapCase):
    def test_a_running_process_gives_what_the_file_gives(self):
        pid = self.start_sleeper()
        machine = wine.Machine(self, calls(), service=pid)
        live = machine.report("--collect", "heap", "--pid", pid, "-d", "5s")
        [ours], [expected] = traced(live), traced(support.report(machine.trace, "--to", "5s"), 42)
        self.assertEqual(live["warnings"], [])
        self.assertEqual((ours["pid"], ours["name"]), (pid, "windows_sleeper.exe"))
        self.assertEqual(ours["outstanding_bytes"], LEAKS * 4096)
        for key in ("outstanding_blocks", "reserved_bytes", "method", "approximate"):
            self.assertEqual(ours["tracing"][key], expected["tracing"][key], key)
        self.assertEqual(ours["stacks"][0]["frames"], ["leak_site"])
        self.assertEqual(ours["stacks"][0]["outstanding_bytes"], LEAKS * 4096)
        self.assertGreater(ours["private_bytes"], 0)
        self.assertEqual((ours["stacks"][0]["kind"], ours["shared_bytes"]), ("block", None))
        self.assertEqual(ours["untraced_growth_bytes_per_s"], 0)
        self.assertIsNone(expected["untraced_growth_bytes_per_s"])

    def test_growth_outside_the_traced_heap_is_told(self):
        machine = wine.Machine(self, OPENING)
        run = machine.start_report("--collect", "heap", "-d", "6s", "--", LEAKY, 100)
        [process] = traced(run.report())
        self.assertAlmostEqual(
            process["untraced_growth_bytes_per_s"] / process["growth_bytes_per_s"], 1, delta=0.5)
        self.assertIn("VirtualAlloc", process["untraced_reason"])

    def test_a_command_is_traced_before_it_runs(self):
        machine = wine.Machine(self, calls())
        words = ["", "two words", 'a "quote"', "folder\\", "end of folder\\", '\\"']
        run = machine.start_report("--collect", "heap", "--", SLEEPER, 1500, *words)
        report = run.report()
        self.assertRegex(machine.log(), r"(?s)StartTrace waketop-heap: 0.*was suspended 1 time")
        self.assertEqual(re.findall("<(.*)>", run.stderr), words)
        self.assertEqual(report["source"]["command_status"], 7)
        [process] = traced(report, int(re.search(r"pid (\d+)", run.stderr)[1]))
        self.assertEqual(process["tracing"]["remarks"], "The process ended.")

    def test_a_command_that_outlasts_the_capture_or_is_missing(self):
        machine = wine.Machine(self, calls())
        run = machine.start_report("--collect", "heap", "-d", "5s", "--", SLEEPER, 200000)
        self.assertEqual(traced(run.report())[0]["outstanding_bytes"], LEAKS * 4096)
        self.assertIn("outlasted the capture", run.stderr)
        run = machine.start_report("--collect", "heap", "--", "no-such-program").finish(1)
        self.assertIn("cannot run no-such-program", run.stderr)

    def test_lost_events_make_the_totals_approximate(self):
        machine = wine.Machine(self, calls(), lose="2000,2500", lose_silently=1)
        report = machine.report("--collect", "heap", "--pid", self.start_sleeper(), "-d", "5s")
        self.assertTrue(traced(report)[0]["tracing"]["approximate"])
        self.assertEqual(traced(report)[0]["outstanding_bytes"], (LEAKS - 5) * 4096)

    def test_late_or_paused_delivery_loses_no_call_and_tells_each_at_its_time(self):
        pid, trace = self.start_sleeper(), wine.synthesize(calls())
        options = "--collect", "heap", "--pid", pid, "-d", "16s"
        runs = [wine.Machine(self, trace, **settings).start("record", *options, "-o", f"{i}.wtr")
                for i, settings in enumerate(({"seed": 3}, {"pause": "500,14000", "replay": 1},
                                              {"stall": "500,6000", "stalled": "waketop-heap"}))]
        for i, run in enumerate(runs):
            run.finish()
            for until_s, leaks in ((2, 10), (3, 20), (16, LEAKS)):
                report = support.report(f"{i}.wtr", "--to", f"{until_s}s")
                [process] = traced(report)
                self.assertEqual((process["outstanding_bytes"], process["tracing"]["approximate"],
                                  report["warnings"]), (leaks * 4096, False, []), (i, until_s))

    def test_a_dead_session_is_given_up_and_holds_nothing_else_back(self):
        machine = wine.Machine(self, calls(), stall="0,299000", stalled="waketop-heap")
        run = machine.start_report("--collect", "heap", "--pid", self.start_sleeper(), "-d", "200s")
        machine.wait_for("stopped waketop-heap")
        run.order("ctrl-c")
        report = run.report()
        self.assertIn("stopped delivering", traced(report)[0]["tracing"]["remarks"])
        self.assertTrue(traced(report)[0]["tracing"]["approximate"])
        self.assertEqual([cpu["unknown_ns"] for cpu in report["idle"]["cpus"]], [0, 0])

    def test_another_tool_s_heap_logger_is_left_alone(self):
        machine = wine.Machine(self, calls())
        machine.start_session("PerfViewHeap", mode=0x100, guid=HEAP_GUID)
        report = machine.report("--collect", "heap", "--pid", self.start_sleeper(), "-d", "1s")
        self.assertIn("another tool holds this machine's one heap logger", report["warnings"][0])
        self.assertEqual(traced(report), [])

    def test_a_missing_process_and_missing_rights_are_told(self):
        report = wine.Machine(self, calls()).report("--collect", "heap", "--pid", 99996, "-d", "1s")
        self.assertIn("there is no such process", report["warnings"][0])
        machine = wine.Machine(self, calls(), fail="StartTrace#2=5")
        report = machine.report("--collect", "heap", "--pid", self.start_sleeper(), "-d", "1s")
        self.assertIn("needs administrator rights", report["warnings"][0])

    def test_the_session_does_not_outlive_waketop(self):
        pid = self.start_sleeper()
        for ending in ("close", "crash", "kill"):
            machine = wine.Machine(self, calls())
            run = machine.start_report("--collect", "heap", "--pid", pid, "-d", "200s")
            machine.wait_for_second(1, "waketop-heap")
            run.order(ending)
            run.finish(None)
            self.assertEqual("waketop-heap" in machine.sessions(), ending == "kill", ending)
        machine.report("-d", "100ms", "--collect", "idle")

    def test_h_starts_and_stops_and_a_stop_from_outside_is_told(self):
        machine = wine.Machine(self, calls())
        screen = self.watch(machine, self.start_sleeper())
        screen.press("h")
        screen.wait_for("outstanding in")
        screen.press("h")
        screen.wait_for(r"Tracing\s+was\s+stopped")
        self.assertEqual(machine.sessions(), ["waketop-1"])
        screen.press("h")
        support.wait_until(lambda: "waketop-heap" in machine.sessions(), "a second session")
        screen.wait_for_no(r"Tracing\s+was\s+stopped")  # or the stop may fail the start instead
        machine.stop_session("waketop-heap")
        screen.wait_for(r"Another\s+program\s+stopped")
        screen.press("q")
        self.assertEqual(screen.wait_for_exit(), 0)


class Snapshots(HeapCase):
    def setUp(self):
        super().setUp()
        self.trace = OPENING + snapshot(1, 2) + snapshot(2, 12)

    def test_two_are_compared_and_tracking_is_undone(self):
        pid = self.start_sleeper()
        machine = wine.Machine(self, self.trace, service=pid)
        screen = self.watch(machine, pid)
        screen.press("H")
        screen.wait_for("locks its heaps")
        self.assertNotIn("tracking", machine.log())
        screen.press("y")
        screen.wait_for("2 KiB outstanding in 2 blocks")
        screen.press("H")
        screen.wait_for("12 KiB outstanding in 12 blocks")
        screen.press("b")
        screen.wait_for(r"leak_site grew most: \+10 KiB")
        screen.press("q")
        self.assertEqual(screen.wait_for_exit(), 0)
        self.assertEqual(re.findall("tracking .*", machine.log()), ["tracking on", "tracking off"])

    def test_tracking_that_was_on_stays_on(self):
        machine, pid = wine.Machine(self, self.trace), self.start_sleeper()
        (machine.folder / f"tracking-{pid}").touch()
        screen = self.watch(machine, pid)
        screen.press("H", "y")
        screen.wait_for("2 KiB outstanding")
        screen.press("q")
        screen.wait_for_exit()
        self.assertTrue((machine.folder / f"tracking-{pid}").exists())

    def test_a_refusal_is_told_and_a_closed_console_undoes_all(self):
        machine = wine.Machine(self, self.trace, fail="RtlSetHeapInformation#1=0xc00000bb")
        screen = self.watch(machine, self.start_sleeper())
        screen.press("H", "y")
        screen.wait_for("would not start tracking stacks")
        screen.press("H")
        machine.wait_for("tracking on")
        screen.order("close")
        screen.wait_for_exit()
        self.assertIn("tracking off", machine.log())


if __name__ == "__main__":
    support.main()
