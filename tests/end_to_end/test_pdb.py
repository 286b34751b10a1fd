"""PDBs from clang and lld-link, read beside LLVM's tools."""
import re
import subprocess
from pathlib import Path

import inlining_sources
import test_dump_names
import windows_programs
from support import Case, main, program, report, run

CONVENTIONS = """
int counter = 1;
static int hidden = 2;
int plain(int a) { return a + counter++ + hidden++; }
int __stdcall standard(int a, int b) { return a * b; }
int __fastcall fast(int a) { return a - 7; }
int __vectorcall vector(int a) { return a ^ 9; }
static __attribute__((noinline)) int private(int a) { return a * a + counter; }
int last(int a) { return private(a) + 1; }
"""
TYPES = """
struct Base { int first; virtual int act(); virtual ~Base(); int hidden; };
struct Side { short side; static int shared; void over(int); void over(char); };
struct Shared { int far; };
namespace kernel {
class Thread : public Base, public Side, public virtual Shared {
public:
    enum State { READY } state;
    struct Wait { char reason; long long since; };
    const volatile Wait wait;
    int hidden;
    union { int whole; struct { short low, high; }; };
    struct { char pad; int inner; } named;
    char large[70000];
    Thread *next;
};
}
union Word { char bytes[12]; int number; };
struct Flags { int before; unsigned low : 3, high : 20; };
struct Wide { WIDE };
kernel::Thread *make() { return (kernel::Thread *)sizeof(kernel::Thread); }
int use(Word word, Flags flags, Wide *wide) { return word.number + flags.low + wide->member0; }
""".replace("WIDE", "".join(f"int member{i};" for i in range(4000)))
# offsetof refuses a class with a virtual base.
CLAIM_MACROS = """
#define OFFSET(type, member) ((long long)&((type *)4096)->member - 4096)
#define FOLD(value) (__builtin_constant_p(value) ? (value) : (value))
"""
NEIGHBOURS = """
volatile int total;
#define APART __attribute__((noinline))
APART int leaf(int a) { return a + total; }
APART static int after_leaf(int a) { return leaf(a) * leaf(total); }
static int late_leaf(int a), late(int a);
int first(int a) { return after_leaf(a) * late_leaf(a); }
APART static int late_leaf(int a) { return a * total; }
int second(int a) { return late(a) * total; }
APART static int late(int a) { return leaf(a) + leaf(total); }
"""
# An optimiser has moved a part of `hot` away, and chained its entry in the unwinding table.
PARTS = """
.globl hot, other
hot: nop; ret
other: nop; ret
.Lcold: nop; ret
.Lend:
.section .xdata, "dr"
.p2align 2
.Lwhole: .long 1
.Lchained: .long 0x21; .rva hot, other, .Lwhole
.section .pdata, "dr"
.rva hot, other, .Lwhole
.rva .Lcold, .Lend, .Lchained
"""


def frames(command, addresses, **options):
    """For each address, its (function, place) pairs; and what went to stderr."""
    result = run(command=command, input="".join(f"{one:#x}\n" for one in addresses).encode(),
                 **options)
    blocks = (block.split("\n") for block in result.stdout.removesuffix("\n\n").split("\n\n"))
    return [[(name or "??", re.sub(r"(:\d+):\d+$", r"\1", place))
             for name, place in zip(lines[::2], lines[1::2])] for lines in blocks], result.stderr


def our_frames(built, rvas):
    return frames((program("symbolize"), built.image), [built.base + rva for rva in rvas])


def query(built, questions):
    answers = run(built.pdb, *questions, command=[program("query_pdb")]).stdout.split()
    return {question: None if answer == "none" else int(answer)
            for question, answer in zip(questions, answers, strict=True)}


class Frames(Case):
    def check_every_byte(self, machine, options=("-O2",), link_options=()):
        built = windows_programs.build("app.dll", inlining_sources.sources(1, 6), machine,
                                       compile_options=options, link_options=link_options)
        rvas = built.sections[0]
        ours, notes = our_frames(built, rvas)
        theirs, _ = frames((windows_programs.SYMBOLIZER, "--functions=short", "--obj", built.image),
                           [built.base + rva for rva in rvas])
        self.assertEqual(notes, "")
        for rva, our, their in zip(rvas, ours, theirs, strict=True):
            self.assertEqual(our, their, hex(rva))
        self.assertGreater(sum(len(stack) > 1 for stack in ours), 2000)
        self.assertGreater(max(map(len, ours)), 4)
        self.assertIn("store::detail::clamp", {stack[0][0] for stack in ours})

    def test_x64(self):
        self.check_every_byte("x64")

    def test_x86(self):
        self.check_every_byte("x86")

    def test_arm64(self):
        self.check_every_byte("arm64")

    def test_a_section_for_each_function_with_columns_in_large_blocks(self):
        self.check_every_byte("x64", ("-O3", "-ffunction-sections", "-gcolumn-info"),
                              ("/pdbpagesize:16384",))

    def test_link_time_optimisation(self):
        self.check_every_byte("x64", ("-O2", "-flto"), [
            f"/export:{name}" for i in range(6)
            for name in (f"plain0_{i + (i % 3 == 0)}", f"?run@Job{i}@classes0@@QEAAIII@Z")])

    def test_folded_functions_keep_name_and_line_together(self):
        built = windows_programs.build(
            "app.dll", "int one(int a) { return a * 77; }\nint two(int a) { return a * 77; }\n",
            compile_options=("-O2", "-ffunction-sections"), link_options=("/opt:icf",))
        self.assertEqual(built.publics["one"], built.publics["two"])
        (((name, place),),), _ = our_frames(built, [built.publics["two"]])
        self.assertIn((name, Path(place).name), [("one", "app.c:1"), ("two", "app.c:2")])


class Publics(Case):
    def test_a_public_names_its_own_code_only(self):
        for machine in ("x64", "x86"):
            with self.subTest(machine):
                options = ("-O2", "-msse2", "-ffunction-sections")
                full = windows_programs.build(f"{machine}/full.dll", CONVENTIONS, machine,
                                              compile_options=options)
                bare = windows_programs.build(f"{machine}/bare.dll", CONVENTIONS, machine,
                                              compile_options=(*options, "-g0"))
                self.assertEqual((len(full.functions), len(bare.functions)), (6, 0))
                names = {rva: name for name, rvas in full.functions.items() for rva in rvas
                         if name != "private"}
                ours, _ = our_frames(bare, bare.sections[0])
                self.assertEqual(ours, [[(names.get(rva, "??"), "??:0")]
                                        for rva in bare.sections[0]])

    def test_a_public_is_not_lent_to_its_neighbour_in_one_section(self):
        for machine in ("x64", "x86"):
            with self.subTest(machine):
                full = windows_programs.build(f"{machine}/app.dll", NEIGHBOURS, machine,
                                              compile_options=("-O2", "-funwind-tables"))
                names = {rva: name if name in ("leaf", "first", "second") else "??"
                         for name, rvas in full.functions.items() for rva in rvas}
                self.assertEqual(len(full.functions), 6)
                windows_programs.strip(full.pdb)
                ours, notes = our_frames(full, names)
                self.assertEqual((ours, notes), ([[(name, "??:0")] for name in names.values()], ""))

    def test_a_part_that_lies_apart_has_its_function_s_name(self):
        built = windows_programs.build("app.dll", {"app.s": PARTS}, compile_options=("-g0",))
        ours, _ = our_frames(built, built.sections[0])
        self.assertEqual([stack[0][0] for stack in ours],
                         ["hot", "hot", "other", "other", "hot", "hot"])

    def test_functions_and_variables_are_found_by_name(self):
        built = windows_programs.build("app.dll", CONVENTIONS, "x86",
                                       compile_options=("-O0", "-msse2"))
        expected = {f"&{name}": rvas.start for name, rvas in built.functions.items()}
        expected |= {"&counter": built.publics["_counter"], "&absent": None,
                     "&hidden": built.publics["_counter"] + 4}
        self.assertEqual(query(built, list(expected)), expected)


class Types(Case):
    def test_offsets_are_the_compilers(self):
        thread = ("first", "side", "state", "wait", "wait.since", "hidden", "whole", "high",
                  "named.inner", "next")
        questions = ["kernel::Thread", "Word", "Word.number", "Wide", "Wide.member0",
                     "Wide.member3999", *(f"kernel::Thread.{member}" for member in thread)]
        for machine in ("x64", "x86"):
            with self.subTest(machine):
                built = windows_programs.build(f"{machine}/app.dll", {"app.cpp": TYPES}, machine,
                                               compile_options=("-fstandalone-debug",))
                claims = ""
                for question, answer in query(built, questions).items():
                    kind, _, member = question.partition(".")
                    fact = f"OFFSET({kind}, {member})" if member else f"sizeof({kind})"
                    claims += f'_Static_assert(FOLD({fact}) == {answer}, "{question}");\n'
                Path("claims.cpp").write_text(TYPES + CLAIM_MACROS + claims)
                windows_programs.compile_object("claims.cpp", machine, ["-w"])
                others = {"Flags.high": 4, "Side.shared": None, "kernel::Thread.far": None,
                          "Thread": None}
                self.assertEqual(query(built, list(others)), others)


class Trouble(Case):
    def setUp(self):
        super().setUp()
        self.built = windows_programs.build("app.dll", inlining_sources.sources(1, 3))

    def test_a_cut_file_is_told_of(self):
        self.built.pdb.write_bytes(self.built.pdb.read_bytes()[:-4096])
        rva = self.built.sections[0].start
        ours, notes = our_frames(self.built, [rva])
        self.assertEqual(ours, [[("??", "??:0")]])
        self.assertIn("app.pdb is cut short", notes)

    def test_damage_that_is_found_late_is_told_of(self):
        damaged, whole = self.built.rva("plain0_1"), self.built.rva("outside")
        data = bytearray(self.built.pdb.read_bytes())
        for name in re.finditer(rb"\x10\x11.{35}plain0_1\0", data, re.DOTALL):
            data[name.start() - 2:name.start()] = b"\xff\xff"
        self.built.pdb.write_bytes(data)
        ours, notes = our_frames(self.built, [damaged, whole])
        self.assertEqual([stack[-1][0] for stack in ours], ["??", "outside"])
        self.assertIn("app.pdb is damaged in the symbols of an object file", notes)

    def test_the_file_is_not_held_and_a_rebuilt_one_is_not_used(self):
        first, second = (self.built.base + self.built.rva(name) for name in ("outside", "plain0_1"))
        process = self.start("stdbuf", "-oL", program("symbolize"), self.built.image, text=True,
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                             env={"ASAN_OPTIONS": "verify_asan_link_order=0"})
        print(hex(first), file=process.stdin, flush=True)
        self.assertEqual(process.stdout.readline(), "outside\n")
        held = [link.readlink() for link in Path(f"/proc/{process.pid}/fd").iterdir()]
        self.assertNotIn(self.built.pdb, held)
        windows_programs.build("app.dll", inlining_sources.sources(1, 4))
        print(hex(second), file=process.stdin, flush=True)
        process.stdin.close()
        self.assertTrue(process.stdout.read().endswith("\n\n??\n??:0\n\n"))
        self.assertIn("app.pdb was replaced while it was in use", process.stderr.read())


class KernelTrouble(test_dump_names.KernelCase):
    def test_a_zeroed_stream_is_told_of(self):
        self.write_dump()
        pdb = self.kernel.program.pdb
        for stream, part in (("TPI Stream", "types"), ("IPI Stream", "names of inlined code"),
                             ("DBI Stream", "DBI stream"),
                             ("Section Header Data", "section headers")):
            with self.subTest(stream):
                data = bytearray(pdb.read_bytes())
                for place in windows_programs.stream_places(pdb, stream):
                    data[place] = 0
                Path("pdbs", pdb.name).write_bytes(data)
                self.assertIn(f"ntoskrnl.pdb is damaged in its {part}",
                              " ".join(report("new.dmp", "--symbols", "pdbs")["warnings"]))


if __name__ == "__main__":
    main()
