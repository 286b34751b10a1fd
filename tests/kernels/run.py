"""Runs the tests of this folder, or a script, on other kernels. guest.py says how to write one."""
import argparse
import collections
import concurrent.futures
import os
import sys
import time
import unittest
from pathlib import Path

import guest
import kernels

DOWNLOAD_FAILED = 75


def parse_arguments():
    parser = argparse.ArgumentParser(prog="./dev kernels", description=__doc__)
    parser.add_argument("tests", nargs="*", metavar="TEST",
                        help="a part of a test's name, as in test_limits or Suspend.test_ram")
    parser.add_argument("-k", "--kernel", action="append", choices=kernels.ALL,
                        help="only this kernel; repeatable")
    parser.add_argument("-j", "--jobs", type=int, default=min(os.cpu_count(), 4),
                        help="how many guests run at once")
    script = parser.add_argument_group("in place of the tests")
    script.add_argument("-c", "--script", help="run this shell script; - reads it from stdin")
    script.add_argument("--cpus", type=int, default=guest.Machine.cpus)
    script.add_argument("--boot", default="", help="more parameters for the kernel")
    script.add_argument("--file", action="append", default=[], type=Path, help="copy it to /opt")
    return parser.parse_args()


def run_script(options):
    script = sys.stdin.read() if options.script == "-" else options.script
    status = 0
    for name in options.kernel or ["6.12"]:
        machine = guest.Machine(cpus=options.cpus, boot=options.boot)
        with guest.Guest(kernels.fetch(name), machine, options.file) as running:
            result = running.run(script, status=None, binary=True)
            sys.stdout.buffer.write(result.stdout)
            sys.stdout.flush()
            print(result.stderr + running.new_log(), end="", file=sys.stderr)
            status = status or int(result.returncode != 0)
    return status


def each_test(suite):
    for item in suite:
        yield from each_test(item) if isinstance(item, unittest.TestSuite) else [item]


def plan_boots(options):
    """The chosen tests, by kernel and machine."""
    loader = unittest.TestLoader()
    found = loader.discover(guest.HERE)
    if loader.errors:
        sys.exit("\n".join(loader.errors))
    boots = collections.defaultdict(list)
    for test in each_test(found):
        for name in test.kernels:
            case = type(test)(test.id().rpartition(".")[2])
            case.kernel = name
            if name in (options.kernel or kernels.ALL) and \
                    any(part in case.id() for part in options.tests or [""]):
                boots[name, case.machine].append(case)
    return boots


def run_boot(name, machine, cases):
    """Returns the tests that failed, each with its story."""
    kernel = kernels.fetch(name)
    files = [path for kind in {type(case) for case in cases} for path in kind.files(kernel)]
    failures, running = [], None
    try:
        for case in cases:
            start_s = time.monotonic()
            for _ in range(case.attempts):
                if not running or not running.is_running:
                    running = guest.Guest(kernel, machine, files)
                case.guest = running
                result = case.run(unittest.TestResult())
                if not running.ended_silently:
                    break
            failures += result.errors + result.failures
            verdict = "FAILED" if not result.wasSuccessful() else \
                f"skipped: {result.skipped[0][1]}" if result.skipped else "ok"
            print(f"{case}, {machine}: {verdict} ({time.monotonic() - start_s:.0f} s)\n", end="",
                  flush=True)
    except AssertionError as error:
        failures.append((f"booting {name}, {machine}", error))
    finally:
        if running:
            running.close()
    return failures


def run_tests(options):
    boots = plan_boots(options)
    if not boots:
        sys.exit("No test has such a name on such a kernel.")
    for name, _ in boots:
        kernels.fetch(name)
    longest_first = sorted(boots, key=lambda boot: -boot[1].cpus * len(boots[boot]))
    with concurrent.futures.ThreadPoolExecutor(options.jobs) as pool:
        outcomes = pool.map(lambda boot: run_boot(*boot, boots[boot]), longest_first)
        failures = [failure for outcome in outcomes for failure in outcome]
    for test, story in failures:
        print(f"\n{'=' * 70}\nFAILED: {test}\n{story}")
    print(f"{sum(map(len, boots.values()))} tests in {len(boots)} guests: {len(failures)} failed")
    return 1 if failures else 0


def main():
    options = parse_arguments()
    try:
        return run_script(options) if options.script else run_tests(options)
    except kernels.Unavailable as error:
        print(error, file=sys.stderr)
        return DOWNLOAD_FAILED


if __name__ == "__main__":
    sys.exit(main())
