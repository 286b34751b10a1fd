"""Names from a Windows program alone, when it has no PDB."""
import re
from pathlib import Path

import support
import windows_programs

# Each export is followed by a function that is not exported.
LIBRARY = """
#define EXPORT __declspec(dllexport) __declspec(noinline)
#define HIDDEN __declspec(noinline)
volatile int level;
HIDDEN int after_leaf(int n);
HIDDEN int after_wrapper(int n);
HIDDEN __declspec(noreturn) void after_fatal(void);

EXPORT int leaf(int n) { if (n > level) return level * 3; level = n; return n; }
HIDDEN int after_leaf(int n) { return level + n; }
EXPORT int wrapper(int n) { return after_wrapper(n); }
HIDDEN int after_wrapper(int n) { return level - n; }
EXPORT void fatal(void) { level = 1; after_fatal(); }
HIDDEN void after_fatal(void) { for (;;) level++; }
EXPORT int __stdcall counted(int n) { level = 2; return after_leaf(n) + 1; }
HIDDEN int last(void) { return level; }
"""

# `split` has a part that lies right after `neighbour`, and a part of that part.
CHAINED = """
    .text
    .globl split, neighbour
split:      .fill 16, 1, 0x90
neighbour:  .fill 16, 1, 0x90
part:       .fill 16, 1, 0x90
hidden:     .fill 16, 1, 0x90
subpart:    .fill 16, 1, 0x90
indirect:   .fill 16, 1, 0x90
end:
    .section .xdata, "dr"
    .p2align 2
plain:      .byte 1, 0, 0, 0
to_split:   .byte 0x21, 0, 1, 0,  0, 0, 0, 0
of_split:   .rva split, neighbour, plain
to_part:    .byte 0x21, 0, 0, 0
            .rva part, hidden, to_split
    .section .pdata, "dr"
    .rva split, neighbour, plain,  neighbour, part, plain,  part, hidden, to_split
    .rva hidden, subpart, plain,  subpart, indirect, to_part,  indirect, end, of_split + 1
"""


def tool(*words, **options):
    return support.run(command=words, **options).stdout


def names_at(image, addresses):
    text = "".join(f"{address:x}\n" for address in addresses)
    return tool(support.program("symbolize"), image, input=text.encode()).splitlines()[::3]


class Exports(support.Case):
    def names_by_function(self, machine, *options):
        program = windows_programs.build(f"{machine}/lib.dll", LIBRARY, machine,
                                         compile_options=options)
        functions = program.functions
        program.pdb.unlink()
        return {name: names_at(program.image, [program.base + rva for rva in code])
                for name, code in functions.items()}

    def test_an_export_names_its_own_code_and_no_other(self):
        for machine, level in (("x64", "-O2"), ("x86", "-O2"), ("x86", "-Os")):
            found = self.names_by_function(machine, level)
            self.assertEqual(len(found), 8)
            for function, names in found.items():
                with self.subTest(machine=machine, level=level, function=function):
                    is_exported = function in ("leaf", "wrapper", "fatal", "counted")
                    self.assertEqual(set(names), {function if is_exported else "??"})

    def test_a_part_that_lies_apart_has_its_functions_name(self):
        program = windows_programs.build("lib.dll", {"lib.s": CHAINED}, compile_options=("-w",),
                                         link_options=("/export:split", "/export:neighbour"))
        start = program.base + program.publics["split"]
        program.pdb.unlink()
        self.assertEqual(names_at(program.image, range(start + 8, start + 112, 16)),
                         ["split", "neighbour", "split", "??", "split", "split", "??"])


class CoffSymbols(support.Case):
    def test_a_mingw_program_has_all_its_names(self):
        Path("lib.cpp").write_text(f'extern "C" {{ {LIBRARY} }}\n'
                                   "namespace shop { int __stdcall add(int n) { return n; } }")
        for target, emulation in (("x86_64", "i386pep"), ("i686", "i386pe")):
            tool("clang", f"--target={target}-w64-windows-gnu", "-O2", "-fno-exceptions", "-c",
                 "lib.cpp")
            tool("ld.lld", "-m", emulation, "--shared", "--entry=leaf", "-o", "lib.dll", "lib.o")
            starts = re.findall(r"(?m)^(\w+) [Tt] ", tool("llvm-nm", "--numeric-sort", "lib.dll"))
            self.assertEqual(names_at("lib.dll", [int(start, 16) + 1 for start in starts]),
                             ["leaf", "after_leaf", "wrapper", "after_wrapper", "fatal",
                              "after_fatal", "counted", "last", "shop::add(int)"])


if __name__ == "__main__":
    support.main()
