"""Frames and lines from ELF files: beside addr2line's, in every layout, and from bad files."""
import os
import random
import re
import socket
import struct
import subprocess
import sys
from pathlib import Path

import support
from heap_support import NOBODY
from support import ROOT, program, run, wait_until
from symbolizers import (UNKNOWN, Frame, addresses_in, as_input, compare,
                         compiler_s_file, each_byte, function, functions, ours, tool, with_dwarf)

WORKLOADS = ROOT / "tests" / "workloads"
SHOP = """\
#include <stdlib.h>
#define INLINED static inline __attribute__((always_inline))
void *volatile shelf;
__attribute__((cold, noinline)) void complain(int code) { exit(code); }
INLINED void *fetch(int size) { return shelf = malloc(size); }
INLINED void restock(int size) { if (!fetch(size)) complain(size * 3); }
__attribute__((noinline)) int open_shop(int days)
{
    for (int day = 0; day < days; day++)
        restock(day + 7);
    return days;
}
__attribute__((noinline)) static int backroom(int n) { return rand() * n; }
int main(int count, char **words) { return open_shop(count) + backroom(words[0][0]); }
"""
RESTOCKING = [Frame("fetch", "shop.c", 5), Frame("restock", "shop.c", 6),
              Frame("open_shop", "shop.c", 10)]
NESTED = """\
#define INLINED inline __attribute__((always_inline))
volatile int total;
namespace mall { namespace {
struct Till { INLINED void ring(int n) { total = total + n; } };
}
__attribute__((noinline)) static void sell(int n)
{
    struct Clerk { INLINED void serve(int n) { Till().ring(n); } };
    [&]() __attribute__((always_inline)) { Clerk().serve(n); }();
    [&]() __attribute__((noinline)) { total = total * n; }();
} }
int main(int count, char **) { mall::sell(count); }
"""


def sections(path):
    """Each one's address, place in the file and size."""
    rows = re.findall(r"\] (\S+) +\w+ +(\w{8,16}) (\w+) (\w+)", tool("readelf", "-SW", path))
    return {name: [int(number, 16) for number in numbers] for name, *numbers in rows}


class Built(support.Case):
    def build(self, *options, compiler="gcc", name="shop"):
        Path("shop.c").write_text(SHOP)
        tool(compiler, "-O2", "-g", "-Wl,--build-id", *options, "shop.c", "-o", name)
        return Path(name)

    def shop_s_bytes(self, path="shop"):
        return each_byte(function(path, "open_shop"))

    def names(self, path, addresses, *places):
        answers, problem = ours(path, addresses, *places)
        self.assertEqual(problem, "")
        return answers

    def function_names(self, path, addresses):
        return [frames[-1].function for frames in self.names(path, addresses)]

    def assert_as_peers(self, path, dwarf=None, count=2000, inlined=1):
        verdict = compare(path, dwarf or path, addresses_in(dwarf or path, count))
        print(f"\n  {Path(path).name}: {verdict.count} addresses, {verdict.inlined} of them "
              f"inlined; on {verdict.settled_by_llvm}, addr2line differs and llvm-symbolizer sides "
              "with us", end=" ", file=sys.stderr)
        self.assertEqual((verdict.wrong[:3], verdict.problem), ([], ""))
        self.assertGreaterEqual(verdict.inlined, inlined)


class OtherPeople(Built):
    def test_the_c_library(self):
        libc = compiler_s_file("libc.so.6")
        self.assert_as_peers(libc, with_dwarf(libc), count=4000, inlined=400)

    def test_the_c_library_s_functions_go_by_their_public_names(self):
        libc = compiler_s_file("libc.so.6")
        starts = {symbol.name: symbol.address for symbol in functions(with_dwarf(libc))}
        known = ["malloc", "free", "calloc", "realloc", "puts", "fopen", "__libc_start_main"]
        self.assertEqual(self.function_names(libc, [starts[name] + 1 for name in known]), known)
        self.assertNotIn("__GI_", str(self.names(libc, list(starts.values()))))

    def test_the_templates_of_the_cpp_library(self):
        for compiler in ("g++", "clang++"):
            with self.subTest(compiler):
                tool(compiler, "-O2", "-g", "-pthread", WORKLOADS / "inlined_templates.cpp", "-o",
                     compiler)
                self.assert_as_peers(compiler, count=3000, inlined=1000)

    def test_rust_s_library(self):
        tool("rustc", "-O", "-g", WORKLOADS / "rust_names.rs", "-o", "rust")
        self.assert_as_peers("rust", count=3000, inlined=1000)

    def test_our_own_code(self):
        tool("gcc", "-O2", "-g", "-flto", "-shared", "-fPIC", f"-I{ROOT}", "-o", "own.so",
             *sorted((ROOT / "decode" / "support").glob("*.c")))
        self.assert_as_peers("own.so", count=3000, inlined=300)


class Layouts(Built):
    def assert_restocks(self, path="shop", symbols="shop"):
        self.assertIn(RESTOCKING, self.names(path, self.shop_s_bytes(symbols)))

    def test_each_version_of_dwarf_from_each_compiler(self):
        for compiler in ("gcc", "clang"):
            for version in (2, 3, 4, 5):
                with self.subTest(compiler=compiler, version=version):
                    self.build(f"-gdwarf-{version}", compiler=compiler)
                    self.assert_restocks()

    def test_each_way_to_link(self):
        for options in ("-no-pie", "-static", "-flto", "-fuse-ld=gold", "-fuse-ld=lld",
                        "-shared -fPIC -Wl,-Ttext-segment=0x3000000", "-gdwarf64"):
            with self.subTest(options):
                self.build(*options.split())
                name = next(s.name for s in functions("shop") if s.name.startswith("open_shop"))
                self.assertIn(RESTOCKING, self.names("shop", each_byte(function("shop", name))))

    def test_only_the_list_of_ranges_places_a_unit_of_strict_dwarf_2(self):
        self.build("-gdwarf-2", "-gstrict-dwarf", "-ffunction-sections")
        answers = self.names("shop", self.shop_s_bytes())
        self.assertIn(("shop.c", 5), [frames[0][1:] for frames in answers])

    def test_clang_s_unit_among_gcc_s(self):
        Path("other.c").write_text("int other(int n) { return n * 3; }\n")
        tool("gcc", "-O2", "-g", "-c", "other.c")
        self.build("other.o", compiler="clang")
        self.assertIn(".debug_aranges", sections("shop"))
        self.assert_restocks()
        self.assertEqual(self.names("shop", [function("shop", "other").address]),
                         [[Frame("other", "other.c", 1)]])

    def test_a_cold_part_is_its_function_s(self):
        self.build()
        answers = self.names("shop", each_byte(function("shop", "open_shop.cold")))
        self.assertEqual(answers[-1], RESTOCKING[1:])

    def test_a_function_without_a_linkage_name_has_its_scopes(self):
        Path("mall.cpp").write_text(NESTED)
        for options in ("-O2", "-O2 -flto", "-O2 -gsplit-dwarf"):
            with self.subTest(options):
                tool("g++", "-g", *options.split(), "mall.cpp", "-o", "mall")
                stacks = [[frame[::2] for frame in frames]
                          for frames in self.names("mall", addresses_in("mall", 2000))]
                self.assertIn([("mall::(anonymous namespace)::Till::ring", 4),
                               ("mall::sell::Clerk::serve", 8),
                               ("mall::sell::{lambda}::operator()", 9), ("mall::sell(int)", 9)],
                              stacks)
                self.assertIn([("mall::sell(int)::{lambda()#2}::operator()() const", 10)], stacks)

    def test_discarded_code_lends_no_name_or_line(self):
        Path("unused.h").write_text("volatile int sink;\nvoid unused(void) {\n" +
                                    "sink = 1;\n" * 1000 + "}\n")
        for compiler, linker in (("gcc", "bfd"), ("gcc", "gold"), ("clang", "lld")):
            with self.subTest(compiler=compiler, linker=linker):
                self.build("-include", "unused.h", "-ffunction-sections", "-Wl,--gc-sections",
                           f"-fuse-ld={linker}", compiler=compiler)
                self.assertLess(function("shop", "open_shop").address, 10_000)
                self.assertNotIn("unused", str(self.names("shop", range(12_000))))
                self.assert_restocks()

    def test_a_32_bit_library(self):
        Path("stdlib.h").write_text("void *malloc(unsigned); void exit(int); int rand(void);\n")
        self.build("-m32", "-I.", "-nostdlib", "-shared", "-fPIC")
        self.assert_restocks()

    def test_compressed_sections(self):
        self.build()
        for kind in ("zlib", "zlib-gnu", "zstd"):
            with self.subTest(kind):
                tool("objcopy", f"--compress-debug-sections={kind}", "shop", "packed")
                self.assertLess(Path("packed").stat().st_size, Path("shop").stat().st_size)
                self.assert_restocks("packed")

    def test_a_debug_file_with_or_without_its_image(self):
        for options in ("-pie", "-no-pie"):
            with self.subTest(options):
                self.build(options)
                tool("objcopy", "--only-keep-debug", "shop", "shop.debug")
                tool("objcopy", "--strip-all", "--add-gnu-debuglink=shop.debug", "shop", "bare")
                self.assert_restocks("bare")
                self.assert_restocks("shop.debug")

    def test_an_image_that_was_moved_after_its_debug_file_was_made(self):
        same = "-shared", "-fPIC", "-Wl,--build-id=0x0123456789abcdef"
        self.build(*same)
        tool("objcopy", "--only-keep-debug", "shop", "shop.debug")
        self.build(*same, "-Wl,-Ttext-segment=0x3000000")
        tool("objcopy", "--strip-all", "--add-gnu-debuglink=shop.debug", "shop", "bare")
        self.assert_restocks("bare")

    def test_split_dwarf(self):
        for compiler, version in (("gcc", 4), ("gcc", 5), ("clang", 4), ("clang", 5)):
            with self.subTest(compiler=compiler, version=version):
                self.build("-c", "-gsplit-dwarf", f"-gdwarf-{version}", compiler=compiler,
                           name="shop.o")
                tool(compiler, "shop.o", "-o", "shop")
                self.assert_restocks()
        for replace in (lambda path: None, os.mkfifo):
            Path("shop.dwo").unlink(missing_ok=True)
            replace("shop.dwo")
            answers, problem = ours("shop", self.shop_s_bytes())
            self.assertIn([Frame("open_shop", "shop.c", 5)], answers)
            self.assertIn("shop has part of its DWARF in shop.dwo, which is missing", problem)

    def test_a_package_of_split_dwarf_is_read_or_told_of(self):
        self.build("-c", "-gsplit-dwarf", "-gdwarf-4", name="shop.o")
        tool("gcc", "shop.o", "-o", "shop")
        tool("dwp", "shop.dwo", "-o", "shop.dwp")
        Path("shop.dwo").unlink()
        answers, problem = ours("shop", self.shop_s_bytes())
        if RESTOCKING not in answers:  # libdw reads one from version 0.191
            self.assertIn([Frame("open_shop", "shop.c", 5)], answers)
            self.assertIn("shop has part of its DWARF in shop.dwp, which cannot be read", problem)

    def test_a_supplementary_file_is_told_of_and_lends_no_wrong_name(self):
        self.share_dwarf("shared.debug", "-5")
        answers, problem = ours("shop", self.shop_s_bytes())
        self.assertEqual({frame.function for frame in sum(answers, [])}, {"open_shop"})
        self.assertIn([Frame("open_shop", "shop.c", 5)], answers)
        self.assertIn("in a supplementary file (.debug_sup), which cannot be read", problem)

    def share_dwarf(self, link, *options):
        self.build()
        self.build("-O1", name="twin")
        tool("dwz", *options, "-m", "shared.debug", "-M", link, "shop", "twin")

    def test_what_dwz_moved_is_found_by_its_path(self):
        self.share_dwarf("shared.debug")
        self.assert_restocks()
        Path("shared.debug").unlink()
        answers, problem = ours("shop", self.shop_s_bytes())
        self.assertEqual({frames[-1].function for frames in answers}, {"open_shop"})
        self.assertIn("shop has part of its DWARF in shared.debug, which is missing", problem)

    def assert_read_with_its_link_s_rights(self, name):
        if os.geteuid() != 0:
            self.skipTest("acting for another user needs root")
        self.folder.chmod(0o755)
        kept = Path(name).rename("kept")
        Path(name).symlink_to(kept)
        os.lchown(name, NOBODY, NOBODY)
        kept.chmod(0o644)
        self.assert_restocks()
        kept.chmod(0o600)
        answers, problem = ours("shop", self.shop_s_bytes())
        self.assertNotIn(RESTOCKING, answers)
        self.assertIn(f"in {name}, which the user who points to it cannot reach", problem)

    def test_root_follows_no_link_to_a_dwo_file_that_its_owner_may_not_read(self):
        self.build("-c", "-gsplit-dwarf", name="shop.o")
        tool("gcc", "shop.o", "-o", "shop")
        self.assert_read_with_its_link_s_rights("shop.dwo")

    def test_root_follows_no_link_to_a_dwz_file_that_its_owner_may_not_read(self):
        self.share_dwarf("shared.debug")
        self.assert_read_with_its_link_s_rights("shared.debug")

    def test_what_dwz_moved_is_found_by_its_build_id(self):
        self.share_dwarf("/nowhere/shared.debug")
        Path("kept").mkdir()
        Path("shared.debug").rename("kept/renamed")
        self.assertIn(RESTOCKING, self.names("shop", self.shop_s_bytes(), "kept"))

    def test_no_server_is_asked_for_what_is_missing(self):
        self.share_dwarf("/nowhere/shared.debug")
        Path("shared.debug").unlink()
        tool("strip", "twin")
        with socket.create_server(("127.0.0.1", 0)) as server:
            variables = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}",
                         "DEBUGINFOD_TIMEOUT": 1, "DEBUGINFOD_CACHE_PATH": self.folder / "cache"}
            self.assertIn("open_shop", str(ours("shop", self.shop_s_bytes(), env=variables)))
            ours("twin", self.shop_s_bytes(), env=variables)
            server.setblocking(False)
            self.assertRaises(BlockingIOError, server.accept)


class Stripped(Built):
    def assert_only_exports(self, path):
        self.assertEqual(set(self.function_names(path, self.shop_s_bytes())), {"open_shop"})
        hidden = next(symbol for symbol in functions("shop") if symbol.name.startswith("backroom"))
        self.assertEqual(self.names(path, each_byte(hidden)), [[UNKNOWN]] * hidden.size)

    def test_dynamic_symbols_with_and_without_section_headers(self):
        for style in ("gnu", "sysv"):
            with self.subTest(style):
                self.build("-shared", "-fPIC", "-fno-toplevel-reorder", f"-Wl,--hash-style={style}")
                tool("strip", "shop", "-o", "bare")
                self.assert_only_exports("bare")
                data = bytearray(Path("bare").read_bytes())
                struct.pack_into("<Q", data, 40, 0)
                struct.pack_into("<HH", data, 60, 0, 0)
                Path("bare").write_bytes(data)
                self.assert_only_exports("bare")
                exports = [function("shop", name) for name in ("complain", "open_shop", "main")]
                self.assertEqual(self.function_names("bare", [one.address for one in exports]),
                                 [one.name for one in exports])

    def test_a_function_without_a_size_ends_with_its_code(self):
        Path("two.s").write_text(".globl first\n.type first,@function\nfirst: nop; ret\n"
                                 ".Lsecond: nop; ret\n.section .note.GNU-stack\n")
        tool("gcc", "-shared", "-nostdlib", "two.s", "-o", "two.so")
        start = sections("two.so")[".text"][0]
        self.assertEqual(self.function_names("two.so", range(start, start + 4)),
                         ["first", "first", "??", "??"])

    def test_the_stubs_of_the_plt(self):
        for options in ("-fcf-protection=none", "-fcf-protection -Wl,-z,ibtplt"):
            with self.subTest(options):
                self.build(*options.split())
                stubs = re.findall(r"(?m)^(\w+) <(\w+@plt)>:", tool("objdump", "-d", "shop"))
                self.assertGreaterEqual(len(stubs), 3)
                self.assertEqual(self.function_names("shop", [int(at, 16) + 5 for at, _ in stubs]),
                                 [name for _, name in stubs])

    def test_mini_debug_info(self):
        self.build()
        tool("objcopy", "--only-keep-debug", "shop", "mini")
        tool("objcopy", "--strip-all", "--keep-symbol=open_shop", "mini")
        tool("xz", "mini")
        embed = "objcopy", "--strip-all", "--add-section=.gnu_debugdata=mini.xz", "shop", "bare"
        tool(*embed)
        self.assertEqual(set(self.function_names("bare", self.shop_s_bytes())), {"open_shop"})
        os.truncate("mini.xz", 100)
        tool(*embed)
        self.assertIn(".gnu_debugdata of bare is damaged", ours("bare", self.shop_s_bytes())[1])


class Bad(Built):
    def spoil(self, section, offset, replacement):
        data = bytearray(Path("shop").read_bytes())
        start = sections("shop")[section][1] + offset
        data[start:start + len(replacement)] = replacement
        Path("bad").write_bytes(data)

    def test_damage_is_told_and_the_symbols_remain(self):
        self.build()
        for section, offset in ((".debug_info", 4), (".debug_info", 12), (".debug_line", 4),
                                (".debug_abbrev", 0)):
            with self.subTest(section=section, offset=offset):
                self.spoil(section, offset, b"\x7f" * 4)
                answers, problem = ours("bad", self.shop_s_bytes())
                self.assertEqual({frames[-1].function for frames in answers}, {"open_shop"})
                self.assertIn("the DWARF in bad is damaged", problem)

    def test_a_string_without_its_end_stops_at_its_section_s(self):
        self.build(compiler="clang")
        tool("objcopy", "--dump-section=.debug_str=texts", "shop", "bad")
        texts = Path("texts").read_bytes()
        Path("texts").write_bytes(texts[:texts.index(b"restock") + 4])
        tool("objcopy", "--update-section=.debug_str=texts", "bad")
        self.assertIn(Frame("rest", "shop.c", 6), sum(ours("bad", self.shop_s_bytes())[0], []))

    def test_a_compressed_section_that_lies_about_its_size(self):
        self.build("-gz")
        for size, words in ((1 << 40, "over the limit of 4 GiB"), (5, ".debug_info of bad is")):
            self.spoil(".debug_info", 8, struct.pack("<Q", size))
            self.assertIn(words, ours("bad", self.shop_s_bytes())[1])

    def test_a_cut_file_keeps_its_dynamic_symbols(self):
        self.build("-rdynamic")
        Path("bad").write_bytes(Path("shop").read_bytes()[:sections("shop")[".debug_info"][1]])
        answers, problem = ours("bad", self.shop_s_bytes())
        self.assertEqual(answers[0], [Frame("open_shop", "??", 0)])
        self.assertIn("bad is cut short", problem)

    def test_a_file_whose_end_was_never_written(self):
        self.build("-rdynamic")
        whole = Path("shop").read_bytes()
        Path("bad").write_bytes(whole[:sections("shop")[".debug_info"][1]].ljust(len(whole), b"\0"))
        answers, problem = ours("bad", self.shop_s_bytes())
        self.assertEqual(answers[0], [Frame("open_shop", "??", 0)])
        self.assertIn("the section headers of bad are damaged", problem)

    def test_random_damage_ends_well(self):
        Path("mall.cpp").write_text(NESTED)
        tool("g++", "-O2", "-g", "mall.cpp", "-o", "mall")
        whole, addresses = Path("mall").read_bytes(), addresses_in("mall", 2000)
        start, chance, told = sections("mall")[".debug_info"][1], random.Random(1), 0
        for _ in range(60):
            data = bytearray(whole)
            for _ in range(12):
                data[chance.randrange(start, len(data))] = chance.choice((0, 1, 0x7f, 0xff))
            Path("bad").write_bytes(data)
            result = run("bad", command=(program("symbolize"),), input=as_input(addresses),
                         binary=True)
            self.assertGreaterEqual(result.stdout.count(b"\n\n"), len(addresses))
            told += "damaged" in result.stderr
        self.assertGreater(told, 0)

    def test_an_open_file_is_neither_mapped_nor_held(self):
        self.build()
        addresses = self.shop_s_bytes()
        with open("names", "wb") as names:
            process = self.start(program("symbolize"), "shop", stdin=subprocess.PIPE, stdout=names)
        process.stdin.write(as_input([0] * 2000))  # enough to fill its buffer of output
        process.stdin.flush()
        wait_until(lambda: Path("names").stat().st_size, "the first names")
        held = [os.readlink(path) for path in Path(f"/proc/{process.pid}/fd").iterdir()]
        self.assertNotIn(str(self.folder / "shop"), held)
        os.truncate("shop", 0)
        process.communicate(as_input(addresses))
        self.assertEqual(process.returncode, 0)
        self.assertRegex(Path("names").read_text(), r"fetch\n.*shop\.c:5\nrestock\n")


if __name__ == "__main__":
    support.main()
