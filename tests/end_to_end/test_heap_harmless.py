"""A COMMAND whose heap is traced behaves as it does alone, or is told why it is not traced."""
import os
import re
import shutil
import socket
import subprocess
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import support
from heap_support import EXACT, MIB, NOBODY, HeapCase, held, traced
from support import WAKETOP, parse_json, program, report, run, wait_until

SAMPLED = EXACT[:2]
KEPT_BYTES = 20 * 100000  # by delicate's keep_blocks
# A COMMAND's output would mix with waketop's warnings.
TO_FILE = ("sh", "-c", 'exec "$@" > "$0" 2>&1')


class HarmCase(HeapCase):
    def compare(self, *command, status=0):
        """Runs it alone, sampled and exact. Returns its output, and the two reports."""
        def trace(options):
            return report(*options, "--", *TO_FILE, f"traced-{len(options)}", *command)

        with ThreadPoolExecutor() as pool:
            runs = pool.map(trace, (SAMPLED, EXACT))
            run("alone", *command, command=TO_FILE, status=status)
            results = list(runs)
        alone = Path("alone").read_text()
        for options, result in zip((SAMPLED, EXACT), results):
            self.assertEqual(Path(f"traced-{len(options)}").read_text(), alone)
            self.assertEqual(result["source"]["command_status"], status)
        return alone, *results

    def total(self, result, function):
        return sum(held(process, function) for process in traced(result))


class DelicateMoments(HarmCase):
    def test_a_child_forked_while_another_thread_loads_does_not_hang(self):
        output = self.compare(program("fork_while_loading"))[0]
        self.assertEqual(output, "0 of 2000 children hung\n")

    def test_a_worker_under_seccomp_lives_and_is_traced(self):
        output, sampled, exact = self.compare(program("sandboxed_child"))
        self.assertEqual(output, "the worker finished\n")
        self.assertEqual(self.total(exact, "keep_frame"), 4_000_000)
        self.assertAlmostEqual(self.total(sampled, "keep_frame") / 4_000_000, 1, delta=0.4)

    def test_the_smallest_stack_is_enough(self):
        output, _, exact = self.compare(program("tight_stack"))
        self.assertEqual((output, self.total(exact, "keep_line")), ("done\n", 5_000_000))

    def test_tracing_takes_little_of_the_stack(self):
        for options in (SAMPLED, EXACT):
            result = run("report", *options, "--", program("delicate"), "stack")
            used_bytes = list(map(int, re.findall(r"stack_bytes=(\d+)", result.stderr)))
            self.assertEqual(len(used_bytes), 4)
            self.assertLessEqual(max(used_bytes), 768)  # the C library's own take up to 456

    def test_errno_flags_descriptors_and_symbols_are_as_they_were(self):
        self.assertEqual(self.compare(program("delicate"), "state")[0].split(", "),
                         ["errno 33", "flags 4000", "next descriptor 3", "dlerror none",
                          "mallocx 0", "new 0", "y1 0\ndone\n"])

    def test_the_c_library_s_own_checks_still_catch_an_overrun(self):
        script = 'LD_PRELOAD="$LD_PRELOAD libc_malloc_debug.so.0" MALLOC_CHECK_=3 "$0" overrun'
        output = self.compare("sh", "-c", script + "; exit $?", program("delicate"), status=134)[0]
        self.assertIn("invalid pointer", output)

    def test_a_user_can_pass_descriptors_however_many_programs_start(self):
        script = ("import os, socket\n"
                  "ours, theirs = socket.socketpair()\n"
                  "for _ in range(400):\n"
                  "    os.waitpid(os.posix_spawn('/bin/true', ['true'], os.environ), 0)\n"
                  "socket.send_fds(ours, [b'x'], [0])")
        # The limit on descriptors in flight does not hold for root.
        powerless = ("setpriv", "--bounding-set=-all") if os.geteuid() == 0 else ()
        result = report(*SAMPLED, "--interval", "30s", "--", *powerless, "prlimit", "--nofile=200",
                        "/usr/bin/python3", "-c", script)
        self.assertEqual(result["source"]["command_status"], 0)

    def test_stacks_are_whole_wherever_it_allocates(self):
        for mode in ("loader", "coroutine", "clone", "confined"):
            with self.subTest(mode):
                output, _, exact = self.compare(program("delicate"), mode)
                self.assertNotRegex(output, "status is [^0]")
                self.assertEqual(self.total(exact, "keep_blocks"), KEPT_BYTES)

    def test_nothing_that_stands_in_for_the_c_library_is_called(self):
        for result in self.compare(program("interposer"))[1:]:
            self.assertEqual(self.total(result, "main"), 1_000_000)

    def test_an_allocator_starts_no_sooner_than_it_can_read_its_settings(self):
        for command in ([program("linked_jemalloc_grows_array")],
                        ["sh", "-c", 'LD_PRELOAD="$LD_PRELOAD libjemalloc.so.2" exec ls']):
            result = run("report", *SAMPLED, "--", "env", "MALLOC_CONF=no_such:1", *command)
            self.assertIn("Invalid conf pair: no_such", result.stderr)

    def test_a_collector_that_stops_the_world_may_map(self):
        self.assertEqual(self.compare(program("delicate"), "stopped")[0], "done\n")

    def test_forks_libraries_signals_and_threads_at_random(self):
        for seed in range(1, 4):
            with self.subTest(seed=seed):
                output, *results = self.compare(program("heap_stress"), seed, 3000)
                self.assertRegex(output, r"^checksum \w+\n$")
                for result in results:
                    parent = max(traced(result), key=lambda process: len(process["stacks"]))
                    self.assertGreater(len(parent["stacks"]), 10)
                    self.assertEqual(held(parent, "replace_block") + held(parent, "compress"), 0)


class Untraceable(HarmCase):
    def assert_told(self, cause, *command):
        for result in self.compare(*command)[1:]:
            self.assert_warns(result, cause)
            self.assertEqual(self.total(result, "main"), 0)

    def need_namespaces(self, *options):
        if run(*options, "true", command=["unshare"], status=None).returncode != 0:
            raise unittest.SkipTest("this user may not make namespaces")

    def test_a_sanitized_program_starts(self):
        with ThreadPoolExecutor() as pool:
            result = pool.submit(report, *SAMPLED, "--", "env", "ASAN_OPTIONS=detect_leaks=1",
                                 program("sanitized_program"))
            threads = pool.submit(report, *SAMPLED, "--", program("thread_sanitized_program"))
            self.assert_told("built with a sanitizer", program("sanitized_program"))
        for other in (result.result(), threads.result()):
            self.assertEqual(other["source"]["command_status"], 0)
            self.assert_warns(other, "built with a sanitizer")

    def test_a_program_with_its_own_malloc_is_told_to_attach(self):
        self.assert_told("has its own malloc", program("linked_jemalloc_grows_array"))
        self.assertEqual(Path("alone").read_text(), "done\n")
        for name in ("allocator_in_program", "jemalloc_in_program"):
            result = report(*EXACT, "-d", "1s", "--", program(name))
            self.assertRegex(" ".join(result["warnings"]), f"{name} has its own malloc.*--pid")
            self.assertEqual(traced(result), [])

    def test_a_child_that_has_allocated_nothing_is_told_of_too(self):
        result = report(*SAMPLED, "--", program("delicate"), "listed", program("static_leaky"))
        self.assert_warns(result, "static_leaky is linked statically")

    def test_a_program_started_under_seccomp_is_not_killed(self):
        result = report(*SAMPLED, "--", program("delicate"), "no-sockets", "/bin/sleep", 3)
        self.assertEqual(result["source"]["command_status"], 0)
        self.assert_warns(result, "sleep was started under a seccomp filter")

    def test_another_network_namespace_is_named(self):
        self.need_namespaces("-rn")
        for command in (("unshare", "-rn", "sleep", 3), ("sh", "-c", "unshare -rn sleep 3; true")):
            result = report(*SAMPLED, "--", *command)
            self.assertEqual(result["source"]["command_status"], 0)
            self.assert_warns(result, "sleep runs in another network namespace")
            self.assertNotRegex(" ".join(result["warnings"]), "static|set-uid")
        self.assert_warns(report(*SAMPLED, "--", "unshare", "-rn", "true"), "network namespace")

    def test_a_child_in_another_pid_namespace_has_its_pid_here(self):
        self.need_namespaces("-rpf")
        result = report(*EXACT, "--interval", "200ms", "--", "unshare", "-rpf",
                        program("sandboxed_child"))
        [worker] = [process for process in traced(result) if held(process, "keep_frame")]
        self.assertEqual(worker["name"], "sandboxed_child")
        self.assertEqual(held(worker, "keep_frame"), 4_000_000)
        self.assertIsNotNone(worker["private_bytes"])

    def test_tight_limits_are_kept_to(self):
        result = report(*EXACT, "--", "prlimit", f"--as={40 * MIB}", program("leaker"), "-f",
                        "-s", 1)
        self.assertEqual(self.total(result, "leak_site"), MIB)
        result = report(*EXACT, "--", "prlimit", "--fsize=1000", "true")
        self.assertEqual(result["source"]["command_status"], 0)
        self.assert_warns(result, "Raise its limits")

    def test_a_library_that_its_user_cannot_read_is_named(self):
        if os.geteuid() != 0:
            self.skipTest("acting as sudo does needs root")
        for path in (WAKETOP, support.BUILD / "libwaketop-heap.so"):
            shutil.copy(path, ".")
        result = report(*SAMPLED, "--", "sleep", 3, command=["./waketop"], cwd=self.folder,
                        env={"SUDO_UID": NOBODY, "SUDO_GID": NOBODY})
        self.assert_warns(result, "runs as a user who may not read")

    def test_what_starts_or_fails_to_start_as_usual_is_no_warning(self):
        Path("no-interpreter").write_text("true\n")
        Path("no-interpreter").chmod(0o755)
        script = "./missing; env ./no-interpreter; env missing; ldd /bin/true; exec sleep 1"
        result = report(*SAMPLED, "--interval", "100ms", "--", "sh", "-c", script)
        self.assertNotIn("Cannot trace", " ".join(result["warnings"]))


PYTHON = """
import concurrent.futures, ctypes, hashlib, json, multiprocessing, sqlite3, subprocess, sys, zlib
def digest(n):
    rows = json.dumps([{"n": i, "text": str(i) * n} for i in range(3000)])
    return hashlib.sha256(zlib.compress(rows.encode())).hexdigest()
with multiprocessing.Pool(2) as pool, concurrent.futures.ThreadPoolExecutor(3) as threads:
    print(pool.map(digest, range(6)) == list(threads.map(digest, range(6))), digest(7))
print(sqlite3.connect(":memory:").execute("select hex(zeroblob(9))").fetchall())
print(subprocess.run(["echo", "child"], capture_output=True).stdout, ctypes.CDLL(None).abs(-4))
sys.exit(3)
"""
NODE = """
const {Worker} = require("worker_threads"), crypto = require("crypto"), zlib = require("zlib");
const rows = Array.from({length: 200000}, (_, i) => ({i, text: "row" + i}));
console.log(crypto.createHash("sha256").update(zlib.gzipSync(JSON.stringify(rows))).digest("hex"));
console.log(String(require("child_process").execSync("echo child")));
console.log(new WebAssembly.Memory({initial: 10}).buffer.byteLength);
new Worker("require('worker_threads').parentPort.postMessage(Buffer.alloc(9999, 7).length)",
           {eval: true}).on("message", length => { console.log(length); process.exitCode = 3; });
"""
JAVA = """
public class Rows {
    public static void main(String[] words) throws Exception {
        System.out.println(java.util.stream.IntStream.range(0, 300000).parallel()
            .mapToObj(i -> "row" + i).sorted().toList().hashCode());
        System.gc();
        System.out.println(new ProcessBuilder("true").start().waitFor());
        System.exit(3);
    }
}
"""
MAKEFILE = """
objects = $(patsubst %.c,%.o,$(wildcard *.c))
sum: $(objects) ; $(CC) -o $@ $^
%.o: %.c ; $(CC) -O2 -c $<
"""


class RealPrograms(HarmCase):
    def assert_has_stacks(self, results, name):
        for result in results:
            self.assertNotIn("Cannot trace", " ".join(result["warnings"]))
            self.assertGreater(max(len(process["stacks"]) for process in traced(result)
                                   if name in process["name"]), 10)

    def test_python(self):
        output, *results = self.compare("/usr/bin/python3", "-c", PYTHON, status=3)
        self.assertRegex(output, r"(?s)^True \w{64}\n.*child")
        self.assert_has_stacks(results, "python")

    def test_node(self):
        output, *results = self.compare("node", "-e", NODE, status=3)
        self.assertRegex(output, r"^\w{64}\nchild\n\n655360\n9999\n$")
        self.assert_has_stacks(results, "node")

    def test_java(self):
        Path("Rows.java").write_text(JAVA)
        output, *results = self.compare("java", "Rows.java", status=3)
        self.assertRegex(output, r"^-?\d+\n0\n$")
        self.assert_has_stacks(results, "java")

    def test_a_parallel_make(self):
        Path("source").mkdir()
        Path("source/Makefile").write_text(MAKEFILE)
        calls = [f"part_{i}()" for i in range(8)]
        for i, call in enumerate(calls):
            Path(f"source/{i}.c").write_text(f"#include <stdlib.h>\nint {call} {{ return {i}; }}\n")
        Path("source/main.c").write_text(
            f"int {', '.join(calls)};\nint main() {{ return {' + '.join(calls)}; }}\n")
        script = "cp -r source $$ && cd $$ && make -s -j4 CC=gcc && sha256sum sum && ./sum"
        output, *results = self.compare("sh", "-c", script, status=28)
        self.assertRegex(output, r"^\w{64}  sum\n$")
        self.assert_has_stacks(results, "cc1")

    def serve(self, name, *tracer):
        """Fills a Redis, has it fork to save, and ends it. Returns its answers and its output."""
        os.mkdir(name)
        os.symlink(shutil.which("redis-check-rdb"), f"{name}/redis-server")  # the same program
        server = self.start(*tracer, "./redis-server", "--port", 0, "--unixsocket", "socket",
                            "--logfile", "log", cwd=name, stdout=subprocess.PIPE,
                            stderr=subprocess.DEVNULL)
        with socket.socket(socket.AF_UNIX) as line:
            wait_until(lambda: line.connect_ex(f"{name}/socket") == 0, "Redis")

        def ask(*words):
            return run("-s", f"{name}/socket", *words, command=["redis-cli"]).stdout

        fill = "for i = 1, 4000 do redis.call('set', 'key' .. i, string.rep(i, 500)) end"
        answers = [ask("eval", fill, 0), ask("bgsave")]
        wait_until(Path(name, "dump.rdb").exists, "the saved file")
        answers += [ask("dbsize"), ask("get", "key3999"), ask("shutdown", "nosave")]
        output = server.stdout.read()
        self.assertEqual(server.wait(), 0)
        return answers, output

    def test_redis(self):
        alone, _ = self.serve("alone")
        self.assertEqual(alone[2], "4000\n")
        for name, options in (("sampled", SAMPLED), ("exact", EXACT)):
            tracer = WAKETOP, "report", "--format", "json", *options, "--"
            answers, output = self.serve(name, *tracer)
            result = parse_json(output)
            self.assertEqual((answers, result["source"]["command_status"]), (alone, 0))
            # The values are 7.4 MB, and it asks jemalloc for more than it needs.
            self.assertTrue(5e6 < max(row["outstanding_bytes"] for row in traced(result)) < 20e6)


if __name__ == "__main__":
    support.main()
