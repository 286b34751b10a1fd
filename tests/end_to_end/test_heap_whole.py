"""A COMMAND's heap is seen whatever allocates it: other allocators, plug-ins and mappings."""
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import support
from heap_support import EXACT, MIB, HeapCase, callers, held, traced
from support import WAKETOP, program, report, run, wait_until

SAMPLED = EXACT[:2]
PAGE_BYTES = 4096
ALLOCATORS = "", "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"
OPERATORS = {"new": 1001, "array": 1002, "nothrow": 1003, "aligned": 1024, "aligned_nothrow": 2048,
             "own": 1006, "strdup": 13, "reallocarray": 1008, "nothing": 0, "many": 60000 * 1024}
RESIDENT_PAGES = {"reserved": 11, "only_read": 12, "with_hole": 13, "given_back": 14, "seed": 0,
                  "moved": 15, "shared": 16, "under_file": 17, "many": 18, "protected": 19,
                  "in_allocator": 5000}


def under(allocator):
    """Runs the words that follow with the allocator preloaded, and their output in a file."""
    return "sh", "-c", f'LD_PRELOAD="$LD_PRELOAD {allocator}" exec "$@" > out', "sh"


def trace_both_ways(*commands, more=()):
    """For each command its sampled and its exact report. They mostly sleep, so all run at once."""
    with ThreadPoolExecutor(2 * len(commands)) as pool:
        runs = [[pool.submit(report, *options, *more, "--", *command)
                 for options in (SAMPLED, EXACT)] for command in commands]
    return [[run.result() for run in pair] for pair in runs]


class WholeCase(HeapCase):
    def assert_leak(self, results, function, leaked_bytes):
        sampled, exact = [traced(result)[0] for result in results]
        self.assertEqual((callers(sampled)[0], callers(exact)[0]), (function, function))
        self.assertEqual(held(exact, function), leaked_bytes)
        self.assertAlmostEqual(held(sampled, function) / leaked_bytes, 1, delta=0.3)


class Allocators(WholeCase):
    def test_new_is_seen_under_each_linked_allocator(self):
        names = "glibc", "tcmalloc", "jemalloc", "mimalloc"
        for results in trace_both_ways(*([program(f"new_under_{name}")] for name in names)):
            self.assert_leak(results, "keep_order()", 8_000_000)

    def test_every_operator_counts_once_in_a_program_and_in_a_plug_in(self):
        load = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).run()"
        commands = ([program("operators")],
                    ["/usr/bin/python3", "-c", load, program("liboperators_plugin.so")])
        for allocator, command in ((a, c) for a in ALLOCATORS for c in commands):
            with self.subTest(allocator=allocator, command=command[0]):
                [results] = trace_both_ways([*under(allocator), *command])
                sampled, exact = [max(traced(result), key=lambda row: row["outstanding_bytes"])
                                  for result in results]
                kept = {name: held(exact, f"keep_{name}") for name in OPERATORS}
                self.assertEqual(kept, OPERATORS)
                self.assertAlmostEqual(held(sampled, "keep_many") / kept["many"], 1, delta=0.12)
                if "mimalloc" not in allocator:  # Debian's aborts, where the others throw
                    self.assertEqual(Path("out").read_text(), "caught bad_alloc\n")

    def test_a_plug_in_that_binds_deeply_is_seen_and_its_host_is_not_blamed(self):
        shutil.copy(program("deepbind_plugin.so"), ".")
        deep, apart = trace_both_ways([program("deepbind_plugin")], [program("dlmopen_plugin")])
        self.assert_leak(deep, "remember", 8_000_000)
        for result in deep + apart:
            self.assertEqual(held(traced(result)[0], "make_message"), 0)
        for result in apart:
            self.assertRegex(" ".join(result["warnings"]), "dlmopen.*--pid")
            self.assertTrue(traced(result)[0]["tracing"]["approximate"])

    def test_a_plug_in_is_not_blamed_for_the_one_that_takes_its_place(self):
        innocent, culpable = program("libinnocent.so"), program("libculpable.so")
        turns = culpable, innocent, culpable, innocent, culpable
        [results] = trace_both_ways([program("swapped_plugins"), *turns])
        self.assert_leak(results, "keep_culpable", 4_000_000)
        self.assertIn("keep_innocent", callers(traced(results[1])[0]))

    def test_a_library_with_a_malloc_has_its_own_blocks_counted(self):
        library = program("liballocating.so")
        [results] = trace_both_ways([*under(library), program("swapped_plugins"), library])
        self.assert_leak(results, "keep_allocating", 4_000_000)

    def test_a_process_is_followed_past_its_main_thread(self):
        [results] = trace_both_ways([program("main_thread_exits")])
        self.assert_leak(results, "keep_job", 12_000_000)
        self.assertEqual(traced(results[1])[0]["tracing"]["remarks"], "The process ended.")


class Mappings(WholeCase):
    def test_a_leak_of_mappings_is_named(self):
        for result in trace_both_ways([program("mapped_leak")])[0]:
            leak = traced(result)[0]["stacks"][0]
            self.assertEqual((leak["kind"], leak["frames"][0], leak["outstanding_blocks"]),
                             ("mapping", "grow_pool", 400))
            self.assertAlmostEqual(leak["outstanding_bytes"] / (400 * 20480), 1, delta=0.05)

    def test_only_what_is_resident_counts_and_nothing_twice(self):
        def pages(path):
            rows = traced(report(path)) if run("report", path, status=None).returncode == 0 else []
            return {name: sum(held(row, f"map_{name}") for row in rows) / PAGE_BYTES
                    for name in RESIDENT_PAGES}

        for number, (allocator, mode) in enumerate((*((a, "") for a in ALLOCATORS), ("", "fork"))):
            path = f"{number}.wtr"
            waketop = self.start(WAKETOP, "record", "-o", path, "--interval", "100ms", *EXACT, "--",
                                 *under(allocator), program("mappers"), mode,
                                 stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
            wait_until(lambda: pages(path) == RESIDENT_PAGES, lambda: f"{allocator} {pages(path)}")
            waketop.stdin.close()
            self.assertEqual(waketop.wait(), 0)

    def test_python_s_arenas_account_for_its_growth(self):
        script = support.ROOT / "tests" / "workloads" / "small_objects.py"
        for result in trace_both_ways(["/usr/bin/python3", script], more=("-d", "8s"))[0]:
            [process] = traced(result)
            kept = {kind: sum(stack["outstanding_bytes"] for stack in process["stacks"]
                              if stack["kind"] == kind) for kind in ("block", "mapping")}
            self.assertAlmostEqual(kept["mapping"] / sum(kept.values()), 2 / 3, delta=0.12)
            self.assertAlmostEqual(sum(kept.values()), process["private_bytes"], delta=6 * MIB)
            self.assertEqual(process["untraced_growth_bytes_per_s"], 0)


if __name__ == "__main__":
    support.main()
