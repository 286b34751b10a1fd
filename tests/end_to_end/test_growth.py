"""The process list, and traced growth held against the process's own, on this machine."""
import os
import re
import subprocess
import sys
from pathlib import Path

import support
from heap_support import EXACT, KIB, MIB, HeapCase, held, traced, need_uprobes
from support import WAKETOP, parse_json, program, report, run, wait_until

WORKLOADS = support.ROOT / "tests" / "workloads"
# Each runs `step` every 20 ms, at a pace that a busy machine only makes uneven.
PACED = """
import ctypes, mmap, time
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
{setup}
print(flush=True)
began = time.monotonic()
for i in range(1000):
    {step}
    time.sleep(max(began + i / 50 - time.monotonic(), 0))
"""


def paced(setup, step):
    return sys.executable, "-c", PACED.format(setup=setup, step=step)


def by_pid(result):
    return {row["pid"]: row for row in result["heap"]["processes"]}


def status_bytes(pid, key):
    return int(re.search(rf"{key}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * KIB


class ProcessMemory(HeapCase):
    def test_growth_matches_a_known_leak_and_the_kernel(self):
        leaker = self.start(program("leaker"), "-l", 4 * MIB, "-c", 0, "-s", 100)
        still = self.start("sleep", "100")
        rows = by_pid(report("-d", "5s"))
        self.assertAlmostEqual(rows[leaker.pid]["growth_bytes_per_s"] / (4 * MIB), 1, delta=0.25)
        self.assertEqual(rows[leaker.pid]["name"], "leaker")
        self.assertIsNone(rows[leaker.pid]["outstanding_bytes"])
        self.assertIsNone(rows[leaker.pid]["untraced_growth_bytes_per_s"])
        self.assertEqual(rows[still.pid]["private_bytes"], status_bytes(still.pid, "RssAnon"))
        self.assertEqual(rows[still.pid]["shared_bytes"], status_bytes(still.pid, "RssShmem"))
        self.assertEqual(rows[still.pid]["growth_bytes_per_s"], 0)

    def test_its_own_history_is_no_leak(self):
        with self.start(support.WAKETOP, "report", "-d", "300ms", "--format", "json",
                        stdout=subprocess.PIPE) as ours:
            pids = by_pid(parse_json(ours.stdout.read()))
        self.assertIn(os.getpid(), pids)
        self.assertNotIn(ours.pid, pids)

    def test_without_memory_the_section_says_why(self):
        result = report("-d", "100ms", "--collect", "idle")
        self.assertIsNone(result["heap"])
        self.assertIn("add memory to --collect", result["unavailable"]["heap"])

    def test_shared_memory_counts_and_a_file_that_is_read_in_does_not(self):
        reader = self.start(*paced(f"file = open({str(WAKETOP)!r})\nkept = []",
                                   "kept.append(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)); "
                                   "kept[-1][:1 << 18:4096]"), stdout=subprocess.PIPE)
        reader.stdout.readline()
        before_bytes = status_bytes(reader.pid, "RssFile")
        leaker = self.start(program("shared_leak"))
        run("record", "-o", "run.wtr", "-d", "3s", "--interval", "250ms", "--collect", "memory")
        rows = by_pid(report("run.wtr"))
        self.assertGreater(status_bytes(reader.pid, "RssFile") - before_bytes, 8 * MIB)
        self.assertLess(rows[reader.pid]["change_bytes"], MIB)
        leak = rows[leaker.pid]
        self.assertEqual(leak["shape"], "steady")
        self.assertGreater(leak["shared_bytes"], 20 * leak["private_bytes"])
        self.assertAlmostEqual(leak["shared_growth_bytes_per_s"] / leak["growth_bytes_per_s"], 1,
                               delta=0.05)
        levels = [parse_json(line) for line in run("export", "run.wtr").stdout.splitlines()]
        self.assertIn((leaker.pid, leak["shared_bytes"]),
                      [(level.get("pid"), level.get("shared_bytes")) for level in levels])

    def test_the_command_is_listed_with_where_it_grows(self):
        text = run("report", "-d", "2s", "--interval", "200ms", "--", program("shared_leak")).stdout
        self.assertRegex(text, r"\n  shared_leak .* in shared memory")

    def test_a_process_outlives_its_main_thread(self):
        process = self.start(program("main_thread_exits"))
        wait_until(lambda: "zombie" in Path(f"/proc/{process.pid}/status").read_text(), "its exit")
        row = by_pid(report("-d", "2s", "--interval", "200ms"))[process.pid]
        self.assertEqual((row["name"], row["ended"], row["shape"]),
                         ("main_thread_exi", False, "steady"))

    def test_a_new_name_is_seen_with_or_without_growth(self):
        worker = self.start(program("late_rename"))
        still = self.start(sys.executable, "-c", "import time\ntime.sleep(3)\n"
                           "open('/proc/self/comm', 'wb', 0).write(b'new) name')\ntime.sleep(100)")
        run("record", "-o", "run.wtr", "-d", "6s", "--interval", "250ms", "--collect", "memory")
        rows = by_pid(report("run.wtr"))
        self.assertEqual(rows[worker.pid]["name"], "resize-images")
        self.assertEqual(rows[still.pid]["name"], "new) name")
        self.assertEqual(by_pid(report("run.wtr", "--to", "2s"))[worker.pid]["name"],
                         "spare-worker")

    def test_ended_processes_do_not_crowd_out_the_traced_one(self):
        script = 'for round in 1 2; do for i in 1 2 3 4 5 6; do "$0" -s 1 & done; wait; done'
        text = run("report", "--interval", "200ms", "--collect", "heap", "--", "sh", "-c", script,
                   program("leaker")).stdout
        self.assertRegex(text, r"\n  sh +\d+ ")
        self.assertEqual(re.findall(r"Heap of (\S+) \(", text)[0], "sh")
        self.assertLessEqual(len(re.findall(r"\n  leaker .* ended", text)), 3)
        self.assertRegex(text, r"and \d+ more \(\d+ ended\)")

    def test_a_script_is_the_command_and_not_the_first_program_that_it_runs(self):
        script = 'first=$(readlink /proc/self/exe); exec "$0" -s 1'
        text = run("report", "--interval", "200ms", "--collect", "heap", "--", "sh", "-c", script,
                   program("leaker")).stdout
        heaps = re.findall(r"Heap of (\S+) \(", text)
        self.assertEqual(heaps[0], "leaker")
        self.assertIn("readlink", heaps)


class Accounts(HeapCase):
    def trace(self, command, *options):
        run("record", "-o", "run.wtr", "-d", "4s", "--interval", "250ms", "--collect", "heap",
            *options, "--", *command)
        self.text = run("report", "run.wtr", "--from", "1s").stdout
        process = max(traced(report("run.wtr", "--from", "1s")),
                      key=lambda row: row["growth_bytes_per_s"] or 0)
        Path("run.wtr").unlink()
        return process

    def test_the_overhead_of_tiny_blocks_and_of_tracing_them_is_accounted_for(self):
        command = program("leaker"), "-l", MIB, "-b", 16, "-c", 0, "-s", 100
        for options in ((), EXACT[2:]):
            process = self.trace(command, *options)
            self.assertGreater(held(process, "leak_site"), 0)
            self.assertEqual(process["untraced_growth_bytes_per_s"], 0)
            self.assertNotIn("(untraced)", self.text)
        self.assertIn("Exact.", self.text)

    def test_a_mapping_s_stack_accounts_for_its_growth(self):
        process = self.trace(paced("kept = []", "kept.append(mmap.mmap(-1, 1 << 20)); "
                                   "kept[-1][:65536] = bytes(65536)"))
        self.assertEqual(process["stacks"][0]["kind"], "mapping")
        self.assertEqual(process["untraced_growth_bytes_per_s"], 0)
        self.assertRegex(self.text, r"(?s) in \d+\s+mappings.*\n  1 .*\[mapping\] ")

    def test_a_block_that_is_filled_later_is_untraced(self):
        process = self.trace(paced("block = libc.malloc(64 << 20)",
                                   "ctypes.memset(block + i * 65536, 1, 65536)"), *EXACT[2:])
        self.assertAlmostEqual(
            process["untraced_growth_bytes_per_s"] / process["growth_bytes_per_s"], 1, delta=0.1)
        self.assertRegex(self.text, r"\(untraced\) likely earlier blocks")
        self.assertNotIn("Exact", self.text)

    def test_a_mapping_made_past_the_c_library_is_untraced(self):
        process = self.trace(paced("libc.syscall.restype = word = ctypes.c_long",
                                   "libc.syscall(*map(word, (9, 0, 65536, 3, 0x8022, -1, 0)))"))
        self.assertGreater(process["untraced_growth_bytes_per_s"],
                           0.9 * process["growth_bytes_per_s"])
        self.assertIn("direct system calls", process["untraced_reason"])

    def test_the_size_classes_of_jemalloc_are_accounted_for(self):
        [process] = traced(report("--interval", "250ms", "-d", "2s", *EXACT, "--",
                                  program("new_under_jemalloc")))
        self.assertGreater(process["growth_bytes_per_s"], 0)
        self.assertEqual(process["untraced_growth_bytes_per_s"], 0)

    def test_a_full_cache_is_turnover_and_hides_no_growth(self):
        need_uprobes()
        cache = ("libc.free.argtypes = ctypes.c_void_p,\n"
                 "libc.syscall.restype = word = ctypes.c_long\n"
                 "fill = lambda: ctypes.memset(libc.malloc(65536), 1, 65536)\n"
                 "entries = [fill() for _ in range(1000)]")
        replace = "libc.free(entries[i]); fill()"
        leak = "; libc.syscall(*map(word, (9, 0, 65536, 3, 0x8022, -1, 0)))"
        for step, untraced_share in ((replace, 0), (replace + leak, 1)):
            target = self.start(*paced(cache, step), stdout=subprocess.PIPE)
            target.stdout.readline()
            [process] = traced(report("--collect", "heap", "--pid", target.pid, "-d", "3s",
                                      "--interval", "250ms"))
            target.kill()
            stack = process["stacks"][0]
            self.assertEqual(stack["shape"], "turnover")
            self.assertAlmostEqual(
                process["untraced_growth_bytes_per_s"] / stack["growth_bytes_per_s"],
                untraced_share, delta=0.3)


class Trigger(HeapCase):
    def test_a_warm_up_is_not_ten_seconds_of_growth(self):
        result = run("record", "--trigger", "growth>2MiB/s", "-d", "7s", "-o", "run.wtr", "--",
                     sys.executable, WORKLOADS / "warm_up.py")
        self.assertNotRegex(result.stderr, "grows by")


if __name__ == "__main__":
    support.main()
