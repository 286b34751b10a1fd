"""Names and lines for the Linux kernel's routines, from small files that stand in for its own."""
import os
import re
import struct
from pathlib import Path

import perf_files
import support
from captures import unpacked
from perf_files import KERNEL, PerfFile, u32, words
from support import need_tracing, program, report, run, wait_until
from symbolizers import function, tool

IDLE, _, _, TIMER = perf_files.TRACEPOINTS
LINKED_AT, LISTED_AT, MODULE_AT = 0xffffffff81000000, 0xffffffff92000000, 0xffffffffc0400000
TIMERS = """\
volatile int fired;
void _text(void) { fired = 0; }
static void ring(void)
{ fired += 2; }
void (*volatile bell)(void) = ring;
"""


def link(*inputs, build_id, name="vmlinux"):
    tool("gcc", "-O2", "-g", "-nostdlib", "-static", "-mcmodel=kernel", "-fno-pic",
         "-fno-toplevel-reorder", f"-Wl,-e0,-Ttext={LINKED_AT:#x},--build-id=0x{build_id.hex()}",
         *inputs, "-o", name)


def routines(figures):
    return {(row["function"], row["line"]) for row in figures["wakers"] if row["function"]}


class Recorded(support.Case):
    def setUp(self):
        super().setUp()
        self.home = {"env": {"HOME": self.folder}}
        Path("timers.c").write_text(TIMERS)
        link("timers.c", build_id=perf_files.BUILD_ID)
        self.ring = function("vmlinux", "ring").address - LINKED_AT
        self.file = PerfFile(IDLE, TIMER)
        self.file.map_kernel()

    def fire(self, *addresses):
        for turn, address in enumerate(addresses):
            self.file.sample(IDLE, 0, 1000 * turn, 1, 0)
            self.file.sample(TIMER, 0, 1000 * turn + 500, 0, address, flags=8)
            self.file.sample(IDLE, 0, 1000 * turn + 510, 0xffffffff, 0)
        Path("perf.data").write_bytes(self.file.plain())

    def keep_list(self, text):
        copy = self.folder / ".debug/[kernel.kallsyms]" / perf_files.BUILD_ID.hex() / "kallsyms"
        copy.parent.mkdir(parents=True)
        copy.write_text(f"{LISTED_AT:x} T _text\n{text}")

    def test_a_vmlinux_names_another_machine_s_routines_wherever_its_kernel_lay(self):
        self.fire(KERNEL + self.ring, KERNEL + 0x800000)
        figures = report("perf.data", "--symbols", "vmlinux", **self.home)
        self.assertEqual(routines(figures), {("ring", "timers.c:4")})
        self.assertNotIn("perf archive", str(figures["warnings"]))
        run("record", "perf.data", "--symbols", "vmlinux", "-o", "copy.wtr", **self.home)
        self.assertEqual(routines(report("copy.wtr", **self.home)), routines(figures))
        self.assertNotRegex(str(figures) + run("export", "copy.wtr").stdout, r"ffffff|0x\w\w")

    def test_the_list_gives_the_function_and_the_vmlinux_its_line(self):
        self.fire(KERNEL + self.ring)
        self.keep_list(f"{LISTED_AT + self.ring:x} t _RNvC4bell4ring\n")
        self.assertEqual(routines(report("perf.data", **self.home)),
                         {("bell::ring", None)})
        self.assertEqual(routines(report("perf.data", "--symbols", ".", **self.home)),
                         {("bell::ring", "timers.c:4")})

    def test_a_vmlinux_of_another_build_is_refused(self):
        self.fire(KERNEL + self.ring)
        link("timers.c", build_id=bytes(20 * [7]))
        figures = report("perf.data", "--symbols", "vmlinux", **self.home)
        self.assertEqual(routines(figures), set())
        self.assertIn("vmlinux does not match: it is of another build", str(figures["warnings"]))

    def test_a_vmlinux_whose_symbols_are_damaged_is_told_of(self):
        self.fire(KERNEL + self.ring)
        found = re.search(r"\.strtab +STRTAB +\w+ (\w+) (\w+)", tool("readelf", "-SW", "vmlinux"))
        with open("vmlinux", "r+b") as vmlinux:
            vmlinux.seek(int(found[1], 16))
            vmlinux.write(b"x" * int(found[2], 16))
        figures = report("perf.data", "--symbols", "vmlinux", **self.home)
        self.assertIn("the symbol table of vmlinux is damaged", str(figures["warnings"]))

    def test_a_module_s_debug_file_gives_its_line(self):
        build_id, path = bytes(range(40, 60)), b"/lib/e-net.ko.xz\0"
        Path("first.c").write_text("int first(int n) { return n + 1; }\n")
        tool("gcc", "-O2", "-g", "-r", "-ffunction-sections", f"-Wl,--build-id=0x{build_id.hex()}",
             "first.c", "timers.c", "-o", "e-net.ko.debug")
        self.file.other(1, 0, 0, u32(0xffffffff, 0) + words(MODULE_AT, 0x4000, 0) + path)
        self.file.features[2] += perf_files.record(
            0, u32(0xffffffff) + build_id + bytes(4) + perf_files.padded(path, 64), misc=1)
        self.fire(MODULE_AT + 0x80)
        self.keep_list(f"{MODULE_AT + 0x80:x} t ring\t[e_net]\n")
        self.assertEqual(routines(report("perf.data", "--symbols", "e-net.ko.debug", **self.home)),
                         {("ring", "timers.c:4")})


def running_build_id():
    notes, at = Path("/sys/kernel/notes").read_bytes(), 0
    while at < len(notes):
        name_size, size, kind = struct.unpack_from("<III", notes, at)
        value_at = at + 12 + (name_size + 3 & ~3)
        if (notes[at + 12:value_at], kind) == (b"GNU\0", 3):
            return notes[value_at:value_at + size]
        at = value_at + (size + 3 & ~3)
    return None


class Running(support.Case):
    def setUp(self):
        super().setUp()
        need_tracing()
        rows = [line.split() for line in Path("/proc/kallsyms").read_text().splitlines()]
        self.addresses = {row[2]: int(row[0], 16) for row in rows if len(row) == 3}
        self.build_id = running_build_id()
        if not self.build_id or not self.addresses.get("_stext"):
            self.skipTest("the kernel hides its build id or its addresses")

    def stand_in(self):
        """It has only the timer that ends a sleep, as far from its start as in the real one."""
        distance = self.addresses["hrtimer_wakeup"] - self.addresses["_stext"]
        Path("sleep.c").write_text(f'__asm__(".globl _stext; _stext: .skip {distance}");\n'
                                   "void hrtimer_wakeup(void) {}\n")
        link("sleep.c", "-falign-functions=1", build_id=self.build_id)
        tool("objcopy", "--only-keep-debug", "vmlinux")

    def source_is_known(self, *options):
        """A timer that only ends a thread's sleep is no waker, but a recording has its name."""
        def record():
            Path("live.wtr").unlink(missing_ok=True)
            run("record", "-d", "1s", "-o", "live.wtr", *options, env={"HOME": self.folder})
            stored = unpacked(Path("live.wtr").read_bytes())
            return stored if b"hrtimer_wakeup\nkernel\n" in stored else None

        return b"hrtimer_wakeup\nkernel\nsleep.c" in wait_until(record, "a timer on an idle CPU")

    def test_a_large_vmlinux_is_read_only_if_the_user_names_it(self):
        self.stand_in()
        self.start(program("wakestorm"), "-r", 200, "-s", support.TIMEOUT_S)
        digits = self.build_id.hex()
        cached = self.folder / ".debug/.build-id" / digits[:2] / digits[2:] / "debug"
        cached.parent.mkdir(parents=True)
        Path("vmlinux").rename(cached)
        self.assertTrue(self.source_is_known())
        os.truncate(cached, 17 << 20)
        self.assertFalse(self.source_is_known())
        self.assertTrue(self.source_is_known("--symbols", cached))


if __name__ == "__main__":
    support.main()
