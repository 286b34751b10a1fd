"""Runs waketop.exe under Wine, plainly or on a made-up machine that the stand-in plays.

Import this before `support`, whose WAKETOP is the Linux build.
"""
import itertools
import os
import re
import sys
import uuid
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "end_to_end"))
import support  # noqa: E402

BUILD = support.ROOT / "build" / "windows"
EXE = BUILD / "waketop.exe"
PLAIN = ("wine", EXE)
LAUNCHER = ("wine", BUILD / "tests" / "launcher.exe")
SLEEPER = BUILD / "tests" / "windows_sleeper.exe"
SYSTEM_LOGGER_MODE = 0x2000100
KILLED_STATUS = 99

# As `./dev windows` sets them, so that one script can be run by itself.
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "waketop"
os.environ.setdefault("WINEPREFIX", str(CACHE / "wine"))
os.environ.setdefault("WINEDEBUG", "-all")
os.environ.setdefault("WINEDLLOVERRIDES", "mscoree,mshtml=;winedbg.exe=d")

numbers = itertools.count()


def scenario(name):
    return (support.ROOT / "tests" / "scenarios" / f"{name}.txt").read_text()


def synthesize(text):
    """Writes a scenario's trace into the current folder, and returns its path."""
    path = Path.cwd() / f"trace-{next(numbers)}.etl"
    support.run("-", path, command=[support.program("synthesize")], input=text.encode())
    return path


def leak_site():
    """An address in the SLEEPER's function of that name."""
    symbols = support.run(SLEEPER, command=["x86_64-w64-mingw32-nm"]).stdout
    return int(re.search(r"(\w+) T leak_site", symbols)[1], 16) + 8


def console(case, *words, **options):
    """A Terminal for any command under Wine."""
    terminal = case.terminal(*words, **options)
    terminal.compares_line_modes = False  # Wine's console host sets them, and outlives us
    return terminal


class Run:
    """One waketop.exe above the stand-in. Its output goes to files, so nothing has to read it."""

    def __init__(self, machine, arguments, settings):
        self.machine = machine
        self.name = f"run-{next(numbers)}"
        self.orders = machine.folder / f"{self.name}.orders"
        self.words = (*LAUNCHER, EXE, *arguments)
        settings = {**machine.settings, "orders": self.orders, **settings}
        self.env = {f"STANDIN_{name.upper()}": value for name, value in settings.items()}

    def order(self, text):
        """kill, ctrl-c, close, logoff, crash, or another of the stand-in's ORDERS."""
        support.wait_until(lambda: not self.orders.exists(), "the last order to be taken")
        draft = self.orders.with_suffix(".draft")
        draft.write_text(text)
        draft.rename(self.orders)

    def start(self):
        with self._path("out").open("wb") as out, self._path("err").open("wb") as err:
            self.process = self.machine.case.start(*self.words, env=self.env, stdout=out,
                                                   stderr=err)
        return self

    def _path(self, stream):
        return self.machine.folder / f"{self.name}.{stream}"

    def finish(self, status=0):
        """Waits for the end and checks the status, unless that is None. Sets stdout and stderr."""
        support.wait_until(lambda: self.process.poll() is not None,
                           lambda: f"{self.words} to end, after:\n{self.machine.log()}")
        self.stdout, self.stderr = self._path("out").read_text(), self._path("err").read_text()
        if status is not None and self.process.returncode != status:
            raise AssertionError(f"{self.words} gave {self.process.returncode}, not {status}:\n"
                                 f"{self.stderr}{self.machine.log()}")
        return self

    def report(self):
        return support.parse_json(self.finish().stdout)


class Machine:
    """A Windows machine on which `trace` happens: a scenario's text, or the path of an .etl file.

    Settings are the stand-in's, in lower case and without STANDIN_. When the test ends, no call
    may have broken its contract, and no session or setting of waketop's may be left.
    """

    def __init__(self, case, trace=None, **settings):
        self.case = case
        self.folder = case.folder / f"machine-{next(numbers)}"
        self.folder.mkdir()
        self.trace = synthesize(trace) if isinstance(trace, str) else trace
        self.settings = {"folder": self.folder, "trace": self.trace, **settings}
        self.others = []
        case.addCleanup(self._check)

    def _check(self):
        self.case.assertEqual(re.findall("VIOLATION.*", self.log()), [])
        self.case.assertEqual(self.sessions(), sorted(self.others), self.log())
        self.case.assertIsNone(self.exit_latency())
        self.case.assertEqual(list(self.folder.glob("key-*")), [])

    def start(self, *arguments, **settings):
        return Run(self, arguments, settings).start()

    def start_report(self, *arguments, **settings):
        return self.start("report", "--format", "json", *arguments, **settings)

    def report(self, *arguments, **settings):
        return self.start_report(*arguments, **settings).report()

    def monitor(self, *arguments, size=(100, 30), **settings):
        """Returns a Terminal, whose `order` is that of its Run."""
        run = Run(self, arguments, settings)
        terminal = console(self.case, *run.words, size=size, env=run.env)
        terminal.order = run.order
        return terminal

    def log(self):
        path = self.folder / "log"
        return path.read_text() if path.exists() else ""

    def masks(self):
        """Each setting of the kernel's group masks, as a set of PERF_* constants."""
        return [{index << 29 | 1 << bit for index, word in enumerate(words.split())
                 for bit in range(29) if int(word, 16) >> bit & 1}
                for words in re.findall(r"^masks \S+ (.*)", self.log(), re.MULTILINE)]

    def power_requests(self):
        """The control code, level and keywords of each call for Kernel-Processor-Power."""
        calls = re.findall(r"0f67e49f code (\d+) level (\d+) keywords (\w+)", self.log())
        return [tuple(int(number, 0) for number in call) for call in calls]

    def filters(self):
        """The events asked for by id or name, each after the start of its provider's GUID."""
        return set(re.findall(r"^filter (\w+) (\w+)", self.log(), re.MULTILINE))

    def wait_for(self, pattern):
        """Waits for a regular expression in the log, and returns its match."""
        return support.wait_until(lambda: re.search(pattern, self.log(), re.MULTILINE),
                                  lambda: f"{pattern!r} in:\n{self.log()}")

    def wait_for_second(self, second, session="waketop-1"):
        """Returns how many records the session's consumer had been given by then."""
        return int(self.wait_for(rf"^second {second} of {session}: (\d+)")[1])

    def _session_files(self):
        return {path.read_text().split(" ", 3)[3]: path for path in self.folder.glob("session-*")}

    def sessions(self):
        return sorted(self._session_files())

    def start_session(self, name, mode=SYSTEM_LOGGER_MODE, guid=None):
        """Another tool's, which must still run when the test ends."""
        paths = (self.folder / f"session-{handle}" for handle in itertools.count(1))
        draft = self.folder / "draft"
        guid = uuid.UUID(guid) if guid else uuid.UUID(int=next(numbers) + 1)
        draft.write_text(f"{guid.bytes_le.hex()} {mode:#x} 0 {name}")
        draft.rename(next(path for path in paths if not path.exists()))
        self.others.append(name)

    def stop_session(self, name):
        """As `logman stop` does."""
        self._session_files()[name].unlink()

    def exit_latency(self):
        """The machine-wide sampling percentage, or None."""
        path = self.folder / "exit-latency"
        return int(path.read_text()) if path.exists() else None
