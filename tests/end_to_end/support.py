"""Runs the built program. WAKETOP_BUILD names the build folder; the default is build/release."""
import functools
import json
import os
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WAKETOP_BUILD", ROOT / "build" / "release")).resolve()
WAKETOP = BUILD / "waketop"
SAMPLES = ROOT.parent / "shared" / "samples"
# perf mounts tracefs and leaves it so. In a namespace of its own, the mount ends with it.
PERF = ("unshare", "--mount", "perf")
TIMEOUT_S = 60  # only a failure waits this long
SKIPPED_STATUS = 77
SANITIZER_STATUS = 99  # their default, 1, is also waketop's own status for a failure


def program(name):
    """A built workload, generator or benchmark."""
    return BUILD / "tests" / name


def sample(name):
    """A file or folder of real samples, such as "etl". Skips or fails the test if it is missing."""
    path = SAMPLES / name
    if path.exists():
        return path
    if os.environ.get("WAKETOP_REQUIRE_SAMPLES"):
        raise AssertionError(f"WAKETOP_REQUIRE_SAMPLES is set, and {path} is missing")
    raise unittest.SkipTest(f"the real sample {path} is missing")


def environment(changes=None):
    """Ours, less what would change waketop's behaviour. A change to None removes a variable."""
    unwanted = ("SUDO_", "DOAS_", "PKEXEC_", "LC_", "LANG", "NO_COLOR", "COLORTERM", "TMUX",
                "COLUMNS", "LINES", "_NT_", "WAKETOP_SYMBOL_")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    variables["LANG"] = "C.UTF-8"
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
        variables[name] = f"{variables.get(name, '')}:exitcode={SANITIZER_STATUS}"
    variables.update(changes or {})
    return {name: str(value) for name, value in variables.items() if value is not None}


def run(*arguments, status=0, command=(WAKETOP,), env=None, binary=False, **options):
    """Runs waketop, or another `command`, to its end and checks its status, unless that is None.

    `options` go to subprocess.run. Output must be UTF-8, except stdout when `binary`.
    """
    words = [str(word) for word in (*command, *arguments)]
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options = {"stdout": subprocess.PIPE, "timeout": TIMEOUT_S, **options}
    # Wine's helpers inherit stderr and outlive the program, so a pipe might never end.
    with tempfile.TemporaryFile("a+b") as errors:
        result = subprocess.run(words, stderr=errors, env=environment(env), **options)
        errors.seek(0)
        result.stderr = errors.read().decode()
    if result.stdout is not None and not binary:
        result.stdout = result.stdout.decode()
    if status is not None and result.returncode != status:
        raise AssertionError(f"{words} gave {result.returncode}, not {status}:\n{result.stderr}")
    return result


def parse_json(text):
    """Refuses what Python's parser lets through: NaN, Infinity and repeated keys."""
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    def unique(pairs):
        if len(dict(pairs)) != len(pairs):
            raise AssertionError(f"a key is repeated among {[key for key, _ in pairs]}")
        return dict(pairs)

    return json.loads(text, parse_constant=refuse, object_pairs_hook=unique)


def report(*arguments, **options):
    """The JSON report, parsed. Takes what run takes."""
    return parse_json(run("report", "--format", "json", *arguments, **options).stdout)


def wait_until(condition, describe):
    """Returns the first true result of condition(). `describe` is a text, or makes one."""
    deadline = time.monotonic() + TIMEOUT_S
    while not (result := condition()):
        if time.monotonic() > deadline:
            what = describe() if callable(describe) else describe
            raise AssertionError(f"waited in vain for {what}")
        time.sleep(0.03)
    return result


@functools.cache
def _tracing_refusal():
    if os.geteuid() != 0:
        return "the kernel's tracepoints need root"
    # Asked of the kernel, not of waketop, whose faults must not turn into skips.
    status = Path("/proc/self/status").read_text()
    if not int(status.split("CapEff:")[1].split()[0], 16) >> 21 & 1:
        return "the kernel's tracepoints need CAP_SYS_ADMIN"
    if "tracefs" not in Path("/proc/filesystems").read_text():
        return "this kernel has no tracefs"
    return None


def need_tracing():
    """Skips the test where the kernel's tracepoints are out of reach."""
    if _tracing_refusal():
        raise unittest.SkipTest(_tracing_refusal())


class Case(unittest.TestCase):
    """A test with an empty folder of its own, self.folder, which is also the current one."""
    maxDiff = 4000

    def setUp(self):
        # A process that was just killed may still add a file while they are removed.
        folder = tempfile.TemporaryDirectory(prefix="waketop-test-", ignore_cleanup_errors=True)
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        self.folder = Path(folder.name)
        os.chdir(self.folder)

    def start(self, *words, env=None, **options):
        """Starts a program, which is killed at the end of the test if it still runs."""
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, **options}
        process = subprocess.Popen([str(word) for word in words], env=environment(env), **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def terminal(self, *words, **options):
        """Starts a command in a Terminal, which is closed at the end of the test."""
        from terminal import Terminal  # which imports this module
        terminal = Terminal(*words, **options)
        self.addCleanup(terminal.close)
        return terminal


def main():
    """Runs the calling script's tests and gives the reason of every skip."""
    result = unittest.main(verbosity=2, exit=False).result
    if not result.wasSuccessful():
        sys.exit(1)
    skipped_all = len(result.skipped) >= result.testsRun
    sys.exit(SKIPPED_STATUS if skipped_all else 0)
