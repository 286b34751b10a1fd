"""A heap's stacks get the right names on Linux, whatever becomes of the code's files."""
import os
import re
import shutil
import struct
import subprocess
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import support
from heap_support import EXACT, MIB, NOBODY, AttachedCase, HeapCase, held, traced
from support import program, report, run

WORKLOADS = support.ROOT / "tests" / "workloads"
PLUGIN_BYTES = 4_000_000  # what the plug-ins of swapped_plugins.c leak
OFTEN = ("--interval", "100ms")
ONLY_AT_THE_END = ("--interval", "1m")
NODE = ("node", "--perf-basic-prof", "--no-opt", "-e")  # optimising inlines the function that leaks
AS_NOBODY = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "command": ["./waketop"]}


def tool(*words):
    if not shutil.which(words[0]):
        raise unittest.SkipTest(f"{words[0]} is missing")
    subprocess.run([str(word) for word in words], check=True)


def need_root(what):
    if os.geteuid() != 0 or subprocess.run(["unshare", "--mount", "true"]).returncode != 0:
        raise unittest.SkipTest(f"{what} needs root")


def launch(*command, more=OFTEN, **options):
    """The heap that holds most, among those of the command and its children."""
    heaps = traced(report(*EXACT, *more, "--", *command, **options))
    return max(heaps, key=lambda heap: heap["outstanding_bytes"])


def at_once(*calls):
    """They mostly sleep."""
    with ThreadPoolExecutor(len(calls)) as pool:
        return [future.result() for future in [pool.submit(call) for call in calls]]


def largest(process):
    return max(process["stacks"], key=lambda stack: stack["outstanding_bytes"])


def stacks_from(process, function):
    return [stack["frames"] for stack in process["stacks"] if stack["frames"][:1] == [function]]


def in_own_mounts(script):
    return "unshare", "--mount", "sh", "-c", script


class Answers:
    """The right answers of the workloads, however they are traced."""

    def assert_token_leak(self, process):
        leak = largest(process)
        self.assertEqual((leak["frames"][:2], leak["lines"][0], leak["outstanding_bytes"]),
                         (["keep_token", "main"], "clang_lines.c:17", 8_000_000))

    def assert_inlined_leak(self, process):
        leak = largest(process)
        self.assertEqual(leak["frames"][:4], ["copy_cookie", "read_headers", "serve", "main"])
        self.assertEqual(leak["lines"][0], "inlined_leak.c:18")

    def assert_plugins_apart(self, process):
        self.assertEqual((held(process, "sloppy_work"), held(process, "tidy_work")), (4_000_000, 0))
        for name in ("tidy_work", "sloppy_work"):
            self.assertEqual({tuple(frames[:3]) for frames in stacks_from(process, name)},
                             {(name, "run", "main")})

    def assert_unpacked_leak(self, process):
        leak = largest(process)
        self.assertEqual((leak["frames"][:2], leak["outstanding_blocks"]),
                         (["decode_block", "main"], 400))

    def assert_plugin_leak(self, process, frames=("keep_culpable", "run", "main")):
        leak = largest(process)
        self.assertEqual(leak["outstanding_bytes"], PLUGIN_BYTES)
        self.assertRegex(" < ".join(leak["frames"]), "^" + " < ".join(frames) + " < ")

    def assert_generated_code(self, process):
        [frames] = stacks_from(process, "keep_framed")
        self.assertEqual(frames[1:4], ["inner method", "outer method", "main"])
        [frames] = stacks_from(process, "keep_beneath_trampoline")
        self.assertEqual(frames[1:3], ["trampoline", "main"])
        self.assertEqual(stacks_from(process, "keep_beneath_liar"), [["keep_beneath_liar", "liar"]])
        [frames] = stacks_from(process, "keep_in_handler")
        self.assertRegex(frames[2], "^(__vdso_)?time$")

    def assert_plugin_has_left(self, process, successor="successor"):
        [frames] = stacks_from(process, "keep_where_plugin_lay")
        self.assertRegex(" < ".join(frames[1:4]), f"^{successor} < take_place_of < main$")

    def assert_script_leak(self, process):
        stacks = [stack["frames"] for stack in process["stacks"]
                  if "leakBuffers" in stack["frames"] and stack["outstanding_bytes"] > 0]
        self.assertTrue(stacks, process["stacks"][:2])
        return stacks

    def copy(self, *names):
        for name in names:
            shutil.copy(program(name), ".")

    def remove_map_of(self, pid):
        self.addCleanup(Path(f"/tmp/perf-{pid}.map").unlink, missing_ok=True)


class Compilers(Answers, HeapCase):
    def test_inlined_functions_are_frames_and_clang_gets_lines(self):
        tool("clang", "-O1", "-g", WORKLOADS / "clang_lines.c", "-o", "clang_lines")
        inlined, clang = at_once(lambda: launch(program("inlined_leak")),
                                 lambda: launch("./clang_lines"))
        self.assert_inlined_leak(inlined)
        self.assert_token_leak(clang)

    def test_a_cpp_leak_is_blamed_on_the_program_s_own_code(self):
        run("record", "-o", "run.wtr", "-d", "4s", *EXACT, "--", program("inlined_templates"))
        stacks = traced(report("run.wtr"))[0]["stacks"]
        for stack, function, call in zip(stacks, ("open_session", "remember"),
                                         ("session->buffer.resize(4096);", "cache.emplace(")):
            at = next(at for at, name in enumerate(stack["frames"]) if name.startswith(function))
            source = (WORKLOADS / "inlined_templates.cpp").read_text().splitlines()
            file, line = stack["lines"][at].split(":")
            self.assertEqual(file, "inlined_templates.cpp")
            self.assertIn(call, source[int(line) - 1])
        self.assertRegex(run("report", "run.wtr").stdout,
                         r"(?s)  open_session\b[^\n]*\n.*  remember\b")

    def test_both_of_rust_s_schemes_are_readable(self):
        schemes = {"usual": (), "v0": ("-C", "symbol-mangling-version=v0")}
        for name, options in schemes.items():
            tool("rustc", "-g", "-C", "opt-level=1", *options, WORKLOADS / "rust_names.rs", "-o",
                 name)
        for process in at_once(*(lambda name=name: launch(f"./{name}") for name in schemes)):
            leak = largest(process)
            self.assertEqual((leak["outstanding_blocks"], leak["outstanding_bytes"]),
                             (400, 8_000_000))
            self.assertIn("rust_names::Journal::append",
                          [re.sub("[<>]", "", name) for name in leak["frames"]])
            for name in leak["frames"]:
                self.assertNotRegex(name, r"^_R|^_ZN|\$LT\$|::h[0-9a-f]{16}|\[[0-9a-f]{16}\]")

    def test_a_stripped_program_s_recording_gets_its_names_later(self):
        Path("symbols").mkdir()
        tool("objcopy", "--only-keep-debug", program("inlined_leak"), "symbols/leak.debug")
        tool("strip", program("inlined_leak"), "-o", "stripped")
        run("record", "-o", "run.wtr", "-d", "1500ms", *EXACT, "--", "./stripped")
        os.remove("stripped")
        self.assertRegex(largest(traced(report("run.wtr"))[0])["frames"][0], r"^stripped\+0x")
        self.assert_inlined_leak(traced(report("run.wtr", "--symbols", "symbols"))[0])
        self.assertNotIn(self.folder.name, run("report", "run.wtr", "--format", "json").stdout)

    def test_a_debug_file_beside_the_program_is_found(self):
        tool("objcopy", "--only-keep-debug", program("inlined_leak"), "leak.debug")
        tool("objcopy", "--strip-all", "--add-gnu-debuglink=leak.debug", program("inlined_leak"),
             "stripped")
        self.assert_inlined_leak(launch("./stripped", more=("-d", "1500ms")))


class Launched(Answers, HeapCase):
    def test_a_plug_in_in_another_s_place_and_one_that_is_deleted(self):
        need_root("opening a deleted file")
        self.copy("tidy.so", "sloppy.so", "codec.so")
        swapped, unpacked = at_once(lambda: launch(program("plugin_address_reuse")),
                                    lambda: launch(program("unpacked_library")))
        self.assert_plugins_apart(swapped)
        self.assert_unpacked_leak(unpacked)
        self.assertRegex(largest(unpacked)["lines"][0], r"^unpacked_library\.c:")

    def test_a_program_on_a_private_mount_is_named_and_the_mount_can_go(self):
        need_root("a mount namespace")

        def script(folder):
            Path(folder).mkdir()
            return (f"mount -t tmpfs none {folder} && cp {program('clang_lines')} {folder} && "
                    f"{folder}/clang_lines && umount {folder} && touch {folder}/unmounted")

        for process in at_once(lambda: launch(*in_own_mounts(script("apart"))),
                               lambda: launch("sh", "-c", script("shared"),
                                              command=["unshare", "--mount", support.WAKETOP])):
            self.assert_token_leak(process)
        self.assertEqual(len(list(Path().glob("*/unmounted"))), 2)

    def test_a_brief_program_is_named_after_its_file_has_gone(self):
        need_root("a mount namespace")
        Path("app").mkdir()
        leak = f"cp {program('leaker')} app/brief && app/brief -f -s 1"
        for command in (("sh", "-c", f"{leak} && rm app/brief"),
                        in_own_mounts(f"mount -t tmpfs none app && {leak} && umount app")):
            process = launch(*command, more=ONLY_AT_THE_END)
            self.assertEqual(largest(process)["frames"][0], "leak_site")
            self.assertRegex(largest(process)["lines"][0], r"^leaker\.c:")

    def test_only_the_first_programs_copy_their_files(self):
        if not Path("/proc/self/io").exists():
            self.skipTest("the kernel does not count what a process writes")
        Path("cat").write_bytes(Path(shutil.which("cat")).read_bytes() + b"x" * MIB)
        Path("cat").chmod(0o755)
        launch("sh", "-c", "for i in $(seq 40); do ./cat /proc/self/io; done >counts")
        written = re.findall(r"wchar: (\d+)", Path("counts").read_text())
        self.assertEqual([int(size) > MIB for size in written], [True] * 32 + [False] * 8)

    def test_a_program_whose_data_was_moved_to_its_file_s_end_runs(self):
        image = bytearray(Path(program("leaker")).read_bytes())
        table, count = struct.unpack_from("<Q16xH", image, 32)
        for at in range(table, table + 56 * count, 56):
            kind, flags, offset, size = struct.unpack_from("<IIQ16xQ", image, at)
            if (kind, flags) == (1, 6):  # it is loaded, to be read and written
                struct.pack_into("<Q", image, at + 8, MIB + offset)
                image = image.ljust(MIB + offset, b"\0") + image[offset:offset + size]
        Path("moved").write_bytes(image)
        Path("moved").chmod(0o755)
        self.assertEqual(largest(launch("./moved", "-f", "-s", 1))["frames"][0], "leak_site")

    def test_a_brief_program_s_lost_library_keeps_its_dynamic_symbols(self):
        for how, name in (("delete", r"libculpable\.so"), ("memory", r"\[unnamed file\]")):
            self.copy("libculpable.so")
            process = launch(program("elusive_library"), how, "./libculpable.so", 0,
                             more=ONLY_AT_THE_END)
            self.assert_plugin_leak(process, (name + r"\+0x\w+", "run", "main"))

    def test_a_file_that_was_replaced_is_not_believed(self):
        for build_id in ("sha1", "none"):
            for name in ("culpable", "innocent"):
                tool("gcc", "-O1", "-g", "-shared", "-fPIC", f"-Wl,--build-id={build_id}",
                     f"-DKEEPER=keep_{name}", WORKLOADS / "swapped_plugins.c", "-o", f"{name}.so")
            process = launch("sh", "-c", f"{program('elusive_library')} keep ./culpable.so 0 && "
                             "sleep 0.1 && mv innocent.so culpable.so", more=ONLY_AT_THE_END)
            self.assert_plugin_leak(process, (r"culpable\.so\+0x\w+", "run", "main"))

    def test_twins_with_one_build_id_have_their_own_names(self):
        for name in ("innocent", "culpable"):
            tool("gcc", "-O1", "-shared", "-fPIC", "-Wl,--build-id=0x0123456789abcdef",
                 f"-DKEEPER=keep_{name}", WORKLOADS / "swapped_plugins.c", "-o", f"{name}.so")
        self.assert_plugin_leak(launch(program("swapped_plugins"), "./innocent.so",
                                       "./culpable.so"))

    def test_memory_files_and_deleted_ones_resolve_with_root_and_without(self):
        need_root("acting as another user")
        os.chown(".", NOBODY, NOBODY)
        self.copy("elusive_library", "libculpable.so", "../waketop", "../libwaketop-heap.so")
        many = "".join(f"int other_{number}(void) {{ return {number}; }}\n"
                       for number in range(1100))
        Path("many.c").write_text(many)  # more than the preloaded library logs
        tool("gcc", "-shared", "-fPIC", "-DKEEPER=keep_culpable", "many.c",
             WORKLOADS / "swapped_plugins.c", "-o", "large.so")

        def leak(how, library, **options):
            return lambda: launch("./elusive_library", how, library, 3, **options)

        as_root, still_open, closed, deleted = at_once(
            leak("memory", "./libculpable.so"), leak("open", "./libculpable.so", **AS_NOBODY),
            leak("memory", "./libculpable.so", **AS_NOBODY),
            leak("delete", "./large.so", **AS_NOBODY))
        self.assert_plugin_leak(as_root)
        self.assert_plugin_leak(still_open)
        self.assert_plugin_leak(closed, (r"memfd:unpacked\+0x\w+", "run", "main"))
        self.assert_plugin_leak(deleted, (r"large\.so\+0x\w+", "run", "main"))

    def test_root_reads_no_file_that_the_command_may_not(self):
        need_root("acting as sudo does")
        os.chown(".", NOBODY, NOBODY)
        self.copy("elusive_library", "../waketop", "../libwaketop-heap.so")
        shutil.copy(program("libculpable.so"), "secret.so")
        for mode, first in ((0o644, "keep_culpable"), (0o640, r"mine\.so\+0x\w+")):
            Path("secret.so").chmod(mode)
            Path("mine.so").unlink(missing_ok=True)
            shutil.copy(program("libculpable.so"), "mine.so")
            process = launch("./elusive_library", "link", "./mine.so", 0, self.folder / "secret.so",
                             more=ONLY_AT_THE_END, command=["./waketop"],
                             env={"SUDO_UID": NOBODY, "SUDO_GID": NOBODY})
            self.assert_plugin_leak(process, (first, "run", "main"))

    def test_generated_code_is_named_whenever_its_map_is_written(self):
        for when, seconds, successor in (("early", 0, "0x[0-9a-f]{1,12}"),
                                         ("late", 1, "successor")):
            run("record", "-o", f"{when}.wtr", *EXACT, *OFTEN, "--", program("generated_code"),
                when, seconds, program("libculpable.so"))
            [process] = traced(report(f"{when}.wtr"))
            self.remove_map_of(process["pid"])
            self.assert_generated_code(process)
            self.assert_plugin_has_left(process, successor)
            self.assertNotIn("someone", run("report", f"{when}.wtr", "--format", "json").stdout)

    def test_a_stray_page_of_the_c_library_s_code_is_no_second_heap(self):
        result = report(*EXACT, *OFTEN, "--", program("generated_code"), "early", 2)
        [process] = traced(result)
        self.remove_map_of(process["pid"])
        self.assertNotIn("dlmopen", " ".join(result["warnings"]))

    def test_a_container_s_perf_map_is_in_its_own_tmp_under_its_own_pid(self):
        need_root("a container")
        if support.BUILD.is_relative_to("/tmp"):
            self.skipTest("the container's /tmp would hide the build")
        script = f"mount -t tmpfs none /tmp && exec {program('generated_code')} late 3"
        self.assert_generated_code(launch("unshare", "--pid", "--fork", *in_own_mounts(script)))

    def test_javascript_is_named_and_the_runtime_s_frames_follow(self):
        tool("node", "-e", "")
        process = launch(*NODE, f"require('{WORKLOADS}/jit_leak.js');"
                         "setTimeout(process.exit, 1500)")
        self.remove_map_of(process["pid"])
        for frames in self.assert_script_leak(process):
            self.assertRegex(" ".join(frames), r"leakBuffers .*v8::.* uv_run ")
            self.assertNotIn(str(WORKLOADS), " ".join(frames))
        leak = next(stack for stack in process["stacks"] if "leakBuffers" in stack["frames"])
        self.assertEqual(leak["lines"][leak["frames"].index("leakBuffers")], "jit_leak.js:7")
        self.assertRegex(leak["summary"], "^leakBuffers")


class Attached(Answers, AttachedCase):
    def test_inlined_frames_swapped_plug_ins_and_a_deleted_one(self):
        self.copy("tidy.so", "sloppy.so", "codec.so")
        names = "inlined_leak", "plugin_address_reuse", "unpacked_library"
        inlined, swapped, unpacked = self.trace_whole(*(self.start_at_gate(program(name))
                                                        for name in names))
        self.assert_inlined_leak(inlined)
        self.assert_plugins_apart(swapped)
        self.assert_unpacked_leak(unpacked)

    def test_plug_ins_that_were_unloaded_before_their_calls_are_read(self):
        turns = [program(f"lib{name}.so") for name in ("culpable", "innocent", "culpable")]
        [process] = self.trace_whole(self.start_at_gate(program("swapped_plugins"), *turns))
        self.assert_plugin_leak(process)
        self.assertEqual([frames[:3] for frames in stacks_from(process, "keep_innocent")],
                         [["keep_innocent", "run", "main"]])

    def test_files_that_an_upgrade_has_replaced_and_a_memory_file(self):
        self.copy("clang_lines")
        shutil.copy("/usr/lib/x86_64-linux-gnu/libc.so.6", ".")
        replaced = self.start_at_gate("./clang_lines", preload="./libc.so.6")
        for name in ("clang_lines", "libc.so.6"):
            shutil.copy(program("inlined_leak"), "new")
            os.rename("new", name)
        in_memory = self.start_at_gate(program("elusive_library"), "memory",
                                       program("libculpable.so"), 2)
        replaced, in_memory = self.trace_whole(replaced, in_memory)
        self.assert_token_leak(replaced)
        self.assertIn("__libc_start_main", " ".join(largest(replaced)["frames"]))
        self.assertNotIn("deleted", " ".join(largest(replaced)["frames"]))
        self.assert_plugin_leak(in_memory)

    def test_a_private_mount_and_a_chroot(self):
        for folder in ("app", "jail/lib64", "jail/lib/x86_64-linux-gnu"):
            Path(folder).mkdir(parents=True)
        for path in ("lib64/ld-linux-x86-64.so.2", "lib/x86_64-linux-gnu/libc.so.6"):
            shutil.copy(f"/{path}", f"jail/{path}")
        for name in ("clang_lines", "libgate.so"):
            shutil.copy(program(name), "jail")
        gated = "LD_PRELOAD=app/libgate.so exec app/clang_lines"
        jailed = ("import os; os.chroot('jail'); "
                  "os.execve('/clang_lines', ['clang_lines'], {'LD_PRELOAD': '/libgate.so'})")
        targets = [self.start(*words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for words in (
            in_own_mounts(f"mount -t tmpfs none app && cp -r jail/* app && {gated}"),
            ("python3", "-c", jailed))]
        for target in targets:
            self.assertEqual(target.stdout.readline(), b"\n")
        for process in self.trace_whole(*targets):
            self.assert_token_leak(process)

    def test_a_want_of_descriptors_is_not_blamed_on_the_program_or_the_kernel(self):
        target = self.start_at_gate(program("clang_lines"))
        for limit in range(18, 36, 2):
            result = run("report", "--collect", "heap", "--pid", target.pid, "-d", "200ms",
                         command=["prlimit", f"--nofile={limit}", support.WAKETOP], status=None)
            self.assertRegex(result.stderr + result.stdout, r"Heap of|Cannot trace .* descriptor")

    def test_generated_code_is_named_and_unwound(self):
        target = self.start_at_gate(program("generated_code"), "late", 3, program("libculpable.so"))
        self.remove_map_of(target.pid)
        [process] = self.trace_whole(target)
        self.assert_generated_code(process)
        self.assert_plugin_has_left(process)

    def test_javascript_is_named_and_the_runtime_s_frames_follow(self):
        tool("node", "-e", "")
        node = self.start(*NODE, f"require('{WORKLOADS}/jit_leak.js'); console.log()",
                          stdout=subprocess.PIPE)
        self.remove_map_of(node.pid)
        node.stdout.readline()
        [process] = traced(report("--collect", "heap", "--pid", node.pid, "-d", "3s"))
        self.assertRegex(" ".join(self.assert_script_leak(process)[0]), r"leakBuffers .*v8::")


if __name__ == "__main__":
    support.main()
