"""What the monitor and the commands do while a symbol server is slow."""
import http.server
import os
import signal
import threading
from pathlib import Path

import support
from heap_support import EXACT, callers, traced
from support import WAKETOP, parse_json, program, report, run, wait_until

HALF_WAY = r"leaky\.debug  (49|50)% of \S+ KiB"
GAVE_UP = "gave up waiting for symbols"


class HaltingHandler(http.server.BaseHTTPRequestHandler):
    """Sends half of the server's one file, and the rest when the test lets it."""

    def do_GET(self):
        if self.path != self.server.path:
            self.send_error(404)
            return
        content = self.server.content
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:len(content) // 2])
        self.server.has_halted.set()
        self.server.may_go_on.wait()
        try:
            self.wfile.write(content[len(content) // 2:])
        except OSError:
            pass  # the download was given up

    def log_message(self, *arguments):
        pass


class SlowServerCase(support.Case):
    """./leaky is stripped, and only the server has its names."""

    def setUp(self):
        super().setUp()
        run("-o", "leaky", program("leaky"), command=["strip"])
        notes = run("-n", "leaky", command=["readelf"]).stdout
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), HaltingHandler)
        self.server.path = f"/buildid/{notes.split('Build ID:')[1].split()[0]}/debuginfo"
        self.server.content = program("leaky").read_bytes()
        self.server.has_halted, self.server.may_go_on = threading.Event(), threading.Event()
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()
        self.addCleanup(self.server.server_close)
        self.addCleanup(self.server.shutdown)
        self.addCleanup(self.server.may_go_on.set)
        self.symbols = ("--symbols", f"http://127.0.0.1:{self.server.server_port}")
        # No time-out may end a wait in a test's stead.
        self.env = {"XDG_CACHE_HOME": self.folder / "cache", "WAKETOP_SYMBOL_TIMEOUT": 600,
                    "no_proxy": "*", "_NT_SYMBOL_PATH": None}

    def record(self):
        run("record", *EXACT, "-o", "run.wtr", "--", "./leaky", 1, env=self.env)

    def open(self, *words):
        return self.terminal(WAKETOP, *self.with_server(words), env=self.env)

    def launch(self, *words):
        with open("out", "wb") as out, open("errors", "wb") as errors:
            return self.start(WAKETOP, *self.with_server(words), env=self.env, stdout=out,
                              stderr=errors)

    def with_server(self, words):
        end = words.index("--") if "--" in words else len(words)
        return (*words[:end], *self.symbols, *words[end:])

    def await_halt(self):
        wait_until(self.server.has_halted.is_set, "the download to start")

    def names_in(self, recording):
        return callers(traced(report(recording, env=self.env))[0])


class Commands(SlowServerCase):
    def test_a_terminal_gets_one_line_which_is_wiped(self):
        self.record()
        terminal = self.open("report", "run.wtr", "-o", "report.txt")
        terminal.wait_for(rf"^downloading {HALF_WAY}  \(Ctrl-C gives up\)")
        self.server.may_go_on.set()
        self.assertEqual(terminal.wait_for_exit(), 0)
        self.assertNotIn("downloading", terminal.text())
        self.assertIn("parse_header < handle_request < main", Path("report.txt").read_text())

    def test_a_log_gets_one_line_for_the_file(self):
        self.record()
        process = self.launch("export", "run.wtr", "--format", "folded")
        wait_until(lambda: "leaky.debug" in Path("errors").read_text(), "the line")
        self.server.may_go_on.set()
        self.assertEqual(process.wait(support.TIMEOUT_S), 0)
        self.assertEqual(Path("errors").read_text().count("downloading leaky.debug\n"), 1)
        self.assertNotIn(b"\r", Path("errors").read_bytes())
        self.assertIn("leaky;main;handle_request;parse_header ", Path("out").read_text())

    def test_ctrl_c_gives_up_the_download_and_the_command_finishes(self):
        self.record()
        for words, result in ((("report", "run.wtr"), r"leaky\+0x\w+ < "),
                              (("export", "run.wtr", "--format", "folded"), r";leaky\+0x\w+ \d"),
                              (("diff", "run.wtr", "run.wtr"), r"run\.wtr"),
                              (("record", "run.wtr", "-o", "copy.wtr"), r"wrote copy\.wtr")):
            with self.subTest(words[0]):
                terminal = self.terminal(WAKETOP, *words, *self.symbols, env=self.env,
                                         size=(120, 100))
                terminal.wait_for(HALF_WAY)
                terminal.press("C-c")
                self.assertEqual(terminal.wait_for_exit(), 0, terminal.text())
                self.assertIn(GAVE_UP, terminal.text())
                self.assertRegex(terminal.text(), result)

    def test_the_first_ctrl_c_ends_a_capture_and_the_next_the_wait_for_its_names(self):
        terminal = self.open("record", *EXACT, "-o", "run.wtr", "--", "./leaky", 600)
        terminal.wait_for(rf"{HALF_WAY}  \(Ctrl-C stops\)")
        terminal.press("C-c")
        terminal.wait_for(rf"{HALF_WAY}  \(Ctrl-C gives up\)")
        terminal.press("C-c")
        self.assertEqual(terminal.wait_for_exit(), 0)
        self.assertIn(GAVE_UP, terminal.text())
        self.assertRegex(self.names_in("run.wtr")[0], r"^leaky\+0x")

    def test_a_trigger_s_file_that_closes_before_the_names_gets_them_later(self):
        process = self.launch("record", *EXACT, "--trigger", "signal", "--after", "1s", "-o",
                              "run.wtr", "--", "./leaky", 600)
        self.await_halt()
        process.send_signal(signal.SIGUSR1)
        wait_until(lambda: "wrote run.wtr" in Path("errors").read_text(), "the file to be closed")
        process.terminate()
        self.assertEqual(process.wait(support.TIMEOUT_S), 0)
        self.assertRegex(self.names_in("run.wtr")[0], r"^leaky\+0x")
        named = report("run.wtr", "--symbols", program("leaky"), env=self.env)
        self.assertIn("parse_header", callers(traced(named)[0]))

    def test_the_wait_for_names_does_not_keep_the_command_running(self):
        process = self.launch("report", "--format", "json", *EXACT, "-d", "2s", "--",
                              "sh", "-c", "echo $$ >pid; exec ./leaky 600")
        self.await_halt()
        command = Path("/proc", Path("pid").read_text().strip())
        wait_until(lambda: not command.exists(), "the command to be ended")
        self.assertIsNone(process.poll())
        self.server.may_go_on.set()
        self.assertEqual(process.wait(support.TIMEOUT_S), 0)
        result = parse_json(Path("out").read_text())
        self.assertIn("parse_header", [name for each in traced(result) for name in callers(each)])

    def test_sigterm_never_waits_for_a_server(self):
        self.record()
        for words, status in ((("report", "run.wtr"), 1),
                              (("record", *EXACT, "-o", "live.wtr", "--", "./leaky", 600), 0)):
            with self.subTest(words[0]):
                self.server.has_halted.clear()
                process = self.launch(*words)
                self.await_halt()
                os.kill(process.pid, signal.SIGTERM)
                self.assertEqual(process.wait(support.TIMEOUT_S), status)


class Monitor(SlowServerCase):
    def open_heap(self, *words):
        terminal = self.open(*words)
        terminal.wait_for(rf"Downloading {HALF_WAY} +X cancel")
        terminal.wait_for("5 Heap")
        terminal.press("5")
        terminal.wait_for(r"leaky\+0x")
        return terminal

    def test_a_recording_shows_its_names_as_they_come_and_a_save_keeps_them(self):
        self.record()
        terminal = self.open_heap("run.wtr")
        self.server.may_go_on.set()
        terminal.wait_for("parse_header < handle_request")
        terminal.wait_for_no("Downloading")
        terminal.press("s")
        saved = terminal.wait_for(r"Saved (\S+\.wtr)")[1]
        terminal.quit()
        self.assertIn("parse_header", self.names_in(saved))

    def test_a_frozen_screen_and_its_recording_get_the_names(self):
        terminal = self.open_heap(*EXACT, "--", "./leaky", 600)
        terminal.press("Space")
        terminal.wait_for("FROZEN")
        self.server.may_go_on.set()
        terminal.wait_for("parse_header < handle_request")
        terminal.press("r")
        recording = terminal.wait_for(r"Recording to (\S+\.wtr)")[1]
        terminal.wait_for(r"REC 00:0[2-9]")
        terminal.quit()
        self.assertIn("parse_header", self.names_in(recording))

    def test_a_capture_that_has_ended_gets_the_names(self):
        terminal = self.open_heap(*EXACT, "--", "./leaky", 600)
        terminal.press("Space")
        terminal.wait_for("FROZEN")
        children = Path(f"/proc/{terminal.pid}/task/{terminal.pid}/children").read_text()
        [command] = [pid for pid in children.split()
                     if Path("/proc", pid, "comm").read_text() == "leaky\n"]
        os.kill(int(command), signal.SIGTERM)
        terminal.wait_for("The capture has ended")
        self.server.may_go_on.set()
        terminal.wait_for("parse_header < handle_request")
        terminal.quit()

    def test_a_key_cancels(self):
        self.record()
        terminal = self.open_heap("run.wtr")
        terminal.press("X")
        terminal.wait_for("Downloads cancelled")
        terminal.wait_for_no("Downloading")
        terminal.wait_for("download of leaky.debug was cancelled")
        terminal.quit()

    def test_quitting_does_not_wait_for_the_server(self):
        self.record()
        self.open_heap("run.wtr").quit()

    def test_the_closing_report_and_the_recording_wait_for_names(self):
        terminal = self.open(*EXACT, "-o", "run.wtr", "--", "./leaky", 2)
        terminal.wait_for("Its report waits for names")
        self.server.may_go_on.set()
        self.assertEqual(terminal.wait_for_exit(), 0)
        self.assertIn("parse_header < handle_request", terminal.text())
        self.assertIn("parse_header", self.names_in("run.wtr"))

    def test_q_gives_up_that_wait(self):
        terminal = self.open(*EXACT, "-o", "run.wtr", "--", "./leaky", 2)
        terminal.wait_for("Its report waits for names")
        terminal.quit()
        self.assertIn("Recorded", terminal.text())


if __name__ == "__main__":
    support.main()
