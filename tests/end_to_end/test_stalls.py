"""A terminal or a pipe that takes no output holds up neither the work nor SIGTERM."""
import os
import signal
import time
from pathlib import Path

import support
from captures import (NS_PER_S, STORM_CPUS, STORM_PERIODS_PER_S, each_cpu, events_chunks, storm,
                      wait_for_chunks)
from support import TIMEOUT_S, WAKETOP, report, wait_until
from terminal import Terminal, fill

FAST = "--interval", "100ms", "--collect", "idle"
# A COMMAND that leaves NAME-started, and NAME-ended when it is asked to end.
LINGERER = "sh", "-c", ('trap "touch $0-ended; exit" TERM; touch $0-started; '
                        'while kill -0 $PPID; do sleep 0.1; done')


def wait_for_more_chunks(name, count):
    wait_for_chunks(name, 1)
    wait_for_chunks(name, len(events_chunks(Path(name).read_bytes())) + count)


def is_finished(name):
    return Path(name).exists() and not report(name, status=None)["source"]["truncated"]


class Screen(support.Case):
    def watch(self, name, *arguments):
        terminal = self.terminal("prlimit", "--core=0", WAKETOP, *FAST, "-o", name, *arguments,
                                 env={"ASAN_OPTIONS": "handle_segv=0"})
        terminal.wait_for("REC ")
        return terminal

    def test_a_signal_ends_it_and_the_terminal_is_restored(self):
        for hold in (Terminal.paused, Terminal.stalled):
            for number, status in ((signal.SIGTERM, 0), (signal.SIGSEGV, 128 + signal.SIGSEGV)):
                with self.subTest(hold=hold.__name__, signal=number.name):
                    name = f"{hold.__name__}-{number.name}"
                    terminal = self.watch(name)
                    with hold(terminal):
                        os.kill(terminal.pid, signal.SIGWINCH)  # so that it has a screenful to send
                        wait_for_more_chunks(name, 5)
                        os.kill(terminal.pid, number)
                        wait_until(lambda: not terminal.has_process(), "waketop to end")
                    self.assertEqual((terminal.wait_for_exit(), terminal.leftovers()), (status, []))
                    self.assertEqual(is_finished(name), status == 0)

    def test_a_kill_costs_at_most_two_seconds(self):
        terminal = self.watch("run.wtr")
        with terminal.paused():
            time.sleep(3)
            killed_unix_ns = time.time_ns()
            os.kill(terminal.pid, signal.SIGKILL)
        source = report("run.wtr")["source"]
        self.assertGreaterEqual(source["start_unix_ns"] + source["duration_ns"],
                                killed_unix_ns - 2 * NS_PER_S)

    def test_paused_from_start_to_end_it_finishes_the_file_and_reports_later(self):
        terminal = self.terminal("sh", "-c", 'read line; exec "$@"', "sh", WAKETOP, *FAST,
                                 "-d", "1s", "-o", "run.wtr", size=(120, 200))
        with terminal.paused():
            terminal.press("Enter")
            wait_for_chunks("run.wtr", 1)
            wait_until(lambda: is_finished("run.wtr"), "the recording's end")
            self.assertEqual(terminal.text().strip(), "")
        self.assertEqual((terminal.wait_for_exit(), terminal.leftovers()), (0, []))
        terminal.wait_for(r"(?s)\(live\).*Recorded run\.wtr: 1 s")

    def test_a_command_ends_with_the_capture_though_the_result_has_to_wait(self):
        for name, words in (("monitor", []), ("report", ["report"])):
            with self.subTest(name):
                terminal = self.terminal("sh", "-c", 'read line; exec "$@"', "sh", WAKETOP, *words,
                                         *FAST, "-d", "1s", "--", *LINGERER, name,
                                         size=(120, 200), env={"TMPDIR": self.folder})
                with terminal.paused():
                    terminal.press("Enter")
                    wait_until(Path(f"{name}-ended").exists, "the command to be ended")
                self.assertEqual((terminal.wait_for_exit(), terminal.leftovers()), (0, []))
                terminal.wait_for(r"(?s)\(live\).*sh outlasted the capture, and was ended")

    def test_keys_and_a_resize_take_effect_after_the_pause(self):
        terminal = self.watch("run.wtr")
        with terminal.paused():
            terminal.resize(80, 24)
            terminal.press("2", "m")
            wait_for_more_chunks("run.wtr", 3)
        terminal.wait(lambda text: "[2 Idle]" in text and "q quit" in text.splitlines()[23],
                      "the Idle screen at its new size")
        terminal.quit()
        self.assertEqual(len(report("run.wtr")["marks_ns"]), 1)

    def test_a_save_is_whole_though_the_history_turns_over_before_it_is_written(self):
        data = storm(3600).read_bytes()
        pause = events_chunks(data)[1200][0]
        os.mkfifo("stream")
        terminal = self.terminal(WAKETOP, "stream", "--history", f"{pause * 5 // 4 // 1024}KiB",
                                 env={"TZ": "UTC"})
        with open("stream", "wb", buffering=0) as stream:
            stream.write(data[:pause])
            terminal.wait_for("LIVE 20:00")
            # Whichever name it takes is a pipe, which stands for a disk that has stalled.
            readers, now = {}, time.time()
            for second in range(TIMEOUT_S):
                name = time.strftime("waketop-%Y%m%d-%H%M%S.wtr", time.gmtime(now + second))
                os.mkfifo(name)
                readers[name] = self.enterContext(
                    open(os.open(name, os.O_RDONLY | os.O_NONBLOCK), "rb"))
            terminal.press("s")
            reader = readers[terminal.wait_for(r"Saving to (\S+\.wtr)")[1]]
            stream.write(data[pause:])
        terminal.wait_for("The capture has ended")
        os.set_blocking(reader.fileno(), True)
        saved = report("-", input=reader.read())
        terminal.wait_for("Saved waketop-")
        self.assertEqual(each_cpu(saved, "periods"), [1200 * STORM_PERIODS_PER_S] * STORM_CPUS)


class Pipes(support.Case):
    def full_pipe(self):
        """The end to read, as a file, and the descriptor of the end to write."""
        ours, theirs = os.pipe()
        self.addCleanup(os.close, theirs)
        os.set_blocking(theirs, False)
        fill(theirs)
        os.set_blocking(theirs, True)
        return self.enterContext(open(ours, "rb")), theirs

    def test_triggers_go_on_and_their_messages_come_later_or_never(self):
        for is_read in (True, False):
            with self.subTest(is_read=is_read):
                ours, theirs = self.full_pipe()
                process = self.start(WAKETOP, "record", *FAST, "--trigger", "signal", "--after",
                                     "100ms", "-o", f"{is_read}.wtr", "--", "sh", "-c",
                                     f"touch {is_read}; exec sleep 600", stderr=theirs)
                wait_until(Path(str(is_read)).exists, "the command to start")
                for name in (f"{is_read}.wtr", f"{is_read}-2.wtr"):
                    process.send_signal(signal.SIGUSR1)
                    wait_for_chunks(name, 1)
                    wait_until(lambda: is_finished(name), f"the end of {name}")
                self.assertTrue(os.get_blocking(theirs))
                if is_read:
                    self.assertTrue(any(b"wrote True-2.wtr" in line for line in ours))
                process.terminate()
                self.assertEqual(process.wait(TIMEOUT_S), 0)

    def test_an_error_waits_for_its_reader(self):
        ours, theirs = self.full_pipe()
        process = self.start(WAKETOP, "report", "missing.wtr", stderr=theirs)
        time.sleep(2)  # time to go wrong in; waiting less cannot fail the test
        self.assertIsNone(process.poll())
        self.assertIn(b"cannot open missing.wtr", ours.readline())
        self.assertEqual(process.wait(TIMEOUT_S), 1)

    def test_metrics_are_published_though_a_warning_cannot_be(self):
        Path("cut.wtr").write_bytes(storm(3).read_bytes()[:-1])
        ours, theirs = self.full_pipe()
        self.start(WAKETOP, "report", "cut.wtr", "--format", "openmetrics", "-o", "out.prom",
                   stderr=theirs)
        wait_until(Path("out.prom").exists, "the metrics")
        self.assertIn(b"warning", ours.readline())

    def test_sigterm_ends_it_and_its_command_though_nobody_reads_the_result(self):
        runs = []
        for words, status in ((["record", "-o", "-"], 1), (["report"], -signal.SIGTERM)):
            with open(f"{words[0]}-said", "w") as said:
                process = self.start(WAKETOP, *words, *FAST, "--", *LINGERER, words[0],
                                     stdout=self.full_pipe()[1], stderr=said)
            wait_until(Path(f"{words[0]}-started").exists, "the command to start")
            process.terminate()
            runs.append((process, status, Path(f"{words[0]}-ended")))
        for process, status, ended in runs:
            self.assertEqual(process.wait(TIMEOUT_S), status)
            wait_until(ended.exists, "the command to be ended")
        self.assertIn("cannot finish standard output", Path("record-said").read_text())

    def test_sigterm_ends_an_export_or_a_conversion_that_is_held_in_a_write(self):
        os.mkfifo("stream")
        data, runs = storm(600).read_bytes(), []
        for words in (["record", "storm.wtr", "-o", "-"], ["export", "stream"]):
            runs.append(self.start(WAKETOP, *words, stdout=self.full_pipe()[1]))
        with open("stream", "wb", buffering=0) as stream:
            stream.write(data[:20000])
            for process in runs:
                wait_until(lambda: any("pipe_write" in path.read_text() for path in
                                       Path(f"/proc/{process.pid}/task").glob("*/wchan")),
                           "a write that is held")
                process.terminate()
            self.assertEqual([process.wait(TIMEOUT_S) for process in runs], [-signal.SIGTERM] * 2)


if __name__ == "__main__":
    support.main()
