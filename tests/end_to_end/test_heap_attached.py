"""Heap tracing of a process that already runs, against workloads whose answers are known."""
import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import support
from heap_support import FAMILY, NOBODY, AttachedCase, callers, held, traced
from support import WAKETOP, program, report, wait_until

PAGE = 4096
ALLOCATORS = "libtcmalloc_minimal.so.4", "libjemalloc.so.2", "libmimalloc.so.2"


def is_probed(process):
    """Whether the code of its C library differs from the file, as it does under a breakpoint."""
    maps = Path(f"/proc/{process.pid}/maps").read_text()
    code = re.search(r"(\w+)-(\w+) r-xp (\w+) .* (/\S+/libc\.so\.6)", maps)
    start, end, offset, path = code.groups()
    size = int(end, 16) - int(start, 16)
    with open(f"/proc/{process.pid}/mem", "rb") as memory, open(path, "rb") as file:
        return (os.pread(memory.fileno(), size, int(start, 16))
                != os.pread(file.fileno(), size, int(offset, 16)))


def guards_of(waketop):
    """A guard is nobody's child, but has the environment of the waketop that started it."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if ((folder / "comm").read_text() == "wt-guard\n"
                    and waketop.mark.encode() in (folder / "environ").read_bytes()):
                found.append(int(folder.name))
    return found


def totals(process, function):
    """The bytes and blocks of the stacks that begin in a function."""
    stacks = [stack for stack in process["stacks"] if stack["frames"][:1] == [function]]
    return (sum(stack["outstanding_bytes"] for stack in stacks),
            sum(stack["outstanding_blocks"] for stack in stacks))


class Answers(AttachedCase):
    def test_the_leak_is_found_with_or_without_a_shared_c_library(self):
        for name in ("leaky", "static_leaky"):
            leaky = self.start(program(name), 100)
            [process] = traced(report("--collect", "heap", "--pid", leaky.pid, "-d", "5s"))
            self.assert_leak_first(process)
            self.assertEqual(process["tracing"]["method"], "uprobes")
            self.assertTrue(0 <= process["tracing"]["cost_percent"] < 5)
            self.assertIsNone(leaky.poll())

    def test_a_time_namespace_does_not_hide_the_calls(self):
        leaky = self.start(program("leaky"), 100)
        shifted = ("unshare", "--time", "--fork", "--monotonic=-10", WAKETOP)
        [process] = traced(report("--collect", "heap", "--pid", leaky.pid, "-d", "3s",
                                  command=shifted))
        self.assertGreater(process["outstanding_bytes"], 0)

    def test_the_family_is_exact_and_the_end_is_told(self):
        [process] = self.trace_whole(self.start_at_gate(program("allocators"), "wait"))
        self.assertEqual({name: held(process, f"keep_{name}") for name in FAMILY}, FAMILY)
        self.assertEqual(process["tracing"]["remarks"], "The process ended.")

    def test_an_allocator_that_an_upgrade_has_replaced_is_still_probed(self):
        shutil.copy("/usr/lib/x86_64-linux-gnu/libjemalloc.so.2", ".")
        target = self.start_at_gate(program("attach_target"), "crowd", preload="./libjemalloc.so.2")
        os.remove("libjemalloc.so.2")
        [process] = self.trace_whole(target)
        self.assertEqual(totals(process, "keep_share"), (200 * 1000, 200))

    def test_every_new_and_delete_counts_once_and_may_throw(self):
        targets = [self.start_at_gate(program("every_new"), preload=name)
                   for name in ("", *ALLOCATORS)]
        targets.append(self.start_at_gate(program("every_new_with_jemalloc")))
        own_forms = None, "tc_malloc", "mallocx", "mi_zalloc", "mallocx"
        for target, process, own in zip(targets, self.trace_whole(*targets), own_forms):
            output = target.stdout.read().decode()
            sizes = {name: int(size) for name, size in re.findall(r"(\w+)=(\d+)", output)}
            self.assertEqual(len(sizes), {None: 20, "mi_zalloc": 19}.get(own, 21))
            found = {}
            for stack in process["stacks"]:
                if name := re.search(r"\b(keep|drop)_\w+", " ".join(stack["frames"])):
                    self.assertEqual(stack["kind"], "block", stack)
                    found.setdefault(name[0], []).append(stack["outstanding_bytes"])
            for name, size in sizes.items():
                with self.subTest(allocator=own, form=name):
                    self.assertIn(size, found[f"keep_{name}"])
                    self.assertEqual(found[f"keep_{name}"].count(size), 1)
                    if name not in ("after_throw", "on_other_stack"):
                        self.assertEqual(found[f"keep_{name}"], [size])
                        self.assertEqual(found[f"drop_{name}"], [0])

    def test_allocators_in_the_program_and_plug_ins_that_bypass_them(self):
        cases = [("allocator_in_program", "", "keep_row"), ("jemalloc_in_program", "", "keep_row"),
                 ("new_under_tcmalloc", "", "keep_order()"), ("deepbind_plugin", "", "remember"),
                 ("dlmopen_plugin", "libjemalloc.so.2", "remember")]
        targets = [self.start_at_gate(program(name), preload=preload, cwd=program(""))
                   for name, preload, _ in cases]
        for (name, _, function), process in zip(cases, self.trace_whole(*targets)):
            with self.subTest(name):
                self.assertEqual(totals(process, function), (8000000, 400))
                self.assertEqual(held(process, "make_message"), 0)
                self.assertLess(process["outstanding_bytes"], 8500000)  # nothing counts twice

    def test_threads_are_followed_however_brief_or_many(self):
        leak, clean, crowd = self.trace_whole(
            self.start_at_gate(program("thread_per_request"), "leak", 100),
            self.start_at_gate(program("thread_per_request"), "clean", 100),
            self.start_at_gate(program("attach_target"), "crowd"))
        self.assertEqual(totals(leak, "handle"), (100 * 100000, 100))
        self.assertIn("main", callers(clean))
        self.assertEqual(totals(clean, "main"), (0, 0))
        self.assertEqual(totals(crowd, "keep_share"), (200 * 1000, 200))

    def test_a_static_program_s_ending_threads_do_not_pass_for_turnover(self):
        target = self.start(program("static_thread_per_request"), "leak")
        [process] = traced(report("--collect", "heap", "--pid", target.pid, "-d", "4s"))
        self.assertEqual(callers(process)[0], "handle")
        self.assertNotEqual(process["stacks"][0]["shape"], "turnover")

    def test_the_main_thread_may_end_before_or_after(self):
        after = self.start_at_gate(program("main_thread_exits"))
        self.attach(after)
        after.stdin.close()
        before = self.start(program("main_thread_exits"))
        wait_until(lambda: ") Z " in Path(f"/proc/{before.pid}/stat").read_text(), "main's end")
        self.attach(before)
        for target in (before, after):
            process = self.last_heap(target)
            size, count = totals(process, "keep_job")
            self.assertTrue(0 < count <= 600 and size == 20000 * count, process)
            self.assertEqual(process["tracing"]["state"], "ended")
            has_gap = "oldest thread ended" in process["tracing"]["remarks"]
            self.assertEqual(has_gap, target is after)

    def test_a_child_and_a_new_program_are_not_counted(self):
        forker, changer = self.trace_whole(self.start_at_gate(program("attach_target"), "fork"),
                                           self.start_at_gate(program("attach_target"), "exec"))
        self.assertEqual(totals(forker, "keep_share"), (1000, 1))
        self.assertEqual(changer["outstanding_bytes"], 1000)
        self.assertEqual(changer["tracing"]["remarks"], "It went on as another program.")

    def test_mappings_count_what_is_resident_and_nothing_twice(self):
        target = self.start_at_gate(program("attach_target"), "mappings")
        self.attach(target)
        target.stdin.close()
        target.stdout.readline()
        pages = {"sparse": 3, "shared": 5, "holed": 7, "returned": 0, "seed": 0, "grown": 40,
                 "covered": 11}
        expected = {f"map_{name}": ("mapping", count * PAGE) for name, count in pages.items()}
        expected["map_by_malloc"] = ("block", 1000 * PAGE)

        def found():
            return {stack["frames"][0]: (stack["kind"], stack["outstanding_bytes"])
                    for stack in self.heap(target)["stacks"]}
        wait_until(lambda: found() == expected, lambda: f"{expected}, and got {found()}")

    def test_python_s_arenas_are_mappings(self):
        script = ("import sys, time\nprint(flush=True)\nsys.stdin.read()\nchain = None\n"
                  "for _ in range(500000): chain = (chain,)\ntime.sleep(600)")
        python = self.start(sys.executable, "-c", script, stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE)
        python.stdout.readline()
        self.attach(python)
        python.stdin.close()

        def mapped():
            return sum(stack["outstanding_bytes"] for stack in self.heap(python)["stacks"]
                       if stack["kind"] == "mapping")
        wait_until(lambda: abs(mapped() / (500000 * 48) - 1) < 0.1, lambda: f"not {mapped()}")


class Harm(AttachedCase):
    def test_confinement_and_a_tight_stack_do_no_harm(self):
        confined, tight = self.trace_whole(self.start_at_gate(program("attach_target"), "confined"),
                                           self.start_at_gate(program("tight_stack")))
        self.assertEqual(totals(confined, "keep_share"), (100 * 1000, 100))
        self.assertEqual(totals(tight, "keep_line"), (5000000, 100))

    def test_no_other_process_has_breakpoints_not_even_a_child(self):
        script = "import os, time; os.fork() or print(os.getpid(), flush=True); time.sleep(60)"
        target = self.start_at_gate(sys.executable, "-S", "-c", script)
        bystander = self.start_at_gate(program("leaky"))
        self.attach(target)
        target.stdin.close()
        child = SimpleNamespace(pid=int(target.stdout.readline()))
        self.addCleanup(os.kill, child.pid, signal.SIGKILL)
        wait_until(lambda: not is_probed(child), "the child's breakpoints to go")
        self.assertEqual((is_probed(target), is_probed(bystander)), (True, False))

    def test_brief_children_shed_the_breakpoints_that_they_meet(self):
        script = ("import ctypes, os\n"
                  "libc = ctypes.CDLL('libc.so.6')\n"
                  "free = ctypes.cast(libc.free, ctypes.c_void_p).value\n"
                  "def is_probed(): return 0xcc in ctypes.string_at(free, 4)\n"
                  "in_a_row = 0\n"
                  "while in_a_row < 50:\n"
                  "    if os.fork() == 0:\n"
                  "        libc.free(None)\n"
                  "        os._exit(is_probed())\n"
                  "    in_a_row = 0 if os.wait()[1] else in_a_row + 1\n"
                  "print(is_probed())")
        target = self.start_at_gate("/usr/bin/python3", "-S", "-c", script)
        self.attach(target)
        target.stdin.close()
        self.assertEqual(target.wait(support.TIMEOUT_S), 0)
        self.assertEqual(target.stdout.read(), b"True\n")

    def assert_probes_go(self, target, reason):
        target.stdin.close()
        self.assertRegex(self.last_heap(target)["tracing"]["remarks"], reason)
        self.assert_warns(report(f"{target.pid}.wtr"), "probes were removed")
        wait_until(lambda: not is_probed(target), "the breakpoints to go")
        self.assertIsNone(target.poll())

    def test_probes_that_cost_too_much_go_by_themselves(self):
        target = self.start_at_gate(program("starved_allocator"), "busy")
        os.setpriority(os.PRIO_PROCESS, target.pid, -10)
        self.attach(target)
        # On a busy machine, the other reason may come first.
        self.assert_probes_go(target, "it allocates too fast|it is short of CPU")

    def test_so_do_those_on_a_process_that_is_short_of_cpu(self):
        target = self.start_at_gate(program("starved_allocator"), "busy")
        self.attach(target)
        spinner = self.start("sh", "-c", "while :; do :; done")
        for process in (target, spinner):
            os.sched_setaffinity(process.pid, [max(os.sched_getaffinity(0))])
        os.setpriority(os.PRIO_PROCESS, target.pid, os.getpriority(os.PRIO_PROCESS, 0) + 10)
        self.assert_probes_go(target, "it is short of CPU")

    def test_a_suspended_waketop_leaves_no_probes_and_says_so(self):
        target = self.start_at_gate(program("leaky"), 100)
        waketop = self.attach(target)
        target.stdin.close()
        self.assertTrue(is_probed(target))
        waketop.send_signal(signal.SIGSTOP)
        wait_until(lambda: not is_probed(target) and not guards_of(waketop), "the probes to go")
        waketop.send_signal(signal.SIGCONT)
        process = self.last_heap(target)
        self.assertIn("waketop was suspended", process["tracing"]["remarks"])

    def test_the_program_survives_the_death_of_waketop_or_its_guard(self):
        first, second = (self.start_at_gate(program("leaker"), "-s", 3, "-c", 1000)
                         for _ in range(2))
        self.attach(first, second)
        [guard] = guards_of(first.waketop)
        self.assertEqual(os.readlink(f"/proc/{guard}/fd/1"), os.devnull)
        first.waketop.kill()
        os.kill(*guards_of(second.waketop), signal.SIGKILL)
        self.assertIn("guard process was ended", self.last_heap(second)["tracing"]["remarks"])
        for target in (first, second):
            target.stdin.close()
        for target in (first, second):
            self.assertIn(b"leaked_bytes=3145728 ", target.stdout.read())
            self.assertEqual(target.wait(), 0)
        wait_until(lambda: not guards_of(first.waketop), "the guard to end")


class Use(AttachedCase):
    def test_h_leads_from_a_process_to_its_stack(self):
        leaky = self.start(program("leaky"), 100)
        screen = self.terminal(WAKETOP)
        screen.wait_for("Memory growth")
        screen.press("5", "/", *str(leaky.pid), "Enter")
        screen.wait_for(rf">leaky +{leaky.pid} ")
        screen.press("h")
        screen.wait_for(r"(?s)probes cost .*parse_header < handle_request < main")
        screen.press("Enter")
        screen.wait_for(r"parse_header +leaky\.c:\d+")
        screen.press("h")
        screen.wait_for(r"Tracing\s+was\s+stopped")
        screen.press("s")
        [process] = traced(report(screen.wait_for(r"Saved (\S+):")[1]))
        self.assertIn("parse_header", callers(process))
        screen.press("h", "BSpace")  # which leaves the stacks
        screen.wait_for(r"(?s)1 process .* like(?=.*>leaky +\d).* leaky \(earlier\)")
        screen.quit()

    def test_a_missing_process_and_missing_rights_are_told(self):
        gone = self.start("true")
        gone.wait()
        options = ("--collect", "heap", "-d", "500ms", "--pid")
        self.assert_warns(report(*options, gone.pid), "there is no such process")
        self.folder.chmod(0o755)
        shutil.copy(WAKETOP, "waketop")
        sleeper = self.start("sleep", "100")
        result = report(*options, sleeper.pid, command=["./waketop"], user=NOBODY)
        self.assert_warns(result, "attaching needs root")
        self.assertGreater(len(result["heap"]["processes"]), 0)


if __name__ == "__main__":
    support.main()
