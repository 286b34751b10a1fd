"""A real terminal for a test: one tmux server, on a socket of its own."""
import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from support import environment, wait_until

# Notes the command's id and status, and the terminal's modes on either side of it. It then stays,
# so that the last screen can be read.
WRAPPER = r"""
notes=$1; shift
trap : INT QUIT
stty -g >"$notes/modes-before"
sh -c 'echo $$ >"$0/pid"; exec "$@"' "$notes" "$@"
status=$?
stty -g >"$notes/modes-after"
printf '\033]2;ended\033\\'
echo $status >"$notes/status"
exec sleep 3600
"""
LEFT_BUTTON, DRAG, WHEEL_UP, WHEEL_DOWN = 0, 32, 64, 65


def fill(descriptor):
    """Writes to a non-blocking pipe or terminal until it takes no more."""
    for size in (4096, 1):
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(descriptor, b"\r" * size)


class Terminal:
    """Runs a command in the current folder. Columns and rows count from 0."""
    compares_line_modes = True

    def __init__(self, *words, size=(100, 30), env=None):
        # The wrapper may still be writing its notes while they are removed.
        self._folder = tempfile.TemporaryDirectory(prefix="waketop-tmux-",
                                                   ignore_cleanup_errors=True)
        self._notes = Path(self._folder.name)
        changes = {"TERM": "tmux-256color", **(env or {})}
        removals = [f"--unset={name}" for name, value in changes.items() if value is None]
        settings = [f"{name}={value}" for name, value in changes.items() if value is not None]
        command = [str(word) for word in ("env", *removals, *settings, *words)]
        # To tmux, a word that ends in a semicolon ends a command.
        command = [re.sub(r";$", r"\\;", word) for word in command]
        self._tmux("set", "-g", "status", "off", ";", "set", "-s", "escape-time", "0", ";",
                   "new-session", "-d", "-x", size[0], "-y", size[1], "-c", os.getcwd(),
                   "sh", "-c", WRAPPER, "sh", self._notes, *command)

    def _tmux(self, *words):
        command = ["tmux", "-u", "-f", os.devnull, "-S", self._notes / "socket", *map(str, words)]
        return subprocess.run(command, env=environment(), stdin=subprocess.DEVNULL, check=True,
                              stdout=subprocess.PIPE, encoding="utf-8").stdout

    def _note(self, name):
        path = self._notes / name
        text = path.read_text() if path.exists() else ""
        return text.strip() if text.endswith("\n") else None

    def close(self):
        """Ends whatever still runs in the terminal."""
        if self._folder:
            if self._note("status") is None:
                try:
                    os.kill(self.pid, signal.SIGKILL)
                except ProcessLookupError:
                    pass
            subprocess.run(["tmux", "-S", self._notes / "socket", "kill-server"],
                           stderr=subprocess.DEVNULL)
            self._folder.cleanup()
            self._folder = None

    def hang_up(self):
        """Takes the terminal away, as closing its window does."""
        self._tmux("kill-server")

    @contextlib.contextmanager
    def paused(self):
        """Between Ctrl-S and Ctrl-Q."""
        self.press("C-s")
        try:
            yield
        finally:
            self.press("C-q")

    @contextlib.contextmanager
    def stalled(self):
        """Nothing reads it and its buffer is full, as behind a dead ssh link. Ask it nothing."""
        server = int(self.ask("pid"))
        device = os.open(self.ask("pane_tty"), os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK)
        os.kill(server, signal.SIGSTOP)
        try:
            for _ in range(5):  # the kernel makes room a few times, by passing some on
                fill(device)
                time.sleep(0.02)
            yield
        finally:
            os.close(device)
            os.kill(server, signal.SIGCONT)

    def has_process(self):
        """Whether the command still runs. It can be asked of a terminal that takes no output."""
        return Path(f"/proc/{self.pid}").exists()

    @property
    def pid(self):
        return int(wait_until(lambda: self._note("pid"), "the command to start"))

    def text(self, colours=False):
        """The screen; with `colours`, its escape sequences too."""
        return self._tmux("capture-pane", "-p", *(["-e"] if colours else []))

    def lines(self):
        return self.text().splitlines()

    def ask(self, variable):
        """One of tmux's format variables, such as alternate_on."""
        return self._tmux("display-message", "-p", "#{%s}" % variable).strip()

    def wait(self, condition, what):
        """Waits until condition(screen) is true, and returns that."""
        def check():
            has_ended = self._note("status") is not None and self.ask("pane_title") == "ended"
            result = condition(self.text())
            if has_ended and not result:
                raise AssertionError(f"ended with {self._note('status')} before {describe()}")
            return result

        def describe():
            return f"{what}, on this screen:\n{self.text()}"

        return wait_until(check, describe)

    def wait_for(self, pattern):
        """Waits for a regular expression and returns its match, whose .string is the screen."""
        return self.wait(lambda text: re.search(pattern, text, re.MULTILINE), repr(pattern))

    def wait_for_no(self, pattern):
        self.wait(lambda text: not re.search(pattern, text, re.MULTILINE), f"no {pattern!r}")

    def find(self, pattern):
        """Waits for a regular expression and returns its column and row."""
        match = self.wait_for(pattern)
        before = match.string[:match.start()]
        return len(before.rpartition("\n")[2]), before.count("\n")

    def press(self, *keys):
        """Keys by tmux's names: q, Space, Left, S-Left, Enter, Escape, C-z."""
        self._tmux("send-keys", "--", *keys)

    def type(self, text):
        self._send(text.encode())

    def _send(self, data):
        self._tmux("send-keys", "-H", *(f"{byte:x}" for byte in data))

    def mouse(self, button, column, row, release=False):
        """One mouse report, in the encoding that the program asked for."""
        if self.ask("mouse_any_flag") != "1":
            raise AssertionError("the program has not asked for the mouse")
        if self.ask("mouse_sgr_flag") == "1":
            self.type(f"\033[<{button};{column + 1};{row + 1}{'m' if release else 'M'}")
        else:
            self._send(b"\033[M" + bytes([32 + (3 if release else button), 33 + column, 33 + row]))

    def click(self, column, row):
        self.mouse(LEFT_BUTTON, column, row)
        self.mouse(LEFT_BUTTON, column, row, release=True)

    def drag(self, from_column, to_column, row):
        self.mouse(LEFT_BUTTON, from_column, row)
        self.mouse(DRAG, to_column, row)
        self.mouse(LEFT_BUTTON, to_column, row, release=True)

    def resize(self, columns, rows):
        self._tmux("resize-window", "-x", columns, "-y", rows)

    def wait_for_exit(self):
        """The command's status as a shell gives it: 128 + N after signal N."""
        wait_until(lambda: self._note("status") and self.ask("pane_title") == "ended",
                   lambda: f"the command to end, on this screen:\n{self.text()}")
        return int(self._note("status"))

    def leftovers(self):
        """What is not as a shell needs it. The line modes are compared once the command ends."""
        wanted = {"alternate_on": "0", "cursor_flag": "1", "mouse_any_flag": "0",
                  "mouse_sgr_flag": "0", "keypad_cursor_flag": "0", "wrap_flag": "1"}
        found = self._tmux("display-message", "-p", " ".join("#{%s}" % name for name in wanted))
        wrong = [name for name, value in zip(wanted, found.split()) if value != wanted[name]]
        is_changed = self._note("modes-after") not in (None, self._note("modes-before"))
        if is_changed and self.compares_line_modes:
            wrong.append("line modes")
        return wrong

    def quit(self):
        """Presses q, and checks that the program ends well."""
        self.press("q")
        status = self.wait_for_exit()
        if status != 0 or self.leftovers():
            raise AssertionError(f"status {status}, left {self.leftovers()}:\n{self.text()}")
