"""`waketop record`: what a recording holds, and what is left of it when things go wrong."""
import os
import signal
import subprocess
import time
from pathlib import Path

import support
from captures import (NS_PER_S, STORM_CPUS, STORM_PERIODS_PER_S, check_sums, each_cpu, fill_disk,
                      storm, unpacked, wait_for_chunks, without_source)
from support import TIMEOUT_S, WAKETOP, need_tracing, report, run


class Live(support.Case):
    def test_holds_this_machine(self):
        result = run("record", "-d", "1.2s", "-o", "run.wtr")
        self.assertRegex(result.stderr, r"wrote run\.wtr: 1\.2 s")
        ours, live = report("run.wtr"), report("-d", "100ms")
        self.assertEqual([ours["source"][key] for key in ("kind", "duration_ns", "truncated")],
                         ["recording", 1_200_000_000, False])
        check_sums(self, ours)
        for figure in ("cpu", "core", "socket"):
            self.assertEqual(each_cpu(ours, figure), each_cpu(live, figure))
        self.assertEqual(*([state["name"] for state in each_cpu(one, "states")[0]]
                           for one in (ours, live)))

    def test_shows_progress_and_stops_on_ctrl_c(self):
        terminal = self.terminal(WAKETOP, "record", "-o", "run.wtr")
        terminal.wait_for(r"recording 00:0[1-9] .*lost \d+")
        terminal.press("C-c")
        self.assertEqual(terminal.wait_for_exit(), 0)
        terminal.wait_for("wrote run.wtr")
        self.assertFalse(report("run.wtr")["source"]["truncated"])

    def test_a_polite_signal_ends_it_properly(self):
        for number in (signal.SIGTERM, signal.SIGHUP):
            with self.subTest(number):
                process = self.start("env", "--default-signal", WAKETOP, "record", "-o",
                                     number.name, stderr=subprocess.DEVNULL)
                wait_for_chunks(number.name, 1)
                process.send_signal(number)
                self.assertEqual(process.wait(TIMEOUT_S), 0)
                self.assertFalse(report(number.name)["source"]["truncated"])

    def test_a_kill_costs_at_most_two_seconds_at_any_interval(self):
        intervals = "100ms", "1s", "10s", "1h"
        processes = [self.start(WAKETOP, "record", "--interval", interval, "-o", interval,
                                stderr=subprocess.DEVNULL) for interval in intervals]
        wait_for_chunks("100ms", 35)
        killed_unix_ns = time.time_ns()
        for process in processes:
            process.kill()
            process.wait()
        for interval in intervals:
            with self.subTest(interval):
                ours = report(interval)
                source = ours["source"]
                self.assertTrue(source["truncated"])
                self.assertGreaterEqual(source["start_unix_ns"] + source["duration_ns"],
                                        killed_unix_ns - 2 * NS_PER_S)
                check_sums(self, ours)

    def test_opens_while_it_is_being_written(self):
        self.start(WAKETOP, "record", "-o", "run.wtr", stderr=subprocess.DEVNULL)
        wait_for_chunks("run.wtr", 1)
        self.assertIn("still being written", " ".join(report("run.wtr")["warnings"]))
        self.terminal(WAKETOP, "run.wtr").wait_for("still being written")

    def test_holds_no_command_line_or_environment(self):
        run("record", "-o", "run.wtr", "--", "sh", "-c", "sleep 1.2", "hunter2-argument",
            env={"TOKEN": "hunter2-variable"})
        contents = unpacked(Path("run.wtr").read_bytes())
        self.assertIn(report("run.wtr")["source"]["host"].encode(), contents)
        self.assertNotIn(b"hunter2", contents)

    def test_a_full_disk_stops_it_and_keeps_what_was_written(self):
        process = self.start(WAKETOP, "record", "--interval", "100ms", "-o", "run.wtr",
                             stderr=subprocess.PIPE)
        wait_for_chunks("run.wtr", 2)
        fill_disk(process.pid, "run.wtr")
        self.assertRegex(process.communicate(timeout=TIMEOUT_S)[1].decode(),
                         "cannot write run.wtr: .*kept")
        self.assertEqual(process.returncode, 1)
        self.assertGreaterEqual(report("run.wtr")["source"]["duration_ns"], 200_000_000)
        self.assertIn("no space", run("record", "-o", "/dev/full", status=1).stderr)

    def test_a_full_disk_lets_the_command_run_to_its_end(self):
        for words in ([], ["--trigger", "signal", "--after", "10m"]):
            with self.subTest(words):
                process = self.start(WAKETOP, "record", "--interval", "100ms", "-o", "run.wtr",
                                     *words, "--", "sh", "-c", "echo >&2; read line; exit 7",
                                     stdin=subprocess.PIPE, stderr=subprocess.PIPE)
                process.stderr.readline()
                if words:
                    process.send_signal(signal.SIGUSR1)
                wait_for_chunks("run.wtr", 2)
                fill_disk(process.pid, "run.wtr")
                said = next(line for line in process.stderr if b"cannot write run.wtr" in line)
                self.assertIn(b"sh runs on", said)
                time.sleep(0.5)  # time to go wrong in; waiting less cannot fail the test
                self.assertRegex(process.communicate(b"\n", TIMEOUT_S)[1].decode(),
                                 "sh exited with status 7\n.*cannot write run.wtr")
                self.assertEqual(process.returncode, 1)
                os.remove("run.wtr")

    def test_a_command_has_the_limits_that_waketop_was_given(self):
        need_tracing()  # for which waketop raises its own
        limits = "prlimit", "--nofile=24:4096", "--memlock=65536:"
        alone = run("cat", "/proc/self/limits", command=limits).stdout
        script = "cp /proc/self/limits ours; cp /proc/$PPID/limits parent"
        for words in (["record", "-o", "run.wtr"], []):
            terminal = self.terminal(*limits, WAKETOP, *words, "--", "sh", "-c", script,
                                     env={"TMPDIR": self.folder})
            self.assertEqual(terminal.wait_for_exit(), 0, terminal.text())
            self.assertEqual(Path("ours").read_text(), alone)
            self.assertNotEqual(Path("parent").read_text(), alone)
            os.remove("ours")
            os.remove("parent")

    def test_a_closed_pipe_stops_it(self):
        process = self.start(WAKETOP, "record", "--interval", "100ms", "-o", "-",
                             stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.assertEqual(process.stdout.read(4), b"\x89WTR")
        process.stdout.close()
        self.assertEqual(process.wait(TIMEOUT_S), 1)
        self.assertIn(b"broken pipe", process.stderr.read())

    def test_a_command_s_output_stays_out_of_the_stream(self):
        result = run("record", "-o", "-", "--", "echo", "hello", binary=True)
        self.assertIn("hello", result.stderr)
        self.assertNotIn("damaged", " ".join(report("-", input=result.stdout)["warnings"]))

    def test_refuses_to_write_to_a_terminal(self):
        terminal = self.terminal(WAKETOP, "record", "-o", "-")
        self.assertEqual(terminal.wait_for_exit(), 2)
        terminal.wait_for("binary")


class Converting(support.Case):
    def test_a_window(self):
        window = "--from", "2.5s", "--to", "9.1s"
        run("record", storm(20), *window, "-o", "part.wtr")
        part = report("part.wtr")
        self.assertEqual(each_cpu(part, "periods"), [66 * STORM_PERIODS_PER_S // 10] * STORM_CPUS)
        self.assertEqual(without_source(part), without_source(report("storm.wtr", *window)))
        self.assertEqual(without_source(report("part.wtr", "--from", "1s", "--to", "2s")),
                         without_source(report("storm.wtr", "--from", "3.5s", "--to", "4.5s")))

    def test_a_window_beyond_the_end_leaves_no_file(self):
        result = run("record", storm(2), "--from", "1m", "-o", "part.wtr", status=1)
        self.assertIn("beyond the capture", result.stderr)
        self.assertEqual(os.listdir(), ["storm.wtr"])

    def test_from_a_pipe_to_a_pipe(self):
        copy = run("record", "-", "-o", "-", input=storm().read_bytes(), binary=True).stdout
        self.assertEqual(report("-", input=copy), report("storm.wtr"))

    def test_a_full_disk_keeps_what_was_written_and_spares_an_old_file(self):
        command = "prlimit", f"--fsize={storm(20).stat().st_size // 2}", WAKETOP
        result = run("record", "storm.wtr", "-o", "half.wtr", command=command, status=1)
        self.assertRegex(result.stderr, "cannot write half.wtr: .*kept")
        self.assertGreaterEqual(report("half.wtr")["source"]["duration_ns"], 9 * NS_PER_S)
        Path("old.wtr").write_text("precious")
        run("record", "storm.wtr", "-o", "old.wtr", "--force", command=command, status=1)
        self.assertEqual(Path("old.wtr").read_text(), "precious")
        self.assertEqual(sorted(os.listdir()), ["half.wtr", "old.wtr", "storm.wtr"])


if __name__ == "__main__":
    support.main()
