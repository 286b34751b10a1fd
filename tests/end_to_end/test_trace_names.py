"""The names in PT snapshots: from PDBs and debug files, at once or later."""
import re
import shutil
import struct
import subprocess
from pathlib import Path

import dump_files
import perf_files
import support
import symbolizers
import test_stepping
import windows_programs
from perf_files import u32, words
from support import WAKETOP, report, run

BASE = 0x10000000  # not where it was linked
LIBRARY = {"shapes.cpp": r"""
volatile int total;
static void hidden();
namespace shapes {
__declspec(dllexport) void draw(int sides) { hidden(); total += sides; }
}
static __attribute__((noinline)) void hidden() { total++; }
"""}
CALLS = r"( +)[^\n]*shapes::draw[^\n]*\n.*  hidden\b"

# C++, and Rust's legacy and v0 schemes.
PROGRAM = r"""
volatile int total;
#define FUNCTION(name, symbol) static void name(void) __asm__(symbol); \
    static __attribute__((noinline)) void name(void)
FUNCTION(third, "_RNvNtCs1234_5crate5inner6newest") { total++; }
FUNCTION(second, "_ZN5crate5older17h0123456789abcdefE") { third(); total++; }
FUNCTION(first, "_ZN6shapes4drawEi") { second(); total++; }
void _start(void)
{
    enum { CREAT = 85, EXIT = 60 };
    long number = CREAT;
    first();
    __asm__ volatile("syscall" : "+a"(number) : "D"("ended"), "S"(0600) : "rcx", "r11");
    __asm__ volatile("syscall" : : "a"(EXIT), "D"(0));
}
"""
NAMES = r"shapes::draw.*\n.*  crate::older\n.*  crate::inner::newest\n"
SPINNER = r"""
#include <time.h>
#include <unistd.h>
static __attribute__((noinline)) int ask_the_time(void) { return time(0) > 0; }
int main(void)
{
    if (ask_the_time() && write(1, "\n", 1) == 1)
        while (ask_the_time())
            continue;
}
"""


def write_trace(entry, is_64_bit):
    """Tracing starts at `entry`, which calls one function, and ends as it returns."""
    psb, psb_end, tip_pge, taken, tip_pgd = b"\x02\x82" * 8, b"\x02\x23", b"\xd1", b"\x06", b"\x01"
    mode = b"\x99" + (b"\x01" if is_64_bit else b"\x02")
    Path("trace.pt").write_bytes(psb + psb_end + mode + tip_pge + struct.pack("<Q", entry) +
                                 taken + tip_pgd)


def write_etl(program):
    """Process 42 loads the library, and then has trace.pt as its snapshot."""
    trace = Path("trace.pt").read_bytes()
    scenario = (
        "cpus 1\nlength 1s\nprocess 42 app.exe\ncpu all every 100ms until 1s sleep 5ms 0\n"
        f"cpu 0 at 10ms kernel 0x1403 3 u64:{BASE},{program.size} u32:42,0,{program.timestamp},0 "
        "zeros:24 wstr:\\app\\shapes.dll\n"
        "cpu 0 at 50ms kernel 0x1f20 2 ago:1ms u32:42,43 u64:0x2000321 "
        f"u32:{len(trace)},{len(trace)} hex:{trace.hex()}\n")
    run("-", "trace.etl", command=[support.program("synthesize")], input=scenario.encode())


def calls(*arguments, **options):
    return run("trace", "--format", "calls", *arguments, **options).stdout


class WindowsCase(support.Case):
    def build(self, machine="x64"):
        """Also writes its trace, and a minidump that names it but lacks its code."""
        self.program = windows_programs.build("built/shapes.dll", LIBRARY, machine)
        write_trace(BASE + self.program.rva("shapes::draw"), machine == "x64")
        dump_files.write_minidump("app.dmp",
                                  [dump_files.Module(r"C:\app\shapes.dll", BASE, self.program)])


class Windows(WindowsCase):
    def test_an_image_gets_the_private_functions_of_its_pdb(self):
        for machine in ("x64", "x86"):
            with self.subTest(machine):
                self.build(machine)
                self.assertRegex(calls("trace.pt", "--image", f"built/shapes.dll@{BASE:#x}"), CALLS)
                shutil.copy(self.program.image, ".")
                options = ("trace.pt", "--image", f"shapes.dll@{BASE:#x}")
                self.assertIn("shapes::draw", calls(*options))
                self.assertNotIn("hidden", calls(*options))
                self.assertRegex(calls(*options, "--symbols", self.program.pdb), CALLS)

    def test_symbols_supply_the_code_of_a_module_that_a_dump_names(self):
        self.build()
        options = ("trace.pt", "--image", "app.dmp")
        self.assertIsNone(report(*options)["traces"][0]["instructions"])
        self.assertRegex(calls(*options, "--symbols", "built"), CALLS)
        run("record", *options, "-o", "bare.wtr")
        self.assertRegex(calls("bare.wtr", "--symbols", "built"), CALLS)

    def test_an_etl_s_image_is_found_by_its_stamp_and_size(self):
        self.build()
        write_etl(self.program)
        self.assertRegex(calls("trace.etl", "--symbols", "built"), CALLS)

    def test_another_build_is_refused(self):
        self.build()
        other = windows_programs.build("other/shapes.dll",
                                       {"shapes.cpp": LIBRARY["shapes.cpp"].replace("++", "--")})
        for option in ("--symbols", "--image"):
            figures = report("trace.pt", "--image", "app.dmp", option, other.image)
            self.assertIsNone(figures["traces"][0]["instructions"])
            self.assertIn("another build", " ".join(figures["warnings"]))

    def test_a_recording_gets_its_names_later(self):
        self.build()
        shutil.copy(self.program.image, ".")
        run("record", "trace.pt", "--image", f"shapes.dll@{BASE:#x}", "-o", "run.wtr")
        options = ("run.wtr", "--symbols", self.program.pdb)
        self.assertNotIn("hidden", calls("run.wtr"))
        self.assertRegex(calls(*options), CALLS)
        self.assertIn("hidden", run("report", *options).stdout)
        terminal = self.terminal(WAKETOP, *options)
        terminal.wait_for("hidden")
        terminal.quit()


class LinuxCase(test_stepping.Case):
    def setUp(self):
        super().setUp()
        Path("debug").mkdir()
        Path("app.c").write_text(PROGRAM)
        run("-O1", "-g", "-nostdlib", "-static", "-Wl,--build-id", "app.c", "-o", "whole",
            command=["cc"])
        run("--only-keep-debug", "whole", "debug/app.debug", command=["objcopy"])
        run("whole", "-o", "app", command=["strip"])


class Linux(LinuxCase):
    def test_every_scheme_is_readable_live_and_from_an_image(self):
        self.assertRegex(calls("--step", 100, "--", "./whole"), NAMES)
        run("record", "-o", "run.wtr", "--step", 100, "--", "./app")
        self.assertRegex(calls("run.wtr", "--image", "whole"), NAMES)

    def test_a_stripped_program_s_recording_gets_its_names_later(self):
        run("record", "-o", "run.wtr", "--step", 100, "--", "./app")
        Path("app").unlink()
        self.assertNotIn("crate", calls("run.wtr"))
        self.assertRegex(calls("run.wtr", "--symbols", "debug"), NAMES)

    def test_a_long_name_keeps_its_own_end(self):
        symbol = "_ZN6shapes3BoxI300" + 300 * "T" + "E4drawEi"
        Path("long.c").write_text(PROGRAM.replace("_ZN6shapes4drawEi", symbol))
        run("-O1", "-nostdlib", "-static", "long.c", "-o", "long", command=["cc"])
        self.assertIn("shapes::Box<>::draw()\n", calls("--step", 100, "--", "./long"))

    def test_a_replaced_program_and_the_vdso(self):
        Path("spin.c").write_text(SPINNER)
        for build_id in ("sha1", "none"):
            with self.subTest(build_id):
                run("-O1", f"-Wl,--build-id={build_id}", "spin.c", "-o", "spin", command=["cc"])
                spinner = self.start("./spin", stdout=subprocess.PIPE)
                spinner.stdout.readline()
                Path("spin").unlink()
                shutil.copy("whole", "spin")
                listing = calls("--pid", spinner.pid, "--step", 200)
                spinner.kill()
                self.assertRegex(listing, r" ask_the_time\n[\s\S]* (__vdso_)?time\n")

    def test_a_perf_data_mapping_s_own_build_id_outranks_that_of_its_path(self):
        listing = run("whole", command=["nm"]).stdout
        write_trace(int(re.search(r"(\w+) t _RNv", listing)[1], 16), True)
        own, path = bytes.fromhex(symbolizers.build_id("whole")), b"/gone/app\0"
        file = perf_files.PerfFile("power:cpu_idle")
        file.other(3, 0, 0, u32(7, 7) + b"app\0")
        file.other(10, 0, 0, u32(7, 7) + words(0x401000, 0x1000, 0x1000) + u32(len(own)) + own +
                   u32(5, 2) + path, misc=1 << 14)
        file.features[2] = perf_files.record(
            0, u32(0xffffffff) + perf_files.BUILD_ID + bytes(4) + perf_files.padded(path, 64), 2)
        file.trace(10, Path("trace.pt").read_bytes())
        Path("perf.data").write_bytes(file.plain())
        self.assertIn("crate::inner::newest", calls("perf.data", "--symbols", "whole"))
        self.assertIsNone(report("perf.data", "--symbols", "debug")["traces"][0]["instructions"])

    def test_a_refused_file_is_told_of(self):
        Path("debug/app.debug").write_bytes(Path(support.program("router")).read_bytes())
        self.assertIn("app.debug does not match",
                      run("trace", "--symbols", "debug", "--step", 100, "--", "./app").stderr)


if __name__ == "__main__":
    support.main()
