"""The time to a long recording's first screen, and the memory that its history takes."""
import os
import select
import statistics
import subprocess
import termios
import time
from contextlib import closing

from measuring import MIB, Measure, memory_mib, storm_recording
from support import TIMEOUT_S, WAKETOP, environment
from terminal import Terminal

SHORT_S, LONG_S, PERIODS_PER_S = 360, 3600, 1000
HISTORY_MIB = 32
ROUNDS = 15


def first_screen_s(recording):
    """Until the figures of the whole recording are drawn. tmux would take longer than that."""
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (30, 100))
    started_s = time.perf_counter()
    with subprocess.Popen([WAKETOP, recording], stdin=theirs, stdout=theirs,
                          env=environment({"TERM": "xterm-256color"})) as process:
        drawn = b""
        while b"figures: all" not in drawn or b"quit" not in drawn:
            if not select.select([ours], [], [], TIMEOUT_S)[0]:
                process.kill()
                raise TimeoutError(f"no first screen in {drawn!r}")
            drawn += os.read(ours, 65536)
        elapsed_s = time.perf_counter() - started_s
        process.kill()
    os.close(ours)
    os.close(theirs)
    return elapsed_s


def peak_mib(recording, history, is_piped):
    """After all of it has been read, and looked at from afar and from close by."""
    script = '"$0" --history $2 - < <(cat "$1")' if is_piped else '"$0" --history $2 "$1"'
    with closing(Terminal("bash", "-c", "exec " + script, WAKETOP, recording, history)) as terminal:
        terminal.wait_for("The capture has ended" if is_piped else "figures: all")
        terminal.press("2", "Home", *"+++++>>>>>", "End", *"<<<<<", "?")
        terminal.wait_for("Help")
        return memory_mib(terminal.pid, "VmHWM")


def measures():
    short, long = (storm_recording(seconds, PERIODS_PER_S) for seconds in (SHORT_S, LONG_S))
    rounds = [(first_screen_s(long), first_screen_s(short)) for _ in range(ROUNDS)]
    long_s, short_s = map(statistics.median, zip(*rounds))
    yield Measure("size of the 1 h recording", long.stat().st_size / MIB, "MiB")
    yield Measure("first screen of 1 h", long_s * 1e3, "ms", short_s * 1e3, "of 6 min", at_most=2)
    history = f"{HISTORY_MIB}MiB"
    yield Measure("1 h from a file: peak memory", peak_mib(long, history, False), "MiB",
                  HISTORY_MIB, "--history", at_most=1)
    # The same run with the least history that is allowed shows what the rest of the program takes.
    rest_mib = peak_mib(long, "1MB", True)
    yield Measure("1 h from a pipe: peak with --history 1MB", rest_mib, "MiB")
    yield Measure("1 h from a pipe: peak above that", peak_mib(long, history, True) - rest_mib,
                  "MiB", HISTORY_MIB, "--history", at_most=1)
    changing = storm_recording(SHORT_S * 2, 10, 2084)
    yield Measure("12 min of a million QoS changes a minute: peak above --history 1MB",
                  peak_mib(changing, "8MiB", True) - peak_mib(changing, "1MB", True), "MiB", 8,
                  "--history", at_most=1)
