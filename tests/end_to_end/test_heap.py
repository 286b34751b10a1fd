"""Heap tracing of a COMMAND, against workloads whose answers are known."""
import lzma
import os
import random
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import support
from heap_support import EXACT, FAMILY, MIB, NOBODY, HeapCase, callers, held, traced
from support import WAKETOP, parse_json, program, report, run, wait_until


class Launched(HeapCase):
    def test_exact_mode_finds_the_bytes_that_the_program_prints(self):
        result = run("report", "--format", "json", *EXACT, "--", program("leaker"), "-s", 1,
                     "-d", 9)
        printed = dict(re.findall(r"(\w+)=(\d+)", result.stderr))
        [process] = traced(parse_json(result.stdout))
        self.assertEqual(held(process, "leak_site"), int(printed["leaked_bytes"]))
        self.assertEqual(process["tracing"]["outstanding_blocks"], int(printed["leaked_blocks"]))
        self.assertEqual(callers(process), ["leak_site", "churn_site"])
        self.assertEqual(held(process, "churn_site"), 0)
        self.assertEqual(process["stacks"][0]["frames"].count("descend"), 10)
        self.assertEqual(process["tracing"]["remarks"], "The process ended.")

    def test_a_sample_size_alone_asks_for_the_heap(self):
        [process] = traced(report("--heap-sample", "0", "--", program("leaker"), "-s", 1))
        self.assertEqual(callers(process)[0], "leak_site")

    def test_sampling_estimates_within_its_error(self):
        for block_bytes in (64, 20000):  # about 1,900 samples: 12% is five standard deviations
            [process] = traced(report("--collect", "heap", "--", program("leaker"), "-f", "-u",
                                      "-s", 60, "-b", block_bytes))
            self.assertAlmostEqual(held(process, "leak_site") / (60 * MIB), 1, delta=0.12)
            self.assertEqual(held(process, "churn_site"), 0)

    def test_the_leak_outranks_the_cache_live_and_in_a_recording(self):
        run("record", "-o", "run.wtr", "-d", "8s", "--collect", "heap", "--", program("leaky"))
        [process] = traced(report("run.wtr"))
        self.assert_leak_first(process)
        self.assertEqual(held(process, "warm_cache"), 32 * MIB)
        self.assertRegex(run("report", "run.wtr").stdout, r"\n  1 .* parse_header < handle_request")

    def test_the_whole_family_threads_fork_and_exec(self):
        result = report(*EXACT, "--", program("allocators"))
        self.assertEqual(result["source"]["command_status"], 0)
        parent, again, child = sorted(traced(result), key=lambda row: -row["outstanding_bytes"])
        self.assertEqual({name: held(parent, f"keep_{name}") for name in FAMILY}, FAMILY)
        self.assertIn("pass_blocks", callers(parent))
        self.assertEqual(held(parent, "pass_blocks"), 0)
        self.assertEqual((child["outstanding_bytes"], held(child, "keep_in_child")), (2001, 2001))
        self.assertEqual(held(again, "keep_after_exec"), 3001)

    def test_every_kind_of_frame_is_walked(self):
        [process] = traced(report(*EXACT, "--", program("allocators"), "frames"))
        found = [(stack["frames"][1], *{"use_frames", "on_coroutine"} & set(stack["frames"]),
                  stack["outstanding_bytes"]) for stack in process["stacks"]]
        kinds = "alloca", "large", "huge", "aligned", "aligned_alloca", "signal"
        self.assertCountEqual(found, [("under_alloca", "on_coroutine", 200),
                                      *((f"under_{kind}", "use_frames", 200) for kind in kinds)])

    def test_busy_threads_share_one_exact_stack(self):
        [process] = traced(report(*EXACT, "--", program("allocators"), "threads", 3))
        [stack] = [stack for stack in process["stacks"] if stack["frames"][0] == "allocate_busily"]
        self.assertEqual((stack["outstanding_bytes"], stack["outstanding_blocks"]),
                         (3 * 256 * 100, 3 * 256))

    def test_a_real_program_with_threads_gives_the_right_output(self):
        data = bytes(random.Random(1).choices(b"waketop ", k=MIB))
        Path("data").write_bytes(data)
        script = ("import concurrent.futures as f, lzma, subprocess\n"
                  "d = open('data', 'rb').read()\n"
                  "def pack(i): subprocess.run('true'); return lzma.compress(d[i:i + 65536])\n"
                  "parts = f.ThreadPoolExecutor(4).map(pack, range(0, len(d), 65536))\n"
                  "open('packed', 'wb').write(b''.join(parts))")
        for options in (EXACT, EXACT[:2]):
            result = report(*options, "--", sys.executable, "-c", script)
            self.assertEqual(result["source"]["command_status"], 0)
            self.assertEqual(lzma.decompress(Path("packed").read_bytes()), data)
            self.assertGreater(max(len(row["stacks"]) for row in traced(result)), 10)
            Path("packed").unlink()

    def test_the_program_survives_waketop_s_death(self):
        waketop = self.start(WAKETOP, "record", "-o", "run.wtr", *EXACT, "--", "sh", "-c",
                             'echo; read -r line; exec "$0" -s 0.5', program("leaker"),
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                             stderr=subprocess.DEVNULL)
        waketop.stdout.readline()
        waketop.kill()
        waketop.wait()
        waketop.stdin.close()
        self.assertIn(b"leaked_bytes=524288 ", waketop.stdout.read())

        waketop = self.start(WAKETOP, "record", "-o", "other.wtr", *EXACT, "--", program("leaker"),
                             "-s", 4, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        wait_until(lambda: "leak_site" in run("report", "other.wtr", status=None).stdout, "a stack")
        waketop.kill()
        self.assertIn(b"leaked_bytes=4194304 ", waketop.stdout.read())

    def test_a_full_table_is_told_and_loses_no_bytes(self):
        result = report(*EXACT, "--history", "1MiB", "--", program("allocators"), "stacks")
        [process] = traced(result)
        self.assert_warns(result, "table of call stacks is full")
        self.assertTrue(process["tracing"]["approximate"])
        self.assertEqual(process["outstanding_bytes"], 8 << 18)
        self.assertEqual(sum(stack["outstanding_bytes"] for stack in process["stacks"]), 8 << 18)

    def test_nothing_in_the_shared_memory_is_trusted(self):
        os.mkfifo("never-written")
        command = (program("allocators"), "scribble", self.folder / "never-written")
        run("record", "-o", "run.wtr", "--interval", "100ms", *EXACT, "--", *command)
        [process] = traced(report("run.wtr"))
        self.assertGreater(len(process["stacks"]), 1)
        self.assertTrue(process["tracing"]["approximate"])
        self.assertTrue(all(len(stack["frames"]) <= 64 for stack in process["stacks"]))
        self.assertNotIn("\x1b", run("report", "run.wtr").stdout)
        screen = self.terminal(WAKETOP, "run.wtr")
        screen.wait_for("PAUSED")
        screen.press("h", "/", *str(process["pid"]), "Enter", "Enter", "c")
        screen.wait_for("call tree")
        screen.quit()

    def test_under_sudo_the_command_alone_is_traced(self):
        if os.geteuid() != 0:
            self.skipTest("acting as sudo does needs root")
        self.folder.chmod(0o755)
        for path in (WAKETOP, support.BUILD / "libwaketop-heap.so", program("leaker")):
            shutil.copy(path, ".")
        sudo = {"SUDO_UID": NOBODY, "SUDO_GID": NOBODY}
        [process] = traced(report(*EXACT, "--", "./leaker", "-f", "-s", 1, command=["./waketop"],
                                  env=sudo))
        self.assertEqual((process["name"], process["outstanding_bytes"]), ("leaker", MIB))

    def test_waketop_may_lie_in_a_folder_with_a_space(self):
        Path("My Tools").mkdir()
        for name in ("waketop", "libwaketop-heap.so"):
            shutil.copy(support.BUILD / name, "My Tools")
        [process] = traced(report(*EXACT, "--", program("leaker"), "-f", "-s", 1,
                                  command=["My Tools/waketop"]))
        self.assertEqual(held(process, "leak_site"), MIB)

    def test_a_static_program_is_told_what_to_do(self):
        result = report("--collect", "heap", "--", program("static_leaky"), "1")
        self.assert_warns(result, "linked statically")
        self.assertEqual((result["source"]["command_status"], traced(result)), (0, []))

    def test_a_wrapper_s_heap_does_not_pass_for_that_of_an_untraced_program(self):
        static, cause = program("static_leaky"), "static_leaky is linked statically"
        spawn = "import os, sys; os.waitpid(os.posix_spawn(sys.argv[1], sys.argv[1:], {}), 0)"
        for *command, warning in ((static, cause), ("env", static, cause),
                                  ("sh", "-c", '"$0" "$1"; true', static, cause),
                                  (sys.executable, "-c", spawn, static, cause),
                                  ("env", "-i", program("leaky"), "without LD_PRELOAD")):
            result = report("--collect", "heap", "--", *command, "0")
            self.assert_warns(result, warning)
            self.assertEqual(result["source"]["command_status"], 0)
            for process in traced(result):  # only if the wrapper lasted until a refresh
                if process["name"] == "env":
                    self.assertIn("another program", process["tracing"]["remarks"])
        by_descriptor = "import os, sys; os.execve(os.open(sys.argv[1], 0), sys.argv[1:], {})"
        result = report("--collect", "heap", "--interval", "200ms", "--", sys.executable, "-c",
                        by_descriptor, static, "2")
        self.assert_warns(result, cause)
        result = report(*EXACT, "--interval", "100ms", "--", "env", program("leaker"), "-s", 1)
        self.assertNotIn("did not load", " ".join(result["warnings"]))
        self.assertEqual(sum(held(process, "leak_site") for process in traced(result)), MIB)

    def test_a_program_is_never_taken_for_the_shell_before_it(self):
        def trace(_):
            result = report(*EXACT, "--", "sh", "-c", 'exec "$0"', program("interposer"))
            return (max(row["outstanding_bytes"] for row in traced(result)),
                    [text for text in result["warnings"] if "Cannot trace" in text])

        with ThreadPoolExecutor(6) as pool:
            self.assertEqual(list(pool.map(trace, range(60))), [(1_000_000, [])] * 60)

    def test_a_set_id_program_is_told_what_to_do(self):
        if os.geteuid() != 0 or os.statvfs(".").f_flag & os.ST_NOSUID \
                or "NoNewPrivs:\t1" in Path("/proc/self/status").read_text():
            self.skipTest("making another user's set-uid program needs root, and a place for it")
        shutil.copy(program("leaky"), "leaky")
        os.chown("leaky", NOBODY, NOBODY)
        os.chmod("leaky", 0o4755)
        self.assert_warns(report("--collect", "heap", "--", "./leaky", "0"), "set-uid")


class RealStacks(support.Case):
    def count(self, name):
        return parse_json(run(support.sample(f"etl/{name}.etl"),
                              command=[program("count_stacks")]).stdout)

    def test_walked_frames_lie_in_their_process_s_images(self):
        counts = self.count("win7-8cpu-cswitch-dpc-isr-stacks")
        self.assertEqual((counts["walks"], counts["undecoded"]), (138474, 0))
        self.assertGreater(counts["in_images"], max(0.99 * counts["frames"], 10000))

    def test_every_cached_stack_finds_its_definition(self):
        counts = self.count("win8-8cpu-compressed-a")
        self.assertEqual((counts["keys"], counts["decoded_keys"]), (7046, 7046))
        self.assertGreater(counts["in_images"], 0.7 * counts["frames"])  # it also runs .NET code


if __name__ == "__main__":
    support.main()
