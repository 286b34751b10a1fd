"""Any size, locale and kind of terminal, which is left as it was found however waketop ends."""
import os
import re
import shutil
import signal
from pathlib import Path

import support
from captures import events_chunks, storm, wait_for_chunks
from support import WAKETOP, report, wait_until

READY = r"(?s)figures: .*q quit"
# A sanitizer would turn a crash into a report and a status of its own.
CRASHING = {"ASAN_OPTIONS": "handle_segv=0:handle_sigbus=0:handle_sigfpe=0"}
# ncurses leaks a little when it refuses a terminal, and when it loads the console's mouse library.
LEAKY_CURSES = {"ASAN_OPTIONS": "detect_leaks=0"}


def colour_codes(terminal):
    """The parameters of the screen's escape sequences that set a colour."""
    sequences = re.findall(r"\033\[([\d;:]*)m", terminal.text(colours=True))
    return {code for code in sequences if re.search(r"(^|;)([349]|10)[0-8]($|;)", code)}


def process_state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "gone"


class Looks(support.Case):
    def open(self, *arguments, **options):
        terminal = self.terminal(WAKETOP, storm(), *arguments, **options)
        terminal.wait_for(READY)
        return terminal

    def test_unicode_and_colour_by_default(self):
        terminal = self.open()
        self.assertIn("█", terminal.text())
        self.assertTrue(any("38;5;" in code for code in colour_codes(terminal)))

    def test_ascii_on_request_and_in_a_plain_locale(self):
        for arguments, env in ((["--ascii"], {}), ([], {"LANG": "C"}), ([], {"LANG": None}),
                               ([], {"LC_ALL": "xx_XX.UTF-8"})):
            with self.subTest(arguments=arguments, env=env):
                terminal = self.open(*arguments, env=env)
                for keys, wanted in ((["1"], "# busy"), (["2", "n", "m", "v"], "selected"),
                                     (["?"], "Help"), (["NPage", "NPage"], "lines 25 ")):
                    terminal.press(*keys)
                    self.assertNotRegex(terminal.wait_for(wanted).string, r"[^\n -~]|M-|\?\?")

    def test_no_color(self):
        terminal = self.open(env={"NO_COLOR": "1"})
        terminal.press("Left", "v", "Left")
        terminal.wait_for("selected")
        self.assertEqual(colour_codes(terminal), set())

    def test_few_colours(self):
        for kind in ("xterm", "linux", "screen"):
            with self.subTest(kind):
                terminal = self.open(env={"TERM": kind, **LEAKY_CURSES})
                codes = colour_codes(terminal)
                self.assertTrue(codes)
                self.assertEqual([code for code in codes if "8;5;" in code], [])
                terminal.quit()

    def test_sixteen_colours(self):
        Path("sixteen").write_text("sixteen,\n colors#16, pairs#256, use=tmux-256color,\n")
        support.run("-x", "-o", ".", "sixteen", command=["tic"])
        codes = colour_codes(self.open(env={"TERM": "sixteen", "TERMINFO": self.folder}))
        self.assertIn("90", codes)
        self.assertEqual([code for code in codes if "8;5;" in code], [])

    def test_an_unknown_terminal_still_works(self):
        for kind in ("no-such-terminal", None):
            self.open(env={"TERM": kind, **LEAKY_CURSES}).quit()

    def test_follows_a_resize(self):
        terminal = self.open(size=(80, 24), env={"COLUMNS": "33", "LINES": "11"})
        for columns, rows in ((80, 24), (200, 60), (60, 15), (100, 30)):
            terminal.resize(columns, rows)
            terminal.wait(lambda text: "q quit" in text.splitlines()[rows - 1] and re.search(
                rf"(?m)^──.{{{columns - 4}}}──$", text), f"a screen of {columns}x{rows}")
        terminal.quit()

    def test_starts_at_any_size(self):
        storm()
        for size in ((1, 1), (2, 40), (200, 1), (20, 5), (40, 10)):
            for source in ([], ["storm.wtr"]):
                with self.subTest(size=size, source=source):
                    terminal = self.terminal(WAKETOP, *source, size=size)
                    wait_until(lambda: terminal.ask("mouse_any_flag") == "1", "the screen")
                    terminal.press("2", "n", "+", "v", "Left", "?", "Down", "1", "1")
                    terminal.resize(100, 30)
                    terminal.wait_for("q quit")
                    terminal.quit()


class Restoring(support.Case):
    def watch(self, *arguments):
        terminal = self.terminal("prlimit", "--core=0", "env", "--default-signal", WAKETOP,
                                 *arguments, env=CRASHING)
        terminal.wait_for("q quit")
        self.assertIn("alternate_on", terminal.leftovers())
        return terminal

    def test_after_ctrl_c_and_ctrl_backslash(self):
        for key, status in (("C-c", 0), ("C-\\", 128 + signal.SIGQUIT)):
            with self.subTest(key):
                terminal = self.watch()
                terminal.press(key)
                self.assertEqual(terminal.wait_for_exit(), status)
                self.assertEqual(terminal.leftovers(), [])

    def test_after_signals_and_crashes(self):
        polite = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
        for number in (*polite, signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE,
                       signal.SIGILL, signal.SIGALRM, signal.SIGXCPU):
            with self.subTest(number.name):
                terminal = self.watch()
                os.kill(terminal.pid, number)
                self.assertEqual(terminal.wait_for_exit(), 0 if number in polite else 128 + number)
                self.assertEqual(terminal.leftovers(), [])

    def test_after_a_failure(self):
        terminal = self.terminal(WAKETOP, "--", "./nothing", env={"TMPDIR": self.folder})
        self.assertEqual(terminal.wait_for_exit(), 1)
        self.assertEqual(terminal.leftovers(), [])
        terminal.wait_for("cannot run ./nothing")

    def test_a_closed_window_ends_it_and_its_recording(self):
        terminal = self.watch("-o", "run.wtr")
        terminal.hang_up()
        wait_until(lambda: process_state(terminal.pid) in ("gone", "Z"), "waketop to end")
        self.assertFalse(report("run.wtr")["source"]["truncated"])

    def test_ctrl_z_and_fg(self):
        shell = self.terminal("sh", "-i", env={"PS1": "ready> ", "ENV": None, "WAKETOP": WAKETOP})
        shell.type('stty -g >before; "$WAKETOP" --interval 200ms\n')
        shell.wait_for("LIVE")
        for size in ((100, 30), (80, 24)):
            shell.press("C-z")
            shell.wait_for("Stopped")
            self.assertEqual(shell.leftovers(), [])
            shell.resize(*size)
            shell.type("stty -g >during; clear; fg\n")
            shell.wait(lambda text: "LIVE" in text and "q quit" in text.splitlines()[-1], "LIVE")
            self.assertEqual(Path("during").read_text(), Path("before").read_text())
            shell.press("Left")  # first: what an arrow sends depends on the keypad's mode
            shell.wait_for("FROZEN")
            shell.click(*shell.find("2 Idle"))
            shell.wait_for(r"\[2 Idle\]")
            self.assertIn("cursor_flag", shell.leftovers())
            shell.press("1", "Space")
            shell.wait_for(r"(?s)LIVE.*\[1 Overview\]")
        shell.press("q")
        shell.wait_for("^ready>$")
        shell.type("exit\n")
        self.assertEqual(shell.wait_for_exit(), 0)
        self.assertEqual(shell.leftovers(), [])

    def test_a_job_in_the_background_records_on_and_can_be_ended(self):
        shell = self.terminal("sh", "-i", env={"PS1": "ready> ", "ENV": None, "WAKETOP": WAKETOP})
        shell.type('"$WAKETOP" --interval 100ms -o run.wtr\n')
        for ending in ("fg", "kill %1; wait %1; echo status $?"):
            shell.wait_for("LIVE")
            shell.press("C-z")
            shell.wait_for("Stopped")
            shell.type("clear; bg\n")
            wait_for_chunks("run.wtr", len(events_chunks(Path("run.wtr").read_bytes())) + 10)
            self.assertEqual(shell.leftovers(), [])
            shell.type(ending + "\n")
        shell.wait_for("status 0")
        self.assertEqual(shell.leftovers(), [])
        self.assertFalse(report("run.wtr")["source"]["truncated"])

    def test_the_screen_comes_back_from_the_background_under_sudo(self):
        """sudo puts a terminal of its own in between, and bash's fg does not tell it."""
        if os.geteuid() != 0 or not shutil.which("sudo"):
            self.skipTest("this needs root, and sudo")
        shell = self.terminal("bash", "--norc", "-i",
                              env={"PS1": "ready> ", "HISTFILE": "", "WAKETOP": WAKETOP})
        shell.type('sudo "$WAKETOP" --interval 100ms --collect idle -o run.wtr\n')
        shell.wait_for("LIVE")
        shell.press("C-z")
        shell.wait_for("Stopped")
        shell.type("clear; bg\n")
        wait_for_chunks("run.wtr", len(events_chunks(Path("run.wtr").read_bytes())) + 15)
        self.assertEqual(shell.leftovers(), [])
        shell.type("fg; exit\n")
        shell.wait_for("LIVE")
        shell.quit()


if __name__ == "__main__":
    support.main()
